//! Reading by manifests: ours, in a location's folders, and one that is itself the location.

use bucket_e2e::*;
use serde_json::{Value, json};

use crate::{alter_server, line_table, put_named, read_lines};

const BY_MANIFESTS: &str = "manifest 'true'";
const BY_FILE: &str = "manifest_file 'true'";

fn put_manifest(t: &Fixture, key: &str, entries: Value) {
    t.put(key, t.expand(&json!({ "entries": entries }).to_string()));
}

#[test]
fn scans_analyze_load_and_describe_see_the_same_objects() {
    let t = Fixture::new();
    let columns = "id int, day date OPTIONS (partition 'true')";
    t.table(
        "w",
        columns,
        "d/",
        "format 'csv', header 'true', write_only 'true', manifest 'true'",
    );
    t.run("INSERT INTO w SELECT g, '2024-01-01'::date + g % 2 FROM generate_series(1, 10) g");
    t.put("d/day=2024-01-01/stray.csv", "id\n99\n");
    t.put("d/other=1/stray.csv", "id\n99\n");
    let manifest = &t.keys("d/_manifest_")[0];
    for (prefix, option) in [("d/", "manifest"), (manifest, "manifest_file")] {
        t.table(
            "r",
            columns,
            prefix,
            &format!("format 'csv', header 'true', {option} 'true'"),
        );
        assert_eq!(
            t.value("SELECT count(*), sum(id), count(DISTINCT day) FROM r"),
            "10|55|2"
        );
        assert_eq!(
            t.value("SELECT sum(id) FROM r WHERE day = '2024-01-02'"),
            "25"
        );
        t.run("ANALYZE r; CREATE TABLE target (LIKE r)");
        assert_eq!(
            t.value("SELECT reltuples FROM pg_class WHERE relname = 'r'"),
            "10"
        );
        let load = "SELECT string_agg(status, ',') FROM bucket_fdw.load('r', 'target')";
        assert_eq!(
            [t.value(load), t.value(load)],
            ["loaded,loaded", "skipped,skipped"]
        );
        t.assert_same("TABLE target", "TABLE r");
        t.run(&t.value(&format!(
            "SELECT bucket_fdw.describe('lake', '{}', 'described', '{{\"{option}\": true}}')",
            t.url(prefix)
        )));
        t.assert_same("TABLE described", "TABLE r");
        t.run("DROP FOREIGN TABLE r, described; DROP TABLE target CASCADE; DROP TABLE IF EXISTS target_loads");
    }
}

#[test]
fn another_row_count_fails_in_every_format() {
    let t = Fixture::new();
    for format in ["text", "csv", "json", "parquet", "orc", "sequencefile"] {
        let (prefix, options) = (
            format!("{format}/"),
            format!("format '{format}', manifest 'true'"),
        );
        t.table(
            "w",
            "id int, v text",
            &prefix,
            &format!("{options}, write_only 'true'"),
        );
        t.table("r", "id int, v text", &prefix, &options);
        t.run("INSERT INTO w SELECT g, E'a\\nb' FROM generate_series(1, 20000) g");
        let counts = ["", "WHERE id = 7", "WHERE id < 0"]
            .map(|condition| format!("SELECT count(*) FROM r {condition}"));
        assert_eq!(
            counts.each_ref().map(|sql| t.value(sql)),
            ["20000", "1", "0"]
        );
        let manifest = &t.keys(&format!("{prefix}_manifest_"))[0];
        t.put(
            manifest,
            t.get_text(manifest)
                .replace("\"total_rows\": 20000", "\"total_rows\": 20001"),
        );
        for sql in &counts {
            t.error(sql)
                .is("22P04")
                .has("has 20000 rows, but its manifest says 20001");
        }
        t.run("DROP FOREIGN TABLE w, r");
    }
}

#[test]
fn bad_rows_count_and_no_limit_excuses_a_missing_one() {
    let t = Fixture::new();
    t.put("d/a", "1\nx\n3\n");
    let listing = |rows| json!([{"url": "s3://$BUCKET/d/a", "total_rows": rows}]);
    put_manifest(&t, "d/_manifest_1.json", listing(3));
    t.table(
        "r",
        "id int",
        "d/",
        "format 'csv', manifest 'true', reject_limit 'unlimited'",
    );
    assert_eq!(t.lines("TABLE r"), ["1", "3"]);
    put_manifest(&t, "d/_manifest_2.json", listing(4));
    t.error("TABLE r").is("22P04").has("/d/a\" has 3 rows");
    t.table(
        "whole",
        "body bytea",
        "d/",
        "format 'binary', manifest 'true'",
    );
    assert_eq!(t.value("SELECT length(body) FROM whole"), "6");
}

