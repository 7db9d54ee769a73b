//! Keeps values and records out of the messages of a role that may not select them.
//!
//! A scan also checks columns and rows that the query, a view or a policy then leaves out.

use std::cell::OnceCell;

use bucket_engine::{Error, SqlState};

use super::BadRow;
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::{privileges, roles};

const WITHHELD: &str = "The cause is shown only to a role that may select the foreign table's own columns, with no row security in between.";

pub struct Discretion {
    table: Oid,
    /// Of each column, in a row.
    places: Vec<usize>,
    /// In a `SECURITY DEFINER` function, one role runs the query and another gets its messages.
    readers: [Oid; 2],
    /// For each column, once a message has needed it.
    visible: OnceCell<Vec<bool>>,
}

impl Discretion {
    pub fn new(relation: &Relation) -> Self {
        Self {
            table: relation.oid,
            places: relation
                .attributes
                .iter()
                .map(|attribute| attribute.index)
                .collect(),
            readers: [roles::current_user(), roles::outer_user()],
            visible: OnceCell::new(),
        }
    }

    /// Whether a message may show any part of a record.
    pub fn shows_records(&self) -> bool {
        !self.visible().contains(&false)
    }

    /// Whether the error of this bad row may be shown as it is.
    pub fn shows(&self, bad: &BadRow) -> bool {
        let own_column = bad.column.filter(|_| bad.is_of_value);
        self.shows_records() || own_column.is_some_and(|column| self.visible()[column])
    }

    /// For an error about an object as a whole.
    pub fn screen(&self, error: Error) -> Error {
        match !is_about_content(error.sqlstate) || self.shows_records() {
            true => error,
            false => withhold(error, "the object cannot be read as the table declares it"),
        }
    }

    /// What is left of a bad row that is not to be shown.
    pub fn hide(bad: &BadRow) -> BadRow {
        let mut hidden = bad.clone();
        if is_about_content(bad.error.sqlstate) {
            hidden.error = withhold(bad.error.clone(), "bad row");
            hidden.error.context = None;
            hidden.value = None;
        }
        hidden
    }

    fn visible(&self) -> &[bool] {
        self.visible.get_or_init(|| {
            // A function's own table shows its rows to the caller anyway.
            if self.table == Oid::INVALID {
                return Vec::new();
            }
            let is_secured = (self.readers.iter())
                .any(|&role| privileges::has_row_security_above(self.table, role));
            let may_select = |&place: &usize| {
                !is_secured
                    && (self.readers.iter())
                        .all(|&role| privileges::may_select_column(self.table, place, role))
            };
            self.places.iter().map(may_select).collect()
        })
    }
}

/// Such an error may quote data. Those of a store, of resources and of a cancel are not.
pub fn is_about_content(sqlstate: SqlState) -> bool {
    sqlstate != SqlState::INSUFFICIENT_PRIVILEGE
        && !matches!(
            &sqlstate.0[..2],
            b"08" | b"28" | b"40" | b"53" | b"57" | b"58"
        )
}

fn withhold(error: Error, message: &str) -> Error {
    let mut withheld = Error::new(error.sqlstate, message).with_detail(WITHHELD);
    withheld.context.clone_from(&error.context);
    withheld
}
