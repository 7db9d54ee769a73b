//! gpfdist, both ways.

use bucket_e2e::*;
use bucket_rig::peers::{Gpfdist, Mishap, Relay};

use crate::{fixture, rows_sql, table_sql};

const WRITES: &str = "format 'csv', write_only 'true'";

fn start() -> (Fixture, Gpfdist) {
    (fixture(), Gpfdist::start().unwrap())
}

fn url(server: &Gpfdist, path: &str) -> String {
    format!("gpfdist://{}/{path}", server.host())
}

fn table(t: &Session, name: &str, location: &str, options: &str) {
    let definition = format!("{name} (id int, v text)");
    t.run(&table_sql(&definition, ("location", location), options));
}

fn csv(t: &Session, rows: usize) -> Vec<u8> {
    t.copy_out(&format!("COPY ({}) TO STDOUT (FORMAT csv)", rows_sql(rows)))
}

#[test]
fn reads_what_copy_does_in_a_new_session_each_time() {
    let (t, server) = start();
    server.put("a.csv", csv(&t, 30_000));
    table(&t, "t", &url(&server, "a.csv"), "format 'csv'");
    t.run("EXPLAIN TABLE t; ANALYZE t");
    assert_eq!(server.reads(), 0);
    t.assert_same("SELECT * FROM t", &rows_sql(30_000));
    assert_eq!(
        t.value("SELECT count(*) FROM t a JOIN t b USING (id)"),
        "30000"
    );
}

#[test]
fn an_archive_is_read_by_its_members() {
    let (t, server) = start();
    server.put("a.zip", pipe("zip -q - -", csv(&t, 3000)));
    table(&t, "t", &url(&server, "a.zip"), "format 'csv'");
    t.assert_same("SELECT * FROM t", &rows_sql(3000));
}

#[test]
fn each_file_has_its_own_header_lines_and_end() {
    let ((t, one), other) = (start(), Gpfdist::start().unwrap());
    one.put("a.csv", "\u{feff}id,v\n1,a");
    one.put("b.csv", "id,v\r\n2,b\r\nx,c\r\n");
    one.put("c.csv", "");
    other.put("d e.csv", "id,v\n3,d\n");
    let both = format!(
        "{}|{}#transform=upper",
        url(&one, "*.csv"),
        url(&other, "d%20*")
    );
    table(
        &t,
        "t",
        &both,
        "format 'csv', header 'true', reject_limit '1', log_errors 'enable'",
    );
    assert_eq!(t.lines("TABLE t"), ["1|a", "2|b", "3|D"]);
    assert_eq!(
        t.lines("SELECT filename, linenum, rawdata FROM bucket_fdw.gp_read_error_log('t')"),
        [format!("{} [/data/b.csv]|3|x,c", url(&one, "*.csv"))]
    );
    one.put("b.csv", "v,id\nb,2\n");
    t.error("TABLE t").has("another order").has("b.csv");
}

#[test]
fn a_read_that_is_not_whole_fails_and_is_not_repeated() {
    let (t, server) = start();
    server.put("a.csv", "1,a\n".repeat(20_000));
    table(
        &t,
        "t",
        &url(&server, "a.csv"),
        "format 'csv', reject_limit 'unlimited'",
    );
    for (mishap, sqlstate, text) in [
        (Mishap::Cut(0), "08006", "closed before the end"),
        (Mishap::Cut(2), "08006", "closed before the end"),
        (Mishap::Cut(3), "", ""),
        (Mishap::Complaint, "58030", "the transform has failed"),
        (
            Mishap::Ended,
            "58030",
            "not that of an open gpfdist session",
        ),
    ] {
        let before = server.reads();
        server.cause(mishap);
        match t.try_rows("SELECT count(*) FROM t") {
            Ok(rows) => assert_eq!((&rows[0][0][..], sqlstate), ("20000", "")),
            Err(error) => drop(error.is(sqlstate).has(text)),
        }
        assert_eq!(server.reads(), before + 1);
    }
    server.cause(Mishap::TimedOut);
    assert_eq!(t.value("SELECT count(*) FROM t"), "20000");
    table(&t, "missing", &url(&server, "b.csv"), "");
    t.error("TABLE missing")
        .is("58P01")
        .has("404 file not found");
    table(&t, "unknown", &url(&server, "a.csv#transform=other"), "");
    t.error("TABLE unknown").has("unsupported input #transform");
}

#[test]
fn a_silent_server_is_canceled_or_timed_out() {
    let (t, server) = start();
    server.put("a.csv", "1,a\n".repeat(20_000));
    table(&t, "t", &url(&server, "a.csv"), "format 'csv'");
    server.cause(Mishap::Silence);
    let running = t.start("TABLE t");
    wait_until("the read", || server.reads() == 1);
    t.cancel();
    running.error().is("57014");
    t.run("ALTER SERVER etl OPTIONS (stall_timeout '1s')");
    server.cause(Mishap::Silence);
    t.error("TABLE t").is("08006").has("stall_timeout");
}

