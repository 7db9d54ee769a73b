//! The one way to a store: it holds every key to the server's rules, and starts the work.

use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::kind::not_as_logged;
use super::{
    Account, Attributes, Depth, Entry, Found, Kind, Object, Page, Predecessor, Publication, Sink,
    Staging, Store, Task, Upload, spawn,
};
use crate::definition::AllowedLocation;
use crate::{Error, Result, SqlState};

/// Cheap to clone. Two are equal if they are the same bucket, however their locations spell it.
#[derive(Clone, Debug)]
pub struct Bucket {
    account: Account,
    store: Arc<dyn Store>,
}

impl PartialEq for Bucket {
    fn eq(&self, other: &Self) -> bool {
        (self.name(), self.store.namespace(), self.store.only_key())
            == (
                other.name(),
                other.store.namespace(),
                other.store.only_key(),
            )
    }
}

impl Bucket {
    pub fn new(account: &Account, store: Arc<dyn Store>) -> Self {
        Self {
            account: account.clone(),
            store,
        }
    }

    pub(super) fn account(&self) -> &Account {
        &self.account
    }

    pub fn namespace(&self) -> &str {
        self.store.namespace()
    }

    pub fn name(&self) -> &str {
        self.store.name()
    }

    /// How messages name a key.
    pub fn url(&self, key: &str) -> String {
        self.store.url(key)
    }

    /// The object that a listing or a `head` has found, to read from.
    pub fn object(&self, entry: Entry) -> Object {
        Object {
            bucket: self.clone(),
            url: self.url(&entry.key),
            entry,
            location: 0,
            rows: None,
            annex: None,
        }
    }

    /// The file with this number of a store that has a feed, or `None` after its last.
    pub async fn piped(&self, key: &str, number: usize) -> Result<Option<Object>> {
        let feed = self.store.feed().expect("the location is piped");
        let entry = Entry {
            key: key.to_owned(),
            size: 0,
            etag: String::new(),
            last_modified: 0,
            kind: Kind::Piped(number),
        };
        let name = feed.name(number).await?;
        Ok(name.map(|url| Object {
            url,
            ..self.object(entry)
        }))
    }

    pub(super) fn pages(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        if let Err(error) = self.check_allowed(prefix) {
            return stream::once(ready(Err(error))).boxed();
        }
        let Some(key) = self.store.only_key() else {
            return self.store.list(prefix, depth);
        };
        if !key.starts_with(prefix) || depth != Depth::All {
            return stream::once(ready(Ok(Page::last(Vec::new())))).boxed();
        }
        let (bucket, key) = (self.clone(), key.to_owned());
        stream::once(async move { Ok(Page::last(Vec::from_iter(bucket.head(&key).await?))) })
            .boxed()
    }

    /// `None` if there is no such key.
    pub fn head(&self, key: &str) -> Task<Result<Option<Entry>>> {
        let finding = self.find(key);
        spawn(async move { Ok(finding.await?.map(|found| found.entry)) })
    }

    /// Like [`Self::head`], with the object's attributes.
    pub fn find(&self, key: &str) -> Task<Result<Option<Found>>> {
        let (bucket, key) = (self.clone(), key.to_owned());
        spawn(async move {
            bucket.check_allowed(&key)?;
            bucket.store.find(&key).await
        })
    }

    pub(super) async fn read(
        &self,
        entry: &Entry,
        range: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        self.check_allowed(&entry.key)?;
        let mut counted = |bytes: &[u8]| {
            self.account.count_bytes(bytes.len());
            sink(bytes);
        };
        match self.store.read(entry, range, &mut counted).await {
            Err(error)
                if entry.kind == Kind::Logged
                    && error.sqlstate == SqlState::SERIALIZATION_FAILURE =>
            {
                let found = self.store.find(&entry.key).await?.map(|found| found.entry);
                Err(not_as_logged(&self.url(&entry.key), entry, found))
            }
            outcome => outcome,
        }
    }

