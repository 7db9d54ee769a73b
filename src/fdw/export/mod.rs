//! Writing to a foreign table: which statements may, and what `EXPLAIN` shows of them.

mod header_file;
pub mod query;
mod statement;
mod transaction;

use std::ffi::CStr;

use bucket_engine::definition::{TableDefinition, WriteMode};
use bucket_engine::{Error, SqlState, codec};
use statement::Statement;

use super::catalog::{Origin, Table};
use crate::pg::Oid;
use crate::pg::callbacks::modify::{Change, Insertion};
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::outgoing::Slot;
use crate::pg::runtime::error::raise;

/// Empty if `write_mode 'ignore'` has found objects.
pub struct Exporter(Option<Statement>);

impl Insertion for Exporter {
    fn check(relation: &Relation, change: Change) {
        let name = &relation.name;
        let refuse = |what: &str, hint: &str| -> ! {
            raise(
                Error::unsupported(format!("cannot {what} foreign table \"{name}\""))
                    .with_hint(hint),
            )
        };
        let rewrite = "Objects cannot be changed in place. Export the rows that should remain through a write-only table with write_mode 'overwrite'.";
        match change {
            Change::Update => refuse("update", rewrite),
            Change::Delete => refuse("delete from", rewrite),
            Change::Truncate => refuse(
                "truncate",
                "To delete the objects, insert no rows into a write-only table with write_mode 'overwrite'.",
            ),
            _ if Table::define(relation).definition.write.is_none() => raise(
                Error::new(
                    SqlState::WRONG_OBJECT_TYPE,
                    format!("cannot insert into read-only foreign table \"{name}\""),
                )
                .with_hint("Export through a table with the option write_only 'true'."),
            ),
            Change::InsertOnConflict => refuse(
                "use ON CONFLICT with",
                "Rows never conflict there. The option write_mode says what happens if objects exist.",
            ),
            Change::Insert => {}
        }
    }

    fn begin(relation: &Relation, user: Oid, routed: bool) -> Self {
        let table = Table::define(relation);
        if routed && mode(&table.definition) == Some(WriteMode::Overwrite) {
            let message = format!(
                "cannot overwrite foreign table \"{}\" through its parent",
                relation.name
            );
            raise(
                Error::unsupported(message)
                    .with_detail("Whether its objects are deleted would depend on whether any row reaches it.")
                    .with_hint("Insert into the partition itself."),
            );
        }
        Self(Statement::begin(
            relation,
            Origin::Catalog(relation.oid),
            table,
            user,
        ))
    }

    #[inline]
    fn insert(&mut self, row: &Slot) -> bool {
        self.0
            .as_mut()
            .map(|statement| statement.insert(row))
            .is_some()
    }

    fn end(&mut self) {
        if let Some(statement) = self.0.take() {
            statement.end();
        }
    }

    fn explain(relation: &Relation) -> Vec<(&'static CStr, String)> {
        let table = Table::define(relation).definition;
        let location = &table.locations[0];
        let file_name = table
            .write
            .as_ref()
            .and_then(|write| write.file_name.as_deref());
        let url = format!(
            "{}{}{}",
            location.url_root,
            location.prefix,
            file_name.unwrap_or_default()
        );
        let mut lines = vec![
            (c"Location", url),
            (c"Format", table.format.name().to_owned()),
        ];
        lines.extend(
            table
                .codec
                .map(|codec| (c"Compression", codec::name(codec).to_owned())),
        );
        lines.extend(mode(&table).map(|mode| (c"Write Mode", format!("{mode:?}").to_lowercase())));
        lines
    }
}

fn mode(table: &TableDefinition) -> Option<WriteMode> {
    table.write.as_ref().map(|write| write.mode)
}
