//! Converts one value of a file to a column's type, exactly or not at all.

use std::borrow::Cow;

use super::bind::Members;
use super::item::{Item, TIMESTAMPS, wall_time};
use super::nested;
use super::types::{Clock, FileType};
use crate::definition::{ColumnType, NumericSize};
use crate::value::input::Decimal;
use crate::value::input::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Error, SqlState};

const MAX_SHOWN_CHARS: usize = 100;

/// The settings that a conversion depends on.
#[derive(Clone, Copy)]
pub struct Rules {
    /// The session's offset east of UTC in seconds, if it never changes.
    pub zone_offset: Option<i32>,
    pub fill_missing_fields: bool,
    pub strict: bool,
}

/// A value of a column's type.
pub enum Exact<'a> {
    Null,
    /// In the units of the column's datums.
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    Uuid(&'a [u8; 16]),
    Bytes(&'a [u8]),
    /// For the type's input function. It should be UTF-8.
    Text(Cow<'a, [u8]>),
}

/// Why a value does not convert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit {
    OutOfRange,
    Inexact,
    TimeOutOfRange,
    InexactTime,
    /// An instant, in a strict table's column that has no zone.
    DroppedOffset,
    /// No value of its kind converts to the type.
    Kind,
    Invalid,
    MissingField(String),
}

type Outcome<'a> = Result<Exact<'a>, Misfit>;

impl Misfit {
    pub fn explain(&self, item: &Item, type_name: &str) -> Error {
        let value = nested::show(item);
        let value: String = match value.char_indices().nth(MAX_SHOWN_CHARS) {
            Some((end, _)) => format!("{}...", &value[..end]),
            None => value,
        };
        let sqlstate = match self {
            Self::OutOfRange | Self::Inexact => SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
            Self::TimeOutOfRange | Self::InexactTime | Self::DroppedOffset => {
                SqlState::DATETIME_FIELD_OVERFLOW
            }
            Self::Invalid => SqlState::INVALID_BINARY_REPRESENTATION,
            Self::Kind | Self::MissingField(_) => SqlState::INVALID_TEXT_REPRESENTATION,
        };
        let says = |what: &str| Error::new(sqlstate, format!("value {value} {what} {type_name}"));
        match self {
            Self::OutOfRange | Self::TimeOutOfRange => says("is out of range for type"),
            Self::Inexact | Self::InexactTime => says("cannot be held exactly by type").with_hint(
                "Declare the column with a more precise type, or as text, and cast it in the query.",
            ),
            Self::DroppedOffset => says("would lose its offset in type").with_hint(
                "Declare the column as timestamptz. Without the option strict, it gets the time in UTC.",
            ),
            Self::Kind => says("cannot be read as type")
                .with_hint("A column of type text or jsonb takes any value."),
            Self::Invalid => Error::new(sqlstate, "a value is not valid for its type in the file"),
            Self::MissingField(name) => says(&format!("lacks the field \"{name}\" of type"))
                .with_hint(
                    "Name the type's field as the file does. If the object is from before the field \
                     was added, fill_missing_fields 'true' reads it as NULL.",
                ),
        }
    }
}

/// Converts any value that the file stores as `stored`. A union is nested, so a string in it
/// becomes a JSON string and is not read as JSON.
pub fn convert_stored<'a>(
    stored: &FileType,
    item: &Item<'a>,
    ty: &ColumnType,
    members: &Members,
    rules: Rules,
) -> Outcome<'a> {
    let is_json = matches!(ty, ColumnType::Json | ColumnType::Jsonb);
    match (stored, item) {
        (FileType::Union(_), Item::Text(_) | Item::Binary(_)) if is_json => {
            nested::json(item).map(owned)
        }
        (_, Item::List(..) | Item::Map(..) | Item::Struct(..)) => {
            nested::literal(item, ty, members, rules).map(owned)
        }
        _ => convert(item, ty, rules),
    }
}

