//! Large blocks, each a mapping of its own. While work goes on, freed ones are used again, as new
//! pages cost more than the work that is done in them.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{allocator, limit, system};

pub const LEAST_BYTES: usize = 32 << 10;
/// Sizes are rounded up to a quarter of a power of two. What is never touched costs nothing.
const STEP_BITS: u32 = 2;
const SIZES: usize = (usize::BITS as usize) << STEP_BITS;
/// Kept even when the budget is spent.
const LEAST_SPARE_BYTES: usize = 2 << 20;

static SPARE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// For each size, a list that runs through the first word of its blocks.
struct Shelves {
    shelves: [Shelf; SIZES],
    is_reusing: bool,
    clock: u64,
}

#[derive(Clone, Copy)]
struct Shelf {
    first: Option<NonNull<u8>>,
    block_bytes: usize,
    last_asked: u64,
}

// SAFETY: the blocks belong to the shelves alone.
unsafe impl Send for Shelves {}

/// The standard library's lock, which allocates nothing.
fn shelves() -> MutexGuard<'static, Shelves> {
    static SHELVES: Mutex<Shelves> = Mutex::new(Shelves {
        shelves: [Shelf {
            first: None,
            block_bytes: 0,
            last_asked: 0,
        }; SIZES],
        is_reusing: false,
        clock: 0,
    });
    SHELVES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The size of the block that holds `bytes`.
pub fn rounded(bytes: usize) -> usize {
    bytes.next_multiple_of(1 << (bytes.ilog2() - STEP_BITS))
}

fn shelf_of(block_bytes: usize) -> usize {
    let power = block_bytes.ilog2();
    ((power as usize) << STEP_BITS) + (block_bytes >> (power - STEP_BITS)) - (1 << STEP_BITS)
}

impl Shelf {
    fn pop(&mut self) -> Option<NonNull<u8>> {
        let block = self.first?;
        // SAFETY: `give` wrote the link.
        self.first = unsafe { block.cast().read() };
        SPARE_BYTES.fetch_sub(self.block_bytes, Ordering::Relaxed);
        Some(block)
    }
}

pub fn spare_bytes() -> usize {
    SPARE_BYTES.load(Ordering::Relaxed)
}

/// A used block of this [`rounded`] size.
pub fn take(block_bytes: usize) -> Option<NonNull<u8>> {
    let mut all = shelves();
    all.clock += 1;
    let now = all.clock;
    let shelf = &mut all.shelves[shelf_of(block_bytes)];
    shelf.last_asked = now;
    shelf.pop()
}

/// # Safety
/// The block must be a mapping of this [`rounded`] size, which nothing uses any more.
pub unsafe fn give(block: NonNull<u8>, block_bytes: usize) {
    let mut all = shelves();
    if !all.is_reusing || block_bytes > most_spare_bytes() {
        drop(all);
        // SAFETY: passed on to the caller.
        return unsafe { system::unmap(block, block_bytes) };
    }
    let shelf = &mut all.shelves[shelf_of(block_bytes)];
    // SAFETY: the block is ours, and aligned to a page.
    unsafe { block.cast().write(shelf.first) };
    (shelf.first, shelf.block_bytes) = (Some(block), block_bytes);
    SPARE_BYTES.fetch_add(block_bytes, Ordering::Relaxed);
    drop(all);
    fit_budget();
}

fn most_spare_bytes() -> usize {
    let unused = limit().saturating_sub(allocator::in_use());
    unused.min(limit() / 4).max(LEAST_SPARE_BYTES)
}

/// Spare blocks fill only what is left of the budget.
pub fn fit_budget() {
    shrink_to(most_spare_bytes());
}

/// First go the sizes that have not been asked for the longest.
fn shrink_to(bytes: usize) {
    while spare_bytes() > bytes {
        let mut all = shelves();
        let stocked = all.shelves.iter_mut().filter(|shelf| shelf.first.is_some());
        let stalest = stocked.min_by_key(|shelf| shelf.last_asked);
        let popped = stalest.and_then(|shelf| Some((shelf.pop()?, shelf.block_bytes)));
        drop(all);
        if let Some((block, block_bytes)) = popped {
            // SAFETY: it was given as a mapping of this size.
            unsafe { system::unmap(block, block_bytes) };
        }
    }
}

/// False if there was none.
pub fn release_spare() -> bool {
    let had_any = spare_bytes() > 0;
    shrink_to(0);
    had_any
}

pub fn start_reusing() {
    shelves().is_reusing = true;
}

pub fn stop_reusing() {
    shelves().is_reusing = false;
    shrink_to(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rounded_size_has_a_shelf_of_its_own() {
        let mut last = (0, 0);
        for bytes in (LEAST_BYTES..8 << 20).step_by(1021) {
            let this = (rounded(bytes), shelf_of(rounded(bytes)));
            assert!((bytes..=bytes + bytes / 4).contains(&this.0) && this.0.is_multiple_of(4096));
            assert_eq!(this.0.cmp(&last.0), this.1.cmp(&last.1));
            last = this;
        }
        assert!(shelf_of(rounded(isize::MAX as usize)) < SIZES);
    }
}
