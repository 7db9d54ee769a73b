//! Rows that wait for the commit, in memory or in a temporary file, and are then sent.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Conduit;
use super::temporary::Temporary;
use crate::store::{Account, Chunk, Outcome, Predecessor, Publication, Stop, Upload};
use crate::{Error, Result, SqlState};

const PIECE_BYTES: u64 = 1 << 20;

/// What is left to send.
#[derive(Default)]
pub struct Content {
    held: Bytes,
    file: Option<Temporary>,
    offset: u64,
    size: u64,
}

impl Content {
    /// `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(file) = self.file.as_ref().filter(|_| self.offset < self.size) else {
            return Ok(Some(mem::take(&mut self.held)).filter(|held| !held.is_empty()));
        };
        let length = PIECE_BYTES.min(self.size - self.offset);
        let piece = file.read(self.offset, length as usize).await?;
        self.offset += length;
        Ok(Some(piece))
    }
}

pub async fn stage(account: &Account, conduit: &Arc<dyn Conduit>) -> Result<Arc<dyn Upload>> {
    Ok(Arc::new(Waiting {
        conduit: conduit.clone(),
        file: Mutex::new(Some(Temporary::create(account).await?)),
        written: watch::Sender::default(),
    }))
}

pub fn whole(conduit: &Arc<dyn Conduit>, chunk: &Chunk) -> Box<dyn Publication> {
    let content = Content {
        held: chunk.bytes.clone(),
        ..Content::default()
    };
    Sending::of(conduit, Some(content))
}

#[derive(Debug)]
struct Waiting {
    conduit: Arc<dyn Conduit>,
    /// `None` once it is aborted.
    file: Mutex<Option<Temporary>>,
    /// How many parts have been written, and their bytes.
    written: watch::Sender<(u32, u64)>,
}

fn gone() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "the export was abandoned")
}

#[async_trait]
impl Upload for Waiting {
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()> {
        let mut written = self.written.subscribe();
        let turn = written.wait_for(|(parts, _)| parts + 1 == number).await;
        let offset = turn.map(|turn| turn.1).expect("the upload has the sender");
        let file = self.file.lock().clone().ok_or_else(gone)?;
        file.write(offset, vec![content.bytes.clone()]).await?;
        self.written.send_replace((number, offset + content.size()));
        Ok(())
    }

    fn publication(&self, _: Predecessor) -> Box<dyn Publication> {
        let content = self.file.lock().clone().map(|file| Content {
            file: Some(file),
            size: self.written.borrow().1,
            ..Content::default()
        });
        Sending::of(&self.conduit, content)
    }

    async fn abort(&self) -> Result<()> {
        *self.file.lock() = None;
        Ok(())
    }
}

struct Sending {
    conduit: Arc<dyn Conduit>,
    content: Option<Content>,
}

impl Sending {
    fn of(conduit: &Arc<dyn Conduit>, content: Option<Content>) -> Box<dyn Publication> {
        Box::new(Self {
            conduit: conduit.clone(),
            content,
        })
    }
}

#[async_trait]
impl Publication for Sending {
    async fn run(&mut self, stop: &Stop) -> Outcome {
        let Some(content) = self.content.take() else {
            return Outcome::Failed(gone());
        };
        let is_in_doubt = AtomicBool::new(false);
        let sent = tokio::select! {
            biased;
            error = stop.failed() => Err(error),
            sent = self.conduit.send(content, &is_in_doubt) => sent,
        };
        match sent {
            Ok(()) => Outcome::Published,
            Err(error) if is_in_doubt.load(Ordering::Relaxed) => Outcome::Unknown(error),
            Err(error) => Outcome::Failed(error),
        }
    }

    async fn withdraw(&self) -> bool {
        false
    }
}
