//! `bucket_fdw.export()`.

use bucket_e2e::*;

use crate::{LARGE, text_below};

const CSV: &str = r#"{"format": "csv", "header": true}"#;

fn export(query: &str, prefix: &str, options: &str) -> String {
    format!(
        "SELECT * FROM bucket_fdw.export($q${query}$q$, 'lake', 's3://$BUCKET/{prefix}', '{options}')"
    )
}

#[test]
fn it_writes_what_a_table_would_and_lists_the_objects() {
    let t = Fixture::new();
    let query = "SELECT n AS id, n % 2 AS p, (n / 4.0)::numeric(5,2) AS share, ARRAY[[n]] AS grid
                 FROM generate_series(1, 5) n;";
    let columns = r#""columns": {"p": {"partition": true}, "grid": {"as_text": true}}"#;
    let options = format!(r#"{{"format": "parquet", "manifest": true, {columns}}}"#);
    let listed = t.lines(&export(query, "out/", &options));
    let expected = (t.keys("out/p=").into_iter().zip([2, 3]))
        .map(|(key, rows)| format!("{}|{rows}|{}", t.url(&key), t.get(&key).len()));
    assert_eq!(listed, Vec::from_iter(expected));
    assert_eq!(listed.len(), 2);
    let columns = "id int, p int OPTIONS (partition 'true'), share numeric, grid int[]";
    t.table("back", columns, "out/", "format 'parquet', manifest 'true'");
    t.assert_same("TABLE back", query.trim_end_matches(';'));

    assert!(
        t.lines(&export("SELECT 1 AS a LIMIT 0", "none/", CSV))
            .is_empty()
    );
    let ignore = r#"{"write_mode": "ignore"}"#;
    assert!(t.lines(&export("SELECT 1", "out/", ignore)).is_empty());
    t.run("CREATE TABLE old AS SELECT 1 AS id");
    for query in [
        "DELETE FROM old RETURNING *",
        "WITH d AS (DELETE FROM old RETURNING *) TABLE d",
    ] {
        t.error(&export(query, "out/", ignore))
            .is("22023")
            .has("written nowhere");
    }
    for (query, sqlstate) in [
        ("SELECT ARRAY[ROW(1)] AS r", "42804"),
        ("SELECT time '24:00' AS t", "22008"),
    ] {
        t.error(&export(query, "odd/", r#"{"format": "parquet"}"#))
            .is(sqlstate)
            .has("as_text");
    }
}

#[test]
fn it_takes_one_statement_that_returns_rows() {
    let t = Fixture::new();
    t.run("CREATE TABLE old AS SELECT 1 AS id");
    for (query, sqlstate, text) in [
        ("", "22023", "exactly one"),
        ("TABLE old; DROP TABLE old", "22023", "exactly one"),
        ("DELETE FROM old", "22023", "returns rows"),
        ("SELECT * INTO copy FROM old", "22023", "returns rows"),
        ("COMMIT", "0A000", "transaction"),
        ("SELECT nope FROM old", "42703", "at character 8"),
        ("SELECT FROM old", "42P16", "no column"),
        ("SELECT id, id FROM old", "42702", "more than one column"),
        ("SELECT id, id + 1 FROM old", "42611", "column 2"),
    ] {
        t.error(&export(query, "out/", CSV)).is(sqlstate).has(text);
    }
    for (options, text) in [
        (r#"{"reject_limit": 5}"#, "write-only"),
        (r#"{"write_only": false}"#, "disagree"),
        (r#"{"columns": {"di": {}}}"#, "not in the query's result"),
        (r#"{"columns": {"id": true}}"#, "each column's options"),
        (r#"{"columns": {"id": {"nope": 1}}}"#, "nope"),
    ] {
        t.error(&export("TABLE old", "out/", options)).has(text);
    }
    assert!(t.keys("out/").is_empty());

    t.run(&export(
        "SELECT id, id, 2, ROW(3, 'a') FROM old",
        "a/",
        "{}",
    ));
    t.run(&export("DELETE FROM old RETURNING id", "b/", CSV));
    assert_eq!(text_below(&t, "a/"), "1\t1\t2\t(3,a)\n");
    assert_eq!(text_below(&t, "b/"), "id\n1\n");
    assert!(t.lines("TABLE old").is_empty());
}

#[test]
fn objects_appear_only_at_the_commit() {
    let t = Fixture::new();
    t.run(&format!("BEGIN; {}; ROLLBACK", export(LARGE, "out/", "{}")));
    t.run(&format!(
        "BEGIN; {}; SAVEPOINT s; {}; ROLLBACK TO s",
        export("SELECT 1", "out/", "{}"),
        export(LARGE, "out/", "{}")
    ));
    assert!(t.keys("out/").is_empty());
    t.run("COMMIT");
    let failing = "SELECT repeat('x', 100000), 1 / (30 - g) FROM generate_series(1, 30) g";
    t.error(&export(failing, "out/", "{}")).is("22012");
    t.run("BEGIN READ ONLY");
    t.error(&export("SELECT 2", "out/", "{}")).is("25006");
    t.run("ROLLBACK");

    let watcher = t.connect();
    let running = t.start(&export(
        "SELECT generate_series(1, 1e15) % 2",
        "out/",
        r#"{"compression": "gzip"}"#,
    ));
    watcher.wait_until(&format!(
        "SELECT count(*) > 0 FROM pg_stat_progress_copy WHERE pid = {} AND tuples_processed > 1000",
        t.pid()
    ));
    t.cancel();
    running.error().is("57014");
    assert_eq!(text_below(&t, "out/"), "1\n");
    assert!(t.open_uploads().is_empty());
}

#[test]
fn its_query_runs_as_the_caller_and_it_creates_nothing() {
    let t = Fixture::new();
    let user = t.lake_user("clerk");
    t.run(&format!(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC, {0}; REVOKE TEMP ON DATABASE {1} FROM PUBLIC;
         CREATE SCHEMA s; CREATE TABLE s.rows AS SELECT generate_series(1, 3) AS id; CREATE TABLE secret (id int);
         ALTER TABLE s.rows ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON s.rows USING (id = 2);
         GRANT USAGE ON SCHEMA s TO {0}; GRANT SELECT ON s.rows TO {0};
         CREATE FUNCTION no_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'DDL'; END$$;
         CREATE EVENT TRIGGER no_ddl ON ddl_command_start EXECUTE FUNCTION no_ddl()",
        user.user(),
        t.database()
    ));
    user.error(&export("TABLE secret", "out/", CSV)).is("42501");
    user.run(&format!(
        "SET search_path = s; {}",
        export("TABLE rows", "out/", CSV)
    ));
    assert_eq!(text_below(&t, "out/"), "id\n2\n");
}

#[test]
fn it_needs_the_rights_of_a_table() {
    let t = Fixture::new();
    let (guest, one) = (t.role("guest"), export("SELECT 1", "out/", "{}"));
    guest.error(&one).is("42501").has("lake");
    t.run(&format!(
        "GRANT USAGE ON FOREIGN SERVER lake TO {}",
        guest.user()
    ));
    guest.error(&one).has("no credentials");
    t.run("CREATE USER MAPPING FOR PUBLIC SERVER lake OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY')");
    guest.run(&one);
    let overwrite = export("SELECT 2", "out/", r#"{"write_mode": "overwrite"}"#);
    guest
        .error(&overwrite)
        .is("42501")
        .has("writable_locations");
    let call = "SELECT bucket_fdw.export('SELECT 1', 'lake',";
    for (rest, role) in [
        ("'file:///nonexistent/out/')", "pg_write_server_files"),
        (
            r#"NULL, '{"command": "cat"}')"#,
            "pg_execute_server_program",
        ),
    ] {
        guest.error(&format!("{call} {rest}")).is("42501").has(role);
    }

    // What holds at the commit decides.
    guest.run(&format!("BEGIN; {one}"));
    t.run("ALTER SERVER lake OPTIONS (writable_locations 's3://$BUCKET/elsewhere/')");
    guest.error("COMMIT").is("42501").has("writable_locations");
    guest.error(&one).is("42501").has("writable_locations");
    assert_eq!(text_below(&t, "out/"), "1\n");
}

#[test]
fn its_own_keys_work_and_never_show() {
    let t = Fixture::embedded();
    t.run("DROP USER MAPPING FOR CURRENT_USER SERVER lake");
    let keys =
        |secret| format!(r#"{{"access_key": "$ACCESS_KEY", "secret_access_key": "{secret}"}}"#);
    t.run(&export("SELECT 1", "out/", &keys("$SECRET_KEY")));
    for (query, prefix, options) in [
        ("SELEC", "out/", keys("hush")),
        ("SELECT 1 / 0", "out/", keys("hush")),
        ("SELECT 2", "out/", keys("hush")),
        (
            "SELECT 2",
            "out/ secretId=a secretKey=hush",
            "{}".to_owned(),
        ),
    ] {
        t.error(&export(query, prefix, &options)).lacks("hush");
    }
    assert_eq!(text_below(&t, "out/"), "1\n");
}
