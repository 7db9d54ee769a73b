//! Finds a version's files. The newest action on a file counts, so only the commits' files are
//! remembered, and a checkpoint of any size streams through.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use ahash::RandomState;

use super::actions::{self, Actions, Add, DeletionVector};
use super::log::{FOLDER, LogFiles, Segment};
use crate::Result;
use crate::format::lake::damaged;
use crate::format::lake::fetch::{Fetching, Queue};
use crate::format::lake::reach::Reach;

const KINDS: &[&str] = &["add", "sidecar"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Commit,
    Checkpoint,
    Sidecar,
}

pub struct Replay {
    reach: Arc<Reach>,
    fetching: Fetching,
    commits: LogFiles,
    /// Its parts, and the sidecars that they name.
    checkpoint: Queue<Stage>,
    stage: Stage,
    current: Option<Actions>,
    /// Hashes of the paths that were added, and of the paths and deletion vectors that were removed.
    settled: HashSet<u128, RandomState>,
    /// By the current commit, whose own additions stand.
    removed: Vec<u128>,
    hashers: [RandomState; 2],
}

impl Replay {
    pub fn new(reach: Arc<Reach>, segment: &Segment, fetching: &Fetching) -> Self {
        let parts = segment
            .checkpoint
            .iter()
            .map(|part| (part.clone(), actions::access(part), Stage::Checkpoint));
        Self {
            reach,
            fetching: fetching.clone(),
            commits: segment.read_commits(KINDS, fetching),
            checkpoint: fetching.queue(parts),
            stage: Stage::Commit,
            current: None,
            settled: HashSet::default(),
            removed: Vec::new(),
            hashers: [RandomState::new(), RandomState::new()],
        }
    }

    pub fn next_file(&mut self) -> Result<Option<Add>> {
        loop {
            self.fetching.watch.check()?;
            let next = self
                .current
                .as_mut()
                .map(Actions::next_action)
                .transpose()?;
            let Some(action) = next.flatten() else {
                if self.open_next()? {
                    continue;
                }
                return Ok(None);
            };
            if let Some(remove) = action.remove.filter(|_| self.stage == Stage::Commit) {
                let [_, logical] = self.hashes(&remove.path, remove.deletion_vector.as_ref())?;
                self.removed.push(logical);
            }
            if let Some(sidecar) = action.sidecar {
                let [hash, _] = self.hashes(&format!("{FOLDER}{}", sidecar.path), None)?;
                if self.stage != Stage::Checkpoint || !self.settled.insert(hash) {
                    return Err(damaged("a sidecar is named twice, or not by a checkpoint"));
                }
                let url = actions::url(&self.reach, &format!("{FOLDER}_sidecars/"), &sidecar.path)?;
                let object = self
                    .reach
                    .named(&url, sidecar.size_in_bytes, &self.fetching.watch)?;
                let access = actions::access(&object);
                self.checkpoint.push(object, access, Stage::Sidecar);
            }
            if let Some(add) = action.add
                && self.is_current(&add)?
            {
                return Ok(Some(add));
            }
        }
    }

    fn open_next(&mut self) -> Result<bool> {
        self.settled.extend(mem::take(&mut self.removed));
        self.current = None;
        self.current = self.commits.next().transpose()?;
        if self.current.is_none()
            && let Some((source, stage)) = self.checkpoint.next()
        {
            (self.current, self.stage) = (Some(Actions::open(source, KINDS)?), stage);
        }
        Ok(self.current.is_some())
    }

    fn is_current(&mut self, add: &Add) -> Result<bool> {
        let [physical, logical] = self.hashes(&add.path, add.deletion_vector.as_ref())?;
        let is_settled = self.settled.contains(&physical) || self.settled.contains(&logical);
        if self.stage == Stage::Commit {
            self.settled.insert(physical);
        }
        Ok(!is_settled)
    }

    /// Of the file, and of the file with this deletion vector.
    fn hashes(&self, path: &str, vector: Option<&DeletionVector>) -> Result<[u128; 2]> {
        let url = actions::url(&self.reach, "", path)?;
        // Writers spell one store in several ways, such as s3 and s3a.
        let file = url.split_once("://").map_or(&*url, |(_, rest)| rest);
        let vector = vector.map(|it| (&it.storage_type, &it.path_or_inline_dv, it.offset));
        Ok([None, Some(vector)].map(|vector| {
            let [high, low] = self
                .hashers
                .each_ref()
                .map(|hasher| hasher.hash_one((file, vector)));
            u128::from(high) << 64 | u128::from(low)
        }))
    }
}
