//! What version 0.1.0 stored opens whole: after `ALTER EXTENSION … UPDATE`, and from a dump.
//!
//! `0.1.0/make.sql` says what the snapshot holds. That version's library wrote the other files.

mod catalog;
mod ledgers;
#[path = "../loading/replica.rs"]
mod replica;
mod stored;

use std::fs;
use std::path::PathBuf;
use std::sync::Once;

use bucket_e2e::*;
use bucket_rig::folders::files_below;

const UPDATE: &str = "ALTER EXTENSION bucket_fdw UPDATE";

fn snapshot(file: &str) -> PathBuf {
    workspace().join("tests/e2e/tests/upgrade/0.1.0").join(file)
}

/// A database as 0.1.0 left it, under today's library.
fn before_update(setup: Setup) -> Fixture {
    static ADDED: Once = Once::new();
    ADDED.call_once(|| (installation().add_version("0.1.0", &snapshot("install.sql"))).unwrap());
    let t = restore(setup, "VERSION '0.1.0'");
    assert_eq!(
        t.value("SELECT extversion FROM pg_extension WHERE extname = 'bucket_fdw'"),
        "0.1.0"
    );
    let database = t.value("SELECT oid FROM pg_database WHERE datname = current_database()");
    for (kind, name) in [
        ("error_log", "'logged'::regclass::oid"),
        (
            "persistent_error_log",
            "'public'::regnamespace::oid || '_' || encode('logged_persistently', 'hex')",
        ),
    ] {
        let name = t.value(&format!("SELECT {name}"));
        let (path, log) = (
            format!("bucket_fdw/{kind}/{database}/{name}"),
            fs::read(snapshot(kind)),
        );
        t.cluster().write_file(&path, &log.unwrap()).unwrap();
    }
    t
}

fn updated() -> Fixture {
    let t = before_update(Setup::default());
    t.run(UPDATE);
    t
}

/// A dump of 0.1.0, restored straight into today's version.
fn restored() -> Fixture {
    restore(Setup::default(), "")
}

/// `version` is a clause for the dump's `CREATE EXTENSION`.
fn restore(setup: Setup, version: &str) -> Fixture {
    let t = setup.embedded().without_extension().start();
    let objects = snapshot("objects");
    for file in files_below(&objects) {
        let path = file.strip_prefix(&objects).unwrap().to_str().unwrap();
        let (bucket, key) = path.split_once('/').unwrap();
        t.store().create_bucket(bucket).unwrap();
        (t.store().put(bucket, key, fs::read(&file).unwrap().into())).unwrap();
    }
    let dump = fs::read_to_string(snapshot("dump.sql")).unwrap();
    t.psql(dump.replace(
        "WITH SCHEMA bucket_fdw",
        &format!("WITH SCHEMA bucket_fdw {version}"),
    ));
    t
}

/// Loads the snapshot's one-object feed.
#[track_caller]
fn status(t: &Session, target: &str) -> String {
    t.value(&format!(
        "SELECT status FROM bucket_fdw.load('feed', '{target}')"
    ))
}
