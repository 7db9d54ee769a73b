//! Set-returning functions that give one row a call, so that a `LIMIT` can stop them.

use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use super::function::{Call, split_nulls};
use crate::pg::compat;
use crate::pg::runtime::datum::{SqlType, Value};
use crate::pg::runtime::memory;

/// A row of the function's declared type.
pub struct StreamedRow(Datum);

impl SqlType for StreamedRow {
    const OID: Oid = pg_sys::RECORDOID;

    fn datum(&self) -> Option<Datum> {
        Some(self.0)
    }
}

impl Call {
    /// The whole body of such a function. `begin` runs in the first call. Its state is dropped
    /// after the last row, or with the query, and must not call PostgreSQL when it is.
    pub fn stream_rows<State>(
        &self,
        begin: impl FnOnce() -> State,
        next: impl FnOnce(&mut State) -> Option<Vec<Box<dyn Value>>>,
    ) -> Option<StreamedRow> {
        // SAFETY: this follows the SRF_ macros of funcapi.h. init_MultiFuncCall() checks that there
        // is a ReturnSetInfo, and the state and the descriptor live as long as its context.
        unsafe {
            if (*(*self.0).flinfo).fn_extra.is_null() {
                let state = begin();
                let calls = &mut *pg_sys::init_MultiFuncCall(self.0);
                calls.user_fctx = memory::attach(calls.multi_call_memory_ctx, state).cast();
                memory::run_in(calls.multi_call_memory_ctx, || {
                    pg_sys::get_call_result_type(
                        self.0,
                        ptr::null_mut(),
                        &raw mut calls.tuple_desc,
                    );
                    pg_sys::BlessTupleDesc(calls.tuple_desc);
                });
            }
            let calls = pg_sys::per_MultiFuncCall(self.0);
            let info = (*self.0).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let Some(row) = next(&mut *(*calls).user_fctx.cast::<State>()) else {
                pg_sys::end_MultiFuncCall(self.0, calls);
                (*info).isDone = pg_sys::ExprDoneCond::ExprEndResult;
                return None;
            };
            let descriptor = (*calls).tuple_desc;
            let (types, cells): (Vec<Oid>, Vec<_>) =
                row.iter().map(|value| value.typed_datum()).unzip();
            let declared = compat::attributes(descriptor)
                .iter()
                .map(|column| column.atttypid);
            assert!(
                declared.eq(types),
                "a function's rows differ from its declaration"
            );
            let (mut values, mut nulls) = split_nulls(cells);
            let tuple =
                pg_sys::heap_form_tuple(descriptor, values.as_mut_ptr(), nulls.as_mut_ptr());
            (*info).isDone = pg_sys::ExprDoneCond::ExprMultipleResult;
            Some(StreamedRow(pg_sys::HeapTupleHeaderGetDatum(
                (*tuple).t_data,
            )))
        }
    }
}
