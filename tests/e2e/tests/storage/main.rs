//! Reaching the store, choosing objects, codecs, and what happens when the store misbehaves.

mod archives;
mod binary;
mod codecs;
mod faults;
mod identity;
mod list;
mod listings;
mod manifests;
mod markers;
mod order;
mod proxies;
mod roles;
mod selection;
mod sequencefile;
mod servers;
mod shards;
mod table_logs;

use bucket_e2e::{Fixture, Op};

/// Sets options on the server `lake`.
fn alter_server(t: &Fixture, options: &str) {
    t.run(&format!("ALTER SERVER lake OPTIONS ({options})"));
}

/// How many requests of this kind have come since the last call.
fn take_count(t: &Fixture, op: Op) -> usize {
    let requests = t.s3().take_requests();
    requests.iter().filter(|request| request.op == op).count()
}

/// Stores each key with itself as its one line.
fn put_named(t: &Fixture, keys: &[&str]) {
    for key in keys {
        t.put(key, format!("{key}\n"));
    }
}

/// Makes `t` a table of lines over `|`-separated prefixes.
fn line_table(t: &Fixture, prefixes: &str, options: &str) {
    let locations: Vec<_> = prefixes.split('|').map(|prefix| t.url(prefix)).collect();
    let comma = if options.is_empty() { "" } else { "," };
    t.run(&format!(
        "DROP FOREIGN TABLE IF EXISTS t;
         CREATE FOREIGN TABLE t (line text) SERVER lake
         OPTIONS (location '{}', format 'csv' {comma} {options})",
        locations.join("|")
    ));
    t.notices();
}

#[track_caller]
fn read_lines(t: &Fixture, prefixes: &str, options: &str) -> Vec<String> {
    line_table(t, prefixes, options);
    t.lines("TABLE t")
}
