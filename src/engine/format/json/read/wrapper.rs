//! For the option `records`: passes over all that stands around the array, and keeps none of it.

use std::fmt::Write;

use memchr::memchr2;

use super::syntax::{MAX_DEPTH, broken};
use crate::definition::{PathStep, loose_name};
use crate::format::text::Cut;
use crate::format::text::heading::quoted_list;
use crate::{Error, Result, SqlState};

/// No longer key is looked for.
const MAX_KEY_BYTES: usize = 4 << 10;
const MAX_SHOWN_KEYS: usize = 21;
/// Any number of digits may stand in a number, but this many show whether a word is one.
const MAX_WORD_BYTES: usize = 64;

/// What comes next.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Value,
    FirstElement,
    FirstKey,
    Key,
    Colon,
    AfterValue,
    InString { is_key: bool, is_escaped: bool },
    InWord,
}

const IN_VALUE_STRING: State = State::InString {
    is_key: false,
    is_escaped: false,
};

/// An open object or array that lies on the path.
#[derive(Default)]
struct Level {
    /// How many of its values have begun.
    values: usize,
    /// Whether the key that was taken is spelled as in the path, once one has been.
    taken: Option<bool>,
}

pub struct Wrapper {
    path: Vec<PathStep>,
    state: State,
    /// The closing brackets of all that is open.
    open: Vec<u8>,
    /// For the first of those.
    levels: Vec<Level>,
    /// The last key or word.
    token: Vec<u8>,
    /// The keys of the innermost object on the path, for a message.
    keys: Vec<String>,
    is_found: bool,
    is_after_return: bool,
}

impl Wrapper {
    pub fn new(path: Vec<PathStep>) -> Self {
        Self {
            path,
            state: State::Value,
            open: Vec::new(),
            levels: Vec::new(),
            token: Vec::new(),
            keys: Vec::new(),
            is_found: false,
            is_after_return: false,
        }
    }

