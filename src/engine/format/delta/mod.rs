//! Delta Lake tables, read from the protocol's specification.
//!
//! ```text
//! list _delta_log ─► a checkpoint and the commits after it ─► protocol and schema ─► replay, newest first
//! ```

mod actions;
mod files;
mod head;
mod log;
mod replay;
mod schema;
mod statistics;
mod travel;

use std::sync::Arc;

use parking_lot::Mutex;

use self::files::files;
use self::head::Head;
use self::log::{Listing, Segment};
use self::replay::Replay;
use super::lake::reach::Reach;
use super::lake::{self, Context, Log, read};
use super::{Describer, Descriptor, KeptAs};
use crate::definition::{Container, Declares, Format, Travel};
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
