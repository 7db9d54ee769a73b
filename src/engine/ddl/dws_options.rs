//! The options of a DWS table that mean something else here, or nothing.

use super::option_list::{OptionList, OptionValue};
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
    for (name, value) in &mut options.0 {
        match (name.to_ascii_lowercase().as_str(), value) {
            ("location", OptionValue::Text(list)) => *list = locations(list),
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
    if replaces && options.holds_text() && options.get("write_only").is_none() {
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

/// There a list may end in a bar, and a bare path is a file of the database's host.
fn locations(list: &str) -> String {
    let pieces = || list.split('|').map(str::trim_ascii);
    if !pieces().any(|piece| piece.is_empty() || piece.starts_with('/')) {
        return list.to_owned();
    }
    let url = |piece: &str| match piece.starts_with('/') {
        true => format!("file://{piece}"),
        false => piece.to_owned(),
    };
    Vec::from_iter(pieces().filter(|piece| !piece.is_empty()).map(url)).join("|")
}

/// There paths are separated by commas.
fn paths(list: &str) -> String {
    let pieces = Vec::from_iter(list.split(',').map(str::trim_ascii));
    match pieces.iter().all(|piece| piece.starts_with('/')) {
        true => pieces.join("|"),
        false => list.to_owned(),
    }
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
