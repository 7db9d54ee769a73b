//! The event trigger that keeps ledgers in step with their targets.

use crate::fdw::load::ledger::follow;
use crate::pg::callbacks::event_trigger::Alteration;
use crate::pg::callbacks::function::{Call, sql_function};

sql_function!(bucket_fdw_follow_targets, follow_targets);

fn follow_targets(call: &Call) {
    let trigger = call.event_trigger();
    let alterations = trigger.alterations().unwrap_or_default();
    if alterations.contains(&Alteration::Owner) {
        for target in trigger.changed_relations() {
            follow::new_owner(target, || trigger.former_owner(target));
        }
    }
    if alterations.contains(&Alteration::Persistence) {
        (trigger.changed_relations().into_iter()).for_each(follow::new_persistence);
    }
}
