//! Puts a table's bad rows into errors and log entries.

use std::sync::Arc;

use bucket_engine::definition::TableDefinition;
use bucket_engine::{Error, Notice};

use super::discretion::Discretion;
use super::hints::Hints;
use super::{BadRow, Entry, Place};
use crate::pg::catalog::relation::Relation;

pub struct Wording {
    pub table_name: String,
    table: Arc<TableDefinition>,
    hints: Hints,
    discretion: Discretion,
}

impl Wording {
    pub fn new(relation: &Relation, table: &Arc<TableDefinition>) -> Self {
        Self {
            table_name: relation.name.clone(),
            table: table.clone(),
            hints: Hints::new(table.clone()),
            discretion: Discretion::new(relation),
        }
    }

    /// A line for an error's context.
    pub fn place(&self, url: &str, line: u64) -> String {
        let unit = self.table.format.unit;
        format!("object \"{url}\", {unit} {line}")
    }

    /// What the reader may see of an error about an object as a whole.
    pub fn screen(&self, error: Error) -> Error {
        self.discretion.screen(error)
    }

    pub fn shows_records(&self) -> bool {
        self.discretion.shows_records()
    }

    /// Call it for each bad row, so that a failure can hint at the first.
    pub fn note(&mut self, place: &Place, bad: &BadRow) {
        self.hints.note_first(place, bad);
    }

    /// Forgets the first bad row.
    pub fn start_again(&mut self) {
        self.hints = Hints::new(self.table.clone());
    }

    /// The error if this row ends the statement.
    pub fn failure(&self, place: &Place, bad: &BadRow) -> Error {
        let mut shown = if self.discretion.shows(bad) {
            bad.clone()
        } else {
            Discretion::hide(bad)
        };
        if self.discretion.shows_records() {
            shown.error.hint = self.hints.for_failure(place, bad);
        }
        shown.into_error(
            &self.place(&place.object.url, place.origin.line(place.row)),
            self.column(bad),
        )
    }

    pub fn with_entry(&self, place: &Place, bad: &BadRow, log: impl FnOnce(&Entry)) {
        let raw = place.origin.record(place.row);
        log(&Entry {
            url: &place.object.url,
            line: place.origin.line(place.row),
            raw_text: &raw.text,
            raw_bytes: raw.bytes.as_deref(),
            detail: &bad.detail(),
            column: self.column(bad),
            sqlstate: bad.error.sqlstate.as_str(),
        });
    }

    pub fn announcement(&self, rejected: u64) -> Notice {
        let rows = if rejected == 1 { "row" } else { "rows" };
        Notice::new(format!(
            "{rejected} {rows} rejected from foreign table \"{}\"",
            self.table_name
        ))
    }

    fn column(&self, bad: &BadRow) -> Option<&str> {
        bad.column
            .map(|number| self.table.columns[number].name.as_str())
    }
}
