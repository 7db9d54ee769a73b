//! Finds the options under which a value would be read, for hints and for `describe()`.

use std::sync::LazyLock;

use super::Spelling;
use crate::definition::{ColumnType, DateTemplate, TemplateKind};
use crate::value::charset::Utf8Only;

/// Each is also tried with `-`, `.` and a space for `/`.
const SEPARATED_DATES: [&str; 9] = [
    "YYYY/MM/DD",
    "DD/MM/YYYY",
    "MM/DD/YYYY",
    "DD/MM/YY",
    "MM/DD/YY",
    "YY/MM/DD",
    "DD/Mon/YYYY",
    "DD/Mon/YY",
    "YYYY/Mon/DD",
];
const OTHER_DATES: [&str; 15] = [
    "YYYYMMDD",
    "DDMMYYYY",
    "MMDDYYYY",
    "DDMonYYYY",
    "DD. MM. YYYY",
    "YYYY. MM. DD.",
    "DD Month YYYY",
    "DDth Month YYYY",
    "Mon DD YYYY",
    "Mon DD, YYYY",
    "Month DD, YYYY",
    "Month DDth, YYYY",
    "Dy, DD Mon YYYY",
    "Day, Month DD, YYYY",
    "YYYY年MM月DD日",
];
const TIMES: [&str; 11] = [
    "HH24:MI:SS",
    "HH24:MI",
    "HH24:MI:SS.US",
    "HH24:MI:SS,US",
    "HH12:MI:SS AM",
    "HH12:MI AM",
    "HH12:MIAM",
    "HH24.MI.SS",
    "HH24.MI",
    "HH24MISS",
    "HH24MI",
];
/// What may stand between a date and its time.
const JOINTS: [&str; 4] = [" ", "\"T\"", ", ", ":"];
const ZONES: [&str; 3] = ["", "OF", " OF"];

/// Decimal and thousands separators.
const NUMBER_STYLES: [(char, Option<char>); 6] = [
    (',', None),
    ('.', Some(',')),
    (',', Some('.')),
    ('.', Some(' ')),
    (',', Some(' ')),
    ('.', Some('\'')),
];

static DATES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let separated = SEPARATED_DATES
        .iter()
        .flat_map(|date| ["/", "-", ".", " "].map(|separator| date.replace('/', separator)));
    separated.chain(OTHER_DATES.map(str::to_owned)).collect()
});

fn fit(template: &str, kind: TemplateKind, value: &str) -> Option<DateTemplate> {
    let template = DateTemplate::parse(template, kind).ok()?;
    let spelling = Spelling::date(&template, &Utf8Only).ok()?;
    spelling
        .respell(value.as_bytes(), &mut Vec::new())
        .then_some(template)
}

/// The usual templates that read `value`. There are several if it is ambiguous.
pub fn fitting_templates(value: &str, kind: TemplateKind) -> Vec<DateTemplate> {
    const MAX_VALUE_BYTES: usize = 64;
    let value = value.trim();
    if value.len() > MAX_VALUE_BYTES || !value.contains(|c: char| c.is_ascii_digit()) {
        return Vec::new();
    }
    if kind == TemplateKind::Time {
        return TIMES
            .iter()
            .filter_map(|time| fit(time, kind, value))
            .collect();
    }
    let mut found = Vec::new();
    for date in DATES.iter() {
        match fit(date, kind, value) {
            Some(template) => found.push(template),
            None if starts_with_date(value, date) => found.extend(with_time(date, kind, value)),
            None => {}
        }
    }
    found
}

fn starts_with_date(value: &str, date: &str) -> bool {
    let template = DateTemplate::parse(date, TemplateKind::Date);
    let spelling = template.and_then(|template| Spelling::date(&template, &Utf8Only));
    spelling.is_ok_and(|spelling| {
        (1..value.len()).any(|end| spelling.respell(&value.as_bytes()[..end], &mut Vec::new()))
    })
}

