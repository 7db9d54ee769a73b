//! Finds a row's line and raw record by its serial number, long after its batch has gone.

use std::collections::VecDeque;
use std::rc::Rc;

use bucket_engine::format::{Origin, RawRecord};
use bucket_engine::memory::Reservation;

use crate::fdw::spool::{Cursor, Fields, Record, Spool};

/// About the text of one window of rows. Older records move to a file.
const HELD_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Records {
    batches: Vec<Batch>,
    /// The origins of the last batches whose records are kept, by the batches' numbers.
    held: VecDeque<(usize, Rc<dyn Origin>)>,
    held_bytes: usize,
    memory: Reservation,
    spool: Spool,
    cursor: Cursor,
    /// The list of numbers that was last read, by its offset.
    numbers: Option<(u64, Vec<u8>)>,
}

struct Batch {
    first: u64,
    count: u32,
    lines: Lines,
    /// The offset of the list of its records' offsets, once they are in the spool.
    records: Option<u64>,
}

enum Lines {
    /// One for each row.
    From(u64),
    /// With the offset of their list.
    Listed(u64),
}

impl Records {
    /// For the rows from serial number `first` on. Those before `settled` will break no constraint.
    pub fn add(
        &mut self,
        first: u64,
        count: usize,
        origin: Rc<dyn Origin>,
        keeps_records: bool,
        settled: u64,
    ) {
        if count == 0 {
            return;
        }
        let lines = match origin.line(0) {
            line if (0..count).all(|row| origin.line(row) == line + row as u64) => {
                Lines::From(line)
            }
            _ => Lines::Listed(self.push_numbers((0..count).map(|row| origin.line(row)))),
        };
        self.batches.push(Batch {
            first,
            count: count as u32,
            lines,
            records: None,
        });
        if !keeps_records {
            return;
        }
        self.held_bytes += origin.bytes();
        self.held.push_back((self.batches.len() - 1, origin));
        while self.held.len() > 1 {
            let oldest = self.held[0].0;
            let is_settled = self.batches[oldest + 1].first <= settled;
            if !is_settled
                && self.held_bytes <= HELD_BYTES
                && self.memory.try_resize(self.held_bytes)
            {
                break;
            }
            let (_, origin) = self.held.pop_front().expect("some are held");
            self.held_bytes -= origin.bytes();
            if !is_settled {
                self.batches[oldest].records =
                    Some(self.push_records(&*origin, self.batches[oldest].count));
            }
        }
    }

    pub fn line(&mut self, serial: u64) -> u64 {
        let (batch, row) = self.find(serial);
        match self.batches[batch].lines {
            Lines::From(line) => line + row as u64,
            Lines::Listed(list) => self.number(list, row),
        }
    }

    /// Empty unless it was to be kept.
    pub fn record(&mut self, serial: u64) -> RawRecord {
        let (batch, row) = self.find(serial);
        if let Ok(held) = self
            .held
            .binary_search_by_key(&batch, |(number, _)| *number)
        {
            return self.held[held].1.record(row);
        }
        let Some(list) = self.batches[batch].records else {
            return RawRecord::default();
        };
        let offset = self.number(list, row);
        let record = self
            .spool
            .next(self.cursor.seek(offset))
            .expect("the record was spooled");
        let mut fields = Fields(&record);
        let text = fields.bytes().expect("a spooled record is whole").to_vec();
        RawRecord {
            text,
            bytes: fields.bytes().map(<[u8]>::to_vec),
        }
    }

    fn find(&self, serial: u64) -> (usize, usize) {
        let batch = self.batches.partition_point(|batch| batch.first <= serial) - 1;
        (batch, (serial - self.batches[batch].first) as usize)
    }

    fn push_records(&mut self, origin: &dyn Origin, count: u32) -> u64 {
        let mut record = Record::default();
        let offsets = Vec::from_iter((0..count as usize).map(|row| {
            let (raw, offset) = (origin.record(row), self.spool.end());
            record.0.clear();
            [Some(raw.text), raw.bytes]
                .into_iter()
                .flatten()
                .for_each(|part| _ = record.bytes(part));
            self.spool.push(&record.0);
            offset
        }));
        self.push_numbers(offsets.into_iter())
    }

    fn push_numbers(&mut self, numbers: impl Iterator<Item = u64>) -> u64 {
        let offset = self.spool.end();
        self.spool
            .push(&Vec::from_iter(numbers.flat_map(u64::to_le_bytes)));
        offset
    }

    fn number(&mut self, list: u64, place: usize) -> u64 {
        self.numbers.take_if(|(offset, _)| *offset != list);
        let read = || {
            (
                list,
                self.spool
                    .next(self.cursor.seek(list))
                    .expect("the list was spooled"),
            )
        };
        let (_, numbers) = self.numbers.get_or_insert_with(read);
        Fields(&numbers[place * size_of::<u64>()..])
            .number()
            .expect("each row has a number")
    }
}
