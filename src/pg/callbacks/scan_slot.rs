//! The slot that a scan fills: a virtual one that makes its heap tuples quickly.
//!
//! The slot that a foreign scan is given forms a tuple of its own before it lets one be copied,
//! which would cost `INSERT … SELECT` a second copy of every row.

use std::sync::LazyLock;

use pgrx::pg_sys::{self, HeapTuple, TupleTableSlot, TupleTableSlotOps};

use crate::pg::heap::tuple::Former;
use crate::pg::runtime::memory;

#[repr(C)]
struct ScanSlot {
    base: pg_sys::VirtualTupleTableSlot,
    /// Null in a slot of this kind that another node has made.
    former: *const Former,
}

static KIND: LazyLock<TupleTableSlotOps> = LazyLock::new(|| TupleTableSlotOps {
    base_slot_size: size_of::<ScanSlot>(),
    copy_heap_tuple: Some(copy_heap_tuple),
    // SAFETY: the table is a constant.
    ..unsafe { pg_sys::TTSOpsVirtual }
});

/// Gives the node a new slot in place of its own.
///
/// # Safety
/// `node` must be a scan that is being initialised, so that no node above has seen its slot.
pub unsafe fn install(node: *mut pg_sys::ForeignScanState) {
    // SAFETY: the node has declared its kind of slot not fixed, so no expression relies on it.
    // The slot and its former both live as long as the query's memory.
    unsafe {
        let scan = &mut (*node).ss;
        let (executor, descriptor) = (scan.ps.state, (*scan.ss_ScanTupleSlot).tts_tupleDescriptor);
        let slot = pg_sys::ExecInitExtraTupleSlot(executor, descriptor, &*KIND);
        (*slot.cast::<ScanSlot>()).former =
            memory::attach((*executor).es_query_cxt, Former::new(descriptor));
        scan.ss_ScanTupleSlot = slot;
        // What the nodes above make their own slots of.
        scan.ps.scanops = &raw const pg_sys::TTSOpsVirtual;
        if scan.ps.ps_ProjInfo.is_null() {
            scan.ps.resultops = scan.ps.scanops;
        }
    }
}

/// It owns nothing, so PostgreSQL's errors may jump over it.
unsafe extern "C-unwind" fn copy_heap_tuple(slot: *mut TupleTableSlot) -> HeapTuple {
    // SAFETY: the slot is of this kind, and full.
    unsafe {
        match (*slot.cast::<ScanSlot>()).former.as_ref() {
            Some(former) => former.form_alone(slot),
            None => pg_sys::TTSOpsVirtual.copy_heap_tuple.unwrap_unchecked()(slot),
        }
    }
}
