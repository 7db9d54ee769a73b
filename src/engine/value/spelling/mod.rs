//! Rewrites dates, numbers and bytes from a table's own spelling into PostgreSQL's.

mod date;
mod guess;
mod number;
mod order;

pub use guess::{date_advice, fitting_templates, number_advice};
pub use order::{Evidence, order_evidence, reorder};

use crate::definition::{Column, ColumnType, DateTemplate, TableDefinition};
use crate::value::charset::Charsets;
use crate::{Error, Result, SqlState};
use date::DateSpelling;
use number::NumberSpelling;

/// How much of a value an error shows.
const SHOWN_CHARS: usize = 100;

pub struct Spelling(Rules);

enum Rules {
    Date(DateSpelling),
    Number(NumberSpelling),
    Hex,
}

impl Spelling {
    /// `None` if the column's fields are spelled as PostgreSQL spells them.
    pub fn of(
        column: &Column,
        table: &TableDefinition,
        charsets: &dyn Charsets,
    ) -> Result<Option<Self>> {
        if let Some(template) = &column.options.date_template {
            if template.has_zone() && !matches!(column.ty, ColumnType::TimestampTz { .. }) {
                let message = format!(
                    "column \"{}\" has no time zone, but its template \"{}\" has an offset",
                    column.name, template.text
                );
                return Err(Error::new(SqlState::DATATYPE_MISMATCH, message).with_hint(
                    "Declare the column as timestamptz, or give it a timestamp_format of its own.",
                ));
            }
            let mut date = DateSpelling::new(template, charsets)?;
            date.keeps_time = table.strict;
            return Ok(Some(Self(Rules::Date(date))));
        }
        if column.options.is_hex {
            return Ok(Some(Self(Rules::Hex)));
        }
        let options = &table.text;
        let (decimal, thousands) = (options.decimal_separator, options.thousands_separator);
        if !column.ty.is_number() || (decimal.is_none() && thousands.is_none()) {
            return Ok(None);
        }
        Self::number(decimal.unwrap_or('.'), thousands, charsets).map(Some)
    }

    pub fn date(template: &DateTemplate, charsets: &dyn Charsets) -> Result<Self> {
        Ok(Self(Rules::Date(DateSpelling::new(template, charsets)?)))
    }

    pub fn number(decimal: char, thousands: Option<char>, charsets: &dyn Charsets) -> Result<Self> {
        Ok(Self(Rules::Number(NumberSpelling::new(
            decimal, thousands, charsets,
        )?)))
    }

    /// Appends the plain spelling of `field`, and says whether it has one.
    pub fn respell(&self, field: &[u8], plain: &mut Vec<u8>) -> bool {
        match &self.0 {
            Rules::Date(date) => date.respell(field.trim_ascii(), plain).is_ok(),
            Rules::Number(number) => number.respell(field.trim_ascii(), plain).is_some(),
            Rules::Hex => {
                let digits = field.trim_ascii();
                plain.extend_from_slice(&b"\\x0"[..2 + digits.len() % 2]);
                plain.extend_from_slice(digits);
                digits.iter().all(u8::is_ascii_hexdigit)
            }
        }
    }

    /// Why `respell` does not take `field`.
    pub fn refusal(&self, field: &[u8], column: &Column, charsets: &dyn Charsets) -> Error {
        let shown = format!("{:.SHOWN_CHARS$}", charsets.display(field));
        let (sqlstate, detail) = match &self.0 {
            Rules::Date(date) => date.explain(field.trim_ascii()),
            Rules::Number(number) => (SqlState::INVALID_TEXT_REPRESENTATION, number.describe()),
            Rules::Hex => (
                SqlState::INVALID_TEXT_REPRESENTATION,
                "The column takes hex digits.".to_owned(),
            ),
        };
        let message = match sqlstate {
            SqlState::DATETIME_FIELD_OVERFLOW => {
                format!("date/time field value out of range: \"{shown}\"")
            }
            _ => format!(
                "invalid input syntax for type {}: \"{shown}\"",
                column.type_name
            ),
        };
        Error::new(sqlstate, message).with_detail(detail)
    }
}
