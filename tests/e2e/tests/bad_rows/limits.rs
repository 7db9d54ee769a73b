//! The three rules for a reject limit, and how rows are counted.

use bucket_e2e::*;

use crate::{logged, with_table};

#[test]
fn alone_the_limit_lets_that_many_pass_across_objects() {
    let t = with_table("1\nx\n", "reject_limit '2'");
    t.put("in/b.csv", "y\n2\n");
    assert_eq!(t.lines("TABLE t"), ["1", "2"]);
    assert_eq!(
        t.notice("rejected").message,
        "2 rows rejected from foreign table \"t\""
    );
    t.put("in/c.csv", "3\nz\n");
    t.error("TABLE t")
        .is("22000")
        .has("reject limit of 2 exceeded")
        .has("Rejected 3 of 6 rows")
        .has("\"z\"")
        .has("c.csv\", line 2, column id");
}

#[test]
fn greenplums_row_limit_fails_on_the_row_that_reaches_it() {
    let t = with_table("x\n1\n", "reject_limit '2', reject_limit_type 'rows'");
    assert_eq!(t.value("TABLE t"), "1");
    t.put("in/b.csv", "y\n");
    t.error("TABLE t").has("reject limit of 2 rows reached");
}

#[test]
fn a_percentage_is_tested_on_bad_rows_past_the_threshold() {
    let rows = |good: usize, bad: usize| "1\n".repeat(good) + &"x\n".repeat(bad);
    let t = with_table(
        &rows(1, 299),
        "reject_limit '10', reject_limit_type 'percentage'",
    );
    assert_eq!(t.value("SELECT count(*) FROM t"), "1");
    t.run("SET bucket_fdw.reject_percent_threshold = 299");
    t.error("TABLE t").has("10 percent");

    // Rows that a condition drops count as processed all the same.
    t.put("in/a.csv", rows(900, 99));
    assert_eq!(t.value("SELECT count(*) FROM t WHERE id = 2"), "0");
    t.put("in/a.csv", rows(900, 100));
    t.error("SELECT count(*) FROM t WHERE id = 2")
        .has("Rejected 100 of 1000 rows");
}

#[test]
fn greenplums_rules_fail_a_scan_whose_first_rows_are_all_bad() {
    let t = with_table(
        &"x\n".repeat(1000),
        "reject_limit '5000', reject_limit_type 'rows'",
    );
    t.error("TABLE t")
        .has("first 1000 rows")
        .has("initial_bad_row_limit");
    assert_eq!(
        t.value("SET bucket_fdw.initial_bad_row_limit = 0; SELECT count(*) FROM t"),
        "0"
    );
    t.run("RESET bucket_fdw.initial_bad_row_limit; ALTER FOREIGN TABLE t OPTIONS (DROP reject_limit_type)");
    assert_eq!(t.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn rows_that_were_only_read_ahead_do_not_count() {
    let t = with_table("1\nx\n2\ny\nz\n", "reject_limit '1', log_into 'err'");
    assert_eq!(t.lines("TABLE t LIMIT 2"), ["1", "2"]);
    t.notice("1 row rejected");
    assert_eq!(logged(&t), ["2"]);
}

#[test]
fn rescans_that_go_further_or_elsewhere_count_each_row_once() {
    let t = Fixture::new();
    t.put("in/n=1/a.csv", "x\n1\ny\n2\n");
    t.put("in/n=2/a.csv", "3\n4\nz\n");
    t.table(
        "t",
        "id int, n int OPTIONS (partition 'true')",
        "in/",
        "format 'csv', reject_limit '3', log_into 'err'",
    );
    let query = "SELECT (SELECT sum(id) FROM (SELECT id FROM t WHERE n = p LIMIT l) s)
                 FROM (VALUES (2, 9), (1, 1), (1, 9), (2, 9), (1, 9)) v (p, l)";
    assert_eq!(t.lines(query), ["7", "1", "3", "7", "3"]);
    t.notice("rejected").has("3 rows");
    assert_eq!(
        t.lines("SELECT rawrecord FROM err ORDER BY 1"),
        ["x", "y", "z"]
    );
}

#[test]
fn a_recheck_logs_only_the_bad_rows_that_are_new() {
    let t = Fixture::new();
    t.put("in/n=1/b.csv", "x\n1\n");
    t.put("in/n=2/a.csv", "y\n2\n");
    t.table(
        "t",
        "id int, n int OPTIONS (partition 'true')",
        "in/",
        "format 'csv', reject_limit '3', log_into 'err', log_errors 'enable'",
    );
    t.run("CREATE TABLE local (most int, total int); INSERT INTO local VALUES (1, 0)");
    let other = t.connect();
    other.run("BEGIN; UPDATE local SET most = 2");
    let update = t.start("UPDATE local SET total = (SELECT sum(id) FROM t WHERE n <= most)");
    other.wait_until(&format!("SELECT pg_blocking_pids({}) <> '{{}}'", t.pid()));
    // The recheck's own listing has this one first.
    t.put("in/n=1/a.csv", "z\n4\n");
    other.run("COMMIT");
    update.rows();
    assert_eq!(t.value("SELECT total FROM local"), "7");
    t.notice("rejected").has("3 rows");
    for log in [
        "SELECT rawrecord FROM err",
        "SELECT rawdata FROM bucket_fdw.gp_read_error_log('t')",
    ] {
        assert_eq!(t.lines(&format!("{log} ORDER BY 1")), ["x", "y", "z"]);
    }
}

#[test]
fn each_scan_of_a_statement_has_its_own_limit() {
    let t = with_table("1\nx\n", "reject_limit '1', log_into 'err'");
    assert_eq!(t.lines("TABLE t UNION ALL TABLE t"), ["1", "1"]);
    assert_eq!(logged(&t), ["2", "2"]);
}
