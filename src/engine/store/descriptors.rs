//! Every socket, pipe and file that a store opens, counted against PostgreSQL's own descriptors.
//!
//! Only the backend's thread may tell PostgreSQL, so others ask here and it [`settle`]s whenever it
//! waits for them. A store takes a [`Descriptor`] before it opens anything, or a
//! [`Connection`], which holds one and is kept for the next request.

use std::any::Any;
use std::pin::pin;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::spawn;
use crate::{Error, Result, SqlState, memory};

const MOST_REQUESTS: usize = 160;
/// Always granted, so that an abort can clean up behind an idle session.
const LEAST_GRANTED: usize = 4;
/// Granted beyond what is asked for, so that few requests wait for the backend.
const SPARE: usize = 8;
/// Below the 20 seconds after which S3 closes an idle connection.
const IDLE_LIFETIME: Duration = Duration::from_secs(15);
/// Only so many stay for longer than a moment, as each has its buffers.
const MOST_LONG_IDLE: usize = 16;
const MOMENT: Duration = Duration::from_secs(1);
/// Keeps the connections' buffers to a quarter of the memory budget.
const BUDGET_BYTES_PER_REQUEST: usize = 2 << 20;

/// What the backend must set aside before the first [`settle`]: the least grant, the network
/// thread's own three, and those of its blocking threads and of sockets that are just closing.
pub const STANDING_DESCRIPTORS: usize = LEAST_GRANTED + 7;

static STATE: Mutex<State> = Mutex::new(State {
    granted: usize::MAX,
    most_brief: MOST_REQUESTS,
    is_refused: false,
    brief: 0,
    lasting: 0,
    wanted: 0,
    idle: Vec::new(),
    is_swept: false,
    backend: None,
});
static CHANGED: Notify = Notify::const_new();
/// Those who want a brief descriptor get it in order.
static QUEUE: Semaphore = Semaphore::const_new(1);

struct State {
    granted: usize,
    most_brief: usize,
    /// PostgreSQL had no more when it was last asked.
    is_refused: bool,
    /// Idle connections too.
    brief: usize,
    lasting: usize,
    wanted: usize,
    /// The oldest comes first.
    idle: Vec<Idle>,
    is_swept: bool,
    backend: Option<Waker>,
}

struct Idle {
    since: Instant,
    /// A key and a connection.
    content: Box<dyn Any + Send>,
    descriptor: Descriptor,
}

/// PostgreSQL's accounts.
pub trait Treasury {
    /// How many descriptors requests may have open at once.
    fn most_requests(&self) -> usize;

    fn acquire(&self) -> bool;

    fn release(&self);
}

/// Before the first request. From now on, descriptors must be granted.
pub fn ration() {
    STATE.lock().granted = LEAST_GRANTED;
}

/// Grants what has been asked for, and returns what is no longer open. `backend` is woken when
/// there is more to grant.
pub fn settle(treasury: &impl Treasury, backend: Option<&Waker>) {
    let mut state = STATE.lock();
    if let Some(waker) = backend {
        state.backend.get_or_insert_with(|| waker.clone());
    }
    let affordable = memory::limit() / BUDGET_BYTES_PER_REQUEST;
    state.most_brief = (treasury.most_requests().min(affordable)).clamp(1, MOST_REQUESTS);
    let needed = state.brief + state.lasting + state.wanted;
    let spare = SPARE.min(needed).min(state.most_brief / 4);
    let target = (needed + spare).max(LEAST_GRANTED);
    while state.granted > target {
        state.granted -= 1;
        treasury.release();
    }
    let (granted, is_wanted) = (state.granted, state.wanted > 0);
    // PostgreSQL may raise an error, which must not find the lock held.
    drop(state);
    let acquired = (granted..target).take_while(|_| treasury.acquire()).count();
    let mut state = STATE.lock();
    state.granted += acquired;
    state.is_refused = state.granted < needed;
    if is_wanted || state.wanted > 0 {
        CHANGED.notify_waiters();
    }
}

/// How many are open, and how many PostgreSQL has set aside.
pub fn counts() -> (usize, usize) {
    let state = STATE.lock();
    let set_aside = match state.backend {
        Some(_) => state.granted + STANDING_DESCRIPTORS - LEAST_GRANTED,
        None => 0,
    };
    (state.brief + state.lasting, set_aside)
}

/// The right to have one thing open. Drop it after that.
#[derive(Debug)]
#[must_use = "dropping a descriptor returns it"]
pub struct Descriptor {
    is_lasting: bool,
}

/// Counts one that waits for the backend.
struct Wanted;

impl Drop for Wanted {
    fn drop(&mut self) {
        STATE.lock().wanted -= 1;
    }
}

impl Descriptor {
    /// For one request, which ends whatever the backend does. It waits for others to end, so its
    /// holder must not ask for a second.
    pub async fn brief() -> Result<Self> {
        let _place = queue().await;
        Self::take(false).await
    }

