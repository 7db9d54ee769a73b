//! The ledger as a table: its rows, its name and `forget()`.

use bucket_e2e::*;

use crate::{LOAD, STATUSES, feed, ids, statuses};

#[test]
fn it_is_the_history_of_runs() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    t.assert_same(
        "SELECT url, etag, size, loaded_by, source, target::text, loaded_at <= now() FROM target_loads",
        "SELECT 's3://$BUCKET/' || key, etag, size, current_user::text, 'public.source', 'target', true
         FROM bucket_fdw.list('lake', 's3://$BUCKET/in/')",
    );
}

#[test]
fn forget_lets_objects_load_again() {
    let t = feed(Fixture::new());
    assert_eq!(t.value("SELECT bucket_fdw.forget('target')"), "0");
    t.run(LOAD);
    assert_eq!(t.value("SELECT bucket_fdw.forget('target', 'in/')"), "0");
    assert_eq!(
        t.value("SELECT bucket_fdw.forget('target', 'in/b.csv')"),
        "1"
    );
    assert_eq!(t.value(STATUSES), "skipped,loaded");
    assert_eq!(
        t.value("SELECT bucket_fdw.forget('target', 's3://$BUCKET/in/a.csv')"),
        "1"
    );
    assert_eq!(t.value(STATUSES), "loaded,skipped");
    assert_eq!(t.value("SELECT bucket_fdw.forget('target')"), "2");
    assert_eq!(ids(&t), "1,1,2,2,3,3");
}

#[test]
fn it_survives_dump_and_restore() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    let restored = Setup::default().bucket_of(&t).without_extension().start();
    restored.psql(t.pg_dump(&[]));
    t.put("in/c.csv", "4,four\n");
    assert_eq!(restored.value(STATUSES), "skipped,skipped,loaded");
    assert_eq!(ids(&restored), "1,2,3,4");
}

#[test]
fn a_load_touches_no_other_targets_ledger() {
    let t = feed(Fixture::new());
    t.run(
        "CREATE TABLE other (LIKE target); CREATE TABLE dropped (LIKE target);
         SELECT bucket_fdw.load('source', 'other'), bucket_fdw.load('source', 'dropped'); DROP TABLE dropped",
    );
    let holder = t.connect();
    holder.run("BEGIN; LOCK other, other_loads, dropped_loads");
    assert_eq!(t.value(STATUSES), "loaded,loaded");
    t.run("ALTER TABLE target RENAME TO renamed");
    assert_eq!(statuses(&t, "renamed"), "skipped,skipped");
    assert_eq!(t.value("SELECT bucket_fdw.forget('renamed')"), "2");
}

#[test]
fn long_and_odd_names_get_ledgers_of_their_own() {
    let t = feed(Fixture::new());
    let stem = "é".repeat(31);
    for name in [
        format!("{stem}a"),
        format!("{stem}b"),
        "Mixed \"\"Case\"\"; --".to_owned(),
    ] {
        t.run(&format!("CREATE TABLE \"{name}\" (LIKE target)"));
        let load = STATUSES.replace("'target'", &format!("'\"{name}\"'"));
        assert_eq!(
            [t.value(&load), t.value(&load)],
            ["loaded,loaded", "skipped,skipped"]
        );
    }
    assert_eq!(
        t.value("SELECT count(*) FROM pg_tables WHERE tablename LIKE '%loads'"),
        "3"
    );
}

#[test]
fn a_table_that_someone_else_put_there_is_refused() {
    let t = feed(Fixture::new());
    t.run("CREATE TABLE other (LIKE target); SELECT bucket_fdw.load('source', 'other'); GRANT SELECT ON other_loads TO PUBLIC");
    let stranger = t.role("stranger");
    for (planted, reason) in [
        (
            "TABLE target_loads (LIKE other_loads INCLUDING ALL)",
            "belongs to",
        ),
        ("TABLE target_loads (url text)", "no column"),
        (
            "VIEW target_loads AS TABLE other_loads",
            "not a plain table",
        ),
    ] {
        stranger.run(&format!("CREATE {planted}"));
        t.error(LOAD).is("42809").has(reason);
        t.error("SELECT bucket_fdw.forget('target')").is("42809");
        stranger.run("DROP OWNED BY CURRENT_USER");
        t.run(&format!(
            "GRANT CREATE ON SCHEMA public TO {}",
            stranger.user()
        ));
    }
    assert_eq!(ids(&t), "");
}

#[test]
fn tables_that_do_not_suit_are_refused() {
    let t = feed(Fixture::new());
    t.error("SELECT bucket_fdw.load('target', 'source')")
        .is("42809");
    t.error("SELECT bucket_fdw.load('source', 'source')")
        .has("read");
    t.error("SELECT bucket_fdw.load('source', NULL)")
        .is("22004");
    t.error("SELECT bucket_fdw.load('source', 1::regclass)")
        .is("42P01");
    t.run("ALTER TABLE target DROP name");
    t.error(LOAD).is("42703").has("\"name\"");
}

#[test]
fn keys_in_any_script_work_in_another_encoding() {
    let t = feed(Setup::default().encoding("LATIN1").start());
    t.put("in/été 'x'.csv", b"4,\xe9\n");
    assert_eq!(t.lines(LOAD)[2], "in/été 'x'.csv|loaded|1|0");
    assert_eq!(
        t.value("SELECT bucket_fdw.forget('target', 'in/été ''x''.csv')"),
        "1"
    );
}

#[test]
fn a_key_that_the_database_cannot_hold_is_named() {
    let t = feed(Setup::default().encoding("LATIN1").start());
    t.put("in/c-한.csv", "4,four\n");
    for sql in [LOAD, "SELECT bucket_fdw.list('lake', 's3://$BUCKET/in/')"] {
        t.error(sql).is("22P05").has("in/c-?.csv");
    }
    assert_eq!(ids(&t), "");
}
