//! The backend's helper threads: started on demand, capped, and gone when idle.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::{Error, Result, SqlState, threads};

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

pub fn set_max_threads(count: usize) {
    POOL.lock().max_threads = count.max(1);
}

pub fn max_threads() -> usize {
    POOL.lock().max_threads
}

/// Queues a job. It must never wait for another job, as there may be only one thread.
pub fn spawn(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut pool = POOL.lock();
    if pool.jobs.len() >= pool.idle && pool.threads < pool.max_threads {
        match threads::spawn("bucket_fdw", work) {
            Ok(()) => pool.threads += 1,
            Err(error) if pool.threads == 0 => return Err(error),
            Err(_) => {}
        }
    }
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
    let (sender, receiver) = oneshot::channel();
    let queued = spawn(move || {
        if !sender.is_closed() {
            let _ = sender.send(threads::catch_bug(job));
        }
    });
    async move {
        queued?;
        let lost = |_| Error::new(SqlState::INTERNAL_ERROR, "a helper thread lost its job");
        receiver.await.map_err(lost)?
    }
}

fn work() {
    let mut pool = POOL.lock();
    while pool.threads <= pool.max_threads {
        if let Some(job) = pool.jobs.pop_front() {
            MutexGuard::unlocked(&mut pool, || {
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
}
