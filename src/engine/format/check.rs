//! What a reader finds in one object, but only the scan as a whole or PostgreSQL can judge.

use super::Batch;
use super::read::Part;
use crate::{Error, Result};

pub enum Check {
    /// The names of a header whose fields bind by position. No other may have them in another order.
    Header(Vec<String>),
    /// A header that binds by name, with as many fields as the rows have. Under it, any one of the
    /// object's records reads as it did among the others.
    Layout(String),
    /// Lines that were dropped as a header or a footer. If one reads as a row, this is the error.
    Dropped(Vec<Batch>, Error),
}

impl Check {
    /// `lines` must convert every column.
    pub(super) fn dropped(mut lines: impl Part, error: Error) -> Result<Self> {
        let batches = std::iter::from_fn(|| lines.next_batch().transpose());
        Ok(Self::Dropped(batches.collect::<Result<_>>()?, error))
    }
}
