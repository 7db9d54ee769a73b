//! Collects the groups that the helper threads make of a pass's rows.

mod overflow;

use std::sync::Arc;

use bucket_engine::value::aggregate::{Aggregation, Group, Groups, Table};

use self::overflow::Overflow;
use crate::fdw::read::{Progress, Reader};
use crate::pg::exec::row::Row;

pub struct Collector {
    /// Absent once the pass has ended.
    table: Option<Table>,
    /// The query uses columns of the object, so no group may have rows of two.
    is_by_object: bool,
    overflow: Overflow,
    is_read: bool,
    waiting: Groups,
    given: usize,
}

impl Collector {
    pub fn new(aggregation: Arc<Aggregation>, is_by_object: bool) -> Self {
        Self {
            table: Some(Table::new(aggregation)),
            is_by_object,
            overflow: Overflow::default(),
            is_read: false,
            waiting: Groups::default(),
            given: 0,
        }
    }

    /// The next row that is in no group; false if groups are to be taken first, or at the end.
    pub fn next(&mut self, reader: &mut Reader, row: &mut Row) -> bool {
        while let Some(table) = &mut self.table {
            if self.is_read {
                self.merge_overflow();
                break;
            }
            // Unless its groups must go in their turn, PostgreSQL gets each only once, which saves
            // it more than a temporary file costs.
            let may_wait = !self.is_by_object && !table.aggregation().keeps_order;
            match reader.step(row) {
                Progress::Row => return true,
                Progress::Batch => {
                    table.receive(reader.decoder.take_groups());
                    match table.is_full() {
                        true if may_wait => self.overflow.push(&table.drain()),
                        true => {
                            self.release_before(0);
                            break;
                        }
                        false => {}
                    }
                }
                Progress::MemberDone | Progress::ObjectDone if self.is_by_object => {
                    self.release_before(usize::MAX);
                    break;
                }
                Progress::MemberDone | Progress::ObjectDone => {}
                Progress::End => {
                    self.is_read = true;
                    if !self.overflow.is_empty() {
                        table.merge_before(usize::MAX);
                        self.overflow.push(&table.drain());
                    }
                }
            }
        }
        false
    }

    /// Releases one more part of it, or as much as fits. Ends the pass after the last.
    fn merge_overflow(&mut self) {
        let table = self.table.as_mut().expect("the pass goes on");
        while let Some(groups) = self.overflow.next() {
            table.receive_packed(&groups);
            if table.is_full() {
                break;
            }
        }
        self.release_before(usize::MAX);
        self.table.take_if(|_| self.overflow.is_empty());
    }

    pub fn has_ended(&self) -> bool {
        self.table.is_none()
    }

    /// `row` is one of the latest batch's.
    pub fn keep_order_with(&mut self, row: usize) {
        if (self.table.as_ref()).is_some_and(|table| table.aggregation().keeps_order) {
            self.release_before(row);
        }
    }

    pub fn next_group(&mut self) -> Option<Group<'_>> {
        if self.given == self.waiting.len() {
            (self.waiting, self.given) = Default::default();
            return None;
        }
        self.given += 1;
        self.waiting.get(self.given - 1)
    }

    fn release_before(&mut self, row: usize) {
        let table = self.table.as_mut().expect("the pass goes on");
        table.merge_before(row);
        (self.waiting, self.given) = (table.drain(), 0);
    }
}
