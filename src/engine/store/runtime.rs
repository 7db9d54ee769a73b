//! The backend's one network thread, started on first use, and handles on its work.

use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::task::{JoinError, JoinHandle};

use crate::{Error, Result, SqlState, threads};

/// For name lookups and local files. The network thread starts them, so they inherit its signal mask.
const MAX_BLOCKING_THREADS: usize = 4;

/// Work on the network thread. Any thread may poll it; dropping it cancels it and never blocks.
#[must_use = "dropping a task cancels it"]
#[derive(Debug)]
pub struct Task<T>(Option<Result<JoinHandle<T>>>);

/// Starts `work` at once. It must not compute for long, as it holds up every transfer.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<Result<T>> {
    Task(Some(handle().map(|runtime| runtime.spawn(work))))
}

impl<T> Task<T> {
    /// Lets the work finish unobserved.
    pub fn detach(mut self) {
        self.0 = None;
    }

    /// Why the work has ended without doing its part.
    pub(super) fn lost(&self) -> Error {
        match &self.0 {
            Some(Err(not_started)) => not_started.clone(),
            _ => threads::panicked("the bucket_fdw network thread lost a request".to_owned()),
        }
    }

    /// Whether polling would give the result now.
    pub fn is_finished(&self) -> bool {
        !matches!(&self.0, Some(Ok(running)) if !running.is_finished())
    }
}

impl<T> Future for Task<Result<T>> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        match self.0.as_mut().expect("only detach() empties a task") {
            Ok(running) => (Pin::new(running).poll(cx)).map(|ended| ended.unwrap_or_else(lost)),
            Err(not_started) => Poll::Ready(Err(not_started.clone())),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Some(Ok(running)) = &self.0 {
            running.abort();
        }
    }
}

fn lost<T>(error: JoinError) -> Result<T> {
    let message = format!("the bucket_fdw network thread failed: {error}");
    Err(threads::panicked(message))
}

fn handle() -> Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = STARTED.lock();
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_name("bucket_fdw io")
        .build()
        .map_err(|error| {
            let message = format!("could not start the network thread: {error}");
            Error::new(SqlState::INSUFFICIENT_RESOURCES, message)
        })?;
    let handle = runtime.handle().clone();
    threads::spawn("bucket_fdw net", move || runtime.block_on(pending()))?;
    Ok(started.insert(handle).clone())
}
