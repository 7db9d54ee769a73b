//! Every form of location, parsed into a bucket and a key pattern.

use std::collections::HashSet;

use super::location_list::{Written, invalid_location, split_locations};
use crate::Result;
use crate::definition::macros::{expand, has_macro};
use crate::definition::options::{invalid, parse_bool};
use crate::definition::{BucketRef, Clock, Location, Provider};

/// S3's longest key, with room for escapes and macros.
const MAX_ADDRESS_BYTES: usize = 4096;

pub const SCHEMES: [&str; 7] = ["s3", "s3a", "obs", "gsobs", "cos", "cosn", "oss"];

impl Location {
    /// The locations of a `location` value. With `exact`, `*` and `?` are no globs.
    pub fn parse_list(list: &str, exact: bool, clock: &dyn Clock) -> Result<Vec<Self>> {
        let pieces = split_locations(list)?;
        let mut locations: Vec<Self> = Vec::new();
        let mut written = HashSet::new();
        let mut expanded = HashSet::new();
        for (index, piece) in pieces.iter().enumerate() {
            let location =
                parse_piece(piece, exact, clock).map_err(|error| match pieces.len() {
                    1 => error,
                    count => error.with_context(format!("location {} of {count}", index + 1)),
                })?;
            let identity = (
                location.bucket.clone(),
                location.prefix.clone(),
                location.glob.clone(),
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
            if expanded.insert(identity) {
                locations.push(location);
            }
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
    let (authority, path) = first_segment(rest);
    if authority.contains('@') {
        return Err(
            invalid_location("A location takes no user name or password.")
                .with_hint("Put the keys in the user mapping."),
        );
    }
    let host = authority.to_ascii_lowercase();
    let named = |provider| (bucket(provider, authority, None, None), path);
    let behind_host = |provider, region: Option<&str>| {
        let (name, key) = first_segment(path);
        (bucket(provider, name, Some(&host), region), key)
    };
    let (mut bucket, key) = match piece.scheme.as_str() {
        "s3" if !piece.parameters.is_empty() || aws_labels(&host).is_some() => behind_host(
            Provider::Aws,
            piece.parameter("region").or(aws_region(&host)),
        ),
        "s3" | "s3a" => named(Provider::Aws),
        "obs" => named(Provider::Obs),
        "cosn" => named(Provider::Cos),
        "oss" => named(Provider::Oss),
        "gsobs" => behind_host(Provider::Obs, between(&host, "obs.", ".myhuaweicloud.com")),
        "cos" => match (cos_region(&host), host.rfind(".cos.")) {
            (Some(region), _) => {
                let (mut bucket, key) = behind_host(Provider::Cos, Some(region));
                bucket.needs_appid = true;
                (bucket, key)
            }
            (None, Some(dot)) if cos_region(&host[dot + 1..]).is_some() => {
                let service = &host[dot + 1..];
                (
                    bucket(
                        Provider::Cos,
                        &host[..dot],
                        Some(service),
                        cos_region(service),
                    ),
                    path,
                )
            }
            _ if host.contains(['.', ':']) => behind_host(Provider::Cos, None),
            _ => {
                return Err(invalid_location("A cos:// location starts with a host name.").with_hint(
                    "Write cos://cos.REGION.myqcloud.com/BUCKET/prefix, or cosn://bucket/prefix.",
                ));
            }
        },
        _ => {
            return Err(invalid_location(
                "A location starts with s3://, s3a://, obs://, gsobs://, cos://, cosn:// or oss://.",
            )
            .with_hint("Write s3://bucket/prefix, and name the store in the server's endpoint option."));
        }
    };
    check_bucket(&bucket)?;
    if let Some(text) = piece.parameter("https") {
        let refused = || invalid_location("Parameter \"https\" must be true or false.");
        bucket.https = Some(parse_bool(text).ok_or_else(refused)?);
    }
    let root = rest[..rest.len() - key.len()].trim_end_matches('/');
    let (prefix, glob) = key_pattern(key, exact);
    Ok(Location {
        is_vendors: bucket.provider != Provider::Aws || bucket.host.is_some(),
        bucket,
        url_root: format!("{}://{root}/", piece.scheme),
        prefix,
        glob,
    })
}

fn bucket(provider: Provider, name: &str, host: Option<&str>, region: Option<&str>) -> BucketRef {
    BucketRef {
        provider,
        name: name.to_owned(),
        host: host.map(str::to_owned),
        region: region.map(str::to_owned),
        needs_appid: false,
        https: None,
    }
}

fn check_bucket(bucket: &BucketRef) -> Result<()> {
    if !bucket.host.as_deref().is_none_or(is_authority) {
        return Err(invalid_location("Its host is not a valid host name."));
    }
    if !bucket.region.as_deref().is_none_or(is_label) {
        return Err(invalid_location(
            "A region holds only letters, digits and hyphens.",
        ));
    }
    if bucket.name.is_empty() {
        return Err(invalid_location("It names no bucket."));
    }
    if !is_dotted_name(&bucket.name) {
        return Err(invalid_location(
            "A bucket's name holds only letters, digits, dots, hyphens and underscores.",
        )
        .with_hint("The store's host and port belong in the server's endpoint option."));
    }
    Ok(())
}

pub fn first_segment(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?
        .strip_suffix(end)
        .filter(|label| is_label(label))
}

fn cos_region(host: &str) -> Option<&str> {
    between(host, "cos.", ".myqcloud.com")
}

/// What stands before `.amazonaws.com` in one of AWS's hosts.
fn aws_labels(authority: &str) -> Option<&str> {
    let host = authority.split(':').next()?;
    host.strip_suffix(".cn")
        .unwrap_or(host)
        .strip_suffix(".amazonaws.com")
}

/// From `s3.REGION`, `s3-REGION`, `s3.dualstack.REGION` and the like.
fn aws_region(host: &str) -> Option<&str> {
    let last = aws_labels(host)?.rsplit('.').next()?;
    Some(last.strip_prefix("s3-").unwrap_or(last)).filter(|region| region.matches('-').count() >= 2)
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
