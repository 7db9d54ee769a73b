//! The objects in folders that a marker, such as `_SUCCESS`, declares complete.
//!
//! ```text
//! find markers ─► list objects ─► find markers again
//! ```
//!
//! A marker vouches only for a listing that it was there before and after: a job may finish, or
//! begin to rewrite its folder, in between.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};

use super::prefix::Prefixes;
use super::{FileSet, Narrowing, Pace, Tally, folder_of, folders_of};
use crate::definition::TableDefinition;
use crate::store::{Account, Bucket, Entry, Kind, Object};
use crate::{Error, Notice, Result, SqlState};

const REQUESTS_AT_ONCE: usize = 16;

/// The number of a bucket, and a folder or prefix in it.
type Place = (usize, String);

pub struct Marked {
    objects: Prefixes,
    marker: String,
    buckets: Vec<Bucket>,
    /// Each location's.
    prefixes: Vec<Place>,
    is_exact: bool,
    allow_empty: bool,
    /// By their folders. Absent until the first poll.
    markers: Option<HashMap<Place, Entry>>,
    relied_on: HashSet<Place>,
    unmarked: Tally,
    pace: Pace,
}

impl Marked {
    pub fn new(
        account: &Account,
        table: &TableDefinition,
        narrowing: Narrowing,
        marker: &str,
    ) -> Result<Self> {
        let (mut buckets, mut prefixes) = (Vec::new(), Vec::new());
        for location in &table.locations {
            let bucket = account.bucket(&location.bucket)?;
            let known = buckets.iter().position(|known| *known == bucket);
            prefixes.push((known.unwrap_or(buckets.len()), location.prefix.clone()));
            buckets.extend(known.is_none().then_some(bucket));
        }
        Ok(Self {
            objects: Prefixes::new(account, table, narrowing)?,
            marker: marker.to_owned(),
            buckets,
            prefixes,
            is_exact: table.selection.exact,
            allow_empty: table.selection.allow_empty,
            markers: None,
            relied_on: HashSet::new(),
            unmarked: Tally::default(),
            pace: Pace::default(),
        })
    }

    async fn find_markers(&mut self) -> Result<HashMap<Place, Entry>> {
        let mut markers = self.find_above().await?;
        for (bucket, prefix) in self.prefixes.iter().filter(|_| !self.is_exact) {
            if marked_folder(&markers, *bucket, prefix).is_some() {
                continue;
            }
            let mut pages = self.buckets[*bucket].list(prefix);
            while let Some(entry) = pages.try_next().await? {
                self.pace.step(1).await;
                if self.is_marker(&entry.key) {
                    markers.insert((*bucket, folder_of(&entry.key).to_owned()), entry);
                }
            }
        }
        markers.retain(|_, marker| !matches!(marker.kind, Kind::Barred(_)));
        Ok(markers)
    }

    /// In the folders that the locations spell out. One that may not be looked into has none.
    async fn find_above(&self) -> Result<HashMap<Place, Entry>> {
        let above = (self.prefixes.iter()).flat_map(|(bucket, prefix)| {
            folders_of(prefix).map(|folder| (*bucket, folder.to_owned()))
        });
        let look_ups =
            stream::iter(BTreeSet::from_iter(above)).map(|(bucket, folder)| async move {
                let found = self.buckets[bucket]
                    .head(&format!("{folder}{}", self.marker))
                    .await;
                ((bucket, folder), found)
            });
        let (mut look_ups, mut markers) =
            (look_ups.buffer_unordered(REQUESTS_AT_ONCE), HashMap::new());
        while let Some((place, found)) = look_ups.next().await {
            match found {
                Err(error) if error.sqlstate == SqlState::INSUFFICIENT_PRIVILEGE => {}
                found => markers.extend(found?.map(|entry| (place, entry))),
            }
        }
        Ok(markers)
    }

    fn is_marker(&self, key: &str) -> bool {
        key[folder_of(key).len()..] == self.marker
    }

    async fn confirm(&mut self, before: &HashMap<Place, Entry>) -> Result<()> {
        if before.is_empty() && !self.allow_empty {
            let message = format!(
                "no folder of the location has the marker \"{}\"",
                self.marker
            );
            return Err(Error::new(SqlState::UNDEFINED_FILE, message).with_hint(
                "Its writer may not have finished. With allow_empty 'true', that is zero rows.",
            ));
        }
        if self.relied_on.is_empty() {
            return Ok(());
        }
        let after = self.find_markers().await?;
        match (self.relied_on.iter()).find(|place| before.get(place) != after.get(place)) {
            Some(place) => {
                let url = self.buckets[place.0].url(&before[place].key);
                let message = format!("marker \"{url}\" changed while its folder was being listed");
                Err(Error::new(SqlState::SERIALIZATION_FAILURE, message)
                    .with_hint("Run the statement again."))
            }
            None => Ok(()),
        }
    }
}

/// The outermost folder on the way to `key` that has a marker.
fn marked_folder(markers: &HashMap<Place, Entry>, bucket: usize, key: &str) -> Option<Place> {
    let mut places = folders_of(key).map(|folder| (bucket, folder.to_owned()));
    places.find(|place| markers.contains_key(place))
}

#[async_trait(?Send)]
impl FileSet for Marked {
    async fn next(&mut self) -> Result<Option<Object>> {
        let markers = match self.markers.take() {
            Some(markers) => markers,
            None => self.find_markers().await?,
        };
        while let Some(object) = self.objects.next().await? {
            match marked_folder(&markers, self.prefixes[object.location].0, &object.key) {
                _ if self.is_marker(&object.key) => {}
                Some(place) => {
                    self.relied_on.insert(place);
                    self.markers = Some(markers);
                    return Ok(Some(object));
                }
                None => self.unmarked.add(|| object.url),
            }
        }
        self.confirm(&markers).await.map(|()| None)
    }

    fn notices(&self) -> Vec<Notice> {
        let unmarked = (self.unmarked).notice(&format!(
            "with no marker \"{}\" beside or above",
            self.marker
        ));
        self.objects.notices().into_iter().chain(unmarked).collect()
    }
}
