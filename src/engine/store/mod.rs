//! S3-compatible storage: clients, listing, ranged reads and uploads.
//!
//! ```text
//! Store ─► Bucket ─► pages, heads ─► Listing ─► Object ─► ranges
//!             └────► uploads ─► publications; deletes
//! ```
//!
//! object_store finds credentials and signs. The requests are built here, because its `Path`
//! cannot name every key, and its time limits and errors are not the ones that users need.
//! Every operation starts at once on the network thread and returns a [`Task`].

mod access;
mod address;
mod bucket;
mod chunk;
mod client;
mod condition;
mod delete;
mod failure;
mod glob;
mod head;
pub mod hive;
mod identity;
mod listing;
mod object;
mod pages;
mod piece;
mod publish;
pub mod read_ahead;
mod reply;
mod request;
mod retry;
mod runtime;
mod selection;
pub mod source;
mod tls;
mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub use bucket::Bucket;
pub use chunk::Chunk;
pub use head::{Attributes, Found};
pub use listing::Listing;
pub use object::Object;
pub use pages::{Entry, KEYS_PER_PAGE, Pages};
pub use publish::{Outcome, Predecessor, Publication};
pub use runtime::{Task, spawn};
pub use selection::is_hidden;
pub use upload::{Part, Upload};

use crate::Result;
use crate::definition::{BucketRef, Credentials, ServerDefinition};
use access::Access;
use retry::Outage;

/// A server and the credentials to use on it, for one scan, export or function call.
#[derive(Clone, Debug)]
pub struct Store(Arc<Settings>);

#[derive(Debug)]
struct Settings {
    /// With the table's `region` and `encrypt` in place of the server's.
    server: ServerDefinition,
    access: Mutex<Arc<Access>>,
    outage: Outage,
    requests: AtomicU64,
    retries: AtomicU64,
    bytes: AtomicU64,
}

/// What a [`Store`] and its clones have done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Every attempt, retries included.
    pub requests: u64,
    pub retries: u64,
    /// Objects' bytes, fetched or stored.
    pub bytes: u64,
}

impl Store {
    /// Sends no request. `region` and `encrypt` are the table's. It is a guest's until [`Self::authorize`].
    pub fn new(
        server: &ServerDefinition,
        credentials: &Credentials,
        region: Option<&str>,
        encrypt: Option<bool>,
    ) -> Result<Self> {
        let mut server = server.clone();
        server.region = region.map(str::to_owned).or(server.region);
        server.encrypt = encrypt.or(server.encrypt);
        Ok(Self(Arc::new(Settings {
            access: Mutex::new(Access::new(&server, credentials, true)?.into()),
            server,
            outage: Outage::default(),
            requests: AtomicU64::new(0),
            retries: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        })))
    }

    /// Works out and checks the bucket's address. Sends no request.
    pub fn bucket(&self, reference: &BucketRef) -> Result<Bucket> {
        Bucket::new(self, reference)
    }

    pub fn stats(&self) -> Stats {
        Stats {
            requests: self.0.requests.load(Ordering::Relaxed),
            retries: self.0.retries.load(Ordering::Relaxed),
            bytes: self.0.bytes.load(Ordering::Relaxed),
        }
    }

    fn access(&self) -> Arc<Access> {
        self.0.access.lock().clone()
    }

    fn count_bytes(&self, bytes: usize) {
        self.0.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}
