//! Which objects a location reads, and in which order.

use bucket_e2e::*;

use crate::{line_table, put_named, read_lines, take_count};

#[test]
fn a_prefix_is_a_plain_string() {
    let t = Fixture::new();
    put_named(&t, &["simple/a.csv", "simple_x/d.csv", "1.csv", "1.csv22"]);
    assert_eq!(
        read_lines(&t, "simpl", ""),
        ["simple/a.csv", "simple_x/d.csv"]
    );
    assert_eq!(read_lines(&t, "simple/", ""), ["simple/a.csv"]);
    assert_eq!(read_lines(&t, "simple_x", ""), ["simple_x/d.csv"]);
    assert_eq!(read_lines(&t, "", "").len(), 4);
}

#[test]
fn a_whole_key_or_folder_that_starts_other_names_is_refused() {
    let t = Fixture::new();
    put_named(&t, &["month=1/a", "month=10/b", "a.csv", "a.csv.bak"]);
    line_table(&t, "month=1", "");
    t.error("TABLE t")
        .is("42P09")
        .has("month=10/b")
        .has("\"/\"")
        .has("**");
    line_table(&t, "a.csv", "");
    t.error("TABLE t").has("a.csv.bak").has("exact");
    assert_eq!(
        t.value("SELECT count(*) FROM bucket_fdw.list('lake', 's3://$BUCKET/a.csv')"),
        "2"
    );
    for both in ["month=1**", "month=1|month=10"] {
        assert_eq!(read_lines(&t, both, ""), ["month=1/a", "month=10/b"]);
    }
    assert_eq!(read_lines(&t, "a.csv", "file_filter '*.csv'"), ["a.csv"]);
    t.run("ALTER FOREIGN TABLE t OPTIONS (SET location 'obs://$BUCKET/a.csv', DROP file_filter)");
    assert_eq!(t.lines("TABLE t"), ["a.csv", "a.csv.bak"]);
}

#[test]
fn hidden_objects_that_are_named_like_the_data_are_counted() {
    let t = Fixture::new();
    put_named(
        &t,
        &[
            "in/a.csv",
            "in/_SUCCESS",
            "in/.a.csv.crc",
            "in/_temporary/0/a.csv",
            "in/_src=x/b.csv",
        ],
    );
    assert_eq!(read_lines(&t, "in/", ""), ["in/_src=x/b.csv", "in/a.csv"]);
    assert_eq!(t.notices(), []);
    put_named(&t, &["in/_b.csv", "in/_old/c.csv"]);
    assert_eq!(read_lines(&t, "in/", "").len(), 2);
    t.notice("2 hidden objects")
        .has("NOTICE")
        .has("in/_b.csv")
        .has("include_hidden");
}

#[test]
fn keys_are_encoded_once() {
    let t = Fixture::new();
    let keys = [
        "a b+c",
        "a%20b",
        "a&b=c;d",
        "a<b>#[1]{2}",
        "a~!@$()",
        "aé/订单",
    ];
    put_named(&t, &keys);
    assert_eq!(read_lines(&t, "a", ""), keys);
    for key in keys {
        assert_eq!(read_lines(&t, key, ""), [key]);
        assert_eq!(read_lines(&t, key, "exact 'true'"), [key]);
    }
}

#[test]
fn globs_match_whole_keys() {
    let t = Fixture::new();
    put_named(
        &t,
        &[
            "d/a.csv",
            "d/a.csv.bak",
            "d/x/b.csv",
            "d/x/y/c.csv",
            "d/é.csv",
            "d/*.csv",
        ],
    );
    assert_eq!(
        read_lines(&t, "d/?.csv", ""),
        ["d/*.csv", "d/a.csv", "d/é.csv"]
    );
    assert_eq!(read_lines(&t, "d/*/*.csv", ""), ["d/x/b.csv"]);
    assert_eq!(
        read_lines(&t, "d/x/**/*.csv", ""),
        ["d/x/b.csv", "d/x/y/c.csv"]
    );
    assert_eq!(read_lines(&t, "**.bak", ""), ["d/a.csv.bak"]);
    assert_eq!(read_lines(&t, r"d/\*.csv", ""), ["d/*.csv"]);
    assert_eq!(read_lines(&t, "d/*.csv", "exact 'true'"), ["d/*.csv"]);
}

#[test]
fn exact_lists_nothing_and_needs_every_key() {
    let t = Fixture::embedded();
    put_named(&t, &["a", "a2", "b"]);
    assert_eq!(read_lines(&t, "b|a", "exact 'true'"), ["a", "b"]);
    assert_eq!(take_count(&t, Op::List), 0);
    line_table(&t, "a|missing", "exact 'true'");
    t.error("TABLE t").is("58P01").has("/missing");
    line_table(&t, "a|missing", "exact 'true', allow_empty 'true'");
    t.error("TABLE t")
        .is("58P01")
        .has("/missing")
        .lacks("allow_empty");
    assert!(read_lines(&t, "gone|missing", "exact 'true', allow_empty 'true'").is_empty());
}

