//! The objects that a table's locations select: each once, as a stream.
//!
//! Within a bucket, a prefix that starts with another is dropped. What is left does not overlap,
//! so listing one after the other gives every key once. Buckets are merged by key. The keys come in
//! order if the store lists them so, or has few enough to sort, but nothing here relies on that.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::task::{Context, Poll};

use super::findings::{Lookalikes, Sought, check_matched, unmatched_warnings};
use super::members::unpacks;
use super::one_bucket::{BucketListing, Shared};
use crate::definition::{Container, TableDefinition};
use crate::files::common::PASSES_PER_TURN;
use crate::store::{Account, Bucket, Object};
use crate::{Notice, Result};

pub struct Listing {
    shared: Shared,
    buckets: Vec<BucketListing>,
    /// Only keys that start with this are given out.
    narrowed_to: String,
    /// And those of archives in which such keys may lie.
    unpacks: bool,
    /// A narrowed listing that finds nothing must still learn whether the locations match at all.
    is_probing: bool,
}

impl Listing {
    /// Spares listing most of the objects whose keys do not start with `key_prefix`.
    pub fn new(account: &Account, table: &TableDefinition, key_prefix: &str) -> Result<Self> {
        // Whole objects are not a table's rows.
        let minds_logs =
            !table.selection.ignore_table_log && table.format.container != Container::Value;
        let (mut buckets, mut resolved) = (Vec::<BucketListing>::new(), HashMap::new());
        for (index, location) in table.locations.iter().enumerate() {
            let bucket = match resolved.entry(&location.bucket) {
                Entry::Occupied(known) => Bucket::clone(known.get()),
                Entry::Vacant(new) => new.insert(account.bucket(&location.bucket)?).clone(),
            };
            bucket.check_allowed(&location.prefix)?;
            let place = buckets
                .iter()
                .position(|known| known.bucket == bucket)
                .unwrap_or_else(|| {
                    buckets.push(BucketListing::new(bucket, minds_logs));
                    buckets.len() - 1
                });
            buckets[place].sought.push(index);
        }
        let sought =
            (table.locations.iter()).map(|location| Sought::new(location, &table.selection));
        let mut listing = Self {
            shared: Shared {
                selection: table.selection.clone(),
                sought: sought.collect(),
                lookalikes: Lookalikes::default(),
                passes: 0,
            },
            buckets,
            narrowed_to: harmless_start(key_prefix).to_owned(),
            unpacks: unpacks(table),
            is_probing: false,
        };
        listing.plan();
        Ok(listing)
    }

    /// Once the listing has ended: what it has passed over that the user may have meant.
    pub fn warnings(&self) -> Vec<Notice> {
        let is_whole = !self.is_probing && self.narrowed_to.is_empty();
        let unmatched = unmatched_warnings(&self.shared.sought)
            .filter(|_| is_whole && !self.shared.selection.allow_empty);
        unmatched.chain(self.shared.lookalikes.notice()).collect()
    }

    /// For a listing of one location that has given out the keys `given`: goes on with only the
    /// others that start with one of `prefixes`.
    pub fn continue_within(&mut self, given: HashSet<String>, prefixes: Vec<String>) {
        self.shared.lookalikes = Lookalikes::default();
        self.buckets[0].plan(prefixes, false, given);
    }

    fn plan(&mut self) {
        let (exact, narrow) = (self.shared.selection.exact, self.narrowed_to.as_str());
        for listing in &mut self.buckets {
            let prefixes = (listing.sought.iter())
                .map(|&index| self.shared.sought[index].location.prefix.as_str())
                .filter_map(|prefix| match prefix.starts_with(narrow) {
                    true => Some(prefix),
                    false => (!exact && narrow.starts_with(prefix)).then_some(narrow),
                });
            listing.plan(prefixes.map(str::to_owned).collect(), exact, HashSet::new());
            listing.probe_for_logs(exact);
            for (slash, _) in narrow.match_indices('/').filter(|_| self.unpacks) {
                let key = &narrow[..slash];
                let selects = |&index: &usize| {
                    let prefix = &self.shared.sought[index].location.prefix;
                    key == prefix || (!exact && key.starts_with(prefix))
                };
                if listing.sought.iter().any(selects) {
                    listing.look_for(key);
                }
            }
        }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Object>>> {
        if self.shared.passes >= PASSES_PER_TURN {
            self.shared.passes = 0;
            return give_way(cx);
        }
        let mut is_waiting = false;
        for listing in &mut self.buckets {
            is_waiting |= listing.poll_first(cx, &mut self.shared)?.is_pending();
        }
        let Shared {
            selection, sought, ..
        } = &self.shared;
        let has_matched = sought.iter().any(|one| one.has_matched);
        if self.is_probing && has_matched {
            return Poll::Ready(Ok(None));
        }
        if is_waiting {
            return Poll::Pending;
        }
        let firsts = self.buckets.iter_mut().map(|listing| &mut listing.first);
        let least = (firsts.filter(|first| first.is_some())).min_by(|a, b| {
            a.as_ref()
                .map(|it| &it.key)
                .cmp(&b.as_ref().map(|it| &it.key))
        });
        match least.and_then(Option::take) {
            Some(object) => Poll::Ready(Ok(Some(object))),
            None if !self.narrowed_to.is_empty() && !has_matched && !selection.allow_empty => {
                self.narrowed_to.clear();
                self.is_probing = true;
                self.plan();
                self.poll_next(cx)
            }
            None => Poll::Ready(
                check_matched(sought, selection, self.narrowed_to.is_empty()).map(|()| None),
            ),
        }
    }
}

/// A query may compare the key with any text, but stores refuse to list some prefixes.
fn harmless_start(prefix: &str) -> &str {
    const MAX_BYTES: usize = 255;
    let mut previous = '/';
    let is_risky = |&(at, character): &(usize, char)| {
        let starts_name = std::mem::replace(&mut previous, character) == '/';
        (starts_name && matches!(character, '/' | '.' | ' '))
            || character == '\\'
            || character.is_control()
            || at + character.len_utf8() > MAX_BYTES
    };
    prefix
        .char_indices()
        .find(is_risky)
        .map_or(prefix, |(at, _)| &prefix[..at])
}

pub fn give_way<T>(cx: &Context<'_>) -> Poll<T> {
    cx.waker().wake_by_ref();
    Poll::Pending
}
