//! Makes columns of the sheets' fields, by name or by position.

use std::collections::HashSet;

use super::rows::{self, Places, is_long, is_many};
use super::{Field, Record, Sheet, edges, is_blank, nulls};
use crate::Result;
use crate::definition::{Format, Header, TableDefinition};
use crate::format::draft::{Draft, DraftColumn, Merged, check_width, nothing_to_describe};

/// How the fields find their columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    ByName,
    /// Under the header, if there is one.
    ByPosition,
    /// By position, under a header that is skipped as it lacks a name. With `has_row_names`, that
    /// is the first.
    PastHeader {
        has_row_names: bool,
    },
}

/// Everything but the options that say how a line splits.
pub fn describe_sheets(
    table: &TableDefinition,
    format: &'static Format,
    mut sheets: Vec<Sheet>,
    draft: &mut Draft,
) -> Result<Placement> {
    if sheets.is_empty() {
        return Err(nothing_to_describe().with_detail("The sample holds no whole record."));
    }
    for sheet in &mut sheets {
        check_width(sheet.width)?;
        if let Some(header) = sheet
            .header
            .as_ref()
            .filter(|_| table.text.ignore_extra_data)
        {
            sheet.width = header.fields.len();
        }
    }
    let placement = choose_placement(table, format, &sheets, draft);
    edges::set_top(format, &sheets, placement, draft);
    edges::set_footer(&sheets, draft);
    for sheet in &sheets {
        for &(text, line) in &sheet.oddities {
            draft.note(text, Some(sheet.place(line)));
        }
    }
    let places = match placement {
        Placement::ByName => add_named_columns(table, &sheets, draft)?,
        _ => add_placed_columns(format, &sheets, placement, draft),
    };
    let is_padded = sheets.iter().any(Sheet::is_padded);
    if format.lists("trim") {
        set_trim(table, &sheets, is_padded, draft);
    }

    let columns = rows::into_columns(table, sheets, &places, placement, draft);
    nulls::set_field_types(table, format, &columns, draft);
    let is_cut = |(column, fields): (&DraftColumn, &Vec<Field>)| {
        column.sql_type == "text" && fields.iter().any(|it| it.is_padded && !is_blank(it))
    };
    let trims_text = draft.columns.iter().zip(&columns).any(is_cut);
    if trims_text && !is_padded && draft.option("trim").is_some() && !draft.is_given("trim") {
        let text = "trim also drops the spaces around some text; to keep them, pass trim 'false'";
        draft.note(text, None);
    }
    Ok(placement)
}

fn choose_placement(
    table: &TableDefinition,
    format: &'static Format,
    sheets: &[Sheet],
    draft: &Draft,
) -> Placement {
    let first = &sheets[0];
    if draft.is_given("header") {
        return match table.text.header {
            Header::ByName => Placement::ByName,
            _ => Placement::ByPosition,
        };
    }
    let (Some(header), Some(names)) = (&first.header, first.names()) else {
        return Placement::ByPosition;
    };
    let width = first.used_width();
    if format.has_positions() {
        return Placement::ByPosition;
    }
    // The name that is missing could be the first as well as the last.
    if names.len() < width && !draft.is_given("skip_lines") {
        let is_full = |row: &Record| row.fields.get(width - 1).is_some_and(|it| !is_blank(it));
        let mut seen = HashSet::new();
        let could_be_row_names = first
            .rows
            .iter()
            .all(|row| seen.insert(&row.fields[0].text));
        let is_quoted = |record: &Record| record.fields[0].is_quoted;
        let has_row_names = is_quoted(header) && first.rows.iter().all(is_quoted);
        if could_be_row_names && (has_row_names || first.rows.iter().all(is_full)) {
            return Placement::PastHeader { has_row_names };
        }
    }
    let binds_by_name = |sheet: &Sheet| {
        let (names, mut seen) = (sheet.names().unwrap_or_default(), HashSet::new());
        let has_name = |field| {
            names
                .get(field)
                .is_some_and(|&it: &&str| !it.is_empty() && seen.insert(it))
        };
        // Only a strict table notices when a field without a name gets a value.
        let is_needed = |&field: &usize| !draft.is_strict(table) || !sheet.is_unused(field);
        sheet.header.is_none() || (0..sheet.used_width()).filter(is_needed).all(has_name)
    };
    let is_alike =
        |sheet: &Sheet| sheet.names() == first.names() && sheet.title_lines == first.title_lines;
    // By name, a delimiter must end all rows or none.
    let needs_positions = sheets.iter().any(ends_unevenly) && sheets.iter().all(is_alike);
    match sheets.iter().all(binds_by_name) && !needs_positions {
        true => Placement::ByName,
        false => Placement::ByPosition,
    }
}

