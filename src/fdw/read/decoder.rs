//! A table's objects, as a sequence of steps: rows, bad rows, and where each object ends.
//!
//! It judges rows, and leaves what follows from a bad row or a bad object to its caller.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use bucket_engine::definition::TableDefinition;
use bucket_engine::format::{Batch, Check, Origin, ReadPlan, ReadRequest};
use bucket_engine::scan::{Event, Kept, Rereading, Scan};
use bucket_engine::store::{Account, Object};
use bucket_engine::value::aggregate::{Aggregation, Groups};
use bucket_engine::value::input::{Condition, Rows};
use bucket_engine::{Error, Notice, Result};

use super::columns::Columns;
use super::events::Events;
use super::objects::Objects;
use super::safeguards::Safeguards;
use crate::fdw::rejects::{BadRow, Place};
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::OrRaise;
use crate::pg::runtime::progress::Progress;
use crate::pg::runtime::{clock, settings, wait};
use crate::pg::{self, Oid};

pub enum Step {
    Row,
    /// See [`Decoder::place`].
    Bad(BadRow),
    Other(Box<Turn>),
}

pub enum Turn {
    ObjectStart,
    /// With its name in the object, which is an archive.
    MemberStart(String),
    MemberDone,
    /// The rows that follow lie in this many of the object's next ones.
    Batch(usize, Rc<dyn Origin>),
    Notice(Notice),
    /// The header under which the object's records can be read again, each alone.
    Header(String),
    /// With its number of rows, bad and unwanted ones included.
    ObjectDone(u64),
    /// The object's rows cannot be trusted. Fail, or [`Decoder::abandon_object`].
    Failed(Error),
    End,
}

/// It sends its first request at its first step. Dropping it stops everything at once.
pub struct Decoder {
    relation: Oid,
    table: Arc<TableDefinition>,
    conditions: Vec<Condition>,
    aggregation: Option<Arc<Aggregation>>,
    pub objects: Objects,
    columns: Columns,
    safeguards: Safeguards,
    batch: Option<Open>,
    pass: Option<Pass>,
    /// The next pass reads these, and not the objects.
    kept: Option<Box<dyn Iterator<Item = Kept>>>,
    /// In such a pass, for each object, whether its load has settled the order of its dates.
    is_order_known: Option<Vec<bool>>,
    /// Over all passes.
    pub objects_read: u64,
    /// By conditions, on the helper threads.
    pub rows_removed: u64,
    /// Into groups, on the helper threads.
    pub rows_aggregated: u64,
}

struct Open {
    rows: Rows,
    origin: Rc<dyn Origin>,
    /// How many of the selected rows have been taken.
    taken: usize,
    /// How many of the others have gone into groups.
    aggregated: u64,
    /// The number of the row that was last given.
    last: usize,
    /// A bad meta or partition value spoils every row, whatever the conditions made of it.
    spoiled: Option<(BadRow, std::ops::Range<usize>)>,
}

/// One reading of the table, from its first object.
struct Pass {
    scan: Events,
    /// The places in the listing of the objects that the scan has been given.
    upcoming: VecDeque<usize>,
    current: Option<Current>,
    /// What the current object's key has given cause for.
    first: Option<Result<Event>>,
    progress: Progress,
    rows: u64,
    bad_rows: u64,
    bytes_done: u64,
    /// What earlier passes had fetched.
    bytes_before: u64,
}

struct Current {
    object: Arc<Object>,
    /// The one that is being read, if the object is an archive.
    member: Option<Arc<Object>>,
    /// Held back until it is known to be no archive, which may have the folder inside.
    unfoldered: Option<Notice>,
    number: usize,
    /// In the batches that are done with.
    rows: u64,
    /// The scan has no more of it.
    is_read: bool,
}

impl Current {
    /// What its next rows come from.
    fn file(&self) -> &Object {
        self.member.as_ref().unwrap_or(&self.object)
    }
}

impl Decoder {
    /// Columns whose places are not among `used` are NULL.
    pub fn new(
        relation: &Relation,
        table: &Arc<TableDefinition>,
        account: Account,
        used: Option<&[usize]>,
    ) -> Self {
        Self {
            relation: relation.oid,
            table: table.clone(),
            conditions: Vec::new(),
            aggregation: None,
            objects: Objects::new(account, table.clone()),
            columns: Columns::new(relation, table, used),
            safeguards: Safeguards::new(relation, table),
            batch: None,
            pass: None,
            kept: None,
            is_order_known: None,
            objects_read: 0,
            rows_removed: 0,
            rows_aggregated: 0,
        }
    }

    pub fn needs_subtransactions(&self) -> bool {
        self.columns.need_subtransactions()
    }

    /// From the next pass on, rows that fail one of these may be left out.
    pub fn set_conditions(&mut self, conditions: Vec<Condition>) {
        if self.columns.have_own_checks() || self.conditions == conditions {
            return;
        }
        self.conditions = conditions;
        // Under a reject limit every row must be checked.
        if self.table.format.has_log() && self.table.rejects.limit.is_none() {
            let plan = ReadPlan::new(self.request()).or_raise();
            self.objects.narrow_rows(plan.into_tests());
        }
    }

