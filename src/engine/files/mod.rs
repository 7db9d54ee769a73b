//! Which objects a table reads. Scans, `ANALYZE`, `load()`, `list()` and `describe()` all ask here.

mod common;
mod given;
pub mod hive;
mod manifest;
pub(crate) mod manifest_document;
mod marker;
mod piped;
pub(crate) mod places;
mod prefix;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
pub use common::path_below;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
pub use prefix::{is_hidden, members};
pub(crate) use prefix::{is_iceberg_metadata, is_in_shard};

use self::common::{Pace, Tally, folder_of, folders_of};
use crate::definition::{SetKind, TableDefinition};
use crate::store::{Account, Object};
use crate::value::input::Target;
use crate::{Notice, Result};

/// Yields each of its objects once, in no promised order. It is polled on the backend's thread, so
/// it must give way during long work.
#[async_trait(?Send)]
pub trait FileSet {
    async fn next(&mut self) -> Result<Option<Object>>;

    /// After the last object: what it has passed over that the user may have meant.
    fn notices(&self) -> Vec<Notice> {
        Vec::new()
    }
}

/// What a query is known not to want, in any of its runs. A file set may yield it all the same.
#[derive(Clone, Default)]
pub struct Narrowing {
    /// Every wanted key starts with this.
    pub key_prefix: String,
    pub folders: Option<Rc<dyn FolderJudge>>,
    /// By their columns' numbers, tests that every wanted row passes.
    pub rows: Arc<[(usize, Target)]>,
    pub pins: Arc<Pins>,
}

/// The versions of Delta and Iceberg tables that one query has seen, and so must go on seeing.
#[derive(Default)]
pub struct Pins(Mutex<HashMap<String, [i64; 2]>>);

impl Pins {
    /// `current`, unless the query has met this table before.
    pub fn pin(&self, table: String, current: [i64; 2]) -> [i64; 2] {
        *self.0.lock().entry(table).or_insert(current)
    }
}

pub trait FolderJudge {
    /// `path` is the start of some keys, in a table with one location.
    fn judge(&self, path: &str) -> FolderVerdict;
}

#[derive(PartialEq, Eq)]
pub enum FolderVerdict {
    Unwanted,
    /// Some of its subfolders may be unwanted.
    LookInside,
    ListWhole,
}

type Step = (Box<dyn FileSet>, Result<Option<Object>>);

/// A file set as its callers use it. Dropping it abandons its requests.
pub struct Files {
    /// Absent after the end or an error.
    step: Option<LocalBoxFuture<'static, Step>>,
    notices: Vec<Notice>,
}

impl Files {
    /// The table's. Checks its locations against the server's rules; the first poll sends the first
    /// request. Finding no object at all is an error, unless `allow_empty`.
    pub fn of(account: &Account, table: &TableDefinition, narrowing: Narrowing) -> Result<Self> {
        Ok(Self::new(match &table.selection.set {
            _ if table.is_piped() => Box::new(piped::Piped::new(account, table)?),
            SetKind::Prefixes => Box::new(prefix::Prefixes::new(account, table, narrowing)?),
            SetKind::Manifests | SetKind::ManifestFile => {
                Box::new(manifest::Manifested::new(account, table)?)
            }
            SetKind::Marked(name) => {
                Box::new(marker::Marked::new(account, table, narrowing, name)?)
            }
        }))
    }

    /// Objects that the caller has chosen.
    pub fn given(objects: impl Iterator<Item = Object> + 'static) -> Self {
        Self::new(Box::new(given::Given(objects)))
    }

    pub(crate) fn new(set: Box<dyn FileSet>) -> Self {
        Self {
            step: Some(step(set)),
            notices: Vec::new(),
        }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Object>>> {
        let Some(running) = &mut self.step else {
            return Poll::Ready(Ok(None));
        };
        let (set, next) = ready!(running.poll_unpin(cx));
        self.step = None;
        match next {
            Ok(Some(_)) => self.step = Some(step(set)),
            Ok(None) => self.notices = set.notices(),
            Err(_) => {}
        }
        Poll::Ready(next)
    }

    pub async fn try_next(&mut self) -> Result<Option<Object>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// See [`FileSet::notices`]. Each is given once.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }
}

fn step(mut set: Box<dyn FileSet>) -> LocalBoxFuture<'static, Step> {
    Box::pin(async move {
        let next = set.next().await;
        (set, next)
    })
}
