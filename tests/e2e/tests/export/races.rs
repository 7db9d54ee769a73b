//! Other writers, in this database or anywhere else, lose no row and double none.

use bucket_e2e::*;

use crate::{COLUMNS, LARGE, assert_only, csv_table, text_below, writable};

fn publishing() -> Rule {
    Rule::any().when(|request| matches!(request.op, Op::Put | Op::CompleteUpload))
}

#[test]
fn modes_check_again_at_the_commit() {
    let t = Fixture::new();
    let race = |key: &str, options: &str, rows: &str| {
        csv_table(&t, "d/", options);
        t.run(&format!("BEGIN; INSERT INTO w {rows}"));
        t.put(key, "theirs");
        let outcome = t.try_run("COMMIT");
        assert_eq!(t.get_text(key), "theirs");
        t.delete(key);
        outcome
    };
    race("d/x", "write_mode 'error'", LARGE)
        .unwrap_err()
        .is("58P02");
    race("d/x", "file_name 'x'", "VALUES (1)")
        .unwrap_err()
        .is("58P02");
    race("d/x", "file_name 'x', write_mode 'rename'", LARGE)
        .unwrap_err()
        .is("40001");
    t.put("d/x", "1,\n");
    race("d/x", "file_name 'x', write_mode 'append'", "VALUES (2)")
        .unwrap_err()
        .is("40001");
    race("d/x", "write_mode 'ignore', manifest 'true'", LARGE).unwrap();
    t.notice("nothing is written");
    assert_only(&t, &[]);
    race("d/x", "file_name 'x', write_mode 'rename'", "VALUES (1)").unwrap();
    assert_eq!(text_below(&t, "d/x_"), "1,\n");
}

#[test]
fn two_commits_take_turns() {
    for (mode, sqlstate) in [("overwrite", "40001"), ("error", "58P02")] {
        let t = Fixture::embedded();
        csv_table(&t, "d/", &format!("write_mode '{mode}'"));
        let (first, second) = (t.connect(), t.connect());
        let gate = t.s3().gate(Op::Put);
        let first = first.start("INSERT INTO w VALUES (1)");
        gate.wait();
        let waiting = second.start("INSERT INTO w VALUES (2)");
        t.wait_until(&format!(
            "SELECT pg_blocking_pids({}) <> '{{}}'",
            second.pid()
        ));
        gate.open();
        first.rows();
        waiting.error().is(sqlstate);
        assert_eq!(text_below(&t, ""), "1,\n");
    }
}

#[test]
fn of_two_databases_that_create_one_name_at_once_one_fails() {
    let t = Fixture::new();
    let other = Setup::default().bucket_of(&t).start();
    for round in 0..10 {
        let key = format!("x{round}");
        for (id, writer) in [&t, &other].into_iter().enumerate() {
            csv_table(writer, "", &format!("file_name '{key}'"));
            writer.run(&format!("BEGIN; INSERT INTO w VALUES ({id})"));
        }
        let outcomes = [t.start("COMMIT"), other.start("COMMIT")].map(Running::finish);
        let winner = outcomes.iter().position(Result::is_ok).unwrap();
        outcomes[1 - winner].as_ref().unwrap_err().is("58P02");
        assert_eq!(t.get_text(&key), format!("{winner},\n"));
    }
}

#[test]
fn a_name_that_is_taken_after_the_last_look_sends_each_mode_on_its_other_course() {
    let t = Fixture::embedded();
    let race = |columns: &str, options: &str, rows: &str| {
        t.run("DROP FOREIGN TABLE IF EXISTS w");
        writable(
            &t,
            "w",
            columns,
            "d/",
            &format!("{options}, manifest 'true'"),
        );
        let gate = t.s3().gate(publishing().times(1));
        let commit = t.start(&format!("INSERT INTO w {rows}"));
        gate.wait();
        t.put("d/x", "theirs");
        gate.open();
        let outcome = commit.finish();
        assert_eq!(t.get_text("d/x"), "theirs");
        t.delete("d/x");
        outcome
            .map(drop)
            .map_err(|error| error.lacks("may ").sqlstate.clone())
    };
    let named = |mode, rows| {
        race(
            COLUMNS,
            &format!("format 'csv', file_name 'x', write_mode '{mode}'"),
            rows,
        )
    };
    let keyed = |mode| {
        let columns = "key text OPTIONS (meta 'key'), v bytea";
        race(
            columns,
            &format!("format 'binary', write_mode '{mode}'"),
            "VALUES ('x', '2,')",
        )
    };
    for rows in ["VALUES (1)", LARGE] {
        assert_eq!(named("error", rows).unwrap_err(), "58P02");
        named("ignore", rows).unwrap();
        t.notice("nothing is written");
        for mode in ["append", "overwrite"] {
            assert_eq!(named(mode, rows).unwrap_err(), "40001");
            t.put("d/x", "0,\n");
            assert_eq!(named(mode, rows).unwrap_err(), "40001");
        }
    }
    assert_eq!(named("rename", LARGE).unwrap_err(), "40001");
    let modes = ["append", "error", "ignore", "overwrite"];
    assert_eq!(
        modes.map(|mode| keyed(mode).unwrap_err()),
        ["58P02", "58P02", "40001", "40001"]
    );
    assert_only(&t, &[]);

    named("rename", "VALUES (1)").unwrap();
    assert!(text_below(&t, "d/_manifest").contains(&t.keys("d/x_")[0]));
    keyed("rename").unwrap();
    assert_eq!(text_below(&t, "d/x_"), "1,\n2,");
}

