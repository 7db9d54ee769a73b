//! Web servers: streams, redirects, and the queries of URLs.

use std::sync::atomic::{AtomicUsize, Ordering};

use bucket_e2e::*;
use bucket_rig::peers::{Ask, Reply, Web};

use crate::site::{SUMS, WIDE, table_at, wide_rows, wide_sums};

/// With the server `site`, and what stands before a path in its URLs.
fn serve(t: &Fixture, answer: impl Fn(&Ask) -> Reply + Send + Sync + 'static) -> (Web, String) {
    let web = Web::start(answer).unwrap();
    let host = web.host();
    t.run(&format!("CREATE SERVER site FOREIGN DATA WRAPPER bucket_fdw OPTIONS (allowed_hosts '{host}', max_retries '0')"));
    (web, format!("http://{host}"))
}

#[test]
fn a_stream_is_read_in_any_format_but_not_loaded() {
    let t = Fixture::new();
    t.table(
        "source",
        WIDE,
        "",
        "format 'parquet', compression 'none', file_name 'p', write_only 'true'",
    );
    t.run(
        "INSERT INTO source SELECT id, repeat(md5(id::text), 3) FROM generate_series(1, 30000) id",
    );
    let (parquet, rows) = (t.get("p"), wide_rows(30_000));
    let zip = pipe("zip -q - -", &rows);
    let (_, root) = serve(&t, move |ask| match &*ask.path {
        "/z" => Reply::new(200, &*zip).chunked(),
        "/export/" => Reply::new(200, &*rows).chunked(),
        "/a.gz" => Reply::new(200, gzip(&rows)).chunked(),
        "/p" => Reply::new(200, &*parquet).chunked(),
        "/cut" => Reply::new(200, &*rows).cut(),
        _ => Reply::new(202, "1,working on it\n"),
    });
    let define = |path: &str, options| {
        let columns = format!("{WIDE}, size bigint OPTIONS (meta 'size')");
        t.run(&format!(
            "DROP FOREIGN TABLE IF EXISTS t; {}",
            table_at("t", &columns, &format!("{root}{path}"), options)
        ));
    };
    for (path, options) in [
        ("/export/", ""),
        ("/a.gz", ""),
        ("/z", ""),
        ("/p", "format 'parquet'"),
    ] {
        define(path, options);
        assert_eq!(t.lines(SUMS), wide_sums(30_000), "{path}");
        assert_eq!(t.lines("SELECT id, size IS NULL FROM t LIMIT 1"), ["1|t"]);
        let described = t.value(&format!(
            "SELECT bucket_fdw.describe('site', '{root}{path}')"
        ));
        assert!(described.contains(" text"), "{described}");
    }
    t.run("CREATE TABLE target (id int, pad text, size bigint)");
    t.error("SELECT bucket_fdw.load('t', 'target')")
        .is("0A000")
        .has("INSERT");
    define("/cut", "");
    t.error(SUMS).is("08006");
    define("/later", "");
    t.error(SUMS).is("58030").has("202");
}

#[test]
fn a_stream_with_a_version_is_loaded_once_and_held_to_it() {
    let (t, count) = (Fixture::new(), AtomicUsize::new(0));
    let (_, root) = serve(&t, move |ask| match &*ask.path {
        "/dated" => Reply::new(200, "1\n").header("last-modified", "Sat, 01 Mar 2025 00:00:00 GMT"),
        "/weak" => Reply::ranged(ask, b"2\n").header("etag", "W/\"a\""),
        "/empty" => Reply::ranged(ask, b"").header("etag", "\"a\""),
        _ => Reply::new(200, "3\n").header("etag", count.fetch_add(1, Ordering::Relaxed)),
    });
    t.run(&table_at(
        "t",
        "id int",
        &format!("{root}/dated|{root}/weak|{root}/empty"),
        "",
    ));
    t.run("CREATE TABLE target (id int)");
    for status in ["loaded", "skipped"] {
        assert_eq!(
            t.lines("SELECT status FROM bucket_fdw.load('t', 'target')"),
            [status; 3]
        );
    }
    assert_eq!(t.value("SELECT sum(id) FROM target"), "3");
    t.run(&table_at(
        "changing",
        "id int",
        &format!("{root}/changing"),
        "",
    ));
    t.error("SELECT * FROM changing").is("40001");
}

