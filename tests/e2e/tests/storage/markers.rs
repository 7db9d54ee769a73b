//! The option `require_marker`.

use bucket_e2e::*;

use crate::{alter_server, line_table, put_named, read_lines};

const MARKED: &str = "require_marker '_SUCCESS'";

#[test]
fn a_folder_is_loaded_once_its_marker_is_there() {
    let t = Fixture::new();
    put_named(&t, &["d/1/_SUCCESS", "d/1/a", "d/1/x/b", "d/2/c", "d/2/d"]);
    assert_eq!(read_lines(&t, "d/", MARKED), ["d/1/a", "d/1/x/b"]);
    t.notice("2 objects with no marker \"_SUCCESS\"")
        .has("/d/2/c");
    t.run("ANALYZE t; CREATE TABLE target (line text)");
    assert_eq!(
        t.value("SELECT reltuples FROM pg_class WHERE relname = 't'"),
        "2"
    );
    let load = "SELECT key FROM bucket_fdw.load('t', 'target') WHERE status = 'loaded'";
    assert_eq!(t.lines(load), ["d/1/a", "d/1/x/b"]);
    t.put("d/2/_SUCCESS", "");
    assert_eq!(t.lines(load), ["d/2/c", "d/2/d"]);
}

#[test]
fn describe_samples_only_marked_folders() {
    let t = Fixture::new();
    t.put("d/1/_SUCCESS", "");
    t.put("d/1/a.csv", "id,n\n1,2\n");
    t.put("d/2/a.csv", "id,n\nhalf,\"writ");
    t.run(&t.value("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/d/', 'r', '{\"require_marker\": \"_SUCCESS\"}')"));
    assert_eq!(t.lines("SELECT id + n FROM r"), ["3"]);
}

#[test]
fn a_marker_outside_allowed_locations_does_not_count() {
    let t = Fixture::new();
    put_named(&t, &["d/_SUCCESS", "d/1/a"]);
    assert_eq!(read_lines(&t, "d/1/", MARKED), ["d/1/a"]);
    alter_server(&t, "allowed_locations 's3://$BUCKET/d/1/'");
    t.error("TABLE t").is("58P01").has("has the marker");
}

#[test]
fn a_marker_vouches_only_for_a_listing_that_it_outlasts() {
    let t = Fixture::embedded();
    put_named(&t, &["d/1/_SUCCESS", "d/1/a", "d/2/b"]);
    line_table(&t, "d/", MARKED);
    let while_listing = |change: &dyn Fn()| {
        let gate = t.s3().gate(Rule::on(Op::List).after(1).times(1));
        let running = t.start("TABLE t");
        gate.wait();
        change();
        gate.open();
        running
    };
    assert_eq!(while_listing(&|| t.put("d/2/_SUCCESS", "")).rows().len(), 1);
    while_listing(&|| t.delete("d/1/_SUCCESS"))
        .error()
        .is("40001")
        .has("/d/1/_SUCCESS");
}
