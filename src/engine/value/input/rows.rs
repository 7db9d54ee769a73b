//! Decoded rows, as the backend takes them.

use std::collections::BTreeMap;
use std::ffi::CStr;

use super::arena::Arena;
use crate::Error;
use crate::value::aggregate::Groups;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Datum,
    Null,
    Deferred,
    Bad,
    /// A number that gets its datum only if its row is selected.
    Unbuilt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// A finished datum of the column's base type and modifier. It may point into the `Rows`.
    Datum(usize),
    /// Never in a `NOT NULL` column, unless the row is bad for another reason.
    Null,
    /// Valid text in the database's encoding, for the type's input function.
    Deferred(&'a CStr),
    /// Makes its row a bad row.
    Bad(&'a Error),
}

/// Why a record as a whole is a bad row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub column: Option<usize>,
    pub error: Error,
}

/// The row fails one of the scan's conditions.
pub(super) const UNWANTED: u8 = 1;
pub(super) const HAS_DEFERRED: u8 = 2;
pub(super) const IS_BAD: u8 = 4;
/// An aggregation has taken or dropped the row, whatever cells it gets afterwards.
pub(super) const SETTLED: u8 = 8;

#[derive(Default)]
pub(super) struct Cells {
    /// A datum, or a place in `Shared::texts` or `Shared::errors`.
    pub values: Vec<usize>,
    pub kinds: Vec<Kind>,
}

/// What the columns of one set of rows have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub flags: Vec<u8>,
    pub arena: Arena,
    /// Deferred texts, each ending in NUL.
    pub texts: Vec<u8>,
    pub errors: Vec<Error>,
    pub scratch: Vec<u8>,
}

/// Columns are numbered as in the table's definition; one that is not converted has no cells.
pub struct Rows {
    /// The cells of the selected rows, row by row: the backend reads them as one stream.
    pub(super) cells: Cells,
    /// The numbers of the converted columns.
    pub(super) converted: Vec<usize>,
    pub(super) shared: Shared,
    pub(super) faults: BTreeMap<usize, Fault>,
    pub(super) absent: Vec<usize>,
    pub(super) selected: Vec<u32>,
    /// If the scan aggregates: what has become of the wanted rows that are not selected.
    pub groups: Option<Groups>,
}

impl Rows {
    /// Counts the rows that conditions dropped, too.
    pub fn len(&self) -> usize {
        self.shared.flags.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows for the backend, in order: all but the plain ones that fail a condition.
    pub fn selected(&self) -> &[u32] {
        &self.selected
    }

    /// Whether the row has no fault, and each of its cells is a datum or NULL.
    #[inline]
    pub fn is_plain(&self, row: usize) -> bool {
        self.shared.flags[row] & (HAS_DEFERRED | IS_BAD) == 0
    }

    /// The cells of the row at this place in `selected`, one for each converted column, for copying
    /// plain rows quickly. A NULL's value is 0.
    #[inline]
    pub fn selected_row(&self, place: usize) -> (&[usize], &[Kind]) {
        let cells = place * self.converted.len()..(place + 1) * self.converted.len();
        (&self.cells.values[cells.clone()], &self.cells.kinds[cells])
    }

    /// In a format whose records each name their fields: the columns that none of these names.
    pub fn absent(&self) -> &[usize] {
        &self.absent
    }

    pub fn fault(&self, row: usize) -> Option<&Fault> {
        self.faults.get(&row)
    }

    /// For a converted column and a selected row.
    pub fn cell(&self, column: usize, row: usize) -> Cell<'_> {
        let place = match self.selected.get(row) {
            Some(&found) if found as usize == row => row,
            _ => self
                .selected
                .partition_point(|&other| (other as usize) < row),
        };
        let slot = self.converted.partition_point(|&other| other < column);
        let (values, kinds) = self.selected_row(place);
        let value = values[slot];
        match kinds[slot] {
            Kind::Datum => Cell::Datum(value),
            Kind::Null => Cell::Null,
            Kind::Unbuilt => unreachable!("finishing the rows builds their numbers"),
            Kind::Bad => Cell::Bad(&self.shared.errors[value]),
            Kind::Deferred => Cell::Deferred(
                CStr::from_bytes_until_nul(&self.shared.texts[value..]).expect("texts end in NUL"),
            ),
        }
    }

    /// About how much memory the rows hold.
    pub fn bytes(&self) -> usize {
        const ERROR_BYTES: usize = 256;
        self.cells.values.len() * (size_of::<usize>() + size_of::<Kind>())
            + self.len() * (size_of::<u8>() + size_of::<u32>())
            + (self.shared.errors.len() + self.faults.len()) * ERROR_BYTES
            + self.shared.arena.bytes()
            + self.shared.texts.capacity()
            + self.groups.as_ref().map_or(0, Groups::bytes)
    }
}
