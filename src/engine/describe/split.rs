//! Splits a sample into records with csv-core, and finds the dialect that splits it best.

use std::collections::BTreeMap;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::Draft;
use crate::definition::StrayQuotes;
use crate::definition::{Format, TableDefinition};
use crate::format::delimited::Quotes;

/// The less likely to be part of a value, the earlier: of two that fit as well, the first wins.
const DELIMITERS: [&str; 7] = ["\u{1}", "\t", "|+|", "||", "|", ";", ","];
/// Stands in for any delimiter, as csv-core takes only one byte.
const SEPARATOR: u8 = 0;
const TRIAL_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Dialect {
    pub format: Format,
    pub delimiter: Option<String>,
    pub quote: Option<u8>,
    /// Set only if it differs from the quote.
    pub escape: Option<u8>,
}

#[derive(Clone, Default)]
pub struct Field {
    pub text: String,
    pub is_quoted: bool,
    /// Text follows its closing quote, as in `"Big" deal`.
    pub outlasts_quotes: bool,
}

pub struct Record {
    pub fields: Vec<Field>,
    /// The numbers of its first and last line, from 0.
    pub line: usize,
    pub last_line: usize,
}

impl Record {
    /// The fields that hold more than blanks, without those.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        let texts = self.fields.iter().map(|field| field.text.trim());
        texts.filter(|text| !text.is_empty())
    }
}

