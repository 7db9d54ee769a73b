//! A foreign table as a statement uses it: its definition, its server, and whose credentials.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::iter;
use std::sync::Arc;

use bucket_engine::definition::{
    Column, Credentials, Endpoint, HostKey, InlineKeys, Protocol, ServerDefinition,
    TableDefinition, is_on_gds, pxf_server,
};
use bucket_engine::files::Narrowing;
use bucket_engine::format;
use bucket_engine::store::{Account, Object};
use bucket_engine::{Error, Notice, SqlState};

use super::{keys, rights, streams};
use crate::pg::Oid;
use crate::pg::catalog::foreign::{self, Mapping, Options, Server};
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::charsets;
use crate::pg::runtime::clock::StatementClock;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::text;
use crate::pg::runtime::wait::block_on;

const CATALOG_LOGIN_EXAMPLE: &str =
    "(catalog_token '...', access_key '...', secret_access_key '...')";

pub struct Table {
    pub definition: TableDefinition,
    server: Server,
    detour: Option<Detour>,
    own_keys: Option<InlineKeys>,
    /// `None` for a table that exists only for one call of a function.
    owner: Option<Oid>,
}

/// How the table reaches what its own server and locations do not name.
#[derive(Clone, Copy)]
enum Detour {
    /// Its server is the one that its PXF location names.
    Server,
    GdsRoot,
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
        let named = pxf_server(options).and_then(|name| find_pxf_server(&name));
        let detour = (named.as_ref().map(|_| Detour::Server))
            .or(is_on_gds(options).then_some(Detour::GdsRoot));
        let server = named.unwrap_or(server);
        let ServerDefinition {
            gds_root,
            date_order,
            ..
        } = ServerDefinition::parse(&server.options).or_raise();
        let (formats, root) = (format::all(), gds_root.as_deref());
        let mut definition =
            TableDefinition::parse_below(root, formats, options, columns, &StatementClock)
                .or_raise();
        definition.inherit_date_order(date_order);
        Self {
            definition,
            server,
            detour,
            own_keys: InlineKeys::find(options).or_raise(),
            owner: None,
        }
    }

    /// With the table's own keys, or else those of the mapping for `user`. Sends no request.
    pub fn account(&self, user: Oid) -> Account {
        let server = ServerDefinition::parse(&self.server.options).or_raise();
        self.require_rights(user);
        let (credentials, is_guest) = self.credentials(user);
        let table = &self.definition;
        server.check_export(table).or_raise();
        if let Some(warning) = server.check_tls(table, self.has_own_login()).or_raise() {
            notify(&warning);
        }
        let account = Account::new(
            &server,
            &credentials,
            table.region.as_deref(),
            table.encrypt,
        );
        account.authorize(&server, &credentials, is_guest);
        if table.is_piped() {
            if self.owner.is_none() && table.write.is_none() {
                streams::refuse_sample();
            }
            account.set_session(streams::session(self.owner.unwrap_or(user)));
        } else {
            account.set_session(streams::temporary_files());
        }
        account
    }

    /// Every object that the table would read. Sends the first request when the first is wanted.
    pub fn objects(
        &self,
        account: &Account,
        narrowing: Narrowing,
        on_notice: fn(&Notice),
    ) -> impl Iterator<Item = Object> + use<> {
        if self.definition.is_piped() {
            streams::refuse_load();
        }
        let mut files = format::files(account, &self.definition, narrowing).or_raise();
        iter::from_fn(move || {
            let next = block_on(files.try_next()).or_raise();
            files.take_notices().iter().for_each(on_notice);
            next
        })
    }

    fn protocols(&self) -> impl Iterator<Item = &'static Protocol> {
        (self.definition.locations.iter()).map(|location| location.bucket.protocol())
    }

    fn has_own_login(&self) -> bool {
        self.own_keys.as_ref().is_some_and(InlineKeys::are_login)
    }

    fn require_rights(&self, user: Oid) {
        let writes = usize::from(self.definition.write.is_some());
        let needed = BTreeSet::from_iter(self.protocols().filter_map(|it| Some(it.roles?[writes])));
        match self.detour {
            Some(Detour::Server) => self.server.require_usage_of(self.owner.unwrap_or(user)),
            // The server's owner has chosen the folder.
            Some(Detour::GdsRoot) => rights::require_of_namer(needed.clone(), self.server.owner),
            None => {}
        }
        match self.owner {
            Some(owner) => rights::require_of_owner(needed, owner),
            None => rights::require_of_namer(needed, user),
        }
    }

    /// With whether they are PUBLIC's, on a server that the table's owner does not own.
    fn credentials(&self, user: Oid) -> (Credentials, bool) {
        let own = (self.own_keys.as_ref())
            .map_or_else(Credentials::default, |own| keys::resolve(own, self.owner));
        let own = own.with_macros_expanded(&StatementClock).or_raise();
        let logging_in = Vec::from_iter(self.protocols().filter(|it| !it.logins.is_empty()));
        let is_in_catalog = !self.definition.lake.name.is_empty();
        if !is_in_catalog && (self.has_own_login() || logging_in.is_empty()) {
            return (own, false);
        }
        let mapping = self.server.mapping(user);
        let is_guest = mapping.as_ref().is_some_and(|mapping| mapping.is_public)
            && !roles::has_privileges_of(self.owner.unwrap_or(user), self.server.owner);
        let mapped = mapped_credentials(&self.server, user, mapping, &logging_in);
        (mapped.and(own), is_guest)
    }
}

/// Where a write-only table is defined.
#[derive(Clone)]
pub enum Origin {
    Catalog(Oid),
    /// By a function's arguments, on this server.
    Call(Oid, Arc<Relation>),
}

