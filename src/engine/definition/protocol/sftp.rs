//! `sftp://host[:port]/path`, its credentials, and the keys by which its host is known.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use ring::digest::{SHA256, digest};

use super::{BucketRef, Parsed, Protocol, check_path, split_authority};
use crate::Result;
use crate::definition::Credentials;
use crate::definition::options::invalid;
use crate::definition::parse::{Written, invalid_location, is_authority};

pub static PROTOCOL: Protocol = Protocol {
    logins: &["user"],
    login_example: "(user '...', password '...'), or (user '...', private_key '...')",
    check_credentials,
    ..Protocol::new(&["sftp"], parse)
};

pub const SSH_PORT: u16 = 22;

fn parse(_: &Written, rest: &str) -> Result<Parsed> {
    let (host, path) = split_authority(rest)?;
    if !is_authority(host) {
        return Err(invalid_location("Its host is not a valid host name."));
    }
    check_path(path)?;
    let authority = host.strip_suffix(&format!(":{SSH_PORT}")).unwrap_or(host);
    Ok(Parsed::new(
        BucketRef::Sftp(authority.to_ascii_lowercase()),
        host,
        path,
    ))
}

fn check_credentials(credentials: &Credentials) -> Result<()> {
    let key = credentials.get("private_key");
    if credentials.has("user") != (key.is_some() || credentials.has("password")) {
        return Err(invalid(
            "option \"user\" must be given together with \"password\" or \"private_key\"",
        ));
    }
    if key.is_some_and(|key| {
        !key.contains("PRIVATE KEY-----") && !key.contains("PuTTY-User-Key-File")
    }) {
        return Err(invalid("invalid value for option \"private_key\"")
            .with_detail("The value must be the text of a private key's file, not a path to it."));
    }
    Ok(())
}

/// A public key that a host may show.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostKey {
    /// Such as `ssh-ed25519`. `None` if only the fingerprint is known.
    pub kind: Option<String>,
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
}

impl HostKey {
    /// Fingerprints, or the lines of a `.pub` file, of `known_hosts` or of `ssh-keyscan`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let lines = list
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(['#', '@']));
        let words = lines.flat_map(|line| line.split([' ', '\t', '|', ',']));
        let keys = Vec::from_iter(words.filter_map(Self::parse));
        if keys.is_empty() || list.contains("PRIVATE KEY") {
            return Err(invalid("invalid value for option \"host_key\"").with_detail(
                "The value must be the host's public key, as in \"ssh-ed25519 AAAA...\", or its fingerprint, as in \"SHA256:...\".",
            ));
        }
        Ok(keys)
    }

    fn parse(word: &str) -> Option<Self> {
        let (kind, hash) = match word.strip_prefix("SHA256:") {
            Some(hash) => (
                None,
                BASE64_STANDARD_NO_PAD
                    .decode(hash.trim_end_matches('='))
                    .ok()?,
            ),
            None => {
                let key = BASE64_STANDARD.decode(word).ok()?;
                let (length, rest) = key.split_first_chunk()?;
                let kind =
                    str::from_utf8(rest.get(..u32::from_be_bytes(*length) as usize)?).ok()?;
                (
                    Some(kind.to_owned()),
                    digest(&SHA256, &key).as_ref().to_vec(),
                )
            }
        };
        let fingerprint = format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(&hash));
        (hash.len() == 32).then_some(Self { kind, fingerprint })
    }
}
