//! Work on a helper thread, which may have to wait for its turn to take much memory.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;

use futures_util::task::AtomicWaker;
use parking_lot::{Condvar, Mutex};

use super::{Reservation, out_of_memory};
use crate::{Error, Result, SqlState, pool, threads};

/// Each thread may take this much without asking.
const PETTY_BYTES: usize = 1 << 20;

thread_local! {
    /// Without a destructor, so that the allocator can look at any time.
    static CURRENT: Cell<*const Job> = const { Cell::new(ptr::null()) };
}

/// What a job and the one who awaits its result know of each other.
#[derive(Default)]
pub struct Job {
    turn: Mutex<Turn>,
    turn_changed: Condvar,
    /// Woken when the job stops for want of memory.
    watcher: AtomicWaker,
    required: Mutex<Reservation>,
    /// The size of the allocation that the system is refusing it.
    pub(super) refused_bytes: AtomicUsize,
    pub(super) has_been_refused: AtomicBool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Turn {
    #[default]
    Needed,
    Ahead,
    Waiting,
    Abandoned,
}

impl Job {
    /// One whose result the backend does not need yet. It must be told to [`Self::hurry`] once the
    /// backend does, or be abandoned.
    pub fn ahead() -> Self {
        Self {
            turn: Mutex::new(Turn::Ahead),
            ..Self::default()
        }
    }

    pub fn watch(&self, waker: &Waker) {
        self.watcher.register(waker);
    }

    /// Runs `body` on this thread. What it last required stays reserved until the job is dropped.
    pub fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = CURRENT.replace(self);
        let outcome = threads::catch_bug(body);
        CURRENT.set(outer);
        outcome
    }

    pub fn hurry(&self) {
        self.set_turn(Turn::Needed);
    }

    pub fn abandon(&self) {
        self.set_turn(Turn::Abandoned);
    }

    pub fn awaits_turn(&self) -> bool {
        *self.turn.lock() == Turn::Waiting
    }

    /// Fails while the job is stuck in an allocation. Giving up on it frees what it waits for.
    pub fn check(&self) -> Result<()> {
        match self.refused_bytes.load(Ordering::Acquire) {
            0 => Ok(()),
            bytes => Err(out_of_memory(bytes)),
        }
    }

    fn set_turn(&self, turn: Turn) {
        *self.turn.lock() = turn;
        self.turn_changed.notify_one();
    }

    pub(super) fn wake_watcher(&self) {
        self.watcher.wake();
    }

    fn take_turn(&self) -> Result<()> {
        let mut turn = self.turn.lock();
        if *turn == Turn::Ahead {
            *turn = Turn::Waiting;
            drop(turn);
            let _aside = pool::Aside::new();
            self.wake_watcher();
            pool::staff()?;
            turn = self.turn.lock();
            (self.turn_changed).wait_while(&mut turn, |turn| *turn == Turn::Waiting);
        }
        match *turn {
            Turn::Abandoned => Err(Error::new(SqlState::QUERY_CANCELED, "the scan has ended")),
            _ => Ok(()),
        }
    }
}

pub(super) fn with_current<T>(body: impl FnOnce(Option<&Job>) -> T) -> T {
    // SAFETY: the pointer is set only while `Job::run` borrows its job further up this stack.
    body(unsafe { CURRENT.get().as_ref() })
}

/// In a job that works ahead of the backend, waits until the backend needs it.
pub fn take_turn() -> Result<()> {
    with_current(|job| job.map_or(Ok(()), Job::take_turn))
}

/// [`Reservation::require`], for an allocation that follows at once and then counts by itself.
#[inline]
pub fn require(bytes: usize) -> Result<()> {
    if bytes <= PETTY_BYTES {
        return Ok(());
    }
    with_current(|job| match job {
        Some(job) => {
            let required = &mut *job.required.lock();
            required.resize(0);
            required.require(bytes)
        }
        None => super::check(bytes),
    })
}
