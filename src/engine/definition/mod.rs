//! Options and locations, validated and turned into typed definitions.

mod column;
mod credentials;
mod date_template;
mod encoding;
mod format;
mod inline_keys;
mod location;
mod macros;
mod matcher;
mod options;
mod parse;
mod protocol;
mod server;
mod table;
#[cfg(test)]
mod tests;

pub use column::*;
pub use credentials::Credentials;
pub use date_template::*;
pub use encoding::*;
pub use format::*;
pub use inline_keys::*;
pub use location::*;
pub use macros::{Clock, FixedClock, expand as expand_macros};
pub use matcher::{Binding, Candidates, Matcher, loose_name};
pub use options::{Scope, looks_secret, parse_bool, table_option};
pub use parse::{
    as_folder, catalog_name, excuse_restored, is_on_gds, is_smalldatetime, location_parameters,
    names_stream, needed_roles, new_field_order, parse_moment, pxf_server, quote_name,
    split_catalog_name, split_names, validate,
};
pub use protocol::*;
pub use server::*;
pub use table::*;
