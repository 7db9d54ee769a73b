//! Where the rows of a batch lie in a block of text.

use std::ops::Range;
use std::sync::Arc;

use super::{Block, Decoding};
use crate::format::content::Foreign;
use crate::format::{Origin, RawRecord};

/// A record's place in its block, without its line end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// The number of line ends before it in the block.
    pub line: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub struct TextOrigin {
    pub block: Block,
    /// One for each row.
    pub spans: Vec<Span>,
    pub decoding: Arc<Decoding>,
}

impl Origin for TextOrigin {
    fn line(&self, row: usize) -> u64 {
        self.block.line + u64::from(self.spans[row].line)
    }

    fn record(&self, row: usize) -> RawRecord {
        self.decoding
            .raw_record(&self.block.bytes[self.spans[row].range()])
    }

    fn foreign_content(&self) -> Option<String> {
        self.decoding.foreign_content.map(Foreign::hint)
    }

    fn bytes(&self) -> usize {
        let first_and_last = self.spans.first().zip(self.spans.last());
        let text = first_and_last.map_or(0, |(first, last)| (last.end - first.start) as usize);
        text + size_of_val(self.spans.as_slice())
    }
}
