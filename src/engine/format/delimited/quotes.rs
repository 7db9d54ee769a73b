//! CSV's quotes: where they close, what stands between them, and the errors of stray ones.

use memchr::memchr2;

use super::dialect::is_blank;
use crate::Error;
use crate::definition::StrayQuotes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotes {
    pub quote: u8,
    /// Between quotes, it makes the next quote or escape data.
    pub escape: u8,
    /// The escape makes any byte data, outside quotes too.
    pub escapes_any: bool,
    pub strays: StrayQuotes,
}

impl Quotes {
    pub const USUAL: Self = Self {
        quote: b'"',
        escape: b'"',
        escapes_any: false,
        strays: StrayQuotes::Drop,
    };

    /// Where the quotes that are open at `at` end.
    #[inline]
    pub fn closed_after(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at += memchr2(self.quote, self.escape, bytes.get(at..)?)?;
            match bytes[at..] {
                [first, second, ..] if first == self.escape && self.is_escapable(second) => at += 2,
                [first, ..] if first == self.quote => return Some(at + 1),
                _ => at += 1,
            }
        }
    }

    #[inline]
    fn is_escapable(self, byte: u8) -> bool {
        self.escapes_any || byte == self.quote || byte == self.escape
    }

    #[inline]
    pub fn open(self, raw: &[u8]) -> bool {
        raw.iter()
            .find(|&byte| *byte == self.quote || !is_blank(byte))
            == Some(&self.quote)
    }

    /// The value of a field that these quotes [`Self::open`].
    #[inline]
    pub fn unquote<'a>(self, raw: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if let [first, inner @ .., last] = raw
            && (*first, *last) == (self.quote, self.quote)
            && memchr2(self.quote, self.escape, inner).is_none()
        {
            return inner;
        }
        if self.strays == StrayQuotes::Keep
            && let Some(kept) = self.with_strays(raw)
        {
            return kept;
        }
        self.copy_value(raw, true, buffer);
        buffer
    }

    /// If text follows the closing quote: the field as it stands, but for a pair around all of it.
    fn with_strays(self, raw: &[u8]) -> Option<&[u8]> {
        let inner = raw.splitn(2, |&byte| byte == self.quote).nth(1)?;
        let rest = &inner[self.closed_after(inner, 0)?..];
        let unclosed = inner.trim_ascii_end().strip_suffix(&[self.quote]);
        (!rest.iter().all(is_blank)).then_some(unclosed.unwrap_or(raw))
    }

    /// Without `is_quoted`, quotes are data.
    pub fn copy_value(self, mut rest: &[u8], is_quoted: bool, value: &mut Vec<u8>) {
        value.clear();
        let mut inside = false;
        while let Some(at) = memchr2(self.quote, self.escape, rest) {
            value.extend_from_slice(&rest[..at]);
            let byte = rest[at];
            rest = &rest[at + 1..];
            let escapes = byte == self.escape && (inside || self.escapes_any);
            match rest.first() {
                Some(&next) if escapes && self.is_escapable(next) => {
                    value.push(next);
                    rest = &rest[1..];
                }
                _ if byte == self.quote && is_quoted => inside = !inside,
                _ => value.push(byte),
            }
        }
        value.extend_from_slice(rest);
    }

    /// For a field on one line, whose closing quote ends `before`.
    pub fn text_after_quote(self, before: &[u8]) -> Error {
        let hint = self.escape_hint(before).unwrap_or(
            "If quotes inside a quoted field are not doubled in this file, set the option stray_quotes 'keep'. \
             stray_quotes 'drop' reads as COPY does, which loses them.",
        );
        Error::bad_file("text after the closing quote of a field").with_hint(hint)
    }

    /// For a field that opens on line `first`, and whose closing quote ends `before` on line `last`.
    pub fn swallowed_rows(self, before: &[u8], first: u64, last: u64) -> Error {
        Error::bad_file("a quoted field runs over several lines, and text follows its closing quote")
            .with_detail(format!(
                "The quote on line {first} seems to lack its partner, so the field would swallow the rows up to line {last}."
            ))
            .with_hint(self.escape_hint(before).unwrap_or(
                "Have the file mended. If quotes are ordinary characters in it, set the option quote 'off'.",
            ))
    }

    pub fn escape_hint(self, text: &[u8]) -> Option<&'static str> {
        let has = |pair: [u8; 2]| text.windows(2).any(|found| found == pair);
        (self.escape != b'\\' && has([b'\\', self.quote])).then_some(
            "A backslash stands before a quote. If it escapes it, as in Spark's files, set the option escape '\\'.",
        )
    }
}
