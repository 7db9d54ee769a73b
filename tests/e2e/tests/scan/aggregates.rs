//! Which aggregates are begun on the helper threads, and how they fit into queries.

use bucket_e2e::*;

use crate::numbered;

fn plan(t: &Session, options: &str, query: &str) -> String {
    t.lines(&format!("EXPLAIN (COSTS off{options}) {query}"))
        .join("\n")
}

fn is_pushed(t: &Session, query: &str) -> bool {
    plan(t, ", VERBOSE", query).contains("Aggregate Pushdown")
}

fn with_rows(count: usize) -> Fixture {
    let t = Fixture::new();
    t.put("in/a.csv", numbered(count));
    t.table("t", "id int, v text", "in/", "format 'csv'");
    t
}

#[test]
fn explain_says_so_and_counts_the_rows() {
    let t = Fixture::new();
    t.put("in/a.csv", "1,a\n2,a\n+3,b\n-4,b\nx,b\n");
    t.table(
        "t",
        "id int, v text",
        "in/",
        "format 'csv', reject_limit '1'",
    );
    let query = "SELECT v, sum(id) FROM t WHERE id > 0 GROUP BY v";
    t.run("SET enable_sort = off");
    let expected = "Finalize HashAggregate
  Group Key: v
  ->  Foreign Scan
        Aggregate Pushdown: on helper threads
        ->  Foreign Scan on t
              Filter: (id > 0)";
    assert!(
        plan(&t, "", query).starts_with(expected),
        "{}",
        plan(&t, "", query)
    );
    let counts = plan(&t, ", ANALYZE", query);
    for line in [
        "Rows Rejected: 1",
        "Rows Removed While Decoding: 1",
        "Rows Aggregated While Decoding: 2",
    ] {
        assert!(counts.contains(line), "{counts}");
    }
    t.run("SET bucket_fdw.enable_aggregate_pushdown = off");
    assert!(!is_pushed(&t, query));
}

#[test]
fn what_the_threads_cannot_do_exactly_or_gainfully_is_not_pushed() {
    let t = Fixture::new();
    t.put(
        "in/a.csv",
        (0..3000)
            .map(|n| format!("{n},0.1,v{},{{}},1\n", n % 3))
            .collect::<String>(),
    );
    t.run("CREATE DOMAIN positive AS int CHECK (VALUE > 0)");
    let columns = "id int, f float8, v text COLLATE \"en-x-icu\", j jsonb, p positive";
    t.table("t", columns, "in/", "format 'csv'");
    let by_few = [
        "max(v) FROM t",
        "sum(id) FROM t WHERE v ~ '1'",
        "count(*) FROM t GROUP BY upper(v)",
    ];
    let never = [
        "sum(f) FROM t",
        "count(DISTINCT id) FROM t",
        "count(*), stddev(id) FROM t",
        "count(j) FROM t",
        "sum(p) FROM t",
        "count(t) FROM t",
        "count(*) FROM t WHERE random() < 0.5",
        "count(*) FROM t WHERE id % 2 = 0",
        "count(*) FROM t GROUP BY ROLLUP (id)",
        "count(*) FROM t a, t b",
    ];
    for query in never.iter().chain(&by_few) {
        assert!(!is_pushed(&t, &format!("SELECT {query}")), "{query}");
    }
    t.run("ANALYZE t; CREATE TABLE local AS TABLE t");
    for query in never {
        assert!(!is_pushed(&t, &format!("SELECT {query}")), "{query}");
    }
    for query in by_few.map(|query| format!("SELECT {query}")) {
        assert!(is_pushed(&t, &query), "{query}");
        t.assert_same(&query, &query.replace("FROM t", "FROM local"));
    }
}

#[test]
fn groups_serve_every_kind_of_query_above_them() {
    let t = with_rows(50);
    t.run("CREATE TABLE local AS TABLE t");
    for hashing in ["on", "off"] {
        t.run(&format!(
            "SET enable_hashagg = {hashing}; SET jit_above_cost = {}",
            -i32::from(hashing == "on")
        ));
        for query in [
            "SELECT count(*), sum(id), min(id), avg(id) FROM $ WHERE id < 0",
            "SELECT v, count(*) FROM $ WHERE id < 0 GROUP BY v",
            "SELECT v, id, count(*) FROM $ WHERE v = 'v7' GROUP BY v, id",
            "SELECT v, count(*) FROM $ WHERE v = 'v7' GROUP BY v",
            "SELECT 'k', v FROM $ GROUP BY 1, 2",
            "SELECT 1 FROM $ HAVING count(*) > 3",
            "SELECT upper(v), sum(id) + 1, rank() OVER (ORDER BY sum(id) DESC) FROM $ GROUP BY v ORDER BY 3 LIMIT 3",
            "SELECT generate_series(1, max(id)) FROM $",
            "SELECT sum(id) FROM $ WHERE id > (SELECT avg(id)::int FROM $)",
            "SELECT g, s FROM generate_series(1, 4) g, LATERAL (SELECT sum(id * g) s FROM $ WHERE id > g) q",
        ] {
            assert!(is_pushed(&t, &query.replace('$', "t")), "{query}");
            t.assert_same(&query.replace('$', "t"), &query.replace('$', "local"));
        }
    }
}

