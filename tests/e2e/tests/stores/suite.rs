//! The promises, on every store that can keep each.

use std::sync::LazyLock;

use bucket_e2e::*;
use bucket_rig::folders::files_below;
use bucket_rig::peers::{KeyPair, SftpServer};

use crate::site::*;

on_stores! {
    a_listing_has_folders_globs_and_pages: S3 Azure Gcs Sftp File;
    odd_names_are_read_as_they_are: S3 Azure Gcs Sftp File Http;
    parquet_is_read_by_ranges_and_described: S3 Azure Gcs Sftp File Http;
    an_archive_is_read_by_its_members: S3 Azure Gcs Sftp File Http;
    avro_and_workbooks_are_read: S3 Azure Gcs Sftp File Http;
    a_delta_table_is_read_by_its_log: S3 Azure Gcs Sftp File;
    a_changed_object_fails_the_scan: S3 Azure Gcs Sftp File Http;
    a_cut_connection_loses_no_row: S3 Azure Gcs Sftp Http;
    an_export_is_published_at_commit_or_never: S3 Azure Gcs Sftp File;
    write_modes_mind_what_is_there: S3 Azure Gcs Sftp File;
    an_object_is_loaded_once: S3 Azure Gcs Sftp File Http;
    a_silent_store_can_be_canceled: S3 Azure Gcs Sftp Http;
    a_canceled_export_leaves_nothing: S3 Azure Gcs Sftp File;
    a_wrong_key_is_named_and_no_key_is_shown: S3 Azure Gcs Sftp Http;
    a_wrong_or_forbidden_location_is_named: S3 Azure Gcs Sftp File Http;
}

/// More than one part.
const LARGE: &str = "SELECT id, lpad(id::text, 96, 'x') FROM generate_series(1, 90000) id";

fn a_listing_has_folders_globs_and_pages(t: &Site) {
    for (id, key) in [
        "in/a.csv",
        "in/b.txt",
        "in/day=1/c.csv",
        "in/day=2/x/d.csv",
        "in/_e.csv",
        "in2/f.csv",
    ]
    .iter()
    .enumerate()
    {
        t.put(key, format!("{id}\n"));
    }
    t.put("in/empty.csv", "");
    for (number, (prefix, options, ids)) in [
        ("in/", "", "0,1,2,3"),
        ("in/", "include_hidden 'true'", "0,1,2,3,4"),
        ("in/*.csv", "", "0"),
        ("in/**/*.csv", "", "0,2,3"),
        ("in**", "path_filter '^x'", "0,1,2,5"),
        ("in/b.txt", "exact 'true'", "1"),
    ]
    .iter()
    .enumerate()
    {
        t.table(&format!("t{number}"), "id int", prefix, options);
        assert_eq!(
            t.value(&format!(
                "SELECT string_agg(id::text, ',' ORDER BY id) FROM t{number}"
            )),
            *ids,
            "{prefix}"
        );
    }
    t.table(
        "days",
        "id int, day int OPTIONS (partition 'true')",
        "in/day=**",
        "",
    );
    assert_eq!(t.lines("SELECT id FROM days WHERE day = 2"), ["3"]);
    t.run(&format!("CREATE SCHEMA s; IMPORT FOREIGN SCHEMA lake FROM SERVER site INTO s OPTIONS (location '{}', format 'csv')", t.root));
    assert_eq!(t.lines("SELECT * FROM s.in2"), ["5"]);

    t.table(
        "many",
        "key text OPTIONS (meta 'key'), content bytea",
        "many/",
        "format 'binary', write_only 'true'",
    );
    t.run("INSERT INTO many SELECT n::text, 'x' FROM generate_series(1, 1010) n");
    let listed = format!(
        "SELECT count(DISTINCT key), count(*), sum(size) FROM bucket_fdw.list('site', '{}')",
        t.location("many/")
    );
    assert_eq!(t.lines(&listed), ["1010|1010|1010"]);
}

