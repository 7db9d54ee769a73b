//! The reader that every format implements: an object is split in order and decoded in parallel.
//!
//! Each call runs on a helper thread and should take no more than a moment, apart from waiting for
//! the `Source`. An error ends the scan once the rows before it have been handed out, and gets the
//! object as its context unless it has one.

use std::sync::Arc;

use super::{Batch, Check, Descriptor, ReadPlan};
use crate::files::members::unpacks;
use crate::store::source::{Access, Source};
use crate::{Notice, Result};

/// Cuts one object into parts, in file order.
pub trait Splitter: Send {
    fn advance(&mut self) -> Result<Option<Yield>>;
}

/// What a splitter comes to next.
pub enum Yield {
    Part(Box<dyn Part>),
    /// A scan passes each message on once, so the object belongs in the detail.
    Notice(Notice),
    Check(Check),
}

/// A share of an object that decodes on its own.
pub trait Part: Send {
    fn next_batch(&mut self) -> Result<Option<Batch>>;

    /// About how much memory this holds or has asked the store for.
    fn bytes(&self) -> usize;

    /// True if no batch is left, where that is known before asking for one.
    fn is_spent(&self) -> bool {
        false
    }
}

/// What to fetch of each object before it is opened.
pub fn access(plan: &ReadPlan) -> Access {
    match (Descriptor::of(plan.table.format).access)(plan) {
        Access::Nothing if unpacks(&plan.table) => Access::Sequential,
        access => access,
    }
}

pub fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    (Descriptor::of(plan.table.format).open)(plan, source)
}
