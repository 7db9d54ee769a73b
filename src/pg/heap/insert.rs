//! Runs an `INSERT … SELECT`, in bulk where the target allows that.
//!
//! PostgreSQL analyses, rewrites, plans and starts the statement as any other, so casts, defaults,
//! rules and privileges are its own. Only the step that stores the rows may be replaced.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use pgrx::pg_sys::{self, PlannedStmt, QueryDesc};

use super::bulk::Bulk;
use crate::pg::exec::list;
use crate::pg::exec::statement::{
    pg_analyze_and_rewrite_fixedparams, pg_parse_query, pg_plan_queries,
};
use crate::pg::runtime::error::{debug, guard};
use crate::pg::runtime::text;

unsafe extern "C-unwind" {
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
    fn set_errcontext_domain(domain: *const c_char) -> c_int;
    fn errcontext_msg(format: *const c_char, ...) -> c_int;
}

/// The scan that feeds the statement may call [`Self::settle`] and [`Self::set_context`].
#[derive(Default)]
pub struct Insert {
    running: Cell<Option<Running>>,
    context: RefCell<Option<CString>>,
}

/// A statement that stores each row of its scan before it asks for the next, or buffers it.
#[derive(Clone, Copy)]
struct Running {
    executor: *mut pg_sys::EState,
    bulk: *const Bulk,
}

impl Insert {
    /// `sql` is one `INSERT`.
    pub fn run(&self, sql: &str) {
        let sql = text::to_c(sql);
        let (sql, none) = (sql.as_ptr(), ptr::null_mut());
        // SAFETY: these are the steps of SPI_execute(); after an error the abort undoes them.
        unsafe {
            let statement = list::members(guard(|| pg_parse_query(sql))).next();
            let statement = statement.expect("there is a statement");
            let plans = guard(|| {
                let queries = pg_analyze_and_rewrite_fixedparams(
                    statement,
                    sql,
                    ptr::null(),
                    0,
                    ptr::null_mut(),
                );
                pg_plan_queries(queries, sql, 0, ptr::null_mut())
            });
            // Rules make several statements of one, or none.
            let plans = Vec::from_iter(list::members::<PlannedStmt>(plans));
            for &plan in &plans {
                pg_sys::CommandCounterIncrement();
                pg_sys::PushCopiedSnapshot(pg_sys::GetTransactionSnapshot());
                pg_sys::UpdateActiveSnapshotCommandId();
                if (*plan).utilityStmt.is_null() {
                    self.execute(plan, sql, plans.len() == 1);
                } else {
                    let context = pg_sys::ProcessUtilityContext::PROCESS_UTILITY_QUERY;
                    guard(|| {
                        ProcessUtility(
                            plan,
                            sql,
                            false,
                            context,
                            none,
                            none,
                            pg_sys::None_Receiver,
                            none,
                        )
                    });
                }
                pg_sys::PopActiveSnapshot();
            }
            pg_sys::CommandCounterIncrement();
        }
    }

    /// Stores the rows that wait in a buffer, and returns how many the target has taken so far.
    /// `None` if a rule stands between the scan and the target.
    pub fn settle(&self) -> Option<u64> {
        let Running { executor, bulk } = self.running.get()?;
        // SAFETY: both pointers are live while `running` is set.
        unsafe {
            if let Some(bulk) = bulk.as_ref() {
                guard(|| bulk.flush());
            }
            // A foreign target that takes batches counts its rows only when it sends them.
            let batching = list::members::<pg_sys::ResultRelInfo>(
                (*executor).es_insert_pending_result_relations,
            );
            let waiting: u64 = batching.map(|target| (*target).ri_NumSlots as u64).sum();
            Some((*executor).es_processed + waiting)
        }
    }

    /// A line for the context of any error in storing the rows that come next.
    pub fn set_context(&self, line: Option<&str>) {
        self.context.replace(line.map(text::to_c_lossy));
    }

    /// # Safety
    /// `plan` must be the plan of `sql`, and a snapshot must be active.
    unsafe fn execute(&self, plan: *mut PlannedStmt, sql: *const c_char, is_alone: bool) {
        struct Stop<'a>(&'a Cell<Option<Running>>);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.set(None);
            }
        }
        // SAFETY: the executor's steps in their order; `running` is unset before its pointers die.
        unsafe {
            let (snapshot, receiver) = (pg_sys::GetActiveSnapshot(), pg_sys::None_Receiver);
            let query = pg_sys::CreateQueryDesc(
                plan,
                sql,
                snapshot,
                ptr::null_mut(),
                receiver,
                ptr::null_mut(),
                ptr::null_mut(),
                0,
            );
            guard(|| ExecutorStart(query, 0));
            let modify = direct_insert(query).filter(|_| is_alone);
            let bulk = modify.and_then(|modify| Bulk::new(modify));
            if bulk.is_some() {
                debug("storing the rows in bulk");
            }
            let stop = Stop(&self.running);
            self.running.set(modify.map(|_| Running {
                executor: (*query).estate,
                bulk: bulk.as_ref().map_or(ptr::null(), ptr::from_ref),
            }));
            let mut callback = pg_sys::ErrorContextCallback {
                previous: pg_sys::error_context_stack,
                callback: Some(add_context),
                arg: ptr::from_ref(self).cast_mut().cast(),
            };
            // The guard takes the callback off the stack again.
            guard(|| {
                pg_sys::error_context_stack = &raw mut callback;
                match &bulk {
                    Some(bulk) => bulk.run(),
                    None => ExecutorRun(
                        query,
                        pg_sys::ScanDirection::ForwardScanDirection,
                        0,
                        #[cfg(not(feature = "pg18"))]
                        true,
                    ),
                }
            });
            drop(stop);
            guard(|| {
                ExecutorFinish(query);
                ExecutorEnd(query);
            });
            pg_sys::FreeQueryDesc(query);
        }
    }
}

/// The node that inserts, if it takes its rows straight from a foreign scan.
///
/// # Safety
/// The query must have been started.
unsafe fn direct_insert(query: *mut QueryDesc) -> Option<*mut pg_sys::ModifyTableState> {
    // SAFETY: each node is cast to what its tag says.
    unsafe {
        let top = (*query).planstate;
        let is_direct = (*top).type_ == pg_sys::NodeTag::T_ModifyTableState
            && (*query).operation == pg_sys::CmdType::CMD_INSERT
            && (*(*query).plannedstmt).canSetTag
            && (*(*top).lefttree).type_ == pg_sys::NodeTag::T_ForeignScanState;
        is_direct.then_some(top.cast())
    }
}

unsafe extern "C-unwind" fn add_context(insert: *mut c_void) {
    // SAFETY: the argument is the `Insert` that is running, and the format takes one C string.
    unsafe {
        if let Some(line) = &*(*insert.cast::<Insert>()).context.borrow() {
            set_errcontext_domain(ptr::null());
            errcontext_msg(c"%s".as_ptr(), line.as_ptr());
        }
    }
}
