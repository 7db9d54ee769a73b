//! Plans a statement once, and runs it any number of times or step by step, over rows of our own.
//!
//! All of it lives in the current memory context, as [`scratch`] provides one. Nothing here has a
//! destructor: after an error the abort undoes what is open.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use pgrx::pg_sys::{
    self, List, Oid, PlannedStmt, Query, QueryDesc, QueryEnvironment, TupleTableSlot,
};

use super::list;
use super::row::Row;
use super::statement::{pg_parse_query, pg_plan_queries};
use crate::pg::catalog::relation::Attribute;
use crate::pg::runtime::datum::{self, FromSql, Typed};
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::{MemoryContext, run_in};
use crate::pg::runtime::text;

unsafe extern "C-unwind" {
    fn parse_analyze_fixedparams(
        statement: *mut pg_sys::RawStmt,
        sql: *const c_char,
        types: *const Oid,
        count: c_int,
        environment: *mut QueryEnvironment,
    ) -> *mut Query;
    fn pg_rewrite_query(query: *mut Query) -> *mut List;

    fn ProcessUtility(
        plan: *mut PlannedStmt,
        sql: *const c_char,
        is_read_only_tree: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        parameters: *mut c_void,
        environment: *mut c_void,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut c_void,
    );
    fn ExecutorStart(query: *mut QueryDesc, flags: c_int);
    fn ExecutorRun(
        query: *mut QueryDesc,
        direction: pg_sys::ScanDirection::Type,
        count: u64,
        #[cfg(not(feature = "pg18"))] execute_once: bool,
    );
    fn ExecutorFinish(query: *mut QueryDesc);
    fn ExecutorEnd(query: *mut QueryDesc);
    fn MemoryContextReset(context: pg_sys::MemoryContext);
    fn slot_getsomeattrs_int(slot: *mut TupleTableSlot, count: c_int);
    fn tuplestore_putvalues(
        store: *mut pg_sys::Tuplestorestate,
        descriptor: pg_sys::TupleDesc,
        values: *const pg_sys::Datum,
        nulls: *const bool,
    );
}

/// Runs `body` in a memory context that ends with it, or after an error with the subtransaction.
pub fn scratch<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: the context is deleted only after `body` has left it.
    unsafe {
        let memory = pg_sys::AllocSetContextCreateInternal(
            pg_sys::CurTransactionContext,
            c"bucket_fdw load".as_ptr(),
            pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
        );
        let result = run_in(memory, body);
        pg_sys::MemoryContextDelete(memory);
        result
    }
}

/// A column of rows that are in no table.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub type_oid: Oid,
    pub typmod: i32,
    pub collation: Oid,
}

impl Field {
    pub fn of_type(name: &str, type_oid: Oid) -> Self {
        // SAFETY: a catalog lookup by value.
        let collation = unsafe { pg_sys::get_typcollation(type_oid) };
        Self {
            name: name.to_owned(),
            type_oid,
            typmod: -1,
            collation,
        }
    }

    pub fn of(column: &Attribute) -> Self {
        Self {
            name: column.column.name.clone(),
            type_oid: column.type_oid,
            typmod: column.typmod,
            collation: column.collation,
        }
    }

    pub fn named(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..*self
        }
    }

    pub fn bigint(name: &str) -> Self {
        Self::of_type(name, pg_sys::INT8OID)
    }

    pub fn oid(name: &str) -> Self {
        Self::of_type(name, pg_sys::OIDOID)
    }

    pub fn tid(name: &str) -> Self {
        Self::of_type(name, pg_sys::TIDOID)
    }
}

pub(in crate::pg) fn descriptor(fields: &[Field]) -> pg_sys::TupleDesc {
    // SAFETY: each of the descriptor's attributes is filled.
    unsafe {
        let descriptor = pg_sys::CreateTemplateTupleDesc(fields.len() as c_int);
        for (number, field) in (1..).zip(fields) {
            let name = text::to_c(&field.name);
            pg_sys::TupleDescInitEntry(
                descriptor,
                number,
                name.as_ptr(),
                field.type_oid,
                field.typmod,
                0,
            );
            pg_sys::TupleDescInitEntryCollation(descriptor, number, field.collation);
        }
        descriptor
    }
}

/// Rows that a statement reads under the name `given`. They spill to disk beyond `work_mem`.
#[derive(Clone, Copy)]
pub struct Given {
    environment: *mut QueryEnvironment,
    relation: pg_sys::EphemeralNamedRelation,
}

impl Given {
    pub fn new(fields: &[Field]) -> Self {
        // SAFETY: the record is filled before it is registered.
        unsafe {
            let environment = pg_sys::create_queryEnv();
            let relation: pg_sys::EphemeralNamedRelation =
                pg_sys::palloc0(size_of::<pg_sys::EphemeralNamedRelationData>()).cast();
            (*relation).md.name = c"given".as_ptr().cast_mut();
            (*relation).md.tupdesc = descriptor(fields);
            (*relation).md.enrtuples = 1.0;
            // For a statement that is started and never run.
            (*relation).reldata = pg_sys::tuplestore_begin_heap(false, false, 64).cast();
            pg_sys::register_ENR(environment, relation);
            Self {
                environment,
                relation,
            }
        }
    }

