//! A background worker, for work that must commit although its caller is about to fail.

use std::ffi::{CStr, c_char};
use std::time::Duration;
use std::{ptr, thread};

use pgrx::pg_sys::{self, BgwHandleStatus, Datum, Oid};

use crate::pg::compat;
use crate::pg::runtime::error::{boundary, guard};
use crate::pg::runtime::{transaction, wait};

unsafe extern "C-unwind" {
    fn CommitTransactionCommand();
}

const POLL: Duration = Duration::from_millis(2);
/// A worker that waits for a lock this many polls in a row may be waiting for its caller, which
/// deadlock detection cannot see.
const BLOCKED_POLLS: u32 = 200;

/// `background_worker!(symbol, body)` exports `body: fn(&Worker)` for [`run`].
macro_rules! background_worker {
    ($symbol:ident, $body:expr) => {
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $symbol(worker: $crate::pg::callbacks::worker::Worker) {
            worker.run($body);
        }
    };
}
pub(crate) use background_worker;

pub enum Outcome {
    /// `max_worker_processes` are all in use.
    NoFreeWorker,
    /// It has exited, in success or not.
    Ended,
    /// It waits for a lock, and will finish alone.
    Blocked,
}

/// Starts a worker in this database and waits for it. `argument` has at most 127 bytes.
pub fn run(symbol: &CStr, argument: &str) -> Outcome {
    fn copy(text: &[u8], field: &mut [c_char]) {
        assert!(text.len() < field.len(), "a worker's text is too long");
        (field.iter_mut().zip(text)).for_each(|(place, &byte)| *place = byte as c_char);
    }
    let mut worker = pg_sys::BackgroundWorker {
        bgw_flags: (pg_sys::BGWORKER_SHMEM_ACCESS | pg_sys::BGWORKER_BACKEND_DATABASE_CONNECTION)
            as i32,
        bgw_start_time: pg_sys::BgWorkerStartTime::BgWorkerStart_RecoveryFinished,
        bgw_restart_time: pg_sys::BGW_NEVER_RESTART,
        // SAFETY: the variable does not change in a connected backend.
        bgw_main_arg: unsafe { pg_sys::MyDatabaseId }.into(),
        ..Default::default()
    };
    copy(b"bucket_fdw worker", &mut worker.bgw_name);
    copy(b"bucket_fdw worker", &mut worker.bgw_type);
    copy(b"$libdir/bucket_fdw", &mut worker.bgw_library_name);
    copy(symbol.to_bytes(), &mut worker.bgw_function_name);
    copy(argument.as_bytes(), &mut worker.bgw_extra);
    let mut handle = ptr::null_mut();
    // SAFETY: the record is complete, and is copied.
    if !unsafe { pg_sys::RegisterDynamicBackgroundWorker(&raw mut worker, &raw mut handle) } {
        return Outcome::NoFreeWorker;
    }
    let mut blocked_polls = 0;
    while blocked_polls < BLOCKED_POLLS {
        wait::check_for_interrupts();
        thread::sleep(POLL);
        let mut pid = 0;
        // SAFETY: the handle lives in the current memory context.
        match unsafe { pg_sys::GetBackgroundWorkerPid(handle, &raw mut pid) } {
            BgwHandleStatus::BGWH_STARTED if waits_for_lock(pid) => blocked_polls += 1,
            BgwHandleStatus::BGWH_STARTED | BgwHandleStatus::BGWH_NOT_YET_STARTED => {
                blocked_polls = 0
            }
            _ => return Outcome::Ended,
        }
    }
    Outcome::Blocked
}

fn waits_for_lock(pid: i32) -> bool {
    const CLASS: u32 = 0xFF00_0000;
    // SAFETY: a process's record stays in shared memory; pg_stat_activity reads it just so.
    unsafe {
        let process = pg_sys::BackendPidGetProc(pid);
        !process.is_null()
            && (&raw const (*process).wait_event_info).read_volatile() & CLASS
                == pg_sys::PG_WAIT_LOCK
    }
}

/// The worker's own side. Only PostgreSQL makes one.
#[repr(transparent)]
pub struct Worker {
    database: Datum,
}

impl Worker {
    /// For [`background_worker`] alone.
    pub fn run(self, body: impl FnOnce(&Self)) {
        // SAFETY: the caller is the worker's main function.
        unsafe { boundary(|| body(&self)) }
    }

    pub fn argument(&self) -> String {
        // SAFETY: a worker has its record, where `run` left a C string.
        unsafe { CStr::from_ptr((*pg_sys::MyBgworkerEntry).bgw_extra.as_ptr()) }
            .to_string_lossy()
            .into_owned()
    }

    /// Connects as the bootstrap superuser, who need not be able to log in, and commits `body`.
    pub fn connect_and_commit(&self, body: impl FnOnce()) {
        let database = Oid::from_u32(self.database.value() as u32);
        // SAFETY: the steps of any worker, in their order.
        unsafe {
            compat::handle_termination();
            pg_sys::BackgroundWorkerUnblockSignals();
            pg_sys::BackgroundWorkerInitializeConnectionByOid(database, Oid::INVALID, 0);
            pg_sys::SetCurrentStatementStartTimestamp();
            pg_sys::StartTransactionCommand();
            // The caller's transaction could write, whatever the database's default.
            pg_sys::XactReadOnly = false;
            transaction::with_snapshot(body);
            guard(|| CommitTransactionCommand());
        }
    }
}
