//! The executor's callbacks for a foreign scan, and what it adds to `EXPLAIN`.

use std::ffi::{CStr, c_int};
use std::ptr;

use pgrx::pg_sys::{self, Oid};

use super::routine::Routine;
use super::scan_slot;
use crate::pg::aggregate::{self, Aggregating};
use crate::pg::catalog::relation::Relation;
use crate::pg::compat;
use crate::pg::exec::list;
use crate::pg::exec::qual::Qual;
use crate::pg::exec::repeats::may_repeat;
use crate::pg::exec::row::{self, Row};
use crate::pg::runtime::error::boundary;
use crate::pg::runtime::{memory, text};

/// Tells apart the queries that are open at one time, and the scans of each. The copy of a scan
/// that rechecks a concurrently updated row has the same one as its original.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueryId {
    executor: usize,
    node: c_int,
}

impl QueryId {
    /// # Safety
    /// `node` must have its plan and its executor.
    unsafe fn of(node: &pg_sys::PlanState) -> Self {
        let mut executor = node.state;
        // SAFETY: a recheck's executor lives within its parent's.
        unsafe {
            while let Some(recheck) = (*executor).es_epq_active.as_ref() {
                executor = recheck.parentestate;
            }
            Self {
                executor: executor.addr(),
                node: (*node.plan).plan_node_id,
            }
        }
    }

    pub fn is_same_query(self, other: Self) -> bool {
        self.executor == other.executor
    }
}

/// What the plan asks of a scan.
pub struct ScanRequest {
    pub query: QueryId,
    pub relation: Relation,

    /// Whose user mapping applies: the owner of a view, or else the current user.
    pub user: Oid,
    /// The places of the columns that the query uses.
    pub used_columns: Vec<usize>,
    pub quals: Vec<Qual>,
    /// No row will be asked for.
    pub is_explain_only: bool,
    /// It may be restarted.
    pub may_repeat: bool,
}

/// It is dropped with the query's memory, also after an error, when `end` is not called.
pub trait ForeignScan {
    fn begin(request: ScanRequest) -> Self;

    /// Parallel plans then run without workers, on versions that do not allow both.
    fn needs_subtransactions(&self) -> bool;

    /// Fills every place of the row, with values that last until the next call; false at the end.
    fn next(&mut self, row: &mut Row) -> bool;

    /// A number for the row that was last filled, which its `ctid` then carries.
    fn serial(&self) -> Option<u64>;

    fn restart(&mut self);

    fn end(&mut self);

    fn explain(&self, output: &Explain);
}

impl Routine {
    pub fn scan<S: Aggregating>(mut self) -> Self {
        self.0.BeginForeignScan = Some(begin::<S>);
        self.0.IterateForeignScan = Some(iterate::<S>);
        self.0.ReScanForeignScan = Some(restart::<S>);
        self.0.EndForeignScan = Some(end::<S>);
        self.0.ExplainForeignScan = Some(explain::<S>);
        self.aggregates::<S>()
    }
}

unsafe extern "C-unwind" fn begin<S: Aggregating>(
    node: *mut pg_sys::ForeignScanState,
    flags: c_int,
) {
    // SAFETY: the executor passes a node with its table open and a plan that `planner` made.
    unsafe {
        boundary(|| {
            let (plan, estate) = (
                (*node).ss.ps.plan.cast::<pg_sys::ForeignScan>(),
                (*node).ss.ps.state,
            );
            scan_slot::install(node);
            if (*plan).scan.scanrelid == 0 {
                return aggregate::begin::<S>(node);
            }

            let scan = S::begin(ScanRequest {
                query: QueryId::of(&(*node).ss.ps),

                relation: Relation::describe((*node).ss.ss_currentRelation),
                user: compat::scan_user(node),
                used_columns: list::integers((*plan).fdw_private)
                    .map(|index| index as usize)
                    .collect(),
                quals: Qual::of_scan(node),
                may_repeat: may_repeat(&(*node).ss.ps),
                is_explain_only: flags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as c_int != 0,
            });
            if scan.needs_subtransactions() && !compat::PARALLEL_SUBTRANSACTIONS {
                (*(*estate).es_plannedstmt).parallelModeNeeded = false;
            }
            (*node).fdw_state = memory::attach((*estate).es_query_cxt, scan).cast();
        });
    }
}

/// # Safety
/// `begin` must have run for `node`, with the same `S`.
pub(in crate::pg) unsafe fn state<'a, S>(node: *mut pg_sys::ForeignScanState) -> &'a mut S {
    // SAFETY: the executor calls one callback of a node at a time.
    unsafe { &mut *(*node).fdw_state.cast() }
}

unsafe extern "C-unwind" fn iterate<S: ForeignScan>(
    node: *mut pg_sys::ForeignScanState,
) -> *mut pg_sys::TupleTableSlot {
    // SAFETY: the executor has called `begin`, and the slot is the node's own.
    unsafe {
        let slot = (*node).ss.ss_ScanTupleSlot;
        boundary(|| row::refill(slot, |row| state::<S>(node).next(row)));
        if let Some(serial) = state::<S>(node).serial() {
            pgrx::itemptr::item_pointer_set_all(
                &mut (*slot).tts_tid,
                (serial >> 16) as u32,
                serial as u16,
            );
        }
        slot
    }
}

pub(in crate::pg) fn serial_of(ctid: pg_sys::ItemPointerData) -> u64 {
    let (high, low) = pgrx::itemptr::item_pointer_get_both(ctid);
    u64::from(high) << 16 | u64::from(low)
}

unsafe extern "C-unwind" fn restart<S: ForeignScan>(node: *mut pg_sys::ForeignScanState) {
    // SAFETY: the executor has called `begin`.
    unsafe { boundary(|| state::<S>(node).restart()) }
}

unsafe extern "C-unwind" fn end<S: ForeignScan>(node: *mut pg_sys::ForeignScanState) {
    // SAFETY: the executor has called `begin`.
    unsafe { boundary(|| state::<S>(node).end()) }
}

unsafe extern "C-unwind" fn explain<S: ForeignScan>(
    node: *mut pg_sys::ForeignScanState,
    output: *mut pg_sys::ExplainState,
) {
    // SAFETY: the executor has called `begin`.
    unsafe { boundary(|| state::<S>(node).explain(&Explain(output))) }
}

/// The lines of one node in the output of `EXPLAIN`.
pub struct Explain(pub(in crate::pg) *mut pg_sys::ExplainState);

impl Explain {
    pub fn is_analyze(&self) -> bool {
        // SAFETY: the state outlives the callback.
        unsafe { (*self.0).analyze }
    }

    pub fn text(&self, label: &CStr, value: &str) {
        let value = text::to_c_lossy(value);
        // SAFETY: both texts are C strings, and are copied.
        unsafe { pg_sys::ExplainPropertyText(label.as_ptr(), value.as_ptr(), self.0) };
    }

    pub fn number(&self, label: &CStr, value: u64) {
        // SAFETY: the label is a C string, and the unit is optional.
        unsafe { pg_sys::ExplainPropertyUInteger(label.as_ptr(), ptr::null(), value, self.0) };
    }
}
