//! CSV, and PostgreSQL's TEXT.

mod by_name;
pub(super) mod cells;
mod decode;
mod describe;
mod dialect;
mod field;
mod guess;
mod header;
mod index;
mod layout;
mod quotes;
mod read;
pub mod scalar;
mod simd;
#[cfg(test)]
mod tests;
mod write;

pub use decode::Records;
pub use describe::{describe, find_delimiters};
pub use dialect::{Dialect, Quoting};
pub use guess::Guess;
pub use index::{Index, Record};
pub use layout::Layout;
pub use quotes::Quotes;
pub(super) use read::open;
pub use simd::Vectors;
pub use write::DelimitedRow;

use super::text::TextInput;
use super::{Describer, Descriptor, Export, KeptAs};
use crate::definition::{Container, Declares, Format, TableDefinition, TextOptions};
use crate::files::Files;
use crate::store::source::Access;

pub const DELIMITER_OPTIONS: &[&str] = &["delimiter", "escape", "trim", "trailing_delimiter"];

pub static TEXT: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["text", "t"], &["txt"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            Format::FIELD_OPTIONS,
            Format::FRAME_OPTIONS,
            Format::ENCODING_OPTIONS,
            Format::SPELLING_OPTIONS,
            DELIMITER_OPTIONS,
            &["noescaping", "eol", "bom"],
        ],
        defaults: text_defaults,
        check: |_| Ok(()),
        container: Container::Text,
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: None,
    suffixes: &[],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Sequential,
    open: |plan, source| read::open(plan, TextInput::open(plan, source)?),
    kept_as: KeptAs::Itself,
    export: Some(Export {
        writer: write::writer,
        suffix: text_suffix,
    }),
    describer: Describer::Text {
        // The describer of CSV sees when a sample is TEXT.
        fits: |_, _, _| false,
        describe,
    },
};

pub static CSV: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["csv", "c"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            Format::FIELD_OPTIONS,
            Format::FRAME_OPTIONS,
            Format::ENCODING_OPTIONS,
            Format::SPELLING_OPTIONS,
            DELIMITER_OPTIONS,
            &["quote", "escape_any", "stray_quotes", "eol", "bom"],
            &["force_not_null", "force_null", "force_quote"],
        ],
        defaults: csv_defaults,
        check: |_| Ok(()),
        container: Container::Text,
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: None,
    suffixes: &["csv"],
    likely_suffixes: &["tsv", "psv", "tbl"],
    files: Files::of,
    access: |_| Access::Sequential,
    open: |plan, source| read::open(plan, TextInput::open(plan, source)?),
    kept_as: KeptAs::Itself,
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "csv",
    }),
    describer: Describer::Text {
        fits: |_, _, _| true,
        describe,
    },
};

pub fn text_defaults(options: &mut TextOptions, keyword: &str) {
    options.delimiter = Some(if keyword == "txt" { "," } else { "\t" }.to_owned());
    options.null = "\\N".to_owned();
    options.escape = (keyword != "txt").then_some(b'\\');
}

fn csv_defaults(options: &mut TextOptions, _keyword: &str) {
    options.delimiter = Some(",".to_owned());
    (options.quote, options.escape) = (Some(b'"'), Some(b'"'));
}

fn text_suffix(table: &TableDefinition) -> &'static str {
    match table.text.delimiter.as_deref() {
        Some(",") if !table.text.delimiter_given => "txt",
        _ => "text",
    }
}
