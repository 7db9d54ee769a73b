//! A table's objects: listed once, spooled, and chosen from anew in each pass.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bucket_engine::definition::TableDefinition;
use bucket_engine::files::{Files, Narrowing};
use bucket_engine::store::{Account, Object, Packer};

use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::runtime::error::{OrRaise, notify};

/// The listing runs ahead of the reading, so that the total size is known early, but in steps
/// that keep neither rows nor interrupts waiting.
const OBJECTS_PER_POLL: usize = 256;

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
    pass: Choice,
}

/// What one pass has chosen so far.
#[derive(Default)]
struct Choice {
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
            pass: Choice::default(),
        }
    }

    /// The narrowing counts only until the listing has begun.
    pub fn narrow(&mut self, narrowing: Narrowing, filter: Rc<dyn ObjectFilter>) {
        (self.narrowing, self.filter) = (narrowing, Some(filter));
    }

    /// Reads these, and lists none.
    pub fn replace(&mut self, files: Files) {
        self.files = Some(files);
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
            let Some(record) = self.listed.next(&mut self.pass.considered) else {
                match ready!(self.poll_files(cx)) {
                    Some(object) => self.remember(&object),
                    None => return Poll::Ready(()),
                }
                continue;
            };
            let (_, object) = self.recall(&record);
            if self
                .filter
                .as_ref()
                .is_none_or(|filter| filter.wants(&object))
            {
                self.pass.wanted.push(&record);
                self.pass.wanted_bytes += object.size;
            } else {
                self.skipped += 1;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The next object to read, with its place in the listing. `None` if none is known yet.
    pub(super) fn next_wanted(&mut self) -> Option<(usize, Object)> {
        let record = self.pass.wanted.next(&mut self.pass.given)?;
        Some(self.recall(&record))
    }

    fn poll_files(&mut self, cx: &mut Context<'_>) -> Poll<Option<Object>> {
        let files = self.files.get_or_insert_with(|| {
            Files::of(&self.account, &self.table, self.narrowing.clone()).or_raise()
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