#[test]
fn a_request_goes_only_where_the_server_allows() {
    let t = Fixture::new();
    let elsewhere = Web::start(|ask| Reply::ranged(ask, b"2\n").header("etag", "\"b\"")).unwrap();
    let other = elsewhere.host();
    let away = format!("http://{other}/b?sig=HUSH");
    let (web, root) = serve(&t, move |ask| match &*ask.path {
        "/in/a" => Reply::ranged(ask, b"1\n").header("etag", "\"a\""),
        "/in/near" => Reply::new(302, "").header("location", "a"),
        "/in/far" => Reply::new(307, "").header("location", &away),
        "/in/out" => Reply::new(301, "").header("location", "/private/a"),
        "/in/round" => Reply::new(302, "").header("location", "round"),
        _ => Reply::new(404, ""),
    });
    for name in ["near", "far", "out", "round"] {
        t.run(&table_at(
            &format!("t_{name}"),
            "id int",
            &format!("{root}/in/{name}?own=1"),
            "",
        ));
    }
    t.run(&table_at(
        "direct",
        "id int",
        &format!("http://{other}/b"),
        "",
    ));
    t.run(&table_at(
        "gap",
        "id int",
        &format!("{root}/in/a|{root}/in/b"),
        "",
    ));
    assert_eq!(t.lines("SELECT * FROM t_near"), ["1"]);
    t.error("SELECT * FROM t_round").has("too many");
    t.error("SELECT * FROM gap").is("58P01").has("in/b");
    for table in ["t_far", "direct"] {
        t.error(&format!("SELECT * FROM {table}"))
            .is("42501")
            .has(&format!("host \"{other}\" is not allowed"))
            .lacks("HUSH");
    }
    assert!(elsewhere.asked().is_empty());

    t.run(&format!("ALTER SERVER site OPTIONS (SET allowed_hosts '{}|{other}', ADD allowed_locations '{root}/in|http://{other}')", web.host()));
    assert_eq!(t.lines("SELECT * FROM t_far"), ["2"]);
    assert!(elsewhere.asked().iter().all(|ask| ask.query == "sig=HUSH"));
    t.error("SELECT * FROM t_out")
        .is("42501")
        .has("allowed_locations");
    t.run("ALTER SERVER site OPTIONS (ADD encrypt 'true')");
    t.error("SELECT * FROM t_near")
        .is("42501")
        .has("only with https://");
}

#[test]
fn https_checks_the_certificate() {
    let t = Setup::default()
        .store(Embedded::start_https().unwrap())
        .start();
    t.put("a.csv", "1\n");
    t.store().make_public(t.bucket()).unwrap();
    t.run("CREATE SERVER site FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint '$ENDPOINT')");
    t.run(&table_at("t", "id int", "$ENDPOINT/$BUCKET/a.csv", ""));
    t.error("SELECT * FROM t").is("08006").has("ca_file");
    t.run(&format!(
        "ALTER SERVER site OPTIONS (ADD ca_file '{}')",
        t.s3().ca_file().display()
    ));
    assert_eq!(t.lines("SELECT * FROM t"), ["1"]);
}

#[test]
fn a_query_is_sent_as_written_and_hidden_like_a_key() {
    let t = Fixture::new();
    let (web, root) = serve(&t, |ask| match ask.parameter("day") {
        Some(day) => Reply::new(200, day + "\n").header("etag", "\"same\""),
        None => Reply::new(
            403,
            format!(
                "<Error><Code>No</Code><Message>{}</Message></Error>",
                ask.query
            ),
        ),
    });
    let location = format!(
        "{root}/a%20b?day=1&sig=HUSH%2B | {root}/a%20b?day=2&year=@{{dateformat(\"yyyy\")}}@&sig=HUSH"
    );
    t.run(&table_at("t", "id int", &location, ""));
    assert_eq!(t.lines("SELECT * FROM t"), ["1", "2"]);
    let asked = Vec::from_iter(
        web.asked()
            .iter()
            .map(|ask| format!("{}?{}", ask.path, ask.query)),
    );
    let year = t.value("SELECT extract(year FROM now())");
    for sent in [
        "/a%20b?day=1&sig=HUSH%2B".to_owned(),
        format!("/a%20b?day=2&year={year}&sig=HUSH"),
    ] {
        assert!(asked.contains(&sent), "{asked:?}");
    }
    t.run("CREATE TABLE target (id int)");
    for status in ["loaded", "skipped"] {
        assert_eq!(
            t.lines("SELECT status FROM bucket_fdw.load('t', 'target')"),
            [status; 2]
        );
    }

    let stored = t.value("SELECT option_value FROM information_schema.foreign_table_options WHERE option_name = 'location'");
    assert!(!stored.contains("HUSH"), "{stored}");
    t.run(&format!(
        "ALTER FOREIGN TABLE t OPTIONS (SET location '{}')",
        stored.split_once(" | ").unwrap().1
    ));
    let copy = Setup::default().without_extension().start();
    copy.psql(t.pg_dump(&[]));
    assert_eq!(copy.lines("SELECT * FROM t"), ["2"]);

    t.run(&table_at(
        "refused",
        "id int",
        &format!("{root}/a?token=HUSH"),
        "",
    ));
    t.error("SELECT * FROM refused").is("42501").lacks("HUSH");
    let ddl = format!(
        "CREATE EXTERNAL WEB TABLE w (id int) LOCATION ('{root}/a?day=3&sig=HUSH') FORMAT 'CSV'"
    );
    let translated = t.value(&format!("SELECT bucket_fdw.translate($${ddl}$$)"));
    assert!(
        translated.contains("/a?***") && !translated.contains("HUSH"),
        "{translated}"
    );
    t.run(&format!("SELECT bucket_fdw.execute($${ddl}$$, 'site')"));
    assert_eq!(t.lines("SELECT * FROM w"), ["3"]);
}
