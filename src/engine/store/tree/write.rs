//! Staging an object as a hidden file beside its key, and publishing it by a rename.
//!
//! The hidden file tells what a rename whose reply was lost has done: it is gone only if that succeeded.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;

use super::paths::split;
use super::{Fault, Stat, Tree};
use crate::store::{Chunk, Outcome, Predecessor, Publication, Stop, Store, Upload};
use crate::{Error, Result, SqlState};

const DRAFT_START: &str = ".bucket_fdw_draft_";

/// No listing gives such a name.
pub fn is_draft(name: &[u8]) -> bool {
    name.starts_with(DRAFT_START.as_bytes())
}

#[derive(Clone, Debug)]
pub struct Draft {
    tree: Tree,
    key: String,
    path: String,
    /// The real path of the key.
    target: String,
    /// How many parts have been written, and their bytes.
    written: Arc<watch::Sender<(u32, u64)>>,
}

impl Draft {
    pub async fn create(tree: &Tree, key: &str) -> Result<Self> {
        if key
            .split('/')
            .any(|name| matches!(name, "" | "." | "..") || is_draft(name.as_bytes()))
        {
            let message = format!("cannot write object \"{}\"", tree.url(key));
            return Err(Error::new(SqlState::INVALID_NAME, message)
                .with_detail("No file can have this name."));
        }
        let files = &tree.files;
        let create = || async {
            let (target, missing) = tree.writable(key).await?;
            for folder in &missing {
                // Another writer may have made it meanwhile.
                if let Err(fault) = files.make_folder(folder).await
                    && !files
                        .stat(folder)
                        .await
                        .is_ok_and(|stat| stat.is(Stat::FOLDER))
                {
                    return Err(fault);
                }
            }
            // A file that is replaced must not become readable to more users.
            let older = Fault::unless_missing(files.stat(&target).await)?;
            let mode = older
                .filter(|older| older.is(Stat::FILE))
                .map(|older| older.mode & 0o777 | 0o200);
            let path = format!(
                "{}{DRAFT_START}{:032x}",
                split(&target).0,
                rand::random::<u128>()
            );
            files.create(&path, mode).await.map(|()| (path, target))
        };
        let (path, target) = tree.tries("write", key).run(create).await?;
        Ok(Self {
            tree: tree.clone(),
            key: key.to_owned(),
            path,
            target,
            written: Arc::default(),
        })
    }

    async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        let stat = || async { Fault::unless_missing(self.tree.files.stat(path).await) };
        self.tree.tries("publish", &self.key).run(stat).await
    }

    /// False if it was gone.
    async fn remove(&self, path: &str) -> Result<bool> {
        let remove = || async { Fault::unless_missing(self.tree.files.remove(path).await) };
        Ok(self
            .tree
            .tries("delete", &self.key)
            .run(remove)
            .await?
            .is_some())
    }
}

#[async_trait]
impl Upload for Draft {
    /// In order, as not every server can write past a file's end.
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()> {
        let mut written = self.written.subscribe();
        let turn = written
            .wait_for(|(parts, _)| parts + 1 == number)
            .await
            .map(|written| written.1);
        let offset = turn.expect("the draft has the sender");
        let write = || self.tree.files.write(&self.path, offset, &content.bytes);
        self.tree.tries("write", &self.key).run(write).await?;
        self.tree.account.count_bytes(content.bytes.len());
        self.written.send_replace((number, offset + content.size()));
        Ok(())
    }

    fn publication(&self, predecessor: Predecessor) -> Box<dyn Publication> {
        Box::new(Rename::new(self, predecessor))
    }

    async fn abort(&self) -> Result<()> {
        self.remove(&self.path).await.map(drop)
    }
}

struct Rename {
    draft: Draft,
    predecessor: Predecessor,
    /// Of the whole draft, which a rename does not change.
    stat: Option<Stat>,
}

impl Rename {
    fn new(draft: &Draft, predecessor: Predecessor) -> Self {
        Self {
            draft: draft.clone(),
            predecessor,
            stat: None,
        }
    }

    /// Whether the key has its predecessor, and may still be written where it was staged.
    async fn is_expected(&self) -> Result<bool> {
        let Draft {
            tree, key, target, ..
        } = &self.draft;
        let resolve = || async {
            match tree.writable(key).await?.0 == *target {
                true => Ok(()),
                false => Err(Fault::Failed(
                    SqlState::SERIALIZATION_FAILURE,
                    "its folder has moved".to_owned(),
                )),
            }
        };
        tree.tries("publish", key).run(resolve).await?;
        Ok(match &self.predecessor {
            Predecessor::Impossible => true,
            // Some servers rename over a file even when they should not.
            Predecessor::Nothing => self.draft.stat(target).await?.is_none(),
            Predecessor::Object(older) => {
                tree.find(key).await?.is_some_and(|now| now.entry == *older)
            }
        })
    }

