//! Values that a log holds: of partitions, bounds and defaults.

use std::ptr;

use arrow_buffer::NullBuffer;
use serde::{Deserialize, Serialize};

use crate::definition::parse_moment;
use crate::format::columnar::item::{EPOCH_DAYS, EPOCH_MICROS, Item, wall_time};
use crate::format::columnar::types::{Clock, FileType, Unit};
use crate::format::columnar::vector::{Data, Vector};
use crate::value::input::Decimal;
use crate::value::input::calendar::MICROS_PER_DAY;

/// As a file would store it, so it has a meaning only beside its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Null,
    /// Also a boolean, a decimal's units, and a date or time in its type's unit from 1970.
    Int(i128),
    /// The bits of a double, with one spelling of NaN.
    Float(u64),
    Bytes(Vec<u8>),
    /// A list's items, a struct's fields, or a map's entries as structs.
    List(Vec<Value>),
}

impl Value {
    pub fn float(value: f64) -> Self {
        Self::Float(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }

    /// The item as a value of `ty`, which is its own type or a wider one.
    pub fn of(item: &Item, ty: &FileType) -> Option<Self> {
        use FileType as F;
        let units = |value: Decimal, scale| {
            let rescaled = value
                .rescale(scale)
                .filter(|it| it.rescale(value.scale) == Some(value));
            rescaled.map(|it| Self::Int(it.units))
        };
        Some(match (item, ty) {
            (Item::Null, _) => Self::Null,
            (&Item::Bool(value), F::Bool) => Self::Int(value.into()),
            (&Item::Int(value), F::Float8) => Self::float(value as f64),
            (&Item::Int(value), &F::Decimal { scale, .. }) => units(
                Decimal {
                    units: value,
                    scale: 0,
                },
                scale,
            )?,
            (&Item::Int(value), F::Int { .. } | F::Date | F::Time(_) | F::Timestamp(..)) => {
                Self::Int(value)
            }
            (&Item::Float4(value), F::Float4 | F::Float8) => Self::float(value.into()),
            (&Item::Float8(value), F::Float8) => Self::float(value),
            (&Item::Decimal(value), &F::Decimal { scale, .. }) => units(value, scale)?,
            (&Item::Date(days), F::Date | F::Int { .. }) => {
                Self::Int((i64::from(days) + EPOCH_DAYS).into())
            }
            (&Item::Date(days), &F::Timestamp(unit, _)) => Self::of_time(
                i128::from(i64::from(days) + EPOCH_DAYS) * i128::from(MICROS_PER_DAY),
                0,
                unit,
            )?,
            (&Item::Time { micros, nanos }, &F::Time(unit)) => {
                Self::of_time(micros.into(), nanos, unit)?
            }
            (
                &Item::Timestamp {
                    micros,
                    nanos,
                    clock,
                },
                &F::Timestamp(unit, wanted),
            ) => {
                let micros = if wanted == Clock::Wall {
                    wall_time(micros, clock)
                } else {
                    micros
                };
                Self::of_time(i128::from(micros) + i128::from(EPOCH_MICROS), nanos, unit)?
            }
            (Item::Text(text), F::Uuid) if text.len() != 16 => {
                Self::parse(str::from_utf8(text).ok()?, ty)?
            }
            (Item::Uuid(bytes), F::Uuid | F::Binary) => Self::Bytes(bytes.to_vec()),
            (
                Item::Text(bytes) | Item::Json(bytes) | Item::Binary(bytes),
                F::Text | F::Binary | F::Uuid,
            ) => Self::Bytes(bytes.to_vec()),
            _ => return None,
        })
    }

    /// What is finer than the table's type is no part of its value.
    fn of_time(micros: i128, nanos: u16, unit: Unit) -> Option<Self> {
        let count = match unit {
            Unit::Millis => micros.div_euclid(1000),
            Unit::Micros => micros,
            Unit::Nanos => micros * 1000 + i128::from(nanos),
        };
        i64::try_from(count).is_ok().then_some(Self::Int(count))
    }

    /// From the usual text. A timestamp with no offset is in UTC.
    pub fn parse(text: &str, ty: &FileType) -> Option<Self> {
        use FileType as F;
        let since_1970 = |text: &str, unit| {
            let (time, offset) = parse_moment(text)?;
            let micros =
                time.and_utc().timestamp_micros() - i64::from(offset.unwrap_or(0)) * 1_000_000;
            Self::of_time(
                micros.into(),
                (time.and_utc().timestamp_subsec_nanos() % 1000) as u16,
                unit,
            )
        };
        Some(match *ty {
            F::Bool => Self::Int(text.to_ascii_lowercase().parse::<bool>().ok()?.into()),
            F::Int { .. } => Self::Int(text.parse::<i64>().ok()?.into()),
            F::Float4 => Self::float(text.parse::<f32>().ok()?.into()),
            F::Float8 => Self::float(text.parse().ok()?),
            F::Decimal { scale, .. } => Self::of(&Item::Decimal(decimal(text, scale)?), ty)?,
            F::Date => Self::Int(
                text.parse::<chrono::NaiveDate>()
                    .ok()?
                    .to_epoch_days()
                    .into(),
            ),
            F::Time(unit) => since_1970(&format!("1970-01-01 {text}"), unit)?,
            F::Timestamp(unit, _) => since_1970(text, unit)?,
            F::Uuid => Self::of_hex(&text.replace('-', "")).filter(|_| text.len() == 36)?,
            F::Text | F::Binary => Self::Bytes(text.into()),
            _ => return None,
        })
    }

    pub fn of_hex(digits: &str) -> Option<Self> {
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len())
            .step_by(2)
            .map(byte)
            .collect::<Option<_>>()
            .map(Self::Bytes)
    }

