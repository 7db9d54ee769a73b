//! The S3 servers, behind the one client interface that tests use on any of them.

mod client;
pub mod embedded;
mod minio;
mod seaweed;

use std::sync::LazyLock;

use anyhow::Result;
use bytes::Bytes;
use tokio::runtime::{Builder, Runtime};

pub use embedded::Embedded;
pub use minio::Minio;
pub use seaweed::Seaweed;

pub const ACCESS_KEY: &str = "RIGACCESSKEY";
pub const SECRET_KEY: &str = "rig-secret-key-0123456789";

/// Runs every embedded server and the client of the others.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    runtime.expect("could not start a runtime")
});

/// An S3 server on loopback that accepts [`ACCESS_KEY`] and [`SECRET_KEY`].
pub trait Store: Send + Sync {
    /// `http://127.0.0.1:PORT`
    fn endpoint(&self) -> String;
    fn create_bucket(&self, bucket: &str) -> Result<()>;
    /// Lets unsigned requests list and read the bucket.
    fn make_public(&self, bucket: &str) -> Result<()>;
    fn put(&self, bucket: &str, key: &str, content: Bytes) -> Result<()>;
    fn get(&self, bucket: &str, key: &str) -> Result<Option<Bytes>>;
    /// The keys that start with `prefix`, in order.
    fn list(&self, bucket: &str, prefix: &str) -> Result<Vec<String>>;
    fn delete(&self, bucket: &str, key: &str) -> Result<()>;
    /// The keys of multipart uploads that were neither completed nor aborted.
    fn open_uploads(&self, bucket: &str) -> Result<Vec<String>>;
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Percent-encodes all but the characters that S3 leaves alone.
pub fn encode(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

/// Decodes a query value or a key of a URL-encoded listing, where `+` is a space.
fn decode_form(text: &str) -> String {
    decode(&text.replace('+', " "))
}
