//! Listings as odd stores give them.

use bucket_e2e::*;

use crate::{line_table, put_named, read_lines, take_count};

fn reply(body: &str) -> Fault {
    Fault::Reply {
        status: 200,
        headers: Vec::new(),
        body: body.to_owned(),
    }
}

fn page(keys: &[&str], rest: &str) -> Fault {
    let entry = |key| format!("<Contents><Key>{key}</Key><Size>2</Size></Contents>");
    let contents: String = keys.iter().map(entry).collect();
    reply(&format!(
        "<ListBucketResult>{contents}{rest}</ListBucketResult>"
    ))
}

#[test]
fn more_than_a_page_with_empty_pages_and_errors_between() {
    let t = Fixture::embedded();
    let keys: Vec<String> = (0..1100).map(|n| format!("in/{n:04}")).collect();
    put_named(&t, &keys.iter().map(String::as_str).collect::<Vec<_>>());
    t.s3().fault(Op::List, Fault::EmptyPages);
    t.s3()
        .fault(Rule::on(Op::List).after(2).times(1), Fault::CutAfter(50));
    t.s3().fault(
        Rule::on(Op::List).after(3).times(1),
        Fault::Status(503, "SlowDown"),
    );
    assert_eq!(read_lines(&t, "in/", ""), keys);
}

#[test]
fn first_rows_do_not_wait_for_the_whole_listing() {
    let t = Fixture::embedded();
    put_named(&t, &["a", "b", "c"]);
    t.s3().fault(Op::List, Fault::PageSize(2));
    let is_later_page = |request: &Request| request.query.contains_key("continuation-token");
    let _never_opened = t.s3().gate(Rule::on(Op::List).when(is_later_page));
    line_table(&t, "", "");
    assert_eq!(t.lines("TABLE t LIMIT 2"), ["a", "b"]);
    let listed = t.lines("SELECT key FROM bucket_fdw.list('lake', 's3://$BUCKET/') LIMIT 2");
    assert_eq!(listed, ["a", "b"]);
}

#[test]
fn folder_markers_are_skipped_and_odd_keys_read() {
    let t = Fixture::embedded();
    for marker in ["in/", "in/sub/", "in/sub_$folder$"] {
        t.put(marker, "");
    }
    let keys = ["in/ padded ", "in//a", "in/a", "in/b\u{1}c", "in/full/"];
    put_named(&t, &keys);
    assert_eq!(read_lines(&t, "in/", ""), keys);
    assert_eq!(take_count(&t, Op::Get), keys.len());
}

#[test]
fn a_store_may_list_keys_unencoded() {
    let t = Fixture::embedded();
    let keys = [" a ", "a+b", "a<&>", "x%20y"];
    put_named(&t, &keys);
    t.s3().fault(Op::List, Fault::IgnoreEncodingType);
    assert_eq!(read_lines(&t, "", ""), keys);
}

#[test]
fn a_key_that_a_url_cannot_name_fails_only_if_it_matches() {
    let t = Fixture::embedded();
    put_named(&t, &["in/a", "in/x/../a"]);
    assert_eq!(read_lines(&t, "in/*", "include_hidden 'true'"), ["in/a"]);
    assert_eq!(read_lines(&t, "in/", ""), ["in/a"]);
    line_table(&t, "in/", "include_hidden 'true'");
    t.error("TABLE t").is("42602").has("in/x/../a");
}

#[test]
fn a_store_that_pages_by_marker_is_followed() {
    let t = Fixture::embedded();
    put_named(&t, &["a", "b"]);
    let marker = |request: &Request| request.query.get("marker").cloned();
    let first = Rule::on(Op::List).when(move |request| marker(request).is_none());
    t.s3()
        .fault(first, page(&["a"], "<IsTruncated>true</IsTruncated>"));
    let second = Rule::on(Op::List).when(move |request| marker(request).as_deref() == Some("a"));
    t.s3()
        .fault(second, page(&["b"], "<IsTruncated>false</IsTruncated>"));
    assert_eq!(read_lines(&t, "", ""), ["a", "b"]);
}

#[test]
fn a_reply_that_is_no_listing_is_never_an_empty_one() {
    let t = Fixture::embedded();
    put_named(&t, &["a"]);
    line_table(&t, "", "allow_empty 'true'");
    let same_token =
        "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>";
    for (fault, cause) in [
        (
            reply("<html><body>Sign in</body></html>"),
            "not a valid document",
        ),
        (reply(""), "not a valid document"),
        (
            reply("<ListBucketResult><Contents><Key>a"),
            "not a valid document",
        ),
        (page(&["a"], same_token), "does not advance"),
        (page(&[], same_token), "does not advance"),
    ] {
        t.s3().fault(Op::List, fault);
        t.error("TABLE t").has(cause).lacks("Sign in");
        t.s3().clear_faults();
    }
}
