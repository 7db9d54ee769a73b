//! What the tests of modes, violations, bad objects and replays share.

use bucket_e2e::*;

/// `source` and `target` with `id` and `name`, and an error table `errors`.
pub fn night(t: Fixture, objects: &[(&str, &str)]) -> Fixture {
    put(&t, objects);
    t.table(
        "source",
        "id int, name text, key text OPTIONS (meta 'key')",
        "in/",
        "format 'csv', reject_limit '2', log_into 'errors', allow_empty 'true'",
    );
    t.run(
        "CREATE TABLE target (id int PRIMARY KEY, name text CHECK (name <> 'bad'));
         SELECT bucket_fdw.create_ledger('target')",
    );
    t
}

pub fn put(t: &Fixture, objects: &[(&str, &str)]) {
    for (name, content) in objects {
        t.put(&format!("in/{name}"), content);
    }
}

/// Gives each object's status, and the rows loaded, updated, deleted, rejected and skipped.
pub fn load(arguments: &str) -> String {
    format!(
        "SELECT concat_ws(' ', status, rows_loaded, rows_updated, rows_deleted, rows_rejected, rows_skipped)
         FROM bucket_fdw.load('source', 'target'{}{arguments})",
        if arguments.is_empty() { "" } else { ", " }
    )
}

pub const REPLAY: &str = "SELECT * FROM bucket_fdw.replay('source', 'target')";

pub const REPLAY_MERGE: &str = "SELECT * FROM bucket_fdw.replay('source', 'target', 'merge')";

pub fn rows(t: &Session) -> String {
    t.value("SELECT coalesce(string_agg(concat(id, name), ' ' ORDER BY id, name), '') FROM target")
}

pub fn wait_for_waiters(t: &Fixture, count: usize) {
    t.wait_until(&format!(
        "SELECT count(*) = {count} FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    ));
}
