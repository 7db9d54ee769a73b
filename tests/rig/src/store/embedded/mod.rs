//! An S3 server inside this process, with a request log and scripted faults.
//!
//! ```text
//! connection (log, faults) ─► s3s (signatures, XML) ─► operations ─► memory
//! ```

mod access;
mod connection;
mod fault;
mod listing;
mod memory;
mod operations;
mod request;
mod tls;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;

use super::{ACCESS_KEY, RUNTIME, SECRET_KEY, Store};
pub use fault::{Fault, Gate, Op, Rule, Scripted};
use memory::{Memory, Object};
pub use request::Request;

#[derive(Default)]
struct State {
    memory: Memory,
    keys: Vec<(String, String)>,
    trusts_everyone: bool,
    listing_seed: Option<u64>,
    log: Vec<Request>,
    script: Vec<Scripted>,
    connections: usize,
    deferred: Vec<BoxFuture<'static, ()>>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

struct Listener(JoinHandle<()>);

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Clones share one server, which stops with the last of them.
///
/// The [`Store`] methods reach its memory directly, so they are neither logged nor faulted.
#[derive(Clone)]
pub struct Embedded {
    shared: Shared,
    port: u16,
    ca_file: Option<PathBuf>,
    _listener: Arc<Listener>,
}

impl Embedded {
    pub fn start() -> Result<Self> {
        Self::listen(None)
    }

    /// Serves HTTPS, with a certificate for loopback from a new authority: see [`Self::ca_file`].
    pub fn start_https() -> Result<Self> {
        Self::listen(Some(tls::Identity::new(&["127.0.0.1", "localhost"])?))
    }

    /// Serves HTTPS with a certificate that holds only these names.
    pub fn start_https_as(names: &[&str]) -> Result<Self> {
        Self::listen(Some(tls::Identity::new(names)?))
    }

    /// Serves HTTPS with a certificate as `openssl req -x509` makes them, valid until `year`.
    pub fn start_self_signed(name: &str, year: i32) -> Result<Self> {
        Self::listen(Some(tls::Identity::self_signed(name, year)?))
    }

    fn listen(identity: Option<tls::Identity>) -> Result<Self> {
        let socket = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let port = socket.local_addr()?.port();
        let shared = Shared::default();
        let (acceptor, ca_file) = identity.map(|tls| (tls.acceptor, tls.ca_file)).unzip();
        let listener = RUNTIME.spawn(connection::accept(socket, acceptor, shared.clone()));
        let server = Self {
            shared,
            port,
            ca_file,
            _listener: Arc::new(Listener(listener)),
        };
        server.add_key(ACCESS_KEY, SECRET_KEY);
        Ok(server)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The PEM file of the authority behind an HTTPS server's certificate.
    pub fn ca_file(&self) -> &Path {
        self.ca_file
            .as_deref()
            .expect("this server does not speak HTTPS")
    }

    /// Accepts another pair of keys.
    pub fn add_key(&self, access_key: &str, secret_key: &str) {
        self.shared
            .lock()
            .keys
            .push((access_key.to_owned(), secret_key.to_owned()));
    }

    /// Checks no signatures and creates buckets on first use, so that examples run as written.
    pub fn trust_everyone(&self) {
        self.shared.lock().trusts_everyone = true;
    }

    /// Lists keys and folders in an order of this seed's own, the same on every page.
    /// `start-after` then means after that name in this order, whether or not it is a key.
    pub fn shuffle_listings(&self, seed: u64) {
        self.shared.lock().listing_seed = Some(seed);
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().log.clone()
    }

    /// Like [`Self::requests`], and empties the log.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().log)
    }

    /// How many connections clients have opened so far.
    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// Applies `fault` to the requests that `rule` matches. Several faults can apply to one request.
    pub fn fault(&self, rule: impl Into<Rule>, fault: Fault) -> Scripted {
        let scripted = Scripted::new(rule.into(), fault);
        self.shared.lock().script.push(scripted.clone());
        scripted
    }

    /// Holds the requests that `rule` matches, unanswered, until the gate is opened or dropped.
    pub fn gate(&self, rule: impl Into<Rule>) -> Gate {
        Gate::new(|hold| self.fault(rule, hold))
    }

    /// Calls `hook` before answering each request that `rule` matches.
    pub fn hook(
        &self,
        rule: impl Into<Rule>,
        hook: impl Fn(&Request) + Send + Sync + 'static,
    ) -> Scripted {
        self.fault(rule, Fault::Hook(Arc::new(hook)))
    }

    /// Carries out the requests that [`Fault::Defer`] has struck, in their order.
    pub fn finish_deferred(&self) {
        let deferred = std::mem::take(&mut self.shared.lock().deferred);
        for work in deferred {
            RUNTIME.block_on(RUNTIME.spawn(work)).unwrap();
        }
    }

    /// Removes every fault, gate and hook. Requests that are already held stay so.
    pub fn clear_faults(&self) {
        self.shared.lock().script.clear();
    }
}

impl Store for Embedded {
    fn endpoint(&self) -> String {
        let scheme = if self.ca_file.is_some() {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    fn create_bucket(&self, bucket: &str) -> Result<()> {
        self.shared.lock().memory.create_bucket(bucket);
        Ok(())
    }

    fn make_public(&self, bucket: &str) -> Result<()> {
        self.shared.lock().memory.bucket(bucket)?.public = true;
        Ok(())
    }

    fn put(&self, bucket: &str, key: &str, content: Bytes) -> Result<()> {
        let object = Object::new(content);
        self.shared
            .lock()
            .memory
            .bucket(bucket)?
            .objects
            .insert(key.to_owned(), object);
        Ok(())
    }

    fn get(&self, bucket: &str, key: &str) -> Result<Option<Bytes>> {
        let mut state = self.shared.lock();
        let object = state.memory.bucket(bucket)?.objects.get(key);
        Ok(object.map(|object| object.content.clone()))
    }

    fn list(&self, bucket: &str, prefix: &str) -> Result<Vec<String>> {
        let mut state = self.shared.lock();
        let keys = state.memory.bucket(bucket)?.objects.keys();
        Ok(keys
            .filter(|key| key.starts_with(prefix))
            .cloned()
            .collect())
    }

    fn delete(&self, bucket: &str, key: &str) -> Result<()> {
        self.shared
            .lock()
            .memory
            .bucket(bucket)?
            .objects
            .remove(key);
        Ok(())
    }

    fn open_uploads(&self, bucket: &str) -> Result<Vec<String>> {
        let mut state = self.shared.lock();
        let uploads = state.memory.bucket(bucket)?.uploads.values();
        Ok(uploads.map(|upload| upload.key.clone()).collect())
    }
}
