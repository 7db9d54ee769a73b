//! The exports of the current transaction: published as it commits, and discarded otherwise.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bucket_engine::definition::WriteMode;
use bucket_engine::export::discard::{self, Leftovers};
use bucket_engine::export::{Outbox, Overwrite, commit};
use bucket_engine::store::Account;
use bucket_engine::{Error, Notice};

use crate::fdw::catalog::Grant;
use crate::pg::runtime::commit::{
    Participant, StatementTimer, Subtransaction, {self as transaction},
};
use crate::pg::runtime::error::{notify, raise, rewriting};
use crate::pg::runtime::wait::{block_on, block_on_for};

/// An abort waits this long for the store, so that a cancel takes effect within a second. What is
/// left goes on behind the session's back.
const ABORT_WAIT: Duration = Duration::from_millis(700);
/// Nothing goes on after the process, so it waits longer.
const EXIT_WAIT: Duration = Duration::from_secs(5);

/// Older objects that stay are read beside the new, so past `statement_timeout` their deletion ends
/// only when the store has not answered for this long.
const OVERDUE_SILENCE: Duration = Duration::from_secs(2);

struct Enlisted {
    began_in: Subtransaction,
    outbox: Arc<Outbox>,
    grant: Grant,
    account: Account,
}

struct Exports {
    /// In the order in which they began, so that a subtransaction's are the last.
    statements: Vec<Enlisted>,
    overwrites: Vec<Overwrite>,
    /// When the statement that commits times out.
    deadline: Option<Instant>,
}

/// Never held while PostgreSQL runs: a FATAL error calls back from anywhere.
fn exports() -> MutexGuard<'static, Exports> {
    static EXPORTS: Mutex<Exports> = Mutex::new(Exports {
        statements: Vec::new(),
        overwrites: Vec::new(),
        deadline: None,
    });
    EXPORTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn enlist(outbox: Arc<Outbox>, grant: Grant, account: Account) {
    transaction::take_part::<Exports>();
    let began_in = transaction::current_subtransaction();
    exports().statements.push(Enlisted {
        began_in,
        outbox,
        grant,
        account,
    });
}

pub fn latest_first() -> impl Iterator<Item = Arc<Outbox>> {
    let count = exports().statements.len();
    (0..count)
        .rev()
        .map(|index| exports().statements[index].outbox.clone())
}

fn take_from(first: Subtransaction) -> Vec<Arc<Outbox>> {
    let mut exports = exports();
    exports.overwrites.clear();
    std::iter::from_fn(|| exports.statements.pop_if(|last| last.began_in >= first))
        .map(|statement| statement.outbox)
        .collect()
}

/// Temporary keys may have been renewed during the transaction, and others withdrawn.
fn renew_credentials() {
    let mut stores = HashMap::<_, Vec<_>>::new();
    for Enlisted { grant, account, .. } in &exports().statements {
        stores
            .entry(grant.clone())
            .or_default()
            .push(account.clone());
    }
    transaction::refresh_catalogs();
    stores
        .iter()
        .for_each(|(grant, stores)| grant.renew(stores));
}

/// Takes back what this subtransaction and later ones have staged, waiting only a moment.
fn abandon(from: Subtransaction) -> Option<Leftovers> {
    let outboxes = take_from(from);
    if !outboxes.is_empty() {
        block_on_for(ABORT_WAIT, discard::discard_unattended(&outboxes));
    }
    Leftovers::of(&outboxes)
}

/// After any error, a cancel too, it says what may be left in the store.
fn publish(outboxes: &[Arc<Outbox>]) -> commit::Published {
    let attempt = || {
        block_on(commit::publish(outboxes.to_vec())).map_err(|error| {
            let _ = block_on(discard::discard(outboxes));
            take_from(0);
            (error, Leftovers::of(outboxes))
        })
    };
    let explain = |error, leftovers: Option<Leftovers>| match leftovers {
        Some(leftovers) => leftovers.add_to(error),
        None => error,
    };
    rewriting(attempt, |interrupt| explain(interrupt, abandon(0)))
        .unwrap_or_else(|(error, leftovers)| raise(explain(error, leftovers)))
}

impl Participant for Exports {
    fn before_commit() {
        let mut outboxes: Vec<_> = latest_first().collect();
        if outboxes.is_empty() {
            return;
        }
        outboxes.reverse();
        let timer = StatementTimer::resume();
        for (key, exclusive) in commit::locks(&outboxes) {
            transaction::lock(key, exclusive);
        }
        renew_credentials();
        transaction::check_serializable();
        if outboxes
            .iter()
            .any(|outbox| outbox.destination().options.mode == WriteMode::Overwrite)
        {
            transaction::force_durable();
        }
        let published = publish(&outboxes);
        exports().deadline = timer.deadline;
        drop(timer);
        published.notices.iter().for_each(notify);
        exports().overwrites = published.overwrites;
    }

    fn before_prepare() {
        if latest_first().next().is_some() {
            raise(
                Error::unsupported(
                    "cannot PREPARE a transaction that has written to a bucket_fdw table",
                )
                .with_detail("Its objects can only be published by the session that wrote them."),
            );
        }
    }

    fn after_commit() {
        let overwrites = std::mem::take(&mut exports().overwrites);
        take_from(0);
        let deadline = exports().deadline;
        for overwrite in overwrites {
            let mut last_answer = (0, Instant::now());
            let is_overdue = || {
                if overwrite.progress() > last_answer.0 {
                    last_answer = (overwrite.progress(), Instant::now());
                }
                deadline.is_some_and(|end| end < Instant::now())
                    && last_answer.1.elapsed() > OVERDUE_SILENCE
            };
            let failures = transaction::block_on_until_canceled(overwrite.delete(), is_overdue);
            notify_safely(overwrite.report(failures));
        }
    }

    fn abort(from: Subtransaction) {
        if let Some(leftovers) = abandon(from) {
            notify_safely(leftovers.into_warning());
        }
    }

    fn before_exit() {
        block_on_for(EXIT_WAIT, discard::all_discarded());
    }
}

/// In ASCII, where failing to convert a key for the client would be an error that cannot be raised.
fn notify_safely(mut notice: Notice) {
    let ascii = |c: char| {
        if c.is_ascii() {
            c.to_string()
        } else {
            c.escape_unicode().to_string()
        }
    };
    for text in [&mut notice.message].into_iter().chain(&mut notice.detail) {
        *text = text.chars().map(ascii).collect();
    }
    notify(&notice);
}
