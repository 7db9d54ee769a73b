//! The backend's helper threads: started on demand, capped, and gone when idle.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::{Error, Result, SqlState, memory, threads};

/// Long enough that a run of statements reuses its threads.
const IDLE_LIFETIME: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

struct Pool {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
    max_threads: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    jobs: VecDeque::new(),
    threads: 0,
    idle: 0,
    max_threads: 2,
});
static JOB_QUEUED: Condvar = Condvar::new();

static ASIDE: AtomicUsize = AtomicUsize::new(0);

/// While a thread holds this it waits for memory, and another may take its place.
pub(crate) struct Aside(());

impl Aside {
    /// Takes no lock, so that the allocator can call it.
    pub fn new() -> Self {
        ASIDE.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        ASIDE.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Pool {
    fn active(&self) -> usize {
        self.threads.saturating_sub(ASIDE.load(Ordering::Relaxed))
    }

    /// Starts a thread if `jobs` would otherwise wait. Fails only if there is none to run them.
    fn staff(&mut self, jobs: usize) -> Result<()> {
        if jobs > self.idle && self.active() < self.max_threads {
            match threads::spawn("bucket_fdw", work) {
                Ok(()) => self.threads += 1,
                Err(error) if self.active() == 0 => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

/// Sees to it that the queued jobs have a thread, after one has stepped [`Aside`].
pub(crate) fn staff() -> Result<()> {
    let mut pool = POOL.lock();
    let jobs = pool.jobs.len();
    pool.staff(jobs)
}

pub fn set_max_threads(count: usize) {
    POOL.lock().max_threads = count.max(1);
}

pub fn max_threads() -> usize {
    POOL.lock().max_threads
}

/// Queues a job. It must never wait for another job, as there may be only one thread.
pub fn spawn(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut pool = POOL.lock();
    let jobs = pool.jobs.len() + 1;
    pool.staff(jobs)?;
    pool.jobs.push_back(Box::new(job));
    JOB_QUEUED.notify_one();
    Ok(())
}

/// Queues a job at once, and gives its result. It is skipped if the future is dropped first.
pub fn run<T, F>(job: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let (sender, mut receiver) = oneshot::channel();
    let watched = Arc::new(memory::Job::default());
    let running = watched.clone();
    let queued = spawn(move || {
        if !sender.is_closed() {
            let _ = sender.send(running.run(job));
        }
    });
    async move {
        queued?;
        let lost = |_| Error::new(SqlState::INTERNAL_ERROR, "a helper thread lost its job");
        let outcome = poll_fn(|cx| {
            watched.watch(cx.waker());
            watched.check()?;
            Pin::new(&mut receiver).poll(cx).map_err(lost)
        });
        outcome.await?
    }
}

fn work() {
    let mut pool = POOL.lock();
    while pool.active() <= pool.max_threads {
        if let Some(job) = pool.jobs.pop_front() {
            MutexGuard::unlocked(&mut pool, || {
                memory::start_reusing();
                let _ = threads::catch_bug(|| {
                    job();
                    Ok(())
                });
            });
            continue;
        }
        pool.idle += 1;
        let waited = JOB_QUEUED.wait_for(&mut pool, IDLE_LIFETIME);
        pool.idle -= 1;
        if waited.timed_out() && pool.jobs.is_empty() {
            break;
        }
    }
    pool.threads -= 1;
    // A thread that leaves over a lowered cap may have been woken for a job.
    JOB_QUEUED.notify_one();
    if pool.active() == 0 {
        drop(pool);
        memory::give_back();
    }
}
