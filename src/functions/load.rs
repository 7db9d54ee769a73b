//! `bucket_fdw.load()`, `replay()`, `forget()` and `create_ledger()`: loading each row exactly once.

use super::upgrade::require_current_sql;
use crate::fdw::load::request::{Mode, Request, choice, invalid};
use crate::fdw::load::{self, Outcome, replay};
use crate::pg::Oid;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::runtime::datum::LossyText;
use crate::pg::runtime::error::raise;

sql_function!(bucket_fdw_load, load);
sql_function!(bucket_fdw_replay, replay);
sql_function!(bucket_fdw_forget, forget);
sql_function!(bucket_fdw_create_ledger, create_ledger);

fn load(call: &Call) {
    require_current_sql("load");
    let is = |index, name, other| {
        choice(
            name,
            &call.required::<String>(index, name),
            &[("fail", false), (other, true)],
        )
    };
    let at_least_none = |most: i64| {
        usize::try_from(most)
            .unwrap_or_else(|_| raise(invalid("max_objects must not be negative".to_owned())))
    };
    let request = Request {
        reloads: call.required(2, "reload_changed"),
        rejects: is(7, "on_violation", "reject"),
        skips: is(8, "on_bad_object", "skip"),
        max_objects: call.argument(10).map(at_least_none),
        ..request(call, 3, 9)
    };
    let mut rows = call.result_rows();
    load::load(&request, |outcome: &Outcome| {
        let Outcome {
            key,
            etag,
            status,
            counts,
            rows_skipped,
            error,
        } = outcome;
        let [loaded, rejected, updated, deleted, skipped] = [
            counts.loaded,
            counts.rejected,
            counts.updated,
            counts.deleted,
            *rows_skipped,
        ]
        .map(|count| count as i64);
        rows.push(&[
            key,
            etag,
            status,
            &loaded,
            &rejected,
            &updated,
            &deleted,
            &skipped,
            &error.as_deref().map(LossyText),
        ]);
    });
}

fn replay(call: &Call) {
    require_current_sql("replay");
    let [loaded, updated, rejected] =
        replay::replay(&request(call, 2, 6)).map(|count| count as i64);
    call.result_rows().push(&[&loaded, &updated, &rejected]);
}

/// As for a replay, from the arguments that both functions have.
fn request(call: &Call, mode: usize, dry_run: usize) -> Request {
    Request {
        source: call.required(0, "source"),
        target: call.required(1, "target"),
        reloads: false,
        mode: choice("mode", &call.required::<String>(mode, "mode"), &Mode::NAMES),
        match_columns: call.argument(mode + 1),
        update_columns: call.argument(mode + 2),
        latest_by: call.argument(mode + 3),
        rejects: true,
        skips: false,
        is_dry_run: call.required(dry_run, "dry_run"),
        max_objects: None,
    }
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
