//! A workbook's bytes, by range.

use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;

use bytes::Bytes;

use super::{damaged, too_large};
use crate::definition::Codec;
use crate::format::columnar::fetch::{Fetcher, Span};
use crate::format::content::HEAD_BYTES;
use crate::memory::Reservation;
use crate::store::source::{Ranges, Source};
use crate::{Result, codec};

/// For a workbook that is not read by range: an xls file, or one in a codec.
const MAX_WHOLE_BYTES: u64 = 64 << 20;
const AHEAD_BYTES: u64 = 1 << 20;

pub struct Content {
    pub ranges: Ranges,
    fetcher: Fetcher,
    /// Stands in the place of an object that is compressed.
    plain: Option<Bytes>,
}

impl Content {
    pub fn of(source: Source) -> Result<Self> {
        Ok(Self {
            ranges: source.ranges().clone(),
            fetcher: Fetcher::new(source)?,
            plain: None,
        })
    }

    pub fn size(&self) -> u64 {
        (self.plain.as_ref()).map_or(self.fetcher.size(), |plain| plain.len() as u64)
    }

    pub fn head(&self) -> Result<Vec<u8>> {
        self.bytes(0..self.size().min(HEAD_BYTES as u64))
    }

    /// With no `codec`, `head` and the object's name decide.
    pub fn decompressed(mut self, head: &[u8], codec: Option<Codec>) -> Result<Self> {
        let codec = codec.unwrap_or_else(|| codec::detect(head, &self.ranges.object().key));
        if codec != Codec::None && !head.is_empty() {
            let decoder = codec::decoder(codec, self.reader(0..self.size())?)?;
            self.plain = Some(hold(decoder)?);
        }
        Ok(self)
    }

    pub fn whole(&self) -> Result<Bytes> {
        match &self.plain {
            Some(plain) => Ok(plain.clone()),
            None => {
                check_whole(self.size())?;
                hold(self.reader(0..self.size())?)
            }
        }
    }

    /// For a short range.
    pub fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(range)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The range may be what a damaged file claims.
    pub fn reader(&self, range: Range<u64>) -> Result<Box<dyn BufRead + Send>> {
        if range.start > range.end || range.end > self.size() {
            return Err(damaged("a part lies beyond its end"));
        }
        Ok(match &self.plain {
            Some(plain) => Box::new(Cursor::new(
                plain.slice(range.start as usize..range.end as usize),
            )),
            None => Box::new(SpanReader {
                span: self.fetcher.spans(&[range], AHEAD_BYTES).remove(0),
                current: Cursor::default(),
            }),
        })
    }
}

fn check_whole(size: u64) -> Result<()> {
    match size > MAX_WHOLE_BYTES {
        false => Ok(()),
        true => Err(too_large(format_args!(
            "more than {} MB, and must be held whole",
            MAX_WHOLE_BYTES >> 20
        ))
        .with_hint("Have it saved as xlsx, and do not compress that again.")),
    }
}

pub fn hold(mut reader: impl Read) -> Result<Bytes> {
    let (mut bytes, mut memory) = (Vec::new(), Reservation::default());
    loop {
        let step = bytes.len().clamp(64 << 10, 8 << 20);
        memory.require(bytes.len() + step)?;
        bytes.reserve_exact(step);
        if reader.by_ref().take(step as u64).read_to_end(&mut bytes)? < step {
            check_whole(bytes.len() as u64)?;
            return Ok(memory.attach(bytes.into()));
        }
        check_whole(bytes.len() as u64)?;
    }
}

struct SpanReader {
    span: Span,
    current: Cursor<Bytes>,
}

impl Read for SpanReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for SpanReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            let count = self.span.peek(1)?.len();
            self.current = Cursor::new(self.span.take(count)?);
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.current.consume(count);
    }
}
