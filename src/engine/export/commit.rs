//! Publishing a transaction's exports: check everything, publish, and only later delete.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::destination::Destination;
use super::discard::discard;
use super::names::Names;
use super::outbox::Outbox;
use super::overwrite::{self, Overwrite};
use super::staged::Staged;
use super::{manifest, modes};
use crate::store::{self, Task};
use crate::{Error, Notice, Result, SqlState};

pub(super) const REQUESTS_AT_ONCE: usize = 16;

/// Runs the jobs a few at a time, and stops at the first error.
pub(super) async fn side_by_side<T>(jobs: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(jobs)
        .buffer_unordered(REQUESTS_AT_ONCE)
        .try_collect()
        .await
}

/// The locks to hold from [`publish`] to the end, in the order in which to take them.
pub fn locks(outboxes: &[Arc<Outbox>]) -> BTreeMap<u64, bool> {
    let mut locks = BTreeMap::new();
    for (key, exclusive) in outboxes
        .iter()
        .flat_map(|outbox| outbox.destination.locks())
    {
        *locks.entry(key).or_default() |= exclusive;
    }
    locks
}

#[derive(Default)]
pub struct Published {
    pub notices: Vec<Notice>,
    pub overwrites: Vec<Overwrite>,
}

/// Makes every object visible. After an error or a cancel, [`discard`] the outboxes.
pub fn publish(outboxes: Vec<Arc<Outbox>>) -> Task<Result<Published>> {
    store::spawn(async move {
        let mut commit = Commit {
            outboxes: Vec::new(),
            notices: Vec::new(),
        };
        commit.admit_again(outboxes).await?;
        commit.claim_names().await?;
        let overwrites = overwrite::plan(&commit.outboxes, &Names::of(&commit.outboxes)?).await?;

        // What replaces an object cannot be undone, so it waits until the rest has succeeded.
        commit
            .publish(commit.objects(|object| !object.replaces() && !is_piped(object)))
            .await?;
        commit.check_alone(&overwrites).await?;
        let manifests = commit.manifests(&overwrites).await?;
        // Nor can what goes to gpfdist or a command, which must also keep its statements' order.
        for piped in commit.objects(is_piped) {
            commit.publish(vec![piped]).await?;
        }
        commit.publish(commit.objects(Staged::replaces)).await?;
        commit.publish(manifests).await?;
        Ok(Published {
            notices: commit.notices,
            overwrites,
        })
    })
}

fn is_piped(object: &Staged) -> bool {
    object.destination.options.is_piped
}

type Objects = Vec<(Arc<Staged>, Arc<Outbox>)>;

struct Commit {
    /// Those that are to be published.
    outboxes: Vec<Arc<Outbox>>,
    notices: Vec<Notice>,
}

impl Commit {
    fn objects(&self, is_wanted: impl Fn(&Staged) -> bool) -> Objects {
        let mut objects = Objects::new();
        for outbox in &self.outboxes {
            let wanted = outbox.objects().into_iter().filter(|one| is_wanted(one));
            objects.extend(wanted.map(|object| (object, outbox.clone())));
        }
        objects
    }

    /// Checks `error` and `ignore` again, now that it is this transaction's turn.
    async fn admit_again(&mut self, outboxes: Vec<Arc<Outbox>>) -> Result<()> {
        let mut skipped = Vec::<Arc<Outbox>>::new();
        for outbox in outboxes {
            outbox.stop.check()?;
            if !outbox.is_complete() {
                let message = "cannot commit while an export is still running";
                return Err(Error::new(
                    SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                    message,
                ));
            }
            let has_twin = |others: &[Arc<Outbox>]| {
                others
                    .iter()
                    .rev()
                    .any(|other| modes::has_same_vacancy(&outbox.destination, &other.destination))
            };
            if has_twin(&skipped) {
                skipped.push(outbox);
            } else if !has_twin(&self.outboxes)
                && let Some(notice) = modes::check_vacancy(&outbox.destination).await?
            {
                self.notices.push(notice);
                skipped.push(outbox);
            } else {
                self.outboxes.push(outbox);
            }
        }
        self.skip(&skipped).await
    }

    async fn skip(&mut self, outboxes: &[Arc<Outbox>]) -> Result<()> {
        let leftovers = discard(outboxes).await?;
        self.notices
            .extend(leftovers.map(|left| left.into_warning()));
        Ok(())
    }

    async fn claim_names(&mut self) -> Result<()> {
        Names::of(&self.outboxes)?;
        let claim = |(object, outbox): (Arc<Staged>, Arc<Outbox>)| async move {
            Ok((!modes::claim_name(&object).await?).then_some((object, outbox)))
        };
        let claims = self.objects(Staged::has_chosen_name).into_iter().map(claim);
        let taken = side_by_side(claims.collect()).await?;
        self.give_way(taken.into_iter().flatten().collect())
            .await
            .map(drop)
    }

    /// For objects whose names another writer has. Gives those that now have another.
    async fn give_way(&mut self, taken: Objects) -> Result<Objects> {
        let mut renamed = Objects::new();
        for (object, outbox) in taken {
            let Some(notice) = modes::give_way(&object)? else {
                renamed.push((object, outbox));
                continue;
            };
            self.notices.push(notice);
            self.outboxes.retain(|other| !Arc::ptr_eq(other, &outbox));
            self.skip(&[outbox]).await?;
        }
        Ok(renamed)
    }

    async fn publish(&mut self, objects: Objects) -> Result<()> {
        let mut taken = publish_all(objects).await?;
        while !taken.is_empty() {
            taken = publish_all(self.give_way(taken).await?).await?;
        }
        Ok(())
    }

    /// A store has conditions for one key, and none for a location.
    async fn check_alone(&self, overwrites: &[Overwrite]) -> Result<()> {
        let names = Names::of(&self.outboxes)?;
        for overwrite in overwrites {
            overwrite.check_alone(&names).await?;
        }
        let mut checked = Vec::<&Destination>::new();
        for destination in self.outboxes.iter().map(|outbox| &*outbox.destination) {
            if modes::needs_empty_location(destination)
                && !checked.iter().any(|other| destination.is_same_place(other))
            {
                modes::check_alone(destination, &names).await?;
                checked.push(destination);
            }
        }
        Ok(())
    }

    async fn manifests(&self, overwrites: &[Overwrite]) -> Result<Objects> {
        let mut manifests = Objects::new();
        for outbox in &self.outboxes {
            if outbox.destination.options.manifest {
                manifests.push((manifest::stage(outbox, overwrites).await?, outbox.clone()));
            }
        }
        Ok(manifests)
    }
}

/// Gives the objects whose keys were taken. After an error it starts nothing more, but awaits what
/// is under way, to know what to take back.
async fn publish_all(objects: Objects) -> Result<Objects> {
    let (mut waiting, mut running) = (objects.into_iter(), FuturesUnordered::new());
    let (mut taken, mut failure) = (Objects::new(), None);
    loop {
        let room = match failure {
            None => REQUESTS_AT_ONCE - running.len(),
            Some(_) => 0,
        };
        for (object, outbox) in waiting.by_ref().take(room) {
            running.push(async move {
                let is_published = object.clone().publish(outbox.clone()).await?;
                Ok((!is_published).then_some((object, outbox)))
            });
        }
        match running.next().await {
            Some(Ok(refused)) => taken.extend(refused),
            Some(Err(error)) => failure = failure.or(Some(error)),
            None => return failure.map_or(Ok(taken), Err),
        }
    }
}
