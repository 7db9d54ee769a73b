//! For `strict`: tells from a value's text whether its column would alter it.

use crate::definition::{ColumnType, NumericSize};
use crate::{Error, SqlState};

/// The words of a date that name no time zone.
const CALENDAR_WORDS: &str = "january february march april may june july august september sept october \
    november december monday tuesday wednesday weds thursday friday saturday sunday am pm ad bc at on t j \
    epoch infinity today tomorrow yesterday now allballs";

const LEADING_ZEROS: &str = "Its leading zeros would be lost.";
const ROUNDED: &str = "It would be rounded.";
const TIME_CUT: &str = "Its time of day would be cut off.";
const DATE_CUT: &str = "Its date would be cut off.";
const ZONE_DROPPED: &str = "Its time zone or offset would be dropped.";

/// False for nearly all values that [`alteration`] passes, and quick.
#[inline(always)]
pub fn may_alter(ty: &ColumnType, text: &[u8]) -> bool {
    let starts_oddly = || {
        !matches!(
            text,
            [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..] | [b'-', b'1'..=b'9', ..]
        )
    };
    match ty {
        ColumnType::Int2 | ColumnType::Int4 | ColumnType::Int8 | ColumnType::Numeric(None) => {
            starts_oddly()
        }
        ColumnType::Date => !matches!(text, [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9']),
        ColumnType::Timestamp { .. } | ColumnType::TimestampTz { .. } => !matches!(
            text,
            [
                _,
                _,
                _,
                _,
                b'-',
                _,
                _,
                b'-',
                _,
                _,
                _,
                _,
                _,
                b':',
                _,
                _,
                b':',
                _,
                b'0'..=b'9'
            ]
        ),
        ColumnType::Text | ColumnType::Char { .. } | ColumnType::Bool | ColumnType::Uuid => false,
        _ => true,
    }
}

/// The error for a value that would be altered. Whether the type takes it at all is not judged.
pub fn refusal(ty: &ColumnType, text: &str) -> Option<Error> {
    let how = alteration(ty, text)?;
    let message = format!("the column's type would alter the value \"{text:.100}\"");
    Some(Error::new(SqlState::DATA_EXCEPTION, message).with_detail(how).with_hint(
        "Give the column a type that holds the value, such as text. Without the option strict it is altered.",
    ))
}

/// How the type would alter the value.
fn alteration(ty: &ColumnType, text: &str) -> Option<&'static str> {
    match ty {
        _ if ty.is_number() => Number::parse(text.trim_ascii())?.alteration(ty),
        ColumnType::Date => moment_alteration(text, None, true, false),
        ColumnType::Time { precision } => moment_alteration(text, Some(*precision), false, false),
        ColumnType::Timestamp { precision } => {
            moment_alteration(text, Some(*precision), true, false)
        }
        ColumnType::TimestampTz { precision } => {
            moment_alteration(text, Some(*precision), true, true)
        }
        ColumnType::Varchar {
            length: Some(length),
        } => {
            let count = |text: &str| text.chars().count() as u64;
            let is_cut = count(text) > u64::from(*length)
                && count(text.trim_end_matches(' ')) <= u64::from(*length);
            is_cut.then_some("Its last spaces would be cut off.")
        }
        // The elements of these types hold none of an array's own marks.
        ColumnType::Array { element, .. } if element.is_number() || is_moment(element) => {
            let elements = text.split_once('{')?.1.split(['{', '}', ',', '"']);
            let mut values = elements.filter(|value| !value.trim().eq_ignore_ascii_case("null"));
            values.find_map(|value| alteration(element, value))
        }
        _ => None,
    }
}

fn is_moment(ty: &ColumnType) -> bool {
    ty.has_day() || matches!(ty, ColumnType::Time { .. })
}

struct Number<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Number<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let is_digits = (whole.bytes().chain(fraction.bytes())).all(|byte| byte.is_ascii_digit());
        let exponent = exponent.parse::<i32>().ok()?.into();
        is_digits.then_some(Self {
            text,
            whole,
            fraction,
            exponent,
        })
    }

    fn alteration(&self, ty: &ColumnType) -> Option<&'static str> {
        if self.whole.len() > 1 && self.whole.starts_with('0') {
            return Some(LEADING_ZEROS);
        }
        let is_kept = match *ty {
            ColumnType::Numeric(Some(NumericSize { scale, .. })) => self
                .last_place()
                .is_none_or(|place| place >= -i64::from(scale)),
            ColumnType::Float4 => {
                self.is_printed_by(f32::DIGITS, || self.text.parse::<f32>().map(f64::from).ok())
            }
            ColumnType::Float8 => self.is_printed_by(f64::DIGITS, || self.text.parse().ok()),
            _ => true,
        };
        (!is_kept).then_some(ROUNDED)
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    /// The power of ten of the last digit that is not zero.
    fn last_place(&self) -> Option<i64> {
        let zeros = self.digits().rev().position(|digit| digit != b'0')?;
        Some(self.exponent - self.fraction.len() as i64 + zeros as i64)
    }

    /// Whether the nearest float, printed to as many digits, has these digits.
    fn is_printed_by(&self, safe_digits: u32, nearest: impl FnOnce() -> Option<f64>) -> bool {
        /// No float has more.
        const MAX_DIGITS: usize = 800;
        if self.whole.len() + self.fraction.len() <= safe_digits as usize {
            return true;
        }
        let digits = format!("{}{}", self.whole, self.fraction);
        let digits = digits.trim_matches('0');
        match nearest().filter(|float| float.is_normal()) {
            Some(float) if digits.len() <= MAX_DIGITS => {
                let printed = format!("{:.*e}", digits.len() - 1, float.abs());
                printed.replace('.', "").starts_with(digits)
            }
            nearest => nearest.is_none(),
        }
    }
}

