//! A table's objects: listed once, spooled, and chosen from anew in each pass.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bucket_engine::definition::TableDefinition;
use bucket_engine::store::{Bucket, Entry, KEYS_PER_PAGE, Listing, Object, Store};

use super::{Watcher, folders};
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::error::{OrRaise, notify};

/// The listing runs ahead of the reading, so that the total size is known early, but in steps
/// that keep neither rows nor interrupts waiting.
const OBJECTS_PER_POLL: usize = 256;

pub struct Objects {
    store: Store,
    table: Arc<TableDefinition>,
    key_prefix: String,
    listing: Progress,
    /// For each location that has given an object.
    buckets: Vec<Option<Bucket>>,
    listed: Spool,
    listed_count: usize,
    skipped: u64,
    pass: Choice,
}

enum Progress {
    NotBegun,
    Running(Box<Listing>),
    Ended,
}

/// What one pass has chosen so far.
#[derive(Default)]
struct Choice {
    considered: Cursor,
    wanted: Spool,
    wanted_bytes: u64,
    given: Cursor,
}

impl Objects {
    pub fn new(store: Store, table: Arc<TableDefinition>) -> Self {
        Self {
            buckets: vec![None; table.locations.len()],
            store,
            table,
            key_prefix: String::new(),
            listing: Progress::NotBegun,
            listed: Spool::default(),
            listed_count: 0,
            skipped: 0,
            pass: Choice::default(),
        }
    }

    pub fn narrow(&mut self, key_prefix: &str) {
        key_prefix.clone_into(&mut self.key_prefix);
    }

    pub fn replace(&mut self, objects: impl Iterator<Item = (usize, Entry, String)>) {
        for (location, entry, url) in objects {
            let open = || {
                self.store
                    .bucket(&self.table.locations[location].bucket)
                    .or_raise()
            };
            let object = self.buckets[location]
                .get_or_insert_with(open)
                .object(entry);
            self.remember(&Object {
                url,
                location,
                ..object
            });
        }
        self.listing = Progress::Ended;
    }

    pub fn rewind(&mut self) {
        self.pass = Choice::default();
    }

    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    pub fn wanted_bytes(&self) -> u64 {
        self.pass.wanted_bytes
    }

    /// Puts more objects before the watcher. Ready when it has seen them all.
    pub fn poll_listing(&mut self, cx: &mut Context<'_>, watcher: &mut dyn Watcher) -> Poll<()> {
        for _ in 0..OBJECTS_PER_POLL {
            let Some(record) = self.listed.next(&mut self.pass.considered) else {
                match ready!(self.poll_store(cx)) {
                    Some(object) => {
                        self.remember(&object);
                        if self.listed_count == KEYS_PER_PAGE {
                            self.skip_folders(&object, watcher);
                        }
                    }
                    None => return Poll::Ready(()),
                }
                continue;
            };
            let (_, object) = recall(&self.buckets, &record).expect("a spooled object is whole");
            if watcher.wants(&object) {
                self.pass.wanted.push(&record);
                self.pass.wanted_bytes += object.size;
            } else {
                self.skipped += 1;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The next object to read, with its place in the listing. `None` if none is known yet.
    pub fn next_wanted(&mut self) -> Option<(usize, Object)> {
        let record = self.pass.wanted.next(&mut self.pass.given)?;
        Some(recall(&self.buckets, &record).expect("a spooled object is whole"))
    }

    fn poll_store(&mut self, cx: &mut Context<'_>) -> Poll<Option<Object>> {
        if let Progress::NotBegun = self.listing {
            self.listing = Progress::Running(
                Listing::within(&self.store, &self.table, &self.key_prefix)
                    .or_raise()
                    .into(),
            );
        }
        let Progress::Running(listing) = &mut self.listing else {
            return Poll::Ready(None);
        };
        let next = ready!(listing.poll_next(cx)).transpose().or_raise();
        if next.is_none() {
            listing.warnings().iter().for_each(notify);
            self.listing = Progress::Ended;
        }
        Poll::Ready(next)
    }

    /// A listing that goes beyond its first page is worth the requests that narrow it.
    fn skip_folders(&mut self, last: &Object, watcher: &mut dyn Watcher) {
        let ([location], Progress::Running(listing)) =
            (&self.table.locations[..], &mut self.listing)
        else {
            return;
        };

        let root = std::cmp::max_by_key(&location.prefix, &self.key_prefix, |prefix| prefix.len());
        if let Some(prefixes) = folders::wanted_prefixes(&last.bucket, root, watcher) {
            let mut cursor = Cursor::default();
            let records = std::iter::from_fn(|| self.listed.next(&mut cursor));
            let given = records.filter_map(|record| Some(recall(&self.buckets, &record)?.1.key));
            listing.continue_within(given.collect(), prefixes);
        }
    }

    fn remember(&mut self, object: &Object) {
        self.buckets[object.location].get_or_insert_with(|| object.bucket.clone());
        let mut record = Record::default();
        record
            .number(self.listed_count as u64)
            .number(object.location as u64);
        record
            .bytes(&object.key)
            .bytes(&object.url)
            .number(object.size);
        record
            .bytes(&object.etag)
            .number(object.last_modified as u64);
        self.listed.push(&record.0);
        self.listed_count += 1;
    }
}

fn recall(buckets: &[Option<Bucket>], record: &[u8]) -> Option<(usize, Object)> {
    let mut fields = Fields(record);
    let (number, location) = (fields.number()? as usize, fields.number()? as usize);
    let object = Object {
        bucket: buckets[location].clone()?,
        key: fields.text()?.to_owned(),
        url: fields.text()?.to_owned(),
        size: fields.number()?,
        etag: fields.text()?.to_owned(),
        last_modified: fields.number()? as i64,
        location,
    };
    Some((number, object))
}
