//! What has become of each object and row of a call, and what follows from a bad one.
//!
//! A row goes through a load with a serial number, by which it is counted and found again.

mod bad_rows;
mod records;
mod verdicts;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bucket_engine::definition::{RejectLimit, TableDefinition};
use bucket_engine::error::Severity;
use bucket_engine::format::Origin;
use bucket_engine::{Error, Notice, SqlState};

use self::bad_rows::BadRows;
pub use self::bad_rows::Logs;
use self::records::Records;
pub use self::verdicts::{EXCLUSION, FOREIGN_KEY, UNIQUE, cause, overtaken, start_again};
use super::claim::{Claim, Claims};
use super::later_keys::LaterKeys;
use super::members::Members;
use super::request::Request;
use crate::fdw::read::Said;
use crate::fdw::rejects::Wording;
use crate::fdw::spool::Cursor;
use crate::pg::catalog::relation::Relation;
use crate::pg::heap::Blame;

/// The reading and the storing of rows both keep it.
pub type Shared = Rc<RefCell<Score>>;

pub struct Score {
    wording: Wording,
    /// Looked up beforehand, as nothing may be after an error.
    shows_records: bool,
    limit: Option<RejectLimit>,
    rejects: bool,
    skips: bool,
    updates: bool,
    /// Absent in a replay, whose rows are in the error table already.
    logs: Option<Logs>,
    pub bad_rows: BadRows,
    records: Records,
    said: Said,
    pub blame: Blame,
    /// Why the call is unwinding, if that is its own doing.
    pub halt: Option<Halt>,
    /// Whether an object of which nothing is written can fail with no rollback.
    pub may_withdraw: bool,
    /// Violations of these kinds may come from superseding rows, and start the call again.
    pub doubted: &'static [SqlState],
    /// Whether a row was refused for want of a parent.
    pub has_orphans: bool,
    /// Whether rows are stored as they are read.
    pub is_streaming: bool,

    claims: Claims,
    cursor: Cursor,
    /// The objects that are to be read, in order.
    pub objects: Vec<Tally>,
    /// The serial number at which each starts, as far as they have been started.
    starts: Vec<u64>,
    /// The object of the last row that was looked up, and its serial numbers.
    current: (usize, Range<u64>),
    errors: HashMap<usize, Error>,
    pub warnings: HashMap<usize, Vec<String>>,
    next_serial: u64,
    last_written: Option<u64>,
    /// The rows of which a view has made several.
    multiplied: Serials,
    /// Kept only in a replay.
    written: Serials,
    /// How far the last bad row was into the call.
    processed: u64,
    rejected: u64,
    /// Counts as they were before the trials that are open, and where the innermost begins.
    undo: Vec<(usize, Counts)>,
    trial: Option<usize>,
}

pub enum Halt {
    /// No other way of storing the rows would help.
    Final,
    /// This one has passed the limit, with so many bad rows.
    Object(usize, Error, u64),
    /// The rows need statements of their own.
    Carefully,
}

pub struct Tally {
    /// In `claims`.
    offset: u64,
    /// A later object has been loaded before it.
    pub is_overtaken: bool,
    pub header: Option<Rc<str>>,
    /// Present once it has shown itself to be an archive.
    pub members: Option<Box<Members>>,
    /// The target may have rows under the keys of its members.
    pub may_have_had_members: bool,
    pub later_keys: Option<Box<LaterKeys>>,
    /// `None` until it has been read to its end.
    pub rows: Option<u64>,
    processed: u64,
    pub counts: Counts,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub loaded: u64,
    pub updated: u64,
    pub deleted: u64,
    pub rejected: u64,
    /// The source's rows that were loaded or have updated one.
    written: u64,
    pub has_failed: bool,
}

impl Tally {
    pub fn skipped(&self) -> u64 {
        let Counts {
            written,
            rejected,
            has_failed,
            ..
        } = self.counts;
        if has_failed {
            0
        } else {
            self.rows.unwrap_or(0).saturating_sub(written + rejected)
        }
    }
}

#[derive(Default)]
struct Serials(Vec<u64>);

impl Serials {
    fn add(&mut self, serial: u64) {
        let word = (serial / 64) as usize;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (serial % 64);
    }

    fn has(&self, serial: u64) -> bool {
        (self.0.get((serial / 64) as usize)).is_some_and(|word| word >> (serial % 64) & 1 == 1)
    }
}

/// The score at the start of a trial.
pub struct Mark {
    undo: usize,
    outer: Option<usize>,
    bad_rows: u64,
    rejected: u64,
}

impl Score {
    pub fn new(
        source: &Relation,
        table: &Arc<TableDefinition>,
        request: &Request,
        logs: Option<Logs>,
    ) -> Self {
        let wording = Wording::new(source, table);
        Self {
            shows_records: wording.shows_records(),
            wording,
            limit: table.rejects.limit,
            rejects: request.rejects,
            skips: request.skips,
            updates: request.mode.updates(),
            logs,
            bad_rows: BadRows::default(),
            records: Records::default(),
            said: Said::default(),
            blame: Blame::default(),
            halt: None,
            may_withdraw: true,
            doubted: &[],
            has_orphans: false,
            is_streaming: false,
            claims: Claims::default(),
            cursor: Cursor::default(),
            objects: Vec::new(),
            starts: Vec::new(),
            current: (0, 0..0),
            errors: HashMap::new(),
            warnings: HashMap::new(),
            next_serial: 0,
            last_written: None,
            multiplied: Serials::default(),
            written: Serials::default(),
            processed: 0,
            rejected: 0,
            undo: Vec::new(),
            trial: None,
        }
    }