/// Whether many rows end in a delimiter, and others do not. One alone may have a stray delimiter,
/// which has shifted its values.
fn ends_unevenly(sheet: &Sheet) -> bool {
    let width = sheet.used_width();
    let closed = sheet
        .rows
        .iter()
        .filter(|row| row.fields.len() == width + 1 && !is_long(row, width));
    is_many(closed.count(), sheet.rows.len())
        && sheet.rows.iter().any(|row| row.fields.len() == width)
}

fn add_named_columns(
    table: &TableDefinition,
    sheets: &[Sheet],
    draft: &mut Draft,
) -> Result<Places> {
    let headers = Vec::from_iter(sheets.iter().map(|it| it.names().unwrap_or_default()));
    let named = Vec::from_iter(
        headers
            .iter()
            .map(|names| Vec::from_iter(names.iter().copied().filter(|name| !name.is_empty()))),
    );
    let merged = Merged::of(&named);
    check_width(merged.names.len())?;
    for name in &merged.names {
        draft.add_named_column(name, "text");
    }
    if let Some(odd) = merged.odd_one(&named) {
        draft.fill_missing_columns(table, sheets[odd].as_example());
    }
    let mut places = Places::new();
    for ((sheet, header), named) in sheets.iter().zip(&headers).zip(&named) {
        if sheet.header.is_none() {
            let text = "some objects have no header, and the table cannot read those";
            draft.note(text, Some(sheet.as_example()));
        }
        if let Some(field) =
            (0..sheet.used_width()).find(|&it| header.get(it).is_none_or(|it| it.is_empty()))
            && sheet.header.is_some()
        {
            let detail = format!(
                "It is field {}. {}",
                field + 1,
                sheet.place(sheet.title_lines)
            );
            draft.note("a column without a name is left out", Some(detail));
        }
        let mut found = merged.places(named).into_iter();
        let place = |name: &&str| if name.is_empty() { None } else { found.next()? };
        places.push(header.iter().map(place).collect());
    }
    Ok(places)
}

fn add_placed_columns(
    format: &'static Format,
    sheets: &[Sheet],
    placement: Placement,
    draft: &mut Draft,
) -> Places {
    let widest = |width: fn(&Sheet) -> usize| sheets.iter().map(width).max().unwrap_or(0);
    // One empty field at the end is no column, but the reader takes no more than one.
    let longest_rows = sheets
        .iter()
        .flat_map(|it| it.rows.first())
        .map(|it| it.fields.len());
    let spare = longest_rows
        .max()
        .unwrap_or(0)
        .min(widest(|it| it.width))
        .saturating_sub(1);
    // A sheet's empty columns are columns too, as its rows have no end.
    let width = match format.has_positions() || format.lists("sheet") {
        true => widest(|it| it.width),
        false => widest(Sheet::used_width).max(spare),
    };
    let names = sheets[0].names().unwrap_or_default();
    for field in 0..width {
        match placement {
            Placement::PastHeader { has_row_names } => {
                let name = field
                    .checked_sub(1)
                    .filter(|_| has_row_names)
                    .and_then(|it| names.get(it));
                draft.add_column(name.copied().unwrap_or_default(), "text");
            }
            _ if names.get(field).is_some_and(|name| !name.is_empty()) => {
                draft.add_named_column(names[field], "text");
            }
            // The reader would find a column that is called as another field is in the wrong place.
            _ => {
                let mut label = format!("column_{}", field + 1);
                while names.contains(&label.as_str()) {
                    label.push('_');
                }
                draft.add_column(&label, "text");
            }
        }
    }
    let is_closed = |sheet: &Sheet| {
        (sheet.width > width && sheet.rows.iter().any(|it| it.fields.len() > width))
            || ends_unevenly(sheet)
    };
    if sheets.iter().any(is_closed) && format.lists("trailing_delimiter") {
        draft.set("trailing_delimiter", true);
    }
    vec![(0..width).map(Some).collect(); sheets.len()]
}

fn set_trim(table: &TableDefinition, sheets: &[Sheet], is_padded: bool, draft: &mut Draft) {
    let blank = sheets
        .iter()
        .find_map(|sheet| Some(sheet.place(sheet.blank_line?)));
    if blank.is_some() && (table.text.trim || !draft.is_given("trim")) {
        let text = "trim drops the lines that hold only delimiters and spaces; \
                    if they are rows of NULLs, pass trim 'false'";
        draft.note(text, blank.clone());
    }
    if is_padded || blank.is_some() {
        draft.set("trim", true);
    }
}
