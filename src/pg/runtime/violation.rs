//! Tells a row that its target refuses from any other error, without a subtransaction.
//!
//! An error that comes through a function in SQL or a procedural language, or a trigger, has a
//! context. One without was thrown by the executor's own code, which then holds nothing.

use std::ptr;

use bucket_engine::Error;
use pgrx::pg_sys;

use super::error::{Failure, try_guard};

/// A row breaks a constraint, fits no partition or overflows a column.
pub struct Violation(Failure);

impl Violation {
    /// Gives the failure back if it is anything else. It must be from [`without_context`].
    pub fn of(failure: Failure) -> Result<Self, Failure> {
        let is_violation = |error: Error| {
            let codes = [
                b"22001", b"22003", b"23502", b"23503", b"23505", b"23514", b"23P01",
            ];
            error.context.is_none() && codes.contains(&&error.sqlstate.0)
        };
        match failure.to_error().is_some_and(is_violation) {
            true => Ok(Self(failure)),
            false => Err(failure),
        }
    }

    pub fn to_error(&self) -> Error {
        self.0.to_error().expect("a violation is no panic")
    }

    pub fn column(&self) -> Option<String> {
        self.0.column()
    }

    pub fn into_failure(self) -> Failure {
        self.0
    }
}

impl From<Error> for Violation {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

/// Like `guard`, but returns a violation.
///
/// # Safety
/// As for [`try_guard`]; and `call` must do no more than evaluate expressions on a row.
#[inline]
pub(in crate::pg) unsafe fn catch_violation<T>(call: impl FnOnce() -> T) -> Result<T, Violation> {
    // SAFETY: passed on to the caller.
    unsafe { try_guard(call) }
        .map_err(|thrown| Violation::of(thrown.into()).unwrap_or_else(|failure| failure.resume()))
}

/// Runs `body` without the callers' error contexts. [`Failure::resume_at`] adds them to an error.
pub fn without_context<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(*mut pg_sys::ErrorContextCallback);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the callers' frames outlive this one.
            unsafe { pg_sys::error_context_stack = self.0 };
        }
    }
    // SAFETY: only the backend's thread uses the variable.
    let _restore =
        Restore(unsafe { (&raw mut pg_sys::error_context_stack).replace(ptr::null_mut()) });
    body()
}