/// The commonest number of fields, if it is more than one, and how many records have it.
pub fn common_width<'a>(records: impl Iterator<Item = &'a Record>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    for record in records.filter(|record| record.fields.len() > 1) {
        *counts.entry(record.fields.len()).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// Ends every line with a line feed, without changing how many there are.
pub fn unify_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

impl Dialect {
    /// What the caller has chosen is kept.
    pub fn find(table: &TableDefinition, known: Option<Format>, draft: &Draft, text: &str) -> Self {
        let mut trial = &text[..text.floor_char_boundary(TRIAL_BYTES)];
        // Half a line would count against the right dialect, and perhaps not against a wrong one.
        if trial.len() < text.len() {
            trial = trial
                .rfind(['\r', '\n'])
                .map_or(trial, |end| &trial[..=end]);
        }
        let text = unify_line_ends(trial);
        let skipped = table.text.skip_lines as usize;
        let text = text.splitn(skipped + 1, '\n').last().unwrap_or_default();
        let format = known.unwrap_or(table.format);
        let delimiters = match draft.is_given("delimiter") {
            true => vec![table.text.delimiter.as_deref()],
            false => Vec::from_iter(
                DELIMITERS
                    .into_iter()
                    .filter(|it| text.contains(it))
                    .map(Some),
            ),
        };
        let is_quoting_given = draft.is_given("quote") || draft.is_given("escape");
        let dialect = |delimiter: Option<&str>, (quote, escape): (Option<u8>, Option<u8>)| Self {
            format,
            delimiter: delimiter.map(str::to_owned),
            quote,
            escape: escape.filter(|_| escape != quote),
        };
        let quotings = |delimiter: Option<&str>| match format {
            Format::Csv if is_quoting_given => vec![(table.text.quote, table.text.escape)],
            Format::Csv => likely_quotings(text, delimiter),
            _ => vec![(None, None)],
        };
        let mut best = (0.0, dialect(None, quotings(None)[0]));
        if draft.is_given("delimiter") {
            best = (0.0, dialect(delimiters[0], quotings(delimiters[0])[0]));
        }
        for delimiter in delimiters {
            for quoting in quotings(delimiter) {
                let candidate = dialect(delimiter, quoting);
                let fit = candidate.fit(text);
                if fit > best.0 {
                    best = (fit, candidate);
                }
            }
        }
        let mut found = best.1;
        if known.is_none() && !is_quoting_given && found.is_postgres_text(text) {
            (found.format, found.quote, found.escape) = (Format::Text, None, None);
        }
        found
    }

    /// The share of the records that have the same number of fields, or 0 for no table at all.
    fn fit(&self, text: &str) -> f64 {
        let records = self.split(text);
        let Some((width, count)) = common_width(records.iter()) else {
            return 0.0;
        };
        let first = records.iter().position(|record| record.fields.len() > 1);
        let below_title = &records[first.unwrap_or(0)..];
        let split = below_title.iter().filter(|record| record.fields.len() > 1);
        let is_table = 2 * split.count() > below_title.len() && (count > 1 || first == Some(0));
        // Half of a long delimiter, or two short ones around an empty field, are no delimiter.
        let is_partial = self.delimiter.as_deref().is_some_and(|delimiter| {
            let is_long = delimiter.len() > 1;
            is_long && text.replace(delimiter, "").contains(&delimiter[..1])
        });
        if !is_table || is_partial || (width == 2 && self.splits_decimals(&records)) {
            return 0.0;
        }
        // Quotes that are left around values, or taken from within them, speak against a dialect.
        let has_loose_quote = |record: &&Record| {
            let is_loose = |field: &Field| {
                field.outlasts_quotes
                    || (!field.is_quoted
                        && field.text.ends_with('"')
                        && field.text.starts_with('"'))
            };
            record.fields.iter().any(is_loose)
        };
        let loose = records.iter().filter(has_loose_quote).count();
        (count as f64 - loose as f64 / 2.0).max(0.5) / records.len() as f64
    }

    /// Whether the records are one name above numbers with a decimal comma.
    fn splits_decimals(&self, records: &[Record]) -> bool {
        let is_digits = |field: &Field| {
            let mut digits = field.text.trim_start_matches('-').bytes();
            digits.all(|byte| byte.is_ascii_digit() || byte == b'.')
        };
        self.delimiter.as_deref() == Some(",")
            && records[0].fields.len() == 1
            && records[1..]
                .iter()
                .all(|row| row.fields.iter().all(is_digits))
    }

    /// Whether the text is what `COPY TO` and Hive write: unquoted, with `\N` for NULL.
    fn is_postgres_text(&self, text: &str) -> bool {
        let records = self.split(text);
        let fields = || records.iter().flat_map(|record| &record.fields);
        fields().any(|field| field.text == "\\N")
            && matches!(self.delimiter.as_deref(), None | Some("\t" | "\u{1}"))
            && !fields().any(|field| field.is_quoted)
    }

    /// `raw` is a field from its opening quote up to the next field.
    fn outlasts_quotes(&self, raw: &[u8]) -> bool {
        let quote = raw[0];
        let is_gap = |byte: &u8| matches!(*byte, SEPARATOR | b' ' | b'\n');
        Quotes {
            quote,
            escape: self.escape.unwrap_or(quote),
            escapes_any: false,
            strays: StrayQuotes::Drop,
        }
        .closed_after(raw, 1)
        .is_some_and(|end| !raw[end..].iter().all(is_gap))
    }

    /// Whether the text could be what `COPY TO` writes for rows without a NULL.
    pub fn may_hold_escapes(&self, text: &str) -> bool {
        let others = text.replace("\\\\", "");
        let mut escaped = others.split('\\').skip(1);
        self.format == Format::Csv
            && self.delimiter.as_deref() == Some("\t")
            && text.contains('\\')
            && escaped.all(|rest| rest.starts_with(['n', 'r', 't']))
    }

    /// `text` has line feeds for line ends. Empty lines give no record.
    pub fn split(&self, text: &str) -> Vec<Record> {
        let separator = char::from(SEPARATOR).to_string();
        let marked = match &self.delimiter {
            Some(delimiter) if self.format == Format::Csv => text.replace(delimiter, &separator),
            Some(delimiter) => (text.replace("\\\\", "\\/"))
                .replace(&format!("\\{delimiter}"), "\\/")
                .replace(delimiter, &separator),
            None => text.to_owned(),
        };
        let mut reader = ReaderBuilder::new()
            .delimiter(SEPARATOR)
            .quoting(self.quote.is_some())
            .quote(self.quote.unwrap_or(b'"'))
            .escape(self.escape)
            .build();
        let (mut rest, mut buffer) = (marked.as_bytes(), vec![0; marked.len() + 1]);
        let (mut records, mut fields) = (Vec::new(), Vec::new());
        let (mut line, mut first_line) = (0, 0);
        loop {
            if fields.is_empty() {
                let empty_lines = rest.iter().take_while(|&&byte| byte == b'\n').count();
                (rest, line) = (&rest[empty_lines..], line + empty_lines);
                first_line = line;
            }
            // A quote after blanks quotes, as in `COPY`, which csv-core does not know.
            let blanks = rest.iter().take_while(|&&byte| byte == b' ').count();
            let is_quoted = self.quote.is_some() && rest.get(blanks) == self.quote.as_ref();
            rest = &rest[if is_quoted { blanks } else { 0 }..];
            let (mut outcome, read, written) = reader.read_field(rest, &mut buffer);
            let breaks = memchr::memchr_iter(b'\n', &rest[..read]).count();
            let ends_line = rest[..read].ends_with(b"\n");
            let outlasts_quotes = is_quoted && self.outlasts_quotes(&rest[..read]);
            (rest, line) = (&rest[read..], line + breaks);
            if outcome == ReadFieldResult::InputEmpty {
                outcome = reader.read_field(&[], &mut buffer[written..]).0;
            }
            let ReadFieldResult::Field { record_end } = outcome else {
                return records;
            };
            let text = String::from_utf8_lossy(&buffer[..written]);
            fields.push(Field {
                text: text.replace(&separator, self.delimiter.as_deref().unwrap_or_default()),
                is_quoted,
                outlasts_quotes,
            });
            if record_end {
                records.push(Record {
                    fields: std::mem::take(&mut fields),
                    line: first_line,
                    last_line: line - usize::from(ends_line),
                });
            }
        }
    }
}

/// Pairs of quote and escape, the likeliest first.
fn likely_quotings(text: &str, delimiter: Option<&str>) -> Vec<(Option<u8>, Option<u8>)> {
    let delimiter = delimiter.unwrap_or("\n");
    let pieces = || text.lines().flat_map(|line| line.split(delimiter));
    let opened = |quote| pieces().filter(|piece| piece.starts_with(quote)).count();
    let closed = |quote| pieces().filter(|piece| piece.ends_with(quote)).count();
    if opened('"') == 0 && opened('\'') > 1 && opened('\'') == closed('\'') {
        return vec![(Some(b'\''), None), (Some(b'"'), None)];
    }
    let mut quotings = vec![(Some(b'"'), None), (None, None)];
    let ends_field =
        |rest: &str| rest.is_empty() || rest.starts_with(delimiter) || rest.starts_with('\n');
    let after_escapes = || text.split("\\\"").skip(1);
    // Only the end of a Windows path has a backslash before a closing quote.
    if after_escapes().any(|rest| !ends_field(rest) && !rest.starts_with('"')) {
        quotings.insert(0, (Some(b'"'), Some(b'\\')));
    } else if after_escapes().any(|rest| rest.strip_prefix('"').is_some_and(ends_field)) {
        quotings.insert(1, (Some(b'"'), Some(b'\\')));
    }
    if closed('"') == 0 && opened('"') > 0 && !text.contains("\" ") {
        quotings.reverse();
    }
    quotings
}
