//! Scans as the planner and the executor use them.

mod aggregates;
mod executor;
mod monitoring;
mod object_columns;
mod planning;
mod rescans;
mod skipping;

use bucket_e2e::*;

/// The lines `1,v1` to `count,vcount`.
fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("{n},v{n}\n")).collect()
}

/// The keys fetched since the last call, each once and in order.
fn fetched(t: &Fixture) -> Vec<String> {
    let gets = t
        .s3()
        .take_requests()
        .into_iter()
        .filter(|request| request.op == Op::Get);
    let keys: std::collections::BTreeSet<_> = gets.map(|request| request.key).collect();
    keys.into_iter().collect()
}

/// The prefix of each listing request in the log.
fn listed(t: &Fixture) -> Vec<String> {
    let lists = t
        .s3()
        .requests()
        .into_iter()
        .filter(|request| request.op == Op::List);
    lists
        .map(|request| request.query["prefix"].clone())
        .collect()
}
