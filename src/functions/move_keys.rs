//! The event triggers that look after the keys written in tables' options.

use crate::fdw::{keys, rights};
use crate::pg::callbacks::function::{Call, sql_function};

sql_function!(bucket_fdw_move_keys, move_keys);
sql_function!(bucket_fdw_attach_keys, attach_keys);

fn move_keys(call: &Call) {
    let tables = call.event_trigger().changed_tables();
    tables.iter().for_each(rights::require_for_gds_root);
    if !tables.is_empty() {
        keys::attach_restored();
    }
    tables.iter().for_each(keys::settle);
}

fn attach_keys(call: &Call) {
    call.event_trigger();
    keys::attach_restored();
}
