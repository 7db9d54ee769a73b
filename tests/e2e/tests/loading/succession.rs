//! Which ledger is a target's: through renames, copies, rebuilds and changes of owner.

use bucket_e2e::*;

use crate::{CREATE_LEDGER, LOAD, STATUSES, feed, ids, statuses};

const REBUILD: &str =
    "CREATE TABLE rebuilt AS TABLE target; DROP TABLE target; ALTER TABLE rebuilt RENAME TO target";

#[test]
fn a_target_with_rows_needs_create_ledger() {
    let t = feed(Fixture::embedded());
    t.run("INSERT INTO target VALUES (9)");
    let hint = "SELECT bucket_fdw.create_ledger('public.target')";
    t.error(LOAD).is("55000").has("no ledger").has(hint);
    assert!(t.s3().requests().is_empty());
    t.run(&format!("BEGIN; {hint}; ROLLBACK"));
    t.error(LOAD).is("55000");
    assert_eq!([t.value(hint), t.value(hint)], ["target_loads"; 2]);
    assert_eq!(t.value(STATUSES), "loaded,loaded");
    assert_eq!(t.value(hint), "target_loads");
    assert_eq!(t.value(STATUSES), "skipped,skipped");
    assert_eq!(ids(&t), "1,2,3,9");
}

#[test]
fn rows_count_wherever_they_are_and_whoever_may_see_them() {
    let t = feed(Fixture::new());
    let owner = t.lake_user("owner");
    t.run("DROP TABLE target; GRANT SELECT ON source TO PUBLIC");
    let table = "CREATE TABLE target (id int, name text)";
    for setup in [
        format!("{table} PARTITION BY LIST (id); CREATE TABLE base PARTITION OF target DEFAULT"),
        "CREATE TABLE base (id int, name text); CREATE VIEW target AS TABLE base".to_owned(),
        format!(
            "{table}; ALTER TABLE target ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
             CREATE POLICY blind ON target FOR INSERT WITH CHECK (true)"
        ),
    ] {
        owner.run(&format!("BEGIN; {setup}; SAVEPOINT empty"));
        assert_eq!(owner.value(STATUSES), "loaded,loaded");
        owner.run("ROLLBACK TO empty; INSERT INTO target VALUES (9)");
        owner.error(LOAD).is("55000");
        owner.run("ROLLBACK");
    }
    owner.run(&format!(
        "{table}; REVOKE SELECT ON target FROM CURRENT_USER"
    ));
    owner.error(LOAD).is("55000");
}

#[test]
fn rows_count_that_an_old_snapshot_does_not_see() {
    let t = feed(Fixture::new());
    let late = t.connect();
    late.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    t.run("INSERT INTO target TABLE source");
    late.error(LOAD).is("55000");
}

#[test]
fn a_copy_is_refused_until_it_has_a_copy_of_the_ledger() {
    let t = feed(Fixture::new());
    t.run(&format!(
        "{LOAD}; CREATE TABLE copy (LIKE target INCLUDING ALL); INSERT INTO copy TABLE target"
    ));
    t.error("SELECT bucket_fdw.load('source', 'copy')")
        .is("55000")
        .has("public.copy_loads");
    t.run("SELECT bucket_fdw.create_ledger('copy'); INSERT INTO copy_loads TABLE target_loads");
    assert_eq!(statuses(&t, "copy"), "skipped,skipped");
}

#[test]
fn a_dump_that_leaves_out_the_ledger_or_its_rows_is_refused() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    for left_out in ["--exclude-table", "--exclude-table-data"] {
        let restored = Setup::default().bucket_of(&t).without_extension().start();
        restored.psql(t.pg_dump(&[left_out, "target_loads*"]));
        restored.error(LOAD).is("55000").has("has rows");
        restored.run(&format!("BEGIN; {CREATE_LEDGER}; ROLLBACK"));
        restored.error(LOAD).is("55000");
        restored.run("TRUNCATE target");
        assert_eq!(restored.value(STATUSES), "loaded,loaded");
    }
}

#[test]
fn a_full_dump_keeps_a_ledger_that_is_empty_or_has_another_name() {
    let t = feed(Fixture::new());
    t.run(&format!(
        "{LOAD}; ALTER TABLE target RENAME TO former; TRUNCATE former;
         CREATE TABLE target AS SELECT 9 AS id, '' AS name; {CREATE_LEDGER}"
    ));
    let restored = Setup::default().bucket_of(&t).without_extension().start();
    restored.pg_restore(&[], &t.pg_dump(&["--format=custom"]));
    assert_eq!(statuses(&restored, "former"), "skipped,skipped");
    assert_eq!(restored.value(STATUSES), "loaded,loaded");
}

#[test]
fn it_survives_pg_upgrade() {
    let cluster = start_cluster(ClusterOptions::default());
    let t = feed(Setup::default().cluster(cluster).start());
    t.run(&format!(
        "ALTER TABLE target SET UNLOGGED; {LOAD}; ALTER TABLE target RENAME TO renamed"
    ));
    t.cluster().pg_upgrade().unwrap();
    assert_eq!(statuses(&t.connect(), "renamed"), "skipped,skipped");
    t.cluster().crash().unwrap();
    assert_eq!(statuses(&t.connect(), "renamed"), "loaded,loaded");
}

