//! Random access to what can only be read in order, by way of a copy.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Content, Fetch, Queue, Ranges, Source};
use crate::Result;
use crate::memory::{self, Reservation};
use crate::store::pipe::Temporary;
use crate::store::read_ahead::TAIL_BYTES;
use crate::store::{Kind, Object, spawn};

/// A longer copy is a temporary file.
pub const MEMORY_BYTES: usize = 4 << 20;
const RANGE_BYTES: u64 = 1 << 20;
const RANGES_AHEAD: usize = 4;

impl Source {
    /// Takes all that is left, and gives it again from its start, with any range to be had.
    pub fn into_copy(mut self) -> Result<Self> {
        let (mut pieces, mut size) = (Vec::new(), 0);
        while size <= MEMORY_BYTES as u64
            && let Some(piece) = self.next_bytes()?
        {
            size += piece.len() as u64;
            pieces.push(piece);
        }
        let content = if size <= MEMORY_BYTES as u64 {
            Content::Memory(Reservation::of(size as usize).attach(pieces.concat().into()))
        } else {
            // Or read-ahead could fill the disk, and take a descriptor for each member.
            memory::take_turn()?;
            let account = self.object().bucket.account().clone();
            let creation = spawn(async move { Temporary::create(&account).await });
            let file = self.ranges.wait(creation)?;
            let write = |offset, pieces| {
                let file = file.clone();
                spawn(async move { file.write(offset, pieces).await })
            };
            let mut writing = write(0, pieces);
            while let Some(piece) = self.next_bytes()? {
                self.ranges.wait(writing)?;
                let offset = size;
                size += piece.len() as u64;
                writing = write(offset, vec![piece]);
            }
            self.ranges.wait(writing)?;
            Content::File(file)
        };
        Ok(self.ranges.of_copy(content, size))
    }

    pub fn is_copy(&self) -> bool {
        !matches!(self.ranges.content, Content::Stored)
    }

    /// All of an object whose tail this is about to give. It sends no request until it is read.
    pub fn whole_from_tail(&mut self) -> Result<Self> {
        self.peek()?;
        let (tail, object) = (self.current.clone(), self.object());
        let size = tail.len() as u64;
        Ok(match object.is_stream() || size == object.size {
            true => self.ranges.of_copy(Content::Memory(tail), size),
            false => self.ranges.source(0..object.size),
        })
    }

    /// For a reader with [`super::Access::Tail`]. Nothing must have been taken.
    pub fn into_tail(self) -> Result<Self> {
        let whole = match self.object().is_stream() {
            true => self.into_copy()?,
            false => self,
        };
        let size = whole.object().size;
        Ok(whole.ranges.source(size.saturating_sub(TAIL_BYTES)..size))
    }
}

impl Ranges {
    fn of_copy(&self, content: Content, size: u64) -> Source {
        let mut object = Object::clone(&self.object);
        (object.entry.size, object.entry.kind) = (size, Kind::Plain);
        let ranges = Self {
            object: Arc::new(object),
            content,
            ..self.clone()
        };
        ranges.source(0..size)
    }

    /// Gives these bytes in order, outside the read-ahead.
    pub fn source(&self, range: Range<u64>) -> Source {
        Source::of(self.clone(), Queue::Walk(Walk::new(range)))
    }
}

/// Keeps a few ranges on their way, from its first use on.
pub(super) struct Walk {
    unasked: Range<u64>,
    asked: VecDeque<Fetch>,
}

impl Walk {
    pub fn new(range: Range<u64>) -> Self {
        Self {
            unasked: range,
            asked: VecDeque::new(),
        }
    }

    pub fn next(&mut self, ranges: &Ranges) -> Option<Result<Bytes>> {
        while self.asked.len() < RANGES_AHEAD && !self.unasked.is_empty() {
            let start = self.unasked.start;
            self.unasked.start = self.unasked.end.min(start + RANGE_BYTES);
            (self.asked).push_back(ranges.fetch(start..self.unasked.start));
        }
        self.asked.pop_front().map(Fetch::wait)
    }
}
