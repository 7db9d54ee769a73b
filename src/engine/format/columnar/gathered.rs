//! Gathers the values of one of an export's columns, exactly or not at all.

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, BinaryArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::item::{EPOCH_DAYS, EPOCH_MICROS};
use super::outgoing::MAX_DECIMAL_DIGITS;
use super::types::FileType;
use crate::definition::{ColumnType, Encoding};
use crate::format::write::AS_TEXT_HINT;
use crate::value::charset::Charsets;
use crate::value::input::calendar::MICROS_PER_DAY;
use crate::value::output::{Carrier, Members, Value};
use crate::{Error, Result, SqlState};

/// One column's values, as files count them.
pub enum Gathered {
    /// Also booleans, dates, times and timestamps.
    Ints(Int64Array),
    /// A `real` is widened, which loses nothing.
    Floats(Float64Array),
    Decimals(Decimal128Array),
    Bytes(BinaryArray),
    /// With where each row's items start, and then where the last one's end.
    List(Option<NullBuffer>, OffsetBuffer<i32>, Box<Gathered>),
    /// Where it is NULL, so is every member.
    Struct(Option<NullBuffer>, Vec<Gathered>),
}

impl Gathered {
    pub fn nulls(&self) -> Option<&NullBuffer> {
        match self {
            Self::Ints(array) => array.nulls(),
            Self::Floats(array) => array.nulls(),
            Self::Decimals(array) => array.nulls(),
            Self::Bytes(array) => array.nulls(),
            Self::List(nulls, ..) | Self::Struct(nulls, _) => nulls.as_ref(),
        }
    }

    /// NULLs count too.
    pub fn count(&self) -> usize {
        match self {
            Self::Ints(array) => array.len(),
            Self::Floats(array) => array.len(),
            Self::Decimals(array) => array.len(),
            Self::Bytes(array) => array.len(),
            Self::List(_, starts, _) => starts.len() - 1,
            Self::Struct(_, members) => members[0].count(),
        }
    }
}

pub struct Gatherer<'a> {
    pub charsets: &'a dyn Charsets,
}

/// Each value's members, of which a NULL has none.
fn open<'a>(values: impl Iterator<Item = Value<'a>>) -> (Option<NullBuffer>, Vec<Members<'a>>) {
    let split = |value| match value {
        Value::Members(members) => (true, members),
        _ => (false, Members::default()),
    };
    let (filled, members): (Vec<bool>, _) = values.map(split).unzip();
    (filled.contains(&false).then(|| filled.into()), members)
}

