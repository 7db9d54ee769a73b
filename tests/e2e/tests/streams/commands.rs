//! `EXECUTE`: a command's output is read, or its input written.

use std::fs;
use std::path::Path;

use bucket_e2e::*;

use crate::{fixture, open_folder, rows_sql, table_sql};

const WRITES: &str = "format 'csv', write_only 'true'";

fn table(t: &Session, definition: &str, command: &str, options: &str) {
    t.run(&table_sql(definition, ("command", command), options));
}

/// Starts a process that ignores all that it can, and leaves its number and the shell's in `file`.
fn with_child(file: &Path, rest: &str) -> String {
    let file = file.display();
    format!(
        "trap '' TERM INT PIPE; sleep 1000 & echo $$ $! >{file}.new; mv {file}.new {file}; {rest}"
    )
}

fn wait_until_gone(file: &Path) {
    let numbers = fs::read_to_string(file).unwrap();
    for number in numbers.split_whitespace() {
        wait_until("the process to go", || {
            !Path::new("/proc").join(number).exists()
        });
    }
    fs::remove_file(file).unwrap();
}

#[test]
fn an_archive_in_the_output_is_read_by_its_members() {
    let t = fixture();
    for (name, packing) in [("a", "zip -q - -"), ("b", "zip -q - - | gzip")] {
        let command = format!("seq 800000 | {packing}");
        table(&t, &format!("{name} (id int)"), &command, "format 'csv'");
        assert_eq!(
            t.value(&format!("SELECT sum(id) FROM {name}")),
            "320000400000"
        );
    }
}

#[test]
fn runs_once_with_greenplums_variables() {
    let (t, runs) = (fixture(), open_folder().join("runs"));
    t.run(&format!(
        "SELECT bucket_fdw.execute($x$
           CREATE EXTERNAL WEB TABLE t (name text, value text)
             EXECUTE 'echo >>{}; env | grep ^GP_' ON ALL FORMAT 'TEXT' (DELIMITER '=' ESCAPE 'OFF');
           CREATE EXTERNAL WEB TABLE m (segment int) EXECUTE 'echo $GP_SEGMENT_ID' ON MASTER FORMAT 'TEXT' $x$)",
        runs.display()
    ));
    assert!(
        t.notices()
            .iter()
            .any(|it| it.contains("every role can read the table's command"))
    );
    t.run("EXPLAIN TABLE t; ANALYZE t");
    assert!(!runs.exists());
    let sql = "CREATE TABLE seen AS TABLE t";
    t.run(sql);
    let value = |name: &str| t.value(&format!("SELECT value FROM seen WHERE name = 'GP_{name}'"));
    for (name, expected) in [
        ("SEGMENT_ID", "0"),
        ("SEGMENT_COUNT", "1"),
        ("DATABASE", t.database()),
        ("USER", t.user()),
        ("MASTER_PORT", &t.value("SHOW port")),
        ("SEG_DATADIR", &t.value("SHOW data_directory")),
        ("SESSION_ID", &t.pid().to_string()),
        ("QUERY_STRING", sql),
    ] {
        assert_eq!(value(name), expected, "{name}");
    }
    assert_eq!((value("DATE").len(), value("TIME").len()), (8, 6));
    assert_eq!(t.value("SELECT count(*) FROM seen"), "17");
    let rescans =
        "SELECT (SELECT count(*) + n FROM t WHERE name <> n::text) FROM generate_series(1, 2) n";
    assert_eq!(t.lines(rescans), ["18", "19"]);
    assert_eq!(fs::read_to_string(runs).unwrap(), "\n\n");
    assert_eq!(t.value("TABLE m"), "-1");
}

