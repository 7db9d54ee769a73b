//! Bytes that are ready to be sent, with the checksum by which the store verifies them.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};

use super::request::Request;

/// MD5 is the one checksum that every store verifies: several ignore or refuse the faster ones.
#[derive(Clone, Debug)]
pub struct Chunk {
    bytes: Bytes,
    pub(super) md5: [u8; 16],
}

impl Chunk {
    /// Reads every byte, which is work for a helper thread.
    pub fn new(bytes: Bytes) -> Self {
        let md5 = Md5::digest(&bytes).into();
        Self { bytes, md5 }
    }

    pub(super) fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(super) fn put_into(&self, request: &mut Request) {
        request.body = self.bytes.clone();
        (request.headers).push(("content-md5".into(), BASE64_STANDARD.encode(self.md5)));
    }
}

/// The ETag that most stores give an object that was sent whole.
pub(super) fn etag_of_whole(md5: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(md5))
}

/// The same for one that was sent in parts.
pub(super) fn etag_of_parts(md5s: &[[u8; 16]]) -> String {
    let all = Md5::digest(md5s.as_flattened());
    format!("{}-{}", etag_of_whole(all.into()), md5s.len())
}
