//! Groups that did not fit in memory, sorted into parts by their keys so that each can be merged alone.

use bucket_engine::value::aggregate::{Groups, KeyHasher};

use crate::fdw::spool::{Cursor, Spool};
use crate::pg::runtime::wait::check_for_interrupts;

const PARTS: usize = 16;
const RECORD_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Overflow {
    hasher: KeyHasher,
    parts: Vec<Spool>,
    /// In the last part.
    cursor: Cursor,
}

impl Overflow {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn push(&mut self, groups: &Groups) {
        self.parts.resize_with(PARTS, Spool::default);
        let mut records = vec![Vec::new(); PARTS];
        groups.pack(&self.hasher, |hash, group| {
            let part = hash as usize % PARTS;
            records[part].extend(group);
            if records[part].len() >= RECORD_BYTES {
                check_for_interrupts();
                self.parts[part].push(&records[part]);
                records[part].clear();
            }
        });
        (self.parts.iter_mut().zip(records)).for_each(|(part, record)| part.push(&record));
    }

    /// Some packed groups, in the order in which they came. `None` at the end of each part.
    pub fn next(&mut self) -> Option<Vec<u8>> {
        check_for_interrupts();
        let record = self.parts.last()?.next(&mut self.cursor);
        if record.is_none() {
            self.parts.pop();
            self.cursor = Cursor::default();
        }
        record
    }
}
