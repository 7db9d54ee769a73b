//! A scan that runs again and again fetches its objects no more than twice.

use bucket_e2e::*;

use crate::numbered;

/// The most times that any object has been fetched from its start since the last call.
fn downloads(t: &Fixture) -> usize {
    let requests = t.s3().take_requests();
    let starts = |request: &&Request| request.op == Op::Get;
    let gets = Vec::from_iter(requests.iter().filter(starts));
    let count = |key: &String| gets.iter().filter(|other| other.key == *key).count();
    gets.iter()
        .map(|request| count(&request.key))
        .max()
        .unwrap()
}

/// Six small objects, of which one is empty, and the same rows in the table `local`.
fn partitioned() -> Fixture {
    let t = Fixture::embedded();
    for part in 0..6 {
        let row = |n: usize| format!("{n},{},{} days,\"{{{n}}}\"\n", "v".repeat(n % 50), n % 5);
        t.put(
            &format!("in/p={part}/a.csv"),
            (0..part * 400).map(row).collect::<String>(),
        );
    }
    let columns = "id int, v text, i interval, a int[], p int OPTIONS (partition 'true')";
    t.table("t", columns, "in/", "format 'csv'");
    t.run("CREATE TABLE local AS TABLE t; SET jit = off");
    t.run("SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off");
    t.s3().take_requests();
    t
}

#[test]
fn loops_and_subqueries_give_the_same_rows_from_kept_ones() {
    let t = partitioned();
    for query in [
        "SELECT g, r FROM generate_series(1, 30) g LEFT JOIN $ r ON r.id = g * 70",
        "SELECT (SELECT count(*) FROM $ WHERE id < g * 70 AND id > 3) FROM generate_series(1, 30) g",
        "SELECT (SELECT v FROM $ WHERE id = g * 70 LIMIT 1) FROM generate_series(1, 30) g",
        "SELECT (SELECT count(*) + g FROM $ HAVING count(*) > g) FROM generate_series(1, 9) g",
        "SELECT (SELECT max(i) || string_agg(v, '') FROM $ WHERE p = g % 7) FROM generate_series(1, 30) g",
        "SELECT (SELECT md5(array_agg(a)::text) FROM $ WHERE p >= g * 5 % 7) FROM generate_series(1, 30) g",
    ] {
        t.assert_same(&query.replace('$', "t"), &query.replace('$', "local"));
        t.s3().take_requests();
        t.run(&query.replace('$', "t"));
        assert!(downloads(&t) <= 2, "{query}");
    }
}

#[test]
fn passes_may_choose_other_objects_and_stop_anywhere() {
    let t = partitioned();
    let query = "SELECT g, (SELECT md5(array_agg(q)::text) FROM (
                   SELECT id, v, p FROM $ WHERE p >= g * 5 % 7 AND p <> g % 4 LIMIT g * g * 37 % (g * 40)) q)
                 FROM generate_series(1, 60) g";
    t.assert_same(&query.replace('$', "t"), &query.replace('$', "local"));
}

#[test]
fn an_object_that_no_pass_chooses_is_never_read_and_a_bad_row_counts_once() {
    let t = Fixture::new();
    t.put("in/p=0/a.csv", "1\nx\n2\n");
    t.put("in/p=1/a.csv", "3\n");
    t.put("in/p=2/a.csv.gz", "not gzip");
    let columns = "id int, p int OPTIONS (partition 'true')";
    t.table(
        "t",
        columns,
        "in/",
        "format 'csv', reject_limit '1', log_into 'err'",
    );
    let sums = "SELECT (SELECT sum(id + g) FROM t WHERE p = g % 2) FROM generate_series(0, 5) g";
    assert_eq!(t.lines(sums), ["3", "4", "7", "6", "11", "8"]);
    assert_eq!(t.value("SELECT count(*) FROM err"), "1");
}

#[test]
fn many_kept_rows_wait_in_a_temporary_file() {
    let t = Fixture::new();
    t.put("in/a.csv", numbered(80_000));
    t.table("t", "id int, v text", "in/", "format 'csv'");
    let lookups =
        "SELECT (SELECT v FROM t WHERE id = g) FROM unnest('{7,80000,1500,79999}'::int[]) g";
    assert_eq!(t.lines(lookups), ["v7", "v80000", "v1500", "v79999"]);
    t.run("SET temp_file_limit = '100kB'");
    t.error(lookups).is("53400");
}
