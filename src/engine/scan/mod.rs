//! A scan, as the backend sees it: objects go in, and batches come out in file order.
//!
//! ```text
//! push ─► read-ahead ─► splitter ─► parts ─► batches ─► poll_next
//!         (tokio)       (pool, in order)  (pool, at once)
//! ```

mod again;
mod schedule;
mod size;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::task::{Context, Poll};

pub use self::again::{Kept, Rereading};
use self::schedule::Schedule;
pub use self::size::rows_in;
use crate::definition::TableDefinition;
use crate::format::content::format_warning;
use crate::format::{Batch, Check, ReadPlan, ReadRequest, read};
use crate::store::Object;
use crate::store::read_ahead::{MAX_RANGES, ReadAhead};
use crate::store::source::{Access, Lease, Source};
use crate::{Error, Notice, Result};

/// Enough that the objects being decoded do not take the places of those being fetched.
const MAX_OPEN_OBJECTS: usize = 2 * MAX_RANGES;

pub enum Event {
    /// The batches up to the next `ObjectDone` are this object's.
    ObjectStart(Arc<Object>),
    /// The object is an archive, and the batches up to the next `MemberDone` are this member's.
    MemberStart(Arc<Object>),
    MemberDone,
    Batch(Box<Batch>),
    Notice(Notice),
    Check(Check),
    ObjectDone,
}

/// Dropping it stops its requests and threads, and never waits for them.
pub struct Scan {
    plan: Arc<ReadPlan>,
    schedule: Arc<Schedule>,
    ahead: Arc<ReadAhead>,
    lease: Lease,
    open_objects: usize,
}

impl Scan {
    /// Sends no request and starts no thread.
    pub fn new(request: ReadRequest) -> Result<Self> {
        let plan = Arc::new(ReadPlan::new(request)?);
        // A reader that asks for its own ranges counts them with what it decodes.
        let budget = plan.table.read_ahead_bytes;
        let fetched = match read::access(&plan) {
            Access::Sequential => budget / 4 * 3,
            Access::Tail | Access::Nothing => budget / 8,
        };
        Ok(Self {
            schedule: Schedule::new(plan.clone(), budget - fetched),
            ahead: Arc::new(ReadAhead::new(fetched)),
            lease: Lease::default(),
            open_objects: 0,
            plan,
        })
    }

    pub fn plan(&self) -> &Arc<ReadPlan> {
        &self.plan
    }

    /// Whether to push another object now. Ask again after each event.
    pub fn has_room(&self) -> bool {
        self.open_objects == 0 || (self.open_objects < MAX_OPEN_OBJECTS && self.ahead.has_room())
    }

    pub fn push(&mut self, object: impl Into<Arc<Object>>) {
        let object = object.into();
        let access = read::access(&self.plan);
        let doubt = doubt_format(&self.plan.table, &object);
        let source = Source::new(object, access, &self.ahead, &self.lease);
        self.open_objects += 1;
        self.schedule.push(source, doubt);
    }

    /// `None` means that every object pushed so far is done; more may follow. An error belongs to
    /// the object that was last started.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event>>> {
        let polled = self.schedule.poll_next(cx);
        if let Poll::Ready(Some(Ok(Event::ObjectDone))) = polled {
            self.open_objects -= 1;
        }
        polled
    }

    /// Drops what is left of the object that was last started, its `ObjectDone` included.
    pub fn abandon_object(&mut self) {
        self.schedule.drop_first_object();
        self.open_objects -= 1;
    }
}

/// A warehouse's own DDL means `text` when it names no format, so there this only warns.
fn doubt_format(table: &TableDefinition, object: &Object) -> Option<Result<Event>> {
    let table = Some(table).filter(|table| !table.format_given)?;
    let warning = format_warning("reading", &object.url)?;
    if table.locations[object.location].is_vendors {
        return Some(Ok(Event::Notice(warning)));
    }
    let mut error = Error::bad_file(format!(
        "the table names no format, and so would be {}",
        warning.message
    ));
    error.hint = warning
        .hint
        .map(|hint| hint + " If the object is in PostgreSQL's text format, set format 'text'.");
    Some(Err(error.with_context(format!("object \"{}\"", object.url))))
}

impl Drop for Scan {
    fn drop(&mut self) {
        // First, or the sources that go with the schedule would make room for new requests.
        self.ahead.clear();
        self.schedule.close();
    }
}
