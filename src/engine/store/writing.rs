//! How an object gets into a store: staged where no reader sees it, and then published.

use std::fmt::Debug;

use async_trait::async_trait;
use tokio::sync::watch;

use super::{Chunk, Entry};
use crate::{Error, Result};

/// An object as it is now.
#[derive(Clone, Debug)]
pub struct Found {
    pub entry: Entry,
    pub attributes: Attributes,
}

/// What an object has besides its bytes, such as its content type, for another to take over. Only
/// the store that gave them knows what they mean.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub(super) Vec<(String, String)>);

impl Attributes {
    /// The one name that is no store's own.
    pub(super) const STORAGE_CLASS: &str = "storage-class";

    /// For a store whose protocol lists the option `storage_class`.
    pub fn set_storage_class(&mut self, class: &str) {
        (self.0).push((Self::STORAGE_CLASS.to_owned(), class.to_owned()));
    }
}

/// The bytes of an object that is to be published.
pub enum Staging<'a> {
    /// Few enough to have waited in memory.
    Whole(&'a Chunk, &'a Attributes),
    Upload(&'a dyn Upload),
}

/// An object that is arriving in parts. Dropping it does nothing: publish or abort it.
#[async_trait]
pub trait Upload: Debug + Send + Sync {
    /// Parts are numbered from 1 to 10,000, and may come in any order. All but the last are of one
    /// size, 5 MiB or more.
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()>;

    /// Prepares to publish the parts that were added.
    fn publication(&self, predecessor: Predecessor) -> Box<dyn Publication>;

    /// Discards the parts. An upload that is already gone is no error.
    async fn abort(&self) -> Result<()>;
}

#[async_trait]
pub trait Publication: Send + Sync {
    /// Starts no attempt once `stop` has its error.
    async fn run(&mut self, stop: &Stop) -> Outcome;

    /// After [`Outcome::Published`] or [`Outcome::Unknown`]: whether the key is now, and will
    /// stay, as if this had never been run.
    async fn withdraw(&self) -> bool;
}

/// What has the key before the object does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predecessor {
    /// The key is unique, so nobody else writes it.
    Impossible,
    Nothing,
    Object(Entry),
}

pub enum Outcome {
    Published,
    /// Not published, as the key no longer has the [`Predecessor`].
    Taken,
    /// Not published.
    Failed(Error),
    /// It may have been published, or may yet be.
    Unknown(Error),
}

/// The first error of some work, which tells the rest of it to stop.
#[derive(Default)]
pub struct Stop(watch::Sender<Option<Error>>);

impl Stop {
    pub fn fail(&self, error: Error) {
        self.0.send_modify(|first| {
            first.get_or_insert(error);
        });
    }

    pub fn check(&self) -> Result<()> {
        self.0.borrow().clone().map_or(Ok(()), Err)
    }

    pub async fn failed(&self) -> Error {
        let mut failure = self.0.subscribe();
        let failure = failure.wait_for(Option::is_some).await;
        (failure.ok().and_then(|error| error.clone())).expect("the sender outlives its borrow")
    }
}