fn odd_names_are_read_as_they_are(t: &Site) {
    let mut names = [
        "a b+c",
        "100%20",
        "é世😀",
        "it's \"q\"",
        "a&b=<c>;#",
        "x*y?[z]",
        " edge ",
        "~:@,$!",
    ];
    names.sort_unstable();
    let keys = names.map(|name| format!("odd/{name}"));
    for (id, key) in keys.iter().enumerate() {
        t.put(key, format!("{id}\n"));
    }
    let location = match t.kind {
        Kind::Http => keys.map(|key| t.signed_url(&key)).join("|"),
        _ => t.location("odd/"),
    };
    t.run(&table_at(
        "t",
        "id int, key text OPTIONS (meta 'key')",
        &location,
        "",
    ));
    assert_eq!(
        t.lines("SELECT split_part(key, 'odd/', 2) FROM t ORDER BY id"),
        names
    );
    if t.kind != Kind::Http {
        t.table(
            "copies",
            "key text OPTIONS (meta 'key'), content bytea",
            "copy/",
            "format 'binary', write_only 'true'",
        );
        t.run("INSERT INTO copies SELECT split_part(key, 'odd/', 2), id::text::bytea FROM t");
        for (id, name) in names.iter().enumerate() {
            assert_eq!(t.get(&format!("copy/{name}")), id.to_string().as_bytes());
        }
    }
}

fn parquet_is_read_by_ranges_and_described(t: &Site) {
    Fixture::table(
        t,
        "source",
        WIDE,
        "source/",
        "format 'parquet', compression 'none', file_name 'p', write_only 'true'",
    );
    t.run(
        "INSERT INTO source SELECT id, repeat(md5(id::text), 3) FROM generate_series(1, 20000) id",
    );
    let content = Fixture::get(t, "source/p");
    t.put("in/a.parquet", &content);
    t.table("t", WIDE, "in/", "format 'parquet'");
    assert_eq!(t.lines(SUMS), wide_sums(20_000));
    let plan = t
        .lines("EXPLAIN (ANALYZE) SELECT sum(id) FROM t")
        .join("\n");
    let fetched = plan.split_once("Bytes Fetched: ").unwrap().1.lines().next();
    assert!(
        fetched.unwrap().parse::<usize>().unwrap() < content.len() / 4,
        "{plan}"
    );
    let described = t.value(&format!(
        "SELECT bucket_fdw.describe('site', '{}')",
        t.location("in/")
    ));
    assert!(
        described.contains("parquet") && described.contains("pad text"),
        "{described}"
    );
    assert!(
        t.kind == Kind::File || !described.contains(&t.secret),
        "{described}"
    );
}

fn an_archive_is_read_by_its_members(t: &Site) {
    // Not compressed, so that it is too large to be fetched at once.
    const ZIP: &str = "import sys, zipfile
with zipfile.ZipFile(sys.stdout.buffer, 'w') as zip: zip.writestr('a', sys.stdin.read())";
    t.put("a.zip", python(ZIP, wide_rows(60_000)));
    t.table("t", WIDE, "a.zip", "");
    assert_eq!(t.lines(SUMS), wide_sums(60_000));
}

fn avro_and_workbooks_are_read(t: &Site) {
    const WRITE: &str = "import io, fastavro, openpyxl
avro, xlsx, book = io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
fastavro.writer(avro, dict(type='record', name='r', fields=[dict(name='id', type='int')]), [dict(id=7)])
book.active.append([7])
book.save(xlsx)
put('avro', avro.getvalue())
put('xlsx', xlsx.getvalue())";
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| python_files(WRITE));
    for (format, content) in &*FILES {
        t.put(format, content);
        t.table(format, "id int", format, &format!("format '{format}'"));
        assert_eq!(t.value(&format!("TABLE {format}")), "7");
    }
}

fn a_delta_table_is_read_by_its_log(t: &Site) {
    let folder = workspace().join("tests/examples/drop");
    let mut data = String::new();
    for file in files_below(&folder.join("tables/visits")) {
        let key = file.strip_prefix(&folder).unwrap().display().to_string();
        t.put(&key, std::fs::read(&file).unwrap());
        if key.ends_with(".parquet") {
            data = key;
        }
    }
    t.table("t", "id int", "tables/visits", "format 'delta'");
    assert_eq!(t.lines("TABLE t"), ["1", "2"]);
    t.put(&data, "PAR1");
    t.error("TABLE t").is("22P04").has("It has 4 bytes");
}

fn a_changed_object_fails_the_scan(t: &Site) {
    // More than a scan that has given one row has asked for.
    let rows = wide_rows(120_000);
    t.put("in/a.csv", &rows);
    t.table("t", WIDE, "in/", "chunksize '8'");
    t.run("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t; FETCH 1 FROM c");
    t.put("in/a.csv", rows.replace('x', "y") + "0,z\n");
    t.error("MOVE ALL IN c").is("40001").has("in/a.csv");
}

