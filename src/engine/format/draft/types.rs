//! Chooses each column's type from its values, as text.

use super::moment::{self, Reading};
use super::number::{self, Style};
use super::{Draft, DraftColumn, dates, separators};
use crate::definition::TableDefinition;

pub const NULL_MARKERS: [&str; 9] = [
    "\\N", "NULL", "null", "(null)", "N/A", "n/a", "#N/A", "NA", "-",
];
pub fn is_null_marker(text: &str) -> bool {
    NULL_MARKERS.contains(&text)
}

/// Whether a value is no word, and so hardly a column's name.
pub fn is_typed(text: &str) -> bool {
    let is_code = text.bytes().all(|byte| byte.is_ascii_digit());
    is_code
        || number::is_amount(text)
        || is_uuid(text)
        || is_boolean(text)
        || moment::is_likely(text)
}

/// A boolean as `COPY` writes it, but also a column's name.
pub fn is_boolean_letter(text: &str) -> bool {
    matches!(text, "t" | "f")
}

fn is_boolean(text: &str) -> bool {
    is_boolean_letter(text)
        || ["true", "false"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// The type of values that no option describes.
pub fn plain_type(values: &[&str]) -> &'static str {
    let size = Style::PLAIN.read_all(values);
    match &moment::common_readings(values, false)[..] {
        [
            Reading {
                kind,
                template: None,
            },
        ] => kind.sql_type(),
        _ => size.map_or("text", number::Size::sql_type),
    }
}

/// Whether the spaces in it are part of a date, a time, a number or a telephone number.
pub fn is_value_with_spaces(text: &str) -> bool {
    let is_phone = text.starts_with(['+', '0', '('])
        && !text.starts_with("0 ")
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "+-() ".contains(c));
    is_phone || number::is_amount(text) || !moment::common_readings(&[text], false).is_empty()
}

/// For JSON strings. A number in quotes was meant as text, unless the caller gave separators.
pub fn set_string_types(table: &TableDefinition, columns: &[Vec<String>], draft: &mut Draft) {
    let values = Vec::from_iter(
        columns
            .iter()
            .map(|texts| Vec::from_iter(texts.iter().map(String::as_str))),
    );
    if separators::is_given(table) {
        separators::set_numbers(table, &values, false, draft);
    }
    set_other_types(&values, draft);
    for (column, values) in draft.columns.iter_mut().zip(&values) {
        if column.sql_type == "text" && !values.iter().any(|value| number::is_amount(value)) {
            explain_text(values, column);
        }
    }
}

pub fn set_other_types(columns: &[Vec<&str>], draft: &mut Draft) {
    for (column, values) in draft.columns.iter_mut().zip(columns) {
        if values.iter().all(|value| is_boolean(value)) && values.iter().any(|it| *it != "f") {
            column.sql_type = "boolean".to_owned();
        } else if !values.is_empty() && values.iter().all(|value| is_uuid(value)) {
            column.sql_type = "uuid".to_owned();
        }
    }
    dates::set_types(columns, draft);
}

/// Says why a column that looks as if it should have had a type has none.
pub fn explain_text(values: &[&str], column: &mut DraftColumn) {
    let seen = &values[..values.len().min(20)];
    let mostly =
        |test: fn(&str) -> bool| 2 * seen.iter().filter(|value| test(value)).count() > seen.len();
    let is_code = |value: &str| {
        let is_digits = value.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        is_digits && value.len() > 1 && value.starts_with(['0', '+'])
    };
    let is_moment: fn(&str) -> bool = |value| !moment::common_readings(&[value], false).is_empty();
    let is_number: fn(&str) -> bool =
        |value| Style::USUAL.iter().any(|it| it.read(value).is_some());
    let first = |test: &dyn Fn(&str) -> bool| values.iter().find(|it| test(it));
    let (note, example) = if column.note.is_some() || values.iter().any(|value| is_code(value)) {
        return;
    } else if let Some(value) = first(&moment::is_too_precise).filter(|_| mostly(moment::is_likely))
    {
        (dates::TOO_PRECISE, Some(value))
    } else if mostly(number::is_amount) {
        let note =
            "kept as text: it looks like numbers, but has symbols, words or other separators in it";
        (note, first(&|value| !is_number(value)))
    } else if mostly(is_moment) {
        let note = "kept as text: it looks like dates or times, but no one format reads them all";
        (note, first(&|value| !moment::is_likely(value)))
    } else {
        return;
    };
    column.note = Some(note);
    column.example = example.map(|value| format!("{value:.100}"));
}
