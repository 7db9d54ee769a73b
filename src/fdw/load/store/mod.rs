//! Gets a source's rows into the target.
//!
//! ```text
//! rows ─┬──────────────────────────────────────────────────► bulk, or piped
//!       └─► stage ─► groups of objects ─► agenda ─► walk ──► bulk, or rowwise
//! ```

mod agenda;
mod bulk;
mod piped;
mod rowwise;
mod trials;
mod walk;

use std::ops::Range;

use bucket_engine::SqlState;

use self::agenda::{Agenda, Rivalry};
use self::bulk::Bulk;
use self::rowwise::Rowwise;
use self::trials::Trials;
use self::walk::Walk;
use super::later_keys::LaterKeys;
use super::request::Request;
use super::score::{EXCLUSION, FOREIGN_KEY, Halt, Shared, UNIQUE, start_again};
use super::source::Rows;
use super::stage::Stage;
use super::target::{Target, Way};
use crate::pg::exec::plan::scratch;

/// After so many objects that storing has shown to be bad, it goes on in smaller groups.
const WHOLE_RETRIES: usize = 2;

/// How a call goes about it. If one way fails where the next would not, the call starts again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Usual,
    Rowwise,
    /// And every write can be taken back, however many subtransactions that keeps.
    Utmost,
}

pub struct Store<'a> {
    target: &'a Target,
    request: &'a Request,
    score: &'a Shared,
    way: Way,
    rivalry: Rivalry,
    /// The violations by which superseding rows could show.
    doubted: &'static [SqlState],
    trials: Trials,
}

impl<'a> Store<'a> {
    pub fn new(target: &'a Target, request: &'a Request, score: &'a Shared, care: Care) -> Self {
        // A foreign table may make an object of each statement's rows.
        let way = if care == Care::Usual || target.traits.has_foreign_table {
            target.way
        } else {
            Way::Rowwise
        };
        let has_other_keys = target
            .matching
            .as_ref()
            .is_some_and(|matching| matching.has_other_keys);
        let doubted: &[_] = match target.traits.refers_to_itself {
            true => &[UNIQUE, EXCLUSION, FOREIGN_KEY],
            false if has_other_keys => &[UNIQUE, EXCLUSION],
            false => &[],
        };
        // Superseded rows are to fire no triggers, so with triggers that is tried first.
        let rivalry = match target.traits.has_users_triggers {
            has_triggers if !doubted.is_empty() && (care != Care::Usual || !has_triggers) => {
                Rivalry::InTurn
            }
            true if way == Way::Rowwise => Rivalry::ByRank,
            _ => Rivalry::ByLine,
        };
        Self {
            rivalry,
            doubted,
            target,
            request,
            score,
            way,
            trials: Trials::new(care == Care::Utmost),
        }
    }

