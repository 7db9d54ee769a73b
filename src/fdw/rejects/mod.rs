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

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Once};

use bucket_engine::definition::TableDefinition;
use bucket_engine::format::Origin;
use bucket_engine::store::Object;
use bucket_engine::{Error, Notice};

pub use self::bad_row::BadRow;
use self::bad_row::Entry;
use self::discretion::Discretion;
use self::error_table::ErrorTable;
use self::greenplum_log::{LogFile, LogWriter};
use self::hints::Hints;
use self::limit::Tally;
use self::pending::Pending;
use self::query::Account;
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
    table_name: String,
    column_names: Vec<String>,
    /// What an object's records are counted in.
    unit: &'static str,
    query: Option<QueryId>,
    account: Rc<Account>,
    log: Option<LogWriter>,
    hints: Hints,
    discretion: Discretion,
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
            table_name: relation.name.clone(),
            column_names: table
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            unit: table.format.unit,
            query,
            account: match query {
                Some(query) => query::join(query, account),
                None => Rc::new(account),
            },
            log: log_file.map(|file| LogWriter::new(file, &relation.name, began)),
            hints: Hints::new(table.clone()),
            discretion: Discretion::new(relation),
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
        self.discretion.screen(error)
    }

    /// Returns if the scan may go on.
    pub fn reject(&mut self, place: &Place, bad: &BadRow) {
        let column = bad.column.map(|number| self.column_names[number].as_str());
        let line = place.origin.line(place.row);
        self.hints.note_first(place, bad);
        let failure = || {
            let mut bad = if self.discretion.shows(bad) {
                bad.clone()
            } else {
                Discretion::hide(bad)
            };
            if self.discretion.shows_records() {
                bad.error.hint = self.hints.for_failure(place, &bad);
            }
            bad.into_error(
                &format!("object \"{}\", {} {line}", place.object.url, self.unit),
                column,
            )
        };
        let Account { tally, pending } = &*self.account;
        let Some(tally) = tally.as_ref().filter(|_| !bad.is_fatal) else {
            raise(failure());
        };
        if !tally.borrow_mut().count_bad_row(place) {
            return;
        }
        if pending.is_some() || self.log.is_some() {
            let raw = place.origin.record(place.row);
            let detail = bad.detail();
            let entry = Entry {
                url: &place.object.url,
                line,
                raw_text: &raw.text,
                raw_bytes: raw.bytes.as_deref(),
                detail: &detail,
                column,
                sqlstate: bad.error.sqlstate.as_str(),
            };
            (pending.iter()).for_each(|pending| pending.borrow_mut().push(&entry));
            self.log.iter_mut().for_each(|log| log.push(&entry));
        }
        if let Some(error) = tally.borrow().excess(&self.table_name, failure) {
            self.log.iter_mut().for_each(LogWriter::flush);
            let kept = (pending.as_ref()).and_then(|pending| pending.borrow_mut().store_apart());
            self.query.into_iter().for_each(query::store_apart);
            let hints: Vec<String> = [error.hint.clone(), kept].into_iter().flatten().collect();
            raise(if hints.is_empty() {
                error
            } else {
                error.with_hint(hints.join("\n"))
            });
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
        let rows = if count == 1 { "row" } else { "rows" };
        let mut notice = Notice::new(format!(
            "{count} {rows} rejected from foreign table \"{}\"",
            self.table_name
        ));
        notice.hint = (pending.as_ref()).and_then(|pending| pending.borrow_mut().store());
        notify(&notice);
    }
}
