//! The LZ4 frame format. lz4_flex's own reader takes a frame that is cut off for a whole one.

use std::hash::Hasher;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use twox_hash::XxHash32;

use super::blocks::{Framing, read_array, read_counted, room};
use super::damaged;

pub(super) const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
pub(super) const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
pub(super) const END_MARK: [u8; 4] = [0; 4];
/// One byte of a block stands for at most this many.
pub(super) const MAX_RATIO: usize = 255;

const VERSION: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const DICTIONARY: u8 = 0x01;
const STORED: u32 = 1 << 31;
const WINDOW_BYTES: usize = 64 << 10;
const LEGACY_BLOCK_BYTES: usize = 8 << 20;
/// The code of 1 MB.
const WRITTEN_BLOCK_CODE: u8 = 6;

pub(super) fn is_skippable(head: &[u8]) -> bool {
    matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub(super) fn is_frame(head: &[u8]) -> bool {
    head.starts_with(&MAGIC) || head.starts_with(&LEGACY_MAGIC) || is_skippable(head)
}

fn block_bytes(code: u8) -> usize {
    1 << (8 + 2 * code)
}

fn header_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

/// The start of a frame whose blocks stand alone and carry their own checksums.
pub(super) fn header() -> Vec<u8> {
    let descriptor = [
        VERSION | INDEPENDENT_BLOCKS | BLOCK_CHECKSUMS,
        WRITTEN_BLOCK_CODE << 4,
    ];
    [&MAGIC[..], &descriptor, &[header_checksum(&descriptor)]].concat()
}

/// Blocks for a frame that starts with [`header`].
pub(super) fn compress(plain: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for block in plain.chunks(block_bytes(WRITTEN_BLOCK_CODE)) {
        let compressed = lz4_flex::block::compress(block);
        let (bytes, flag) = match compressed.len() < block.len() {
            true => (&compressed[..], 0),
            false => (block, STORED),
        };
        out.extend((bytes.len() as u32 | flag).to_le_bytes());
        out.extend(bytes);
        out.extend(XxHash32::oneshot(0, bytes).to_le_bytes());
    }
    out
}

#[derive(Default)]
pub(super) struct Frames {
    frame: Option<Frame>,
    /// A legacy frame has no end mark: it ends with the input, or where another frame starts.
    in_legacy_frame: bool,
    block: Vec<u8>,
}

struct Frame {
    flags: u8,
    max_block: usize,
    claimed_size: Option<u64>,
    size: u64,
    hasher: XxHash32,
    /// The latest plain bytes, if blocks may refer to them.
    window: Vec<u8>,
}

impl Framing for Frames {
    fn next_block(
        &mut self,
        input: &mut dyn BufRead,
        plain: &mut Vec<u8>,
    ) -> io::Result<Option<Range<usize>>> {
        if self.frame.is_none() && input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let word = read_array(input)?;
        let number = u32::from_le_bytes(word);
        let mut produced = 0;
        match &mut self.frame {
            Some(frame) if word == END_MARK => {
                frame.check_end(input)?;
                self.frame = None;
            }
            Some(frame) => produced = frame.decode(number, input, &mut self.block, plain)?,
            None if is_frame(&word) => {
                self.in_legacy_frame = word == LEGACY_MAGIC;
                if word == MAGIC {
                    self.frame = Some(Frame::open(input)?);
                } else if is_skippable(&word) {
                    let length = u64::from(u32::from_le_bytes(read_array(input)?));
                    if io::copy(&mut input.take(length), &mut io::sink())? < length {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
            }
            None if self.in_legacy_frame && number as usize <= 2 * LEGACY_BLOCK_BYTES => {
                read_counted(input, number as usize, &mut self.block)?;
                let output = room(plain, LEGACY_BLOCK_BYTES.min(self.block.len() * MAX_RATIO))?;
                produced =
                    lz4_flex::block::decompress_into(&self.block, output).map_err(damaged)?;
            }
            None => return Err(damaged("other bytes follow its end")),
        }
        Ok(Some(0..produced))
    }
}

impl Frame {
    fn open(input: &mut dyn BufRead) -> io::Result<Self> {
        let [flags, sizes] = read_array(input)?;
        if flags & 0xc2 != VERSION || sizes & 0xcf != 0x40 {
            return Err(damaged("invalid frame header"));
        }
        if flags & DICTIONARY != 0 {
            return Err(damaged("it needs a dictionary"));
        }
        let size = (flags & CONTENT_SIZE != 0)
            .then(|| read_array::<8>(input))
            .transpose()?;
        let descriptor: Vec<u8> = [flags, sizes]
            .into_iter()
            .chain(size.into_iter().flatten())
            .collect();
        if read_array(input)? != [header_checksum(&descriptor)] {
            return Err(damaged("incorrect header checksum"));
        }
        Ok(Self {
            flags,
            max_block: block_bytes(sizes >> 4),
            claimed_size: size.map(u64::from_le_bytes),
            size: 0,
            hasher: XxHash32::with_seed(0),
            window: Vec::new(),
        })
    }

    fn decode(
        &mut self,
        word: u32,
        input: &mut dyn BufRead,
        block: &mut Vec<u8>,
        plain: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let length = (word & !STORED) as usize;
        if length > self.max_block {
            return Err(damaged("a block is longer than its frame allows"));
        }
        read_counted(input, length, block)?;
        if self.flags & BLOCK_CHECKSUMS != 0
            && read_array(input)? != XxHash32::oneshot(0, block).to_le_bytes()
        {
            return Err(damaged("incorrect block checksum"));
        }
        let produced = if word & STORED != 0 {
            room(plain, length)?.copy_from_slice(block);
            length
        } else {
            let output = room(plain, self.max_block.min(length * MAX_RATIO))?;
            lz4_flex::block::decompress_into_with_dict(block, output, &self.window)
                .map_err(damaged)?
        };
        let plain = &plain[..produced];
        self.size += produced as u64;
        if self.flags & CONTENT_CHECKSUM != 0 {
            self.hasher.write(plain);
        }
        if self.flags & INDEPENDENT_BLOCKS == 0 {
            self.window
                .extend_from_slice(&plain[produced.saturating_sub(WINDOW_BYTES)..]);
            if self.window.len() > 2 * WINDOW_BYTES {
                self.window.drain(..self.window.len() - WINDOW_BYTES);
            }
        }
        Ok(produced)
    }

    fn check_end(&self, input: &mut dyn BufRead) -> io::Result<()> {
        if self
            .claimed_size
            .is_some_and(|claimed| claimed != self.size)
        {
            return Err(damaged("incorrect length"));
        }
        if self.flags & CONTENT_CHECKSUM != 0
            && read_array(input)? != self.hasher.finish_32().to_le_bytes()
        {
            return Err(damaged("incorrect checksum"));
        }
        Ok(())
    }
}
