//! The objects that manifests list: those in a location's folders, or the location itself.
//!
//! ```text
//! find manifests ─► read, newest first ─► filters ─► find the objects ─► check all ─► yield
//! ```
//!
//! An export publishes its manifest last, and an overwrite deletes only after that. So the manifests
//! of any moment list whole exports, and a check that fails as they change is made again.

mod roster;
#[cfg(test)]
mod tests;

use async_trait::async_trait;

use self::roster::Roster;
use super::manifest_document::is_manifest;
use super::places::{Places, Root};
use super::prefix::{Prefixes, Selector, is_in_shard};
use super::{FileSet, Narrowing, Pace, Tally, folder_of, is_hidden};
use crate::definition::{Selection, SetKind, TableDefinition};
use crate::store::{Account, Kind, Object};
use crate::{Error, Notice, Result, SqlState};

const MOST_ATTEMPTS: usize = 5;

/// Holds all of its entries in memory, as any manifest may have the last word on any of them.
pub struct Manifested {
    account: Account,
    table: TableDefinition,
    places: Places,
    /// Each location's.
    filters: Vec<Selector>,
    objects: Option<Box<dyn Iterator<Item = Object>>>,
    notices: Vec<Notice>,
}

impl Manifested {
    pub fn new(account: &Account, table: &TableDefinition) -> Result<Self> {
        Ok(Self {
            account: account.clone(),
            table: table.clone(),
            places: Places::new(account, &table.locations, "a manifest")?,
            filters: (table.locations.iter())
                .map(|it| Selector::new(it, &table.selection))
                .collect(),
            objects: None,
            notices: Vec::new(),
        })
    }

    fn is_in_folders(&self) -> bool {
        self.table.selection.set == SetKind::Manifests
    }

    async fn settle(&mut self) -> Result<Roster> {
        let of_change = [
            SqlState::SERIALIZATION_FAILURE,
            SqlState::UNDEFINED_FILE,
            SqlState::BAD_COPY_FILE_FORMAT,
        ];
        let mut manifests = self.find_manifests().await?;
        for _ in 0..MOST_ATTEMPTS {
            let outcome = self.resolve(manifests.clone()).await;
            // A listing of many pages may pass an overwrite's manifest, and then miss the older ones.
            let is_in_doubt = match &outcome {
                Ok(_) => manifests.is_empty(),
                Err(error) => of_change.contains(&error.sqlstate),
            };
            if !is_in_doubt {
                return outcome;
            }
            let earlier = std::mem::replace(&mut manifests, self.find_manifests().await?);
            if (earlier.iter().map(|it| &it.entry)).eq(manifests.iter().map(|it| &it.entry)) {
                return outcome;
            }
        }
        let message = "the location's manifests kept changing while they were being read";
        Err(Error::new(SqlState::SERIALIZATION_FAILURE, message)
            .with_hint("Run the statement again."))
    }

    async fn find_manifests(&mut self) -> Result<Vec<Object>> {
        let mut manifests = Vec::new();
        if !self.is_in_folders() {
            let selection = Selection {
                exact: self.table.locations.iter().all(|it| it.glob.is_none()),
                include_hidden: true,
                allow_empty: self.table.selection.allow_empty,
                ignore_table_log: true,
                ..Selection::default()
            };
            let table = TableDefinition {
                selection,
                ..self.table.clone()
            };
            let mut named = Prefixes::new(&self.account, &table, Narrowing::default())?;
            while let Some(manifest) = named.next().await? {
                manifests.push(manifest);
            }
            self.notices = named.notices();
            return Ok(manifests);
        }
        self.notices.clear();
        let mut pace = Pace::default();
        for (location, (root, prefix)) in self.places.own.iter().enumerate() {
            let mut pages = root.bucket.list(prefix);
            while let Some(entry) = pages.try_next().await? {
                pace.step(1).await;
                // A folder that cannot be listed may hold one.
                let (key, folder) = (&entry.key, folder_of(&entry.key));
                if !(is_manifest(key) || key == folder) || is_hidden(prefix, folder) {
                    continue;
                }
                let url = format!("{}{key}", root.url);
                match entry.kind {
                    Kind::Barred(obstacle) => return Err(obstacle.report("read", &url)),
                    _ if key == folder => {}
                    _ => manifests.push(Object {
                        url,
                        location,
                        ..root.bucket.object(entry)
                    }),
                }
            }
        }
        Ok(manifests)
    }

