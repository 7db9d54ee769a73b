//! The options of a DWS table that mean something else here, or nothing.

use std::collections::HashSet;

use super::option_list::{OptionList, OptionValue};
use crate::definition::parse_bool;
use crate::{Error, Notice, Result, SqlState};

/// Whether only DWS would take these options.
pub fn are_its_own(options: &OptionList) -> bool {
    let location = options.text("location").unwrap_or_default().trim_start();
    options
        .get("foldername")
        .or(options.get("filenames"))
        .is_some()
        || ["gsfs://", "gsfss://"]
            .iter()
            .any(|scheme| location.starts_with(scheme))
}

pub fn translate(options: &mut OptionList, notices: &mut Vec<Notice>) -> Result<()> {
    if let Some(names) = options.remove("filenames") {
        options.push("foldername", names);
        options.set("exact", "true");
    }
    let writes = options.text("write_only").and_then(parse_bool) == Some(true);
    for (name, value) in &mut options.0 {
        match (name.to_ascii_lowercase().as_str(), value) {
            ("location", OptionValue::Text(list)) => *list = locations(list, writes),
            ("foldername", OptionValue::Text(list)) => *list = paths(list),
            _ => {}
        }
    }
    if take_keyword(options, "mode", &["normal", "shared", "private"])?.is_some() {
        notices.push(
            Notice::new("dropping the option \"mode\"")
                .with_detail("One node reads all the files."),
        );
    }
    let replaces = take_keyword(options, "checkencoding", &["high", "low", "no"])? == Some("low");
    if replaces && options.holds_text() && !writes {
        options.set("compatible_illegal_chars", "true");
    }
    let has_columns = !options
        .text("format")
        .is_some_and(|it| it.eq_ignore_ascii_case("binary"));
    if has_columns && options.get("empty_as_null").is_none() {
        options.push("empty_as_null", "true");
    }
    Ok(())
}

/// There a list may end in a bar or repeat itself, a bare path is a file of the database's host, and
/// an export's folder is no glob.
fn locations(list: &str, writes: bool) -> String {
    // Escapes are ours, so such a list is not.
    if list.contains('\\') {
        return list.to_owned();
    }
    let url = |piece: &str| {
        let scheme = if piece.starts_with('/') {
            "file://"
        } else {
            ""
        };
        match writes && (piece.starts_with('/') || piece.starts_with("gsfs")) {
            true => format!("{scheme}{}", piece.replace('*', "\\*").replace('?', "\\?")),
            false => format!("{scheme}{piece}"),
        }
    };
    Vec::from_iter(distinct(list, '|').map(url)).join("|")
}

/// There paths are separated by commas.
fn paths(list: &str) -> String {
    match distinct(list, ',').all(|piece| piece.starts_with('/')) {
        true => Vec::from_iter(distinct(list, ',')).join("|"),
        false => list.to_owned(),
    }
}

fn distinct(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut seen = HashSet::new();
    let pieces = list.split(separator).map(str::trim_ascii);
    pieces.filter(move |piece| !piece.is_empty() && seen.insert(*piece))
}

fn take_keyword(
    options: &mut OptionList,
    name: &str,
    words: &[&'static str],
) -> Result<Option<&'static str>> {
    let Some(value) = options.remove(name) else {
        return Ok(None);
    };
    let text = value.text().unwrap_or_default();
    let word = words.iter().find(|word| word.eq_ignore_ascii_case(text));
    word.copied().map(Some).ok_or_else(|| {
        Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("invalid value for option \"{name}\""),
        )
        .with_detail(format!("Valid values are {}.", words.join(", ")))
    })
}