fn a_cut_connection_loses_no_row(t: &Site) {
    t.put("in/a.csv", wide_rows(30_000));
    t.table("t", WIDE, "in/", "");
    t.relay().cut_after(1_500_000);
    assert_eq!(t.lines(SUMS), wide_sums(30_000));
    assert!(!t.relay().is_to_cut());
}

fn an_export_is_published_at_commit_or_never(t: &Site) {
    t.table("w", WIDE, "out/new/", "write_only 'true'");
    t.table(
        "t",
        WIDE,
        "out/",
        "allow_empty 'true', include_hidden 'true'",
    );
    let reader = t.connect();
    for end in ["ROLLBACK", "COMMIT"] {
        assert_eq!(t.keys(), [""; 0]);
        t.run(&format!(
            "BEGIN; INSERT INTO w {LARGE}; INSERT INTO w VALUES (90001, repeat('x', 96))"
        ));
        assert_eq!(reader.value("SELECT count(*) FROM t"), "0");
        t.run(end);
    }
    assert_eq!(reader.lines(SUMS), wide_sums(90_001));
    let keys = t.keys();
    assert!(
        keys.len() == 2 && t.get(&keys[0]) == wide_rows(90_000).as_bytes(),
        "{keys:?}"
    );
}

fn write_modes_mind_what_is_there(t: &Site) {
    for mode in ["error", "ignore", "append", "overwrite", "rename"] {
        t.table(
            &format!("w_{mode}"),
            "id int",
            "out/",
            &format!("write_only 'true', file_name 'a.csv', write_mode '{mode}'"),
        );
    }
    t.run("BEGIN; INSERT INTO w_error VALUES (0)");
    t.put("out/a.csv", "1\n");
    t.error("COMMIT").is("58P02");
    t.run("INSERT INTO w_ignore VALUES (0)");
    t.run("INSERT INTO w_append VALUES (2)");
    assert_eq!(t.get("out/a.csv"), b"1\n2\n");
    t.run("BEGIN; INSERT INTO w_append VALUES (0)");
    t.put("out/a.csv", "3\n");
    t.error("COMMIT").is("40001");
    t.run("INSERT INTO w_overwrite VALUES (4)");
    t.run("INSERT INTO w_rename VALUES (5)");
    assert_eq!((t.keys().len(), t.get("out/a.csv")), (2, b"4\n".to_vec()));

    t.table(
        "w_all",
        "id int",
        "out/",
        "write_only 'true', write_mode 'overwrite'",
    );
    t.run("INSERT INTO w_all VALUES (6)");
    assert_eq!(
        Vec::from_iter(t.keys().iter().map(|key| t.get(key))),
        [b"6\n"]
    );
}

fn an_object_is_loaded_once(t: &Site) {
    t.put("in/a.csv", "1\n");
    t.put("in/b.csv", "2\n");
    t.table("t", "id int", "in/", "");
    t.run("CREATE TABLE target (id int)");
    let load = || t.lines("SELECT status FROM bucket_fdw.load('t', 'target') ORDER BY key");
    assert_eq!(load(), ["loaded", "loaded"]);
    assert_eq!(load(), ["skipped", "skipped"]);
    t.put("in/b.csv", "20\n");
    assert_eq!(load(), ["skipped", "changed"]);
    assert_eq!(t.value("SELECT sum(id) FROM target"), "3");
}

#[test]
fn a_ledger_tells_stores_apart() {
    let t = Site::new(Kind::Azure);
    // The container has the bucket's name.
    Fixture::put(&t, "in/a.csv", "1\n");
    Fixture::table(&t, "s3", "id int", "in/", "format 'csv'");
    t.put("in/a.csv", "2\n");
    t.table("azure", "id int", "in/", "");
    t.run("CREATE TABLE target (id int)");
    for status in ["loaded", "skipped"] {
        for source in ["s3", "azure"] {
            assert_eq!(
                t.value(&format!(
                    "SELECT status FROM bucket_fdw.load('{source}', 'target')"
                )),
                status
            );
        }
    }
    assert_eq!(t.value("SELECT sum(id) FROM target"), "3");
}

fn a_silent_store_can_be_canceled(t: &Site) {
    t.put("in/a.csv", "1\n");
    t.table("t", "id int", "in/", "");
    // While it connects, and then on a connection that it has kept.
    for _ in 0..2 {
        t.relay().set_frozen(true);
        let query = t.start("SELECT * FROM t");
        wait_until("a reply", || t.relay().is_holding());
        t.cancel();
        query.error().is("57014");
        t.relay().set_frozen(false);
        assert_eq!(t.lines("SELECT * FROM t"), ["1"]);
    }
    t.alter("ADD stall_timeout '100ms', ADD max_retries '0'");
    t.relay().set_frozen(true);
    t.error("SELECT * FROM t").is("08006").has("stalled");
}

