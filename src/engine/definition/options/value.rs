//! Option values, parsed as the option table prescribes.

use super::closest;
use super::spec::{Kind, Spec};
use crate::definition::{FileEncoding, Formats};
use crate::{Error, Result, SqlState};

const MAX_OPTIONS: usize = 2000;
const MAX_OPTION_BYTES: usize = 4 << 20;
const MAX_SIZE: i64 = 1 << 40;
const MAX_MILLISECONDS: i64 = 24 * 3_600_000;
const SIZE_UNITS: &[(&str, i64)] = &[
    ("", 1),
    ("B", 1),
    ("kB", 1 << 10),
    ("MB", 1 << 20),
    ("GB", 1 << 30),
    ("TB", 1 << 40),
];
const TIME_UNITS: &[(&str, i64)] = &[
    ("", 1000),
    ("ms", 1),
    ("s", 1000),
    ("min", 60_000),
    ("h", 3_600_000),
];

/// Two spellings of an option agree when their values are equal.
#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    Bool(bool),
    Integer(i64),
    /// A keyword in its own spelling, not an alias.
    Word(&'static str),
    Encoding(FileEncoding),
    Text(String),
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// Only for options whose value cannot hold a key.
pub fn invalid_value(name: &str, text: &str, expected: impl Into<String>) -> Error {
    invalid(format!("invalid value for option \"{name}\": \"{text}\"")).with_detail(expected)
}

/// Bounds the time and memory that parsing one object's options can take.
pub fn check_size(options: &[(String, String)]) -> Result<()> {
    let bytes: usize = options
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum();
    if options.len() > MAX_OPTIONS || bytes > MAX_OPTION_BYTES {
        return Err(Error::new(
            SqlState::PROGRAM_LIMIT_EXCEEDED,
            format!("an object takes at most {MAX_OPTIONS} options, of 4 MB in all"),
        ));
    }
    Ok(())
}

impl Value {
    /// `name` is the spelling that the user chose.
    pub fn parse(spec: &Spec, name: &str, text: &str, formats: Formats) -> Result<Self> {
        let refuse = |expected: &str| invalid_value(name, text, expected);
        match spec.kind {
            Kind::Bool => parse_bool(text)
                .map(Self::Bool)
                .ok_or_else(|| refuse("The value must be a Boolean.")),
            Kind::BoolOr(words) => keyword(words, text)
                .or_else(|| parse_bool(text).map(Self::Bool))
                .ok_or_else(|| unknown_keyword(name, text, &["true", "false"], words)),
            Kind::Format if text.eq_ignore_ascii_case("carbondata") => Err(Error::unsupported(
                "format \"carbondata\" is not supported yet",
            )),
            Kind::Format => {
                let words = Vec::from_iter(formats.iter().flat_map(|it| it.keywords).copied());
                keyword(&words, text).ok_or_else(|| unknown_keyword(name, text, &[], &words))
            }
            Kind::Keyword(words) => {
                keyword(words, text).ok_or_else(|| unknown_keyword(name, text, &[], words))
            }
            Kind::Integer(min, max) => (text.trim().parse().ok())
                .filter(|number| (min..=max).contains(number))
                .map(Self::Integer)
                .ok_or_else(|| {
                    refuse(&format!(
                        "The value must be an integer from {min} to {max}."
                    ))
                }),
            Kind::Size => quantity(text, SIZE_UNITS, MAX_SIZE)
                .ok_or_else(|| refuse("The value must be a size such as 256MB, of at most 1TB.")),
            Kind::Duration => quantity(text, TIME_UNITS, MAX_MILLISECONDS).ok_or_else(|| {
                refuse("The value must be a time such as 30s or 500ms, of at most 24h.")
            }),
            Kind::Encoding => FileEncoding::from_name(text)
                .map(Self::Encoding)
                .ok_or_else(|| {
                    refuse("The value must be a PostgreSQL encoding's name or number, or UTF-16.")
                }),
            Kind::Characters(words) => Ok(keyword(words, text).unwrap_or_else(|| {
                let line_end = (spec.name == "eol").then(|| line_end(text)).flatten();
                let spelled = line_end.map(str::to_owned).or_else(|| spelled(text));
                Self::Text(spelled.unwrap_or_else(|| text.to_owned()))
            })),
            Kind::Text | Kind::Secret => Ok(Self::Text(text.to_owned())),
        }
    }
}

/// As PostgreSQL's `parse_bool`, which takes any unique prefix.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = text.trim().to_ascii_lowercase();
    match text.as_str() {
        "" => None,
        "on" | "1" => Some(true),
        "of" | "off" | "0" => Some(false),
        _ if "true".starts_with(&text) || "yes".starts_with(&text) => Some(true),
        _ if "false".starts_with(&text) || "no".starts_with(&text) => Some(false),
        _ => None,
    }
}

fn keyword(words: &[&[&'static str]], text: &str) -> Option<Value> {
    words
        .iter()
        .find(|spellings| spellings.iter().any(|word| word.eq_ignore_ascii_case(text)))
        .map(|spellings| Value::Word(spellings[0]))
}

fn unknown_keyword(
    name: &str,
    text: &str,
    others: &[&'static str],
    words: &[&[&'static str]],
) -> Error {
    let own = words.iter().map(|spellings| spellings[0]);
    let valid: Vec<_> = others.iter().copied().chain(own).collect();
    let error = invalid_value(
        name,
        text,
        format!("Valid values are {}.", valid.join(", ")),
    );
    match closest(text, valid.into_iter()) {
        Some(word) => error.with_hint(format!("Perhaps you meant \"{word}\".")),
        None => error,
    }
}

fn quantity(text: &str, units: &[(&str, i64)], max: i64) -> Option<Value> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text[number.len()..];
    let (_, factor) = units
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(unit))?;
    let amount = (number.trim_end().parse::<f64>().ok()? * *factor as f64).round();
    (1.0..=max as f64)
        .contains(&amount)
        .then_some(Value::Integer(amount as i64))
}

fn line_end(text: &str) -> Option<&'static str> {
    match text.to_ascii_uppercase().as_str() {
        "LF" => Some("\n"),
        "CR" => Some("\r"),
        "CRLF" => Some("\r\n"),
        _ => None,
    }
}

/// The characters that `text` spells, if all of it is such a spelling.
fn spelled(text: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    let code = |digits: &str| {
        let digits = Some(digits).filter(|d| d.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?).filter(|&c| c != '\0')
    };
    if text == "space" {
        return Some(" ".to_owned());
    }
    if let Some(digits) = text.strip_prefix("0x").filter(|digits| !digits.is_empty()) {
        let pairs = (0..digits.len()).step_by(2);
        return pairs
            .map(|at| code(digits.get(at..at + 2)?).filter(char::is_ascii))
            .collect();
    }
    let escapes = text.strip_prefix('\\')?.split('\\');
    escapes
        .map(|escape| match escape {
            "t" => Some('\t'),
            "r" => Some('\r'),
            "n" => Some('\n'),
            _ => code(
                escape
                    .strip_prefix('u')
                    .filter(|d| matches!(d.len(), 3 | 4))?,
            ),
        })
        .collect()
}
