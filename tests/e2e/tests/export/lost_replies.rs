//! A write whose reply is lost is found to have happened or not, or else the SQLSTATE is 08007.

use bucket_e2e::*;

use crate::{LARGE, assert_only, bytes_below, csv_table, text_below};

const APPEND: &str = "file_name 'x', write_mode 'append'";
const SIZES: [(Op, &str); 2] = [(Op::Put, "VALUES (1, 'a')"), (Op::CompleteUpload, LARGE)];

fn csv_of(t: &Fixture, rows: &str) -> Vec<u8> {
    t.copy_out(&format!("COPY ({rows}) TO STDOUT (FORMAT csv)"))
}

#[test]
fn an_append_happens_once() {
    let t = Fixture::embedded();
    csv_table(&t, "", APPEND);
    let quirks = [
        vec![],
        vec![Fault::IgnoreIfMatch],
        vec![Fault::DropMetadata],
    ];
    for (quirks, (op, rows)) in quirks
        .iter()
        .flat_map(|quirks| SIZES.map(|size| (quirks, size)))
    {
        t.put("x", "0,\n");
        t.s3().clear_faults();
        for quirk in quirks {
            t.s3().fault(Rule::any(), quirk.clone());
        }
        t.s3().fault(op, Fault::LoseReply);
        t.run(&format!("INSERT INTO w {rows}"));
        assert!(t.get("x") == [b"0,\n".to_vec(), csv_of(&t, rows)].concat());
        assert_only(&t, &["x"]);
    }
}

#[test]
fn every_sort_of_write_survives_a_lost_reply() {
    let t = Fixture::embedded();
    csv_table(&t, "d/", "write_mode 'overwrite', manifest 'true'");
    t.put("d/old", "0,\n");
    for rule in [
        Rule::on(Op::Put).key("d/w_"),
        Rule::on(Op::CreateUpload),
        Rule::on(Op::UploadPart),
        Rule::on(Op::CompleteUpload),
        Rule::on(Op::Put).key("_manifest_"),
        Rule::on(Op::Delete).key("d/w_"),
    ] {
        let lost = t.s3().fault(rule.times(1), Fault::LoseReply);
        t.run(&format!("INSERT INTO w VALUES (1); INSERT INTO w {LARGE}"));
        t.notice("deleted");
        assert_eq!(
            (lost.hits(), t.keys("").len(), t.open_uploads().len()),
            (1, 4, 0)
        );
        assert!(bytes_below(&t, "d/w_") == [b"1,\n".to_vec(), csv_of(&t, LARGE)].concat());
    }
}

#[test]
fn another_writers_upload_is_not_taken_for_an_unconfirmed_one() {
    let t = Fixture::embedded();
    csv_table(&t, "", "file_name 'x'");
    t.run(&format!("BEGIN; INSERT INTO w {LARGE}"));
    t.s3()
        .fault(Rule::on(Op::CreateUpload).times(1), Fault::LoseReply);
    t.connect()
        .run(&format!("BEGIN; INSERT INTO w {LARGE}; ROLLBACK"));
    t.run("COMMIT");
    assert_only(&t, &["x"]);
}

#[test]
fn the_same_rows_from_another_writer_are_not_taken_for_ours() {
    for (op, rows) in SIZES {
        let t = Fixture::embedded();
        let other = Setup::default().bucket_of(&t).start();
        t.put("x", "0,\n");
        csv_table(&t, "", APPEND);
        csv_table(&other, "", APPEND);
        let gate = t.s3().gate(Rule::on(op).times(1));
        t.s3().fault(Rule::on(op).times(1), Fault::Disconnect);
        let commit = t.start(&format!("INSERT INTO w {rows}"));
        gate.wait();
        other.run(&format!("INSERT INTO w {rows}"));
        gate.open();
        commit.error().is("08007").has(&t.url("x"));
    }
}

#[test]
fn a_store_that_cannot_be_asked_gives_08007() {
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (max_retries '1')");
    csv_table(&t, "", APPEND);
    for (op, rows) in SIZES {
        t.put("x", "0,\n");
        t.run(&format!("BEGIN; INSERT INTO w {rows}"));
        t.s3().fault(op, Fault::LoseReply);
        t.s3()
            .fault(Rule::on(Op::Head).after(1), Fault::Status(503, "SlowDown"));
        t.error("COMMIT")
            .is("08007")
            .has(&t.url("x"))
            .lacks("Run the");
        t.s3().clear_faults();
    }
}

#[test]
fn a_request_that_may_yet_arrive_gives_08007_unless_it_can_be_called_off() {
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (max_retries '0')");
    csv_table(&t, "", APPEND);
    for ((op, rows), sqlstate, text) in [
        (SIZES[0], "08007", "0,\n1,a\n"),
        (SIZES[1], "58030", "0,\n"),
    ] {
        t.put("x", "0,\n");
        t.s3().fault(op, Fault::Defer);
        t.s3().fault(op, Fault::Status(504, "GatewayTimeout"));
        t.error(&format!("INSERT INTO w {rows}")).is(sqlstate);
        t.s3().finish_deferred();
        assert_eq!(text_below(&t, ""), text);
    }
}