/// `precision` is that of the type's time of day, if it has one.
fn moment_alteration(
    text: &str,
    precision: Option<u8>,
    has_date: bool,
    has_zone: bool,
) -> Option<&'static str> {
    let moment = Moment::of(text.trim_ascii(), has_date);
    let (_, fraction) = moment.time.split_once('.').unwrap_or_default();
    let is_midnight = match moment.meridiem {
        Some(word) => {
            word.eq_ignore_ascii_case("am") && moment.time.strip_prefix("12").is_some_and(is_zero)
        }
        None => is_zero(moment.time),
    };
    match precision {
        None if !is_midnight => Some(TIME_CUT),
        _ if moment.has_date && !has_date => Some(DATE_CUT),
        _ if moment.has_zone && !has_zone => Some(ZONE_DROPPED),
        Some(digits) if fraction.trim_end_matches('0').len() > digits.into() => Some(ROUNDED),
        _ => None,
    }
}

fn is_zero(time: &str) -> bool {
    time.bytes().all(|byte| matches!(byte, b'0' | b':' | b'.'))
}

/// The parts of a date or time, in the spellings that PostgreSQL reads.
#[derive(Default)]
struct Moment<'a> {
    has_date: bool,
    time: &'a str,
    meridiem: Option<&'a str>,
    has_zone: bool,
}

impl<'a> Moment<'a> {
    fn of(mut rest: &'a str, starts_with_date: bool) -> Self {
        let mut moment = Self::default();
        // How many of year, month and day have been seen.
        let mut date_parts = 0;
        while let Some(first) = rest.chars().next() {
            let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
            let len = match first {
                '0'..='9' => {
                    let (digits, with_marks) = (
                        run(|c| c.is_ascii_digit()),
                        run(|c| matches!(c, '0'..='9' | ':' | '.')),
                    );
                    let is_packed = (date_parts >= 3 || !starts_with_date && date_parts == 0)
                        && matches!(digits, 4 | 6)
                        && moment.time.is_empty()
                        && (date_parts >= 3 || !rest[digits..].starts_with(['-', '/']));
                    if !moment.has_zone && (rest[digits..].starts_with(':') || is_packed) {
                        moment.time = &rest[..with_marks];
                        with_marks
                    } else {
                        date_parts += if digits > 4 { 3 } else { 1 };
                        moment.has_date |= !moment.has_zone;
                        digits
                    }
                }
                'a'..='z' | 'A'..='Z' => {
                    let word = &rest[..run(|c| c.is_ascii_alphabetic())];
                    match calendar_word(word) {
                        None => moment.has_zone = true,
                        Some(..13) => date_parts += 1,
                        Some(_) if word.ends_with(['m', 'M']) && word.len() == 2 => {
                            moment.meridiem = Some(word)
                        }
                        Some(_) => {}
                    }
                    word.len()
                }
                '+' | '-' => {
                    let is_within_date = date_parts % 3 != 0 && moment.time.is_empty();
                    moment.has_zone |= !is_within_date
                        && rest[1..]
                            .trim_ascii_start()
                            .starts_with(|c: char| c.is_ascii_digit());
                    1
                }
                other => other.len_utf8(),
            };
            rest = &rest[len..];
        }
        moment
    }
}

