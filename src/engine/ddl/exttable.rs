//! A table's options, as the columns of Greenplum's view `pg_exttable`.

use crate::definition::{parse_bool, table_option};

/// The options that have a column of their own.
const OWN_COLUMNS: [&str; 10] = [
    "location",
    "execute_on",
    "format",
    "command",
    "reject_limit",
    "reject_limit_type",
    "log_errors",
    "error_log_persistent",
    "encoding",
    "write_only",
];
const FORMAT_CLAUSES: [&str; 9] = [
    "delimiter",
    "null",
    "escape",
    "quote",
    "header",
    "fill_missing_fields",
    "force_not_null",
    "force_quote",
    "eol",
];

pub struct ExternalTable<'a> {
    pub locations: Option<Vec<String>>,
    pub execute_on: &'a str,
    pub format_type: &'static str,
    pub format_options: String,
    /// Each as `name=value`.
    pub other_options: Vec<String>,
    pub command: Option<&'a str>,
    pub reject_limit: Option<i32>,
    pub reject_limit_type: Option<&'static str>,
    pub log_errors: &'static str,
    /// `None` is the database's.
    pub encoding: Option<&'a str>,
    pub is_writable: bool,
}

impl<'a> ExternalTable<'a> {
    /// The options need not be valid.
    pub fn of(options: &'a [(String, String)]) -> Self {
        let get = |name| table_option(options, name);
        let word = |name| get(name).unwrap_or_default().to_ascii_lowercase();
        let is_on = |name| get(name).and_then(parse_bool) == Some(true);
        let format_type = match word("format").as_str() {
            "" | "text" | "txt" | "t" => "t",
            "csv" | "c" => "c",
            _ => "b",
        };
        let (mut clauses, mut other_options) = (Vec::new(), Vec::new());
        for option @ (name, value) in options {
            let is_called = |own: &&str| table_option(std::slice::from_ref(option), own).is_some();
            let own = OWN_COLUMNS
                .into_iter()
                .chain(FORMAT_CLAUSES)
                .find(is_called)
                .unwrap_or(name);
            let words = name.replace('_', " ");
            match own {
                _ if OWN_COLUMNS.contains(&own) => {}
                _ if get("formatter").is_some() => clauses.push(format!("{name} '{value}'")),
                "header" | "fill_missing_fields" => clauses.extend(is_on(own).then_some(words)),
                "force_not_null" | "force_quote" => clauses.push(format!("{words} {value}")),
                _ if FORMAT_CLAUSES.contains(&own) => clauses.push(format!("{name} '{value}'")),
                _ => other_options.push(format!("{name}={value}")),
            }
        }
        let reject_limit = get("reject_limit").and_then(|limit| limit.trim().parse().ok());
        let is_percentage = word("reject_limit_type").starts_with('p');
        let command = options
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("command"));
        Self {
            locations: get("location").map(locations),
            execute_on: get("execute_on").unwrap_or("ALL_SEGMENTS"),
            format_type,
            format_options: clauses.join(" "),
            other_options,
            command: command.map(|(_, command)| command.as_str()),
            reject_limit,
            reject_limit_type: reject_limit.map(|_| if is_percentage { "p" } else { "r" }),
            log_errors: match word("log_errors").as_str() {
                "" | "disable" | "f" | "false" | "off" => "f",
                log if log.starts_with('p') || is_on("error_log_persistent") => "p",
                _ => "t",
            },
            encoding: get("encoding"),
            is_writable: is_on("write_only"),
        }
    }
}

/// As `LOCATION (…)` had them.
fn locations(list: &str) -> Vec<String> {
    let mut all = vec![String::new()];
    let mut chars = list.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && matches!(next, '\\' | '|'));
        match all.last_mut() {
            Some(last) if c != '|' => last.push(escaped.unwrap_or(c)),
            _ => all.push(String::new()),
        }
    }
    all
}
