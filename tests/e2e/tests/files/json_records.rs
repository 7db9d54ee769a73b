//! The option `records`.

use bucket_e2e::*;

use crate::shape;

#[test]
fn the_records_are_the_elements_of_the_array_in_each_document() {
    let t = Fixture::new();
    let table = shape(&t, "id int", "format 'json', records 'a.b'");
    let document = r#"{"b": [{"id": 8}], "s": "]}\"\\", "a": {"x": {"b": [{"id": 9}]}, "b": [{"id": 1}, {"id": 2}], "n": -1e5}, "z": [null]}"#;
    let pretty = document.replace(", ", ",\r\n  ");
    for content in [document, &pretty, &document.replace("\"a\"", "\"\\u0041\"")] {
        assert_eq!(table.read(content), ["1", "2"]);
    }
    let several = format!("{document}{pretty}\n{{\"a\": {{\"b\": []}}}}\n{document}\n");
    assert_eq!(table.read(gzip(several)).concat(), "121212");
    let indexed = shape(&t, "id int", "format 'json', records '[1].\"a.b\"'");
    assert_eq!(
        indexed.read(r#"[{"page": 1}, {"a.b": [{"id": 3}]}]"#),
        ["3"]
    );
}

#[test]
fn nothing_but_a_record_needs_to_fit_in_a_record() {
    let t = Fixture::new();
    t.run("SET bucket_fdw.max_record_size = '1MB'");
    let (text, rows) = ("x".repeat(1 << 20), vec![r#"{"id": 1}"#; 150_000].join(","));
    let content = format!(r#"{{"before": "{text}", "data": [{rows}], "after": [["{text}"]]}}"#);
    let name = shape(&t, "id int", "format 'json', records 'data'").table("", content);
    assert_eq!(t.value(&format!("SELECT sum(id) FROM {name}")), "150000");
    (shape(&t, "id int", "format 'json'").failure(format!(r#"{{"data": [{rows}]}}"#)))
        .is("54000")
        .has("records 'data'");
}

#[test]
fn a_document_without_the_array_fails() {
    let t = Fixture::new();
    let table = shape(&t, "id int", "format 'json', records 'a.b'");
    for (content, text) in [
        (r#"{"error": "denied"}"#, "has the keys \"error\""),
        (r#"{"a": {"c": []}}"#, "\"a\" has the keys \"c\""),
        (r#"{"a": {"b": null}}"#, "is null"),
        (r#"{"a": {"b": {"id": 1}}}"#, "is an object"),
        (r#"[{"id": 1}]"#, "The document is an array"),
        ("{\"a\": {\"b\": []}}\n{}", "line 2"),
        (r#"{"a": {"b": [], "b": []}}"#, "more than once"),
        (r#"{"a": {"b": [{"id": 1}"#, "ends before"),
        (r#"{"a": {"b": [{"id": 1}]}"#, "ends before"),
        (r#"{"a": {"b": [{"id": 1}], {"id": 2}]}}"#, "out of place"),
        ("null", "is null"),
    ] {
        table.failure(content).has(text);
    }
    table
        .failure(format!("{{\"x\": {}", "[".repeat(2000)))
        .is("54000");
    for options in ["format 'json'", "format 'json', strict 'true'"] {
        (shape(&t, "id int", options).error(r#"{"n": 1, "a": {"b": [{"id": 1}, {"id": 2}]}}"#))
            .has("records 'a.b'");
    }
}

#[test]
fn a_bad_record_is_logged_and_replayed_by_itself() {
    let t = Fixture::new();
    t.put(
        "in/a",
        "{\"n\": 2,\n\"data\": [{\"id\": 1},\n{\"id\": \"x\"}]}",
    );
    let options = "format 'json', records 'data', reject_limit '1', log_into 'err'";
    t.table("source", "id int", "in/", options);
    t.run("CREATE TABLE target (id int); SELECT bucket_fdw.load('source', 'target')");
    assert_eq!(
        t.value("SELECT rownum, rawrecord FROM err"),
        "3|{\"id\": \"x\"}"
    );
    t.run("UPDATE err SET rawrecord = replace(rawrecord, 'x', '2'); SELECT bucket_fdw.replay('source', 'target')");
    assert_eq!(t.lines("TABLE target"), ["1", "2"]);
}

#[test]
fn describe_tells_a_wrapper_from_a_record_with_an_array() {
    let t = Fixture::new();
    let rows = r#"[{"n": 1}, {"n": 2}]"#;
    for (content, first_row) in [
        (
            format!(r#"{{"Records": {rows}}}"#),
            r#"{"n": 1}"#.to_owned(),
        ),
        (
            format!(r#"{{"ok": true, "data": {{"users": {rows}}}}}"#),
            r#"{"n": 1}"#.to_owned(),
        ),
        (
            format!(r#"{{"id": 7, "items": {rows}}}"#),
            format!(r#"{{"id": 7, "items": {rows}}}"#),
        ),
    ] {
        t.put("in/a.json", content);
        let preview = "SELECT * FROM bucket_fdw.preview('lake', 's3://$BUCKET/in/', n => 1)";
        assert_eq!(t.value(preview), first_row);
    }
}
