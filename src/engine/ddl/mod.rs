//! Greenplum's, DWS's and Tencent's DDL, translated into plain SQL.
//!
//! ```text
//! script ─► lexer ─► one statement's tokens ─► external_table, foreign_table, ordinary_table,
//!                                               dws_server, built_in, or passed through
//! ```
//!
//! Names and column types are copied token by token, and values are quoted anew.

mod built_in;
mod columns;
mod cursor;
mod distribution;
mod dws_options;
mod dws_server;
mod external_table;
mod exttable;
mod foreign_table;
mod lexer;
mod literal;
mod mask;
mod option_list;
mod ordinary_table;
mod rehearsal;
mod script;
#[cfg(test)]
mod tests;
mod types;

pub use exttable::ExternalTable;
pub use script::{Statement, Translator};

use crate::definition::Encoding;

pub const GREENPLUM_SERVER: &str = "gp_exttable_server";
const DWS_SERVER: &str = "gsmpp_server";
/// The servers that the warehouses have built in.
pub const VENDOR_SERVERS: [&str; 2] = [GREENPLUM_SERVER, DWS_SERVER];

/// The `TYPE` of a server that one of DWS's has become.
pub const DWS_SERVER_TYPE: &str = "dws";

/// What `LIKE` finds under a name.
#[derive(Clone)]
pub enum Table {
    /// Each as `name type`.
    Columns(Vec<String>),
    /// The caller may not read it.
    Private,
    /// Only running the script would tell its columns.
    Unknown,
    Absent,
}

/// What a translation needs to know of the database, as it is when the statement's turn comes.
pub trait Database {
    /// The table of this SQL name.
    fn table(&self, name: &str) -> Table;

    /// Whether the table of this SQL name is foreign.
    fn is_foreign(&self, name: &str) -> bool;

    /// Whether the search path has a type, other than a table's, of this plain name.
    fn has_type(&self, name: &str) -> bool;

    /// Whether the server has [`DWS_SERVER_TYPE`].
    fn is_dws_server(&self, name: &str) -> bool;

    /// The schemas of the search path.
    fn search_path(&self) -> Vec<String>;

    /// The schema that an entry of a search path means, if it exists and may be used.
    fn usable_schema(&self, entry: &str) -> Option<String>;

    fn encoding(&self) -> Encoding;

    fn standard_conforming_strings(&self) -> bool;

    fn quote_identifier(&self, name: &str) -> String;
}
