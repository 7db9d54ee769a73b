//! Greenplum's and Tencent's `CREATE EXTERNAL TABLE`, with the options that gp_exttable_fdw gives it.

use super::columns::Tables;
use super::cursor::Cursor;
use super::distribution;
use super::lexer::Token;
use super::literal::quote_name;
use super::option_list::{OptionList, OptionValue};
use super::script::NewTable;
use crate::Result;
use crate::definition::{Encoding, FileEncoding};

/// Each format clause with its option, in the catalog's order.
const FORMAT_CLAUSES: [(&str, &str); 9] = [
    ("delimiter", "delimiter"),
    ("null", "null"),
    ("escape", "escape"),
    ("quote", "quote"),
    ("header", "header"),
    ("fill missing fields", "fill_missing_fields"),
    ("force not null", "force_not_null"),
    ("force quote", "force_quote"),
    ("newline", "newline"),
];

/// From after `CREATE [READABLE | WRITABLE] EXTERNAL`.
pub fn parse(mut cursor: Cursor, writable: bool, tables: &mut Tables) -> Result<NewTable> {
    let mut table = NewTable::default();
    cursor.eat("web");
    let schema = if cursor.eat_any(&["temp", "temporary"]) {
        "pg_temp."
    } else {
        ""
    };
    cursor.expect("table")?;
    let named = cursor;
    let unless_exists = if cursor.eat("if not exists") {
        "IF NOT EXISTS "
    } else {
        ""
    };
    let name = cursor.qualified_name()?;
    let columns = tables.translate(&mut cursor, &mut table.notices)?;
    tables.remember(named, !schema.is_empty(), true);

    let source = source(&mut cursor)?;
    let execute_on = execute_on(&mut cursor)?;
    cursor.expect("format")?;
    let format = cursor.expect_string()?.to_ascii_lowercase();
    let options = &mut table.options;
    options.push("format", &format);
    options.0.extend(format_options(&mut cursor, &format)?.0);
    if cursor.eat("options") {
        options.0.extend(OptionList::parse(&mut cursor)?.0);
    }
    options.0.push(source);
    options.push("execute_on", execute_on);

    let is_text = matches!(format.as_str(), "text" | "csv" | "custom");
    let default =
        (is_text && options.get("encoding").is_none()).then(|| tables.database.encoding());
    let encoding = encoding(&mut cursor, default)?;
    error_handling(&mut cursor, options)?;
    if let Some(encoding) = encoding {
        options.push("encoding", encoding);
    }
    options.push("is_writable", writable.to_string());
    if distribution::comes_next(cursor) {
        table.notices.push(distribution::skip(&mut cursor)?);
    }
    cursor.expect_end(
        "OPTIONS, ENCODING, LOG ERRORS, SEGMENT REJECT LIMIT or DISTRIBUTED, in that order",
    )?;
    table.head = format!(
        "{unless_exists}{schema}{name} {}",
        columns.sql(&table.options)
    );
    Ok(table)
}

fn source(cursor: &mut Cursor) -> Result<(String, OptionValue)> {
    if cursor.eat("execute") {
        return Ok(("command".to_owned(), OptionValue::parse(cursor)?));
    }
    cursor.expect("location")?;
    let mut locations = Vec::new();
    for mut item in cursor.list()? {
        locations.push(
            item.expect_string()?
                .replace('\\', "\\\\")
                .replace('|', "\\|"),
        );
        item.expect_end("\",\" or \")\"")?;
    }
    Ok(("location_uris".to_owned(), locations.join("|").into()))
}

fn execute_on(cursor: &mut Cursor) -> Result<String> {
    Ok(if !cursor.eat("on") || cursor.eat("all") {
        "ALL_SEGMENTS".to_owned()
    } else if cursor.eat_any(&["coordinator", "master"]) {
        "COORDINATOR_ONLY".to_owned()
    } else if cursor.eat("host") {
        cursor
            .string()
            .map_or("PER_HOST".to_owned(), |host| format!("HOST:{host}"))
    } else if cursor.eat("segment") {
        format!("SEGMENT_ID:{}", cursor.expect_number()?)
    } else {
        format!("TOTAL_SEGS:{}", cursor.expect_number()?)
    })
}

