//! Functions that SQL can call. Their declarations are in `sql/install`.

use std::{ptr, slice};

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::compat;
use crate::pg::runtime::datum::{self, FromSql, SqlType, Typed, Value};
use crate::pg::runtime::error::{boundary, raise};
use crate::pg::runtime::memory::{self, MemoryContext};

/// `sql_function!(symbol, body)` exports `body: fn(&Call) -> impl SqlType` under the symbol that
/// `CREATE FUNCTION … AS 'MODULE_PATHNAME', 'symbol'` names.
macro_rules! sql_function {
    ($symbol:ident, $body:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($symbol)))]
            extern "C" fn calling_convention() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(no_mangle)]
            extern "C-unwind" fn $symbol(
                call: $crate::pg::callbacks::function::Call,
            ) -> $crate::pg::Datum {
                call.run($body)
            }
        };
    };
}
pub(crate) use sql_function;

/// One call of a function. Only PostgreSQL makes one.
#[repr(transparent)]
pub struct Call(pub(in crate::pg) pg_sys::FunctionCallInfo);

impl Call {
    /// For [`sql_function`] alone.
    pub fn run<T: SqlType>(self, body: impl FnOnce(&Self) -> T) -> Datum {
        // SAFETY: the caller is the function that PostgreSQL called with this record.
        unsafe {
            let result = boundary(|| body(&self).datum());
            (*self.0).isnull = result.is_none();
            result.unwrap_or(Datum::from(0))
        }
    }

    /// The argument at `index`, from 0. `None` is NULL.
    pub fn argument<T: FromSql>(&self, index: usize) -> Option<T> {
        let (mut types, mut count) = (ptr::null_mut(), 0);
        // SAFETY: the arguments have the types that the catalog declares.
        unsafe {
            let argument = (*self.0).args.as_slice((*self.0).nargs as usize)[index];
            pg_sys::get_func_signature((*(*self.0).flinfo).fn_oid, &raw mut types, &raw mut count);
            let type_oid = slice::from_raw_parts(types, count as usize)[index];
            (!argument.isnull).then(|| datum::read(Typed::new(type_oid, argument.value)))
        }
    }

    /// [`Self::argument`], with an error that names the argument if it is NULL.
    pub fn required<T: FromSql>(&self, index: usize, name: &str) -> T {
        self.argument(index).unwrap_or_else(|| {
            let message = format!("argument \"{name}\" must not be null");
            raise(Error::new(SqlState(*b"22004"), message))
        })
    }

    /// Starts the result of a function that returns a set, whose body then returns `()`.
    /// The rows spill to disk beyond `work_mem`.
    pub fn result_rows(&self) -> ResultRows<'_> {
        let materialize = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
        // SAFETY: this follows InitMaterializedSRF(); the store lives as long as the query.
        unsafe {
            let info = (*self.0)
                .resultinfo
                .cast::<pg_sys::ReturnSetInfo>()
                .as_mut();
            let Some(info) = info.filter(|info| {
                info.type_ == pg_sys::NodeTag::T_ReturnSetInfo
                    && info.allowedModes & materialize as i32 != 0
                    && !info.expectedDesc.is_null()
            }) else {
                raise(Error::unsupported(
                    "set-valued function called in context that cannot accept a set",
                ))
            };
            let random = pg_sys::SetFunctionReturnMode::SFRM_Materialize_Random as i32;
            memory::run_in((*info.econtext).ecxt_per_query_memory, || {
                let random_access = info.allowedModes & random != 0;
                info.setResult =
                    pg_sys::tuplestore_begin_heap(random_access, false, pg_sys::work_mem);
                info.setDesc = pg_sys::CreateTupleDescCopy(info.expectedDesc);
            });
            info.returnMode = materialize;
            ResultRows {
                info,
                scratch: MemoryContext::new(),
            }
        }
    }
}

pub struct ResultRows<'a> {
    info: &'a pg_sys::ReturnSetInfo,
    scratch: MemoryContext,
}

impl ResultRows<'_> {
    pub fn push(&mut self, row: &[&dyn Value]) {
        self.scratch.run(|| {
            let (types, cells): (Vec<Oid>, Vec<_>) =
                row.iter().map(|value| value.typed_datum()).unzip();
            // SAFETY: the descriptor lives as long as the query.
            let declared = unsafe { compat::attributes(self.info.setDesc) };
            assert!(
                declared.iter().map(|column| column.atttypid).eq(types),
                "a function's rows differ from its declaration"
            );
            let (mut values, mut nulls) = split_nulls(cells);
            // SAFETY: the values match the descriptor, and the store copies them.
            unsafe {
                let (store, descriptor) = (self.info.setResult, self.info.setDesc);
                pg_sys::tuplestore_putvalues(
                    store,
                    descriptor,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
        });
        self.scratch.reset();
    }
}

/// The two arrays in which PostgreSQL takes a row.
pub(in crate::pg) fn split_nulls(
    cells: impl IntoIterator<Item = Option<Datum>>,
) -> (Vec<Datum>, Vec<bool>) {
    let split = |cell: Option<Datum>| (cell.unwrap_or(Datum::from(0)), cell.is_none());
    cells.into_iter().map(split).unzip()
}
