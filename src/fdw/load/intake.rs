//! The good rows of a load's objects, numbered. It tells the score of all the rest.

use std::ops::Range;

use super::score::Shared;
use super::stage::{Stage, StageReader};
use crate::fdw::read::{Decoder, Step, Turn};
use crate::fdw::scan::Supply;
use crate::pg::exec::plan::Field;
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::heap::Blame;

pub struct Intake {
    pub decoder: Decoder,
    /// The score's numbers for the decoder's objects.
    objects: Range<usize>,
    score: Shared,
    blame: Blame,
    /// Of the first row of the current batch.
    serial: u64,
    has_ended: bool,
}

impl Intake {
    pub fn new(decoder: Decoder, objects: Range<usize>, score: &Shared) -> Self {
        Self {
            decoder,
            objects,
            score: score.clone(),
            blame: score.borrow().blame.clone(),
            serial: 0,
            has_ended: false,
        }
    }

    /// Reads all of it now, for a plan that may start again.
    pub fn staged(mut self, fields: &[Field]) -> Staged {
        let (mut stage, mut buffer) = (Stage::new(fields), RowBuffer::new(fields.len()));
        while let Some(serial) = self.next(&mut buffer.row()) {
            stage.push(serial, &buffer.row(), &self.score);
        }
        Staged {
            reader: stage.reader(&self.objects),
            stage,
            score: self.score,
        }
    }

    fn object(&self) -> usize {
        self.objects.start + self.decoder.object_number().expect("an object was started")
    }

    #[inline(never)]
    fn take(&mut self, turn: Turn) {
        if let Turn::End = turn {
            self.has_ended = true;
            self.decoder.close();
            let mut score = self.score.borrow_mut();
            return self
                .decoder
                .warnings()
                .iter()
                .for_each(|warning| score.notice(self.objects.clone(), warning));
        }
        let (object, mut score) = (self.object(), self.score.borrow_mut());
        match turn {
            Turn::ObjectStart => score.start_object(object),
            Turn::MemberStart(name) => score.start_member(object, &name),
            Turn::Batch(rows, origin) => self.serial = score.start_batch(object, rows, origin),
            Turn::Notice(notice) => score.notice(object..object + 1, &notice),
            Turn::Header(header) => score.note_header(object, header),
            Turn::ObjectDone(rows) => score.objects[object].rows = Some(rows),
            Turn::Failed(error) => score.bad_object(object, error),
            Turn::MemberDone | Turn::End => {}
        }
        let has_failed = score.objects[object].counts.has_failed;
        drop(score);
        if has_failed {
            self.decoder.abandon_object();
        }
    }
}

impl Supply for Intake {
    #[inline]
    fn next(&mut self, row: &mut Row) -> Option<u64> {
        self.blame.set(None);
        while !self.has_ended {
            let step = self.decoder.next(row);
            let serial = self.serial + self.decoder.row_in_batch() as u64;
            match step {
                Step::Row => {
                    self.blame.set(Some(serial));
                    return Some(serial);
                }
                Step::Bad(bad) => {
                    self.score
                        .borrow_mut()
                        .bad_row(serial, &self.decoder.place(), &bad)
                }
                Step::Other(turn) => self.take(*turn),
            }
        }
        None
    }

    fn restart(&mut self) {
        unreachable!("only a join starts a scan again");
    }
}

pub struct Staged {
    stage: Stage,
    reader: StageReader,
    score: Shared,
}

impl Supply for Staged {
    fn next(&mut self, row: &mut Row) -> Option<u64> {
        let (_, serial) = self.reader.next(&self.stage, &self.score)?;
        let own = self.reader.buffer.row();
        row.values.copy_from_slice(own.values);
        row.nulls.copy_from_slice(own.nulls);
        Some(serial)
    }

    fn restart(&mut self) {
        self.reader.cursor.seek(self.reader.start);
    }
}
