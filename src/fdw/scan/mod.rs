//! The executor's node: a [`Reader`], steered by the query's conditions.

pub mod analyze;
mod conditions;
mod explain;
pub mod plan;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use bucket_engine::store::Account;

pub use self::conditions::Conditions;
use super::catalog::Table;

use super::read::{Purpose, Reader, require_readable};
use crate::pg::callbacks::scan::{Explain, ForeignScan, ScanRequest};
use crate::pg::exec::row::Row;
use crate::pg::runtime::commit::{Subtransaction, current_subtransaction};
use crate::pg::runtime::transaction;

pub struct TableScan {
    /// Absent under plain `EXPLAIN`, which needs no credentials.
    reader: Option<Reader>,
    conditions: Rc<Conditions>,
    has_started: bool,
    begun_in: Subtransaction,
    used_columns: Vec<usize>,
    /// Gives the rows in the reader's place, in a load.
    supply: Option<Weak<RefCell<dyn Supply>>>,
    serial: Option<u64>,
}

/// Rows of the scan's table, each with a serial number.
pub trait Supply {
    fn next(&mut self, row: &mut Row) -> Option<u64>;

    fn restart(&mut self);
}

/// What a scan would read. The conditions are valid as long as it is.
pub struct Intent {
    pub account: Account,
    pub used_columns: Vec<usize>,
    pub conditions: Rc<Conditions>,
}

impl TableScan {
    pub fn intent(&self) -> Intent {
        let reader = self.reader.as_ref().expect("the scan is to be run");
        Intent {
            account: reader.decoder.objects.account.clone(),
            used_columns: self.used_columns.clone(),
            conditions: self.conditions.clone(),
        }
    }

    /// Before its first row. After an error the scan may outlive its caller, which owns the supply.
    pub fn supply_from(&mut self, supply: Weak<RefCell<dyn Supply>>) {
        (self.reader, self.supply) = (None, Some(supply));
    }

    fn supply(&self) -> Rc<RefCell<dyn Supply>> {
        self.supply
            .as_ref()
            .and_then(Weak::upgrade)
            .expect("plain EXPLAIN reads no row")
    }
}

impl ForeignScan for TableScan {
    fn begin(request: ScanRequest) -> Self {
        let table = Table::define(&request.relation);
        require_readable(&request.relation, &table.definition);
        let reader = (!request.is_explain_only).then(|| {
            let used = Some(&request.used_columns[..]);
            Reader::new(
                &request.relation,
                &table,
                request.user,
                used,
                Purpose::Query(request.query),
            )
        });
        Self {
            reader,
            used_columns: request.used_columns,
            supply: None,
            serial: None,
            conditions: Conditions::new(request.relation, table.definition, request.quals).into(),
            has_started: false,
            begun_in: current_subtransaction(),
        }
    }

    fn needs_subtransactions(&self) -> bool {
        self.reader
            .as_ref()
            .is_some_and(|reader| reader.decoder.needs_subtransactions())
    }

    #[inline]
    fn next(&mut self, row: &mut Row) -> bool {
        let Some(reader) = &mut self.reader else {
            self.serial = self.supply().borrow_mut().next(row);
            return self.serial.is_some();
        };
        if !self.has_started {
            self.conditions.steer(&mut reader.decoder);
            self.has_started = true;
        }
        if reader.next(row) {
            return true;
        }
        // A client may keep its portal open, so report now: unless a rescan can find more, or a
        // savepoint that the cursor outlives could take the bad rows back.
        if !self.conditions.objects_vary()
            && !transaction::is_parallel()
            && current_subtransaction() == self.begun_in
        {
            reader.finish();
        }
        false
    }

    #[inline]
    fn serial(&self) -> Option<u64> {
        self.serial
    }

    fn restart(&mut self) {
        self.has_started = false;
        match &mut self.reader {
            Some(reader) => reader.restart(),
            None => self.supply().borrow_mut().restart(),
        }
    }

    fn end(&mut self) {
        if let Some(reader) = &mut self.reader {
            reader.finish();
        }
    }

    fn explain(&self, output: &Explain) {
        explain::plan(
            output,
            &self.conditions.table,
            &self.conditions.skipping_columns(),
        );
        if let Some(reader) = self.reader.as_ref().filter(|_| output.is_analyze()) {
            explain::counts(output, &reader.counts());
        }
    }
}
