//! `describe()` for the formats other than CSV, and for folders of several kinds of file.

mod columnar;

use bucket_e2e::*;

use crate::{columns, create_described};

#[test]
fn what_is_exported_is_described_and_read_back() {
    let t = Fixture::new();
    t.run("CREATE TABLE data AS SELECT n::bigint AS id, 'v ' || n AS label, (n / 4.0)::numeric(8,2) AS total,
             date '2024-01-01' + n AS day, n % 2 = 0 AS even FROM generate_series(1, 50) n");
    let all = "id bigint, label text, total numeric(8,2), day date, even bool";
    for (format, codec) in [
        ("parquet", "zstd"),
        ("orc", "snappy"),
        ("json", "gzip"),
        ("csv", "bzip2"),
        ("text", "none"),
        ("sequencefile", "none"),
    ] {
        t.table(
            &format!("to_{format}"),
            all,
            &format!("{format}/"),
            &format!("format '{format}', compression '{codec}', write_only 'true'"),
        );
        t.run(&format!("INSERT INTO to_{format} TABLE data"));
        println!("{}", create_described(&t, &format!("{format}/"), "{}"));
        t.assert_same("TABLE t", "TABLE data");
        assert!(columns(&t, "t").contains(" date, "), "{format}");
        let preview =
            format!("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/{format}/', n => 1)");
        assert!(t.value(&preview).contains(": 0.25"), "{format}");
    }
}

#[test]
fn json_in_each_layout() {
    let t = Fixture::new();
    let first = r#"{"Order ID": 1, "zip": "01067", "total": 1.50, "at": "2024-01-31T10:00:00Z", "tags": ["a"], "mixed": 1}"#;
    let second =
        r#"{"total": 2, "Order ID": 2, "zip": "10001", "at": null, "mixed": "x", "late": true}"#;
    t.run("SET TimeZone = 'UTC'");
    for content in [
        format!("{first}\n{second}\n"),
        format!("\u{feff}[\n{first},\n{second}\n]"),
        format!("{first}{second}").replace(", ", ",\n  "),
    ] {
        t.put("in/data", content);
        create_described(&t, "in/", "{}");
        assert_eq!(
            columns(&t, "t"),
            "order_id bigint, zip text, total numeric, at timestamp with time zone, tags jsonb, mixed text, late boolean"
        );
        assert_eq!(
            t.lines("TABLE t"),
            [
                "1|01067|1.50|2024-01-31 10:00:00+00|[\"a\"]|1|NULL",
                "2|10001|2|NULL|NULL|x|t"
            ]
        );
    }
    t.put("in/data", "{\"n\": NaN, \"v\": 1}\n{\"n\": 1, \"v\": 2}\n");
    create_described(&t, "in/", r#"{"reject_limit": 1}"#);
    assert_eq!(t.lines("TABLE t"), ["1|2"]);
    t.put("in/data", "[1, [2]]");
    create_described(&t, "in/", "{}");
    assert_eq!(t.lines("SELECT record FROM t"), ["1", "[2]"]);
}

#[test]
fn json_is_utf8_in_any_database() {
    let t = Setup::default().encoding("LATIN1").start();
    t.put("in/data", r#"{"Größe": "é"}"#);
    create_described(&t, "in/", "{}");
    assert_eq!(t.value("SELECT größe FROM t"), "é");
}

#[test]
fn a_format_that_is_given_is_kept() {
    let t = Fixture::new();
    t.put("in/data", "1 ab\n2 cd\n");
    create_described(&t, "in/", r#"{"format": "fixed"}"#);
    assert_eq!(t.lines("TABLE t"), ["1|ab", "2|cd"]);
    create_described(&t, "in/", r#"{"format": "binary"}"#);
    assert_eq!(t.value("SELECT length(content) FROM t"), "10");
}

#[test]
fn partition_folders_become_columns() {
    let t = Fixture::new();
    t.put("sales/Year=2023/day=2023-12-31/land=a%2Fb/1.csv", "n\n1\n");
    t.put(
        "sales/Year=2024/day=__HIVE_DEFAULT_PARTITION__/land=007/1.csv",
        "n\n2\n",
    );
    create_described(&t, "sales/", "{}");
    assert_eq!(
        columns(&t, "t"),
        "n bigint, year bigint, day date, land text"
    );
    assert_eq!(
        t.lines("TABLE t"),
        ["1|2023|2023-12-31|a/b", "2|2024|NULL|007"]
    );
}

#[test]
fn objects_may_differ_in_title_order_and_kind() {
    let t = Fixture::new();
    t.put("in/README.md", "# Orders\n");
    t.put("in/a.csv", "n,v\n1,2\n");
    t.put("in/b.csv", "Week two\nv,n\n2.5,2\n");
    create_described(&t, "in/", "{}");
    t.notice("file_filter").has("README.md");
    assert_eq!(columns(&t, "t"), "n bigint, v numeric");
    assert_eq!(t.lines("TABLE t"), ["1|2", "2|2.5"]);
    t.put("in/c.csv", "n,v,w\n3,4,5\n");
    create_described(&t, "in/", "{}");
    t.notice("other columns").has("in/c.csv");
    assert_eq!(t.lines("TABLE t"), ["1|2|NULL", "2|2.5|NULL", "3|4|5"]);
}
