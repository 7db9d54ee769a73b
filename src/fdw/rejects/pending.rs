//! Bad rows on their way to the error table: in the caller's transaction, or if the limit is
//! about to fail that, in a background worker's.

use std::path::Path;

use bucket_engine::Notice;

use super::bad_row::Entry;
use super::error_table::ErrorTable;
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::Oid;
use crate::pg::callbacks::worker::{self, Outcome, Worker, background_worker};
use crate::pg::catalog::names;
use crate::pg::runtime::commit::{Subtransaction, current_subtransaction};
use crate::pg::runtime::datum::Timestamp;
use crate::pg::runtime::error::{OrRaise, notify};
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::{text, transaction};

/// How much one `INSERT` takes: little enough that its copies stay in the processor's cache.
const INSERT_BYTES: usize = 128 << 10;

pub struct Pending {
    table: ErrorTable,
    foreign_table: String,
    began: Timestamp,
    /// The first record holds the fields above, for a worker.
    spool: Spool,
    state: State,
    is_checked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The spool holds no row that is still to be stored.
    Settled,
    Unstored,
    /// Stored in this subtransaction, which another scan's limit may yet fail.
    StoredIn(Subtransaction),
}

impl Pending {
    pub fn new(table: ErrorTable, foreign_table: &str, began: Timestamp) -> Self {
        Self {
            table,
            foreign_table: foreign_table.to_owned(),
            began,
            spool: Spool::default(),
            state: State::Settled,
            is_checked: false,
        }
    }

    pub fn check_table(&mut self) {
        if !self.is_checked {
            self.table.find().or_raise();
            self.is_checked = true;
        }
    }

    /// With a `load_id`, the row may be replayed.
    pub fn push(&mut self, entry: &Entry, load_id: Option<&str>) {
        if self.state != State::Unstored {
            self.start_spool();
        }
        let mut record = Record::default();
        entry.write(&mut record);
        record.bytes(load_id.unwrap_or_default());
        self.spool.push(&record.0);
    }

    /// Stores the rows in this transaction, and returns a hint at them; or warns that it cannot.
    pub fn store(&mut self) -> Option<String> {
        self.state = State::Settled;
        if transaction::is_read_only() {
            self.warn(READ_ONLY)
        } else if transaction::is_parallel() {
            self.warn("The query runs inside a parallel operation, which may not write.")
        } else {
            self.insert_all();
            self.state = State::StoredIn(current_subtransaction());
            Some(self.hint())
        }
    }

    /// Like [`Self::store`], in a transaction of its own, for rows that an error now would lose.
    pub fn store_apart(&mut self) -> Option<String> {
        let at_risk = [State::Unstored, State::StoredIn(current_subtransaction())];
        if !at_risk.contains(&std::mem::replace(&mut self.state, State::Settled)) {
            return None;
        }
        if transaction::is_read_only() {
            return self.warn(READ_ONLY);
        }
        if self
            .table
            .find()
            .or_raise()
            .is_some_and(names::is_uncommitted)
        {
            return self
                .warn("The error table was created in this transaction, which is not committed.");
        }
        let path = self.spool.share().to_string_lossy().into_owned();
        match worker::run(c"bucket_fdw_store_rejects", &path) {
            Outcome::NoFreeWorker => {
                self.warn("No background worker is free: see max_worker_processes.")
            }
            Outcome::Blocked => Some(format!(
                "{}\nThey will be there once the error table is no longer locked.",
                self.hint()
            )),
            Outcome::Ended if self.spool.is_acknowledged() => Some(self.hint()),
            Outcome::Ended => self.warn("The background worker failed: see the server's log."),
        }
    }

    fn insert_all(&self) {
        self.table.create_if_missing();
        let mut cursor = Cursor::default();
        let mut records = std::iter::from_fn(|| self.spool.next(&mut cursor))
            .skip(1)
            .peekable();
        while records.peek().is_some() {
            let (mut group, mut bytes) = (Vec::new(), 0);
            while bytes < INSERT_BYTES
                && let Some(record) = records.next()
            {
                bytes += record.len();
                group.push(record);
            }
            let entries: Option<Vec<_>> = (group.iter().map(|record| Fields(record)))
                .map(|mut fields| {
                    Some((
                        Entry::read(&mut fields)?,
                        Some(fields.text()?).filter(|id| !id.is_empty()),
                    ))
                })
                .collect();
            let entries = entries.expect("a spooled row is whole");
            // Each insert looks the table up, which leaves something behind.
            MemoryContext::new()
                .run(|| self.table.insert(&self.foreign_table, self.began, &entries));
        }
    }

    fn start_spool(&mut self) {
        let mut heading = Record::default();
        heading
            .bytes(&self.table.schema)
            .bytes(&self.table.name)
            .number(self.table.owner.to_u32().into());
        heading
            .bytes(&self.foreign_table)
            .number(self.began.0 as u64);
        self.spool = Spool::default();
        self.spool.push(&heading.0);
        self.state = State::Unstored;
    }

    fn from_spool(spool: Spool) -> Option<Self> {
        let heading = spool.next(&mut Cursor::default())?;
        let mut fields = Fields(&heading);
        Some(Self {
            table: ErrorTable {
                schema: fields.text()?.to_owned(),
                name: fields.text()?.to_owned(),
                owner: Oid::from_u32(fields.number()? as u32),
            },
            foreign_table: fields.text()?.to_owned(),
            began: Timestamp(fields.number()? as i64),
            spool,
            state: State::Unstored,
            is_checked: false,
        })
    }

    fn hint(&self) -> String {
        format!(
            "See the rejected rows with: SELECT * FROM {} WHERE relname = {} AND begintime = '{}';",
            self.table.qualified_name(),
            text::quote_literal(&self.foreign_table),
            self.began.to_iso()
        )
    }

    fn warn(&self, reason: &str) -> Option<String> {
        let message = format!(
            "rejected rows were not stored in error table {}",
            self.table.qualified_name()
        );
        notify(&Notice::warning(message).with_detail(reason));
        None
    }
}

const READ_ONLY: &str = "The transaction is read-only, or the server is a standby.";

background_worker!(bucket_fdw_store_rejects, store_rejects);

fn store_rejects(worker: &Worker) {
    let spool = Spool::adopt(Path::new(&worker.argument()));
    let pending = Pending::from_spool(spool).expect("a shared spool has its heading");
    worker.connect_and_commit(|| pending.insert_all());
    pending.spool.acknowledge();
}
