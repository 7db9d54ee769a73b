//! The names, sizes and parts of the objects, and the manifest that lists them.

use bucket_e2e::*;
use regex_lite::Regex;
use serde_json::json;

use crate::{COLUMNS, HUGE, LARGE, assert_only, bytes_below, csv_table, writable};

#[test]
fn names() {
    let t = Fixture::new();
    writable(
        &t,
        "orders",
        COLUMNS,
        "a/x-",
        "format 'csv', compression 'gzip'",
    );
    writable(&t, "\"é/ +\"", COLUMNS, "b/", "format 'txt'");
    writable(
        &t,
        "dated",
        COLUMNS,
        "c/@{dateformat(\"yyyy\")}@/",
        "file_name '@{dateformat(\"yyyy\")}@.gz'",
    );
    let year = t.value(
        "INSERT INTO orders VALUES (1); INSERT INTO \"é/ +\" VALUES (1); INSERT INTO dated VALUES (1);
         SELECT to_char(statement_timestamp(), 'YYYY')",
    );
    let dated = format!("c/{year}/{year}.gz");
    let expected =
        format!(r"^a/x-orders_[0-9a-f]+_000001\.csv\.gz b/é- \+_[0-9a-f]+_000001\.txt {dated}$");
    assert!(
        Regex::new(&expected)
            .unwrap()
            .is_match(&t.keys("").join(" ")),
        "{:?}",
        t.keys("")
    );
    assert_eq!(gunzip(t.get(&dated)), b"1\t\\N\n");
}

#[test]
fn names_that_a_read_would_skip_or_the_server_forbids() {
    let t = Fixture::embedded();
    writable(&t, "_hidden", COLUMNS, "a/", "");
    t.error("INSERT INTO _hidden VALUES (1)")
        .is("42602")
        .has("would skip");
    writable(&t, "long", COLUMNS, &"a".repeat(1000), "");
    t.error("INSERT INTO long VALUES (1)").has("1024 bytes");
    csv_table(&t, "b/", "");
    t.run("ALTER SERVER lake OPTIONS (ADD allowed_locations 's3://$BUCKET/a/')");
    t.error("INSERT INTO w VALUES (1)").is("42501");
    assert!(t.s3().requests().is_empty());
}

#[test]
fn two_columns_cannot_share_a_name() {
    let t = Fixture::new();
    let folders =
        "id int, a int OPTIONS (partition 'true', name 'b'), b int OPTIONS (partition 'true')";
    writable(&t, "folders", folders, "", "");
    writable(
        &t,
        "members",
        "a int OPTIONS (name 'b'), b int",
        "",
        "format 'json'",
    );
    for table in ["folders", "members"] {
        t.error(&format!("INSERT INTO {table} VALUES (1, 2)"))
            .is("42P16")
            .has("the name \"b\"");
    }
}

#[test]
fn objects_are_cut_between_rows_and_each_has_a_header() {
    let t = Fixture::new();
    let rows = "SELECT g, md5(g::text) || E'\\n' FROM generate_series(1, 3000) g";
    let expected = t.copy_out(&format!("COPY ({rows}) TO STDOUT (FORMAT csv)"));
    for codec in ["none", "gzip"] {
        csv_table(
            &t,
            codec,
            &format!("header 'true', max_file_size '16kB', compression '{codec}'"),
        );
        t.run(&format!("INSERT INTO w {rows}"));
        let (keys, mut joined) = (t.keys(codec), Vec::<u8>::new());
        for key in &keys {
            let object = t.get(key);
            assert!(
                object.len() <= 16 << 10 && (object.len() > 13 << 10 || Some(key) == keys.last())
            );
            let text = if codec == "gzip" {
                gunzip(object)
            } else {
                object
            };
            assert!(text.ends_with(b"\"\n"));
            joined.extend(text.strip_prefix(b"id,v\n").unwrap());
        }
        assert!(keys.len() > 3 && joined == expected);
    }
}

#[test]
fn parts_are_equal_and_in_order_with_any_number_of_threads() {
    let t = Fixture::embedded();
    t.s3().fault(
        Rule::on(Op::UploadPart).times(1),
        Fault::Latency(std::time::Duration::from_millis(300)),
    );
    let expected = t.copy_out(&format!("COPY ({HUGE}) TO STDOUT (FORMAT csv)"));
    for threads in ["6", "1"] {
        csv_table(&t, threads, "");
        t.run(&format!(
            "SET bucket_fdw.max_threads = {threads}; INSERT INTO w {HUGE}"
        ));
        let parts = t
            .s3()
            .take_requests()
            .into_iter()
            .filter(|request| request.op == Op::UploadPart);
        let size = |part: Request| {
            (
                part.query["partNumber"].clone(),
                part.headers["content-length"].parse().unwrap(),
            )
        };
        let sizes: std::collections::BTreeMap<_, usize> = parts.map(size).collect();
        assert_eq!(
            sizes.into_values().collect::<Vec<_>>(),
            [8 << 20, 8 << 20, expected.len() - (16 << 20)]
        );
        assert!(bytes_below(&t, threads) == expected);
    }
}

