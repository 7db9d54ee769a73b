//! The first records of an object that is appended to, which must be like those to come.
//!
//! No error here shows any of the object's text: whoever may add to it need not be one who may read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::WritePlan;
use crate::definition::{Binding, Header, Matcher};
use crate::format::delimited::{Dialect, Index, Record, scalar};
use crate::format::text::{LineEnds, Window};
use crate::format::{ReadPlan, ReadRequest};
use crate::value::input::Zone;
use crate::{Error, Result};

pub struct Sample<'a> {
    pub plan: &'a WritePlan,
    /// In the database's encoding.
    pub text: Vec<u8>,
    /// Otherwise its last record may be cut.
    pub is_whole: bool,
}

impl Sample<'_> {
    /// For CSV and TEXT.
    pub fn check_fields(&self) -> Result<()> {
        let dialect = Dialect::of(
            &self.read_plan()?,
            self.plan.table.text.delimiter.as_deref(),
        )?;
        let window = Window {
            bytes: &self.text,
            at_end: self.is_whole,
            line: 1,
        };
        let mut index = Index::default();
        while index.len < self.text.len()
            && scalar::add_record(&dialect, window, &mut index).is_ok()
        {}
        if self.is_whole && index.len < self.text.len() {
            return Err(unlike("that ends inside a quoted field").with_hint(
                "The new rows would become part of that field. Check the options quote and escape.",
            ));
        }
        let columns = self.plan.file_columns().count();
        let is_skipped = |record: &&Record| {
            columns > 1 && matches!(&self.text[record.span.range()], b"" | b"\\.")
        };
        let mut records = index
            .records
            .iter()
            .filter(|record| !is_skipped(record))
            .peekable();
        let first = records.peek().copied();
        if let Some(odd) = records.find(|record| record.fields as usize != columns) {
            let (line, fields) = (odd.span.line + 1, odd.fields);
            return Err(unlike("with another delimiter or number of fields")
                .with_detail(format!(
                    "The table has {columns} fields, and its line {line} has {fields}."
                ))
                .with_hint("Give the table the object's columns, format, delimiter and header."));
        }
        let Some(first) = first.filter(|first| !first.span.range().is_empty()) else {
            return Ok(());
        };
        if columns > 1 && matches!(self.first_json_keys(), Some(Ok(_))) {
            return Err(unlike("that holds JSON").with_hint("Set the option format 'json'."));
        }
        let name = |field| {
            let raw = &self.text[first.field(field, &index.ends, dialect.delimiter.len())];
            let name = self
                .plan
                .charsets
                .display(dialect.quoting.value(raw, &mut Vec::new()).0);
            name.trim().to_owned()
        };
        self.check_header(&(0..columns).map(name).collect::<Vec<_>>())
    }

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
        let line_ends = LineEnds::of(&self.read_plan()?)?;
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

    /// JSON's fields go by name, so they may differ, as long as a scan would find a column in them.
    pub fn check_json(&self) -> Result<()> {
        if self.text.trim_ascii_start().starts_with(b"[") {
            return Err(unlike("that holds a JSON array")
                .with_hint("Export its rows again, which writes them as JSON Lines."));
        }
        let keys = match self.first_json_keys() {
            None => return Ok(()),
            Some(Err(error)) if error.is_eof() && !self.is_whole => return Ok(()),
            Some(keys) => keys.map_err(|_| {
                unlike("that does not hold JSON Lines")
                    .with_hint("Check the options file_name and format.")
            })?,
        };
        let bindings = self.matcher().bind(keys.keys().map(String::as_str));
        if !keys.is_empty() && bindings.iter().all(|one| *one == Binding::Missing) {
            return Err(unlike("with other fields")
                .with_detail("Its first record has none of the table's columns."));
        }
        Ok(())
    }

    fn first_json_keys(&self) -> Option<serde_json::Result<BTreeMap<String, IgnoredAny>>> {
        let text = self.plan.charsets.display(&self.text);
        serde_json::Deserializer::from_str(&text).into_iter().next()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        (self.plan.file_columns()).map(|(_, column)| column.name_in_file().trim())
    }

    fn matcher(&self) -> Matcher {
        Matcher::new(self.names())
    }

    /// A scan's of the same table, so that there is one way to split a record.
    fn read_plan(&self) -> Result<ReadPlan> {
        ReadPlan::new(ReadRequest {
            table: Arc::clone(&self.plan.table),
            charsets: self.plan.charsets.clone(),
            needed: vec![false; self.plan.table.columns.len()],
            conditions: Vec::new(),
            zone: Zone::default(),
            max_record_size: self.plan.max_record_bytes,
        })
    }
}

/// `how` completes "an object …".
pub fn unlike(how: &str) -> Error {
    Error::bad_file(format!("cannot append to an object {how}"))
}
