//! Stores the rows of a started `INSERT` a few pages at a time, as `COPY FROM` does.
//!
//! ```text
//! scan ─► generated columns ─► constraints ─► tuple ─► buffer ─► heap ─► indexes ─► AFTER triggers
//! ```
//!
//! [`Bulk::run`] and [`Bulk::flush`] are written as C is: they own nothing, and call PostgreSQL
//! unguarded, so the whole loop costs one `sigsetjmp`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use pgrx::pg_sys::{
    self, BulkInsertState, EState, List, MemoryContext, ModifyTableState, ResultRelInfo,
    TransitionCaptureState, TupleTableSlot,
};

use super::tuple::Former;
use crate::pg::compat;
use crate::pg::exec::list;
use crate::pg::runtime::memory::{self, run_in};

const MAX_ROWS: usize = 1000;
/// The buffered tuples are still in the core's cache when they are copied to their pages.
const MAX_BYTES: usize = 128 << 10;

unsafe extern "C-unwind" {
    fn ProcessInterrupts();
    fn MemoryContextReset(context: MemoryContext);
    fn slot_getsomeattrs_int(slot: *mut TupleTableSlot, count: c_int);
    fn ExecOpenIndices(target: *mut ResultRelInfo, is_speculative: bool);
    fn ExecComputeStoredGenerated(
        target: *mut ResultRelInfo,
        executor: *mut EState,
        slot: *mut TupleTableSlot,
        command: pg_sys::CmdType::Type,
    );
    fn ExecConstraints(
        target: *mut ResultRelInfo,
        slot: *mut TupleTableSlot,
        executor: *mut EState,
    );
    fn ExecPartitionCheck(
        target: *mut ResultRelInfo,
        slot: *mut TupleTableSlot,
        executor: *mut EState,
        raises: bool,
    ) -> bool;
    fn ExecStoreHeapTuple(
        tuple: pg_sys::HeapTuple,
        slot: *mut TupleTableSlot,
        owns_tuple: bool,
    ) -> *mut TupleTableSlot;
    fn ExecInsertIndexTuples(
        target: *mut ResultRelInfo,
        slot: *mut TupleTableSlot,
        executor: *mut EState,
        is_update: bool,
        ignores_duplicates: bool,
        conflict: *mut bool,
        arbiters: *mut List,
        #[cfg(not(feature = "pg15"))] only_summarizing: bool,
    ) -> *mut List;
    fn ExecBSInsertTriggers(executor: *mut EState, target: *mut ResultRelInfo);
    fn ExecASInsertTriggers(
        executor: *mut EState,
        target: *mut ResultRelInfo,
        capture: *mut TransitionCaptureState,
    );
    fn ExecARInsertTriggers(
        executor: *mut EState,
        target: *mut ResultRelInfo,
        slot: *mut TupleTableSlot,
        recheck: *mut List,
        capture: *mut TransitionCaptureState,
    );
    fn FreeBulkInsertState(state: BulkInsertState);
    fn list_free(list: *mut List);
}

/// What its pointers point to lives in the query's memory.
pub struct Bulk {
    modify: *mut ModifyTableState,
    executor: *mut EState,
    target: *mut ResultRelInfo,
    state: BulkInsertState,
    former: *const Former,
    /// Holds a row while it is checked, unless the scan's own slot can.
    candidate: *mut TupleTableSlot,
    /// [`MAX_ROWS`] slots, of which the first `rows` are full.
    slots: *mut *mut TupleTableSlot,
    rows: Cell<usize>,
    bytes: Cell<usize>,
    /// Holds the buffered tuples.
    tuples: MemoryContext,
}

impl Bulk {
    /// `None` if anything could tell that a row is not yet in the table when the next is made.
    ///
    /// # Safety
    /// `modify` must be the started node of an `INSERT`, and outlive the result.
    pub unsafe fn new(modify: *mut ModifyTableState) -> Option<Self> {
        // SAFETY: the node has one open target; all allocations go to the query's memory.
        unsafe {
            let (executor, target) = ((*modify).ps.state, (*modify).resultRelInfo);
            let memory = (*executor).es_query_cxt;
            run_in(memory, || {
                if !allows_bulk(modify) {
                    return None;
                }
                // A copy is not reference-counted, so a thousand slots cost no resource owner.
                let descriptor =
                    pg_sys::CreateTupleDescCopyConstr((*(*target).ri_RelationDesc).rd_att);
                let slots = pg_sys::palloc(MAX_ROWS * size_of::<*mut c_void>()).cast();
                for slot in slice::from_raw_parts_mut(slots, MAX_ROWS) {
                    *slot =
                        pg_sys::MakeTupleTableSlot(descriptor, &raw const pg_sys::TTSOpsHeapTuple);
                }
                if (*executor).es_per_tuple_exprcontext.is_null() {
                    pg_sys::MakePerTupleExprContext(executor);
                }
                let block = 2 * MAX_BYTES;
                Some(Self {
                    modify,
                    executor,
                    target,
                    state: pg_sys::GetBulkInsertState(),
                    former: memory::attach(memory, Former::new(descriptor)),
                    candidate: pg_sys::MakeTupleTableSlot(
                        descriptor,
                        &raw const pg_sys::TTSOpsVirtual,
                    ),
                    slots,
                    rows: Cell::new(0),
                    bytes: Cell::new(0),
                    tuples: pg_sys::AllocSetContextCreateInternal(
                        memory,
                        c"bucket_fdw load".as_ptr(),
                        block,
                        block,
                        block,
                    ),
                })
            })
        }
    }

