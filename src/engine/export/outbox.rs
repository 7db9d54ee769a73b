//! One statement's objects from their first byte to the commit, and the tasks that work on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::destination::Destination;
use super::modes::Before;
use super::staged::Staged;
use crate::store::{self, Stop};
use crate::{Error, Result, SqlState};

pub struct Outbox {
    pub(super) destination: Arc<Destination>,
    pub(super) before: Before,
    objects: Mutex<Vec<Arc<Staged>>>,
    /// Stops every task.
    pub(super) stop: Stop,
    running: watch::Sender<usize>,
    is_complete: AtomicBool,
    pub(super) bytes_written: AtomicU64,
}

/// An object that waits for the commit.
pub struct Written {
    pub url: String,
    /// Those that its statement wrote.
    pub rows: u64,
    pub size: u64,
}

impl Outbox {
    /// `before` is what [`super::admit`] found.
    pub fn new(destination: Destination, before: Before) -> Arc<Self> {
        Arc::new(Self {
            before,
            destination: destination.into(),
            objects: Mutex::default(),
            stop: Stop::default(),
            running: watch::Sender::new(0),
            is_complete: AtomicBool::new(false),
            bytes_written: AtomicU64::new(0),
        })
    }

    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// In the order of their keys, once the statement has ended.
    pub fn written(&self) -> Vec<Written> {
        let describe = |object: &Arc<Staged>| {
            let state = object.state();
            Written {
                url: self.destination.url(&state.key),
                rows: state.rows,
                size: state.size,
            }
        };
        let mut written = Vec::from_iter(self.objects().iter().map(describe));
        written.sort_by(|one, other| one.url.cmp(&other.url));
        written
    }

    /// Adds an object, on the network thread: so a discard, which runs there too, cannot miss it.
    pub(super) fn add(&self, object: Staged) -> Arc<Staged> {
        let object = Arc::new(object);
        self.objects.lock().push(object.clone());
        object
    }

    pub(super) fn objects(&self) -> Vec<Arc<Staged>> {
        self.objects.lock().clone()
    }

    /// Runs `work` until it ends or anything fails. Its own error fails the statement.
    pub(super) fn spawn(self: &Arc<Self>, work: impl Future<Output = Result<()>> + Send + 'static) {
        self.running.send_modify(|count| *count += 1);
        let mut running = Running {
            outbox: self.clone(),
            outcome: None,
        };
        store::spawn(async move {
            let outcome = running.outbox.unless_failed(work).await;
            running.end(outcome);
            Ok(())
        })
        .detach();
    }

    pub(super) async fn unless_failed<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            error = self.stop.failed() => Err(error),
            outcome = work => outcome,
        }
    }

    /// Waits until every object is staged whole.
    pub(super) async fn complete(&self) -> Result<()> {
        let _ = self.running.subscribe().wait_for(|count| *count == 0).await;
        self.stop.check()?;
        self.is_complete.store(true, Ordering::Release);
        Ok(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete.load(Ordering::Acquire)
    }
}

pub(super) fn abandoned() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "the export was abandoned")
}

/// Counts a task out however it ends, so that a lost one fails the export instead of hanging it.
struct Running {
    outbox: Arc<Outbox>,
    outcome: Option<Result<()>>,
}

impl Running {
    fn end(&mut self, outcome: Result<()>) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let lost = || {
            Err(Error::new(
                SqlState::INTERNAL_ERROR,
                "a task of the export was lost",
            ))
        };
        if let Err(error) = self.outcome.take().unwrap_or_else(lost) {
            self.outbox.stop.fail(error);
        }
        self.outbox.running.send_modify(|count| *count -= 1);
    }
}
