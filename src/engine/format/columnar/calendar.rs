//! The calendars and time zones of Java's writers. Times are in seconds from 1970, and offsets in
//! seconds east of UTC.
//!
//! Java's older classes are Julian before 1582-10-15 and know no zone's history before 1900. Its
//! newer ones are Gregorian throughout and follow the zone tables, as PostgreSQL does.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

use crate::{Error, Result};

pub const DAY: i64 = 86_400;

/// The zone tables end with this century; later years take the rules of a like year in it.
const LAST_YEARS: RangeInclusive<i32> = 2070..=2098;

/// From 1900 on, the older and the newer classes agree.
pub const JAVA_TABLES_START: i64 = -2_208_988_800;

/// 1582-10-15, in days from 1970.
pub const GREGORIAN_START: i64 = -141_427;

/// Java's own names for zones.
const JAVA_ZONES: [(&str, Tz); 28] = [
    ("ACT", Tz::Australia__Darwin),
    ("AET", Tz::Australia__Sydney),
    ("AGT", Tz::America__Argentina__Buenos_Aires),
    ("ART", Tz::Africa__Cairo),
    ("AST", Tz::America__Anchorage),
    ("BET", Tz::America__Sao_Paulo),
    ("BST", Tz::Asia__Dhaka),
    ("CAT", Tz::Africa__Harare),
    ("CNT", Tz::America__St_Johns),
    ("CST", Tz::America__Chicago),
    ("CTT", Tz::Asia__Shanghai),
    ("EAT", Tz::Africa__Addis_Ababa),
    ("ECT", Tz::Europe__Paris),
    ("EST", Tz::Etc__GMTPlus5),
    ("HST", Tz::Etc__GMTPlus10),
    ("IET", Tz::America__Indiana__Indianapolis),
    ("IST", Tz::Asia__Kolkata),
    ("JST", Tz::Asia__Tokyo),
    ("MIT", Tz::Pacific__Apia),
    ("MST", Tz::Etc__GMTPlus7),
    ("NET", Tz::Asia__Yerevan),
    ("NST", Tz::Pacific__Auckland),
    ("PLT", Tz::Asia__Karachi),
    ("PNT", Tz::America__Phoenix),
    ("PRT", Tz::America__Puerto_Rico),
    ("PST", Tz::America__Los_Angeles),
    ("SST", Tz::Pacific__Guadalcanal),
    ("VST", Tz::Asia__Ho_Chi_Minh),
];

/// The day that has in PostgreSQL's calendar the year, month and day that `stored` has in the
/// older classes'. A 29 February that only the latter has becomes 1 March, as in Spark.
#[inline]
pub fn from_julian_day(stored: i64) -> i64 {
    /// The Julian 1 March of the year 0.
    const JULIAN_START: i64 = -719_470;
    if !(i32::MIN.into()..GREGORIAN_START).contains(&stored) {
        return stored;
    }
    let year = (4 * (stored - JULIAN_START) + 3).div_euclid(1461);
    stored + 2 - year.div_euclid(100) + year.div_euclid(400)
}

/// The same for what a clock showed.
#[inline]
pub fn from_julian_time(wall: i64) -> i64 {
    let day = wall.div_euclid(DAY);
    wall + (from_julian_day(day) - day) * DAY
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// By any name that Java gives it.
    pub fn named(name: &str) -> Result<Self> {
        let alias = JAVA_ZONES.iter().find(|(alias, _)| *alias == name);
        match alias.map(|&(_, tz)| tz).or(name.parse().ok()) {
            Some(Tz::UTC | Tz::Etc__UTC | Tz::GMT) => Ok(Self::UTC),
            Some(tz) => Ok(Self::Named(tz)),
            None => fixed_offset(name).map(Self::Fixed).ok_or_else(|| {
                let name: String = name.chars().take(100).collect();
                Error::unsupported(format!(
                    "the file was written in the unknown time zone {name:?}"
                ))
            }),
        }
    }

    #[inline]
    pub fn offset(self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset.into(),
            Self::Named(rules) => offset_at(rules, instant),
        }
    }

    /// The offset in the older classes, which apply today's standard time before 1900.
    #[inline]
    pub fn old_offset(self, instant: i64) -> i64 {
        /// Falls in Ramadan, when Morocco keeps the time that Java takes for its standard.
        const JANUARY_2030: i64 = 1_895_097_600;
        match instant < JAVA_TABLES_START {
            true => (self.offset(JANUARY_2030)).min(self.offset(JANUARY_2030 + 182 * DAY)),
            false => self.offset(instant),
        }
    }

    /// When the zone's clocks showed `wall`; if they did so twice, the later time.
    pub fn instant(self, wall: i64) -> i64 {
        let after = self.offset(wall + DAY);
        match self.offset(wall - after) == after {
            true => wall - after,
            false => wall - self.offset(wall - DAY),
        }
    }
}

