//! S3-compatible stores.
//!
//! object_store finds credentials and signs. The requests are built here, because its `Path`
//! cannot name every key.

mod address;
mod client;
mod condition;
mod delete;
mod failure;
mod head;
mod identity;
mod list;
mod publish;
mod read;
mod reply;
mod request;
mod tls;
mod upload;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use self::address::Address;
use self::client::{Client, client};
use self::condition::Quirks;
use self::read::Version;
use super::{
    Account, Attributes, Chunk, Depth, Entry, Found, Page, Predecessor, Publication, Sink, Store,
    Upload,
};
use crate::Result;
use crate::definition::{AllowedLocation, BucketRef, Provider, ServerDefinition};

/// A bucket at its address. Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct S3(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    account: Account,
    reference: BucketRef,
    client: Client,
    address: Address,
    /// Where AWS has said that the bucket is. Set once, so that a store cannot send us in circles.
    moved_to: OnceLock<Address>,
    quirks: Quirks,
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
        (place.bucket == self.name() || place.bucket == self.0.reference.name)
            && (place.provider.zip(chosen_provider)).is_none_or(|(own, chosen)| own == chosen)
    }

    fn list(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        list::pages(self, prefix, depth)
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        Ok(self.find_marked(key).await?.map(|(found, _)| found))
    }

    async fn read(&self, entry: &Entry, range: Range<u64>, sink: &mut Sink<'_>) -> Result<()> {
        Version { store: self, entry }.read(range, sink).await
    }

    async fn stage(&self, key: &str, attributes: &Attributes) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(self.create_upload(key, attributes).await?))
    }

    fn publication(
        &self,
        key: &str,
        content: &Chunk,
        attributes: &Attributes,
        predecessor: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        Ok(Box::new(self.put(key, content, attributes, predecessor)))
    }

    async fn delete(&self, key: &str, etag: &str) -> Result<()> {
        self.remove(key, etag).await
    }
}

impl S3 {
    pub(super) fn new(account: &Account, reference: &BucketRef) -> Result<Self> {
        let server = account.server();
        let address = Address::new(server, reference, None)?;
        Ok(Self(Arc::new(Inner {
            account: account.clone(),
            reference: reference.clone(),
            client: client(address.https, server.ca_file.as_deref())?,
            address,
            moved_to: OnceLock::new(),
            quirks: Quirks::default(),
        })))
    }

    fn account(&self) -> &Account {
        &self.0.account
    }

    fn server(&self) -> &ServerDefinition {
        self.0.account.server()
    }

    fn quirks(&self) -> &Quirks {
        &self.0.quirks
    }

    fn client(&self) -> &Client {
        &self.0.client
    }

    fn address(&self) -> &Address {
        self.0.moved_to.get().unwrap_or(&self.0.address)
    }

    /// Takes up the region that AWS has named. False if requests will not go there.
    fn move_to(&self, region: &str) -> bool {
        let reference = &self.0.reference;
        reference.provider == Provider::Aws
            && Address::new(self.server(), reference, Some(region))
                .is_ok_and(|moved| self.0.moved_to.get_or_init(|| moved).region == region)
    }
}
