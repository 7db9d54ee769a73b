//! `on_bad_object => 'skip'`.

use bucket_e2e::*;

use crate::night::{load, night, put, rows};

const SKIP: &str = "on_bad_object => 'skip', on_violation => 'reject'";

#[test]
fn a_bad_object_changes_nothing_and_is_tried_again() {
    let long = String::from_iter((100..60_000).map(|id| format!("{id},name {id}\n")));
    let cut_off = gzip(&long)[..200_000].to_vec();
    for (content, cause) in [
        (cut_off, "gzip"),
        (b"5,e\n6,\"open\n".to_vec(), "unterminated"),
        (b"5,e\nx\ny\nz\n".to_vec(), "reject limit"),
        (
            format!("{long}1,a\n1,a\n1,a\n").into_bytes(),
            "reject limit",
        ),
    ] {
        let t = night(
            Fixture::new(),
            &[("a", "1,a\nx,a\ny,a\n"), ("c", "3,c\n5,c\nx,c\n")],
        );
        t.put("in/b", content);
        let outcomes = t.lines(&format!("SELECT status, rows_loaded, error IS NULL FROM bucket_fdw.load('source', 'target', {SKIP})"));
        assert_eq!(outcomes, ["loaded|1|t", "failed|0|f", "loaded|2|t"]);
        t.notice("was not loaded").has("in/b").has(cause);
        assert_eq!(rows(&t), "1a 3c 5c");
        assert!(
            t.value("SELECT detail FROM errors WHERE rownum IS NULL")
                .contains(cause)
        );
        put(&t, &[("b", "2,b\n")]);
        assert_eq!(t.lines(&load(SKIP))[1], "loaded 1 0 0 0 0");
    }
}

#[test]
fn an_object_that_would_give_wrong_rows_is_set_aside() {
    let t = night(
        Fixture::new(),
        &[
            ("a", "id,name\n1,a\n"),
            ("b", "name,id\n7,2\n"),
            ("c", "3,c\n4,d\n"),
        ],
    );
    t.run(
        "ALTER FOREIGN TABLE source OPTIONS (DROP reject_limit, DROP log_into, ADD header 'true')",
    );
    assert_eq!(
        t.lines(&load(SKIP)),
        ["loaded 1 0 0 0 0", "failed 0 0 0 0 0", "failed 0 0 0 0 0"]
    );
}

#[test]
fn a_storage_error_still_fails_the_call() {
    let t = night(Fixture::embedded(), &[("a", "1,a\n"), ("b", "2,b\n")]);
    let gate = t.s3().gate(Rule::on(Op::Get).key("in/b").times(1));
    let running = t.start(&load(SKIP));
    gate.wait();
    t.delete("in/b");
    gate.open();
    running.error().has("in/b");
    assert_eq!(rows(&t), "");
}

#[test]
fn a_retried_object_does_not_overwrite_a_later_one() {
    let merge = load(&format!("mode => 'merge', {SKIP}"));
    let t = night(
        Fixture::new(),
        &[("monday", "1,\"mon"), ("tuesday", "1,tue\n")],
    );
    t.run(&merge);
    put(
        &t,
        &[("monday", "1,mon\n2,mon\n"), ("wednesday", "2,wed\n")],
    );
    assert_eq!(t.lines(&merge)[0], "loaded 0 0 0 1 1");
    assert_eq!(rows(&t), "1tue 2wed");
    assert!(
        t.value("SELECT detail FROM errors WHERE rownum = 1")
            .contains("a later object")
    );
}