    /// For the statements that are planned from now on.
    pub fn expect_rows(&self, count: usize) {
        // SAFETY: the record is ours.
        unsafe { (*self.relation).md.enrtuples = count as f64 };
    }

    /// Gives `body` an empty store, as each run of a statement leaves a little in one.
    pub fn with<T>(&self, body: impl FnOnce(&Filling) -> T) -> T {
        struct Restore(pg_sys::EphemeralNamedRelation, *mut c_void);
        impl Drop for Restore {
            fn drop(&mut self) {
                // SAFETY: the record outlives the call.
                unsafe { (*self.0).reldata = self.1 };
            }
        }
        // SAFETY: the store is known to statements only while it lives.
        scratch(|| unsafe {
            let store = pg_sys::tuplestore_begin_heap(false, false, pg_sys::work_mem);
            let _restore = Restore(
                self.relation,
                (&raw mut (*self.relation).reldata).replace(store.cast()),
            );
            let result = body(&Filling {
                store,
                descriptor: (*self.relation).md.tupdesc,
            });

            pg_sys::tuplestore_end(store);
            result
        })
    }
}

pub struct Filling {
    store: *mut pg_sys::Tuplestorestate,
    descriptor: pg_sys::TupleDesc,
}

impl Filling {
    /// The row has a value of each field's type, and perhaps more.
    pub fn push(&self, row: &Row) {
        // SAFETY: the store copies as many values as the descriptor has.
        unsafe {
            assert!(row.values.len() >= (*self.descriptor).natts as usize);
            guard(|| {
                tuplestore_putvalues(
                    self.store,
                    self.descriptor,
                    row.values.as_ptr(),
                    row.nulls.as_ptr(),
                )
            });
        }
    }

    /// A statement that is reading it goes on with the rows that are pushed next.
    pub fn clear(&self) {
        // SAFETY: the store is live.
        unsafe { pg_sys::tuplestore_clear(self.store) };
    }
}

/// One SQL statement, with rules and views applied: so any number of plans.
pub struct Statement {
    sql: *const c_char,
    environment: *mut QueryEnvironment,
    pub(in crate::pg) plans: Vec<*mut PlannedStmt>,
}

impl Statement {
    pub fn plan(sql: &str, given: Option<Given>) -> Self {
        Self::plan_edited(sql, given, |_| {})
    }

    /// `edit` gets each query after rules and views, and before the planner.
    pub(in crate::pg) fn plan_edited(
        sql: &str,
        given: Option<Given>,
        edit: impl FnMut(*mut Query),
    ) -> Self {
        let environment = given.map_or(ptr::null_mut(), |given| given.environment);
        // SAFETY: these are the steps of SPI_prepare().
        unsafe {
            let sql = pg_sys::pstrdup(text::to_c(sql).as_ptr());
            let statement = list::members(guard(|| pg_parse_query(sql))).next();
            let statement = statement.expect("there is a statement");
            let queries = guard(|| {
                pg_rewrite_query(parse_analyze_fixedparams(
                    statement,
                    sql,
                    ptr::null(),
                    0,
                    environment,
                ))
            });
            list::members(queries).for_each(edit);
            let plans = guard(|| pg_plan_queries(queries, sql, 0, ptr::null_mut()));
            Self {
                sql,
                environment,
                plans: list::members(plans).collect(),
            }
        }
    }

    /// Fails as running it would, if the current user may not. Runs nothing.
    pub fn check_privileges(&self) {
        // SAFETY: the plans are whole.
        let queries = self
            .plans
            .iter()
            .filter(|&&plan| unsafe { (*plan).utilityStmt.is_null() });
        for &plan in queries {
            self.start(plan, pg_sys::EXEC_FLAG_EXPLAIN_ONLY).end();
        }
    }

    /// Returns the number of rows that the statement handled.
    pub fn execute(&self) -> u64 {
        let mut handled = 0;
        for &plan in &self.plans {
            // SAFETY: these are the steps of SPI_execute_plan().
            unsafe {
                if (*plan).utilityStmt.is_null() {
                    let count = self.start(plan, 0).run();
                    handled = if (*plan).canSetTag { count } else { handled };
                    continue;
                }
                let (context, none) = (
                    pg_sys::ProcessUtilityContext::PROCESS_UTILITY_QUERY,
                    ptr::null_mut(),
                );
                guard(|| {
                    ProcessUtility(
                        plan,
                        self.sql,
                        true,
                        context,
                        none,
                        none,
                        pg_sys::None_Receiver,
                        none,
                    )
                });
            }
        }
        handled
    }

    /// Whether a `SELECT` has a row, by all that is committed, whatever the isolation level.
    pub fn finds_committed(&self) -> bool {
        // SAFETY: the statement only reads, so any snapshot will do.
        let mut running =
            self.start_under(unsafe { pg_sys::GetLatestSnapshot() }, self.plans[0], 0);
        let is_found = running.next().is_some();
        running.finish();
        is_found
    }

