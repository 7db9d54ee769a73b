//! The fuzzer's bytes as an object, delivered in different ways.

use std::iter;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bucket_engine::definition::{BucketRef, Credentials, ServerDefinition};
use bucket_engine::store::source::{Lease, Source};
use bucket_engine::store::{Account, Bucket, Entry, Kind};
use bytes::Bytes;

use crate::options;

static LEASE: LazyLock<Lease> = LazyLock::new(Lease::default);
static BUCKET: LazyLock<Bucket> =
    LazyLock::new(|| loopback_account().bucket(&BucketRef::File).unwrap());

/// It only gives buckets their addresses: no target sends a request.
pub fn loopback_account() -> Account {
    let server = ServerDefinition::parse(&options("endpoint=http://127.0.0.1:1", "; ")).unwrap();
    Account::new(&server, &Credentials::default(), None, None)
}

pub fn whole(content: &[u8]) -> Source {
    tail(content, content.len())
}

/// Only the last bytes come unasked, as for a columnar file.
pub fn tail(content: &[u8], bytes: usize) -> Source {
    let size = content.len();
    source(content, iter::once(size.saturating_sub(bytes)..size))
}

/// In pieces of a few bytes; how many depends on the length, so that the fuzzer varies it.
pub fn in_pieces(content: &[u8]) -> Source {
    let (size, step) = (content.len(), 1 + content.len() % 13);
    let starts = (0..size).step_by(step);
    source(content, starts.map(|start| start..size.min(start + step)))
}

fn source(content: &[u8], pieces: impl Iterator<Item = Range<usize>>) -> Source {
    let object = BUCKET.object(Entry {
        key: "object".to_owned(),
        size: content.len() as u64,
        etag: String::new(),
        last_modified: 0,
        kind: Kind::Plain,
    });
    let content = Bytes::copy_from_slice(content);
    Source::in_memory(Arc::new(object), content, pieces, &LEASE)
}