    /// Takes the place of `ExecutorRun`.
    ///
    /// # Safety
    /// Call it once, through a guard.
    pub unsafe fn run(&self) {
        let Self {
            modify,
            executor,
            target,
            ..
        } = *self;
        // SAFETY: this follows ExecModifyTable() and CopyFrom(). The scan's row has the target's
        // columns, and lasts until the next is asked for.
        unsafe {
            let caller_memory = pg_sys::CurrentMemoryContext;
            pg_sys::CurrentMemoryContext = (*executor).es_query_cxt;
            (*executor).es_direction = pg_sys::ScanDirection::ForwardScanDirection;
            let (relation, scan) = ((*target).ri_RelationDesc, (*modify).ps.lefttree);
            if (*(*relation).rd_rel).relhasindex && (*target).ri_IndexRelationDescs.is_null() {
                ExecOpenIndices(target, false);
            }
            let width = (*(*relation).rd_att).natts;
            let needs_executor = has_expressions(relation);
            ExecBSInsertTriggers(executor, target);
            loop {
                if (&raw const pg_sys::InterruptPending).read_volatile() != 0 {
                    ProcessInterrupts();
                }
                let mut row = (*scan).ExecProcNode.unwrap_unchecked()(scan);
                if row.is_null() || (*row).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 != 0 {
                    break;
                }
                if c_int::from((*row).tts_nvalid) < width {
                    slot_getsomeattrs_int(row, width);
                }
                if needs_executor || (*self.former).lacks_required_value(row) {
                    row = self.check(row);
                }
                self.buffer(row);
            }
            self.flush();
            FreeBulkInsertState(self.state);
            ExecASInsertTriggers(executor, target, (*modify).mt_transition_capture);
            pg_sys::CurrentMemoryContext = caller_memory;
        }
    }

    /// Computes the generated columns and tests the constraints, in a slot that it returns.
    unsafe fn check(&self, row: *mut TupleTableSlot) -> *mut TupleTableSlot {
        let Self {
            executor,
            target,
            candidate,
            ..
        } = *self;
        // SAFETY: both slots have the target's columns, and the candidate is virtual.
        unsafe {
            MemoryContextReset(self.row_memory());
            let relation = (*target).ri_RelationDesc;
            let width = (*(*relation).rd_att).natts as usize;
            (*(*candidate).tts_ops).clear.unwrap_unchecked()(candidate);
            ptr::copy_nonoverlapping((*row).tts_values, (*candidate).tts_values, width);
            ptr::copy_nonoverlapping((*row).tts_isnull, (*candidate).tts_isnull, width);
            (*candidate).tts_nvalid = width as i16;
            (*candidate).tts_flags &= !(pg_sys::TTS_FLAG_EMPTY as u16);
            (*candidate).tts_tableOid = (*relation).rd_id;
            if let Some(constraints) = (*(*relation).rd_att).constr.as_ref() {
                if constraints.has_generated_stored {
                    ExecComputeStoredGenerated(
                        target,
                        executor,
                        candidate,
                        pg_sys::CmdType::CMD_INSERT,
                    );
                }
                ExecConstraints(target, candidate, executor);
            }
            if (*(*relation).rd_rel).relispartition {
                ExecPartitionCheck(target, candidate, executor, true);
            }
        }
        candidate
    }

    #[inline]
    unsafe fn buffer(&self, row: *mut TupleTableSlot) {
        // SAFETY: a flush leaves room for a row. The slot believes that it owns the tuple, so it
        // makes no copy; `flush` takes that back before the slot could free it.
        unsafe {
            let tuple = (*self.former).form(row, self.tuples);
            ExecStoreHeapTuple(tuple, *self.slots.add(self.rows.get()), true);
            self.rows.set(self.rows.get() + 1);
            self.bytes.set(self.bytes.get() + (*tuple).t_len as usize);
            if self.rows.get() == MAX_ROWS || self.bytes.get() >= MAX_BYTES {
                self.flush();
            }
        }
    }

