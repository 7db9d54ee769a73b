//! A cancel or a termination ends every phase while the store is not answering.

use std::path::Path;

use bucket_e2e::*;

use crate::faults::overwriting;
use crate::{LARGE, assert_only, csv_table, text_below};

const ENDLESS: &str = "SELECT generate_series(1, 2000000000), repeat('x', 100000)";

fn manifest() -> Rule {
    Rule::on(Op::Put).key("_manifest_")
}

fn phases() -> [(Rule, &'static str); 7] {
    [
        (Op::CreateUpload.into(), LARGE),
        (Op::UploadPart.into(), LARGE),
        (Op::UploadPart.into(), ENDLESS),
        (Rule::on(Op::List).after(1), LARGE),
        (Rule::on(Op::List).after(2), LARGE),
        (Op::CompleteUpload.into(), LARGE),
        (manifest(), LARGE),
    ]
}

#[test]
fn a_cancel_in_each_phase() {
    let t = overwriting("stall_timeout '1h'");
    for (rule, rows) in phases() {
        let gate = t.s3().gate(rule);
        let export = t.start(&format!("INSERT INTO w {rows}"));
        gate.wait();
        let has_manifest = t
            .s3()
            .requests()
            .iter()
            .any(|request| request.key.contains("_manifest_"));
        let last_key = if has_manifest { "_manifest_" } else { "d/w_" };
        t.cancel();
        export.error().is("57014");
        assert_eq!(t.value("SELECT 1"), "1");
        gate.open();
        let is_undoing = |request: &Request| {
            request.op == Op::AbortUpload
                || (request.op == Op::Delete && request.key.contains(last_key))
        };
        wait_until("the abort", || t.s3().requests().iter().any(is_undoing));
        assert_only(&t, &["d/old"]);
        t.s3().take_requests();
    }
    t.s3().clear_faults();
    t.run("INSERT INTO w VALUES (1)");
    assert_eq!(text_below(&t, "d/w"), "1,\n");
}

#[test]
fn a_termination_in_each_phase() {
    let t = overwriting("stall_timeout '1h'");
    for (rule, rows) in phases() {
        let (gate, session) = (t.s3().gate(rule), t.connect());
        let export = session.start(&format!("INSERT INTO w {rows}"));
        gate.wait();
        t.run(&format!("SELECT pg_terminate_backend({})", session.pid()));
        t.wait_until(&format!(
            "SELECT NOT EXISTS (SELECT FROM pg_locks WHERE pid = {})",
            session.pid()
        ));
        gate.open();
        export.error();
        // Until then the store may look clean only because the upload is still being created.
        wait_until("the backend to exit", || {
            !Path::new(&format!("/proc/{}", session.pid())).exists()
        });
        assert_only(&t, &["d/old"]);
    }
}

#[test]
fn a_timeout_while_checking_or_copying_the_older_object() {
    let t = Fixture::embedded();
    t.put("x.gz", gzip("1,\n"));
    csv_table(&t, "", "file_name 'x.gz', write_mode 'append'");
    t.run("SET bucket_fdw.max_threads = 1");
    for rule in [
        Rule::on(Op::Head),
        Rule::on(Op::Get),
        Rule::on(Op::Get).after(1),
    ] {
        t.s3().fault(rule, Fault::Stall);
        t.error("SET LOCAL statement_timeout = '300ms'; INSERT INTO w VALUES (0)")
            .is("57014");
        t.s3().clear_faults();
    }
    t.run("INSERT INTO w VALUES (2)");
    assert_eq!(gunzip(t.get("x.gz")), b"1,\n2,\n");
}

/// Stages the rows with no limit, so that only the commit can be what times out.
fn commit_in_a_second(t: &Fixture) -> Result<u64, Message> {
    t.run("BEGIN; INSERT INTO w VALUES (1); SET LOCAL statement_timeout = '1s'");
    t.try_run("COMMIT")
}

#[test]
fn publishing_obeys_statement_timeout() {
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (stall_timeout '1h')");
    csv_table(&t, "d/", "write_mode 'error'");
    let _gate = t.s3().gate(Op::Put);
    t.error("SET LOCAL statement_timeout = '300ms'; INSERT INTO w VALUES (1)")
        .is("57014")
        .has("statement timeout");
    commit_in_a_second(&t).unwrap_err().is("57014");
    t.error("SET LOCAL statement_timeout = '300ms'; DO $$ BEGIN INSERT INTO w VALUES (1); END $$")
        .is("57014");

    // A commit also times out while it waits for its turn.
    let (other, held) = (t.connect(), t.s3().gate(Op::Put));
    let first = other.start("INSERT INTO w VALUES (1)");
    held.wait();
    commit_in_a_second(&t)
        .unwrap_err()
        .is("57014")
        .lacks("may ");
    other.cancel();
    first.error();
}

#[test]
fn the_timeout_of_a_commit_strikes_nothing_after_it() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    wait_until("a commit within its time", || {
        commit_in_a_second(&t).is_ok()
    });
    t.run("SET statement_timeout = 0");
    t.run("SELECT pg_sleep(1.2)");
}

#[test]
fn a_cancel_that_may_be_too_late_for_an_append_gives_08007() {
    let t = Fixture::embedded();
    t.put("x", "0,\n");
    csv_table(&t, "", "file_name 'x', write_mode 'append'");
    let deferred = t.s3().fault(Op::Put, Fault::Defer);
    let export = t.start("INSERT INTO w VALUES (1)");
    deferred.wait();
    t.cancel();
    export.error().is("08007").has("canceling").has(&t.url("x"));
    t.s3().finish_deferred();
    assert_eq!(t.get_text("x"), "0,\n1,\n");
}

#[test]
fn a_timeout_ends_a_deletion_that_has_stalled() {
    let t = overwriting("stall_timeout '1h'");
    t.s3()
        .fault(Rule::on(Op::Delete).key("d/old"), Fault::Stall);
    wait_until("a commit within its time", || {
        commit_in_a_second(&t).is_ok()
    });
    t.notice("could not delete");
}

#[test]
fn a_rollback_does_not_wait_for_the_store_but_is_finished_later() {
    let t = overwriting("stall_timeout '1h'");
    let gate = t.s3().gate(Op::AbortUpload);
    t.run(&format!("BEGIN; INSERT INTO w {LARGE}; ROLLBACK"));
    t.notice("may still be open");
    gate.open();
    assert_only(&t, &["d/old"]);
}

#[test]
fn a_cancel_after_the_commit_only_stops_the_deletion() {
    let t = overwriting("stall_timeout '1h'");
    let gate = t.s3().gate(Rule::on(Op::Delete).key("d/old"));
    let export = t.start("INSERT INTO w VALUES (1)");
    gate.wait();
    t.cancel();
    export.rows();
    t.notice("could not delete 1 older object").has("canceled");
    assert_eq!(text_below(&t, "d/w"), "1,\n");
}
