//! The files of a table that has a log are not read as plain files.

use bucket_e2e::*;

use crate::{line_table, put_named, read_lines};

const LOGS: [(&str, &str); 4] = [
    ("_delta_log/00000000000000000000.json", "Delta"),
    ("metadata/00001-5f3a.metadata.json", "Iceberg"),
    (".hoodie/hoodie.properties", "Hudi"),
    ("delta_0000001_0000001_0000/bucket_00000", "Hive ACID"),
];

#[test]
fn a_location_that_is_holds_or_lies_within_a_table_is_refused() {
    for (log, kind) in LOGS {
        let t = Fixture::new();
        put_named(
            &t,
            &[
                &format!("lake/t/{log}"),
                "lake/t/data/y=1/a",
                "lake/plain/b",
            ],
        );
        let within = if kind == "Hive ACID" {
            "lake/t/delta_0000001_0000001_0000/"
        } else {
            "lake/t/data/y=1/"
        };
        for location in ["lake/t/", "lake/t", "lake/", "", "lake/*/data/**", within] {
            line_table(&t, location, "reject_limit 'unlimited'");
            t.error("TABLE t")
                .is("42809")
                .has(kind)
                .has("/lake/t/\"")
                .has("ignore_table_log");
        }
        assert_eq!(
            read_lines(&t, "lake/t/data/", "ignore_table_log 'true'"),
            ["lake/t/data/y=1/a"]
        );
        assert_eq!(
            read_lines(&t, "lake/", "path_filter 'plain'"),
            ["lake/plain/b"]
        );
    }
}

#[test]
fn every_way_of_reading_is_refused_but_the_log_and_whole_objects_read() {
    let t = Fixture::new();
    put_named(&t, &["lake/t/_delta_log/0.json", "lake/t/y=1/a"]);
    line_table(&t, "lake/t/y=1/a", "exact 'true'");
    t.run("CREATE TABLE target (LIKE t)");
    t.table(
        "keyed",
        "line text, key text OPTIONS (meta 'key')",
        "lake/",
        "",
    );
    for statement in [
        "TABLE t LIMIT 1",
        "ANALYZE t",
        "SELECT * FROM keyed WHERE key LIKE 'lake/t/y=1/%'",
        "SELECT bucket_fdw.load('t', 'target')",
        "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/lake/t/')",
        "SELECT bucket_fdw.preview('lake', 's3://$BUCKET/lake/t/y=1/')",
    ] {
        t.error(statement).has("Delta");
    }
    assert_eq!(
        read_lines(&t, "lake/t/_delta_log/", ""),
        ["lake/t/_delta_log/0.json"]
    );
    t.table("files", "body bytea", "lake/t/", "format 'binary'");
    assert_eq!(t.value("SELECT count(*) FROM files"), "1");
}

#[test]
fn a_log_beyond_the_first_page_is_found_before_any_row() {
    let t = Fixture::embedded();
    for number in 0..1100 {
        t.put(&format!("t/data/{number:04}"), "1\n");
    }
    t.put("t/metadata/v1.metadata.json", "{}");
    line_table(&t, "t/", "");
    t.error("TABLE t LIMIT 1").has("Iceberg");
    assert!(
        t.s3()
            .requests()
            .iter()
            .all(|request| request.op != Op::Get)
    );
}

#[test]
fn a_probe_that_is_denied_is_no_error() {
    let t = Fixture::embedded();
    put_named(&t, &["in/a"]);
    t.s3().fault(Op::Probe, Fault::Status(403, "AccessDenied"));
    assert_eq!(read_lines(&t, "in/", ""), ["in/a"]);
    t.run("ALTER SERVER lake OPTIONS (ADD allowed_locations '$BUCKET/in/')");
    assert_eq!(t.lines("TABLE t"), ["in/a"]);
}
