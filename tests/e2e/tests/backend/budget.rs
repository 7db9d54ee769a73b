//! `bucket_fdw.max_memory`, and the accounts that `bucket_fdw.resources()` shows.

use bucket_e2e::*;

const SCANS: usize = 20;
const ROWS: usize = 6000;

/// The least budget, and a table `t` of 12 MB.
fn tight() -> Fixture {
    let t = Fixture::embedded();
    let line = |id| format!("{id},{}\n", "a".repeat(2000));
    t.put("in/a.csv", String::from_iter((1..=ROWS / 2).map(line)));
    let second = String::from_iter((ROWS / 2 + 1..=ROWS).map(line));
    t.put("in/b.csv.gz", gzip(second));
    t.table("t", "id int, v text", "in/", "format 'csv'");
    t.run("SET bucket_fdw.max_memory = '16MB'");
    t
}

#[track_caller]
fn assert_peak_under(session: &Session, megabytes: usize) {
    let peak = session.value("SELECT peak_allocated_bytes >> 20 FROM bucket_fdw.resources()");
    assert!(peak.parse::<usize>().unwrap() < megabytes, "{peak} MB");
}

fn wait_until_all_is_returned(session: &Session) {
    session.wait_until(
        "SELECT reserved_bytes = 0 AND peak_reserved_bytes > 0 AND allocated_bytes < 4 << 20
         FROM bucket_fdw.resources()",
    );
}

/// Each stops halfway through the first object, and stays open until the query ends.
fn paused_scans() -> String {
    vec![format!("(SELECT id FROM t LIMIT {})", ROWS / 4); SCANS].join(" UNION ALL ")
}

#[test]
fn twenty_scans_in_one_query_share_the_budget() {
    let t = tight();
    let each = (1..=ROWS / 4).sum::<usize>();
    let sum = t.value(&format!("SELECT sum(id) FROM ({}) q", paused_scans()));
    assert_eq!(sum, (SCANS * each).to_string());
    // Each scan keeps the batch that it is at, whatever the budget says.
    assert_peak_under(&t, 16 + SCANS);
    wait_until_all_is_returned(&t);
}

#[test]
fn paused_cursors_starve_neither_each_other_nor_an_export() {
    let t = tight();
    t.table(
        "o",
        "id int, v text",
        "out/",
        "format 'csv', write_only 'true'",
    );
    t.table("back", "id int, v text", "out/", "format 'csv'");
    t.run("BEGIN");
    for number in 0..SCANS {
        t.run(&format!("DECLARE c{number} CURSOR FOR SELECT id FROM t"));
    }
    for step in 1..=3 {
        for number in 0..SCANS {
            let id = t.value(&format!("MOVE 299 IN c{number}; FETCH c{number}"));
            assert_eq!(id, (300 * step).to_string());
        }
    }
    assert_eq!(t.run("INSERT INTO o TABLE t"), ROWS as u64);
    assert_eq!(t.run("MOVE ALL IN c7"), ROWS as u64 - 900);
    t.run("COMMIT");
    wait_until_all_is_returned(&t);
    t.assert_same("SELECT id FROM back", "SELECT id FROM t");
}

#[test]
fn an_error_and_a_cancel_return_everything() {
    let t = tight();
    t.table("o", "id int", "out/", "format 'parquet', write_only 'true'");
    t.put("held/a.csv", "1\n");
    t.table("held", "id int", "held/", "format 'csv'");
    let scans = "(SELECT id FROM t LIMIT 900) UNION ALL (SELECT id FROM t LIMIT 900)";
    t.error(&format!(
        "INSERT INTO o {scans} UNION ALL SELECT 1 / (id - 4000) FROM t"
    ))
    .is("22012");
    wait_until_all_is_returned(&t);

    let gate = t.s3().gate(Rule::on(Op::Get).key("held"));
    let running = t.start(&format!("INSERT INTO o {scans} UNION ALL TABLE held"));
    gate.wait();
    t.cancel();
    running.error().is("57014");
    wait_until_all_is_returned(&t);
}

#[test]
fn rows_routed_to_many_partitions_share_the_budget() {
    let t = tight();
    t.run("CREATE TABLE sink (id int, v text) PARTITION BY HASH (id)");
    for number in 0..50 {
        t.run(&format!(
            "CREATE FOREIGN TABLE sink_{number} PARTITION OF sink
               FOR VALUES WITH (MODULUS 50, REMAINDER {number}) SERVER lake
               OPTIONS (location 's3://$BUCKET/out/{number}/', format 'orc', compression 'none',
                        write_only 'true')"
        ));
    }
    t.run("INSERT INTO sink SELECT n, repeat('a', 8000) FROM generate_series(1, 5000) n");
    assert_peak_under(&t, 24);
    wait_until_all_is_returned(&t);
    t.table("back", "id int, v text", "out/", "format 'orc'");
    let totals = t.value("SELECT count(*), sum(id) FROM back");
    assert_eq!(totals, "5000|12502500");
}

#[test]
fn a_record_that_is_larger_than_the_budget_is_taken_alone() {
    let t = tight();
    t.put(
        "long/a.csv",
        format!("1,a\n2,{}\n3,a\n", "a".repeat(17 << 20)),
    );
    t.table("long", "id int, v text", "long/", "format 'csv'");
    let lengths = t.lines("SELECT octet_length(v) FROM long");
    assert_eq!(lengths, ["1", "17825792", "1"]);
    wait_until_all_is_returned(&t);
}

#[test]
fn only_a_superuser_raises_the_budget() {
    let t = Fixture::new();
    t.put("in/a.csv", "1\n");
    let user = t.lake_user("analyst");
    // Before the library is loaded, PostgreSQL takes any value and checks it later.
    user.run("SET bucket_fdw.max_memory = '1GB'");
    user.run(&t.table_sql("t", "id int", "in/", "format 'csv'"));
    assert_eq!(user.value("TABLE t"), "1");
    assert_eq!(user.value("SHOW bucket_fdw.max_memory"), "256MB");
    user.error("SET bucket_fdw.max_memory = '1GB'").is("42501");
    t.run("SELECT bucket_fdw.resources(); SET bucket_fdw.max_memory = '1GB'");
    assert_eq!(t.value("SHOW bucket_fdw.max_memory"), "1GB");
}
