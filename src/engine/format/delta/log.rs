//! The files of `_delta_log`, and which of them make up one version.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io::{Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::actions::{self, Actions};
use crate::format::lake::fetch::Fetching;
use crate::format::lake::reach::{Reach, not_empty};
use crate::format::lake::{Context, damaged};
use crate::store::source::Access;
use crate::store::{Entry, Object, Pages};
use crate::{Error, Result, SqlState};

pub const FOLDER: &str = "_delta_log/";
const HINT: &str = "_last_checkpoint";
const VERSION_DIGITS: usize = 20;
/// Commits are read twice, first for the schema. Up to this size they are fetched once.
const MOST_BYTES_KEPT: u64 = 16 << 20;
const MAX_HINT_BYTES: usize = 1 << 20;

pub fn is_at(context: &Context) -> Result<bool> {
    let reach = Reach::of_location(context)?;
    let first = reach
        .root
        .bucket
        .probe(&format!("{}{FOLDER}0", reach.folder()));
    Ok(!context.fetching.watch.wait(first)?.is_empty())
}

pub struct Listing {
    reach: Arc<Reach>,
    pub commits: BTreeMap<i64, Entry>,
    /// By version and number of parts, and then by part. There may be several of one version.
    checkpoints: BTreeMap<(i64, usize), BTreeMap<usize, Entry>>,
    last_checkpoint: Option<Entry>,
}

#[derive(Deserialize)]
struct LastCheckpoint {
    version: i64,
}

/// It is only a hint, so one that is damaged or just being replaced is passed over.
fn hinted_version(hint: &Object, fetching: &Fetching) -> Option<i64> {
    let content = fetching.watch.wait(hint.get_start(MAX_HINT_BYTES)).ok()?;
    Some(
        serde_json::from_slice::<LastCheckpoint>(&content)
            .ok()?
            .version
            .max(0),
    )
}

impl Listing {
    pub fn whole(reach: &Arc<Reach>, fetching: &Fetching) -> Result<Self> {
        let mut listing = Self::new(reach);
        listing.add_all(listing.list(""), fetching)?;
        listing.found()
    }

    /// Enough for the latest version. A long log is listed from its last checkpoint on.
    pub fn recent(reach: &Arc<Reach>, fetching: &Fetching) -> Result<Self> {
        let mut listing = Self::new(reach);
        let mut pages = listing.list("");
        listing.add_page(&mut pages, fetching)?;
        let hint = match pages.is_spent() {
            true => listing
                .last_checkpoint
                .clone()
                .map(|entry| reach.own(entry))
                .transpose()?,
            false => reach.find(&(listing.folder() + HINT), &fetching.watch)?,
        };
        let hinted = hint.and_then(|hint| hinted_version(&hint, fetching));
        if !pages.is_spent()
            && let Some(version) = hinted
            && let Some(recent) = Self::from_version(reach, version, fetching)?
        {
            listing = recent;
        } else {
            listing.add_all(pages, fetching)?;
        }
        if Some(listing.latest()) >= hinted {
            return listing.found();
        }
        // The hint may be newer than the listing.
        let listing = Self::whole(reach, fetching)?;
        match hinted.filter(|version| *version > listing.latest()) {
            Some(version) => Err(damaged(format!(
                "its log ends at version {}, but had a checkpoint at {version}",
                listing.latest()
            ))),
            None => Ok(listing),
        }
    }

