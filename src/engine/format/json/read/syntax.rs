//! Finds where a JSON value ends without parsing it, and words the errors of those that do not parse.

use crate::format::text::Cut;
use crate::{Error, Result, SqlState};

/// Nothing here recurses, but PostgreSQL's parser of `json` and `jsonb` does.
pub const MAX_DEPTH: usize = 1000;

const IN_STRING: u8 = 1;
const IN_CONTAINER: u8 = 2;
const IN_WORD: u8 = 4;

/// For each byte, the places in which it is more than data.
const MATTERS: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = match byte as u8 {
            b'"' | b'\n' | b'\r' => IN_STRING | IN_CONTAINER | IN_WORD,
            b'\\' => IN_STRING,
            b'{' | b'}' | b'[' | b']' => IN_CONTAINER | IN_WORD,
            b',' | b' ' | b'\t' => IN_WORD,
            _ => 0,
        };
        byte += 1;
    }
    table
};

pub struct Scanner<'a> {
    bytes: &'a [u8],
    at_end: bool,
    at: usize,
    lines: usize,
    deepest: usize,
}

impl<'a> Scanner<'a> {
    /// `at_end` says that no more bytes follow.
    pub fn new(bytes: &'a [u8], at_end: bool) -> Self {
        Self {
            bytes,
            at_end,
            at: 0,
            lines: 0,
            deepest: 0,
        }
    }

    /// The length of the value that `bytes` start with, if all its brackets close in them.
    pub fn value_len(bytes: &'a [u8], at_end: bool) -> Option<usize> {
        let is_container = matches!(bytes.first()?, b'{' | b'[');
        let mut scanner = Self::new(bytes, at_end && !is_container);
        scanner.skip_value().then_some(scanner.at)
    }

    /// What has been skipped.
    pub fn cut(&self) -> Cut {
        Cut {
            len: self.at,
            lines: self.lines,
        }
    }

    /// Goes on after text that another has passed over.
    pub fn resume(&mut self, cut: Cut) {
        (self.at, self.lines) = (cut.len, cut.lines);
    }

    pub fn skip_byte(&mut self) {
        let rest = &self.bytes[self.at..];
        self.lines += usize::from(matches!(rest[0], b'\n' | b'\r') && !rest.starts_with(b"\r\n"));
        self.at += 1;
    }

    /// Returns the byte that follows it.
    pub fn skip_white_space(&mut self) -> Option<u8> {
        loop {
            match self.bytes[self.at..] {
                [] => return None,
                // It may be half of a line end.
                [b'\r'] if !self.at_end => return None,
                [byte, ..] if byte.is_ascii_whitespace() => self.skip_byte(),
                [byte, ..] => return Some(byte),
            }
        }
    }

    /// Skips at least one byte, and says whether the value is over. One that is surely broken
    /// ends early, for the parser to explain.
    pub fn skip_value(&mut self) -> bool {
        let ended = match self.bytes[self.at] {
            b'{' | b'[' => self.skip_container(),
            b'"' => self.skip_string().map(drop),
            _ => {
                self.at += 1;
                self.skip_data(IN_WORD).map(drop)
            }
        };
        ended.is_some() || self.at_end
    }

    /// Returns the next byte that matters in `place`, which it stops at.
    #[inline]
    fn skip_data(&mut self, place: u8) -> Option<u8> {
        let rest = &self.bytes[self.at..];
        let found = rest
            .iter()
            .position(|&byte| MATTERS[usize::from(byte)] & place != 0);
        self.at += found.unwrap_or(rest.len());
        found.map(|at| rest[at])
    }

    /// Whether the string is closed on its line.
    #[inline]
    fn skip_string(&mut self) -> Option<bool> {
        self.at += 1;
        loop {
            let byte = self.skip_data(IN_STRING)?;
            self.skip_byte();
            match (byte, self.bytes.get(self.at)) {
                (b'\\', Some(b'"' | b'\\')) => self.at += 1,
                (b'\\', _) => {}
                _ => return Some(byte == b'"'),
            }
        }
    }

    fn skip_container(&mut self) -> Option<()> {
        let mut depth = 0;
        loop {
            match self.skip_data(IN_CONTAINER)? {
                b'"' if self.skip_string()? => continue,
                b'"' => return Some(()),
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.deepest = self.deepest.max(depth);
            self.skip_byte();
            if depth == 0 {
                return Some(());
            }
        }
    }
}

/// Refuses a valid record that nests too deeply.
#[inline]
pub fn check_depth(record: &[u8]) -> Result<()> {
    if record.len() <= 2 * MAX_DEPTH
        || memchr::memchr2_iter(b'{', b'[', record)
            .nth(MAX_DEPTH)
            .is_none()
    {
        return Ok(());
    }
    let mut scanner = Scanner::new(record, true);
    scanner.skip_value();
    if scanner.deepest <= MAX_DEPTH {
        return Ok(());
    }
    let message = format!("JSON record is nested more than {MAX_DEPTH} levels deep");
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

/// The error for `text`, which is not JSON.
pub fn broken(detail: &str, text: &[u8]) -> Error {
    let mut error =
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid JSON").with_detail(detail);
    let is_delimited = !text.iter().any(|byte| b"{}[]".contains(byte))
        && text.iter().any(|byte| b",;\t|".contains(byte));
    error.hint = is_delimited.then(|| {
        "If the object is a table of delimited fields, set the option format 'csv'.".to_owned()
    });
    error
}

/// The parser's complaint about `text`, which starts on `first_line`.
pub fn explain(complaint: &serde_json::Error, text: &str, first_line: u64) -> Error {
    const SHOWN_BYTES: usize = 40;
    if complaint.is_eof() {
        return broken("The record ends before it is complete.", text.as_bytes());
    }
    let reason = complaint.to_string();
    let reason = reason
        .rsplit_once(" at line ")
        .map_or(&*reason, |(reason, _)| reason);
    let below = complaint.line().saturating_sub(1);
    let line = text.split('\n').nth(below).unwrap_or_default();
    let end = line.ceil_char_boundary(complaint.column());
    let before = line[line.floor_char_boundary(end.saturating_sub(SHOWN_BYTES))..end].trim();
    let detail = format!(
        "On line {}, {reason} at the end of: {before}",
        first_line + below as u64
    );
    let error = broken(&detail, text.as_bytes());
    let rest = &line[line.floor_char_boundary(end.saturating_sub(1))..];
    if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        return error.with_hint(
            "JSON has no NaN or Infinity: they must be written as strings, or as null.",
        );
    }
    error
}
