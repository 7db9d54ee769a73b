//! Delta Lake tables, read from the protocol's specification.
//!
//! ```text
//! list _delta_log ─► a checkpoint and the commits after it ─► protocol and schema ─► replay, newest first
//! ```

mod actions;
mod head;
mod log;
mod replay;
mod schema;
mod statistics;
mod travel;

use std::sync::Arc;

use parking_lot::Mutex;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use self::actions::{Add, DeletionVector};
use self::head::Head;
use self::log::{Listing, Segment};
use self::replay::Replay;
use super::lake::fetch::{Fetching, Stored};
use super::lake::prune::{Known, Pruner};
use super::lake::reach::Reach;
use super::lake::read::{self, Constants, Facts, Shared, Snapshot};
use super::lake::schema::Schema;
use super::lake::{self, Context, Log, Objects, bitmap, damaged, unsupported};
use super::{Describer, Descriptor, KeptAs};
use crate::definition::{Container, Declares, Format, Travel};
use crate::store::Object;
use crate::{Result, SqlState};

pub static DELTA: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["delta"]],
        options: &[
            Format::ROW_OPTIONS,
            &["fill_missing_fields", "empty_as_null", "version", "as_of"],
        ],
        defaults: |_, _| {},
        check: lake::check,
        container: Container::Blocks(&[]),
        declares: Declares::NamesAndTypes,
        unit: "row",
    },
    magic: None,
    suffixes: &[],
    likely_suffixes: &[],
    files: |account, table, narrowing| lake::files(&LOG, account, table, narrowing),
    access: |_| read::ACCESS,
    open: read::open,
    kept_as: KeptAs::Other(&super::json::JSON),
    export: None,
    describer: Describer::Log(&LOG),
};

static LOG: Log = Log {
    is_at: log::is_at,
    schema: |context| {
        let (reach, segment) = segment(context)?;
        Ok(Head::read(&reach, &segment, &context.fetching)?.schema)
    },
    rows: count_rows,
    files,
    namespace: None,
};

/// For a file whose statistics do not count its rows.
const USUAL_ROW_BYTES: u64 = 50;
const LEAST_UNCOUNTED_ROWS: u64 = 1_000_000;
const MAX_COUNTS_KEPT: usize = 64;

/// The part of the log that gives the version which the table's options ask for.
fn segment(context: &Context) -> Result<(Arc<Reach>, Segment)> {
    let (reach, fetching) = (Arc::new(Reach::of_location(context)?), &context.fetching);
    let segment = match context.table.lake.travel {
        None => {
            let listing = Listing::recent(&reach, fetching)?;
            let [version, _] = context.pins.pin(reach.identity(), [listing.latest(), 0]);
            match listing.segment(version, fetching) {
                // A commit that raced the listing can look like a gap.
                Err(_) => Listing::whole(&reach, fetching)?.segment(version, fetching)?,
                Ok(segment) => segment,
            }
        }
        Some(Travel::Version(version)) => {
            Listing::whole(&reach, fetching)?.segment(version, fetching)?
        }
        Some(Travel::AsOf(instant)) => {
            let listing = Listing::whole(&reach, fetching)?;
            let version = travel::version_at(&reach, &listing, instant, fetching)?;
            let [version, _] = context
                .pins
                .pin(format!("{} at {instant}", reach.identity()), [version, 0]);
            listing.segment(version, fetching)?
        }
    };
    Ok((reach, segment))
}

/// It takes a replay of the log, so a backend remembers each version's.
fn count_rows(context: &Context) -> Result<u64> {
    static COUNTS: Mutex<Vec<(String, u64)>> = Mutex::new(Vec::new());
    let (reach, segment) = segment(context)?;
    let version = format!("{} {:?}", reach.identity(), segment.newest().entry);
    if let Some((_, rows)) = COUNTS.lock().iter().find(|(known, _)| *known == version) {
        return Ok(*rows);
    }
    let (mut replay, mut rows) = (Replay::new(reach, &segment, &context.fetching), 0_u64);
    while let Some(next) = replay.next_file().transpose() {
        let add = match next {
            // The planner has stopped waiting, and should not wait as long again.
            Err(error) if error.sqlstate == SqlState::QUERY_CANCELED => {
                rows = rows.max(LEAST_UNCOUNTED_ROWS);
                break;
            }
            next => next?,
        };
        let stored = statistics::row_count(&add)
            .unwrap_or(add.size.unwrap_or(0).unsigned_abs() / USUAL_ROW_BYTES);
        rows = rows.saturating_add(
            stored.saturating_sub(add.deletion_vector.map_or(0, |it| it.cardinality)),
        );
    }
    let mut counts = COUNTS.lock();
    if counts.len() == MAX_COUNTS_KEPT {
        counts.remove(0);
    }
    counts.push((version, rows));
    Ok(rows)
}

