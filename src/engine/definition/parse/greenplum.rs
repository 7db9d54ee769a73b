//! What only Greenplum's tables have: formatters, and sources that are not buckets.

use super::formatter::{Formatter, value_of};
use super::gds::is_gds;
use super::location::is_label;
use super::location_list::Written;
use super::pxf::{Pxf, is_transport};
use super::split_locations;
use crate::definition::Protocol;
use crate::definition::options::{Given, invalid, invalid_value, is_location};
use crate::{Error, Result};

/// Greenplum also has users' own protocols; under any other option's name they are a mistake.
fn is_users_own(option: &str, piece: &Written) -> bool {
    option.eq_ignore_ascii_case("location_uris")
        && is_label(&piece.scheme)
        && Protocol::of(&piece.scheme).is_none()
        && piece.scheme != "pxf"
        && !is_gds(piece)
}

/// What keeps the table from being used, though it may be created so that a schema restores.
pub fn obstacle(options: &[(String, String)]) -> Result<Option<Error>> {
    let unsupported = |feature: String| {
        Error::unsupported(format!("{feature} is not supported"))
            .with_hint("Point the table at a built-in kind of location, in a built-in format.")
    };
    for (name, list) in options.iter().filter(|(name, _)| is_location(name)) {
        if let Some(piece) = (split_locations(list)?.iter()).find(|it| is_users_own(name, it)) {
            let protocol = format!("protocol \"{}://\"", piece.scheme);
            return Ok(Some(unsupported(protocol)));
        }
    }
    let pxf = Pxf::find(options)?;
    let formatter = value_of(options, "formatter")
        .filter(|name| Formatter::of(options).is_none() && !(pxf.is_some() && is_transport(name)))
        .map(|name| unsupported(format!("formatter \"{name}\"")));
    Ok(pxf.and_then(|pxf| pxf.obstacle()).or(formatter))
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