#[test]
fn a_rescan_gets_the_same_rows_from_one_read() {
    let (t, server) = start();
    server.put("a.csv", csv(&t, 40_000));
    server.put("b.csv", "-1,last\n");
    table(&t, "t", &url(&server, "*"), "format 'csv'");
    let sql = "SELECT (SELECT count(*) FROM (SELECT FROM t LIMIT n) some_rows)
               FROM unnest('{1, 30000, 50000, 50001}'::int[]) n";
    assert_eq!(t.lines(sql), ["1", "30000", "40001", "40001"]);
    assert_eq!(server.reads(), 1);
    t.run("SET temp_file_limit = '1MB'");
    t.error(sql).is("53400");
    assert_eq!(t.value("SELECT count(*) FROM t"), "40001");
}

#[test]
fn what_would_use_up_a_stream_is_refused() {
    let (t, server) = start();
    let location = url(&server, "a.csv");
    table(&t, "t", &location, "format 'csv'");
    t.run("CREATE TABLE target (LIKE t); CREATE VIEW v AS TABLE t");
    for source in ["t", "v"] {
        t.error(&format!("SELECT bucket_fdw.load('{source}', 'target')"))
            .is("0A000")
            .has("INSERT ... SELECT");
    }
    for function in ["list", "describe", "preview"] {
        t.error(&format!(
            "SELECT * FROM bucket_fdw.{function}('etl', '{location}')"
        ))
        .is("0A000")
        .has("sample a stream");
    }
    assert_eq!(server.reads(), 0);
}

#[test]
fn writes_are_appended_at_the_commit_in_order() {
    let (t, server) = start();
    table(&t, "w", &url(&server, "out.csv"), WRITES);
    t.run("BEGIN; INSERT INTO w VALUES (0, 'never'); ROLLBACK");
    t.run(&format!(
        "BEGIN; INSERT INTO w {}; SAVEPOINT s; INSERT INTO w VALUES (0, 'never'); ROLLBACK TO s;
         INSERT INTO w VALUES (-1, 'last')",
        rows_sql(30_000)
    ));
    assert_eq!(server.text("out.csv"), None);
    t.run("COMMIT");
    let expected = String::from_utf8(csv(&t, 30_000)).unwrap() + "-1,last\n";
    assert!(server.text("out.csv") == Some(expected));

    table(
        &t,
        "bars",
        &url(&server, "bars#transform=upper"),
        &format!("{WRITES}, eol '|'"),
    );
    t.run("INSERT INTO bars VALUES (1, 'a'), (2, 'b')");
    assert_eq!(server.text("bars").unwrap(), "1,A|2,B|");
    assert_eq!(server.open_writes(), 0);
}

#[test]
fn several_locations_share_whole_records() {
    let ((t, one), other) = (start(), Gpfdist::start().unwrap());
    let both = format!("{}|{}", url(&one, "out"), url(&other, "out"));
    table(&t, "w", &both, WRITES);
    table(&t, "t", &both, "format 'csv'");
    t.run(&format!("INSERT INTO w {}", rows_sql(30_000)));
    assert!(
        [&one, &other]
            .iter()
            .all(|server| server.text("out").unwrap().len() > 1000)
    );
    t.assert_same("SELECT * FROM t ORDER BY id", &rows_sql(30_000));
}

#[test]
fn a_write_is_done_once_or_said_to_be_in_doubt() {
    let (t, server) = start();
    table(&t, "w", &url(&server, "out"), WRITES);
    let insert = "INSERT INTO w VALUES (1, 'a'), (2, 'b')";
    for (mishap, sqlstate, written) in [
        (Mishap::TimedOut, None, "1,a\n2,b\n"),
        (Mishap::LostReply, None, "1,a\n2,b\n"),
        (Mishap::HalfWritten, Some("08007"), "1,a\n"),
        (Mishap::Ended, Some("08007"), ""),
    ] {
        server.put("out", "");
        server.cause(mishap);
        let error = t.try_run(insert).err();
        assert_eq!(
            error.as_ref().map(|error| &error.sqlstate[..]),
            sqlstate,
            "{mishap:?}"
        );
        assert_eq!(server.text("out").unwrap(), written, "{mishap:?}");
        assert_eq!(server.open_writes(), 0);
    }
}

#[test]
fn no_row_is_sent_until_every_location_is_open() {
    let (t, server) = start();
    let relay = Relay::to(server.port).unwrap();
    let refusing = format!("gpfdist://127.0.0.1:{}/b#transform=other", relay.port);
    table(
        &t,
        "w",
        &format!("{}|{refusing}", url(&server, "a")),
        WRITES,
    );
    t.put("in/a", "");
    t.table("bucket", "id int", "out/", "write_only 'true'");
    t.run("BEGIN; INSERT INTO bucket VALUES (1); INSERT INTO w VALUES (1, 'a')");
    t.error("COMMIT").is("58030").has("400");
    assert_eq!(
        (server.text("a").unwrap().len(), server.open_writes()),
        (0, 0)
    );
    assert!(t.keys("out/").is_empty());
}

