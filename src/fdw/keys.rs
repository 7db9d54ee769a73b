//! Keeps the keys that are written in a table's options out of `pg_foreign_table`.
//!
//! ```text
//! table ── access_key 'stored:bucket_fdw_keys_…' ──► key server ◄── PUBLIC mapping, with the keys
//!   ▲                                                  │
//!   └──────────── dropped with it (pg_depend) ─────────┘
//! ```
//!
//! A key server belongs to one table and has that table's owner. So PostgreSQL shows the mapping
//! to just that owner and superusers, and `pg_dump` carries it. A dump leaves out the dependency,
//! which is made again by whichever of table and server is restored last.

use bucket_engine::definition::{Credentials, InlineKeys, KEY_SERVER_PREFIX};
use bucket_engine::{Error, SqlState};

use crate::pg::Oid;
use crate::pg::callbacks::event_trigger;
use crate::pg::catalog::foreign::Server;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::catalog::server_ddl::{self, Object};
use crate::pg::exec::spi;
use crate::pg::runtime::datum::Value;
use crate::pg::runtime::error::{OrRaise, raise};

const WRAPPER: &str = "bucket_fdw_keys";

/// Key servers, each with the table that it is attached to, if any.
const KEY_SERVERS: &str = "WITH key_servers AS (
    SELECT s.oid AS server, s.srvname AS name, s.srvowner AS owner, d.refobjid AS holder
    FROM pg_foreign_server s
    JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'bucket_fdw_keys'
    LEFT JOIN pg_depend d ON d.classid = 'pg_foreign_server'::regclass AND d.objid = s.oid
                         AND d.refclassid = 'pg_class'::regclass)";

/// The keys themselves, for a table of this owner.
pub fn resolve(keys: &InlineKeys, owner: Option<Oid>) -> Credentials {
    let stored = key_server(keys).and_then(|server| {
        if Some(server.owner) != owner {
            raise(borrowed());
        }
        stored_on(&server)
    });
    let resolved = keys
        .resolve(stored.as_ref())
        .unwrap_or_else(|| raise(missing()));
    // No validator has seen a key server's mapping.
    resolved.check().or_raise();
    resolved
}

fn stored_on(server: &Server) -> Option<Credentials> {
    Some(Credentials::from_iter(server.user_mapping(Oid::INVALID)?))
}

/// Refuses keys that nothing would move.
pub fn require_trigger() {
    let enabled = as_superuser(|| {
        spi::query_catalogs(
            "SELECT FROM pg_event_trigger e JOIN pg_proc p ON p.oid = e.evtfoid
             WHERE e.evtname = 'bucket_fdw_move_keys' AND p.prosrc = 'bucket_fdw_move_keys'
               AND e.evtenabled IN ('A', CASE current_setting('session_replication_role')
                                         WHEN 'replica' THEN 'R' ELSE 'O' END)
               AND current_setting('event_triggers', true) IS DISTINCT FROM 'off'",
            &[],
            |_| (),
        )
    });
    if enabled.is_empty() || !event_trigger::can_fire() {
        raise(
            Error::new(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                "keys cannot be moved out of the table's options, which every role can read",
            )
            .with_detail("The event trigger \"bucket_fdw_move_keys\" is disabled.")
            .with_hint("Enable it, or put the keys in a user mapping."),
        );
    }
}

/// Brings a table that was just created or altered in line with the picture above.
pub fn settle(table: &Relation) {
    let keys = InlineKeys::find(&table.options).or_raise();
    let user = roles::current_user();
    as_superuser(|| {
        let attached = oids(
            "SELECT server FROM key_servers WHERE holder = $1",
            &[&table.oid],
        );
        let kept = keys.and_then(|keys| settle_keys(table, &keys, &attached, user));
        for &server in attached.iter().filter(|&&server| Some(server) != kept) {
            Object::Server(server).remove();
        }
    });
}

/// Returns the server that holds the table's keys from now on.
fn settle_keys(table: &Relation, keys: &InlineKeys, attached: &[Oid], user: Oid) -> Option<Oid> {
    let Some(server) = key_server(keys) else {
        if keys.is_exposed() {
            return Some(store(table, keys));
        }
        // A restore creates the server later. Anyone else would be laying claim to it.
        let restores = spi::value(
            "SELECT has_foreign_data_wrapper_privilege($1, $2, 'USAGE')",
            &[&user, &WRAPPER],
        );
        if restores != Some(true) {
            raise(missing());
        }
        return None;
    };
    if !attached.contains(&server.oid) {
        let holders = oids(
            "SELECT holder FROM key_servers WHERE server = $1",
            &[&server.oid],
        );
        if !holders.is_empty() {
            // Copied options: the table gets keys of its own, if both have one owner.
            return Some(store(table, keys));
        }
        if !roles::has_privileges_of(user, server.owner) {
            raise(borrowed());
        }
        Object::Server(server.oid).attach_to(Object::Table(table.oid));
    }
    server_ddl::set_server_owner(server.oid, table.owner);
    let has_dropped_one = stored_on(&server).is_some_and(|stored| {
        keys.resolve(Some(&stored))
            .is_some_and(|used| used != stored)
    });
    if keys.is_exposed() || has_dropped_one {
        let replacement = store(table, keys);
        if !attached.contains(&server.oid) {
            Object::Server(server.oid).remove();
        }
        return Some(replacement);
    }
    Some(server.oid)
}

