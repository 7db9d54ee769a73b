//! The budget's accounts.

use std::mem;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{allocator, blocks, job, system};
use crate::{Result, pool};

/// Less is left for the next statement, until the threads go.
const WORTH_GIVING_BACK_BYTES: usize = 16 << 20;

const SMALL_SHARES: usize = 24;

static LIMIT: AtomicUsize = AtomicUsize::new(256 << 20);
static ACCOUNTS: Mutex<Accounts> = Mutex::new(Accounts {
    reserved: 0,
    passing: 0,
    peak: 0,
    recent_peak: 0,
});
static PASSED: Notify = Notify::const_new();

struct Accounts {
    reserved: usize,
    /// The part of it that comes back whatever the backend does.
    passing: usize,
    peak: usize,
    /// Since nothing was reserved.
    recent_peak: usize,
}

pub fn set_limit(bytes: usize) {
    LIMIT.store(bytes, Ordering::Relaxed);
}

pub fn limit() -> usize {
    LIMIT.load(Ordering::Relaxed)
}

/// The last quarter is left for what work cannot do without.
fn soft_limit() -> usize {
    limit() / 4 * 3
}

/// In bytes. The peaks are the session's.
pub struct Usage {
    pub reserved: usize,
    pub peak_reserved: usize,
    /// What the [`Allocator`](super::Allocator) has handed out or keeps for reuse.
    pub allocated: usize,
    pub peak_allocated: usize,
}

pub fn usage() -> Usage {
    let accounts = ACCOUNTS.lock();
    Usage {
        reserved: accounts.reserved,
        peak_reserved: accounts.peak,
        allocated: allocator::in_use() + blocks::spare_bytes(),
        peak_allocated: allocator::peak(),
    }
}

impl Accounts {
    /// What nobody has reserved still counts, once it has been allocated.
    fn used(&self) -> usize {
        self.reserved.max(allocator::in_use())
    }

    fn free(&self) -> usize {
        soft_limit().saturating_sub(self.used())
    }
}

/// A part of the budget, which goes back when this is dropped. Any thread may use one.
#[derive(Debug, Default)]
#[must_use = "dropping a reservation returns it"]
pub struct Reservation {
    bytes: usize,
    is_passing: bool,
}

impl Reservation {
    pub const NONE: Self = Self {
        bytes: 0,
        is_passing: false,
    };

    /// Takes `bytes` whatever the budget says.
    pub fn of(bytes: usize) -> Self {
        let mut reservation = Self::default();
        reservation.resize(bytes);
        reservation
    }

    /// Like [`Self::of`], for work that ends without the backend. Its holder must not
    /// [`Self::wait`].
    pub fn passing(bytes: usize) -> Self {
        let mut reservation = Self {
            bytes: 0,
            is_passing: true,
        };
        reservation.resize(bytes);
        reservation
    }

    /// A passing reservation, once it fits or no other is left to wait for. A job of the pool must
    /// not wait, as the others may need its thread.
    pub async fn wait(bytes: usize) -> Self {
        let mut reservation = Self::passing(0);
        loop {
            let passed = pin!(PASSED.notified());
            if reservation.resize_if(bytes, |all| all.passing == 0 || bytes <= all.free()) {
                return reservation;
            }
            passed.await;
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Grows only if the budget has room.
    #[must_use]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        self.resize_if(bytes, |all| more <= all.free())
    }

    pub fn resize(&mut self, bytes: usize) {
        self.resize_if(bytes, |_| true);
    }

    /// Grows for an allocation that is to follow. If that does not fit, a job that works ahead of
    /// the backend first waits until the backend needs it.
    pub fn require(&mut self, bytes: usize) -> Result<()> {
        let more = bytes.saturating_sub(self.bytes);
        if !self.try_resize(bytes) {
            job::take_turn()?;
            self.resize(bytes);
        }
        system::check(more)
    }

    /// The most that this could grow to, once passing work has ended. One that would take all it
    /// can get should stop at a fraction of it, which leaves every later one a share.
    pub fn room(&self) -> usize {
        let all = ACCOUNTS.lock();
        let own = if self.is_passing { 0 } else { self.bytes };
        soft_limit().saturating_sub(all.used() - all.passing - own)
    }

    /// For what only makes work quicker: up to a third of the [`Self::room`], as far as that is
    /// free now. A paused scan keeps its share, so the last third goes in small ones.
    pub fn share(&self) -> usize {
        let room = self.room();
        let free = ACCOUNTS.lock().free();
        let generous = room.saturating_sub(soft_limit() / 3) / 2;
        generous.max(room / SMALL_SHARES).min(self.bytes + free)
    }

    /// Moves up to `bytes` into a reservation of their own.
    pub fn split(&mut self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { bytes, ..*self }
    }

    /// Keeps this until the last slice of `bytes` has gone.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Attached {
            bytes,
            _memory: self,
        })
    }

    fn resize_if(&mut self, bytes: usize, fits: impl FnOnce(&Accounts) -> bool) -> bool {
        if bytes == self.bytes {
            return true;
        }
        let mut all = ACCOUNTS.lock();
        if !fits(&all) {
            return false;
        }
        let before = mem::replace(&mut self.bytes, bytes);
        all.reserved = all.reserved - before + bytes;
        all.recent_peak = all.recent_peak.max(all.reserved);
        all.peak = all.peak.max(all.reserved);
        if self.is_passing {
            all.passing = all.passing - before + bytes;
        }
        let has_ended =
            all.reserved == 0 && mem::take(&mut all.recent_peak) > WORTH_GIVING_BACK_BYTES;
        drop(all);
        if self.is_passing && bytes < before {
            PASSED.notify_waiters();
        }
        if has_ended {
            // The backend need not wait for it.
            pool::spawn(super::give_back).unwrap_or_else(|_| super::give_back());
        }
        true
    }
}

struct Attached {
    bytes: Bytes,
    _memory: Reservation,
}

impl AsRef<[u8]> for Attached {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
