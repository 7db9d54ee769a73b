//! Google Cloud Storage, by its XML interface. That lists and uploads as S3 does, but has signatures
//! and conditions of its own.

mod hmac;
mod identity;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use http::Method;
use object_store::client::HttpRequest;

use self::identity::Identity;
use super::web::{self, Condition, Dialect, Multipart, Origin, Request, Route, Service, Signature};
use super::{
    Account, Attributes, Chunk, Depth, Entry, Found, Page, Predecessor, Publication, Sink, Store,
    Upload,
};
use crate::Result;
use crate::definition::{AllowedLocation, BucketRef};

const HOST: &str = "storage.googleapis.com";
const GENERATION_MATCH: &str = "x-goog-if-generation-match";

/// A bucket at its address. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Gcs(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    route: Route,
    origin: Origin,
    name: String,
    namespace: String,
    identity: Identity,
}

impl Gcs {
    pub fn new(account: &Account, name: &str) -> Result<Self> {
        let origin = Origin::new(account.server(), HOST);
        Ok(Self(Arc::new(Inner {
            route: Route::new(account, origin.https)?,
            namespace: format!("gs:{}", origin.place),
            origin,
            name: name.to_owned(),
            identity: Identity::default(),
        })))
    }

    /// The generation that has this ETag, or else one that no object has.
    async fn generation(&self, key: &str, etag: &str) -> Result<Option<String>> {
        const NONE: &str = "1";
        let mut request = Request::new(self, Method::HEAD, "read", key);
        match web::stored_headers(&mut request).await {
            Ok(now) if web::etag(&now) == Some(etag) => {
                Ok(web::header(&now, "x-goog-generation").map(str::to_owned))
            }
            Ok(_) => Ok(Some(NONE.to_owned())),
            Err(failure) if failure.is_missing_key() => Ok(Some(NONE.to_owned())),
            // An export need not have the right to read.
            Err(failure) if failure.has_status(http::StatusCode::FORBIDDEN) => Ok(None),
            Err(failure) => Err(request.report(failure)),
        }
    }
}

#[async_trait]
impl Store for Gcs {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn namespace(&self) -> &str {
        &self.0.namespace
    }

    fn url(&self, key: &str) -> String {
        format!("gs://{}/{key}", self.name())
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        matches!(&place.bucket, BucketRef::Gcs(name) if name == self.name())
    }

    fn list(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        web::pages(self, prefix, depth)
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        web::find(self, key).await
    }

    async fn read(&self, entry: &Entry, range: Range<u64>, sink: &mut Sink<'_>) -> Result<()> {
        web::read(self, entry, range, sink).await
    }

    async fn stage(&self, key: &str, attributes: &Attributes) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(Multipart::create(self, key, attributes).await?))
    }

    fn publication(
        &self,
        key: &str,
        content: &Chunk,
        attributes: &Attributes,
        predecessor: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        Ok(Box::new(web::put(
            self,
            key,
            content,
            attributes,
            predecessor,
        )))
    }

    async fn delete(&self, key: &str, etag: &str) -> Result<()> {
        web::remove(self, key, etag).await
    }
}

fn kept_as(name: &str) -> Option<String> {
    let is_kept = matches!(
        name,
        "cache-control"
            | "content-disposition"
            | "content-encoding"
            | "content-language"
            | "content-type"
            | "x-goog-storage-class"
    );
    (is_kept || name.starts_with("x-goog-meta-")).then(|| name.to_owned())
}

#[async_trait]
impl Service for Gcs {
    const DIALECT: &Dialect = &Dialect {
        name: "Cloud Storage",
        wrong_keys: "Check access_key and secret_access_key, or the service_account_key.",
        mark: "x-goog-meta-bucket-fdw-write",
        kept_as,
    };

    fn route(&self) -> &Route {
        &self.0.route
    }

    fn host(&self) -> &str {
        &self.0.origin.host
    }

    fn locate(&self, key: Option<&str>) -> Result<String> {
        self.0.origin.locate(self, key)
    }

    async fn sign(&self, request: &mut HttpRequest) -> Result<Signature> {
        self.0.identity.sign(&self.0.route.account, request).await
    }

    /// Only reads go by ETags, and an upload in parts takes no condition at all.
    async fn express(
        &self,
        condition: &Condition,
        method: &Method,
        key: &str,
    ) -> Result<Option<(&'static str, String)>> {
        Ok(match (method, condition) {
            (&Method::GET, _) => Some((condition.name(), condition.value())),
            (&Method::POST, _) => None,
            (_, Condition::Absent) => Some((GENERATION_MATCH, "0".to_owned())),
            (_, Condition::ETag { etag, .. }) => {
                (self.generation(key, etag).await?).map(|generation| (GENERATION_MATCH, generation))
            }
        })
    }
}
