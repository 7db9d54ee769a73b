//! Parsers for ISO 8601 dates and times, giving days or microseconds from 2000-01-01.

use super::Zone;
use super::scalars::digits;
use crate::definition::ColumnType;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// The day's number, if the calendar has it. `year` is 1 or later.
#[inline(always)]
pub fn day_number(year: u32, month: u32, day: u32) -> Option<i64> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const DAYS_BEFORE_2000: i64 = 730_119;
    if year == 0 || !(1..=12).contains(&month) {
        return None;
    }
    // Operators that do not branch, as real dates are unpredictable.
    let leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(400));
    let before = DAYS_BEFORE[month as usize - 1];
    let length = DAYS_BEFORE[month as usize] - before + u32::from(leap & (month == 2));
    let past = year - 1;
    let in_year = before + u32::from(leap & (month > 2)) + day.wrapping_sub(1).min(length);
    let days = past * 365 + past / 4 - past / 100 + past / 400 + in_year;
    (1..=length)
        .contains(&day)
        .then_some(i64::from(days) - DAYS_BEFORE_2000)
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
}

/// `YYYY-MM-DD`, which means the same under every `DateStyle`.
#[inline(always)]
pub(super) fn date(text: &[u8]) -> Option<i64> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else {
        return None;
    };
    let year = pair(y1, y2)? * 100 + pair(y3, y4)?;
    day_number(year, pair(m1, m2)?, pair(d1, d2)?)
}

/// A leading `HH:MM:SS` with up to six decimals, and what follows it.
#[inline]
fn clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let &[h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = text else {
        return None;
    };
    let (hour, minute, second) = (pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?);
    if hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let micros = i64::from((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND;
    let [b'.', rest @ ..] = rest else {
        return Some((micros, rest));
    };
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let unit = MICROS_PER_DIGIT.get(count)?;
    Some((
        micros + digits(&rest[..count])? as i64 * unit,
        &rest[count..],
    ))
}

const MICROS_PER_DIGIT: [i64; 7] = [1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];

#[inline]
fn date_and_clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let (day, rest) = text.split_at_checked(10)?;
    let midnight = date(day)? * MICROS_PER_DAY;
    match rest {
        [] => Some((midnight, rest)),
        [b' ' | b'T', rest @ ..] => clock(rest).map(|(micros, rest)| (midnight + micros, rest)),
        _ => None,
    }
}

pub(super) fn time(text: &[u8]) -> Option<i64> {
    clock(text).and_then(|(micros, rest)| rest.is_empty().then_some(micros))
}

pub(super) fn timestamp(text: &[u8]) -> Option<i64> {
    date_and_clock(text).and_then(|(micros, rest)| rest.is_empty().then_some(micros))
}

pub(super) fn timestamptz(text: &[u8], zone: &Zone) -> Option<i64> {
    let (local, rest) = date_and_clock(text)?;
    let (sign, hours, minutes) = match *rest {
        [] => return zone.instant(local),
        [b'Z'] => return Some(local),
        [sign, h1, h2] => (sign, pair(h1, h2)?, 0),
        [sign, h1, h2, b':', m1, m2] | [sign, h1, h2, m1, m2] => {
            (sign, pair(h1, h2)?, pair(m1, m2)?)
        }
        _ => return None,
    };
    let offset = i64::from(hours * 60 + minutes) * 60 * MICROS_PER_SECOND;
    match sign {
        _ if hours > 15 || minutes > 59 => None,
        b'+' => Some(local - offset),
        b'-' => Some(local + offset),
        _ => None,
    }
}

/// As DWS's `smalldatetime` does: up from 30 seconds on. The infinities stay.
pub fn round_to_minute(micros: i64) -> i64 {
    const MINUTE: i64 = 60 * MICROS_PER_SECOND;
    match micros {
        i64::MIN | i64::MAX => micros,
        _ => micros.saturating_add(MINUTE / 2).div_euclid(MINUTE) * MINUTE,
    }
}

/// Rounds to `precision` decimals of a second as PostgreSQL does: halves away from its epoch.
#[inline]
pub fn round(micros: i64, precision: u8) -> i64 {
    match MICROS_PER_DIGIT.get(usize::from(precision)) {
        Some(&unit) if unit > 1 => (micros.abs() + unit / 2) / unit * unit * micros.signum(),
        None if precision == ColumnType::TO_MINUTE => round_to_minute(micros),
        _ => micros,
    }
}
