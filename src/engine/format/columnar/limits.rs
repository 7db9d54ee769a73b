//! Bounds on the sizes that a file claims, checked before anything is allocated for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result, SqlState, memory};

/// Levels of nesting in a schema.
pub const MAX_DEPTH: usize = 64;
/// Columns in a schema, nested ones included.
pub const MAX_COLUMNS: usize = 100_000;
pub const MAX_GROUP_ROWS: u64 = i32::MAX as u64;

const MOST_BATCH_BYTES: usize = 8 << 20;
const BATCHES_PER_BUDGET: usize = 32;

const MIN_BLOCK_LIMIT: u64 = 256 << 20;
const BLOCKS_PER_STEP: u64 = 4;
/// A column of an ordinary file needs a dictionary and a page, however many columns there are.
const COLUMN_BYTES: u64 = 4 << 20;

/// What a decoder aims for in one step.
pub fn batch_bytes() -> u64 {
    (memory::limit() / BATCHES_PER_BUDGET).min(MOST_BATCH_BYTES) as u64
}

/// Refuses `amount` of something that may have only `limit`.
pub fn check(what: &str, amount: u64, limit: u64, unit: &str) -> Result<()> {
    if amount <= limit {
        return Ok(());
    }
    Err(Error::new(
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        format!("the file is damaged or too large: {what} has {amount} {unit}"),
    )
    .with_detail(format!("The limit is {limit} {unit}.")))
}

pub fn check_depth(depth: usize) -> Result<()> {
    check("its schema", depth as u64, MAX_DEPTH as u64, "levels")
}

/// The memory that the columns of one row group or stripe may ask for in one step.
#[derive(Clone)]
pub struct Budget {
    block_limit: u64,
    step_limit: u64,
    spent: Arc<AtomicU64>,
}

impl Budget {
    /// `columns` counts the table's, so that a file cannot raise the limit.
    pub fn new(max_record_size: usize, columns: usize) -> Self {
        let block_limit = MIN_BLOCK_LIMIT.max(2 * max_record_size as u64);
        Self {
            block_limit,
            step_limit: block_limit * BLOCKS_PER_STEP + columns as u64 * COLUMN_BYTES,
            spent: Arc::default(),
        }
    }

    /// Accounts for one page, dictionary or run of values.
    pub fn spend(&self, what: &str, bytes: u64) -> Result<()> {
        let hinted = |error: Error| {
            error.with_hint("If the file is sound, raise bucket_fdw.max_record_size.")
        };
        check(what, bytes, self.block_limit, "bytes").map_err(hinted)?;
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        check("a batch of rows", spent, self.step_limit, "bytes").map_err(hinted)?;
        memory::require(bytes as usize)
    }

    /// Ends a step, and returns what it spent.
    pub fn renew(&self) -> u64 {
        self.spent.swap(0, Ordering::Relaxed)
    }
}
