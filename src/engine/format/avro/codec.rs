//! The codecs of blocks.

use std::io::{self, Read};

use crate::codec::Compressor;
use crate::definition::Codec;
use crate::format::columnar::damaged;
use crate::format::columnar::inflate::Compression;
use crate::{Error, Result, codec};

const NAMES: [(Codec, &str); 6] = [
    (Codec::None, "null"),
    (Codec::Deflate, "deflate"),
    (Codec::Snappy, "snappy"),
    (Codec::Bzip2, "bzip2"),
    (Codec::Xz, "xz"),
    (Codec::Zstd, "zstandard"),
];

const STEP_BYTES: usize = 1 << 20;

pub fn named(name: &[u8]) -> Result<Codec> {
    let found = NAMES.iter().find(|(_, own)| own.as_bytes() == name);
    found.map(|&(codec, _)| codec).ok_or_else(|| {
        let name = String::from_utf8_lossy(&name[..name.len().min(100)]);
        Error::unsupported(format!("Avro codec {name:?} is not supported"))
            .with_hint("The codecs are null, deflate, snappy, bzip2, xz and zstandard.")
    })
}

pub fn name(codec: Codec) -> &'static str {
    let found = NAMES.iter().find(|(own, _)| *own == codec);
    found.expect("the descriptor lists no other codec").1
}

/// `compressor` is that of `codec`.
pub fn compress(codec: Codec, compressor: Compressor, plain: Vec<u8>) -> Result<Vec<u8>> {
    const ZLIB_HEADER_BYTES: usize = 2;
    const ZLIB_TRAILER_BYTES: usize = 4;
    let mut stored = Vec::new();
    match codec {
        Codec::None => return Ok(plain),
        Codec::Snappy => {
            stored = (snap::raw::Encoder::new().compress_vec(&plain)).map_err(io::Error::from)?;
            stored.extend(crc32fast::hash(&plain).to_be_bytes());
        }
        Codec::Deflate => {
            compressor.compress_whole(&plain, &mut stored)?;
            stored.truncate(stored.len() - ZLIB_TRAILER_BYTES);
            stored.drain(..ZLIB_HEADER_BYTES);
        }
        _ => compressor.compress_whole(&plain, &mut stored)?,
    }
    Ok(stored)
}

/// A block does not tell its plain size, so `allow` is asked whenever that grows much.
pub fn inflate(
    codec: Codec,
    stored: Vec<u8>,
    allow: impl Fn(usize) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut reader: Box<dyn Read> = match codec {
        Codec::None => return Ok(stored),
        Codec::Snappy => return inflate_snappy(&stored, allow),
        // Python's writers leave a part of zlib's checksum after the stream, which this ignores.
        Codec::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(&stored[..])),
        _ => codec::decoder(codec, Box::new(&stored[..])).map_err(undecodable)?,
    };
    let mut plain = Vec::with_capacity(STEP_BYTES.min(4 * stored.len()));
    loop {
        let mut step = reader.by_ref().take(STEP_BYTES as u64);
        let count = step.read_to_end(&mut plain).map_err(|error| {
            (error.downcast::<Error>()).map_or_else(|error| not_compressed(&error), undecodable)
        })?;
        allow(plain.len())?;
        if count < STEP_BYTES {
            return Ok(plain);
        }
    }
}

fn inflate_snappy(stored: &[u8], allow: impl Fn(usize) -> Result<()>) -> Result<Vec<u8>> {
    let (stored, checksum) =
        (stored.split_last_chunk()).ok_or_else(|| damaged("a block has no checksum"))?;
    let size = snap::raw::decompress_len(stored).map_err(|error| not_compressed(&error.into()))?;
    allow(size)?;
    let plain = Compression::Snappy.inflate(stored, size)?;
    match crc32fast::hash(&plain) == u32::from_be_bytes(*checksum) {
        true => Ok(plain),
        false => Err(damaged("a block's checksum is wrong")),
    }
}

fn not_compressed(error: &io::Error) -> Error {
    damaged(format!("a block does not decompress: {error}"))
}

/// The hints of a whole object's codec name an option that has no say here.
fn undecodable(mut error: Error) -> Error {
    error.hint = None;
    error
}
