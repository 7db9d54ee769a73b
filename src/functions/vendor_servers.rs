//! `create_vendor_servers()`: the servers that the warehouses have built in. They are not members
//! of the extension, so that `pg_dump` keeps their options.

use std::cell::Cell;

use bucket_engine::ddl::VENDOR_SERVERS;
use bucket_engine::{Error, Notice, SqlState};

use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::foreign::Server;
use crate::pg::catalog::roles;
use crate::pg::exec::statement;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::text;

sql_function!(bucket_fdw_create_vendor_servers, create_vendor_servers);

fn create_vendor_servers(call: &Call) {
    create_missing();
    let Some(endpoint) = call.argument::<String>(0) else {
        return;
    };
    for server in VENDOR_SERVERS.into_iter().filter_map(Server::find) {
        let is_endpoint = |name: &&String| {
            ["endpoint", "address"]
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        let change = match server
            .options
            .iter()
            .map(|(name, _)| name)
            .find(is_endpoint)
        {
            Some(name) => format!("SET {}", text::quote_identifier(name)),
            None => "ADD endpoint".to_owned(),
        };
        let endpoint = text::quote_literal(&endpoint);
        run(&format!(
            "ALTER SERVER {} OPTIONS ({change} {endpoint})",
            server.name
        ));
    }
}

/// If `name` is a vendor's server and is missing, creates it for a superuser and tells anyone else how.
pub fn require(name: &str) {
    if !VENDOR_SERVERS.contains(&name) || Server::find(name).is_some() {
        return;
    }
    if !roles::is_superuser(roles::current_user()) {
        raise(Error::new(SqlState::UNDEFINED_OBJECT, format!("server \"{name}\" does not exist")).with_hint(
            "Have a superuser run SELECT bucket_fdw.create_vendor_servers() and grant you USAGE on the server, or pass another server to execute().",
        ));
    }
    for name in create_missing() {
        notify(
            &Notice::new(format!("created server \"{name}\"")).with_hint(
                "For a store other than the provider's own, set the server's endpoint option.",
            ),
        );
    }
}

fn create_missing() -> Vec<&'static str> {
    let missing: Vec<_> = VENDOR_SERVERS
        .into_iter()
        .filter(|name| Server::find(name).is_none())
        .collect();
    for name in &missing {
        run(&format!(
            "CREATE SERVER {name} FOREIGN DATA WRAPPER bucket_fdw"
        ));
    }
    missing
}

fn run(sql: &str) {
    statement::run(sql, &Cell::default());
}
