//! HTTP connections, each of which is counted among the backend's descriptors.
//!
//! A connection carries no identity, as every request is signed by itself, so servers and user
//! mappings that trust the same authorities share them.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Proxy, redirect};

use rustls::client::Resumption;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::failure::root_cause;
use super::tls::{self, Certificates};
use crate::definition::Endpoint;
use crate::store::Account;
use crate::store::descriptors::Connection;
use crate::{Error, Result, SqlState};

const MAX_CLIENTS: usize = 8;
const MAX_CA_FILE_BYTES: u64 = 16 << 20;

#[derive(PartialEq)]
enum Trust {
    /// For plain HTTP, which need not wait for the system's authorities to load.
    Nobody,
    /// The system's authorities, and these.
    SystemAnd(Certificates),
}

/// How connections are made.
#[derive(Clone, Debug)]
pub struct Client {
    tls: Arc<Option<rustls::ClientConfig>>,
    proxy: Option<Endpoint>,
}

impl PartialEq for Client {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tls, &other.tls) && self.proxy == other.proxy
    }
}

/// One connection. The library cannot tell what its pool has open, so each has a pool of its own.
pub struct Line(Connection<(Client, String), reqwest::Client>);

impl Client {
    pub fn through(self, proxy: Option<Endpoint>) -> Self {
        Self { proxy, ..self }
    }

    /// Waits for a free descriptor, and connects only at the first request.
    pub async fn line(&self, authority: &str, is_lasting: bool) -> Result<Line> {
        let key = (self.clone(), authority.to_owned());
        let mut connection = match is_lasting {
            true => Connection::lasting(key).await?,
            false => Connection::to(key).await?,
        };
        match connection.open {
            // The library may have yet to see that its last request has ended.
            Some(_) => tokio::task::yield_now().await,
            None => connection.open = Some(self.build().map_err(|error| no_tls(&error))?),
        }
        Ok(Line(connection))
    }

    fn build(&self) -> reqwest::Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("bucket_fdw/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .no_gzip()
            .http1_only()
            .dns_resolver(Resolver)
            .pool_max_idle_per_host(1)
            .pool_idle_timeout(None);
        if let Some(Endpoint {
            https, authority, ..
        }) = &self.proxy
        {
            let scheme = if *https == Some(true) {
                "https"
            } else {
                "http"
            };
            builder = builder.proxy(Proxy::all(format!("{scheme}://{authority}"))?);
        }
        match &*self.tls {
            None => builder.tls_certs_only([]).build(),
            Some(config) => builder.tls_backend_preconfigured(config.clone()).build(),
        }
    }
}

impl Line {
    /// For one request, to the line's own host. The line must outlive the reply.
    pub fn client(&self) -> &reqwest::Client {
        self.0.open.as_ref().expect("a line has its client")
    }

    /// Once the reply has been read to its end, leaves the connection to the next request.
    pub fn keep(self) {
        self.0.keep();
    }
}

fn no_tls(error: &(dyn std::error::Error + 'static)) -> Error {
    let message = format!("could not set up TLS: {}", root_cause(error));
    Error::new(SqlState::CONNECTION_FAILURE, message)
}

/// `ca_file` is read each time, so that a session sees a renewed one.
pub fn client(https: bool, ca_file: Option<&Path>) -> Result<Client> {
    /// The most recently used comes last.
    static CLIENTS: Mutex<Vec<(Trust, Client)>> = Mutex::new(Vec::new());
    let trust = match https {
        true => Trust::SystemAnd(ca_file.map(read_ca_file).transpose()?.unwrap_or_default()),
        false => Trust::Nobody,
    };
    let mut clients = CLIENTS.lock();
    let client = match clients.iter().position(|(known, _)| *known == trust) {
        Some(index) => clients.remove(index).1,
        None => Client {
            tls: Arc::new(tls_config(&trust).map_err(|error| no_tls(&error))?),
            proxy: None,
        },
    };
    if clients.len() == MAX_CLIENTS {
        clients.remove(0);
    }
    clients.push((trust, client.clone()));
    Ok(client)
}

/// For a connection of the caller's own, which shows the account's `client_cert` if it has one.
pub fn mutual_tls(account: &Account) -> Result<rustls::ClientConfig> {
    let trusting = client(true, account.server().ca_file.as_deref())?;
    let mut config = Option::clone(&trusting.tls).expect("it is a client for TLS");
    // A session that is resumed would have the identity of whoever began it.
    config.resumption = Resumption::disabled();
    let credentials = &account.access().credentials;
    let Some((chain, key)) = (credentials.get("client_cert")).zip(credentials.get("client_key"))
    else {
        return Ok(config);
    };
    let refuse = |name: &str, what: &str| {
        let message = format!("invalid value for option \"{name}\"");
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
            .with_detail(format!("It holds no {what} in PEM format."))
    };
    let chain =
        tls::certificates(chain.as_bytes()).ok_or_else(|| refuse("client_cert", "certificate"))?;
    let key = (PrivateKeyDer::from_pem_slice(key.as_bytes()).ok())
        .and_then(|key| {
            config
                .crypto_provider()
                .key_provider
                .load_private_key(key)
                .ok()
        })
        .ok_or_else(|| refuse("client_key", "unencrypted key"))?;
    config.client_auth_cert_resolver =
        Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    Ok(config)
}

fn tls_config(trust: &Trust) -> Result<Option<rustls::ClientConfig>, rustls::Error> {
    #[allow(
        deprecated,
        reason = "ring builds without CMake, and the signer uses it too"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only when an earlier call has done it.
    let _ = provider.clone().install_default();
    match trust {
        Trust::Nobody => Ok(None),
        Trust::SystemAnd(given) => tls::config(given, provider.into()).map(Some),
    }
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
