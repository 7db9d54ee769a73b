//! `EXPLAIN ANALYZE`, progress and wait events.

use bucket_e2e::*;

use crate::numbered;

#[test]
fn explain_analyze_counts_objects_bytes_requests_and_rejects() {
    let t = Fixture::embedded();
    t.put("in/a.csv", "1\nx\n3\n4\n");
    t.put("in/b.csv", "5\n");
    t.table(
        "t",
        "id int, key text OPTIONS (meta 'key')",
        "in/",
        "format 'csv', reject_limit '5'",
    );
    t.s3()
        .fault(Rule::on(Op::Get).times(1), Fault::Status(503, "SlowDown"));
    let plan = t.lines("EXPLAIN ANALYZE SELECT * FROM t WHERE key <> 'in/b.csv' AND id > 3");
    for line in [
        "Objects Read: 1",
        "Objects Skipped: 1",
        "Bytes Fetched: 8",
        "Requests: 6",
        "Retries: 1",
        "Rows Rejected: 1",
        "Rows Removed While Decoding: 2",
    ] {
        assert!(plan.contains(&format!("  {line}")), "{line} in {plan:#?}");
    }
}

#[test]
fn a_waiting_scan_shows_its_progress_and_its_wait_event() {
    let t = Fixture::embedded();
    let (first, second) = (numbered(100), numbered(7));
    t.put("in/a.csv", &first);
    t.put("in/b.csv", &second);
    t.table("t", "id int, v text", "in/", "format 'csv'");
    let gate = t.s3().gate(Rule::on(Op::Get).key("b.csv"));
    let scanner = t.connect();
    let running = scanner.start("SELECT count(*) FROM t");
    let row = format!("FROM pg_stat_progress_copy WHERE pid = {}", scanner.pid());
    t.wait_until(&format!(
        "SELECT tuples_processed = 100 AND bytes_processed = {} {row}",
        first.len()
    ));
    assert_eq!(
        t.value(&format!(
            "SELECT relid::regclass, command, type, bytes_total {row}"
        )),
        format!("t|COPY FROM|CALLBACK|{}", first.len() + second.len())
    );
    let event = if t.major() >= 17 {
        "BucketFdwStorage"
    } else {
        "Extension"
    };
    t.wait_until(&format!(
        "SELECT wait_event = '{event}' FROM pg_stat_activity WHERE pid = {}",
        scanner.pid()
    ));
    gate.open();
    assert_eq!(running.rows(), [["107"]]);
    assert_eq!(t.value(&format!("SELECT count(*) {row}")), "0");
}

#[test]
fn a_scan_leaves_the_progress_of_another_command_alone() {
    let t = Fixture::embedded();
    t.put("in/a.csv", numbered(3));
    t.table("t", "id int, v text", "in/", "format 'csv'");
    let gate = t.s3().gate(Rule::on(Op::Get));
    let scanner = t.connect();
    let running = scanner.start("COPY (TABLE t) TO '/dev/null'");
    gate.wait();
    let command = format!(
        "SELECT command FROM pg_stat_progress_copy WHERE pid = {}",
        scanner.pid()
    );
    assert_eq!(t.value(&command), "COPY TO");
    gate.open();
    running.rows();
}

#[test]
fn a_value_that_a_domain_refuses_does_not_end_the_progress() {
    let t = Fixture::new();
    t.put("in/a.csv", "-1\n2\n3\n");
    t.run("CREATE DOMAIN positive AS int CHECK (VALUE > 0)");
    t.table("t", "id positive", "in/", "format 'csv', reject_limit '1'");
    assert_eq!(t.value("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c"), "2");
    let shown = "SELECT relid::regclass, bytes_total FROM pg_stat_progress_copy WHERE pid = pg_backend_pid()";
    assert_eq!(t.value(shown), "t|7");
}
