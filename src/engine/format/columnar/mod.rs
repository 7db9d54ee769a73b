//! What Parquet and ORC share: a file's types, its decoded vectors, and their way to cells.
//!
//! ```text
//! footer ─► bind by name ─► skip groups by statistics ─► fetch ─► vectors ─► sift ─► cells
//! ```

mod bind;
pub(super) mod calendar;
mod cells;
mod exact;
pub(super) mod fetch;
pub(super) mod inflate;
pub(super) mod item;
pub(super) mod limits;
mod nested;
pub(super) mod outgoing;
pub(super) mod scan;
pub(super) mod sift;
mod survey;
pub(super) mod types;
pub(super) mod vector;

use std::sync::Arc;

use super::read::Splitter;
use super::{ReadPlan, orc, parquet};
use crate::definition::Format;
use crate::store::source::Source;
use crate::{Error, Result};
use fetch::Fetcher;
use scan::File;
pub use survey::{AsText, Content, Survey, SurveyedColumn};

pub fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    let object = source.object().clone();
    scan::split(plan, open_file(plan.table.format, source)?, &object.url)
}

/// The columns of a Parquet or ORC file. `source` has `Access::Tail`.
pub fn survey(format: Format, source: Source) -> Result<Survey> {
    survey::survey(format, open_file(format, source)?)
}

fn open_file(format: Format, source: Source) -> Result<Box<dyn File>> {
    let fetcher = Fetcher::new(source)?;
    match format {
        Format::Orc => orc::open(fetcher),
        _ => parquet::open(fetcher),
    }
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::bad_file(format!("the file is damaged: {why}"))
}

pub(super) fn ends_too_soon() -> Error {
    damaged("a column's data ends too soon")
}
