//! Where the records and fields of a block lie.

use std::ops::Range;

use super::Dialect;
use super::scalar::{self, Stop};
use super::simd::Vectors;
use crate::format::text::{Cut, Span, Window};

/// Fields past this many count as one, which bounds the index of a record of separators.
pub const MAX_FIELDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub span: Span,
    /// The place of its first field in `Index::ends`.
    pub first: u32,
    pub fields: u32,
}

impl Record {
    /// Where a field that it has lies, quotes and all. `ends` are its index's.
    #[inline(always)]
    pub fn field(&self, field: usize, ends: &[u32], delimiter_len: usize) -> Range<usize> {
        let place = self.first as usize + field;
        let start = match field {
            0 => self.span.start as usize,
            _ => ends[place - 1] as usize + delimiter_len,
        };
        start..ends[place] as usize
    }
}

/// The first text after a closing quote in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stray {
    /// Where the record starts.
    pub record: u32,
    pub field: usize,
    pub at: usize,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Index {
    pub records: Vec<Record>,
    /// Where each field ends.
    pub ends: Vec<u32>,
    pub strays: Vec<Stray>,
    /// The bytes and line ends that the records cover.
    pub len: usize,
    pub lines: usize,
}

impl Index {
    /// Adds the window's whole records, and says what kept it from going on.
    pub fn extend(
        &mut self,
        dialect: &Dialect,
        vectors: Option<&Vectors>,
        window: Window<'_>,
    ) -> Option<Stop> {
        while self.len < window.bytes.len().min(Window::ENOUGH) {
            if let Some(vectors) = vectors {
                vectors.add_records(window.bytes, self);
            }
            if self.len < window.bytes.len()
                && let Err(stop) = scalar::add_record(dialect, window, self)
            {
                return Some(stop);
            }
        }
        None
    }

    /// Ends the record that starts at `len`, whose fields' ends stand in `ends` at `fields`.
    #[inline]
    pub fn add_record(&mut self, fields: Range<usize>, line_end: Range<usize>, lines: usize) {
        let span = Span {
            start: self.len as u32,
            end: line_end.start as u32,
            line: self.lines as u32,
        };
        self.records.push(Record {
            span,
            first: fields.start as u32,
            fields: fields.len() as u32,
        });
        (self.len, self.lines) = (line_end.end, lines);
    }

    pub fn stray_in(&self, record: &Record) -> Option<&Stray> {
        let found = (self.strays).binary_search_by_key(&record.span.start, |stray| stray.record);
        found.ok().map(|place| &self.strays[place])
    }

    pub fn cut(&self) -> Option<Cut> {
        (self.len > 0).then_some(Cut {
            len: self.len,
            lines: self.lines,
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.records.as_slice()) + size_of_val(self.ends.as_slice())
    }
}
