//! Why an operation on a file failed, and trying it again.

use std::time::Instant;

use super::Tree;
use crate::store::retry::Backoff;
use crate::store::{Obstacle, Store, changed};
use crate::{Error, Result, SqlState};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Also where a file stands in the place of one of the path's folders.
    Missing,
    Exists,
    Barred(Obstacle),
    /// The file is no longer the one that was listed.
    Changed,
    /// The connection failed. The operation may have been carried out, and another attempt may succeed.
    Broken(String),
    /// With its cause.
    Failed(SqlState, String),
    /// Complete as it is.
    Local(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}

impl Fault {
    pub fn unless_missing<T>(outcome: Result<T, Self>) -> Result<Option<T>, Self> {
        match outcome {
            Err(Self::Missing) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// The attempts at one operation.
pub struct Tries<'a> {
    tree: &'a Tree,
    /// Completes "could not …".
    action: &'static str,
    key: &'a str,
    attempts: u32,
    backoff: Backoff,
}

impl<'a> Tries<'a> {
    pub fn new(tree: &'a Tree, action: &'static str, key: &'a str) -> Self {
        Self {
            tree,
            action,
            key,
            attempts: 0,
            backoff: Backoff::default(),
        }
    }

    /// Until it succeeds or may not be repeated.
    pub async fn run<T, F: Future<Output = Result<T, Fault>>>(
        mut self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        loop {
            match self.count(attempt()).await {
                Ok(value) => return Ok(value),
                Err(fault) => self.recover(fault).await?,
            }
        }
    }

    pub async fn count<T>(
        &mut self,
        attempt: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        self.attempts += 1;
        self.tree.account.count_request();
        attempt.await.inspect(|_| self.tree.account.outage().end())
    }

    /// Returns when the operation should be tried again.
    pub async fn recover(&mut self, fault: Fault) -> Result<()> {
        let account = &self.tree.account;
        let pause = match fault {
            Fault::Broken(_) => (self.backoff).pause(
                Instant::now(),
                account.server().max_retries,
                account.outage(),
                None,
            ),
            _ => None,
        };
        tokio::time::sleep(pause.ok_or_else(|| self.report(fault))?).await;
        account.count_retry();
        Ok(())
    }

    /// Gives a transfer that has moved on its retries back.
    pub fn note_progress(&mut self) {
        self.backoff = Backoff::default();
    }

    fn report(&self, fault: Fault) -> Error {
        let url = self.tree.url(self.key);
        let error = |sqlstate, cause: &str| {
            Error::new(
                sqlstate,
                format!("could not {} \"{url}\": {cause}", self.action),
            )
        };
        match fault {
            Fault::Missing => error(SqlState::UNDEFINED_FILE, "no such file or folder"),
            Fault::Exists => error(SqlState::DUPLICATE_FILE, "the name is taken"),
            Fault::Barred(obstacle) => obstacle.report(self.action, &url),
            Fault::Changed => changed(&url),
            Fault::Broken(cause) if self.attempts > 1 => {
                error(SqlState::CONNECTION_FAILURE, &cause)
                    .with_detail(format!("The request was tried {} times.", self.attempts))
            }
            Fault::Broken(cause) => error(SqlState::CONNECTION_FAILURE, &cause),
            Fault::Failed(sqlstate, cause) => error(sqlstate, &cause),
            Fault::Local(error) => error,
        }
    }
}
