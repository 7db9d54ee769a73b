//! The event trigger that creates the table named by `log_into`, and keeps it with its owner.

use bucket_engine::Notice;
use bucket_engine::definition::table_option;

use crate::fdw::rejects::error_table::{self, ErrorTable};
use crate::pg::callbacks::event_trigger::Alteration;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::runtime::error::{OrRaise, notify};
use crate::pg::runtime::settings;

sql_function!(bucket_fdw_create_error_table, create_error_table);

fn create_error_table(call: &Call) {
    let trigger = call.event_trigger();
    let alterations = trigger.alterations();
    let sets_options =
        (alterations.as_ref()).is_none_or(|changes| changes.contains(&Alteration::Options));
    let sets_owner = alterations.is_some_and(|changes| changes.contains(&Alteration::Owner));
    if !(sets_options || sets_owner) {
        return;
    }
    for relation in trigger.changed_tables() {
        let Some(name) = table_option(&relation.options, "log_into") else {
            continue;
        };
        let table = ErrorTable::of(&relation, name);
        let is_greenplums = error_table::is_greenplums(&relation.options);
        if sets_options && is_greenplums {
            table.adopt_greenplums();
        }
        // A dump creates the error table itself, before or after the foreign table.
        if settings::is_restoring() {
            continue;
        }
        if sets_owner && let Some(former_owner) = trigger.former_owner(relation.oid) {
            table.take_over_from(former_owner);
        }
        if sets_options {
            table.create_if_missing();
            if is_greenplums {
                table.add_greenplums_columns();
            }
            (table.find().or_raise().into_iter()).for_each(error_table::give_replica_identity);
        } else if let Err(refusal) = table.find() {
            // Tables that share an error table change hands one by one, so this is no error.
            let mut warning = Notice::warning(&refusal.message).with_hint(
                "The foreign table cannot be read until its error table has the same owner, or log_into names another.",
            );
            warning.detail.clone_from(&refusal.detail);
            notify(&warning);
        }
    }
}
