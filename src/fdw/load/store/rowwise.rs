//! Gives each row a statement of its own: where triggers or policies decide what becomes of it, or
//! another transaction has got in the way of storing in bulk.
//!
//! A violation is then an error. The rows since the last trial began are rolled back with it, and
//! written again without it.

use bucket_engine::{Error, SqlState};

use super::trials::Trials;
use super::walk::{Intent, RowWriter, Walk, is_wanted};
use crate::fdw::load::matching::Matching;
use crate::fdw::load::request::Request;
use crate::fdw::load::score::Shared;
use crate::fdw::load::target::Target;
use crate::pg::exec::plan::Statement;
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::heap::{Command, Stored};
use crate::pg::runtime::error::{Failure, raise};
use crate::pg::runtime::transaction;
use crate::pg::runtime::violation::Violation;

/// The steps of the first trial. Each that succeeds doubles it.
const FIRST_STEPS: usize = 1000;

pub struct Rowwise<'a> {
    target: &'a Target,
    request: &'a Request,
    score: &'a Shared,
    trials: &'a Trials,
    buffer: RowBuffer,
    /// Set while a step that has failed is done again, each of its writes in a trial of its own.
    is_isolating: bool,
    /// Set for a row whose match may be an earlier row of this call.
    is_repeat: bool,
    /// The write that failed then.
    known: Option<(u64, Violation)>,
}

impl<'a> Rowwise<'a> {
    pub fn new(
        target: &'a Target,
        request: &'a Request,
        score: &'a Shared,
        trials: &'a Trials,
    ) -> Self {
        Self {
            target,
            request,
            score,
            trials,
            buffer: RowBuffer::new(target.fields.len() + 2),
            is_isolating: false,
            is_repeat: false,
            known: None,
        }
    }

    pub fn store(&mut self, walk: &mut Walk) {
        let (trials, score) = (self.trials, self.score);
        let (mut start, mut steps, mut has_more) = (walk.position(), FIRST_STEPS, true);
        while has_more {
            let mut done = 0;
            let tried = trials.run(score, || {
                walk.go_to(start);
                done = 0;
                while done < steps && walk.step(self) {
                    done += 1;
                }
            });
            match tried {
                Ok(()) => (has_more, steps) = (done == steps, 2 * steps),
                Err(failure) => {
                    let (serial, violation) = (score.borrow().blame.get(), self.violation(failure));
                    walk.go_to(start);
                    if done > 0 {
                        let redo = || {
                            walk.go_to(start);
                            (0..done).for_each(|_| _ = walk.step(self));
                        };
                        // Another transaction has taken a key that the rollback had freed.
                        if let Err(failure) = trials.redo(score, redo) {
                            self.violation(failure);
                            continue;
                        }
                    }
                    (self.is_isolating, self.known) = (true, serial.zip(Some(violation)));
                    walk.step(self);
                    (self.is_isolating, self.known) = (false, None);
                }
            }
            start = walk.position();
        }
    }

    /// Resumes any other failure.
    fn violation(&self, failure: Failure) -> Violation {
        match self.score.borrow().halt {
            Some(_) => Err(failure),
            None => Violation::of(failure),
        }
        .unwrap_or_else(|failure| failure.resume())
    }

