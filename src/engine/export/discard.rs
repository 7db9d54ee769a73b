//! Taking back the exports of a transaction that does not commit, and naming what remains.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::{RwLock, oneshot};

use super::outbox::{Outbox, abandoned};
use super::staged::{Content, Staged};
use crate::{Error, Notice, Result, SqlState, store};

/// More than a commit can have waiting, as each of those holds up the discard of its object.
const REQUESTS_AT_ONCE: usize = 48;
const MOST_NAMED: usize = 20;

/// Each discard that runs unattended holds it for reading.
static UNATTENDED: RwLock<()> = RwLock::const_new(());

async fn discard_objects(outboxes: Vec<Arc<Outbox>>) -> Result<()> {
    let objects: Vec<_> = outboxes
        .iter()
        .flat_map(|outbox| outbox.objects())
        .collect();
    let discards = stream::iter(objects.into_iter().rev());
    let discard = |object: Arc<Staged>| async move { object.discard().await };
    discards
        .for_each_concurrent(REQUESTS_AT_ONCE, discard)
        .await;
    Ok(())
}

fn stop(outboxes: &[Arc<Outbox>]) -> Vec<Arc<Outbox>> {
    outboxes
        .iter()
        .for_each(|outbox| outbox.stop.fail(abandoned()));
    outboxes.to_vec()
}

/// Aborts the uploads and deletes the new objects.
pub async fn discard(outboxes: &[Arc<Outbox>]) -> Result<Option<Leftovers>> {
    store::spawn(discard_objects(stop(outboxes))).await?;
    Ok(Leftovers::of(outboxes))
}

/// Like [`discard`], but starts at once and goes on when nobody waits for it.
pub fn discard_unattended(outboxes: &[Arc<Outbox>]) -> impl Future + use<> {
    let (done, is_done) = oneshot::channel::<()>();
    let held = (done, UNATTENDED.try_read());
    let work = discard_objects(stop(outboxes));
    store::spawn(async move {
        let _held = held;
        work.await
    })
    .detach();
    is_done
}

/// Waits for every [`discard_unattended`].
pub async fn all_discarded() {
    drop(UNATTENDED.write().await);
}

/// What is, or may be, still in the store.
#[derive(Default)]
pub struct Leftovers {
    objects: Vec<String>,
    replaced: Vec<String>,
    uploads: Vec<String>,
}

impl Leftovers {
    pub fn of(outboxes: &[Arc<Outbox>]) -> Option<Self> {
        let mut left = Self::default();
        for object in outboxes.iter().flat_map(|outbox| outbox.objects()) {
            let is_exposed = object.state().is_exposed;
            let is_open = matches!(
                object.state().content,
                Content::Creating | Content::Uploading(..)
            );
            let list = match is_exposed {
                true if object.replaces() => &mut left.replaced,
                true => &mut left.objects,
                false if is_open => &mut left.uploads,
                false => continue,
            };
            list.push(object.url());
        }
        left.sentences().is_some().then_some(left)
    }

    fn sentences(&self) -> Option<String> {
        let kinds = [
            ("New objects that may remain", &self.objects),
            (
                "Objects that may have been replaced, and cannot be restored",
                &self.replaced,
            ),
            ("Uploads that may still be open", &self.uploads),
        ];
        (kinds.into_iter().filter(|(_, urls)| !urls.is_empty()))
            .map(|(what, urls)| format!("{what}: {}.", name_some(urls)))
            .reduce(|first, second| format!("{first}\n{second}"))
    }

    pub fn into_warning(self) -> Notice {
        Notice::warning("an export that is not committed may have left something in the store")
            .with_detail(self.sentences().unwrap_or_default())
    }

    /// An error that leaves rows in the store must not be taken for one after which to try again.
    /// After a cancel, new objects are still being deleted.
    pub fn add_to(self, mut error: Error) -> Error {
        let is_canceled = error.sqlstate == SqlState::QUERY_CANCELED;
        if !self.replaced.is_empty() || !(self.objects.is_empty() || is_canceled) {
            error.sqlstate = SqlState::TRANSACTION_RESOLUTION_UNKNOWN;
            error = error.with_hint("The transaction is rolled back, but its rows may be in the store. Look at those objects before exporting them again.");
        }
        let lines: Vec<_> = error
            .detail
            .take()
            .into_iter()
            .chain(self.sentences())
            .collect();
        error.with_detail(lines.join("\n"))
    }
}

pub(super) fn name_some(urls: &[String]) -> String {
    let named: Vec<_> = urls
        .iter()
        .take(MOST_NAMED)
        .map(|url| format!("\"{url}\""))
        .collect();
    match urls.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
