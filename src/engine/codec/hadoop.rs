//! Hadoop's framing of LZ4 and Snappy: a plain length, then chunks until that length is reached.

use std::io::{self, BufRead};
use std::ops::Range;

use super::blocks::{Framing, read_array, read_counted, room};
use super::{damaged, lz4, too_large};

/// Hadoop's own buffer is 256 kB unless it is configured otherwise.
const MAX_CHUNK_BYTES: usize = 64 << 20;
/// Compressed, a block must fit that buffer too.
const WRITTEN_BLOCK_BYTES: usize = 128 << 10;

pub(super) struct HadoopFraming {
    is_lz4: bool,
    /// The plain bytes that the current block's chunks have yet to give.
    owed: usize,
    chunk: Vec<u8>,
}

impl HadoopFraming {
    pub fn lz4() -> Self {
        Self {
            is_lz4: true,
            owed: 0,
            chunk: Vec::new(),
        }
    }

    pub fn snappy() -> Self {
        Self {
            is_lz4: false,
            ..Self::lz4()
        }
    }

    pub fn compress(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for block in plain.chunks(WRITTEN_BLOCK_BYTES) {
            let chunk = match self.is_lz4 {
                true => lz4_flex::block::compress(block),
                false => snap::raw::Encoder::new().compress_vec(block)?,
            };
            out.extend((block.len() as u32).to_be_bytes());
            out.extend((chunk.len() as u32).to_be_bytes());
            out.extend(chunk);
        }
        Ok(out)
    }
}

impl Framing for HadoopFraming {
    fn next_block(
        &mut self,
        input: &mut dyn BufRead,
        plain: &mut Vec<u8>,
    ) -> io::Result<Option<Range<usize>>> {
        while self.owed == 0 {
            if input.fill_buf()?.is_empty() {
                return Ok(None);
            }
            self.owed = u32::from_be_bytes(read_array(input)?) as usize;
        }
        let over_limit = || too_large("a block is over 64 MB");
        let length = u32::from_be_bytes(read_array(input)?) as usize;
        if length > MAX_CHUNK_BYTES {
            return Err(over_limit());
        }
        read_counted(input, length, &mut self.chunk)?;
        let produced = if self.is_lz4 {
            let most = self.owed.min(length.saturating_mul(lz4::MAX_RATIO));
            match lz4_flex::block::decompress_into(
                &self.chunk,
                room(plain, most.min(MAX_CHUNK_BYTES))?,
            ) {
                Err(lz4_flex::block::DecompressError::OutputTooSmall { .. })
                    if most > MAX_CHUNK_BYTES =>
                {
                    return Err(over_limit());
                }
                outcome => outcome.map_err(damaged)?,
            }
        } else {
            match snap::raw::decompress_len(&self.chunk).map_err(damaged)? {
                size if size > self.owed => {
                    return Err(damaged("a block is longer than it claims"));
                }
                size if size > MAX_CHUNK_BYTES => return Err(over_limit()),
                size => (snap::raw::Decoder::new().decompress(&self.chunk, room(plain, size)?))
                    .map_err(damaged)?,
            }
        };
        self.owed -= produced;
        Ok(Some(0..produced))
    }
}
