//! A container file's header.

use std::collections::HashMap;
use std::io::Read;

use super::wire::{read_array, read_bytes, read_length, read_long, write_bytes, write_long};
use crate::format::columnar::limits;
use crate::format::content::foreign_content;
use crate::{Error, Result, memory};

pub const MAGIC: &[u8; 4] = b"Obj\x01";
pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";

const MAX_METADATA_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: u64 = 10_000;

/// Stands after the header and after every block.
pub type Marker = [u8; 16];

pub struct Header {
    metadata: HashMap<Vec<u8>, Vec<u8>>,
    pub marker: Marker,
}

/// Hive's delimiter could follow a first field "Obj". Avro has a small count there.
pub fn is_start(head: &[u8]) -> bool {
    let names_schema = || memchr::memmem::find(head, SCHEMA_KEY.as_bytes()).is_some();
    match head.strip_prefix(MAGIC) {
        Some([count, ..]) => *count < b' ' || names_schema(),
        _ => false,
    }
}

/// Refuses an object whose first bytes are not Avro's.
pub fn check_start(head: &[u8]) -> Result<()> {
    if head.starts_with(MAGIC) || MAGIC.starts_with(head) {
        return Ok(());
    }
    Err(match foreign_content(head) {
        Some(kind) => kind.refusal(&super::AVRO.format),
        None => Error::bad_file("the object is not an Avro container file")
            .with_detail("It does not start with a header that holds its schema."),
    })
}

pub fn write(schema: &str, codec: &str, marker: &Marker) -> Vec<u8> {
    let (mut out, entries) = (MAGIC.to_vec(), [[SCHEMA_KEY, schema], [CODEC_KEY, codec]]);
    write_long(entries.len() as i64, &mut out);
    for text in entries.as_flattened() {
        write_bytes(text.as_bytes(), &mut out);
    }
    write_long(0, &mut out);
    out.extend(marker);
    out
}

impl Header {
    pub fn read(input: &mut impl Read) -> Result<Self> {
        let _magic: [u8; MAGIC.len()] = read_array(input)?;
        let (mut metadata, mut entries, mut size) = (HashMap::new(), 0, 0);
        loop {
            let count = read_long(input)?;
            match count {
                0 => break,
                ..0 => drop(read_length(input)?),
                _ => {}
            }
            entries += count.unsigned_abs();
            limits::check("its header", entries, MAX_ENTRIES, "entries")?;
            let mut counted = || {
                let length = read_length(input)?;
                size += length;
                limits::check("its header", size, MAX_METADATA_BYTES, "bytes")?;
                memory::require(length as usize)?;
                read_bytes(input, length)
            };
            for _ in 0..count.unsigned_abs() {
                metadata.insert(counted()?, counted()?);
            }
        }
        let marker = read_array(input)?;
        Ok(Self { metadata, marker })
    }

    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.metadata.get(key.as_bytes()).map(Vec::as_slice)
    }
}
