//! A row of `pg_stat_progress_copy`.

use std::cell::Cell;

use pgrx::pg_sys::{self, Oid};

unsafe extern "C-unwind" {
    // Neither throws, so they need no guard, and a destructor may call them.
    fn pgstat_progress_update_param(index: i32, value: i64);
    fn pgstat_progress_end_command();
}

const COMMAND_FROM: u64 = 1;
const COMMAND_TO: u64 = 2;
const TYPE_CALLBACK: u64 = 4;
/// Shown from PostgreSQL 17.
const TUPLES_SKIPPED: u32 = 6;
/// A place that the view does not show holds the number of the `Progress` that owns the row: an
/// abort or a nested command can take the row away at any time.
const OWNER: u32 = 19;

thread_local! {
    static LAST_OWNER: Cell<u64> = const { Cell::new(0) };
}

/// Reports only if the backend was reporting nothing else, and until it is dropped.
pub struct Progress {
    owner: u64,
}

impl Progress {
    /// Shown as `COPY FROM`.
    pub fn reading(relation: Oid) -> Self {
        Self::start(relation, COMMAND_FROM)
    }

    /// Shown as `COPY TO`.
    pub fn writing(relation: Oid) -> Self {
        Self::start(relation, COMMAND_TO)
    }

    fn start(relation: Oid, command: u64) -> Self {
        let owner = LAST_OWNER.get() + 1;
        LAST_OWNER.set(owner);
        let progress = Self { owner };
        let idle = pg_sys::ProgressCommandType::PROGRESS_COMMAND_INVALID;
        // SAFETY: the entry is this backend's own.
        unsafe {
            if (pg_sys::MyBEEntry.as_ref()).is_some_and(|entry| entry.st_progress_command == idle) {
                let copy = pg_sys::ProgressCommandType::PROGRESS_COMMAND_COPY;
                pg_sys::pgstat_progress_start_command(copy, relation);
                pgstat_progress_update_param(OWNER as i32, owner as i64);
            }
        }
        progress.set(pg_sys::PROGRESS_COPY_COMMAND, command);
        progress.set(pg_sys::PROGRESS_COPY_TYPE, TYPE_CALLBACK);
        progress
    }

    /// A `total` of 0 means that it is not known.
    pub fn set_bytes(&self, done: u64, total: u64) {
        self.set(pg_sys::PROGRESS_COPY_BYTES_PROCESSED, done);
        self.set(pg_sys::PROGRESS_COPY_BYTES_TOTAL, total);
    }

    pub fn set_rows(&self, done: u64, rejected: u64) {
        self.set(pg_sys::PROGRESS_COPY_TUPLES_PROCESSED, done);
        self.set(TUPLES_SKIPPED, rejected);
    }

    fn set(&self, index: u32, value: u64) {
        if self.owns_row() {
            // SAFETY: every index used here is within the entry's 20 places.
            unsafe { pgstat_progress_update_param(index as i32, value as i64) };
        }
    }

    fn owns_row(&self) -> bool {
        // SAFETY: the entry is this backend's own, or null.
        unsafe { pg_sys::MyBEEntry.as_ref() }.is_some_and(|entry| {
            entry.st_progress_command == pg_sys::ProgressCommandType::PROGRESS_COMMAND_COPY
                && entry.st_progress_param[OWNER as usize] == self.owner as i64
        })
    }
}

/// The backend's progress report, of whatever command. Rolling back a subtransaction ends it.
pub(in crate::pg) struct Report(pg_sys::ProgressCommandType::Type, Oid, [i64; 20]);

impl Report {
    pub fn current() -> Option<Self> {
        // SAFETY: the entry is this backend's own, or null.
        let entry = unsafe { pg_sys::MyBEEntry.as_ref() }?;
        let command = entry.st_progress_command;
        (command != pg_sys::ProgressCommandType::PROGRESS_COMMAND_INVALID).then_some(Self(
            command,
            entry.st_progress_command_target,
            entry.st_progress_param,
        ))
    }

    pub fn restore(self) {
        // SAFETY: these are the entry's own values, in their places.
        unsafe {
            pg_sys::pgstat_progress_start_command(self.0, self.1);
            for (index, value) in (0..).zip(self.2) {
                pgstat_progress_update_param(index, value);
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.owns_row() {
            // SAFETY: it clears two fields of this backend's entry.
            unsafe { pgstat_progress_end_command() };
        }
    }
}
