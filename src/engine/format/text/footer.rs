//! Holds back the last lines of an object, for `skip_footer`.

use std::mem;

use bytes::Bytes;

use super::{Chunks, LineEnds};
use crate::format::ReadPlan;
use crate::{Error, Result, SqlState};

/// An object's chunks, less its footer. Empty lines after that go with it, uncounted: editors add
/// them.
pub struct Footer {
    chunks: Chunks,
    line_ends: LineEnds,
    lines: u64,
    /// The option `footer`, in the encoding of the chunks.
    start: Option<Vec<u8>>,
    quote: Option<u8>,
    /// What a line may hold and still be empty.
    blanks: Vec<u8>,
    max_bytes: usize,
    held: Vec<u8>,
    at_end: bool,
}

/// The error if a line of the footer turns out to be a row.
pub fn footer_is_a_row() -> Error {
    Error::bad_file("skip_footer would drop a line that reads as a row").with_hint(
"If the object has no footer, it may be cut off. If the line is its footer, set the option footer to \
the text that it starts with; footer '' drops the last lines unchecked, even if they are rows.",
)
}

impl Footer {
    pub fn new(chunks: Chunks, line_ends: &LineEnds, plan: &ReadPlan) -> Result<Self> {
        let options = &plan.table.text;
        let encode = |text: &str| plan.charsets.to_database(text);
        let mut blanks = Vec::new();
        if options.trim && options.skip_footer > 0 {
            blanks = encode(options.delimiter.as_deref().unwrap_or_default())?;
            blanks.extend(b" \t,;|".iter().chain(&options.quote));
        }
        Ok(Self {
            chunks: Box::new(chunks.fuse()),
            line_ends: line_ends.clone(),
            lines: options.skip_footer,
            start: options.footer.as_deref().map(encode).transpose()?,
            quote: options.quote,
            blanks,
            max_bytes: plan.max_record_size,
            held: Vec::new(),
            at_end: false,
        })
    }

    /// After the last chunk: the footer, unless there is none or its start shows that it is one.
    pub fn take_doubtful(&mut self) -> Result<Option<Bytes>> {
        let footer = mem::take(&mut self.held);
        let Some(start) = &self.start else {
            return Ok((!footer.is_empty()).then(|| footer.into()));
        };
        let text = footer.trim_ascii_start();
        let unquoted = text.strip_prefix(self.quote.as_slice()).unwrap_or(text);
        let fits = |text: &[u8]| {
            (text.get(..start.len())).is_some_and(|head| head.eq_ignore_ascii_case(start))
        };
        if text.is_empty() || [&footer, text, unquoted].into_iter().any(fits) {
            return Ok(None);
        }
        Err(Error::bad_file("the object does not end in the footer that the option footer names")
.with_hint("The object may be cut off. If it is whole, check the options footer and skip_footer."))
    }

    pub fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        if self.lines == 0 {
            return self.chunks.next().transpose();
        }
        if self.at_end {
            return Ok(None);
        }
        if self.held.len() > self.max_bytes {
            let message =
                "the lines that skip_footer holds back are longer than bucket_fdw.max_record_size";
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        // Doubling keeps the search for a long footer linear.
        let wanted = (2 * self.held.len()).min(self.max_bytes) + 1;
        while self.held.len() < wanted && !self.at_end {
            match self.chunks.next().transpose()? {
                Some(chunk) => self.held.extend_from_slice(&chunk),
                None => self.at_end = true,
            }
        }
        let footer = self.held.split_off(self.footer_start());
        Ok(Some(mem::replace(&mut self.held, footer).into()))
    }

    /// More bytes can only move it forward.
    fn footer_start(&self) -> usize {
        let mut end = self.held.len();
        if !self.at_end {
            // An unfinished line may yet turn out to be empty.
            end = self
                .line_ends
                .rfind(&self.held)
                .map_or(0, |last| last.start);
        }
        let mut found = 0;
        while let Some(line_end) = self.line_ends.rfind(&self.held[..end]) {
            let line = &self.held[line_end.end..end];
            if found > 0 || !line.iter().all(|byte| self.blanks.contains(byte)) {
                found += 1;
            }
            if found == self.lines {
                return line_end.end;
            }
            end = line_end.start;
        }
        0
    }
}