/// Converts a value that is not nested.
pub fn convert<'a>(item: &Item<'a>, ty: &ColumnType, rules: Rules) -> Outcome<'a> {
    use ColumnType as T;
    match (item, ty) {
        (Item::Null, _) => Ok(Exact::Null),
        (Item::Invalid, _) => Err(Misfit::Invalid),
        (Item::FarTime(_), _) => Err(Misfit::TimeOutOfRange),
        (&(Item::Text(bytes) | Item::Json(bytes) | Item::Binary(bytes)), T::Bytea) => {
            Ok(Exact::Bytes(bytes))
        }
        (Item::Uuid(bytes), T::Bytea) => Ok(Exact::Bytes(*bytes)),
        (Item::Uuid(bytes), T::Uuid) => Ok(Exact::Uuid(bytes)),
        (Item::Binary(bytes), T::Uuid) if bytes.len() == 16 => {
            Ok(Exact::Uuid(&bytes.as_chunks().0[0]))
        }
        (&(Item::Text(text) | Item::Json(text) | Item::Binary(text)), _) => {
            Ok(Exact::Text(text.into()))
        }
        (_, T::Json | T::Jsonb) => nested::json(item).map(owned),
        (_, T::Text | T::Varchar { .. } | T::Char { .. } | T::Other) => Ok(printed(item)),
        (_, T::Bool) => whole(item, 0, 1),
        (_, T::Int2) => whole(item, i16::MIN.into(), i16::MAX.into()),
        (_, T::Int4) => whole(item, i32::MIN.into(), i32::MAX.into()),
        (_, T::Int8) => whole(item, i64::MIN, i64::MAX),
        (_, T::Float4) => float(item, true),
        (_, T::Float8) => float(item, false),
        (_, T::Numeric(size)) => numeric(item, *size),
        (&Item::Time { micros, nanos }, &T::Time { precision }) => {
            check_precision(micros, nanos, precision).map(Exact::Int)
        }
        (&Item::Timestamp { micros, clock, .. }, T::Date | T::Timestamp { .. })
            if rules.strict && clock == Clock::Instant && TIMESTAMPS.contains(&micros) =>
        {
            Err(Misfit::DroppedOffset)
        }
        (_, T::Date) => date(item),
        (_, &T::Timestamp { precision }) => timestamp(item, precision).map(Exact::Int),
        (_, &T::TimestampTz { precision }) => timestamptz(item, precision, rules),
        _ => Err(Misfit::Kind),
    }
}

fn owned<'a>(text: Vec<u8>) -> Exact<'a> {
    Exact::Text(text.into())
}

fn printed<'a>(item: &Item) -> Exact<'a> {
    let mut text = Vec::new();
    item.print(b' ', &mut text);
    owned(text)
}

fn whole<'a>(item: &Item, min: i64, max: i64) -> Outcome<'a> {
    let of_float = |value: f64| match value.fract() == 0.0 {
        true => Ok(value as i128),
        false if value.is_finite() => Err(Misfit::Inexact),
        false => Err(Misfit::OutOfRange),
    };
    let value = match *item {
        Item::Bool(value) => value.into(),
        Item::Int(value) => value,
        Item::Float4(value) => of_float(value.into())?,
        Item::Float8(value) => of_float(value)?,
        Item::Decimal(value) => rescale(value, 0).ok_or(Misfit::Inexact)?.units,
        Item::LongDecimal(ref digits) if decimals_needed(digits) > 0 => {
            return Err(Misfit::Inexact);
        }
        Item::LongDecimal(ref digits) => {
            let whole = digits
                .split('.')
                .next()
                .and_then(|whole| whole.parse().ok());
            whole.ok_or(Misfit::OutOfRange)?
        }
        _ => return Err(Misfit::Kind),
    };
    match i64::try_from(value) {
        Ok(value) if (min..=max).contains(&value) => Ok(Exact::Int(value)),
        _ => Err(Misfit::OutOfRange),
    }
}

/// The same number with `scale` decimals.
pub fn rescale(value: Decimal, scale: u8) -> Option<Decimal> {
    if value.units == 0 {
        return Some(Decimal { units: 0, scale });
    }
    (value.rescale(scale)).filter(|rescaled| rescaled.rescale(value.scale) == Some(value))
}

/// A decimal fits a float that prints as the same number.
fn float<'a>(item: &Item, single: bool) -> Outcome<'a> {
    let narrow = |value: f64| {
        if single {
            f64::from(value as f32)
        } else {
            value
        }
    };
    let of_digits = |digits: &str| {
        let (value, shortest) = match single {
            true => digits.parse::<f32>().map(|v| (v.into(), v.to_string())),
            false => digits.parse::<f64>().map(|v| (v, v.to_string())),
        }
        .ok()?;
        let plain = match digits.contains('.') {
            true => digits.trim_end_matches('0').trim_end_matches('.'),
            false => digits,
        };
        (shortest == plain).then_some(value)
    };
    let value = match *item {
        Item::Float4(value) => Some(value.into()),
        Item::Float8(value) => (narrow(value) == value || value.is_nan()).then_some(value),
        Item::Int(value) => Some(narrow(value as f64)).filter(|&float| float as i128 == value),
        // Fifteen digits always survive a double, and both operands of the division are exact.
        Item::Decimal(Decimal { units, scale })
            if !single && units.unsigned_abs() < 10_u128.pow(15) && scale <= 18 =>
        {
            Some(units as i64 as f64 / 10_i64.pow(scale.into()) as f64)
        }
        Item::Decimal(value) => of_digits(&value.to_string()),
        Item::LongDecimal(ref digits) => of_digits(digits),
        _ => return Err(Misfit::Kind),
    };
    value.map(Exact::Float).ok_or(Misfit::Inexact)
}