fn files(context: &Context) -> Result<Objects> {
    let (reach, segment) = segment(context)?;
    let head = Head::read(&reach, &segment, &context.fetching)?;
    let mut walk = Walk {
        pruner: Pruner::new(context, &head.schema)?,
        replay: Replay::new(reach.clone(), &segment, &context.fetching),
        snapshot: Arc::new(Box::new(Version {
            reach: reach.clone(),
            schema: head.schema.clone(),
        })),
        fetching: context.fetching.clone(),
        reach,
        head,
    };
    Ok(Box::new(std::iter::from_fn(move || {
        walk.next_object().transpose()
    })))
}

struct Walk {
    reach: Arc<Reach>,
    head: Head,
    replay: Replay,
    pruner: Pruner,
    snapshot: Shared,
    fetching: Fetching,
}

/// What the reader of one file is told.
#[derive(Serialize, Deserialize)]
struct Note {
    constants: Constants,
    deletion_vector: Option<DeletionVector>,
}

impl Walk {
    fn next_object(&mut self) -> Result<Option<Object>> {
        while let Some(add) = self.replay.next_file()? {
            let url = actions::url(&self.reach, "", &add.path)?;
            let constants = lake::within(&url, self.head.partition_values(&add))?;
            if !self.may_match(&add, &constants) {
                continue;
            }
            let mut object = self.reach.named(&url, add.size, &self.fetching.watch)?;
            // Only with a deletion vector does the protocol promise the number.
            object.rows = add
                .deletion_vector
                .as_ref()
                .and_then(|_| statistics::row_count(&add));
            let note = Note {
                constants,
                deletion_vector: add.deletion_vector,
            };
            return Ok(Some(read::annex(object, &self.snapshot, &note)));
        }
        Ok(None)
    }

    fn may_match(&self, add: &Add, constants: &Constants) -> bool {
        if self.pruner.is_idle() {
            return true;
        }
        let statistics = statistics::Statistics::of(add);
        self.pruner
            .admits(|member, ty, target| match constants.get(&member.number) {
                Some(value) => Known::constant(value).may_pass(ty, target),
                None => statistics.column(member, ty).may_pass(ty, target),
            })
    }
}

struct Version {
    reach: Arc<Reach>,
    schema: Schema,
}

impl Snapshot for Version {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn facts(&self, note: &str, fetching: &Fetching) -> Result<Facts> {
        let note: Note = serde_json::from_str(note).expect("a note is whole");
        let deleted_rows = note
            .deletion_vector
            .map(|vector| self.deleted_rows(&vector, fetching));
        Ok(Facts {
            stored: Stored::Parquet,
            constants: note.constants,
            deleted_rows: deleted_rows.transpose()?.unwrap_or_default(),
            deleted_keys: Vec::new(),
            sequence: 0,
        })
    }
}

impl Version {
    fn deleted_rows(&self, vector: &DeletionVector, fetching: &Fetching) -> Result<RoaringBitmap> {
        /// A UUID in Z85, after any folder's name.
        const ENCODED_UUID_BYTES: usize = 20;
        let invalid = || damaged("a deletion vector's descriptor is not valid");
        let (text, size) = (vector.path_or_inline_dv.as_str(), vector.size_in_bytes);
        let url = match vector.storage_type.as_str() {
            "i" => {
                let padded = z85::decode(text).map_err(|_| invalid())?;
                return bitmap::parse(
                    padded.get(..size as usize).ok_or_else(invalid)?,
                    vector.cardinality,
                );
            }
            "u" => {
                let (folder, encoded) = (text
                    .split_at_checked(text.len().saturating_sub(ENCODED_UUID_BYTES)))
                .ok_or_else(invalid)?;
                let uuid = z85::decode(encoded).ok().filter(|bytes| bytes.len() == 16);
                let mut name = b"deletion_vector_".to_vec();
                crate::value::output::Value::Uuid(&uuid.ok_or_else(invalid)?).print(&mut name);
                let slash = if folder.is_empty() { "" } else { "/" };
                self.reach.url(&format!(
                    "{}{folder}{slash}{}.bin",
                    self.reach.folder(),
                    String::from_utf8_lossy(&name)
                ))
            }
            "p" => actions::url(&self.reach, "", text)?,
            other => return Err(unsupported("kind of deletion vector", other)),
        };
        let object = self.reach.named(&url, None, &fetching.watch)?;
        // The file's first byte is its version.
        let (offset, length) = (
            vector.offset.unwrap_or(1),
            u64::from(size) + bitmap::FRAME_BYTES,
        );
        bitmap::read(&object, offset, length, vector.cardinality, &fetching.watch)
    }
}
