//! Keeps `DateStyle` from settling in silence whether a date's day or its month comes first.

use std::cell::RefCell;

use bucket_engine::definition::{Column, DateOrder};
use bucket_engine::value::spelling::{Evidence, order_evidence};
use bucket_engine::{Error, SqlState};

use crate::pg::runtime::{clock, text};

/// What one column's values have shown, in the current object.
pub struct DayOrder {
    column: String,
    assumed: DateOrder,
    seen: RefCell<Seen>,
}

#[derive(Default)]
enum Seen {
    #[default]
    Nothing,
    /// The first value that reads both ways, and its line.
    Doubt(String, Option<u64>),
    Confirmation,
}

impl DayOrder {
    /// `None` if the column has no dates, or an order of its own.
    pub fn watch(column: &Column) -> Option<Self> {
        (column.ty.may_hold_dates() && column.options.date_order.is_none()).then(|| Self {
            column: column.name.clone(),
            assumed: clock::session_date_order(),
            seen: RefCell::default(),
        })
    }

    /// Takes a value that is left to PostgreSQL.
    pub fn note(&self, value: &[u8], line: impl Fn() -> Option<u64>) {
        let mut seen = self.seen.borrow_mut();
        if matches!(*seen, Seen::Confirmation) {
            return;
        }
        for evidence in order_evidence(value, self.assumed) {
            match (evidence, &*seen) {
                (Evidence::Confirms, _) => *seen = Seen::Confirmation,
                (Evidence::ReadsBothWays, Seen::Nothing) => {
                    *seen = Seen::Doubt(text::from_database(value), line());
                }
                (Evidence::ReadsBothWays, _) => {}
            }
        }
    }

    /// Ends an object. Returns the error, unless its values leave no doubt.
    pub fn take_doubt(&self, url: &str) -> Option<Error> {
        let Seen::Doubt(value, line) = self.seen.take() else {
            return None;
        };
        let (column, assumed) = (&self.column, self.assumed.name());
        let line = line.map_or(String::new(), |line| format!(", line {line}"));
        Some(
            Error::new(
                SqlState::INVALID_DATETIME_FORMAT,
                format!("dates in column \"{column}\" could have their day or their month first"),
            )
            .with_detail(format!(
                "\"{value:.100}\" reads both ways, and no value that was read from the object confirms the order {assumed} of DateStyle."
            ))
            .with_hint("Set the option date_order to 'DMY', 'MDY' or 'YMD', on the column, the table or the server.")
            .with_context(format!("object \"{url}\"{line}, column {column}")),
        )
    }
}
