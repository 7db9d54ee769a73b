//! An `OPTIONS (…)` clause, read from a script or put together from other clauses.

use super::cursor::Cursor;
use super::lexer::Kind;
use super::literal::{quote, quote_name};
use crate::Result;

#[derive(Clone)]
pub enum OptionValue {
    Text(String),
    /// A string constant that only the server can decode, as it is written.
    Constant(String),
}

impl<T: Into<String>> From<T> for OptionValue {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl OptionValue {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let start = *cursor;
        if cursor
            .take(|token| (token.kind == Kind::String(None)).then_some(()))
            .is_some()
        {
            return Ok(Self::Constant(start.up_to(cursor).sql()));
        }
        cursor.expect_string().map(Self::from)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Constant(_) => None,
        }
    }
}

#[derive(Default)]
pub struct OptionList(pub Vec<(String, OptionValue)>);

impl OptionList {
    /// From the parenthesis on.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let mut options = Self::default();
        for mut item in cursor.list()? {
            options.push(item.name()?, OptionValue::parse(&mut item)?);
            item.expect_end("\",\" or \")\"")?;
        }
        Ok(options)
    }

    pub fn push(&mut self, name: &str, value: impl Into<OptionValue>) {
        self.0.push((name.to_owned(), value.into()));
    }

    /// Like `push`, unless the list says so already. A contradiction is left for the server to refuse.
    pub fn set(&mut self, name: &str, value: &str) {
        if self.get(name).and_then(OptionValue::text) != Some(value) {
            self.push(name, value);
        }
    }

    pub fn get(&self, name: &str) -> Option<&OptionValue> {
        self.position(name).map(|index| &self.0[index].1)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.text()
    }

    /// Whether the format is one whose fields are all text.
    pub fn holds_text(&self) -> bool {
        let format = self.text("format").unwrap_or("text").to_ascii_lowercase();
        ["text", "txt", "csv", "fixed", "custom", "sequencefile"].contains(&format.as_str())
    }

    pub fn remove(&mut self, name: &str) -> Option<OptionValue> {
        self.position(name).map(|index| self.0.remove(index).1)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// The clause after `space`, or nothing for an empty list.
    pub fn sql(&self, space: &str) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let option = |(name, value): &(String, OptionValue)| {
            // Every keyword may name an option, so only the characters decide on quotes.
            let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
                && name
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            let name = if is_plain {
                name.clone()
            } else {
                quote_name(name)
            };
            match value {
                OptionValue::Text(text) => format!("{name} {}", quote(text)),
                OptionValue::Constant(constant) => format!("{name} {constant}"),
            }
        };
        let options: Vec<_> = self.0.iter().map(option).collect();
        format!("{space}OPTIONS ({})", options.join(", "))
    }
}
