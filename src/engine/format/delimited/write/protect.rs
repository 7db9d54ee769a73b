//! Sees whether a value needs quotes or escapes, and gives it them.

use super::{Care, DelimitedRow, END_MARKER, Protection};
use crate::Result;
use crate::format::text::write::Refusal;

pub const HOLDS_SEPARATOR: Refusal = Refusal {
    detail: "It would be split at a delimiter or line end that these options cannot protect.",
    hint: "Choose another delimiter or eol, or use format 'csv' with quoting.",
};
pub const IS_END_MARKER: Refusal = Refusal {
    detail: "A line that holds only \\. is skipped.",
    hint: "Leave escaping on, or use format 'csv'.",
};

impl DelimitedRow {
    #[inline(always)]
    pub(super) fn needs_protection(&self, text: &[u8]) -> bool {
        self.has_special(text) || text == self.null || self.is_end_marker(text)
    }

    #[inline(always)]
    fn has_special(&self, text: &[u8]) -> bool {
        let look_up = |text: &[u8]| {
            (text.iter()).fold(false, |found, &byte| {
                found | self.special[usize::from(byte)]
            })
        };
        // Without branches, so that it becomes a few vector instructions.
        let [a, b, c] = self.printable_special;
        let is_suspect = |chunk: &[u8; 16]| {
            (chunk.iter()).fold(0, |found, &byte| {
                found | u8::from((byte < b' ') | (byte == a) | (byte == b) | (byte == c))
            }) != 0
        };
        match text.last_chunk() {
            Some(last) if !is_suspect(last) && !text.as_chunks().0.iter().any(is_suspect) => false,
            _ => look_up(text),
        }
    }

    #[inline]
    fn is_end_marker(&self, text: &[u8]) -> bool {
        self.fields.len() == 1 && text == END_MARKER
    }

    /// Rewrites the value at `out[start..]`.
    #[inline(never)]
    pub(super) fn protect(
        &self,
        out: &mut Vec<u8>,
        start: usize,
        forced: bool,
        care: Care,
    ) -> Result<(), Refusal> {
        let text = &out[start..];
        match self.protection {
            Protection::Quote { quote, escape } => {
                if forced
                    || text.is_empty()
                    || self.needs_protection(text)
                    || self.characters(text).any(|one| self.separators.uses(one))
                {
                    enquote(out, start, quote, escape);
                }
                return Ok(());
            }
            Protection::Escape(escape) => {
                let text = out.split_off(start);
                self.escape(&text, escape, care, out);
                if out[start..] == self.null || self.is_end_marker(&out[start..]) {
                    out.truncate(start);
                    self.escape(
                        &text,
                        escape,
                        Care {
                            disguise_start: true,
                            ..care
                        },
                        out,
                    );
                }
            }
            Protection::None if self.has_special(text) => return Err(HOLDS_SEPARATOR),
            Protection::None if self.is_end_marker(text) && !self.is_csv => {
                return Err(IS_END_MARKER);
            }
            Protection::None => {}
        }
        match out[start..] == self.null {
            true if self.null.is_empty() && self.is_greenplums => Ok(()),
            true if self.null.is_empty() => Err(Refusal::EMPTY_IS_NULL),
            true => Err(Refusal::EQUALS_NULL),
            false => Ok(()),
        }
    }

    fn escape(&self, text: &[u8], escape: u8, mut care: Care, out: &mut Vec<u8>) {
        for character in self.characters(text) {
            let byte = character[0];
            let disguised = std::mem::take(&mut care.disguise_start);
            let may_straddle = care.against_straddling && self.separators.uses(character);
            if !(disguised || may_straddle || self.special[usize::from(byte)]) {
                out.extend_from_slice(character);
                continue;
            }
            out.push(escape);
            match byte {
                // After the escape, these could stand for something else.
                _ if byte.is_ascii() && (disguised || byte.is_ascii_alphanumeric()) => {
                    out.extend([byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| b'0' + digit));
                }
                8..=13 => out.push(b"btnvfr"[usize::from(byte - 8)]),
                _ => out.extend_from_slice(character),
            }
        }
    }

    fn characters<'a>(&self, mut text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || {
            let length = match text.first()? {
                0..0x80 => 1,
                _ => self.charsets.char_len(self.charsets.database(), text),
            };
            text.split_off(..length.min(text.len()))
        })
    }
}

fn enquote(out: &mut Vec<u8>, start: usize, quote: u8, escape: u8) {
    if memchr::memchr2(quote, escape, &out[start..]).is_none() {
        out.insert(start, quote);
    } else {
        let text = out.split_off(start);
        out.push(quote);
        for byte in text {
            if byte == quote || byte == escape {
                out.push(escape);
            }
            out.push(byte);
        }
    }
    out.push(quote);
}