impl Origin {
    /// As it is now. `None` if the table or the server is gone.
    fn table(&self) -> Option<Table> {
        Some(match self {
            Self::Catalog(table) => Table::define(&Relation::open(*table)?),
            Self::Call(server, relation) => Table::new(
                Server::lock(*server)?,
                &relation.options,
                relation.columns(),
            ),
        })
    }

    pub fn required_table(&self) -> Table {
        let message = "the server was dropped while the export began";
        (self.table()).unwrap_or_else(|| raise(Error::new(SqlState::UNDEFINED_OBJECT, message)))
    }

    fn identity(&self) -> (Oid, Option<*const Relation>) {
        match self {
            Self::Catalog(table) => (*table, None),
            Self::Call(server, relation) => (*server, Some(Arc::as_ptr(relation))),
        }
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// Where a table's credentials came from, to look them up again at the commit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Grant {
    origin: Origin,
    user: Oid,
    mapping: Option<Oid>,
    route: Route,
}

/// What decides who gets to see the credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    endpoints: [Option<Endpoint>; 3],
    allowed_hosts: Vec<String>,
    account: Option<String>,
    host_keys: Vec<HostKey>,
    encrypt: [Option<bool>; 2],
}

impl Grant {
    pub fn new(origin: Origin, table: &Table, user: Oid) -> Self {
        let server = ServerDefinition::parse(&table.server.options).or_raise();
        Self {
            origin,
            user,
            mapping: (table.server.mapping(user))
                .filter(|_| !table.has_own_login())
                .map(|mapping| mapping.oid),
            route: Route {
                endpoints: [server.endpoint, server.sts_endpoint, server.proxy],
                allowed_hosts: server.allowed_hosts,
                account: server.account,
                host_keys: server.host_keys,
                encrypt: [server.encrypt, table.definition.encrypt],
            },
        }
    }

    /// Gives the accounts the credentials and limits that hold now, or fails if none do. They keep
    /// their own if this transaction has dropped the table or the mapping, or if the present ones
    /// are meant for another host.
    pub fn renew(&self, accounts: &[Account]) {
        let Some(table) = self.origin.table() else {
            return;
        };
        let now = Self::new(self.origin.clone(), &table, self.user);
        table.require_rights(self.user);
        let needs_mapping =
            !table.has_own_login() && table.protocols().any(|it| !it.logins.is_empty());
        let has_none = now.mapping.is_none() && needs_mapping;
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
    let server = named_server(name);
    server.require_usage();
    server
}

/// PXF ignores a name's case, and has a `default`, which is the table's own server unless one has
/// that name.
fn find_pxf_server(name: &str) -> Option<Server> {
    let lower = name.to_lowercase();
    let name = Server::find(name).map_or(lower, |server| server.name);
    (name != "default" || Server::find(&name).is_some()).then(|| named_server(&name))
}

fn named_server(name: &str) -> Server {
    let Some(server) = Server::find(name) else {
        raise(Error::new(
            SqlState::UNDEFINED_OBJECT,
            format!("server \"{name}\" does not exist"),
        ));
    };
    if server.wrapper != "bucket_fdw" {
        let message = format!("server \"{name}\" is not a bucket_fdw server");
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    server
}

/// They must serve each of `protocols`. A table in a catalog has none until the catalog is asked.
fn mapped_credentials(
    server: &Server,
    user: Oid,
    mapping: Option<Mapping>,
    protocols: &[&Protocol],
) -> Credentials {
    let Some(Mapping { options, .. }) = mapping else {
        let hint = format!(
            "Run CREATE USER MAPPING FOR {} SERVER {} OPTIONS {}.",
            text::quote_identifier(&roles::name(user)),
            text::quote_identifier(&server.name),
            protocols
                .first()
                .map_or(CATALOG_LOGIN_EXAMPLE, |it| it.login_example),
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
    let credentials = Credentials::parse(&options).or_raise();
    let is_served = |protocol: &Protocol| protocol.logins.iter().any(|name| credentials.has(name));
    if let Some(unserved) = protocols.iter().find(|protocol| !is_served(protocol)) {
        let detail = format!("The user mapping holds none for {}.", unserved.noun());
        raise(
            no_credentials(server, user, &detail)
                .with_hint(format!("Give it the options {}.", unserved.login_example)),
        );
    }
    if credentials.has("instance_credentials") && !roles::is_superuser(server.owner) {
        raise(
            Error::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                "instance_credentials works only on a server that a superuser owns",
            )
            .with_detail(format!(
                "The owner of server \"{}\" could send requests anywhere.",
                server.name
            )),
        );
    }
    credentials
}

fn no_credentials(server: &Server, user: Oid, detail: &str) -> Error {
    let message = format!(
        "no credentials for user \"{}\" on server \"{}\"",
        roles::name(user),
        server.name
    );
    Error::new(SqlState::UNDEFINED_OBJECT, message).with_detail(detail)
}

/// For a load, whose ledger could not tell new content from what it has.
pub fn require_version(object: &Object) {
    if !object.has_version() {
        raise(
            Error::unsupported(format!(
                "cannot load \"{}\" once, as it has no version",
                object.url
            ))
            .with_detail("Its store gives neither an ETag, nor a size with a time of change.")
            .with_hint("Use INSERT ... SELECT."),
        );
    }
}

/// For functions that store or return an object's key, which the database's encoding may not hold.
pub fn require_storable_key(object: &Object) {
    if let Err(error) = charsets(None).to_database(&object.key) {
        raise(error.with_context(format!("the key of object \"{}\"", object.url)));
    }
}
