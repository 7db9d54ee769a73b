//! `gpfdist://host[:port]/path[#transform=name]`, and `gpfdists://`, which is the same over mutual TLS.

use percent_encoding::percent_decode_str;

use super::{BucketRef, Parsed, Protocol, split_authority};
use crate::Result;
use crate::definition::Credentials;
use crate::definition::options::invalid;
use crate::definition::parse::{Written, invalid_location, is_authority, is_header_text};

pub static PROTOCOL: Protocol = Protocol::piped(&["gpfdist"], parse);

pub mod tls {
    use super::{Protocol, check_credentials, parse};

    pub static PROTOCOL: Protocol = Protocol {
        logins: &["client_cert", "anonymous"],
        login_example: "(client_cert '...', client_key '...'), or (anonymous 'true') if gpfdist asks for no certificate",
        check_credentials,
        ..Protocol::piped(&["gpfdists"], parse)
    };
}

pub const GPFDIST_PORT: u16 = 8080;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpfdist {
    pub is_tls: bool,
    /// `host[:port]`, in lower case, and with no port that is the protocol's own.
    pub authority: String,
    /// Decoded. gpfdist expands its globs, and takes a space to start another path.
    pub path: String,
    pub transform: Option<String>,
    pub records: Records,
    /// In a write-only table's first location: the others, which get a share of the rows.
    pub partners: Vec<Gpfdist>,
}

/// How the table's records end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Records {
    pub eol: String,
    /// CSV's quote and escape.
    pub quoting: Option<(u8, u8)>,
}

impl BucketRef {
    pub fn as_gpfdist(&self) -> Option<&Gpfdist> {
        match self {
            Self::Gpfdist(place) | Self::Gpfdists(place) => Some(place),
            _ => None,
        }
    }
}

fn parse(written: &Written, rest: &str) -> Result<Parsed> {
    let (rest, transform) = match rest.split_once('#') {
        None => (rest, None),
        Some((rest, fragment)) => (rest, Some(transform(fragment)?)),
    };
    let (host, path) = split_authority(rest)?;
    if !is_authority(host) {
        return Err(invalid_location("Its host is not a valid host name."));
    }
    let path = path.replace("\\|", "|");
    let path = (percent_decode_str(&path).decode_utf8().ok())
        .filter(|path| !path.contains(char::is_control))
        .ok_or_else(|| invalid_location("Its path, once decoded, is not text."))?;
    // gpfdist looks for ".." before it expands globs and escapes.
    let may_climb = |name: &str| name.starts_with('.') && name.contains(['*', '?', '[']);
    if path.contains("..") || path.contains('\\') || path.split(['/', ' ']).any(may_climb) {
        return Err(invalid_location(
            "A gpfdist path takes no \"..\", no backslash, and no glob in a name that starts with a dot.",
        ));
    }
    let authority = (host.strip_suffix(&format!(":{GPFDIST_PORT}"))).unwrap_or(host);
    let place = Gpfdist {
        is_tls: written.scheme == "gpfdists",
        authority: authority.to_ascii_lowercase(),
        path: path.to_string(),
        transform,
        records: Records {
            eol: "\n".to_owned(),
            quoting: None,
        },
        partners: Vec::new(),
    };
    let bucket = match place.is_tls {
        true => BucketRef::Gpfdists(place),
        false => BucketRef::Gpfdist(place),
    };
    Ok(Parsed {
        is_vendors: true,
        ..Parsed::new(bucket, host, &path)
    })
}

fn transform(fragment: &str) -> Result<String> {
    let name = (fragment.strip_prefix("transform=")).filter(|name| is_header_text(name));
    name.map(str::to_owned)
        .ok_or_else(|| invalid_location("Only transform=name may follow its \"#\"."))
}

fn check_credentials(credentials: &Credentials) -> Result<()> {
    if credentials.has("client_cert") != credentials.has("client_key") {
        return Err(invalid(
            "options \"client_cert\" and \"client_key\" must both be given",
        ));
    }
    for (name, label) in [
        ("client_cert", "CERTIFICATE-----"),
        ("client_key", "PRIVATE KEY-----"),
    ] {
        if (credentials.get(name)).is_some_and(|text| !text.contains(label)) {
            return Err(invalid(format!("invalid value for option \"{name}\""))
                .with_detail("The value must be the text of a PEM file, not a path to it."));
        }
    }
    Ok(())
}
