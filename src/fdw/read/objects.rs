//! A table's objects: listed once, spooled, and chosen from anew in each pass.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use bucket_engine::definition::TableDefinition;
use bucket_engine::files::{Files, Narrowing, Pins};
use bucket_engine::format;
use bucket_engine::store::{Account, Object, Packer};
use bucket_engine::value::input::Target;

use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::callbacks::scan::QueryId;
use crate::pg::runtime::error::{OrRaise, notify};
use crate::pg::runtime::wait::block_on;

/// The listing runs ahead of the reading, so that the total size is known early, but in steps
/// that keep neither rows nor interrupts waiting.
const OBJECTS_PER_POLL: usize = 256;

thread_local! {
    static PINS: RefCell<Vec<(QueryId, Weak<Pins>)>> = const { RefCell::new(Vec::new()) };
}

/// Chooses the objects that a query reads.
pub trait ObjectFilter {
    /// Asked once a pass for each object, in order, and perhaps long before it is read.
    fn wants(&self, object: &Object) -> bool;
}

pub struct Objects {
    pub account: Account,
    table: Arc<TableDefinition>,
    narrowing: Narrowing,
    filter: Option<Rc<dyn ObjectFilter>>,
    /// Absent until the first poll, unless they were given.
    files: Option<Files>,
    packer: Packer,
    listed: Spool,
    listed_count: u64,
    skipped: u64,
    /// The size of the objects that have been given to be read, over all passes.
    pub given_bytes: u64,
    /// By their places in the listing, those that no pass reads any more.
    set_aside: Vec<bool>,
    pass: Choice,
}

/// What one pass has chosen so far.
#[derive(Default)]
struct Choice {
    /// The place in the listing where it starts, if it follows a [`Objects::walk`].
    first: Option<usize>,
    considered: Cursor,
    wanted: Spool,
    wanted_bytes: u64,
    given: Cursor,
}

impl Objects {
    pub fn new(account: Account, table: Arc<TableDefinition>) -> Self {
        Self {
            account,
            table,
            narrowing: Narrowing::default(),
            filter: None,
            files: None,
            packer: Packer::default(),
            listed: Spool::default(),
            listed_count: 0,
            skipped: 0,
            given_bytes: 0,
            set_aside: Vec::new(),
            pass: Choice::default(),
        }
    }

    /// The narrowing counts only until the listing has begun.
    pub fn narrow(&mut self, narrowing: Narrowing, filter: Rc<dyn ObjectFilter>) {
        (self.narrowing.key_prefix, self.narrowing.folders) =
            (narrowing.key_prefix, narrowing.folders);
        self.filter = Some(filter);
    }

    /// Between passes. Lists again, as earlier tests may have left out files that these want.
    pub(super) fn narrow_rows(&mut self, tests: Vec<(usize, Target)>) {
        self.narrowing.rows = tests.into();
        (self.files, self.packer) = Default::default();
        (self.listed, self.listed_count) = Default::default();
    }

    /// Sees each Delta or Iceberg table as the query's other scans do.
    pub(super) fn join(&mut self, query: QueryId) {
        self.narrowing.pins = PINS.with_borrow_mut(|all| {
            all.retain(|(_, pins)| pins.strong_count() > 0);
            let own = all.iter().find(|(id, _)| id.is_same_query(query));
            own.and_then(|(_, pins)| pins.upgrade()).unwrap_or_else(|| {
                let pins = Arc::default();
                all.push((query, Arc::downgrade(&pins)));
                pins
            })
        });
    }

    /// Reads these, and lists none.
    pub fn replace(&mut self, files: Files) {
        self.files = Some(files);
    }

    /// Goes through the objects that the filter wants, apart from any pass, and gives their places
    /// in the listing.
    pub fn walk(&mut self, cursor: &mut Cursor) -> Option<usize> {
        loop {
            let record = block_on(poll_fn(|cx| self.poll_record(cursor, cx)))?;
            let (number, object) = self.recall(&record);
            if self.wants(&object) {
                return Some(number);
            }
            self.skipped += 1;
        }
    }

    /// For a pass that has not begun.
    pub fn start_at(&mut self, number: usize) {
        self.pass.first = Some(number);
    }

    pub fn set_aside(&mut self, number: usize) {
        (self.set_aside).resize(self.set_aside.len().max(number + 1), false);
        self.set_aside[number] = true;
    }

    pub fn is_set_aside(&self, number: usize) -> bool {
        self.set_aside.get(number) == Some(&true)
    }

    pub(super) fn rewind(&mut self) {
        self.pass = Choice::default();
    }

    pub(super) fn skipped(&self) -> u64 {
        self.skipped
    }

    pub(super) fn wanted_bytes(&self) -> u64 {
        self.pass.wanted_bytes
    }

    /// Puts more objects before the filter. Ready when it has seen them all.
    pub(super) fn poll_listing(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        for _ in 0..OBJECTS_PER_POLL {
            let mut cursor = std::mem::take(&mut self.pass.considered);
            let polled = self.poll_record(&mut cursor, cx);
            self.pass.considered = cursor;
            let Some(record) = ready!(polled) else {
                return Poll::Ready(());
            };
            let (number, object) = self.recall(&record);
            if self.pass.first > Some(number) || self.is_set_aside(number) {
                continue;
            }
            if self.wants(&object) {
                self.pass.wanted.push(&record);
                self.pass.wanted_bytes += object.size;
            } else {
                // A walk counts them itself.
                self.skipped += u64::from(self.pass.first.is_none());
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The next object to read, with its place in the listing. `None` if none is known yet.
    pub(super) fn next_wanted(&mut self) -> Option<(usize, Object)> {
        let record = self.pass.wanted.next(&mut self.pass.given)?;
        let (number, object) = self.recall(&record);
        self.given_bytes += object.size;
        Some((number, object))
    }

    fn wants(&self, object: &Object) -> bool {
        (self.filter.as_ref()).is_none_or(|filter| filter.wants(object))
    }

    /// Lists one more object, if the cursor has come to the last.
    fn poll_record(&mut self, cursor: &mut Cursor, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        if cursor.offset() == self.listed.end()
            && let Some(object) = ready!(self.poll_files(cx))
        {
            self.remember(&object);
        }
        Poll::Ready(self.listed.next(cursor))
    }

    fn poll_files(&mut self, cx: &mut Context<'_>) -> Poll<Option<Object>> {
        let files = self.files.get_or_insert_with(|| {
            format::files(&self.account, &self.table, self.narrowing.clone()).or_raise()
        });
        let next = ready!(files.poll_next(cx)).or_raise();
        files.take_notices().iter().for_each(notify);
        Poll::Ready(next)
    }

    fn remember(&mut self, object: &Object) {
        let mut record = Record::default();
        record
            .number(self.listed_count)
            .bytes(self.packer.pack(object));
        self.listed.push(&record.0);
        self.listed_count += 1;
    }

    fn recall(&self, record: &[u8]) -> (usize, Object) {
        let mut fields = Fields(record);
        let (number, packed) = fields
            .number()
            .zip(fields.bytes())
            .expect("a spooled object is whole");
        (number as usize, self.packer.unpack(packed))
    }
}