    /// Runs a `SELECT`, and hands over each row as it comes.
    pub fn query(&self, mut each: impl FnMut(&Row)) {
        let mut running = self.start(self.plans[0], 0);
        while let Some(row) = running.next() {
            each(&row);
        }
        running.finish();
    }

    /// Like [`Self::query`], for rows whose values are to be converted.
    pub fn read(&self, mut each: impl FnMut(&Values)) {
        // SAFETY: the plan gives rows of this list.
        let types = unsafe {
            list::members::<pg_sys::TargetEntry>((*(*self.plans[0]).planTree).targetlist)
                .map(|entry| pg_sys::exprType((*entry).expr.cast()))
        };
        let (types, mut memory) = (Vec::from_iter(types), MemoryContext::new());
        self.query(|row| {
            memory.run(|| each(&Values { row, types: &types }));
            memory.reset();
        });
    }

    /// With a new snapshot, which is the active one until it ends.
    pub(in crate::pg) fn start(&self, plan: *mut PlannedStmt, flags: u32) -> Running {
        // SAFETY: a transaction is running.
        self.start_under(unsafe { pg_sys::GetTransactionSnapshot() }, plan, flags)
    }

    fn start_under(
        &self,
        snapshot: pg_sys::Snapshot,
        plan: *mut PlannedStmt,
        flags: u32,
    ) -> Running {
        // SAFETY: the plan is this statement's, and `Running` pops the snapshot.
        unsafe {
            pg_sys::PushCopiedSnapshot(snapshot);
            pg_sys::CommandCounterIncrement();
            pg_sys::UpdateActiveSnapshotCommandId();
            let (snapshot, none) = (pg_sys::GetActiveSnapshot(), ptr::null_mut());
            let query = pg_sys::CreateQueryDesc(
                plan,
                self.sql,
                snapshot,
                none,
                pg_sys::None_Receiver,
                ptr::null_mut(),
                self.environment,
                0,
            );
            guard(|| ExecutorStart(query, flags as c_int));
            Running(query)
        }
    }
}

pub struct Values<'a> {
    row: &'a Row<'a>,
    types: &'a [Oid],
}

impl Values<'_> {
    /// The column at `index`, from 0. `None` is NULL.
    pub fn get<T: FromSql>(&self, index: usize) -> Option<T> {
        // SAFETY: the value has that type.
        Some(datum::read(unsafe {
            Typed::new(self.types[index], self.row.get(index)?)
        }))
    }
}

/// A plan that has been started. Those that are open at one time end in the opposite order.
pub(in crate::pg) struct Running(*mut QueryDesc);

impl Running {
    pub fn executor(&self) -> *mut pg_sys::EState {
        // SAFETY: the query has been started.
        unsafe { (*self.0).estate }
    }

    pub fn top(&self) -> *mut pg_sys::PlanState {
        // SAFETY: the query has been started.
        unsafe { (*self.0).planstate }
    }

    /// The row lasts until the next call.
    #[inline]
    pub fn next(&mut self) -> Option<Row<'_>> {
        let (executor, top) = (self.executor(), self.top());
        // SAFETY: this follows ExecutePlan().
        unsafe {
            let slot = run_in((*executor).es_query_cxt, || {
                guard(|| {
                    if let Some(context) = (*executor).es_per_tuple_exprcontext.as_ref() {
                        MemoryContextReset(context.ecxt_per_tuple_memory);
                    }
                    let slot = (*top).ExecProcNode.unwrap_unchecked()(top);
                    let slot = slot
                        .as_mut()
                        .filter(|slot| slot.tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0)?;
                    let width = (*slot.tts_tupleDescriptor).natts;
                    if c_int::from(slot.tts_nvalid) < width {
                        slot_getsomeattrs_int(slot, width);
                    }
                    Some(slot)
                })
            })?;
            Some(Row::of_slot(slot))
        }
    }

    /// Runs it to its end, and returns the number of rows that it handled.
    pub fn run(self) -> u64 {
        let forward = pg_sys::ScanDirection::ForwardScanDirection;
        // SAFETY: the query has been started, and is run once.
        let handled = unsafe {
            guard(|| {
                ExecutorRun(
                    self.0,
                    forward,
                    0,
                    #[cfg(not(feature = "pg18"))]
                    true,
                )
            });
            (*self.executor()).es_processed
        };
        self.finish();
        handled
    }

    /// Fires the `AFTER` triggers, unless it was started to skip them.
    pub fn finish(self) {
        // SAFETY: the query has been started.
        unsafe { guard(|| ExecutorFinish(self.0)) };
        self.end();
    }

    fn end(self) {
        // SAFETY: the executor's last steps, in their order.
        unsafe {
            guard(|| ExecutorEnd(self.0));
            pg_sys::FreeQueryDesc(self.0);
            pg_sys::PopActiveSnapshot();
            pg_sys::CommandCounterIncrement();
        }
    }
}
