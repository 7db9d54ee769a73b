//! A load's bad rows. They reach the logs at its end, when it is known which of them stand.

use std::ops::Range;

use bucket_engine::definition::TableDefinition;

use crate::fdw::rejects::error_table::ErrorTable;
use crate::fdw::rejects::{Entry, LogFile, LogWriter, Pending};
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::{transaction, wait};

#[derive(Default)]
pub struct BadRows {
    spool: Spool,
    /// Offsets of those that a rollback has taken back, but for the object that was its cause.
    void: Vec<(Range<u64>, Option<usize>)>,
}

/// Where a bad row is from.
pub struct Tag {
    pub object: usize,
    pub serial: u64,
}

impl BadRows {
    pub fn push(&mut self, tag: Tag, entry: &Entry) {
        let mut record = Record::default();
        entry.write(record.number(tag.object as u64).number(tag.serial));
        self.spool.push(&record.0);
    }

    pub fn mark(&self) -> u64 {
        self.spool.end()
    }

    pub fn take_back(&mut self, mark: u64, but_for: Option<usize>) {
        let inner = self
            .void
            .split_off(self.void.partition_point(|(range, _)| range.start < mark));
        let mut start = mark;
        for (range, spared) in inner {
            let spared = spared.filter(|_| spared == but_for);
            self.void
                .extend([(start..range.start, but_for), (range.clone(), spared)]);
            start = range.end;
        }
        self.void
            .extend((start < self.spool.end()).then(|| (start..self.spool.end(), but_for)));
    }

    pub fn for_each(&self, mut each: impl FnMut(Tag, &Entry)) {
        let (mut cursor, mut void) = (Cursor::default(), self.void.iter().peekable());
        while let (offset, Some(record)) = (cursor.offset(), self.spool.next(&mut cursor)) {
            wait::check_for_interrupts();
            let mut fields = Fields(&record);
            let read = (fields.number(), fields.number(), Entry::read(&mut fields));
            let (Some(object), Some(serial), Some(entry)) = read else {
                unreachable!("a spooled row is whole")
            };
            while void.next_if(|(range, _)| range.end <= offset).is_some() {}
            if void.peek().is_none_or(|(range, spared)| {
                offset < range.start || *spared == Some(object as usize)
            }) {
                each(
                    Tag {
                        object: object as usize,
                        serial,
                    },
                    &entry,
                );
            }
        }
    }
}

/// The error table and Greenplum's log, as far as the source has them.
pub struct Logs {
    pub table: Option<Pending>,
    file: Option<LogWriter>,
}

impl Logs {
    /// Refuses an unfit error table now, rather than after the last row.
    pub fn of(source: &Relation, table: &TableDefinition) -> Self {
        let began = transaction::statement_start();
        let pending =
            |name: &String| Pending::new(ErrorTable::of(source, name), &source.name, began);
        let mut pending = table.rejects.log_into.as_ref().map(pending);
        pending.iter_mut().for_each(Pending::check_table);
        let file = LogFile::of(source, table.rejects.log_errors);
        Self {
            table: pending,
            file: file.map(|file| LogWriter::new(file, &source.name, began)),
        }
    }

    pub fn exist(&self) -> bool {
        self.table.is_some() || self.file.is_some()
    }

    pub fn push(&mut self, entry: &Entry, load_id: Option<&str>) {
        self.table
            .iter_mut()
            .for_each(|table| table.push(entry, load_id));
        self.file.iter_mut().for_each(|file| file.push(entry));
    }

    /// `store` is how they get into the error table. Returns a hint at them.
    pub fn close(&mut self, store: fn(&mut Pending) -> Option<String>) -> Option<String> {
        self.file.iter_mut().for_each(LogWriter::flush);
        self.table.as_mut().and_then(store)
    }
}
