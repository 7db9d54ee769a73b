//! Stores rows many at a time, and finds violations before it does.

use std::ops::Range;

use super::walk::{Intent, RowWriter, is_wanted};
use crate::fdw::load::request::Request;
use crate::fdw::load::score::{Shared, start_again};
use crate::fdw::load::target::Target;
use crate::pg::exec::row::Row;
use crate::pg::heap::{Stored, Updated, Witness, Writer};

use crate::pg::runtime::violation::Violation;

pub struct Bulk<'a> {
    writer: Writer,
    target: &'a Target,
    request: &'a Request,
    updates: bool,
    score: Scorer,
}

struct Scorer(Shared);

impl Witness for Scorer {
    #[inline]
    fn inserted(&mut self, serial: u64) {
        self.0.borrow_mut().wrote(serial, 1, 0);
    }

    fn refused(&mut self, serial: u64, violation: Violation) -> Option<Range<u64>> {
        self.0.borrow_mut().violation(serial, violation, None)
    }

    fn give_up(&mut self) -> ! {
        start_again(&mut self.0.borrow_mut())
    }
}

impl<'a> Bulk<'a> {
    pub fn open(target: &'a Target, request: &'a Request, score: &Shared) -> Self {
        let update = (target.matching.as_ref())
            .and_then(|matching| Some((matching.update.as_ref()?, &matching.assignment)));
        let blame = score.borrow().blame.clone();
        Self {
            writer: Writer::open(target.insert.as_ref(), update, target.manner.clone(), blame),
            target,
            request,
            updates: update.is_some(),
            score: Scorer(score.clone()),
        }
    }

    /// For a row that has no match and no rival.
    #[inline]
    pub fn insert(&mut self, serial: u64, row: &Row) {
        if let Err(violation) = self.writer.insert(serial, row, &mut self.score) {
            self.score.refused(serial, violation);
        }
    }

    pub fn finish(mut self) {
        self.writer.finish(&mut self.score);
    }

    /// False if all of them have gone meanwhile.
    fn update(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
        is_real: bool,
    ) -> Result<bool, Violation> {
        let mut is_found = false;
        for &stored in matches {
            let updated = self
                .writer
                .update(serial, stored, row, is_real, &mut self.score)?;
            if is_real && updated == Updated::Written {
                self.score.0.borrow_mut().wrote(serial, 0, 1);
            }
            is_found |= updated != Updated::Gone;
        }
        Ok(is_found)
    }
}

impl RowWriter for Bulk<'_> {
    fn can_judge(&self) -> bool {
        true
    }

    #[inline]
    fn write(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
        intent: Intent,
    ) -> Result<(), Violation> {
        if !is_wanted(
            serial,
            row,
            matches,
            self.target,
            self.request,
            &self.score.0,
        )? {
            return Ok(());
        }
        let is_real = intent != Intent::Judge;
        if !matches.is_empty() {
            // A row updates all its matches or none.
            if self.updates && is_real && matches.len() > 1 {
                self.update(serial, row, matches, false)?;
            }
            if !self.updates
                || self.update(serial, row, matches, is_real)?
                || !self.request.mode.inserts()
            {
                return Ok(());
            }
        }
        match intent {
            Intent::Write => self.writer.insert(serial, row, &mut self.score),
            _ => self
                .writer
                .insert_checked(serial, row, is_real, &mut self.score),
        }
    }

    fn withdraw(&mut self, serials: Range<u64>) {
        self.writer.withdraw(serials);
    }

    fn pause(&mut self) {
        self.writer.pause(&mut self.score);
    }
}
