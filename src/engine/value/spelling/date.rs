//! Reads a date or time by its template. Unlike `to_timestamp`, it never skips or makes up a part.

use crate::definition::{DateTemplate, Pattern, TemplateItem, TemplateKind};
use crate::value::charset::Charsets;
use crate::value::input::calendar::day_number;
use crate::{Result, SqlState};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// From the weekday of day number 0.
const DAYS: [&str; 7] = [
    "saturday",
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
];
const SHORT_NAME_LEN: usize = 3;
/// As in `to_timestamp`, two digits mean the year that is nearest to 2020.
const FIRST_SHORT_YEAR: u32 = 1970;
const MAX_ZONE_HOURS: u32 = 15;

enum Step {
    /// With no separator beside it, a number must have all its digits.
    Pattern {
        pattern: Pattern,
        is_packed: bool,
    },
    Spaces,
    Literal(Vec<u8>),
}

pub struct DateSpelling {
    template: DateTemplate,
    steps: Vec<Step>,
    /// A date's time of day is not dropped, so that `strict` sees it.
    pub keeps_time: bool,
}

#[derive(Clone, Copy)]
pub enum Misfit {
    Shape,
    Range,
    Weekday,
    /// 12 o'clock, with no AM or PM.
    Twelve,
}

#[derive(Default)]
struct Parts {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    weekday: Option<u32>,
    hour: u32,
    hour12: Option<u32>,
    is_afternoon: Option<bool>,
    minute: u32,
    second: u32,
    micros: u32,
    zone_sign: Option<u8>,
    zone_hour: u32,
    zone_minute: u32,
}

fn is_digits(item: Option<&TemplateItem>) -> bool {
    use Pattern::*;
    matches!(
        item,
        Some(TemplateItem::Pattern(
            Year | ShortYear
                | Month
                | Day
                | DayOfYear
                | Hour12
                | Hour24
                | Minute
                | Second
                | SecondOfDay
                | Fraction(_)
                | ZoneMinute
        ))
    )
}

impl DateSpelling {
    pub fn new(template: &DateTemplate, charsets: &dyn Charsets) -> Result<Self> {
        let items = &template.items;
        let step = |(at, item): (usize, &TemplateItem)| {
            Ok(match *item {
                TemplateItem::Pattern(pattern) => Step::Pattern {
                    pattern,
                    is_packed: is_digits(items.get(at + 1))
                        || (is_digits(Some(item)) && is_digits(items[..at].last())),
                },
                TemplateItem::Spaces => Step::Spaces,
                TemplateItem::Literal(literal) => {
                    Step::Literal(charsets.to_database(&literal.to_string())?)
                }
            })
        };
        Ok(Self {
            steps: items.iter().enumerate().map(step).collect::<Result<_>>()?,
            template: template.clone(),
            keeps_time: false,
        })
    }

    /// Appends the ISO 8601 form.
    pub fn respell(&self, field: &[u8], plain: &mut Vec<u8>) -> Result<(), Misfit> {
        let parts = self.split(field).ok_or(Misfit::Shape)?;
        let ((year, month, day), hour) = (parts.date()?, parts.checked_hour()?);
        let kind = self.template.kind;
        if kind != TemplateKind::Time {
            print::<4>(b"", year, plain);
            print::<2>(b"-", month, plain);
            print::<2>(b"-", day, plain);
        }
        let is_midnight = (hour, parts.minute, parts.second, parts.micros) == (0, 0, 0, 0);
        if kind == TemplateKind::Date && (is_midnight || !self.keeps_time) {
            return Ok(());
        }
        print::<2>(
            if kind == TemplateKind::Time {
                b""
            } else {
                b" "
            },
            hour,
            plain,
        );
        print::<2>(b":", parts.minute, plain);
        print::<2>(b":", parts.second, plain);
        if parts.micros > 0 {
            print::<6>(b".", parts.micros, plain);
        }
        if let Some(sign) = parts.zone_sign {
            print::<2>(&[sign], parts.zone_hour, plain);
            print::<2>(b":", parts.zone_minute, plain);
        }
        Ok(())
    }

