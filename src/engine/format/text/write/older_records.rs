//! The first records of an object that is appended to, which must be like those to come.
//!
//! No error here shows any of the object's text: whoever may add to it need not be one who may read it.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use crate::definition::{Binding, Header, Matcher};
use crate::format::text::LineEnds;
use crate::format::write::WritePlan;
use crate::{Error, Result};

pub struct OlderRecords<'a> {
    pub plan: &'a WritePlan,
    /// In the database's encoding.
    pub text: Vec<u8>,
    /// Otherwise its last record may be cut.
    pub is_whole: bool,
}

impl OlderRecords<'_> {
    /// `fields` are the first record's, one for each column.
    pub fn check_header(&self, fields: &[String]) -> Result<()> {
        let bindings = self.matcher().bind(fields.iter().map(String::as_str));
        if self.plan.table.text.header == Header::None {
            // In columns of text the names, each at its own place, may as well be a row.
            let may_be_row = (self.plan.file_columns().zip(0..)).all(|((_, column), at)| {
                bindings[at] == Binding::Field(at) && !column.ty.is_number() && !column.ty.has_day()
            });
            return match may_be_row || bindings.contains(&Binding::Missing) {
                true => Ok(()),
                false => Err(unlike("that has a header")
                    .with_detail("The table has none.")
                    .with_hint("Set the option header 'true'.")),
            };
        }
        let mut names = self.names().enumerate();
        match names.find(|&(at, name)| fields[at] != name && bindings[at] != Binding::Field(at)) {
            None => Ok(()),
            Some((at, name)) => Err(unlike("with another header")
                .with_detail(format!("Field {} of its first line is not \"{name}\".", at + 1))
                .with_hint("Give the table the object's columns, in their order. If the object has no header, drop the option header.")),
        }
    }

    /// The lines that are not blank, each with its number.
    pub fn lines(&self) -> Result<Vec<(usize, &[u8])>> {
        let line_ends = LineEnds::of(&self.plan.read_plan()?)?;
        let mut rest = &self.text[..];
        let lines = std::iter::from_fn(|| {
            let end = line_ends
                .find(rest, self.is_whole)
                .filter(|_| !rest.is_empty())?;
            let line = &rest[..end.start];
            rest = &rest[end.end..];
            Some(line)
        });
        Ok(((1..)
            .zip(lines)
            .filter(|(_, line)| !line.trim_ascii().is_empty()))
        .collect())
    }

    pub fn first_json_keys(&self) -> Option<serde_json::Result<BTreeMap<String, IgnoredAny>>> {
        let text = self.plan.charsets.display(&self.text);
        serde_json::Deserializer::from_str(&text).into_iter().next()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        (self.plan.file_columns()).map(|(_, column)| column.name_in_file().trim())
    }

    pub fn matcher(&self) -> Matcher {
        Matcher::new(self.names())
    }
}

/// `how` completes "an object …".
pub fn unlike(how: &str) -> Error {
    Error::bad_file(format!("cannot append to an object {how}"))
}
