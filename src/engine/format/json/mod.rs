//! JSON.

mod describe;
mod read;
mod write;

use super::{Describer, Descriptor, Export, KeptAs};
use crate::definition::{Container, Declares, Encoding, FileEncoding, Format};
use crate::files::Files;
use crate::store::source::Access;

pub static JSON: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["json"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            Format::ENCODING_OPTIONS,
            Format::SPELLING_OPTIONS,
            &["path", "records", "force_mapping", "bom"],
        ],
        // Its standard prescribes the encoding, whatever the database uses.
        defaults: |options, _| options.encoding = Some(FileEncoding::Postgres(Encoding::UTF8)),
        check: |_| Ok(()),
        container: Container::Text,
        declares: Declares::Names,
        unit: "line",
    },
    magic: None,
    suffixes: &["json", "jsonl", "ndjson"],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Sequential,
    open: read::open,
    kept_as: KeptAs::Itself,
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "json",
    }),
    describer: Describer::Text {
        fits: |_, samples, _| describe::is_json(&samples[0]),
        describe: describe::describe,
    },
};
