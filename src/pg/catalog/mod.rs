//! Reading and changing the catalogs.

pub mod foreign;
pub mod names;
pub mod option_scope;
pub mod privileges;
pub mod relation;
pub mod roles;
pub mod server_ddl;
pub mod types;
pub(super) mod unnamed;
