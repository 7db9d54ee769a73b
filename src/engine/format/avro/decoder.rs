//! Decodes a run of blocks into vectors, a batch at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::codec;
use super::column::{Column, Weight};
use super::schema::{Schema, Stored};
use super::wire::Cursor;
use crate::Result;
use crate::definition::Codec;
use crate::format::columnar::damaged;
use crate::format::columnar::legacy::Calendar;
use crate::format::columnar::limits::{Budget, batch_bytes};
use crate::format::columnar::scan::{Decoder, Selection};
use crate::format::columnar::vector::Vector;
use crate::memory::Reservation;
use crate::store::source::Ranges;

/// A batch is ended once it has gone through this much, however little of it was needed.
const STEP_BYTES: usize = 4 << 20;

/// What a file's header says of its blocks.
pub struct Contents {
    pub schema: Schema,
    pub codec: Codec,
    pub calendar: Calendar,
}

/// How one scan goes through each record of a file.
pub struct Route {
    contents: Arc<Contents>,
    places: Vec<usize>,
    /// What to skip before each of `places`, and after the last.
    gaps: Vec<Option<Stored>>,
    row_weight: u64,
    batch_rows: usize,
}

impl Route {
    pub fn new(contents: Arc<Contents>, selection: &Selection) -> Self {
        let (stored, places) = (&contents.schema.stored, selection.places().to_vec());
        let starts = [0].into_iter().chain(places.iter().map(|place| place + 1));
        let gaps = (starts.zip(places.iter().copied().chain([stored.len()])))
            .map(|(start, end)| Stored::Record(stored[start..end].to_vec()).pruned());
        Self {
            gaps: gaps.collect(),
            row_weight: places.iter().map(|&place| stored[place].weight()).sum(),
            batch_rows: selection.batch_rows(),
            places,
            contents,
        }
    }

    #[inline]
    fn read(&self, input: &mut Cursor, columns: &mut [Column], weight: &mut Weight) -> Result<()> {
        weight.add(self.row_weight)?;
        for (at, gap) in self.gaps.iter().enumerate() {
            if let Some(gap) = gap {
                gap.skip(input)?;
            }
            if let Some(column) = columns.get_mut(at) {
                column.read(input, weight)?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Block {
    pub rows: u64,
    pub bytes: Vec<u8>,
}

pub struct Blocks {
    route: Arc<Route>,
    budget: Budget,
    ranges: Ranges,
    stored: VecDeque<Block>,
    /// Decompressed. Its `rows` are those after `position`.
    current: Block,
    position: usize,
    held: Reservation,
}

impl Blocks {
    pub fn new(route: Arc<Route>, budget: Budget, ranges: Ranges, stored: Vec<Block>) -> Self {
        Self {
            route,
            budget,
            ranges,
            held: Reservation::of(stored.iter().map(|block| block.bytes.len()).sum()),
            stored: stored.into(),
            current: Block::default(),
            position: 0,
        }
    }

    /// False after the last.
    fn open_next_block(&mut self) -> Result<bool> {
        let Some(Block { rows, bytes }) = self.stored.pop_front() else {
            return Ok(false);
        };
        let others =
            self.held.bytes() - bytes.len() - std::mem::take(&mut self.current).bytes.len();
        let bytes = codec::inflate(self.route.contents.codec, bytes, |size| {
            self.ranges.check()?;
            self.budget.renew();
            self.budget.spend("a block", size as u64)
        })?;
        self.held.resize(others + bytes.len());
        (self.current, self.position) = (Block { rows, bytes }, 0);
        Ok(true)
    }
}

impl Decoder for Blocks {
    fn working_bytes(&self) -> usize {
        // Its blocks have a reservation of their own.
        0
    }

    fn decode(&mut self, _left: u64) -> Result<(usize, Vec<Vector>)> {
        let (route, budget) = (self.route.clone(), self.budget.clone());
        let Contents {
            schema, calendar, ..
        } = &*route.contents;
        let mut columns =
            Vec::from_iter((route.places.iter()).map(|&at| Column::new(&schema.stored[at])));
        let (mut weight, most) = (Weight::new(&budget), batch_bytes());
        let (mut count, mut passed) = (0, 0);
        let has_room = |count, weight: &Weight| count < route.batch_rows && weight.bytes < most;
        while has_room(count, &weight)
            && passed < STEP_BYTES
            && (self.current.rows > 0 || self.open_next_block()?)
        {
            let rest = &self.current.bytes[self.position..];
            let mut input = Cursor(rest);
            while self.current.rows > 0 && has_room(count, &weight) {
                route.read(&mut input, &mut columns, &mut weight)?;
                self.current.rows -= 1;
                count += 1;
            }
            if self.current.rows == 0 && !input.0.is_empty() {
                return Err(surplus());
            }
            self.position += rest.len() - input.0.len();
            passed += rest.len() - input.0.len();
        }
        let finish = |(column, &place): (Column, &usize)| {
            let mut vector = column.finish();
            calendar.mend(&schema.fields[place].ty, &mut vector);
            vector
        };
        let vectors = columns.into_iter().zip(&route.places).map(finish);
        Ok((count, vectors.collect()))
    }
}

pub fn surplus() -> crate::Error {
    damaged("a block holds more than the rows that it counts")
}
