//! The options of the formats that are made of text, and the combinations that cannot work.

use super::places::json_path;
use crate::Result;
use crate::definition::options::{Given, Value, invalid, invalid_value};
use crate::definition::{
    Encoding, FileEncoding, Format, Header, StrayQuotes, TextOptions, WidthUnit,
};

const MAX_SEPARATOR_BYTES: usize = 10;
const MAX_NULL_CHARS: usize = 100;
const LINE_BREAKS: [char; 2] = ['\r', '\n'];

pub fn parse(given: &Given, format: &Format, writes: bool) -> Result<TextOptions> {
    let mut text =
        TextOptions::under_keyword(format, given.word("format").unwrap_or(format.name()));
    if given.is_set("delimiter") {
        text.delimiter = separator(given, "delimiter")?;
        text.delimiter_given = true;
    }
    if let Some(null) = given.text("null") {
        text.null = null.to_owned();
    }
    if given.is_set("quote") {
        text.quote = one_byte(given, "quote")?;
        text.escape = text.quote;
    }
    if given.is_set("escape") {
        text.escape = one_byte(given, "escape")?;
    }
    match given.bool("noescaping") {
        Some(off)
            if format.has_escapes() && given.is_set("escape") && off != text.escape.is_none() =>
        {
            return Err(invalid("options \"escape\" and \"noescaping\" disagree"));
        }
        Some(true) => text.escape = None,
        Some(false) if format.has_escapes() => text.escape = text.escape.or(Some(b'\\')),
        _ => {}
    }
    text.escape_any = given.is_set("escape_any");
    if text.escape_any && !given.is_set("escape") {
        text.escape = Some(b'\\');
    }
    if text.escape_any && (text.escape.is_none() || text.escape == text.quote) {
        return Err(invalid(
            "option \"escape_any\" needs an escape that is not the quote",
        ));
    }
    text.stray_quotes = match given.word("stray_quotes") {
        Some("drop") => StrayQuotes::Drop,
        Some("keep") => StrayQuotes::Keep,
        _ => StrayQuotes::Reject,
    };
    text.eol = match given.text("eol") {
        Some("") if format.has_positions() => Some(String::new()),
        _ => separator(given, "eol")?.or(text.eol),
    };
    given.check_apart("fix", "eol")?;
    text.record_width = given.integer("fix").map(|width| width as usize);
    if text.record_width.is_some() {
        text.eol = Some(String::new());
    }
    text.aligns_right = given.word("out_fix_alignment") == Some("align_right");
    text.is_greenplums = given.is_set("execute_on") && format.is_delimited();
    text.header = header(given, writes)?;
    text.trim = given.is_set("trim");
    text.skip_lines = given.integer("skip_lines").unwrap_or(0) as u64;
    text.skip_footer = given.integer("skip_footer").unwrap_or(0) as u64;
    text.footer = given.text("footer").map(str::to_owned);
    if text.footer.is_some() && text.skip_footer == 0 {
        return Err(
            invalid("option \"footer\" needs the option \"skip_footer\"")
                .with_hint("Set skip_footer to the number of the footer's lines."),
        );
    }
    text.trailing_delimiter = given.is_set("trailing_delimiter");
    if text.trailing_delimiter && text.delimiter.is_none() {
        return Err(invalid(
            "option \"trailing_delimiter\" does not apply with delimiter 'off'",
        ));
    }
    if let Some(Value::Encoding(encoding)) = given.value("encoding") {
        text.encoding = Some(*encoding);
    }
    text.bom = given.is_set("bom");
    text.ignore_extra_data = given.is_set("ignore_extra_data");
    text.compatible_illegal_chars = given.is_set("compatible_illegal_chars");
    text.decimal_separator = number_separator(given, "decimal_separator")?;
    text.thousands_separator = number_separator(given, "thousands_separator")?;
    if given.word("width_unit") == Some("chars") {
        text.width_unit = WidthUnit::Chars;
    }
    text.preserve_blanks = given.is_set("preserve_blanks");
    text.force_mapping = given.bool("force_mapping").unwrap_or(true);
    text.sheet = given.text("sheet").map(str::to_owned);
    text.first_column = given.text("first_column").map(sheet_column).transpose()?;
    text.records = (given.text("records").map(|path| json_path("records", path))).transpose()?;

    if !text.has_line_ends() && text.skip_lines.max(text.skip_footer) > 0 {
        return Err(invalid(
            "options \"skip_lines\" and \"skip_footer\" do not apply with an empty eol",
        ));
    }
    check_markers(&text, format)?;
    check_encoding(&text, writes)?;
    if text.thousands_separator == Some(text.decimal_separator.unwrap_or('.')) {
        return Err(
            invalid("thousands_separator must differ from decimal_separator")
                .with_hint("Set both options; the decimal separator is \".\" by default."),
        );
    }
    if format.has_quotes() && text.quote.is_none() {
        let needs_quote = |name: &&str| given.is_set(name) && given.word(name) != Some("off");
        if let Some(name) = [
            "escape",
            "force_quote",
            "force_null",
            "stray_quotes",
            "escape_any",
        ]
        .into_iter()
        .find(needs_quote)
        {
            return Err(invalid(format!(
                "option \"{name}\" does not apply with quote 'off'"
            )));
        }
    }
    Ok(text)
}

