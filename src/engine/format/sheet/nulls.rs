//! Finds the spelling of NULL among a sheet's fields, and has the other values typed.

use super::Field;
use crate::definition::{Format, TableDefinition, TextOptions};
use crate::format::delimited::cells::is_error;
use crate::format::draft::types::{
    NULL_MARKERS, explain_text, is_null_marker, is_typed, plain_type, set_other_types,
};
use crate::format::draft::{Draft, number, separators};

/// In a column of text these may be values, as Namibia's code is.
const DOUBTFUL_MARKERS: [&str; 2] = ["NA", "-"];

/// For the columns of a file of text, which are all `text` so far.
pub fn set_field_types(
    table: &TableDefinition,
    format: &'static Format,
    columns: &[Vec<Field>],
    draft: &mut Draft,
) {
    let usual_null = &*TextOptions::defaults(format).null;
    let null = match draft.is_given("null") {
        true => table.text.null.as_str(),
        false => find_null(table, format, columns).unwrap_or(usual_null),
    };
    if null != usual_null {
        draft.set("null", null);
    }
    let may_trim = format.lists("trim") && !draft.is_given("trim");
    let (is_fixed_width, has_cells) = (format.has_positions(), table.text.has_cells);
    let trims = is_fixed_width || table.text.trim || may_trim;
    let is_null = |field: &Field| {
        let text = if trims && !field.is_quoted {
            field.text.trim_matches(' ')
        } else {
            &field.text
        };
        text == null || ((is_fixed_width || has_cells) && text.is_empty())
    };
    let is_error = |field: &Field| {
        has_cells && !field.is_quoted && is_error(field.text.as_bytes()) && !is_null(field)
    };
    let mut values = Vec::from_iter(columns.iter().zip(&draft.columns).map(|(fields, column)| {
        let has_nulls = !draft.lists_column("force_not_null", &column.name);
        let kept = fields
            .iter()
            .filter(|it| !(is_error(it) || has_nulls && is_null(it)));
        Vec::from_iter(kept.map(|field| field.text.trim_matches(' ')))
    }));
    if let Some(error) = columns.iter().flatten().find(|field| is_error(field)) {
        let text = "some cells hold errors, or formulas with no stored value, and make bad rows; \
                    with reject_limit, the table is read without them";
        draft.note(text, Some(format!("One of them is {}.", error.text)));
    }
    // Where no cell is text, no option has a say in the spelling.
    for ((fields, values), column) in columns.iter().zip(&mut values).zip(&mut draft.columns) {
        if has_cells
            && fields.iter().all(|it| !it.is_quoted || is_null(it))
            && let Some(sql_type) = type_of_cells(values)
        {
            column.sql_type = sql_type.to_owned();
            values.clear();
        }
    }
    let has_commas = format.has_quotes() && matches!(draft.option("delimiter"), None | Some(","));
    separators::set_numbers(table, &values, has_commas, draft);
    set_other_types(&values, draft);

    let is_trimmed = match may_trim {
        true => draft.option("trim").is_some(),
        false => trims,
    };
    // R quotes its strings, so that the word means NULL wherever it is not quoted.
    let keeps_word =
        DOUBTFUL_MARKERS.contains(&null) && format.has_quotes() && !draft.is_given("null");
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
        if !has_cells && fields.iter().any(|field| field.is_quoted && is_null(field)) {
            column.set("force_null", true);
        }
        if may_trim && fields.iter().any(|field| is_null(field) && field.is_padded) {
            draft.set("trim", true);
        }
    }
}

/// For numbers, dates, times and durations as a workbook's reader spells them.
fn type_of_cells(values: &[&str]) -> Option<&'static str> {
    let all = |test: fn(&str) -> bool| !values.is_empty() && values.iter().all(|it| test(it));
    let has_day = |text: &str| text.len() >= 10 && text.as_bytes()[4] == b'-';
    match plain_type(values) {
        "text" if all(has_day) && values.iter().any(|it| it.contains(':')) => Some("timestamp"),
        "text" if all(has_day) => Some("date"),
        "text" if all(|text| text.contains(':') && !text.contains(' ')) => Some("interval"),
        "text" if all(|text| text.parse::<f64>().is_ok()) => Some("numeric"),
        "text" => None,
        sql_type => Some(sql_type),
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
fn find_null(
    table: &TableDefinition,
    format: &'static Format,
    columns: &[Vec<Field>],
) -> Option<&'static str> {
    let has_gap = |fields: &&Vec<Field>| {
        let mut texts = fields.iter().map(|field| field.text.trim());
        texts.any(|text| text.is_empty() || is_null_marker(text))
    };
    let (typed, texts): (Vec<_>, Vec<_>) =
        (columns.iter().filter(has_gap)).partition(|it| holds_values(it));
    let holds = |columns: &[&Vec<Field>], text| {
        (columns.iter().copied().flatten()).any(|field| field.text.trim() == text)
    };
    let has_own_null = holds(&typed, "\\N") || holds(&texts, "\\N");
    match () {
        () if format.has_escapes() && has_own_null => None,
        () if holds(&typed, "") && !table.text.has_cells => Some(""),
        () if has_own_null => Some("\\N"),
        () => NULL_MARKERS.into_iter().find(|marker| {
            // Only CSV can take a word for NULL in one column, and for a value in another.
            let spoils_text =
                !format.has_quotes() && DOUBTFUL_MARKERS.contains(marker) && holds(&texts, marker);
            holds(&typed, marker) && !spoils_text
        }),
    }
}
