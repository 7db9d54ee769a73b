//! Whole objects as `bytea` values, one row each.

mod read;
mod write;

use std::future::ready;

use super::{Describer, Descriptor, Export, KeptAs};
use crate::definition::{ColumnType, Container, Declares, Format, TableDefinition};
use crate::files::Files;
use crate::{Error, Result, SqlState};

pub static BINARY: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["binary"]],
        options: &[&["write_only"]],
        defaults: |_, _| {},
        check,
        container: Container::Value,
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: None,
    suffixes: &[],
    likely_suffixes: &[],
    files: Files::of,
    access: read::access,
    open: read::open,
    kept_as: KeptAs::Nothing,
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "binary",
    }),
    describer: Describer::Objects(|_, mut draft| {
        draft.add_column("content", "bytea");
        Box::pin(ready(Ok(draft)))
    }),
};

fn check(table: &TableDefinition) -> Result<()> {
    let in_file = table.columns.iter().filter(|column| column.is_in_file());
    match Vec::from_iter(in_file.map(|column| &column.ty))[..] {
        [] | [ColumnType::Bytea] => Ok(()),
        _ => Err(Error::new(
            SqlState::INVALID_TABLE_DEFINITION,
            "format \"binary\" needs a table with one bytea column, besides meta and partition columns",
        )),
    }
}
