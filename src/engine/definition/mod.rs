//! Options and locations, validated and turned into typed definitions.

mod column;
mod date_template;
mod encoding;
mod format;
mod inline_keys;
mod location;
mod macros;
mod matcher;
mod options;
mod parse;
mod server;
mod table;
#[cfg(test)]
mod tests;

pub use column::*;
pub use date_template::*;
pub use encoding::*;
pub use format::*;
pub use inline_keys::*;
pub use location::*;
pub use macros::{Clock, FixedClock};
pub use matcher::{Binding, Candidates, Matcher, loose_name};
pub use options::{Scope, looks_secret, parse_bool, table_option};
pub use parse::{as_folder, location_parameters, split_names, validate};
pub use server::*;
pub use table::*;
