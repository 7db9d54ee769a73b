//! What the stores share whose bytes pass by once: gpfdist and commands.
//!
//! ```text
//! Conduit ─► Feed ─► an Object for each file        Waiting, in a temporary file ─► COMMIT ─► Conduit
//! ```

mod feed;
mod temporary;
mod write;

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

pub use self::feed::Feed;
pub use self::temporary::Temporary;
pub use self::write::Content;
use super::{
    Account, Attributes, Chunk, Entry, Found, Kind, Predecessor, Publication, Store, Upload,
};
use crate::Result;
use crate::definition::AllowedLocation;

/// What a conduit gives. It starts with a `File`, unless it gives nothing.
pub enum Item {
    /// The data that follow are those of the file that messages call so.
    File(String),
    Data(Bytes),
}

/// One way to rows that have no name.
#[async_trait]
pub trait Conduit: Debug + Send + Sync + 'static {
    fn name(&self) -> &str;

    fn url(&self) -> String;

    fn is_named_by(&self, place: &AllowedLocation) -> bool;

    /// Nothing happens before the first poll. It ends well only if nothing is missing.
    fn receive(self: Arc<Self>) -> BoxStream<'static, Result<Item>>;

    /// `is_in_doubt` is set while a failure or a cancel would leave open what has arrived.
    async fn send(&self, content: Content, is_in_doubt: &AtomicBool) -> Result<()>;
}

#[derive(Debug)]
pub struct Pipe {
    account: Account,
    conduit: Arc<dyn Conduit>,
    /// Tells apart the locations of one table.
    namespace: String,
    feed: Arc<Feed>,
}

impl Pipe {
    pub fn new(account: &Account, conduit: impl Conduit) -> Self {
        let conduit = Arc::new(conduit);
        Self {
            account: account.clone(),
            namespace: format!("pipe:{}", conduit.url()),
            feed: Feed::new(account, conduit.clone().receive()),
            conduit,
        }
    }
}

#[async_trait]
impl Store for Pipe {
    fn name(&self) -> &str {
        self.conduit.name()
    }

    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn url(&self, _: &str) -> String {
        self.conduit.url()
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        self.conduit.is_named_by(place)
    }

    fn feed(&self) -> Option<&Arc<Feed>> {
        Some(&self.feed)
    }

    async fn find(&self, _: &str) -> Result<Option<Found>> {
        Ok(None)
    }

    fn stream(&self, entry: &Entry) -> BoxStream<'static, Result<Bytes>> {
        let Kind::Piped(number) = entry.kind else {
            unreachable!("the entry is the feed's");
        };
        self.feed.read(number)
    }

    async fn stage(&self, _: &str, _: &Attributes) -> Result<Arc<dyn Upload>> {
        write::stage(&self.account, &self.conduit).await
    }

    fn publication(
        &self,
        _: &str,
        content: &Chunk,
        _: &Attributes,
        _: Predecessor,
    ) -> Result<Box<dyn Publication>> {
        Ok(write::whole(&self.conduit, content))
    }
}