#[test]
fn overwrite_fails_rather_than_delete_what_came_during_its_statement() {
    let t = Fixture::new();
    let partitioned = "id int, p text OPTIONS (partition 'true')";
    let keyed = "v bytea, key text OPTIONS (meta 'key')";
    for (columns, options, key) in [
        (COLUMNS, "format 'csv'", "d/p=1/new"),
        (COLUMNS, "format 'csv'", "d/p=1/old"),
        (partitioned, "format 'csv'", "d/p=1/new"),
        (COLUMNS, "format 'csv', file_name 'p=1/old'", "d/p=1/old"),
        (COLUMNS, "format 'csv', file_name '1'", "d/1"),
        (keyed, "format 'binary'", "d/1"),
    ] {
        t.put("d/p=1/old", "0\n");
        writable(
            &t,
            "w",
            columns,
            "d/",
            &format!("{options}, write_mode 'overwrite'"),
        );
        t.run("BEGIN; INSERT INTO w VALUES ('1', '1')");
        t.put(key, "theirs");
        let before = t.keys("");
        t.error("COMMIT").is("40001").has(&t.url(key));
        assert_eq!((t.keys(""), t.get_text(key)), (before, "theirs".to_owned()));
        t.delete(key);
        t.run("DROP FOREIGN TABLE w");
    }
    writable(&t, "w", partitioned, "d/", "write_mode 'overwrite'");
    t.run("BEGIN; INSERT INTO w VALUES (1, '1')");
    t.put("d/p=2/new", "2\n");
    t.run("COMMIT");
    assert_eq!(text_below(&t, ""), "1\n2\n");
}

#[test]
fn a_folder_that_is_rewritten_from_its_own_rows_loses_none() {
    let t = Fixture::embedded();
    t.put("d/a", "1,\n");
    t.table("r", COLUMNS, "d/", "format 'csv'");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    // Whichever request the newcomer meets, it is read, spared, or fails the commit.
    for earlier in 0.. {
        let s3 = t.s3().clone();
        let arrive =
            move |request: &Request| s3.put(&request.bucket, "d/b", "2,\n".into()).unwrap();
        let hook = t.s3().hook(Rule::any().after(earlier).times(1), arrive);
        if let Err(error) = t.try_run("INSERT INTO w TABLE r") {
            error.is("40001");
        }
        if hook.hits() == 0 {
            return assert!(earlier > 4);
        }
        assert_eq!(t.lines("SELECT id FROM r ORDER BY 1"), ["1", "2"]);
        t.keys("").iter().for_each(|key| t.delete(key));
        t.put("d/a", "1,\n");
    }
}

#[test]
fn two_databases_never_both_fill_a_location_that_is_to_hold_one_export() {
    for mode in ["overwrite", "error", "ignore"] {
        let t = Fixture::embedded();
        let other = Setup::default().bucket_of(&t).start();
        for writer in [&t, &other] {
            csv_table(writer, "d/", &format!("write_mode '{mode}'"));
        }
        let gate = t.s3().gate(publishing().times(1));
        let slower = t.start("INSERT INTO w VALUES (1)");
        gate.wait();
        other.run("INSERT INTO w VALUES (2)");
        gate.open();
        slower.error().is("40001");
        assert_eq!(text_below(&t, ""), "2,\n");
    }
}

#[test]
fn an_older_object_that_is_replaced_at_the_last_moment_is_not_deleted() {
    let t = Fixture::embedded();
    t.put("d/old", "0,\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    let gate = t.s3().gate(Rule::on(Op::Delete).key("d/old"));
    let commit = t.start("INSERT INTO w VALUES (1)");
    gate.wait();
    t.put("d/old", "2,\n");
    gate.open();
    commit.rows();
    assert_eq!(text_below(&t, ""), "2,\n1,\n");
}

#[test]
fn a_conflict_after_an_object_was_replaced_is_no_reason_to_run_again() {
    let t = Fixture::embedded();
    for name in ["a", "b"] {
        t.put(name, "0\n");
        writable(
            &t,
            name,
            "id int",
            "",
            &format!("format 'csv', file_name '{name}', write_mode 'append'"),
        );
    }
    let gate = t.s3().gate(publishing().key("b"));
    let commit = t.start("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
    gate.wait();
    t.put("b", "theirs");
    gate.open();
    commit.error().is("08007").has(&t.url("a")).lacks("Run the");
    assert_eq!(text_below(&t, ""), "0\n1\ntheirs");
}
