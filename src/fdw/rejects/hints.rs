//! Gives the error that ends a scan the likely causes of its first and last bad rows.

use std::sync::Arc;

use bucket_engine::definition::TableDefinition;
use bucket_engine::format::hints::{Symptom, hint};

use super::{BadRow, Place};
use crate::pg;

pub struct Hints {
    table: Arc<TableDefinition>,
    /// The first bad row's line and hint, once there is one.
    first: Option<(u64, Option<String>)>,
}

impl Hints {
    pub fn new(table: Arc<TableDefinition>) -> Self {
        Self { table, first: None }
    }

    /// Under a limit, a header or a title is long past when the scan fails.
    pub fn note_first(&mut self, place: &Place, bad: &BadRow) {
        if self.first.is_none() && self.table.rejects.limit.is_some() {
            self.first = Some((place.origin.line(place.row), self.of(place, bad)));
        }
    }

    pub fn for_failure(&self, place: &Place, bad: &BadRow) -> Option<String> {
        let last = self.of(place, bad);
        let first = match &self.first {
            Some((line, Some(first))) if !bad.is_fatal && last.as_ref() != Some(first) => {
                Some(format!("On the first bad row, at line {line}: {first}"))
            }
            _ => None,
        };
        last.into_iter()
            .chain(first)
            .reduce(|last, first| format!("{last}\n{first}"))
    }

    fn of(&self, place: &Place, bad: &BadRow) -> Option<String> {
        let own = || bad.error.hint.clone();
        let is_of_file = |column: usize| self.table.columns[column].is_in_file();
        if bad.is_fatal || !bad.column.is_none_or(is_of_file) {
            return own();
        }
        if let Some(hint) = place.origin.foreign_content() {
            return Some(hint);
        }
        let symptom = Symptom {
            record: &place.origin.record(place.row),
            line: place.origin.line(place.row),
            is_first: place.rows_before == 0,
            column: bad.column,
            value: bad.value.as_deref(),
            error: &bad.error,
        };
        hint(
            &self.table,
            &*pg::charsets(self.table.text.encoding),
            &symptom,
        )
        .or_else(own)
    }
}
