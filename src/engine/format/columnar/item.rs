//! One value of a columnar file, with its meaning.

use std::io::Write;
use std::ops::{Range, RangeInclusive};

use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use arrow_buffer::i256;

use super::types::{Clock, Field, FileType, Unit};
use super::vector::{Vector, View};
use crate::value::input::Decimal;
use crate::value::input::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::value::output::Value;

/// From 1970, where files count from, to 2000, where PostgreSQL does.
pub const EPOCH_DAYS: i64 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS * MICROS_PER_DAY;

/// The day that an INT96 has for 1970-01-01.
pub const INT96_1970: i64 = 2_440_588;

/// What PostgreSQL's types hold, apart from the infinities.
pub const DATES: RangeInclusive<i64> = -2_451_545..=2_145_031_948;
pub const TIMESTAMPS: RangeInclusive<i64> = -211_813_488_000_000_000..=9_223_371_331_199_999_999;

/// Dates and times are in PostgreSQL's units, with its infinities.
#[derive(Clone)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float4(f32),
    Float8(f64),
    Decimal(Decimal),
    /// The digits of a decimal that needs more than 128 bits.
    LongDecimal(String),
    Date(i32),
    Time {
        micros: i64,
        nanos: u16,
    },
    Timestamp {
        micros: i64,
        nanos: u16,
        clock: Clock,
    },
    Interval {
        months: i32,
        days: i32,
        millis: u32,
    },
    /// Should be UTF-8, as should the next.
    Text(&'a [u8]),
    Json(&'a [u8]),
    Binary(&'a [u8]),
    Uuid(&'a [u8; 16]),
    List(View<'a>, Range<usize>),
    /// Keys and values.
    Map([View<'a>; 2], Range<usize>),
    Struct(&'a [Field], &'a [Vector], usize),
    /// A date or time that PostgreSQL cannot hold, in words.
    FarTime(String),
    /// Bytes that are no value of their type.
    Invalid,
}

impl<'a> Item<'a> {
    /// A value that is stored as an integer; one of 32 bits comes sign-extended.
    #[inline]
    pub fn of_int(ty: &FileType, raw: i64) -> Self {
        let split = |unit| match unit {
            Unit::Millis => (i128::from(raw) * 1000, 0),
            Unit::Micros => (raw.into(), 0),
            Unit::Nanos => (raw.div_euclid(1000).into(), raw.rem_euclid(1000) as u16),
        };
        match *ty {
            FileType::Bool => Self::Bool(raw != 0),
            FileType::Int { signed: true, .. } => Self::Int(raw.into()),
            FileType::Int { bits: 64, .. } => Self::Int((raw as u64).into()),
            FileType::Int { .. } => Self::Int((raw as u32).into()),
            FileType::Decimal { scale, .. } => Self::Decimal(Decimal {
                units: raw.into(),
                scale,
            }),
            FileType::Date => Self::of_days(raw),
            FileType::Time(unit) => match split(unit) {
                (micros, nanos) if (0..=MICROS_PER_DAY.into()).contains(&micros) => Self::Time {
                    micros: micros as i64,
                    nanos,
                },
                (micros, _) => Self::FarTime(format!("{micros} microseconds from midnight")),
            },
            FileType::Timestamp(unit, clock) => {
                let (micros, nanos) = split(unit);
                Self::of_micros(micros, nanos, clock)
            }
            _ => Self::Invalid,
        }
    }

    /// The greatest integer and its negation are the infinities, as in DuckDB's files.
    fn of_days(raw: i64) -> Self {
        match raw.saturating_sub(EPOCH_DAYS) {
            days if DATES.contains(&days) => Self::Date(days as i32),
            _ if raw == i64::from(i32::MAX) => Self::Date(i32::MAX),
            _ if raw == -i64::from(i32::MAX) => Self::Date(i32::MIN),
            _ => Self::FarTime(format!("{raw} days from 1970")),
        }
    }

    #[inline]
    fn of_micros(raw: i128, nanos: u16, clock: Clock) -> Self {
        let micros = match i64::try_from(raw - i128::from(EPOCH_MICROS)) {
            _ if raw == i64::MAX.into() => i64::MAX,
            _ if raw == (-i64::MAX).into() => i64::MIN,
            Ok(micros) if TIMESTAMPS.contains(&micros) => micros,
            _ => return Self::FarTime(format!("{raw} microseconds from 1970")),
        };
        Self::Timestamp {
            micros,
            nanos,
            clock,
        }
    }

    /// Seconds from 1970, and nanoseconds after them.
    #[inline]
    pub fn of_moment(seconds: i64, nanos: i64, clock: Clock) -> Self {
        let micros = i128::from(seconds) * 1_000_000 + i128::from(nanos.div_euclid(1000));
        Self::of_micros(micros, nanos.rem_euclid(1000) as u16, clock)
    }

    #[inline]
    pub fn of_bytes(ty: &FileType, bytes: &'a [u8]) -> Self {
        match (ty, bytes.as_chunks::<4>()) {
            (FileType::Text | FileType::UuidText, _) => Self::Text(bytes),
            (FileType::Json, _) => Self::Json(bytes),
            (FileType::Binary, _) => Self::Binary(bytes),
            (FileType::Uuid, _) => bytes.try_into().map_or(Self::Invalid, Self::Uuid),
            (&FileType::Decimal { scale, .. }, _) => Self::of_big_endian(bytes, scale),
            (FileType::Float16, ([], &[low, high])) => {
                let half = <Float16Type as ArrowPrimitiveType>::Native::from_le_bytes([low, high]);
                Self::Float4(half.to_f32())
            }
            (FileType::Interval, (&[months, days, millis], [])) => Self::Interval {
                months: i32::from_le_bytes(months),
                days: i32::from_le_bytes(days),
                millis: u32::from_le_bytes(millis),
            },
            (&FileType::Timestamp(unit, clock), (&[low, middle, high], [])) => {
                let [low, middle] = [low, middle].map(|word| u64::from(u32::from_le_bytes(word)));
                let (low, high) = (middle << 32 | low, i32::from_le_bytes(high));
                match clock {
                    Clock::Int96(_) => Self::of_int96(high, low as i64, clock),
                    _ => Self::of_wide(i128::from(high) << 64 | i128::from(low), unit, clock),
                }
            }
            _ => Self::Invalid,
        }
    }

    /// A count of 96 bits.
    fn of_wide(raw: i128, unit: Unit, clock: Clock) -> Self {
        let nanos = match unit {
            Unit::Millis => raw * 1_000_000,
            Unit::Micros => raw * 1000,
            Unit::Nanos => raw,
        };
        Self::of_micros(nanos.div_euclid(1000), nanos.rem_euclid(1000) as u16, clock)
    }

    fn of_int96(julian_day: i32, nanos: i64, clock: Clock) -> Self {
        let mut micros = i128::from(i64::from(julian_day) - INT96_1970)
            * i128::from(MICROS_PER_DAY)
            + i128::from(nanos.div_euclid(1000));
        // Spark's 64-bit arithmetic wraps after the year 287,564, and so must ours to undo it.
        if micros < i64::MIN.into() {
            micros = (micros as i64).into();
        }
        Self::of_micros(micros, nanos.rem_euclid(1000) as u16, clock)
    }

    fn of_big_endian(bytes: &[u8], scale: u8) -> Self {
        let mut wide = match bytes.first() {
            Some(0x80..) => [0xFF; 32],
            _ => [0; 32],
        };
        let Some(start @ ..32) = wide.len().checked_sub(bytes.len()) else {
            return Self::Invalid;
        };
        wide[start..].copy_from_slice(bytes);
        let units = i256::from_be_bytes(wide);
        if let Some(units) = units.to_i128() {
            return Self::Decimal(Decimal { units, scale });
        }
        let (signed, scale) = (units.to_string(), usize::from(scale));
        let (sign, digits) = signed.split_at(usize::from(units.is_negative()));
        let digits = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let point = if scale > 0 { "." } else { "" };
        Self::LongDecimal(format!("{sign}{whole}{point}{fraction}"))
    }

    /// Appends the text of a value that is not nested, in a form that PostgreSQL reads under any
    /// settings. `separator` stands between a date and its time.
    pub fn print(&self, separator: u8, out: &mut Vec<u8>) {
        let mut put = |text: std::fmt::Arguments| out.write_fmt(text).expect("memory takes it");
        match *self {
            Self::Bool(value) => put(format_args!("{value}")),
            Self::Int(value) => put(format_args!("{value}")),
            Self::Decimal(value) => put(format_args!("{value}")),
            Self::LongDecimal(ref text) | Self::FarTime(ref text) => put(format_args!("{text}")),
            Self::Interval {
                months,
                days,
                millis,
            } => {
                let (seconds, millis) = (millis / 1000, millis % 1000);
                put(format_args!("P{months}M{days}DT{seconds}.{millis:03}S"));
            }
            Self::Float4(value) => Value::Float4(value).print(out),
            Self::Float8(value) => Value::Float8(value).print(out),
            Self::Date(days) => Value::Date(days).print(out),
            Self::Time { micros, nanos } => print_time(micros, nanos, out),
            Self::Timestamp { micros, .. } if !TIMESTAMPS.contains(&micros) => {
                Value::Timestamp(micros).print(out);
            }
            Self::Timestamp {
                micros,
                nanos,
                clock,
            } => {
                let micros = wall_time(micros, clock);
                Value::Date(micros.div_euclid(MICROS_PER_DAY) as i32).print(out);
                let era: &[u8] = if out.ends_with(b" BC") { b" BC" } else { b"" };
                out.truncate(out.len() - era.len());
                out.push(separator);
                print_time(micros.rem_euclid(MICROS_PER_DAY), nanos, out);
                if clock == Clock::Instant {
                    out.extend_from_slice(b"+00:00");
                }
                out.extend_from_slice(era);
            }
            Self::Text(text) | Self::Json(text) => out.extend_from_slice(text),
            Self::Binary(bytes) => Value::Bytea(bytes).print(out),
            Self::Uuid(bytes) => Value::Uuid(bytes).print(out),
            Self::Null | Self::Invalid | Self::List(..) | Self::Map(..) | Self::Struct(..) => {}
        }
    }
}

/// What the writer's clock showed at a finite timestamp.
#[inline]
pub fn wall_time(micros: i64, clock: Clock) -> i64 {
    let Clock::Int96(zone) = clock else {
        return micros;
    };
    let seconds = micros.div_euclid(MICROS_PER_SECOND) + EPOCH_MICROS / MICROS_PER_SECOND;
    micros + zone.offset(seconds) * MICROS_PER_SECOND
}

fn print_time(micros: i64, nanos: u16, out: &mut Vec<u8>) {
    let fraction = micros % MICROS_PER_SECOND;
    if nanos == 0 {
        return Value::Time(micros).print(out);
    }
    Value::Time(micros - fraction).print(out);
    out.extend_from_slice(
        format!(".{fraction:06}{nanos:03}")
            .trim_end_matches('0')
            .as_bytes(),
    );
}
