//! Keeps a ledger in step with an `ALTER` of its target.

use super::{link, lookup, seal, table};
use crate::pg::Oid;
use crate::pg::catalog::names;
use crate::pg::catalog::relation::Relation;

/// Only at once: later, the former owner could have left the new one a trigger to run.
pub fn new_owner(target: Oid, former_owner: impl FnOnce() -> Option<Oid>) {
    if let Some(ledger) = link::ledger_of(target).and_then(table::open)
        && let Some(target) = Relation::open(target)
        && Some(ledger.owner) == former_owner()
    {
        names::set_owner(ledger.oid, target.owner);
    }
}

/// A crash may come before the next load.
pub fn new_persistence(table: Oid) {
    let is_behind = |&target: &Oid| {
        link::ledger_of(target).is_some_and(|ledger| !seal::is_stored_rightly(ledger, target))
    };
    let targets = seal::wholes_of(table).into_iter().filter(is_behind);
    for target in targets.filter_map(Relation::open) {
        lookup::existing(&target);
    }
}
