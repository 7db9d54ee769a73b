//! The library's allocator. It counts what is in use, keeps large blocks away from the `malloc`
//! that PostgreSQL uses, and never returns a failure, on which Rust would abort the process.
//!
//! | A thread that is refused memory | |
//! |---|---|
//! | a job of the pool | waits, already when the margin is at stake, and its statement fails |
//! | another helper | frees the ballast; then waits, and whichever statement runs fails |
//! | the backend | frees the ballast; then ends its own session |

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};
use std::thread::sleep;
use std::time::Duration;

use super::job::{self, Job};
use super::{blocks, system};
use crate::{Error, Result, pool};

const PAGE_BYTES: usize = 4 << 10;
/// The margin is looked at each time that a thread has taken this much in small pieces.
const STRIDE_BYTES: usize = 512 << 10;
const BALLAST_BYTES: usize = 2 << 20;
const PAUSE: Duration = Duration::from_millis(10);
/// Time for a statement to fail and free what it holds.
const PATIENT_PAUSES: usize = 100;

/// Threads mostly count in cache lines of their own.
#[repr(align(128))]
struct Tally {
    taken: AtomicUsize,
    freed: AtomicUsize,
}

static TALLIES: [Tally; 8] = [const {
    Tally {
        taken: AtomicUsize::new(0),
        freed: AtomicUsize::new(0),
    }
}; 8];
static PEAK: AtomicUsize = AtomicUsize::new(0);
/// Untouched pages, which are held so that there is something to free.
static BALLAST: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());
static STUCK_SHARED_THREADS: AtomicUsize = AtomicUsize::new(0);
static BACKEND: OnceLock<(usize, GiveUp)> = OnceLock::new();

type GiveUp = fn() -> !;

/// Names the calling thread as the backend's. Only that one calls `give_up`.
pub fn on_exhaustion(give_up: GiveUp) {
    BACKEND.get_or_init(|| (this_thread(), give_up));
    // Already the first statement may be refused memory, before it turns to any helper.
    take_on_ballast();
}

fn this_thread() -> usize {
    // SAFETY: it cannot fail.
    unsafe { libc::pthread_self() as usize }
}

#[inline]
fn tally() -> &'static Tally {
    // Helpers' stacks lie 16 MB apart.
    let on_stack = 0_u8;
    &TALLIES[((&raw const on_stack).addr() >> 24) % TALLIES.len()]
}

pub fn in_use() -> usize {
    let sum = |count: fn(&Tally) -> &AtomicUsize| {
        (TALLIES.iter().map(|one| count(one).load(Relaxed))).fold(0, usize::wrapping_add)
    };
    // In this order, what other threads do meanwhile can only make it too low.
    let taken = sum(|one| &one.taken);
    (taken.wrapping_sub(sum(|one| &one.freed)) as isize).max(0) as usize
}

pub fn peak() -> usize {
    PEAK.load(Relaxed)
}

fn take_on_ballast() {
    if BALLAST.load(Relaxed).is_null()
        && system::has_room_for(BALLAST_BYTES)
        && let Some(ballast) = system::map(BALLAST_BYTES)
    {
        swap_ballast(ballast.as_ptr());
    }
}

/// Also takes on ballast, if there is room for it.
pub fn check_shared_threads() -> Result<()> {
    take_on_ballast();
    match STUCK_SHARED_THREADS.load(Relaxed) {
        0 => Ok(()),
        _ => Err(Error::out_of_memory().with_detail("The network thread was refused memory.")),
    }
}

/// False if there was none.
fn swap_ballast(new: *mut u8) -> bool {
    let old = NonNull::new(BALLAST.swap(new, AcqRel));
    // SAFETY: the swap has made this mapping ours.
    (old.map(|old| unsafe { system::unmap(old, BALLAST_BYTES) })).is_some()
}

pub struct Allocator;

/// The size of the block for a large allocation.
#[inline]
fn block_bytes(layout: Layout) -> Option<usize> {
    (layout.size() >= blocks::LEAST_BYTES && layout.align() <= PAGE_BYTES)
        .then(|| blocks::rounded(layout.size()))
}

