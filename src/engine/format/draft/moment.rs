//! Recognises dates and times, and finds the templates that read a whole column of them.

use crate::definition::{DateTemplate, TemplateKind};
use crate::value::charset::Utf8Only;
use crate::value::input::calendar::day_number;
use crate::value::spelling::{Spelling, fitting_templates};

const MICROSECOND_DIGITS: usize = 6;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Date,
    Time,
    Timestamp,
    TimestampTz,
}

/// One way to read a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub kind: Kind,
    /// `None` for ISO 8601, which needs none.
    pub template: Option<String>,
}

impl Kind {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
        }
    }

    pub fn option(self) -> &'static str {
        match self {
            Self::Date => "date_format",
            Self::Time => "time_format",
            Self::Timestamp | Self::TimestampTz => "timestamp_format",
        }
    }

    fn parts(self) -> TemplateKind {
        match self {
            Self::Date => TemplateKind::Date,
            Self::Time => TemplateKind::Time,
            Self::Timestamp | Self::TimestampTz => TemplateKind::Timestamp,
        }
    }
}

impl Reading {
    /// If a scan would read all the values with this template.
    pub fn with_template(kind: Kind, template: &str, values: &[&str]) -> Option<Self> {
        let template = DateTemplate::parse(template, kind.parts()).ok()?;
        let spelling = Spelling::date(&template, &Utf8Only).ok()?;
        let mut plain = Vec::new();
        let mut reads = |value: &&str| {
            plain.clear();
            spelling.respell(value.as_bytes(), &mut plain)
        };
        values.iter().all(&mut reads).then(|| Self {
            kind: if template.has_zone() {
                Kind::TimestampTz
            } else {
                kind
            },
            template: Some(template.text),
        })
    }

    /// The first part of a date whose parts could be in another order: `DD`, `MM` or `YY`.
    pub fn first_part(&self) -> Option<&str> {
        let template = self.template.as_deref()?;
        template
            .get(..2)
            .filter(|_| template.contains("MM") && !template.starts_with("YYYY"))
    }

    pub fn has_short_year(&self) -> bool {
        (self.template.as_ref()).is_some_and(|it| it.contains("YY") && !it.contains("YYYY"))
    }
}

/// A quick test of a value's shape, which also passes some that are no dates.
pub fn is_likely(text: &str) -> bool {
    let numbers = text
        .split(|c: char| !c.is_ascii_digit())
        .filter(|it| !it.is_empty());
    let (count, longest) = numbers.fold((0, 0), |(count, longest), it| {
        (count + 1, it.len().max(longest))
    });
    let is_month = |word: &str| {
        word.get(..3)
            .is_some_and(|start| MONTHS.contains(&&*start.to_lowercase()))
    };
    let has_month = || text.split(|c: char| !c.is_ascii_alphabetic()).any(is_month);
    let is_numeric =
        text.starts_with(|c: char| c.is_ascii_digit()) && (count >= 3 || clock(text).is_some());
    text.len() <= 40 && longest <= 9 && count >= 2 && (is_numeric || has_month())
}

/// Whether it is a time with digits beyond microseconds.
pub fn is_too_precise(text: &str) -> bool {
    let fraction = text
        .split_once(':')
        .and_then(|(_, rest)| rest.split_once(['.', ',']));
    fraction.is_some_and(|(_, rest)| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit);
        digits.skip(MICROSECOND_DIGITS).any(|digit| digit != b'0')
    })
}

/// The usual ways in which every one of the values can be read, and with `is_year_first` those
/// that start with two digits of a year.
pub fn common_readings(values: &[&str], is_year_first: bool) -> Vec<Reading> {
    let Some(first) = values.first().filter(|first| is_likely(first)) else {
        return Vec::new();
    };
    let widen = |one, other| match (one, other) {
        (Kind::Date, Kind::Timestamp) | (Kind::Timestamp, Kind::Date) => Some(Kind::Timestamp),
        _ => (one == other).then_some(one),
    };
    let iso = iso_kind(first).and_then(|kind| {
        values
            .iter()
            .try_fold(kind, |kind, value| widen(kind, iso_kind(value)?))
    });
    if let Some(kind) = iso {
        return vec![Reading {
            kind,
            template: None,
        }];
    }
    let is_padded = values
        .iter()
        .all(|value| value.split('.').all(|part| part.len() > 1));
    let is_plausible = |reading: &Reading| {
        let template = reading.template.as_deref().unwrap_or_default();
        // `1.2.10` is a version, `12 11 10` a code, and a short year comes first only as in ISO.
        !reading.has_short_year()
            || (is_padded
                && !template.contains(" MM")
                && !template.starts_with("MM ")
                && (is_year_first || !template.starts_with("YY") || template.starts_with("YY-")))
    };
    for kind in [Kind::Date, Kind::Timestamp] {
        let mut templates = fitting_templates(first, kind.parts());
        // A date column would read a time of day too, and drop it.
        templates.retain(|template| template.text.contains("HH") == (kind == Kind::Timestamp));
        let readings = (templates.iter())
            .filter_map(|template| Reading::with_template(kind, &template.text, values));
        let readings = Vec::from_iter(readings.filter(is_plausible));
        if !readings.is_empty() {
            return readings;
        }
    }
    Vec::new()
}

/// What the text is, if PostgreSQL reads it the same way under every `DateStyle`.
fn iso_kind(text: &str) -> Option<Kind> {
    if clock(text) == Some(false) {
        return Some(Kind::Time);
    }
    let (date, rest) = text.split_at_checked(10)?;
    let [_, _, _, _, b'-', _, _, b'-', _, _] = date.as_bytes() else {
        return None;
    };
    day_number(
        number(&date[..4])?,
        number(&date[5..7])?,
        number(&date[8..])?,
    )?;
    match rest.strip_prefix([' ', 'T']) {
        None => rest.is_empty().then_some(Kind::Date),
        Some(time) if clock(time)? => Some(Kind::TimestampTz),
        Some(_) => Some(Kind::Timestamp),
    }
}

/// For a time of day, whether it has a zone.
fn clock(text: &str) -> Option<bool> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
    let (time, suffix) = text.split_at(end.unwrap_or(text.len()));
    let (time, fraction) = time
        .split_once('.')
        .map_or((time, None), |(time, it)| (time, Some(it)));
    let is_sixtieths = |part: &str| part.len() == 2 && number(part).is_some_and(|it| it < 60);
    let (hour, smaller) = time.split_once(':')?;
    let is_valid = match smaller.split_once(':') {
        Some((minute, second)) => {
            is_sixtieths(minute)
                && is_sixtieths(second)
                && fraction.is_none_or(|it| it.len() <= 9 && number(it).is_some())
                && !is_too_precise(text)
        }
        None => is_sixtieths(smaller) && fraction.is_none(),
    };
    let hour = number(hour).filter(|&it| is_valid && hour.len() <= 2 && it < 24)?;
    match suffix.strip_prefix(' ').unwrap_or(suffix) {
        "" => Some(false),
        "AM" | "PM" | "am" | "pm" => (1..=12).contains(&hour).then_some(false),
        "Z" | "UTC" => Some(true),
        offset => {
            let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_at_checked(2)?;
            let minutes = minutes.strip_prefix(':').unwrap_or(minutes);
            (number(hours)? <= 15 && (minutes.is_empty() || is_sixtieths(minutes))).then_some(true)
        }
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}
