//! S3-compatible stores.

mod address;
mod headers;
mod identity;
mod role;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use http::HeaderValue;
use object_store::client::HttpRequest;

use self::address::Address;
use self::identity::{Identity, authorize};
use self::role::Sts;
use super::web::{self, Dialect, Headers, Multipart, Route, Service, Signature};
use super::{
    Account, Attributes, Chunk, Depth, Entry, Found, Page, Predecessor, Publication, Sink, Store,
    Upload,
};
use crate::Result;
use crate::definition::{AllowedLocation, Provider, S3Bucket, ServerDefinition};

/// A bucket at its address. Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct S3(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    route: Route,
    reference: S3Bucket,
    address: Address,
    /// Where AWS has said that the bucket is. Set once, so that a store cannot send us in circles.
    moved_to: OnceLock<Address>,
}

#[async_trait]
impl Store for S3 {
    /// With its APPID, where it has one.
    fn name(&self) -> &str {
        &self.0.address.name
    }

    fn namespace(&self) -> &str {
        &self.0.address.namespace
    }

    fn url(&self, key: &str) -> String {
        let scheme = match self.0.reference.provider {
            Provider::Aws => "s3",
            Provider::Obs => "obs",
            Provider::Cos => "cosn",
            Provider::Oss => "oss",
        };
        format!("{scheme}://{}/{key}", self.name())
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        // Anyone may own the bucket of the same name at another provider.
        let chosen_provider =
            (self.0.address.provider).filter(|_| self.server().endpoint.is_none());
        place.bucket.as_s3().is_some_and(|named| {
            (named.name == self.name() || named.name == self.0.reference.name)
                && chosen_provider
                    .is_none_or(|chosen| !place.has_scheme || named.provider == chosen)
        })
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

impl S3 {
    pub(super) fn new(account: &Account, reference: &S3Bucket) -> Result<Self> {
        let server = account.server();
        let address = Address::new(server, reference, None)?;
        Ok(Self(Arc::new(Inner {
            route: Route::new(account, address.https)?,
            reference: reference.clone(),
            address,
            moved_to: OnceLock::new(),
        })))
    }

    fn server(&self) -> &ServerDefinition {
        self.0.route.account.server()
    }

    fn address(&self) -> &Address {
        self.0.moved_to.get().unwrap_or(&self.0.address)
    }
}

#[async_trait]
impl Service for S3 {
    const DIALECT: &Dialect = &Dialect {
        name: "S3",
        wrong_keys: "Check access_key and secret_access_key.",
        mark: headers::MARK,
        kept_as: headers::kept_as,
    };

    fn route(&self) -> &Route {
        &self.0.route
    }

    fn host(&self) -> &str {
        &self.address().authority
    }

    fn locate(&self, key: Option<&str>) -> Result<String> {
        let path = key.map(|key| web::escape_key(self, key)).transpose()?;
        Ok(self.address().url() + &path.unwrap_or_default())
    }

    async fn sign(&self, request: &mut HttpRequest) -> Result<Signature> {
        let region = self.address().region.clone();
        let account = &self.0.route.account;
        let credentials = &account.access().credentials;
        let identity = Identity::new(credentials)?;
        let Some(mut keys) = identity.current().await? else {
            return Ok(Signature {
                secrets: Vec::new(),
                region,
            });
        };
        if credentials.has("role_arn") {
            let sts = Sts::new(self.server(), &self.0.address)?;
            keys = sts.assume(account, credentials, &keys).await?;
        }
        if self.server().requester_pays {
            (request.headers_mut())
                .insert("x-amz-request-payer", HeaderValue::from_static("requester"));
        }
        let is_empty =
            web::header(request.headers(), "content-length").is_none_or(|length| length == "0");
        // Not every store checks a signed payload, so uploads carry a checksum instead.
        authorize(request, &keys, "s3", &region, is_empty)
    }

    fn furnish(&self, headers: &mut Headers) {
        headers::furnish(self.server(), headers);
    }
    fn move_to(&self, region: &str) -> bool {
        let reference = &self.0.reference;
        reference.provider == Provider::Aws
            && Address::new(self.server(), reference, Some(region))
                .is_ok_and(|moved| self.0.moved_to.get_or_init(|| moved).region == region)
    }
}
