//! The selected objects of one bucket: its prefixes, listed one after the other.

use std::collections::{HashSet, VecDeque};
use std::task::{Context, Poll, ready};

use super::findings::{Lookalikes, Reach, Sought};
use super::listing::give_way;
use super::selection::{Verdict, is_in_shard};
use super::table_logs::TableLogs;
use crate::Result;
use crate::definition::Selection;
use crate::files::common::PASSES_PER_TURN;
use crate::store::{Bucket, Entry, Kind, Object, Pages};

/// How many prefixes have their first page on the way.
const PREFIXES_AHEAD: usize = 8;

/// What the buckets of one listing have in common.
pub struct Shared {
    pub selection: Selection,
    pub sought: Vec<Sought>,
    pub lookalikes: Lookalikes,
    /// Made in this turn, which may span many objects.
    pub passes: usize,
}

pub struct BucketListing {
    pub bucket: Bucket,
    /// Indexes of what is sought in this bucket.
    pub sought: Vec<usize>,
    pub first: Option<Object>,
    waiting: VecDeque<String>,
    open: VecDeque<(String, Pages)>,
    /// What is left of the current page.
    entries: std::vec::IntoIter<Entry>,
    /// Keys that an earlier plan has given out.
    given: HashSet<String>,
    /// Absent if the table may read a logged table's files.
    logs: Option<TableLogs>,
}

impl BucketListing {
    pub fn new(bucket: Bucket, minds_logs: bool) -> Self {
        Self {
            bucket,
            sought: Vec::new(),
            first: None,
            waiting: VecDeque::new(),
            open: VecDeque::new(),
            entries: Vec::new().into_iter(),
            given: HashSet::new(),
            logs: minds_logs.then(TableLogs::default),
        }
    }

    /// Lists the keys that start with one of `prefixes`, or with `exact` are one, but for `given`.
    pub fn plan(&mut self, mut prefixes: Vec<String>, exact: bool, given: HashSet<String>) {
        prefixes.sort_unstable();
        prefixes.dedup_by(|later, earlier| {
            later == earlier || (!exact && later.starts_with(earlier.as_str()))
        });
        self.waiting = prefixes.into();
        self.open.clear();
        self.entries = Vec::new().into_iter();
        self.given = given;
    }

    /// Also takes this key, which no planned prefix covers, if it is an object's and not a folder's.
    pub fn look_for(&mut self, key: &str) {
        self.open
            .push_back((key.to_owned(), self.bucket.look_for(key)));
    }

    /// Looks for a table that the planned prefixes lie within.
    pub fn probe_for_logs(&mut self, exact: bool) {
        if let Some(logs) = &mut self.logs {
            self.waiting
                .iter()
                .for_each(|prefix| logs.probe_above(prefix, !exact));
        }
    }

    /// Ready when `first` holds the bucket's next object, or there is none.
    pub fn poll_first(&mut self, cx: &mut Context<'_>, shared: &mut Shared) -> Poll<Result<()>> {
        while self.first.is_none() {
            while self.open.len() < PREFIXES_AHEAD
                && let Some(prefix) = self.waiting.pop_front()
            {
                let pages = match shared.selection.exact {
                    true => self.bucket.look_up(&prefix),
                    false => self.bucket.list(&prefix),
                };
                self.open.push_back((prefix, pages));
            }
            if shared.passes >= PASSES_PER_TURN {
                return give_way(cx);
            }
            shared.passes += 1;
            let probes = (self.logs.as_mut()).map_or(Poll::Ready(Ok(())), |logs| {
                logs.poll_probes(cx, &self.bucket)
            })?;
            if self.entries.len() == 0 {
                if !ready!(self.poll_page(cx))? {
                    break;
                }
            } else {
                ready!(probes);
                let entry = self.entries.next().expect("the page is not used up");
                self.first = self.select(entry, shared)?;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// False if all prefixes have been listed.
    fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        let Some((prefix, pages)) = self.open.front_mut() else {
            return Poll::Ready(Ok(false));
        };
        let page = ready!(pages.poll_page(cx))?;
        if let Some(logs) = &mut self.logs {
            logs.note_listed(&page, &self.bucket)?;
            if !pages.is_spent() && self.given.is_empty() {
                logs.probe_at(prefix);
            }
        }
        self.open.pop_front_if(|(_, pages)| pages.is_spent());
        self.entries = page.into_iter();
        Poll::Ready(Ok(true))
    }

    fn select(&mut self, entry: Entry, shared: &mut Shared) -> Result<Option<Object>> {
        if self.given.contains(&entry.key) {
            return Ok(None);
        }
        let (mut selecting, mut is_hidden) = (Vec::new(), false);
        for &index in &self.sought {
            let one = &mut shared.sought[index];
            shared.passes += one.selector.passes();
            match one.judge(&entry) {
                Verdict::Selected => selecting.push((index, one.reach(&entry))),
                Verdict::Hidden => is_hidden = true,
                Verdict::Filtered | Verdict::Unrelated => {}
            }
        }
        let Some(&(location, _)) = selecting.first() else {
            if is_hidden {
                shared.lookalikes.note_hidden(&entry.key);
            }
            return Ok(None);
        };
        let url = format!("{}{}", shared.sought[location].location.url_root, entry.key);
        let selects =
            |index: &usize, key| shared.sought[*index].selector.judge_key(key) == Verdict::Selected;
        match &entry.kind {
            Kind::Barred(obstacle) => {
                let hint = "A glob, path_filter or file_filter can leave it out.";
                return Err(obstacle.report("read", &url).with_hint(hint));
            }
            // The file is read under its own name.
            Kind::Alias(own) if self.sought.iter().any(|index| selects(index, own)) => {
                return Ok(None);
            }
            _ => {}
        }
        // A key that one location surely means is read, however another is meant.
        let is_meant = selecting
            .iter()
            .any(|(_, reach)| *reach != Some(Reach::OtherName));
        for (index, reach) in selecting {
            if let Some(reach) = reach.filter(|&reach| !(is_meant && reach == Reach::OtherName)) {
                shared.sought[index].note_reach(reach, &entry.key)?;
            }
        }
        shared.lookalikes.note_read(&entry.key);
        if let Some(logs) = &mut self.logs {
            logs.note_read(&entry.key, &self.bucket)?;
        }
        let is_ours = (shared.selection.shard)
            .is_none_or(|shard| is_in_shard(shard, self.bucket.name(), &entry.key));
        Ok(is_ours.then(|| Object {
            url,
            location,
            ..self.bucket.object(entry)
        }))
    }
}