    /// Stores the buffered rows.
    ///
    /// # Safety
    /// Call it only during [`Self::run`], under a guard.
    pub unsafe fn flush(&self) {
        let Self {
            modify,
            executor,
            target,
            ..
        } = *self;
        let count = self.rows.replace(0);
        if count == 0 {
            return;
        }
        // SAFETY: this follows CopyMultiInsertBufferFlush(); the first `count` slots are full.
        unsafe {
            let caller_memory = pg_sys::CurrentMemoryContext;
            let relation = (*target).ri_RelationDesc;
            // What storing leaves behind goes with the tuples.
            pg_sys::CurrentMemoryContext = self.tuples;
            let multi_insert = (*(*relation).rd_tableam).multi_insert.unwrap_unchecked();
            multi_insert(
                relation,
                self.slots,
                count as c_int,
                (*executor).es_output_cid,
                0,
                self.state,
            );
            pg_sys::CurrentMemoryContext = (*executor).es_query_cxt;
            let has_followers = (*target).ri_NumIndices > 0 || !(*target).ri_TrigDesc.is_null();
            for &slot in slice::from_raw_parts(self.slots, count) {
                if has_followers {
                    MemoryContextReset(self.row_memory());
                    let recheck = self.index(slot);
                    ExecARInsertTriggers(
                        executor,
                        target,
                        slot,
                        recheck,
                        (*modify).mt_transition_capture,
                    );
                    if !recheck.is_null() {
                        list_free(recheck);
                    }
                }
                (*slot).tts_flags &= !(pg_sys::TTS_FLAG_SHOULDFREE as u16);
            }
            (*executor).es_processed += count as u64;
            self.bytes.set(0);
            MemoryContextReset(self.tuples);
            (*self.former).forget_space();
            pg_sys::CurrentMemoryContext = caller_memory;
        }
    }

    /// Returns the deferred unique indexes that must look at the row again.
    unsafe fn index(&self, slot: *mut TupleTableSlot) -> *mut List {
        // SAFETY: the slot holds a stored row, and the indexes are open.
        unsafe {
            if (*self.target).ri_NumIndices == 0 {
                return ptr::null_mut();
            }
            ExecInsertIndexTuples(
                self.target,
                slot,
                self.executor,
                false,
                false,
                ptr::null_mut(),
                ptr::null_mut(),
                #[cfg(not(feature = "pg15"))]
                false,
            )
        }
    }

    unsafe fn row_memory(&self) -> MemoryContext {
        // SAFETY: `new` has made the context.
        unsafe { (*(*self.executor).es_per_tuple_exprcontext).ecxt_per_tuple_memory }
    }
}

/// Whether a row needs more than a look at its `NOT NULL` columns.
unsafe fn has_expressions(relation: pg_sys::Relation) -> bool {
    // SAFETY: the relation is open.
    unsafe {
        let descriptor = (*relation).rd_att;
        let is_generated = |column: &pg_sys::FormData_pg_attribute| column.attgenerated != 0;
        (*(*relation).rd_rel).relispartition
            || (*descriptor)
                .constr
                .as_ref()
                .is_some_and(|all| all.num_check > 0)
            || compat::attributes(descriptor).iter().any(is_generated)
    }
}

/// A volatile function sees the statement's earlier rows, and so does a `BEFORE` trigger.
unsafe fn allows_bulk(modify: *mut ModifyTableState) -> bool {
    // SAFETY: the node is started, so its plan, target and scan are complete.
    unsafe {
        let plan = (*modify).ps.plan.cast::<pg_sys::ModifyTable>();
        let (target, scan) = ((*modify).resultRelInfo, (*(*modify).ps.lefttree).plan);
        let relation = (*target).ri_RelationDesc;
        let descriptor = (*relation).rd_att;
        let is_volatile =
            |node: *mut c_void| pg_sys::contain_volatile_functions_not_nextval(node.cast());
        let checks = (*descriptor)
            .constr
            .as_ref()
            .filter(|all| all.num_check > 0);
        let checks = checks.map_or(&[][..], |all| {
            slice::from_raw_parts(all.check, all.num_check.into())
        });
        (*(*relation).rd_rel).relkind as u8 == pg_sys::RELKIND_RELATION
            && (*relation).rd_tableam == pg_sys::GetHeapamTableAmRoutine()
            && (*plan).onConflictAction == pg_sys::OnConflictAction::ONCONFLICT_NONE
            && (*plan).returningLists.is_null()
            && (*target).ri_WithCheckOptions.is_null()
            && !(*target)
                .ri_TrigDesc
                .as_ref()
                .is_some_and(|triggers| triggers.trig_insert_before_row)
            && (*(*modify).ps.state).es_subplanstates.is_null()
            && list::members::<c_void>((*scan).targetlist).count() == (*descriptor).natts as usize
            && !is_volatile((*scan).targetlist.cast())
            && !is_volatile((*scan).qual.cast())
            && !checks
                .iter()
                .any(|check| is_volatile(pg_sys::stringToNode(check.ccbin)))
    }
}