#[test]
fn it_outlives_the_extension() {
    let t = feed(Fixture::new());
    t.run(&format!(
        "{LOAD}; ALTER TABLE target RENAME TO renamed; DROP EXTENSION bucket_fdw CASCADE;
         CREATE EXTENSION bucket_fdw;
         CREATE SERVER lake FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint '$ENDPOINT');
         CREATE USER MAPPING FOR PUBLIC SERVER lake OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY')"
    ));
    t.table("source", "id int, name text", "in/", "format 'csv'");
    assert_eq!(statuses(&t, "renamed"), "skipped,skipped");
}

#[test]
fn it_stays_with_a_target_that_is_renamed_or_moved() {
    let t = feed(Fixture::new());
    t.run(&format!("{LOAD}; CREATE SCHEMA old; ALTER TABLE target RENAME TO former; ALTER TABLE former SET SCHEMA old"));
    assert_eq!(statuses(&t, "old.former"), "skipped,skipped");
    t.run("CREATE TABLE target (id int, name text)");
    assert_eq!(t.value(STATUSES), "loaded,loaded");
    t.notice("is \"target_loads_2\"");
    assert_eq!(t.value("SELECT bucket_fdw.forget('target')"), "2");
    t.run("ALTER TABLE target_loads RENAME TO anything");
    assert_eq!(statuses(&t, "old.former"), "skipped,skipped");
}

#[test]
fn a_nightly_swap_reuses_its_ledgers() {
    let t = feed(Fixture::new());
    for _ in 0..4 {
        t.run("CREATE TABLE fresh (LIKE target)");
        assert_eq!(statuses(&t, "fresh"), "loaded,loaded");
        t.run("DROP TABLE target; ALTER TABLE fresh RENAME TO target");
        assert_eq!(t.value(STATUSES), "skipped,skipped");
    }
    let ledgers = "SELECT tablename FROM pg_tables WHERE tablename LIKE '%\\_loads%' ORDER BY 1";
    assert_eq!(t.lines(ledgers), ["fresh_loads", "fresh_loads_2"]);
}

#[test]
fn an_empty_table_of_the_same_name_loads_everything_and_leaves_the_history() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    for more in ["", CREATE_LEDGER] {
        t.run(&format!(
            "DROP TABLE target; CREATE TABLE target (id int, name text); {more}"
        ));
        assert_eq!(t.value(STATUSES), "loaded,loaded");
    }
    let restored = Setup::default().bucket_of(&t).without_extension().start();
    restored.psql(t.pg_dump(&[]));
    let history =
        "SELECT target, version FROM target_loads WHERE key = 'in/a.csv' ORDER BY loaded_at";
    assert_eq!(restored.lines(history), ["-|-1", "-|-2", "target|1"]);
    assert_eq!(restored.value(STATUSES), "skipped,skipped");
}

#[test]
fn a_rebuilt_table_is_refused_until_it_is_given_the_old_ledger() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    for remedy in [CREATE_LEDGER, "UPDATE target_loads SET target = 'target'"] {
        t.run(REBUILD);
        t.error(LOAD).is("55000").has("public.target_loads records");
        t.run(remedy);
        assert_eq!(t.value(STATUSES), "skipped,skipped");
        assert_eq!(
            t.value("SELECT DISTINCT target FROM target_loads"),
            "target"
        );
    }
}

#[test]
fn it_follows_its_target_to_a_new_owner() {
    let t = feed(Fixture::new());
    let (first, second) = (t.role("first"), t.role("second"));
    t.run(&format!(
        "ALTER TABLE target OWNER TO {}; {LOAD}; ALTER TABLE target RENAME TO moved; TRUNCATE moved;
         ALTER TABLE moved OWNER TO {}",
        first.user(),
        second.user()
    ));
    first.error("DELETE FROM target_loads").is("42501");
    t.run(&format!("DROP OWNED BY {}", first.user()));
    assert_eq!(second.value("SELECT count(*) FROM target_loads"), "2");
    assert_eq!(statuses(&t, "moved"), "skipped,skipped");

    t.run("ALTER EVENT TRIGGER bucket_fdw_follow_targets DISABLE; ALTER TABLE moved OWNER TO CURRENT_USER");
    assert_eq!(statuses(&t, "moved"), "skipped,skipped");
}

#[test]
fn two_ledgers_for_one_target_are_refused() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    let dump = String::from_utf8(t.pg_dump(&["--table=target_loads"])).unwrap();
    t.psql(dump.replace("target_loads", "backup"));
    t.error(LOAD).is("55000").has("public.backup");
    t.run("DROP TRIGGER bucket_fdw_target ON backup");
    assert_eq!(t.value(STATUSES), "skipped,skipped");
}
