//! Cuts a stream of text into blocks of whole records, copying only those that span two chunks.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::footer::Footer;
use super::missing_eol::require_eol;
use super::{Chunks, Decoding, LineEnds, convert, decompressed, drop_byte_order_mark};
use crate::format::ReadPlan;
use crate::store::source::Source;
use crate::{Error, Result, SqlState, memory};

/// A block and what is made of it stay in a core's cache.
const BLOCK_BYTES: usize = 256 << 10;

/// The least by which a window grows when it holds no whole record.
const GROWTH_BYTES: usize = 4 << 10;

/// The text that comes next. It starts where a record does.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub bytes: &'a [u8],
    /// Nothing follows it.
    pub at_end: bool,
    /// The number of its first line.
    pub line: u64,
}

impl Window<'_> {
    /// A framer that has taken this much should stop. Only a long record makes a window longer.
    pub const ENOUGH: usize = 2 * BLOCK_BYTES;
}

/// How much of a window a framer takes, which is never nothing, and how many line ends that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    pub len: usize,
    pub lines: usize,
}

/// Text that may still hold invalid bytes: see `Decoding`.
#[derive(Clone)]
pub struct Block {
    pub bytes: Bytes,
    /// The number of its first line.
    pub line: u64,
}

pub struct TextInput {
    chunks: Footer,
    pending: VecDeque<Bytes>,
    line: u64,
    url: String,
    max_record_size: usize,
    pub line_ends: LineEnds,
    pub decoding: Arc<Decoding>,
}

impl TextInput {
    /// The object's text in the database's encoding, less `skip_lines` and `skip_footer`.
    pub fn open(plan: &ReadPlan, source: Source) -> Result<Self> {
        let url = source.object().url.clone();
        Self::from_chunks(plan, url, decompressed(source, plan.table.codec)?)
    }

    /// Like `open`, for content that is already decompressed.
    pub fn from_chunks(plan: &ReadPlan, url: String, chunks: Chunks) -> Result<Self> {
        let (chunks, encoding) = drop_byte_order_mark(chunks, plan)?;
        let (chunks, decoding) = convert(chunks, encoding.decoded(), plan);
        Self::new(plan, url, chunks, decoding)
    }

    /// Takes `chunks` as they are, less `skip_lines` and `skip_footer`.
    pub fn new(
        plan: &ReadPlan,
        url: String,
        chunks: Chunks,
        decoding: Arc<Decoding>,
    ) -> Result<Self> {
        let line_ends = LineEnds::of(plan)?;
        decoding.require_expected_content(&plan.table)?;
        let chunks = require_eol(chunks, &line_ends, &plan.table.text);
        let mut input = Self {
            chunks: Footer::new(chunks, &line_ends, plan)?,
            pending: VecDeque::new(),
            line: 1,
            url,
            max_record_size: plan.max_record_size,
            line_ends: line_ends.clone(),
            decoding,
        };
        for _ in 0..plan.table.text.skip_lines {
            let line = input.take(|window| Ok(line_ends.first_line(window)))?;
            if line.is_none() {
                break;
            }
        }
        Ok(input)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The context of an error on this line.
    pub fn context(&self, line: u64) -> String {
        format!("object \"{}\", line {line}", self.url)
    }

    /// Shows `frame` ever longer windows until it takes something, which at the end it must.
    /// Returns `None` when no text is left.
    pub fn take<T>(
        &mut self,
        mut frame: impl FnMut(Window<'_>) -> Result<Option<(Cut, T)>>,
    ) -> Result<Option<(Block, T)>> {
        if self.pending.is_empty() && !self.fetch()? {
            return Ok(None);
        }
        // No window is longer than this, so no longer record can be taken.
        let limit = self.max_record_size + self.line_ends.max_len();
        let first = self.pending[0].len();
        let mut size = if first < BLOCK_BYTES * 3 / 2 {
            first
        } else {
            BLOCK_BYTES
        };
        loop {
            let (bytes, at_end) = self.window(size.min(limit))?;
            let line = self.line;
            if let Some((cut, found)) = frame(Window {
                bytes: &bytes,
                at_end,
                line,
            })? {
                self.advance(cut);
                return Ok(Some((
                    Block {
                        bytes: bytes.slice(..cut.len),
                        line,
                    },
                    found,
                )));
            }
            assert!(!at_end, "a framer takes what is left at the end");
            if size >= limit {
                return Err(self.record_too_long());
            }
            size += size.max(GROWTH_BYTES);
        }
    }

    /// Makes the next window start with `size` bytes, or all that are left, however they arrive.
    pub fn fix_next_window(&mut self, size: usize) -> Result<()> {
        if !self.pending.is_empty() || self.fetch()? {
            let (bytes, _) = self.window(size)?;
            self.advance(Cut {
                len: bytes.len(),
                lines: 0,
            });
            self.pending.push_front(bytes);
        }
        Ok(())
    }

    /// Undoes the taking of these blocks, which were the last.
    pub fn put_back(&mut self, blocks: Vec<Block>) {
        for block in blocks.into_iter().rev() {
            self.line = block.line;
            self.pending.push_front(block.bytes);
        }
    }

    /// Once no text is left: the lines that `skip_footer` dropped, if they could be rows.
    pub fn take_doubtful_footer(&mut self) -> Result<Option<Block>> {
        let (line, footer) = (self.line, self.chunks.take_doubtful());
        let footer = footer.map_err(|error| error.with_context(self.context(line)))?;
        Ok(footer.map(|bytes| Block { bytes, line }))
    }

    /// Adds a chunk, unless there is none.
    fn fetch(&mut self) -> Result<bool> {
        while let Some(chunk) = self.chunks.next_chunk()? {
            if !chunk.is_empty() {
                self.pending.push_back(chunk);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The next `size` bytes, or fewer and `true`.
    fn window(&mut self, size: usize) -> Result<(Bytes, bool)> {
        if size > Window::ENOUGH {
            // A long record is there as chunks, joined, and as a value.
            memory::require(2 * size)?;
        }
        let mut available: usize = self.pending.iter().map(Bytes::len).sum();
        while available < size && self.fetch()? {
            available += self.pending.back().map_or(0, Bytes::len);
        }
        let len = size.min(available);
        if len <= self.pending[0].len() {
            return Ok((self.pending[0].slice(..len), len < size));
        }
        let mut joined = Vec::with_capacity(len);
        for chunk in &self.pending {
            joined.extend_from_slice(&chunk[..chunk.len().min(len - joined.len())]);
        }
        Ok((joined.into(), len < size))
    }

    /// Drops text that a window has shown.
    pub fn advance(&mut self, cut: Cut) {
        self.line += cut.lines as u64;
        let mut left = cut.len;
        while let Some(chunk) = self.pending.pop_front_if(|chunk| chunk.len() <= left) {
            left -= chunk.len();
        }
        if let Some(chunk) = self.pending.front_mut() {
            chunk.advance(left);
        }
    }

    fn record_too_long(&self) -> Error {
        let message = format!(
            "record is longer than the limit of {} bytes",
            self.max_record_size
        );
        Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
            .with_hint(
                "Look for a quote that is never closed, and check the option eol. \
                 If the record is whole, raise bucket_fdw.max_record_size.",
            )
            .with_context(self.context(self.line))
    }
}
