//! The executor's node: a [`Reader`], steered by the query's conditions.

pub mod analyze;
mod conditions;
mod explain;
mod groups;
mod kept;
pub mod plan;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use std::sync::Arc;

use bucket_engine::definition::{Column, Declares};
use bucket_engine::store::Account;
use bucket_engine::value::aggregate::{Aggregation, Group};

pub use self::conditions::Conditions;
use self::groups::Collector;
use self::kept::Kept;
use super::catalog::Table;
use super::read::{Purpose, Reader, is_of_object, require_readable, threads_finish_rows};
use crate::pg::aggregate::Aggregating;
use crate::pg::callbacks::scan::{Explain, ForeignScan, ScanRequest};
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::packing::Packer;
use crate::pg::exec::row::Row;
use crate::pg::runtime::commit::{Subtransaction, current_subtransaction};
use crate::pg::runtime::transaction;

/// Passes that fetch less than this part of their objects are quicker than going through all rows.
const SELECTIVE_DIVISOR: u64 = 16;

/// How a pass gets its rows.
enum Way {
    Plain,
    Grouped(Box<Collector>),
    Kept(Box<Kept>),
}

pub struct TableScan {
    way: Way,
    is_aggregated: bool,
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

    /// After a pass: whether to keep the rows of the next. Not while each pass's conditions skip
    /// most of a columnar file.
    fn should_keep(&self, reader: &Reader) -> bool {
        let (objects, format) = (&reader.decoder.objects, self.conditions.table.format);
        let skips = self.conditions.rows_vary()
            && format.declares == Declares::NamesAndTypes
            && objects.account.stats().bytes < objects.given_bytes / SELECTIVE_DIVISOR;
        !skips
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
        if let Some(reader) = reader.as_ref().filter(|_| !request.may_repeat) {
            reader.decoder.objects.account.expect_one_pass();
        }
        Self {
            way: Way::Plain,
            is_aggregated: false,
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
            if !matches!(self.way, Way::Kept(_)) {
                self.conditions.steer(&mut reader.decoder);
            }
            self.has_started = true;
        }
        let has_row = match &mut self.way {
            Way::Plain => reader.next(row),
            Way::Grouped(groups) => groups.next(reader, row),
            Way::Kept(kept) => kept.next(reader, row),
        };
        if has_row || self.way.is_paused() {
            return has_row;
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
        let has_run = std::mem::take(&mut self.has_started);
        let keeps =
            has_run && (self.reader.as_ref()).is_some_and(|reader| self.should_keep(reader));
        let Some(reader) = &mut self.reader else {
            return self.supply().borrow_mut().restart();
        };
        if let Way::Kept(kept) = &mut self.way {
            return kept.restart(self.conditions.objects_vary());
        }
        reader.restart();
        reader.decoder.set_aggregation(None);
        self.way = Way::Plain;
        if keeps {
            self.conditions.steer_for_keeping(&mut reader.decoder);
            let packer = Packer::new(&self.conditions.relation, &self.used_columns);
            self.way = Way::Kept(Kept::new(packer).into());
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
            explain::counts(output, &reader.counts(), self.is_aggregated);
        }
    }
}

impl Way {
    fn is_paused(&self) -> bool {
        matches!(self, Self::Grouped(groups) if !groups.has_ended())
    }
}

impl Aggregating for TableScan {
    fn columns_in_file(relation: &Relation, used: &[usize]) -> Option<Vec<bool>> {
        let table = Table::define(relation).definition;
        threads_finish_rows(relation, &table, used)
            .then(|| table.columns.iter().map(Column::is_in_file).collect())
    }

    fn aggregate(&mut self, plan: impl FnOnce(&Relation, &[bool]) -> Aggregation) {
        let (Some(reader), Way::Plain) = (&mut self.reader, &self.way) else {
            return;
        };
        let Conditions {
            relation, table, ..
        } = &*self.conditions;
        let aggregation = Arc::new(plan(
            relation,
            &Vec::from_iter(table.columns.iter().map(Column::is_in_file)),
        ));
        let is_by_object =
            (relation.attributes.iter().zip(&table.columns)).any(|(attribute, column)| {
                is_of_object(column) && self.used_columns.contains(&attribute.index)
            });
        reader.decoder.set_aggregation(Some(aggregation.clone()));
        self.way = Way::Grouped(Collector::new(aggregation, is_by_object).into());
        self.is_aggregated = true;
    }

    fn release_earlier_groups(&mut self) {
        if let (Some(reader), Way::Grouped(groups)) = (&self.reader, &mut self.way) {
            groups.keep_order_with(reader.decoder.row_in_batch());
        }
    }

    fn next_group(&mut self, row: &mut Row) -> Option<Group<'_>> {
        let (Some(reader), Way::Grouped(groups)) = (&self.reader, &mut self.way) else {
            return None;
        };
        (groups.next_group()).inspect(|_| reader.decoder.fill_from_object(row))
    }

    fn is_paused(&self) -> bool {
        self.way.is_paused()
    }
}
