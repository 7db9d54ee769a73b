//! Rows that wait in a temporary file: until their object is known to be good, or their key's last
//! row has come.

use std::ops::Range;

use crate::fdw::spool::{Cursor, Spool};
use crate::pg::exec::plan::Field;
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::heap::tuple::Packer;
use crate::pg::runtime::wait;

use super::score::Shared;

/// In the order of their serial numbers. A row is known by its offset.
pub struct Stage {
    fields: Vec<Field>,
    packer: Packer,
    spool: Spool,
    record: Vec<u8>,
    /// For each object with rows here, its number and the offset of its first.
    objects: Vec<(usize, u64)>,
}

impl Stage {
    pub fn new(fields: &[Field]) -> Self {
        Self {
            fields: fields.to_vec(),
            packer: Packer::new(fields),
            spool: Spool::default(),
            record: Vec::new(),
            objects: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, serial: u64, row: &Row, score: &Shared) {
        let object = score.borrow_mut().object_of(serial);
        if self.objects.last().is_none_or(|(last, _)| *last != object) {
            self.objects.push((object, self.spool.end()));
        }
        self.record.clear();
        self.record.extend(serial.to_ne_bytes());
        self.record.extend(self.packer.pack(row));
        self.spool.push(&self.record);
    }

    /// It lives in the current memory context.
    pub fn reader(&self, objects: &Range<usize>) -> StageReader {
        let offset = |object: usize| {
            let first = self
                .objects
                .get(self.objects.partition_point(|(other, _)| *other < object));
            first.map_or(self.spool.end(), |(_, offset)| *offset)
        };
        let mut reader = StageReader {
            packer: Packer::new(&self.fields),
            cursor: Cursor::default(),
            start: offset(objects.start),
            end: offset(objects.end),
            buffer: RowBuffer::new(self.fields.len()),
        };
        reader.cursor.seek(reader.start);
        reader
    }
}

pub struct StageReader {
    packer: Packer,
    pub cursor: Cursor,
    pub start: u64,
    end: u64,
    pub buffer: RowBuffer,
}

impl StageReader {
    /// Puts the next row of an object that has not failed in the buffer. Gives its offset and
    /// serial number.
    #[inline]
    pub fn next(&mut self, stage: &Stage, score: &Shared) -> Option<(u64, u64)> {
        loop {
            wait::check_for_interrupts();
            let offset = Some(self.cursor.offset()).filter(|&offset| offset < self.end)?;
            let record = stage.spool.next(&mut self.cursor)?;
            let (serial, packed) = record.split_first_chunk().expect("a staged row is whole");
            let serial = u64::from_ne_bytes(*serial);
            if !score.borrow_mut().tally_of(serial).counts.has_failed {
                self.packer.unpack(packed, &mut self.buffer.row());
                return Some((offset, serial));
            }
        }
    }
}
