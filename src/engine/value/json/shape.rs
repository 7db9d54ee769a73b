//! Reads an object that is written like the last one, by comparing all that stands between its values.

use serde::Deserialize;
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// What a valid object had around its values: brackets, keys, colons, commas and white space.
#[derive(Default)]
pub struct Shape<'a> {
    /// What led up to each value, and whether that value is wanted.
    members: Vec<(&'a str, bool)>,
    /// What followed the last value. Empty until the shape is whole.
    closing: &'a str,
    /// Of the object that is being learnt, how much has been.
    learnt: usize,
}

impl<'a> Shape<'a> {
    pub fn forget(&mut self) {
        self.members.clear();
        (self.closing, self.learnt) = ("", 0);
    }

    /// `value` is the next one of the object that `text` starts with.
    #[inline]
    pub fn learn(&mut self, text: &'a str, value: &str, is_wanted: bool) {
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        self.members.push((&text[self.learnt..start], is_wanted));
        self.learnt = start + value.len();
    }

    pub fn close(&mut self, object: &'a str) {
        self.closing = &object[self.learnt..];
    }

    pub fn members(&self) -> usize {
        self.members.len()
    }

    /// If `text` starts with a valid object of this shape, appends its wanted values and gives its
    /// length. If not, it may have appended some.
    #[inline]
    pub fn read(&self, text: &'a str, values: &mut Vec<&'a str>) -> Option<usize> {
        let mut at = 0;
        for &(lead, is_wanted) in &self.members {
            let rest = strip(&text.as_bytes()[at..], lead.as_bytes())?;
            at += lead.len();
            let len = plain_len(rest).or_else(|| any_len(&text[at..]))?;
            if is_wanted {
                values.push(&text[at..at + len]);
            }
            at += len;
        }
        let is_closed = !self.closing.is_empty() && text[at..].starts_with(self.closing);
        is_closed.then_some(at + self.closing.len())
    }
}

/// `strip_prefix`, without a call for a prefix of a key's usual length.
#[inline(always)]
fn strip<'t>(text: &'t [u8], prefix: &[u8]) -> Option<&'t [u8]> {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    let (start, rest) = text.split_at_checked(prefix.len())?;
    let is_same = match prefix.len() {
        4..8 => ends_agree::<4>(start, prefix),
        8..16 => ends_agree::<8>(start, prefix),
        16..=32 => ends_agree::<16>(start, prefix),
        _ => start == prefix,
    };
    is_same.then_some(rest)
}

/// Of a word, a string without escapes or a number without an exponent.
#[inline(always)]
fn plain_len(text: &[u8]) -> Option<usize> {
    match text {
        [b'"', ..] => {
            let end = find(text, 1, |word| {
                below(word, b' ') | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1)
            })?;
            (text[end] == b'"').then_some(end + 1)
        }
        [b'0'..=b'9', ..] => number_end(text, 0),
        [b'-', ..] => number_end(text, 1),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(5),
        _ => None,
    }
}

#[inline(always)]
fn number_end(text: &[u8], start: usize) -> Option<usize> {
    let digits_end = |start| {
        let others = |word: u64| {
            let distances = word ^ each(b'0');
            (distances.wrapping_add(each(0x80 - 10)) | distances) & each(0x80)
        };
        find(text, start, others).filter(|&end| end > start)
    };
    let mut end = digits_end(start)?;
    if text[start] == b'0' && end > start + 1 {
        return None;
    }
    if text[end] == b'.' {
        end = digits_end(end + 1)?;
    }
    (!matches!(text[end], b'e' | b'E')).then_some(end)
}

const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The high bit of the first byte that is below `limit`, and perhaps of some after it.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(each(limit)) & !word & each(0x80)
}

/// The first byte from `at` on that `marks` marks, which gets eight at a time and must mark NUL.
#[inline(always)]
fn find(text: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> Option<usize> {
    loop {
        let rest = &text[at..];
        let word = match rest.first_chunk() {
            Some(&eight) => u64::from_le_bytes(eight),
            None => (rest.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let marked = marks(word);
        if marked != 0 {
            return Some(at + marked.trailing_zeros() as usize / 8).filter(|&at| at < text.len());
        }
        at += size_of::<u64>();
    }
}

#[inline(never)]
fn any_len(text: &str) -> Option<usize> {
    let value = <&RawValue>::deserialize(&mut Deserializer::from_str(text)).ok()?;
    // The parser skips white space, which is not a part of this shape.
    (value.get().as_ptr() == text.as_ptr()).then_some(value.get().len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Members;
    use super::*;

    fn value() -> impl Strategy<Value = String> {
        prop_oneof![
            r#"-?[0-9]{0,10}(\.[0-9]{0,10})?([eE][+-]?[0-9]?)?"#,
            r#""[a é\\"nu0\t]{0,20}"?"#,
            r#" ?(null|true|false|nul|\[1,\]|\[1\]|\{"a":\{\}\}|)[ x]?"#,
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_the_parser(first in value(), second in value(), key in "a_long_ke[xy]") {
            let model = r#"{"a":1, "a_long_key": 2}"#;
            let mut shape = Shape::default();
            let value = |(), value| shape.learn(model, value, true);
            Members { key: |_: &[u8]| (), value }.of(model).unwrap();
            shape.close(model);

            let text = format!(r#"{{"a":{first}, "{key}": {second}}}"#);
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            let value = |(), value| theirs.push(value);
            let is_alike = Members { key: |_: &[u8]| (), value }.of(&text).is_ok()
                && key == "a_long_key"
                && theirs == [&first, &second];
            prop_assert_eq!(shape.read(&text, &mut ours), is_alike.then_some(text.len()));
            prop_assert!(!is_alike || ours == theirs);
        }
    }
}
