//! Chooses a file type for each column of an export, and gathers its rows into columns.

use std::ops::Range;

use super::gathered::{Gathered, Gatherer};
use super::types::{Clock, Field, FileType, Unit};
use super::vector::VALUE_BYTES;
use crate::definition::{ColumnType, NumericSize};
use crate::format::write::{AS_TEXT_HINT, WritePlan};
use crate::value::output::{Carrier, Members, Rows, Value};
use crate::{Error, Result, SqlState};

/// The size of the rows that make a row group or stripe.
pub const GROUP_BYTES: usize = 16 << 20;

pub(super) const MAX_DECIMAL_DIGITS: u16 = 38;
/// Of a `numeric` with no precision, as in Spark.
const DEFAULT_SCALE: u8 = 18;
/// Each level takes up to four of the 127 that a scan allows in Avro's schema.
const MAX_NESTING: usize = 24;

type OwnType = fn(&ColumnType) -> Option<FileType>;

/// The columns that an export writes.
pub struct Layout {
    plan: WritePlan,
    pub fields: Vec<Field>,
    /// The table's column for each field.
    columns: Vec<usize>,
}

impl Layout {
    /// `own_type` gives the types that only this format has.
    pub fn new(plan: &WritePlan, own_type: OwnType) -> Result<Self> {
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
            let ty = match column.options.as_text {
                true => FileType::Text,
                false if depth(&column.ty) > MAX_NESTING => {
                    let message = format!(
                        "the type of column \"{}\" has more than {MAX_NESTING} levels",
                        column.name
                    );
                    return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                        .with_hint(AS_TEXT_HINT));
                }
                false => file_type(&column.ty, own_type),
            };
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
        // NULL structs can weigh far more than their batch.
        let most = self.plan.piece_bytes.min(4 * GROUP_BYTES);
        for row in 0..rows.len() {
            let cell = |&at: &usize| weigh(rows.value(row, at), &self.plan.table.columns[at].ty);
            let bytes: usize = self.columns.iter().map(cell).sum();
            if bytes > self.plan.max_record_bytes {
                let message = format!("a row of {bytes} bytes is too large to be read back");
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                    .with_hint("Raise bucket_fdw.max_record_size."));
            }
            if size + bytes > most && row > start {
                groups.push(start..row);
                (start, size) = (row, 0);
            }
            size += bytes;
        }
        groups.push(start..rows.len());
        Ok(groups)
    }

    pub fn gather(&self, rows: &Rows, group: Range<usize>, field: usize) -> Result<Gathered> {
        let (index, charsets) = (self.columns[field], &*self.plan.charsets);
        let (column, values) = (
            &self.plan.table.columns[index],
            group.map(|row| rows.value(row, index)),
        );
        (Gatherer { charsets }.gather(values, &self.fields[field].ty, &column.ty))
            .map_err(|error| error.with_context(format!("column {}", column.name)))
    }
}

/// About what a scan counts for a value. A NULL struct has a place in each of its members.
fn weigh(value: Value, ty: &ColumnType) -> usize {
    match (value, ty) {
        (Value::Text(bytes) | Value::Bytea(bytes) | Value::Uuid(bytes), _) => {
            VALUE_BYTES + bytes.len()
        }
        (Value::Members(array), ColumnType::Array { element, .. }) => {
            let elements = array.elements(Carrier::of_member(element));
            VALUE_BYTES
                + elements
                    .map(|value| weigh_member(value, element))
                    .sum::<usize>()
        }
        (_, ColumnType::Composite(attributes)) => {
            let mut record = match value {
                Value::Members(record) => record,
                _ => Members::default(),
            };
            let member = |(name, ty): &(String, ColumnType)| {
                let value = record.take(Carrier::of_member(ty)).unwrap_or(Value::Null);
                name.len() + weigh_member(value, ty)
            };
            VALUE_BYTES + attributes.iter().map(member).sum::<usize>()
        }
        _ => VALUE_BYTES,
    }
}

/// A wide decimal's bytes add up in a long array.
fn weigh_member(value: Value, ty: &ColumnType) -> usize {
    weigh(value, ty) + usize::from(matches!(ty, ColumnType::Numeric(_))) * size_of::<i128>()
}

fn depth(ty: &ColumnType) -> usize {
    match ty {
        ColumnType::Array { element, .. } => 1 + depth(element),
        ColumnType::Composite(attributes) => {
            1 + attributes
                .iter()
                .map(|(_, ty)| depth(ty))
                .max()
                .unwrap_or(0)
        }
        _ => 0,
    }
}

/// A type with no exact counterpart is written as its text.
fn file_type(ty: &ColumnType, own_type: OwnType) -> FileType {
    use ColumnType as T;
    if let Some(own) = own_type(ty) {
        return own;
    }
    match *ty {
        T::Array { ref element, .. } => FileType::List(Box::new(file_type(element, own_type))),
        T::Composite(ref attributes) if Carrier::of_member(ty) == Carrier::Members => {
            let field =
                |(name, ty): &(String, T)| Field::new(name.clone(), file_type(ty, own_type));
            FileType::Struct(attributes.iter().map(field).collect())
        }
        T::Numeric(None) => FileType::Decimal {
            precision: MAX_DECIMAL_DIGITS,
            scale: DEFAULT_SCALE,
        },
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
