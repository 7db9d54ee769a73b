//! The date macros of locations and file names, such as `@{dateformat("yyyy-MM-dd")}@`.

use chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, Timelike};

use super::options::invalid;
use crate::{Error, Result};

/// When the statement started, and the session's time zone.
pub trait Clock {
    /// Microseconds since 1970.
    fn now(&self) -> i64;

    /// Seconds east of UTC, at an instant in seconds since 1970.
    fn utc_offset(&self, instant: i64) -> i32;
}

/// A clock in UTC that stands at these microseconds since 1970.
pub struct FixedClock(pub i64);

impl Clock for FixedClock {
    fn now(&self) -> i64 {
        self.0
    }

    fn utc_offset(&self, _: i64) -> i32 {
        0
    }
}

pub(super) fn has_macro(text: &str) -> bool {
    text.contains("@{")
}

pub fn expand(mut text: &str, clock: &dyn Clock) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("@{") {
        let (call, after) = rest.split_once('}').ok_or_else(malformed)?;
        expanded.push_str(before);
        expanded.push_str(&evaluate(call.trim(), clock)?);
        text = after.trim_start().strip_prefix('@').ok_or_else(malformed)?;
    }
    Ok(expanded + text)
}

fn malformed() -> Error {
    invalid("invalid macro").with_hint(
        "Write @{dateformat(\"yyyy-MM-dd\")}@, @{dateformat(\"yyyyMMdd\",-1,DAYS)}@ or @{timestamp()}@.",
    )
}

fn evaluate(call: &str, clock: &dyn Clock) -> Result<String> {
    let (function, arguments) = (call.strip_suffix(')'))
        .and_then(|call| call.split_once('('))
        .ok_or_else(malformed)?;
    match (
        function.trim().to_ascii_lowercase().as_str(),
        arguments.trim(),
    ) {
        ("timestamp", "") => Ok(clock.now().div_euclid(1000).to_string()),
        ("dateformat", arguments) => {
            let (pattern, shift) = (arguments.strip_prefix('"'))
                .and_then(|rest| rest.split_once('"'))
                .ok_or_else(malformed)?;
            format_java(pattern, local_time(shift, clock).ok_or_else(malformed)?)
        }
        _ => Err(malformed()),
    }
}

/// Days move the calendar, so that "yesterday" is right when the clocks change; the other
/// units move the instant.
fn local_time(shift: &str, clock: &dyn Clock) -> Option<NaiveDateTime> {
    let (days, seconds) = match shift.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [""] => (0, 0),
        ["", amount, unit] => {
            let amount = i64::from(amount.parse::<i32>().ok()?);
            match unit.to_ascii_uppercase().as_str() {
                "DAYS" => (amount, 0),
                "HOURS" => (0, amount * 3600),
                "MINUTES" => (0, amount * 60),
                "SECONDS" => (0, amount),
                _ => return None,
            }
        }
        _ => return None,
    };
    let instant = DateTime::from_timestamp_micros(clock.now())?
        .checked_add_signed(TimeDelta::try_seconds(seconds)?)?;
    let offset = i64::from(clock.utc_offset(instant.timestamp()));
    (instant.naive_utc())
        .checked_add_signed(TimeDelta::try_seconds(days * 86_400 + offset)?)
        .filter(|time| (1..=9999).contains(&time.year()))
}

/// The letters of Java's `SimpleDateFormat`, in English.
fn format_java(pattern: &str, time: NaiveDateTime) -> Result<String> {
    let mut text = String::new();
    let mut chars = pattern.chars().peekable();
    let mut quoted = false;
    while let Some(letter) = chars.next() {
        if letter == '\'' && chars.next_if_eq(&'\'').is_none() {
            quoted = !quoted;
            continue;
        }
        if quoted || !letter.is_ascii_alphabetic() {
            text.push(letter);
            continue;
        }
        let width = 1 + std::iter::from_fn(|| chars.next_if_eq(&letter)).count();
        let number = |value: u32| format!("{value:0width$}", width = width.min(16));
        let named = |format| time.format(format).to_string();
        let field = match (letter, width) {
            ('y', 2) => number(time.year() as u32 % 100),
            ('y', _) => number(time.year() as u32),
            ('M', 1 | 2) => number(time.month()),
            ('M', 3) => named("%b"),
            ('M', _) => named("%B"),
            ('d', _) => number(time.day()),
            ('D', 1 | 3) => number(time.ordinal()),
            ('E', 1..=3) => named("%a"),
            ('E', _) => named("%A"),
            ('u', _) => number(time.weekday().number_from_monday()),
            ('a', _) => named("%p"),
            ('H', _) => number(time.hour()),
            ('h', _) => number(time.hour12().1),
            ('m', _) => number(time.minute()),
            ('s', _) => number(time.second()),
            ('S', _) => number(time.nanosecond() / 1_000_000),
            _ => return Err(unknown_letter(letter, width)),
        };
        text.push_str(&field);
    }
    if quoted {
        return Err(malformed());
    }
    Ok(text)
}

fn unknown_letter(letter: char, width: usize) -> Error {
    let field = letter.to_string().repeat(width.min(4));
    invalid(format!("invalid field \"{field}\" in a date macro")).with_hint(match letter {
        'Y' => "Write yyyy for the year: in Java's patterns YYYY is the year of the week.",
        'D' => "Write dd for the day of the month: in Java's patterns DD is the day of the year.",
        _ => "The fields are y, M, d, DDD, E, u, a, H, h, m, s and S. Put other letters in single quotes.",
    })
}
