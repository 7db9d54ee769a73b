//! String constants: what their escapes mean, and how to write one.

use std::iter::Peekable;
use std::str::Chars;

pub use crate::definition::quote_name;

const BAD_UNICODE: &str = "invalid Unicode escape";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escapes {
    None,
    Backslash,
}

/// A constant that means the same under any `standard_conforming_strings`.
pub fn quote(text: &str) -> String {
    let doubled = text.replace('\'', "''");
    if !text.contains(|c: char| c == '\\' || c.is_ascii_control()) {
        return format!("'{doubled}'");
    }
    let mut quoted = "E'".to_owned();
    for c in doubled.chars() {
        match c {
            '\\' => quoted += "\\\\",
            '\t' => quoted += "\\t",
            '\n' => quoted += "\\n",
            '\r' => quoted += "\\r",
            _ if c.is_ascii_control() => quoted += &format!("\\x{:02X}", c as u32),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// The value of what stands between the quotes; `None` if it spells a byte that is not ASCII.
pub fn decode(written: &str, escapes: Escapes) -> Result<Option<String>, &'static str> {
    let mut text = Decoded::default();
    let mut is_portable = true;
    let mut chars = written.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' || escapes == Escapes::None {
            chars.next_if(|_| c == '\'');
            text.push(c.into())?;
            continue;
        }
        let mut byte = |code: u32| {
            is_portable &= code & 0x80 == 0;
            code & 0xFF
        };
        if let Some((code, _)) = digits(&mut chars, 8, 3) {
            text.push(byte(code))?;
            continue;
        }
        let code = match chars.next().unwrap_or('\\') {
            'x' => digits(&mut chars, 16, 2).map_or('x'.into(), |(code, _)| byte(code)),
            'u' => hex(&mut chars, 4)?,
            'U' => hex(&mut chars, 8)?,
            'b' => 0x08,
            'f' => 0x0C,
            'n' => 0x0A,
            'r' => 0x0D,
            't' => 0x09,
            other => other.into(),
        };
        text.push(code)?;
    }
    Ok(Some(text.finish()?).filter(|_| is_portable))
}

/// The value of the body of `U&'…'`.
pub fn decode_unicode(written: &str, escape: char) -> Result<String, &'static str> {
    let mut text = Decoded::default();
    let mut chars = written.chars().peekable();
    while let Some(c) = chars.next() {
        text.push(match c {
            _ if c != escape || chars.next_if_eq(&escape).is_some() => c.into(),
            _ if chars.next_if_eq(&'+').is_some() => hex(&mut chars, 6)?,
            _ => hex(&mut chars, 4)?,
        })?;
    }
    text.finish()
}

/// The value of up to `most` digits, and how many there were.
fn digits(chars: &mut Peekable<Chars>, radix: u32, most: usize) -> Option<(u32, usize)> {
    std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix))
        .take(most)
        .map(|digit| (digit, 1))
        .reduce(|(value, count), (digit, _)| (value * radix + digit, count + 1))
}

fn hex(chars: &mut Peekable<Chars>, length: usize) -> Result<u32, &'static str> {
    match digits(chars, 16, length) {
        Some((code, count)) if count == length => Ok(code),
        _ => Err(BAD_UNICODE),
    }
}

/// Text in which two escapes may be the halves of one character.
#[derive(Default)]
struct Decoded {
    text: String,
    high_surrogate: Option<u32>,
}

impl Decoded {
    fn push(&mut self, code: u32) -> Result<(), &'static str> {
        let code = match (self.high_surrogate.take(), code) {
            (None, 0) => return Err("a string cannot hold a zero byte"),
            (None, 0xD800..0xDC00) => {
                self.high_surrogate = Some(code);
                return Ok(());
            }
            (None, _) => code,
            (Some(high), 0xDC00..0xE000) => 0x10000 + ((high & 0x3FF) << 10 | code & 0x3FF),
            (Some(_), _) => return Err(BAD_UNICODE),
        };
        self.text.push(char::from_u32(code).ok_or(BAD_UNICODE)?);
        Ok(())
    }

    fn finish(self) -> Result<String, &'static str> {
        self.high_surrogate
            .map_or(Ok(self.text), |_| Err(BAD_UNICODE))
    }
}
