//! The executor's node: a [`Reader`], steered by the query's conditions.

pub mod analyze;
mod conditions;
mod explain;
pub mod plan;

use std::rc::Rc;

use self::conditions::Conditions;
use super::catalog::Table;
use super::load::Feed;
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
}

impl ForeignScan for TableScan {
    fn begin(request: ScanRequest) -> Self {
        let table = Table::define(&request.relation);
        require_readable(&request.relation, &table.definition);
        let mut reader = (!request.is_explain_only).then(|| {
            let used = Some(&request.used_columns[..]);
            Reader::new(
                &request.relation,
                &table,
                request.user,
                used,
                Purpose::Query(request.query),
            )
        });
        if let Some(reader) = &mut reader {
            Feed::attach(request.relation.oid, &request.alias, reader);
        }
        Self {
            reader,
            conditions: Conditions::new(request.relation, table.definition, request.quals).into(),
            has_started: false,
            begun_in: current_subtransaction(),
        }
    }

    fn needs_subtransactions(&self) -> bool {
        self.reader
            .as_ref()
            .is_some_and(Reader::needs_subtransactions)
    }

    #[inline]
    fn next(&mut self, row: &mut Row) -> bool {
        let reader = self.reader.as_mut().expect("plain EXPLAIN reads no row");
        if !self.has_started {
            self.conditions.steer(reader);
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

    fn restart(&mut self) {
        self.has_started = false;
        if let Some(reader) = &mut self.reader {
            reader.restart();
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
