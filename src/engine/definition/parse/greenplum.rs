//! What only Greenplum's tables have: its fixed-width formatter, and sources that are not buckets.

use super::location::is_label;
use super::split_locations;
use crate::Result;
use crate::definition::Protocol;
use crate::definition::options::{Given, Kind, Scope, find, invalid, invalid_value, is_location};

/// Numbers under these names are never the width of a column.
const NUMERIC_OPTIONS: [&str; 5] = [
    "null",
    "encoding",
    "reject_limit",
    "max_file_size",
    "preserve_blanks",
];

fn value_of<'a>(options: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let found = options
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.as_str())
}

/// `fixedwidth_in` or `fixedwidth_out`, if the formatter is one of them.
fn fixed_width_formatter(formatter: &str) -> Option<&'static str> {
    let name = formatter.rsplit('.').next()?;
    ["fixedwidth_in", "fixedwidth_out"]
        .into_iter()
        .find(|own| own.eq_ignore_ascii_case(name))
}

/// Greenplum also has users' own protocols; under any other option's name they are a mistake.
fn is_greenplum_only(option: &str, scheme: &str) -> bool {
    option.eq_ignore_ascii_case("location_uris")
        && is_label(scheme)
        && Protocol::of(scheme).is_none()
}

/// What keeps the table from being used, though it may be created so that a schema restores.
pub fn unsupported_feature(options: &[(String, String)]) -> Result<Option<String>> {
    let is_command = |(name, value): &(String, String)| {
        name.eq_ignore_ascii_case("command") && !is_width(options, name, value)
    };
    if options.iter().any(is_command) {
        return Ok(Some("option \"command\"".to_owned()));
    }
    for (name, list) in options {
        if is_location(name)
            && let Some(piece) = split_locations(list)?
                .iter()
                .find(|piece| piece.is_unsupported() || is_greenplum_only(name, &piece.scheme))
        {
            return Ok(Some(format!("protocol \"{}://\"", piece.scheme)));
        }
    }
    Ok(value_of(options, "formatter")
        .filter(|formatter| fixed_width_formatter(formatter).is_none())
        .map(|formatter| format!("formatter \"{formatter}\"")))
}

/// Whether this option is `column 'width'`. A column may be called `region` or `location`.
pub fn is_width(options: &[(String, String)], name: &str, value: &str) -> bool {
    let is_own_option = || {
        find(Scope::Table, name).is_some_and(|spec| {
            matches!(spec.kind, Kind::Integer(..) | Kind::Secret)
                || NUMERIC_OPTIONS.contains(&spec.name)
        })
    };
    value
        .parse::<u32>()
        .is_ok_and(|width| (1..=1 << 30).contains(&width))
        && !is_own_option()
        && value_of(options, "formatter")
            .and_then(fixed_width_formatter)
            .is_some()
}

pub fn check(given: &Given, writes: bool) -> Result<()> {
    match given.text("formatter").and_then(fixed_width_formatter) {
        None if given.word("format") == Some("custom") => {
            return Err(invalid("format \"custom\" needs the option \"formatter\"")
                .with_hint("The formatters are fixedwidth_in and fixedwidth_out."));
        }
        Some(formatter) if writes != (formatter == "fixedwidth_out") => {
            let direction = if writes { "write-only" } else { "read-only" };
            return Err(invalid(format!(
                "formatter \"{formatter}\" does not apply to a {direction} table"
            )));
        }
        _ => {}
    }
    let Some(place) = given.text("execute_on") else {
        return Ok(());
    };
    match place
        .to_ascii_uppercase()
        .split_once(':')
        .unwrap_or((&place.to_ascii_uppercase(), ""))
    {
        ("ALL_SEGMENTS" | "PER_HOST" | "COORDINATOR_ONLY" | "MASTER_ONLY", "") => Ok(()),
        ("HOST", host) if !host.is_empty() => Ok(()),
        ("SEGMENT_ID" | "TOTAL_SEGS", number) if number.parse::<i32>().is_ok() => Ok(()),
        _ => Err(invalid_value(
            "execute_on",
            place,
            "Valid values are ALL_SEGMENTS, COORDINATOR_ONLY, PER_HOST, HOST:name, SEGMENT_ID:n and TOTAL_SEGS:n.",
        )),
    }
}
