//! A foreign table as a statement uses it: its definition, its server, and whose credentials.

use bucket_engine::definition::{
    Column, Credentials, InlineKeys, ServerDefinition, TableDefinition,
};
use bucket_engine::store::{Object, Store};
use bucket_engine::{Error, SqlState};

use super::keys;
use crate::pg::clock::StatementClock;
use crate::pg::error::{OrRaise, notify, raise};
use crate::pg::foreign::{Options, Server};
use crate::pg::relation::Relation;
use crate::pg::{Oid, charsets, roles, text};

pub struct Table {
    pub definition: TableDefinition,
    server: Server,
    own_keys: Option<InlineKeys>,
    /// `None` for a table that exists only for one call of a function.
    owner: Option<Oid>,
}

impl Table {
    /// Needs no credentials, so planning can use it.
    pub fn define(relation: &Relation) -> Self {
        Self {
            owner: Some(relation.owner),
            ..Self::new(relation.server(), &relation.options, relation.columns())
        }
    }

    /// A table that is in no catalog, on a server from [`open_server`].
    pub fn new(
        server: Server,
        options: &[(String, String)],
        columns: Vec<(Column, Options)>,
    ) -> Self {
        let mut definition = TableDefinition::parse(options, columns, &StatementClock).or_raise();
        definition.inherit_date_order(
            ServerDefinition::parse(&server.options)
                .or_raise()
                .date_order,
        );
        Self {
            definition,
            server,
            own_keys: InlineKeys::find(options).or_raise(),
            owner: None,
        }
    }

    /// With the table's own keys, or else those of the mapping for `user`. Sends no request.
    pub fn store(&self, user: Oid) -> Store {
        let server = ServerDefinition::parse(&self.server.options).or_raise();
        let credentials = match &self.own_keys {
            Some(own) => Credentials::Keys(keys::resolve(own, self.owner)),
            None => mapped_credentials(&self.server, user),
        };
        let table = &self.definition;
        if let Some(warning) = server.check_tls(table, self.own_keys.is_some()).or_raise() {
            notify(&warning);
        }
        Store::new(
            &server,
            &credentials,
            table.region.as_deref(),
            table.encrypt,
        )
        .or_raise()
    }
}

/// A server of this wrapper on which the current user has `USAGE`.
pub fn open_server(name: &str) -> Server {
    let Some(server) = Server::find(name) else {
        raise(Error::new(
            SqlState::UNDEFINED_OBJECT,
            format!("server \"{name}\" does not exist"),
        ));
    };
    server.require_usage();
    if server.wrapper != "bucket_fdw" {
        let message = format!("server \"{name}\" is not a bucket_fdw server");
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    server
}

fn mapped_credentials(server: &Server, user: Oid) -> Credentials {
    let Some(options) = server.user_mapping(user) else {
        let hint = format!(
            "Run CREATE USER MAPPING FOR {} SERVER {} OPTIONS (access_key '...', secret_access_key '...'), or with OPTIONS (anonymous 'true') for a public bucket.",
            text::quote_identifier(&roles::name(user)),
            text::quote_identifier(&server.name),
        );
        raise(
            no_credentials(
                server,
                user,
                "There is no user mapping for this role or for PUBLIC.",
            )
            .with_hint(hint),
        );
    };
    match Credentials::parse(&options).or_raise() {
        Some(Credentials::Instance) if !roles::is_superuser(server.owner) => raise(
            Error::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                "instance_credentials works only on a server that a superuser owns",
            )
            .with_detail(format!("The owner of server \"{}\" could send requests anywhere.", server.name)),
        ),
        Some(credentials) => credentials,
        None => raise(no_credentials(server, user, "The user mapping holds none.").with_hint(
            "Set access_key and secret_access_key in the user mapping, or anonymous 'true' for a public bucket.",
        )),
    }
}

fn no_credentials(server: &Server, user: Oid, detail: &str) -> Error {
    let message = format!(
        "no credentials for user \"{}\" on server \"{}\"",
        roles::name(user),
        server.name
    );
    Error::new(SqlState::UNDEFINED_OBJECT, message).with_detail(detail)
}

/// For functions that store or return an object's key, which the database's encoding may not hold.
pub fn require_storable_key(object: &Object) {
    if let Err(error) = charsets(None).to_database(&object.key) {
        raise(error.with_context(format!("the key of object \"{}\"", object.url)));
    }
}
