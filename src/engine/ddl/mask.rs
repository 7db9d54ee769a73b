//! Finds the secrets in SQL, to keep them out of what a translation returns or raises.

use std::ops::Range;

use super::lexer::{Kind, Lexer, Token};
use super::literal::{quote, quote_name};
use crate::definition::{MASK, Protocol, looks_secret};

/// How deep in strings within strings, such as a `DO` block's, secrets are looked for.
const MAX_DEPTH: usize = 4;
/// Quoting anew can double a string at each depth. One that outgrows this allowance is masked whole.
const MAX_GROWTH_BYTES: usize = 1 << 20;
/// A message that would take longer to search is masked whole.
const MAX_SCRUB_BYTES: usize = 1 << 28;

pub struct Masked {
    pub sql: String,
    secrets: Vec<String>,
}

/// Whether a key's name stands anywhere in `sql`, even where a misplaced quote hides it.
pub fn mentions_key(sql: &str) -> bool {
    sql.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .any(looks_secret)
        || mask_queries(sql, &mut Vec::new()) != sql
}

impl Masked {
    pub fn new(sql: &str, standard_conforming_strings: bool) -> Self {
        let mut secrets = Vec::new();
        let sql = mask_sql(sql, standard_conforming_strings, MAX_DEPTH, &mut secrets);
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        secrets.dedup();
        Self { sql, secrets }
    }

    /// `message` without the secrets. A short one is left where it is only part of a word.
    pub fn scrub(&self, message: &str) -> String {
        if self.secrets.len().saturating_mul(message.len()) > MAX_SCRUB_BYTES {
            return MASK.to_owned();
        }
        self.secrets
            .iter()
            .fold(message.to_owned(), |text, secret| {
                let is_word = |c: char| c.is_alphanumeric() || c == '_';
                let stands_alone = |span: &Range<usize>| {
                    !text[..span.start].ends_with(is_word) && !text[span.end..].starts_with(is_word)
                };
                let spans = text
                    .match_indices(secret.as_str())
                    .map(|(at, _)| at..at + secret.len());
                let spans = spans.filter(|span| secret.len() >= 8 || stands_alone(span));
                splice(&text, spans.map(|span| (span, MASK.to_owned())))
            })
    }
}

fn mask_sql(sql: &str, standard: bool, depth: usize, secrets: &mut Vec<String>) -> String {
    let mut changes = Vec::new();
    let (mut follows_key_name, mut in_options) = (false, false);
    let mut allowance = MAX_GROWTH_BYTES;
    // Where the value of `"secretKey":` starts, in the JSON that functions take as options.
    let mut json_value_at = None;
    for Token { kind, span } in Lexer::new(sql, standard).map_while(Result::ok) {
        let written = &sql[span.clone()];
        match &kind {
            Kind::String(value) if follows_key_name => {
                secrets.extend(value.iter().cloned().chain([written.to_owned()]));
                changes.push((span, quote(MASK)));
            }
            Kind::String(value) => {
                let value = value.as_deref().unwrap_or(written);
                let mut masked = mask_parameters(&mask_queries(value, secrets), secrets);
                if depth > 0 && masked.contains(['\'', '"', '$']) {
                    masked = mask_sql(&masked, standard, depth - 1, secrets);
                }
                if masked != value {
                    let quoted = quote(&masked);
                    let left = allowance.checked_sub(quoted.len().saturating_sub(written.len()));
                    allowance = left.unwrap_or(allowance);
                    changes.push((span, left.map_or_else(|| quote(MASK), |_| quoted)));
                }
            }
            Kind::QuotedName(value) if json_value_at == Some(span.start) => {
                secrets.push(value.clone());
                changes.push((span, quote_name(MASK)));
            }
            Kind::QuotedName(name) if looks_secret(name) => {
                let value = sql[span.end..].trim_ascii_start().strip_prefix(':');
                json_value_at = value.map(|value| sql.len() - value.trim_ascii_start().len());
            }
            _ => {}
        }
        let name = match &kind {
            Kind::Word(name) | Kind::QuotedName(name) => name.as_str(),
            _ => "",
        };
        in_options |= name == "options";
        let is_slip = in_options && follows_key_name && kind == Kind::Symbol('=');
        follows_key_name = is_slip || (!name.is_empty() && looks_secret(name));
    }
    splice(sql, changes.into_iter())
}

/// Masks the query of each web URL, which may be a signature.
fn mask_queries(text: &str, secrets: &mut Vec<String>) -> String {
    let (mut changes, mut at) = (Vec::new(), 0);
    while let Some(length) = text[at..].find("://") {
        let scheme = text[at..at + length]
            .rsplit(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        at += length + "://".len();
        if !Protocol::of(&scheme.to_ascii_lowercase()).is_some_and(|protocol| protocol.has_query) {
            continue;
        }
        let start = at;
        let mut is_escaped = false;
        let ends = |c: char| {
            !std::mem::replace(&mut is_escaped, c == '\\') && matches!(c, '|' | '\'' | '\n')
        };
        at += text[start..].find(ends).unwrap_or(text.len() - start);
        if let Some((address, query)) = text[start..at].trim_ascii_end().split_once('?') {
            let start = start + address.len() + 1;
            secrets.push(query.to_owned());
            changes.push((start..start + query.len(), MASK.to_owned()));
        }
    }
    splice(text, changes.into_iter())
}

/// Masks `secretKey=…` and the like in a location.
fn mask_parameters(text: &str, secrets: &mut Vec<String>) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    let mut changes = Vec::new();
    let mut at = 0;
    while let Some((length, sign)) = text[at..].match_indices(['=', '＝']).next() {
        let before = text[at..at + length].trim_ascii_end();
        let ahead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let (name, is_in_query) = (&before[ahead.len()..], ahead.ends_with(['?', '&']));
        at += length + sign.len();
        let rest = text[at..].trim_ascii_start();
        let is_pxfs = is_in_query && ["pass", "pwd"].contains(&name.to_ascii_lowercase().as_str());
        if (looks_secret(name) || is_pxfs) && !rest.starts_with('\'') {
            let start = text.len() - rest.len();
            let ends_value = |c: char| " \t\n\r|'".contains(c) || (is_in_query && c == '&');
            at = start + rest.find(ends_value).unwrap_or(rest.len());
            secrets.push(text[start..at].to_owned());
            changes.push((start..at, MASK.to_owned()));
        }
    }
    splice(text, changes.into_iter())
}

/// The changes must be in order and apart.
fn splice(text: &str, changes: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (span, replacement) in changes {
        spliced += &text[copied..span.start];
        spliced += &replacement;
        copied = span.end;
    }
    spliced + &text[copied..]
}