#[test]
fn a_prepared_plan_takes_any_parameter() {
    let t = Fixture::new();
    t.put("in/a.csv", "1.5,ab\n2,ac\nNaN,b\n");
    t.table("t", "n numeric, v text", "in/", "format 'csv'");
    t.run(
        "SET plan_cache_mode = force_generic_plan;
         PREPARE p(numeric, text) AS SELECT count(*), sum(n * $1) FROM t WHERE n < $1 AND v LIKE $2",
    );
    assert!(is_pushed(&t, "EXECUTE p(2, 'a%')"));
    assert_eq!(t.value("EXECUTE p(2.0, 'a%')"), "1|3.00");
    assert_eq!(t.value("EXECUTE p('NaN', 'a_')"), "2|NaN");
    assert_eq!(t.value("EXECUTE p(NULL, 'a%')"), "0|NULL");
}

#[test]
fn errors_and_bad_rows_are_those_of_a_plain_scan() {
    let t = Fixture::new();
    t.put("in/p=1/a.csv", "1\n2147483647\nx\n");
    t.put("in/p=no/a.csv", "5\n6\n");
    let columns = "id int, p int OPTIONS (partition 'true')";
    t.table("t", columns, "in/", "format 'csv'");
    t.table(
        "lenient",
        columns,
        "in/",
        "format 'csv', reject_limit '3', log_into 'err'",
    );
    t.error("SELECT sum(id + 1) FROM t")
        .is("22003")
        .has("integer out of range");
    t.error("SELECT sum(id) FROM t").is("22P02").has("line 3");
    assert_eq!(
        t.value("SELECT count(*), sum(id + 1) FILTER (WHERE id < 9) FROM lenient"),
        "2|2"
    );
    assert_eq!(
        t.lines("SELECT rownum FROM err ORDER BY filename, 1"),
        ["3", "1", "2"]
    );
}

#[test]
fn privileges_and_row_security_hold() {
    let t = with_rows(10);
    let reader = t.lake_user("reader");
    reader.error("SELECT count(*) FROM t").is("42501");
    t.run(
        "GRANT SELECT (v) ON t TO PUBLIC;
         CREATE VIEW few WITH (security_barrier) AS SELECT * FROM t WHERE id < 4;
         CREATE VIEW total AS SELECT sum(id) FROM t;
         CREATE TABLE parent (id int, v text) PARTITION BY LIST (id);
         ALTER TABLE parent ATTACH PARTITION t DEFAULT;
         ALTER TABLE parent ENABLE ROW LEVEL SECURITY;
         CREATE POLICY even ON parent USING (id % 2 = 0);
         GRANT SELECT ON few, total, parent TO PUBLIC",
    );
    assert_eq!(reader.value("SELECT count(v) FROM t"), "10");
    reader.error("SELECT sum(id) FROM t").is("42501");
    reader
        .error("SELECT count(*) FROM t WHERE id > 0")
        .is("42501");
    assert_eq!(reader.value("SELECT sum(id) FROM few"), "6");
    reader.run("SET enable_partitionwise_aggregate = on");
    assert_eq!(reader.value("SELECT sum(id) FROM parent"), "30");
    assert_eq!(
        reader
            .lines("SELECT count(*) FROM parent GROUP BY id")
            .len(),
        5
    );

    let guest = t.role("guest");
    assert!(is_pushed(&guest, "TABLE total"));
    assert_eq!(guest.value("TABLE total"), "55");
    guest.error("SELECT count(v) FROM t").has("no credentials");
}

#[test]
fn an_update_that_waits_for_another_computes_its_subquery_again() {
    let t = with_rows(3);
    t.run("CREATE TABLE target AS SELECT 1::int8 n");
    t.run("BEGIN; UPDATE target SET n = 2");
    let other = t.connect();
    let running =
        other.start("UPDATE target SET n = (SELECT sum(id) FROM t WHERE id >= n) RETURNING n");
    t.wait_until(&format!(
        "SELECT cardinality(pg_blocking_pids({})) > 0",
        other.pid()
    ));
    t.run("COMMIT");
    assert_eq!(running.rows(), [["5"]]);
}

#[test]
fn more_groups_than_the_budget_holds_are_merged_in_parts() {
    const GROUPS: usize = 100_000;
    let t = Fixture::new();
    t.put("in/a.csv", numbered(GROUPS).repeat(2));
    t.table("t", "id int, v text", "in/", "format 'csv'");
    t.run("SET bucket_fdw.max_memory = '16MB'");
    let query = "SELECT count(*), min(n), max(n), sum(s) FROM (SELECT count(*) n, sum(id) s FROM t GROUP BY v) q";
    assert!(is_pushed(&t, query));
    assert_eq!(
        t.value(query),
        format!("{GROUPS}|2|2|{}", GROUPS * (GROUPS + 1))
    );
    let handed_over = format!("Foreign Scan (actual rows={GROUPS}");
    assert!(plan(&t, ", ANALYZE, TIMING off", query).contains(&handed_over));
    // The groups of a plain `numeric` go in their turn.
    t.table(
        "n",
        "id numeric, v text COLLATE \"C\"",
        "in/",
        "format 'csv'",
    );
    for key in ["id", "v"] {
        let groups =
            format!("SELECT count(*), max(m) FROM (SELECT min(v) m FROM n GROUP BY {key}) q");
        assert_eq!(t.value(&groups), format!("{GROUPS}|v99999"));
    }
    let peak = t.value("SELECT peak_allocated_bytes >> 20 FROM bucket_fdw.resources()");
    assert!(peak.parse::<usize>().unwrap() < 16, "{peak} MB");
}
