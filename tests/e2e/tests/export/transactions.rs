//! Objects appear at the commit, and only for the work that commits.

use bucket_e2e::*;

use crate::{HUGE, LARGE, assert_only, csv_table, text_below};

#[test]
fn nothing_is_visible_before_the_commit() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.run(&format!(
        "BEGIN; INSERT INTO w VALUES (0); INSERT INTO w {LARGE}"
    ));
    assert_eq!((t.keys("").len(), t.open_uploads().len()), (0, 1));
    t.run("COMMIT");
    assert_eq!((t.keys("").len(), t.open_uploads().len()), (2, 0));
}

#[test]
fn a_rollback_an_error_and_a_lost_client_leave_nothing() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.run(&format!(
        "BEGIN; INSERT INTO w VALUES (0); INSERT INTO w {LARGE}; ROLLBACK"
    ));
    t.error(&format!(
        "INSERT INTO w SELECT g / (180 - g), v FROM ({HUGE}) q (g, v)"
    ))
    .is("22012");
    assert_only(&t, &[]);
    t.connect().run(&format!("BEGIN; INSERT INTO w {LARGE}"));
    assert_only(&t, &[]);
}

#[test]
fn savepoints_and_exception_blocks() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.run(&format!(
        "BEGIN; INSERT INTO w VALUES (1);
         SAVEPOINT a; INSERT INTO w VALUES (2); RELEASE a;
         SAVEPOINT b; INSERT INTO w VALUES (-1); SAVEPOINT c; INSERT INTO w {LARGE}; RELEASE c; ROLLBACK TO b"
    ));
    assert_only(&t, &[]);
    t.run(
        "DO $$ BEGIN
           FOR n IN 3..6 LOOP
             BEGIN INSERT INTO w VALUES (n); INSERT INTO w SELECT 10 * n / (n % 2);
             EXCEPTION WHEN division_by_zero THEN END;
           END LOOP;
         END $$; COMMIT",
    );
    assert_eq!(text_below(&t, ""), "1,\n2,\n3,\n30,\n5,\n50,\n");
}

#[test]
fn a_procedure_commits_as_it_goes() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.run("DO $$ BEGIN INSERT INTO w VALUES (1); COMMIT; INSERT INTO w VALUES (2); ROLLBACK; INSERT INTO w VALUES (3); END $$");
    assert_eq!(text_below(&t, ""), "1,\n3,\n");
}

#[test]
fn prepare_is_refused() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.error(&format!(
        "BEGIN; INSERT INTO w {LARGE}; PREPARE TRANSACTION 'x'"
    ))
    .is("0A000")
    .has("bucket_fdw");
    assert_only(&t, &[]);
}

#[test]
fn a_serialization_failure_publishes_nothing() {
    let t = Fixture::embedded();
    t.put("d/old", "0,\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    t.run("CREATE TABLE n (i int)");
    let other = t.connect();
    let skew = "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO n SELECT count(*) FROM n";
    t.run(&format!(
        "{skew}; INSERT INTO w {LARGE}; INSERT INTO w VALUES (1)"
    ));
    other.run(&format!("{skew}; COMMIT"));
    t.error("COMMIT").is("40001");
    assert_only(&t, &["d/old"]);
    assert!(
        !t.s3()
            .requests()
            .iter()
            .any(|request| matches!(request.op, Op::Put | Op::CompleteUpload))
    );
    t.run(&format!("{skew}; INSERT INTO w VALUES (1); COMMIT"));
    assert_eq!(text_below(&t, ""), "1,\n");
}

#[test]
fn a_thousand_inserts_in_one_transaction() {
    let t = Fixture::embedded();
    t.put("d/old", "0,\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    t.run("DO $$ BEGIN FOR n IN 1..1000 LOOP INSERT INTO w VALUES (n); END LOOP; END $$");
    assert_eq!(
        text_below(&t, ""),
        (1..=1000).map(|n| format!("{n},\n")).collect::<String>()
    );
    assert_eq!(
        t.s3().requests().len(),
        1000 + 6,
        "a put each, four pages of listings, a probe and one delete"
    );
}

#[test]
fn only_so_many_small_objects_wait_in_memory() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    t.run("BEGIN; DO $$ BEGIN FOR n IN 1..20 LOOP INSERT INTO w VALUES (n, repeat('x', 1000000)); END LOOP; END $$");
    assert!((4..=8).contains(&t.open_uploads().len()));
    t.run("COMMIT");
    assert_eq!(t.keys("").len(), 20);
}

#[test]
fn a_commit_that_fails_after_publishing_takes_its_objects_back() {
    let t = Fixture::embedded();
    t.put("d/old", "0,\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    // PostgreSQL refuses this pair only once the callbacks of the commit have run.
    t.run(&format!(
        "BEGIN; INSERT INTO w {LARGE};
         CREATE TEMP TABLE a (id int PRIMARY KEY) ON COMMIT DELETE ROWS;
         CREATE TEMP TABLE b (id int REFERENCES a)"
    ));
    t.error("COMMIT").has("ON COMMIT");
    assert!(
        t.s3()
            .requests()
            .iter()
            .any(|request| request.op == Op::CompleteUpload)
    );
    assert_only(&t, &["d/old"]);
}