/// The input function refuses a number with too many digits before the point, but would round.
fn numeric<'a>(item: &Item, size: Option<NumericSize>) -> Outcome<'a> {
    let scale = size.map_or(i32::MAX, |size| size.scale.into());
    let digits = match *item {
        Item::Int(units) if scale >= 0 => return Ok(Exact::Decimal(Decimal { units, scale: 0 })),
        Item::Decimal(value) if scale >= value.scale.into() => return Ok(Exact::Decimal(value)),
        Item::Decimal(value) if scale >= 0 => {
            return rescale(value, scale as u8)
                .map(Exact::Decimal)
                .ok_or(Misfit::Inexact);
        }
        Item::Float4(value) if !value.is_finite() => return Ok(printed(item)),
        Item::Float8(value) if !value.is_finite() => return Ok(printed(item)),
        Item::Int(value) => value.to_string(),
        Item::Decimal(value) => value.to_string(),
        Item::Float4(value) => value.to_string(),
        Item::Float8(value) => value.to_string(),
        Item::LongDecimal(ref digits) => digits.clone(),
        _ => return Err(Misfit::Kind),
    };
    if decimals_needed(&digits) > scale {
        return Err(Misfit::Inexact);
    }
    Ok(Decimal::parse(digits.as_bytes()).map_or_else(|| owned(digits.into()), Exact::Decimal))
}

/// False for a number with more decimals.
pub fn fits_scale(item: &Item, scale: i16) -> bool {
    let size = NumericSize {
        precision: u16::MAX,
        scale,
    };
    !matches!(numeric(item, Some(size)), Err(Misfit::Inexact))
}

/// The least scale that holds the number, which is negative for a round one.
fn decimals_needed(digits: &str) -> i32 {
    let point = digits.find('.').unwrap_or(digits.len()) as i32;
    match digits.rfind(|digit| matches!(digit, '1'..='9')) {
        Some(last) => last as i32 - point + i32::from((last as i32) < point),
        None => i32::MIN,
    }
}

fn check_precision(micros: i64, nanos: u16, precision: u8) -> Result<i64, Misfit> {
    if precision == ColumnType::TO_MINUTE {
        return Ok(calendar::round(micros, precision));
    }
    let is_infinite = !TIMESTAMPS.contains(&micros);
    let is_exact = is_infinite || nanos == 0 && calendar::round(micros, precision) == micros;
    is_exact.then_some(micros).ok_or(Misfit::InexactTime)
}

fn date<'a>(item: &Item) -> Outcome<'a> {
    if let Item::Date(days) = *item {
        return Ok(Exact::Int(days.into()));
    }
    match timestamp(item, 0)? {
        i64::MIN => Ok(Exact::Int(i32::MIN.into())),
        i64::MAX => Ok(Exact::Int(i32::MAX.into())),
        micros if micros % MICROS_PER_DAY == 0 => Ok(Exact::Int(micros / MICROS_PER_DAY)),
        _ => Err(Misfit::InexactTime),
    }
}

/// An instant gives its time in UTC, whatever the session's zone.
fn timestamp(item: &Item, precision: u8) -> Result<i64, Misfit> {
    match *item {
        Item::Timestamp { micros, .. } if !TIMESTAMPS.contains(&micros) => Ok(micros),
        Item::Timestamp {
            micros,
            nanos,
            clock,
        } => check_precision(in_range(wall_time(micros, clock))?, nanos, precision),
        Item::Date(i32::MIN) => Ok(i64::MIN),
        Item::Date(i32::MAX) => Ok(i64::MAX),
        Item::Date(days) => in_range(i64::from(days).saturating_mul(MICROS_PER_DAY)),
        _ => Err(Misfit::Kind),
    }
}

/// A wall clock is in the session's zone, as its text would be.
fn timestamptz<'a>(item: &Item, precision: u8, rules: Rules) -> Outcome<'a> {
    if let Item::Timestamp {
        micros,
        nanos,
        clock,
    } = *item
        && clock != Clock::Wall
    {
        return check_precision(micros, nanos, precision).map(Exact::Int);
    }
    let micros = timestamp(item, precision)?;
    match rules.zone_offset {
        _ if !TIMESTAMPS.contains(&micros) => Ok(Exact::Int(micros)),
        Some(offset) => in_range(micros - i64::from(offset) * MICROS_PER_SECOND).map(Exact::Int),
        None => Ok(printed(item)),
    }
}

fn in_range(micros: i64) -> Result<i64, Misfit> {
    (TIMESTAMPS.contains(&micros).then_some(micros)).ok_or(Misfit::TimeOutOfRange)
}