/// Puts the keys on a new server, and references in their place.
fn store(table: &Relation, keys: &InlineKeys) -> Oid {
    let resolved = resolve(keys, Some(table.owner));
    let id: Option<String> = spi::value(
        "SELECT right(replace(gen_random_uuid()::text, '-', ''), 16)",
        &[],
    );
    let name = format!("{KEY_SERVER_PREFIX}{}", id.unwrap_or_default());
    let server = server_ddl::create_server(&name, WRAPPER, resolved.options());
    server_ddl::set_server_owner(server, table.owner);
    Object::Server(server).attach_to(Object::Table(table.oid));

    // Unlike ALTER, this fires no trigger and repeats none of the validator's notices.
    let options: Vec<String> = (InlineKeys::hide(&table.options, &name).or_raise().iter())
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    spi::execute(
        "UPDATE pg_foreign_table SET ftoptions = $1 WHERE ftrelid = $2",
        &[&options, &table.oid],
    );
    server
}

/// The tables with a secret that 0.1.0 did not move: a URL's query, or a password of PXF's.
pub fn exposed_tables() -> Vec<Oid> {
    let sql = "SELECT t.ftrelid, o.option_value FROM pg_foreign_table t
        JOIN pg_foreign_server s ON s.oid = t.ftserver
        JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'bucket_fdw',
        pg_options_to_table(t.ftoptions) o
        WHERE lower(o.option_name) IN ('location', 'location_uris', 'foldername') ORDER BY 1";
    let is_exposed = |list: String| {
        InlineKeys::find(&[("location".to_owned(), list)])
            .is_ok_and(|keys| keys.is_some_and(|keys| keys.is_exposed()))
    };
    let tables = spi::query_as_superuser(sql, &[], |row| row.get::<Oid>(0).zip(row.get(1)));
    let mut exposed = Vec::from_iter(
        (tables.into_iter().flatten())
            .filter_map(|(table, list)| is_exposed(list).then_some(table)),
    );
    exposed.dedup();
    exposed
}

/// Attaches the key servers and mappings that a restore has created.
pub fn attach_restored() {
    let pairs = |sql: &str| -> Vec<(Oid, Oid)> {
        let rows = spi::query_catalogs(&format!("{KEY_SERVERS} {sql}"), &[], |row| {
            row.get(0).zip(row.get(1))
        });
        rows.into_iter().flatten().collect()
    };
    as_superuser(|| {
        let servers = pairs(
            "SELECT k.server, min(t.ftrelid) FROM key_servers k
             JOIN pg_foreign_table t ON strpos(t.ftoptions::text, 'stored:' || k.name) > 0
             JOIN pg_class c ON c.oid = t.ftrelid AND c.relowner = k.owner
             WHERE k.holder IS NULL GROUP BY 1",
        );
        for (server, table) in servers {
            Object::Server(server).attach_to(Object::Table(table));
        }
        let mappings = pairs(
            "SELECT m.oid, k.server FROM key_servers k JOIN pg_user_mapping m ON m.umserver = k.server
             WHERE NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_user_mapping'::regclass
                               AND d.objid = m.oid AND d.deptype = 'a')",
        );
        for (mapping, server) in mappings {
            Object::UserMapping(mapping).attach_to(Object::Server(server));
        }
    });
}

fn key_server(keys: &InlineKeys) -> Option<Server> {
    Server::find(keys.server()?).filter(|server| server.wrapper == WRAPPER)
}

fn oids(sql: &str, parameters: &[&dyn Value]) -> Vec<Oid> {
    let rows = spi::query_catalogs(&format!("{KEY_SERVERS} {sql}"), parameters, |row| {
        row.get(0)
    });
    rows.into_iter().flatten().collect()
}

fn as_superuser<T>(body: impl FnOnce() -> T) -> T {
    roles::run_as(roles::BOOTSTRAP_SUPERUSER, body)
}

fn borrowed() -> Error {
    Error::new(
        SqlState::INSUFFICIENT_PRIVILEGE,
        "the stored keys belong to another owner's table",
    )
    .with_hint("Give the table keys of its own, or use a user mapping.")
}

fn missing() -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, "the table's stored keys do not exist")
        .with_detail("A dump leaves them out unless it is of the whole database, by the table's owner or a superuser.")
        .with_hint("Set the keys again with ALTER FOREIGN TABLE ... OPTIONS.")
}
