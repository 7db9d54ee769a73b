//! ORC, read and written from its specification: the crates for it allocate whatever a length
//! claims, and cannot write decimals.

mod calendar;
mod columns;
mod encode;
mod file;
mod messages;
mod runs;
mod schema;
mod statistics;
mod stream;
mod stripe;
mod write;

pub(super) use file::open;

use super::columnar::{self, Survey};
use super::content::has_control_bytes;
use super::{Describer, Descriptor, Export, KeptAs, Magic};
use crate::Result;
use crate::definition::{Container, Declares, Format};
use crate::files::Files;
use crate::store::source::{Access, Source};

const MAGIC: &str = "ORC";

/// This writer's number, which is not in the format's registry.
const WRITER: u32 = u32::MAX;

/// Timestamps count seconds from 2015-01-01, which is this many from 1970.
const EPOCH_SECONDS: i64 = 1_420_070_400;

/// Writers cut a time before 1970 towards zero, not down, if it has this many nanoseconds.
const NANOS_PER_MILLI: i64 = 1_000_000;

pub static ORC: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["orc"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            &["fill_missing_fields", "as_text"],
        ],
        defaults: |_, _| {},
        check: |_| Ok(()),
        container: Container::Blocks(&["none", "snappy", "deflate", "zstd", "lz4"]),
        declares: Declares::NamesAndTypes,
        unit: "row",
    },
    magic: Some(Magic {
        noun: "an ORC file",
        matches: |head| head.starts_with(MAGIC.as_bytes()) && has_control_bytes(head),
    }),
    suffixes: &["orc"],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Tail,
    open: |plan, source| columnar::open(plan, source, file::open),
    kept_as: KeptAs::Other(&super::json::JSON),
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "orc",
    }),
    describer: Describer::Objects(|sampler, draft| {
        Box::pin(columnar::describe(sampler, Access::Tail, survey, draft))
    }),
};

pub fn survey(source: Source) -> Result<Survey> {
    columnar::survey(file::open(source)?)
}
