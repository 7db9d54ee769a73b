//! What a number in a cell stands for, and how PostgreSQL spells that.

use std::collections::HashMap;
use std::io::Write;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

/// A spreadsheet keeps times to the millisecond. Further digits are those of a binary fraction.
const DAY_MILLIS: i64 = 86_400_000;
/// 1899-12-30 and 1904-01-01, in days of the common era.
const DAY_ZERO_1900: i64 = 693_594;
const DAY_ZERO_1904: i64 = 695_056;
/// Excel counts a 29 February 1900.
const FALSE_LEAP_DAY: i64 = 60;
/// Beyond the year 9999 in either epoch.
const MAX_DAYS: f64 = 2_958_466.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Epoch {
    #[default]
    Of1900,
    Of1904,
}

/// What a cell's format makes of its number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shown {
    #[default]
    Number,
    /// Padded with zeros to so many digits.
    Code(u8),
    Date,
    Timestamp,
    Time,
    Duration,
}

impl Shown {
    /// For styles with these numbers of formats.
    pub fn of_styles(formats: &[usize], custom: &HashMap<usize, Self>) -> Vec<Self> {
        let built_in = |format| match format {
            14..=17 | 27..=31 | 36 | 50..=54 | 57 | 58 | 71..=74 | 81 => Self::Date,
            22 | 77 => Self::Timestamp,
            18..=21 | 32..=35 | 45 | 47 | 55 | 56 | 75 | 76 | 78 | 80 => Self::Time,
            46 | 79 => Self::Duration,
            _ => Self::Number,
        };
        let shown = |format: &usize| custom.get(format).copied().unwrap_or(built_in(*format));
        formats.iter().map(shown).collect()
    }

    /// For a format such as `dd/mm/yyyy` or `00000`. Its first section counts.
    pub fn of_code(code: &str) -> Self {
        let code = code.to_lowercase();
        let (mut rest, mut marks) = (code.chars(), String::new());
        while let Some(character) = rest.next() {
            match character {
                ';' => break,
                '\\' | '_' | '*' => drop(rest.next()),
                '"' => drop(rest.find(|&it| it == '"')),
                '[' => {
                    let inner = String::from_iter(rest.by_ref().take_while(|&it| it != ']'));
                    if !inner.is_empty() && inner.chars().all(|it| "hms".contains(it)) {
                        return Self::Duration;
                    }
                }
                ' ' | '-' => {}
                mark => marks.push(mark),
            }
        }
        let marks = marks.replace("general", "#");
        // Letters beside a number's digits are its unit, but for the fraction of seconds.
        let has_fraction = marks.contains("s.0") || marks.contains("s,0");
        let is_number = marks.contains(['#', '?']) || (marks.contains('0') && !has_fraction);
        let has_time = marks.contains(['h', 's']);
        match () {
            () if marks.len() > 1 && marks.chars().all(|it| it == '0') => {
                Self::Code(marks.len().min(30) as u8)
            }
            () if is_number => Self::Number,
            () if marks.contains(['y', 'd']) && has_time => Self::Timestamp,
            () if has_time => Self::Time,
            () if marks.contains(['y', 'd', 'm']) || marks.contains("aaa") => Self::Date,
            () => Self::Number,
        }
    }
}