fn format_options(cursor: &mut Cursor, format: &str) -> Result<OptionList> {
    let inside = if cursor.sees_symbol('(') {
        cursor.group()?
    } else {
        cursor.up_to(cursor)
    };
    if format == "custom" {
        return formatter_options(inside);
    }
    let mut given = format_clauses(inside)?;
    let quote = given.get("quote").cloned().unwrap_or("\"".into());
    let mut options = OptionList::default();
    for (_, name) in FORMAT_CLAUSES {
        let default = match (format, name) {
            ("text", "delimiter") => Some("\t".into()),
            ("text", "null") => Some("\\N".into()),
            ("text", "escape") => Some("\\".into()),
            ("csv", "delimiter") => Some(",".into()),
            ("csv", "null") => Some("".into()),
            ("csv", "escape" | "quote") => Some(quote.clone()),
            _ => None,
        };
        if let Some(value) = given.remove(name).or(default) {
            options.push(name, value);
        }
    }
    Ok(options)
}

fn format_clauses(mut cursor: Cursor) -> Result<OptionList> {
    let mut given = OptionList::default();
    while !cursor.is_empty() {
        let start = cursor;
        let Some((_, name)) = FORMAT_CLAUSES
            .into_iter()
            .find(|(words, _)| cursor.eat(words))
        else {
            return Err(cursor.expected(
                "DELIMITER, NULL, ESCAPE, QUOTE, HEADER, NEWLINE, FILL MISSING FIELDS, FORCE NOT NULL or FORCE QUOTE",
            ));
        };
        if given.get(name).is_some() {
            return Err(start.error("conflicting or redundant options"));
        }
        let value = match name {
            "header" | "fill_missing_fields" => "true".into(),
            "force_not_null" | "force_quote" => column_names(&mut cursor)?.into(),
            _ => {
                let _ = cursor.eat("as") || cursor.eat_symbol('=');
                OptionValue::parse(&mut cursor)?
            }
        };
        given.push(name, value);
        cursor.eat_symbol(',');
    }
    Ok(given)
}

fn column_names(cursor: &mut Cursor) -> Result<String> {
    if cursor.eat_symbol('*') {
        return Ok("*".to_owned());
    }
    let mut names = vec![cursor.name()?];
    while cursor.eat_symbol(',') {
        names.push(cursor.name()?);
    }
    if names
        .iter()
        .all(|name| !name.contains([',', '"', '*']) && *name == name.trim())
    {
        return Ok(names.join(","));
    }
    Ok(names
        .into_iter()
        .map(quote_name)
        .collect::<Vec<_>>()
        .join(","))
}

/// `formatter=fixedwidth_in, name=20`, or as dumps have it, `formatter 'fixedwidth_in' name '20'`.
fn formatter_options(mut cursor: Cursor) -> Result<OptionList> {
    let mut options = OptionList::default();
    while !cursor.is_empty() {
        let name = cursor.name()?;
        cursor.eat_symbol('=');
        let value = match cursor.number() {
            Some(number) => number.into(),
            None if cursor.peek().and_then(Token::name).is_some() => {
                cursor.name_parts()?.join(".").into()
            }
            None => OptionValue::parse(&mut cursor)?,
        };
        options.push(name, value);
        cursor.eat_symbol(',');
    }
    Ok(options)
}

/// By its own name, however it is written.
fn encoding(cursor: &mut Cursor, default: Option<Encoding>) -> Result<Option<String>> {
    let is_named = cursor.eat("encoding") && {
        cursor.eat_symbol('=');
        !cursor.eat("default")
    };
    if !is_named {
        return Ok(default.map(|encoding| encoding.name().to_owned()));
    }
    let written = cursor.number().map_or_else(|| cursor.expect_string(), Ok)?;
    Ok(Some(match FileEncoding::from_name(written) {
        Some(FileEncoding::Postgres(encoding)) => encoding.name().to_owned(),
        _ => written.to_owned(),
    }))
}

fn error_handling(cursor: &mut Cursor, options: &mut OptionList) -> Result<()> {
    let (mut log, mut error_table) = ("disable", None);
    if cursor.eat("log") {
        cursor.expect("errors")?;
        log = if cursor.eat("persistently") {
            "persistently"
        } else {
            "enable"
        };
        error_table = cursor
            .eat("into")
            .then(|| cursor.qualified_name())
            .transpose()?;
        cursor.eat("keep");
    }
    let has_limit = options.get("reject_limit").is_some();
    if cursor.sees("segment") || (log != "disable" && !has_limit) {
        cursor.expect("segment reject limit")?;
        options.push("reject_limit", cursor.expect_number()?);
        let is_percent = !cursor.eat("rows") && cursor.eat("percent");
        options.push(
            "reject_limit_type",
            if is_percent { "percentage" } else { "rows" },
        );
    }
    if log != "disable" || options.get("log_errors").is_none() {
        options.push("log_errors", log);
    }
    if let Some(name) = error_table {
        options.push("log_into", name);
    }
    Ok(())
}
