//! Reads a statement's tokens, and says where in the script a mistake is.

use super::lexer::{Kind, Token};
use crate::definition::looks_secret;
use crate::{Error, Result, SqlState};

/// A stretch of one statement's tokens.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    script: &'a str,
    statement: &'a [Token],
    at: usize,
    end: usize,
}

/// `line 3, column 14 of the script`. The text itself is never shown, since it may hold keys.
pub fn place(script: &str, offset: usize) -> String {
    let before = &script[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let (line, column) = (
        before.matches('\n').count() + 1,
        before[line_start..].chars().count() + 1,
    );
    format!("line {line}, column {column} of the script")
}

impl<'a> Cursor<'a> {
    pub fn new(script: &'a str, statement: &'a [Token]) -> Self {
        Self {
            script,
            statement,
            at: 0,
            end: statement.len(),
        }
    }

    fn rest(&self) -> &'a [Token] {
        &self.statement[self.at..self.end]
    }

    pub fn is_empty(&self) -> bool {
        self.at == self.end
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.rest().first()
    }

    /// Takes the next token, if `pick` makes something of it.
    pub fn take<T>(&mut self, pick: impl FnOnce(&'a Token) -> Option<T>) -> Option<T> {
        let picked = pick(self.peek()?)?;
        self.at += 1;
        Some(picked)
    }

    /// Whether these keywords, in lower case and separated by spaces, come next.
    pub fn sees(&self, words: &str) -> bool {
        let mut tokens = self.rest().iter();
        words
            .split(' ')
            .all(|word| tokens.next().is_some_and(|token| token.is(word)))
    }

    pub fn sees_symbol(&self, symbol: char) -> bool {
        self.peek().is_some_and(|token| token.is_symbol(symbol))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.sees(words);
        self.at += if found { words.split(' ').count() } else { 0 };
        found
    }

    pub fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    pub fn eat_symbol(&mut self, symbol: char) -> bool {
        self.take(|token| token.is_symbol(symbol).then_some(()))
            .is_some()
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if words.split(' ').all(|word| self.eat(word)) {
            return Ok(());
        }
        Err(self.expected(&words.to_ascii_uppercase()))
    }

    pub fn expect_end(&self, alternatives: &str) -> Result<()> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(self.expected(alternatives))
        }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        self.take(Token::name)
            .ok_or_else(|| self.expected("a name"))
    }

    /// A name with its schema, if it has one, as SQL.
    pub fn qualified_name(&mut self) -> Result<String> {
        let start = *self;
        self.name_parts()?;
        Ok(start.up_to(self).sql())
    }

    pub fn name_parts(&mut self) -> Result<Vec<&'a str>> {
        let mut parts = vec![self.name()?];
        while self.eat_symbol('.') {
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    pub fn string(&mut self) -> Option<&'a str> {
        self.take(|token| match &token.kind {
            Kind::String(value) => value.as_deref(),
            _ => None,
        })
    }

    pub fn expect_string(&mut self) -> Result<&'a str> {
        self.string()
            .ok_or_else(|| self.expected("a string in single quotes"))
    }

    pub fn number(&mut self) -> Option<&'a str> {
        let script = self.script;
        self.take(|token| (token.kind == Kind::Number).then(|| &script[token.span.clone()]))
    }

    pub fn expect_number(&mut self) -> Result<&'a str> {
        self.number().ok_or_else(|| self.expected("a number"))
    }

    /// Moves past one token, or past all that a bracket encloses. False if it is never closed.
    pub fn skip(&mut self) -> bool {
        let mut depth = 0_usize;
        while let Some(kind) = self.take(|token| Some(&token.kind)) {
            match kind {
                Kind::Symbol('(' | '[') => depth += 1,
                Kind::Symbol(')' | ']') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                return true;
            }
        }
        false
    }

    /// Takes everything before the first place outside brackets at which `stop` holds.
    pub fn until(&mut self, stop: impl Fn(Self) -> bool) -> Self {
        let start = *self;
        while !self.is_empty() && !stop(*self) {
            self.skip();
        }
        start.up_to(self)
    }

    /// Takes `( … )` and returns the inside.
    pub fn group(&mut self) -> Result<Self> {
        let start = *self;
        if !self.sees_symbol('(') {
            return Err(self.expected("\"(\""));
        }
        if !self.skip() || !self.statement[self.at - 1].is_symbol(')') {
            return Err(start.error("syntax error: this parenthesis is never closed"));
        }
        Ok(Self {
            at: start.at + 1,
            end: self.at - 1,
            ..start
        })
    }

    /// Takes `( a, b )` and returns its items.
    pub fn list(&mut self) -> Result<Vec<Self>> {
        let mut inside = self.group()?;
        let mut items = Vec::new();
        while !inside.is_empty() && (items.is_empty() || inside.eat_symbol(',')) {
            items.push(inside.until(|rest| rest.sees_symbol(',')));
        }
        Ok(items)
    }

    pub fn up_to(self, later: &Self) -> Self {
        Self {
            end: later.at,
            ..self
        }
    }

    /// The tokens as they are written, with a space for each gap or comment between them.
    pub fn sql(&self) -> String {
        let mut sql = String::new();
        let mut previous_end = None;
        for token in self.rest() {
            if previous_end.is_some_and(|end| end < token.span.start) {
                sql.push(' ');
            }
            sql += &self.script[token.span.clone()];
            previous_end = Some(token.span.end);
        }
        sql
    }

    /// The tokens with their own gaps and comments.
    pub fn verbatim(&self) -> &'a str {
        let ends = self.rest().first().zip(self.rest().last());
        ends.map_or("", |(first, last)| {
            &self.script[first.span.start..last.span.end]
        })
    }

    pub fn expected(&self, what: &str) -> Error {
        // A key that has lost a quote follows its name, or touches the text that swallowed that.
        let before = &self.statement[self.at.saturating_sub(3)..self.at];
        let touches_text =
            before
                .last()
                .zip(self.statement.get(self.at))
                .is_some_and(|(last, next)| {
                    matches!(last.kind, Kind::String(_)) && last.span.end == next.span.start
                });
        let may_be_key = touches_text
            || before
                .iter()
                .any(|token| token.name().is_some_and(looks_secret));
        let message = match self.statement.get(self.at) {
            None => "syntax error at end of statement".to_owned(),
            Some(Token {
                kind: Kind::String(_) | Kind::QuotedName(_),
                ..
            }) => "syntax error at or near a quoted text".to_owned(),
            Some(token) if may_be_key && !matches!(token.kind, Kind::Symbol(_)) => {
                "syntax error".to_owned()
            }
            Some(token) => format!(
                "syntax error at or near \"{}\"",
                &self.script[token.span.clone()]
            ),
        };
        self.error(message).with_detail(format!("Expected {what}."))
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.locate(Error::new(SqlState::SYNTAX_ERROR, message))
    }

    pub fn locate(&self, error: Error) -> Error {
        let end = self.statement.last().map_or(0, |token| token.span.end);
        let offset = self
            .statement
            .get(self.at)
            .map_or(end, |token| token.span.start);
        error.with_context(place(self.script, offset))
    }
}
