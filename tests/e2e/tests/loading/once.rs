//! Each object loads exactly once, whatever fails and whoever else is loading.

use bucket_e2e::*;

use crate::night::wait_for_waiters;
use crate::{LOAD, feed, ids};

const LOADED: [&str; 2] = ["in/a.csv|loaded|2|0", "in/b.csv|loaded|1|0"];
const SKIPPED: [&str; 2] = ["in/a.csv|skipped|0|0", "in/b.csv|skipped|0|0"];

/// With a ledger that exists, so that only the claims make loads take turns.
fn with_ledger(t: Fixture) -> Fixture {
    let t = feed(t);
    t.run(&format!(
        "{LOAD}; SELECT bucket_fdw.forget('target'); TRUNCATE target"
    ));
    t
}

#[test]
fn loaded_objects_are_not_fetched_again() {
    let t = feed(Fixture::embedded());
    assert_eq!(t.lines(LOAD), LOADED);
    t.put("in/aa.csv", "4,four\n");
    t.put("in/empty.csv", "");
    t.s3().take_requests();
    assert_eq!(
        t.lines(LOAD),
        [
            SKIPPED[0],
            "in/aa.csv|loaded|1|0",
            SKIPPED[1],
            "in/empty.csv|loaded|0|0"
        ]
    );
    let fetched = t
        .s3()
        .requests()
        .into_iter()
        .filter(|request| request.op == Op::Get);
    assert_eq!(
        Vec::from_iter(fetched.map(|request| request.key)),
        ["in/aa.csv"]
    );
    assert_eq!(ids(&t), "1,2,3,4");
}

#[test]
fn a_rollback_takes_the_claims_along() {
    let t = with_ledger(Fixture::new());
    t.run(&format!("BEGIN; {LOAD}; ROLLBACK"));
    t.run(&format!("BEGIN; SAVEPOINT s; {LOAD}; ROLLBACK TO s"));
    assert_eq!(t.lines(LOAD), LOADED);
    assert_eq!(t.lines(LOAD), SKIPPED);
    t.run("COMMIT");
    assert_eq!(ids(&t), "1,2,3");
}

#[test]
fn a_failure_loads_nothing_and_a_retry_everything() {
    let t = with_ledger(Fixture::new());
    t.put("in/c.csv", "four,4\n");
    t.error(LOAD).is("22P02").has("in/c.csv").has("line 1");
    assert_eq!(ids(&t), "");
    t.put("in/c.csv", "4,four\n");
    assert_eq!(t.lines(LOAD), [LOADED[0], LOADED[1], "in/c.csv|loaded|1|0"]);
}

#[test]
fn a_load_that_is_cancelled_or_killed_is_done_by_the_one_that_waits() {
    for (stop, sqlstate) in [
        ("pg_cancel_backend", Some("57014")),
        ("pg_terminate_backend", None),
    ] {
        let t = with_ledger(Fixture::embedded());
        let gate = t.s3().gate(Rule::on(Op::Get).key("b.csv").times(1));
        let (first, second) = (t.connect(), t.connect());
        let (pid, stopped) = (first.pid(), first.start(LOAD));
        gate.wait();
        let waiting = second.start(LOAD);
        wait_for_waiters(&t, 1);
        t.run(&format!("SELECT {stop}({pid})"));
        let error = stopped.finish().unwrap_err();
        sqlstate.inspect(|sqlstate| _ = error.is(sqlstate));
        assert_eq!(waiting.rows().len(), 2);
        assert_eq!(ids(&t), "1,2,3");
    }
}

#[test]
fn three_sessions_at_once_load_each_row_once() {
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        for t in [feed(Fixture::embedded()), with_ledger(Fixture::embedded())] {
            let gate = t.s3().gate(Op::Get);
            let sessions = [t.connect(), t.connect(), t.connect()];
            let running = sessions.each_ref().map(|session| {
                session.run(&format!("SET default_transaction_isolation = '{level}'"));
                session.start(LOAD)
            });
            gate.wait();
            wait_for_waiters(&t, 2);
            gate.open();
            let mut statuses = Vec::new();
            for (session, outcome) in sessions.iter().zip(running.map(Running::finish)) {
                let rows = outcome.unwrap_or_else(|error| {
                    assert_ne!(level, "READ COMMITTED");
                    error.is("40001");
                    session.rows(LOAD)
                });
                statuses.push(rows[0][1].clone());
            }
            statuses.sort();
            assert_eq!(statuses, ["loaded", "skipped", "skipped"]);
            assert_eq!(ids(&t), "1,2,3");
        }
    }
}

