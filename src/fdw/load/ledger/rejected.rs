//! The loads whose bad rows may be replayed.

use bucket_engine::store::{Entry, Kind};

use super::Ledger;
use crate::fdw::load::members::Recorded;
use crate::fdw::load::score::Tally;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, Timestamp, Value};

pub struct Rejecting {
    pub load_id: String,
    pub url: String,
    pub bucket: String,
    pub entry: Entry,
    pub version: i64,
    pub header: Option<String>,
    /// Present if it is an archive.
    pub members: Option<Recorded>,
    pub date_order: Option<String>,
    pub time_zone: Option<String>,
    pub later_keys: Option<Vec<u8>>,
    /// The foreign table or view, as it was named then.
    pub source: String,
    /// A later object has been loaded since, or had been before.
    pub is_overtaken: bool,
}

impl Ledger<'_> {
    /// In the order in which they were loaded. Waits for any replay or reload of them, and then
    /// keeps those out.
    pub fn rejecting(&self) -> Vec<Rejecting> {
        let ledger = self.table.qualified_name();
        let chosen = format!(
            "FROM ONLY {ledger} own WHERE version > 0 AND rows_rejected > 0 AND load_id IS NOT NULL"
        );
        let sql = format!(
            "SELECT load_id, url, bucket, key, size, etag, last_modified, version, header, date_order,
               key = ANY (overtaken) OR load_id < (SELECT load_id FROM ONLY {ledger} WHERE version > 0 AND load_id IS NOT NULL ORDER BY 1 DESC LIMIT 1),
               time_zone, later_keys, source, members
             {chosen} AND NOT EXISTS (
               SELECT FROM ONLY {ledger} later
               WHERE (later.key, later.bucket) = (own.key, own.bucket) AND later.version > own.version AND later.store = own.store)
             ORDER BY load_id"
        );
        let read = |row: &spi::Row| {
            Some(Rejecting {
                load_id: row.get(0)?,
                url: row.get(1)?,
                bucket: row.get(2)?,
                entry: Entry {
                    key: row.get(3)?,
                    size: row.get::<i64>(4)? as u64,
                    etag: row.get(5)?,
                    last_modified: row.get::<Timestamp>(6)?.unix_micros(),
                    kind: Kind::Plain,
                },
                version: row.get(7)?,
                header: row.get(8),
                members: (row.get::<String>(14))
                    .map(|json| serde_json::from_str(&json).unwrap_or_default()),
                date_order: row.get(9),
                is_overtaken: row.get(10) == Some(true),
                time_zone: row.get(11),
                later_keys: row.get(12),
                source: row.get(13)?,
            })
        };
        self.run(|| {
            spi::execute(&format!("SELECT count(*) FROM (SELECT {chosen} ORDER BY key, bucket, version FOR NO KEY UPDATE) locked"), &[]);
            spi::query(&sql, &[], read).into_iter().flatten().collect()
        })
    }

    /// Each load comes with what the replay has done, and how many of its bad rows have passed.
    pub fn record_replay(&self, page: &[(&Rejecting, &Tally, u64, u64)]) {
        let later_keys = Vec::from_iter(
            page.iter()
                .map(|(_, tally, ..)| Some(tally.later_keys.as_ref()?.to_bytes())),
        );
        let sql = format!(
            "UPDATE ONLY {} own SET rows_loaded = rows_loaded + done.loaded, rows_updated = rows_updated + done.updated,
               rows_skipped = rows_skipped + done.skipped, rows_rejected = rows_rejected - done.passed, later_keys = done.later_keys
             FROM unnest($1, $2, $3, $4, $5, $6, $7, $8) AS done (key, bucket, version, loaded, updated, skipped, passed, later_keys) WHERE {}",
            self.table.qualified_name(),
            super::record::IS_OWN,
        );
        let parameters: [&dyn Value; _] = [
            &ArrayOf(page, |(load, ..)| &*load.entry.key),
            &ArrayOf(page, |(load, ..)| &*load.bucket),
            &ArrayOf(page, |(load, ..)| load.version),
            &ArrayOf(page, |(_, tally, ..)| tally.counts.loaded as i64),
            &ArrayOf(page, |(_, tally, ..)| tally.counts.updated as i64),
            &ArrayOf(page, |(_, _, skipped, _)| *skipped as i64),
            &ArrayOf(page, |(.., passed)| *passed as i64),
            &ArrayOf(&later_keys, |keys| keys.as_deref()),
        ];
        self.run(|| spi::execute(&sql, &parameters));
    }
}
