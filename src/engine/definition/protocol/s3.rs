//! The locations of S3 and of the stores that speak it, in every vendor's form, and their keys.

use super::{BucketRef, Parsed, Protocol, split_authority};
use crate::Result;
use crate::definition::Credentials;
use crate::definition::options::{invalid, parse_bool};
use crate::definition::parse::{
    Written, first_segment, invalid_location, is_authority, is_dotted_name, is_header_text,
    is_label,
};

pub static PROTOCOL: Protocol = Protocol {
    logins: &["access_key", "instance_credentials", "anonymous"],
    login_example: "(access_key '...', secret_access_key '...'), or (anonymous 'true') for a public bucket",
    check_credentials,
    options: &[
        "access_key",
        "security_token",
        "encrypt",
        "storage_class",
        "region",
        "server_side_encryption",
    ],
    ..Protocol::new(&["s3", "s3a", "obs", "gsobs", "cos", "cosn", "oss"], parse)
};

/// Whose host names and addressing a location uses when the server has no `endpoint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    Aws,
    Obs,
    Cos,
    Oss,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct S3Bucket {
    pub provider: Provider,
    pub name: String,
    /// `host[:port]` without the bucket, where the location spells one out.
    pub host: Option<String>,
    pub region: Option<String>,
    /// The server's `appid` completes the name.
    pub needs_appid: bool,
    /// The location's own `https=` parameter.
    pub https: Option<bool>,
}

fn parse(piece: &Written, rest: &str) -> Result<Parsed> {
    let (authority, path) = split_authority(rest)?;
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
        _ => match (cos_region(&host), host.rfind(".cos.")) {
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
    };
    check_bucket(&bucket)?;
    if let Some(text) = piece.parameter("https") {
        let refused = || invalid_location("Parameter \"https\" must be true or false.");
        bucket.https = Some(parse_bool(text).ok_or_else(refused)?);
    }
    let root = rest[..rest.len() - key.len()].trim_end_matches('/');
    Ok(Parsed {
        is_vendors: bucket.provider != Provider::Aws || bucket.host.is_some(),
        ..Parsed::new(BucketRef::S3(bucket), root, key)
    })
}

fn bucket(provider: Provider, name: &str, host: Option<&str>, region: Option<&str>) -> S3Bucket {
    S3Bucket {
        provider,
        name: name.to_owned(),
        host: host.map(str::to_owned),
        region: region.map(str::to_owned),
        needs_appid: false,
        https: None,
    }
}

fn check_bucket(bucket: &S3Bucket) -> Result<()> {
    if !bucket.host.as_deref().is_none_or(is_authority) {
        return Err(invalid_location("Its host is not a valid host name."));
    }
    if !bucket.region.as_deref().is_none_or(is_label) {
        return Err(invalid_location(
            "A region holds only letters, digits and hyphens.",
        ));
    }
    check_name(&bucket.name)
}

pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(invalid_location("It names no bucket."));
    }
    if !is_dotted_name(name) {
        return Err(invalid_location(
            "A bucket's name holds only letters, digits, dots, hyphens and underscores.",
        )
        .with_hint("The store's host and port belong in the server's endpoint option."));
    }
    Ok(())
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

fn check_credentials(credentials: &Credentials) -> Result<()> {
    let has = |name| credentials.has(name);
    for name in [
        "access_key",
        "secret_access_key",
        "security_token",
        "role_arn",
        "external_id",
    ] {
        // The secret key only feeds the signature; the others are sent.
        let fits = |text: &str| match name {
            "secret_access_key" => {
                !text.is_empty() && text == text.trim() && !text.contains(char::is_control)
            }
            _ => is_header_text(text),
        };
        if !credentials.get(name).is_none_or(fits) {
            return Err(invalid(format!("invalid value for option \"{name}\"")).with_detail(
                "It is empty, or holds a space, a line break or another character that no key has.",
            ));
        }
    }
    if has("access_key") != has("secret_access_key")
        || (has("security_token") && !has("access_key"))
    {
        return Err(invalid(
            "options \"access_key\" and \"secret_access_key\" must both be given",
        ));
    }
    if has("role_arn") && !has("access_key") && !has("instance_credentials") {
        return Err(invalid(
            "option \"role_arn\" needs keys or instance_credentials to assume the role with",
        ));
    }
    if has("external_id") && !has("role_arn") {
        return Err(invalid(
            "option \"external_id\" needs the option \"role_arn\"",
        ));
    }
    Ok(())
}
