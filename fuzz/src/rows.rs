//! Reads an object on this thread, and checks what the backend takes on trust.

use std::sync::Arc;
use std::{ptr, slice};

use bucket_engine::definition::ColumnType;
use bucket_engine::format::read::{Yield, open};
use bucket_engine::format::{Batch, ReadPlan};
use bucket_engine::store::source::Source;
use bucket_engine::value::input::Cell;
use bucket_engine::{Error, Result, SqlState};

/// A few bytes may rightly hold billions of rows.
const MAX_ROWS: usize = 500;

/// The first rows, each with its line, and whether an error came before the object's end.
pub fn read(plan: &Arc<ReadPlan>, source: Source) -> (Vec<String>, Result<(), String>) {
    let mut rows = Vec::new();
    let outcome = read_into(&mut rows, plan, source);
    (rows, outcome.map_err(|error| show_error(&error)))
}

fn read_into(rows: &mut Vec<String>, plan: &Arc<ReadPlan>, source: Source) -> Result<()> {
    let mut splitter = open(plan, source)?;
    while let Some(next) = splitter.advance()? {
        let Yield::Part(mut part) = next else {
            continue;
        };
        while let Some(batch) = part.next_batch()? {
            let count = batch.rows.len().min(MAX_ROWS - rows.len());
            rows.extend((0..count).map(|row| show_row(plan, &batch, row)));
            if rows.len() == MAX_ROWS {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn show_row(plan: &ReadPlan, batch: &Batch, row: usize) -> String {
    let (line, record) = (batch.origin.line(row), batch.origin.record(row));
    let record = valid_text(&record.text);
    if let Some(fault) = batch.rows.fault(row) {
        return format!("{line} {record:?}: {}", show_error(&fault.error));
    }
    let show_cell = |column: usize| match batch.rows.cell(column, row) {
        Cell::Null => "NULL".to_owned(),
        Cell::Bad(error) => show_error(error),
        Cell::Deferred(text) => valid_text(text.to_bytes()).to_owned(),
        Cell::Datum(datum) => show_datum(&plan.table.columns[column].ty, datum),
    };
    let cells: Vec<_> = plan.file_columns().into_iter().map(show_cell).collect();
    format!("{line} {record:?}: {cells:?}")
}

fn show_datum(ty: &ColumnType, datum: usize) -> String {
    let bytes = |start: usize, end: usize| {
        // SAFETY: datums of the types below point into their batch, which the caller holds.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(datum + start), end - start) }
    };
    let varlena = || {
        let header = u32::from_ne_bytes(bytes(0, 4).try_into().unwrap()) as usize;
        bytes(
            4,
            header >> if cfg!(target_endian = "little") { 2 } else { 0 },
        )
    };
    match ty {
        ColumnType::Text | ColumnType::Char { .. } => valid_text(varlena()).to_owned(),
        ColumnType::Numeric(_) | ColumnType::Bytea => varlena().escape_ascii().to_string(),
        ColumnType::Uuid => bytes(0, 16).escape_ascii().to_string(),
        _ => datum.to_string(),
    }
}

fn valid_text(bytes: &[u8]) -> &str {
    assert!(!bytes.contains(&0), "NUL in {}", bytes.escape_ascii());
    str::from_utf8(bytes).expect("text is valid in the database's encoding")
}

fn show_error(error: &Error) -> String {
    assert_ne!(error.sqlstate, SqlState::INTERNAL_ERROR, "{error:?}");
    format!("{:?} {}", error.sqlstate, error.message)
}
