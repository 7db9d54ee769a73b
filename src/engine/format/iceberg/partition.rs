//! Partition specs, and what a partition's values say of the rows in it.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::locate::Table;
use super::metadata::PartitionSpec;
use super::schema;
use crate::Result;
use crate::definition::{ColumnType, Encoding};
use crate::format::columnar::blocks::Record;
use crate::format::columnar::item::{EPOCH_DAYS, EPOCH_MICROS, Item};
use crate::format::columnar::nested;
use crate::format::columnar::types::{Clock, FileType, Unit};
use crate::format::lake::damaged;
use crate::format::lake::prune::{Known, Pruner, after_prefix};
use crate::format::lake::read::Constants;
use crate::format::lake::value::Value;
use crate::value::input::{Comparison, Scalar, Target, Test};

const HOURS_PER_DAY: i128 = 24;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Partition {
    pub spec: i32,
    values: Vec<Value>,
}

pub struct Spec {
    id: i32,
    fields: Vec<Field>,
}

struct Field {
    id: Option<i32>,
    source: i32,
    transform: Transform,
    /// Of its own values.
    ty: FileType,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    /// So many months: 1 or 12.
    Months(u8),
    /// So many hours: 1 or 24.
    Hours(u8),
    Void,
    /// Its values tell partitions apart, and nothing more.
    Unknown,
}

impl Transform {
    fn parse(name: &str) -> Self {
        let argument = |start: &str| {
            name.strip_prefix(start)?
                .strip_suffix(']')?
                .parse()
                .ok()
                .filter(|it| *it > 0)
        };
        match name {
            "identity" => Self::Identity,
            "year" => Self::Months(12),
            "month" => Self::Months(1),
            "day" => Self::Hours(24),
            "hour" => Self::Hours(1),
            "void" => Self::Void,
            _ => (argument("bucket[").map(Self::Bucket))
                .or(argument("truncate[").map(Self::Truncate))
                .unwrap_or(Self::Unknown),
        }
    }
}

impl Spec {
    pub fn new(spec: &PartitionSpec, table: &Table) -> Self {
        let fields = spec.fields.iter().map(|field| {
            let column = field.source_id.and_then(|id| table.column(id)?.pop());
            let (transform, ty) = match (Transform::parse(&field.transform), &column) {
                (Transform::Void, _) => (Transform::Void, FileType::Text),
                (Transform::Unknown, _) | (_, None) => (Transform::Unknown, FileType::Text),
                (own @ (Transform::Identity | Transform::Truncate(_)), Some(column)) => {
                    (own, column.ty.file_type())
                }
                (own, _) => (own, FileType::signed(32)),
            };
            Field {
                id: field.field_id,
                source: field.source_id.unwrap_or(-1),
                transform,
                ty,
            }
        });
        Self {
            id: spec.spec_id,
            fields: fields.collect(),
        }
    }

    pub fn is_unpartitioned(&self) -> bool {
        self.fields
            .iter()
            .all(|field| field.transform == Transform::Void)
    }

    /// From a manifest's entry.
    pub fn partition(&self, record: Option<Record>) -> Result<Partition> {
        let value = |(place, field): (usize, &Field)| {
            if field.transform == Transform::Void {
                return Some(Value::Null);
            }
            let record = record?;
            let by_id = record
                .fields
                .iter()
                .position(|it| it.id.is_some() && it.id == field.id);
            let item =
                record.at(by_id.or((record.fields.len() == self.fields.len()).then_some(place))?);
            match (field.transform, &item) {
                (Transform::Unknown, _) => Some(Value::Bytes(nested::show(&item).into())),
                _ => Value::of(&item, &field.ty),
            }
        };
        let values: Option<_> = self.fields.iter().enumerate().map(value).collect();
        let values = values.ok_or_else(|| damaged("a file's partition does not fit its spec"))?;
        Ok(Partition {
            spec: self.id,
            values,
        })
    }

    /// For columns that the partition's files lack, as those that Hive wrote do.
    pub fn constants(&self, partition: &Partition) -> Constants {
        let own = (self.fields.iter().zip(&partition.values))
            .filter(|(field, _)| field.transform == Transform::Identity);
        own.map(|(field, value)| (field.source, value.clone()))
            .collect()
    }

    pub fn admits(&self, partition: &Partition, pruner: &Pruner) -> bool {
        self.may_match(pruner, |place, _| {
            Some(Known::constant(&partition.values[place]))
        })
    }

    /// By a manifest's summary of each field.
    pub fn admits_summaries(&self, summaries: &[Item], pruner: &Pruner) -> bool {
        summaries.len() != self.fields.len()
            || self.may_match(pruner, |place, field| {
                let summary = Record::of(summaries[place].clone())?;
                Some(Known {
                    may_have_nulls: !matches!(summary.get("contains_null"), Item::Bool(false)),
                    may_have_values: true,
                    bounds: schema::bounds(
                        summary.bytes("lower_bound"),
                        summary.bytes("upper_bound"),
                        &field.ty,
                    ),
                })
            })
    }

