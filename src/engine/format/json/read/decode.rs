//! Turns a block of JSON into batches.

use std::sync::Arc;

use super::Shared;
use super::cells::Converter;
use super::frame::Framing;
use super::paths::Picker;
use super::syntax::{broken, check_depth, explain};
use crate::format::Batch;
use crate::format::read::Part;
use crate::format::text::{Block, LineEnds, Span, TextOrigin, UnconvertedOrigin};
use crate::value::json::Slot;
use crate::{Error, Result, SqlState};

/// So many picked values stay in the processor's cache while each column takes its turn.
const MAX_BATCH_SLOTS: usize = 32 << 10;
/// Checking this much text at once is quicker than checking each record.
const CHECKED_BYTES: usize = 16 << 10;

pub struct Records {
    shared: Arc<Shared>,
    block: Block,
    framing: Framing,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    /// How many records, or else bytes of lines, have been decoded.
    done: usize,
    lines_done: u32,
    /// Where a line of more records than a batch holds ends. All of it is valid.
    long_line_end: Option<usize>,
    /// Ends the scan once the rows before it are out.
    failure: Option<Error>,
}

/// The records of a batch, parsed.
struct Picked<'a> {
    shared: &'a Shared,
    block: &'a Block,
    /// A run of the block that is known to be valid, and where it starts.
    checked: (&'a str, usize),
    picker: Picker<'a>,
    max_rows: usize,
    spans: Vec<Span>,
    /// As many for each record as the paths have nodes.
    slots: Vec<Slot<'a>>,
    faults: Vec<(usize, Error)>,
    /// The first row with a key that a strict table lacks, and the scan's error.
    unknown_key: Option<(usize, Error)>,
}

impl<'a> Picked<'a> {
    fn is_full(&self) -> bool {
        self.spans.len() >= self.max_rows
    }

