//! What an `overwrite` deletes: the objects that were there when its statement began.
//!
//! ```text
//! statement begins ─► Snapshot      COMMIT ─► plan ─► (publish) ─► check ─► (commit) ─► delete
//! ```

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};

use super::commit::{REQUESTS_AT_ONCE, side_by_side};
use super::destination::Destination;
use super::discard::name_some;
use super::modes::{Before, interfered};
use super::names::Names;
use super::outbox::Outbox;
use crate::definition::WriteMode;
use crate::store::{Entry, Kind};
use crate::{Error, Notice, Result, SqlState};

/// The objects below a location, as hashes: partitions may have millions.
pub struct Snapshot {
    hasher: RandomState,
    versions: HashSet<u64>,
}

impl Snapshot {
    pub async fn take(destination: &Destination) -> Result<Self> {
        let mut snapshot = Self {
            hasher: RandomState::new(),
            versions: HashSet::new(),
        };
        let mut pages = destination.bucket.list(&destination.prefix);
        while let Some(entry) = pages.try_next().await? {
            // The commit checks too, but this spares a long statement that is bound to fail.
            if !destination.is_partitioned && is_deleted(destination, &destination.prefix, &entry) {
                destination.bucket.check_replaceable(&entry.key)?;
            }
            snapshot.versions.insert(snapshot.version(&entry));
        }
        Ok(snapshot)
    }

    fn version(&self, entry: &Entry) -> u64 {
        let time = entry.etag.is_empty().then_some(entry.last_modified);
        (self.hasher).hash_one((&entry.key, entry.size, &entry.etag, time))
    }

    fn has(&self, entry: &Entry) -> bool {
        self.versions.contains(&self.version(entry))
    }
}

/// Whether an overwrite of `prefix` takes this entry of its listing.
fn is_deleted(destination: &Destination, prefix: &str, entry: &Entry) -> bool {
    let rest = entry.key.strip_prefix(prefix);
    !entry.is_folder_marker()
        && rest.is_some_and(|rest| destination.is_folder() || !rest.contains('/'))
}

/// Deleting through a link would reach out of the location, and leaving it would leave its rows.
fn check_deletable(destination: &Destination, entry: &Entry) -> Result<()> {
    let url = destination.url(&entry.key);
    match entry.kind {
        Kind::Barred(obstacle) => Err(obstacle.report("overwrite", &url)),
        Kind::Alias(_) => Err(Error::new(
            SqlState::WRONG_OBJECT_TYPE,
            format!("could not overwrite \"{url}\": it is reached through a link"),
        )
        .with_hint("Remove the link, or write to another folder.")),
        Kind::Plain | Kind::Logged | Kind::Stream { .. } | Kind::Piped(_) => Ok(()),
    }
}

/// The location, or the partition folders that a statement has written.
fn written_prefixes(outbox: &Outbox) -> BTreeSet<String> {
    let (destination, objects) = (&outbox.destination, outbox.objects());
    let folders = objects.iter().map(|object| object.folder.as_str());
    let folders = folders.chain((!destination.is_partitioned).then_some(""));
    folders
        .map(|folder| format!("{}{folder}", destination.prefix))
        .collect()
}

/// The older objects of one location, to be deleted once the transaction has committed.
pub struct Overwrite {
    destination: Arc<Destination>,
    snapshot: Option<Arc<Snapshot>>,
    prefixes: BTreeSet<String>,
    /// Each key with its ETag.
    older: BTreeSet<(String, String)>,
    replaced: usize,
    deleted: AtomicUsize,
}

/// Fails if an object has appeared that would be deleted, or if the older ones cannot be.
pub(super) async fn plan(outboxes: &[Arc<Outbox>], names: &Names) -> Result<Vec<Overwrite>> {
    let mut overwrites = Vec::<Overwrite>::new();
    for outbox in outboxes {
        let destination = &outbox.destination;
        if destination.options.mode != WriteMode::Overwrite {
            continue;
        }
        let known = (overwrites.iter()).position(|known| known.serves(destination));
        if known.is_none() {
            overwrites.push(Overwrite {
                destination: destination.clone(),
                snapshot: None,
                prefixes: BTreeSet::new(),
                older: BTreeSet::new(),
                replaced: 0,
                deleted: AtomicUsize::new(0),
            });
        }
        let index = known.unwrap_or(overwrites.len() - 1);
        overwrites[index].add(outbox);
    }
    for overwrite in &mut overwrites {
        let listed = overwrite.list(names, true).await?;
        (overwrite.older).extend(listed.into_iter().map(|entry| (entry.key, entry.etag)));
        let bucket = &overwrite.destination.bucket;
        (overwrite.older).retain(|(key, _)| !names.may_contain(bucket, key));
        overwrite.check_rights().await?;
    }
    Ok(overwrites)
}

impl Overwrite {
    fn serves(&self, destination: &Destination) -> bool {
        destination.options.mode == WriteMode::Overwrite
            && self.destination.is_same_place(destination)
            && (self.destination.bucket).has_same_access(&destination.bucket)
    }

