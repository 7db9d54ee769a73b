//! The options that a described table gets whatever its format.

use bucket_e2e::*;

use crate::{columns, create_described};

#[test]
fn the_table_is_strict_unless_the_caller_says_otherwise() {
    let t = Fixture::new();
    let (later, described) = ("n,v\n007,b\n", |options| {
        t.put("in/a.csv", "n,v\n1,a\n");
        create_described(&t, "in/", options)
    });
    described("{}");
    t.put("in/a.csv", later);
    t.error("TABLE t").has("leading zeros");
    for options in [r#"{"strict": false}"#, r#"{"ignore_extra_data": true}"#] {
        assert!(!described(options).contains("strict 'true'"));
        t.put("in/a.csv", later);
        assert_eq!(t.value("TABLE t"), "7|b");
    }
}

#[test]
fn a_whole_key_or_folder_is_pinned() {
    let t = Fixture::new();
    t.put("a.csv", "n\n1\n");
    t.put("month=1/a.csv", "n\n2\n");
    for has_others in [false, true] {
        assert!(create_described(&t, "a.csv", "{}").contains("exact 'true'"));
        assert_eq!(t.notices().len(), usize::from(has_others));
        assert_eq!(t.lines("TABLE t"), ["1"]);
        assert!(create_described(&t, "month=1", "{}").contains("/month=1/'"));
        assert_eq!(t.notices().len(), usize::from(has_others));
        assert_eq!(t.lines("TABLE t"), ["2"]);
        t.put("a.csv.bak", "n\n3\n");
        t.put("month=10/a.csv", "n\n4\n");
    }
    create_described(&t, "a.csv|s3://$BUCKET/month=1/a.csv", "{}");
    assert_eq!(t.lines("TABLE t"), ["1", "2"]);
    for start in ["a.c", "a.csv**"] {
        assert!(!create_described(&t, start, "{}").contains("exact"));
        assert_eq!(t.lines("TABLE t"), ["1", "3"]);
    }
    t.error(r#"SELECT bucket_fdw.describe('lake', 's3://$BUCKET/a.csv', 't', '{"exact": false}')"#)
        .has("also the start of");
}

#[test]
fn the_servers_date_order_settles_what_the_sample_does_not() {
    let t = Fixture::new();
    t.run("ALTER SERVER lake OPTIONS (ADD date_order 'DMY')");
    for (day, expected) in [("01/02/2024", "2024-02-01"), ("01/31/2024", "2024-01-31")] {
        t.put("in/a.csv", format!("n,day\n1,{day}\n"));
        create_described(&t, "in/", "{}");
        assert_eq!(t.value("SELECT day FROM t"), expected);
        assert!(t.notices().is_empty());
    }
}

#[test]
fn a_template_with_a_time_of_day_gives_a_timestamp() {
    let t = Fixture::new();
    t.put("in/a.csv", "n,at\n1,01/02/2024 10:30\n");
    create_described(&t, "in/", r#"{"date_format": "DD/MM/YYYY HH24:MI"}"#);
    assert_eq!(t.value("SELECT at FROM t"), "2024-02-01 10:30:00");
}

#[test]
fn folders_keep_their_zeros_and_may_be_null() {
    let t = Fixture::new();
    t.put("in/yr=2024/month=01/_src=a/1.csv", "n\n1\n");
    t.put("in/yr=NULL/month=10/_src=b/1.csv", "n\n2\n");
    create_described(&t, "in/", "{}");
    assert_eq!(
        columns(&t, "t"),
        "n bigint, yr bigint, month text, _src text"
    );
    assert_eq!(t.lines("TABLE t"), ["1|2024|01|a", "2|NULL|10|b"]);
}

#[test]
fn a_later_object_without_the_footer_loses_no_row() {
    let t = Fixture::new();
    t.put(
        "in/a.csv",
        "v,w\nAnn,x\nBob,y\n\nland,capital,size\nNO,Oslo,1\n",
    );
    create_described(&t, "in/", "{}");
    t.notice("a second table");
    assert_eq!(t.lines("TABLE t"), ["Ann|x", "Bob|y"]);
    t.put("in/b.csv", "v,w\nCy,x\nDi,y\nEd,z\n");
    t.error("TABLE t").has("footer").has("in/b.csv");
}

#[test]
fn a_nul_is_named_with_what_its_remedy_does() {
    let t = Fixture::new();
    t.put("in/a.csv", "n,v\n1,a\0b\n");
    t.error("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/in/')")
        .has("replaced by a space");
    create_described(&t, "in/", r#"{"compatible_illegal_chars": true}"#);
    assert_eq!(t.value("TABLE t"), "1|a b");
}

#[test]
fn a_table_whose_log_is_not_read_is_refused() {
    let t = Fixture::new();
    for (kind, log) in [
        ("Hudi", ".hoodie/hoodie.properties"),
        ("ACID", "delta_0000001_0000001/bucket_00000"),
    ] {
        t.put(&format!("{kind}/t/a.csv"), "n\n1\n");
        t.put(&format!("{kind}/t/{log}"), "{}");
        for statement in [
            format!("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/{kind}/t')"),
            format!(
                "IMPORT FOREIGN SCHEMA x FROM SERVER lake INTO public OPTIONS (location 's3://$BUCKET/{kind}/')"
            ),
        ] {
            t.error(&statement).is("42809").has(kind);
        }
    }
}
