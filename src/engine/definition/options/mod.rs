//! The option table, and option lists checked against it.

mod given;
mod spec;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub(super) use given::Given;
pub(super) use spec::Kind;
pub use spec::Scope;
pub(super) use table::{closest, find, in_scope, is_location, is_option};
pub use table::{looks_secret, table_option};
pub use value::parse_bool;
pub(super) use value::{Value, check_size, invalid, invalid_value};
