//! The rows of a target's ledger: claiming objects, recording their counts, and forgetting them.
//!
//! A claim is a row under the primary key `(key, bucket, version)`. Of two transactions
//! that claim an object, the second waits for the first. It then finds the object loaded, or free
//! again, or at a higher isolation level fails with a serialization error.

mod contents;
pub mod follow;
mod link;
mod lookup;
mod record;
mod rejected;
mod seal;
mod table;
pub mod upgrade;

use bucket_engine::{Error, SqlState};

pub use self::record::LoadIds;
pub use self::rejected::Rejecting;
use self::table::{KEY, as_owner};
use super::claim::{Claim, Status};
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, Timestamp, Value};
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::{text, transaction};

/// How many objects one statement on the ledger handles.
pub const PAGE: usize = 1000;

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

    /// Sets the status of each pending claim, and its version if it is to be read. Unless `takes`,
    /// such a one stays pending.
    pub fn claim(&self, source: &Relation, claims: &mut [Claim], reloads: bool, takes: bool) {
        // The claims are made in key order, so that two loads cannot wait for each other. 0.1.0
        // named no store, and had only S3. An ETag tells an object also under a store's new address.
        let sql = format!(
            "WITH judged AS (
               SELECT listed.*, coalesce(had.same, false) AS same, coalesce(had.known, false) AS known,
                 coalesce(had.namesake, false) AS namesake, coalesce(had.version, 0) + 1 AS version
               FROM unnest($7, $8, $9, $10, $11, $12, $13) WITH ORDINALITY
                 AS listed (store, bucket, key, url, etag, size, last_modified, place),
               LATERAL (
                 SELECT max(old.version) FILTER (WHERE old.bucket = listed.bucket) AS version, bool_or(is_own) AS known,
                   bool_or(NOT (is_own OR is_same)) AS namesake, bool_or(is_same) AS same
                 FROM ONLY {ledger} old,
                   LATERAL (SELECT old.bucket = listed.bucket AND coalesce(split_part(old.store, ':', 1), 's3') = split_part(listed.store, ':', 1)) a (is_alike),
                   LATERAL (SELECT is_alike AND coalesce(old.store = listed.store, true)) b (is_own),
                   LATERAL (SELECT is_alike AND old.etag = listed.etag AND (old.etag <> ''
                     OR is_own AND (old.size, old.last_modified) = (listed.size, listed.last_modified))) c (is_same)
                 WHERE old.key = listed.key AND old.version > 0) had
             ), claimed AS (
               INSERT INTO {ledger} (target, store, key, bucket, version, url, etag, size, last_modified,
                 rows_loaded, rows_rejected, source, loaded_by, loaded_at)
               SELECT $1, store, key, bucket, version, url, etag, size, last_modified, 0, 0, $2, $3, $4
               FROM judged WHERE $6 AND NOT same AND (NOT known OR $5) ORDER BY place
               ON CONFLICT ({KEY}) DO NOTHING
               RETURNING key, bucket, store, version
             ), superseded AS (
               -- A replay of the earlier rows must end before this load, or find that it has been.
               UPDATE ONLY {ledger} old SET version = old.version FROM claimed
               WHERE old.key = ANY ($9) AND (old.key, old.bucket) = (claimed.key, claimed.bucket) AND old.version > 0 AND old.rows_rejected > 0
             )
             SELECT same, known, namesake, version, (key, bucket, store) IN (SELECT key, bucket, store FROM claimed)
             FROM judged ORDER BY place",
            ledger = self.table.qualified_name()
        );
        let (source, role) = (source.qualified_name(), roles::name(roles::current_user()));
        let mut open = Vec::from_iter(
            claims
                .iter_mut()
                .filter(|claim| claim.status == Status::Pending),
        );
        for _ in 0..MAX_ROUNDS {
            if open.is_empty() {
                return;
            }
            let parameters: [&dyn Value; _] = [
                &self.target.oid,
                &source,
                &role,
                &transaction::statement_start(),
                &reloads,
                &takes,
                &ArrayOf(&open, |claim| claim.object.bucket.namespace().to_owned()),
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
                    [0, 1, 2, 4].map(|index| row.get(index) == Some(true)),
                    row.get::<i64>(3),
                )
            };
            let mut verdicts = self.run(|| spi::query(&sql, &parameters, read)).into_iter();
            open.retain_mut(|claim| {
                let ([is_same, is_known, has_namesake, is_claimed], version) =
                    verdicts.next().expect("each claim has a row");
                let is_wanted = !is_same && (!is_known || reloads);
                claim.status = match (is_same, is_known) {
                    _ if is_wanted && !is_claimed => Status::Pending,
                    (true, _) => Status::Skipped,
                    (_, true) => Status::Changed,
                    _ => Status::Loaded,
                };
                (claim.version, claim.has_namesake) =
                    (version.filter(|_| is_claimed), has_namesake);
                takes && claim.status == Status::Pending
            });
        }
        let Some(lost) = open.first() else { return };
        let message = format!(
            "could not claim object \"{}\" in {}",
            lost.object.url,
            self.table.qualified_name()
        );
        raise(
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint(
                "Remove any trigger or policy of the ledger that drops or hides its rows.",
            ),
        );
    }

    /// For each claim, in their order.
    pub fn pasts(&self, claims: &[Claim]) -> Vec<Past> {
        let sql = format!(
            "SELECT EXISTS (SELECT FROM ONLY {ledger} WHERE key = listed.own AND members IS NOT NULL),
               (SELECT min(key) FROM ONLY {ledger} WHERE key > listed.own || '/' AND key < listed.own || '0' AND version > 0)
             FROM unnest($1) WITH ORDINALITY AS listed (own, place) ORDER BY place",
            ledger = self.table.qualified_name()
        );
        let keys = ArrayOf(claims, |claim| claim.object.key.clone());
        let read = |row: &spi::Row| Past {
            had_members: row.get(0) == Some(true),
            key_below: row.get(1),
        };
        self.run(|| spi::query(&sql, &[&keys], read))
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

/// What a ledger knows of the keys that start with an object's and a slash.
pub struct Past {
    pub had_members: bool,
    /// One that is an object's own.
    pub key_below: Option<String>,
}

/// The statement that settles a doubt, for a hint.
fn create_ledger_call(target: &Relation) -> String {
    let target = text::quote_literal(&target.qualified_name());
    format!("SELECT bucket_fdw.create_ledger({target})")
}