/// Of a name such as `GMT+08:00`, `UTC-3`, `+0530` or `Z`.
fn fixed_offset(name: &str) -> Option<i32> {
    let prefixes = ["GMT", "UTC", "UT", "Z", ""];
    let signed = prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    let (sign, digits) = match signed.split_at_checked(1) {
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        _ => return signed.is_empty().then_some(0),
    };
    let (hours, minutes) = (digits.split_once(':'))
        .or(digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().map(i32::from).ok());
    Some(sign * (hours.filter(|&hours| hours < 24)? * 60 + minutes.filter(|&at| at < 60)?) * 60)
}

fn offset_at(rules: Tz, instant: i64) -> i64 {
    let mut time = DateTime::from_timestamp(instant, 0)
        .unwrap_or_default()
        .naive_utc();
    if time.year() > *LAST_YEARS.end() {
        let calendar =
            |year| NaiveDate::from_yo_opt(year, 1).map(|day| (day.weekday(), day.leap_year()));
        let like = LAST_YEARS
            .clone()
            .find(|&year| calendar(year) == calendar(time.year()));
        time = like.and_then(|year| time.with_year(year)).unwrap_or(time);
    }
    rules
        .offset_from_utc_datetime(&time)
        .fix()
        .local_minus_utc()
        .into()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn day(year: i32, month: u32, day: u32) -> i64 {
        (NaiveDate::from_ymd_opt(year, month, day).unwrap() - DateTime::UNIX_EPOCH.date_naive())
            .num_days()
    }

    #[test]
    fn julian_days_keep_their_dates() {
        assert_eq!(from_julian_day(day(1582, 10, 15)), day(1582, 10, 15));
        assert_eq!(from_julian_day(day(1582, 10, 14)), day(1582, 10, 4));
        assert_eq!(from_julian_day(day(1500, 3, 11)), day(1500, 3, 1));
        assert_eq!(from_julian_day(day(1500, 3, 10)), day(1500, 3, 1));
        assert_eq!(from_julian_day(day(1500, 3, 9)), day(1500, 2, 28));
        assert_eq!(from_julian_day(day(0, 12, 30)), day(1, 1, 1));
    }

    #[test]
    fn the_older_classes_keep_standard_time_before_1900() {
        for (name, hours) in [("Europe/Dublin", 0), ("Africa/Casablanca", 0), ("AET", 10)] {
            let offset = Zone::named(name).unwrap().old_offset(JAVA_TABLES_START - 1);
            assert_eq!(offset, hours * 3600, "{name}");
        }
    }

    #[test]
    fn an_offset_has_many_names() {
        let offsets = [
            ("", 0),
            ("Z", 0),
            ("GMT+08:00", 480),
            ("GMT+8", 480),
            ("UTC-03:30", -210),
            ("+0530", 330),
        ];
        for (name, minutes) in offsets {
            assert_eq!(Zone::named(name), Ok(Zone::Fixed(minutes * 60)), "{name}");
        }
        for name in ["Mars/Olympus", "GMT+", "+25:00", "+1é", "UTCx"] {
            assert!(Zone::named(name).is_err(), "{name}");
        }
    }
}
