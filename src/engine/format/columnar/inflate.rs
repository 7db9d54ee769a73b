//! Decompresses one page or block, to no more than the size that its file allows.

use std::io::{self, Read};

use super::damaged;
use crate::definition::Codec;
use crate::{Error, Result, SqlState, codec};

/// Neither Snappy, LZ4 nor LZO can expand its input more.
const MAX_RATIO: usize = 256;
/// The LZO library takes no limit, so its input must have one.
const MAX_LZO_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Snappy,
    Gzip,
    RawDeflate,
    Zstd,
    Brotli,
    Lzo,
    /// In Hadoop's framing: a plain length, then chunks until that length is reached.
    HadoopLzo,
    Lz4Block,
    /// Parquet's first LZ4, which writers took for Hadoop's framing, a frame or a bare block.
    Lz4Any,
}

impl Compression {
    pub fn inflate(self, input: &[u8], limit: usize) -> Result<Vec<u8>> {
        match self.try_inflate(input, limit) {
            Ok(plain) if plain.len() <= limit => Ok(plain),
            Ok(_) => Err(damaged("a compressed block is larger than it claims")),
            Err(error) => {
                let own = error
                    .get_ref()
                    .and_then(|inner| inner.downcast_ref::<Error>());
                match own.filter(|own| own.sqlstate == SqlState::OUT_OF_MEMORY) {
                    Some(shortage) => Err(shortage.clone()),
                    None => Err(damaged(format!("a block does not decompress: {error}"))),
                }
            }
        }
    }

    fn try_inflate(self, input: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let likely = limit.min(input.len() * MAX_RATIO);
        let read = |reader: &mut dyn Read| {
            let mut plain = Vec::with_capacity(likely);
            reader.take(limit as u64 + 1).read_to_end(&mut plain)?;
            Ok(plain)
        };
        let read_stream = |codec| read(&mut codec::decoder(codec, Box::new(input))?);
        match self {
            Self::Snappy if snap::raw::decompress_len(input)? > likely => {
                Err(io::Error::other("its length is wrong"))
            }
            Self::Snappy => Ok(snap::raw::Decoder::new().decompress_vec(input)?),
            Self::Gzip => read(&mut flate2::bufread::MultiGzDecoder::new(input)),
            Self::RawDeflate => read(&mut flate2::bufread::DeflateDecoder::new(input)),
            Self::Zstd => {
                zstd::bulk::decompress(input, likely).or_else(|_| read_stream(Codec::Zstd))
            }
            Self::Brotli => read(&mut brotli_decompressor::Decompressor::new(input, 64 << 10)),
            Self::Lzo if input.len() > MAX_LZO_BYTES => Err(io::Error::other("it is too long")),
            Self::Lzo => {
                crate::threads::catch_quietly(|| lzokay_native::decompress_all(input, None).ok())
                    .flatten()
                    .ok_or_else(|| io::Error::other("it is not LZO"))
            }
            Self::HadoopLzo => hadoop_lzo(input, limit),
            Self::Lz4Block => lz4_flex::block::decompress(input, likely).map_err(io::Error::other),
            Self::Lz4Any => match read_stream(Codec::HadoopLz4) {
                Ok(plain) if plain.len() == limit => Ok(plain),
                _ => Self::Lz4Block.try_inflate(input, limit),
            },
        }
    }
}

fn hadoop_lzo(mut input: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let length = |input: &mut &[u8]| {
        let mut bytes = [0; 4];
        (input.read_exact(&mut bytes)).map(|()| u32::from_be_bytes(bytes) as usize)
    };
    let (mut plain, mut block_end) = (Vec::new(), 0);
    while !input.is_empty() && plain.len() <= limit {
        if plain.len() >= block_end {
            block_end = plain.len() + length(&mut input)?;
            continue;
        }
        let size = length(&mut input)?;
        let chunk = input
            .split_off(..size)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        plain.extend(Compression::Lzo.try_inflate(chunk, limit)?);
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The forms that pyarrow cannot write.
    #[test]
    fn older_codecs_inflate_up_to_their_limit() {
        let plain = b"a row and then another, ".repeat(500);
        let whole = |codec, plain: &[u8]| {
            let mut out = Vec::new();
            let compressor = codec::Compressor::new(codec, None).unwrap();
            compressor.compress_whole(plain, &mut out).unwrap();
            out
        };
        let members = plain.chunks(5000).flat_map(|part| whole(Codec::Gzip, part));
        let mut framed = Vec::new();
        for block in plain.chunks(5000) {
            framed.extend((block.len() as u32).to_be_bytes());
            for chunk in block.chunks(3000) {
                let chunk = lzokay_native::compress(chunk).unwrap();
                framed.extend((chunk.len() as u32).to_be_bytes());
                framed.extend(chunk);
            }
        }
        for (compression, stored) in [
            (Compression::HadoopLzo, framed),
            (Compression::Lzo, lzokay_native::compress(&plain).unwrap()),
            (Compression::Lz4Any, whole(Codec::HadoopLz4, &plain)),
            (Compression::Lz4Any, whole(Codec::Lz4, &plain)),
            (Compression::Lz4Any, lz4_flex::block::compress(&plain)),
            (Compression::Gzip, members.collect()),
        ] {
            assert_eq!(compression.inflate(&stored, plain.len()).unwrap(), plain);
            assert!(compression.inflate(&stored, plain.len() - 1).is_err());
        }
    }
}
