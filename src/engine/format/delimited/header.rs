//! Reads an object's header: skips it, checks it, or has it found by its names.

use std::sync::Arc;

use super::read::frame_record;
use super::{Dialect, Index, Layout, Records, by_name};
use crate::definition::{Binding, Column, ColumnType, Header, loose_name};
use crate::format::read::Yield;
use crate::format::text::TextInput;
use crate::format::text::heading::{check_places, header_is_a_row, quoted_list};
use crate::format::{Check, ReadPlan};
use crate::{Error, Result};

/// Takes the header off `input`. Returns the names in it, and what the scan must hear of them.
pub fn read(
    plan: &ReadPlan,
    input: &mut TextInput,
    layout: &mut Layout,
) -> Result<(Vec<String>, Vec<Yield>)> {
    let header = plan.table.text.header;
    if header == Header::ByName {
        return by_name::find(plan, input, layout);
    }
    while header != Header::None
        && let Some((block, index)) = frame_record(input, &layout.dialect)?
    {
        if layout.skips(plan, &block.bytes, &index, &index.records[0]) {
            continue;
        }
        let mut names = names(plan, &layout.dialect, &block.bytes, &index);
        if plan.table.text.trailing_delimiter {
            let is_surplus = names.len() > layout.fields;
            names.pop_if(|last| is_surplus && last.is_empty());
        }
        let names_a_column = check(plan, &names).map_err(|error| {
            (layout.decoding.diagnose(error)).with_context(input.context(block.line))
        })?;
        let mut checks = vec![Check::Header(names.clone())];
        if !names_a_column {
            refuse_title(plan, input, layout)?;
            let line = Records::new(plan.whole()?, Arc::new(layout.clone()), block, index);
            checks.insert(0, Check::dropped(line, header_is_a_row())?);
        }
        return Ok((names, checks.into_iter().map(Yield::Check).collect()));
    }
    Ok((Vec::new(), Vec::new()))
}

/// Where a title was taken for the header, the real one would be a row if the table takes any text.
fn refuse_title(plan: &ReadPlan, input: &mut TextInput, layout: &Layout) -> Result<()> {
    const MAX_TITLE_LINES: usize = 10;
    let is_text = |column: &Column| {
        matches!(
            column.ty,
            ColumnType::Text | ColumnType::Varchar { .. } | ColumnType::Char { .. }
        )
    };
    if layout.fields < 2
        || !(plan
            .table
            .columns
            .iter()
            .filter(|column| column.is_in_file()))
        .all(is_text)
    {
        return Ok(());
    }
    let mut taken = Vec::new();
    while taken.len() < MAX_TITLE_LINES
        && let Some((block, index)) = frame_record(input, &layout.dialect)?
    {
        let names = names(plan, &layout.dialect, &block.bytes, &index);
        if !plan
            .matcher
            .bind(names.iter().map(String::as_str))
            .contains(&Binding::Missing)
        {
            return Err(Error::bad_file(
                "the first line is a title, and the header below it would be read as a row",
            )
            .with_hint("Set the option header 'by_name', which finds the header, or skip_lines.")
            .with_context(input.context(block.line)));
        }
        taken.push(block);
    }
    input.put_back(taken);
    Ok(())
}

/// The fields of the index's first record, without outer spaces.
pub fn names(plan: &ReadPlan, dialect: &Dialect, text: &[u8], index: &Index) -> Vec<String> {
    let (record, mut buffer) = (&index.records[0], Vec::new());
    let name = |field| {
        let raw = &text[record.field(field, &index.ends, dialect.delimiter.len())];
        let (value, _) = dialect.quoting.value(raw, &mut buffer);
        plan.charsets.display(value).trim().to_owned()
    };
    (0..record.fields as usize).map(name).collect()
}

/// Returns whether any column is named.
fn check(plan: &ReadPlan, names: &[String]) -> Result<bool> {
    if plan.table.text.header == Header::Match {
        check_match(plan, names)?;
    }
    let names_a_column = check_places(plan, names)?;
    if plan.table.strict {
        let mut columns = plan.file_names();
        for name in names {
            let is_its_column =
                (columns.next()).is_some_and(|own| loose_name(own) == loose_name(name));
            if !is_its_column && !name.is_empty() {
                return Err(plan.unknown_field("header name", name));
            }
        }
    }
    Ok(names_a_column)
}

/// For `header 'match'`, in `COPY`'s words.
fn check_match(plan: &ReadPlan, names: &[String]) -> Result<()> {
    let wanted: Vec<&str> = plan.file_names().collect();
    let hint = "Set the option header 'by_name' to bind the fields by their names, and to find the delimiter.";
    let (got, expected) = (names.len(), wanted.len());
    if (got < expected && !plan.table.fill_missing_fields)
        || (got > expected && !plan.table.text.ignore_extra_data)
    {
        let message =
            format!("wrong number of fields in header line: got {got}, expected {expected}");
        let detail = format!("The header is {}.", quoted_list(names));
        return Err(Error::bad_file(message).with_detail(detail).with_hint(hint));
    }
    let differs = |(name, wanted): (&String, &&str)| loose_name(name) != loose_name(wanted);
    match names.iter().zip(&wanted).position(differs) {
        None => Ok(()),
        Some(field) => Err(Error::bad_file(format!(
            "column name mismatch in header line field {}: got {}, expected \"{}\"",
            field + 1,
            quoted_list(&names[field..=field]),
            wanted[field]
        ))
        .with_hint(hint)),
    }
}