    /// Reads an error table's records in the place of their objects.
    pub fn read_again(
        &mut self,
        kept: impl Iterator<Item = Kept> + 'static,
        is_order_known: Vec<bool>,
    ) {
        self.kept = Some(Box::new(kept));
        self.is_order_known = Some(is_order_known);
    }

    /// From the next pass on, rows may come in groups: see [`Self::take_groups`].
    pub fn set_aggregation(&mut self, aggregation: Option<Arc<Aggregation>>) {
        self.aggregation = aggregation.filter(|_| !self.columns.have_own_checks());
    }

    /// After [`Turn::Batch`]: the batch's rows that will not be given.
    pub fn take_groups(&mut self) -> Groups {
        let open = self.batch.as_mut().filter(|open| open.spoiled.is_none());
        let groups = open
            .and_then(|open| open.rows.groups.take())
            .unwrap_or_default();
        self.rows_aggregated += groups.rows;
        self.batch
            .iter_mut()
            .for_each(|open| open.aggregated += groups.rows);
        groups
    }

    /// For the object that was last started.
    pub fn fill_from_object(&self, row: &mut Row) {
        self.columns.fill_from_object(row);
    }

    /// For [`Step::Row`] it fills every place of `row`, with values that last until the next call.
    #[inline]
    pub fn next(&mut self, row: &mut Row) -> Step {
        if let Some(open) = &mut self.batch
            && let Some(&number) = open.rows.selected().get(open.taken)
        {
            open.last = number as usize;
            open.taken += 1;
            return match self
                .columns
                .fill(&open.rows, &*open.origin, open.taken - 1, row)
            {
                Ok(()) => Step::Row,
                Err(bad) => self.bad(bad),
            };
        }
        self.next_turn()
    }

    /// The number in its batch of the row that was last given.
    #[inline]
    pub fn row_in_batch(&self) -> usize {
        self.batch.as_ref().map_or(0, |open| open.last)
    }