    /// Extends `cut` over `bytes`, up to their end or a fault, or until the array has opened.
    /// Returns whether it has. The next call must start after its closing bracket.
    pub fn skip(&mut self, bytes: &[u8], cut: &mut Cut) -> Result<bool> {
        while let Some(&byte) = bytes.get(cut.len) {
            let opens = self.take(byte)?;
            cut.len += 1;
            cut.lines += usize::from(byte == b'\r' || (byte == b'\n' && !self.is_after_return));
            self.is_after_return = byte == b'\r';
            if self.state == IN_VALUE_STRING {
                let rest = &bytes[cut.len..];
                let plain = &rest[..memchr2(b'"', b'\\', rest).unwrap_or(rest.len())];
                cut.len += memchr2(b'\r', b'\n', plain).unwrap_or(plain.len());
            }
            if opens {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Checks that the object may end here.
    pub fn finish(&self) -> Result<()> {
        match self.open.is_empty() {
            true => Ok(()),
            false => Err(broken("The object ends before its document does.", b"")),
        }
    }

    fn is_on_path(&self) -> bool {
        self.open.len() == self.levels.len()
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Result<bool> {
        let string = |is_key, is_escaped| State::InString { is_key, is_escaped };
        self.state = match (self.state, byte) {
            (State::InString { .. }, b'\r' | b'\n') => return Err(unexpected(byte)),
            (State::InString { is_key, is_escaped }, _) => {
                if is_key && self.token.len() < MAX_KEY_BYTES {
                    self.token.push(byte);
                }
                match byte {
                    b'"' if !is_escaped && is_key => State::Colon,
                    b'"' if !is_escaped => State::AfterValue,
                    _ => string(is_key, byte == b'\\' && !is_escaped),
                }
            }
            (State::InWord, _) if byte.is_ascii_alphanumeric() || b"+-.".contains(&byte) => {
                if self.token.len() < MAX_WORD_BYTES {
                    self.token.push(byte);
                }
                State::InWord
            }
            (State::InWord, _) => {
                self.check_word()?;
                self.state = State::AfterValue;
                return self.take(byte);
            }
            (state, b' ' | b'\t' | b'\r' | b'\n') => state,
            (State::FirstKey | State::Key, b'"') => {
                self.token.clear();
                self.token.push(byte);
                string(true, false)
            }
            (State::Colon, b':') => State::Value,
            (State::AfterValue, b',') if self.open.last() == Some(&b'}') => State::Key,
            (State::AfterValue, b',') if !self.open.is_empty() => State::Value,
            (State::FirstKey | State::FirstElement | State::AfterValue, _)
                if self.open.last() == Some(&byte) =>
            {
                self.close()?
            }
            (State::Value | State::FirstElement, _) => return self.begin_value(byte),
            (State::AfterValue, _) if self.open.is_empty() => return self.begin_value(byte),
            _ => return Err(unexpected(byte)),
        };
        Ok(false)
    }

    fn check_word(&self) -> Result<()> {
        let word = String::from_utf8_lossy(&self.token);
        match matches!(&*word, "true" | "false" | "null") || word.parse::<f64>().is_ok() {
            true => Ok(()),
            false => Err(broken(&format!("{word} is not a value."), b"")),
        }
    }

    fn close(&mut self) -> Result<State> {
        if self.is_on_path() {
            if !self.is_found {
                return Err(self.missing());
            }
            self.levels.pop();
        }
        self.open.pop();
        Ok(State::AfterValue)
    }

    fn begin_value(&mut self, byte: u8) -> Result<bool> {
        let is_word = byte.is_ascii_alphanumeric() || byte == b'-';
        if !is_word && !b"{[\"".contains(&byte) {
            return Err(unexpected(byte));
        }
        if self.is_on_path() && self.leads_on(byte)? {
            if byte != self.next_opener() {
                return Err(self.wrong_kind(byte));
            }
            if self.levels.len() == self.path.len() {
                (self.is_found, self.state) = (true, State::AfterValue);
                return Ok(true);
            }
            self.levels.push(Level::default());
            self.keys.clear();
        }
        self.state = match byte {
            b'{' | b'[' if self.open.len() == MAX_DEPTH => {
                let message = format!("JSON document is nested more than {MAX_DEPTH} levels deep");
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
            }
            b'{' => {
                self.open.push(b'}');
                State::FirstKey
            }
            b'[' => {
                self.open.push(b']');
                State::FirstElement
            }
            b'"' => IN_VALUE_STRING,
            _ => {
                self.token.clear();
                self.token.push(byte);
                State::InWord
            }
        };
        Ok(false)
    }

    /// What the next value on the path must start with.
    fn next_opener(&self) -> u8 {
        match self.path.get(self.levels.len()) {
            Some(PathStep::Key(_)) => b'{',
            _ => b'[',
        }
    }

    /// Whether the value that starts with `byte` is the path's next.
    fn leads_on(&mut self, byte: u8) -> Result<bool> {
        let (depth, opener) = (self.levels.len(), self.next_opener());
        let Some(level) = self.levels.last_mut() else {
            self.is_found = false;
            return Ok(true);
        };
        level.values += 1;
        let wanted = match &self.path[depth - 1] {
            PathStep::Index(index) => return Ok(level.values - 1 == *index),
            PathStep::Key(wanted) => wanted,
        };
        let key: String = serde_json::from_slice(&self.token).unwrap_or_default();
        let is_exact = key == *wanted;
        let is_alike = byte == opener && loose_name(&key) == loose_name(wanted);
        if self.keys.len() < MAX_SHOWN_KEYS {
            self.keys.push(key.replace('\0', ""));
        }
        match level.taken {
            _ if !is_exact && !is_alike => Ok(false),
            Some(true) if !is_exact => Ok(false),
            Some(_) => {
                let message = format!("the JSON document has the key \"{wanted}\" more than once");
                Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message))
            }
            None => {
                level.taken = Some(is_exact);
                Ok(true)
            }
        }
    }

    fn no_array(&self, detail: String) -> Error {
        let path = spell(&self.path);
        Error::bad_file(format!("the JSON document has no array at \"{path}\""))
            .with_detail(detail)
            .with_hint("Set the option records to the path of the array that holds the records. If they stand by themselves, drop that option.")
    }

    fn missing(&self) -> Error {
        let depth = self.levels.len() - 1;
        let place = place(&self.path[..depth]);
        self.no_array(match self.path[depth] {
            PathStep::Index(_) => format!("{place} has {} elements.", self.levels[depth].values),
            PathStep::Key(_) if self.keys.is_empty() => format!("{place} has no keys."),
            PathStep::Key(_) => format!("{place} has the keys {}.", quoted_list(&self.keys)),
        })
    }

    fn wrong_kind(&self, byte: u8) -> Error {
        let kind = match byte {
            b'{' => "an object",
            b'[' => "an array",
            b'"' => "a string",
            b'n' => "null",
            _ => "a number or a word",
        };
        let place = place(&self.path[..self.levels.len()]);
        self.no_array(format!("{place} is {kind}."))
    }
}

fn unexpected(byte: u8) -> Error {
    let shown = byte.escape_ascii();
    broken(
        &format!("Outside the records, \"{shown}\" is out of place."),
        b"",
    )
}

fn place(path: &[PathStep]) -> String {
    match path {
        [] => "The document".to_owned(),
        path => format!("The value at \"{}\"", spell(path)),
    }
}

/// As the option takes it.
pub fn spell(path: &[PathStep]) -> String {
    let mut text = String::new();
    for step in path {
        let dot = if text.is_empty() { "" } else { "." };
        let _ = match step {
            PathStep::Index(index) => write!(text, "[{index}]"),
            PathStep::Key(key) if key.is_empty() || key.contains(['.', '[', '$']) => {
                write!(text, "{dot}\"{key}\"")
            }
            PathStep::Key(key) => write!(text, "{dot}{key}"),
        };
    }
    if text.is_empty() {
        "$".to_owned()
    } else {
        text
    }
}
