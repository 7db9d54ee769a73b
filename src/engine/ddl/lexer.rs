//! Splits SQL into tokens where PostgreSQL's scanner would.

use std::ops::Range;

use super::literal::{self, Escapes};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a name without quotes, folded to lower case.
    Word(String),
    QuotedName(String),
    /// `None` if its escapes give bytes whose meaning depends on the database's encoding.
    String(Option<String>),
    Number,
    /// Operators come a character at a time.
    Symbol(char),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

impl Token {
    pub fn is(&self, word: &str) -> bool {
        matches!(&self.kind, Kind::Word(own) if own == word)
    }

    pub fn is_symbol(&self, symbol: char) -> bool {
        self.kind == Kind::Symbol(symbol)
    }

    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word(name) | Kind::QuotedName(name) => Some(name),
            _ => None,
        }
    }
}

/// What is wrong with the token that starts at `offset`.
#[derive(Debug)]
pub struct LexError {
    pub message: &'static str,
    pub offset: usize,
}

type Lexed<T> = Result<T, &'static str>;

pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    pub standard_conforming_strings: bool,
}

impl Iterator for Lexer<'_> {
    type Item = Result<Token, LexError>;

    fn next(&mut self) -> Option<Self::Item> {
        let skipped = self.skip_blanks();
        let start = self.at;
        let first = self.rest().chars().next()?;
        Some(match skipped.and_then(|()| self.kind(first)) {
            Ok(kind) => Ok(Token {
                kind,
                span: start..self.at,
            }),
            Err(message) => {
                self.at = self.text.len();
                Err(LexError {
                    message,
                    offset: start,
                })
            }
        })
    }
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, standard_conforming_strings: bool) -> Self {
        Self {
            text,
            at: 0,
            standard_conforming_strings,
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Takes `prefix`, in any letter case, if it comes next.
    fn take(&mut self, prefix: &str) -> bool {
        let found = self
            .rest()
            .get(..prefix.len())
            .is_some_and(|own| own.eq_ignore_ascii_case(prefix));
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn skip_spaces_and_line_comments(&mut self) {
        loop {
            self.take_while(|c| c.is_ascii_whitespace() || c == '\x0B');
            if !self.take("--") {
                return;
            }
            self.take_while(|c| c != '\n' && c != '\r');
        }
    }

    /// On an error, stops at the start of the comment.
    fn skip_blanks(&mut self) -> Lexed<()> {
        loop {
            self.skip_spaces_and_line_comments();
            let bytes = self.rest().as_bytes();
            if !bytes.starts_with(b"/*") {
                return Ok(());
            }
            let (mut depth, mut length) = (1_usize, 2);
            while depth > 0 {
                (depth, length) = match bytes.get(length..length + 2) {
                    Some(b"/*") => (depth + 1, length + 2),
                    Some(b"*/") => (depth - 1, length + 2),
                    Some(_) => (depth, length + 1),
                    None => return Err("unterminated /* comment"),
                };
            }
            self.at += length;
        }
    }

    fn kind(&mut self, first: char) -> Lexed<Kind> {
        let plain = if self.standard_conforming_strings {
            Escapes::None
        } else {
            Escapes::Backslash
        };
        if self.take("'") || self.take("n'") {
            return self.string(plain).map(Kind::String);
        }
        if self.take("e'") {
            return self.string(Escapes::Backslash).map(Kind::String);
        }
        if self.take("b'") || self.take("x'") {
            return self.string(Escapes::None).map(|_| Kind::String(None));
        }
        if self.take("u&'") {
            let written = self.string(Escapes::None)?.unwrap_or_default();
            return self.unicode(&written).map(|text| Kind::String(Some(text)));
        }
        if self.take("u&\"") {
            let written = self.quoted_name()?;
            return self.unicode(&written).map(Kind::QuotedName);
        }
        if self.take("\"") {
            return self.quoted_name().map(Kind::QuotedName);
        }
        if let Some(tag) = dollar_tag(self.rest()) {
            let (body, _) = (self.rest()[tag.len()..].split_once(tag))
                .ok_or("unterminated dollar-quoted string")?;
            self.at += 2 * tag.len() + body.len();
            return Ok(Kind::String(Some(body.to_owned())));
        }
        if first.is_ascii_digit() {
            self.take_while(|c| c.is_ascii_digit());
            return Ok(Kind::Number);
        }
        if is_name_char(first) {
            let word = self.take_while(|c| is_name_char(c) || c == '$');
            return Ok(Kind::Word(word.to_ascii_lowercase()));
        }
        self.at += first.len_utf8();
        Ok(Kind::Symbol(first))
    }

    /// From after the opening quote. A line break between two quoted parts joins them.
    fn string(&mut self, escapes: Escapes) -> Lexed<Option<String>> {
        let mut written = String::new();
        loop {
            written += self
                .quoted(b'\'', escapes)
                .ok_or("unterminated quoted string")?;
            let end = self.at;
            self.skip_spaces_and_line_comments();
            if !(self.text[end..self.at].contains(['\n', '\r']) && self.take("'")) {
                self.at = end;
                return literal::decode(&written, escapes);
            }
        }
    }

    fn quoted_name(&mut self) -> Lexed<String> {
        match self.quoted(b'"', Escapes::None) {
            None => Err("unterminated quoted identifier"),
            Some("") => Err("zero-length delimited identifier"),
            Some(written) => Ok(written.replace("\"\"", "\"")),
        }
    }

    /// The text up to the closing quote, as it is written.
    fn quoted(&mut self, quote: u8, escapes: Escapes) -> Option<&'a str> {
        let rest = self.rest();
        let (bytes, mut length) = (rest.as_bytes(), 0);
        loop {
            length += match *bytes.get(length)? {
                b'\\' if escapes == Escapes::Backslash => 2,
                byte if byte != quote => 1,
                _ if bytes.get(length + 1) == Some(&quote) => 2,
                _ => break,
            };
        }
        self.at += length + 1;
        Some(&rest[..length])
    }

    /// Decodes the body of `U&'…'` or `U&"…"`, taking a `UESCAPE` clause that follows.
    fn unicode(&mut self, written: &str) -> Lexed<String> {
        let end = self.at;
        let has_clause = self.skip_blanks().is_ok()
            && self
                .take_while(|c| is_name_char(c) || c == '$')
                .eq_ignore_ascii_case("uescape");
        if !has_clause {
            self.at = end;
            return literal::decode_unicode(written, '\\');
        }
        self.skip_blanks()?;
        let escape = self
            .take("'")
            .then(|| self.string(Escapes::None))
            .transpose()?;
        let escape = (escape.flatten().and_then(|text| text.parse().ok()))
            .ok_or("invalid Unicode escape character")?;
        literal::decode_unicode(written, escape)
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}

/// The `$tag$` with which `text` starts.
fn dollar_tag(text: &str) -> Option<&str> {
    let inner = text
        .strip_prefix('$')
        .filter(|inner| !inner.starts_with(|c: char| c.is_ascii_digit()))?;
    let after = inner.trim_start_matches(is_name_char).strip_prefix('$')?;
    Some(&text[..text.len() - after.len()])
}