    /// A thousand versions at a time. `None` if that finds no checkpoint, or the log goes on after a gap.
    fn from_version(reach: &Arc<Reach>, version: i64, fetching: &Fetching) -> Result<Option<Self>> {
        let spell = |thousands: i64| format!("{thousands:0digits$}", digits = VERSION_DIGITS - 3);
        let (mut listing, mut thousands) = (Self::new(reach), version / 1000);
        while listing.add_all(listing.list(&spell(thousands)), fetching)? {
            thousands += 1;
        }
        // Every later version of up to one more digit starts in one of these ways.
        let empty = spell(thousands);
        let places = empty.trim_start_matches('0').len() + 1;
        let later = (empty.char_indices().rev().take(places))
            .flat_map(|(at, digit)| (digit..='9').skip(1).map(move |later| (at, later)));
        let probe = |(at, digit)| {
            reach
                .root
                .bucket
                .probe(&format!("{}{}{digit}", listing.folder(), &empty[..at]))
        };
        for probe in Vec::from_iter(later.map(probe)) {
            if !fetching.watch.wait(probe)?.is_empty() {
                return Ok(None);
            }
        }
        Ok(listing.checkpoint(i64::MAX).is_some().then_some(listing))
    }

    fn new(reach: &Arc<Reach>) -> Self {
        Self {
            reach: reach.clone(),
            commits: BTreeMap::new(),
            checkpoints: BTreeMap::new(),
            last_checkpoint: None,
        }
    }

    fn folder(&self) -> String {
        self.reach.folder() + FOLDER
    }

    fn list(&self, start: &str) -> Pages {
        self.reach.root.bucket.list(&(self.folder() + start))
    }

    /// False if there was no key.
    fn add_all(&mut self, mut pages: Pages, fetching: &Fetching) -> Result<bool> {
        let mut has_keys = false;
        while !pages.is_spent() {
            has_keys |= self.add_page(&mut pages, fetching)?;
        }
        Ok(has_keys)
    }

    fn add_page(&mut self, pages: &mut Pages, fetching: &Fetching) -> Result<bool> {
        let entries = fetching.watch.wait(poll_fn(|cx| pages.poll_page(cx)))?;
        let (has_keys, folder) = (!entries.is_empty(), self.folder());
        for entry in entries {
            match entry.key.strip_prefix(&folder).and_then(parse_name) {
                Some((version, None)) => drop(self.commits.insert(version, entry)),
                // A writer that fails can leave an empty checkpoint.
                Some((version, Some((part, parts)))) if !entry.is_empty() => {
                    self.checkpoints
                        .entry((version, parts))
                        .or_default()
                        .insert(part, entry);
                }
                _ if entry.key.strip_prefix(&folder) == Some(HINT) => {
                    self.last_checkpoint = Some(entry)
                }
                _ => {}
            }
        }
        Ok(has_keys)
    }

    fn found(self) -> Result<Self> {
        if self.latest() >= 0 {
            return Ok(self);
        }
        let message = format!(
            "there is no Delta table at \"{}\"",
            self.reach.url(&self.reach.folder())
        );
        Err(Error::new(SqlState::UNDEFINED_FILE, message)
            .with_hint("The location must be the folder that holds _delta_log."))
    }

    pub fn latest(&self) -> i64 {
        let of_checkpoint = self
            .checkpoints
            .last_key_value()
            .map(|((version, _), _)| *version);
        (self.commits.last_key_value().map(|(version, _)| *version))
            .max(of_checkpoint)
            .unwrap_or(-1)
    }

    /// The newest up to `version` that has all its parts.
    fn checkpoint(&self, version: i64) -> Option<(i64, &BTreeMap<usize, Entry>)> {
        let mut earlier = self.checkpoints.range(..=(version, usize::MAX));
        let ((version, _), parts) = earlier.rfind(|((_, count), parts)| parts.len() == *count)?;
        Some((*version, parts))
    }

    pub fn object(&self, entry: &Entry) -> Result<Object> {
        self.reach.own(entry.clone()).and_then(not_empty)
    }