    /// The keys to delete that are one statement's doing. Another's must count until its own
    /// manifest appears.
    pub(super) fn removed_by(&self, outbox: &Outbox) -> Vec<&str> {
        let starting = |prefix: String| {
            let keys =
                (self.older.range((prefix.clone(), String::new())..)).map(|(key, _)| key.as_str());
            keys.take_while(move |key| key.starts_with(&prefix))
        };
        match &outbox.before {
            _ if !self.serves(&outbox.destination) => Vec::new(),
            Before::Listing(_) => written_prefixes(outbox)
                .into_iter()
                .flat_map(starting)
                .collect(),
            Before::Object(older) => starting(older.entry.key.clone())
                .filter(|key| *key == older.entry.key)
                .collect(),
            Before::Nothing => Vec::new(),
        }
    }

    fn add(&mut self, outbox: &Outbox) {
        let objects = outbox.objects();
        self.replaced += objects.iter().filter(|object| object.replaces()).count();
        match &outbox.before {
            Before::Listing(snapshot) => {
                self.snapshot = Some(snapshot.clone());
                self.prefixes.extend(written_prefixes(outbox));
            }
            // Format `binary` has no object for no row.
            Before::Object(older) if objects.is_empty() => {
                (self.older).insert((older.entry.key.clone(), older.entry.etag.clone()));
            }
            Before::Object(_) | Before::Nothing => {}
        }
    }

    /// What is to be deleted or replaced now, which must all have been there at the start.
    async fn list(&self, names: &Names, is_unpublished: bool) -> Result<Vec<Entry>> {
        let (Some(snapshot), destination) = (&self.snapshot, &self.destination) else {
            return Ok(Vec::new());
        };
        let below =
            |prefix: String| async move {
                let (mut pages, mut entries) = (destination.bucket.list(&prefix), Vec::new());
                while let Some(entry) = pages.try_next().await? {
                    let counts = match names.may_contain(&destination.bucket, &entry.key) {
                        true => is_unpublished,
                        false => is_deleted(destination, &prefix, &entry),
                    };
                    if counts && !snapshot.has(&entry) {
                        return Err(interfered(&destination.url(&entry.key), "written").with_detail(
                        "An overwrite deletes only what was there when its statement began.",
                    ));
                    }
                    if counts {
                        check_deletable(destination, &entry)?;
                        entries.push(entry);
                    }
                }
                Ok(entries)
            };
        let listings = self.prefixes.iter().cloned().map(below).collect();
        Ok(side_by_side(listings).await?.concat())
    }

    /// Once the new objects are visible: of two writers that publish at once, one sees the other's.
    pub(super) async fn check_alone(&self, names: &Names) -> Result<()> {
        self.list(names, false).await.map(drop)
    }

    /// A delete that is refused after the commit can only warn, and leaves old rows beside the new.
    /// So the store is first asked to delete a key that does not exist.
    async fn check_rights(&self) -> Result<()> {
        let bucket = &self.destination.bucket;
        for (key, _) in &self.older {
            bucket.check_replaceable(key)?;
        }
        let Some((key, _)) = self.older.first() else {
            return Ok(());
        };
        let probed = bucket
            .delete(&self.destination.unused_key_beside(key), "")
            .await;
        probed.map_err(|error| error.with_context("checking that the older objects can be deleted"))
    }

    /// How many deletes have succeeded.
    pub fn progress(&self) -> usize {
        self.deleted.load(Ordering::Relaxed)
    }

    /// Tries every key, and gives those that are still there, each with its error.
    pub async fn delete(&self) -> Vec<(&str, Error)> {
        let delete = async |key, etag| {
            let failure = self.destination.bucket.delete(key, etag).await.err();
            self.deleted
                .fetch_add(failure.is_none().into(), Ordering::Relaxed);
            failure.map(|error| (key, error))
        };
        let deletes =
            stream::iter(&self.older).map(|(key, etag)| delete(key.as_str(), etag.as_str()));
        let outcomes = deletes.buffer_unordered(REQUESTS_AT_ONCE);
        outcomes.filter_map(std::future::ready).collect().await
    }

    /// `failures` is `None` if [`Self::delete`] was interrupted.
    pub fn report(&self, failures: Option<Vec<(&str, Error)>>) -> Notice {
        let location = self.destination.url(&self.destination.prefix);
        let deleted = self.progress();
        let objects = |count| format!("{count} older object{}", if count == 1 { "" } else { "s" });
        if deleted == self.older.len() {
            return Notice::new(format!(
                "deleted {} from \"{location}\"",
                objects(deleted + self.replaced)
            ));
        }
        let cause = match failures.as_deref() {
            Some(failures @ [(_, first), ..]) => {
                let urls: Vec<_> = failures
                    .iter()
                    .map(|(key, _)| self.destination.url(key))
                    .collect();
                format!(
                    "Still there: {}. The first error was: {first}.",
                    name_some(&urls)
                )
            }
            _ => "The deletion was canceled.".to_owned(),
        };
        Notice::warning(format!(
            "could not delete {} from \"{location}\"",
            objects(self.older.len() - deleted)
        ))
        .with_detail(format!(
            "The transaction has committed, and the new objects are published. {cause}"
        ))
        .with_hint(
            "A read gives the older rows too. Delete those objects, or run the export again.",
        )
    }
}
