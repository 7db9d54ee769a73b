//! What the stores that speak HTTP share: requests that are retried, reads of one version, and
//! writes whose outcome is found out.
//!
//! object_store finds credentials and signs. The requests are built here, because its `Path` cannot
//! name every key, and it sends Azure and Google no checksum.

mod client;
mod condition;
mod delete;
mod failure;
mod head;
mod list;
mod multipart;
mod publish;
mod read;
mod reply;
mod request;
mod tls;
mod tokens;

use async_trait::async_trait;
use http::Method;
use object_store::client::HttpRequest;

pub use self::client::mutual_tls;
pub use self::condition::Condition;
use self::condition::Quirks;
pub use self::delete::remove;
pub use self::failure::{Doubt, Failure, quotable};
pub use self::head::{find, stored_headers};
pub use self::list::pages;
pub use self::multipart::Multipart;
pub use self::publish::{Attempts, Headers, creation, put};
pub use self::read::{bare_etag, content_length, content_range, etag, last_modified, read};
pub use self::reply::{Reply, header};
pub use self::request::{QUERY_ESCAPES, Request, escape_key};
pub use self::tokens::{SharedClients, instance_token, no_instance_identity};
use super::{Account, Store};
use crate::definition::ServerDefinition;
use crate::{Error, Result, SqlState};

const PROXIED: &str = "Requests go through the proxy";

/// A store's side of the requests. Cheap to clone.
#[async_trait]
pub trait Service: Store + Clone + 'static {
    const DIALECT: &Dialect;

    fn route(&self) -> &Route;

    /// `host[:port]`.
    fn host(&self) -> &str;

    /// The URL of a key, or with `None` that of the bucket.
    fn locate(&self, key: Option<&str>) -> Result<String>;

    /// The request has every header but `Accept-Encoding`, which some front ends rewrite.
    async fn sign(&self, request: &mut HttpRequest) -> Result<Signature>;

    /// The header that sets a condition on a request for this key, if the store has one.
    async fn express(
        &self,
        condition: &Condition,
        _: &Method,
        _key: &str,
    ) -> Result<Option<(&'static str, String)>> {
        Ok(Some((condition.name(), condition.value())))
    }

    /// The store that a redirect leads to, if it is to be followed.
    fn follow(&self, _location: &str) -> Result<Option<Self>> {
        Ok(None)
    }

    /// Takes up the region that a refusal has named. False if requests will not go there.
    fn move_to(&self, _region: &str) -> bool {
        false
    }

    /// Adds what the options ask of a new object to the attributes that it takes over.
    fn furnish(&self, _headers: &mut Headers) {}
}

/// The words in which the services differ.
pub struct Dialect {
    /// As in "the store's S3 endpoint".
    pub name: &'static str,
    /// The hint for credentials that are refused.
    pub wrong_keys: &'static str,
    /// The metadata that tells an object from any other of its key, even one with the same bytes.
    pub mark: &'static str,
    /// The header that gives a new object what this one has told of an older.
    pub kept_as: fn(&str) -> Option<String>,
}

/// What a request was signed with.
#[derive(Default)]
pub struct Signature {
    /// Stores echo parts of a request in their messages.
    pub secrets: Vec<String>,
    pub region: String,
}

/// Where the requests of a provider's store go: to the server's endpoint, or else to the provider.
#[derive(Debug)]
pub struct Origin {
    pub https: bool,
    /// `host[:port]`.
    pub host: String,
    /// The host and the path that comes before a bucket's name.
    pub place: String,
}

impl Origin {
    pub fn new(server: &ServerDefinition, providers_host: &str) -> Self {
        let endpoint = server.endpoint.as_ref();
        let host = endpoint.map_or(providers_host, |endpoint| &endpoint.authority);
        Self {
            https: (endpoint
                .and_then(|endpoint| endpoint.https)
                .or(server.encrypt))
            .unwrap_or(true),
            host: host.to_owned(),
            place: format!("{host}{}", endpoint.map_or("", |endpoint| &endpoint.path)),
        }
    }

    /// For [`Service::locate`].
    pub fn locate(&self, store: &impl Service, key: Option<&str>) -> Result<String> {
        let scheme = if self.https { "https" } else { "http" };
        let path = key.map(|key| escape_key(store, key)).transpose()?;
        Ok(format!(
            "{scheme}://{}/{}{}",
            self.place,
            store.name(),
            path.unwrap_or_default()
        ))
    }
}

/// One statement's way to one host.
#[derive(Debug)]
pub struct Route {
    pub account: Account,
    client: client::Client,
    quirks: Quirks,
}

impl Route {
    pub fn new(account: &Account, https: bool) -> Result<Self> {
        let ServerDefinition { ca_file, proxy, .. } = account.server();
        let needs_tls = https || proxy.as_ref().is_some_and(|it| it.https == Some(true));
        Ok(Self {
            account: account.clone(),
            client: client::client(needs_tls, ca_file.as_deref())?.through(proxy.clone()),
            quirks: Quirks::default(),
        })
    }

    pub async fn line(&self, host: &str, is_lasting: bool) -> Result<client::Line> {
        self.client.line(host, is_lasting).await
    }

    /// Names the proxy, if there is one, in an error that may be its doing.
    pub fn explain(&self, mut error: Error) -> Error {
        if let Some(proxy) = &self.account.server().proxy
            && [SqlState::CONNECTION_FAILURE, SqlState::IO_ERROR].contains(&error.sqlstate)
            && let Some(detail) = error.detail.as_mut().filter(|it| !it.contains(PROXIED))
        {
            *detail += &format!(" {PROXIED} \"{}\".", proxy.authority);
        }
        error
    }
}
