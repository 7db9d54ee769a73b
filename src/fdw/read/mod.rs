//! A table's rows, one at a time: for a scan, `ANALYZE`, `preview()` and `load()` alike.
//!
//! ```text
//! Objects ─► the engine's Scan ─► Batch ─► Columns ─► row
//!                                             └─► Rejects
//! ```

mod columns;
mod day_order;

mod object_columns;
mod objects;
mod rules;
mod safeguards;

use std::collections::{HashSet, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use bucket_engine::definition::TableDefinition;
use bucket_engine::format::{Batch, ReadRequest};
use bucket_engine::scan::{Event, Scan};
use bucket_engine::store::{Object, Stats};
use bucket_engine::value::input::Condition;
use bucket_engine::{Error, Notice, SqlState};

use self::columns::Columns;
pub use self::object_columns::{ObjectColumns, is_of_object};
pub use self::objects::ObjectFilter;
use self::objects::Objects;
use self::rules::Rules;
use self::safeguards::Safeguards;
use super::catalog::Table;
use super::rejects::{BadRow, Place, Rejects};
use crate::pg::callbacks::scan::QueryId;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::progress::Progress;
use crate::pg::runtime::{clock, settings, wait};
use crate::pg::{self, Oid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Query(QueryId),
    /// The limit applies, but bad rows are not logged.
    Inspection,
}

/// Totals over all passes.
#[derive(Clone, Default)]
pub struct Counts {
    pub objects_read: u64,
    pub objects_skipped: u64,
    pub rows_rejected: u64,
    /// By conditions, on the helper threads.
    pub rows_removed: u64,
    pub storage: Stats,
}

/// It sends its first request at its first row, and frees its buffers at its last. Dropping it
/// stops everything at once and stores nothing: call [`Self::finish`] unless there was an error.
pub struct Reader {
    relation: Oid,
    table: Arc<TableDefinition>,

    needed: Vec<bool>,
    conditions: Vec<Condition>,
    pub objects: Objects,
    /// Hears an object's good and bad rows, after the last has been handed out.
    pub on_object_done: Option<Box<dyn Fn(u64, u64)>>,
    columns: Columns,
    safeguards: Safeguards,
    rejects: Rejects,
    counts: Counts,
    /// The messages of the notices so far, which are each sent once.
    said: HashSet<String>,
    batch: Option<Box<Batch>>,
    /// How many of the batch's selected rows have been taken.
    taken: usize,
    pass: Option<Pass>,
    has_ended: bool,
}

/// One reading of the table, from its first object.
struct Pass {
    scan: Scan,
    /// The places in the listing of the objects that the scan has been given.
    upcoming: VecDeque<usize>,
    current: Option<Current>,
    progress: Progress,
    rows: u64,
    bytes_done: u64,
    /// What earlier passes had fetched.
    bytes_before: u64,
}

struct Current {
    object: Arc<Object>,
    number: usize,
    /// In the batches that are done with.
    rows: u64,
    rejected: u64,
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
        let mut used: Vec<bool> = (relation.attributes.iter())
            .map(|attribute| used.is_none_or(|used| used.contains(&attribute.index)))
            .collect();
        let rules = Rules::new(relation, &table, &mut used);
        // Under a limit, which rows pass must not depend on the query.
        let needed: Vec<bool> = used
            .iter()
            .map(|&used| used || table.rejects.limit.is_some())
            .collect();
        let query = match purpose {
            Purpose::Query(query) => Some(query),
            Purpose::Inspection => None,
        };
        Self {
            relation: relation.oid,
            objects: Objects::new(account, table.clone()),
            on_object_done: None,
            columns: Columns::new(relation, &table, &used, &needed, rules),
            safeguards: Safeguards::new(relation, &table),
            rejects: Rejects::new(relation, &table, query),
            table,
            needed,
            conditions: Vec::new(),
            counts: Counts::default(),
            said: HashSet::new(),
            batch: None,
            taken: 0,
            pass: None,
            has_ended: false,
        }
    }

    pub fn needs_subtransactions(&self) -> bool {
        self.columns.need_subtransactions()
    }

    /// From the next pass on, rows that fail one of these may be left out.
    pub fn set_conditions(&mut self, conditions: Vec<Condition>) {
        if !self.columns.have_own_checks() {
            self.conditions = conditions;
        }
    }

    /// Fills every place of `row`, with values that last until the next call; false at the end.
    #[inline]
    pub fn next(&mut self, row: &mut Row) -> bool {
        loop {
            if let Some(batch) = &self.batch
                && let Some(&number) = batch.rows.selected().get(self.taken)
            {
                self.taken += 1;
                match self.columns.fill(batch, self.taken - 1, row) {
                    Ok(()) => return true,
                    Err(bad) => self.reject(number as usize, &bad),
                }
            } else if !self.next_batch() {
                return false;
            }
        }
    }

    /// Goes back to the first object of the same listing.
    pub fn restart(&mut self) {
        self.close_pass();
        self.objects.rewind();
        self.has_ended = false;
    }

    /// Ends the pass, and stores and reports the bad rows that have not been yet.
    pub fn finish(&mut self) {
        self.close_pass();
        self.has_ended = true;
        self.rejects.report();
    }

    pub fn counts(&self) -> Counts {
        Counts {
            objects_skipped: self.objects.skipped(),
            rows_rejected: self.rejects.count(),
            storage: self.objects.account.stats(),
            ..self.counts
        }
    }

    #[cold]
    fn reject(&mut self, row: usize, bad: &BadRow) {
        wait::check_for_interrupts();
        let current = self.pass.as_mut().and_then(|pass| pass.current.as_mut());
        let (current, batch) = current
            .zip(self.batch.as_ref())
            .expect("a row has its object");
        current.rejected += 1;
        let place = Place {
            object: &current.object,
            object_number: current.number,
            rows_before: current.rows + row as u64,
            origin: &*batch.origin,
            row,
        };
        self.rejects.reject(&place, bad);
    }

    #[inline(never)]
    fn next_batch(&mut self) -> bool {
        if self.has_ended {
            return false;
        }
        self.close_batch(true);
        if self.pass.is_none() {
            self.pass = Some(self.open_pass());
        }
        loop {
            let Some(event) = wait::block_on(poll_fn(|cx| self.poll_event(cx))) else {
                self.close_pass();
                self.has_ended = true;
                Vec::from_iter(self.safeguards.warnings())
                    .iter()
                    .for_each(|warning| self.say(warning));
                return false;
            };
            let pass = self.pass.as_mut().expect("the pass is open");
            match event {
                Event::ObjectStart(object) => {
                    self.counts.objects_read += 1;
                    self.columns.enter(&object);
                    let number = pass.upcoming.pop_front().expect("the object was pushed");
                    pass.current = Some(Current {
                        object,
                        number,
                        rows: 0,
                        rejected: 0,
                    });
                }
                Event::Batch(batch) => {
                    self.open_batch(batch);
                    return true;
                }
                Event::Notice(notice) => self.say(&notice),
                Event::Check(check) => {
                    let current = pass.current.as_ref().expect("the object was started");
                    let verdict = self.safeguards.check(check, &current.object.url);
                    verdict
                        .map_err(|error| self.rejects.screen(error))
                        .or_raise();
                }
                Event::ObjectDone => {
                    let done = pass.current.take().expect("the object was started");
                    if let Some(doubt) = self.columns.take_doubt(&done.object) {
                        raise(self.rejects.screen(doubt));
                    }
                    pass.bytes_done += done.object.size;
                    if let Some(listener) = &self.on_object_done {
                        listener(done.rows - done.rejected, done.rejected);
                    }
                }
            }
        }
    }

    fn say(&mut self, notice: &Notice) {
        if self.said.insert(notice.message.clone()) {
            notify(notice);
        }
    }

    fn open_pass(&mut self) -> Pass {
        self.rejects.prepare();
        let request = ReadRequest {
            table: self.table.clone(),
            charsets: pg::charsets(self.table.text.encoding),
            needed: self.needed.clone(),
            conditions: self.conditions.clone(),
            zone: clock::session_zone(),
            max_record_size: settings::max_record_size(),
        };
        Pass {
            scan: Scan::new(request).or_raise(),
            upcoming: VecDeque::new(),
            current: None,
            progress: Progress::reading(self.relation),
            rows: 0,
            bytes_done: 0,
            bytes_before: self.objects.account.stats().bytes,
        }
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let pass = self.pass.as_mut().expect("the pass is open");
        let is_listed = self.objects.poll_listing(cx).is_ready();
        while pass.scan.has_room()
            && let Some((number, object)) = self.objects.next_wanted()
        {
            pass.upcoming.push_back(number);
            pass.scan.push(object);
        }
        let (fetched, total) = (
            self.objects.account.stats().bytes - pass.bytes_before,
            self.objects.wanted_bytes(),
        );
        pass.progress
            .set_bytes(pass.bytes_done.max(fetched).min(total), total);
        pass.progress.set_rows(pass.rows, self.rejects.count());
        match pass.scan.poll_next(cx) {
            Poll::Ready(None) if !is_listed => Poll::Pending,
            polled => polled
                .map_err(|error| self.rejects.screen(error))
                .map(|event| event.map(OrRaise::or_raise)),
        }
    }

    fn open_batch(&mut self, batch: Box<Batch>) {
        self.safeguards.note_batch(&batch);
        let rows = batch.rows.len();
        self.taken = 0;
        let batch = self.batch.insert(batch);
        // A bad meta or partition value spoils every row, whatever the conditions made of it.
        if let Some(bad) = self.columns.object_fault() {
            self.taken = batch.rows.selected().len();
            (0..rows).for_each(|row| self.reject(row, &bad));
        }
    }

    /// Counts the batch's rows: all of them, or those up to the last one taken.
    fn close_batch(&mut self, is_used_up: bool) {
        let (Some(batch), Some(pass)) = (self.batch.take(), &mut self.pass) else {
            return;
        };
        let last_taken = batch.rows.selected()[..self.taken].last();
        let rows = match is_used_up {
            true => batch.rows.len(),
            false => last_taken.map_or(0, |&row| row as usize + 1),
        };
        let current = pass.current.as_mut().expect("a batch has its object");
        current.rows += rows as u64;
        pass.rows += rows as u64;
        self.counts.rows_removed += (rows - self.taken) as u64;
        self.rejects.pass_rows(current.number, current.rows);
    }

    fn close_pass(&mut self) {
        self.close_batch(false);
        // The rest of the object might have confirmed the order of its dates.
        let unfinished = self.pass.take().and_then(|pass| pass.current);
        if let Some(doubt) = unfinished.and_then(|current| self.columns.take_doubt(&current.object))
        {
            self.say(&self.rejects.screen(doubt).into_warning());
        }
    }
}
