//! The memory that all of a backend's exports share, so that it does not grow with their number.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Open writers, each with a batch and a part that it is filling.
pub static WRITERS: Budget = Budget::new(96 << 20, 0);
/// Batches from when they are handed over until they have joined an object: two row groups fit.
pub static BATCHES: Budget = Budget::new(36 << 20, 256 << 10);
/// Parts on their way to the store.
pub static TRANSFERS: Budget = Budget::new(32 << 20, 2 << 20);
/// Small objects that wait in memory for the commit.
pub static HELD: Budget = Budget::new(16 << 20, 0);

/// Given back when dropped.
pub type Share = SemaphorePermit<'static>;

pub struct Budget {
    free: Semaphore,
    total: usize,
    /// Bounds the number of shares as well.
    least_share: usize,
}

impl Budget {
    const fn new(total: usize, least_share: usize) -> Self {
        Self {
            free: Semaphore::const_new(total),
            total,
            least_share,
        }
    }

    /// What is larger than the budget takes all of it.
    fn share(&self, bytes: usize) -> u32 {
        bytes.clamp(self.least_share, self.total) as u32
    }

    pub async fn take(&'static self, bytes: usize) -> Share {
        let share = self.free.acquire_many(self.share(bytes)).await;
        share.expect("a budget is never closed")
    }

    pub fn try_take(&'static self, bytes: usize) -> Option<Share> {
        self.free.try_acquire_many(self.share(bytes)).ok()
    }
}
