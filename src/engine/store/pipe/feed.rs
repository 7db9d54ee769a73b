//! One pass over a conduit, shared by the listing of its files and by their readers.
//!
//! Nothing is taken from the conduit until one of them needs it. What has been taken is kept, in
//! memory and then in a file, so that a rescan gets the same rows.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{Mutex, watch};

use super::Item;
use super::temporary::Temporary;
use crate::store::{Account, spawn};
use crate::{Error, Result, SqlState};

const MEMORY_BYTES: u64 = 1 << 20;
/// A conduit may give its bytes one by one.
const MEMORY_PIECES: usize = 1024;
const READ_BYTES: u64 = 256 << 10;

pub struct Feed {
    account: Account,
    state: Mutex<State>,
    readers: watch::Sender<Readers>,
}

#[derive(Default)]
struct Readers {
    /// How many of the files have had one.
    reached: usize,
    open: usize,
}

struct State {
    /// `None` after its end or its failure.
    conduit: Option<BoxStream<'static, Result<Item>>>,
    failure: Option<Error>,
    /// Each with the offset of its first byte.
    files: Vec<(u64, String)>,
    length: u64,
    /// The pieces from `recent_start` on, each with its offset.
    recent: Vec<(u64, Bytes)>,
    recent_start: u64,
    /// All before those, unless there is to be one pass.
    older: Option<Temporary>,
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Feed")
    }
}

impl Feed {
    pub fn new(account: &Account, conduit: BoxStream<'static, Result<Item>>) -> Arc<Self> {
        Arc::new(Self {
            account: account.clone(),
            state: Mutex::new(State {
                conduit: Some(conduit),
                failure: None,
                files: Vec::new(),
                length: 0,
                recent: Vec::new(),
                recent_start: 0,
                older: None,
            }),
            readers: watch::Sender::default(),
        })
    }

    /// What messages call the file with this number, or `None` after the last. That is known only
    /// once the file before it has been read. Any thread may poll it.
    pub async fn name(self: &Arc<Self>, number: usize) -> Result<Option<String>> {
        loop {
            let is_free = |readers: &Readers| readers.reached >= number && readers.open == 0;
            drop(self.readers.subscribe().wait_for(is_free).await);
            // One piece for each poll, as what a reader has left may have no end.
            let feed = self.clone();
            let step = spawn(async move {
                let mut state = feed.state.lock().await;
                if let Some((_, name)) = state.files.get(number) {
                    return Ok(Some(Some(name.clone())));
                }
                Ok((!state.take(&feed.account).await?).then_some(None))
            });
            if let Some(name) = step.await? {
                return Ok(name);
            }
        }
    }

    /// The bytes of a file that has been named.
    pub fn read(self: &Arc<Self>, number: usize) -> BoxStream<'static, Result<Bytes>> {
        self.readers.send_modify(|readers| {
            readers.reached = readers.reached.max(number + 1);
            readers.open += 1;
        });
        let reader = Reader {
            feed: self.clone(),
            number,
            given: 0,
        };
        let step = |mut reader: Reader| async move {
            Ok(reader.next().await?.map(|bytes| (bytes, reader)))
        };
        stream::try_unfold(reader, step).boxed()
    }
}

struct Reader {
    feed: Arc<Feed>,
    number: usize,
    given: u64,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let mut state = self.feed.state.lock().await;
        let offset = state.files[self.number].0 + self.given;
        loop {
            let next_file = state.files.get(self.number + 1).map(|(start, _)| *start);
            let end = next_file.unwrap_or(state.length);
            if offset < end {
                let bytes = state.read(offset, end).await?;
                self.given += bytes.len() as u64;
                return Ok(Some(bytes));
            }
            if next_file.is_some() || !state.take(&self.feed.account).await? {
                return Ok(None);
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        (self.feed.readers).send_modify(|readers| readers.open -= 1);
    }
}

impl State {
    /// Takes one item from the conduit; false at its end. Nothing is lost if this is dropped midway.
    async fn take(&mut self, account: &Account) -> Result<bool> {
        if self.length - self.recent_start >= MEMORY_BYTES || self.recent.len() >= MEMORY_PIECES {
            self.make_room(account).await?;
        }
        let Some(conduit) = &mut self.conduit else {
            return self.failure.clone().map_or(Ok(false), Err);
        };
        match conduit.next().await {
            Some(Ok(Item::File(name))) => self.files.push((self.length, name)),
            Some(Ok(Item::Data(bytes))) => {
                let offset = self.length;
                self.length += bytes.len() as u64;
                self.recent.push((offset, bytes));
            }
            Some(Err(error)) => (self.conduit, self.failure) = (None, Some(error)),
            None => self.conduit = None,
        }
        Ok(true)
    }

    async fn make_room(&mut self, account: &Account) -> Result<()> {
        if !account.is_for_one_pass() {
            let older = match &mut self.older {
                Some(older) => older,
                none => none.insert(Temporary::create(account).await?),
            };
            let pieces = self.recent.iter().map(|(_, bytes)| bytes.clone());
            older.write(self.recent_start, pieces.collect()).await?;
        }
        self.recent.clear();
        self.recent_start = self.length;
        Ok(())
    }

    /// Some of the bytes from `offset` to `end`, which lie in one file.
    async fn read(&mut self, offset: u64, end: u64) -> Result<Bytes> {
        if offset >= self.recent_start {
            let index = self.recent.partition_point(|(start, _)| *start <= offset) - 1;
            let (start, bytes) = &self.recent[index];
            return Ok(bytes.slice((offset - start) as usize..));
        }
        let Some(older) = &self.older else {
            let message = "cannot read a stream a second time";
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                .with_hint("Copy its rows into a temporary table first."));
        };
        let length = READ_BYTES.min(end.min(self.recent_start) - offset);
        older.read(offset, length as usize).await
    }
}
