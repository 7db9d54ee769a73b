//! Goes through staged rows, and of several with one key writes only the best that is valid.

use std::ops::Range;

use super::agenda::{Agenda, Item};
use crate::fdw::load::request::{Mode, Request};
use crate::fdw::load::score::{Score, Shared, overtaken};
use crate::fdw::load::stage::{Stage, StageReader};
use crate::fdw::load::target::Target;
use crate::fdw::spool::Cursor;
use crate::pg::exec::row::Row;
use crate::pg::heap::Stored;
use crate::pg::runtime::violation::Violation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// A violation may come to light later.
    Write,
    /// A violation must be known at once, as another row would then take this one's place.
    WriteIfValid,
    /// Its key comes more than once, so an earlier row may have made its match.
    WriteInTurn,
    /// The row is superseded. It writes nothing and fires no trigger, but may be a bad row.
    Judge,
}

/// One of the ways in which a row gets into the target.
pub trait RowWriter {
    /// Whether it can do [`Intent::Judge`]: a trigger might have mended the row.
    fn can_judge(&self) -> bool;

    /// Inserts the row if it has no match, and else updates those, as far as the mode does either.
    fn write(
        &mut self,
        serial: u64,
        row: &Row,
        matches: &[Stored],
        intent: Intent,
    ) -> Result<(), Violation>;

    /// Leaves out the rows that it has been given, but has not written yet.
    fn withdraw(&mut self, _serials: Range<u64>) {}

    /// The next row is another object's.
    fn pause(&mut self) {}
}

/// Whether a row with these matches is to be written.
pub fn is_wanted(
    serial: u64,
    row: &Row,
    matches: &[Stored],
    target: &Target,
    request: &Request,
    score: &Shared,
) -> Result<bool, Violation> {
    match (matches, request.mode) {
        ([], mode) => Ok(mode.inserts()),
        (_, Mode::Ignore) => Ok(false),
        _ if request.minds_overtaking() => {
            refuse_overtaken(serial, row, target, &mut score.borrow_mut()).map(|()| true)
        }
        _ => Ok(true),
    }
}

fn refuse_overtaken(
    serial: u64,
    row: &Row,
    target: &Target,
    score: &mut Score,
) -> Result<(), Violation> {
    let tally = score.tally_of(serial);
    if tally.is_overtaken {
        return Err(overtaken("a later object"));
    }
    let Some(matching) = target
        .matching
        .as_ref()
        .filter(|_| tally.later_keys.is_some())
    else {
        return Ok(());
    };
    let line = score.position(serial);
    match &score.tally_of(serial).later_keys {
        Some(keys) if keys.has(row, line, matching) => Err(overtaken("a later line")),
        _ => Ok(()),
    }
}

pub struct Walk<'a> {
    stage: &'a Stage,
    agenda: &'a Agenda,
    score: &'a Shared,
    rows: StageReader,
    rivals: StageReader,
    items: Cursor,
    /// The item that comes next, and its own offset.
    ahead: (u64, Option<(u64, Item)>),
    matches: Vec<Stored>,
    object: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    row: u64,
    item: u64,
}

impl<'a> Walk<'a> {
    pub fn new(
        stage: &'a Stage,
        agenda: &'a Agenda,
        objects: &Range<usize>,
        score: &'a Shared,
    ) -> Self {
        let (rows, rivals) = (stage.reader(objects), stage.reader(objects));
        let mut walk = Self {
            stage,
            agenda,
            score,
            rows,
            rivals,
            items: Cursor::default(),
            ahead: (0, None),
            matches: Vec::new(),
            object: objects.start,
        };
        walk.items.seek(agenda.offset_before(walk.rows.start));
        walk.advance();
        walk
    }

    pub fn position(&self) -> Position {
        Position {
            row: self.rows.cursor.offset(),
            item: self.ahead.0,
        }
    }

    pub fn go_to(&mut self, position: Position) {
        self.rows.cursor.seek(position.row);
        self.items.seek(position.item);
        self.advance();
    }

    /// Deals with one row, or one key's rivals. False at the end.
    #[inline]
    pub fn step(&mut self, writer: &mut impl RowWriter) -> bool {
        let Some((offset, serial)) = self.rows.next(self.stage, self.score) else {
            return false;
        };
        let object = self.score.borrow_mut().object_of(serial);
        if std::mem::replace(&mut self.object, object) != object {
            writer.pause();
        }
        self.matches.clear();
        let (mut is_later, mut intent) = (false, Intent::Write);
        while let Some((at, item)) = self.ahead.1.as_ref().filter(|(at, _)| *at <= offset) {
            match item {
                // Its object has failed meanwhile.
                _ if *at < offset => {}
                Item::Later => is_later = true,
                Item::Repeat => intent = Intent::WriteInTurn,
                Item::Match(stored) => self.matches.push(*stored),
                Item::Rival(..) => {
                    self.settle(offset, writer);
                    return true;
                }
            }
            self.advance();
        }
        if !is_later
            && let Err(violation) =
                writer.write(serial, &self.rows.buffer.row(), &self.matches, intent)
        {
            let withdrawn = self.score.borrow_mut().violation(serial, violation, None);
            withdrawn
                .into_iter()
                .for_each(|serials| writer.withdraw(serials));
        }
        true
    }

    /// Judges the rivals as if each were written in its turn, unless a better one had been.
    #[inline(never)]
    fn settle(&mut self, at: u64, writer: &mut impl RowWriter) {
        let (mut best, mut is_written) = (None, false);
        while let Some(&(_, Item::Rival(offset, rank))) =
            self.ahead.1.as_ref().filter(|(own, _)| *own == at)
        {
            self.advance();
            if is_written || best.is_some_and(|(_, best)| best < rank) {
                continue;
            }
            if rank == 1 || !writer.can_judge() {
                is_written = self.try_rival(offset, Intent::WriteIfValid, writer);
            } else if self.try_rival(offset, Intent::Judge, writer) {
                best = Some((offset, rank));
            }
        }
        if let Some((offset, _)) = best.filter(|_| !is_written) {
            self.try_rival(offset, Intent::WriteIfValid, writer);
        }
    }

    fn try_rival(&mut self, offset: u64, intent: Intent, writer: &mut impl RowWriter) -> bool {
        self.rivals.cursor.seek(offset);
        let (_, serial) = self
            .rivals
            .next(self.stage, self.score)
            .expect("a rival is staged");
        let written = writer.write(serial, &self.rivals.buffer.row(), &self.matches, intent);
        written
            .map_err(|violation| self.score.borrow_mut().violation(serial, violation, None))
            .is_ok()
    }

    fn advance(&mut self) {
        self.ahead = (self.items.offset(), self.agenda.next(&mut self.items));
    }
}
