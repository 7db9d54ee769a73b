//! The calendar and time zone of a file's writer, in which ORC's dates and timestamps are stored.

use std::ops::RangeInclusive;

use prost::Message;

use super::messages::{CalendarKind, ColumnStatistics, Footer};
use super::{EPOCH_SECONDS, NANOS_PER_MILLI};
use crate::Result;
use crate::format::columnar::calendar::{DAY, Zone, from_julian_day, from_julian_time};

/// Also that of a file which names no writer.
const JAVA_WRITER: u32 = 0;

/// The writer versions of the libraries that Hive 3.1 came with.
const HIVE_3_VERSIONS: RangeInclusive<u32> = 6..=7;

/// The Gregorian 0001-01-01, in days from 1970. The Julian calendar calls it 0001-01-03.
const FIRST_GREGORIAN_DAY: i64 = -719_162;

#[derive(Clone, Copy, Default)]
pub struct Calendar {
    pub is_java: bool,
    /// Its days before 1582 are Julian, as Hive's and Spark's are.
    pub is_julian: bool,
}

impl Calendar {
    pub fn of(footer: &Footer, writer_version: u32) -> Self {
        let is_java = footer.writer == JAVA_WRITER;
        let is_julian = match CalendarKind::try_from(footer.calendar) {
            Ok(CalendarKind::Unknown) => is_java && !seems_gregorian(footer, writer_version),
            kind => kind == Ok(CalendarKind::JulianGregorian),
        };
        Self { is_java, is_julian }
    }

    /// The day that has the same year, month and day in PostgreSQL's calendar.
    #[inline]
    pub fn day(self, stored: i64) -> i64 {
        match self.is_julian {
            true => from_julian_day(stored),
            false => stored,
        }
    }

    /// The writer's clock in the zone of this name.
    pub fn clock(self, name: &str) -> Result<WriterClock> {
        let zone = Zone::named(name)?;
        Ok(WriterClock {
            calendar: self,
            zone,
            epoch: zone.instant(EPOCH_SECONDS),
        })
    }
}

/// Before Java's library named its calendar it was Julian, except under Hive 3.1, which leaves no
/// mark. What gives that away is the date that stands for "no date" in so many tables. Presto once
/// passed for Java's library too.
fn seems_gregorian(footer: &Footer, writer_version: u32) -> bool {
    let has_key = |end: &[u8]| footer.metadata.iter().any(|item| item.name.ends_with(end));
    let starts_on_first_day = |encoded: &Vec<u8>| {
        let column = ColumnStatistics::decode(&encoded[..]).unwrap_or_default();
        let day = column.dates.and_then(|days| days.min);
        let time = column.timestamps.and_then(|times| times.min);
        day.map(i64::from) == Some(FIRST_GREGORIAN_DAY)
            || time == Some(FIRST_GREGORIAN_DAY * DAY * 1000)
    };
    let may_be_hive_3 =
        HIVE_3_VERSIONS.contains(&writer_version) && !has_key(b"org.apache.spark.version");
    has_key(b".writer.version")
        || may_be_hive_3 && footer.statistics.iter().any(starts_on_first_day)
}

#[derive(Clone, Copy)]
pub struct WriterClock {
    calendar: Calendar,
    zone: Zone,
    /// When it showed ORC's epoch, in seconds from 1970.
    epoch: i64,
}

impl WriterClock {
    /// What it showed, as seconds from 1970 and nanoseconds.
    #[inline]
    pub fn moment(self, stored_seconds: i64, stored_nanos: i64) -> (i64, i64) {
        // The low three bits count trailing zeros, less one.
        let nanos = match stored_nanos & 7 {
            0 => stored_nanos >> 3,
            zeros => (stored_nanos >> 3).saturating_mul(10_i64.pow(zeros as u32 + 1)),
        };
        let instant = stored_seconds.saturating_add(self.epoch);
        let instant = instant.saturating_sub((instant < 0 && nanos >= NANOS_PER_MILLI).into());
        let wall = instant.saturating_add(match self.calendar.is_java {
            true => self.zone.old_offset(instant),
            false => self.zone.offset(instant),
        });
        match self.calendar.is_julian {
            true => (from_julian_time(wall), nanos),
            false => (wall, nanos),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::columnar::calendar::tests::day;

    const HOUR: i64 = 3600;
    const JAVA: Calendar = Calendar {
        is_java: true,
        is_julian: false,
    };

    /// How far the writer's clock stood from its offset in January 2015, on 1 July.
    fn summer_shift(calendar: Calendar, zone: &str, year: i32) -> i64 {
        let midnight = day(year, 7, 1) * DAY;
        calendar
            .clock(zone)
            .unwrap()
            .moment(midnight - EPOCH_SECONDS, 0)
            .0
            - midnight
    }

    #[test]
    fn the_writers_zone_applies_in_every_century() {
        assert_eq!(summer_shift(JAVA, "America/Los_Angeles", 2020), HOUR);
        assert_eq!(summer_shift(JAVA, "America/Los_Angeles", 9999), HOUR);
        assert_eq!(summer_shift(JAVA, "America/Los_Angeles", 1800), 0);
        assert_eq!(
            summer_shift(Calendar::default(), "America/Los_Angeles", 1800),
            7 * 60 + 2
        );
        assert_eq!(summer_shift(JAVA, "Australia/Sydney", 2020), -HOUR);
        assert_eq!(summer_shift(JAVA, "PST", 2020), HOUR);
        assert_eq!(summer_shift(JAVA, "EST", 1903), 0);
        assert_eq!(summer_shift(JAVA, "GMT+08:00", 2020), 0);
        assert!(JAVA.clock("Mars/Olympus").is_err());
    }
}
