//! The predefined roles that a location takes, as `COPY` does for a file.

use bucket_engine::definition::{ServerDefinition, is_on_gds, needed_roles};
use bucket_engine::{Error, SqlState};

use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::runtime::error::{OrRaise, raise};

type Role = &'static str;

/// For whoever defines a table, or gives a location to a function.
pub fn require_of_namer(needed: impl IntoIterator<Item = Role>, namer: Oid) {
    require(needed, namer, "Only roles");
}

/// For a table that has just been defined. The validator is not told its server.
pub fn require_for_gds_root(table: &Relation) {
    if is_on_gds(&table.options) {
        let root = ServerDefinition::parse(&table.server().options)
            .or_raise()
            .gds_root;
        require_of_namer(
            needed_roles(&table.options, root.as_deref()),
            roles::current_user(),
        );
    }
}

/// At every use, as a table may be older than the check, or its owner may have lost the role.
pub fn require_of_owner(needed: impl IntoIterator<Item = Role>, owner: Oid) {
    require(needed, owner, "Only tables whose owners are roles");
}

fn require(needed: impl IntoIterator<Item = Role>, role: Oid, who: &str) {
    let is_lacking = |name: &Role| !roles::has_privileges_of(role, roles::named(name));
    if let Some(lacking) = needed.into_iter().find(is_lacking) {
        let message = format!(
            "permission denied for role \"{}\" to use this kind of location",
            roles::name(role)
        );
        raise(
            Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message).with_detail(format!(
                "{who} with privileges of the \"{lacking}\" role may."
            )),
        );
    }
}
