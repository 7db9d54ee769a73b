//! The value that a condition compares a column with, as helper threads understand it.

use std::{ptr, slice};

use bucket_engine::definition::ColumnType;
use bucket_engine::value::input::{Comparison, Decimal, Scalar, Test};
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::runtime::datum::{self, Typed};

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// A longer `IN` list is quicker in the executor, which hashes it.
const MAX_ALTERNATIVES: usize = 16;

pub(in crate::pg) struct Operand {
    type_oid: Oid,
    value: Datum,
}

impl Operand {
    /// # Safety
    /// `value` must be of that type or, for [`Self::elements`], an array of it, and outlive this.
    pub unsafe fn new(type_oid: Oid, value: Datum) -> Self {
        Self { type_oid, value }
    }

    pub fn compared(&self, comparison: Comparison, column: &ColumnType) -> Option<Test> {
        if let Some(scalar) = self.scalar(column) {
            return Some(Test::Compare(comparison, scalar));
        }
        // A date against a time within a day, as `day < date '…' + interval '…'` may give.
        let micros = self.value.value() as i64;
        let is_finite = micros != i64::MIN && micros != i64::MAX;
        if *column != ColumnType::Date || self.type_oid != pg_sys::TIMESTAMPOID || !is_finite {
            return None;
        }
        let day = Scalar::Int(micros.div_euclid(MICROS_PER_DAY));
        match comparison {
            Comparison::Less | Comparison::LessOrEqual => {
                Some(Test::Compare(Comparison::LessOrEqual, day))
            }
            Comparison::Greater | Comparison::GreaterOrEqual => {
                Some(Test::Compare(Comparison::Greater, day))
            }
            Comparison::Equal | Comparison::NotEqual => None,
        }
    }

    pub fn any_of(&self, column: &ColumnType) -> Option<Test> {
        let (scalars, _) = self.elements(column, MAX_ALTERNATIVES)?;
        Some(Test::AnyOf(scalars))
    }

    /// Those of an array of at most `most` that are not NULL, and whether any is.
    pub fn elements(&self, column: &ColumnType, most: usize) -> Option<(Vec<Scalar>, bool)> {
        let (mut length, mut by_value, mut align) = (0, false, 0);
        let (mut values, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the value is an array, taken apart as its own element type prescribes.
        let (values, nulls) = unsafe {
            let array =
                pg_sys::pg_detoast_datum(self.value.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            let element = (*array).elemtype;
            pg_sys::get_typlenbyvalalign(
                element,
                &raw mut length,
                &raw mut by_value,
                &raw mut align,
            );
            pg_sys::deconstruct_array(
                array,
                element,
                length.into(),
                by_value,
                align,
                &raw mut values,
                &raw mut nulls,
                &raw mut count,
            );
            (
                slice::from_raw_parts(values, count as usize),
                slice::from_raw_parts(nulls, count as usize),
            )
        };
        if values.len() > most {
            return None;
        }
        let present = values.iter().zip(nulls).filter(|(_, is_null)| !**is_null);
        let scalars = present.map(|(&value, _)| Self { value, ..*self }.scalar(column));
        Some((scalars.collect::<Option<_>>()?, nulls.contains(&true)))
    }

    /// The bytes of a varlena.
    pub fn content(&self) -> Vec<u8> {
        self.typed().content()
    }

    fn typed(&self) -> Typed<'_> {
        // SAFETY: the caller of `new` vouches for the value.
        unsafe { Typed::new(self.type_oid, self.value) }
    }

    /// `None` unless it is exactly one value in the column's own units.
    pub fn scalar(&self, column: &ColumnType) -> Option<Scalar> {
        use ColumnType::*;
        let bits = self.value.value();
        Some(match (column, self.type_oid) {
            (Bool, pg_sys::BOOLOID) => Scalar::Int((bits as u8 != 0).into()),
            (Int2 | Int4 | Int8, pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID) => {
                Scalar::Int(datum::read(self.typed()))
            }
            (Float4 | Float8, pg_sys::FLOAT4OID) => {
                Scalar::Float(f32::from_bits(bits as u32).into())
            }
            (Float4 | Float8, pg_sys::FLOAT8OID) => Scalar::Float(f64::from_bits(bits as u64)),
            (Numeric(_), pg_sys::NUMERICOID) => Scalar::Decimal(Decimal::parse(
                datum::read::<String>(self.typed()).as_bytes(),
            )?),
            (Date, pg_sys::DATEOID) => Scalar::Int((bits as i32).into()),
            (Date, pg_sys::TIMESTAMPOID) if bits as i64 % MICROS_PER_DAY == 0 => {
                Scalar::Int(bits as i64 / MICROS_PER_DAY)
            }
            // The infinite dates overflow.
            (Timestamp { .. }, pg_sys::DATEOID) => {
                Scalar::Int(i64::from(bits as i32).checked_mul(MICROS_PER_DAY)?)
            }
            (Time { .. }, pg_sys::TIMEOID)
            | (Timestamp { .. }, pg_sys::TIMESTAMPOID)
            | (TimestampTz { .. }, pg_sys::TIMESTAMPTZOID) => Scalar::Int(bits as i64),
            (Uuid, pg_sys::UUIDOID) => {
                // SAFETY: a UUID's datum points at its 16 bytes.
                Scalar::Bytes(unsafe { *self.value.cast_mut_ptr::<[u8; 16]>() }.into())
            }
            (Text | Varchar { .. }, pg_sys::TEXTOID) | (Bytea, pg_sys::BYTEAOID) => {
                Scalar::Bytes(self.content())
            }
            (Char { .. }, pg_sys::BPCHAROID) => {
                let mut text = self.content();
                while text.pop_if(|byte| *byte == b' ').is_some() {}
                Scalar::Bytes(text)
            }
            _ => return None,
        })
    }
}
