//! Gives back the dates and times that Spark and Hive showed, where they stored them in the
//! calendar of Java's older classes.

use std::ops::Range;

use arrow_array::{Array, FixedSizeBinaryArray};
use arrow_buffer::Buffer;

use super::calendar::{
    DAY, GREGORIAN_START, JAVA_TABLES_START, Zone, from_julian_day, from_julian_time,
};
use super::item::INT96_1970;
use super::types::{Clock, FileType, Unit};
use super::vector::{Data, Vector};

/// The stored times that move. Earlier ones are far outside PostgreSQL's range.
const EARLY_SECONDS: Range<i64> = -4_000_000 * DAY..JAVA_TABLES_START;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A program's major and minor release.
pub type Version = (u32, u32);

pub fn version(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Which values are in the older calendar. A time is so with the zone whose clocks showed it.
#[derive(Clone, Copy, Default)]
pub struct Calendar {
    pub dates: bool,
    pub instants: Option<Zone>,
    pub int96: Option<Zone>,
}

impl Calendar {
    /// By the keys of a file's metadata. `unnamed` is the release to assume if they name none.
    pub fn of_spark<'a>(
        lookup: impl Fn(&str) -> Option<&'a str>,
        unnamed: Option<Version>,
    ) -> Self {
        let value = |name: &str| lookup(&format!("org.apache.spark.{name}"));
        let release = value("version").and_then(version).or(unnamed);
        // Older releases do not name their zone.
        let zone = value("timeZone").and_then(|name| Zone::named(name).ok());
        let legacy = |key, first_gregorian| {
            let is_old = release.is_some_and(|release| release < first_gregorian);
            (is_old || value(key).is_some()).then_some(zone.unwrap_or(Zone::UTC))
        };
        let instants = legacy("legacyDateTime", (3, 0));
        Self {
            dates: instants.is_some(),
            instants,
            int96: legacy("legacyINT96", (3, 1)),
        }
    }

    /// Moves the vector's early values, however deep they lie.
    pub fn mend(self, ty: &FileType, vector: &mut Vector) {
        match (ty, &mut vector.data) {
            (FileType::Date, Data::Int32(days))
                if self.dates && any_below(days, GREGORIAN_START) =>
            {
                *days = (days.iter().map(|&day| from_julian_day(day.into()) as i32)).collect();
            }
            (&FileType::Timestamp(unit, Clock::Instant), Data::Int64(times)) => {
                let per_second = per_second(unit);
                if let Some(zone) = self.instants
                    && any_below(times, EARLY_SECONDS.end * per_second)
                {
                    let moved = |&time: &i64| {
                        time.saturating_add(shift(zone, time.div_euclid(per_second)) * per_second)
                    };
                    *times = times.iter().map(moved).collect();
                }
            }
            (FileType::Timestamp(_, Clock::Int96(_)), Data::Fixed(times)) => {
                if let Some(zone) = self.int96 {
                    mend_int96(zone, times);
                }
            }
            (FileType::List(item), Data::List(_, items)) => self.mend(item, items),
            (FileType::Map(_), Data::List(_, entries)) => self.mend(ty, entries),
            (FileType::Map(sides), Data::Struct(vectors)) => {
                (sides.iter().zip(vectors)).for_each(|(ty, vector)| self.mend(ty, vector));
            }
            (FileType::Struct(fields), Data::Struct(vectors)) => {
                (fields.iter().zip(vectors))
                    .for_each(|(field, vector)| self.mend(&field.ty, vector));
            }
            (FileType::Union(types), Data::Union(_, vectors)) => {
                (types.iter().zip(vectors)).for_each(|(ty, vector)| self.mend(ty, vector));
            }
            _ => {}
        }
    }

    /// Bounds of what the stored integers between these two become.
    pub fn bounds(self, ty: &FileType, [min, max]: [i64; 2]) -> [i64; 2] {
        match *ty {
            FileType::Date if self.dates => [min, max].map(from_julian_day),
            FileType::Timestamp(unit, Clock::Instant)
                if self.instants.is_some() && min < EARLY_SECONDS.end * per_second(unit) =>
            {
                // Times do not keep their order as days do, but no offset reaches a day.
                let per_day = DAY * per_second(unit);
                let day = |time: i64, step| from_julian_day(time.div_euclid(per_day) + step) + step;
                [day(min, -1), day(max, 1) + 1].map(|day| day.saturating_mul(per_day))
            }
            _ => [min, max],
        }
    }
}

fn per_second(unit: Unit) -> i64 {
    match unit {
        Unit::Millis => 1000,
        Unit::Micros => 1_000_000,
        Unit::Nanos => NANOS_PER_SECOND,
    }
}

/// Without a branch, as there is seldom one.
fn any_below<T: Copy + Into<i64>>(values: &[T], limit: i64) -> bool {
    (values.iter()).fold(false, |found, &value| found | (value.into() < limit))
}

/// The seconds from a stored instant to the one at which the zone's clocks show the same today.
fn shift(zone: Zone, stored: i64) -> i64 {
    match EARLY_SECONDS.contains(&stored) {
        true => zone.instant(from_julian_time(stored + zone.old_offset(stored))) - stored,
        false => 0,
    }
}

/// An INT96 is the nanoseconds of a day, which may spill into other days, and then that day.
fn mend_int96(zone: Zone, times: &mut FixedSizeBinaryArray) {
    let day =
        |&[.., a, b, c, d]: &[u8; 12]| i64::from(i32::from_le_bytes([a, b, c, d])) - INT96_1970;
    let stored = times.value_data().as_chunks().0;
    let is_early = |(row, time)| day(time) * DAY < EARLY_SECONDS.end && times.is_valid(row);
    if !stored.iter().enumerate().any(is_early) {
        return;
    }
    let mut moved = stored.to_vec();
    for time in &mut moved {
        let midnight = day(time) * DAY;
        let bytes = &mut time.as_chunks_mut().0[0];
        let nanos = i64::from_le_bytes(*bytes);
        let seconds = shift(zone, midnight + nanos.div_euclid(NANOS_PER_SECOND));
        *bytes = nanos
            .saturating_add(seconds * NANOS_PER_SECOND)
            .to_le_bytes();
    }
    let bytes = Buffer::from_vec(moved.into_flattened());
    *times = FixedSizeBinaryArray::new(times.value_length(), bytes, times.nulls().cloned());
}
