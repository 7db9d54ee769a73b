//! The warehouses' tables that are not on a bucket: gpfdist, commands, PXF and GDS.

mod commands;
mod detours;
mod gpfdist;
mod rights;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use bucket_e2e::*;

/// With the server `etl`, which everybody may use and which allows no host.
fn fixture() -> Fixture {
    let t = Fixture::new();
    t.run(
        "CREATE SERVER etl FOREIGN DATA WRAPPER bucket_fdw OPTIONS (max_retries '2');
         GRANT USAGE ON FOREIGN SERVER etl TO PUBLIC",
    );
    t
}

/// `CREATE FOREIGN TABLE definition SERVER etl`, with one option for its source, and `options`.
fn table_sql(definition: &str, source: (&str, &str), options: &str) -> String {
    let (name, value) = (source.0, source.1.replace('\'', "''"));
    let comma = if options.is_empty() { "" } else { ", " };
    format!(
        "CREATE FOREIGN TABLE {definition} SERVER etl OPTIONS ({name} '{value}'{comma}{options})"
    )
}

/// One that the server may write in.
fn open_folder() -> PathBuf {
    let folder = scratch("streams").unwrap().canonicalize().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    folder
}

/// Records for `id int, v text`, with quotes and line breaks, of about 100 bytes each.
fn rows_sql(count: usize) -> String {
    format!("SELECT i, repeat('v', 80) || E'\\n\"' || i FROM generate_series(1, {count}) i")
}