#[test]
fn hidden_names_are_read_only_when_asked_for() {
    let t = Fixture::new();
    let keys = [
        "_top/.a.crc",
        "_top/_SUCCESS",
        "_top/_tmp/0/p",
        "_top/p",
        "_top/x/_meta/m",
    ];
    put_named(&t, &keys);
    assert_eq!(read_lines(&t, "_top/", ""), ["_top/p"]);
    assert_eq!(read_lines(&t, "_to", ""), ["_top/p"]);
    assert_eq!(read_lines(&t, "_top/_tmp/", ""), ["_top/_tmp/0/p"]);
    assert_eq!(read_lines(&t, "_top/_SUCCESS", ""), ["_top/_SUCCESS"]);
    assert_eq!(read_lines(&t, "_top/*/_meta/*", ""), ["_top/x/_meta/m"]);
    assert_eq!(read_lines(&t, "_top/**", ""), ["_top/p"]);
    assert_eq!(read_lines(&t, "_top/", "include_hidden 'true'"), keys);
    line_table(&t, "_top/x/", "");
    t.error("TABLE t").is("58P01").has("include_hidden");
}

#[test]
fn filters_choose_folders_and_names() {
    let t = Fixture::new();
    put_named(
        &t,
        &[
            "d/a.csv",
            "d/in/b.csv",
            "d/in/b.tmp",
            "d/in/old/c.csv",
            "d/old/e.csv",
        ],
    );
    let read = |options| read_lines(&t, "d/", options);
    assert_eq!(
        read("path_filter '^old', file_filter '*.csv'"),
        ["d/a.csv", "d/in/b.csv"]
    );
    assert_eq!(
        read("path_filter 'i?,^old', file_filter '^*.tmp'"),
        ["d/in/b.csv"]
    );
    assert_eq!(read("path_filter 'in/old'"), ["d/in/old/c.csv"]);
    assert_eq!(read("path_filter '^*'"), ["d/a.csv"]);
    assert_eq!(read("path_filter '*'").len(), 5);
    line_table(&t, "d/", "file_filter '*.json'");
    t.error("TABLE t").is("58P01").has("file_filter");
}

#[test]
fn locations_merge_in_key_order_and_share_listings() {
    let t = Fixture::embedded();
    put_named(&t, &["a/1", "a/2", "a/_3", "c/1"]);
    assert_eq!(
        read_lines(&t, "c/|a/*|a/1|a/|a/_3", ""),
        ["a/1", "a/2", "a/_3", "c/1"]
    );
    assert_eq!(take_count(&t, Op::List), 2);

    t.store().create_bucket("other").unwrap();
    t.store().put("other", "a/1", "other a/1\n".into()).unwrap();
    t.store().put("other", "b/1", "other b/1\n".into()).unwrap();
    t.run(
        "ALTER FOREIGN TABLE t OPTIONS (SET location 's3://$BUCKET/|s3://other/|obs://$BUCKET/a')",
    );
    assert_eq!(
        t.lines("TABLE t"),
        ["a/1", "other a/1", "a/2", "other b/1", "c/1"]
    );
}

#[test]
fn a_location_that_matches_nothing_is_named() {
    let t = Fixture::new();
    put_named(&t, &["orders/1"]);
    line_table(&t, "odrers/*.csv", "");
    t.error("TABLE t")
        .is("58P01")
        .has(&t.url("odrers/*.csv"))
        .has("allow_empty");
    assert!(read_lines(&t, "odrers/", "allow_empty 'true'").is_empty());
    assert_eq!(read_lines(&t, "orders/|odrers/", ""), ["orders/1"]);
    t.notice(&t.url("odrers/"));
}

#[test]
fn a_condition_on_the_key_does_not_hide_a_wrong_location() {
    let t = Fixture::new();
    put_named(&t, &["in/a", "in/b"]);
    let columns = "line text, key text OPTIONS (meta 'key')";
    t.table("t", columns, "in/", "");
    assert_eq!(t.lines("SELECT line FROM t WHERE key = 'in/b'"), ["in/b"]);
    for absent in ["in/c", "out/c", "in//a", "in/../a", &"in/".repeat(400)] {
        assert!(
            t.lines(&format!("SELECT line FROM t WHERE key = '{absent}'"))
                .is_empty()
        );
    }
    t.table("wrong", columns, "ni/", "");
    t.error("SELECT line FROM wrong WHERE key = 'ni/b'")
        .is("58P01");
}
