//! What follows from a bad row or a bad object: it is logged, sets its object aside, or fails the call.

use std::ops::Range;

use bucket_engine::{Error, Notice, SqlState};

use super::bad_rows::Tag;
use super::{Halt, Score};
use crate::fdw::rejects::{
    BadRow, Entry, Pending, Place, excess, is_about_content, with_more_hint,
};
use crate::pg::runtime::error::{Failure, notify, raise};
use crate::pg::runtime::violation::Violation;

const OVERTAKEN: SqlState = SqlState(*b"23000");

pub const FOREIGN_KEY: SqlState = SqlState(*b"23503");
pub const UNIQUE: SqlState = SqlState(*b"23505");
pub const EXCLUSION: SqlState = SqlState(*b"23P01");

/// For a row that would overwrite what may be a later one. It is a bad row under any `on_violation`.
pub fn overtaken(by: &str) -> Violation {
    Error::new(
        OVERTAKEN,
        format!("the target has a row with this key, and {by} has been loaded meanwhile"),
    )
    .with_hint("Name a column in latest_by to have the later row win.")
    .into()
}

/// One line on why the object at `url` has failed. It names the member, if it was one that did.
pub fn cause(error: &Error, url: &str) -> String {
    let (detail, start) = (
        BadRow::new(None, error.clone()).detail(),
        format!("object \"{url}/"),
    );
    let mut lines = error.context.iter().flat_map(|context| context.lines());
    match lines.find_map(|line| line.strip_prefix(&start)) {
        Some(place) => format!("{detail} (member \"{place})"),
        None => detail,
    }
}

/// Takes back what the call has written, to give each row a statement of its own.
pub fn start_again(score: &mut Score) -> ! {
    score.halt = Some(Halt::Carefully);
    raise(Error::new(
        SqlState::INTERNAL_ERROR,
        "a row cannot be stored in bulk",
    ))
}

impl Score {
    /// For a row that the source refuses.
    pub fn bad_row(&mut self, serial: u64, place: &Place, bad: &BadRow) {
        let object = self.object_of(serial);
        self.wording.note(place, bad);
        if bad.is_fatal {
            self.fail(self.wording.failure(place, bad));
        }
        if self.objects[object].counts.has_failed {
            return;
        }
        if self.logs.as_ref().is_none_or(|logs| logs.exist()) {
            let log = |entry: &Entry| self.bad_rows.push(Tag { object, serial }, entry);
            self.wording.with_entry(place, bad, log);
        }
        self.count(object, serial, |score| score.wording.failure(place, bad));
    }

    /// For a row that the target refuses. Returns any rows that are to be left out with it.
    pub fn violation(
        &mut self,
        serial: u64,
        violation: Violation,
        column: Option<&str>,
    ) -> Option<Range<u64>> {
        let (object, error) = (self.object_of(serial), violation.to_error());
        if self.doubted.contains(&error.sqlstate) {
            start_again(self);
        }
        self.has_orphans |= error.sqlstate == FOREIGN_KEY;
        if !self.rejects && error.sqlstate != OVERTAKEN {
            self.blame.set(Some(serial));
            self.halt = Some(Halt::Final);
            violation.into_failure().resume();
        }
        if self.objects[object].counts.has_failed {
            return None;
        }
        let column = column.map(str::to_owned).or_else(|| violation.column());
        let (url, line) = (self.url(serial), self.records.line(serial));
        let shows_row = self.updates || matches!(&error.sqlstate.0, b"23502" | b"23514" | b"23P01");
        let mut bad = BadRow::new(None, error);
        // The error table's owner is not to learn the target's other rows and columns.
        bad.error.detail.take_if(|_| shows_row);
        if self.logs.as_ref().is_none_or(|logs| logs.exist()) {
            let raw = self.records.record(serial);
            let entry = Entry {
                url: &url,
                line,
                raw_text: &raw.text,
                raw_bytes: raw.bytes.as_deref(),
                detail: &bad.detail(),
                column: column.as_deref(),
                sqlstate: bad.error.sqlstate.as_str(),
            };
            self.bad_rows.push(Tag { object, serial }, &entry);
        }
        self.count(object, serial, |score| {
            bad.error.detail.take_if(|_| !score.shows_records);
            let error = bad.into_error(&score.wording.place(&url, line), column.as_deref());
            let hint = "To let bad rows pass, set the option reject_limit on the foreign table.";
            with_more_hint(error, score.limit.is_none().then(|| hint.to_owned()))
        })
    }

