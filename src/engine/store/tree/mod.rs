//! What the stores that are file systems share. A key is an absolute path without its first slash.
//!
//! A path is resolved before it is used, so that no link leads out of the server's limits. Size and
//! time of change stand for a version. An object is staged as a hidden file, and published by a rename.

mod fault;
mod paths;
mod walk;
mod write;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use tokio::sync::OnceCell;

pub use self::fault::Fault;
use self::fault::Tries;
pub use self::walk::Children;
use self::write::Draft;
use super::{
    Account, Attributes, Chunk, Depth, Entry, Found, Kind, Obstacle, Page, Predecessor,
    Publication, Sink, Store, Upload,
};
use crate::Result;
use crate::definition::AllowedLocation;

/// One attempt at each operation. But for `real_path`, no path has a link among its folders.
#[async_trait]
pub trait FileSystem: Debug + Send + Sync + 'static {
    fn name(&self) -> &str;

    fn namespace(&self) -> &str;

    /// What stands before a path in its URL.
    fn url_root(&self) -> String;

    fn is_named_by(&self, place: &AllowedLocation) -> bool;

    /// With every link resolved. The last name may or may not have to exist.
    async fn real_path(&self, path: &str) -> Result<String, Fault>;

    /// Of a link itself.
    async fn stat(&self, path: &str) -> Result<Stat, Fault>;

    /// Adds each name in a folder, with what `stat` gives.
    async fn children(&self, path: &str, children: Children) -> Result<Children, Fault>;

    /// Gives the last of the bytes only if the file still is this version.
    async fn read(
        &self,
        path: &str,
        version: &Entry,
        range: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Fault>;

    async fn make_folder(&self, path: &str) -> Result<(), Fault>;

    /// An empty file, with these permissions or else the usual ones.
    async fn create(&self, path: &str, mode: Option<u32>) -> Result<(), Fault>;

    /// Into a file that exists. The bytes then survive a crash, as far as that can be asked for.
    async fn write(&self, path: &str, offset: u64, content: &Bytes) -> Result<(), Fault>;

    /// Within one folder. Unless it `replaces`, it fails if the name is taken.
    async fn rename(&self, from: &str, to: &str, replaces: bool) -> Result<(), Fault>;

    async fn remove(&self, path: &str) -> Result<(), Fault>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// The type and the permissions, as Unix has them.
    pub mode: u32,
    pub size: u64,
    /// Microseconds since 1970.
    pub modified: i64,
}

impl Stat {
    pub const TYPE: u32 = 0o170_000;
    pub const FILE: u32 = 0o100_000;
    pub const FOLDER: u32 = 0o040_000;
    pub const LINK: u32 = 0o120_000;

    fn is(&self, kind: u32) -> bool {
        self.mode & Self::TYPE == kind
    }

    pub fn is_version(&self, entry: &Entry) -> bool {
        let is_as_old = entry.kind == Kind::Logged || self.modified == entry.last_modified;
        self.is(Self::FILE) && self.size == entry.size && is_as_old
    }

    fn entry(&self, key: String) -> Entry {
        if !self.is(Self::FILE) {
            return Obstacle::NotAFile.at(key);
        }
        Entry {
            key,
            size: self.size,
            etag: String::new(),
            last_modified: self.modified,
            kind: Kind::Plain,
        }
    }
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Tree {
    account: Account,
    files: Arc<dyn FileSystem>,
    /// The real paths of the allowed folders, each with a closing slash.
    allowed: Arc<OnceCell<Option<Vec<String>>>>,
}

impl Tree {
    pub fn new(account: &Account, files: impl FileSystem) -> Self {
        Self {
            account: account.clone(),
            files: Arc::new(files),
            allowed: Arc::default(),
        }
    }

    fn tries<'a>(&'a self, action: &'static str, key: &'a str) -> Tries<'a> {
        Tries::new(self, action, key)
    }
}

#[async_trait]
impl Store for Tree {
    fn name(&self) -> &str {
        self.files.name()
    }

    fn namespace(&self) -> &str {
        self.files.namespace()
    }

    fn url(&self, key: &str) -> String {
        format!("{}/{key}", self.files.url_root())
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        self.files.is_named_by(place)
    }

    fn list(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
        walk::pages(self, prefix, depth)
    }

    async fn find(&self, key: &str) -> Result<Option<Found>> {
        let look = || async { self.files.stat(&self.readable(key).await?).await };
        let found = |stat: Stat| Found {
            entry: stat.entry(key.to_owned()),
            attributes: Attributes::default(),
        };
        let stat = self
            .tries("read", key)
            .run(|| async { Fault::unless_missing(look().await) })
            .await?;
        Ok(stat.filter(|stat| !stat.is(Stat::FOLDER)).map(found))
    }

    async fn read(
        &self,
        entry: &Entry,
        mut missing: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let mut tries = self.tries("read", &entry.key);
        while !missing.is_empty() {
            let wanted = missing.clone();
            let mut accept = |bytes: &[u8]| {
                missing.start += bytes.len() as u64;
                sink(bytes);
            };
            let attempt = async {
                let path = self.readable(&entry.key).await?;
                self.files
                    .read(&path, entry, wanted.clone(), &mut accept)
                    .await
            };
            let fault = match tries.count(attempt).await {
                Ok(()) => break,
                Err(Fault::Missing) => Fault::Changed,
                Err(fault) => fault,
            };
            if missing.start > wanted.start {
                tries.note_progress();
            }
            tries.recover(fault).await?;
        }
        Ok(())
    }

    async fn stage(&self, key: &str, _: &Attributes) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(Draft::create(self, key).await?))
    }

    fn publication(
        &self,
        key: &str,
        content: &Chunk,
        _: &Attributes,
        predecessor: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        Ok(write::whole(self, key, content, predecessor))
    }

    async fn delete(&self, key: &str, _: &str) -> Result<()> {
        let remove = || async {
            let (path, _) = self.writable(key).await?;
            Fault::unless_missing(self.files.remove(&path).await)
        };
        self.tries("delete", key).run(remove).await.map(drop)
    }
}
