//! Compresses blocks apart from each other, so that any thread can take any, and joins them.
//!
//! gzip, deflate, LZ4 and Snappy come out as one stream, since some readers stop after the first.
//! bzip2, zstd and xz come out as a stream for each block, as from pbzip2 and pzstd.

use std::borrow::Cow;
use std::io::{self, Write};

use flate2::{Compress, Compression, Crc, FlushCompress};
use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
use zlib_rs::adler32::{adler32, adler32_combine};

use super::detect::SNAPPY_MAGIC;
use super::hadoop::HadoopFraming;
use super::{lz4, name};
use crate::definition::Codec;
use crate::{Error, Result, SqlState, memory};

/// No name, no time, made on Unix.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03";
const ZLIB_HEADER: &[u8] = b"\x78\x9c";
/// An empty deflate block that is marked as the last.
const LAST_DEFLATE_BLOCK: &[u8] = b"\x03\0";

#[derive(Clone, Copy, Debug)]
pub struct Compressor {
    codec: Codec,
    level: i32,
}

/// Compressed bytes that mean something only once a [`Joiner`] has placed them.
#[derive(Debug)]
pub struct Block {
    bytes: Vec<u8>,
    checksum: Checksum,
}

/// Of the plain bytes, for the codecs whose trailer covers the whole stream.
#[derive(Debug)]
enum Checksum {
    None,
    Crc(Crc),
    Adler { sum: u32, length: u64 },
}

/// Makes one valid object of blocks, at no more cost than copying them.
#[derive(Debug)]
pub struct Joiner {
    compressor: Compressor,
    checksum: Checksum,
    has_begun: bool,
}

impl Block {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

impl Compressor {
    /// With no `level`, the one that the codec's standard tool uses.
    pub fn new(codec: Codec, level: Option<i32>) -> Result<Self> {
        let (levels, default) = match codec {
            Codec::Gzip | Codec::Deflate | Codec::Xz => (0..=9, 6),
            Codec::Bzip2 => (1..=9, 9),
            Codec::Zstd => (zstd::compression_level_range(), 3),
            _ => (0..=0, 0),
        };
        let level = level.unwrap_or(default);
        if !levels.contains(&level) {
            let message = format!("compression \"{}\" has no level {level}", name(codec));
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        Ok(Self { codec, level })
    }

    /// How many plain bytes a block should have for the result to be about as small as one
    /// stream. Any other size works too.
    pub fn block_size(self) -> usize {
        match self.codec {
            Codec::Xz => 4 << 20,
            // Just under two of its own blocks.
            Codec::Bzip2 => 1_750_000,
            _ => 1 << 20,
        }
    }

    /// About what its library takes for a block, beside the input and the output.
    pub fn working_bytes(self) -> usize {
        match (self.codec, self.level) {
            (Codec::Xz, _) => 12 * self.block_size(),
            (Codec::Bzip2, level) => level as usize * 800_000,
            (Codec::Zstd, 10..) => 24 * self.block_size(),
            _ => 0,
        }
    }

    /// With `Codec::None`, a `Vec` is passed on without a copy.
    pub fn compress<'a>(self, plain: impl Into<Cow<'a, [u8]>>) -> Result<Block> {
        let plain = plain.into();
        let checksum = Checksum::of(self.codec, &plain);
        if self.codec != Codec::None {
            memory::require(plain.len())?;
        }
        let bytes = match self.codec {
            Codec::None => Ok(plain.into_owned()),
            Codec::Gzip | Codec::Deflate => self.deflate(&plain),
            Codec::Bzip2 => self.bzip2(&plain),
            Codec::Zstd => self.zstd(&plain),
            Codec::Xz => self.xz(&plain),
            Codec::Lz4 => Ok(lz4::compress(&plain)),
            Codec::Snappy => snappy_chunks(&plain),
            Codec::HadoopLz4 => HadoopFraming::lz4().compress(&plain),
            Codec::HadoopSnappy => HadoopFraming::snappy().compress(&plain),
        };
        // With a valid level, nothing else can go wrong.
        let bytes = bytes.map_err(|error| {
            let detail = format!("Could not compress with {}: {error}.", name(self.codec));
            Error::out_of_memory().with_detail(detail)
        })?;
        Ok(Block { bytes, checksum })
    }