#[test]
fn a_missing_or_resized_object_fails_before_any_row() {
    let t = Fixture::new();
    put_named(&t, &["d/a", "d/b"]);
    put_manifest(
        &t,
        "d/_manifest_1.json",
        json!([{"url": "s3://$BUCKET/d/a", "size": 4}, {"url": "s3a://$BUCKET/d/b", "size": 4}]),
    );
    assert_eq!(read_lines(&t, "d/", BY_MANIFESTS), ["d/a", "d/b"]);
    assert!(t.notices().is_empty());
    t.put("d/b", "longer\n");
    t.error("TABLE t LIMIT 1")
        .is("22P04")
        .has("/d/b\" has 7 bytes")
        .has("_manifest_1.json");
    t.delete("d/b");
    t.error("TABLE t LIMIT 1")
        .is("58P01")
        .has("/d/b\" is in a manifest");
}

#[test]
fn redshifts_manifest_reads_objects_of_other_folders() {
    let t = Fixture::new();
    t.put("x/part=7/0000_part_00", "1\n");
    t.put("x/part=7/0001_part_00", "2\n");
    let entries = json!([
        {"url": "s3://$BUCKET/x/part=7/0000_part_00", "meta": {"content_length": 2}},
        {"url": "s3://$BUCKET/x/late", "mandatory": false},
    ]);
    put_manifest(&t, "lists/manifest", entries);
    let columns = "id int, part int OPTIONS (partition 'true'), key text OPTIONS (meta 'key')";
    t.table(
        "r",
        columns,
        "lists/manifest",
        "format 'csv', manifest_file 'true'",
    );
    assert_eq!(t.lines("TABLE r"), ["1|7|x/part=7/0000_part_00"]);
    t.notice("not mandatory").has("/x/late");
    assert_eq!(
        t.value("SELECT id FROM r WHERE key LIKE 'x/%' AND part = 7"),
        "1"
    );
    let described = "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/lists/manifest', 'd', '{\"manifest_file\": true}')";
    t.run(&t.value(described));
    assert_eq!(t.lines("TABLE d"), ["1|7"]);
}

#[test]
fn the_bad_rows_of_a_manifest_files_objects_are_replayed() {
    let t = Fixture::new();
    t.put("d/a", "1\nx\n");
    put_manifest(&t, "m", json!([{"url": "s3://$BUCKET/d/a"}]));
    t.table(
        "r",
        "id int",
        "m",
        "format 'csv', manifest_file 'true', reject_limit '1', log_into 'err'",
    );
    t.run("CREATE TABLE target (id int); SELECT bucket_fdw.load('r', 'target')");
    t.run("UPDATE err SET rawrecord = '2'; SELECT bucket_fdw.replay('r', 'target')");
    assert_eq!(t.lines("TABLE target"), ["1", "2"]);
}

#[test]
fn another_bucket_must_be_in_allowed_locations() {
    let t = Fixture::new();
    let other = format!("{}-other", t.bucket());
    t.store().create_bucket(&other).unwrap();
    t.store().put(&other, "in/a", "in/a\n".into()).unwrap();
    put_named(&t, &["private/a"]);
    put_manifest(
        &t,
        "lists/far",
        json!([{"url": format!("s3://{other}/in/a")}]),
    );
    put_manifest(&t, "lists/near", json!([{"url": t.url("private/a")}]));
    line_table(&t, "lists/far", BY_FILE);
    t.error("TABLE t")
        .is("42501")
        .has("may not name")
        .has("entry 1 of manifest");
    alter_server(
        &t,
        &format!("allowed_locations 's3://$BUCKET/lists/|s3://{other}/in/'"),
    );
    assert_eq!(t.lines("TABLE t"), ["in/a"]);
    line_table(&t, "lists/near", BY_FILE);
    t.error("TABLE t").is("42501").has("allowed_locations");
}

#[test]
fn options_that_cannot_be_honoured_are_refused() {
    let t = Fixture::new();
    for (prefix, options, complaint) in [
        ("d", BY_MANIFESTS, "ends in"),
        ("d/*.csv", BY_MANIFESTS, "ends in"),
        ("d/", BY_FILE, "not a folder"),
        (
            "d/",
            "manifest 'true', require_marker '_SUCCESS'",
            "together",
        ),
        ("d/", "require_marker 'a/_SUCCESS'", "without a folder"),
        (
            "d/m",
            "manifest_file 'true', write_only 'true'",
            "write-only",
        ),
    ] {
        t.error(&t.table_sql("r", "id int", prefix, options))
            .has(complaint);
    }
}

#[test]
fn reading_a_manifest_can_be_cancelled() {
    let t = Fixture::embedded();
    put_manifest(&t, "d/_manifest_1.json", json!([]));
    line_table(&t, "d/", BY_MANIFESTS);
    let gate = t.s3().gate(Op::Get);
    let running = t.start("TABLE t");
    gate.wait();
    t.cancel();
    running.error().is("57014");
}
