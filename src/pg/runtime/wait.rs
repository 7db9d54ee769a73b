//! Waiting for helper threads without ever ignoring a cancel.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use bucket_engine::{memory, threads};
use pgrx::pg_sys;

use super::descriptors;
use super::error::{OrRaise, guard};
use crate::pg::compat;

unsafe extern "C-unwind" {
    fn ProcessInterrupts();
}

/// A signal does not unpark a thread, so this is how long an interrupt may go unseen.
const SLICE: Duration = Duration::from_millis(50);

thread_local! {
    static WAKER: Waker = threads::unparker();
}

/// `CHECK_FOR_INTERRUPTS()`: one load, unless an interrupt is pending.
#[inline]
pub fn check_for_interrupts() {
    // SAFETY: signal handlers set the flag, hence the volatile read.
    unsafe {
        if (&raw const pg_sys::InterruptPending).read_volatile() != 0 {
            guard(|| ProcessInterrupts());
        }
    }
}

/// Waits for a future, which a cancel drops on its way out.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let waker = WAKER.with(Waker::clone);
    let mut future = pin!(future);
    loop {
        check_for_interrupts();
        descriptors::settle(&waker);
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return value;
        }
        memory::check_helpers().or_raise();
        park(compat::storage_wait_event());
    }
}

/// Waits without serving interrupts, for code that must not raise an error, such as an abort
/// callback. Gives `None` once `limit` has passed.
pub fn block_on_for<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    // The process may be exiting, with its thread-locals gone.
    let waker = threads::unparker();
    let deadline = Instant::now() + limit;
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if Instant::now() >= deadline => return None,
            Poll::Pending => park(pg_sys::PG_WAIT_EXTENSION),
        }
    }
}

fn park(wait_event: u32) {
    // SAFETY: the pointer is always valid; this is pgstat_report_wait_start() and _end().
    let report = |event| unsafe { pg_sys::my_wait_event_info.write_volatile(event) };
    report(wait_event);
    thread::park_timeout(SLICE);
    report(0);
}
