//! A workbook's bytes, with any range to be had.

use std::io::Read;
use std::iter;

use bytes::Bytes;

use super::{XLSX, too_large};
use crate::definition::Codec;
use crate::format::archive::as_stream;
use crate::format::content::{HEAD_BYTES, foreign_content};
use crate::format::text::{codec_of, decoded};
use crate::memory::Reservation;
use crate::store::source::{Ranges, Source};
use crate::{Error, Result};

pub const ZIP: &[u8] = b"PK\x03\x04";
pub const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
/// For a workbook within a codec, which is copied.
const MAX_DECODED_BYTES: usize = 1 << 30;

pub enum Content {
    Empty,
    Zip(Ranges),
    CompoundFile(Ranges),
}

impl Content {
    /// `tail` was made with `Access::Tail`.
    pub fn of(mut tail: Source, codec: Option<Codec>) -> Result<Self> {
        let mut whole = tail.whole_from_tail()?;
        let (ranges, size) = (whole.ranges().clone(), whole.object().size);
        if size == 0 {
            return Ok(Self::Empty);
        }
        let head = ranges.fetch(0..size.min(HEAD_BYTES as u64)).wait()?;
        if let Ok(kind) = Self::by_head(&head) {
            return Ok(kind(ranges));
        }
        let codec = codec_of(&mut whole, codec)?;
        let mut chunks = decoded(whole, codec)?;
        let Some(head) = chunks.next().transpose()? else {
            return Ok(Self::Empty);
        };
        let (kind, mut size) = (Self::by_head(&head)?, 0);
        let bounded = iter::once(Ok(head)).chain(chunks).map(move |chunk| {
            size += chunk.as_ref().map_or(0, Bytes::len);
            match size > MAX_DECODED_BYTES {
                true => Err(too_large(format_args!(
                    "more than {} GB within its codec",
                    MAX_DECODED_BYTES >> 30
                ))),
                false => chunk,
            }
        });
        let plain = ranges.derive(as_stream(ranges.object(), None), Box::new(bounded));
        Ok(kind(plain.into_copy()?.ranges().clone()))
    }

    fn by_head(head: &[u8]) -> Result<fn(Ranges) -> Self> {
        match foreign_content(head) {
            _ if head.starts_with(ZIP) => Ok(Self::Zip),
            _ if head.starts_with(COMPOUND_FILE) => Ok(Self::CompoundFile),
            Some(kind) => Err(kind.refusal(&XLSX.format)),
            None => Err(Error::bad_file("the object is not a workbook")
                .with_hint("If it is text under a workbook's name, set the option format 'csv'.")),
        }
    }
}

/// All of `reader`, which has `size` bytes at most.
pub fn hold(reader: impl Read, size: u64) -> Result<Bytes> {
    let mut memory = Reservation::default();
    memory.require(size as usize)?;
    let mut bytes = Vec::with_capacity(size as usize);
    reader.take(size).read_to_end(&mut bytes)?;
    Ok(memory.attach(bytes.into()))
}