fn a_canceled_export_leaves_nothing(t: &Site) {
    t.table("w", WIDE, "out/", "write_only 'true'");
    let gate = t.connect();
    gate.run("SELECT pg_advisory_lock(1)");
    let export = t.start(&format!(
        "INSERT INTO w {LARGE} UNION ALL {LARGE} UNION ALL SELECT 0, pg_advisory_lock(1)::text"
    ));
    gate.wait_until(&format!(
        "SELECT cardinality(pg_blocking_pids({})) > 0",
        t.pid()
    ));
    t.cancel();
    export.error().is("57014");
    wait_until("the export to be taken back", || t.keys().is_empty());
}

fn a_wrong_key_is_named_and_no_key_is_shown(t: &Site) {
    t.put("in/a.csv", "1\nx\n");
    t.table("t", "id int", "in/", "reject_limit '5', log_into 'errors'");
    t.run("CREATE TABLE target (id int)");
    let shown = [
        "EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM t",
        "SELECT * FROM bucket_fdw.load('t', 'target')",
        "SELECT * FROM errors",
        "SELECT * FROM target_loads",
        "SELECT * FROM pg_foreign_table, pg_foreign_server",
    ];
    let shown = format!("{:?} {:?}", shown.map(|sql| t.lines(sql)), t.notices());
    assert!(
        shown.contains("in/a.csv") && !shown.contains(&t.secret),
        "{shown}"
    );

    let stranger = KeyPair::new("ed25519", "", &[]).unwrap();
    let (mut wrong, mut code) = ("d3JvbmctYW5kLXNlY3JldA==", "28000");
    match t.kind {
        Kind::Azure => t.map(&format!("account_key '{wrong}'")),
        Kind::Sftp => t.map(&format!(
            "user '{}', private_key '{}'",
            SftpServer::USER,
            stranger.private
        )),
        Kind::Http => drop(t.run(&format!(
            "ALTER FOREIGN TABLE t OPTIONS (SET location '{}')",
            t.location("in/").replace(&t.secret, wrong)
        ))),
        _ => t.map(&format!(
            "access_key '{ACCESS_KEY}', secret_access_key '{wrong}'"
        )),
    }
    match t.kind {
        // Azurite's code for it is the one that Azure has for a forbidden network.
        Kind::Azure | Kind::Http => code = "42501",
        Kind::Sftp => wrong = stranger.private.lines().nth(3).unwrap(),
        _ => {}
    }
    t.error("SELECT * FROM t")
        .is(code)
        .has(if t.kind == Kind::Http {
            "signature"
        } else {
            "_key"
        })
        .lacks(wrong);
}

fn a_wrong_or_forbidden_location_is_named(t: &Site) {
    t.put("in/a.csv", "1\n");
    t.put("private/a.csv", "2\n");
    let missing = match t.kind {
        Kind::Http => t.signed_url("in/b/c.csv"),
        _ => t.location("in/b/c.csv"),
    };
    t.run(&table_at("missing", "id int", &missing, ""));
    t.error("SELECT * FROM missing")
        .is("58P01")
        .has(&format!("\"{}in/b/c.csv\"", t.root));
    t.table("t", "id int", "in/", "");
    t.table("private", "id int", "private/", "");
    t.alter(&format!("ADD allowed_locations '{}in'", t.root));
    assert_eq!(t.lines("SELECT * FROM t"), ["1"]);
    t.error("SELECT * FROM private")
        .is("42501")
        .has("allowed_locations");
    if t.kind != Kind::Http {
        t.table("w", "id int", "in/", "write_only 'true'");
        t.alter(&format!("ADD writable_locations '{}in/out'", t.root));
        t.error("INSERT INTO w VALUES (1)")
            .is("42501")
            .has("writable_locations");
    }
    // The same name in a store of another kind.
    t.alter(&format!(
        "SET allowed_locations '{}'",
        if t.kind == Kind::S3 {
            "gs://$BUCKET"
        } else {
            "$BUCKET|lake"
        }
    ));
    t.error("SELECT * FROM t")
        .is("42501")
        .has("allowed_locations");
}
