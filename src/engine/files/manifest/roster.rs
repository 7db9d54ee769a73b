//! What some manifests list between them, held against what the store has.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::files::manifest_document::{Manifest, name_of};
use crate::files::places::{Places, Root};
use crate::files::{Pace, Tally};
use crate::memory::Reservation;
use crate::store::{Entry, Kind, Object};
use crate::{Error, Result, SqlState};

const REQUESTS_AT_ONCE: usize = 16;
/// A larger manifest is read alone.
const SMALL_BYTES: u64 = 1 << 20;
/// About what the roster holds for an object, besides its key.
const ENTRY_BYTES: usize = 320;

#[derive(Default)]
pub struct Roster {
    /// By key and bucket. `None` is removed, or not chosen.
    objects: BTreeMap<(String, usize), Option<Listed>>,
    memory: Reservation,
    pace: Pace,
}

struct Listed {
    root: Arc<Root>,
    manifest: Arc<Object>,
    size: Option<u64>,
    rows: Option<u64>,
    is_mandatory: bool,
    found: Option<Entry>,
}

impl Roster {
    /// Reads from the newest to the oldest, so the first word on a URL stands, and a manifest that
    /// was removed is never needed.
    pub async fn read(places: &mut Places, mut manifests: Vec<Object>) -> Result<Self> {
        manifests.sort_by(|a, b| (name_of(&a.key), &a.key).cmp(&(name_of(&b.key), &b.key)));
        let mut roster = Self::default();
        while let Some(newest) = manifests.pop() {
            let mut batch = vec![newest];
            while batch.len() < REQUESTS_AT_ONCE
                && let Some(small) = manifests
                    .pop_if(|next| next.known_size().is_some_and(|size| size <= SMALL_BYTES))
            {
                batch.push(small);
            }
            batch.retain(|object| !roster.is_removed(places, object));
            let texts = join_all(batch.iter().map(Manifest::read)).await;
            for (object, manifest) in batch.into_iter().zip(texts) {
                if !roster.is_removed(places, &object) {
                    let context = format!("manifest \"{}\"", object.url);
                    let added = async { roster.add(places, Arc::new(object), manifest?).await };
                    added.await.map_err(|error| error.with_context(context))?;
                }
            }
        }
        Ok(roster)
    }

    fn is_removed(&self, places: &Places, manifest: &Object) -> bool {
        let name = (manifest.key.clone(), places.own[manifest.location].0.number);
        matches!(self.objects.get(&name), Some(None))
    }

    async fn add(
        &mut self,
        places: &mut Places,
        object: Arc<Object>,
        manifest: Manifest,
    ) -> Result<()> {
        let urls = (manifest.entries.iter().map(|item| &item.url)).chain(&manifest.removes);
        let bytes: usize = urls.map(|url| ENTRY_BYTES + 2 * url.len()).sum();
        self.memory.require(self.memory.bytes() + bytes)?;
        for (number, item) in (1..).zip(&manifest.entries) {
            self.pace.step(1).await;
            let place = places.find(&item.url);
            let (root, key) = place
                .and_then(|(root, key)| {
                    places
                        .check_reach(&root, &key, object.location)
                        .map(|()| (root, key))
                })
                .map_err(|error| {
                    error.with_context(format!("entry {number} of manifest \"{}\"", object.url))
                })?;
            let name = (key, root.number);
            self.objects.entry(name).or_insert(Some(Listed {
                root,
                manifest: object.clone(),
                size: item.size(),
                rows: item.total_rows,
                is_mandatory: item.is_mandatory(),
                found: None,
            }));
        }
        for url in &manifest.removes {
            self.pace.step(1).await;
            let (root, key) = places.find(url)?;
            self.objects.entry((key, root.number)).or_insert(None);
        }
        Ok(())
    }

    /// Keeps the objects that `wants`, given the root, the key and the manifest's location, takes.
    /// It may make that many `passes` over a key.
    pub async fn choose(
        &mut self,
        passes: usize,
        mut wants: impl FnMut(&Root, &str, usize) -> bool,
    ) {
        for ((key, _), slot) in &mut self.objects {
            self.pace.step(passes).await;
            slot.take_if(|listed| !wants(&listed.root, key, listed.manifest.location));
        }
    }

    /// Takes what a listing has found, which spares a request. False if no manifest knows the key.
    pub fn meet(&mut self, root: &Root, entry: &Entry) -> bool {
        let mut slot = self.objects.get_mut(&(entry.key.clone(), root.number));
        if let Some(Some(listed)) = &mut slot {
            listed.found = Some(entry.clone());
        }
        slot.is_some()
    }

    /// Looks up the objects that were not met, and fails unless all are as listed. Counts the
    /// missing ones that may be.
    pub async fn verify(&mut self) -> Result<Tally> {
        let listed =
            (self.objects.iter_mut()).filter_map(|((key, _), slot)| Some((key, slot.as_mut()?)));
        let look_ups = stream::iter(listed).map(|(key, listed)| async move {
            if listed.found.is_none() {
                listed.found = listed.root.bucket.head(key).await?;
            }
            Ok::<_, Error>((key, &*listed))
        });
        let (mut look_ups, mut missing) = (look_ups.buffered(REQUESTS_AT_ONCE), Tally::default());
        while let Some((key, listed)) = look_ups.next().await.transpose()? {
            self.pace.step(1).await;
            listed.check(key)?;
            if listed.found.is_none() {
                missing.add(|| listed.url(key));
            }
        }
        Ok(missing)
    }

    /// In key order, each with its manifest's location.
    pub fn into_objects(self) -> impl Iterator<Item = Object> {
        let memory = self.memory;
        self.objects
            .into_values()
            .flatten()
            .filter_map(move |listed| {
                let (_held, entry) = (&memory, listed.found.clone()?);
                Some(Object {
                    url: listed.url(&entry.key),
                    location: listed.manifest.location,
                    rows: listed.rows,
                    ..listed.root.bucket.object(entry)
                })
            })
    }
}

impl Listed {
    fn url(&self, key: &str) -> String {
        format!("{}{key}", self.root.url)
    }

    fn check(&self, key: &str) -> Result<()> {
        let error = match (&self.found, self.size) {
            (None, _) if self.is_mandatory => {
                let message = format!(
                    "object \"{}\" is in a manifest, but does not exist",
                    self.url(key)
                );
                Error::new(SqlState::UNDEFINED_FILE, message)
                    .with_hint("Restore the object, or take it out of the manifest.")
            }
            (
                Some(Entry {
                    kind: Kind::Barred(obstacle),
                    ..
                }),
                _,
            ) => obstacle.report("read", &self.url(key)),
            (Some(found), Some(size)) if found.known_size().is_some_and(|own| own != size) => {
                Error::bad_file(format!(
                    "object \"{}\" has {} bytes, but its manifest says {size}",
                    self.url(key),
                    found.size
                ))
                .with_hint("It was changed since, or an export that replaces it has not finished.")
            }
            _ => return Ok(()),
        };
        Err(error.with_context(format!("manifest \"{}\"", self.manifest.url)))
    }
}
