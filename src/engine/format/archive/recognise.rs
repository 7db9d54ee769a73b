//! Tells an archive by its first bytes, under any codec.

use std::io::{self, BufRead, Read};
use std::iter;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::input::as_stream;
use super::tar::Tar;
use super::zip::Zip;
use super::{Archive, directory};
use crate::definition::{Codec, Container, TableDefinition};
use crate::format::content::{HEAD_BYTES, foreign_content, has_control_bytes};
use crate::format::text::{codec_of, decoded};
use crate::store::source::{MEMORY_BYTES, Source};
use crate::store::{Expansion, Object};
use crate::{Error, Result, codec};

/// No codec needs more for its first block.
const MAX_PROBE_BYTES: usize = 16 << 20;
const ZIP_MARKS: [&[u8]; 4] = [b"PK\x03\x04", b"PK\x05\x06", b"PK\x06\x06", b"PK\x07\x08"];

pub enum Recognised {
    Archive(Box<dyn Archive>),
    /// From its start.
    Other(Source),
}

pub fn recognise(table: &TableDefinition, mut source: Source) -> Result<Recognised> {
    source.gather(HEAD_BYTES)?;
    // The last part of a split ZIP has no mark at its start, and must not pass for bad rows.
    let is_named_zip = (source.object().key.to_ascii_lowercase()).ends_with(".zip")
        && table.format.container == Container::Text;
    let head = source.peek()?;
    let (codec, head) = if is_zip(head) || is_tar(head) {
        (Codec::None, head[..head.len().min(HEAD_BYTES)].to_vec())
    } else {
        // Other formats mean their blocks by the option.
        let given = table
            .codec
            .filter(|_| table.format.container == Container::Text);
        match codec_of(&mut source, given)? {
            Codec::None if is_named_zip && is_unknown_binary(source.peek()?) => {
                (Codec::None, ZIP_MARKS[0].to_vec())
            }
            Codec::None => return Ok(Recognised::Other(source)),
            codec => (codec, decoded_head(&mut source, codec)?),
        }
    };
    if !is_zip(&head) && !is_tar(&head) {
        return Ok(Recognised::Other(source));
    }
    let (is_sized, mut source) = (source.object().known_size().is_some(), metered(source));
    if codec != Codec::None {
        let (ranges, object) = (source.ranges().clone(), as_stream(source.object(), None));
        source = ranges.derive(object, decoded(source, codec)?);
    }
    if !is_zip(&head) {
        let tar = match table.selection.orders_members {
            true => Tar::in_name_order(source)?,
            false => Tar::new(source, is_sized),
        };
        return Ok(Recognised::Archive(Box::new(tar)));
    }
    let source = with_ranges(source)?;
    let records = directory::read(source.ranges())?;
    Ok(match records.is_document() {
        true => Recognised::Other(source),
        false => Recognised::Archive(Box::new(Zip::new(source, records)?)),
    })
}

/// By its first bytes alone. True if those do not tell.
pub async fn may_be_archive(object: &Object) -> Result<bool> {
    const FIRST_BYTES: usize = 16 << 10;
    let first = object.get_start(FIRST_BYTES).await?;
    let mut head = Vec::new();
    let decoder = codec::decoder(codec::detect(&first, &object.key), Box::new(&first[..]));
    let decoded = decoder.and_then(|it| Ok(it.take(HEAD_BYTES as u64).read_to_end(&mut head)?));
    Ok(decoded.is_err() || is_zip(&head) || is_tar(&head))
}

fn is_zip(head: &[u8]) -> bool {
    ZIP_MARKS.iter().any(|mark| head.starts_with(mark))
}

fn is_unknown_binary(start: &[u8]) -> bool {
    let head = &start[..start.len().min(HEAD_BYTES)];
    let has_mark = encoding_rs::Encoding::for_bom(head).is_some();
    let is_utf8 = str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    (has_control_bytes(head) || !is_utf8) && !has_mark && foreign_content(head).is_none()
}

/// By the checksum of its first header, which archives without the mark `ustar` have too.
pub fn is_tar(head: &[u8]) -> bool {
    (head.first_chunk()).is_some_and(|header| header.contains(&0) && super::tar::is_header(header))
}

/// A small object is on its way whole, and so needs no further request.
fn with_ranges(source: Source) -> Result<Source> {
    let is_small = source.object().size <= MEMORY_BYTES as u64;
    match source.object().is_stream() || (is_small && !source.is_copy()) {
        true => source.into_copy(),
        false => Ok(source),
    }
}

/// From here on, what comes out of it is held against its size.
fn metered(mut source: Source) -> Source {
    if source.expansion().is_some() {
        return source;
    }
    let (expansion, object) = (Arc::new(Expansion::default()), source.object().clone());
    source.meter(expansion.clone());
    if let Some(size) = object.known_size() {
        expansion.add_packed(size);
        return source;
    }
    let ranges = source.ranges().clone();
    let chunks = iter::from_fn(move || source.next_bytes().transpose())
        .inspect(move |chunk| expansion.add_packed(chunk.as_ref().map_or(0, Bytes::len) as u64));
    ranges.derive(as_stream(&object, None), Box::new(chunks))
}

/// Leaves the source as it was. What does not decode is for the format's reader to report.
fn decoded_head(source: &mut Source, codec: Codec) -> Result<Vec<u8>> {
    let mut probe = Probe {
        source,
        taken: Vec::new(),
        current: Bytes::new(),
        failure: None,
    };
    let mut head = Vec::new();
    if let Ok(decoder) = codec::decoder(codec, Box::new(&mut probe)) {
        let _ = decoder.take(HEAD_BYTES as u64).read_to_end(&mut head);
    }
    probe.source.put_back(probe.taken);
    probe.failure.map_or(Ok(head), Err)
}

struct Probe<'a> {
    source: &'a mut Source,
    taken: Vec<Bytes>,
    current: Bytes,
    /// The source's own, which it would not give again.
    failure: Option<Error>,
}

impl Read for Probe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Probe<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.is_empty()
            && self.taken.iter().map(Bytes::len).sum::<usize>() < MAX_PROBE_BYTES
        {
            let next = self.source.next_bytes();
            let next = next.inspect_err(|error| self.failure = Some(error.clone()))?;
            self.taken.extend(next.clone());
            self.current = next.unwrap_or_default();
        }
        Ok(&self.current)
    }

    fn consume(&mut self, count: usize) {
        self.current.advance(count);
    }
}
