//! One object on its way to being published, and the undoing of each step.
//!
//! ```text
//! Nothing ─┬─► Held ───────────────────┬─► Spent, once it is published or discarded
//!          └─► Creating ─► Uploading ──┘
//! ```

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::destination::Destination;
use super::outbox::{Outbox, abandoned};
use super::portion::Share;
use crate::Result;
use crate::definition::WriteMode;
use crate::store::{self, Attributes, Chunk, Outcome, Predecessor, Publication, Staging, Upload};

pub enum Content {
    Nothing,
    Held { chunk: Chunk, _share: Option<Share> },
    Creating,
    Uploading(Arc<dyn Upload>),
    Spent,
}

pub struct State {
    pub key: String,
    pub content: Content,
    pub size: u64,
    pub rows: u64,
    /// Those that it was appended to, if a manifest is to tell.
    pub older_rows: u64,
    pub predecessor: Predecessor,
    pub attributes: Attributes,
    /// Readers see it, or may.
    pub is_exposed: bool,
}

pub struct Staged {
    pub destination: Arc<Destination>,
    /// Its partition's folders, below the prefix.
    pub folder: String,
    state: Mutex<State>,
    /// What has exposed it. Held across each request that changes what the store has.
    turn: tokio::sync::Mutex<Option<Box<dyn Publication>>>,
}

impl Staged {
    pub fn new(
        destination: &Arc<Destination>,
        folder: &str,
        key: String,
        predecessor: Predecessor,
    ) -> Self {
        Self {
            destination: destination.clone(),
            folder: folder.to_owned(),
            state: Mutex::new(State {
                key,
                content: Content::Nothing,
                size: 0,
                rows: 0,
                older_rows: 0,
                predecessor,
                attributes: Attributes::default(),
                is_exposed: false,
            }),
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn key(&self) -> String {
        self.state().key.clone()
    }

    pub fn url(&self) -> String {
        self.destination.url(&self.key())
    }

    /// Whether someone else may write the same key.
    pub fn has_chosen_name(&self) -> bool {
        self.state().predecessor != Predecessor::Impossible
    }

    /// Whether it takes the place of an older object, which cannot be undone.
    pub fn replaces(&self) -> bool {
        matches!(self.state().predecessor, Predecessor::Object(_))
    }

    /// Gives its name up for a unique one. False if an upload has fixed it.
    pub fn rename(&self) -> bool {
        let state = &mut *self.state();
        let is_free = matches!(state.content, Content::Nothing | Content::Held { .. });
        if is_free {
            state.key = self.destination.renamed(&state.key);
            state.predecessor = Predecessor::Impossible;
        }
        is_free
    }

    pub async fn upload_part(self: Arc<Self>, number: u32, chunk: Chunk) -> Result<()> {
        let upload = to_the_end(self.clone().open_upload()).await?;
        upload.add_part(number, chunk).await
    }

    async fn open_upload(self: Arc<Self>) -> Result<Arc<dyn Upload>> {
        let _turn = self.turn.lock().await;
        match &self.state().content {
            Content::Nothing => {}
            Content::Uploading(upload) => return Ok(upload.clone()),
            _ => return Err(abandoned()),
        }
        let bucket = &self.destination.bucket;
        let renames = self.has_chosen_name() && self.destination.options.mode == WriteMode::Rename;
        if renames && bucket.head(&self.key()).await?.is_some() {
            self.rename();
        }
        let creating = {
            let state = &mut *self.state();
            state.content = Content::Creating;
            bucket.stage(&state.key, &state.attributes)
        };
        let created = creating.await;
        self.state().content = match &created {
            Ok(upload) => Content::Uploading(upload.clone()),
            Err(_) => Content::Nothing,
        };
        created
    }

    /// Makes the object visible. False if its key no longer has the predecessor.
    pub async fn publish(self: Arc<Self>, outbox: Arc<Outbox>) -> Result<bool> {
        to_the_end(async move {
            let mut turn = self.turn.lock().await;
            outbox.stop.check()?;
            let outcome = (turn.insert(self.expose()?).run(&outbox.stop)).await;
            let state = &mut *self.state();
            if matches!(outcome, Outcome::Taken | Outcome::Failed(_)) {
                (*turn, state.is_exposed) = (None, false);
            }
            match outcome {
                Outcome::Published => state.content = Content::Spent,
                Outcome::Taken => return Ok(false),
                Outcome::Failed(error) | Outcome::Unknown(error) => return Err(error),
            }
            Ok(true)
        })
        .await
    }

    fn expose(&self) -> Result<Box<dyn Publication>> {
        let state = &mut *self.state();
        let content = match &state.content {
            Content::Held { chunk, .. } => Staging::Whole(chunk, &state.attributes),
            Content::Uploading(upload) => Staging::Upload(&**upload),
            _ => return Err(abandoned()),
        };
        let publication = (self.destination.bucket).publication(
            &state.key,
            content,
            state.predecessor.clone(),
        )?;
        state.is_exposed = true;
        Ok(publication)
    }

    /// Removes what it can from the store. Its state tells of the rest.
    pub async fn discard(&self) {
        let mut turn = self.turn.lock().await;
        let upload = match &self.state().content {
            Content::Uploading(upload) => Some(upload.clone()),
            _ => None,
        };
        let is_aborted = match upload {
            Some(upload) => upload.abort().await.is_ok(),
            None => true,
        };
        if is_aborted {
            self.state().content = Content::Spent;
        }
        if let Some(publication) = &*turn
            && publication.withdraw().await
        {
            (*turn, self.state().is_exposed) = (None, false);
        }
    }
}

/// Runs `work` even if its caller stops waiting, as what it does to the store must be recorded.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    store::spawn(async move {
        let _ = sender.send(work.await);
        Ok(())
    })
    .detach();
    receiver.await.unwrap_or_else(|_| Err(abandoned()))
}
