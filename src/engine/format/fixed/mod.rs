//! Fixed-width records.

mod describe;
mod read;
mod write;

use super::{Describer, Descriptor, Export, KeptAs};
use crate::definition::{Container, Declares, Format, Header, TableDefinition};
use crate::files::Files;
use crate::store::source::Access;
use crate::{Error, Result, SqlState};

pub static FIXED: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["fixed"], &["custom", "b"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::EXPORT_OPTIONS,
            Format::FIELD_OPTIONS,
            Format::FRAME_OPTIONS,
            Format::ENCODING_OPTIONS,
            Format::SPELLING_OPTIONS,
            &["position", "width", "width_unit", "preserve_blanks"],
            &["formatter", "field_order", "eol", "bom"],
            &["trim", "fix", "out_fix_alignment"],
        ],
        defaults: |_, _| {},
        check,
        container: Container::Text,
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: None,
    suffixes: &[],
    likely_suffixes: &[],
    files: Files::of,
    access: |_| Access::Sequential,
    open: read::open,
    kept_as: KeptAs::Itself,
    export: Some(Export {
        writer: write::writer,
        suffix: |_| "fixed",
    }),
    describer: Describer::Text {
        fits: describe::fits,
        describe: describe::describe,
    },
};

fn check(table: &TableDefinition) -> Result<()> {
    let word = match table.text.header {
        Header::None | Header::Present => return Ok(()),
        Header::Match => "match",
        Header::ByName => "by_name",
    };
    let message = format!("header '{word}' does not apply to format \"fixed\"");
    Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message).with_hint("Use header 'true'."))
}
