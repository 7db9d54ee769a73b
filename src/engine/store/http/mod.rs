//! One URL of a web server. It is read by ranges if the server has those and can tell versions
//! apart, and else as a stream.

mod stream;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::{HeaderMap, Method, StatusCode};
use object_store::client::HttpRequest;
use url::{Position, Url};

use super::web::{self, Dialect, Failure, Reply, Request, Route, Service, Signature};
use super::{Account, Attributes, Bucket, Entry, Found, Kind, Sink, Store};
use crate::definition::{AllowedLocation, BucketRef, Resource, ServerDefinition};
use crate::{Error, Result, SqlState};

const MAX_REDIRECTS: usize = 5;

/// Cheap to clone.
#[derive(Clone)]
pub struct Http(Arc<Inner>);

struct Inner {
    route: Route,
    /// With its query.
    url: Url,
    key: String,
    namespace: String,
    redirects: usize,
}

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url(&self.0.key))
    }
}

fn denied(message: String) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}

fn check_reach(server: &ServerDefinition, url: &Url) -> Result<()> {
    let (host, is_plain) = (Resource::authority(url), url.scheme() == "http");
    server.check_host(host, Some(if is_plain { 80 } else { 443 }))?;
    let endpoint = server.endpoint.as_ref();
    if is_plain
        && endpoint
            .and_then(|endpoint| endpoint.https)
            .or(server.encrypt)
            == Some(true)
    {
        return Err(denied(format!(
            "host \"{host}\" is allowed on this server only with https://"
        )));
    }
    match endpoint {
        Some(endpoint)
            if !format!("{}/", url.path()).starts_with(&format!("{}/", endpoint.path)) =>
        {
            Err(denied(format!(
                "location \"{}\" is not allowed on this server",
                &url[..Position::AfterPath]
            ))
            .with_detail("It is outside the server's endpoint."))
        }
        _ => Ok(()),
    }
}

impl Http {
    pub fn new(account: &Account, resource: &Resource) -> Result<Self> {
        let (mut url, access) = (resource.url.clone(), account.access());
        let query = (resource.query.as_ref()).and_then(|name| access.credentials.get(name));
        url.set_query(query.map(|query| query.replace("\\|", "|")).as_deref());
        let namespace = match resource.namesakes {
            0 => "http:".to_owned(),
            earlier => format!("http#{}:", earlier + 1),
        };
        Self::at(account, url, namespace, 0)
    }

    fn at(account: &Account, url: Url, namespace: String, redirects: usize) -> Result<Self> {
        check_reach(account.server(), &url)?;
        let route = Route::new(account, url.scheme() == "https")?;
        Ok(Self(Arc::new(Inner {
            route,
            key: Resource::key(&url),
            url,
            namespace,
            redirects,
        })))
    }
}

/// A signature may hold for `GET` alone, so nothing else is sent.
async fn get(request: &mut Request<Http>) -> Result<Reply, Failure> {
    loop {
        match request.send().await {
            Err(failure) => request.recover(failure).await?,
            reply => return reply,
        }
    }
}

fn entry(key: &str, status: StatusCode, headers: &HeaderMap) -> Entry {
    let has_ranges = status == StatusCode::PARTIAL_CONTENT;
    let size = match has_ranges {
        true => web::content_range(headers).and_then(|(_, size)| size),
        false => web::content_length(headers),
    };
    let etag = web::etag(headers).unwrap_or_default();
    // A page that is made for each request may claim any time.
    let time = web::last_modified(headers).filter(|_| size.is_some());
    // Two replies with one weak ETag may have different bytes.
    let is_exact =
        web::header(headers, "etag").map_or(time.is_some(), |etag| !etag.starts_with("W/"));
    let size = size.filter(|_| !etag.is_empty() || time.is_some());
    Entry {
        key: key.to_owned(),
        size: size.unwrap_or(0),
        etag: etag.to_owned(),
        last_modified: time.unwrap_or(0),
        kind: match size {
            Some(_) if has_ranges && is_exact => Kind::Plain,
            _ => Kind::Stream {
                is_sized: size.is_some(),
            },
        },
    }
}

