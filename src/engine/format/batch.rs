//! Decoded rows, with the place that each came from.

use crate::value::input::Rows;

/// Consecutive rows of one object. Its datums are valid until it is dropped.
pub struct Batch {
    pub rows: Rows,
    pub origin: Box<dyn Origin>,
}

impl Batch {
    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.origin.bytes()
    }
}

/// Finds a row in its object, which mostly only bad rows need.
pub trait Origin: Send {
    /// The line on which the record starts, or the row's number in a file without lines, from 1.
    fn line(&self, row: usize) -> u64;

    fn record(&self, row: usize) -> RawRecord;

    /// The hint for every bad row, if the object is not in the table's format at all.
    fn foreign_content(&self) -> Option<String> {
        None
    }

    /// About how much memory this holds.
    fn bytes(&self) -> usize;
}

/// A record as the error table shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawRecord {
    /// Valid in the database's encoding, with `\xNN` for each byte that is not.
    pub text: Vec<u8>,
    /// The record's own bytes, if `text` could not hold them.
    pub bytes: Option<Vec<u8>>,
}
