//! Work that may have to be taken back, in as few lasting subtransactions as will do.
//!
//! Every snapshot in the cluster gets slower once a transaction has kept more than 64. One that is
//! rolled back does not count. So beyond a few, work is tried, rolled back, and then done for real.

use std::cell::Cell;

use crate::fdw::load::score::Shared;
use crate::pg::runtime::error::Failure;
use crate::pg::runtime::transaction;

/// The rest is left to the caller.
const MOST_KEPT: usize = 40;
/// Work that has succeeded once gives way to work that would have to be done twice.
const MOST_KEPT_FOR_REDOING: usize = 12;

pub struct Trials {
    kept: Cell<usize>,
    /// For a call in which work has failed the second time, when it could not be taken back.
    keeps_all: bool,
}

impl Trials {
    pub fn new(keeps_all: bool) -> Self {
        Self {
            kept: Cell::new(0),
            keeps_all,
        }
    }

    /// After a failure, the target and the score are as they were.
    pub fn run(&self, score: &Shared, mut work: impl FnMut()) -> Result<(), Failure> {
        let keeps = self.keeps_all || self.kept.get() < MOST_KEPT;
        self.in_subtransaction(keeps, score, &mut work)?;
        if !keeps {
            work();
        }
        Ok(())
    }

    /// Like [`Self::run`], for work that has just succeeded.
    pub fn redo(&self, score: &Shared, mut work: impl FnMut()) -> Result<(), Failure> {
        if self.keeps_all || self.kept.get() < MOST_KEPT_FOR_REDOING {
            return self.in_subtransaction(true, score, &mut work);
        }
        work();
        Ok(())
    }

    fn in_subtransaction(
        &self,
        keeps: bool,
        score: &Shared,
        work: &mut impl FnMut(),
    ) -> Result<(), Failure> {
        let (mark, kept) = (score.borrow_mut().begin_trial(), self.kept.get());
        let outcome = if keeps {
            transaction::attempt(work)
        } else {
            transaction::probe(work)
        };
        let is_kept = keeps && outcome.is_ok();
        score.borrow_mut().end_trial(mark, is_kept);
        self.kept
            .set(if is_kept { self.kept.get() + 1 } else { kept });
        outcome
    }
}