    pub fn add_object(&mut self, claim: &Claim, is_overtaken: bool) {
        let offset = self.claims.push(claim);
        self.objects.push(Tally {
            offset,
            is_overtaken,
            header: None,
            members: None,
            may_have_had_members: false,
            later_keys: None,
            rows: None,
            processed: 0,
            counts: Counts::default(),
        });
    }

    pub fn claim(&mut self, object: usize) -> Claim {
        let claim = self
            .claims
            .next(self.cursor.seek(self.objects[object].offset));
        claim.expect("each object has its claim")
    }

    /// Whether storing these objects can show one of them to be bad.
    pub fn may_fail_late(&self, objects: Range<usize>) -> bool {
        self.skips
            && self.limit != Some(RejectLimit::Unlimited)
            && (self.rejects
                || self.objects[objects]
                    .iter()
                    .any(|object| object.is_overtaken))
    }

    pub fn start_object(&mut self, object: usize) {
        self.starts.resize(object + 1, self.next_serial);
        self.current.1 = 0..0;
        if self.skips {
            self.wording.start_again();
        }
    }

    pub fn start_member(&mut self, object: usize, name: &str) {
        let members = self.objects[object].members.get_or_insert_default();
        members.start(name, self.next_serial);
    }

    pub fn note_header(&mut self, object: usize, header: String) {
        if let Some(members) = &mut self.objects[object].members {
            return members.note_header(header);
        }
        let earlier = self.objects[..object]
            .last()
            .and_then(|earlier| earlier.header.clone());
        let same = earlier.filter(|earlier| **earlier == *header);
        self.objects[object].header = Some(same.unwrap_or_else(|| header.into()));
    }

    /// Returns the serial number of its first row.
    pub fn start_batch(&mut self, object: usize, rows: usize, origin: Rc<dyn Origin>) -> u64 {
        let first = self.next_serial;
        let keeps_records = (self.rejects || self.objects[object].is_overtaken)
            && self.logs.as_ref().is_some_and(Logs::exist);
        let settled = self.last_written.filter(|_| self.is_streaming).unwrap_or(0);
        self.records
            .add(first, rows, origin, keeps_records, settled);
        self.next_serial += rows as u64;
        first
    }

    pub fn notice(&mut self, objects: Range<usize>, notice: &Notice) {
        self.said.say(notice);
        if notice.severity == Severity::Warning {
            for object in objects {
                // Each member of an archive may give the same.
                let warnings = self.warnings.entry(object).or_default();
                if !warnings.contains(&notice.message) {
                    warnings.push(notice.message.clone());
                }
            }
        }
    }

    #[inline]
    pub fn object_of(&mut self, serial: u64) -> usize {
        if !self.current.1.contains(&serial) {
            let object = self.starts.partition_point(|&start| start <= serial) - 1;
            self.current = (object, self.serials(object..object + 1));
        }
        self.current.0
    }

    /// Those of their rows. The last that has been started has all that are to come.
    pub fn serials(&self, objects: Range<usize>) -> Range<u64> {
        let start = |object: usize| self.starts.get(object).copied().unwrap_or(u64::MAX);
        start(objects.start)..start(objects.end)
    }

    #[inline]
    pub fn tally_of(&mut self, serial: u64) -> &Tally {
        let object = self.object_of(serial);
        &self.objects[object]
    }

    #[inline]
    pub fn wrote(&mut self, serial: u64, loaded: u64, updated: u64) {
        let is_new = loaded + updated > 0 && self.last_written.replace(serial) != Some(serial);
        let object = self.object_of(serial);
        let counts = self.counts(object);
        counts.loaded += loaded;
        counts.updated += updated;
        counts.written += u64::from(is_new);
        if is_new && self.logs.is_none() {
            self.written.add(serial);
        }
    }

    pub fn was_written(&self, serial: u64) -> bool {
        self.written.has(serial)
    }

    /// Its line, and in an archive one that follows those of earlier members.
    pub fn position(&mut self, serial: u64) -> u64 {
        let line = self.records.line(serial);
        let members = self.tally_of(serial).members.as_ref();
        members.map_or(line, |members| members.position(serial, line))
    }

    /// Of its object or member.
    fn url(&mut self, serial: u64) -> String {
        let number = self.object_of(serial);
        let (object, members) = (self.claim(number).object, &self.objects[number].members);
        match members.as_ref().and_then(|members| members.name(serial)) {
            Some(name) => object.member(name).url,
            None => object.url,
        }
    }

    pub fn note_multiplied(&mut self, serial: u64) {
        self.multiplied.add(serial);
    }

    /// Reading such a row again could load twice what else was made of it.
    pub fn is_multiplied(&self, serial: u64) -> bool {
        self.multiplied.has(serial)
    }

    /// To change them.
    #[inline]
    pub fn counts(&mut self, object: usize) -> &mut Counts {
        if let Some(start) = self.trial
            && self.undo[start..]
                .last()
                .is_none_or(|(last, _)| *last != object)
        {
            self.undo.push((object, self.objects[object].counts));
        }
        &mut self.objects[object].counts
    }

    pub fn begin_trial(&mut self) -> Mark {
        let undo = self.undo.len();
        Mark {
            undo,
            outer: self.trial.replace(undo),
            bad_rows: self.bad_rows.mark(),
            rejected: self.rejected,
        }
    }

    pub fn end_trial(&mut self, mark: Mark, is_kept: bool) {
        self.trial = mark.outer;
        if !is_kept {
            for (object, counts) in self.undo.drain(mark.undo..).rev() {
                self.objects[object].counts = counts;
            }
            let cause = match self.halt {
                Some(Halt::Object(object, ..)) => Some(object),
                _ => None,
            };
            self.bad_rows.take_back(mark.bad_rows, cause);
            (self.rejected, self.last_written) = (mark.rejected, None);
        } else if self.trial.is_none() {
            self.undo.clear();
        }
    }
}
