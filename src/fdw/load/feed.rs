//! Ties the scan of a load's `INSERT` to the claimed objects, and counts the rows of each.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use bucket_engine::files::Files;
use bucket_engine::store::Account;

use super::Outcome;
use super::claim::Claims;
use crate::fdw::read::Reader;
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::Oid;
use crate::pg::heap::insert::Insert;

/// What the statement calls its source. Any other scan of that table, as by a trigger, reads all.
pub const ALIAS: &str = "bucket_fdw_claimed_objects";

thread_local! {
    static RUNNING: RefCell<Option<Rc<Feed>>> = const { RefCell::new(None) };
}

pub struct Feed {
    source: Oid,
    account: Account,
    claims: Claims,
    insert: Insert,
    /// A rule may scan the objects again; they are counted the first time.
    is_counted: Cell<bool>,
    tally: RefCell<Tally>,
}

#[derive(Default)]
struct Tally {
    /// Just past the object that is being read.
    cursor: Cursor,
    inserted: u64,
    /// For each object that is done, its rows loaded and rejected.
    counts: Spool,
}

impl Feed {
    pub(super) fn new(source: Oid, account: Account, claims: Claims) -> Self {
        Self {
            source,
            account,
            claims,
            insert: Insert::default(),
            is_counted: Cell::new(false),
            tally: RefCell::default(),
        }
    }

    /// Runs `insert`, unless no object was claimed.
    pub(super) fn run(self: &Rc<Self>, insert: &str) {
        /// A trigger may run a load of its own.
        struct Restore(Option<Rc<Feed>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.set(self.0.take());
            }
        }
        if self.turn_to_next_object() {
            let _restore = Restore(RUNNING.replace(Some(self.clone())));
            self.insert.run(insert);
        }
    }

    /// If a scan that begins is a load's, gives its reader the claimed objects.
    pub fn attach(table: Oid, alias: &str, reader: &mut Reader) {
        let running = RUNNING.with_borrow(Clone::clone);
        let Some(feed) = running.filter(|feed| feed.source == table && alias == ALIAS) else {
            return;
        };
        let (owner, mut cursor) = (feed.clone(), Cursor::default());
        let granted = iter::from_fn(move || Some(owner.claims.next_granted(&mut cursor)?.object));
        reader
            .objects
            .replace(feed.account.clone(), Files::given(granted));
        if !feed.is_counted.replace(true) {
            reader.on_object_done = Some(Box::new(move |rows, rejected| {
                feed.object_done(rows, rejected)
            }));
        }
    }

    fn object_done(&self, rows: u64, rejected: u64) {
        let inserted = self.insert.settle();
        let mut tally = self.tally.borrow_mut();
        let loaded = inserted.map_or(rows, |inserted| inserted - tally.inserted);
        tally.inserted += loaded;
        tally
            .counts
            .push(&Record::default().number(loaded).number(rejected).0);
        drop(tally);
        self.turn_to_next_object();
    }

    /// Says whether there is one.
    fn turn_to_next_object(&self) -> bool {
        let next = self
            .claims
            .next_granted(&mut self.tally.borrow_mut().cursor);
        let context = next.map(|claim| format!("load of object \"{}\"", claim.object.url));
        self.insert.set_context(context.as_deref());
        context.is_some()
    }

    /// One for each listed object. A rule that does nothing instead reads none, and loads no row.
    pub(super) fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        let mut cursor = Cursor::default();
        self.claims.iter().map(move |claim| {
            let counts = (claim.version).and_then(|_| self.tally.borrow().counts.next(&mut cursor));
            let mut fields = Fields(counts.as_deref().unwrap_or_default());
            Outcome {
                claim,
                rows_loaded: fields.number().unwrap_or(0) as i64,
                rows_rejected: fields.number().unwrap_or(0) as i64,
            }
        })
    }
}
