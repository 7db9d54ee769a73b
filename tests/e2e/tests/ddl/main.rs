//! Options, credentials, and the warehouses' own DDL.

mod credentials;
mod dumps;
mod execute;
mod keys;
mod scripts;
mod search_path;
mod values;
mod vendors;

use bucket_e2e::*;

/// Options for a table with its own keys, which reads `in/`.
const OWN_KEYS: &str = "format 'csv', access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY'";

fn execute_sql(script: &str) -> String {
    format!("SELECT bucket_fdw.execute($script$ {script} $script$)")
}

/// With the object `in/a.csv`, and no user mapping.
fn without_mapping(setup: Setup) -> Fixture {
    let t = setup.start();
    t.put("in/a.csv", "1\n2\n");
    t.run("DROP USER MAPPING FOR CURRENT_USER SERVER lake");
    t
}

/// A role that may create tables on `lake`, but has no user mapping.
fn owner(t: &Fixture, name: &str) -> Session {
    let session = t.role(name);
    t.run(&format!(
        "GRANT USAGE ON FOREIGN SERVER lake TO {}",
        session.user()
    ));
    session
}

/// The owner of each server that holds a table's keys.
fn key_owners(t: &Fixture) -> Vec<String> {
    t.lines("SELECT srvowner::regrole::text FROM pg_foreign_server WHERE srvname LIKE 'bucket_fdw_keys%' ORDER BY 1")
}

#[track_caller]
fn assert_reads(session: &Session, table: &str) {
    assert_eq!(session.lines(&format!("SELECT * FROM {table}")), ["1", "2"]);
}

#[track_caller]
fn assert_no_key(text: &str) {
    assert!(
        !text.contains(ACCESS_KEY) && !text.contains(SECRET_KEY),
        "a key shows in {text}"
    );
}