    pub fn joiner(self) -> Joiner {
        Joiner {
            compressor: self,
            checksum: Checksum::of(self.codec, &[]),
            has_begun: false,
        }
    }

    /// Adds a whole stream of `plain` to `out`.
    pub fn compress_whole(self, plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut joiner = self.joiner();
        joiner.push(self.compress(plain)?, out);
        joiner.finish(out)
    }

    /// Deflate blocks of which none is marked as the last, and which end on a byte.
    fn deflate(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut state = Compress::new(Compression::new(self.level as u32), false);
        let mut out = Vec::new();
        loop {
            out.reserve(plain.len() / 2 + 64);
            let rest = &plain[state.total_in() as usize..];
            state.compress_vec(rest, &mut out, FlushCompress::Sync)?;
            if state.total_in() as usize == plain.len() && out.len() < out.capacity() {
                return Ok(out);
            }
        }
    }

    fn bzip2(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let level = bzip2::Compression::new(self.level as u32);
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), level);
        encoder.write_all(plain)?;
        encoder.finish()
    }

    fn zstd(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut encoder = zstd::bulk::Compressor::new(self.level)?;
        encoder.include_checksum(true)?;
        encoder.compress(plain)
    }

    fn xz(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        // The encoder takes twelve times its dictionary, and one larger than the block is wasted.
        let mut options = LzmaOptions::new_preset(self.level as u32)?;
        options.dict_size(plain.len().clamp(4096, self.block_size()) as u32);
        let stream = Stream::new_stream_encoder(Filters::new().lzma2(&options), Check::Crc64)?;
        let mut encoder = liblzma::write::XzEncoder::new_stream(Vec::new(), stream);
        encoder.write_all(plain)?;
        encoder.finish()
    }
}

fn snappy_chunks(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = snap::write::FrameEncoder::new(Vec::new());
    encoder.write_all(plain)?;
    let mut stream = encoder.into_inner().map_err(|error| error.into_error())?;
    stream.drain(..SNAPPY_MAGIC.len().min(stream.len()));
    Ok(stream)
}

impl Checksum {
    fn of(codec: Codec, plain: &[u8]) -> Self {
        match codec {
            Codec::Gzip => {
                let mut crc = Crc::new();
                crc.update(plain);
                Self::Crc(crc)
            }
            Codec::Deflate => Self::Adler {
                sum: adler32(1, plain),
                length: plain.len() as u64,
            },
            _ => Self::None,
        }
    }
}

impl Joiner {
    /// Adds the next block to `out`, after the stream's header if it is the first.
    pub fn push(&mut self, block: Block, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            match self.compressor.codec {
                Codec::Gzip => out.extend(GZIP_HEADER),
                Codec::Deflate => out.extend(ZLIB_HEADER),
                Codec::Lz4 => out.extend(lz4::header()),
                Codec::Snappy => out.extend(SNAPPY_MAGIC),
                _ => {}
            }
        }
        match (&mut self.checksum, block.checksum) {
            (Checksum::Crc(total), Checksum::Crc(next)) => total.combine(&next),
            (Checksum::Adler { sum: total, .. }, Checksum::Adler { sum, length }) => {
                *total = adler32_combine(*total, sum, length);
            }
            _ => {}
        }
        match out.capacity() {
            0 => *out = block.bytes,
            _ => out.extend(block.bytes),
        }
    }

    /// Ends the object, which is valid even if it has had no block.
    pub fn finish(mut self, out: &mut Vec<u8>) -> Result<()> {
        if !self.has_begun {
            self.push(self.compressor.compress(Vec::new())?, out);
        }
        match self.checksum {
            Checksum::Crc(crc) => {
                out.extend(
                    [
                        LAST_DEFLATE_BLOCK,
                        &crc.sum().to_le_bytes(),
                        &crc.amount().to_le_bytes(),
                    ]
                    .concat(),
                );
            }
            Checksum::Adler { sum, .. } => {
                out.extend([LAST_DEFLATE_BLOCK, &sum.to_be_bytes()].concat())
            }
            Checksum::None if self.compressor.codec == Codec::Lz4 => out.extend(lz4::END_MARK),
            Checksum::None => {}
        }
        Ok(())
    }
}
