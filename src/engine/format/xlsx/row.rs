//! A sheet's row, with each value spelled as a field of CSV.

use std::io::Write;
use std::ops::Range;

use super::values::{self, Epoch, Shown};
use super::{damaged, too_large};
use crate::Result;
use crate::format::delimited::cells::{CONTROL_CHARACTER, UNCOMPUTED};

/// Ends each row, so that a line break in a cell does not count as a line.
pub const END: u8 = 0x17;

/// Excel's own limits.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_ROW_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Row {
    /// From 1.
    pub number: usize,
    /// For each cell that has a value: its column from 0, and where its field ends.
    cells: Vec<(usize, usize)>,
    text: Vec<u8>,
}

pub fn check_row_number(number: usize) -> Result<()> {
    match number > MAX_ROWS {
        true => Err(too_large(format_args!("more than {MAX_ROWS} rows"))),
        false => Ok(()),
    }
}

impl Row {
    pub fn start(&mut self, number: usize) {
        self.number = number;
        self.cells.clear();
        self.text.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }

    /// From its first value to its last.
    pub fn columns(&self) -> Range<usize> {
        let ends = self.cells.first().zip(self.cells.last());
        ends.map_or(0..0, |(first, last)| first.0..last.0 + 1)
    }

    /// Each with its column.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut start = 0;
        self.cells.iter().map(move |&(column, end)| {
            (column, &self.text[std::mem::replace(&mut start, end)..end])
        })
    }

    /// Makes a cell of what has been written since the last.
    #[inline]
    fn close(&mut self, column: usize) -> Result<()> {
        check_row_number(self.number)?;
        if column >= MAX_COLUMNS {
            return Err(too_large(format_args!("more than {MAX_COLUMNS} columns")));
        }
        if self.text.len() > MAX_ROW_BYTES {
            let limit = MAX_ROW_BYTES >> 20;
            return Err(too_large(format_args!("a row of more than {limit} MB")));
        }
        if self.cells.last().is_some_and(|last| last.0 >= column) {
            return Err(damaged("a row's cells are out of order"));
        }
        self.cells.push((column, self.text.len()));
        Ok(())
    }

    #[inline]
    fn add_bare(&mut self, column: usize, field: &[u8]) -> Result<()> {
        self.text.extend_from_slice(field);
        self.close(column)
    }

    /// Empty text is no value.
    #[inline]
    pub fn add_text(&mut self, column: usize, mut text: &[u8]) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let start = self.text.len();
        self.text.push(b'"');
        while let Some(at) = memchr::memchr2(b'"', END, text) {
            if text[at] == END {
                self.text.truncate(start);
                return self.add_bare(column, CONTROL_CHARACTER);
            }
            self.text.extend_from_slice(&text[..=at]);
            self.text.push(b'"');
            text = &text[at + 1..];
        }
        self.text.extend_from_slice(text);
        self.add_bare(column, b"\"")
    }

    pub fn add_boolean(&mut self, column: usize, value: bool) -> Result<()> {
        self.add_bare(column, if value { b"true" } else { b"false" })
    }

    pub fn add_spelled_boolean(&mut self, column: usize, word: &[u8]) -> Result<()> {
        match word.trim_ascii() {
            b"1" | b"true" | b"TRUE" | b"True" => self.add_boolean(column, true),
            b"0" | b"false" | b"FALSE" | b"False" => self.add_boolean(column, false),
            _ => Err(damaged("a boolean is neither true nor false")),
        }
    }

    /// `name` is such as `#DIV/0!` or `Err:502`.
    pub fn add_error(&mut self, column: usize, name: &[u8]) -> Result<()> {
        let is_kept = |byte: &&u8| byte.is_ascii_graphic() && !b"#\",".contains(byte);
        self.text.push(b'#');
        self.text.extend(name.iter().filter(is_kept).take(32));
        self.close(column)
    }

    /// For a formula with no stored value.
    pub fn add_uncomputed(&mut self, column: usize) -> Result<()> {
        self.add_bare(column, UNCOMPUTED)
    }

    /// For a number as XML has it.
    #[inline]
    pub fn add_spelled_number(
        &mut self,
        column: usize,
        digits: &[u8],
        shown: Shown,
        epoch: Epoch,
    ) -> Result<()> {
        if shown == Shown::Number && values::is_shortest(digits) {
            return self.add_bare(column, digits);
        }
        match fast_float2::parse(digits) {
            Ok(value) => self.add_number(column, value, shown, epoch),
            Err(_) => self.add_text(column, digits),
        }
    }

    pub fn add_number(
        &mut self,
        column: usize,
        value: f64,
        shown: Shown,
        epoch: Epoch,
    ) -> Result<()> {
        match shown {
            _ if !value.is_finite() => return self.add_error(column, b"NUM!"),
            Shown::Code(width) if value >= 0.0 && value.fract() == 0.0 => {
                write!(self.text, "\"{:01$}\"", value.abs(), usize::from(width))?;
            }
            _ if values::write_serial(value, shown, epoch, &mut self.text) => {}
            // The sum makes 0 of -0.
            _ => write!(self.text, "{}", value + 0.0)?,
        }
        self.close(column)
    }

    /// For a date, a time or a duration in ISO 8601.
    pub fn add_iso_moment(&mut self, column: usize, text: &[u8]) -> Result<()> {
        let write = |text| values::write_iso(text, &mut self.text);
        match str::from_utf8(text.trim_ascii()).ok().and_then(write) {
            Some(()) => self.close(column),
            None => self.add_text(column, text),
        }
    }
}
