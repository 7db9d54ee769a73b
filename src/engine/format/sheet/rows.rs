//! Deals the rows' fields out to the columns, and names the rows that the table will refuse.

use super::Placement;
use super::{Field, Record};
use super::{Sheet, is_blank};
use crate::definition::TableDefinition;
use crate::format::draft::Draft;

/// For each sheet and each of its fields, the column that takes it.
pub type Places = Vec<Vec<Option<usize>>>;

pub fn is_many(count: usize, all: usize) -> bool {
    count > 1 && 5 * count >= all
}

pub fn is_long(row: &Record, width: usize) -> bool {
    !row.fields.iter().skip(width).all(is_blank)
}

/// Each column's fields, in the rows that the table reads.
pub fn into_columns(
    table: &TableDefinition,
    sheets: Vec<Sheet>,
    places: &Places,
    placement: Placement,
    draft: &mut Draft,
) -> Vec<Vec<Field>> {
    let needed = |places: &[Option<usize>]| {
        places
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |it| it + 1)
    };
    for (sheet, places) in sheets.iter().zip(places) {
        allow_short_rows(sheet, needed(places), draft);
    }
    let fills = match draft.is_given("fill_missing_fields") {
        true => table.fill_missing_fields,
        false => draft.option("fill_missing_fields").is_some(),
    };
    let takes_delimiter = draft.option("trailing_delimiter").is_some();
    let mut columns = vec![Vec::new(); draft.columns.len()];
    for (sheet, places) in sheets
        .into_iter()
        .zip(places)
        .filter(|(_, it)| !it.is_empty())
    {
        let least = needed(places);
        let most = match placement {
            Placement::ByName => sheet.width,
            _ => least,
        } + usize::from(takes_delimiter);
        let is_bad = |row: &Record| {
            let is_long = row.fields.len() > most || is_long(row, least);
            row.is_broken
                || (row.fields.len() < least && !fills)
                || (is_long && !table.text.ignore_extra_data)
        };
        let first_bad = (sheet.rows.iter().map(|row| (row, row.line)))
            .chain(sheet.last_rows.iter().map(|row| (row, usize::MAX)))
            .find(|(row, _)| is_bad(row));
        if let Some((row, line)) = first_bad {
            let text = match row.is_broken {
                true => "the quotes of some rows do not pair up, and the table cannot read those",
                false => {
                    "some rows have too few or too many fields, and are bad rows; \
                     with reject_limit, the table is read without them"
                }
            };
            draft.note(text, Some(sheet.place(line)));
        }
        for row in (sheet.rows.into_iter().chain(sheet.last_rows)).filter(|row| !is_bad(row)) {
            for (field, place) in row.fields.into_iter().zip(places) {
                if let Some(column) = *place {
                    columns[column].push(field);
                }
            }
        }
        if sheet.has_empty_rows {
            columns[0].push(Field::default());
        }
    }
    columns
}

/// Where rows are short as a rule, their writer leaves empty fields off the end.
fn allow_short_rows(sheet: &Sheet, width: usize, draft: &mut Draft) {
    let short = Vec::from_iter(sheet.rows.iter().filter(|row| row.fields.len() < width));
    let is_rule = is_many(short.len(), sheet.rows.len()) || short.len() == sheet.rows.len();
    if let Some(first) = short
        .first()
        .filter(|_| is_rule && !draft.is_given("fill_missing_fields"))
    {
        draft.set("fill_missing_fields", true);
        let text = "many rows lack their last fields; fill_missing_fields reads those as NULL, \
                    as it would the rest of a line that was cut off";
        draft.note(text, Some(sheet.place(first.line)));
    }
}
