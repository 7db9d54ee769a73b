//! The end of a transaction: its callbacks, and the locks by which commits take turns.

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};
use std::{pin, ptr};

use pgrx::pg_sys::{self, SubXactEvent, XactEvent};

use super::error::{boundary, guard};
use super::wait::block_on_for;

/// In `TimeoutId`, which pgrx does not bind.
const STATEMENT_TIMEOUT: c_int = 3;

unsafe extern "C-unwind" {
    fn PreCommit_CheckForSerializationFailure();
    fn enable_timeout_at(id: c_int, end: pg_sys::TimestampTz);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    fn get_timeout_active(id: c_int) -> bool;
    fn get_timeout_indicator(id: c_int, reset_indicator: bool) -> bool;
    fn get_timeout_start_time(id: c_int) -> pg_sys::TimestampTz;
}

/// Greater for each subtransaction that starts later.
pub type Subtransaction = pg_sys::SubTransactionId;

/// Has work to do as a transaction ends. Only the first two may raise an error.
pub trait Participant: 'static {
    fn before_commit() {}

    fn before_prepare() {}

    /// The transaction's locks are still held.
    fn after_commit() {}

    /// Undoes the work of this subtransaction and of those that started later.
    fn abort(_from: Subtransaction) {}

    fn before_exit() {}
}

/// Calls `P` for the rest of the session, in no promised order with others.
pub fn take_part<P: Participant>() {
    thread_local! {
        static REGISTERED: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) };
    }
    if REGISTERED.with_borrow(|all| all.contains(&TypeId::of::<P>())) {
        return;
    }
    // SAFETY: the callbacks are functions of this library, which is never unloaded.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction::<P>), ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction::<P>), ptr::null_mut());
        pg_sys::on_proc_exit(Some(on_exit::<P>), pg_sys::Datum::null());
    }
    REGISTERED.with_borrow_mut(|all| all.push(TypeId::of::<P>()));
}

unsafe extern "C-unwind" fn on_transaction<P: Participant>(event: XactEvent::Type, _: *mut c_void) {
    // SAFETY: PostgreSQL calls this function.
    unsafe {
        boundary(|| match event {
            XactEvent::XACT_EVENT_PRE_COMMIT => P::before_commit(),
            XactEvent::XACT_EVENT_PRE_PREPARE => P::before_prepare(),
            XactEvent::XACT_EVENT_COMMIT => P::after_commit(),
            XactEvent::XACT_EVENT_ABORT => P::abort(0),
            _ => {}
        });
    }
}

unsafe extern "C-unwind" fn on_subtransaction<P: Participant>(
    event: SubXactEvent::Type,
    subtransaction: Subtransaction,
    _parent: Subtransaction,
    _: *mut c_void,
) {
    if event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        // SAFETY: PostgreSQL calls this function.
        unsafe { boundary(|| P::abort(subtransaction)) }
    }
}

unsafe extern "C-unwind" fn on_exit<P: Participant>(_: c_int, _: pg_sys::Datum) {
    // SAFETY: PostgreSQL calls this function.
    unsafe { boundary(P::before_exit) }
}

pub fn current_subtransaction() -> Subtransaction {
    // SAFETY: it reads a variable.
    unsafe { pg_sys::GetCurrentSubTransactionId() }
}

/// Raises now the serialization failure that the commit would raise later.
pub fn check_serializable() {
    // SAFETY: called just before the commit, which repeats the check.
    unsafe { guard(|| PreCommit_CheckForSerializationFailure()) }
}

/// Makes the commit durable before [`Participant::after_commit`], whatever `synchronous_commit` is.
pub fn force_durable() {
    // SAFETY: it sets a flag.
    unsafe { pg_sys::ForceSyncCommit() }
}

/// Makes lookups see what others have committed during this transaction.
pub fn refresh_catalogs() {
    // SAFETY: called within a transaction.
    unsafe { pg_sys::AcceptInvalidationMessages() }
}

/// Locks a number within this database, until the transaction ends. It shows in `pg_locks` as an
/// object of `pg_foreign_data_wrapper`, with a sub-identifier that no real one has.
pub fn lock(key: u64, exclusive: bool) {
    let mode = if exclusive {
        pg_sys::ExclusiveLock
    } else {
        pg_sys::ShareLock
    };
    let (object, part) = (pg_sys::Oid::from_u32(key as u32), (key >> 32) as u16 | 1);
    // SAFETY: it takes plain values.
    unsafe {
        pg_sys::LockDatabaseObject(
            pg_sys::ForeignDataWrapperRelationId,
            object,
            part,
            mode as c_int,
        )
    }
}

/// `statement_timeout`, which PostgreSQL stops before it commits, running again until dropped.
pub struct StatementTimer {
    pub deadline: Option<Instant>,
    /// False where a procedure commits, as its statement goes on.
    was_stopped: bool,
}

impl StatementTimer {
    pub fn resume() -> Self {
        // SAFETY: every backend has registered this timeout, and the calls take plain values.
        unsafe {
            let (limit, now) = (
                i64::from(pg_sys::StatementTimeout) * 1000,
                pg_sys::GetCurrentTimestamp(),
            );
            let (is_active, started) = (
                get_timeout_active(STATEMENT_TIMEOUT),
                get_timeout_start_time(STATEMENT_TIMEOUT),
            );
            // The setting may be newer than the statement, which then had no timer.
            let is_current = is_active || started >= pg_sys::GetCurrentTransactionStartTimestamp();
            let end = limit + if is_current { started } else { now };
            let was_stopped = limit > 0 && !is_active;
            if was_stopped {
                guard(|| enable_timeout_at(STATEMENT_TIMEOUT, end));
            }
            let left = Duration::from_micros((end - now).max(0) as u64);
            Self {
                deadline: (limit > 0).then(|| Instant::now() + left),
                was_stopped,
            }
        }
    }
}

impl Drop for StatementTimer {
    /// A timeout that has not been served by now comes too late, and must not strike what follows.
    fn drop(&mut self) {
        if !self.was_stopped {
            return;
        }
        // SAFETY: as above; neither call raises an error. The timer's handler sets the flag.
        unsafe {
            disable_timeout(STATEMENT_TIMEOUT, true);
            if get_timeout_indicator(STATEMENT_TIMEOUT, true) {
                (&raw mut pg_sys::QueryCancelPending).write_volatile(0);
            }
        }
    }
}

/// Waits where no error may be raised. Gives up with `None` on a cancel, on a termination, or
/// when `is_overdue` says so, which also stands in for `statement_timeout`.
pub fn block_on_until_canceled<T>(
    future: impl Future<Output = T>,
    mut is_overdue: impl FnMut() -> bool,
) -> Option<T> {
    let mut future = pin::pin!(future);
    // SAFETY: signal handlers set the flags, hence the volatile reads.
    let is_canceled = || unsafe {
        ((&raw const pg_sys::QueryCancelPending).read_volatile() != 0
            && !get_timeout_indicator(STATEMENT_TIMEOUT, false))
            || (&raw const pg_sys::ProcDiePending).read_volatile() != 0
    };
    loop {
        let outcome = block_on_for(Duration::from_millis(50), &mut future);
        if outcome.is_some() || is_canceled() || is_overdue() {
            return outcome;
        }
    }
}
