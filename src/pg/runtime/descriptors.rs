//! Enters the engine's sockets and files in PostgreSQL's accounts, which then keeps fewer of its
//! own open.

use std::ffi::c_void;
use std::ptr;
use std::sync::Once;
use std::task::Waker;

use bucket_engine::store::descriptors::{self, STANDING_DESCRIPTORS, Treasury};
use pgrx::pg_sys::{self, XactEvent};

use super::error::boundary;

unsafe extern "C-unwind" {
    // It only counts down, so it needs no guard, and a destructor may call it.
    fn ReleaseExternalFD();
}

struct Accounts;

impl Treasury for Accounts {
    /// Half of what PostgreSQL lets all extensions have.
    fn most_requests(&self) -> usize {
        // SAFETY: the postmaster set the variable.
        unsafe { pg_sys::max_safe_fds as usize / 6 }
    }

    fn acquire(&self) -> bool {
        // SAFETY: called on the backend's thread.
        unsafe { pg_sys::AcquireExternalFD() }
    }

    fn release(&self) {
        release();
    }
}

/// Follows each `AcquireExternalFD` or `ReserveExternalFD`.
pub fn release() {
    // SAFETY: called on the backend's thread.
    unsafe { ReleaseExternalFD() }
}

/// Called whenever the backend turns to its helpers.
pub fn settle(backend: &Waker) {
    static STARTED: Once = Once::new();
    // SAFETY: the callback is a function of this library, which is never unloaded.
    STARTED.call_once_force(|_| unsafe {
        (0..STANDING_DESCRIPTORS).for_each(|_| pg_sys::ReserveExternalFD());
        pg_sys::RegisterXactCallback(Some(on_transaction), ptr::null_mut());
    });
    descriptors::settle(&Accounts, Some(backend));
}

/// Connections close long after their statement, when the session may be doing other things.
unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _: *mut c_void) {
    if event == XactEvent::XACT_EVENT_PRE_COMMIT {
        // SAFETY: PostgreSQL calls this function.
        unsafe { boundary(|| descriptors::settle(&Accounts, None)) }
    }
}
