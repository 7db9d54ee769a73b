//! Splits a `location` value into locations, and each into its address and its parameters.

use std::ops::Range;

use crate::definition::Protocol;
use crate::definition::options::{closest, invalid, looks_secret};
use crate::{Error, Result};

const MAX_LOCATIONS: usize = 10_000;
const COS_PARAMETERS: &[&str] = &["secretId", "secretKey", "compressType", "https"];
const GREENPLUM_PARAMETERS: &[&str] = &["config", "config_server", "region", "section"];

/// One location of a list, with its escapes and macros still in it.
pub struct Written<'a> {
    /// In lower case; empty if there is none.
    pub scheme: String,
    pub address: &'a str,
    address_end: usize,
    pub parameters: Vec<Parameter<'a>>,
    /// What follows a URL's `?`, which is no part of the address.
    pub query: Option<Parameter<'a>>,
}

pub struct Parameter<'a> {
    /// In its own spelling, whatever case it was written in.
    pub name: &'static str,
    pub value: &'a str,
    /// Where the value lies in the whole list.
    pub span: Range<usize>,
}

impl Written<'_> {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|own| own.name == name);
        found.map(|parameter| parameter.value)
    }
}

/// Never repeats the location, since a mistyped one may hold a key anywhere.
pub fn invalid_location(detail: impl Into<String>) -> Error {
    invalid("invalid location").with_detail(detail)
}

pub fn split_locations(list: &str) -> Result<Vec<Written<'_>>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut escaped = false;
    for (at, byte) in list.bytes().enumerate() {
        if byte == b'|' && !escaped {
            pieces.push(piece(&list[start..at], start)?);
            start = at + 1;
            if pieces.len() == MAX_LOCATIONS {
                return Err(invalid_location(format!(
                    "A list holds at most {MAX_LOCATIONS} locations."
                )));
            }
        }
        escaped = byte == b'\\' && !escaped;
    }
    pieces.push(piece(&list[start..], start)?);
    Ok(pieces)
}

fn piece(mut text: &str, offset: usize) -> Result<Written<'_>> {
    let scheme = text.split_once("://").map_or("", |(scheme, _)| scheme);
    let mut piece = Written {
        scheme: scheme.trim_ascii().to_ascii_lowercase(),
        address: text.trim_ascii(),
        address_end: offset + text.trim_ascii_end().len(),
        parameters: Vec::new(),
        query: None,
    };
    if Protocol::of(&piece.scheme).is_some_and(|protocol| protocol.has_query)
        && let Some((address, value)) = text.trim_ascii_end().split_once('?')
    {
        let start = offset + address.len() + 1;
        let span = start..start + value.len();
        piece.query = (!value.is_empty()).then_some(Parameter {
            name: "query",
            value,
            span,
        });
        text = address;
    }
    let known = match piece.scheme.as_str() {
        "cos" => COS_PARAMETERS,
        "s3" => GREENPLUM_PARAMETERS,
        "pxf" => {
            piece.parameters = super::pxf::secrets(text, offset);
            return Ok(piece);
        }
        "gpfdist" | "gpfdists" => return Ok(piece),
        _ => &[],
    };
    // Keys may hold spaces and `=`, so only a name that is meant as a parameter ends the address.
    let is_parameter = |name: &str| {
        looks_secret(name)
            || known.iter().any(|own| own.eq_ignore_ascii_case(name))
            || (known == COS_PARAMETERS && closest(name, known.iter().copied()).is_some())
    };
    let first = (text.as_bytes().windows(2).enumerate())
        .filter(|(_, pair)| pair[0].is_ascii_whitespace() && !pair[1].is_ascii_whitespace())
        .map(|(at, _)| at)
        .find(|&at| assignment(&text[at..]).is_some_and(|(name, _)| is_parameter(name)));
    let (address, mut rest) = text.split_at(first.unwrap_or(text.len()));
    piece.address = address.trim_ascii();
    piece.address_end = offset + address.trim_ascii_end().len();

    if holds_stray_key(address) {
        return Err(invalid_location(
            "A space must stand before each parameter, and \"=\" after its name.",
        ));
    }
    while !rest.trim_ascii().is_empty() {
        let (name, after) = assignment(rest).ok_or_else(|| {
            invalid_location("Only parameters of the form name=value may follow a parameter.")
        })?;
        let name = *(known.iter().find(|own| own.eq_ignore_ascii_case(name)))
            .ok_or_else(|| unknown_parameter(name, known))?;
        let value = after
            .split(|c: char| c.is_ascii_whitespace())
            .next()
            .unwrap_or("");
        if value.is_empty() || piece.parameter(name).is_some() {
            return Err(invalid_location(format!(
                "Parameter \"{name}\" needs exactly one value."
            )));
        }
        let start = offset + text.len() - after.len();
        let span = start..start + value.len();
        piece.parameters.push(Parameter { name, value, span });
        rest = &after[value.len()..];
    }
    Ok(piece)
}

/// Whether a key's name stands where no parameter was recognised, so that its value would be taken
/// for part of the prefix. Chinese keyboards have a space and an equals sign of their own.
fn holds_stray_key(address: &str) -> bool {
    let plain = address
        .to_ascii_lowercase()
        .replace(char::is_whitespace, " ")
        .replace('＝', "=");
    let follows_space = [" secretid", " secretkey"];
    let assigned = [
        "secretid=",
        "secretkey=",
        "secretaccesskey=",
        "secret_access_key=",
        "security-token=",
    ];
    (follows_space.iter().chain(&assigned)).any(|stray| plain.contains(stray))
}

/// The name before a leading `name=`, and the text after it.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_ascii_start();
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let value = rest.trim_ascii_start().strip_prefix('=')?;
    Some((&text[..text.len() - rest.len()], value.trim_ascii_start()))
}

/// The name is not repeated: a key that ends in `=` and lacks its own name looks like one.
fn unknown_parameter(name: &str, known: &[&'static str]) -> Error {
    let hint = match closest(name, known.iter().copied()) {
        _ if looks_secret(name) && known != COS_PARAMETERS => {
            "Only cos:// locations take keys. Put them in the user mapping.".to_owned()
        }
        Some(meant) => format!("Perhaps you meant the parameter \"{meant}\"."),
        None => format!("Its parameters are {}.", known.join(", ")),
    };
    invalid_location("It has a parameter that this kind of location does not take.").with_hint(hint)
}

/// The list with a closing slash after each address that lacks one.
pub fn as_folder(list: &str) -> Result<String> {
    let (mut closed, mut copied) = (String::new(), 0);
    for piece in split_locations(list)? {
        let has_folders = Protocol::of(&piece.scheme).is_none_or(|protocol| protocol.is_listable);
        if has_folders && !piece.address.is_empty() && !piece.address.ends_with('/') {
            closed += &list[copied..piece.address_end];
            closed.push('/');
            copied = piece.address_end;
        }
    }
    Ok(closed + &list[copied..])
}

/// What follows the address in a value of one location, with the space before it.
pub fn location_parameters(written: &str) -> Result<&str> {
    let address = piece(written, 0)?.address;
    Ok(&written.trim_ascii()[address.len()..])
}
