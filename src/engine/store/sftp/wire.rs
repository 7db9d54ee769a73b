//! The packets of SFTP's third version.

use bytes::{Buf, BufMut, Bytes};

use crate::SqlState;
use crate::store::tree::{Fault, Stat};

pub const INIT: u8 = 1;
pub const VERSION: u8 = 2;
pub const OPEN: u8 = 3;
pub const CLOSE: u8 = 4;
pub const READ: u8 = 5;
pub const WRITE: u8 = 6;
pub const LSTAT: u8 = 7;
pub const OPENDIR: u8 = 11;
pub const READDIR: u8 = 12;
pub const REMOVE: u8 = 13;
pub const MKDIR: u8 = 14;
pub const REALPATH: u8 = 16;
pub const RENAME: u8 = 18;
pub const EXTENDED: u8 = 200;

pub const STATUS: u8 = 101;
pub const HANDLE: u8 = 102;
pub const DATA: u8 = 103;
pub const NAME: u8 = 104;
pub const ATTRS: u8 = 105;
pub const EXTENDED_REPLY: u8 = 201;

pub const FOR_READING: u32 = 0x01;
pub const FOR_WRITING: u32 = 0x02;
/// To create, and fail if the name is taken.
pub const AS_NEW: u32 = 0x08 | 0x20;

const HAS_SIZE: u32 = 0x01;
const HAS_OWNERS: u32 = 0x02;
const HAS_MODE: u32 = 0x04;
const HAS_TIMES: u32 = 0x08;
const HAS_EXTENSIONS: u32 = 0x8000_0000;

/// The length, the type and the ID.
const HEAD_BYTES: usize = 9;

pub fn garbled() -> Fault {
    Fault::Failed(
        SqlState::IO_ERROR,
        "the server's reply is not valid SFTP".to_owned(),
    )
}

/// A request that is being put together.
pub struct Packet(Vec<u8>);

impl Packet {
    pub fn new(kind: u8) -> Self {
        let mut head = vec![0; HEAD_BYTES];
        head[4] = kind;
        Self(head)
    }

    pub fn u32(mut self, number: u32) -> Self {
        self.0.put_u32(number);
        self
    }

    pub fn u64(mut self, number: u64) -> Self {
        self.0.put_u64(number);
        self
    }

    pub fn string(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.put_u32(bytes.as_ref().len() as u32);
        self.0.put_slice(bytes.as_ref());
        self
    }

    /// Attributes that set the permissions, or nothing.
    pub fn mode(self, mode: Option<u32>) -> Self {
        match mode {
            Some(mode) => self.u32(HAS_MODE).u32(mode),
            None => self.u32(0),
        }
    }

    pub fn finish(mut self, id: u32) -> Vec<u8> {
        let length = self.0.len() as u32 - 4;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0[5..HEAD_BYTES].copy_from_slice(&id.to_be_bytes());
        self.0
    }
}

/// What is left of a reply.
pub struct Fields(pub Bytes);

impl Fields {
    pub fn u8(&mut self) -> Result<u8, Fault> {
        self.0.try_get_u8().map_err(|_| garbled())
    }

    pub fn u32(&mut self) -> Result<u32, Fault> {
        self.0.try_get_u32().map_err(|_| garbled())
    }

    pub fn u64(&mut self) -> Result<u64, Fault> {
        self.0.try_get_u64().map_err(|_| garbled())
    }

    pub fn string(&mut self) -> Result<Bytes, Fault> {
        let length = self.u32()? as usize;
        (length <= self.0.len())
            .then(|| self.0.split_to(length))
            .ok_or_else(garbled)
    }

    /// `listed` is the name's line as `ls -l` gives it, where some servers alone tell its type.
    pub fn stat(&mut self, listed: &[u8]) -> Result<Stat, Fault> {
        let flags = self.u32()?;
        let has = |flag: u32| flags & flag != 0;
        let size = has(HAS_SIZE).then(|| self.u64()).transpose()?;
        has(HAS_OWNERS).then(|| self.u64()).transpose()?;
        let mut mode = has(HAS_MODE)
            .then(|| self.u32())
            .transpose()?
            .unwrap_or(0o644);
        // The time of access comes first.
        let seconds = has(HAS_TIMES).then(|| self.u64()).transpose()?.unwrap_or(0) as u32;
        let extensions = has(HAS_EXTENSIONS).then(|| self.u32()).transpose()?;
        (0..extensions.unwrap_or(0))
            .try_for_each(|_| self.string().and_then(|_| self.string()).map(drop))?;
        if mode & Stat::TYPE == 0 {
            mode |= match listed.first() {
                Some(b'd') => Stat::FOLDER,
                Some(b'l') => Stat::LINK,
                None if size.is_none() => Stat::FOLDER,
                _ => Stat::FILE,
            };
        }
        if size.is_none() && mode & Stat::TYPE == Stat::FILE {
            return Err(Fault::Failed(
                SqlState::FEATURE_NOT_SUPPORTED,
                "the server does not tell a file's size".to_owned(),
            ));
        }
        Ok(Stat {
            mode,
            size: size.unwrap_or(0),
            modified: i64::from(seconds) * 1_000_000,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_read_whole_or_refused() {
        let all = HAS_SIZE | HAS_OWNERS | HAS_MODE | HAS_TIMES | HAS_EXTENSIONS;
        let packet = Packet::new(0)
            .u32(all)
            .u64(7)
            .u64(0)
            .u32(0o640)
            .u32(1)
            .u32(2);
        let bytes =
            Bytes::from(packet.u32(1).string("a").string("b").finish(0)).split_off(HEAD_BYTES);
        let stat = Fields(bytes.clone()).stat(b"drw").unwrap();
        assert_eq!(
            stat,
            Stat {
                mode: Stat::FOLDER | 0o640,
                size: 7,
                modified: 2_000_000
            }
        );
        assert!((0..bytes.len()).all(|cut| Fields(bytes.slice(..cut)).stat(b"").is_err()));
    }
}
