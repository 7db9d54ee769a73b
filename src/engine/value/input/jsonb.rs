//! Makes the very bytes that `jsonb_in` would make, and declines all that it might refuse.
//!
//! ```text
//! text ─► nodes, in the text's order ─► containers, each object's keys sorted
//! ```

use std::ops::Range;

use super::arena::varlena_header;
use super::{Decimal, numeric};

/// Beyond these, PostgreSQL's own limits and stack decide.
const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;

const STRING: u32 = 0;
const NUMBER: u32 = 0x1000_0000;
const FALSE: u32 = 0x2000_0000;
const TRUE: u32 = 0x3000_0000;
const NULL: u32 = 0x4000_0000;
const CONTAINER: u32 = 0x5000_0000;
/// Every so many entries, one has its end in the place of its length.
const HAS_END: u32 = 0x8000_0000;
const STRIDE: usize = 32;

const IS_SCALAR: u32 = 0x1000_0000;
const IS_OBJECT: u32 = 0x2000_0000;
const IS_ARRAY: u32 = 0x4000_0000;
const WORD: usize = size_of::<u32>();

#[derive(Default)]
pub struct Jsonb {
    nodes: Vec<Node>,
    /// The strings without their escapes, and the numbers as datums.
    scalars: Vec<u8>,
    /// The numbers of the nodes in the containers that are being written.
    children: Vec<usize>,
}

struct Node {
    kind: u32,
    /// Of a container: its kind and count.
    header: u32,
    /// In `scalars`; or of a container, the nodes within it.
    content: Range<usize>,
}

impl Jsonb {
    /// Appends what follows the datum's length. `is_utf8` is about the database.
    pub fn build(&mut self, mut text: &[u8], is_utf8: bool, out: &mut Vec<u8>) -> Option<()> {
        if text.len() > MAX_BYTES {
            return None;
        }
        self.nodes.clear();
        self.scalars.clear();
        self.value(&mut text, is_utf8, 0)?;
        peek(&mut text).is_none().then_some(())?;
        match self.nodes[0].kind {
            CONTAINER => self.write(self.nodes[0].header, 1, out),
            _ => self.write(IS_ARRAY | IS_SCALAR | 1, 0, out),
        }
        Some(())
    }

    fn value(&mut self, text: &mut &[u8], is_utf8: bool, depth: usize) -> Option<()> {
        let start = self.scalars.len();
        let kind;
        (*text, kind) = match peek(text)? {
            b'{' => return self.container(text, IS_OBJECT, is_utf8, depth),
            b'[' => return self.container(text, IS_ARRAY, is_utf8, depth),
            b'"' => (string(&text[1..], is_utf8, &mut self.scalars)?, STRING),
            b't' => (text.strip_prefix(b"true")?, TRUE),
            b'f' => (text.strip_prefix(b"false")?, FALSE),
            b'n' => (text.strip_prefix(b"null")?, NULL),
            _ => (number(text, &mut self.scalars)?, NUMBER),
        };
        self.nodes.push(Node {
            kind,
            header: 0,
            content: start..self.scalars.len(),
        });
        Some(())
    }

    fn container(
        &mut self,
        text: &mut &[u8],
        kind: u32,
        is_utf8: bool,
        depth: usize,
    ) -> Option<()> {
        let (own, end) = (
            self.nodes.len(),
            if kind == IS_OBJECT { b'}' } else { b']' },
        );
        self.nodes.push(Node {
            kind: CONTAINER,
            header: kind,
            content: 0..0,
        });
        *text = text.get(1..).filter(|_| depth < MAX_DEPTH)?;
        let mut has_more = take(text, end).is_none();
        while has_more {
            if kind == IS_OBJECT {
                peek(text).filter(|&first| first == b'"')?;
                self.value(text, is_utf8, depth)?;
                take(text, b':')?;
            }
            self.value(text, is_utf8, depth + 1)?;
            self.nodes[own].header += 1;
            has_more = take(text, b',').is_some();
            if !has_more {
                take(text, end)?;
            }
        }
        self.nodes[own].content = own + 1..self.nodes.len();
        Some(())
    }

