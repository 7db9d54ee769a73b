//! A store in memory, for unit tests. Any location whose bucket has its name reaches it.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;

use super::{Account, Attributes, Depth, Entry, Found, KEYS_PER_PAGE, Kind, Page, Sink, Store};
use crate::Result;
use crate::definition::{
    AllowedLocation, Column, Credentials, FixedClock, ServerDefinition, TableDefinition,
};

static STORES: Mutex<Vec<Arc<Memory>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub struct Memory {
    name: String,
    /// In the order in which they are listed.
    objects: Vec<(String, Bytes)>,
    /// The prefix of each full listing, and the key of each read.
    pub log: Mutex<Vec<String>>,
}

impl Memory {
    pub fn new<K: Into<String>, V: Into<Bytes>>(
        objects: impl IntoIterator<Item = (K, V)>,
    ) -> Arc<Self> {
        Self::knowing_its_url(|_| Vec::from_iter(objects))
    }

    /// For objects that name others.
    pub fn knowing_its_url<K: Into<String>, V: Into<Bytes>>(
        objects: impl FnOnce(&str) -> Vec<(K, V)>,
    ) -> Arc<Self> {
        let mut stores = STORES.lock();
        let name = format!("memory-{}", stores.len());
        let store = Arc::new(Self {
            objects: objects(&format!("s3://{name}/"))
                .into_iter()
                .map(|(key, content)| (key.into(), content.into()))
                .collect(),
            name,
            log: Mutex::default(),
        });
        stores.push(store.clone());
        store
    }

    pub(super) fn named(name: &str) -> Option<Arc<Self>> {
        STORES
            .lock()
            .iter()
            .find(|store| store.name == name)
            .cloned()
    }

    /// A table over `|`-separated prefixes of this store, and an account to read it with.
    pub fn table(
        &self,
        prefixes: &str,
        options: &[(&str, &str)],
        columns: Vec<Column>,
    ) -> (Account, TableDefinition) {
        let location = Vec::from_iter(prefixes.split('|').map(|prefix| self.url(prefix))).join("|");
        let options = [("location", &*location)]
            .into_iter()
            .chain(options.iter().copied());
        let options =
            Vec::from_iter(options.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let columns = columns
            .into_iter()
            .map(|column| (column, Vec::new()))
            .collect();
        (
            Account::new(
                &ServerDefinition::default(),
                &Credentials::default(),
                None,
                None,
            ),
            TableDefinition::parse(crate::format::all(), &options, columns, &FixedClock(0))
                .unwrap(),
        )
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        self.objects.iter().map(|(key, content)| Entry {
            key: key.clone(),
            size: content.len() as u64,
            etag: String::new(),
            last_modified: 0,
            kind: Kind::Plain,
        })
    }
}

#[async_trait]
impl Store for Memory {
    fn name(&self) -> &str {
        &self.name
    }

    fn namespace(&self) -> &str {
        "memory"
    }

    fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        (place.bucket.as_s3()).is_some_and(|bucket| bucket.name == self.name)
    }

    fn list(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        let (mut entries, mut folders) = (Vec::new(), Vec::new());
        for entry in self.entries().filter(|entry| entry.key.starts_with(prefix)) {
            match entry.key[prefix.len()..]
                .find('/')
                .filter(|_| depth == Depth::Children)
            {
                Some(slash) => folders.push(entry.key[..=prefix.len() + slash].to_owned()),
                None => entries.push(entry),
            }
        }
        folders.sort();
        folders.dedup();
        self.log
            .lock()
            .extend((depth == Depth::All).then(|| prefix.to_owned()));
        let mut pages = Vec::new();
        while entries.len() > KEYS_PER_PAGE {
            pages.push(Page {
                is_last: false,
                ..Page::last(entries.drain(..KEYS_PER_PAGE).collect())
            });
        }
        pages.push(Page {
            folders,
            ..Page::last(entries)
        });
        stream::iter(pages).map(Ok).boxed()
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        let entry = self.entries().find(|entry| entry.key == key);
        Ok(entry.map(|entry| Found {
            entry,
            attributes: Attributes::default(),
        }))
    }

    async fn read(&self, entry: &Entry, range: Range<u64>, sink: &mut Sink<'_>) -> Result<()> {
        self.log.lock().push(entry.key.clone());
        let (_, content) = self
            .objects
            .iter()
            .find(|(key, _)| *key == entry.key)
            .expect("it was listed");
        sink(&content[range.start as usize..range.end as usize]);
        Ok(())
    }
}
