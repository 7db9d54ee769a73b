//! The options of Delta and Iceberg tables.

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

use super::{is_header_text, quote_name};
use crate::Result;
use crate::definition::macros::expand;
use crate::definition::options::{Given, invalid, invalid_value};
use crate::definition::{Clock, LakeOptions, TableDefinition, Travel};

/// The log alone chooses the files, and each says how it is compressed.
const OF_PLAIN_FILES: &[&str] = &[
    "allow_empty",
    "compression",
    "exact",
    "file_filter",
    "ignore_table_log",
    "include_hidden",
    "manifest",
    "manifest_file",
    "member_filter",
    "path_filter",
    "require_marker",
];

pub fn parse(given: &Given, table: &TableDefinition, clock: &dyn Clock) -> Result<LakeOptions> {
    let format = table.format.name();
    if let Some(name) = OF_PLAIN_FILES.iter().find(|name| given.is_set(name)) {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to format \"{format}\""
        ))
        .with_detail("The table's log says which files it has."));
    }
    given.check_apart("version", "as_of")?;
    for other in ["location", "command", "guess_version"] {
        given.check_apart("table_name", other)?;
    }
    // The catalog chooses the host that they would go to.
    given
        .check_apart("table_name", "access_key")
        .map_err(|error| error.with_hint("Put the keys in the user mapping."))?;
    match &table.locations[..] {
        [only] if !only.bucket.protocol().is_listable => {
            let noun = only.bucket.protocol().noun();
            return Err(invalid(format!(
                "format \"{format}\" does not apply to {noun}"
            )));
        }
        [] => {}
        [only] if only.glob.is_none() => {}
        _ => {
            return Err(invalid(format!(
                "format \"{format}\" needs one location, without a glob"
            )));
        }
    }
    let name = |text: &str| {
        (split_catalog_name(text).filter(|parts| parts.len() > 1)).ok_or_else(|| {
            invalid_value(
                "table_name",
                text,
                "The value must be a namespace, a dot and a table's name.",
            )
        })
    };
    let as_of = given
        .text("as_of")
        .map(|text| instant(text, clock))
        .transpose()?;
    Ok(LakeOptions {
        name: given.text("table_name").map_or(Ok(Vec::new()), name)?,
        travel: (given.integer("version").map(Travel::Version)).or(as_of.map(Travel::AsOf)),
        guess_version: given.is_set("guess_version"),
    })
}

/// Of a user mapping.
pub fn check_login(given: &Given) -> Result<()> {
    given.check_apart("catalog_token", "client_id")?;
    if given.is_set("client_id") != given.is_set("client_secret") {
        return Err(invalid(
            "options \"client_id\" and \"client_secret\" must be given together",
        ));
    }
    match given.text("catalog_token") {
        Some(token) if !is_header_text(token) => {
            Err(invalid("invalid value for option \"catalog_token\"")
                .with_detail("A token holds no spaces or line breaks, and only ASCII."))
        }
        _ => Ok(()),
    }
}

/// Splits at dots outside double quotes. Unlike SQL's names, a catalog's keep their case.
pub fn split_catalog_name(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut is_quoted) = (vec![String::new()], false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if !(is_quoted && characters.next_if_eq(&'"').is_some()) => is_quoted = !is_quoted,
            '.' if !is_quoted => parts.push(String::new()),
            _ => parts.last_mut()?.push(character),
        }
    }
    // A URL would resolve the dots.
    let are_names = parts
        .iter()
        .all(|part| !matches!(part.as_str(), "" | "." | ".."));
    (are_names && !is_quoted).then_some(parts)
}

/// The reverse of [`split_catalog_name`].
pub fn catalog_name(parts: &[String]) -> String {
    let spell = |part: &String| match part.contains(['.', '"']) {
        true => quote_name(part),
        false => part.clone(),
    };
    Vec::from_iter(parts.iter().map(spell)).join(".")
}

/// A time with no offset is in the session's zone.
fn instant(text: &str, clock: &dyn Clock) -> Result<i64> {
    let (time, offset) = parse_moment(expand(text, clock)?.trim()).ok_or_else(|| {
        invalid_value(
            "as_of",
            text,
            "The value must be a time such as 2025-03-01 12:30:00+01.",
        )
    })?;
    let time = time.and_utc();
    let local =
        || clock.utc_offset(time.timestamp() - i64::from(clock.utc_offset(time.timestamp())));
    Ok(time.timestamp_micros() - i64::from(offset.unwrap_or_else(local)) * 1_000_000)
}

/// ISO 8601, with or without its `T`, and the offset in seconds east of UTC if it has one.
pub fn parse_moment(text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    let Some(rest) = rest.strip_prefix([' ', 'T']) else {
        return rest.is_empty().then(|| (date.into(), None));
    };
    let (time, zone) = (["%H:%M:%S%.f", "%H:%M"].into_iter())
        .find_map(|template| NaiveTime::parse_and_remainder(rest, template).ok())?;
    let offset = match zone.trim_start() {
        "" => None,
        "Z" | "UTC" => Some(0),
        zone => {
            let minutes = if zone.len() == "+00".len() { ":00" } else { "" };
            let is_whole = zone.len() <= "+00:00".len();
            let offset: FixedOffset = format!("{zone}{minutes}")
                .parse()
                .ok()
                .filter(|_| is_whole)?;
            Some(offset.local_minus_utc())
        }
    };
    Some((date.and_time(time), offset))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::FixedClock;

    #[test]
    fn a_time_may_be_spelled_as_postgresql_or_iso_does() {
        for (text, seconds) in [
            ("1970-01-02", 86_400),
            ("1970-01-01 01:00", 3600),
            ("1970-01-01T01:00:00Z", 3600),
            ("1970-01-01 01:00:01.000+01", 1),
            ("1970-01-01 00:00:00 -0530", 19_800),
            ("1970-01-01 00:00:00 UTC", 0),
        ] {
            assert_eq!(
                instant(text, &FixedClock(0)),
                Ok(seconds * 1_000_000),
                "{text}"
            );
        }
        for text in [
            "01/02/1970",
            "1970-01-01 00:00 CET",
            "1970-01-01 00:00+01:00x",
            "1",
        ] {
            assert!(instant(text, &FixedClock(0)).is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_keeps_its_case_and_its_quoted_dots() {
        let parts = split_catalog_name(r#"Sales."a.b"."c""d""#).unwrap();
        assert_eq!(parts, ["Sales", "a.b", "c\"d"]);
        assert_eq!(split_catalog_name(&catalog_name(&parts)), Some(parts));
        for text in ["a..b", "a.\"b", "a.\"..\""] {
            assert_eq!(split_catalog_name(text), None);
        }
    }
}
