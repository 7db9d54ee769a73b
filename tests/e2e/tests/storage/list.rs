//! The function `bucket_fdw.list()`.

use bucket_e2e::*;

use crate::{alter_server, put_named};

#[test]
fn it_shows_what_a_table_would_read() {
    let t = Fixture::new();
    put_named(&t, &["in/_SUCCESS", "in/a.csv", "in/b/é.txt", "out/c.csv"]);
    let keys = |arguments| {
        t.lines(&format!(
            "SELECT key FROM bucket_fdw.list('lake', {arguments})"
        ))
    };
    assert_eq!(keys("'s3://$BUCKET/in/'"), ["in/a.csv", "in/b/é.txt"]);
    assert_eq!(keys("'s3://$BUCKET/*/*.csv'"), ["in/a.csv", "out/c.csv"]);
    assert_eq!(keys("'s3://$BUCKET/in/', include_hidden => true").len(), 3);
    assert!(keys("'s3://$BUCKET/none/'").is_empty());

    let columns = "line text, key text OPTIONS (meta 'key'), size bigint OPTIONS (meta 'size'),
        at timestamptz OPTIONS (meta 'last_modified'), etag text OPTIONS (meta 'etag')";
    t.table("t", columns, "in/", "format 'text'");
    t.assert_same(
        "SELECT key, size, at, etag FROM t",
        "SELECT * FROM bucket_fdw.list('lake', 's3://$BUCKET/in/')",
    );
    let facts = "SELECT size, last_modified > now() - interval '1 hour', etag ~ '^[0-9a-f]+$'
                 FROM bucket_fdw.list('lake', 's3://$BUCKET/out/')";
    assert_eq!(t.value(facts), "10|t|t");
}

#[test]
fn it_takes_a_tables_options() {
    let t = Fixture::new();
    put_named(&t, &["d/1/_SUCCESS", "d/1/a", "d/2/b", "d/2/c"]);
    t.put(
        "d/_manifest_1.json",
        t.expand(r#"{"entries": [{"url": "s3://$BUCKET/d/2/b"}]}"#),
    );
    for (location, options, key) in [
        ("d/", r#"{"manifest": true}"#, "d/2/b"),
        ("d/_manifest_1.json", r#"{"manifest_file": true}"#, "d/2/b"),
        ("d/", r#"{"file_filter": "c", "format": "csv"}"#, "d/2/c"),
        ("d/", r#"{"require_marker": "_SUCCESS"}"#, "d/1/a"),
    ] {
        let call = format!(
            "bucket_fdw.list('lake', '{}', false, '{options}')",
            t.url(location)
        );
        assert_eq!(t.lines(&format!("SELECT key FROM {call}")), [key]);
    }
    t.notice("2 objects with no marker");
}

#[test]
fn it_needs_the_rights_of_a_table() {
    let t = Fixture::embedded();
    let everything = "SELECT * FROM bucket_fdw.list('lake', 's3://$BUCKET/')";
    t.role("stranger").error(everything).is("42501");
    t.error("SELECT * FROM bucket_fdw.list('pond', 's3://$BUCKET/')")
        .is("42704");
    t.error("SELECT * FROM bucket_fdw.list('lake', NULL)")
        .has("location");
    alter_server(&t, "allowed_locations 's3://$BUCKET/in/'");
    t.lake_user("analyst")
        .error(everything)
        .is("42501")
        .has("allowed_locations");
    assert!(t.s3().requests().is_empty());
}

#[test]
fn it_starts_again_for_each_outer_row() {
    let t = Fixture::new();
    put_named(&t, &["a/1", "a/2", "b/1", "b/2"]);
    let query = |limit| {
        t.lines(&format!(
            "SELECT key FROM unnest('{{b,c,a}}'::text[]) folder,
             LATERAL (SELECT key FROM bucket_fdw.list('lake', 's3://$BUCKET/' || folder) LIMIT {limit}) l"
        ))
    };
    assert_eq!(query("1"), ["b/1", "a/1"]);
    assert_eq!(query("ALL"), ["b/1", "b/2", "a/1", "a/2"]);
}

#[test]
fn it_can_be_cancelled() {
    let t = Fixture::embedded();
    let gate = t.s3().gate(Op::List);
    let running = t.start("SELECT * FROM bucket_fdw.list('lake', 's3://$BUCKET/')");
    gate.wait();
    t.cancel();
    running.error().is("57014");
}
