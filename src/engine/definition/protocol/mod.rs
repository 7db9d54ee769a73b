//! The kinds of store, as locations and options see them: a file for each.

mod azure;
mod command;
mod file;
mod gcs;
mod gpfdist;
mod http;
mod s3;
mod sftp;

pub use azure::AzureContainer;
pub use command::Command;
pub use gcs::SERVICE_ACCOUNT_FIELDS;
use gpfdist::tls as gpfdists;
pub use gpfdist::{GPFDIST_PORT, Gpfdist, Records};
pub use http::Resource;
pub use s3::{Provider, S3Bucket};
pub use sftp::{HostKey, SSH_PORT};

use super::Credentials;
use super::options::invalid;
use super::parse::{Written, invalid_location};
use crate::Result;

macro_rules! protocols {
    ($($module:ident => $variant:ident $(($named:ty))?,)*) => {
        pub(super) static PROTOCOLS: &[&Protocol] = &[$(&$module::PROTOCOL),*];

        /// What a location names before its key, and before the server's options apply.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum BucketRef {
            $($variant $(($named))?),*
        }

        impl BucketRef {
            pub fn protocol(&self) -> &'static Protocol {
                match self {
                    $(Self::$variant { .. } => &$module::PROTOCOL),*
                }
            }
        }
    };
}

protocols! {
    s3 => S3(S3Bucket),
    azure => Azure(AzureContainer),
    gcs => Gcs(String),
    sftp => Sftp(String),
    http => Http(Resource),
    file => File,
    gpfdist => Gpfdist(Gpfdist),
    gpfdists => Gpfdists(Gpfdist),
    command => Command(Command),
}

impl BucketRef {
    pub fn as_s3(&self) -> Option<&S3Bucket> {
        match self {
            Self::S3(bucket) => Some(bucket),
            _ => None,
        }
    }
}

pub struct Protocol {
    /// Messages name it by the first.
    pub schemes: &'static [&'static str],
    /// Takes what follows `://`, with its macros expanded.
    pub(super) parse: fn(&Written, &str) -> Result<Parsed>,
    /// The options of a user mapping of which it takes one. With none, it needs no mapping.
    pub logins: &'static [&'static str],
    /// Follows `OPTIONS` in a hint.
    pub login_example: &'static str,
    /// Checks those of a mapping's options that are its own.
    pub(super) check_credentials: fn(&Credentials) -> Result<()>,
    /// The options that it honours, of those that some protocol lists here. The others are refused.
    pub(super) options: &'static [&'static str],
    /// The predefined roles that it takes to read and to write.
    pub roles: Option<[&'static str; 2]>,
    pub is_writable: bool,
    /// If not, a location is one object, and has no globs.
    pub is_listable: bool,
    /// What follows a `?` is a secret.
    pub has_query: bool,
    /// What is read cannot be read again, nor what is written taken back.
    pub is_piped: bool,
}

pub(super) struct Parsed {
    pub bucket: BucketRef,
    /// What stands between `://` and the slash before the key.
    pub root: String,
    /// With its globs and escapes, if the store is listable.
    pub key: String,
    pub is_vendors: bool,
}

impl Protocol {
    const fn new(
        schemes: &'static [&'static str],
        parse: fn(&Written, &str) -> Result<Parsed>,
    ) -> Self {
        Self {
            schemes,
            parse,
            logins: &[],
            login_example: "",
            check_credentials: |_| Ok(()),
            options: &[],
            roles: None,
            is_writable: true,
            is_listable: true,
            has_query: false,
            is_piped: false,
        }
    }

    const fn piped(
        schemes: &'static [&'static str],
        parse: fn(&Written, &str) -> Result<Parsed>,
    ) -> Self {
        Self {
            is_listable: false,
            is_piped: true,
            ..Self::new(schemes, parse)
        }
    }

    pub(super) fn of_commands() -> &'static Self {
        &command::PROTOCOL
    }

    /// `scheme` is in lower case.
    pub fn of(scheme: &str) -> Option<&'static Self> {
        PROTOCOLS
            .iter()
            .copied()
            .find(|protocol| protocol.schemes.contains(&scheme))
    }

    pub fn is_s3(&self) -> bool {
        std::ptr::eq(self, &s3::PROTOCOL)
    }

    /// Refuses an option that it would ignore.
    pub(super) fn check_options(&self, is_given: impl Fn(&str) -> bool) -> Result<()> {
        let mut limited = PROTOCOLS.iter().flat_map(|protocol| protocol.options);
        match limited.find(|name| is_given(name) && !self.options.contains(name)) {
            Some(name) => Err(invalid(format!(
                "option \"{name}\" does not apply to {}",
                self.noun()
            ))),
            None => Ok(()),
        }
    }

    /// As in "s3:// locations".
    pub fn noun(&self) -> String {
        match self.schemes.first() {
            Some(scheme) => format!("{scheme}:// locations"),
            None => "commands".to_owned(),
        }
    }
}

impl Parsed {
    fn new(bucket: BucketRef, root: &str, key: &str) -> Self {
        Self {
            bucket,
            root: root.to_owned(),
            key: key.to_owned(),
            is_vendors: false,
        }
    }
}

/// What stands before and after the first slash.
fn split_authority(rest: &str) -> Result<(&str, &str)> {
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    if authority.contains('@') {
        return Err(
            invalid_location("A location takes no user name or password.")
                .with_hint("Put them in the user mapping."),
        );
    }
    Ok((authority, path))
}

/// A file must have one name, or it would be loaded under each.
fn check_path(path: &str) -> Result<()> {
    let mut folders = path.split('/');
    if folders.next_back() == Some("..") || folders.any(|name| matches!(name, "" | "." | "..")) {
        return Err(invalid_location("A path takes no \".\", \"..\" or \"//\"."));
    }
    Ok(())
}
