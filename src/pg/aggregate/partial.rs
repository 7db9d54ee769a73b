//! The aggregates that can be begun on the threads, and their partial states as datums.

use std::cmp::Ordering;
use std::ffi::CString;

use bucket_engine::definition::ColumnType;
use bucket_engine::value::aggregate::transition::{self, Total};
use bucket_engine::value::aggregate::{Function, State, Value};
use bucket_engine::value::input::Decimal;
use bucket_engine::value::output::Numeric;
use pgrx::pg_sys::{self, Datum, Oid};

use super::translate::built_in;
use crate::pg::catalog::types;
use crate::pg::exec::list;
use crate::pg::runtime::datum::{ArrayOf, SqlType, Typed, Value as _};
use crate::pg::runtime::error::guard;
use crate::pg::runtime::text;

unsafe extern "C-unwind" {
    fn numeric_in(call: pg_sys::FunctionCallInfo) -> Datum;
    fn numeric_mul(call: pg_sys::FunctionCallInfo) -> Datum;
    fn DirectFunctionCall2Coll(
        function: pg_sys::PGFunction,
        collation: Oid,
        a: Datum,
        b: Datum,
    ) -> Datum;
    fn DirectFunctionCall3Coll(
        function: pg_sys::PGFunction,
        collation: Oid,
        a: Datum,
        b: Datum,
        c: Datum,
    ) -> Datum;
}

#[derive(Clone)]
pub struct Partial {
    pub function: Function,
    /// Of its argument.
    pub ty: ColumnType,
    pub collation: Oid,
    is_average: bool,
}

impl Partial {
    /// # Safety
    /// The node must be whole.
    pub unsafe fn of(aggregate: &pg_sys::Aggref) -> Option<Self> {
        // SAFETY: a function has a name, and the list holds types.
        let (name, argument) = unsafe {
            let name = text::from_c(pg_sys::get_func_name(built_in(aggregate.aggfnoid)?));
            (name, list::integers(aggregate.aggargtypes).next())
        };
        let ty = argument.map_or(ColumnType::Bool, |oid| {
            types::column_type(Oid::from_u32(oid.cast_unsigned()), -1)
        });
        let is_padded = matches!(ty, ColumnType::Char { .. });
        let extreme = |end| Function::Extreme { end, is_padded };
        let function = match name.as_str() {
            "count" => Function::Count,
            // A sum of floats depends on the order in which they are added.
            "sum" | "avg" if ty.is_integer() || matches!(ty, ColumnType::Numeric(_)) => {
                Function::Sum
            }
            "min" | "bool_and" | "every" => extreme(Ordering::Less),
            "max" | "bool_or" => extreme(Ordering::Greater),
            _ => return None,
        };
        (aggregate.aggorder.is_null() && aggregate.aggdistinct.is_null()).then_some(Self {
            function,
            ty,
            collation: aggregate.inputcollid,
            is_average: name == "avg",
        })
    }

    /// Of what the threads have made, in the current memory context. `None` is NULL.
    pub fn of_state(&self, state: &State) -> Option<Datum> {
        match (self.function, state.value()) {
            (Function::Count, _) => Some(Datum::from(state.count())),
            (Function::Sum, Some(Value::Number(total))) => self.of_total(total, state.count()),
            (_, value) => Some(datum(value?, &self.ty)),
        }
    }

    /// Of `count` rows that all have one argument.
    ///
    /// # Safety
    /// `argument` must be of the aggregate's type, and last as long as the result.
    pub unsafe fn of_rows(&self, argument: Option<Datum>, count: u64) -> Option<Datum> {
        if self.function == Function::Count {
            return Some(Datum::from(argument.map_or(0, |_| count)));
        }
        let argument = argument.filter(|_| count > 0)?;
        let whole = match (self.function, &self.ty) {
            (Function::Extreme { .. }, _) => return Some(argument),
            (_, ColumnType::Int2) => i128::from(argument.value() as i16),
            (_, ColumnType::Int4) => i128::from(argument.value() as i32),
            (_, ColumnType::Int8) => i128::from(argument.value() as i64),
            // SAFETY: both factors are numerics.
            _ => unsafe {
                let total = match count {
                    1 => argument,
                    _ => {
                        let count = pg_sys::int64_to_numeric(count.cast_signed()).into();
                        guard(|| {
                            DirectFunctionCall2Coll(
                                Some(numeric_mul),
                                Oid::INVALID,
                                argument,
                                count,
                            )
                        })
                    }
                };
                let total = Typed::new(pg_sys::NUMERICOID, total).content();
                return transition::of_numerics(Total::Stored(Numeric(&total)), count).datum();
            },
        };
        let units = whole * i128::from(count);
        self.of_total(Decimal { units, scale: 0 }, count)
    }

    fn of_total(&self, total: Decimal, count: u64) -> Option<Datum> {
        match self.ty {
            ColumnType::Numeric(_) => transition::of_numerics(Total::Decimal(total), count).datum(),
            ColumnType::Int8 => transition::of_bigints(total, count).datum(),
            _ if self.is_average => {
                ArrayOf(&[count.cast_signed(), total.units as i64], |one| *one)
                    .typed_datum()
                    .1
            }
            _ => Some(Datum::from(total.units as i64)),
        }
    }
}

/// In the current memory context.
pub fn datum(value: Value, ty: &ColumnType) -> Datum {
    match (value, ty) {
        (Value::Number(number), ColumnType::Numeric(_)) => {
            let digits = CString::new(number.to_string()).expect("digits are not NUL");
            let (digits, no_type, any_size) =
                (digits.as_ptr().into(), Datum::from(0), Datum::from(-1));
            // SAFETY: these are an input function's arguments.
            unsafe {
                guard(|| {
                    DirectFunctionCall3Coll(
                        Some(numeric_in),
                        Oid::INVALID,
                        digits,
                        no_type,
                        any_size,
                    )
                })
            }
        }
        (Value::Number(number), _) => Datum::from(number.units as i64),
        (Value::Float(number), ColumnType::Float4) => {
            Datum::from((number as f32).to_bits().cast_signed())
        }
        (Value::Float(number), _) => Datum::from(number.to_bits()),
        // SAFETY: the allocation is as long as the bytes.
        (Value::Bytes(bytes), ColumnType::Uuid) => unsafe {
            let copy = pg_sys::palloc(bytes.len()).cast::<u8>();
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            copy.into()
        },
        (Value::Bytes(bytes), _) => bytes.datum().expect("bytes are not NULL"),
    }
}
