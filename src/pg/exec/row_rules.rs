//! A table's stored generated columns and `CHECK` constraints, for rows that no `INSERT` handles.

use std::ffi::{CStr, CString};
use std::ptr;

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, Oid};

use super::expression::columns_of;
use super::input::isolated;
use super::row::{self, Row};
use crate::pg::catalog::relation::Relation;
use crate::pg::compat;
use crate::pg::runtime::error::{guard, try_guard};
use crate::pg::runtime::memory::MemoryContext;

unsafe extern "C-unwind" {
    fn expression_planner_with_deps(
        expression: *mut pg_sys::Node,
        tables: *mut *mut pg_sys::List,
        functions_and_domains: *mut *mut pg_sys::List,
    ) -> *mut pg_sys::Node;
}

/// What the catalog has of one rule.
pub struct Rule {
    kind: Kind,
    /// Planned, as a node's text.
    expression: CString,
    /// It calls only built-in immutable functions, which hold no resource when they fail.
    fails_cleanly: bool,
    /// The places of the columns that it uses. `None` for the whole row.
    pub columns: Option<Vec<usize>>,
}

enum Kind {
    /// With the column's place.
    Generated(usize),
    /// With the constraint's name.
    Check(String),
}

impl Rule {
    /// The generated columns come first, as a check may use them.
    pub fn of_table(table: &Relation) -> Vec<Self> {
        let mut rules = Vec::new();
        if table.oid == Oid::INVALID {
            return rules;
        }
        // SAFETY: the table is locked already, and is read while it is open.
        MemoryContext::new().run(|| unsafe {
            let open = pg_sys::relation_open(table.oid, pg_sys::NoLock as i32);
            for attribute in table
                .attributes
                .iter()
                .filter(|one| one.column.is_generated)
            {
                let expression = pg_sys::build_column_default(open, attribute.index as i32 + 1);
                rules.push(Self::new(Kind::Generated(attribute.index), expression));
            }
            for (name, expression) in compat::enforced_checks(open) {
                rules.push(Self::new(Kind::Check(name), expression));
            }
            pg_sys::relation_close(open, pg_sys::NoLock as i32);
        });
        rules
    }

    /// # Safety
    /// `expression` must be over the columns of one table.
    unsafe fn new(kind: Kind, expression: *mut pg_sys::Node) -> Self {
        // SAFETY: passed on to the caller; nodeToString returns a C string.
        unsafe {
            let (mut tables, mut users_own) = (ptr::null_mut(), ptr::null_mut());
            let planned = guard(|| {
                expression_planner_with_deps(expression, &raw mut tables, &raw mut users_own)
            });
            Self {
                kind,
                expression: CStr::from_ptr(pg_sys::nodeToString(planned.cast())).to_owned(),
                fails_cleanly: users_own.is_null() && !pg_sys::contain_mutable_functions(planned),
                columns: columns_of(expression, 1),
            }
        }
    }

    /// The place of the column that it computes.
    pub fn generates(&self) -> Option<usize> {
        match self.kind {
            Kind::Generated(place) => Some(place),
            Kind::Check(_) => None,
        }
    }
}

/// Errors are returned as by [`super::input::TypeInput`].
pub struct RowRules {
    rules: Vec<Rule>,
    table: Oid,
    table_name: String,
    isolates: bool,
    prepared: Option<Prepared>,
}

struct Prepared {
    states: Vec<*mut pg_sys::ExprState>,
    context: *mut pg_sys::ExprContext,
    _memory: MemoryContext,
}

impl RowRules {
    pub fn new(table: &Relation, rules: Vec<Rule>, carries_on: bool) -> Self {
        let isolates = carries_on && !rules.iter().all(|rule| rule.fails_cleanly);
        Self {
            rules,
            table: table.oid,
            table_name: table.name.clone(),
            isolates,
            prepared: None,
        }
    }

    pub fn needs_subtransactions(&self) -> bool {
        self.isolates
    }

    /// Computes the generated columns, in the current memory context, and tests the checks.
    pub fn apply(&mut self, row: &mut Row) -> Result<(), Error> {
        let prepared = self.prepared.take().unwrap_or_else(|| self.prepare());
        let broken = isolated(self.isolates, || self.evaluate(&prepared, row))?;
        // What a function has cached is not to be trusted after its error, so only this keeps it.
        self.prepared = Some(prepared);
        broken.map_or(Ok(()), |name| {
            let message = format!(
                "row of \"{}\" violates check constraint \"{name}\"",
                self.table_name
            );
            Err(Error::new(SqlState(*b"23514"), message))
        })
    }

    /// Returns the name of the first check that the row breaks.
    fn evaluate(&self, prepared: &Prepared, row: &mut Row) -> Result<Option<String>, Error> {
        let context = prepared.context;
        // SAFETY: the slot is ours, and as wide as the table's rows. This is ExecEvalExpr().
        unsafe {
            let slot = (*context).ecxt_scantuple;
            row::refill(slot, |own| {
                own.values.copy_from_slice(row.values);
                own.nulls.copy_from_slice(row.nulls);
                true
            });
            (*slot).tts_tableOid = self.table;
            (*context).ecxt_per_tuple_memory = pg_sys::CurrentMemoryContext;
            for (rule, &state) in self.rules.iter().zip(&prepared.states) {
                let (function, mut is_null) = ((*state).evalfunc.unwrap_unchecked(), false);
                let value = try_guard(|| function(state, context, &raw mut is_null))
                    .map_err(|thrown| thrown.to_error())?;
                let value: Option<Datum> = (!is_null).then_some(value);
                match &rule.kind {
                    Kind::Generated(place) => {
                        row.set(*place, value);
                        Row::of_slot(slot).set(*place, value);
                    }
                    Kind::Check(name) if value.is_some_and(|truth| truth.value() as u8 == 0) => {
                        return Ok(Some(name.clone()));
                    }
                    Kind::Check(_) => {}
                }
            }
        }
        Ok(None)
    }

    fn prepare(&self) -> Prepared {
        let memory = MemoryContext::new();
        // SAFETY: the table is locked, and all that is made here lives in `memory`.
        let (states, context) = memory.run(|| unsafe {
            let open = pg_sys::relation_open(self.table, pg_sys::NoLock as i32);
            let descriptor = pg_sys::CreateTupleDescCopy((*open).rd_att);
            pg_sys::relation_close(open, pg_sys::NoLock as i32);
            let context = pg_sys::CreateStandaloneExprContext();
            (*context).ecxt_scantuple =
                pg_sys::MakeSingleTupleTableSlot(descriptor, &raw const pg_sys::TTSOpsVirtual);
            let state = |rule: &Rule| {
                let planned = pg_sys::stringToNode(rule.expression.as_ptr());
                pg_sys::ExecInitExpr(planned.cast(), ptr::null_mut())
            };
            (self.rules.iter().map(state).collect(), context)
        });
        Prepared {
            states,
            context,
            _memory: memory,
        }
    }
}
