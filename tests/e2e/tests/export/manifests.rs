//! A reader of manifests sees each export whole or not at all.

use bucket_e2e::*;
use serde_json::{Value, json};

use crate::{COLUMNS, csv_table, writable};

const PARTITIONED: &str = "id int, p int OPTIONS (partition 'true')";
const SUMMARY: &str = "SELECT count(*), min(id), max(id) FROM r";

/// `w` overwrites `d/` with several objects, and `r` reads it.
fn overwriting(t: Fixture) -> Fixture {
    csv_table(
        &t,
        "d/",
        "manifest 'true', write_mode 'overwrite', max_file_size '1MB'",
    );
    t.table("r", COLUMNS, "d/", "format 'csv', manifest 'true'");
    t.run(&export(1));
    t
}

fn export(first: u32) -> String {
    format!(
        "INSERT INTO w SELECT g, repeat('x', 100000) FROM generate_series({first}, {first} + 29) g"
    )
}

fn manifest() -> Rule {
    Rule::on(Op::Put).key("_manifest_")
}

/// Not the one that tests the right to.
fn deletes() -> Rule {
    Rule::on(Op::Delete).when(|request| !request.key.contains("_probe_"))
}

fn newest(t: &Fixture) -> Value {
    serde_json::from_slice(&t.get(t.keys("d/_manifest_").last().unwrap())).unwrap()
}

#[test]
fn during_an_overwrite() {
    let t = overwriting(Fixture::embedded());
    let reader = t.connect();
    let (publishing, deleting) = (t.s3().gate(manifest()), t.s3().gate(deletes().after(1)));
    let running = t.start(&export(101));
    publishing.wait();
    assert_eq!(reader.value(SUMMARY), "30|1|30");
    reader.notice("that no manifest lists");
    publishing.open();
    deleting.wait();
    assert_eq!(reader.value(SUMMARY), "30|101|130");
    deleting.open();
    running.rows();
    assert_eq!(reader.value(SUMMARY), "30|101|130");
    assert!(reader.notices().is_empty());
}

#[test]
fn a_reader_that_an_overwrite_overtakes_starts_again() {
    let t = overwriting(Fixture::embedded());
    let reader = t.connect();
    let steps = [
        Rule::on(Op::Get).key("_manifest_"),
        Rule::on(Op::List).after(1),
    ];
    for (step, first) in steps.into_iter().zip([101, 201]) {
        let gate = t.s3().gate(step.times(1));
        let reading = reader.start("SELECT min(id) FROM r HAVING count(*) = 30");
        gate.wait();
        t.run(&export(first));
        gate.open();
        assert_eq!(reading.rows(), [[first.to_string()]]);
    }
}

#[test]
fn after_a_crash_in_commit() {
    let cluster = start_cluster(ClusterOptions::default());
    let t = overwriting(Setup::default().cluster(cluster).embedded().start());
    let crash_at = |step: Rule, first| {
        // The commit keeps trying this step, which is never carried out.
        let lost = t.s3().fault(step, Fault::Status(503, "SlowDown"));
        let session = t.connect();
        session.run("CHECKPOINT");
        let running = session.start(&export(first));
        lost.wait();
        t.cluster().crash().unwrap();
        let _ = running.finish();
        t.s3().clear_faults();
        t.connect().value(SUMMARY)
    };
    assert_eq!(crash_at(manifest(), 101), "30|1|30");
    assert_eq!(crash_at(deletes().key("/w_"), 201), "30|201|230");
    assert_eq!(crash_at(deletes().key("_manifest_"), 301), "30|301|330");
    t.connect().run(&export(401));
    assert_eq!(
        t.keys("d/").len(),
        1 + newest(&t)["entries"].as_array().unwrap().len()
    );
}

#[test]
fn each_statement_removes_only_from_its_own_partitions() {
    let t = Fixture::new();
    writable(
        &t,
        "w",
        PARTITIONED,
        "d/",
        "format 'csv', manifest 'true', write_mode 'overwrite'",
    );
    t.table("r", PARTITIONED, "d/", "format 'csv', manifest 'true'");
    t.run("INSERT INTO w VALUES (1, 1), (2, 2), (3, 3)");
    let older = t.keys("d/p=2/");
    t.run("INSERT INTO w VALUES (10, 1); INSERT INTO w VALUES (20, 2)");
    assert_eq!(newest(&t)["removes"], json!([t.url(&older[0])]));
    assert_eq!(t.lines("TABLE r"), ["10|1", "20|2", "3|3"]);
}

#[test]
fn an_append_gives_the_objects_total_rows() {
    let t = Fixture::new();
    t.table(
        "r",
        COLUMNS,
        "d/",
        "format 'csv', header 'true', manifest 'true'",
    );
    let options = "header 'true', file_name 'x.csv.gz', write_mode 'append'";
    csv_table(&t, "d/", options);
    t.run("INSERT INTO w VALUES (1, E'a\\nb'), (2, NULL)");
    t.run("ALTER FOREIGN TABLE w OPTIONS (manifest 'true')");
    for (id, total) in [(3, 3), (4, 4)] {
        t.run(&format!("INSERT INTO w VALUES ({id})"));
        let entry = &newest(&t)["entries"][0];
        assert_eq!(
            (&entry["rows"], &entry["total_rows"]),
            (&json!(1), &json!(total))
        );
        assert_eq!(t.value(SUMMARY), format!("{total}|1|{id}"));
    }
}

#[test]
fn a_manifest_is_newer_than_those_it_corrects_whatever_their_clock() {
    let t = Fixture::new();
    t.table("r", COLUMNS, "d/", "format 'csv', manifest 'true'");
    t.put("d/x", "1,\n");
    let ahead = json!({"entries": [{"url": t.url("d/x"), "size": 3}]});
    t.put("d/_manifest_7000000000000000000000.json", ahead.to_string());
    csv_table(
        &t,
        "d/",
        "manifest 'true', file_name 'x', write_mode 'overwrite'",
    );
    t.run("INSERT INTO w VALUES (20), (30)");
    assert_eq!(t.value(SUMMARY), "2|20|30");
}