#[test]
fn a_failure_gives_the_status_and_the_message() {
    let (t, pids) = (fixture(), open_folder().join("pids"));
    let failing = with_child(
        &pids,
        "echo 1; yes noise | head -n 50000 >&2; echo no such feed >&2; exit 3",
    );
    table(&t, "t (id int)", &failing, "reject_limit 'unlimited'");
    t.error("TABLE t")
        .is("38000")
        .has("exit status 3")
        .has("no such feed")
        .lacks("sleep");
    wait_until_gone(&pids);
    table(&t, "w (id int)", &failing, WRITES);
    t.error("INSERT INTO w SELECT generate_series(1, 100000)")
        .is("38000")
        .has("exit status 3")
        .has("no such feed");
    wait_until_gone(&pids);
    table(&t, "killed (id int)", "echo 1; kill -TERM $$", "");
    t.error("TABLE killed").is("38000").has("signal 15");

    table(&t, "deaf (id int)", "true", WRITES);
    t.error("INSERT INTO deaf SELECT generate_series(1, 100000)")
        .is("38000")
        .has("before it had read all");
}

#[test]
fn a_limit_a_cancel_and_the_sessions_end_leave_no_process() {
    let (t, folder) = (fixture(), open_folder());
    let (pids, done) = (folder.join("pids"), folder.join("done"));
    table(
        &t,
        "endless (id int)",
        &with_child(&pids, "yes 1; exit 1"),
        "",
    );
    assert_eq!(t.lines("SELECT * FROM endless LIMIT 2"), ["1", "1"]);
    wait_until_gone(&pids);

    table(&t, "t (id int)", &with_child(&pids, "wait"), "");
    let slow = with_child(&pids, &format!("wait; cat >{}", done.display()));
    table(&t, "w (id int)", &slow, WRITES);
    for sql in ["TABLE t", "INSERT INTO w SELECT generate_series(1, 100000)"] {
        let running = t.start(sql);
        wait_until("the command", || pids.exists());
        t.cancel();
        running.error().is("57014");
        wait_until_gone(&pids);

        let other = t.connect();
        let running = other.start(sql);
        wait_until("the command", || pids.exists());
        t.run(&format!("SELECT pg_terminate_backend({})", other.pid()));
        running.error();
        wait_until_gone(&pids);
    }
    assert!(!done.exists());
}

#[test]
fn rows_go_to_the_command_at_the_commit() {
    let (t, file) = (fixture(), open_folder().join("out.gz"));
    let packed = format!("{WRITES}, header 'true', compression 'gzip'");
    // The shell exits before its child has written all.
    let command = format!("exec 3<&0; cat <&3 >{} &", file.display());
    table(&t, "w (id int, v text)", &command, &packed);
    let command = format!("cat {}", file.display());
    table(
        &t,
        "t (id int, v text)",
        &command,
        "format 'csv', header 'true'",
    );
    t.run("BEGIN; INSERT INTO w VALUES (1, 'never'); ROLLBACK");
    t.run(&format!("BEGIN; INSERT INTO w {}", rows_sql(20_000)));
    assert!(!file.exists());
    t.run("COMMIT");
    t.assert_same("SELECT * FROM t", &rows_sql(20_000));
    t.run("INSERT INTO w SELECT 1, 'a' WHERE false");
    assert_eq!(gunzip(fs::read(&file).unwrap()), b"id,v\n");
}

#[test]
fn an_export_of_several_parts_arrives_whole() {
    let (t, file) = (fixture(), open_folder().join("sum"));
    table(
        &t,
        "w (v text)",
        &format!("md5sum >{}", file.display()),
        WRITES,
    );
    let rows = "SELECT repeat(i::text, 100000) v FROM generate_series(1, 150) i";
    t.run(&format!("INSERT INTO w {rows}"));
    let expected = t.value(&format!(
        "SELECT md5(string_agg(v || E'\\n', '')) FROM ({rows}) r"
    ));
    assert_eq!(fs::read_to_string(file).unwrap()[..32], expected);
}

#[test]
fn bad_rows_are_rejected_like_any() {
    let t = fixture();
    let definition = "t (id int, line bigint OPTIONS (meta 'line'))";
    table(
        &t,
        definition,
        "printf '1\\nx\\n3'",
        "reject_limit '1', log_into 'err'",
    );
    assert_eq!(t.lines("TABLE t"), ["1|1", "3|3"]);
    assert_eq!(
        t.lines("SELECT filename, rownum, rawrecord FROM err"),
        ["command|2|x"]
    );
    t.run("CREATE TABLE target (id int)");
    t.error("SELECT bucket_fdw.load('t', 'target')").is("0A000");
}
