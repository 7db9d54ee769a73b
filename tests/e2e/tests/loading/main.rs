//! `preview()`, `describe()`, `IMPORT FOREIGN SCHEMA`, `load()` and its ledger.

mod arguments;
mod bad_objects;
mod crashes;
mod describe;
mod differential;
mod doubts;
mod formats;
mod import;
mod ledger;
mod modes;
mod night;
mod once;
mod privileges;
mod races;
mod replay;
mod replica;
mod replication;
mod saved_files;
mod succession;
mod targets;
mod views;
mod violations;

use bucket_e2e::*;

/// Loads `source` into `target`, and gives each object's key, status and counts.
const LOAD: &str =
    "SELECT key, status, rows_loaded, rows_rejected FROM bucket_fdw.load('source', 'target')";

const STATUSES: &str = "SELECT string_agg(status, ',') FROM bucket_fdw.load('source', 'target')";

const CREATE_LEDGER: &str = "SELECT bucket_fdw.create_ledger('target')";

/// [`STATUSES`] for another target.
#[track_caller]
fn statuses(t: &Session, target: &str) -> String {
    t.value(&STATUSES.replace("'target'", &format!("'{target}'")))
}

/// Two objects with three rows, the foreign table `source` on them, and an empty `target`.
fn feed(t: Fixture) -> Fixture {
    t.put("in/a.csv", "1,one\n2,two\n");
    t.put("in/b.csv", "3,three\n");
    t.table("source", "id int, name text", "in/", "format 'csv'");
    t.run("CREATE TABLE target (id int, name text)");
    t
}

fn ids(t: &Session) -> String {
    t.value("SELECT coalesce(string_agg(id::text, ',' ORDER BY id), '') FROM target")
}

/// Makes the table `t` that `describe()` gives for a prefix, and returns its statement.
#[track_caller]
fn create_described(t: &Fixture, prefix: &str, options: &str) -> String {
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    t.notices();
    let statement = t.value(&format!(
        "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/{prefix}', 't', $json${options}$json$)"
    ));
    t.run(&statement);
    statement
}

/// A table's columns, as `name type, …`.
fn columns(t: &Session, table: &str) -> String {
    t.value(&format!(
        "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0"
    ))
}
