//! Options and locations: what a scan accepts can be created, and no message shows a key.
//!
//! The input has a `name=value` on each line. After an empty line come the options of a column.
#![no_main]

use std::fmt::Debug;

use bucket_engine::definition::{InlineKeys, Scope, TableDefinition, validate};
use bucket_engine::format;
use bucket_fuzz::{CLOCK, columns, loopback_account, options};

const SECRET: &str = "wJalrXUtnFEMI/K7MDENG";

libfuzzer_sys::fuzz_target!(|input: &str| {
    // The fuzzer learns the strings that are compared, and may give this one as any value.
    if input.contains(SECRET) || input.contains('\0') {
        return;
    }
    let keeps_secret = |outcome: &dyn Debug| {
        let shown = format!("{outcome:?}");
        assert!(!shown.contains(SECRET), "{shown}");
    };
    let (table, column) = input.split_once("\n\n").unwrap_or((input, ""));
    let (mut given, of_column) = (options(table, "\n"), options(column, "\n"));
    for (name, value) in &mut given {
        if name == "secret_access_key" {
            *value = SECRET.to_owned();
        }
    }
    for scope in [Scope::Wrapper, Scope::Server, Scope::UserMapping] {
        keeps_secret(&validate(format::all(), scope, &given, true));
    }
    keeps_secret(&InlineKeys::mask(&given));
    let created = validate(format::all(), Scope::Table, &given, true);
    keeps_secret(&created);
    let column_created = validate(format::all(), Scope::Column, &of_column, true);

    let mut columns = columns(&[("a", "date", ""), ("b", "text", "")]);
    columns[0].1 = of_column;
    let defined = TableDefinition::parse(format::all(), &given, columns, &CLOCK);
    keeps_secret(&defined);
    if let (Ok(table), Ok(_)) = (defined, InlineKeys::find(&given)) {
        created.and(column_created).unwrap();
        for location in &table.locations {
            keeps_secret(&loopback_account().bucket(&location.bucket).err());
        }
    }
});
