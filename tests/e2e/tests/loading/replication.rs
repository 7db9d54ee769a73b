//! Ledgers and error tables through logical replication between two clusters, and a switchover.

use bucket_e2e::*;

use crate::replica::{Pair, on_logical_cluster};
use crate::{CREATE_LEDGER, LOAD, STATUSES, feed, ids, statuses};

const LOADS: &str =
    "SELECT target, key, version, rows_loaded, loaded_at FROM target_loads ORDER BY 2, 3";

/// The subscriber gets its tables from a dump of the schema.
fn copy_of_schema(t: &Fixture) -> Fixture {
    let subscriber = on_logical_cluster()
        .bucket_of(t)
        .without_extension()
        .start();
    // So that the same OID is another table's.
    subscriber.run("CREATE TABLE first (id int PRIMARY KEY, name text)");
    subscriber.psql(t.pg_dump(&["--schema-only"]));
    subscriber
}

#[test]
fn a_switchover_loads_only_what_is_new() {
    for format in ["binary = false", "binary = true"] {
        let t = feed(on_logical_cluster().start());
        t.run("ALTER FOREIGN TABLE source OPTIONS (ADD reject_limit '9', ADD log_into 'errors')");
        t.run("ALTER TABLE target REPLICA IDENTITY FULL");
        t.run(LOAD);
        let subscriber = copy_of_schema(&t);
        let pair = Pair::new(&t, &subscriber, "ALL TABLES", format);

        t.put("in/c.csv", "4,four\nx,\nx,\n");
        t.run(&format!(
            "{LOAD}; SELECT bucket_fdw.forget('target', 'in/b.csv'); DELETE FROM target WHERE id = 3;
             UPDATE errors SET rawrecord = '5,'; DELETE FROM errors WHERE rownum = 2"
        ));
        pair.catch_up();
        assert_eq!(subscriber.lines(LOADS), t.lines(LOADS));
        assert_eq!(
            subscriber.value("SELECT rownum, rawrecord FROM errors"),
            "3|5,"
        );

        pair.switch_over();
        subscriber.run("ALTER TABLE target RENAME TO renamed");
        assert_eq!(statuses(&subscriber, "renamed"), "skipped,loaded,skipped");
        assert_eq!(subscriber.value("SELECT sum(id) FROM renamed"), "10");
    }
}

#[test]
fn a_ledger_can_be_published_before_the_first_load_and_replicated_back() {
    let t = feed(on_logical_cluster().start());
    let subscriber = on_logical_cluster().bucket_of(&t).start();
    subscriber.table("source", "id int, name text", "in/", "format 'csv'");
    subscriber.run("CREATE TABLE first (); CREATE TABLE target (id int, name text)");
    for side in [&t, &subscriber] {
        side.run(CREATE_LEDGER);
    }
    let tables = "TABLE target, target_loads";
    let pair = Pair::new(&t, &subscriber, tables, "binary");
    t.run(&format!("{LOAD}; TRUNCATE target"));
    pair.switch_over();

    let back = Pair::new(&subscriber, &t, tables, "binary, copy_data = false");
    t.put("in/c.csv", "4,four\n");
    subscriber.run("SELECT bucket_fdw.forget('target', 'in/b.csv')");
    assert_eq!(subscriber.value(STATUSES), "skipped,loaded,loaded");
    back.switch_over();
    assert_eq!(t.lines(LOADS), subscriber.lines(LOADS));
    assert_eq!(t.value(STATUSES), "skipped,skipped,skipped");
    assert_eq!(ids(&t), "3,4");
}

#[test]
fn a_replica_of_the_target_alone_is_refused() {
    let t = feed(on_logical_cluster().start());
    t.run(LOAD);
    let subscriber = copy_of_schema(&t);
    Pair::new(&t, &subscriber, "TABLE target", "binary = false").switch_over();
    subscriber.error(LOAD).is("55000").has("is empty");
    subscriber.run("DROP TABLE target_loads");
    subscriber.error(LOAD).is("55000").has("no ledger");
    assert_eq!(ids(&subscriber), "1,2,3");
}