    fn may_match(&self, pruner: &Pruner, known: impl Fn(usize, &Field) -> Option<Known>) -> bool {
        pruner.admits(|member, ty, target| {
            let mut own = self
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.source == member.number);
            own.all(|(place, field)| {
                known(place, field).is_none_or(|known| may_pass(field.transform, known, ty, target))
            })
        })
    }
}

/// `known` is of the transform's results, and `ty` is its source's.
fn may_pass(transform: Transform, known: Known, ty: &FileType, target: &Target) -> bool {
    let bounds = match (transform, known.bounds) {
        (Transform::Void | Transform::Unknown, _) => return true,
        (Transform::Identity, bounds) => bounds,
        (Transform::Bucket(count), Some([Value::Int(low), Value::Int(high)])) => {
            let may_hold = |constant: &Scalar| {
                let bucket =
                    hash(constant, ty, target).map(|hash| (hash & i32::MAX as u32) % count);
                bucket.is_none_or(|bucket| (low..=high).contains(&bucket.into()))
            };
            let passes = |test: &Test| match test {
                Test::Compare(Comparison::Equal, constant) => may_hold(constant),
                Test::AnyOf(constants) => constants.iter().any(may_hold),
                _ => true,
            };
            if !target.tests.iter().all(passes) {
                return false;
            }
            None
        }
        // The lowest numbers wrap around when they are truncated.
        (Transform::Truncate(width), Some([Value::Int(low), Value::Int(high)])) => {
            let ends =
                [i32::MAX.into(), i64::MAX.into()].map(|end: i128| end - i128::from(width)..=end);
            let may_wrap = ends.iter().any(|end| end.contains(&high));
            (!may_wrap).then(|| {
                [
                    Value::Int(low),
                    Value::Int(high.saturating_add(i128::from(width) - 1)),
                ]
            })
        }
        (Transform::Truncate(_), Some([low, Value::Bytes(high)])) if *ty == FileType::Text => {
            Some([low, after_prefix(high)])
        }
        (Transform::Months(_) | Transform::Hours(_), Some([Value::Int(low), Value::Int(high)])) => {
            // Early writers rounded times before 1970 up.
            let (start, end) = (
                start_of(low - i128::from(low <= 0), transform, ty),
                start_of(high + 1, transform, ty),
            );
            start
                .zip(end)
                .map(|(start, end)| [Value::Int(start), Value::Int(end - 1)])
        }
        _ => None,
    };
    Known { bounds, ..known }.may_pass(ty, target)
}

/// The first value of `ty` in this year, month, day or hour from 1970.
fn start_of(period: i128, transform: Transform, ty: &FileType) -> Option<i128> {
    let hours = match transform {
        Transform::Hours(each) => period * i128::from(each),
        Transform::Months(each) => {
            let months = i32::try_from(period * i128::from(each)).ok()?;
            let first = NaiveDate::from_ymd_opt(
                1970 + months.div_euclid(12),
                months.rem_euclid(12) as u32 + 1,
                1,
            )?;
            i128::from(first.to_epoch_days()) * HOURS_PER_DAY
        }
        _ => return None,
    };
    match ty {
        FileType::Date if hours % HOURS_PER_DAY == 0 => Some(hours / HOURS_PER_DAY),
        FileType::Timestamp(Unit::Micros, _) => Some(hours * 3_600_000_000),
        FileType::Timestamp(Unit::Nanos, _) => Some(hours * 3_600_000_000_000),
        _ => None,
    }
}

/// Of the one stored value that equals the constant, if the column's type leaves no doubt of it.
fn hash(constant: &Scalar, ty: &FileType, target: &Target) -> Option<u32> {
    use {ColumnType as T, FileType as F};
    let long = |value: i64, epoch| Some(value.checked_add(epoch)?.to_le_bytes().to_vec());
    let bytes = match (constant, ty, &target.column.ty) {
        (&Scalar::Int(value), F::Int { .. }, T::Int2 | T::Int4 | T::Int8)
        | (&Scalar::Int(value), F::Time(_), T::Time { .. }) => long(value, 0)?,
        (&Scalar::Int(days), F::Date, T::Date) => long(days, EPOCH_DAYS)?,
        (&Scalar::Int(micros), F::Timestamp(_, Clock::Wall), T::Timestamp { precision: 6 })
        | (
            &Scalar::Int(micros),
            F::Timestamp(_, Clock::Instant),
            T::TimestampTz { precision: 6 },
        ) => long(micros, EPOCH_MICROS)?,
        (Scalar::Bytes(bytes), F::Uuid, T::Uuid) | (Scalar::Bytes(bytes), F::Binary, T::Bytea) => {
            bytes.clone()
        }
        (Scalar::Bytes(text), F::Text, T::Text | T::Varchar { length: None })
            if target.charsets.database() == Encoding::UTF8 =>
        {
            text.clone()
        }
        (&Scalar::Decimal(value), F::Decimal { .. }, T::Numeric(_)) => {
            let Value::Int(units) = Value::of(&Item::Decimal(value), ty)? else {
                return None;
            };
            let sign_bits = if units < 0 {
                units.leading_ones()
            } else {
                units.leading_zeros()
            };
            units.to_be_bytes()[(sign_bits as usize - 1) / 8..].to_vec()
        }
        _ => return None,
    };
    Some(murmur3::murmur3_32_of_slice(&bytes, 0))
}
