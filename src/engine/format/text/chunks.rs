//! An object's content as a stream of chunks.

use std::io::Read;
use std::iter;

use bytes::Bytes;

use crate::definition::Codec;
pub use crate::store::source::Chunks;
use crate::store::source::Source;
use crate::{Result, codec};

const DECOMPRESSED_CHUNK_BYTES: usize = 512 << 10;

/// With none `given`, the object's first bytes and name decide. So they do for an archive's member,
/// as a codec that is given is the archive's.
pub fn codec_of(source: &mut Source, given: Option<Codec>) -> Result<Codec> {
    let object = source.object().clone();
    match given {
        Some(codec) if codec == Codec::None || source.expansion().is_none() => Ok(codec),
        _ => Ok(codec::detect(source.peek()?, &object.key)),
    }
}

/// By [`codec_of`].
pub fn decompressed(mut source: Source, given: Option<Codec>) -> Result<Chunks> {
    let codec = codec_of(&mut source, given)?;
    decoded(source, codec)
}

pub fn decoded(mut source: Source, codec: Codec) -> Result<Chunks> {
    if codec == Codec::None || source.peek()?.is_empty() {
        return Ok(Box::new(iter::from_fn(move || {
            source.next_bytes().transpose()
        })));
    }
    let (ranges, expansion) = (source.ranges().clone(), source.expansion().cloned());
    let chunks = chunks_of(codec::decoder(codec, Box::new(source))?);
    Ok(Box::new(chunks.map(move |chunk| {
        let chunk = ranges.check().and(chunk)?;
        (expansion.iter()).try_for_each(|expansion| expansion.add(chunk.len() as u64))?;
        Ok(chunk)
    })))
}

pub fn chunks_of(mut decoder: impl Read + Send + 'static) -> Chunks {
    let mut next = move || -> Result<Option<Bytes>> {
        let mut chunk = Vec::with_capacity(DECOMPRESSED_CHUNK_BYTES);
        let mut limited = (&mut decoder).take(DECOMPRESSED_CHUNK_BYTES as u64);
        let count = limited.read_to_end(&mut chunk)?;
        chunk.shrink_to_fit();
        Ok((count > 0).then(|| chunk.into()))
    };
    Box::new(iter::from_fn(move || next().transpose()).fuse())
}
