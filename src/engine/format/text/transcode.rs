//! Brings text into the database's encoding, before anything looks for separators in it.

use std::iter;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{DecoderResult, UTF_16BE, UTF_16LE};

use super::{Chunks, Decoding};
use crate::Result;
use crate::definition::{Encoding, FileEncoding};
use crate::format::ReadPlan;
use crate::format::content::{HEAD_BYTES, require_text};
use crate::value::charset::MAX_CHAR_BYTES;

const GB18030: Encoding = Encoding(39);
const GB18030_MARK: &[u8] = b"\x84\x31\x95\x33";

/// Text is converted in slices, so that each invalid character costs little.
const SLICE_BYTES: usize = 4 << 10;

/// Refuses content that is no text. Returns the text after any mark, and the object's encoding. UTF-16 has become UTF-8.
pub fn drop_byte_order_mark(mut chunks: Chunks, plan: &ReadPlan) -> Result<(Chunks, FileEncoding)> {
    let mut head = Bytes::new();
    while head.len() < HEAD_BYTES
        && let Some(chunk) = chunks.next().transpose()?
    {
        head = if head.is_empty() {
            chunk
        } else {
            [head, chunk].concat().into()
        };
    }
    require_text(&head, plan.table.format)?;
    let declared = match plan.table.text.encoding {
        None | Some(FileEncoding::Postgres(Encoding::SQL_ASCII)) => {
            FileEncoding::Postgres(plan.charsets.database())
        }
        Some(encoding) => encoding,
    };
    let (unicode, mark) = match encoding_rs::Encoding::for_bom(&head) {
        Some((unicode, mark)) => (Some(unicode), mark),
        None if declared == FileEncoding::Postgres(GB18030) && head.starts_with(GB18030_MARK) => {
            (None, GB18030_MARK.len())
        }
        None => (None, 0),
    };
    let chunks: Chunks = Box::new(iter::once(Ok(head.slice(mark..))).chain(chunks));
    Ok(match (unicode, declared) {
        (None, FileEncoding::Postgres(_)) => (chunks, declared),
        (None, FileEncoding::Utf16) => (from_utf16(chunks, UTF_16LE), declared),
        (Some(utf16), _) if utf16 == UTF_16LE || utf16 == UTF_16BE => {
            (from_utf16(chunks, utf16), FileEncoding::Utf16)
        }
        (Some(_), _) => (chunks, FileEncoding::Postgres(Encoding::UTF8)),
    })
}

/// Calls `step` with each chunk, and last with an empty one and `true`.
fn map_chunks(
    mut chunks: Chunks,
    mut step: impl FnMut(&[u8], bool) -> Vec<u8> + Send + 'static,
) -> Chunks {
    let mut at_end = false;
    Box::new(iter::from_fn(move || {
        if at_end {
            return None;
        }
        let chunk = chunks.next();
        at_end = chunk.is_none();
        let chunk = chunk.unwrap_or(Ok(Bytes::new()));
        Some(chunk.map(|chunk| step(&chunk, at_end).into()))
    }))
}

fn from_utf16(chunks: Chunks, order: &'static encoding_rs::Encoding) -> Chunks {
    /// Never valid in UTF-8, so that half a character makes a bad row.
    const INVALID: u8 = 0xFF;
    let mut decoder = order.new_decoder_without_bom_handling();
    map_chunks(chunks, move |mut input, at_end| {
        let mut output = Vec::with_capacity(input.len() / 2);
        let mut buffer = [0; SLICE_BYTES];
        loop {
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(input, &mut buffer, at_end);
            input = &input[read..];
            output.extend_from_slice(&buffer[..written]);
            match outcome {
                DecoderResult::InputEmpty => return output,
                DecoderResult::Malformed(..) => output.push(INVALID),
                DecoderResult::OutputFull => {}
            }
        }
    })
}

/// Converts text in `encoding` to the database's. Text that needs no conversion is left
/// unchecked, for the decode threads to check in parallel.
pub fn convert(chunks: Chunks, encoding: Encoding, plan: &ReadPlan) -> (Chunks, Arc<Decoding>) {
    let (chunks, decoding) = Decoding::of_object(plan, encoding, chunks);
    let decoding = Arc::new(decoding);
    if !decoding.converts() {
        return (chunks, decoding);
    }
    let converter = decoding.clone();
    let mut pending = Vec::new();
    let converted = map_chunks(chunks, move |chunk, at_end| {
        pending.extend_from_slice(chunk);
        let mut output = Vec::with_capacity(pending.len() + pending.len() / 8);
        let taken = converter.convert(&pending, at_end, &mut output);
        pending.drain(..taken);
        output
    });
    (converted, decoding)
}

impl Decoding {
    /// Appends `input` in the database's encoding, with what does not convert marked or replaced,
    /// and returns how much it took: everything `at_end`, else perhaps not the last character.
    pub fn convert(&self, input: &[u8], at_end: bool, output: &mut Vec<u8>) -> usize {
        let database = self.charsets.database();
        let mut rest = input;
        while !rest.is_empty() {
            let slice = &rest[..rest.len().min(SLICE_BYTES)];
            let taken = if self.file == database {
                let valid = self.charsets.checked_len(database, slice);
                output.extend_from_slice(&slice[..valid]);
                valid
            } else {
                self.charsets.convert(self.file, database, slice, output)
            };
            rest = &rest[taken..];
            if taken == 0 {
                if !at_end && rest.len() < MAX_CHAR_BYTES {
                    break;
                }
                let (character, after) = rest.split_at(self.character_len(rest));
                self.stand_in_for(character, output);
                rest = after;
            }
        }
        input.len() - rest.len()
    }

    /// The length of the first character, valid or not: half of one must not take the separator
    /// after it along.
    pub fn character_len(&self, rest: &[u8]) -> usize {
        let claimed = &rest[..self.charsets.char_len(self.file, rest).min(rest.len())];
        let is_whole = self.charsets.checked_len(self.file, claimed) == claimed.len();
        let belongs = |byte: &&u8| match self.file {
            Encoding::UTF8 => (0x80..0xC0).contains(*byte),
            _ => {
                **byte >= 0x80 || (is_whole && (**byte >= 0x40 || claimed.len() == MAX_CHAR_BYTES))
            }
        };
        1 + claimed[1..].iter().take_while(belongs).count()
    }
}