    /// For a type that is not nested.
    pub fn item(&self, ty: &FileType) -> Item<'_> {
        match (self, ty) {
            (Self::Null, _) => Item::Null,
            (&Self::Int(units), &FileType::Decimal { scale, .. }) => {
                Item::Decimal(Decimal { units, scale })
            }
            (&Self::Int(count), _) => count
                .try_into()
                .map_or(Item::Invalid, |count| Item::of_int(ty, count)),
            (&Self::Float(bits), FileType::Float4) => Item::Float4(f64::from_bits(bits) as f32),
            (&Self::Float(bits), _) => Item::Float8(f64::from_bits(bits)),
            (Self::Bytes(bytes), _) => Item::of_bytes(ty, bytes),
            (Self::List(_), _) => Item::Invalid,
        }
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::List(parts) => parts,
            _ => &[],
        }
    }
}

/// Java writes some with an exponent, such as `2E+20` and `0E-18`.
fn decimal(text: &str, scale: u8) -> Option<Decimal> {
    let (digits, exponent) = text.split_once(['E', 'e']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let units: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale) - fraction.len() as i64;
    let power = || 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?);
    let units = match shift {
        _ if units == 0 => 0,
        0.. => units.checked_mul(power()?)?,
        _ => power()
            .filter(|power| units % power == 0)
            .map(|power| units / power)?,
    };
    Some(Decimal { units, scale })
}

/// A vector of `ty` that holds these values.
pub fn vector(ty: &FileType, values: &[&Value]) -> Vector {
    let ints = || {
        values
            .iter()
            .map(|value| if let Value::Int(int) = value { *int } else { 0 })
    };
    let floats = || {
        (values.iter()).map(|value| {
            if let Value::Float(bits) = value {
                f64::from_bits(*bits)
            } else {
                0.0
            }
        })
    };
    let data = match ty {
        FileType::Float4 => Data::Float4(floats().map(|value| value as f32).collect()),
        FileType::Float8 => Data::Float8(floats().collect()),
        &FileType::Decimal { scale, .. } if ints().any(|units| i64::try_from(units).is_err()) => {
            Data::Decimals(ints().map(|units| Decimal { units, scale }).collect())
        }
        FileType::Text | FileType::Binary | FileType::Uuid => strings(values),
        FileType::List(item) => list(values, |items| vector(item, items)),
        FileType::Map(sides) => list(values, |entries| Vector {
            nulls: None,
            data: structs(sides.iter(), entries),
        }),
        FileType::Struct(fields) => structs(fields.iter().map(|field| &field.ty), values),
        _ => Data::Int64(ints().map(|int| int as i64).collect()),
    };
    let valid = values.iter().map(|value| !matches!(value, Value::Null));
    let nulls = valid
        .clone()
        .any(|is_valid| !is_valid)
        .then(|| NullBuffer::from_iter(valid));
    Vector { nulls, data }
}

/// A constant's bytes are kept once.
fn strings(values: &[&Value]) -> Data {
    let (mut bytes, mut places) = (Vec::new(), Vec::with_capacity(values.len()));
    let mut last = (ptr::null(), 0..0);
    for &value in values {
        if let Value::Bytes(own) = value
            && !ptr::eq(last.0, value)
        {
            last = (value, bytes.len() as u32..(bytes.len() + own.len()) as u32);
            bytes.extend_from_slice(own);
        }
        places.push(last.1.clone());
    }
    Data::Slices(bytes.into(), places)
}

fn list(values: &[&Value], of_items: impl Fn(&[&Value]) -> Vector) -> Data {
    let (mut starts, mut items) = (vec![0], Vec::new());
    for value in values {
        items.extend(value.parts());
        starts.push(items.len() as i32);
    }
    Data::List(starts.into(), of_items(&items).into())
}

fn structs<'a>(types: impl Iterator<Item = &'a FileType>, values: &[&Value]) -> Data {
    let field = |(place, ty)| {
        let own = values
            .iter()
            .map(|value| value.parts().get(place).unwrap_or(&Value::Null));
        vector(ty, &Vec::from_iter(own))
    };
    Data::Struct(types.enumerate().map(field).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_read_exactly_or_not_at_all() {
        let ty = FileType::Decimal {
            precision: 38,
            scale: 2,
        };
        for (text, units) in [
            ("14.2", Some(1420)),
            ("-0.050", Some(-5)),
            ("2E+3", Some(200_000)),
            ("0E-18", Some(0)),
            ("100E-4", Some(1)),
            ("0.125", None),
            ("1E+99", None),
        ] {
            assert_eq!(Value::parse(text, &ty), units.map(Value::Int), "{text}");
        }
    }
}
