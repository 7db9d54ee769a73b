//! Azure's Blob Storage, through which a Data Lake account is reached too.

mod identity;
mod list;
mod upload;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use object_store::client::HttpRequest;

use self::upload::Blocks;
use super::web::{self, Dialect, Headers, Origin, Route, Service, Signature};
use super::{
    Account, Attributes, Chunk, Depth, Entry, Found, Page, Predecessor, Publication, Sink, Store,
    Upload,
};
use crate::definition::{AllowedLocation, AzureContainer, BucketRef, ServerDefinition};
use crate::{Error, Result, SqlState};

/// A container at its address. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Azure(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    route: Route,
    origin: Origin,
    account: String,
    container: String,
    namespace: String,
}

/// The storage account that a location means, and where its requests go.
fn address(server: &ServerDefinition, container: &AzureContainer) -> Result<(String, Origin)> {
    let of_endpoint = (server.endpoint.as_ref())
        .and_then(|endpoint| AzureContainer::storage_host(&endpoint.authority));
    let own = server
        .account
        .as_deref()
        .or(of_endpoint.map(|(account, _)| account));
    let account = match (own, container.account.as_deref()) {
        (Some(own), Some(named)) if own != named => {
            let message = format!("storage account \"{named}\" is not allowed on this server");
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .with_detail(format!("The server's account is \"{own}\".")));
        }
        (Some(account), _) | (_, Some(account)) => account,
        (None, None) => {
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "this location needs a storage account")
                .with_hint("Set the option account on the server, or write abfss://container@account.dfs.core.windows.net/prefix."));
        }
    };
    let origin = Origin::new(server, &format!("{account}.blob.{}", container.domain));
    Ok((account.to_owned(), origin))
}

impl Azure {
    pub fn new(account: &Account, container: &AzureContainer) -> Result<Self> {
        let (name, origin) = address(account.server(), container)?;
        Ok(Self(Arc::new(Inner {
            route: Route::new(account, origin.https)?,
            namespace: format!("az:{}", origin.place),
            origin,
            account: name,
            container: container.name.clone(),
        })))
    }
}

#[async_trait]
impl Store for Azure {
    fn name(&self) -> &str {
        &self.0.container
    }

    fn namespace(&self) -> &str {
        &self.0.namespace
    }

    fn url(&self, key: &str) -> String {
        format!("az://{}/{key}", self.name())
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        let is_here = |named| {
            address(self.0.route.account.server(), named)
                .is_ok_and(|(_, origin)| origin.place == self.0.origin.place)
        };
        matches!(&place.bucket, BucketRef::Azure(named) if named.name == self.name() && is_here(named))
    }

    fn list(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        list::pages(self, prefix, depth)
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        web::find(self, key).await
    }

    async fn read(&self, entry: &Entry, range: Range<u64>, sink: &mut Sink<'_>) -> Result<()> {
        web::read(self, entry, range, sink).await
    }

    async fn stage(&self, key: &str, attributes: &Attributes) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(Blocks::new(self, key, attributes)))
    }

    fn publication(
        &self,
        key: &str,
        content: &Chunk,
        attributes: &Attributes,
        predecessor: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        let mut attributes = attributes.clone();
        (attributes.0).push(("x-ms-blob-type".to_owned(), "BlockBlob".to_owned()));
        Ok(Box::new(web::put(
            self,
            key,
            content,
            &attributes,
            predecessor,
        )))
    }

    async fn delete(&self, key: &str, etag: &str) -> Result<()> {
        web::remove(self, key, etag).await
    }
}

fn kept_as(name: &str) -> Option<String> {
    match name {
        "cache-control"
        | "content-disposition"
        | "content-encoding"
        | "content-language"
        | "content-type" => Some(format!("x-ms-blob-{name}")),
        _ => name.starts_with("x-ms-meta-").then(|| name.to_owned()),
    }
}

#[async_trait]
impl Service for Azure {
    const DIALECT: &Dialect = &Dialect {
        name: "Blob Storage",
        wrong_keys: "Check the server's account, and the account_key or sas_token, which may have expired.",
        // A name of metadata takes no hyphen.
        mark: "x-ms-meta-bucketfdwwrite",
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
        identity::sign(&self.0.route.account, &self.0.account, request).await
    }

    /// The signer takes only ASCII.
    fn furnish(&self, headers: &mut Headers) {
        headers.retain(|(_, value)| value.is_ascii());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::{FixedClock, Location};

    /// Sends nothing.
    fn place(server: &[(&str, &str)], location: &str) -> String {
        let options = Vec::from_iter(
            server
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        let BucketRef::Azure(container) = Location::parse_list(location, false, &FixedClock(0))
            .unwrap()
            .remove(0)
            .bucket
        else {
            panic!("{location}");
        };
        match address(&ServerDefinition::parse(&options).unwrap(), &container) {
            Ok((account, origin)) => format!("{account} {} {}", origin.https, origin.place),
            Err(error) => error.message.clone(),
        }
    }

    #[test]
    fn the_account_picks_the_host() {
        let (own, lake) = ([("account", "a")], "abfss://c@a.dfs.core.windows.net/p");
        for found in [
            place(&own, "az://c/p"),
            place(&own, lake),
            place(&[], lake),
            place(&[("endpoint", "a.blob.core.windows.net")], "az://c"),
        ] {
            assert_eq!(found, "a true a.blob.core.windows.net");
        }
        assert_eq!(
            place(&[], "abfs://c@a.dfs.core.chinacloudapi.cn"),
            "a true a.blob.core.chinacloudapi.cn"
        );
        assert!(place(&[], "az://c/p").contains("needs a storage account"));
        assert!(place(&[("account", "b")], lake).contains("not allowed"));
    }
}
