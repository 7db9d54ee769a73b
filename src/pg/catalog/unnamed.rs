//! A table that is in no catalog, and its rows as JSON.

use std::fmt::Write;

use bucket_engine::definition::Column;
use pgrx::pg_sys::{self, Datum, Oid};

use super::foreign::Options;
use super::relation::{Attribute, Kind, Relation};
use super::{roles, types};
use crate::pg::exec::row::Row;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{Jsonb, Value};
use crate::pg::runtime::text;

impl Relation {
    /// Each column is its name, its type as SQL spells it, and its options.
    pub fn unnamed<'a>(
        name: &str,
        columns: impl Iterator<Item = (&'a str, &'a str, &'a Options)>,
    ) -> Self {
        let parse = |(name, sql_type, options): (&str, &str, &Options)| {
            let (type_oid, typmod) = parse_type(sql_type);
            ((name.to_owned(), type_oid, typmod), options.clone())
        };
        let (typed, options): (_, Vec<_>) = columns.map(parse).unzip();
        let mut relation = Self::of_types(name, typed);
        for (attribute, options) in relation.attributes.iter_mut().zip(options) {
            attribute.options = options;
        }
        relation
    }

    /// Each column is its name, its type and its modifier.
    pub fn of_types(name: &str, columns: Vec<(String, Oid, i32)>) -> Self {
        let attribute =
            |(index, (name, type_oid, typmod)): (usize, (String, Oid, i32))| Attribute {
                index,
                type_oid,
                typmod,
                collation: Oid::INVALID,
                is_virtual: false,
                column: Column::new(
                    &name,
                    types::column_type(type_oid, typmod),
                    &types::type_name(type_oid, typmod),
                ),
                options: Options::new(),
            };
        let attributes = Vec::from_iter(columns.into_iter().enumerate().map(attribute));
        Self {
            oid: Oid::INVALID,
            name: name.to_owned(),
            schema: String::new(),
            owner: roles::current_user(),
            kind: Kind::Foreign,
            width: attributes.len(),
            attributes,
            options: Options::new(),
        }
    }

    /// What `to_jsonb` makes of one of its rows.
    pub fn row_as_json(&self, row: &Row) -> Jsonb {
        let mut columns = String::new();
        let mut cells = Vec::new();
        for Attribute {
            index,
            type_oid,
            column,
            ..
        } in &self.attributes
        {
            cells.push(Cell(
                *type_oid,
                (!row.nulls[*index]).then_some(row.values[*index]),
            ));
            let comma = if columns.is_empty() { "" } else { ", " };
            let _ = write!(
                columns,
                "{comma}${} AS {}",
                cells.len(),
                text::quote_identifier(&column.name)
            );
        }
        let parameters = Vec::from_iter(cells.iter().map(|cell| cell as &dyn Value));
        let sql = format!("SELECT pg_catalog.to_jsonb(r.*) FROM (SELECT {columns}) r");
        Jsonb(spi::value(&sql, &parameters).expect("a row is not NULL"))
    }
}

struct Cell(Oid, Option<Datum>);

impl Value for Cell {
    fn typed_datum(&self) -> (Oid, Option<Datum>) {
        (self.0, self.1)
    }
}

fn parse_type(sql_type: &str) -> (Oid, i32) {
    let (sql_type, mut type_oid, mut typmod) = (text::to_c(sql_type), Oid::INVALID, -1);
    // SAFETY: it fills the two variables or throws.
    unsafe {
        pg_sys::parseTypeString(
            sql_type.as_ptr(),
            &raw mut type_oid,
            &raw mut typmod,
            #[cfg(feature = "pg15")]
            false,
            #[cfg(not(feature = "pg15"))]
            std::ptr::null_mut(),
        );
    }
    (type_oid, typmod)
}
