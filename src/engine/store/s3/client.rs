//! The HTTP clients that a backend keeps, each with its pool of connections.
//!
//! A connection carries no identity, as every request is signed by itself, so servers and user
//! mappings that trust the same authorities share a client.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, redirect};

use super::failure::root_cause;
use super::tls::{self, Certificates};
use crate::{Error, Result, SqlState};

const MAX_CLIENTS: usize = 8;
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 64;
/// Below the 20 seconds after which S3 closes an idle connection.
const IDLE_CONNECTION_LIFETIME: Duration = Duration::from_secs(15);
const MAX_CA_FILE_BYTES: u64 = 16 << 20;

#[derive(PartialEq)]
enum Trust {
    /// For plain HTTP, which need not wait for the system's authorities to load.
    Nobody,
    /// The system's authorities, and these.
    SystemAnd(Certificates),
}

/// `ca_file` is read each time, so that a session sees a renewed one.
pub(super) fn client(https: bool, ca_file: Option<&Path>) -> Result<Client> {
    /// The most recently used comes last.
    static CLIENTS: Mutex<Vec<(Trust, Client)>> = Mutex::new(Vec::new());
    let trust = match https {
        true => Trust::SystemAnd(ca_file.map(read_ca_file).transpose()?.unwrap_or_default()),
        false => Trust::Nobody,
    };
    let mut clients = CLIENTS.lock();
    let client = match clients.iter().position(|(known, _)| *known == trust) {
        Some(index) => clients.remove(index).1,
        None => build(&trust).map_err(|error| {
            let message = format!("could not set up TLS: {}", root_cause(&*error));
            Error::new(SqlState::CONNECTION_FAILURE, message)
        })?,
    };
    if clients.len() == MAX_CLIENTS {
        clients.remove(0);
    }
    clients.push((trust, client.clone()));
    Ok(client)
}

fn build(trust: &Trust) -> Result<Client, Box<dyn std::error::Error>> {
    #[allow(
        deprecated,
        reason = "ring builds without CMake, and the signer uses it too"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only when an earlier call has done it.
    let _ = provider.clone().install_default();
    let builder = Client::builder()
        .user_agent(concat!("bucket_fdw/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy()
        .no_gzip()
        .http1_only()
        .dns_resolver(Resolver)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
        .pool_idle_timeout(IDLE_CONNECTION_LIFETIME);
    let builder = match trust {
        Trust::Nobody => builder.tls_certs_only([]),
        Trust::SystemAnd(given) => {
            builder.tls_backend_preconfigured(tls::config(given, provider.into())?)
        }
    };
    Ok(builder.build()?)
}

fn read_ca_file(path: &Path) -> Result<Certificates> {
    let refuse = |sqlstate, why: &dyn std::fmt::Display| {
        let message = format!("could not read ca_file \"{}\": {why}", path.display());
        Error::new(sqlstate, message)
    };
    let unreadable = |error| refuse(SqlState::UNDEFINED_FILE, &error);
    let unfit = |why: &str| refuse(SqlState::INVALID_PARAMETER_VALUE, &why);
    let metadata = std::fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_CA_FILE_BYTES {
        return Err(unfit("it is not a regular file of at most 16 MB"));
    }
    let pem = std::fs::read(path).map_err(unreadable)?;
    tls::certificates(&pem).ok_or_else(|| unfit("it holds no certificate in PEM format"))
}

/// The system's resolver, except that `BUCKET.localhost` is loopback, as RFC 6761 asks.
struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = if name.as_str().ends_with(".localhost") {
                vec![
                    (Ipv4Addr::LOCALHOST, 0).into(),
                    (Ipv6Addr::LOCALHOST, 0).into(),
                ]
            } else {
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect()
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
