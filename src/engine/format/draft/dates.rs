//! Gives the columns of dates and times their types and templates.

use super::moment::{self, Kind, Reading};
use super::{Draft, DraftColumn};
use crate::definition::DateOrder;

pub const TOO_PRECISE: &str = "kept as text: PostgreSQL would round its times to microseconds";

/// What says whether a date starts with its day, its month or its year.
#[derive(Clone, Copy)]
enum Order<'a> {
    Unknown,
    OfCaller(&'a str),
    OfServer(&'a str),
    OfAnotherColumn(&'a str),
}

pub fn set_types(columns: &[Vec<&str>], draft: &mut Draft) {
    let given = Vec::from_iter(
        [Kind::Date, Kind::Timestamp, Kind::Time]
            .into_iter()
            .filter_map(|kind| Some((kind, draft.option(kind.option())?.to_owned()))),
    );
    let of_table = draft.option("date_order").map(first_part);
    let of_server = draft.server_date_order.map(DateOrder::name).map(first_part);
    let is_year_first = of_table.or(of_server) == Some("YY");
    let readings = Vec::from_iter(
        columns
            .iter()
            .map(|it| moment::common_readings(it, is_year_first)),
    );
    let of_templates = given.iter().filter_map(|(_, template)| template.get(..2));
    // A file mostly writes all its dates in one order.
    let settled = readings.iter().filter(|readings| readings.len() == 1);
    let of_columns = only(settled.filter_map(|readings| readings[0].first_part()));
    let order = (of_table.map(Order::OfCaller))
        .or(only(of_templates.filter(|it| ["DD", "MM"].contains(it))).map(Order::OfServer))
        .or(of_columns
            .filter(|&it| Some(it) != of_server)
            .map(Order::OfAnotherColumn))
        .or(of_server.map(Order::OfServer))
        .unwrap_or(Order::Unknown);

    for ((column, values), readings) in draft.columns.iter_mut().zip(columns).zip(&readings) {
        let read =
            |(kind, template): &(Kind, String)| Reading::with_template(*kind, template, values);
        if values.is_empty() {
            continue;
        } else if let Some(Reading { kind, template }) = given.iter().find_map(read) {
            (column.sql_type, column.note) = (kind.sql_type().to_owned(), None);
            // A date would lose the time of day that its template reads.
            let with_time =
                template.filter(|it| kind == Kind::Date && it.to_uppercase().contains("HH"));
            if let Some(template) = with_time {
                column.sql_type = Kind::Timestamp.sql_type().to_owned();
                column.set(Kind::Timestamp.option(), template);
            }
        } else if let Some(reading) = choose_reading(readings, order, column) {
            let is_overridden = given
                .iter()
                .any(|(kind, _)| kind.option() == reading.kind.option());
            match &reading.template {
                None if is_overridden && reading.kind == Kind::Date => {
                    column.set("date_format", "YYYY-MM-DD")
                }
                // What the caller's template cannot read is not read another way.
                _ if is_overridden => {
                    column.note = Some("kept as text: the format that was passed does not read it");
                    continue;
                }
                Some(template) => column.set(reading.kind.option(), template),
                None => {}
            }
            column.sql_type = reading.kind.sql_type().to_owned();
            if reading.has_short_year() {
                let text = "the year has two digits, and is taken to be from 1970 to 2069";
                column.note = column.note.or(Some(text));
            }
        }
    }
}

/// How a template starts whose parts are in the order of this name.
fn first_part(order: &str) -> &'static str {
    match order.as_bytes().first() {
        Some(b'D' | b'd') => "DD",
        Some(b'M' | b'm') => "MM",
        _ => "YY",
    }
}

fn only<'a>(mut parts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = parts.next()?;
    parts.all(|part| part == first).then_some(first)
}

fn choose_reading<'a>(
    readings: &'a [Reading],
    order: Order,
    column: &mut DraftColumn,
) -> Option<&'a Reading> {
    let first = readings.first()?;
    let starting = |part| readings.iter().find(|it| it.first_part() == Some(part));
    let is_settled = readings
        .iter()
        .all(|it| it.first_part() == first.first_part());
    let (reading, note) = match order {
        Order::OfCaller(part) if first.first_part().is_some() && starting(part).is_none() => (
            None,
            "kept as text: its dates are not in the date_order that was passed",
        ),
        _ if is_settled => return Some(first),
        Order::OfCaller(part) | Order::OfServer(part) if starting(part).is_some() => {
            return starting(part);
        }
        Order::OfAnotherColumn(part) if starting(part).is_some() => (
            starting(part),
            "ambiguous: day or month first; the order is taken from another column",
        ),
        _ if first.template.as_ref()?.starts_with("DD.MM.YYYY") => (
            Some(first),
            "ambiguous: day or month first; the day is taken, as is usual with dots",
        ),
        _ if first.kind == Kind::Date => (
            None,
            "ambiguous, so kept as text: day or month first; pass date_order 'DMY' or 'MDY', or date_format",
        ),
        _ => (
            None,
            "ambiguous, so kept as text: day or month first; pass date_order 'DMY' or 'MDY', or timestamp_format",
        ),
    };
    column.note = Some(note);
    reading
}
