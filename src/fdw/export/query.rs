//! Exports a query's rows through a write-only table that is in no catalog.

use std::collections::HashSet;
use std::sync::Arc;

use bucket_engine::definition::{
    self, Column, ColumnSource, Declares, Header, Scope, TableDefinition, WriteMode,
};
use bucket_engine::export::Written;
use bucket_engine::{Error, SqlState, format};

use super::statement::Statement;
use crate::fdw::catalog::Origin;
use crate::pg::Oid;
use crate::pg::catalog::foreign::Options;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::query;
use crate::pg::runtime::error::{OrRaise, raise};
use crate::pg::runtime::text;

/// Starts the names of the objects.
const TABLE_NAME: &str = "export";
/// What PostgreSQL calls an expression that has no name.
const NO_NAME: &str = "?column?";

/// The current user must have `USAGE` on the server. `columns` has the options of some, by name.
pub fn export_query(
    sql: &str,
    server: Oid,
    mut options: Options,
    columns: &[(String, Options)],
) -> Vec<Written> {
    text::require_intact(sql, "the query");
    options.push(("write_only".to_owned(), "true".to_owned()));
    for (name, value) in (columns.iter().flat_map(|(_, own)| own)).chain(&options) {
        text::require_intact(value, &format!("option \"{name}\""));
    }
    let user = roles::current_user();
    let is_superuser = roles::is_superuser(user);
    // Its notices are about a table that is kept.
    definition::validate(format::all(), Scope::Table, &options, is_superuser).or_raise();
    query::with_result(sql, |result| {
        let mut relation = Relation::of_types(TABLE_NAME, result.columns());
        relation.options = options;
        for (name, own) in columns {
            let at = find_column(&relation, name);
            relation.attributes[at].options.clone_from(own);
        }
        let relation = Arc::new(relation);
        let origin = Origin::Call(server, relation.clone());
        let table = origin.required_table();
        check_names(&table.definition);
        check_types(&table.definition);
        let ignores = table
            .definition
            .write
            .as_ref()
            .is_some_and(|it| it.mode == WriteMode::Ignore);
        if ignores && !result.is_plain_select() {
            raise(
                Error::new(
                    SqlState::INVALID_PARAMETER_VALUE,
                    "write_mode 'ignore' takes only a plain SELECT",
                )
                .with_detail(
                    "The rows that this statement deletes or changes might be written nowhere.",
                ),
            );
        }
        let mut statement = Statement::begin(&relation, origin, table, user);
        result.each_row(&mut |row| {
            if let Some(statement) = &mut statement {
                statement.insert(row);
            }
        });
        statement.map_or_else(Vec::new, |statement| statement.end().written())
    })
}

fn find_column(relation: &Relation, name: &str) -> usize {
    let mut named = (relation.attributes.iter()).filter(|it| it.column.name == name);
    match (named.next(), named.next()) {
        (Some(attribute), None) => attribute.index,
        (Some(_), Some(_)) => raise(repeated(name)),
        (None, _) => raise(Error::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" named in \"columns\" is not in the query's result"),
        )),
    }
}

/// Where the objects or their folders hold the columns' names.
fn check_names(table: &TableDefinition) {
    let has_own_header = table.text.header != Header::None
        && (table.write.as_ref()).is_none_or(|write| write.header_file.is_none());
    let has_names = has_own_header || table.format.declares >= Declares::Names;
    let mut seen = HashSet::new();
    for (number, column) in (1..).zip(&table.columns) {
        let (name, is_folder) = (
            column.name_in_file(),
            column.options.source == ColumnSource::Partition,
        );
        if !(is_folder || has_names) {
            continue;
        }
        if name == NO_NAME {
            let message = format!("column {number} of the query has no name");
            raise(
                Error::new(SqlState::INVALID_COLUMN_DEFINITION, message)
                    .with_hint("Name it with AS."),
            );
        }
        if !seen.insert((name, is_folder)) {
            raise(repeated(name));
        }
    }
}

/// A row of no declared type has no fields that a struct could be made of.
fn check_types(table: &TableDefinition) {
    let is_untyped = |column: &&Column| {
        column.type_name.trim_end_matches("[]") == "record" && !column.options.as_text
    };
    let is_typed = table.format.declares == Declares::NamesAndTypes;
    if is_typed && let Some(column) = table.columns.iter().find(is_untyped) {
        let message = format!(
            "column \"{}\" of the query has the type {}",
            column.name, column.type_name
        );
        raise(Error::new(SqlState::DATATYPE_MISMATCH, message).with_hint(
            "Cast it to a composite type, or use to_jsonb(). The column option as_text 'true' writes its text.",
        ));
    }
}

fn repeated(name: &str) -> Error {
    let message = format!("the query has more than one column \"{name}\"");
    Error::new(SqlState::AMBIGUOUS_COLUMN, message).with_hint("Give each its own name with AS.")
}
