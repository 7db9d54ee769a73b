//! Runs a log's reader on the helper threads, a few files at a time.

use std::collections::VecDeque;

use async_trait::async_trait;

use super::fetch::Fetching;
use super::{Context, Log, Objects};
use crate::definition::{Shard, TableDefinition};
use crate::files::{FileSet, Files, Narrowing, is_in_shard};
use crate::store::source::Lease;
use crate::store::{Account, Object};
use crate::{Result, pool};

const OBJECTS_PER_JOB: usize = 128;

impl Context {
    fn new(
        account: &Account,
        table: &TableDefinition,
        narrowing: Narrowing,
        lease: &Lease,
    ) -> Self {
        Self {
            account: account.clone(),
            table: table.clone(),
            tests: narrowing.rows,
            pins: narrowing.pins,
            fetching: Fetching::new(lease.watch()),
        }
    }
}

/// Dropping the future stops the thread.
pub async fn ask<T: Send + 'static>(
    account: &Account,
    table: &TableDefinition,
    question: impl FnOnce(&Context) -> Result<T> + Send + 'static,
) -> Result<T> {
    let lease = Lease::default();
    let context = Context::new(account, table, Narrowing::default(), &lease);
    pool::run(move || question(&context)).await
}

impl Log {
    /// Roughly.
    pub async fn count_rows(&self, account: &Account, table: &TableDefinition) -> Result<u64> {
        let shards = table.selection.shard.map_or(1, |shard| shard.count);
        Ok(ask(account, table, self.rows).await? / u64::from(shards))
    }
}

pub fn files(
    log: &Log,
    account: &Account,
    table: &TableDefinition,
    narrowing: Narrowing,
) -> Result<Files> {
    let lease = Lease::default();
    let (context, open) = (Context::new(account, table, narrowing, &lease), log.files);
    Ok(Files::new(Box::new(Logged {
        rest: Some(Box::new(move || open(&context))),
        found: VecDeque::new(),
        shard: table.selection.shard,
        _lease: lease,
    })))
}

struct Logged {
    rest: Option<Box<dyn FnOnce() -> Result<Objects> + Send>>,
    found: VecDeque<Object>,
    shard: Option<Shard>,
    _lease: Lease,
}

#[async_trait(?Send)]
impl FileSet for Logged {
    async fn next(&mut self) -> Result<Option<Object>> {
        while self.found.is_empty()
            && let Some(rest) = self.rest.take()
        {
            let step = move || {
                let mut rest = rest()?;
                let found: Result<VecDeque<_>> = rest.by_ref().take(OBJECTS_PER_JOB).collect();
                Ok((found?, rest))
            };
            let (found, rest) = pool::run(step).await?;
            if found.len() == OBJECTS_PER_JOB {
                self.rest = Some(Box::new(|| Ok(rest)));
            }
            let is_own = |it: &Object| {
                (self.shard).is_none_or(|shard| is_in_shard(shard, it.bucket.name(), &it.key))
            };
            self.found = found.into_iter().filter(is_own).collect();
        }
        Ok(self.found.pop_front())
    }
}
