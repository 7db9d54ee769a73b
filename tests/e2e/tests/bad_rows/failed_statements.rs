//! When the limit fails a statement, a background worker keeps its bad rows.

use bucket_e2e::*;

use crate::{logged, with_table};

const CONTENT: &str = "1\nx\ny\nz\n";
const OPTIONS: &str = "format 'csv', reject_limit '1', log_into 'err'";

#[test]
fn they_are_there_at_once_and_no_rollback_takes_them() {
    let t = with_table(CONTENT, OPTIONS);
    t.run("CREATE TABLE target (id int)");
    t.run("BEGIN");
    let error = t.error("INSERT INTO target TABLE t");
    assert_eq!(logged(&t.connect()), ["2", "3"]);
    t.run("ROLLBACK");
    let (_, query) = error.hint.rsplit_once("with: ").unwrap();
    assert_eq!(t.rows(query).len(), 2);
    t.run("DO $$ BEGIN PERFORM * FROM t; EXCEPTION WHEN data_exception THEN NULL; END $$");
    assert_eq!(logged(&t), ["2", "2", "3", "3"]);
    assert_eq!(t.value("SELECT count(*) FROM target"), "0");
}

#[test]
fn many_are_all_there_at_once() {
    let t = with_table(
        &"x\n".repeat(30_000),
        "reject_limit '25000', log_into 'err'",
    );
    t.error("TABLE t");
    assert_eq!(t.value("SELECT count(*) FROM err"), "25001");
}

#[test]
fn they_arrive_once_the_callers_lock_is_gone() {
    let t = with_table(CONTENT, OPTIONS);
    t.run("BEGIN; TRUNCATE err; SAVEPOINT s");
    t.error("TABLE t").has("no longer locked");
    t.run("ROLLBACK TO s; COMMIT");
    t.wait_until("SELECT count(*) = 2 FROM err");
}

#[test]
fn the_worker_creates_a_missing_table_and_needs_no_committed_foreign_table() {
    let t = with_table(CONTENT, OPTIONS);
    t.run("DROP TABLE err");
    t.error("TABLE t");
    assert_eq!(logged(&t), ["2", "3"]);
    let create = t.table_sql("fresh", "id int", "in/", OPTIONS);
    t.error(&format!("{create}; TABLE fresh"));
    assert_eq!(
        t.value("SELECT count(*) FROM err WHERE relname = 'fresh'"),
        "2"
    );
}

#[test]
fn a_warning_says_why_they_could_not_be_stored() {
    let t = with_table(CONTENT, OPTIONS);
    for (before, reason) in [
        ("SET TRANSACTION READ ONLY", "read-only"),
        (
            "ALTER FOREIGN TABLE t OPTIONS (SET log_into 'fresh')",
            "not committed",
        ),
    ] {
        t.error(&format!("{before}; TABLE t"))
            .has("reject limit")
            .lacks("SELECT");
        t.notice("not stored").has(reason);
    }
    t.run("ALTER TABLE err ADD CHECK (rownum < 3)");
    t.error("TABLE t").has("reject limit");
    t.notice("not stored").has("worker failed");
    assert_eq!(logged(&t).len(), 0);
}

#[test]
fn with_no_free_worker_a_warning_says_so() {
    let cluster = start_cluster(ClusterOptions::default().setting("max_worker_processes", "0"));
    let t = Setup::default().cluster(cluster).start();
    t.put("in/a.csv", CONTENT);
    t.table("t", "id int", "in/", OPTIONS);
    t.error("TABLE t").has("reject limit");
    t.notice("not stored").has("max_worker_processes");
    assert_eq!(t.value("SELECT count(*) FROM pg_ls_tmpdir()"), "0");
}

#[test]
fn every_scan_of_the_failed_query_keeps_its_rows_once() {
    let t = with_table(CONTENT, OPTIONS);
    t.put("other/a.csv", "w\n2\n3\n");
    t.table("other", "id int", "other/", OPTIONS);
    let take = || {
        t.lines("WITH gone AS (DELETE FROM err RETURNING *) SELECT rawrecord FROM gone ORDER BY 1")
    };
    for query in [
        "TABLE other UNION ALL TABLE t",
        "SELECT (SELECT max(id + other.id) FROM t) FROM other",
    ] {
        t.error(query).has("reject limit");
        assert_eq!(take(), ["w", "x", "y"], "{query}");
    }

    // The error loses nothing that was stored before its savepoint, or that an outer query holds.
    t.run("BEGIN; DECLARE c CURSOR FOR TABLE other UNION ALL TABLE t; FETCH 3 c; SAVEPOINT s");
    t.error("FETCH c");
    t.run("ROLLBACK TO s; COMMIT");
    assert_eq!(take(), ["w", "x", "y"]);
    t.run(
        "CREATE FUNCTION tried() RETURNS bool LANGUAGE plpgsql AS
           'BEGIN PERFORM * FROM t; EXCEPTION WHEN data_exception THEN RETURN true; END';
         SELECT tried() FROM other WHERE id = 2",
    );
    assert_eq!(take(), ["w", "x", "y"]);
}
