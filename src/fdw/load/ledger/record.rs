//! Puts what became of a load's objects into their rows of the ledger.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Ledger, PAGE};
use crate::fdw::load::claim::Claim;
use crate::fdw::load::score::{Counts, Score};
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, LossyText, Value};
use crate::pg::runtime::{clock, transaction};

/// The `load_id`s of one call. They sort as the objects were loaded.
pub struct LoadIds(String);

impl LoadIds {
    pub fn new() -> Self {
        let micros = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_micros());
        Self(format!(
            "{micros:014x}{:010x}",
            RandomState::new().hash_one(std::process::id()) >> 24
        ))
    }

    pub fn of(&self, object: usize) -> String {
        format!("{}{object:08x}", self.0)
    }
}

struct Done {
    claim: Claim,
    load_id: String,
    /// Absent if it has failed, or was never read.
    counts: Option<Counts>,
    skipped: u64,
    /// As JSON, since an array cannot hold arrays of different lengths.
    warnings: Option<String>,
    overtaken: Option<String>,
    header: Option<String>,
    later_keys: Option<Vec<u8>>,
    members: Option<String>,
}

impl Ledger<'_> {
    /// The keys of objects that have failed, and before which a later one has since been loaded.
    pub fn overtaken(&self) -> HashSet<String> {
        let sql = format!(
            "SELECT DISTINCT failed FROM ONLY {ledger} later, unnest(later.overtaken) failed
             WHERE later.version > 0 AND later.key <> failed AND NOT EXISTS (
               SELECT FROM ONLY {ledger} own WHERE own.key = failed AND own.version > 0 AND own.load_id > later.load_id)",
            ledger = self.table.qualified_name()
        );
        self.run(|| spi::query(&sql, &[], |row| row.get(0)))
            .into_iter()
            .flatten()
            .collect()
    }

    /// Gives back the claims of those that were not loaded.
    pub fn record(&self, score: &mut Score, ids: &LoadIds) {
        let is_loaded = |score: &Score, object: usize| {
            !score.objects[object].counts.has_failed && score.objects[object].rows.is_some()
        };
        let last = (0..score.objects.len()).rfind(|&object| is_loaded(score, object));
        let mut newly_overtaken =
            last.map_or_else(Vec::new, |last| self.newly_overtaken(score, last));
        for first in (0..score.objects.len()).step_by(PAGE) {
            let page = Vec::from_iter((first..score.objects.len().min(first + PAGE)).map(
                |object| {
                    let (claim, tally) = (score.claim(object), &score.objects[object]);
                    let json = |texts: &Vec<String>| {
                        (!texts.is_empty()).then(|| serde_json::json!(texts).to_string())
                    };
                    let mut overtaken =
                        Vec::from_iter(tally.is_overtaken.then(|| claim.object.key.clone()));
                    if last == Some(object) {
                        overtaken.append(&mut newly_overtaken);
                    }
                    Done {
                        load_id: ids.of(object),
                        counts: is_loaded(score, object).then_some(tally.counts),
                        skipped: tally.skipped(),
                        warnings: score.warnings.get(&object).and_then(json),
                        overtaken: json(&overtaken),
                        header: tally
                            .header
                            .as_deref()
                            .filter(|_| tally.counts.rejected > 0)
                            .map(str::to_owned),
                        later_keys: tally.later_keys.as_ref().map(|keys| keys.to_bytes()),
                        members: (tally.members.as_ref())
                            .map(|it| it.record(tally.counts.rejected > 0)),
                        claim,
                    }
                },
            ));
            self.record_page(&page);
        }
        // Earlier objects are overtaken now, whatever their keys. This must not fail or delay a load.
        if let Some(last) = last.filter(|_| !transaction::keeps_snapshot()) {
            let sql = format!(
                "UPDATE ONLY {ledger} SET later_keys = NULL WHERE ctid = ANY (ARRAY(
                   SELECT ctid FROM ONLY {ledger} WHERE later_keys IS NOT NULL AND load_id < $1::uuid FOR NO KEY UPDATE SKIP LOCKED))",
                ledger = self.table.qualified_name()
            );
            self.run(|| spi::execute(&sql, &[&ids.of(last)]));
        }
    }

    /// The session's, as a ledger records it.
    pub fn time_zone() -> String {
        let sql = "SELECT pg_catalog.current_setting('TimeZone')";
        spi::query(sql, &[], |row| row.get::<String>(0))
            .into_iter()
            .flatten()
            .collect()
    }

    /// The failed objects that come before one that was loaded, by their keys or their times.
    fn newly_overtaken(&self, score: &mut Score, last: usize) -> Vec<String> {
        let (failed, loaded): (Vec<_>, Vec<_>) =
            (0..score.objects.len()).partition(|&object| score.objects[object].counts.has_failed);
        if failed.is_empty() {
            return Vec::new();
        }
        let newest = loaded
            .into_iter()
            .map(|object| score.claim(object).object.last_modified)
            .max();
        let known = self.overtaken();
        let failed = failed
            .into_iter()
            .map(|object| (object, score.claim(object).object.entry));
        let overtaken =
            failed.filter(|(object, entry)| *object < last || Some(entry.last_modified) < newest);
        overtaken
            .map(|(_, entry)| entry.key)
            .filter(|key| !known.contains(key))
            .collect()
    }

    fn record_page(&self, page: &[Done]) {
        let array = |name: &str| {
            format!(
                "CASE WHEN done.{name} IS NOT NULL THEN ARRAY(SELECT json_array_elements_text(done.{name}::json)) END"
            )
        };
        let sql = format!(
            "WITH done AS (
               SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $15, $16)
                 AS done (key, bucket, version, load_id, loaded, updated, deleted, rejected, skipped, warnings, overtaken, header, later_keys, members)
             ), failed AS (
               DELETE FROM ONLY {ledger} own USING done WHERE {IS_OWN} AND done.loaded IS NULL
             )
             UPDATE ONLY {ledger} own SET load_id = done.load_id::uuid, rows_loaded = done.loaded, rows_updated = done.updated,
               rows_deleted = done.deleted, rows_rejected = done.rejected, rows_skipped = done.skipped, warnings = {warnings},
               overtaken = {overtaken}, header = done.header, date_order = CASE WHEN done.rejected > 0 THEN $13 END,
               time_zone = CASE WHEN done.rejected > 0 THEN $14 END, later_keys = done.later_keys, members = done.members
             FROM done WHERE {IS_OWN} AND done.loaded IS NOT NULL",
            ledger = self.table.qualified_name(),
            warnings = array("warnings"),
            overtaken = array("overtaken"),
        );
        let parameters: [&dyn Value; _] = [
            &ArrayOf(page, |done| &*done.claim.object.key),
            &ArrayOf(page, |done| done.claim.object.bucket.name()),
            &ArrayOf(page, |done| done.claim.version),
            &ArrayOf(page, |done| &*done.load_id),
            &ArrayOf(page, |done| Some(done.counts?.loaded as i64)),
            &ArrayOf(page, |done| Some(done.counts?.updated as i64)),
            &ArrayOf(page, |done| Some(done.counts?.deleted as i64)),
            &ArrayOf(page, |done| Some(done.counts?.rejected as i64)),
            &ArrayOf(page, |done| done.skipped as i64),
            &ArrayOf(page, |done| done.warnings.as_deref().map(LossyText)),
            &ArrayOf(page, |done| done.overtaken.as_deref()),
            &ArrayOf(page, |done| done.header.as_deref().map(LossyText)),
            &clock::session_date_order().name(),
            &Self::time_zone(),
            &ArrayOf(page, |done| done.later_keys.as_deref()),
            &ArrayOf(page, |done| done.members.as_deref().map(LossyText)),
        ];
        self.run(|| spi::execute(&sql, &parameters));
    }
}

/// The first test lets the planner use the primary key.
pub(super) const IS_OWN: &str = "own.key = ANY ($1) AND (own.key, own.bucket, own.version) = (done.key, done.bucket, done.version)";