    /// For an object that cannot be read to its end.
    pub fn bad_object(&mut self, object: usize, error: Error) {
        let is_objects_fault =
            is_about_content(error.sqlstate) && error.sqlstate != SqlState::INTERNAL_ERROR;
        if !(self.skips && is_objects_fault) {
            self.fail(self.wording.screen(error));
        }
        if !self.objects[object].counts.has_failed {
            self.set_aside(object, self.wording.screen(error));
        }
    }

    pub fn set_aside(&mut self, object: usize, error: Error) {
        self.counts(object).has_failed = true;
        self.errors.insert(object, error);
    }

    fn count(
        &mut self,
        object: usize,
        serial: u64,
        last_row: impl FnOnce(&Self) -> Error,
    ) -> Option<Range<u64>> {
        self.counts(object).rejected += 1;
        self.rejected += 1;
        // A replay has no limit.
        self.logs.as_ref()?;
        // A violation may be found after later bad rows.
        let tally = &mut self.objects[object];
        tally.processed = tally.processed.max(serial + 1 - self.starts[object]);
        self.processed = self.processed.max(serial + 1);
        let (counts, within) = (tally.counts, tally.processed);
        let (rejected, processed) = if self.skips {
            (counts.rejected, within)
        } else {
            (self.rejected, self.processed)
        };
        let error = match self.limit {
            Some(limit) => excess(
                limit,
                rejected,
                processed.max(rejected),
                &self.wording.table_name,
                || last_row(self),
            )?,
            None => last_row(self),
        };
        if !self.skips {
            let logs = self.logs.as_mut().expect("a load has logs");
            self.bad_rows.for_each(|_, entry| logs.push(entry, None));
            let kept = logs.close(Pending::store_apart);
            self.fail(with_more_hint(error, kept));
        }
        if self.may_withdraw && counts.written + counts.deleted == 0 {
            self.set_aside(object, error);
            return Some(self.serials(object..object + 1));
        }
        self.halt = Some(Halt::Object(object, error.clone(), counts.rejected));
        self.blame.set(None);
        raise(error)
    }

    /// For an error that has its context.
    fn fail(&mut self, error: Error) -> ! {
        self.halt = Some(Halt::Final);
        self.blame.set(None);
        raise(error)
    }

    /// Ends the call with a failure, and names the row that it is about.
    pub fn resume(&mut self, mut failure: Failure) -> ! {
        let place = self.blame.take().map(|serial| {
            let (url, line) = (self.url(serial), self.records.line(serial));
            self.wording.place(&url, line)
        });
        let is_violation = failure
            .to_error()
            .is_some_and(|error| error.sqlstate.0.starts_with(b"23"));
        if place.is_some() && is_violation && !self.shows_records {
            failure.drop_detail();
        }
        failure.resume_at(place.as_deref())
    }

    /// Logs and announces the bad rows and objects of a load. `load_id` is that of an object whose
    /// rows may be replayed.
    pub fn report(&mut self, load_id: impl Fn(usize) -> Option<String>) {
        let Some(mut logs) = self.logs.take() else {
            return;
        };
        let mut is_empty = true;
        self.bad_rows.for_each(|Tag { object, serial }, entry| {
            let is_replayable =
                !self.objects[object].counts.has_failed && !self.is_multiplied(serial);
            logs.push(entry, load_id(object).filter(|_| is_replayable).as_deref());
            is_empty = false;
        });
        for object in 0..self.objects.len() {
            let Some(error) = self.error(object).cloned() else {
                continue;
            };
            let url = self.claim(object).object.url;
            let detail = format!("the object was not loaded: {}", cause(&error, &url));
            let sqlstate = error.sqlstate.as_str();
            logs.push(
                &Entry {
                    url: &url,
                    line: 0,
                    raw_text: b"",
                    raw_bytes: None,
                    detail: &detail,
                    column: None,
                    sqlstate,
                },
                None,
            );
            is_empty = false;
            let mut warning = Notice::warning(format!(
                "object \"{url}\" was not loaded: {}",
                error.message
            ));
            warning.detail = (error.detail.iter().chain(&error.context).cloned())
                .reduce(|detail, context| format!("{detail}\n{context}"));
            warning.hint.clone_from(&error.hint);
            notify(&warning);
        }
        let hint = (!is_empty).then(|| logs.close(Pending::store)).flatten();
        let rejected = self
            .objects
            .iter()
            .map(|object| object.counts.rejected)
            .sum();
        if rejected > 0 {
            notify(&Notice {
                hint,
                ..self.wording.announcement(rejected)
            });
        }
    }

    /// Why the object has failed, if it has.
    pub fn error(&self, object: usize) -> Option<&Error> {
        self.errors
            .get(&object)
            .filter(|_| self.objects[object].counts.has_failed)
    }
}