#[test]
fn the_manifest_is_published_last() {
    let t = Fixture::embedded();
    csv_table(&t, "d/", "manifest 'true', max_file_size '1500kB'");
    t.run(&format!("INSERT INTO w {LARGE}"));
    let keys = t.keys("");
    let entry = |key: &String| {
        let rows = t.get_text(key).lines().count();
        json!({"url": t.url(key), "size": t.get(key).len(), "rows": rows, "total_rows": rows})
    };
    let manifest: serde_json::Value = serde_json::from_slice(&t.get(&keys[0])).unwrap();
    assert_eq!(
        manifest,
        json!({"entries": [entry(&keys[1]), entry(&keys[2])]})
    );
    assert!(keys[0].starts_with("d/_manifest_") && keys[0].ends_with(".json"));
    assert_eq!(t.s3().requests().last().unwrap().key, keys[0]);
}

#[test]
fn server_side_encryption_is_asked_for() {
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (ADD server_side_encryption 'aws:kms', ADD kms_key_id 'k1')");
    csv_table(&t, "", "manifest 'true'");
    t.run(&format!("INSERT INTO w {LARGE}"));
    let mut creations = t.s3().requests();
    creations.retain(|request| matches!(request.op, Op::Put | Op::CreateUpload));
    let keys: Vec<_> = creations
        .iter()
        .map(|request| request.header("x-amz-server-side-encryption-aws-kms-key-id"))
        .collect();
    assert_eq!(keys, [Some("k1"); 2]);
}

#[test]
fn a_storage_class_is_for_the_objects_and_not_their_manifest() {
    let t = Fixture::embedded();
    csv_table(&t, "d/", "storage_class 'GLACIER_IR', manifest 'true'");
    t.run(&format!("INSERT INTO w {LARGE}; INSERT INTO w VALUES (1)"));
    csv_table(
        &t,
        "",
        "storage_class 'STANDARD_IA', file_name 'x', write_mode 'append'",
    );
    t.run("INSERT INTO w VALUES (1)");
    t.run(
        "ALTER FOREIGN TABLE w OPTIONS (SET storage_class 'ONEZONE_IA'); INSERT INTO w VALUES (2)",
    );
    let mut creations = t.s3().requests();
    creations.retain(|request| matches!(request.op, Op::Put | Op::CreateUpload));
    let classes = Vec::from_iter(
        creations
            .iter()
            .map(|it| it.header("x-amz-storage-class").unwrap_or("none")),
    );
    assert_eq!(
        classes,
        [
            "GLACIER_IR",
            "GLACIER_IR",
            "none",
            "none",
            "STANDARD_IA",
            "ONEZONE_IA"
        ]
    );
    t.error("ALTER FOREIGN TABLE w OPTIONS (SET storage_class E'a\\nb: c')")
        .has("storage_class");
    t.error("ALTER FOREIGN TABLE w OPTIONS (SET location 'gs://b/')")
        .has("does not apply to gs://");
}

#[test]
fn with_requester_pays_every_request_says_so_under_its_signature() {
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (requester_pays 'true')");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    t.table("r", crate::COLUMNS, "d/", "format 'csv'");
    t.run(&format!("INSERT INTO w {LARGE}"));
    t.run("INSERT INTO w TABLE r");
    let requests = t.s3().requests();
    for op in [Op::List, Op::Get, Op::UploadPart, Op::Delete] {
        assert!(requests.iter().any(|request| request.op == op));
    }
    for request in requests {
        assert_eq!(request.header("x-amz-request-payer"), Some("requester"));
        assert!(
            request
                .header("authorization")
                .unwrap()
                .contains("x-amz-request-payer")
        );
    }
}

#[test]
fn rows_that_name_their_objects_never_replace_one_unasked() {
    let t = Fixture::new();
    writable(
        &t,
        "w",
        "name text OPTIONS (meta 'key'), body bytea",
        "d/",
        "format 'binary'",
    );
    t.run("INSERT INTO w VALUES ('a', 'first')");
    t.error("INSERT INTO w VALUES ('b', ''), ('a', '')")
        .is("58P02")
        .has("already exists");
    t.error("INSERT INTO w VALUES ('b', ''), ('b', '')")
        .is("58P02")
        .has("twice");
    for name in ["''", "'b//c'", "'../b'", "'b/_c'", "'b_$folder$'"] {
        t.error(&format!("INSERT INTO w VALUES ({name}, '')"))
            .is("42602");
    }
    t.error("INSERT INTO w VALUES (NULL, '')").is("23502");
    assert_only(&t, &["d/a"]);
    t.run(
        "INSERT INTO w VALUES ('b', ''); ALTER FOREIGN TABLE w OPTIONS (ADD write_mode 'rename')",
    );
    t.run("INSERT INTO w VALUES ('a', 'renamed'); ALTER FOREIGN TABLE w OPTIONS (SET write_mode 'overwrite')");
    assert_eq!(crate::text_below(&t, "d/a"), "firstrenamed");
    t.run("INSERT INTO w VALUES ('a', 'last')");
    assert_only(&t, &["d/a"]);
    assert_eq!(t.get_text("d/a"), "last");
}

#[test]
fn a_file_name_that_suggests_another_format_draws_a_warning() {
    let t = Fixture::new();
    writable(&t, "w", COLUMNS, "", "file_name 'x.csv'");
    t.run("INSERT INTO w VALUES (1, 'a')");
    t.notice("format 'csv'").has("WARNING");
    assert_eq!(t.get_text("x.csv"), "1\ta\n");
}
