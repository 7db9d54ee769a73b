//! The table of callbacks that the wrapper's handler returns.

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::runtime::datum::SqlType;

/// Each group of callbacks has, in its own file, a method that fills them in.
#[derive(Default)]
pub struct Routine(pub(in crate::pg) pg_sys::FdwRoutine);

impl SqlType for Routine {
    const OID: Oid = pg_sys::FDW_HANDLEROID;

    fn datum(&self) -> Option<Datum> {
        // SAFETY: the allocation is large enough for the record written to it.
        unsafe {
            let node = pg_sys::palloc(size_of::<pg_sys::FdwRoutine>()).cast::<pg_sys::FdwRoutine>();
            node.write(self.0);
            (*node).type_ = pg_sys::NodeTag::T_FdwRoutine;
            Some(node.into())
        }
    }
}
