//! What Delta and Iceberg tables share: a log chooses the files, and says how to read each.
//!
//! ```text
//! log ─► snapshot ─► files that may match ─► each opened ─► shaped to the schema ─► less its deleted rows
//!        └────────── a file set, on a helper thread ──┘     └─ a columnar file like any other ─────────┘
//! ```

pub(super) mod bitmap;
mod describe;
pub(super) mod fetch;
pub(super) mod keys;
pub(super) mod prune;
pub(super) mod reach;
pub(super) mod read;
pub(super) mod schema;
mod set;
mod shape;
pub(super) mod value;

use std::sync::Arc;

pub(super) use set::files;

use self::fetch::Fetching;
use self::schema::Schema;
use crate::definition::{Column, ColumnSource, TableDefinition};
use crate::files::Pins;
use crate::format::columnar::limits;
use crate::store::{Account, Object};
use crate::value::input::Target;
use crate::{Error, Result, SqlState};

pub(super) type Objects = Box<dyn Iterator<Item = Result<Object>> + Send>;

type ListTables = fn(&Context, namespace: &[String]) -> Result<Vec<String>>;

/// A table format. Its functions run on a helper thread.
pub struct Log {
    /// Whether the table's location is one of these.
    pub(super) is_at: fn(&Context) -> Result<bool>,
    pub(super) schema: fn(&Context) -> Result<Schema>,
    /// Roughly.
    pub(super) rows: fn(&Context) -> Result<u64>,
    /// The files that may hold wanted rows, each with its [`read::Snapshot`].
    pub(super) files: fn(&Context) -> Result<Objects>,
    /// If catalogs list such tables.
    pub(super) namespace: Option<ListTables>,
}

/// One reading of a log.
pub(super) struct Context {
    pub account: Account,
    pub table: TableDefinition,
    pub tests: Arc<[(usize, Target)]>,
    pub pins: Arc<Pins>,
    pub fetching: Fetching,
}

pub(super) fn check(table: &TableDefinition) -> Result<()> {
    let is_of_folder = |column: &&Column| column.options.source == ColumnSource::Partition;
    let Some(column) = table.columns.iter().find(is_of_folder) else {
        return Ok(());
    };
    let message = format!(
        "option \"partition\" of column \"{}\" does not apply to format \"{}\"",
        column.name,
        table.format.name()
    );
    Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
        .with_hint("Declare it as any other column. The table's log gives its values."))
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::bad_file(format!("the table is damaged: {why}"))
}

/// `feature` is a name from a log.
pub(super) fn unsupported(kind: &str, feature: &str) -> Error {
    let feature = feature.replace('\0', "");
    Error::unsupported(format!(
        "the table uses the {kind} \"{feature:.100}\", which is not supported"
    ))
}

/// Gives an error the object as its context.
pub(super) fn within<T>(url: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| error.with_context(format!("object \"{url}\"")))
}

/// A schema or a name mapping. As a tree it can take 60 times its size.
pub(super) fn json_tree(text: &str) -> Result<serde_json::Value> {
    const MAX_BYTES: u64 = 4 << 20;
    limits::check("its schema", text.len() as u64, MAX_BYTES, "bytes")?;
    serde_json::from_str(text).map_err(bad_json)
}

/// A fault of the store passes through.
pub(super) fn bad_json(error: serde_json::Error) -> Error {
    match error.is_io() {
        true => std::io::Error::from(error).into(),
        false => {
            damaged("a document is not valid").with_detail(format!("{:.200}.", error.to_string()))
        }
    }
}