    /// False if the key is taken. `may_have_acted` stays set if the error leaves that open.
    async fn keep_trying(&mut self, stop: &Stop, may_have_acted: &mut bool) -> Result<bool> {
        let Draft {
            tree,
            key,
            path,
            target,
            written,
        } = &self.draft;
        let size = written.borrow().1;
        self.stat = self
            .draft
            .stat(path)
            .await?
            .filter(|stat| stat.size == size);
        if self.stat.is_none() {
            let message = format!(
                "could not publish \"{}\": what was written is gone or cut off",
                tree.url(key)
            );
            return Err(Error::new(SqlState::IO_ERROR, message));
        }
        let replaces = matches!(self.predecessor, Predecessor::Object(_));
        let mut tries = tree.tries("publish", key);
        loop {
            if !self.is_expected().await? {
                return Ok(false);
            }
            stop.check()?;
            let Err(fault) = tries.count(tree.files.rename(path, target, replaces)).await else {
                return Ok(true);
            };
            *may_have_acted |= matches!(fault, Fault::Broken(_));
            if *may_have_acted && self.draft.stat(path).await?.is_none() {
                return Ok(true);
            }
            // SFTP has no code for a name that is taken.
            if !*may_have_acted && !self.is_expected().await? {
                return Ok(false);
            }
            tries.recover(fault).await?;
        }
    }
}

#[async_trait]
impl Publication for Rename {
    async fn run(&mut self, stop: &Stop) -> Outcome {
        let mut may_have_acted = false;
        let outcome = match self.keep_trying(stop, &mut may_have_acted).await {
            Ok(true) => return Outcome::Published,
            Ok(false) => Outcome::Taken,
            Err(error) => Outcome::Failed(error),
        };
        if !may_have_acted {
            return outcome;
        }
        // Without the draft, a rename that is still under way can do nothing.
        match self.draft.remove(&self.draft.path).await {
            Ok(true) => outcome,
            Ok(false) => match self.draft.stat(&self.draft.target).await {
                Ok(now) if now == self.stat => Outcome::Published,
                Ok(_) => Outcome::Unknown(Error::new(
                    SqlState::CONNECTION_FAILURE,
                    format!(
                        "could not publish \"{}\": the reply was lost",
                        self.draft.tree.url(&self.draft.key)
                    ),
                )),
                Err(error) => Outcome::Unknown(error),
            },
            Err(error) => Outcome::Unknown(error),
        }
    }

    async fn withdraw(&self) -> bool {
        let Draft { path, target, .. } = &self.draft;
        match self.draft.remove(path).await {
            Ok(true) => true,
            Ok(false) if !matches!(self.predecessor, Predecessor::Object(_)) => {
                match self.draft.stat(target).await {
                    Ok(None) => true,
                    Ok(now) if now == self.stat => self.draft.remove(target).await.is_ok(),
                    _ => false,
                }
            }
            _ => false,
        }
    }
}

/// Publishes an object that has waited in memory.
struct Whole {
    tree: Tree,
    key: String,
    content: Option<Chunk>,
    predecessor: Predecessor,
    rename: Option<Rename>,
}

pub fn whole(
    tree: &Tree,
    key: &str,
    content: &Chunk,
    predecessor: Predecessor,
) -> Box<dyn Publication> {
    Box::new(Whole {
        tree: tree.clone(),
        key: key.to_owned(),
        content: Some(content.clone()),
        predecessor,
        rename: None,
    })
}

#[async_trait]
impl Publication for Whole {
    async fn run(&mut self, stop: &Stop) -> Outcome {
        let content = self.content.take().expect("a publication runs once");
        let draft = match Draft::create(&self.tree, &self.key).await {
            Ok(draft) => draft,
            Err(error) => return Outcome::Failed(error),
        };
        let outcome = match draft.add_part(1, content).await {
            Ok(()) => {
                (self
                    .rename
                    .insert(Rename::new(&draft, self.predecessor.clone()))
                    .run(stop))
                .await
            }
            Err(error) => Outcome::Failed(error),
        };
        if matches!(outcome, Outcome::Taken | Outcome::Failed(_)) {
            // No reader sees what this leaves.
            let _ = draft.abort().await;
        }
        outcome
    }

    async fn withdraw(&self) -> bool {
        match &self.rename {
            Some(rename) => rename.withdraw().await,
            None => true,
        }
    }
}
