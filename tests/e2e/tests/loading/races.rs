//! Loads and replays beside each other and beside other writers, and after a cancel or a crash.

use bucket_e2e::*;

use crate::night::{REPLAY, load, night, put, rows, wait_for_waiters};

const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

/// Runs `sql` against another transaction, which commits once it is waited for. A serialization
/// failure is retried, where the level allows one.
fn against(t: &Fixture, level: &str, other: &str, sql: &str) -> Vec<String> {
    let (rival, session) = (t.connect(), t.connect());
    rival.run(&format!("BEGIN; {other}"));
    session.run(&format!("SET default_transaction_isolation = '{level}'"));
    let running = session.start(sql);
    wait_for_waiters(t, 1);
    rival.run("COMMIT");
    let rows = running.finish().unwrap_or_else(|error| {
        assert_ne!(level, "READ COMMITTED", "{error}");
        error.is("40001");
        session.rows(sql)
    });
    rows.iter().map(|row| row.join("|")).collect()
}

#[test]
fn a_merge_meets_another_writers_row() {
    let before_trigger = "CREATE TRIGGER same BEFORE UPDATE ON target FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()";
    for (other, left) in [
        ("INSERT INTO target VALUES (2, 'other')", "1new 2new"),
        ("UPDATE target SET name = 'other'", "1new 2new"),
        ("UPDATE target SET id = 7", "1new 2new 7old"),
        ("DELETE FROM target", "1new 2new"),
    ] {
        for setup in ["", before_trigger] {
            let t = night(Fixture::new(), &[("a", "1,new\n2,new\n")]);
            t.run(setup);
            for level in LEVELS {
                t.run("TRUNCATE target; SELECT bucket_fdw.forget('target'); INSERT INTO target VALUES (1, 'old')");
                against(&t, level, other, &load("mode => 'merge'"));
                assert_eq!(rows(&t), left, "{level}: {other}; {setup}");
            }
        }
    }
}

#[test]
fn a_key_or_a_parent_that_another_writer_takes_makes_a_bad_row() {
    for (other, left) in [
        ("INSERT INTO target VALUES (2, 'a')", "1a 2a"),
        ("DELETE FROM parent WHERE name = 'b'", "1a"),
    ] {
        for level in LEVELS {
            let t = night(Fixture::new(), &[("a", "1,a\n2,b\n")]);
            t.run("CREATE TABLE parent (name text PRIMARY KEY); INSERT INTO parent VALUES ('a'), ('b');
                   ALTER TABLE target ADD FOREIGN KEY (name) REFERENCES parent");
            assert_eq!(
                against(&t, level, other, &load("on_violation => 'reject'")),
                ["loaded 1 0 0 1 0"]
            );
            assert_eq!(
                (rows(&t), t.value("SELECT rownum FROM errors")),
                (left.to_owned(), "2".to_owned())
            );
        }
    }
}

#[test]
fn a_loaded_rows_parent_stays_and_readers_do_not_wait() {
    let t = night(Fixture::new(), &[("a", "1,a\n")]);
    t.run("CREATE TABLE parent (name text PRIMARY KEY); INSERT INTO parent VALUES ('a');
           ALTER TABLE target ADD FOREIGN KEY (name) REFERENCES parent; CREATE INDEX ON target (name)");
    let loader = t.connect();
    loader.run(&format!("BEGIN; {}", load("")));
    assert_eq!(
        t.value("SET enable_seqscan = off; SELECT count(*) FROM target WHERE name = 'a'"),
        "0"
    );
    let deleting = t.connect().start("DELETE FROM parent");
    wait_for_waiters(&t, 1);
    loader.run("COMMIT");
    deleting.error().is("23503");
}

#[test]
fn a_replay_meets_another_or_a_reload() {
    let reload = load("reload_changed => true");
    for level in LEVELS {
        for (other, left) in [(REPLAY, "2a"), (&reload, "3a")] {
            let t = night(Fixture::new(), &[("a", "x,a\n")]);
            t.run(&format!("ALTER TABLE target DROP CONSTRAINT target_pkey; {}; UPDATE errors SET rawrecord = '2,a'", load("")));
            put(&t, &[("a", "3,a\n")]);
            assert_eq!(against(&t, level, other, REPLAY), ["0|0|0"]);
            assert_eq!(rows(&t), left);
        }
    }
}

#[test]
fn a_cancel_or_a_kill_in_the_middle_leaves_all_to_the_next_call() {
    let cluster = start_cluster(ClusterOptions::default());
    let t = night(
        Setup::default().cluster(cluster).start(),
        &[("a", "1,a\nx,b\n"), ("b", "3,c\n")],
    );
    t.run(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
         CREATE TRIGGER pause AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION pause()",
    );
    let merge = load("mode => 'merge', on_violation => 'reject', on_bad_object => 'skip'");
    for (call, left) in [(&*merge, "1a 3c"), (REPLAY, "1a 2b 3c")] {
        for (level, crashes) in LEVELS.into_iter().zip([true, false, true]) {
            let (holder, session) = (t.connect(), t.connect());
            holder.run("SELECT pg_advisory_lock(1)");
            let running =
                session.start(&format!("SET TRANSACTION ISOLATION LEVEL {level}; {call}"));
            holder.wait_until("SELECT count(*) = 1 FROM pg_locks WHERE NOT granted");
            match crashes {
                true => t.cluster().kill(session.pid()).unwrap(),
                false => session.cancel(),
            }
            running.finish().unwrap_err();
        }
        let after = t.connect();
        after.run(&format!(
            "SET synchronous_commit = on; {call}; {call}; UPDATE errors SET rawrecord = '2,b'"
        ));
        assert_eq!(rows(&after), left);
    }
    assert_eq!(t.connect().value("SELECT count(*) FROM errors"), "0");
}
