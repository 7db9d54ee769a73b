//! The current statement and transaction.

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys;

use super::datum::Timestamp;
use super::error::{Failure, raise};
use super::progress::Report;

pub fn statement_start() -> Timestamp {
    // SAFETY: it reads a variable.
    Timestamp(unsafe { pg_sys::GetCurrentStatementStartTimestamp() })
}

/// True on a standby too.
pub fn is_read_only() -> bool {
    // SAFETY: only the backend's thread uses the variable.
    unsafe { pg_sys::XactReadOnly }
}

pub fn require_writable(function: &str) {
    if is_read_only() {
        let message = format!("cannot execute {function}() in a read-only transaction");
        raise(Error::new(SqlState(*b"25006"), message));
    }
}

/// Whether it is `REPEATABLE READ` or `SERIALIZABLE`.
pub fn keeps_snapshot() -> bool {
    // SAFETY: only the backend's thread uses the variable.
    unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32 }
}

/// Runs `body` under an active snapshot: a cursor that `COMMIT` closes has none.
pub(in crate::pg) fn with_snapshot<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: the push and the pop pair up; after an error the abort pops.
    unsafe {
        if pg_sys::ActiveSnapshotSet() {
            return body();
        }
        pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
        let result = body();
        pg_sys::PopActiveSnapshot();
        result
    }
}

/// Runs `body` under a snapshot of this moment, whatever the transaction's isolation level.
pub(in crate::pg) fn with_latest_snapshot<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: the push and the pop pair up; after an error the abort pops.
    unsafe {
        pg_sys::CommandCounterIncrement();
        pg_sys::PushActiveSnapshot(pg_sys::GetLatestSnapshot());
        let result = body();
        pg_sys::PopActiveSnapshot();
        result
    }
}

/// Whether the statement runs as part of a parallel operation, which may not write.
pub fn is_parallel() -> bool {
    // SAFETY: it reads a variable.
    unsafe { pg_sys::IsInParallelMode() }
}

/// Runs `body` so that what it creates is no member of the extension, also in an upgrade script.
pub fn outside_extension<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: only the backend's thread uses the variable.
            unsafe { pg_sys::creating_extension = self.0 };
        }
    }
    // SAFETY: only the backend's thread uses the variable.
    let _restore = Restore(unsafe { (&raw mut pg_sys::creating_extension).replace(false) });
    body()
}

/// Whether [`attempt`] is allowed now.
pub fn can_attempt() -> bool {
    crate::pg::compat::PARALLEL_SUBTRANSACTIONS || !is_parallel()
}

/// Runs `body` in a subtransaction, which is rolled back if it fails. Resume any failure that is
/// not expected: it may be a cancel.
pub fn attempt<T>(body: impl FnOnce() -> T) -> Result<T, Failure> {
    in_subtransaction(true, body)
}

/// Like [`attempt`], but rolled back in any case, so that it keeps no lock.
pub fn probe<T>(body: impl FnOnce() -> T) -> Result<T, Failure> {
    in_subtransaction(false, body)
}

fn in_subtransaction<T>(commits: bool, body: impl FnOnce() -> T) -> Result<T, Failure> {
    // SAFETY: this is PL/pgSQL's exception block.
    unsafe {
        let (memory, owner) = (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner);
        let report = Report::current();
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        pg_sys::CurrentMemoryContext = memory;
        let outcome = Failure::catch(body);
        match outcome {
            Ok(_) if commits => pg_sys::ReleaseCurrentSubTransaction(),
            _ => {
                pg_sys::RollbackAndReleaseCurrentSubTransaction();
                report.into_iter().for_each(Report::restore);
            }
        }
        pg_sys::CurrentMemoryContext = memory;
        pg_sys::CurrentResourceOwner = owner;
        outcome
    }
}
