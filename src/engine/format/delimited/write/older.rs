//! Makes sure that an object which is appended to has the table's fields.

use crate::Result;
use crate::format::delimited::{Dialect, Index, Record, scalar};
use crate::format::text::Window;
use crate::format::text::write::{OlderRecords, unlike};

pub fn check_fields(older: &OlderRecords) -> Result<()> {
    let dialect = Dialect::of(
        &older.plan.read_plan()?,
        older.plan.table.text.delimiter.as_deref(),
    )?;
    let window = Window {
        bytes: &older.text,
        at_end: older.is_whole,
        line: 1,
    };
    let mut index = Index::default();
    while index.len < older.text.len() && scalar::add_record(&dialect, window, &mut index).is_ok() {
    }
    if older.is_whole && index.len < older.text.len() {
        return Err(unlike("that ends inside a quoted field").with_hint(
            "The new rows would become part of that field. Check the options quote and escape.",
        ));
    }
    let columns = older.plan.file_columns().count();
    let is_skipped =
        |record: &&Record| columns > 1 && matches!(&older.text[record.span.range()], b"" | b"\\.");
    let mut records = index
        .records
        .iter()
        .filter(|record| !is_skipped(record))
        .peekable();
    let first = records.peek().copied();
    if let Some(odd) = records.find(|record| record.fields as usize != columns) {
        let (line, fields) = (odd.span.line + 1, odd.fields);
        return Err(unlike("with another delimiter or number of fields")
            .with_detail(format!(
                "The table has {columns} fields, and its line {line} has {fields}."
            ))
            .with_hint("Give the table the object's columns, format, delimiter and header."));
    }
    let Some(first) = first.filter(|first| !first.span.range().is_empty()) else {
        return Ok(());
    };
    if columns > 1 && matches!(older.first_json_keys(), Some(Ok(_))) {
        return Err(unlike("that holds JSON").with_hint("Set the option format 'json'."));
    }
    let name = |field| {
        let raw = &older.text[first.field(field, &index.ends, dialect.delimiter.len())];
        let name = older
            .plan
            .charsets
            .display(dialect.quoting.value(raw, &mut Vec::new()).0);
        name.trim().to_owned()
    };
    older.check_header(&(0..columns).map(name).collect::<Vec<_>>())
}