#[async_trait]
impl Store for Http {
    fn name(&self) -> &str {
        Resource::authority(&self.0.url)
    }

    fn namespace(&self) -> &str {
        &self.0.namespace
    }

    fn url(&self, key: &str) -> String {
        format!("{}://{}/{key}", self.0.url.scheme(), self.name())
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        matches!(&place.bucket, BucketRef::Http(named) if named.url.origin() == self.0.url.origin())
    }

    fn only_key(&self) -> Option<&str> {
        Some(&self.0.key)
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        if key != self.0.key {
            return Ok(None);
        }
        let mut request = Request::new(self, Method::GET, "read", key);
        request
            .headers
            .push(("range".into(), "bytes=0-0".to_owned()));
        let mut reply = loop {
            match get(&mut request).await {
                Ok(reply) => break reply,
                Err(failure) if failure.is_missing_key() => return Ok(None),
                // An empty file has no first byte.
                Err(failure)
                    if failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE)
                        && request.headers.pop().is_some() => {}
                Err(failure) => return Err(request.report(failure)),
            }
        };
        check_status(&reply).map_err(|failure| request.report(failure))?;
        let entry = entry(key, reply.status(), reply.headers());
        if web::content_length(reply.headers()) == Some(1) {
            // To keep the connection.
            let _ = reply.body().await;
        }
        Ok(Some(Found {
            entry,
            attributes: Attributes::default(),
        }))
    }

    async fn read(&self, entry: &Entry, range: Range<u64>, sink: &mut Sink<'_>) -> Result<()> {
        web::read(self, entry, range, sink).await
    }

    fn stream(&self, entry: &Entry) -> BoxStream<'static, Result<Bytes>> {
        stream::chunks(self, entry)
    }
}

/// Other successes, such as 202, tell of work that has been started, and hold no data.
fn check_status(reply: &Reply) -> Result<(), Failure> {
    match reply.status().as_u16() {
        200 | 203 | 204 | 206 => Ok(()),
        _ => Err(reply.refusal(b"")),
    }
}

#[async_trait]
impl Service for Http {
    const DIALECT: &Dialect = &Dialect {
        name: "HTTP",
        wrong_keys: "Only the URL's query can carry credentials. A signature there may have expired.",
        mark: "",
        kept_as: |_| None,
    };

    fn route(&self) -> &Route {
        &self.0.route
    }

    fn host(&self) -> &str {
        self.name()
    }

    fn locate(&self, _: Option<&str>) -> Result<String> {
        Ok(self.0.url.to_string())
    }

    /// The URL has the signature already.
    async fn sign(&self, _: &mut HttpRequest) -> Result<Signature> {
        let url = &self.0.url;
        let items = url.query().into_iter().flat_map(|query| query.split('&'));
        let written = items.map(|item| {
            item.split_once('=')
                .map_or(item, |(_, value)| value)
                .to_owned()
        });
        let secrets = written
            .chain(url.query_pairs().map(|(_, value)| value.into_owned()))
            .collect();
        Ok(Signature {
            secrets,
            ..Signature::default()
        })
    }

    /// Only to where a location could lead.
    fn follow(&self, location: &str) -> Result<Option<Self>> {
        let Inner {
            route,
            url: from,
            key,
            namespace,
            redirects,
        } = &*self.0;
        let context = || format!("a redirect from \"{}\"", self.url(key));
        let refuse = |why: &str| {
            Err(Error::new(
                SqlState::IO_ERROR,
                format!("could not follow {}: {why}", context()),
            ))
        };
        let mut url = match from.join(location) {
            _ if *redirects == MAX_REDIRECTS => return refuse("there are too many"),
            Ok(url) if from.scheme() == "https" && url.scheme() == "http" => {
                return refuse("it leads from https:// to http://");
            }
            Ok(url) if Resource::is_fit(&url) => url,
            _ => return refuse("it leads to no valid location"),
        };
        url.set_fragment(None);
        let checked =
            Self::at(&route.account, url, namespace.clone(), redirects + 1).and_then(|next| {
                Bucket::new(&route.account, Arc::new(next.clone())).check_allowed(&next.0.key)?;
                Ok(Some(next))
            });
        checked.map_err(|error| error.with_context(context()))
    }
}
