//! What only Greenplum's tables have: formatters, and sources that are not buckets.

use super::formatter::{Formatter, is_width, value_of};
use super::location::is_label;
use super::split_locations;
use crate::Result;
use crate::definition::Protocol;
use crate::definition::options::{Given, invalid, invalid_value, is_location};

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
        .filter(|_| Formatter::of(options).is_none())
        .map(|formatter| format!("formatter \"{formatter}\"")))
}

pub fn check(given: &Given, formatter: Option<Formatter>, writes: bool) -> Result<()> {
    match formatter {
        None if given.word("format") == Some("custom") => {
            return Err(invalid("format \"custom\" needs the option \"formatter\"")
                .with_hint(format!("The formatters are {}.", Formatter::names())));
        }
        Some(formatter) if writes != formatter.writes() => {
            let direction = if writes { "write-only" } else { "read-only" };
            return Err(invalid(format!(
                "the formatter does not apply to a {direction} table"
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