fn separator(given: &Given, name: &str) -> Result<Option<String>> {
    match given.text(name) {
        Some(text) if !(1..=MAX_SEPARATOR_BYTES).contains(&text.len()) => Err(invalid_value(
            name,
            text,
            format!("The value must be 1 to {MAX_SEPARATOR_BYTES} bytes long."),
        )),
        text => Ok(text.map(str::to_owned)),
    }
}

fn one_byte(given: &Given, name: &str) -> Result<Option<u8>> {
    let parse = |text: &str| match text.as_bytes() {
        [byte] if !text.contains(LINE_BREAKS) => Ok(*byte),
        _ => Err(invalid_value(
            name,
            text,
            "The value must be off, or one ASCII character that is not a line break.",
        )),
    };
    given.text(name).map(parse).transpose()
}

fn number_separator(given: &Given, name: &str) -> Result<Option<char>> {
    let parse = |text: &str| {
        (text.parse::<char>().ok())
            .filter(|c| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '-' | '\r' | '\n'))
            .ok_or_else(|| {
                invalid_value(
                    name,
                    text,
                    "The value must be one character that is not a digit, a letter or a sign.",
                )
            })
    };
    given.text(name).map(parse).transpose()
}

fn header(given: &Given, writes: bool) -> Result<Header> {
    let Some(word) = given.word("header") else {
        return Ok(if given.is_set("header") {
            Header::Present
        } else {
            Header::None
        });
    };
    match word {
        _ if writes => Err(invalid(format!(
            "header '{word}' does not apply to a write-only table"
        ))
        .with_hint("Use header 'true'.")),
        "match" => Ok(Header::Match),
        _ => Ok(Header::ByName),
    }
}

/// Delimiter, null string, quote, escape and line end must be told apart in a file.
fn check_markers(text: &TextOptions, format: &Format) -> Result<()> {
    let is_escaped = format.has_escapes();
    let delimiter = text.delimiter.as_deref().filter(|_| format.is_delimited());
    let null = text.null.as_str();
    let eol = text.eol.as_deref().filter(|_| text.has_line_ends());
    let quote = text.quote.map(|byte| char::from(byte).to_string());
    let escape = text.escape.map(|byte| char::from(byte).to_string());
    let (quote, escape) = (quote.as_deref(), escape.as_deref());

    let refuse_if = |broken: bool, message: &str| {
        if broken {
            Err(invalid(message))
        } else {
            Ok(())
        }
    };
    let holds = |outer: Option<&str>, inner: Option<&str>| {
        outer
            .zip(inner)
            .is_some_and(|(outer, inner)| outer.contains(inner))
    };
    let reads_as_data = |c: char| c.is_ascii_alphanumeric() || c == '.';

    refuse_if(
        null.chars().count() > MAX_NULL_CHARS,
        "null cannot be longer than 100 characters",
    )?;
    refuse_if(
        null.contains(LINE_BREAKS),
        "null cannot hold a newline or carriage return",
    )?;
    refuse_if(
        delimiter.is_some_and(|text| text.contains(LINE_BREAKS)),
        "delimiter cannot hold a newline or carriage return",
    )?;
    refuse_if(
        is_escaped
            && delimiter.is_some_and(|text| text.contains(|c| reads_as_data(c) || c == '\\')),
        "in format \"text\", delimiter cannot hold a letter, a digit, a backslash or a period",
    )?;
    refuse_if(
        holds(Some(null), delimiter),
        "delimiter must not appear in null",
    )?;
    refuse_if(
        holds(delimiter, quote),
        "quote must not appear in delimiter",
    )?;
    refuse_if(holds(Some(null), quote), "quote must not appear in null")?;
    refuse_if(
        (is_escaped || text.escape_any) && holds(delimiter, escape),
        "escape must not appear in delimiter",
    )?;
    refuse_if(
        eol.is_some_and(|text| text.contains(reads_as_data)),
        "eol cannot hold a letter, a digit or a period",
    )?;
    refuse_if(holds(delimiter, eol), "eol must not appear in delimiter")?;
    refuse_if(holds(Some(null), eol), "eol must not appear in null")?;
    refuse_if(holds(eol, quote), "quote must not appear in eol")?;

    let is_replacement = |marker: &Option<&str>| matches!(marker, Some(" " | "?"));
    if text.compatible_illegal_chars
        && [delimiter, Some(null), quote, escape]
            .iter()
            .any(is_replacement)
    {
        return Err(invalid(
            "with compatible_illegal_chars, null, delimiter, quote and escape cannot be a space or \"?\"",
        )
        .with_detail("Invalid characters are replaced by those two."));
    }
    Ok(())
}

fn check_encoding(text: &TextOptions, writes: bool) -> Result<()> {
    match text.encoding {
        Some(FileEncoding::Postgres(encoding))
            if writes && text.bom && encoding != Encoding::UTF8 =>
        {
            Err(invalid(format!(
                "encoding \"{}\" has no byte order mark",
                encoding.name()
            ))
            .with_hint("Option bom needs encoding UTF8 or UTF-16."))
        }
        _ => Ok(()),
    }
}

fn sheet_column(letters: &str) -> Result<usize> {
    if !(1..=3).contains(&letters.len()) || !letters.bytes().all(|it| it.is_ascii_alphabetic()) {
        return Err(invalid_value(
            "first_column",
            letters,
            "The value must be a column's letters, such as B.",
        ));
    }
    let add = |number: usize, letter: u8| {
        number * 26 + usize::from(letter.to_ascii_uppercase() - b'A') + 1
    };
    Ok(letters.bytes().fold(0, add) - 1)
}
