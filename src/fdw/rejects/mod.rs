//! Bad rows: counted against the limit, logged, and reported.

mod bad_row;
mod discretion;
pub mod error_table;
pub mod greenplum_log;
mod hints;
mod limit;
pub mod log_folders;
mod pending;
mod query;
mod wording;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Once};

use bucket_engine::Error;
use bucket_engine::definition::TableDefinition;
use bucket_engine::format::Origin;
use bucket_engine::store::Object;

pub use self::bad_row::{BadRow, Entry};
pub use self::discretion::is_about_content;
use self::error_table::ErrorTable;
pub use self::greenplum_log::{LogFile, LogWriter};
use self::limit::Tally;
pub use self::limit::excess;
pub use self::pending::Pending;
use self::query::Account;
pub use self::wording::Wording;
use crate::pg::callbacks::scan::QueryId;
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::transaction;

/// Where a bad row is.
pub struct Place<'a> {
    pub object: &'a Object,
    /// The object's place in the listing.
    pub object_number: usize,
    /// In its object.
    pub rows_before: u64,
    pub origin: &'a dyn Origin,
    /// In its batch.
    pub row: usize,
}

/// The bad rows of one scan, with all its passes.
pub struct Rejects {
    wording: Wording,
    query: Option<QueryId>,
    account: Rc<Account>,
    log: Option<LogWriter>,
}

impl Rejects {
    /// Only the scan of a query logs its bad rows.
    pub fn new(relation: &Relation, table: &Arc<TableDefinition>, query: Option<QueryId>) -> Self {
        // The dropped database may have been the only one that kept logs.
        static SWEPT: Once = Once::new();
        SWEPT.call_once_force(|_| log_folders::sweep());
        let began = transaction::statement_start();
        let pending = query
            .and(table.rejects.log_into.as_ref())
            .map(|name| Pending::new(ErrorTable::of(relation, name), &relation.name, began));
        let account = Account {
            tally: table.rejects.limit.map(Tally::new).map(RefCell::new),
            pending: pending.map(RefCell::new),
        };
        let log_file = query.and_then(|_| LogFile::of(relation, table.rejects.log_errors));
        Self {
            wording: Wording::new(relation, table),
            query,
            account: match query {
                Some(query) => query::join(query, account),
                None => Rc::new(account),
            },
            log: log_file.map(|file| LogWriter::new(file, &relation.name, began)),
        }
    }

    /// Refuses an unfit error table now, rather than after the last row.
    pub fn prepare(&mut self) {
        if let Some(pending) = &self.account.pending {
            pending.borrow_mut().check_table();
        }
    }

    pub fn count(&self) -> u64 {
        (self.account.tally.as_ref()).map_or(0, |tally| tally.borrow().rejected())
    }

    /// Notes that an object's first `rows` rows have been read.
    pub fn pass_rows(&mut self, object_number: usize, rows: u64) {
        if let Some(tally) = &self.account.tally {
            tally.borrow_mut().pass_rows(object_number, rows);
        }
    }

    /// What the reader may see of an error about an object as a whole.
    pub fn screen(&self, error: Error) -> Error {
        self.wording.screen(error)
    }

    /// Returns if the scan may go on.
    pub fn reject(&mut self, place: &Place, bad: &BadRow) {
        self.wording.note(place, bad);
        let failure = || self.wording.failure(place, bad);
        let Account { tally, pending } = &*self.account;
        let Some(tally) = tally.as_ref().filter(|_| !bad.is_fatal) else {
            raise(failure());
        };
        if !tally.borrow_mut().count_bad_row(place) {
            return;
        }
        if pending.is_some() || self.log.is_some() {
            self.wording.with_entry(place, bad, |entry| {
                (pending.iter()).for_each(|pending| pending.borrow_mut().push(entry, None));
                self.log.iter_mut().for_each(|log| log.push(entry));
            });
        }
        if let Some(error) = tally.borrow().excess(&self.wording.table_name, failure) {
            self.log.iter_mut().for_each(LogWriter::flush);
            let kept = (pending.as_ref()).and_then(|pending| pending.borrow_mut().store_apart());
            self.query.into_iter().for_each(query::store_apart);
            raise(with_more_hint(error, kept));
        }
    }

    /// Stores and announces the bad rows since the last report.
    pub fn report(&mut self) {
        self.log.iter_mut().for_each(LogWriter::flush);
        let Account { tally, pending } = &*self.account;
        let count = (tally.as_ref()).map_or(0, |tally| tally.borrow_mut().take_unreported());
        if count == 0 {
            return;
        }
        let mut notice = self.wording.announcement(count);
        notice.hint = (pending.as_ref()).and_then(|pending| pending.borrow_mut().store());
        notify(&notice);
    }
}

pub fn with_more_hint(mut error: Error, more: Option<String>) -> Error {
    let hints = error.hint.take().into_iter().chain(more);
    error.hint = hints.reduce(|own, more| format!("{own}\n{more}"));
    error
}
