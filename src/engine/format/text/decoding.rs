//! Finds and shows the bytes of a record that are not text.
//!
//! Conversion leaves a mark, NUL and two hexadecimal digits, for each byte that it cannot take.
//! NUL is never valid, so one check finds both marks and invalid bytes that were never converted.

use std::io::Write;
use std::sync::Arc;

use super::Chunks;
use crate::definition::{Encoding, Header, TableDefinition};
use crate::format::content::{Foreign, foreign_content};
use crate::format::{RawRecord, ReadPlan};
use crate::value::charset::{Charsets, MAX_CHAR_BYTES};
use crate::{Error, Result};

const MARK: u8 = 0;

/// Text is checked in slices when it holds invalid bytes, so that each costs little.
const SLICE_BYTES: usize = 256;

/// How one object's bytes became text in the database's encoding.
pub struct Decoding {
    pub(super) charsets: Arc<dyn Charsets>,
    pub(super) file: Encoding,
    replaces: bool,
    /// What the object's first bytes show it to be, if that is not the table's format.
    pub foreign_content: Option<Foreign>,
}

impl Decoding {
    pub fn new(plan: &ReadPlan, file: Encoding) -> Self {
        Self {
            charsets: plan.charsets.clone(),
            file,
            replaces: plan.table.text.compatible_illegal_chars,
            foreign_content: None,
        }
    }

    /// Like `new`, after a look at the object's first bytes.
    pub fn of_object(plan: &ReadPlan, file: Encoding, chunks: Chunks) -> (Chunks, Self) {
        let (mut chunks, mut decoding) = (chunks.peekable(), Self::new(plan, file));
        decoding.foreign_content = chunks
            .peek()
            .and_then(|head| foreign_content(head.as_ref().ok()?));
        (Box::new(chunks), decoding)
    }

    /// Refuses foreign content where a skipped header or replaced characters could leave no bad row
    /// to show it. A table of one column may well be meant for any lines.
    pub fn require_expected_content(&self, table: &TableDefinition) -> Result<()> {
        let takes_any_line = table
            .columns
            .iter()
            .filter(|column| column.is_in_file())
            .count()
            == 1;
        let hides_it = self.replaces || table.text.header != Header::None;
        match &self.foreign_content {
            Some(kind) if hides_it && !(takes_any_line && kind.is_text) => {
                Err(kind.refusal(table.format))
            }
            _ => Ok(()),
        }
    }

    /// The error, with the hint for foreign content in place of its own.
    pub fn diagnose(&self, mut error: Error) -> Error {
        error.hint = self
            .foreign_content
            .map(Foreign::hint)
            .or(error.hint.take());
        error
    }

    /// Whether text must go through `convert`.
    pub fn converts(&self) -> bool {
        self.replaces || self.file != self.charsets.database()
    }

    pub(super) fn stand_in_for(&self, character: &[u8], output: &mut Vec<u8>) {
        match character {
            [0] if self.replaces => output.push(b' '),
            _ if self.replaces => output.push(b'?'),
            _ => {
                for byte in character {
                    output.push(MARK);
                    let _ = write!(output, "{byte:02x}");
                }
            }
        }
    }

    pub fn is_valid(&self, text: &[u8]) -> bool {
        self.charsets.checked_len(self.charsets.database(), text) == text.len()
    }

    /// PostgreSQL's error for the first character of `record` that is not valid text.
    pub fn flaw(&self, record: &[u8]) -> Option<Error> {
        let database = self.charsets.database();
        let mut rest = &record[self.charsets.checked_len(database, record)..];
        if rest.is_empty() {
            return None;
        }
        let mut character = Vec::new();
        while character.len() < MAX_CHAR_BYTES && !rest.is_empty() {
            character.push(self.take_byte(&mut rest));
        }
        Some(
            self.charsets
                .conversion_error(self.file, database, &character),
        )
    }

    pub fn raw_record(&self, record: &[u8]) -> RawRecord {
        if self.is_valid(record) {
            return RawRecord {
                text: record.to_vec(),
                bytes: None,
            };
        }
        let database = self.charsets.database();
        let (mut text, mut bytes, mut rest) = (Vec::new(), Vec::new(), record);
        while !rest.is_empty() {
            let slice = &rest[..rest.len().min(SLICE_BYTES)];
            let valid = &slice[..self.charsets.checked_len(database, slice)];
            rest = &rest[valid.len()..];
            text.extend_from_slice(valid);
            if valid.is_empty() {
                let byte = self.take_byte(&mut rest);
                bytes.push(byte);
                let _ = write!(text, "\\x{byte:02x}");
            } else if self.file == database {
                bytes.extend_from_slice(valid);
            } else {
                self.charsets
                    .convert(database, self.file, valid, &mut bytes);
            }
        }
        RawRecord {
            text,
            bytes: Some(bytes),
        }
    }

    /// Takes one byte as the object had it.
    fn take_byte(&self, rest: &mut &[u8]) -> u8 {
        let marked = (rest.get(1..3))
            .filter(|_| self.converts() && rest[0] == MARK)
            .and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        let (byte, len) = marked.map_or((rest[0], 1), |byte| (byte, 3));
        *rest = &rest[len..];
        byte
    }
}