/// The word's place in [`CALENDAR_WORDS`], where the first 13 are months.
fn calendar_word(word: &str) -> Option<usize> {
    CALENDAR_WORDS.split(' ').position(|known| {
        let start = known
            .get(..word.len())
            .filter(|_| word.len() >= known.len().min(3));
        start.is_some_and(|start| start.eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(ty: ColumnType, kept: &[&str], altered: &[(&str, &str)]) {
        for text in kept {
            assert_eq!(alteration(&ty, text), None, "{text}");
        }
        for (text, how) in altered {
            assert_eq!(alteration(&ty, text), Some(*how), "{text}");
            assert!(may_alter(&ty, text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn numbers_keep_their_digits() {
        let zeros = [
            ("007", LEADING_ZEROS),
            ("-01", LEADING_ZEROS),
            (" 00", LEADING_ZEROS),
        ];
        check(ColumnType::Int4, &["0", "-7", "+70", " 7 ", "x"], &zeros);
        check(
            ColumnType::Numeric(Some(NumericSize {
                precision: 9,
                scale: 2,
            })),
            &["1.25", "0.2500", "125e-2", "0e-9", "NaN", ".5"],
            &[
                ("1.255", ROUNDED),
                ("1e-3", ROUNDED),
                ("01.5", LEADING_ZEROS),
            ],
        );
        check(
            ColumnType::Float8,
            &[
                "0.1",
                "0.10000000000000001",
                "1e300",
                "100000000000000000000",
                "-0.000000000000000000",
            ],
            &[
                ("9007199254740993", ROUNDED),
                ("0.12345678901234567890", ROUNDED),
            ],
        );
        check(
            ColumnType::Float4,
            &["16777216", "0.1"],
            &[("16777217", ROUNDED)],
        );
        let element = Box::new(ColumnType::Int4);
        check(
            ColumnType::Array {
                element,
                delimiter: b',',
                plain_oid: None,
            },
            &["[0:1]={0,NULL}"],
            &[("{1,\"02\"}", LEADING_ZEROS)],
        );
    }

    #[test]
    fn dates_and_times_keep_their_parts() {
        check(
            ColumnType::Date,
            &[
                "2024-01-31",
                "2024-01-31 00:00:00.0",
                "31-Jan-2024",
                "Wed, Jan 31, 2024",
                "20240131",
                "-infinity",
                "0044-03-15 BC",
                "1/31/2024 12:00 AM",
                "31.01.2024",
            ],
            &[
                ("2024-01-31 10:00", TIME_CUT),
                ("20240131T1000", TIME_CUT),
                ("1/31/2024 12:00 PM", TIME_CUT),
                ("2024-01-31+02", ZONE_DROPPED),
                ("2024-01-31T00:00:00Z", ZONE_DROPPED),
            ],
        );
        check(
            ColumnType::Timestamp { precision: 3 },
            &[
                "2024-01-31T10:00:00.123000",
                "Wed Jan 31 10:00:00 2024",
                "2024-01-31 1:00 pm",
                "2024-01-31",
            ],
            &[
                ("2024-01-31 10:00:00.1234", ROUNDED),
                ("2024-01-31 10:00-05:30", ZONE_DROPPED),
                ("2024-01-31 10:00 Europe/Paris", ZONE_DROPPED),
                ("Wed Jan 31 10:00:00 -0500 2024", ZONE_DROPPED),
            ],
        );
        check(
            ColumnType::TimestampTz { precision: 6 },
            &["2024-01-31 10:00:00.5+05:30"],
            &[("2024-01-31 10:00:00.123456789+05:30", ROUNDED)],
        );
        check(
            ColumnType::Time { precision: 6 },
            &["10:00", "100000", "1:00 PM", "T1000"],
            &[("2024-01-31 10:00", DATE_CUT), ("10:00+02", ZONE_DROPPED)],
        );
    }
}
