//! A backend under the limits of `ulimit`. The fixture fails a test in which a process crashes.

use std::fs;

use bucket_e2e::*;

/// The server's own user runs `prlimit`, as no other may.
fn set_limit(t: &Fixture, session: &Session, limit: &str) {
    t.run(&format!(
        "COPY (SELECT WHERE false) TO PROGRAM 'prlimit --pid {} --{limit}:'",
        session.pid()
    ));
}

/// Lets the session's data grow by this much.
fn leave_megabytes(t: &Fixture, session: &Session, megabytes: u64) {
    let status = fs::read_to_string(format!("/proc/{}/status", session.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmData:"));
    let kilobytes = line.unwrap().trim_end_matches("kB").trim();
    let bytes = (kilobytes.parse::<u64>().unwrap() << 10) + (megabytes << 20);
    set_limit(t, session, &format!("data={bytes}"));
}

const LONG_BYTES: usize = 24 << 20;

#[test]
fn a_large_allocation_that_is_refused_fails_its_statement_only() {
    let t = Fixture::new();
    let long = "a".repeat(LONG_BYTES);
    t.put("small/a.csv", "a\n");
    t.put("record/a.csv", &long);
    t.put("object/a", &long);
    t.put("xz/a.csv.xz", pipe("xz --lzma2=preset=0,dict=64MiB", "a\n"));
    t.put("zstd/a.csv.zst", pipe("zstd --long=27", "a\n"));
    let write = "import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({'v': [sys.stdin.read()]}), sys.stdout.buffer, compression='zstd')";
    t.put("page/a.parquet", python(write, &long));
    let tables = [
        ("xz", "text", "csv", 1),
        ("zstd", "text", "csv", 1),
        ("record", "text", "csv", LONG_BYTES),
        ("object", "bytea", "binary", LONG_BYTES),
        ("page", "text", "parquet", LONG_BYTES),
    ];
    t.table("small", "v text", "small/", "format 'csv'");
    for (name, ty, format, length) in tables {
        let options = format!("format '{format}'");
        t.table(name, &format!("v {ty}"), &format!("{name}/"), &options);
        let session = t.connect();
        session.run("SET bucket_fdw.max_threads = 1; TABLE small");
        leave_megabytes(&t, &session, 40);
        let query = format!("SELECT octet_length(v) FROM {name}");
        session.error(&query).is("53200");
        set_limit(&t, &session, "data=unlimited");
        assert_eq!(session.value(&query), length.to_string(), "{name}");
        session.wait_until("SELECT reserved_bytes = 0 FROM bucket_fdw.resources()");
    }

    let options = "format 'csv', compression 'xz', write_only 'true'";
    t.table("o", "v text", "out/", options);
    let session = t.connect();
    session.run("SET bucket_fdw.max_threads = 1; TABLE small");
    leave_megabytes(&t, &session, 32);
    session
        .error("INSERT INTO o SELECT repeat('a', 4000) FROM generate_series(1, 1000)")
        .is("53200");
    assert_eq!(session.value("SELECT 1"), "1");
    assert!(t.keys("out/").is_empty());
}

#[test]
fn however_little_is_left_the_work_is_right_or_out_of_memory() {
    let t = Fixture::new();
    let content = format!("{}\n", "a".repeat(999)).repeat(2000);
    t.put("in/a.csv", &content);
    t.put("in/b.csv.gz", gzip(&content));
    t.table("t", "v text", "in/", "format 'csv'");
    t.table("o", "v text", "out/", "format 'orc', write_only 'true'");
    t.table("back", "v text", "out/", "format 'orc'");
    let mut done = Vec::new();
    for megabytes in [0, 4, 16, 28, 44, 52, 60, 68, 400] {
        let session = t.connect();
        session.run("SET bucket_fdw.max_threads = 2; SELECT bucket_fdw.resources()");
        leave_megabytes(&t, &session, megabytes);
        match session.try_run("INSERT INTO o TABLE t") {
            Ok(_) => done.push(megabytes),
            // A session that ends may be gone before the driver has read why.
            Err(error) if error.sqlstate == "08006" => {
                let (pid, database) = (session.pid(), t.database());
                let last_words = format!("[{pid}] {database} FATAL:  out of memory");
                assert!(t.log().contains(&last_words), "{}", t.log());
            }
            Err(error) => drop(error.is("53200")),
        }
    }
    assert!(done.contains(&400) && !done.contains(&0), "{done:?}");
    let rows = t.value("SELECT count(*) FROM back");
    assert_eq!(rows, (4000 * done.len()).to_string());
}

#[test]
fn a_scan_of_many_objects_leaves_descriptors_for_many_partitions() {
    let t = Fixture::embedded();
    (0..500).for_each(|id| t.put(&format!("in/{id:03}.csv"), format!("{id}\n")));
    t.table("t", "id int", "in/", "format 'csv'");
    t.run(
        "CREATE TABLE local (id int PRIMARY KEY) PARTITION BY LIST (id);
         DO $$ BEGIN FOR id IN 0..499 LOOP
           EXECUTE format('CREATE TABLE local_%s PARTITION OF local FOR VALUES IN (%1$s)', id);
         END LOOP; END $$;
         INSERT INTO local SELECT generate_series(0, 499)",
    );
    let session = t.connect();
    set_limit(&t, &session, "nofile=1024");
    let local = "SELECT sum(id) FROM local WHERE id >= 0";
    // First with PostgreSQL's files closed, and then with as many open as it allows itself.
    for _ in 0..2 {
        // More connections than the thirty-odd descriptors that PostgreSQL leaves unused.
        let gate = t.s3().gate(Rule::on(Op::Get));
        let running = session.start("SELECT sum(id) FROM t");
        wait_until("many requests at once", || gate.hits() >= 50);
        gate.open();
        t.s3().clear_faults();
        assert_eq!(running.rows(), [["124750"]]);
        assert_eq!(session.value(local), "124750");
        let counted = "SELECT open_descriptors <= reserved_descriptors FROM bucket_fdw.resources()";
        assert_eq!(session.value(counted), "t");
    }
}