    /// Writes a container whose first member is the node `first`.
    fn write(&mut self, header: u32, first: usize, out: &mut Vec<u8>) {
        let (base, is_object) = (self.children.len(), header & IS_OBJECT != 0);
        let kind = header & (IS_SCALAR | IS_OBJECT | IS_ARRAY);
        let mut next = first;
        for _ in 0..header - kind {
            self.children.push(next);
            next += usize::from(is_object);
            let node = &self.nodes[next];
            next = if node.kind == CONTAINER {
                node.content.end
            } else {
                next + 1
            };
        }
        if is_object {
            self.settle_keys(base);
        }
        let entries = self.children.len() - base;
        out.extend((kind | (entries >> u8::from(is_object)) as u32).to_ne_bytes());
        let table = out.len();
        let data = table + entries * WORD;
        out.resize(data, 0);
        for place in 0..entries {
            let (node, start) = (&self.nodes[self.children[base + place]], out.len());
            let kind = node.kind;
            if matches!(kind, NUMBER | CONTAINER) {
                out.resize(start.next_multiple_of(WORD), 0);
            }
            match kind {
                CONTAINER => self.write(node.header, node.content.start, out),
                _ => out.extend_from_slice(&self.scalars[node.content.clone()]),
            }
            let entry = match place % STRIDE {
                0 => kind | HAS_END | (out.len() - data) as u32,
                _ => kind | (out.len() - start) as u32,
            };
            out[table + place * WORD..][..WORD].copy_from_slice(&entry.to_ne_bytes());
        }
        self.children.truncate(base);
    }

    /// Sorts the keys from `base` on, keeps the last of equal ones, and adds their values.
    fn settle_keys(&mut self, base: usize) {
        let key = |node: usize| {
            let content = self.nodes[node].content.clone();
            (content.len(), &self.scalars[content])
        };
        let keys = &mut self.children[base..];
        keys.sort_unstable_by(|&one, &other| key(one).cmp(&key(other)).then(other.cmp(&one)));
        let mut kept = 0;
        for place in 0..keys.len() {
            if kept == 0 || key(keys[kept - 1]) != key(keys[place]) {
                keys[kept] = keys[place];
                kept += 1;
            }
        }
        self.children.truncate(base + kept);
        self.children.extend_from_within(base..);
        self.children[base + kept..]
            .iter_mut()
            .for_each(|node| *node += 1);
    }
}

/// Drops white space.
#[inline]
fn peek(text: &mut &[u8]) -> Option<u8> {
    while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = text {
        *text = rest;
    }
    text.first().copied()
}

#[inline]
fn take(text: &mut &[u8], byte: u8) -> Option<()> {
    (peek(text)? == byte).then(|| *text = &text[1..])
}

/// `text` starts after the opening quote. Returns what follows the closing one.
fn string<'a>(mut text: &'a [u8], is_utf8: bool, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let plain = text
            .iter()
            .position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        out.extend_from_slice(&text[..plain]);
        let (character, rest) = match &text[plain..] {
            [b'"', rest @ ..] => return Some(rest),
            [b'\\', b'u', ..] => unicode_escape(&text[plain..])?,
            [b'\\', letter, rest @ ..] => {
                let place = b"\"\\/bfnrt".iter().position(|known| known == letter)?;
                (b"\"\\/\x08\x0C\n\r\t"[place].into(), rest)
            }
            _ => return None,
        };
        if character == '\0' || !(is_utf8 || character.is_ascii()) {
            return None;
        }
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = rest;
    }
}

fn unicode_escape(text: &[u8]) -> Option<(char, &[u8])> {
    const LENGTH: usize = r"\u0000".len();
    let unit = |escape: &[u8; LENGTH]| {
        let mut digits = escape.strip_prefix(b"\\u")?.iter();
        digits.try_fold(0, |unit, &digit| {
            Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
        })
    };
    let character = char::decode_utf16(text.as_chunks().0.iter().map_while(unit))
        .next()?
        .ok()?;
    Some((character, &text[LENGTH * character.len_utf16()..]))
}

/// One with no exponent.
fn number<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let length = text
        .iter()
        .take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'))
        .count();
    let (spelled, rest) = text.split_at(length);
    if let [b'.', ..] | [b'0', b'0'..=b'9', ..] | [.., b'.'] =
        spelled.strip_prefix(b"-").unwrap_or(spelled)
    {
        return None;
    }
    numeric::with_image(Decimal::parse(spelled)?, |image| {
        out.extend(varlena_header(WORD + image.len()).to_ne_bytes());
        out.extend_from_slice(image);
    })?;
    Some(rest)
}
