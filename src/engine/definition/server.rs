//! A foreign server and the credentials to use on it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::{DateOrder, Provider};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerDefinition {
    pub endpoint: Option<Endpoint>,
    pub region: Option<String>,
    pub appid: Option<String>,
    pub url_style: Option<UrlStyle>,
    pub encrypt: Option<bool>,
    pub ca_file: Option<PathBuf>,
    /// `None` allows every location.
    pub allowed_locations: Option<Vec<AllowedLocation>>,
    /// `None` allows writes wherever reads are.
    pub writable_locations: Option<Vec<AllowedLocation>>,
    pub allowed_hosts: Vec<String>,
    pub stall_timeout: Duration,
    /// `None` goes by time.
    pub max_retries: Option<u32>,
    pub server_side_encryption: Option<ServerSideEncryption>,
    pub date_order: Option<DateOrder>,
}

impl Default for ServerDefinition {
    fn default() -> Self {
        Self {
            endpoint: None,
            region: None,
            appid: None,
            url_style: None,
            encrypt: None,
            ca_file: None,
            allowed_locations: None,
            writable_locations: None,
            allowed_hosts: Vec::new(),
            stall_timeout: Duration::from_secs(60),
            max_retries: None,
            server_side_encryption: None,
            date_order: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// What the URL's scheme says about TLS, if it has one.
    pub https: Option<bool>,
    /// `host[:port]`.
    pub authority: String,
    /// Empty, or a path that starts with a slash and does not end with one.
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UrlStyle {
    Path,
    Virtual,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AllowedLocation {
    /// `None` if it is written without a scheme.
    pub provider: Option<Provider>,
    pub bucket: String,
    /// Empty for the whole bucket, or else ending in a slash.
    pub folder: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ServerSideEncryption {
    Aes256,
    Kms { key_id: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credentials {
    Keys(Keys),
    Anonymous,
    Instance,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Keys {
    pub access_key: Secret,
    pub secret_access_key: Secret,
    pub security_token: Option<Secret>,
}

/// Text that never prints.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("********")
    }
}
