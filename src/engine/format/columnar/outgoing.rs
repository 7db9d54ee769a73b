//! Chooses a file type for each column of an export, and gathers its rows into columns.

use std::ops::Range;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{BinaryArray, Decimal128Array, Float64Array, Int64Array};

use super::item::{EPOCH_DAYS, EPOCH_MICROS};
use super::types::{Clock, Field, FileType, Unit};
use super::vector::VALUE_BYTES;
use crate::definition::{ColumnType, Encoding, NumericSize};
use crate::format::write::WritePlan;
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState};

/// The size of the rows that make a row group or stripe.
pub const GROUP_BYTES: usize = 16 << 20;

const MAX_DECIMAL_DIGITS: u16 = 38;

/// One column's values, as files count them.
pub enum Gathered {
    /// Also booleans, dates, times and timestamps.
    Ints(Int64Array),
    /// A `real` is widened, which loses nothing.
    Floats(Float64Array),
    Decimals(Decimal128Array),
    Bytes(BinaryArray),
}

/// The columns that an export writes.
pub struct Layout {
    plan: WritePlan,
    pub fields: Vec<Field>,
    /// The table's column for each field.
    columns: Vec<usize>,
}

impl Layout {
    /// `own_type` gives the types that only this format has.
    pub fn new(plan: &WritePlan, own_type: fn(&ColumnType) -> Option<FileType>) -> Result<Self> {
        let (mut fields, mut columns) = (Vec::<Field>::new(), Vec::new());
        for (index, column) in plan.table.columns.iter().enumerate() {
            if !column.is_in_file() {
                continue;
            }
            let name = column.name_in_file().to_owned();
            if fields.iter().any(|field| field.name == name) {
                let message = format!("two columns would be named \"{name}\" in the file");
                return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
            let ty = own_type(&column.ty).unwrap_or_else(|| file_type(&column.ty));
            fields.push(Field::new(name, ty));
            columns.push(index);
        }
        Ok(Self {
            plan: plan.clone(),
            fields,
            columns,
        })
    }

    pub fn is_required(&self, field: usize) -> bool {
        self.plan.table.columns[self.columns[field]].not_null
    }

    /// Cuts the rows into groups that fit a piece, and refuses a row that a scan would.
    pub fn groups(&self, rows: &Rows) -> Result<Vec<Range<usize>>> {
        let (mut groups, mut start, mut size) = (Vec::new(), 0, 0);
        for row in 0..rows.len() {
            let weigh = |&column: &usize| match rows.value(row, column) {
                Value::Text(bytes) | Value::Bytea(bytes) | Value::Uuid(bytes) => bytes.len(),
                _ => 0,
            };
            let bytes =
                self.columns.iter().map(weigh).sum::<usize>() + self.columns.len() * VALUE_BYTES;
            if bytes > self.plan.max_record_bytes {
                let message = format!("a row of {bytes} bytes is too large to be read back");
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                    .with_hint("Raise bucket_fdw.max_record_size."));
            }
            if size + bytes > self.plan.piece_bytes && row > start {
                groups.push(start..row);
                (start, size) = (row, 0);
            }
            size += bytes;
        }
        groups.push(start..rows.len());
        Ok(groups)
    }

    pub fn gather(&self, rows: &Rows, group: Range<usize>, field: usize) -> Result<Gathered> {
        let column = self.columns[field];
        let values = group.map(|row| rows.value(row, column));
        let gathered = match self.fields[field].ty {
            FileType::Text | FileType::Json => self.texts(values).map(Gathered::Bytes),
            FileType::Binary | FileType::Uuid => {
                let bytes = values.map(|value| match value {
                    Value::Bytea(bytes) | Value::Uuid(bytes) => Some(bytes),
                    _ => None,
                });
                Ok(Gathered::Bytes(bytes.collect()))
            }
            FileType::Float4 | FileType::Float8 => {
                let floats = values.map(|value| match value {
                    Value::Float4(value) => Some(value.into()),
                    Value::Float8(value) => Some(value),
                    _ => None,
                });
                Ok(Gathered::Floats(floats.collect()))
            }
            FileType::Decimal { scale, .. } => (values.map(|value| decimal(value, scale)))
                .collect::<Result<_>>()
                .map(Gathered::Decimals),
            _ => values
                .map(integer)
                .collect::<Result<_>>()
                .map(Gathered::Ints),
        };
        let name = &self.plan.table.columns[column].name;
        gathered.map_err(|error| error.with_context(format!("column {name}")))
    }

    fn texts<'a>(&self, values: impl Iterator<Item = Value<'a>>) -> Result<BinaryArray> {
        let (charsets, database) = (&self.plan.charsets, self.plan.charsets.database());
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

/// A type with no exact counterpart is written as its text. An array is one: it may have any
/// dimensions and bounds.
fn file_type(ty: &ColumnType) -> FileType {
    use ColumnType as T;
    match *ty {
        T::Bool => FileType::Bool,
        T::Int2 => FileType::signed(16),
        T::Int4 => FileType::signed(32),
        T::Int8 => FileType::signed(64),
        T::Float4 => FileType::Float4,
        T::Float8 => FileType::Float8,
        T::Numeric(Some(size)) => decimal_type(size),
        T::Date => FileType::Date,
        T::Timestamp { .. } => FileType::Timestamp(Unit::Micros, Clock::Wall),
        T::TimestampTz { .. } => FileType::Timestamp(Unit::Micros, Clock::Instant),
        T::Bytea => FileType::Binary,
        _ => FileType::Text,
    }
}

/// A file's scale lies between zero and its precision, and PostgreSQL's need not.
fn decimal_type(size: NumericSize) -> FileType {
    let scale = size.scale.max(0).unsigned_abs();
    match (size.precision + size.scale.min(0).unsigned_abs()).max(scale) {
        precision @ ..=MAX_DECIMAL_DIGITS => FileType::Decimal {
            precision,
            scale: scale as u8,
        },
        _ => FileType::Text,
    }
}

#[inline]
fn decimal(value: Value, scale: u8) -> Result<Option<i128>> {
    let Value::Numeric(number) = value else {
        return Ok(None);
    };
    number.scaled(scale.into()).map(Some).ok_or_else(|| {
        unwritable(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, value, "a decimal").with_hint(
            "Declare the column as numeric without a precision, which is written as text.",
        )
    })
}

/// The infinities become the greatest integer and its negation, as in DuckDB's files.
#[inline]
fn integer(value: Value) -> Result<Option<i64>> {
    Ok(Some(match value {
        Value::Bool(value) => value.into(),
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
                return Err(error.with_detail("A file's timestamps end in the year 294247."));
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
    Error::new(
        sqlstate,
        format!("value \"{text}\" cannot be written as {kind}"),
    )
}