    /// The SQLSTATE and detail for a field that `respell` refuses.
    pub fn explain(&self, field: &[u8]) -> (SqlState, String) {
        let misfit = self
            .respell(field, &mut Vec::new())
            .err()
            .unwrap_or(Misfit::Shape);
        let (sqlstate, reason) = match misfit {
            Misfit::Shape => (
                SqlState::INVALID_DATETIME_FORMAT,
                "the value has another form",
            ),
            Misfit::Range => (
                SqlState::DATETIME_FIELD_OVERFLOW,
                "there is no such date or time",
            ),
            Misfit::Weekday => (
                SqlState::INVALID_DATETIME_FORMAT,
                "the date falls on another day of the week",
            ),
            Misfit::Twelve => (
                SqlState::INVALID_DATETIME_FORMAT,
                "without AM or PM, hour 12 could be noon or midnight; HH24 is the 24-hour clock",
            ),
        };
        (
            sqlstate,
            format!("The template is \"{}\", but {reason}.", self.template.text),
        )
    }

    fn split(&self, field: &[u8]) -> Option<Parts> {
        let (mut parts, mut rest) = (Parts::default(), Cursor(field));
        // `to_char` pads full names with spaces.
        let mut may_be_padded = false;
        for step in &self.steps {
            if may_be_padded && !matches!(step, Step::Spaces) {
                rest.skip_spaces();
            }
            match step {
                Step::Pattern { pattern, is_packed } => {
                    parts.read(*pattern, *is_packed, &mut rest)?
                }
                Step::Spaces => rest.skip_spaces().then_some(())?,
                Step::Literal(text) => rest.take(text).then_some(())?,
            }
            may_be_padded = matches!(
                step,
                Step::Pattern {
                    pattern: Pattern::MonthName | Pattern::DayName,
                    ..
                }
            );
        }
        rest.0.is_empty().then_some(parts)
    }
}

impl Parts {
    fn read(&mut self, pattern: Pattern, is_packed: bool, rest: &mut Cursor<'_>) -> Option<()> {
        let mut number = |width| rest.digits(if is_packed { width } else { 1 }, width);
        match pattern {
            Pattern::Month => self.month = Some(number(2)?),
            Pattern::Day => self.day = Some(number(2)?),
            Pattern::DayOfYear => self.day_of_year = Some(number(3)?),
            Pattern::Hour12 => self.hour12 = Some(number(2)?),
            Pattern::Hour24 => self.hour = number(2)?,
            Pattern::Minute => self.minute = number(2)?,
            Pattern::Second => self.second = number(2)?,
            Pattern::SecondOfDay => {
                let seconds = number(5)?;
                (self.hour, self.minute, self.second) =
                    (seconds / 3600, seconds / 60 % 60, seconds % 60);
            }
            Pattern::Year => self.year = Some(rest.digits(4, 4)?),
            Pattern::ShortYear => {
                let past_first = (rest.digits(2, 2)? + 100 - FIRST_SHORT_YEAR % 100) % 100;
                self.year = Some(FIRST_SHORT_YEAR + past_first);
            }
            Pattern::Fraction(width) => {
                let (before, width) = (rest.0.len(), usize::from(width));
                let value = rest.digits(if is_packed { width } else { 1 }, width)?;
                self.micros = value * 10_u32.pow(6 - (before - rest.0.len()) as u32);
            }
            Pattern::MonthName => self.month = Some(rest.one_of(MONTHS)? + 1),
            Pattern::ShortMonthName => self.month = Some(rest.one_of(MONTHS.map(short))? + 1),
            Pattern::DayName => self.weekday = Some(rest.one_of(DAYS)?),
            Pattern::ShortDayName => self.weekday = Some(rest.one_of(DAYS.map(short))?),
            Pattern::Meridiem => self.is_afternoon = Some(rest.one_of(["am", "pm"])? == 1),
            Pattern::DottedMeridiem => {
                self.is_afternoon = Some(rest.one_of(["a.m.", "p.m."])? == 1)
            }
            Pattern::Ordinal => drop(rest.one_of(["st", "nd", "rd", "th"])?),
            Pattern::ZoneMinute => self.zone_minute = rest.digits(2, 2)?,
            Pattern::ZoneHour => self.read_zone_hour(if is_packed { 2 } else { 1 }, rest)?,
            Pattern::Offset if rest.take(b"Z") => self.zone_sign = Some(b'+'),
            Pattern::Offset => {
                self.read_zone_hour(2, rest)?;
                if rest.take(b":") || rest.0.first().is_some_and(u8::is_ascii_digit) {
                    self.zone_minute = rest.digits(2, 2)?;
                }
            }
        }
        Some(())
    }

