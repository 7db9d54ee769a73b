//! Bytes that are ready to be sent, with the checksum by which the store verifies them.

use bytes::Bytes;
use md5::{Digest, Md5};

/// MD5 is the one checksum that every store verifies: several ignore or refuse the faster ones.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub(super) bytes: Bytes,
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
}