    /// Returns how many rows it has inserted, and updated.
    fn execute(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
    ) -> Result<(u64, u64), Violation> {
        let (target, mut matches) = (self.target, matches.to_vec());
        let is_own_match = self.is_repeat && matches.is_empty();
        let is_stale =
            |matches: &[Stored], before| !matches.iter().all(|stored| stored.is_current(before));
        loop {
            self.score.borrow().blame.set(Some(serial));
            let before = Command::now();
            if let Some(matching) = target
                .matching
                .as_ref()
                .filter(|_| is_own_match || is_stale(&matches, before))
            {
                matches = self.find(matching, row);
            }
            // No later object has overtaken a row that this call has made.
            let is_free = is_own_match && !matches.is_empty() && self.request.mode.updates();
            if !is_free && !is_wanted(serial, row, &matches, target, self.request, self.score)? {
                return Ok((0, 0));
            }
            if matches.is_empty() {
                return Ok((
                    self.run(target.insert.as_ref(), row, &[None], Statement::execute),
                    0,
                ));
            }
            let update = target
                .matching
                .as_ref()
                .and_then(|matching| matching.update.as_ref());
            let updated = self.run(
                update,
                row,
                &Vec::from_iter(matches.iter().map(Some)),
                Statement::execute,
            );
            // Unless another transaction has moved the row from under the statement.
            if updated > 0 || transaction::keeps_snapshot() || !is_stale(&matches, before) {
                return Ok((0, updated));
            }
        }
    }

    fn find(&mut self, matching: &Matching, row: &Row) -> Vec<Stored> {
        let mut matches = Vec::new();
        self.run(Some(&matching.find), row, &[None], |find| {
            find.query(|found| matches.push(Stored::in_row(found, 0)))
        });
        matches
    }

    /// Gives the statement the row once for each place.
    fn run<T: Default>(
        &mut self,
        statement: Option<&Statement>,
        row: &Row,
        places: &[Option<&Stored>],
        run: impl FnOnce(&Statement) -> T,
    ) -> T {
        let Some(statement) = statement else {
            return T::default();
        };
        let width = self.target.fields.len();
        self.target.given.with(|given| {
            let mut own = self.buffer.starting_with(row, width);
            for place in places {
                let values = place.map(Stored::values);
                (0..2).for_each(|column| {
                    own.set(width + column, values.map(|values| values[column]))
                });
                given.push(&own);
            }
            run(statement)
        })
    }

    fn commit(&mut self, serial: u64, row: &Row, matches: &[Stored]) -> Result<(), Violation> {
        let (loaded, updated) = self.execute(serial, row, matches)?;
        self.score.borrow_mut().wrote(serial, loaded, updated);
        Ok(())
    }

    fn commit_alone(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
    ) -> Result<(), Violation> {
        let (trials, score, mut outcome) = (self.trials, self.score, Ok(()));
        let violation = match self.known.take_if(|(known, _)| *known == serial) {
            Some((_, violation)) => violation,
            None => match trials.run(score, || outcome = self.commit(serial, row, matches)) {
                Ok(()) => return outcome,
                Err(failure) => self.violation(failure),
            },
        };
        let matching = self
            .target
            .matching
            .as_ref()
            .filter(|matching| matching.has_index && matches.is_empty());
        let Some(matching) = matching.filter(|_| violation.to_error().sqlstate.0 == *b"23505")
        else {
            return Err(violation);
        };
        // The key may have come since the matches were looked for.
        let found = self.find(matching, row);
        if !found.is_empty() {
            return self.commit_alone(serial, row, &found);
        }
        if transaction::keeps_snapshot()
            && self.run(
                Some(&matching.find),
                row,
                &[None],
                Statement::finds_committed,
            )
        {
            raise(Error::new(
                SqlState::SERIALIZATION_FAILURE,
                "could not serialize access due to concurrent update",
            ));
        }
        Err(violation)
    }
}

impl RowWriter for Rowwise<'_> {
    fn can_judge(&self) -> bool {
        can_judge(self.target)
    }

    fn write(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
        intent: Intent,
    ) -> Result<(), Violation> {
        self.is_repeat = intent == Intent::WriteInTurn;
        match intent {
            Intent::Judge => match transaction::probe(|| self.execute(serial, row, matches)) {
                Ok(outcome) => outcome.map(|_| ()),
                Err(failure) => Err(self.violation(failure)),
            },
            _ if self.is_isolating => self.commit_alone(serial, row, matches),
            _ => self.commit(serial, row, matches),
        }
    }
}

/// A statement that is rolled back has still fired its triggers.
pub fn can_judge(target: &Target) -> bool {
    !target.traits.has_users_triggers
}
