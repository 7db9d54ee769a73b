//! A foreign server.
use std::path::PathBuf;
use std::time::Duration;

use super::{BucketRef, DateOrder, HostKey};
use crate::{Error, Result, SqlState};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerDefinition {
    pub endpoint: Option<Endpoint>,
    pub region: Option<String>,
    pub appid: Option<String>,
    /// Azure's storage account.
    pub account: Option<String>,
    /// An SFTP host must show one of these.
    pub host_keys: Vec<HostKey>,
    pub url_style: Option<UrlStyle>,
    pub encrypt: Option<bool>,
    pub ca_file: Option<PathBuf>,
    /// `None` allows every location.
    pub allowed_locations: Option<Vec<AllowedLocation>>,
    /// `None` allows writes wherever reads are.
    pub writable_locations: Option<Vec<AllowedLocation>>,
    pub allowed_hosts: Vec<String>,
    /// The folder that `gsfs://` locations stand for, with its closing slash.
    pub gds_root: Option<String>,
    pub stall_timeout: Duration,
    /// `None` goes by time.
    pub max_retries: Option<u32>,
    pub server_side_encryption: Option<ServerSideEncryption>,
    /// For every request over HTTP but those for the instance's own credentials.
    pub proxy: Option<Endpoint>,
    pub requester_pays: bool,
    pub sts_endpoint: Option<Endpoint>,
    pub date_order: Option<DateOrder>,
    pub catalog: Option<Catalog>,
}

/// An Iceberg REST catalog.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Catalog {
    pub url: Endpoint,
    pub warehouse: Option<String>,
    /// Where tokens come from, if not from the catalog itself.
    pub oauth_url: Option<Endpoint>,
    pub oauth_scope: String,
}

impl Default for ServerDefinition {
    fn default() -> Self {
        Self {
            endpoint: None,
            region: None,
            appid: None,
            account: None,
            host_keys: Vec::new(),
            url_style: None,
            encrypt: None,
            ca_file: None,
            allowed_locations: None,
            writable_locations: None,
            allowed_hosts: Vec::new(),
            gds_root: None,
            stall_timeout: Duration::from_secs(60),
            max_retries: None,
            server_side_encryption: None,
            proxy: None,
            requester_pays: false,
            sts_endpoint: None,
            date_order: None,
            catalog: None,
        }
    }
}

impl ServerDefinition {
    /// Refuses a location's `host[:port]`, in lower case, unless the server names it. A port that
    /// is the protocol's own may be spelled out only on the server's side.
    pub fn check_host(&self, host: &str, own_port: Option<u16>) -> Result<()> {
        let with_port = own_port.map(|port| format!("{host}:{port}"));
        let mut named = (self.allowed_hosts.iter())
            .chain(self.endpoint.iter().map(|endpoint| &endpoint.authority));
        if named.any(|name| name == host || Some(name) == with_port.as_ref()) {
            return Ok(());
        }
        let message = format!("host \"{host}\" is not allowed on this server");
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message).with_hint(match self.endpoint {
            Some(_) => "The server reaches only its endpoint. Use one that has the host in allowed_hosts.",
            None => "Add it to the server's option allowed_hosts.",
        }))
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

impl Endpoint {
    /// For a service other than the store, which has TLS unless its URL says otherwise.
    pub fn is_https(&self) -> bool {
        self.https != Some(false)
    }

    pub fn url(&self) -> String {
        let scheme = if self.is_https() { "https" } else { "http" };
        format!("{scheme}://{}{}", self.authority, self.path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UrlStyle {
    Path,
    Virtual,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AllowedLocation {
    pub bucket: BucketRef,
    /// Without one, it is an S3 bucket of any provider.
    pub has_scheme: bool,
    /// Empty for the whole bucket, or else ending in a slash.
    pub folder: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ServerSideEncryption {
    Aes256,
    Kms { key_id: Option<String> },
}