    /// For what stays open while the backend does other things, such as a stream that a paused
    /// cursor reads. It fails with `53000` rather than wait for another such.
    pub async fn lasting() -> Result<Self> {
        Self::take(true).await
    }

    async fn take(is_lasting: bool) -> Result<Self> {
        let mut wanted = None;
        loop {
            let changed = pin!(CHANGED.notified());
            if let Some(taken) = Self::try_take(is_lasting, &mut wanted) {
                return taken;
            }
            changed.await;
        }
    }

    /// `None` means to wait.
    fn try_take(is_lasting: bool, wanted: &mut Option<Wanted>) -> Option<Result<Self>> {
        let mut state = STATE.lock();
        let is_capped = !is_lasting && state.brief >= state.most_brief;
        if !is_capped && state.brief + state.lasting < state.granted {
            match is_lasting {
                true => state.lasting += 1,
                false => state.brief += 1,
            }
            return Some(Ok(Self { is_lasting }));
        }
        if !is_capped && wanted.is_none() {
            (*wanted, state.is_refused) = (Some(Wanted), false);
            state.wanted += 1;
            state.backend.iter().for_each(Waker::wake_by_ref);
        }
        // An idle session grants nothing, so an idle connection goes before anybody waits.
        if !state.idle.is_empty() {
            let oldest = state.idle.remove(0);
            drop(state);
            drop(oldest);
            return Self::try_take(is_lasting, wanted);
        }
        (state.is_refused && state.brief == 0).then(|| {
            let message = "too many files and connections are open in this session";
            Err(Error::new(SqlState::INSUFFICIENT_RESOURCES, message)
                .with_hint("Close some cursors, or raise max_files_per_process."))
        })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let mut state = STATE.lock();
        match self.is_lasting {
            true => state.lasting -= 1,
            false => state.brief -= 1,
        }
        drop(state);
        CHANGED.notify_waiters();
    }
}

async fn queue() -> SemaphorePermit<'static> {
    QUEUE.acquire().await.expect("it is never closed")
}

/// A `C`, which has one thing open, for one request at a time to the place that `K` names. Dropping
/// it closes it.
pub struct Connection<K, C> {
    key: K,
    /// `None` until its taker has opened it.
    pub open: Option<C>,
    descriptor: Descriptor,
}

impl<K: PartialEq + Send + 'static, C: Send + 'static> Connection<K, C> {
    /// One that was kept, or else a [`Descriptor::brief`] for a new one.
    pub async fn to(key: K) -> Result<Self> {
        let _place = queue().await;
        let mut wanted = None;
        let (open, descriptor) = loop {
            let changed = pin!(CHANGED.notified());
            if let Some((open, descriptor)) = Self::kept(&key) {
                break (Some(open), descriptor);
            }
            if let Some(taken) = Descriptor::try_take(false, &mut wanted) {
                break (None, taken?);
            }
            changed.await;
        };
        Ok(Self {
            key,
            open,
            descriptor,
        })
    }

    /// A new one, with a [`Descriptor::lasting`]. It is never kept.
    pub async fn lasting(key: K) -> Result<Self> {
        Ok(Self {
            key,
            open: None,
            descriptor: Descriptor::lasting().await?,
        })
    }

    fn kept(key: &K) -> Option<(C, Descriptor)> {
        let mut state = STATE.lock();
        let fits = |idle: &Idle| {
            (idle.content.downcast_ref::<(K, C)>()).is_some_and(|(known, _)| known == key)
        };
        let index = state.idle.iter().rposition(fits)?;
        let idle = state.idle.remove(index);
        let content = (idle.content.downcast::<(K, C)>()).expect("it has been looked at");
        Some((content.1, idle.descriptor))
    }

    /// Leaves it open for a while, or until its descriptor is needed.
    pub fn keep(self) {
        let Some(open) = self.open.filter(|_| !self.descriptor.is_lasting) else {
            return;
        };
        let idle = Idle {
            since: Instant::now(),
            content: Box::new((self.key, open)),
            descriptor: self.descriptor,
        };
        let mut state = STATE.lock();
        state.idle.push(idle);
        let is_swept = std::mem::replace(&mut state.is_swept, true);
        drop(state);
        CHANGED.notify_waiters();
        if !is_swept {
            spawn(sweep()).detach();
        }
    }
}

/// Closes idle connections as they expire, until none is left.
async fn sweep() -> Result<()> {
    loop {
        tokio::time::sleep(MOMENT / 2).await;
        let mut state = STATE.lock();
        let older_than = |age| (state.idle).partition_point(|idle| idle.since.elapsed() >= age);
        let surplus = older_than(MOMENT).min(state.idle.len().saturating_sub(MOST_LONG_IDLE));
        let count = surplus.max(older_than(IDLE_LIFETIME));
        let _expired: Vec<_> = state.idle.drain(..count).collect();
        let is_done = state.idle.is_empty();
        state.is_swept = !is_done;
        drop(state);
        if is_done {
            return Ok(());
        }
    }
}
