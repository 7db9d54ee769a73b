//! Reads a ZIP archive's members in the order of their names, and checks each.

use std::io::Read;
use std::iter;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;

use super::directory::{Directory, Record, overlap};
use super::input::Input;
use super::{Archive, Entry, EntryKind, damaged, expansion};
use crate::definition::Codec;
use crate::format::text::{Chunks, chunks_of};
use crate::memory::Reservation;
use crate::store::source::Source;
use crate::store::{Expansion, Object};
use crate::{Error, Result, codec};

const HEADER_BYTES: usize = 30;
const LOOK_BYTES: u64 = 512 << 10;
/// Smaller members that lie in another order are not worth a request each.
const SCATTERED_BYTES: u64 = 1 << 20;

pub struct Zip {
    input: Input,
    expansion: Arc<Expansion>,
    records: std::vec::IntoIter<Record>,
    /// Whether they lie in the order in which they are read.
    is_in_order: bool,
    current: Option<Record>,
    content: Option<Arc<Mutex<Checked>>>,
    _memory: Reservation,
}

impl Zip {
    pub fn new(mut source: Source, directory: Directory) -> Result<Self> {
        let Directory {
            mut records,
            memory,
        } = directory;
        records.retain(|record| record.entry.kind != EntryKind::Folder);
        records.sort_by(|one, other| one.entry.name.cmp(&other.entry.name));
        let is_in_order = records.is_sorted_by_key(|record| record.place.start);
        let are_small = source.object().size < SCATTERED_BYTES * records.len() as u64;
        if !is_in_order && are_small && !source.is_copy() {
            source = source.into_copy()?;
        }
        Ok(Self {
            expansion: expansion(&source),
            input: Input::new("ZIP", source),
            records: records.into_iter(),
            is_in_order,
            current: None,
            content: None,
            _memory: memory,
        })
    }

    /// Goes to the start of the member's data.
    fn pass_header(&self, record: &Record) -> Result<()> {
        let end = if self.is_in_order {
            u64::MAX
        } else {
            record.place.end
        };
        self.input.go_to(record.place.start..end)?;
        let header = self.input.take(HEADER_BYTES)?;
        if !header.starts_with(b"PK\x03\x04") {
            return Err(damaged("ZIP", "a member is not where its directory says"));
        }
        let mut lengths = &header[HEADER_BYTES - 4..];
        let length = u64::from(lengths.get_u16_le()) + u64::from(lengths.get_u16_le());
        let start = self.input.position() + length;
        if start + record.packed_size > record.place.end {
            return Err(overlap());
        }
        self.input.go_to(start..end)
    }

    fn unpacked(&self, record: &Record, member: &Object) -> Result<Chunks> {
        let packed = self.input.chunks(record.packed_size);
        let source = |packed| self.input.source(member.clone(), packed);
        let codec = match record.method {
            0 => return Ok(packed),
            8 => Codec::Deflate,
            9 => {
                let decoder = deflate64::Deflate64Decoder::with_buffer(source(packed));
                return Ok(chunks_of(Deflate64(decoder)));
            }
            12 => Codec::Bzip2,
            20 | 93 => Codec::Zstd,
            95 => Codec::Xz,
            method => {
                let name = match method {
                    14 => "LZMA".to_owned(),
                    98 => "PPMd".to_owned(),
                    _ => format!("method {method}"),
                };
                let message =
                    format!("the member is compressed with {name}, which is not supported");
                return Err(Error::unsupported(message)
                    .with_hint("The methods are Deflate, Deflate64, bzip2, zstd, xz and none."));
            }
        };
        let decoder = codec::decoder(codec, Box::new(source(packed)));
        Ok(chunks_of(decoder.map_err(without_hint)?))
    }
}

impl Archive for Zip {
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        self.input.check()?;
        (self.current, self.content) = (self.records.next(), None);
        Ok(self.current.as_ref().map(|record| record.entry.clone()))
    }

    fn open(&mut self, member: Object) -> Result<Source> {
        let record = self.current.as_ref().expect("an entry was given");
        if record.is_encrypted {
            return Err(Error::unsupported("the ZIP archive is encrypted")
                .with_hint("Decrypt it first: there is no option for its password."));
        }
        self.expansion.add(record.entry.size)?;
        self.pass_header(record)?;
        let content = Arc::new(Mutex::new(Checked {
            chunks: self.unpacked(record, &member)?,
            left: record.entry.size,
            crc: record.crc,
            hasher: crc32fast::Hasher::new(),
        }));
        self.content = Some(content.clone());
        let chunks = iter::from_fn(move || content.lock().next().transpose());
        Ok(self.input.source(member, Box::new(chunks)))
    }

    fn cost_of_a_look(&self, entry: &Entry) -> u64 {
        entry.size.min(LOOK_BYTES)
    }

    fn finish_entry(&mut self) -> Result<()> {
        if let Some(content) = self.content.take() {
            while content.lock().next()?.is_some() {}
        }
        Ok(())
    }
}

/// A member's bytes, held to the size and checksum that the directory gives.
struct Checked {
    chunks: Chunks,
    left: u64,
    crc: u32,
    hasher: crc32fast::Hasher,
}

impl Checked {
    /// The last chunk is checked before it is given, so a small member never shows damaged rows.
    fn next(&mut self) -> Result<Option<Bytes>> {
        let wrong_size = || damaged("ZIP", "the member has another size than its directory says");
        let chunk = self.chunks.next().transpose().map_err(without_hint)?;
        match &chunk {
            Some(chunk) => {
                self.left = (self.left.checked_sub(chunk.len() as u64)).ok_or_else(wrong_size)?;
                self.hasher.update(chunk);
            }
            None if self.left > 0 => return Err(wrong_size()),
            None => {}
        }
        if self.left == 0 && self.hasher.clone().finalize() != self.crc {
            return Err(damaged("ZIP", "the member's checksum is wrong"));
        }
        Ok(chunk)
    }
}

/// A codec's hints are about the option `compression`.
fn without_hint(mut error: Error) -> Error {
    if error.sqlstate.0.starts_with(b"22") {
        error.hint = None;
    }
    error
}

struct Deflate64(deflate64::Deflate64Decoder<Source>);

impl Read for Deflate64 {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let own = |_| Error::bad_file("the Deflate64 stream is damaged");
            error.downcast::<Error>().unwrap_or_else(own).into()
        })
    }
}
