//! Counts rows, each once however often it is read, and applies the reject limit.

use std::collections::HashMap;
use std::hash::BuildHasher;

use bucket_engine::definition::RejectLimit;
use bucket_engine::{Error, SqlState};

use super::Place;
use crate::pg::runtime::settings;

pub struct Tally {
    limit: RejectLimit,
    /// For each object of the listing, how many of its rows have been counted.
    counted: Vec<u64>,
    /// For each object with a bad row, how many rows lead up to the last. A recheck lists anew,
    /// and may give an object another number, so the key is a hash of what the object is.
    rejected_up_to: HashMap<u64, u64>,
    processed: u64,
    rejected: u64,
    reported: u64,
}

impl Tally {
    pub fn new(limit: RejectLimit) -> Self {
        Self {
            limit,
            counted: Vec::new(),
            rejected_up_to: HashMap::new(),
            processed: 0,
            rejected: 0,
            reported: 0,
        }
    }

    pub fn rejected(&self) -> u64 {
        self.rejected
    }

    /// The bad rows since the last call.
    pub fn take_unreported(&mut self) -> u64 {
        self.rejected - std::mem::replace(&mut self.reported, self.rejected)
    }

    /// Counts an object's first `rows` rows.
    pub fn pass_rows(&mut self, object: usize, rows: u64) {
        if self.counted.len() <= object {
            self.counted.resize(object + 1, 0);
        }
        let new = rows.saturating_sub(self.counted[object]);
        self.counted[object] += new;
        self.processed += new;
    }

    /// False if an earlier pass has counted the row.
    pub fn count_bad_row(&mut self, place: &Place) -> bool {
        let (object, rows) = (place.object, place.rows_before + 1);
        self.pass_rows(place.object_number, rows);
        let identity = (object.location, &object.url, &object.etag);
        let key = self.rejected_up_to.hasher().hash_one(identity);
        let last = self.rejected_up_to.entry(key).or_default();
        if rows <= *last {
            return false;
        }
        *last = rows;
        self.rejected += 1;
        self.processed = self.processed.max(self.rejected);
        true
    }

    /// The error that ends the scan, if the row just counted was one too many.
    pub fn excess(&self, table: &str, last_row: impl FnOnce() -> Error) -> Option<Error> {
        excess(self.limit, self.rejected, self.processed, table, last_row)
    }
}

/// The error, if the last of so many `rejected` rows among those `processed` was one too many.
pub fn excess(
    limit: RejectLimit,
    rejected: u64,
    processed: u64,
    table: &str,
    last_row: impl FnOnce() -> Error,
) -> Option<Error> {
    let is_greenplums = matches!(limit, RejectLimit::Rows(_) | RejectLimit::Percentage(_));
    let message = match limit {
        RejectLimit::Allow(limit) if rejected > limit => {
            format!("reject limit of {limit} exceeded in foreign table \"{table}\"")
        }
        RejectLimit::Rows(limit) if rejected >= limit => {
            format!("reject limit of {limit} rows reached in foreign table \"{table}\"")
        }
        RejectLimit::Percentage(limit)
            if processed > settings::reject_percent_threshold()
                && 100 * rejected / processed >= limit.into() =>
        {
            format!("reject limit of {limit} percent reached in foreign table \"{table}\"")
        }
        _ if is_greenplums
            && rejected == processed
            && rejected == settings::initial_bad_row_limit() =>
        {
            format!(
                "the first {rejected} rows of foreign table \"{table}\" were all rejected, which is bucket_fdw.initial_bad_row_limit"
            )
        }
        _ => return None,
    };
    let mut error = last_row();
    let cause = std::mem::replace(&mut error.message, message);
    let more = error
        .detail
        .take()
        .map_or(String::new(), |detail| format!("\n{detail}"));
    error.sqlstate = SqlState::DATA_EXCEPTION;
    Some(error.with_detail(format!(
        "Rejected {rejected} of {processed} rows, the last for: {cause}.{more}"
    )))
}