    pub fn segment(&self, version: i64, fetching: &Fetching) -> Result<Segment> {
        let table = self.reach.url(&self.reach.folder());
        if !(0..=self.latest()).contains(&version) {
            let message = format!("the Delta table at \"{table}\" has no version {version}");
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
                .with_detail(format!("Its latest is {}.", self.latest())));
        }
        let checkpoint = self.checkpoint(version);
        let commit = |number: i64| {
            match self.commits.get(&number) {
            Some(entry) => self.object(entry),
            None if version < self.latest() && self.commits.range(..number).next().is_none() => {
                let message = format!("the log of the Delta table at \"{table}\" no longer reaches back to version {version}");
                Err(Error::new(SqlState::UNDEFINED_FILE, message))
            }
            None => Err(damaged(format!("its log has a gap at version {number}"))
                .with_detail(format!("\"{table}{FOLDER}{number:020}.json\" is missing, and no later checkpoint replaces it."))),
        }
        };
        let first = checkpoint.map_or(0, |(own, _)| own + 1);
        let parts = checkpoint.into_iter().flat_map(|(_, parts)| parts.values());
        let mut segment = Segment {
            commits: (first..=version).rev().map(commit).collect::<Result<_>>()?,
            checkpoint: parts
                .map(|entry| self.object(entry))
                .collect::<Result<_>>()?,
            contents: None,
        };
        if segment
            .commits
            .iter()
            .map(|commit| commit.size)
            .sum::<u64>()
            <= MOST_BYTES_KEPT
        {
            segment.keep_commits(fetching)?;
        }
        Ok(segment)
    }
}

/// The version of a commit, or that of a checkpoint with its part and its number of parts.
fn parse_name(name: &str) -> Option<(i64, Option<(usize, usize)>)> {
    let parts = Vec::from_iter(name.split('.'));
    let is_version = |digits: &&&str| {
        digits.len() == VERSION_DIGITS && digits.bytes().all(|it| it.is_ascii_digit())
    };
    let version = parts
        .first()
        .filter(is_version)?
        .parse()
        .ok()
        .filter(|it| *it < i64::MAX)?;
    let place = match parts[1..] {
        ["json"] => None,
        ["checkpoint", "parquet"] => Some((1, 1)),
        ["checkpoint", uuid, "json" | "parquet"] if uuid.len() == 36 => Some((1, 1)),
        ["checkpoint", part, count, "parquet"] => {
            let (part, count) = (part.parse().ok()?, count.parse().ok()?);
            Some((1..=count).contains(&part).then_some((part, count))?)
        }
        _ => return None,
    };
    Some((version, place))
}

/// All that it takes to know one version.
pub struct Segment {
    /// Newest first.
    commits: Vec<Object>,
    pub checkpoint: Vec<Object>,
    contents: Option<Vec<Bytes>>,
}

pub type LogFiles = Box<dyn Iterator<Item = Result<Actions>> + Send>;

impl Segment {
    pub fn newest(&self) -> &Object {
        self.commits.first().unwrap_or_else(|| &self.checkpoint[0])
    }

    fn keep_commits(&mut self, fetching: &Fetching) -> Result<()> {
        let queue = fetching.queue(
            self.commits
                .iter()
                .map(|it| (it.clone(), Access::Sequential, ())),
        );
        let contents = queue.map(|(mut source, ())| {
            let mut content = Vec::new();
            source.read_to_end(&mut content)?;
            Ok(Bytes::from(content))
        });
        self.contents = Some(contents.collect::<Result<_>>()?);
        Ok(())
    }

    pub fn read_commits(&self, kinds: &'static [&'static str], fetching: &Fetching) -> LogFiles {
        let Some(contents) = self.contents.clone() else {
            return read(&self.commits, kinds, fetching);
        };
        let open = move |(object, content)| {
            Ok(Actions::of_lines(
                &object,
                Box::new(Cursor::new(content)),
                kinds,
            ))
        };
        Box::new(self.commits.clone().into_iter().zip(contents).map(open))
    }
}

pub fn read(objects: &[Object], kinds: &'static [&'static str], fetching: &Fetching) -> LogFiles {
    let queue = fetching.queue(
        objects
            .iter()
            .map(|it| (it.clone(), actions::access(it), ())),
    );
    Box::new(queue.map(move |(source, ())| Actions::open(source, kinds)))
}
