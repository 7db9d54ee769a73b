//! The object that lines are appended to: whether it can take them, and what it lacks.

use memchr::memmem;

use super::file_text::{BYTE_ORDER_MARKS, FileText};
use super::older_records::{OlderRecords, unlike};
use crate::definition::FileEncoding;
use crate::format::write::{Edges, WritePlan};
use crate::{Error, Result};

fn not_text() -> Error {
    unlike("that is not text in the table's encoding")
        .with_hint("Check the options file_name, format and encoding.")
}

pub struct OlderText<'a> {
    edges: &'a Edges,
    /// What follows the byte order mark.
    start: &'a [u8],
    plan: &'a WritePlan,
    file_text: &'a FileText,
    /// In the database's encoding.
    eol: &'a [u8],
}

impl<'a> OlderText<'a> {
    /// Refuses an object that more lines would spoil, as it could not be restored.
    pub fn new(
        edges: &'a Edges,
        plan: &'a WritePlan,
        file_text: &'a FileText,
        eol: &'a [u8],
    ) -> Result<Self> {
        let mark = (BYTE_ORDER_MARKS.into_iter()).find(|mark| edges.first.starts_with(mark));
        if mark.is_some() && mark != file_text.mark() {
            return Err(unlike("in another encoding")
                .with_detail("Its byte order mark does not agree with the option encoding."));
        }
        // Text has zero bytes in UTF-16 and nowhere else, and files of other kinds are full of them.
        let has_zero = edges.first.contains(&0) || edges.last.contains(&0);
        if mark.is_none() && has_zero != (plan.table.text.encoding == Some(FileEncoding::Utf16)) {
            return Err(not_text());
        }
        let older = Self {
            edges,
            start: &edges.first[mark.map_or(0, <[u8]>::len)..],
            plan,
            file_text,
            eol,
        };
        if older.has_other_line_ends()? {
            return Err(
                unlike("with other line ends").with_hint("Set the option eol to the object's own.")
            );
        }
        Ok(older)
    }

    pub fn records(&self) -> Result<OlderRecords<'a>> {
        let is_whole = self.edges.first.len() < Edges::FIRST_BYTES;
        Ok(OlderRecords {
            plan: self.plan,
            text: (self.file_text.read(self.start, is_whole)).ok_or_else(not_text)?,
            is_whole,
        })
    }

    /// Without the option `eol`, a scan takes any line break.
    fn has_other_line_ends(&self) -> Result<bool> {
        if self.plan.table.text.eol.is_none() {
            return Ok(false);
        }
        let (eol, mut has_break) = (self.in_file(self.eol)?, false);
        for line_break in [&b"\r\n"[..], b"\n", b"\r"] {
            let line_break = self.in_file(line_break)?;
            if self.edges.last.ends_with(&line_break) {
                return Ok(!(eol.ends_with(&line_break) && self.edges.last.ends_with(&eol)));
            }
            has_break |= memmem::find(self.start, &line_break).is_some();
        }
        Ok(has_break && memmem::find(self.start, &eol).is_none())
    }

    /// What ends its last line, if nothing does yet.
    pub fn missing_eol(&self) -> Result<Vec<u8>> {
        let mut is_ended = self.start.is_empty();
        for end in self.line_ends() {
            is_ended |= self.edges.last.ends_with(&self.in_file(end)?);
        }
        self.in_file(if is_ended { b"" } else { self.eol })
    }

    /// Whether a scan would take the next line for the header.
    pub fn has_no_record(&self) -> Result<bool> {
        let skips_empty_lines =
            self.plan.table.format.has_positions() || self.plan.file_columns().count() > 1;
        let rest = match skips_empty_lines {
            true => self.start_after(&self.line_ends())?,
            false => self.start,
        };
        Ok(rest.is_empty() && self.edges.first.len() < Edges::FIRST_BYTES)
    }

    fn line_ends(&self) -> Vec<&[u8]> {
        match self.plan.table.text.eol {
            Some(_) => vec![self.eol],
            None => vec![b"\n", b"\r"],
        }
    }

    /// Its start, without any run of these texts.
    fn start_after(&self, texts: &[&[u8]]) -> Result<&[u8]> {
        let texts: Vec<_> = (texts.iter().map(|text| self.in_file(text))).collect::<Result<_>>()?;
        let mut rest = self.start;
        while let Some(after) = texts.iter().find_map(|text| rest.strip_prefix(&text[..])) {
            rest = after;
        }
        Ok(rest)
    }

    fn in_file(&self, text: &[u8]) -> Result<Vec<u8>> {
        let mut text = text.to_vec();
        self.file_text.convert(&mut text, 0).map(|()| text)
    }
}