    /// Of the row that was last given.
    pub fn place(&self) -> Place<'_> {
        let current = self.pass.as_ref().and_then(|pass| pass.current.as_ref());
        let (current, open) = current
            .zip(self.batch.as_ref())
            .expect("a row has its object");
        Place {
            object: current.file(),
            object_number: current.number,
            rows_before: current.rows + open.last as u64,
            origin: &*open.origin,
            row: open.last,
        }
    }

    /// The place in the listing of the object that was last started.
    pub fn object_number(&self) -> Option<usize> {
        Some(self.pass.as_ref()?.current.as_ref()?.number)
    }

    /// Goes on with the next object.
    pub fn abandon_object(&mut self) {
        self.batch = None;
        let pass = self.pass.as_mut().expect("the pass is open");
        pass.first = None;
        let current = pass.current.as_mut().expect("the object was started");
        if !std::mem::replace(&mut current.is_read, true) {
            pass.scan.abandon_object();
            pass.bytes_done += current.object.size;
        }
        self.columns.take_doubt(&current.object);
    }

    /// For a pass that has read every record.
    pub fn warnings(&self) -> Vec<Notice> {
        // A few records say nothing of a whole feed.
        let is_whole = self.is_order_known.is_none();
        self.safeguards.warnings().filter(|_| is_whole).collect()
    }

    /// Frees the buffers; the next step starts again from the first object. Tells of an object that
    /// is left unfinished: its place in the listing, the rows so far, and any doubt of their dates.
    pub fn close(&mut self) -> Option<(usize, u64, Option<Error>)> {
        self.close_batch(false);
        self.objects.rewind();
        let unfinished = self
            .pass
            .take()?
            .current
            .filter(|current| !current.is_read)?;
        let doubt = self.columns.take_doubt(unfinished.file());
        Some((unfinished.number, unfinished.rows, doubt))
    }

    #[cold]
    fn bad(&mut self, bad: BadRow) -> Step {
        wait::check_for_interrupts();
        self.pass.iter_mut().for_each(|pass| pass.bad_rows += 1);
        Step::Bad(bad)
    }

    #[inline(never)]
    fn next_turn(&mut self) -> Step {
        if let Some(open) = &mut self.batch
            && let Some((bad, rows)) = &mut open.spoiled
            && let Some(row) = rows.next()
        {
            open.last = row;
            let bad = bad.clone();
            return self.bad(bad);
        }
        self.close_batch(true);
        if self.pass.is_none() {
            self.pass = Some(self.open_pass());
        }
        loop {
            let turn = match wait::block_on(poll_fn(|cx| self.poll_event(cx))) {
                Some(event) => event.and_then(|event| self.take(event)),
                None => Ok(Some(Turn::End)),
            };
            if let Some(turn) = turn.unwrap_or_else(|error| Some(Turn::Failed(error))) {
                return Step::Other(Box::new(turn));
            }
        }
    }

    fn take(&mut self, event: Event) -> Result<Option<Turn>> {
        let pass = self.pass.as_mut().expect("the pass is open");
        if let Event::ObjectStart(object) = &event {
            self.objects_read += 1;
            let number = pass.upcoming.pop_front().expect("the object was pushed");
            pass.current = Some(Current {
                object: object.clone(),
                member: None,
                unfoldered: None,
                number,
                rows: 0,
                is_read: false,
            });
        }
        let current = pass.current.as_mut().expect("the object was started");
        if let Some(warning) = current.unfoldered.take()
            && !matches!(event, Event::MemberStart(_))
        {
            pass.first = Some(Ok(event));
            return Ok(Some(Turn::Notice(warning)));
        }
        let is_known = (self.is_order_known.as_ref()).is_some_and(|known| known[current.number]);
        let doubt =
            |columns: &Columns, file: &Object| columns.take_doubt(file).filter(|_| !is_known);
        Ok(Some(match event {
            Event::ObjectStart(object) => {
                match self.columns.enter(&object) {
                    Ok(warning) => current.unfoldered = warning,
                    Err(error) => pass.first = Some(Err(error)),
                }
                Turn::ObjectStart
            }
            Event::MemberStart(member) => {
                if self.is_order_known.is_none() {
                    self.columns.admit_archive(&self.table, &current.object)?;
                }
                let warning = self.columns.enter(&member).transpose();
                pass.first = warning.map(|warning| warning.map(Event::Notice));
                let name = member.name_in(&current.object).to_owned();
                current.member = Some(member);
                Turn::MemberStart(name)
            }
            Event::MemberDone => {
                doubt(&self.columns, current.file()).map_or(Turn::MemberDone, Turn::Failed)
            }
            Event::Batch(batch) => self.open_batch(*batch),
            Event::Notice(notice) => Turn::Notice(notice),
            Event::Check(Check::Layout(header)) => Turn::Header(header),
            Event::Check(check) => {
                return self
                    .safeguards
                    .check(check, &current.file().url)
                    .map(|()| None);
            }
            Event::ObjectDone => {
                current.is_read = true;
                pass.bytes_done += current.object.size;
                match doubt(&self.columns, &current.object) {
                    Some(doubt) => Turn::Failed(doubt),
                    None => Turn::ObjectDone(current.rows),
                }
            }
        }))
    }

    fn request(&self) -> ReadRequest {
        ReadRequest {
            table: self.table.clone(),
            charsets: pg::charsets(self.table.text.encoding),
            needed: self.columns.needed.clone(),
            conditions: self.conditions.clone(),
            aggregation: self.aggregation.clone(),
            zone: clock::session_zone(),
            max_record_size: settings::max_record_size(),
        }
    }

    fn open_pass(&mut self) -> Pass {
        let request = self.request();
        Pass {
            scan: match self.kept.take() {
                Some(kept) => Events::Kept(Rereading::new(request, kept).or_raise().into()),
                None => Events::Scanned(Scan::new(request).or_raise()),
            },
            upcoming: VecDeque::new(),
            current: None,
            first: None,
            progress: Progress::reading(self.relation),
            rows: 0,
            bad_rows: 0,
            bytes_done: 0,
            bytes_before: self.objects.account.stats().bytes,
        }
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event>>> {
        let pass = self.pass.as_mut().expect("the pass is open");
        if let Some(first) = pass.first.take() {
            return Poll::Ready(Some(first));
        }
        let is_listed = self.objects.poll_listing(cx).is_ready();
        while pass.scan.has_room()
            && let Some((number, object)) = self.objects.next_wanted()
        {
            pass.upcoming.push_back(number);
            pass.scan.push(object);
        }
        let fetched = self.objects.account.stats().bytes - pass.bytes_before;
        let total = self.objects.wanted_bytes();
        pass.progress
            .set_bytes(pass.bytes_done.max(fetched).min(total), total);
        pass.progress.set_rows(pass.rows, pass.bad_rows);
        match pass.scan.poll_next(cx) {
            Poll::Ready(None) if !is_listed => Poll::Pending,
            polled => polled,
        }
    }

    fn open_batch(&mut self, batch: Batch) -> Turn {
        self.safeguards.note_batch(&batch);
        let (rows, origin): (_, Rc<dyn Origin>) = (batch.rows, batch.origin.into());
        let spoiled = (self.columns.object_fault()).map(|bad| (bad, 0..rows.len()));
        let turn = Turn::Batch(rows.len(), origin.clone());
        let taken = spoiled.as_ref().map_or(0, |_| rows.selected().len());
        self.batch = Some(Open {
            rows,
            origin,
            taken,
            aggregated: 0,
            last: 0,
            spoiled,
        });
        turn
    }

    /// Counts the batch's rows: all of them, or those up to the last one taken.
    fn close_batch(&mut self, is_used_up: bool) {
        let (Some(open), Some(pass)) = (self.batch.take(), &mut self.pass) else {
            return;
        };
        let last_taken = open.rows.selected()[..open.taken].last();
        let rows = match is_used_up {
            true => open.rows.len(),
            false => last_taken.map_or(0, |&row| row as usize + 1),
        };
        let current = pass.current.as_mut().expect("a batch has its object");
        current.rows += rows as u64;
        pass.rows += rows as u64;
        self.rows_removed += ((rows - open.taken) as u64).saturating_sub(open.aggregated);
    }
}
