//! The rows of a target's ledger: claiming objects, recording their counts, and forgetting them.
//!
//! A claim is a row under the primary key `(key, bucket, version)`. Of two transactions
//! that claim an object, the second waits for the first. It then finds the object loaded, or free
//! again, or at a higher isolation level fails with a serialization error.

mod contents;
pub mod follow;
mod link;
mod lookup;
mod seal;
mod table;
pub mod upgrade;

use bucket_engine::{Error, SqlState};

use self::table::{KEY, as_owner};
use super::Outcome;
use super::claim::{Claim, Status};
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, Timestamp, Value};
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::{text, transaction};

/// A claim that is lost shows the winner in the next round, unless the ledger hides rows.
const MAX_ROUNDS: usize = 10;

pub struct Ledger<'a> {
    table: Relation,
    target: &'a Relation,
}

impl<'a> Ledger<'a> {
    /// Creates it if need be, unless the target has rows.
    pub fn open(target: &'a Relation) -> Self {
        let table = lookup::for_load(target);
        Self { table, target }
    }

    pub(super) fn create(target: &Relation) -> Oid {
        lookup::for_owner(target).oid
    }

    pub fn find(target: &'a Relation) -> Option<Self> {
        lookup::existing(target).map(|table| Self { table, target })
    }

    /// Sets each claim's status and version.
    pub fn claim(&self, source: &Relation, claims: &mut [Claim], reloads: bool) {
        // The claims are made in key order, so that two loads cannot wait for each other.
        let sql = format!(
            "WITH judged AS (
               SELECT listed.*, coalesce(had.same, false) AS same, coalesce(had.version, 0) + 1 AS version
               FROM unnest($6, $7, $8, $9, $10, $11) WITH ORDINALITY
                 AS listed (bucket, key, url, etag, size, last_modified, place),
               LATERAL (
                 SELECT max(old.version) AS version,
                   bool_or(old.etag = listed.etag AND (old.etag <> ''
                     OR (old.size, old.last_modified) = (listed.size, listed.last_modified))) AS same
                 FROM ONLY {ledger} old
                 WHERE old.key = listed.key AND old.bucket = listed.bucket AND old.version > 0) had
             ), claimed AS (
               INSERT INTO {ledger} (target, key, bucket, version, url, etag, size, last_modified,
                 rows_loaded, rows_rejected, source, loaded_by, loaded_at)
               SELECT $1, key, bucket, version, url, etag, size, last_modified, 0, 0, $2, $3, $4
               FROM judged WHERE NOT same AND (version = 1 OR $5) ORDER BY place
               ON CONFLICT ({KEY}) DO NOTHING
               RETURNING key, bucket
             )
             SELECT same, version, (key, bucket) IN (SELECT key, bucket FROM claimed)
             FROM judged ORDER BY place",
            ledger = self.table.qualified_name()
        );
        let (source, role) = (source.qualified_name(), roles::name(roles::current_user()));
        let mut open = Vec::from_iter(claims);
        for _ in 0..MAX_ROUNDS {
            let parameters: [&dyn Value; _] = [
                &self.target.oid,
                &source,
                &role,
                &transaction::statement_start(),
                &reloads,
                &ArrayOf(&open, |claim| claim.object.bucket.name().to_owned()),
                &ArrayOf(&open, |claim| claim.object.key.clone()),
                &ArrayOf(&open, |claim| claim.object.url.clone()),
                &ArrayOf(&open, |claim| claim.object.etag.clone()),
                &ArrayOf(&open, |claim| claim.object.size as i64),
                &ArrayOf(&open, |claim| {
                    Timestamp::from_unix_micros(claim.object.last_modified)
                }),
            ];
            let read = |row: &spi::Row| {
                (
                    row.get(0) == Some(true),
                    row.get::<i64>(1),
                    row.get(2) == Some(true),
                )
            };
            let mut verdicts = self.run(|| spi::query(&sql, &parameters, read)).into_iter();
            open.retain_mut(|claim| {
                let (is_same, version, is_claimed) = verdicts.next().expect("each claim has a row");
                claim.status = match version {
                    _ if is_same => Status::Skipped,
                    Some(1) => Status::Loaded,
                    _ => Status::Changed,
                };
                claim.version = version.filter(|_| is_claimed);
                !is_claimed
                    && (claim.status == Status::Loaded
                        || (claim.status == Status::Changed && reloads))
            });
            if open.is_empty() {
                return;
            }
        }
        let message = format!(
            "could not claim object \"{}\" in {}",
            open[0].object.url,
            self.table.qualified_name()
        );
        raise(
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint(
                "Remove any trigger or policy of the ledger that drops or hides its rows.",
            ),
        );
    }

    pub fn record(&self, outcomes: &[Outcome]) {
        let read = Vec::from_iter(
            outcomes
                .iter()
                .filter(|outcome| outcome.claim.version.is_some()),
        );
        if read.is_empty() {
            return;
        }
        let sql = format!(
            "UPDATE ONLY {} own SET rows_loaded = done.rows_loaded, rows_rejected = done.rows_rejected
             FROM unnest($1, $2, $3, $4, $5) AS done (key, bucket, version, rows_loaded, rows_rejected)
             WHERE own.key = ANY ($1)
               AND (own.key, own.bucket, own.version) = (done.key, done.bucket, done.version)",
            self.table.qualified_name()
        );
        let parameters: [&dyn Value; _] = [
            &ArrayOf(&read, |outcome| outcome.claim.object.key.clone()),
            &ArrayOf(&read, |outcome| {
                outcome.claim.object.bucket.name().to_owned()
            }),
            &ArrayOf(&read, |outcome| outcome.claim.version),
            &ArrayOf(&read, |outcome| outcome.rows_loaded),
            &ArrayOf(&read, |outcome| outcome.rows_rejected),
        ];
        self.run(|| spi::execute(&sql, &parameters));
    }

    /// With no key, also the history of tables that are gone.
    pub fn forget(&self, key: Option<&str>) -> u64 {
        let ledger = self.table.qualified_name();
        let delete = format!(
            "DELETE FROM ONLY {ledger} WHERE $1 IS NULL OR (version > 0 AND $1 IN (key, url))"
        );
        self.run(|| {
            // Waits for the loads that are under way, whose claims rest on the rows that go.
            spi::execute(
                &format!("LOCK TABLE ONLY {ledger} IN SHARE ROW EXCLUSIVE MODE"),
                &[],
            );
            spi::execute(&delete, &[&key])
        })
    }

    fn run<T>(&self, statements: impl FnOnce() -> T) -> T {
        MemoryContext::new().run(|| as_owner(&self.table, statements))
    }
}

/// The statement that settles a doubt, for a hint.
fn create_ledger_call(target: &Relation) -> String {
    let target = text::quote_literal(&target.qualified_name());
    format!("SELECT bucket_fdw.create_ledger({target})")
}
