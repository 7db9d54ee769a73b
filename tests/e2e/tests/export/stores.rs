//! Checksums, and stores that take conditions differently or not at all.

use bucket_e2e::*;

use crate::{COLUMNS, LARGE, assert_only, bytes_below, csv_table, text_below};

#[test]
fn a_byte_that_changes_on_its_way_up_is_never_published() {
    let t = Fixture::embedded();
    csv_table(&t, "", "manifest 'true'");
    let uploads = || Rule::any().when(|request| request.method == "PUT");
    let insert = format!("INSERT INTO w VALUES (1); INSERT INTO w {LARGE}");
    t.run("ALTER SERVER lake OPTIONS (max_retries '0')");
    for earlier in 0..4 {
        t.s3()
            .fault(uploads().after(earlier).times(1), Fault::Corrupt);
        t.error(&insert).is("58030").has("BadDigest");
        assert_only(&t, &[]);
    }
    t.run("ALTER SERVER lake OPTIONS (DROP max_retries)");
    t.s3().fault(uploads().times(3), Fault::Corrupt);
    t.run(&insert);
    let large = t.copy_out(&format!("COPY ({LARGE}) TO STDOUT (FORMAT csv)"));
    assert!(bytes_below(&t, "w_") == [b"1,\n", &large[..]].concat());
}

#[test]
fn a_store_that_names_its_reply_as_rclone_does() {
    let t = Fixture::embedded();
    csv_table(&t, "", "");
    let created = Fault::Reply {
        status: 200,
        headers: Vec::new(),
        body:
            "<InitiateMultipartUpload><UploadId>upload-000001</UploadId></InitiateMultipartUpload>"
                .to_owned(),
    };
    t.s3().fault(Op::CreateUpload, Fault::Defer);
    t.s3().fault(Op::CreateUpload, created);
    let s3 = t.s3().clone();
    t.s3().hook(Op::UploadPart, move |_| s3.finish_deferred());
    t.run(&format!("INSERT INTO w {LARGE}"));
    assert_eq!(t.keys("").len(), 1);
}

#[test]
fn an_object_that_a_broken_append_has_removed_is_written_again() {
    let t = Fixture::embedded();
    t.put("x", "0,\n");
    csv_table(&t, "", "file_name 'x', write_mode 'append'");
    let (s3, first) = (t.s3().clone(), Rule::on(Op::Put).times(1));
    t.s3().hook(first.clone(), move |put| {
        s3.delete(&put.bucket, &put.key).unwrap()
    });
    t.s3().fault(first, Fault::Disconnect);
    t.s3().fault(Op::Put, Fault::IgnoreIfMatch);
    t.run("INSERT INTO w VALUES (1)");
    assert_eq!(t.get_text("x"), "0,\n1,\n");
}

/// Creates, appends to, reads and overwrites objects of both sizes.
fn works_with(rule: Rule, fault: Fault) {
    let t = Fixture::embedded();
    let quirk = t.s3().fault(rule, fault);
    t.run("ALTER SERVER lake OPTIONS (max_retries '0')");
    t.table("r", COLUMNS, "d/", "format 'csv'");
    for (rows, count) in [("VALUES (1)", "2"), (LARGE, "40")] {
        csv_table(&t, "d/", "file_name 'x', write_mode 'append'");
        t.run(&format!("INSERT INTO w {rows}"));
        t.run(&format!("INSERT INTO w {rows}"));
        assert_eq!(t.value("SELECT count(*) FROM r"), count);
        csv_table(&t, "d/", "write_mode 'overwrite'");
        t.run("INSERT INTO w SELECT 1 WHERE false");
        assert_only(&t, &[]);
    }
    csv_table(&t, "d/", "file_name 'x'");
    t.run("BEGIN; INSERT INTO w VALUES (1)");
    t.put("d/x", "theirs");
    t.error("COMMIT").is("58P02");
    assert_eq!(text_below(&t, ""), "theirs");
    assert!(quirk.hits() > 0);
}

#[test]
fn a_store_without_conditions() {
    let has_one = |request: &Request| {
        request
            .header("if-match")
            .or(request.header("if-none-match"))
            .is_some()
    };
    for status in [400, 501] {
        works_with(
            Rule::any().when(has_one),
            Fault::Status(status, "NotImplemented"),
        );
    }
}

#[test]
fn a_store_that_wants_etags_without_quotes() {
    let is_quoted = |request: &Request| {
        request
            .header("if-match")
            .is_some_and(|etag| etag.starts_with('"'))
    };
    works_with(
        Rule::any().when(is_quoted),
        Fault::Status(412, "PreconditionFailed"),
    );
}

#[test]
fn keys_that_may_not_delete_on_a_condition() {
    let has_one = |request: &Request| request.header("if-match").is_some();
    works_with(
        Rule::on(Op::Delete).when(has_one),
        Fault::Status(403, "AccessDenied"),
    );
}