    pub(super) fn stream(&self, entry: &Entry) -> BoxStream<'static, Result<Bytes>> {
        if let Err(error) = self.check_allowed(&entry.key) {
            return stream::once(ready(Err(error))).boxed();
        }
        let account = self.account.clone();
        let count = move |bytes: &Bytes| account.count_bytes(bytes.len());
        self.store.stream(entry).inspect_ok(count).boxed()
    }

    /// Dropping the task can leave an upload that nobody knows of: let it finish, then abort that.
    pub fn stage(&self, key: &str, attributes: &Attributes) -> Task<Result<Arc<dyn Upload>>> {
        let (bucket, key, attributes) = (self.clone(), key.to_owned(), attributes.clone());
        spawn(async move {
            bucket.check_writable(&key)?;
            bucket.store.stage(&key, &attributes).await
        })
    }

    /// Prepares to make `content` visible. An upload must have been staged for this key.
    pub fn publication(
        &self,
        key: &str,
        content: Staging<'_>,
        predecessor: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        match predecessor {
            Predecessor::Object(_) => self.check_replaceable(key)?,
            Predecessor::Impossible | Predecessor::Nothing => self.check_writable(key)?,
        }
        match content {
            Staging::Whole(chunk, attributes) => {
                self.store.publication(key, chunk, attributes, predecessor)
            }
            Staging::Upload(upload) => Ok(upload.publication(predecessor)),
        }
    }

    /// See [`Store::delete`].
    pub fn delete(&self, key: &str, etag: &str) -> Task<Result<()>> {
        let (bucket, key, etag) = (self.clone(), key.to_owned(), etag.to_owned());
        spawn(async move {
            bucket.check_replaceable(&key)?;
            bucket.store.delete(&key, &etag).await
        })
    }

    /// Whether one may do the other's work, without lending it any right.
    pub fn has_same_access(&self, other: &Self) -> bool {
        self.account.access() == other.account.access()
    }

    /// Refuses a key, or a prefix to list, that lies outside the server's `allowed_locations`.
    /// Every request is checked; call this to fail before there is anything to send.
    pub fn check_allowed(&self, key: &str) -> Result<()> {
        match &self.account.server().allowed_locations {
            Some(places) if !self.lies_in(places, key) => Err(denied(format!(
                "location \"{}\" is not allowed on this server",
                self.url(key)
            ))
            .with_detail("It is outside the server's allowed_locations.")),
            _ => Ok(()),
        }
    }

    /// As `==`, but also for two URLs of one host.
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.name(), self.store.namespace()) == (other.name(), other.store.namespace())
    }

    /// Unlike [`Self::check_allowed`], false on a server that lists no locations.
    pub fn is_listed_as_allowed(&self, key: &str) -> bool {
        let places = self.account.server().allowed_locations.as_ref();
        places.is_some_and(|places| self.lies_in(places, key))
    }

    /// Refuses a key at which no object may be created.
    pub fn check_writable(&self, key: &str) -> Result<()> {
        self.check_allowed(key)?;
        match &self.account.access().writable_locations {
            Some(places) if !self.lies_in(places, key) => Err(denied(format!(
                "location \"{}\" is not writable on this server",
                self.url(key)
            ))
            .with_detail(match places.is_empty() {
                true => "The server is read-only: its writable_locations is empty.",
                false => "It is outside the server's writable_locations.",
            })),
            _ => Ok(()),
        }
    }

    /// Refuses a key whose object may not be replaced or deleted.
    pub fn check_replaceable(&self, key: &str) -> Result<()> {
        self.check_writable(key)?;
        let access = self.account.access();
        if !access.is_guest || access.writable_locations.is_some() {
            return Ok(());
        }
        let url = self.url(key);
        Err(denied(format!(
            "permission denied to replace or delete object \"{url}\""
        ))
        .with_detail(
            "The table uses the user mapping for PUBLIC, and its owner does not own the server.",
        )
        .with_hint("The server's owner can list the location in the option writable_locations."))
    }

    fn lies_in(&self, places: &[AllowedLocation], key: &str) -> bool {
        // Some stores resolve `..`, which would lead out of the folder.
        let climbs = key.split('/').any(|segment| segment == "..");
        places.iter().any(|place| {
            self.store.is_named_by(place)
                && key.starts_with(&place.folder)
                && (place.folder.is_empty() || !climbs)
        })
    }
}

fn denied(message: String) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::{Credentials, FixedClock, Location, ServerDefinition};

    /// Sends nothing.
    fn is_allowed(server: &[(&str, &str)], location: &str) -> bool {
        let options = server
            .iter()
            .chain(&[("region", "r-1"), ("encrypt", "off")]);
        let options: Vec<_> = options
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let server = ServerDefinition::parse(&options).unwrap();
        let account = Account::new(&server, &Credentials::default(), None, None);
        let location = &Location::parse_list(location, false, &FixedClock(0)).unwrap()[0];
        let bucket = account.bucket(&location.bucket).unwrap();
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
