//! Every form of location, parsed into a bucket and a key pattern.

use std::collections::{HashMap, HashSet};

use super::location_list::{Written, invalid_location, split_locations};
use crate::Result;
use crate::definition::macros::{expand, has_macro};
use crate::definition::options::invalid;
use crate::definition::protocol::PROTOCOLS;
use crate::definition::{BucketRef, Clock, Credentials, Location, Protocol, Resource};

/// S3's longest key, with room for escapes and macros.
const MAX_ADDRESS_BYTES: usize = 4096;

impl Location {
    /// The locations of a `location` value. With `exact`, `*` and `?` are no globs.
    pub fn parse_list(list: &str, exact: bool, clock: &dyn Clock) -> Result<Vec<Self>> {
        let pieces = split_locations(list)?;
        let mut locations: Vec<Self> = Vec::new();
        let mut written = HashSet::new();
        let mut expanded = HashSet::new();
        let mut namesakes = HashMap::<_, usize>::new();
        for (index, piece) in pieces.iter().enumerate() {
            let mut location =
                parse_piece(piece, exact, clock).map_err(|error| match pieces.len() {
                    1 => error,
                    count => error.with_context(format!("location {} of {count}", index + 1)),
                })?;
            let identity = (
                location.bucket.clone(),
                location.prefix.clone(),
                location.glob.clone(),
                piece.query.as_ref().map(|query| query.value),
            );
            // Different macros may well give the same text on some days.
            let as_written = if has_macro(piece.address) {
                piece.address
            } else {
                ""
            };
            if !written.insert((as_written, identity.clone())) {
                let key = location.glob.as_ref().unwrap_or(&location.prefix);
                return Err(invalid(format!(
                    "location \"{}{key}\" is given twice",
                    location.url_root
                )));
            }
            if !expanded.insert(identity) {
                continue;
            }
            if let BucketRef::Http(resource) = &mut location.bucket {
                let name = (
                    Resource::authority(&resource.url).to_owned(),
                    location.prefix.clone(),
                );
                let earlier = namesakes.entry(name).or_default();
                resource.namesakes = std::mem::replace(earlier, *earlier + 1);
                resource.query = (piece.query.as_ref()).map(|_| Credentials::query_name(index));
            }
            locations.push(location);
        }
        Ok(locations)
    }
}

fn parse_piece(piece: &Written, exact: bool, clock: &dyn Clock) -> Result<Location> {
    if piece.address.len() > MAX_ADDRESS_BYTES {
        return Err(invalid_location(format!(
            "It is longer than {MAX_ADDRESS_BYTES} bytes."
        )));
    }
    let address = expand(piece.address, clock)?;
    let rest = address.split_once("://").map_or("", |(_, rest)| rest);
    let protocol = Protocol::of(&piece.scheme).ok_or_else(|| {
        let schemes = PROTOCOLS.iter().flat_map(|protocol| protocol.schemes);
        let schemes = Vec::from_iter(schemes.map(|scheme| format!("{scheme}://")));
        invalid_location(format!("A location starts with {}.", schemes.join(", ")))
            .with_hint("For any store that speaks S3, write s3://bucket/prefix, and name it in the server's endpoint option.")
    })?;
    if let Some(query) = &piece.query {
        // The error would repeat the macro, and what is glued to it.
        expand(query.value, clock)
            .map_err(|_| invalid_location("Its query holds an invalid macro."))?;
    }
    let parsed = (protocol.parse)(piece, rest)?;
    let (prefix, glob) = match protocol.is_listable {
        true => key_pattern(&parsed.key, exact),
        false => (parsed.key, None),
    };
    Ok(Location {
        bucket: parsed.bucket,
        is_vendors: parsed.is_vendors,
        url_root: format!("{}://{}/", piece.scheme, parsed.root),
        prefix,
        glob,
    })
}

pub fn first_segment(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

/// Fit to be one label of a host name.
pub fn is_label(text: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    (1..=255).contains(&text.len()) && text.bytes().all(fits)
}

pub fn is_dotted_name(text: &str) -> bool {
    text.len() <= 255 && text.split('.').all(is_label)
}

/// `host[:port]`, where the host may be an IPv6 address in brackets.
pub fn is_authority(text: &str) -> bool {
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok_and(|n| n > 0);
    let host = match text.rsplit_once(':') {
        Some((host, port)) if is_port(port) => host,
        _ => text,
    };
    match host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
    {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_dotted_name(host),
    }
}

/// The literal prefix, and the pattern if there is a glob. In the pattern every literal `\`, `*`
/// and `?` is escaped, and nothing else.
fn key_pattern(key: &str, exact: bool) -> (String, Option<String>) {
    let (mut prefix, mut pattern) = (String::new(), String::new());
    let mut has_glob = false;
    let mut chars = key.chars().peekable();
    while let Some(c) = chars.next() {
        if matches!(c, '*' | '?') && !exact {
            has_glob = true;
            pattern.push(c);
            continue;
        }
        let escaped = chars.next_if(|next| c == '\\' && matches!(next, '\\' | '|' | '*' | '?'));
        let literal = escaped.unwrap_or(c);
        if matches!(literal, '\\' | '*' | '?') {
            pattern.push('\\');
        }
        pattern.push(literal);
        if !has_glob {
            prefix.push(literal);
        }
    }
    (prefix, has_glob.then_some(pattern))
}
