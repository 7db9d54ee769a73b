//! A bucket at its address.

use std::sync::{Arc, OnceLock};

use super::Store;
use super::address::Address;
use super::client::client;
use super::condition::Quirks;
use crate::Result;
use crate::definition::{AllowedLocation, BucketRef, Provider, ServerDefinition};

/// Cheap to clone. Two are equal if they are the same bucket, however their locations spell it.
#[derive(Clone, Debug)]
pub struct Bucket(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    store: Store,
    reference: BucketRef,
    client: reqwest::Client,
    address: Address,
    /// Where AWS has said that the bucket is. Set once, so that a store cannot send us in circles.
    moved_to: OnceLock<Address>,
    quirks: Quirks,
}

impl PartialEq for Bucket {
    fn eq(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.0.address, &other.0.address);
        (&mine.name, &mine.namespace) == (&theirs.name, &theirs.namespace)
    }
}

impl Bucket {
    pub(super) fn new(store: &Store, reference: &BucketRef) -> Result<Self> {
        let server = &store.0.server;
        let address = Address::new(server, reference, None)?;
        Ok(Self(Arc::new(Inner {
            store: store.clone(),
            reference: reference.clone(),
            client: client(address.https, server.ca_file.as_deref())?,
            address,
            moved_to: OnceLock::new(),
            quirks: Quirks::default(),
        })))
    }

    /// With its APPID, where it has one.
    pub fn name(&self) -> &str {
        &self.0.address.name
    }

    pub(super) fn lies_in(&self, places: &[AllowedLocation], key: &str) -> bool {
        // Some stores resolve `..`, which would lead out of the folder.
        let climbs = key.split('/').any(|segment| segment == "..");
        // Anyone may own the bucket of the same name at another provider.
        let chosen_provider =
            (self.0.address.provider).filter(|_| self.server().endpoint.is_none());
        places.iter().any(|place| {
            (place.bucket == self.name() || place.bucket == self.0.reference.name)
                && (place.provider.zip(chosen_provider)).is_none_or(|(own, chosen)| own == chosen)
                && key.starts_with(&place.folder)
                && (place.folder.is_empty() || !climbs)
        })
    }

    /// How messages name a key.
    pub(super) fn url(&self, key: &str) -> String {
        let scheme = match self.0.reference.provider {
            Provider::Aws => "s3",
            Provider::Obs => "obs",
            Provider::Cos => "cosn",
            Provider::Oss => "oss",
        };
        format!("{scheme}://{}/{key}", self.name())
    }

    pub(super) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(super) fn server(&self) -> &ServerDefinition {
        &self.0.store.0.server
    }

    pub(super) fn quirks(&self) -> &Quirks {
        &self.0.quirks
    }

    pub(super) fn client(&self) -> &reqwest::Client {
        &self.0.client
    }

    pub(super) fn address(&self) -> &Address {
        self.0.moved_to.get().unwrap_or(&self.0.address)
    }

    /// Takes up the region that AWS has named. False if requests will not go there.
    pub(super) fn move_to(&self, region: &str) -> bool {
        let reference = &self.0.reference;
        reference.provider == Provider::Aws
            && Address::new(self.server(), reference, Some(region))
                .is_ok_and(|moved| self.0.moved_to.get_or_init(|| moved).region == region)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::{Credentials, FixedClock, Location};

    /// Sends nothing.
    fn is_allowed(server: &[(&str, &str)], location: &str) -> bool {
        let options = server
            .iter()
            .chain(&[("region", "r-1"), ("encrypt", "off")]);
        let options: Vec<_> = options
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let server = ServerDefinition::parse(&options).unwrap();
        let store = Store::new(&server, &Credentials::Anonymous, None, None).unwrap();
        let location = &Location::parse_list(location, false, &FixedClock(0)).unwrap()[0];
        let bucket = store.bucket(&location.bucket).unwrap();
        bucket.check_allowed(&location.prefix).is_ok()
    }

    #[test]
    fn an_allowed_bucket_is_not_its_namesake_at_another_provider() {
        let allowed = ("allowed_locations", "s3://a/ | b");
        for location in ["s3://a/x", "s3a://a/x", "s3://b/x", "obs://b/x"] {
            assert!(is_allowed(&[allowed], location), "{location}");
        }
        for location in ["obs://a/x", "s3://obs.r-1.myhuaweicloud.com/a/x region=r-1"] {
            assert!(!is_allowed(&[allowed], location), "{location}");
        }
        assert!(is_allowed(
            &[allowed, ("endpoint", "127.0.0.1:1")],
            "obs://a/x"
        ));
    }
}