#[test]
fn tls_checks_both_sides() {
    let (t, (server, identity)) = (fixture(), Gpfdist::start_tls().unwrap());
    let (_, stranger) = Gpfdist::start_tls().unwrap();
    let location = format!("gpfdists://{}/out", server.host());
    table(&t, "w", &location, WRITES);
    table(&t, "t", &location, "format 'csv'");
    t.error("TABLE t").is("42704").has("client_cert");
    let map = |options: &str| {
        t.try_run(&format!(
            "DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER etl;
             CREATE USER MAPPING FOR PUBLIC SERVER etl OPTIONS ({options})"
        ))
    };
    let [own, strange] = [&identity, &stranger]
        .map(|it| format!("client_cert '{}', client_key '{}'", it.certificate, it.key));
    (map("client_cert '/etc/a.crt', client_key '/etc/a.key'").unwrap_err()).has("not a path");
    map(&own).unwrap();
    t.error("TABLE t").is("08006").has("ca_file");
    t.run(&format!(
        "ALTER SERVER etl OPTIONS (ca_file '{}')",
        identity.ca_file.display()
    ));
    t.run(&format!("INSERT INTO w {}", rows_sql(15_000)));
    t.assert_same("SELECT * FROM t", &rows_sql(15_000));
    server.cause(Mishap::Cut(1));
    t.error("TABLE t").is("08006");
    for options in [&strange, "anonymous 'true'"] {
        map(options).unwrap();
        for sql in ["TABLE t", "INSERT INTO w VALUES (1, 'a')"] {
            t.error(sql).is("08006").lacks("PRIVATE KEY");
        }
    }
    assert_eq!(server.reads(), 2);
}

#[test]
fn options_are_checked_but_never_stop_a_restore() {
    let (t, server) = start();
    let good = url(&server, "a");
    for (number, (location, options, text)) in [
        (good.clone(), "strange '1'", "strange"),
        (
            good.clone(),
            "file_filter '*.csv'",
            "does not apply to gpfdist://",
        ),
        (
            good.clone(),
            "format 'parquet'",
            "does not apply to gpfdist://",
        ),
        (
            good.clone(),
            "write_only 'true', header 'true'",
            "cannot write a header",
        ),
        (
            good.clone(),
            "write_only 'true', compression 'gzip'",
            "compressed",
        ),
        (good.clone(), "command 'true'", "cannot be used together"),
        (format!("{good}|s3://b/"), "", "cannot be mixed"),
        (url(&server, "*"), "write_only 'true'", "cannot hold a glob"),
        (url(&server, "a/.?/b"), "", "starts with a dot"),
        (url(&server, "a%0d%0ab"), "", "not text"),
        (url(&server, "a#b"), "", "transform=name"),
        (url(&server, ""), "", "needs a path"),
    ]
    .into_iter()
    .enumerate()
    {
        let sql = table_sql(
            &format!("t{number} (a int)"),
            ("location_uris", &location),
            options,
        );
        t.error(&sql).has(text);
        t.run(&format!(
            "BEGIN; SET LOCAL check_function_bodies = off; {sql}; COMMIT"
        ));
        t.notice("using it is an error");
        t.error(&format!("TABLE t{number}")).has(text);
    }
    t.run(&table_sql(
        "m (k text OPTIONS (meta 'key'), a int)",
        ("location", &good),
        "",
    ));
    t.error("TABLE m").has("meta 'line'");
}

#[test]
fn greenplums_usual_table_works_as_written() {
    let ((t, one), other) = (start(), Gpfdist::start().unwrap());
    one.put("a.txt", "Ann|2024-01-31|1.5| \nbad\n");
    other.put("b.txt", "Bob|2024-02-01|2|fare\n");
    t.run(&format!(
        "SELECT bucket_fdw.execute($$CREATE EXTERNAL TABLE spent (who text, day date, amount float4, note varchar)
           LOCATION ('{}', '{}') FORMAT 'TEXT' (DELIMITER '|' NULL ' ') LOG ERRORS SEGMENT REJECT LIMIT 5$$)",
        url(&one, "*.txt"),
        url(&other, "*.txt")
    ));
    assert_eq!(
        t.lines("SELECT who, amount, note IS NULL FROM spent"),
        ["Ann|1.5|t", "Bob|2|f"]
    );
    assert_eq!(
        t.value("SELECT rawdata FROM bucket_fdw.gp_read_error_log('spent')"),
        "bad"
    );
}
