//! Takes the quotes and escapes off a field, as `COPY` does.

use memchr::memchr;

use super::{Dialect, Quoting};
use crate::format::text::LineEnds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The field as it stands.
    Plain,
    Quoted,
    /// Escapes may have made bytes that are not text.
    Escaped,
}

impl Quoting {
    /// The field's value, which is put together in `buffer` if need be.
    #[inline(always)]
    pub fn value<'a>(self, raw: &'a [u8], buffer: &'a mut Vec<u8>) -> (&'a [u8], Form) {
        match self {
            Self::Quotes(quotes) if quotes.open(raw) => (quotes.unquote(raw, buffer), Form::Quoted),
            Self::Quotes(quotes) if quotes.escapes_any && raw.contains(&quotes.escape) => {
                quotes.copy_value(raw, false, buffer);
                (buffer, Form::Escaped)
            }
            Self::Escapes(escape) if raw.contains(&escape) => {
                unescape(raw, escape, buffer);
                (buffer, Form::Escaped)
            }
            _ => (raw, Form::Plain),
        }
    }

    /// The field without the spaces around it, for `trim`. An escaped space stays.
    pub fn trim(self, raw: &[u8]) -> &[u8] {
        let raw = &raw[raw.iter().take_while(|&&byte| byte == b' ').count()..];
        let end = raw.len() - raw.iter().rev().take_while(|&&byte| byte == b' ').count();
        let escapes = raw[..end]
            .iter()
            .rev()
            .take_while(|&&byte| self.bare_escape() == Some(byte));
        &raw[..raw.len().min(end + escapes.count() % 2)]
    }
}

/// As PXF's formatter does: an escape is dropped only before itself, the delimiter or a line end.
pub fn unescape_marks<'a>(
    mut rest: &[u8],
    escape: u8,
    dialect: &Dialect,
    value: &'a mut Vec<u8>,
) -> &'a [u8] {
    value.clear();
    while let Some(at) = memchr(escape, rest) {
        let after = &rest[at + 1..];
        let is_escape = after.first() == Some(&escape);
        let is_separator = after.starts_with(&dialect.delimiter)
            || match &dialect.line_ends {
                LineEnds::Any => matches!(after, [b'\r' | b'\n', ..]),
                LineEnds::Exactly(eol) => after.starts_with(eol),
            };
        value.extend_from_slice(&rest[..at + usize::from(!is_separator)]);
        rest = &after[usize::from(is_escape)..];
    }
    value.extend_from_slice(rest);
    value
}

fn unescape(mut rest: &[u8], escape: u8, value: &mut Vec<u8>) {
    value.clear();
    while let Some(at) = memchr(escape, rest) {
        value.extend_from_slice(&rest[..at]);
        rest = &rest[at + 1..];
        let (byte, len) = match *rest {
            [] => break,
            [byte, ..] if byte == escape => (byte, 1),
            [b'0'..=b'7', ..] => number(rest, 8, 3),
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                let (byte, len) = number(&rest[1..], 16, 2);
                (byte, len + 1)
            }
            [b'b', ..] => (0x08, 1),
            [b'f', ..] => (0x0C, 1),
            [b'n', ..] => (b'\n', 1),
            [b'r', ..] => (b'\r', 1),
            [b't', ..] => (b'\t', 1),
            [b'v', ..] => (0x0B, 1),
            [byte, ..] => (byte, 1),
        };
        value.push(byte);
        rest = &rest[len..];
    }
    value.extend_from_slice(rest);
}

/// The low byte of the number that `text` starts with, and how many digits it has.
fn number(text: &[u8], radix: u32, max_digits: usize) -> (u8, usize) {
    let digits = text
        .iter()
        .take(max_digits)
        .map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, len) = digits.fold((0, 0), |(value, len), digit| {
        (value * radix + digit, len + 1)
    });
    (value as u8, len)
}
