//! Chooses each column's type, and the spelling of NULL.

use super::moment::{self, Reading};
use super::number::{self, Style};
use super::split::Field;
use super::{Draft, DraftColumn, dates, separators};
use crate::definition::{Format, TableDefinition};

const NULL_MARKERS: [&str; 9] = [
    "\\N", "NULL", "null", "(null)", "N/A", "n/a", "#N/A", "NA", "-",
];
/// In a column of text these may be values, as Namibia's code is.
const DOUBTFUL_MARKERS: [&str; 2] = ["NA", "-"];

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

/// For the columns of a file of text, which are all `text` so far.
pub fn set_field_types(
    table: &TableDefinition,
    format: Format,
    columns: &[Vec<Field>],
    draft: &mut Draft,
) {
    let usual_null = match format {
        Format::Csv | Format::Fixed => "",
        _ => "\\N",
    };
    let null = match draft.is_given("null") {
        true => table.text.null.as_str(),
        false => find_null(format, columns).unwrap_or(usual_null),
    };
    if null != usual_null {
        draft.set("null", null);
    }
    let may_trim = format != Format::Fixed && !draft.is_given("trim");
    let trims = format == Format::Fixed || table.text.trim || may_trim;
    let is_null = |field: &Field| {
        let text = if trims && !field.is_quoted {
            field.text.trim_matches(' ')
        } else {
            &field.text
        };
        text == null || (format == Format::Fixed && text.is_empty())
    };
    let values = Vec::from_iter(columns.iter().zip(&draft.columns).map(|(fields, column)| {
        let has_nulls = !draft.lists_column("force_not_null", &column.name);
        let kept = fields.iter().filter(|field| !(has_nulls && is_null(field)));
        Vec::from_iter(kept.map(|field| field.text.trim_matches(' ')))
    }));
    separators::set_numbers(table, &values, draft);
    set_other_types(&values, draft);

    let is_trimmed = match may_trim {
        true => draft.option("trim").is_some(),
        false => trims,
    };
    // R quotes its strings, so that the word means NULL wherever it is not quoted.
    let keeps_word =
        DOUBTFUL_MARKERS.contains(&null) && format == Format::Csv && !draft.is_given("null");
    for (index, fields) in columns.iter().enumerate() {
        let column = &mut draft.columns[index];
        // Of all these types, only this one refuses blanks around a value.
        let is_padded = |field: &Field| {
            !is_null(field) && field.text.contains(' ') && (field.is_quoted || !is_trimmed)
        };
        if column.sql_type == "uuid" && fields.iter().any(is_padded) {
            column.sql_type = "text".to_owned();
        }
        if column.sql_type == "text" {
            if keeps_word && fields.iter().any(|it| !it.is_quoted && !is_null(it)) {
                column.set("force_not_null", true);
                if fields.iter().any(is_null) {
                    column.note = Some(
                        "the word that stands for NULL among numbers is kept in text; if it is NULL there too, pass it as null",
                    );
                }
            }
            explain_text(&values[index], column);
            continue;
        }
        if fields.iter().any(|field| field.is_quoted && is_null(field)) {
            column.set("force_null", true);
        }
        if may_trim && fields.iter().any(|field| is_null(field) && field.is_padded) {
            draft.set("trim", true);
        }
    }
}

/// For JSON strings. A number in quotes was meant as text, unless the caller gave separators.
pub fn set_string_types(table: &TableDefinition, columns: &[Vec<String>], draft: &mut Draft) {
    let values = Vec::from_iter(
        columns
            .iter()
            .map(|texts| Vec::from_iter(texts.iter().map(String::as_str))),
    );
    if separators::is_given(table) {
        separators::set_numbers(table, &values, draft);
    }
    set_other_types(&values, draft);
    for (column, values) in draft.columns.iter_mut().zip(&values) {
        if column.sql_type == "text" && !values.iter().any(|value| number::is_amount(value)) {
            explain_text(values, column);
        }
    }
}

/// Whether a column holds values that are not words, and besides them at most blanks and markers.
fn holds_values(fields: &[Field]) -> bool {
    let texts = fields.iter().map(|field| field.text.trim());
    let mut values = texts
        .filter(|text| !text.is_empty() && !is_null_marker(text) && !number::is_special(text))
        .peekable();
    values.peek().is_some() && values.all(is_typed)
}

/// The word for NULL: one that stands among numbers or dates, and spoils no text.
fn find_null(format: Format, columns: &[Vec<Field>]) -> Option<&'static str> {
    let has_gap = |fields: &&Vec<Field>| {
        let mut texts = fields.iter().map(|field| field.text.trim());
        texts.any(|text| text.is_empty() || is_null_marker(text))
    };
    let (typed, texts): (Vec<_>, Vec<_>) =
        (columns.iter().filter(has_gap)).partition(|it| holds_values(it));
    let holds = |columns: &[&Vec<Field>], text| {
        (columns.iter().copied().flatten()).any(|field| field.text.trim() == text)
    };
    let is_escaped = matches!(format, Format::Text | Format::SequenceFile);
    let has_own_null = holds(&typed, "\\N") || holds(&texts, "\\N");
    match () {
        () if is_escaped && has_own_null => None,
        () if holds(&typed, "") => Some(""),
        () if has_own_null => Some("\\N"),
        () => NULL_MARKERS.into_iter().find(|marker| {
            // Only CSV can take a word for NULL in one column, and for a value in another.
            let spoils_text =
                format != Format::Csv && DOUBTFUL_MARKERS.contains(marker) && holds(&texts, marker);
            holds(&typed, marker) && !spoils_text
        }),
    }
}

fn set_other_types(columns: &[Vec<&str>], draft: &mut Draft) {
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
fn explain_text(values: &[&str], column: &mut DraftColumn) {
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
