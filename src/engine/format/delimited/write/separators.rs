//! The delimiter and line end of CSV and TEXT, and where a scan would find them.

use crate::format::write::WritePlan;
use crate::{Error, Result, SqlState};

/// In the database's encoding, since a scan converts before it splits.
pub struct Separators {
    /// Empty for `off`.
    pub delimiter: Vec<u8>,
    pub eol: Vec<u8>,
    /// Each character of either.
    characters: Vec<Vec<u8>>,
}

impl Separators {
    pub fn new(plan: &WritePlan) -> Result<Self> {
        let text = &plan.table.text;
        let delimiter = text.delimiter.as_deref().unwrap_or_default();
        let eol = text.eol.as_deref().unwrap_or("\n");
        let characters = delimiter.chars().chain(eol.chars());
        let separators = Self {
            delimiter: plan.charsets.to_database(delimiter)?,
            eol: plan.charsets.to_database(eol)?,
            characters: (characters.map(|one| plan.charsets.to_database(&one.to_string())))
                .collect::<Result<_>>()?,
        };
        if text.quote.is_none()
            && text
                .escape
                .is_some_and(|escape| separators.eol.contains(&escape))
        {
            let message = "cannot write a table whose eol holds its escape";
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        Ok(separators)
    }

    fn eol_is_line_break(&self) -> bool {
        self.eol.iter().all(|byte| b"\r\n".contains(byte))
    }

    /// The bytes that end a field wherever they stand.
    pub fn single_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.eol_is_line_break() {
            bytes.extend(b"\r\n");
        }
        let singles = [&self.delimiter, &self.eol]
            .into_iter()
            .filter(|one| one.len() == 1);
        bytes.extend(singles.flatten());
        bytes
    }

    /// Whether one takes several bytes, which a value and its neighbours can spell together.
    pub fn can_straddle(&self) -> bool {
        self.delimiter.len() > 1 || (self.eol.len() > 1 && !self.eol_is_line_break())
    }

    pub fn uses(&self, character: &[u8]) -> bool {
        self.characters.iter().any(|one| one == character)
    }

    /// Whether a scan would end the unquoted field at the start of `rest` after `length` bytes.
    /// `rest` runs to the end of the row's eol.
    pub fn ends_field_at(&self, rest: &[u8], length: usize, escape: Option<u8>) -> bool {
        let starts_at = |at: usize, separator: &[u8]| {
            separator.first() == Some(&rest[at]) && rest[at..].starts_with(separator)
        };
        let mut at = 0;
        while at < length {
            if starts_at(at, &self.delimiter) || starts_at(at, &self.eol) {
                return false;
            }
            at += if Some(rest[at]) == escape { 2 } else { 1 };
        }
        at == length
    }

    /// Whether the delimiter at the start of `rest` would be taken for an eol that starts with it.
    pub fn ends_row_early(&self, rest: &[u8]) -> bool {
        rest.len() > self.eol.len() && rest.starts_with(&self.eol)
    }
}