    /// `read` gives the rows of these objects.
    pub fn store<'b>(&self, objects: Range<usize>, read: impl FnOnce() -> Rows<'b>) {
        let is_watched =
            self.way == Way::Bulk && self.request.rejects && self.target.traits.has_users_triggers;
        let writes = || is_watched.then(|| self.target.writes_to_parents());
        let before = writes();
        self.read_and_store(objects, read);
        // An earlier row's trigger may have made the parent, had it fired in time.
        if self.score.borrow().has_orphans && (before == Some(None) || writes() != before) {
            start_again(&mut self.score.borrow_mut());
        }
    }

    fn read_and_store<'b>(&self, objects: Range<usize>, read: impl FnOnce() -> Rows<'b>) {
        let (request, score) = (self.request, self.score);
        let streams = !(request.skips || request.mode.matches() || self.way == Way::Rowwise);
        (
            score.borrow_mut().may_withdraw,
            score.borrow_mut().is_streaming,
        ) = (true, streams);
        let mut rows = read();
        if streams {
            self.replace(objects);
            if self.way == Way::Piped {
                piped::store(self.target, score, |take| rows.next(take));
            } else {
                let mut bulk = Bulk::open(self.target, request, score);
                while rows.next(|serial, row| bulk.insert(serial, row)) {}
                bulk.finish();
            }
            return rows.finish();
        }
        let mut stage = Stage::new(&self.target.fields);
        while rows.next(|serial, row| stage.push(serial, row, score)) {}
        rows.finish();
        if score.borrow().may_fail_late(objects.clone()) {
            self.store_in_groups(&stage, objects.clone());
        } else {
            self.store_staged(&stage, objects.clone(), None);
        }
        let last = objects
            .rev()
            .find(|&object| !score.borrow().objects[object].counts.has_failed);
        if let Some((last, matching)) = last
            .zip(self.target.matching.as_ref())
            .filter(|_| request.minds_overtaking())
        {
            LaterKeys::note(last, &stage, matching, score);
        }
    }

    fn agenda(&self, stage: &Stage, objects: &Range<usize>) -> Agenda {
        let Some(matching) = &self.target.matching else {
            return Agenda::default();
        };
        let rows = (stage, stage.reader(objects));
        Agenda::new(
            self.target,
            matching,
            self.request.mode,
            self.rivalry,
            rows,
            self.score,
        )
    }

    /// Takes back the group in which an object has passed the limit, and goes on without that one.
    fn store_in_groups(&self, stage: &Stage, objects: Range<usize>) {
        let has_failed = |object: usize| self.score.borrow().objects[object].counts.has_failed;
        // Unless rivals are superseded, no object's fate changes another's items.
        let whole = scratch(|| self.agenda(stage, &objects));
        let is_lasting = !whole.has_rivals || self.rivalry == Rivalry::InTurn;
        let (mut next, mut size, mut failures) = (objects.start, objects.len(), 0);
        while let Some(start) = (next..objects.end).find(|&object| !has_failed(object)) {
            let group = start..objects.end.min(start + size);
            let agenda = Some(&whole).filter(|_| is_lasting || failures == 0);
            let Err(failure) = self.trials.run(self.score, || {
                self.store_staged(stage, group.clone(), agenda)
            }) else {
                (next, size) = (group.end, 2 * size);
                continue;
            };
            let mut score = self.score.borrow_mut();
            let Some(Halt::Object(object, error, rejected)) =
                score.halt.take_if(|halt| matches!(halt, Halt::Object(..)))
            else {
                drop(score);
                failure.resume();
            };
            score.counts(object).rejected = rejected;
            score.set_aside(object, error);
            (next, failures) = (start, failures + 1);
            if failures > WHOLE_RETRIES {
                size = (object - start).max(1);
            }
        }
    }

    fn store_staged(&self, stage: &Stage, objects: Range<usize>, agenda: Option<&Agenda>) {
        let Self {
            target,
            request,
            score,
            ..
        } = *self;
        if objects
            .clone()
            .all(|object| score.borrow().objects[object].counts.has_failed)
        {
            return;
        }
        scratch(|| {
            self.replace(objects.clone());
            if self.way == Way::Piped {
                let mut reader = stage.reader(&objects);
                return piped::store(target, score, |take| {
                    reader
                        .next(stage, score)
                        .map(|(_, serial)| take(serial, &reader.buffer.row()))
                        .is_some()
                });
            }
            let own = agenda.is_none().then(|| self.agenda(stage, &objects));
            let agenda = agenda.or(own.as_ref()).expect("there is one or the other");
            let is_in_turn = agenda.has_rivals && self.rivalry == Rivalry::InTurn;
            score.borrow_mut().doubted = if agenda.has_rivals && !is_in_turn {
                self.doubted
            } else {
                &[]
            };
            // Without an object's rows, others would have been the best of their keys.
            score.borrow_mut().may_withdraw = !agenda.has_rivals;
            let mut walk = Walk::new(stage, agenda, &objects, score);
            if self.way == Way::Rowwise || is_in_turn {
                return Rowwise::new(target, request, score, &self.trials).store(&mut walk);
            }
            let mut bulk = Bulk::open(target, request, score);
            while walk.step(&mut bulk) {}
            bulk.finish();
        });
    }

    fn replace(&self, objects: Range<usize>) {
        if let Some(replacing) = self
            .target
            .replacing
            .as_ref()
            .filter(|_| self.request.replaces())
        {
            replacing.delete(objects, self.score);
        }
    }
}
