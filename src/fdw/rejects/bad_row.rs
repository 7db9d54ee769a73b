//! Why a row is bad, and how that is put in an error or a log.

use bucket_engine::{Error, SqlState};

use crate::fdw::spool::{Fields, Record};

/// How much of a value a message shows, as in `COPY`.
const SHOWN_VALUE_BYTES: usize = 100;
/// A type's message quotes the whole value, which the raw record holds too.
const DETAIL_BYTES: usize = 2000;
/// A row of a table, and an array of them, must stay well under 1 GB.
const RAW_BYTES: usize = 256 << 20;
/// Room for an entry's lengths, line, column and SQLSTATE.
const SHORT_PARTS_BYTES: usize = 128;

/// Boxed, so that a row's result stays small.
#[derive(Clone)]
pub struct BadRow(Box<Cause>);

#[derive(Clone)]
pub struct Cause {
    /// Its number in the table's definition.
    pub column: Option<usize>,
    pub error: Error,
    /// The text that PostgreSQL refused.
    pub value: Option<String>,
    /// The error shows nothing of the record but that column's value.
    pub is_of_value: bool,
    /// The error is not about the value, as a cancel is not, so no limit lets it pass.
    pub is_fatal: bool,
}

impl BadRow {
    pub fn of_value(column: usize, error: Error) -> Self {
        let mut bad = Self::new(Some(column), error);
        bad.is_of_value = true;
        bad
    }

    pub fn new(column: Option<usize>, error: Error) -> Self {
        Self(Box::new(Cause {
            is_of_value: false,
            column,
            error,
            value: None,
            is_fatal: false,
        }))
    }

    /// The error, with `place`, the column and the value in its context.
    pub fn into_error(self, place: &str, column: Option<&str>) -> Error {
        let column = column.map_or(String::new(), |name| format!(", column {name}"));
        let ours = format!("{place}{column}{}", self.unquoted_value());
        let mut error = self.0.error;
        error.context = Some(match error.context.take() {
            Some(inner) => format!("{inner}\n{ours}"),
            None => ours,
        });
        error
    }

    /// One line for a log.
    pub fn detail(&self) -> String {
        let mut detail = format!(
            "{}{}",
            clip(&self.error.message, DETAIL_BYTES),
            self.unquoted_value()
        );
        // A wrong number of fields is logged in COPY's words alone: the raw record shows the rest.
        if let Some(more) = &self.error.detail
            && self.error.sqlstate != SqlState::BAD_COPY_FILE_FORMAT
        {
            detail = format!("{detail}. {}", clip(more, DETAIL_BYTES));
        }
        detail
    }

    /// `: "value"`, unless the message quotes it already.
    fn unquoted_value(&self) -> String {
        match &self.value {
            Some(value) if !self.error.message.contains(&format!("\"{value}\"")) => {
                format!(": \"{}\"", clip(value, SHOWN_VALUE_BYTES))
            }
            _ => String::new(),
        }
    }
}

impl std::ops::Deref for BadRow {
    type Target = Cause;

    fn deref(&self) -> &Cause {
        &self.0
    }
}

impl std::ops::DerefMut for BadRow {
    fn deref_mut(&mut self) -> &mut Cause {
        &mut self.0
    }
}

fn clip(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    format!("{kept}{}", if kept.len() < text.len() { "..." } else { "" })
}

/// A bad row as the logs keep it.
pub struct Entry<'a> {
    pub url: &'a str,
    pub line: u64,
    /// In the database's encoding.
    pub raw_text: &'a [u8],
    pub raw_bytes: Option<&'a [u8]>,
    pub detail: &'a str,
    pub column: Option<&'a str>,
    pub sqlstate: &'a str,
}

impl<'a> Entry<'a> {
    pub fn write(&self, record: &mut Record) {
        // Text cannot be cut at any byte, so of a giant record only the first bytes are kept.
        let (text, bytes) = match self.raw_text.len() > RAW_BYTES {
            true => (&[][..], self.raw_bytes.unwrap_or(self.raw_text)),
            false => (self.raw_text, self.raw_bytes.unwrap_or_default()),
        };
        let bytes = &bytes[..bytes.len().min(RAW_BYTES)];
        let long_parts = self.url.len() + text.len() + bytes.len() + self.detail.len();
        record.0.reserve(long_parts + SHORT_PARTS_BYTES);
        record
            .bytes(self.url)
            .number(self.line)
            .bytes(text)
            .bytes(bytes);
        record
            .bytes(self.detail)
            .bytes(self.column.unwrap_or_default())
            .bytes(self.sqlstate);
    }

    pub fn read(fields: &mut Fields<'a>) -> Option<Self> {
        Some(Self {
            url: fields.text()?,
            line: fields.number()?,
            raw_text: fields.bytes()?,
            raw_bytes: Some(fields.bytes()?).filter(|bytes| !bytes.is_empty()),
            detail: fields.text()?,
            column: Some(fields.text()?).filter(|name| !name.is_empty()),
            sqlstate: fields.text()?,
        })
    }
}