fn with_time(date: &str, kind: TemplateKind, value: &str) -> Option<DateTemplate> {
    let joints = JOINTS.into_iter().chain((date == "YYYYMMDD").then_some(""));
    joints
        .flat_map(|joint| TIMES.map(|time| (joint, time)))
        .flat_map(|(joint, time)| ZONES.map(|zone| format!("{date}{joint}{time}{zone}")))
        .find_map(|template| fit(&template, kind, value))
}

/// A hint that gives the template for a value of a date or time column.
pub fn date_advice(value: &str, ty: &ColumnType) -> Option<String> {
    let (option, kind) = match ty {
        ColumnType::Date => ("date_format", TemplateKind::Date),
        ColumnType::Time { .. } => ("time_format", TemplateKind::Time),
        ColumnType::Timestamp { .. } | ColumnType::TimestampTz { .. } => {
            ("timestamp_format", TemplateKind::Timestamp)
        }
        _ => return None,
    };
    let templates = fitting_templates(value, kind);
    let quoted: Vec<String> = templates
        .iter()
        .map(|one| format!("'{}'", one.text))
        .collect();
    let order = match templates.first().and_then(|only| only.text.get(..5)) {
        Some("DD/MM" | "DD.MM" | "DD-MM") => " Or set date_order 'DMY', there or on the server.",
        Some("MM/DD" | "MM.DD" | "MM-DD") => " Or set date_order 'MDY', there or on the server.",
        _ => "",
    };
    let drops_time =
        kind == TemplateKind::Date && templates.iter().any(|one| one.text.contains("HH"));
    let loss = match drops_time {
        true => " The time of day is then cut off; a timestamp column would keep it.",
        false => "",
    };
    match quoted.as_slice() {
        [] => None,
        [only] => Some(format!(
            "Set the option {option} {only} on the table or the column.{order}{loss}"
        )),
        several => Some(format!(
            "Set the option {option} on the table or the column: {}, whichever the file means.{loss}",
            several.join(" or ")
        )),
    }
}

/// A hint that gives the separators for a value of a number column.
pub fn number_advice(value: &str, ty: &ColumnType) -> Option<String> {
    if !ty.is_number()
        || value
            .trim()
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
    {
        return None;
    }
    // The first style for each number that the value could be.
    let mut readings: Vec<(Vec<u8>, String)> = Vec::new();
    for (decimal, thousands) in NUMBER_STYLES {
        let mut plain = Vec::new();
        let fits = Spelling::number(decimal, thousands, &Utf8Only)
            .ok()?
            .respell(value.as_bytes(), &mut plain);
        let is_new =
            plain != value.trim().as_bytes() && readings.iter().all(|(seen, _)| *seen != plain);
        if fits && is_new && !(ty.is_integer() && plain.contains(&b'.')) {
            readings.push((plain, separator_options(decimal, thousands)));
        }
    }
    let explain = |(plain, options): &(Vec<u8>, String)| {
        format!(
            "If it means {}, set {options}.",
            String::from_utf8_lossy(plain)
        )
    };
    (!readings.is_empty()).then(|| readings.iter().map(explain).collect::<Vec<_>>().join(" "))
}

fn separator_options(decimal: char, thousands: Option<char>) -> String {
    match (
        decimal,
        thousands.map(|mark| mark.to_string().replace('\'', "''")),
    ) {
        (_, None) => format!("the option decimal_separator '{decimal}'"),
        ('.', Some(mark)) => format!("the option thousands_separator '{mark}'"),
        (_, Some(mark)) => {
            format!("the options decimal_separator '{decimal}' and thousands_separator '{mark}'")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_that_loses_the_time_of_day_says_so() {
        let warns = |value| {
            date_advice(value, &ColumnType::Date)
                .unwrap()
                .contains("cut off")
        };
        assert!(warns("31/01/2024 10:30") && !warns("31/01/2024"));
    }
}
