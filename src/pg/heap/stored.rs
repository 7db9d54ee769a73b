//! The place of a row's version, and whether that is still its last.

use std::ptr;

use pgrx::pg_sys::{self, Datum, ItemPointerData, Oid};

use crate::pg::exec::row::Row;
use crate::pg::runtime::error::guard;

/// Where a version of a row is.
#[derive(Clone, Copy)]
pub struct Stored {
    pub(super) table: Oid,
    pub(super) place: ItemPointerData,
}

/// A moment between two statements of this transaction.
#[derive(Clone, Copy)]
pub struct Command(pg_sys::CommandId);

impl Command {
    pub fn now() -> Self {
        // SAFETY: both work on the transaction's own counter.
        unsafe {
            pg_sys::CommandCounterIncrement();
            Self(pg_sys::GetCurrentCommandId(false))
        }
    }
}

impl Stored {
    /// Of a query's `tableoid` and `ctid`, at `first` and after it.
    pub fn in_row(row: &Row, first: usize) -> Self {
        Self {
            table: Oid::from_u32(row.values[first].value() as u32),
            // SAFETY: a ctid is passed by reference.
            place: unsafe { *row.values[first + 1].cast_mut_ptr() },
        }
    }

    /// The values last as long as this.
    pub fn values(&self) -> [Datum; 2] {
        [self.table.into(), ptr::from_ref(&self.place).into()]
    }

    pub fn pack(self) -> [u64; 2] {
        [
            self.table.to_u32().into(),
            pgrx::itemptr::item_pointer_to_u64(self.place),
        ]
    }

    pub fn unpack([table, packed]: [u64; 2]) -> Self {
        let mut place = ItemPointerData::default();
        pgrx::itemptr::u64_to_item_pointer(packed, &mut place);
        Self {
            table: Oid::from_u32(table as u32),
            place,
        }
    }

    /// Whether this is still the row's last version: by all that others have committed, and what
    /// this transaction had done `before`.
    pub fn is_current(mut self, before: Command) -> bool {
        // SAFETY: the table is locked, and its row is fetched into a slot of its kind.
        unsafe {
            let table = pg_sys::relation_open(self.table, pg_sys::NoLock as i32);
            let slot = pg_sys::table_slot_create(table, ptr::null_mut());
            let fetch = (*(*table).rd_tableam)
                .tuple_fetch_row_version
                .unwrap_unchecked();
            pg_sys::PushCopiedSnapshot(pg_sys::GetLatestSnapshot());
            let snapshot = pg_sys::GetActiveSnapshot();
            (*snapshot).curcid = before.0;
            let is_current = guard(|| fetch(table, &raw mut self.place, snapshot, slot));
            pg_sys::PopActiveSnapshot();
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            pg_sys::relation_close(table, pg_sys::NoLock as i32);
            is_current
        }
    }
}
