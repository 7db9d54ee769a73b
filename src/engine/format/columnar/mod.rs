//! What the formats with typed columns share: a file's types, its decoded vectors, and their way to cells.
//!
//! ```text
//! footer ─► bind by name ─► skip groups by statistics ─► fetch ─► vectors ─► sift ─► cells
//! ```

mod bind;
pub(super) mod blocks;
pub(super) mod calendar;
mod cells;
mod describe;
mod direct;
mod exact;
pub(super) mod fetch;
pub(super) mod gathered;
pub(super) mod inflate;
pub(super) mod item;
pub(super) mod legacy;
pub(super) mod limits;
pub(super) mod nested;
pub(super) mod outgoing;
pub(super) mod scan;
pub(super) mod sift;
mod survey;
pub(super) mod types;
pub(super) mod vector;

use std::sync::Arc;

pub(super) use describe::describe;
use scan::File;
pub(super) use survey::survey;
pub use survey::{AsText, Content, Survey, SurveyedColumn};

use super::ReadPlan;
use super::read::Splitter;
use crate::store::source::Source;
use crate::{Error, Result};

pub(super) fn open(
    plan: &Arc<ReadPlan>,
    source: Source,
    open_file: fn(Source) -> Result<Box<dyn File>>,
) -> Result<Box<dyn Splitter>> {
    let object = source.object().clone();
    scan::split(plan, open_file(source)?, &object.url)
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::bad_file(format!("the file is damaged: {why}"))
}

pub(super) fn ends_too_soon() -> Error {
    damaged("a column's data ends too soon")
}