    /// The text of a span, if it is valid. The marks of bytes that did not convert hold NUL, which
    /// the parser refuses anywhere but in a key.
    #[inline]
    fn text(&mut self, span: Span) -> Result<&'a str> {
        let (start, end) = (span.start as usize, span.end as usize);
        if end > self.checked.1 + self.checked.0.len() {
            let run = &self.block.bytes[start..self.block.bytes.len().min(start + CHECKED_BYTES)];
            let run = &run[..memchr::memchr(0, run).unwrap_or(run.len())];
            let valid = simdutf8::compat::from_utf8(run)
                .or_else(|flaw| simdutf8::compat::from_utf8(&run[..flaw.valid_up_to()]));
            self.checked = (valid.unwrap_or_default(), start);
        }
        let (run, offset) = self.checked;
        if let Some(text) = run.get(start - offset..end - offset) {
            return Ok(text);
        }
        let bytes = &self.block.bytes[span.range()];
        let text = simdutf8::basic::from_utf8(bytes)
            .ok()
            .filter(|_| memchr::memchr(0, bytes).is_none());
        text.ok_or_else(|| {
            self.shared
                .to_utf8
                .flaw(bytes)
                .expect("the text is not valid")
        })
    }

    /// Adds the record that `text`, which lies at `span`, starts with, and returns its length.
    #[inline]
    fn add(&mut self, text: &'a str, span: Span) -> Result<usize> {
        let picked = self.picker.pick(text, &mut self.slots);
        let len = picked.map_err(|complaint| {
            explain(&complaint, text, self.block.line + u64::from(span.line))
        })?;
        let record = &text[..len];
        let fault = check_depth(record.as_bytes()).err().or_else(|| {
            let kind = self.shared.paths.wanted_kind(record)?;
            Some(
                Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("JSON record is not an {kind}"))
                    .with_detail(format!("The record is {record:.100}."))
                    .with_hint("A column with the option path '$' takes any record, and path '[0]' an array's first element."),
            )
        });
        let fault = fault.or_else(|| {
            self.picker.found_only_strangers().then(|| {
                (self.shared).suggest_records(no_column_has_a_key(record), record.as_bytes())
            })
        });
        if self.shared.plan.table.strict && self.unknown_key.is_none() {
            self.check_keys(span, record);
        }
        let span = Span {
            end: span.start + len as u32,
            ..span
        };
        match fault {
            Some(error) => self.add_bad(span, error),
            None => self.spans.push(span),
        }
        Ok(len)
    }

    /// For the record that was picked last.
    fn check_keys(&mut self, span: Span, record: &str) {
        let (plan, row) = (&self.shared.plan, self.spans.len());
        let spare = self
            .picker
            .spare_steps(&self.slots[row * self.shared.paths.slots()..]);
        if let Some(key) = spare.iter().find(|key| !plan.has_elsewhere(key)) {
            let line = self.block.line + u64::from(span.line);
            let mut error = plan.unknown_field("key", key);
            if self.picker.found_only_strangers() {
                error = self.shared.suggest_records(error, record.as_bytes());
            }
            self.unknown_key = Some((row, self.shared.at_line(error, line)));
        }
    }

    fn add_bad(&mut self, span: Span, error: Error) {
        self.truncate(self.spans.len());
        self.faults.push((self.spans.len(), error));
        self.spans.push(span);
        self.slots
            .resize(self.spans.len() * self.shared.paths.slots(), Slot::Missing);
    }

    fn truncate(&mut self, rows: usize) {
        self.spans.truncate(rows);
        self.slots.truncate(rows * self.shared.paths.slots());
        while self.faults.pop_if(|(row, _)| *row >= rows).is_some() {}
    }

    /// Adds a line's records. Returns where it stopped, if they are more than a batch holds.
    fn add_line(&mut self, line: Span, is_checked: bool) -> Result<Option<usize>> {
        let (first, text) = (self.spans.len(), self.text(line)?);
        let mut rest = text.trim_ascii_start();
        while !rest.is_empty() {
            let start = line.end - rest.len() as u32;
            if self.spans.len() - first >= self.max_rows {
                let mut values =
                    serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
                if !is_checked && let Some(complaint) = values.find_map(Result::err) {
                    return Err(explain(
                        &complaint,
                        rest,
                        self.block.line + u64::from(line.line),
                    ));
                }
                return Ok(Some(start as usize));
            }
            rest = rest[self.add(rest, Span { start, ..line })?..].trim_ascii_start();
        }
        Ok(None)
    }

    fn add_lines(&mut self, progress: &mut Progress) {
        let text = &self.block.bytes[..];
        while progress.done < text.len()
            && !self.is_full()
            && let Some(end) = LineEnds::Any.find(&text[progress.done..], true)
        {
            let (start, first) = (progress.done, self.spans.len());
            let line = Span {
                start: start as u32,
                end: (start + end.start) as u32,
                line: progress.lines_done,
            };
            match self.add_line(line, progress.long_line_end == Some(line.end as usize)) {
                Ok(Some(stop)) => {
                    (progress.done, progress.long_line_end) = (stop, Some(line.end as usize));
                    return;
                }
                Ok(None) => {}
                Err(error) => {
                    self.truncate(first);
                    self.add_bad(line, error);
                }
            }
            progress.done += end.end;
            progress.lines_done += 1;
        }
    }

    fn add_records(&mut self, spans: &[Span], progress: &mut Progress) {
        for &span in spans[progress.done..].iter().take(self.max_rows) {
            progress.done += 1;
            let rows = self.spans.len();
            let outcome = match self.text(span) {
                Ok(text) => self.add(text, span).and_then(|len| match &text[len..] {
                    "" => Ok(()),
                    _ => Err(broken(
                        &format!("{text:.100} is not a value."),
                        text.as_bytes(),
                    )),
                }),
                // Invalid bytes make a bad row only where the record's end is certain.
                Err(flaw) if self.is_sound_but_for_bytes(span) => {
                    self.add_bad(span, flaw);
                    Ok(())
                }
                Err(flaw) => Err(broken(
                    &format!("The record has an {flaw}."),
                    &self.block.bytes[span.start as usize..],
                )),
            };
            if let Err(error) = outcome {
                self.truncate(rows);
                progress.failure = Some(
                    self.shared
                        .at_line(error, self.block.line + u64::from(span.line)),
                );
                return;
            }
        }
    }

    fn is_sound_but_for_bytes(&self, span: Span) -> bool {
        let text = String::from_utf8_lossy(&self.block.bytes[span.range()]).replace('\0', "?");
        serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok()
    }

    fn into_batch(self) -> Batch {
        let Self {
            shared,
            spans,
            slots,
            ..
        } = self;
        let mut rows = shared.plan.rows(spans.len());
        rows.add_rows(spans.len());
        for (row, error) in self.faults {
            rows.fail_row(row, None, error);
        }
        let records = Vec::from_iter(slots.chunks_exact(shared.paths.slots()));
        for &(column, node) in &shared.paths.columns {
            if records.iter().all(|record| record[node] == Slot::Missing) {
                rows.note_absent(column);
            }
            if let Some(mut cells) = rows.column(column) {
                Converter::new(shared, &cells.target().column).push_all(&records, node, &mut cells);
            }
        }
        let origin = UnconvertedOrigin {
            records: TextOrigin {
                block: self.block.clone(),
                spans,
                decoding: shared.to_utf8.clone(),
            },
            to_database: shared.to_database.clone(),
        };
        Batch {
            rows: rows.finish(),
            origin: Box::new(origin),
        }
    }
}

