//! The error for a value that would not read back as it was.

use crate::definition::Column;
use crate::value::charset::Charsets;
use crate::value::output::Value;
use crate::{Error, SqlState};

const SHOWN_BYTES: usize = 100;

/// Why a value cannot be written, and what to do about it.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub detail: &'static str,
    pub hint: &'static str,
}

impl Refusal {
    pub const EMPTY_IS_NULL: Self = Self {
        detail: "An empty string would read back as NULL.",
        hint: "Set the option empty_as_null 'true' to allow that, or use format 'csv'.",
    };

    pub const EQUALS_NULL: Self = Self {
        detail: "It equals the null string, and would read back as NULL.",
        hint: "Set the option null to something that no value equals.",
    };

    #[cold]
    pub fn error(self, charsets: &dyn Charsets, column: &Column, value: Value) -> Error {
        let message = format!("value of column \"{}\" could not be read back", column.name);
        Error::new(SqlState::DATA_EXCEPTION, message)
            .with_detail(self.detail)
            .with_hint(self.hint)
            .with_context(value_context(charsets, column, value))
    }
}

/// A column and the start of its value, as `COPY` shows them.
pub fn value_context(charsets: &dyn Charsets, column: &Column, value: Value) -> String {
    if value == Value::Null {
        return format!("column {}: null", column.name);
    }
    let mut text = Vec::new();
    value.print(&mut text);
    let shown = charsets.checked_len(charsets.database(), &text[..text.len().min(SHOWN_BYTES)]);
    let more = if shown < text.len() { "..." } else { "" };
    format!(
        "column {}: \"{}{more}\"",
        column.name,
        charsets.display(&text[..shown])
    )
}
