//! Parquet, ORC and Avro, read and written, with pyarrow, fastavro and DuckDB as the other parties.

mod avro;
mod binding;
mod by_hand;
mod calendars;
mod conversions;
mod damage;
mod encodings;
mod nested_exports;
mod skipping;
mod statistics;
mod wide;
mod writers;
mod writing;

use bucket_e2e::{Fixture, python_files};

const FORMATS: [&str; 2] = ["parquet", "orc"];

const PRELUDE: &str = "
import io, json, random, sys, uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal as D
import pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
random.seed(1)
def save(key, table, **options):
    sink = io.BytesIO()
    (orc if key.endswith('.orc') else pq).write_table(pa.table(table), sink, **options)
    put(key, sink.getvalue())
def both(name, table):
    save(name + '.parquet', table)
    save(name + '.orc', table)
";

/// The files that a Python program gives to `save`, `both` or `put`, with their keys.
fn generate(program: &str) -> Vec<(String, Vec<u8>)> {
    python_files(&format!("{PRELUDE}{program}"))
}

/// Stores what [`generate`] makes, and returns the keys.
fn store(t: &Fixture, program: &str) -> Vec<String> {
    let put = |(key, content): (String, Vec<u8>)| {
        t.put(&key, content);
        key
    };
    generate(program).into_iter().map(put).collect()
}

/// Makes `t` a table over one object, in the format that its name ends in.
fn define(t: &Fixture, key: &str, columns: &str, options: &str) {
    let format = key.rsplit('.').next().unwrap();
    let separator = if options.is_empty() { "" } else { ", " };
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    t.table(
        "t",
        columns,
        key,
        &format!("format '{format}', exact 'true'{separator}{options}"),
    );
}
