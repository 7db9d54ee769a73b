//! One object's options: each known, well-formed and given once.

use super::spec::{Direction, Kind, Scope, Spec};
use super::table::{OPTIONS, closest, find, in_scope};
use super::value::{Value, invalid};
use crate::definition::{Declares, Encoding, FileEncoding, Format, Formats};
use crate::{Error, Result, SqlState};

struct Entry {
    spec: &'static Spec,
    spelling: String,
    value: Value,
}

/// Getters take an option's own name, whichever spelling the user chose.
pub struct Given {
    scope: Scope,
    formats: Formats,
    entries: Vec<Entry>,
}

impl Given {
    pub fn new<'a>(
        scope: Scope,
        options: impl IntoIterator<Item = &'a (String, String)>,
    ) -> Result<Self> {
        Self::with_formats(&[], scope, options)
    }

    /// For options that name a format, or must apply to one.
    pub fn with_formats<'a>(
        formats: Formats,
        scope: Scope,
        options: impl IntoIterator<Item = &'a (String, String)>,
    ) -> Result<Self> {
        let entries = Vec::new();
        let mut given = Self {
            scope,
            formats,
            entries,
        };
        for (name, text) in options {
            given.add(name, text)?;
        }
        Ok(given)
    }

    pub fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let spec = find(self.scope, name).ok_or_else(|| unknown_option(self.scope, name))?;
        let value = Value::parse(spec, name, text, self.formats)?;
        match self.entry(spec.name) {
            Some(earlier) if earlier.value != value => Err(Error::new(
                SqlState::SYNTAX_ERROR,
                format!("options \"{}\" and \"{name}\" disagree", earlier.spelling),
            )
            .with_detail(format!("Both set \"{}\".", spec.name))
            .with_hint("Remove one of them.")),
            Some(_) => Ok(()),
            None => {
                let spelling = name.to_owned();
                self.entries.push(Entry {
                    spec,
                    spelling,
                    value,
                });
                Ok(())
            }
        }
    }

    pub fn format(&self) -> &'static Format {
        let is_named = |format: &&&Format| {
            (format.keywords.iter()).any(|it| Some(it[0]) == self.word("format"))
        };
        self.formats
            .iter()
            .find(is_named)
            .unwrap_or(&self.formats[0])
    }

    /// Refuses an option that would have no effect, unless it only says what holds anyway.
    pub fn check_applies(&self, format: &Format, writes: bool) -> Result<()> {
        for Entry {
            spec,
            spelling,
            value,
        } in &self.entries
        {
            let is_off = matches!(value, Value::Bool(false) | Value::Word("disable"));
            // Text in a typed file is UTF-8 anyway.
            let is_implied = format.declares == Declares::NamesAndTypes
                && *value == Value::Encoding(FileEncoding::Postgres(Encoding::UTF8));
            if is_implied || (is_off && spec.name != "force_mapping") {
                continue;
            }
            let refuse =
                |what: &str| invalid(format!("option \"{spelling}\" does not apply to {what}"));
            let names = Format::limited_to(self.formats, spec.name);
            if !names.is_empty() && !format.lists(spec.name) {
                return Err(
                    refuse(&format!("format \"{}\"", format.name())).with_hint(format!(
                        "It applies to these formats: {}.",
                        names.join(", ")
                    )),
                );
            }
            match (spec.direction, writes) {
                (Direction::Read, true) => return Err(refuse("a write-only table")),
                (Direction::Write, false) => {
                    return Err(refuse("a read-only table")
                        .with_hint("Set the option write_only 'true' on a table for exports."));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Refuses two options that exclude each other.
    pub fn check_apart(&self, one: &str, other: &str) -> Result<()> {
        if self.is_set(one) && self.is_set(other) {
            return Err(invalid(format!(
                "options \"{one}\" and \"{other}\" cannot be used together"
            )));
        }
        Ok(())
    }

    /// Given, and not as `false`.
    pub fn is_set(&self, name: &str) -> bool {
        self.value(name)
            .is_some_and(|value| *value != Value::Bool(false))
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.entry(name).map(|entry| &entry.value)
    }

    pub fn bool(&self, name: &str) -> Option<bool> {
        match self.value(name)? {
            Value::Bool(value) => Some(*value),
            _ => None,
        }
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        match self.value(name)? {
            Value::Integer(value) => Some(*value),
            _ => None,
        }
    }

    pub fn word(&self, name: &str) -> Option<&'static str> {
        match self.value(name)? {
            Value::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.value(name)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        debug_assert!(in_scope(self.scope).any(|spec| spec.name == name), "{name}");
        self.entries.iter().find(|entry| entry.spec.name == name)
    }
}

/// Names the option but never its value, which may be a key under a misspelled name.
fn unknown_option(scope: Scope, name: &str) -> Error {
    let error = |message| Error::new(SqlState::FDW_INVALID_OPTION_NAME, message);
    if let Some(spec) = OPTIONS.iter().find(|spec| spec.is_called(name)) {
        let error = error(format!(
            "option \"{name}\" is not valid for a {}",
            scope.noun()
        ))
        .with_hint(format!("Set it on the {}.", spec.scopes[0].noun()));
        return match (spec.kind, scope) {
            (Kind::Secret, Scope::Server) => {
                error.with_detail("Every role can read a server's options.")
            }
            _ => error,
        };
    }
    let spellings = || in_scope(scope).flat_map(Spec::spellings);
    let lower = name.to_ascii_lowercase();
    let related = || {
        spellings()
            .find(|own| lower.len() >= 3 && (own.starts_with(&lower) || lower.starts_with(own)))
    };
    let hint = match closest(name, spellings()).or_else(related) {
        Some(meant) => format!("Perhaps you meant the option \"{meant}\"."),
        None if scope == Scope::Wrapper => "There are no valid options in this context.".to_owned(),
        None => {
            let names: Vec<_> = in_scope(scope).map(|spec| spec.name).collect();
            format!("Valid options in this context are: {}.", names.join(", "))
        }
    };
    error(format!("invalid option \"{name}\"")).with_hint(hint)
}
