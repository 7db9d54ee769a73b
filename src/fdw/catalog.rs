//! A foreign table as a statement uses it: its definition, its server, and whose credentials.

use std::iter;

use bucket_engine::definition::{
    Column, Credentials, Endpoint, InlineKeys, ServerDefinition, TableDefinition,
};
use bucket_engine::files::Narrowing;
use bucket_engine::format;
use bucket_engine::store::{Account, Object};
use bucket_engine::{Error, Notice, SqlState};

use super::keys;
use crate::pg::Oid;
use crate::pg::catalog::foreign::{self, Mapping, Options, Server};
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::charsets;
use crate::pg::runtime::clock::StatementClock;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::text;
use crate::pg::runtime::wait::block_on;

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
        let mut definition =
            TableDefinition::parse(format::all(), options, columns, &StatementClock).or_raise();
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
    pub fn account(&self, user: Oid) -> Account {
        let server = ServerDefinition::parse(&self.server.options).or_raise();
        let (credentials, is_guest) = self.credentials(user);
        let table = &self.definition;
        if let Some(warning) = server.check_tls(table, self.own_keys.is_some()).or_raise() {
            notify(&warning);
        }
        let account = Account::new(
            &server,
            &credentials,
            table.region.as_deref(),
            table.encrypt,
        );
        account.authorize(&server, &credentials, is_guest);
        account
    }

    /// Every object that the table would read. Sends the first request when the first is wanted.
    pub fn objects(
        &self,
        account: &Account,
        narrowing: Narrowing,
        on_notice: fn(&Notice),
    ) -> impl Iterator<Item = Object> + use<> {
        let mut files = format::files(account, &self.definition, narrowing).or_raise();
        iter::from_fn(move || {
            let next = block_on(files.try_next()).or_raise();
            files.take_notices().iter().for_each(on_notice);
            next
        })
    }

    /// With whether they are PUBLIC's, on a server that the table's owner does not own.
    fn credentials(&self, user: Oid) -> (Credentials, bool) {
        if let Some(own) = &self.own_keys {
            return (Credentials::Keys(keys::resolve(own, self.owner)), false);
        }
        let mapping = self.server.mapping(user);
        let is_guest = mapping.as_ref().is_some_and(|mapping| mapping.is_public)
            && !roles::has_privileges_of(self.owner.unwrap_or(user), self.server.owner);
        (mapped_credentials(&self.server, user, mapping), is_guest)
    }
}

/// Where a table's credentials came from, to look them up again at the commit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Grant {
    table: Oid,
    user: Oid,
    mapping: Option<Oid>,
    route: Route,
}

/// What decides who gets to see the credentials.
type Route = (Option<Endpoint>, Vec<String>, Option<bool>, Option<bool>);

impl Grant {
    pub fn new(relation: &Relation, table: &Table, user: Oid) -> Self {
        let server = ServerDefinition::parse(&table.server.options).or_raise();
        Self {
            table: relation.oid,
            user,
            mapping: (table.server.mapping(user))
                .filter(|_| table.own_keys.is_none())
                .map(|mapping| mapping.oid),
            route: (
                server.endpoint,
                server.allowed_hosts,
                server.encrypt,
                table.definition.encrypt,
            ),
        }
    }

    /// Gives the accounts the credentials and limits that hold now, or fails if none do. They keep
    /// their own if this transaction has dropped the table or the mapping, or if the present ones
    /// are meant for another host.
    pub fn renew(&self, accounts: &[Account]) {
        let Some(relation) = Relation::open(self.table) else {
            return;
        };
        let table = Table::define(&relation);
        let now = Self::new(&relation, &table, self.user);
        let has_none = now.mapping.is_none() && table.own_keys.is_none();
        if now.route != self.route
            || (has_none && self.mapping.is_none_or(foreign::dropped_own_mapping))
        {
            return;
        }
        let server = ServerDefinition::parse(&table.server.options).or_raise();
        let (credentials, is_guest) = table.credentials(self.user);
        for account in accounts {
            account.authorize(&server, &credentials, is_guest);
        }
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

fn mapped_credentials(server: &Server, user: Oid, mapping: Option<Mapping>) -> Credentials {
    let Some(Mapping { options, .. }) = mapping else {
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
