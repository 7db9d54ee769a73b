//! Estimates, `ANALYZE` and plain `EXPLAIN`.

use bucket_e2e::*;

fn estimate(t: &Session, query: &str) -> u64 {
    let plan = t.lines(&format!("EXPLAIN {query}")).remove(0);
    let (_, rest) = plan.split_once("rows=").unwrap();
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn explain_needs_neither_requests_nor_credentials() {
    let t = Fixture::embedded();
    t.table(
        "t",
        "id int, day date OPTIONS (partition 'true')",
        "in/*/a.csv",
        "format 'csv', reject_limit '5'",
    );
    t.run("DROP USER MAPPING FOR CURRENT_USER SERVER lake");
    t.s3().take_requests();
    assert_eq!(
        t.lines("EXPLAIN (COSTS off) SELECT id FROM t WHERE day IS NULL"),
        [
            "Foreign Scan on t",
            "  Filter: (day IS NULL)",
            &format!("  Location: {}", t.url("in/*/a.csv")),
            "  Format: csv",
            "  Reject Limit: 5",
            "  Skips Objects By: day",
        ]
    );
    assert_eq!(t.s3().requests().len(), 0);
}

#[test]
fn an_equality_on_a_unique_column_is_one_row() {
    let t = Fixture::new();
    t.table(
        "t",
        "id bigint OPTIONS (unique 'true'), n int",
        "in/",
        "format 'csv'",
    );
    assert_eq!(estimate(&t, "TABLE t"), 100_000);
    assert_eq!(estimate(&t, "SELECT * FROM t WHERE 5 = id"), 1);
    assert!(estimate(&t, "SELECT * FROM t WHERE n = 5") > 100);
    assert!(estimate(&t, "SELECT * FROM t WHERE id > 5") > 100);
}

#[test]
fn analyze_samples_all_objects_and_logs_nothing() {
    let t = Fixture::new();
    t.put("in/a.csv", "1\n".repeat(30_000) + "x\n");
    t.put("in/b.csv", "2\n".repeat(10_000));
    t.table(
        "t",
        "n int",
        "in/",
        "format 'csv', reject_limit '1', log_into 'err', log_errors 'enable'",
    );
    t.run("SET default_statistics_target = 10; ANALYZE t");
    assert_eq!(
        t.value("SELECT reltuples, relpages FROM pg_class WHERE relname = 't'"),
        "40000|10"
    );
    assert!((8000..12_000).contains(&estimate(&t, "SELECT * FROM t WHERE n = 2")));
    assert_eq!(t.notices(), []);

    t.put("in/c.csv", "y\n");
    t.error("ANALYZE t").has("reject limit");
    let logged = "SELECT (SELECT count(*) FROM err), (SELECT count(*) FROM bucket_fdw.gp_read_error_log('t'))";
    assert_eq!(t.value(logged), "0|0");
}

#[test]
fn analyze_passes_over_a_write_only_table() {
    let t = Fixture::new();
    t.table("t", "n int", "out/", "format 'csv', write_only 'true'");
    t.run("ANALYZE t");
    t.notice("cannot analyze this foreign table");
}

/// The rows that the plan expects of the scan of `t`.
fn size_in_join(t: &Session) -> u64 {
    let plan = t.lines("EXPLAIN SELECT * FROM t, generate_series(1, 2) g");
    let scan = plan.iter().find(|line| line.contains("Scan on t")).unwrap();
    let (_, rest) = scan.split_once("rows=").unwrap();
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_joined_table_gets_its_size_from_its_listing() {
    let t = Fixture::embedded();
    t.put("in/a.csv", "1234,2024-01-01\n".repeat(3000));
    t.put("in/b.csv", "1234,2024-01-01\n".repeat(1000));
    t.table("t", "id int, day date", "in/", "format 'csv'");
    t.s3().take_requests();
    assert_eq!(size_in_join(&t), 4000);
    let operations = t.s3().take_requests().into_iter().map(|one| one.op);
    assert_eq!(
        Vec::from_iter(operations.filter(|op| *op != Op::Probe)),
        [Op::List]
    );

    t.run("ANALYZE t");
    t.s3().take_requests();
    assert_eq!(size_in_join(&t), 4000);
    assert_eq!(t.s3().requests().len(), 0);
}

#[test]
fn a_joined_columnar_table_gets_its_size_from_a_footer() {
    let t = Fixture::new();
    for format in ["parquet", "orc"] {
        let options = format!("format '{format}'");
        t.table(
            "sink",
            "id int",
            &format!("{format}/"),
            &format!("{options}, write_only 'true'"),
        );
        t.run("INSERT INTO sink SELECT 7 FROM generate_series(1, 12345)");
        t.table("t", "id int", &format!("{format}/"), &options);
        assert_eq!(size_in_join(&t), 12345);
        t.run("DROP FOREIGN TABLE t, sink");
    }
}

#[test]
fn a_size_that_cannot_be_had_fails_no_plan() {
    let t = Fixture::embedded();
    t.table("t", "id int", "in/", "format 'csv'");
    assert_eq!(size_in_join(&t), 100_000);

    t.put("in/a.csv", "1\n");
    let stranger = t.lake_user("stranger");
    t.s3().take_requests();
    stranger.error("SELECT * FROM t, t u").is("42501");
    t.run("DROP USER MAPPING FOR CURRENT_USER SERVER lake");
    assert_eq!(size_in_join(&t), 100_000);
    assert_eq!(t.s3().requests().len(), 0);
}
