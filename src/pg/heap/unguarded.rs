//! The executor's functions that run for each row. Call them under one `guard` for many.

use std::ffi::{c_char, c_int, c_void};

use pgrx::pg_sys::{
    self, CmdType, Datum, EState, ExprState, IndexInfo, ItemPointer, List, Oid, Relation,
    ResultRelInfo, TransitionCaptureState, TupleTableSlot,
};

type Slot = *mut TupleTableSlot;

unsafe extern "C-unwind" {
    pub fn ProcessInterrupts();
    pub fn find_all_inheritors(
        parent: Oid,
        lock: pg_sys::LOCKMODE,
        counts: *mut *mut List,
    ) -> *mut List;
    pub fn get_partition_parent(partition: Oid, even_if_detached: bool) -> Oid;
    pub fn MemoryContextReset(context: pg_sys::MemoryContext);
    pub fn list_free(list: *mut List);
    pub fn slot_getsomeattrs_int(slot: Slot, count: c_int);
    pub fn ExecStoreHeapTuple(tuple: pg_sys::HeapTuple, slot: Slot, owns_tuple: bool) -> Slot;
    pub fn datum_image_eq(one: Datum, other: Datum, by_value: bool, length: c_int) -> bool;
    pub fn FunctionCall2Coll(
        function: *mut pg_sys::FmgrInfo,
        collation: Oid,
        one: Datum,
        other: Datum,
    ) -> Datum;
    pub fn qsort_arg(
        base: *mut c_void,
        count: usize,
        size: usize,
        compare: unsafe extern "C-unwind" fn(*const c_void, *const c_void, *mut c_void) -> c_int,
        argument: *mut c_void,
    );

    pub fn ExecFindPartition(
        modify: *mut pg_sys::ModifyTableState,
        root: *mut ResultRelInfo,
        routing: *mut pg_sys::PartitionTupleRouting,
        row: Slot,
        executor: *mut EState,
    ) -> *mut ResultRelInfo;
    pub fn ExecComputeStoredGenerated(
        table: *mut ResultRelInfo,
        executor: *mut EState,
        row: Slot,
        command: CmdType::Type,
    );
    pub fn ExecWithCheckOptions(
        kind: pg_sys::WCOKind::Type,
        table: *mut ResultRelInfo,
        row: Slot,
        executor: *mut EState,
    );
    pub fn ExecConstraints(table: *mut ResultRelInfo, row: Slot, executor: *mut EState);
    pub fn ExecPartitionCheck(
        table: *mut ResultRelInfo,
        row: Slot,
        executor: *mut EState,
        raises: bool,
    ) -> bool;
    pub fn ExecUpdateLockMode(
        executor: *mut EState,
        table: *mut ResultRelInfo,
    ) -> pg_sys::LockTupleMode::Type;

    pub fn ExecPrepareQual(condition: *mut List, executor: *mut EState) -> *mut ExprState;
    pub fn FormIndexDatum(
        index: *mut IndexInfo,
        row: Slot,
        executor: *mut EState,
        values: *mut Datum,
        nulls: *mut bool,
    );
    pub fn BuildIndexValueDescription(
        index: Relation,
        values: *const Datum,
        nulls: *const bool,
    ) -> *mut c_char;
    pub fn index_insert(
        index: Relation,
        values: *const Datum,
        nulls: *const bool,
        place: ItemPointer,
        table: Relation,
        check: pg_sys::IndexUniqueCheck::Type,
        is_unchanged: bool,
        info: *mut IndexInfo,
    ) -> bool;
    pub fn ExecInsertIndexTuples(
        table: *mut ResultRelInfo,
        row: Slot,
        executor: *mut EState,
        is_update: bool,
        ignores_duplicates: bool,
        conflict: *mut bool,
        arbiters: *mut List,
        #[cfg(not(feature = "pg15"))] only_summarizing: bool,
    ) -> *mut List;
    pub fn ExecCheckIndexConstraints(
        table: *mut ResultRelInfo,
        row: Slot,
        executor: *mut EState,
        conflict: ItemPointer,
        #[cfg(feature = "pg18")] own: ItemPointer,
        arbiters: *mut List,
    ) -> bool;
    pub fn reindex_index(
        #[cfg(any(feature = "pg17", feature = "pg18"))] statement: *const c_void,
        index: Oid,
        skips_checks: bool,
        persistence: c_char,
        options: *mut pg_sys::ReindexParams,
    );

    pub fn ExecBSInsertTriggers(executor: *mut EState, table: *mut ResultRelInfo);
    pub fn ExecBSUpdateTriggers(executor: *mut EState, table: *mut ResultRelInfo);
    pub fn ExecBRInsertTriggers(
        executor: *mut EState,
        table: *mut ResultRelInfo,
        row: Slot,
    ) -> bool;
    pub fn ExecARInsertTriggers(
        executor: *mut EState,
        table: *mut ResultRelInfo,
        row: Slot,
        recheck: *mut List,
        capture: *mut TransitionCaptureState,
    );
    pub fn ExecARUpdateTriggers(
        executor: *mut EState,
        table: *mut ResultRelInfo,
        from: *mut ResultRelInfo,
        to: *mut ResultRelInfo,
        old: ItemPointer,
        foreign: pg_sys::HeapTuple,
        row: Slot,
        recheck: *mut List,
        capture: *mut TransitionCaptureState,
        moves: bool,
    );
    pub fn ExecASInsertTriggers(
        executor: *mut EState,
        table: *mut ResultRelInfo,
        capture: *mut TransitionCaptureState,
    );
    pub fn ExecASUpdateTriggers(
        executor: *mut EState,
        table: *mut ResultRelInfo,
        capture: *mut TransitionCaptureState,
    );
    pub fn AfterTriggerEndQuery(executor: *mut EState);
}

/// # Safety
/// Call it under a guard.
#[inline]
pub unsafe fn check_for_interrupts() {
    // SAFETY: signal handlers set the flag, hence the volatile read.
    unsafe {
        if (&raw const pg_sys::InterruptPending).read_volatile() != 0 {
            ProcessInterrupts();
        }
    }
}

/// Makes the slot's first `count` values readable.
///
/// # Safety
/// The slot must be full. Call it under a guard.
#[inline]
pub unsafe fn deform(slot: Slot, count: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        if ((*slot).tts_nvalid as usize) < count {
            slot_getsomeattrs_int(slot, count as c_int);
        }
    }
}

/// Where the executor evaluates expressions. A [`super::Writer`] has made it.
///
/// # Safety
/// The executor must be running.
#[inline]
pub unsafe fn row_memory(executor: *mut EState) -> pg_sys::MemoryContext {
    // SAFETY: passed on to the caller.
    unsafe { (*(*executor).es_per_tuple_exprcontext).ecxt_per_tuple_memory }
}