/// Whether a number needs no other spelling. Any 15 digits survive a double, and a longer integer
/// is kept as its writer meant it.
#[inline]
pub fn is_shortest(number: &[u8]) -> bool {
    let digits = number.strip_prefix(b"-").unwrap_or(number);
    let whole = digits.iter().take_while(|it| it.is_ascii_digit()).count();
    match digits.split_at(whole) {
        ([] | [b'0', _, ..], _) => false,
        (_, []) => number != b"-0",
        (_, [b'.', fraction @ .., b'1'..=b'9']) => {
            digits.len() <= 16 && fraction.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// Writes a count of days as what it is shown as, unless that is no date or time. A part that the
/// format hides is written too.
pub fn write_serial(days: f64, shown: Shown, epoch: Epoch, text: &mut Vec<u8>) -> bool {
    if matches!(shown, Shown::Number | Shown::Code(_)) || days.abs() >= MAX_DAYS {
        return false;
    }
    let millis = (days * DAY_MILLIS as f64).round() as i64;
    let (day, time) = (millis.div_euclid(DAY_MILLIS), millis.rem_euclid(DAY_MILLIS));
    let has_no_day = match shown {
        Shown::Duration => true,
        Shown::Time => day.abs() <= FALSE_LEAP_DAY,
        _ => day == 0 && time > 0 && epoch == Epoch::Of1900,
    };
    if has_no_day {
        write_clock(millis, text);
        return true;
    }
    let date = |day: i64| {
        let date = NaiveDate::from_num_days_from_ce_opt(day as i32)?;
        Some((date.year(), date.month(), date.day())).filter(|(year, ..)| (1..=9999).contains(year))
    };
    let date = match (epoch, day) {
        (Epoch::Of1904, _) => date(DAY_ZERO_1904 + day),
        // As Excel shows them. No date column takes them.
        (Epoch::Of1900, 0) => Some((1900, 1, 0)),
        (Epoch::Of1900, FALSE_LEAP_DAY) => Some((1900, 2, 29)),
        (Epoch::Of1900, 1..FALSE_LEAP_DAY) => date(DAY_ZERO_1900 + day + 1),
        (Epoch::Of1900, _) => date(DAY_ZERO_1900 + day),
    };
    let Some(date) = date else { return false };
    write_moment(
        date,
        (time > 0 || shown != Shown::Date).then_some(time),
        text,
    );
    true
}

/// `None` if it is in none of the usual forms.
pub fn write_iso(iso: &str, text: &mut Vec<u8>) -> Option<()> {
    let parts = |date: NaiveDate| (date.year(), date.month(), date.day());
    let millis = |time: NaiveTime| {
        i64::from(time.num_seconds_from_midnight() * 1000 + time.nanosecond() / 1_000_000)
    };
    let half = chrono::TimeDelta::microseconds(500);
    if let Ok(date) = iso.parse::<NaiveDate>() {
        write_moment(parts(date), None, text);
    } else if let Ok(moment) = iso.parse::<NaiveDateTime>() {
        let moment = moment.checked_add_signed(half)?;
        write_moment(parts(moment.date()), Some(millis(moment.time())), text);
    } else if let Ok(time) = iso.parse::<NaiveTime>() {
        write_clock(millis(time), text);
    } else {
        write_clock(duration_millis(iso)?, text);
    }
    Some(())
}

/// Of one such as `-P1DT12H30M00.5S`.
fn duration_millis(iso: &str) -> Option<i64> {
    let (sign, iso) = iso.strip_prefix('-').map_or((1.0, iso), |it| (-1.0, it));
    let period = iso.strip_prefix('P')?;
    let (days, mut clock) = period.split_once('T').unwrap_or((period, ""));
    let mut seconds = match days {
        "" => 0.0,
        days => days.strip_suffix('D')?.parse::<f64>().ok()? * 86_400.0,
    };
    for (unit, length) in [('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((count, rest)) = clock.split_once(unit) {
            (seconds, clock) = (seconds + count.parse::<f64>().ok()? * length, rest);
        }
    }
    (clock.is_empty() && seconds.abs() < MAX_DAYS * 86_400.0)
        .then(|| (sign * seconds * 1000.0).round() as i64)
}

fn write_moment((year, month, day): (i32, u32, u32), millis: Option<i64>, text: &mut Vec<u8>) {
    match u32::try_from(year) {
        Ok(year @ ..=9999) => text.extend([pair(year / 100), pair(year % 100)].as_flattened()),
        _ => _ = write!(text, "{year}"),
    }
    for part in [month, day] {
        text.push(b'-');
        text.extend(pair(part));
    }
    if let Some(millis) = millis {
        text.push(b' ');
        write_clock(millis, text);
    }
}

fn write_clock(millis: i64, text: &mut Vec<u8>) {
    text.extend((millis < 0).then_some(b'-'));
    let (seconds, fraction) = (millis.unsigned_abs() / 1000, millis.unsigned_abs() % 1000);
    text.extend((seconds < 10 * 3600).then_some(b'0'));
    text.extend(itoa::Buffer::new().format(seconds / 3600).bytes());
    for part in [seconds / 60 % 60, seconds % 60] {
        text.push(b':');
        text.extend(pair(part as u32));
    }
    if fraction > 0 {
        _ = write!(text, ".{fraction:03}");
    }
}

fn pair(number: u32) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}