/// A wrapper such as `{"data": [...]}`, or another file's keys, would give a row of NULLs.
#[cold]
fn no_column_has_a_key(record: &str) -> Error {
    Error::bad_file("no column has a key in the JSON record")
.with_detail(format!("The record is {record:.100}."))
.with_hint("Give a column's key in its option name or path. A column with path '$' takes the whole record.")
}

impl Records {
    pub fn new(shared: Arc<Shared>, block: Block, framing: Framing) -> Self {
        Self {
            shared,
            block,
            framing,
            progress: Progress::default(),
        }
    }
}

impl Part for Records {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Self {
            shared,
            block,
            framing,
            progress,
        } = self;
        let mut picked = Picked {
            shared,
            block,
            checked: ("", 0),
            picker: Picker::new(&shared.paths),
            max_rows: shared
                .plan
                .batch_rows()
                .min(MAX_BATCH_SLOTS / shared.paths.slots())
                .max(1),
            spans: Vec::new(),
            slots: Vec::new(),
            faults: Vec::new(),
            unknown_key: None,
        };
        picked
            .slots
            .reserve(picked.max_rows.min(block.bytes.len() / 2) * shared.paths.slots());
        match framing {
            _ if progress.failure.is_some() => {}
            Framing::Lines => picked.add_lines(progress),
            Framing::Records(spans) => picked.add_records(spans, progress),
        }
        if let Some((row, error)) = picked.unknown_key.take() {
            picked.truncate(row);
            progress.failure = Some(error);
        }
        if picked.spans.is_empty() {
            return progress.failure.take().map_or(Ok(None), Err);
        }
        Ok(Some(picked.into_batch()))
    }

    fn bytes(&self) -> usize {
        match &self.framing {
            Framing::Lines => self.block.bytes.len(),
            Framing::Records(spans) => self.block.bytes.len() + size_of_val(spans.as_slice()),
        }
    }

    fn is_spent(&self) -> bool {
        let len = match &self.framing {
            Framing::Lines => self.block.bytes.len(),
            Framing::Records(spans) => spans.len(),
        };
        self.progress.done == len && self.progress.failure.is_none()
    }
}
