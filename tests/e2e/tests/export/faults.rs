//! When the store fails, so does the export: older objects stay, and no upload stays open.

use bucket_e2e::*;

use crate::{HUGE, LARGE, assert_only, bytes_below, csv_table, text_below};

const DENIED: Fault = Fault::Status(403, "AccessDenied");

/// An overwrite of `d/`, which holds `d/old`.
pub fn overwriting(server_options: &str) -> Fixture {
    let t = Fixture::embedded();
    t.put("d/old", "0,\n");
    t.run(&format!("ALTER SERVER lake OPTIONS ({server_options})"));
    csv_table(&t, "d/", "write_mode 'overwrite', manifest 'true'");
    t
}

#[test]
fn each_request_may_be_refused() {
    let t = overwriting("max_retries '1'");
    let faults = [
        (Rule::on(Op::CreateUpload), DENIED),
        (
            Rule::on(Op::UploadPart),
            Fault::Status(500, "InternalError"),
        ),
        (Rule::on(Op::UploadPart), Fault::Disconnect),
        (Rule::on(Op::List), DENIED),
        (
            Rule::on(Op::CompleteUpload),
            Fault::Status(400, "InvalidPart"),
        ),
        (
            Rule::on(Op::CompleteUpload),
            Fault::Status(200, "InternalError"),
        ),
        (Rule::on(Op::Put), Fault::Status(400, "ExpiredToken")),
        (Rule::on(Op::Put), Fault::Disconnect),
        (Rule::on(Op::Delete).key("_probe_"), DENIED),
        (Rule::on(Op::Put).key("_manifest_"), DENIED),
    ];
    for (rule, fault) in faults {
        let scripted = t.s3().fault(rule, fault);
        t.error(&format!("INSERT INTO w VALUES (1); INSERT INTO w {LARGE}"))
            .lacks("may ")
            .lacks(SECRET_KEY);
        assert!(scripted.hits() > 0);
        assert_only(&t, &["d/old"]);
        t.s3().clear_faults();
    }
    assert_eq!(t.get_text("d/old"), "0,\n");
}

#[test]
fn a_refused_part_stops_an_endless_statement() {
    let t = overwriting("max_retries '0'");
    t.s3().fault(Rule::on(Op::UploadPart).after(1), DENIED);
    t.error("INSERT INTO w SELECT generate_series(1, 2000000000), repeat('x', 100000)")
        .is("42501");
    assert_only(&t, &["d/old"]);
}

#[test]
fn a_stalled_part_fails_the_statement() {
    // The requests that create and abort the upload must make it in this time.
    let t = overwriting("max_retries '0', stall_timeout '5'");
    t.s3().fault(Op::UploadPart, Fault::Stall);
    t.error(&format!("INSERT INTO w {LARGE}"))
        .has("stall_timeout");
    assert_only(&t, &["d/old"]);
}

#[test]
fn passing_faults_are_retried() {
    let t = Fixture::embedded();
    csv_table(&t, "", "");
    t.s3().fault(
        Rule::on(Op::CreateUpload).times(2),
        Fault::Status(503, "SlowDown"),
    );
    t.s3().fault(
        Rule::on(Op::UploadPart).after(1).times(2),
        Fault::Disconnect,
    );
    t.s3().fault(
        Rule::on(Op::CompleteUpload).times(1),
        Fault::Status(200, "InternalError"),
    );
    t.s3().fault(
        Rule::on(Op::CompleteUpload).after(1).times(1),
        Fault::LoseReply,
    );
    t.run(&format!("INSERT INTO w {HUGE}"));
    assert!(bytes_below(&t, "") == t.copy_out(&format!("COPY ({HUGE}) TO STDOUT (FORMAT csv)")));
    assert!(t.open_uploads().is_empty());
}

#[test]
fn a_failed_publication_rolls_the_transaction_back() {
    let t = Fixture::embedded();
    csv_table(&t, "", "");
    t.run("CREATE TABLE local (id int); ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (SET secret_access_key 'wrong')");
    t.error("INSERT INTO local VALUES (1); INSERT INTO w VALUES (1)")
        .is("28000");
    assert!(t.rows("TABLE local").is_empty());
}

#[test]
fn a_missing_bucket_is_named() {
    // SeaweedFS would create it.
    let t = Fixture::embedded();
    csv_table(&t, "", "");
    t.run("ALTER FOREIGN TABLE w OPTIONS (SET location 's3://no-such-bucket/')");
    for rows in ["VALUES (1)", LARGE] {
        t.error(&format!("INSERT INTO w {rows}"))
            .is("58P01")
            .has("no-such-bucket")
            .lacks("may ");
    }
}

#[test]
fn survivors_are_named() {
    let t = overwriting("max_retries '0'");
    t.s3().fault(Rule::on(Op::Put).key("_manifest_"), DENIED);
    t.s3().fault(Rule::on(Op::Delete).key("d/w_"), DENIED);
    let error = t.error("INSERT INTO w VALUES (1)");
    error
        .is("08007")
        .has(&format!("may remain: \"{}\".", t.url(&t.keys("d/w_")[0])));

    csv_table(
        &t,
        "d/",
        "write_mode 'overwrite', manifest 'true', file_name 'old'",
    );
    t.error("INSERT INTO w VALUES (2)")
        .is("08007")
        .has("cannot be restored")
        .has(&t.url("d/old"));
    assert_eq!(t.get_text("d/old"), "2,\n");

    t.s3().fault(Op::AbortUpload, DENIED);
    t.run(&format!("BEGIN; INSERT INTO w {LARGE}; ROLLBACK"));
    t.notice("may still be open").has(&t.url("d/old"));
}

#[test]
fn an_object_is_replaced_only_after_the_new_ones_are_published() {
    let t = overwriting("max_retries '0'");
    crate::writable(
        &t,
        "named",
        "id int",
        "d/",
        "file_name 'old', write_mode 'overwrite'",
    );
    t.s3().fault(Rule::on(Op::Put).key("d/w_"), DENIED);
    t.error("INSERT INTO named VALUES (1); INSERT INTO w VALUES (2)");
    assert_eq!(text_below(&t, ""), "0,\n");
}

#[test]
fn an_overwrite_whose_keys_may_not_delete_publishes_nothing() {
    let t = overwriting("max_retries '0'");
    t.s3().fault(Op::Delete, DENIED);
    t.error("INSERT INTO w VALUES (1)")
        .is("42501")
        .has("can be deleted");
    assert_only(&t, &["d/old"]);
}

#[test]
fn a_failed_delete_after_the_commit_is_a_warning() {
    let t = overwriting("max_retries '0'");
    t.s3().fault(Rule::on(Op::Delete).key("d/old"), DENIED);
    t.run("INSERT INTO w VALUES (1)");
    t.notice("could not delete 1 older object")
        .has("WARNING")
        .has(&t.url("d/old"));
    assert_eq!(text_below(&t, "d/w_"), "1,\n");
}
