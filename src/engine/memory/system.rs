//! Memory straight from the kernel, and whether it would give more.

use std::ptr::{self, NonNull};

use super::blocks;
use crate::{Error, Result};

/// Large allocations leave this much for the small ones, and for raising an error.
const MARGIN_BYTES: usize = 8 << 20;
/// Smaller allocations are left to the margin.
const UNCHECKED_BYTES: usize = 128 << 10;

/// Zeroed pages.
pub fn map(bytes: usize) -> Option<NonNull<u8>> {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// # Safety
/// [`map`] must have given these bytes, and nothing may use them any more.
pub unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
    // SAFETY: passed on to the caller.
    unsafe { libc::munmap(start.as_ptr().cast(), bytes) };
}

/// Whether the process's limits leave room for `bytes` and the margin.
pub fn has_room_for(bytes: usize) -> bool {
    let bytes = bytes.saturating_add(MARGIN_BYTES);
    // SAFETY: the mapping is new.
    let fits = || (map(bytes).map(|start| unsafe { unmap(start, bytes) })).is_some();
    fits() || (blocks::release_spare() && fits())
}

/// Fails with `53200` unless the system would give `bytes` now. It reserves nothing.
pub fn check(bytes: usize) -> Result<()> {
    match bytes <= UNCHECKED_BYTES || has_room_for(bytes) {
        true => Ok(()),
        false => Err(out_of_memory(bytes)),
    }
}

pub fn out_of_memory(bytes: usize) -> Error {
    Error::out_of_memory().with_detail(format!("Failed on request of size {bytes}."))
}

/// Returns the free pages of `malloc`'s heaps, and changes none of its settings.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: any thread may call it at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}
