//! A crash empties unlogged tables, and must not leave a ledger that says otherwise.

use bucket_e2e::*;

use crate::{CREATE_LEDGER, LOAD, STATUSES, feed, ids, statuses};

/// One of whose two partitions is unlogged.
const MIXED: &str =
    "DROP TABLE target; CREATE TABLE target (id int, name text) PARTITION BY LIST (id);
    CREATE UNLOGGED TABLE three PARTITION OF target FOR VALUES IN (3);
    CREATE TABLE rest PARTITION OF target DEFAULT";

fn on_own_cluster() -> Fixture {
    let cluster = start_cluster(ClusterOptions::default());
    feed(Setup::default().cluster(cluster).start())
}

fn crash(t: &Fixture) -> Session {
    t.connect().run("CHECKPOINT");
    t.cluster().crash().unwrap();
    t.connect()
}

#[test]
fn a_change_of_persistence_holds_before_the_next_load() {
    let t = on_own_cluster();
    t.run(&format!(
        "CREATE UNLOGGED TABLE kept (LIKE target); CREATE UNLOGGED TABLE lost (LIKE target);
         SELECT bucket_fdw.load('source', 'kept'), bucket_fdw.load('source', 'lost'); {LOAD};
         ALTER TABLE kept SET LOGGED; ALTER TABLE target SET UNLOGGED"
    ));
    let t = crash(&t);
    assert_eq!(statuses(&t, "kept"), "skipped,skipped");
    assert_eq!(t.value(STATUSES), "loaded,loaded");
    t.run("INSERT INTO lost TABLE kept");
    t.error("SELECT bucket_fdw.load('source', 'lost')")
        .is("55000");
}

#[test]
fn a_target_that_a_crash_emptied_in_part_is_refused() {
    let t = on_own_cluster();
    t.run(&format!("{MIXED}; {LOAD}"));
    t.cluster().restart().unwrap();
    assert_eq!(t.connect().value(STATUSES), "skipped,skipped");

    let after = crash(&t);
    after.error(LOAD).is("55000").has("may have lost rows");
    after.run("ALTER TABLE three SET LOGGED; SELECT bucket_fdw.forget('target', 'in/b.csv')");
    after.error(LOAD).is("55000");
    after.run(&format!("ALTER TABLE three SET UNLOGGED; {CREATE_LEDGER}"));
    assert_eq!(after.value(STATUSES), "skipped,loaded");

    let after = crash(&t);
    after.error(LOAD).is("55000");
    after.run("TRUNCATE target; SELECT bucket_fdw.forget('target')");
    assert_eq!(after.value(STATUSES), "loaded,loaded");
    assert_eq!(ids(&after), "1,2,3");
}

#[test]
fn so_is_one_whose_ledger_cannot_be_unlogged_with_it() {
    let t = on_own_cluster();
    t.run(&format!(
        "CREATE TABLE base (LIKE target); CREATE VIEW shown AS TABLE base;
         SELECT bucket_fdw.load('source', 'shown'); {LOAD};
         CREATE PUBLICATION history FOR TABLE target_loads;
         ALTER TABLE base SET UNLOGGED; ALTER TABLE target SET UNLOGGED"
    ));
    let t = crash(&t);
    for load in [LOAD, "SELECT bucket_fdw.load('source', 'shown')"] {
        t.error(load).is("55000").has("may have lost rows");
    }
}

#[test]
fn the_ledger_is_stored_as_the_whole_target_is() {
    let t = feed(Fixture::new());
    let persistence = "SELECT relpersistence FROM pg_class WHERE oid = 'target_loads'::regclass";
    t.run(&format!("{MIXED}; {LOAD}"));
    assert_eq!(t.value(persistence), "p");
    t.run("ALTER TABLE rest SET UNLOGGED");
    assert_eq!(t.value(persistence), "u");
    t.run(&format!(
        "CREATE TABLE four PARTITION OF target FOR VALUES IN (4); {LOAD}"
    ));
    assert_eq!(t.value(persistence), "p");
    assert_eq!(ids(&t), "1,2,3");

    let user = t.lake_user("user");
    t.run("GRANT SELECT ON source TO PUBLIC");
    for _ in 0..2 {
        user.run("BEGIN; CREATE TEMPORARY TABLE target (id int, name text) ON COMMIT DROP");
        assert_eq!(
            [STATUSES, STATUSES, persistence].map(|sql| user.value(sql)),
            ["loaded,loaded", "skipped,skipped", "t"]
        );
        user.run("COMMIT");
    }
}
