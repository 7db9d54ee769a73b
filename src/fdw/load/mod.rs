//! Loads the objects that a target has not had yet.
//!
//! ```text
//! listing ─► claims in the ledger ─► source ─► store ─► counts in the ledger ─► error table
//!                                       └── score ──┘
//! ```
//!
//! All of it happens in the caller's transaction, so claims and rows commit or vanish together.

mod call;
mod claim;
mod intake;
mod later_keys;
pub mod ledger;
mod matching;
mod members;
mod objects;
mod replace;
pub mod replay;
pub mod request;
mod score;
mod source;
mod stage;
mod store;
mod target;

use bucket_engine::{Error, SqlState};

use self::call::open;
use self::claim::Status;
use self::ledger::Ledger;
use self::objects::Loaded;
use self::request::Request;
pub use self::score::Counts;
use crate::pg::Oid;
use crate::pg::catalog::names::{self, Privilege};
use crate::pg::runtime::error::raise;
use crate::pg::runtime::transaction::require_writable;

/// What became of one object.
pub struct Outcome<'a> {
    pub key: &'a str,
    pub etag: &'a str,
    pub status: &'static str,
    pub counts: Counts,
    pub rows_skipped: u64,
    pub error: Option<String>,
}

/// Calls `report` for each object of the source, in key order, once all are loaded.
pub fn load(request: &Request, mut report: impl FnMut(&Outcome)) {
    call::run(
        "load",
        request,
        true,
        objects::load,
        |score, Loaded { claims, ids }| {
            objects::warn(&claims, request);
            score.report(|object| (!request.is_dry_run).then(|| ids.of(object)));
            let mut objects = 0..;
            for claim in claims.iter() {
                let object = claim.version.and_then(|_| objects.next());
                let (tally, error) = (
                    object.map(|object| &score.objects[object]),
                    object.and_then(|object| score.error(object)),
                );
                // The view has found that it wants no row at all.
                if error.is_none() && tally.is_some_and(|tally| tally.rows.is_none()) {
                    continue;
                }
                report(&Outcome {
                    key: &claim.object.key,
                    etag: &claim.object.etag,
                    status: error.map_or(claim.status, |_| Status::Failed).name(),
                    counts: tally.map_or_else(Counts::default, |tally| tally.counts),
                    rows_skipped: tally.map_or(0, |tally| tally.skipped()),
                    error: error.map(|error| score::cause(error, &claim.object.url)),
                });
            }
        },
    );
}

/// Returns how many loads it took out of the ledger.
pub fn forget(target: Oid, key: Option<&str>) -> u64 {
    require_writable("forget");
    let target = open(target);
    names::require_privilege(&target, Privilege::Insert);
    // The next load may be someone else's, who would add rows that this role could not.
    if names::has_row_security(target.oid) {
        let message = format!(
            "permission denied to forget the loads of \"{}\"",
            target.name
        );
        raise(
            Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .with_detail("Row security limits which rows this role may insert.")
                .with_hint("Delete the rows from the ledger instead."),
        );
    }
    Ledger::find(&target).map_or(0, |ledger| ledger.forget(key))
}

/// Returns the target's ledger, which from now on is believed whatever rows the target has.
pub fn create_ledger(target: Oid) -> Oid {
    require_writable("create_ledger");
    let target = open(target);
    names::require_ownership(&target);
    if !names::takes_rows(target.oid) {
        let message = format!("\"{}\" is not a table or a view", target.name);
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    Ledger::create(&target)
}
