//! Hadoop's SequenceFile, whose values are TEXT lines. Keys are ignored.
//!
//! ```text
//! file    = header, then records or blocks
//! record  = [-1, sync]  length  key length  key  value          the value may be compressed
//! block   = -1, sync  count  key lengths  keys  value lengths  values      all four compressed
//! ```

mod describe;
mod header;
mod lines;
mod read;
mod values;
mod wire;
mod write;

use super::delimited::{DELIMITER_OPTIONS, text_defaults};
use super::{Describer, Descriptor, Export, KeptAs, Magic};
use crate::definition::{Container, Declares, FileEncoding, Format, TableDefinition};
use crate::files::Files;
use crate::store::source::Access;
use crate::{Error, Result, SqlState};

pub static SEQUENCE_FILE: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["sequencefile"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            Format::FIELD_OPTIONS,
            Format::ENCODING_OPTIONS,
            Format::SPELLING_OPTIONS,
            DELIMITER_OPTIONS,
            &["noescaping"],
        ],
        defaults: text_defaults,
        check,
        container: Container::Blocks(&[
            "none",
            "deflate",
            "gzip",
            "bzip2",
            "zstd",
            "lz4",
            "hadoop-lz4",
            "snappy",
            "hadoop-snappy",
        ]),
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: Some(Magic {
        noun: "a SequenceFile",
        matches: header::is_start,
    }),
    suffixes: &[],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Sequential,
    open: read::open,
    kept_as: KeptAs::Other(&super::delimited::TEXT),
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "sequencefile",
    }),
    describer: Describer::Objects(|sampler, draft| Box::pin(describe::describe(sampler, draft))),
};

fn check(table: &TableDefinition) -> Result<()> {
    if table.text.encoding != Some(FileEncoding::Utf16) {
        return Ok(());
    }
    let message = "encoding \"UTF-16\" does not apply to format \"sequencefile\"";
    Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message))
}