// SAFETY: a layout alone decides whether its memory is `System`'s or a block, and a block is a
// mapping that is at least as large and as aligned. Nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match block_bytes(layout) {
            Some(bytes) => large(layout.size(), bytes).0,
            // SAFETY: passed on to the caller.
            None => small(layout.size(), || unsafe { System.alloc(layout) }),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(bytes) = block_bytes(layout) else {
            // SAFETY: passed on to the caller.
            return small(layout.size(), || unsafe { System.alloc_zeroed(layout) });
        };
        let (block, is_used) = large(layout.size(), bytes);
        if is_used {
            // SAFETY: the block has that many bytes.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        tally().freed.fetch_add(layout.size(), Relaxed);
        // SAFETY: the memory was allocated with this layout.
        unsafe {
            match block_bytes(layout) {
                Some(bytes) => blocks::give(NonNull::new_unchecked(start), bytes),
                None => System.dealloc(start, layout),
            }
        }
    }

    unsafe fn realloc(&self, start: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the size, and a failed `realloc` leaves `start` as it was.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            if block_bytes(old) != block_bytes(new) {
                let moved = self.alloc(new);
                moved.copy_from_nonoverlapping(start, old.size().min(size));
                self.dealloc(start, old);
                return moved;
            }
            tally().freed.fetch_add(old.size(), Relaxed);
            if block_bytes(old).is_none() {
                return small(size, || System.realloc(start, old, size));
            }
            tally().taken.fetch_add(size, Relaxed);
            start
        }
    }
}

#[inline]
fn small(size: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    if tally().taken.fetch_add(size, Relaxed) % STRIDE_BYTES + size >= STRIDE_BYTES {
        before_growth(0);
    }
    match attempt() {
        start if start.is_null() => insist(size, &attempt),
        start => start,
    }
}

/// Also tells whether the block has been used before.
fn large(size: usize, block_bytes: usize) -> (*mut u8, bool) {
    let used = blocks::take(block_bytes);
    let block = used.map(NonNull::as_ptr).unwrap_or_else(|| {
        before_growth(block_bytes);
        let attempt = || system::map(block_bytes).map_or(ptr::null_mut(), NonNull::as_ptr);
        match attempt() {
            start if start.is_null() => insist(size, &attempt),
            start => start,
        }
    });
    tally().taken.fetch_add(size, Relaxed);
    if used.is_none() {
        blocks::fit_budget();
        PEAK.fetch_max(in_use() + blocks::spare_bytes(), Relaxed);
    }
    (block, used.is_some())
}

/// A job stops short of the margin once, for long enough to fail its statement.
#[cold]
fn before_growth(bytes: usize) {
    PEAK.fetch_max(in_use() + blocks::spare_bytes(), Relaxed);
    job::with_current(|job| {
        if let Some(job) = job
            && !job.has_been_refused.load(Relaxed)
            && !system::has_room_for(bytes)
        {
            let has_room = || system::has_room_for(bytes).then_some(());
            stall(job, bytes.max(STRIDE_BYTES), || {
                retry(PATIENT_PAUSES, has_room)
            });
        }
    });
}

#[cold]
fn insist(size: usize, attempt: &dyn Fn() -> *mut u8) -> *mut u8 {
    let attempt = || {
        blocks::release_spare();
        NonNull::new(attempt())
    };
    let is_enough = size < BALLAST_BYTES / 2;
    let with_ballast = || (is_enough && swap_ballast(ptr::null_mut())).then(attempt)?;
    let for_ever = || retry(usize::MAX, attempt);
    let backend = BACKEND.get().filter(|(thread, _)| *thread == this_thread());
    let start = attempt().or_else(|| {
        job::with_current(|job| match (job, backend) {
            (Some(job), _) => stall(job, size, for_ever),
            (None, Some((_, give_up))) => with_ballast()
                .or_else(|| retry(PATIENT_PAUSES, attempt))
                .or_else(|| give_up()),
            (None, None) => with_ballast().or_else(|| {
                STUCK_SHARED_THREADS.fetch_add(1, Relaxed);
                let start = for_ever();
                STUCK_SHARED_THREADS.fetch_sub(1, Relaxed);
                start
            }),
        })
    });
    start.map_or(ptr::null_mut(), NonNull::as_ptr)
}

fn stall<T>(job: &Job, bytes: usize, wait: impl FnOnce() -> T) -> T {
    let _aside = pool::Aside::new();
    job.has_been_refused.store(true, Relaxed);
    // Waking may allocate, and so come here again.
    let outer = job.refused_bytes.swap(bytes, AcqRel);
    job.wake_watcher();
    let outcome = wait();
    job.refused_bytes.store(outer, Release);
    outcome
}

fn retry<T>(pauses: usize, attempt: impl Fn() -> Option<T>) -> Option<T> {
    (0..pauses).find_map(|_| {
        sleep(PAUSE);
        attempt()
    })
}
