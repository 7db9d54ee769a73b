//! Parquet. The `parquet` crate encodes and decodes values; footers and page headers are read here,
//! since the crate would allocate whatever they claim.

mod arrays;
mod calendar;
mod creator;
mod decoder;
mod delta;
mod file;
mod levels;
mod pages;
mod schema;
mod statistics;
mod thrift;
mod write;

pub(super) use file::open;

use super::columnar::{self, Survey};
use super::content::has_control_bytes;
use super::{Describer, Descriptor, Export, KeptAs, Magic};
use crate::Result;
use crate::definition::{Container, Declares, Format};
use crate::files::Files;
use crate::store::source::{Access, Source};

pub static PARQUET: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["parquet"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            &["fill_missing_fields", "as_text"],
        ],
        defaults: |_, _| {},
        check: |_| Ok(()),
        container: Container::Blocks(&["none", "snappy", "gzip", "zstd", "lz4"]),
        declares: Declares::NamesAndTypes,
        unit: "row",
    },
    magic: Some(Magic {
        noun: "a Parquet file",
        matches: |head| {
            head.starts_with(b"PAR1") && (head.get(4) == Some(&0x15) || has_control_bytes(head))
        },
    }),
    suffixes: &["parquet"],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Tail,
    open: |plan, source| columnar::open(plan, source, file::open),
    kept_as: KeptAs::Other(&super::json::JSON),
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "parquet",
    }),
    describer: Describer::Objects(|sampler, draft| {
        Box::pin(columnar::describe(sampler, Access::Tail, survey, draft))
    }),
};

pub fn survey(source: Source) -> Result<Survey> {
    columnar::survey(file::open(source)?)
}
