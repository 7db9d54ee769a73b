//! Writes a sheet's rows as lines, so that each has its row's number.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use bytes::Bytes;

use super::book::Rows;
use super::damaged;
use super::row::{END, Row};
use crate::definition::Header;
use crate::format::ReadPlan;
use crate::format::text::Chunks;
use crate::store::source::Ranges;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 << 10;
/// So much of a sheet shows which columns its table is in.
pub const FIRST_ROWS: usize = 1000;
const FIRST_BYTES: usize = 1 << 20;

struct Lines {
    rows: Box<dyn Rows>,
    ahead: VecDeque<Row>,
    row: Row,
    /// From the column of the first field to the last one that the header or the table could have.
    columns: Range<usize>,
    written: usize,
    ranges: Ranges,
}

pub fn of(mut rows: Box<dyn Rows>, plan: &ReadPlan, ranges: Ranges) -> Result<Chunks> {
    let (mut ahead, mut bytes, mut row) = (VecDeque::new(), 0, Row::default());
    let (skipped, mut labels) = (plan.table.text.skip_lines as usize, 0..0);
    while ahead.len() < FIRST_ROWS && bytes < FIRST_BYTES && rows.read(&mut row)? {
        ranges.check()?;
        if row.number > skipped {
            bytes += row.bytes();
            ahead.push_back(row.clone());
        } else {
            labels = row.columns();
        }
    }
    let used = used_columns(ahead.iter());
    let first = first_column(
        plan,
        &used,
        [labels, ahead.front().map_or(0..0, Row::columns)],
    )?;
    let mut lines = Lines {
        rows,
        ahead,
        row,
        columns: first..used.end.max(first + plan.file_columns().len()),
        written: 0,
        ranges,
    };
    Ok(Box::new(iter::from_fn(move || {
        lines.next_chunk().transpose()
    })))
}

pub fn used_columns<'a>(rows: impl Iterator<Item = &'a Row>) -> Range<usize> {
    let join =
        |all: Range<usize>, one: Range<usize>| all.start.min(one.start)..all.end.max(one.end);
    rows.map(Row::columns).reduce(join).unwrap_or(0..0)
}

/// Empty columns at the left may be a margin, or the table's first columns with nothing but NULLs.
/// A header settles that, and so does one of `witnesses` that is just as wide as the table.
fn first_column(
    plan: &ReadPlan,
    used: &Range<usize>,
    witnesses: [Range<usize>; 2],
) -> Result<usize> {
    let (options, wanted) = (&plan.table.text, plan.file_columns().len());
    let is_whole = |row: &&Range<usize>| row.len() == wanted && row.start <= used.start;
    let first = match (options.first_column, witnesses.iter().find(is_whole)) {
        (Some(given), _) => given,
        _ if options.header != Header::None || used.start == 0 => used.start,
        (None, Some(row)) if !options.ignore_extra_data => row.start,
        _ => {
            let letters = letters(used.start);
            return Err(Error::bad_file("it is not clear in which of the sheet's columns the table starts")
                .with_detail(format!("Those before {letters} are empty, and may be a margin or NULLs."))
                .with_hint(format!("Set the option first_column to 'A' or '{letters}', or bind the columns with header 'by_name'.")));
        }
    };
    let found = used.end.saturating_sub(first);
    // A row has no end, so only a header can show that a column is missing.
    let is_narrow = options.header == Header::Present && (1..wanted).contains(&found);
    if is_narrow && !plan.table.fill_missing_fields {
        let message = format!("the sheet has {found} columns, but the table has {wanted}");
        return Err(Error::bad_file(message).with_hint(
            "Set the option header 'by_name', which names what is missing. \
             With fill_missing_fields 'true', the table's last columns are NULL.",
        ));
    }
    Ok(first)
}

/// A column's name, from its number from 0.
pub fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    (column / 26)
        .checked_sub(1)
        .map(letters)
        .unwrap_or_default()
        + last.encode_utf8(&mut [0; 4])
}

impl Lines {
    fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.ranges.check()?;
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 16);
        while chunk.len() < CHUNK_BYTES {
            match self.ahead.pop_front() {
                Some(row) => self.row = row,
                None if self.rows.read(&mut self.row)? => {}
                None => break,
            }
            let empty = (self.row.number.checked_sub(self.written + 1))
                .ok_or_else(|| damaged("its rows are out of order"))?;
            chunk.resize(chunk.len() + empty, END);
            write(&self.row, &self.columns, &mut chunk);
            chunk.push(END);
            self.written = self.row.number;
        }
        chunk.shrink_to_fit();
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    }
}

/// Returns the number of fields. Values in the margin go after all of `columns`, where they are
/// extra data.
#[inline]
pub fn write(row: &Row, columns: &Range<usize>, line: &mut Vec<u8>) -> usize {
    let mut place = 0;
    let mut add = |wanted: usize, field: &[u8], is_surplus: bool| {
        let wanted = wanted.max(place + usize::from(is_surplus));
        line.resize(line.len() + wanted - place, b',');
        line.extend_from_slice(field);
        place = wanted;
    };
    for (column, field) in row.fields().filter(|it| it.0 >= columns.start) {
        add(column - columns.start, field, false);
    }
    for (_, field) in row.fields().take_while(|it| it.0 < columns.start) {
        add(columns.len(), field, true);
    }
    place + 1
}