    fn read_zone_hour(&mut self, min_digits: usize, rest: &mut Cursor<'_>) -> Option<()> {
        self.zone_sign = Some(b"+-"[rest.one_of(["+", "-"])? as usize]);
        self.zone_hour = rest.digits(min_digits, 2)?;
        Some(())
    }

    fn date(&self) -> Result<(u32, u32, u32), Misfit> {
        let year = self.year.unwrap_or(1);
        let number = |month, day| day_number(year, month, day).ok_or(Misfit::Range);
        let (mut month, mut day) = (self.month.unwrap_or(1), self.day.unwrap_or(1));
        if let Some(day_of_year) = self.day_of_year {
            day = day_of_year;
            while month < 12
                && let length = (number(month + 1, 1)? - number(month, 1)?) as u32
                && day > length
            {
                (month, day) = (month + 1, day - length);
            }
        }
        let weekday = number(month, day)?.rem_euclid(7) as u32;
        if self.weekday.is_some_and(|named| named != weekday) {
            return Err(Misfit::Weekday);
        }
        Ok((year, month, day))
    }

    /// The hour of the day, if the time and its zone exist.
    fn checked_hour(&self) -> Result<u32, Misfit> {
        let hour = match (self.hour12, self.is_afternoon) {
            (None, _) => self.hour,
            (Some(12), None) => return Err(Misfit::Twelve),
            (Some(hour @ 1..=12), is_afternoon) => {
                hour % 12 + 12 * u32::from(is_afternoon == Some(true))
            }
            (Some(_), _) => return Err(Misfit::Range),
        };
        let exists = hour < 24
            && self.minute.max(self.second).max(self.zone_minute) < 60
            && self.zone_hour <= MAX_ZONE_HOURS;
        exists.then_some(hour).ok_or(Misfit::Range)
    }
}

fn short(name: &str) -> &str {
    &name[..SHORT_NAME_LEN]
}

/// Appends `before`, and `value` in `N` digits.
fn print<const N: usize>(before: &[u8], mut value: u32, plain: &mut Vec<u8>) {
    let mut digits = [b'0'; N];
    for digit in digits.iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    plain.extend_from_slice(before);
    plain.extend_from_slice(&digits);
}

/// What is left of a field.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Takes `text`, in any letter case, if it comes next.
    fn take(&mut self, text: &[u8]) -> bool {
        let split = self.0.split_at_checked(text.len());
        let found = split.filter(|(head, _)| head.eq_ignore_ascii_case(text));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn one_of<const N: usize>(&mut self, words: [&str; N]) -> Option<u32> {
        let found = words.iter().position(|word| self.take(word.as_bytes()));
        found.map(|index| index as u32)
    }

    fn digits(&mut self, min: usize, max: usize) -> Option<u32> {
        let count = self
            .0
            .iter()
            .take(max)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let digits = self.0.split_off(..count).filter(|_| count >= min)?;
        Some(
            digits
                .iter()
                .fold(0, |value, digit| value * 10 + u32::from(digit - b'0')),
        )
    }

    /// Whether there were any.
    fn skip_spaces(&mut self) -> bool {
        let before = self.0.len();
        self.0 = self.0.trim_ascii_start();
        self.0.len() < before
    }
}