#[test]
fn an_old_snapshot_cannot_load_again() {
    let t = feed(Fixture::new());
    let late = t.connect();
    late.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    t.run(LOAD);
    late.error(LOAD).is("40001");
    assert_eq!(ids(&t), "1,2,3");
}

#[test]
fn loads_of_different_objects_do_not_wait_for_each_other() {
    let t = with_ledger(Fixture::new());
    t.table("only_b", "id int, name text", "in/b", "format 'csv'");
    t.table("only_a", "id int, name text", "in/a", "format 'csv'");
    let other = t.connect();
    other.run("BEGIN; SELECT bucket_fdw.load('only_b', 'target')");
    t.run("SELECT bucket_fdw.load('only_a', 'target')");
    other.run("COMMIT");
    assert_eq!(t.lines(LOAD), SKIPPED);
}

#[test]
fn another_spelling_of_the_location_is_the_same_object() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    t.run("ALTER FOREIGN TABLE source OPTIONS (SET location 's3a://$BUCKET/in/*.csv')");
    assert_eq!(t.lines(LOAD), SKIPPED);
}

#[test]
fn a_changed_object_loads_again_only_on_request() {
    let t = feed(Fixture::new());
    let reload = LOAD.replace("'target'", "'target', reload_changed => true");
    t.run(LOAD);
    t.put("in/b.csv", "3,three\n4,four\n");
    assert_eq!(t.lines(LOAD), [SKIPPED[0], "in/b.csv|changed|0|0"]);
    t.notice("has changed")
        .has("in/b.csv")
        .has("reload_changed");
    assert_eq!(t.lines(&reload), [SKIPPED[0], "in/b.csv|changed|2|0"]);
    assert_eq!(t.lines(&reload), SKIPPED);
    t.put("in/b.csv", "3,three\n");
    assert_eq!(t.lines(&reload), SKIPPED);
    assert_eq!(ids(&t), "1,2,3,3,4");
    assert_eq!(
        t.lines("SELECT version, rows_loaded FROM target_loads WHERE key = 'in/b.csv' ORDER BY 1"),
        ["1|1", "2|2"]
    );
}

#[test]
fn an_object_that_changes_after_its_claim_fails_the_load() {
    let t = feed(Fixture::embedded());
    let gate = t.s3().gate(Rule::on(Op::Get).key("b.csv").times(1));
    let running = t.start(LOAD);
    gate.wait();
    t.put("in/b.csv", "4,other\n");
    gate.open();
    running.error().has("in/b.csv").has("changed");
    assert_eq!(t.lines(LOAD), LOADED);
    assert_eq!(ids(&t), "1,2,4");
}

#[test]
fn rejects_are_logged_and_counted_for_each_object() {
    let t = feed(Fixture::new());
    t.put("in/a.csv", "x,\n1,one\ny,\n");
    t.put("in/c.csv", "z,\n");
    t.run("ALTER FOREIGN TABLE source OPTIONS (ADD reject_limit '2', ADD log_into 'errors')");
    t.error(LOAD).has("reject");
    t.wait_until("SELECT count(*) = 3 FROM errors");
    t.run("DELETE FROM errors; ALTER FOREIGN TABLE source OPTIONS (SET reject_limit '3')");
    assert_eq!(
        t.lines(LOAD),
        ["in/a.csv|loaded|1|2", LOADED[1], "in/c.csv|loaded|0|1"]
    );
    t.notice("3 rows rejected");
    t.run(LOAD);
    assert_eq!(
        t.lines("SELECT rawrecord FROM errors ORDER BY 1"),
        ["x,", "y,", "z,"]
    );
    assert_eq!(
        t.lines("SELECT rows_rejected FROM target_loads ORDER BY key"),
        ["2", "0", "1"]
    );
}

#[test]
fn more_objects_than_a_page_keep_their_own_counts() {
    let t = Fixture::embedded();
    for number in 0..2100 {
        t.put(
            &format!("in/{number:04}"),
            format!("{number}\n").repeat(number % 3),
        );
        if number == 1200 {
            t.table(
                "source",
                "id int, key text OPTIONS (meta 'key'), size int OPTIONS (meta 'size')",
                "in/",
                "",
            );
            t.run(&format!("CREATE TABLE target (key text, id int); {LOAD}"));
        }
    }
    assert_eq!(
        t.lines(
            "SELECT status, count(*) FROM bucket_fdw.load('source', 'target') GROUP BY 1 ORDER BY 1"
        ),
        ["loaded|899", "skipped|1201"]
    );
    t.assert_same(
        "SELECT key, count(*) FROM target GROUP BY 1",
        "SELECT key, rows_loaded FROM target_loads WHERE rows_loaded > 0",
    );
    t.assert_same("SELECT id, key FROM target", "SELECT id, key FROM source");
}
