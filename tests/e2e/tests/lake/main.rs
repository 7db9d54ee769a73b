//! Delta Lake and Iceberg tables: written by their own libraries, and by hand from their specifications.

mod catalog;
mod delta;
mod histories;
mod iceberg;
mod queries;
mod writers;

use std::collections::BTreeSet;

use bucket_e2e::*;

/// Stores what a program gives to `put`. It has the [`writers`], and `URL` for the bucket.
fn store(t: &Fixture, writer: &str, program: &str) {
    let program = format!(
        "URL = '{}'\n{}{writer}{program}",
        t.url(""),
        writers::COMMON
    );
    for (key, content) in python_files(&program) {
        t.put(&key, content);
    }
}

/// Makes `t` the table that `describe()` gives.
fn describe(t: &Fixture, key: &str, options: &str) {
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    let statement = t.value(&format!(
        "SELECT bucket_fdw.describe('lake', '{}', 't', '{{{options}}}')",
        t.url(key)
    ));
    t.run(&statement);
}

fn define(t: &Fixture, columns: &str, key: &str, options: &str) {
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    t.table("t", columns, key, options);
}

fn ids(t: &Fixture, condition: &str) -> String {
    t.value(&format!(
        "SELECT coalesce(string_agg(id::text, ',' ORDER BY id), '') FROM t WHERE {condition}"
    ))
}

/// The keys with this in them that a query fetches.
fn fetched(t: &Fixture, query: &str, part: &str) -> BTreeSet<String> {
    t.s3().take_requests();
    t.run(query);
    let gets = t
        .s3()
        .take_requests()
        .into_iter()
        .filter(|it| it.op == Op::Get);
    gets.map(|it| it.key)
        .filter(|key| key.contains(part))
        .collect()
}
