//! An object's content as a stream of chunks.

use std::io::Read;
use std::iter;

use bytes::Bytes;

use crate::definition::Codec;
use crate::store::source::Source;
use crate::{Result, codec};

const DECOMPRESSED_CHUNK_BYTES: usize = 512 << 10;

/// A chunk may end anywhere, and may be empty.
pub type Chunks = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

/// With no `codec`, the object's first bytes and name decide.
pub fn decompressed(mut source: Source, codec: Option<Codec>) -> Result<Chunks> {
    let object = source.object().clone();
    let codec = match codec {
        Some(codec) => codec,
        None => codec::detect(source.peek()?, &object.key),
    };
    if codec == Codec::None || source.peek()?.is_empty() {
        return Ok(Box::new(iter::from_fn(move || {
            source.next_bytes().transpose()
        })));
    }
    let ranges = source.ranges().clone();
    let mut decoder = codec::decoder(codec, Box::new(source))?;
    let mut next = move || -> Result<Option<Bytes>> {
        ranges.check()?;
        let mut chunk = Vec::with_capacity(DECOMPRESSED_CHUNK_BYTES);
        let mut limited = (&mut decoder).take(DECOMPRESSED_CHUNK_BYTES as u64);
        let count = limited.read_to_end(&mut chunk)?;
        chunk.shrink_to_fit();
        Ok((count > 0).then(|| chunk.into()))
    };
    Ok(Box::new(iter::from_fn(move || next().transpose()).fuse()))
}