impl Gatherer<'_> {
    /// `values` are of `ty`, which is written as `stored`.
    pub fn gather<'a>(
        &self,
        values: impl Iterator<Item = Value<'a>>,
        stored: &FileType,
        ty: &ColumnType,
    ) -> Result<Gathered> {
        match (stored, ty) {
            (FileType::List(item), ColumnType::Array { element, .. }) => {
                let ((nulls, arrays), carrier) = (open(values), Carrier::of_member(element));
                let lengths = arrays.iter().map(|array| array.elements(carrier).count());
                let mut items = arrays.iter().flat_map(|array| array.elements(carrier));
                let items = self.gather_inner(&mut items, item, element)?;
                Ok(Gathered::List(
                    nulls,
                    OffsetBuffer::from_lengths(lengths),
                    Box::new(items),
                ))
            }
            (FileType::Struct(fields), ColumnType::Composite(attributes)) => {
                let (nulls, mut records) = open(values);
                let members = fields.iter().zip(attributes).map(|(field, (_, ty))| {
                    let carrier = Carrier::of_member(ty);
                    let mut values = (records.iter_mut())
                        .map(|record| record.take(carrier).unwrap_or(Value::Null));
                    self.gather_inner(&mut values, &field.ty, ty)
                });
                Ok(Gathered::Struct(nulls, members.collect::<Result<_>>()?))
            }
            (FileType::Text | FileType::Json | FileType::UuidText, _) => {
                self.texts(values).map(Gathered::Bytes)
            }
            (FileType::Binary | FileType::Uuid, _) => {
                let bytes = values.map(|value| match value {
                    Value::Bytea(bytes) | Value::Uuid(bytes) => Some(bytes),
                    _ => None,
                });
                Ok(Gathered::Bytes(bytes.collect()))
            }
            (FileType::Float4 | FileType::Float8, _) => {
                let floats = values.map(|value| match value {
                    Value::Float4(value) => Some(value.into()),
                    Value::Float8(value) => Some(value),
                    _ => None,
                });
                Ok(Gathered::Floats(floats.collect()))
            }
            (&FileType::Decimal { precision, scale }, _) => (values
                .map(|value| decimal(value, precision, scale)))
            .collect::<Result<_>>()
            .map(Gathered::Decimals),
            _ => values
                .map(integer)
                .collect::<Result<_>>()
                .map(Gathered::Ints),
        }
    }

    /// One type of iterator serves every depth.
    fn gather_inner(
        &self,
        values: &mut dyn Iterator<Item = Value<'_>>,
        stored: &FileType,
        ty: &ColumnType,
    ) -> Result<Gathered> {
        self.gather(values, stored, ty)
    }

    fn texts<'a>(&self, values: impl Iterator<Item = Value<'a>>) -> Result<BinaryArray> {
        let (charsets, database) = (self.charsets, self.charsets.database());
        let (mut texts, mut printed) = (BinaryBuilder::new(), Vec::new());
        for value in values {
            match value {
                Value::Null => texts.append_null(),
                Value::Text(text) if database == Encoding::UTF8 => texts.append_value(text),
                Value::Text(text) => {
                    let text = charsets.convert_all(database, Encoding::UTF8, text)?;
                    // A SQL_ASCII database converts nothing, and may hold any bytes.
                    texts.append_value(charsets.convert_all(
                        Encoding::UTF8,
                        Encoding::UTF8,
                        &text,
                    )?);
                }
                other => {
                    printed.clear();
                    other.print(&mut printed);
                    texts.append_value(&printed);
                }
            }
        }
        Ok(texts.finish())
    }
}

#[inline]
fn decimal(value: Value, precision: u16, scale: u8) -> Result<Option<i128>> {
    let Value::Numeric(number) = value else {
        return Ok(None);
    };
    const LIMIT: u128 = 10_u128.pow(MAX_DECIMAL_DIGITS as u32);
    let units = (number.scaled(scale.into())).filter(|units| units.unsigned_abs() < LIMIT);
    units.map(Some).ok_or_else(|| {
        let kind = format!("a decimal({precision},{scale})");
        let other = match number.is_finite() {
            true => {
                "Or give it a numeric(p,s) that holds its values; a cast to one may round them."
            }
            false => "Or write NULL in the place of such values.",
        };
        unwritable(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, value, &kind)
            .with_hint(format!("{AS_TEXT_HINT} {other}"))
    })
}

/// The infinities become the greatest integer and its negation, as in DuckDB's files.
#[inline]
fn integer(value: Value) -> Result<Option<i64>> {
    Ok(Some(match value {
        Value::Bool(value) => value.into(),
        Value::Time(MICROS_PER_DAY) => {
            let error = unwritable(SqlState::DATETIME_FIELD_OVERFLOW, value, "a time of day");
            return Err(error.with_hint(AS_TEXT_HINT));
        }
        Value::Int(value) | Value::Time(value) => value,
        Value::Date(i32::MAX) => i32::MAX.into(),
        Value::Date(i32::MIN) => (-i32::MAX).into(),
        Value::Date(days) => i64::from(days) + EPOCH_DAYS,
        Value::Timestamp(micros) | Value::TimestampTz { micros, .. } => match micros {
            i64::MAX => i64::MAX,
            i64::MIN => -i64::MAX,
            _ if micros < i64::MAX - EPOCH_MICROS => micros + EPOCH_MICROS,
            _ => {
                let error = unwritable(SqlState::DATETIME_FIELD_OVERFLOW, value, "a timestamp");
                return Err(error
                    .with_detail("A file's timestamps end in the year 294247.")
                    .with_hint(AS_TEXT_HINT));
            }
        },
        _ => return Ok(None),
    }))
}

#[cold]
fn unwritable(sqlstate: SqlState, value: Value, kind: &str) -> Error {
    let mut text = Vec::new();
    value.print(&mut text);
    let text = String::from_utf8_lossy(&text);
    let more = if text.len() > 100 { "..." } else { "" };
    Error::new(
        sqlstate,
        format!("value \"{text:.100}{more}\" cannot be written as {kind}"),
    )
}
