//! A server, whose credentials a statement uses on it, and what it has done with them.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::retry::Outage;
use super::{Bucket, open};
use crate::Result;
use crate::definition::{AllowedLocation, BucketRef, Credentials, Protocol, ServerDefinition};

/// For one scan, export or function call. Its clones are the same account.
#[derive(Clone, Debug)]
pub struct Account(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// With the table's `region` and `encrypt` in place of the server's.
    server: ServerDefinition,
    access: Mutex<Arc<Access>>,
    session: OnceLock<Session>,
    is_for_one_pass: AtomicBool,
    outage: Outage,
    requests: AtomicU64,
    retries: AtomicU64,
    bytes: AtomicU64,
}

/// The part of an account that an export renews at its commit.
#[derive(Debug, PartialEq)]
pub(super) struct Access {
    pub credentials: Credentials,
    pub writable_locations: Option<Vec<AllowedLocation>>,
    /// The credentials are meant for everyone, and the server is not the table's owner's.
    pub is_guest: bool,
}

/// What gpfdist, commands and temporary files must know of the backend.
#[derive(Debug, Default)]
pub struct Session {
    /// A superuser owns the table.
    pub is_superusers: bool,
    /// For a command's environment.
    pub variables: Vec<(&'static str, String)>,
    /// How the names of temporary files start.
    pub temporary_path: PathBuf,
    pub temporary_limit: Option<u64>,
}

/// What an [`Account`] has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Every attempt, retries included.
    pub requests: u64,
    pub retries: u64,
    /// Objects' bytes, fetched or stored.
    pub bytes: u64,
}

impl Access {
    fn new(server: &ServerDefinition, credentials: &Credentials, is_guest: bool) -> Arc<Self> {
        Arc::new(Self {
            credentials: credentials.clone(),
            writable_locations: server.writable_locations.clone(),
            is_guest,
        })
    }
}

impl Account {
    /// `region` and `encrypt` are the table's. It is a guest's until [`Self::authorize`].
    pub fn new(
        server: &ServerDefinition,
        credentials: &Credentials,
        region: Option<&str>,
        encrypt: Option<bool>,
    ) -> Self {
        let mut server = server.clone();
        server.region = region.map(str::to_owned).or(server.region);
        server.encrypt = encrypt.or(server.encrypt);
        Self(Arc::new(Inner {
            access: Mutex::new(Access::new(&server, credentials, true)),
            server,
            session: OnceLock::new(),
            is_for_one_pass: AtomicBool::new(false),
            outage: Outage::default(),
            requests: AtomicU64::new(0),
            retries: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        }))
    }

    /// From now on, requests carry these credentials, and write where `server` now allows.
    pub fn authorize(&self, server: &ServerDefinition, credentials: &Credentials, is_guest: bool) {
        *self.0.access.lock() = Access::new(server, credentials, is_guest);
    }

    /// Before its first bucket.
    pub fn set_session(&self, session: Session) {
        self.0.session.set(session).expect("it is set once");
    }

    /// Promises that nothing will be read twice, so that a stream need not be kept.
    pub fn expect_one_pass(&self) {
        self.0.is_for_one_pass.store(true, Ordering::Relaxed);
    }

    /// Works out and checks the bucket's address. Sends no request.
    pub fn bucket(&self, reference: &BucketRef) -> Result<Bucket> {
        Ok(Bucket::new(self, open(self, reference)?))
    }

    /// Whether its credentials serve a store of this kind.
    pub fn has_login(&self, protocol: &Protocol) -> bool {
        let credentials = &self.access().credentials;
        protocol.logins.is_empty() || protocol.logins.iter().any(|name| credentials.has(name))
    }

    pub fn stats(&self) -> Stats {
        Stats {
            requests: self.0.requests.load(Ordering::Relaxed),
            retries: self.0.retries.load(Ordering::Relaxed),
            bytes: self.0.bytes.load(Ordering::Relaxed),
        }
    }

    pub(super) fn server(&self) -> &ServerDefinition {
        &self.0.server
    }

    pub(super) fn access(&self) -> Arc<Access> {
        self.0.access.lock().clone()
    }

    pub(super) fn session(&self) -> &Session {
        self.0.session.get_or_init(Session::default)
    }

    pub(super) fn is_for_one_pass(&self) -> bool {
        self.0.is_for_one_pass.load(Ordering::Relaxed)
    }

    pub(super) fn outage(&self) -> &Outage {
        &self.0.outage
    }

    pub(super) fn count_request(&self) {
        self.0.requests.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn count_retry(&self) {
        self.0.retries.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn count_bytes(&self, bytes: usize) {
        self.0.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}
