//! From option lists to typed definitions. The validator and every statement use the same code.

mod column_set;
mod columns;
mod detour;
mod export;
mod formatter;
mod gds;
mod greenplum;
pub(super) mod lake;
mod location;
mod location_list;
mod names;
mod pipes;
mod places;
mod pxf;
mod selection;
mod server;
mod table;
mod text;

pub use columns::is_smalldatetime;
pub use formatter::new_field_order;
pub use gds::is_on_gds;
pub use lake::{catalog_name, parse_moment, split_catalog_name};
pub(super) use location::{first_segment, is_authority, is_dotted_name, is_label};
pub use location_list::as_folder;
pub use location_list::location_parameters;
pub(super) use location_list::{Written, invalid_location, split_locations};
pub use names::{quote_name, split_names};
pub(super) use pxf::PASSWORD as PXF_PASSWORD;
pub use pxf::pxf_server;
pub(super) use server::is_header_text;
pub use table::{excuse_restored, names_stream, needed_roles};

use super::options::{Given, Scope, check_size};
use super::{Credentials, Formats, ServerDefinition};
use crate::{Error, Notice, Result, SqlState};

/// Checks what `CREATE` or `ALTER` is about to store, and returns what to tell the user.
pub fn validate(
    formats: Formats,
    scope: Scope,
    options: &[(String, String)],
    is_superuser: bool,
) -> Result<Vec<Notice>> {
    check_size(options)?;
    let superuser_only = |name: &str| {
        if is_superuser {
            return Ok(());
        }
        Err(Error::new(
            SqlState::INSUFFICIENT_PRIVILEGE,
            format!("only a superuser may set the option \"{name}\""),
        ))
    };
    match scope {
        Scope::Wrapper => drop(Given::new(scope, options)?),
        Scope::Server => {
            let server = ServerDefinition::parse(options)?;
            if server.ca_file.is_some() {
                superuser_only("ca_file")?;
            }
            return Ok(Vec::from_iter(server.unused_tls_warning(server.encrypt)));
        }
        Scope::UserMapping => {
            if Credentials::parse(options)?.has("instance_credentials") {
                superuser_only("instance_credentials")?;
            }
        }
        Scope::Table => return table::validate(formats, options),
        Scope::Column => columns::validate(options)?,
    }
    Ok(Vec::new())
}
