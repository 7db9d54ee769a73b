//! Where objects are kept, behind one trait.
//!
//! ```text
//! Account ─► Bucket ─► Store ─► pages, heads ─► Object ─► ranges ─► read-ahead ─► Source
//!                         └───► uploads ─► publications; deletes
//! ```
//!
//! A [`Bucket`] checks each key against the server's rules before its [`Store`] sees it, and starts
//! each operation at once on the network thread, as a [`Task`].

mod account;
mod arrival;
mod azure;
mod bucket;
mod chunk;
mod command;
pub mod descriptors;
mod file;
mod gcs;
mod gpfdist;
mod http;
mod kind;
mod member;
#[cfg(test)]
pub mod memory;
mod object;
mod pages;
mod pipe;
pub mod read_ahead;
mod rest;
mod retry;
mod runtime;
mod s3;
mod sftp;
pub mod source;
mod stream;
mod tree;
mod web;
mod writing;

use std::fmt::Debug;
use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

pub use account::{Account, Session, Stats};
use async_trait::async_trait;
pub use bucket::Bucket;
use bytes::Bytes;
pub use chunk::Chunk;
use futures_util::stream::{BoxStream, StreamExt, once};
use kind::changed;
pub use kind::{Kind, Obstacle};
pub use member::Expansion;
pub use object::{Annex, Entry, Object, Packer};
pub use pages::{KEYS_PER_PAGE, Pages};
use pipe::{Feed, Pipe};
pub use rest::Rest;
pub use runtime::{Task, spawn};
use tree::Tree;
pub use writing::{Attributes, Found, Outcome, Predecessor, Publication, Staging, Stop, Upload};

use crate::definition::{AllowedLocation, BucketRef};
use crate::{Error, Result};

/// The store that a location names. Sends no request.
fn open(account: &Account, reference: &BucketRef) -> Result<Arc<dyn Store>> {
    #[cfg(test)]
    if let Some(store) = (reference.as_s3()).and_then(|bucket| memory::Memory::named(&bucket.name))
    {
        return Ok(store);
    }
    Ok(match reference {
        BucketRef::S3(bucket) => Arc::new(s3::S3::new(account, bucket)?),
        BucketRef::Azure(container) => Arc::new(azure::Azure::new(account, container)?),
        BucketRef::Gcs(bucket) => Arc::new(gcs::Gcs::new(account, bucket)?),
        BucketRef::Sftp(host) => Arc::new(Tree::new(account, sftp::Sftp::new(account, host)?)),
        BucketRef::Http(resource) => Arc::new(http::Http::new(account, resource)?),
        BucketRef::File => Arc::new(Tree::new(account, file::Disk)),
        BucketRef::Gpfdist(place) | BucketRef::Gpfdists(place) => {
            Arc::new(Pipe::new(account, gpfdist::Server::new(account, place)?))
        }
        BucketRef::Command(command) => {
            Arc::new(Pipe::new(account, command::Shell::new(account, command)))
        }
    })
}

/// One bucket, container or host. Its futures run on the network thread, so they must not block or
/// compute for long, and may be dropped at any point. It retries what is worth retrying, and takes
/// from [`descriptors`] before it opens a socket or a file. What it does not implement is refused.
#[async_trait]
pub trait Store: Debug + Send + Sync {
    /// What `meta 'bucket'` shows.
    fn name(&self) -> &str;

    /// Where that name is unique: the kind of store, a colon, and the provider, account or host.
    /// Ledgers keep it, so it holds no secret and its form never changes.
    fn namespace(&self) -> &str;

    /// How messages name a key.
    fn url(&self, key: &str) -> String;

    /// Whether an entry of `allowed_locations` means this bucket, whatever its folder.
    fn is_named_by(&self, place: &AllowedLocation) -> bool;

    /// The key of a store that is one object. Such a store is never listed.
    fn only_key(&self) -> Option<&str> {
        None
    }

    /// Of a store whose files pass by once, and are neither listed nor found.
    fn feed(&self) -> Option<&Arc<Feed>> {
        None
    }

    /// The keys that start with `prefix`, each once, in any order. Nothing is sent before the first poll.
    fn list(&self, prefix: &str, _: Depth) -> BoxStream<'static, Result<Page>> {
        once(ready(Err(cannot("list", &self.url(prefix))))).boxed()
    }

    /// `None` if there is no such key.
    async fn find(&self, key: &str) -> Result<Option<Found>>;

    /// Gives `sink` each byte of the range once, in order. Fails with `40001` if the key no longer
    /// has this version.
    async fn read(&self, entry: &Entry, _: Range<u64>, _: &mut Sink<'_>) -> Result<()> {
        Err(cannot("read a part of", &self.url(&entry.key)))
    }

    /// All of a [`Kind::Stream`] or [`Kind::Piped`]. Nothing is sent before the first poll, and there
    /// may be any pause between two polls, so its descriptor is a lasting one.
    fn stream(&self, entry: &Entry) -> BoxStream<'static, Result<Bytes>> {
        once(ready(Err(cannot("stream", &self.url(&entry.key))))).boxed()
    }

    /// Opens an upload, which no reader sees.
    async fn stage(&self, key: &str, _: &Attributes) -> Result<Arc<dyn Upload>> {
        Err(cannot("write", &self.url(key)))
    }

    /// Prepares to publish a small object that was not staged.
    fn publication(
        &self,
        key: &str,
        _: &Chunk,
        _: &Attributes,
        _: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        Err(cannot("write", &self.url(key)))
    }

    /// Succeeds if the version with this ETag is no longer there. A store that cannot check the
    /// version, or an empty ETag, deletes whatever has the key.
    async fn delete(&self, key: &str, _etag: &str) -> Result<()> {
        Err(cannot("delete", &self.url(key)))
    }
}

fn cannot(action: &str, url: &str) -> Error {
    Error::unsupported(format!("cannot {action} \"{url}\""))
        .with_detail("This kind of store cannot do that.")
}

pub type Sink<'a> = dyn FnMut(&[u8]) + Send + 'a;

/// How much of what starts with a prefix a listing gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    All,
    /// The keys with no further `/`, and the folders of the others.
    Children,
    /// One page of [`KEYS_PER_PROBE`] or so. A refusal is an empty one.
    Probe,
}

const KEYS_PER_PROBE: usize = 20;

pub struct Page {
    pub entries: Vec<Entry>,
    /// Each ends in `/`.
    pub folders: Vec<String>,
    pub is_last: bool,
}

impl Page {
    fn last(entries: Vec<Entry>) -> Self {
        Self {
            entries,
            folders: Vec::new(),
            is_last: true,
        }
    }
}
