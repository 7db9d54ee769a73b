//! Collects cells column by column, and lays out the rows that are wanted.

use std::collections::BTreeMap;

use super::arena::Arena;
use super::numeric::Small;
use super::rows::{Cells, IS_BAD, SETTLED, Shared, UNWANTED};
use super::{CellWriter, Fault, Kind, Rows, Target, vectors};
use crate::Error;
use crate::value::aggregate::{Aggregation, Fate, Groups, Vector};

/// The cells of this many rows stay in the nearest cache while each column takes its turn.
const TILE_ROWS: usize = 64;

#[inline]
fn is_wanted(flags: u8) -> bool {
    (flags != UNWANTED) & (flags < SETTLED)
}

/// Add rows first, then push their cells: row by row, or a column at a time.
pub struct RowsBuilder<'a> {
    targets: &'a [Option<Target>],
    columns: Vec<Cells>,
    shared: Shared,
    faults: BTreeMap<usize, Fault>,
    absent: Vec<usize>,
    /// Until it has been run.
    aggregation: Option<&'a Aggregation>,
    groups: Option<Groups>,
}

impl<'a> RowsBuilder<'a> {
    /// `targets` has an entry for each column of the table; `None` is not converted.
    pub fn new(targets: &'a [Option<Target>], capacity: usize) -> Self {
        let cells = |target: &Option<Target>| match target {
            Some(_) => Cells {
                values: Vec::with_capacity(capacity),
                kinds: Vec::with_capacity(capacity),
            },
            None => Cells::default(),
        };
        Self {
            targets,
            columns: targets.iter().map(cells).collect(),
            shared: Shared::default(),
            faults: BTreeMap::new(),
            absent: Vec::new(),
            aggregation: None,
            groups: None,
        }
    }

    /// Its plain rows then come as groups.
    pub fn for_aggregation(self, aggregation: Option<&'a Aggregation>) -> Self {
        Self {
            aggregation,
            ..self
        }
    }

    /// Returns the number of the first new row.
    pub fn add_rows(&mut self, count: usize) -> usize {
        let first = self.shared.flags.len();
        self.shared.flags.resize(first + count, 0);
        first
    }

    /// Makes a row bad; its first fault counts. Its cells must still be pushed, or padded.
    pub fn fail_row(&mut self, row: usize, column: Option<usize>, error: Error) {
        self.shared.flags[row] |= IS_BAD;
        self.faults.entry(row).or_insert(Fault { column, error });
    }

    /// For [`Rows::absent`].
    pub fn note_absent(&mut self, column: usize) {
        self.absent.push(column);
    }

    /// The writer of a column's next cells, if it is converted.
    #[inline]
    pub fn column(&mut self, column: usize) -> Option<CellWriter<'_>> {
        Some(CellWriter {
            target: self.targets[column].as_ref()?,
            cells: &mut self.columns[column],
            shared: &mut self.shared,
        })
    }

    /// Pushes NULL for every cell that the rows so far lack.
    pub fn pad(&mut self) {
        (0..self.targets.len()).for_each(|column| self.pad_column(column));
    }

    fn pad_column(&mut self, column: usize) {
        let count = self.shared.flags.len();
        if let Some(mut writer) = self.column(column) {
            (writer.row()..count).for_each(|_| writer.push_null());
        }
    }

    /// Puts the plain rows that are wanted into groups, if the scan aggregates. `given` has the
    /// values of some columns in place of their cells, and the other columns are padded.
    pub fn aggregate(&mut self, mut given: Vec<Option<Vector>>) {
        let Some(aggregation) = self.aggregation.take() else {
            return;
        };
        given.resize(self.targets.len(), None);
        for column in (0..given.len()).filter(|&column| given[column].is_none()) {
            self.pad_column(column);
        }
        let rows = self.rows_where(|flags| flags == 0);
        let count = self.shared.flags.len();
        let others = match rows.len() < count {
            true => self.rows_where(|flags| flags > UNWANTED),
            false => Vec::new(),
        };
        let (groups, fates) =
            aggregation.run(&rows, &others, &mut |column| match given[column].take() {
                Some(vector) if rows.len() == count => vector,
                Some(vector) => vector.pick(&rows),
                None => {
                    let target = self.targets[column]
                        .as_ref()
                        .expect("the column is converted");
                    vectors::vector(
                        &self.columns[column],
                        &target.column.ty,
                        &rows,
                        &self.shared.arena,
                    )
                }
            });
        for (&row, &fate) in rows.iter().zip(&fates) {
            self.shared.flags[row as usize] = SETTLED * u8::from(fate != Fate::Left);
        }
        self.groups = Some(groups);
    }

    /// Whether any row is to reach the backend. If so, it needs every column's cells.
    pub fn has_wanted_rows(&self) -> bool {
        (self.shared.flags.iter()).fold(false, |any, &flags| any | is_wanted(flags))
    }

    /// Pads the rows.
    pub fn finish(mut self) -> Rows {
        if self.groups.is_none() {
            self.pad();
            self.aggregate(Vec::new());
        }
        let selected = match self.has_wanted_rows() {
            true => self.rows_where(is_wanted),
            false => {
                self.shared.arena = Arena::default();
                Vec::new()
            }
        };
        let is_converted = |&column: &usize| self.targets[column].is_some();
        let converted: Vec<usize> = (0..self.targets.len()).filter(is_converted).collect();
        let cells = self.lay_out(&selected, &converted);
        self.shared.scratch = Vec::new();
        Rows {
            cells,
            converted,
            shared: self.shared,
            faults: self.faults,
            absent: self.absent,
            groups: self.groups,
            selected,
        }
    }

    #[inline]
    fn rows_where(&self, is_chosen: impl Fn(u8) -> bool) -> Vec<u32> {
        let mut selected = vec![0; self.shared.flags.len()];
        let mut count = 0;
        for (row, &flag) in self.shared.flags.iter().enumerate() {
            selected[count] = row as u32;
            count += usize::from(is_chosen(flag));
        }
        selected.truncate(count);
        selected
    }

    fn lay_out(&mut self, selected: &[u32], converted: &[usize]) -> Cells {
        let (width, count) = (converted.len(), converted.len() * selected.len());
        let (mut values, mut kinds) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for tile in selected.chunks(TILE_ROWS) {
            let start = values.len();
            values.resize(start + tile.len() * width, 0);
            kinds.resize(values.len(), Kind::Datum);
            let (values, kinds) = (&mut values[start..], &mut kinds[start..]);
            for (slot, &column) in converted.iter().enumerate() {
                let from = &self.columns[column];
                let (from_values, from_kinds) = (from.values.as_slice(), from.kinds.as_slice());
                let mut to = slot;
                for row in tile.iter().map(|&row| row as usize) {
                    values[to] = match from_kinds[row] {
                        Kind::Datum => from_values[row],
                        Kind::Unbuilt => {
                            Small::unpack(from_values[row]).store(&mut self.shared.arena)
                        }
                        kind => {
                            kinds[to] = kind;
                            from_values[row]
                        }
                    };
                    to += width;
                }
            }
        }
        Cells { values, kinds }
    }
}
