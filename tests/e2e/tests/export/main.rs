//! Writing to write-only tables.

mod appending;
mod cancel;
mod copy_to;
mod every_request;
mod faults;
mod formats;
mod function;
mod lost_replies;
mod manifests;
mod modes;
mod objects;
mod partitions;
mod races;
mod rights;
mod round_trip;
mod statements;
mod stores;
mod transactions;

use bucket_e2e::Fixture;

const COLUMNS: &str = "id int, v text";
/// 2 MB, which is more than waits in memory for the commit: it opens an upload.
const LARGE: &str = "SELECT g, repeat('x', 100000) FROM generate_series(1, 20) g";
/// 18 MB, which takes three parts.
const HUGE: &str = "SELECT g, repeat('x', 100000) FROM generate_series(1, 180) g";

/// A write-only table.
#[track_caller]
fn writable(t: &Fixture, name: &str, columns: &str, prefix: &str, options: &str) {
    let comma = if options.is_empty() { "" } else { ", " };
    t.table(
        name,
        columns,
        prefix,
        &format!("write_only 'true'{comma}{options}"),
    );
}

/// The write-only CSV table `w`, in place of any earlier one.
#[track_caller]
fn csv_table(t: &Fixture, prefix: &str, options: &str) {
    let comma = if options.is_empty() { "" } else { ", " };
    t.run("DROP FOREIGN TABLE IF EXISTS w");
    writable(
        t,
        "w",
        COLUMNS,
        prefix,
        &format!("format 'csv'{comma}{options}"),
    );
    t.notices();
}

/// The objects below a prefix, end to end in key order.
fn bytes_below(t: &Fixture, prefix: &str) -> Vec<u8> {
    t.keys(prefix).iter().flat_map(|key| t.get(key)).collect()
}

fn text_below(t: &Fixture, prefix: &str) -> String {
    String::from_utf8(bytes_below(t, prefix)).unwrap()
}

/// Asserts that the bucket holds just these keys, and no open upload.
#[track_caller]
fn assert_only(t: &Fixture, keys: &[&str]) {
    // An abort does not wait for a slow store, but goes on afterwards.
    bucket_e2e::wait_until("uploads to be aborted", || t.open_uploads().is_empty());
    bucket_e2e::wait_until("new objects to be deleted", || {
        t.keys("").len() <= keys.len()
    });
    assert_eq!(t.keys(""), keys);
}