    async fn resolve(&mut self, manifests: Vec<Object>) -> Result<Roster> {
        if self.is_in_folders() && !self.table.selection.allow_empty {
            self.require_manifests(&manifests)?;
        }
        let mut roster = Roster::read(&mut self.places, manifests).await?;
        self.filter(&mut roster).await?;
        if self.is_in_folders() {
            let unlisted = self.survey(&mut roster).await?;
            self.notices.extend(unlisted.notice("that no manifest lists").map(|notice| {
                notice.with_hint("An export may be committing, or have failed in its commit, or have had no manifest.")
            }));
        }
        let missing = roster.verify().await?;
        self.notices.extend(
            missing
                .notice("that a manifest lists as not mandatory")
                .map(|notice| notice.with_hint("No such object exists.")),
        );
        Ok(roster)
    }

    /// A typing error in one location of several would otherwise lose rows in silence.
    fn require_manifests(&mut self, manifests: &[Object]) -> Result<()> {
        let mut has_some = vec![false; self.places.own.len()];
        manifests.iter().for_each(|it| has_some[it.location] = true);
        for ((root, prefix), _) in self.places.own.iter().zip(has_some).filter(|(_, has)| !has) {
            let message = format!("location \"{}{prefix}\" has no manifest", root.url);
            let error = Error::new(SqlState::UNDEFINED_FILE, message).with_hint(
                "An export writes one if its table has manifest 'true'. If there is sometimes none, set allow_empty 'true'.",
            );
            match manifests.is_empty() {
                true => return Err(error),
                false => self.notices.push(error.into_warning()),
            }
        }
        Ok(())
    }

    async fn filter(&self, roster: &mut Roster) -> Result<()> {
        let (selection, mut listed, mut admitted) = (&self.table.selection, 0, 0);
        let wants = |root: &Root, key: &str, location: usize| {
            let admits = self.filters[location].admits(key);
            (listed, admitted) = (listed + 1, admitted + usize::from(admits));
            admits
                && (selection.shard).is_none_or(|shard| is_in_shard(shard, root.bucket.name(), key))
        };
        roster.choose(self.filters[0].passes(), wants).await;
        if listed > 0 && admitted == 0 && !selection.allow_empty {
            let message =
                "path_filter or file_filter excludes every object that the manifests list";
            return Err(
                Error::new(SqlState::UNDEFINED_FILE, message).with_hint("Check those options.")
            );
        }
        Ok(())
    }

    /// Lists the folders again, now that all the manifests' objects must be there. Counts the others.
    async fn survey(&self, roster: &mut Roster) -> Result<Tally> {
        let (mut unlisted, mut pace) = (Tally::default(), Pace::default());
        for ((root, prefix), filters) in self.places.own.iter().zip(&self.filters) {
            let mut pages = root.bucket.list(prefix);
            while let Some(entry) = pages.try_next().await? {
                pace.step(filters.passes()).await;
                let key = &entry.key;
                if !(roster.meet(root, &entry)
                    || entry.is_folder_marker()
                    || is_hidden(prefix, key))
                    && filters.admits(key)
                {
                    unlisted.add(|| format!("{}{key}", root.url));
                }
            }
        }
        Ok(unlisted)
    }
}

#[async_trait(?Send)]
impl FileSet for Manifested {
    async fn next(&mut self) -> Result<Option<Object>> {
        if self.objects.is_none() {
            self.objects = Some(Box::new(self.settle().await?.into_objects()));
        }
        Ok(self.objects.as_mut().and_then(Iterator::next))
    }

    fn notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }
}
