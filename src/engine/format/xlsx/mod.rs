//! Workbooks: xlsx, xls and ods, whatever the object is called.
//!
//! ```text
//! object ─► book ─► one sheet's rows ─► lines of CSV, one for each row ─► CSV's reader
//! ```
//!
//! So headers, titles, footers and bad rows follow CSV's rules. In those lines only text is quoted,
//! which tells it from a number, a date or an error: see `TextOptions::has_cells`.

mod book;
mod content;
mod describe;
mod lines;
mod ods;
mod package;
mod row;
mod values;
mod xls;
mod xls_records;
mod xml;
mod xml_book;
mod xml_sheet;

use std::fmt::Display;
use std::sync::Arc;

use super::read::Splitter;
use super::text::{TextInput, convert};
use super::{Describer, Descriptor, KeptAs, Magic, ReadPlan, delimited};
use crate::definition::{Container, Declares, Encoding, Format, TextOptions};
use crate::files::Files;
use crate::store::source::{Access, Source};
use crate::{Error, Result, SqlState};

pub static XLSX: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["xlsx", "xls", "ods"]],
        options: &[
            Format::ROW_OPTIONS,
            Format::FIELD_OPTIONS,
            Format::SPELLING_OPTIONS,
            &["header", "skip_lines", "skip_footer", "footer"],
            &["sheet", "first_column", "trim", "compatible_illegal_chars"],
        ],
        defaults,
        check: |_| Ok(()),
        container: Container::Blocks(&[]),
        declares: Declares::Nothing,
        unit: "line",
    },
    magic: Some(Magic {
        noun: "an Excel or OpenDocument workbook",
        matches: book::is_start,
    }),
    suffixes: &[],
    likely_suffixes: &["xlsx", "xlsm", "xls", "ods"],
    files: Files::of,
    access: |_| Access::Tail,
    open,
    kept_as: KeptAs::Other(&delimited::CSV),
    export: None,
    describer: Describer::Objects(|sampler, draft| Box::pin(describe::describe(sampler, draft))),
};

fn defaults(options: &mut TextOptions, _keyword: &str) {
    options.has_cells = true;
    (options.delimiter, options.delimiter_given) = (Some(",".to_owned()), true);
    (options.quote, options.escape) = (Some(b'"'), Some(b'"'));
    options.eol = Some(char::from(row::END).to_string());
}

fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    let (url, ranges) = (source.object().url.clone(), source.ranges().clone());
    let book = book::open(source, plan.table.codec)?;
    let sheet = match &plan.table.text.sheet {
        Some(wanted) => Some(book::find(&*book, wanted)?),
        None => book::only_sheet(&*book)?,
    };
    let chunks = match sheet {
        Some(sheet) => lines::of(book.rows(sheet)?, plan, ranges)?,
        None => Box::new(std::iter::empty()),
    };
    let (chunks, decoding) = convert(chunks, Encoding::UTF8, plan);
    delimited::open(plan, TextInput::new(plan, url, chunks, decoding)?)
}

fn damaged(why: impl Display) -> Error {
    let why = why.to_string().replace('\0', "");
    Error::bad_file(format!("the workbook is damaged: {why:.200}"))
}

fn encrypted() -> Error {
    Error::unsupported("the workbook is encrypted").with_hint("Have it saved without a password.")
}

/// `what` completes "the workbook has".
fn too_large(what: impl Display) -> Error {
    let message = format!("the workbook has {what}");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

/// For what must be held whole.
fn exceeds_memory(what: &str) -> Error {
    too_large(format_args!(
        "more {what} than fit in bucket_fdw.max_memory"
    ))
    .with_hint("Raise that setting, or have the sheet saved as CSV.")
}
