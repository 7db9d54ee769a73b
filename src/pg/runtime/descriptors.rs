//! Enters the engine's sockets and files in PostgreSQL's accounts, which then keeps fewer of its
//! own open.

use std::sync::Once;
use std::task::Waker;

use bucket_engine::store::descriptors::{self, STANDING_DESCRIPTORS, Treasury};
use pgrx::pg_sys;

use super::commit::{Participant, take_part};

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
    STARTED.call_once_force(|_| {
        // SAFETY: called on the backend's thread.
        (0..STANDING_DESCRIPTORS).for_each(|_| unsafe { pg_sys::ReserveExternalFD() });
        take_part::<Accounts>();
    });
    descriptors::settle(&Accounts, Some(backend));
}

impl Participant for Accounts {
    /// Connections close long after their statement, when the session may be doing other things.
    fn before_commit() {
        descriptors::settle(&Accounts, None);
    }
}
