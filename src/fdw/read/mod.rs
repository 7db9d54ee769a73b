//! A table's rows, one at a time: for a scan, `ANALYZE` and `preview()` alike.
//!
//! ```text
//! Objects ─► the engine's Scan ─► Batch ─► Columns ─► row          a Decoder, which load() uses too
//!                                             └─► Rejects
//! ```

mod columns;
mod day_order;
mod decoder;
mod events;
mod object_columns;
mod objects;
mod rules;
mod safeguards;

use std::collections::HashSet;
use std::sync::Arc;

use bucket_engine::definition::TableDefinition;
use bucket_engine::store::Stats;
use bucket_engine::{Error, Notice, SqlState};

pub use self::columns::threads_finish_rows;
pub use self::decoder::{Decoder, Step, Turn};
pub use self::object_columns::{ObjectColumns, is_of_object};
pub use self::objects::ObjectFilter;
use super::catalog::Table;
use super::rejects::Rejects;
use crate::pg::Oid;
use crate::pg::callbacks::scan::QueryId;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::{notify, raise};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Query(QueryId),
    /// The limit applies, but bad rows are not logged.
    Inspection,
}

/// Totals over all passes.
pub struct Counts {
    pub objects_read: u64,
    pub objects_skipped: u64,
    pub rows_rejected: u64,
    /// By conditions, on the helper threads.
    pub rows_removed: u64,
    /// Into groups, on the helper threads.
    pub rows_aggregated: u64,
    pub storage: Stats,
}

/// It sends its first request at its first row, and frees its buffers at its last. Dropping it
/// stops everything at once and stores nothing: call [`Self::finish`] unless there was an error.
pub struct Reader {
    pub decoder: Decoder,
    rejects: Rejects,
    said: Said,
    state: State,
}

/// What a reader has come to.
pub enum Progress {
    Row,
    /// The start of one.
    Batch,
    MemberDone,
    ObjectDone,
    End,
}

#[derive(PartialEq, Eq)]
enum State {
    New,
    Reading,
    Ended,
}

/// The messages of the notices so far, which are each sent once.
#[derive(Default)]
pub struct Said(HashSet<String>);

impl Said {
    pub fn say(&mut self, notice: &Notice) {
        if self.0.insert(notice.message.clone()) {
            notify(notice);
        }
    }
}

pub fn require_readable(relation: &Relation, table: &TableDefinition) {
    if table.write.is_some() {
        let message = format!(
            "cannot read from write-only foreign table \"{}\"",
            relation.name
        );
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_hint(
            "Create a second foreign table on the same location, without the option write_only.",
        ));
    }
}

impl Reader {
    /// Reads with the credentials of `user`. Columns whose places are not among `used` are NULL.
    pub fn new(
        relation: &Relation,
        table: &Table,
        user: Oid,
        used: Option<&[usize]>,
        purpose: Purpose,
    ) -> Self {
        require_readable(relation, &table.definition);
        let account = table.account(user);
        let table = Arc::new(table.definition.clone());
        let query = match purpose {
            Purpose::Query(query) => Some(query),
            Purpose::Inspection => None,
        };
        let mut decoder = Decoder::new(relation, &table, account, used);
        if let Some(query) = query.filter(|_| table.format.has_log()) {
            decoder.objects.join(query);
        }
        Self {
            decoder,
            rejects: Rejects::new(relation, &table, query),
            said: Said::default(),
            state: State::New,
        }
    }

    /// Fills every place of `row`, with values that last until the next call; false at the end.
    #[inline]
    pub fn next(&mut self, row: &mut Row) -> bool {
        loop {
            match self.step(row) {
                Progress::Row => return true,
                Progress::End => return false,
                Progress::Batch | Progress::MemberDone | Progress::ObjectDone => {}
            }
        }
    }

    /// Like [`Self::next`], for a caller that must know where batches and objects part.
    #[inline]
    pub fn step(&mut self, row: &mut Row) -> Progress {
        while self.state == State::Reading || self.begin() {
            match self.decoder.next(row) {
                Step::Row => return Progress::Row,
                Step::Bad(bad) => self.rejects.reject(&self.decoder.place(), &bad),
                Step::Other(turn) => {
                    if let Some(progress) = self.take(*turn) {
                        return progress;
                    }
                }
            }
        }
        Progress::End
    }

    /// Goes back to the first object of the same listing.
    pub fn restart(&mut self) {
        self.close();
        self.state = State::New;
    }

    /// Ends the pass, and stores and reports the bad rows that have not been yet.
    pub fn finish(&mut self) {
        self.close();
        self.rejects.report();
    }

    pub fn counts(&self) -> Counts {
        Counts {
            objects_read: self.decoder.objects_read,
            objects_skipped: self.decoder.objects.skipped(),
            rows_rejected: self.rejects.count(),
            rows_removed: self.decoder.rows_removed,
            rows_aggregated: self.decoder.rows_aggregated,
            storage: self.decoder.objects.account.stats(),
        }
    }

    #[cold]
    fn begin(&mut self) -> bool {
        if self.state == State::New {
            self.rejects.prepare();
            self.state = State::Reading;
        }
        self.state == State::Reading
    }

    #[inline(never)]
    fn take(&mut self, turn: Turn) -> Option<Progress> {
        match turn {
            Turn::ObjectStart | Turn::MemberStart(_) | Turn::Header(_) => {}
            Turn::MemberDone => return Some(Progress::MemberDone),
            Turn::Batch(..) => return Some(Progress::Batch),
            Turn::Notice(notice) => self.said.say(&notice),
            Turn::ObjectDone(rows) => {
                let object = self
                    .decoder
                    .object_number()
                    .expect("the object was started");
                self.rejects.pass_rows(object, rows);
                return Some(Progress::ObjectDone);
            }
            Turn::Failed(error) => raise(self.rejects.screen(error)),
            Turn::End => {
                self.close();
                self.decoder
                    .warnings()
                    .iter()
                    .for_each(|warning| self.said.say(warning));
            }
        }
        None
    }

    fn close(&mut self) {
        self.state = State::Ended;
        let Some((object, rows, doubt)) = self.decoder.close() else {
            return;
        };
        self.rejects.pass_rows(object, rows);
        // The rest of the object might have confirmed the order of its dates.
        if let Some(doubt) = doubt {
            self.said.say(&self.rejects.screen(doubt).into_warning());
        }
    }
}
