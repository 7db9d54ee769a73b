//! `bucket_fdw.load()`, `forget()` and `create_ledger()`: loading each object exactly once.

use super::upgrade::require_current_sql;
use crate::fdw::load::{self, Outcome};
use crate::pg::Oid;
use crate::pg::callbacks::function::{Call, sql_function};

sql_function!(bucket_fdw_load, load);
sql_function!(bucket_fdw_forget, forget);
sql_function!(bucket_fdw_create_ledger, create_ledger);

fn load(call: &Call) {
    require_current_sql("load");
    let (source, target) = (call.required(0, "source"), call.required(1, "target"));
    let mut rows = call.result_rows();
    load::load(
        source,
        target,
        call.required(2, "reload_changed"),
        |outcome: &Outcome| {
            let Outcome {
                claim,
                rows_loaded,
                rows_rejected,
            } = outcome;
            rows.push(&[
                &claim.object.key,
                &claim.object.etag,
                &claim.status.name(),
                rows_loaded,
                rows_rejected,
            ]);
        },
    );
}

fn create_ledger(call: &Call) -> Oid {
    require_current_sql("create_ledger");
    load::create_ledger(call.required(0, "target"))
}

fn forget(call: &Call) -> i64 {
    require_current_sql("forget");
    let key = call.argument::<String>(1);
    load::forget(call.required(0, "target"), key.as_deref()) as i64
}
