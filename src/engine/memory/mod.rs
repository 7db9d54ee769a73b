//! One budget for all that a backend's scans and exports hold: `bucket_fdw.max_memory`.
//!
//! Whoever holds memory that grows with input or options keeps a [`Reservation`] beside it:
//!
//! | The memory | Call | If the budget is spent |
//! |---|---|---|
//! | can be done without: spill, flush or fetch less | [`Reservation::try_resize`] | false |
//! | is needed, and its size is known beforehand | [`Reservation::require`] | taken in its turn |
//! | the same, for one allocation on a helper thread | [`require`] | taken in its turn |
//! | is already there | [`Reservation::resize`] | overdrawn, so that others give way |
//! | goes to work that ends without the backend | [`Reservation::wait`] | waits for such work |
//!
//! Nothing ever waits for memory that only the backend could free, such as a paused cursor's, so
//! there is no deadlock. `require` also fails with `53200` if the system could not give that much:
//! call it before a large allocation, which cannot fail.

mod allocator;
mod blocks;
mod budget;
mod job;
mod system;

pub use allocator::{Allocator, on_exhaustion};
pub use budget::{Reservation, Usage, limit, set_limit, usage};
pub use job::{Job, require, take_turn};
pub use system::{check, out_of_memory};

use crate::Result;

/// Fails if a thread that every statement needs is stuck for want of memory.
pub fn check_helpers() -> Result<()> {
    allocator::check_shared_threads()?;
    crate::pool::staff()
}

/// Gives the system what has been freed. Blocks are kept for reuse again from [`start_reusing`] on.
pub(crate) fn give_back() {
    blocks::stop_reusing();
    system::trim_heap();
}

pub(crate) use blocks::start_reusing;
