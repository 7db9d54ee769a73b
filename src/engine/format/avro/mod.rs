//! Avro's container files, read and written from the specification: the crate for them inflates a
//! block to any size, and takes a list of any claimed length.
//!
//! ```text
//! file    = magic  metadata  sync  block…        the metadata holds the schema and the codec's name
//! block   = rows  size  records  sync            the records may be compressed
//! ```

mod codec;
mod column;
mod decoder;
mod file;
mod header;
mod schema;
mod wire;
mod write;

pub(super) use file::open;

use super::columnar::{self, Survey};
use super::{Describer, Descriptor, Export, KeptAs, Magic};
use crate::Result;
use crate::definition::{Container, Declares, Format};
use crate::files::Files;
use crate::store::source::{Access, Source};

pub(super) const ACCESS: Access = Access::Sequential;

pub static AVRO: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["avro"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            &["fill_missing_fields", "as_text"],
        ],
        defaults: |_, _| {},
        check: |_| Ok(()),
        container: Container::Blocks(&["none", "snappy", "deflate", "bzip2", "xz", "zstd"]),
        declares: Declares::NamesAndTypes,
        unit: "row",
    },
    magic: Some(Magic {
        noun: "an Avro file",
        matches: header::is_start,
    }),
    suffixes: &["avro"],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| ACCESS,
    open: |plan, source| columnar::open(plan, source, open),
    kept_as: KeptAs::Other(&super::json::JSON),
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "avro",
    }),
    describer: Describer::Objects(|sampler, draft| {
        Box::pin(columnar::describe(sampler, ACCESS, survey, draft))
    }),
};

fn survey(source: Source) -> Result<Survey> {
    columnar::survey(open(source)?)
}
