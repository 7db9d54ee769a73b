//! Splits a sample into records, with the reader's own splitter and quote rules.

use std::collections::BTreeMap;

use crate::definition::Format;
use crate::format::delimited::scalar::{self, Stop};
use crate::format::delimited::{self, Index, Quoting};
use crate::format::text::{LineEnds, Window};

/// Each record that does not split may cost a pass over the whole sample.
const MAX_BROKEN: usize = 100;

#[derive(Clone)]
pub struct Dialect {
    pub format: Format,
    pub delimiter: Option<String>,
    pub quoting: Quoting,
}

#[derive(Clone, Default)]
pub struct Field {
    /// Its value; if it is not quoted, with the spaces around it.
    pub text: String,
    pub is_quoted: bool,
    /// Spaces stand outside its quotes, or else around its text.
    pub is_padded: bool,
}

pub struct Record {
    pub fields: Vec<Field>,
    /// Where it starts in the text.
    pub offset: usize,
    /// The numbers of its first and last line, from 0.
    pub line: usize,
    pub last_line: usize,
    /// The reader would refuse its quotes.
    pub is_broken: bool,
}

impl Record {
    /// The fields that hold more than blanks, without those.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        let texts = self.fields.iter().map(|field| field.text.trim());
        texts.filter(|text| !text.is_empty())
    }

    /// Whether it starts on the line after the last of `above`.
    pub fn follows(&self, above: &Self) -> bool {
        self.line == above.last_line + 1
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

/// What follows the first `count` lines.
pub fn after_lines(mut text: &str, count: usize) -> &str {
    for _ in 0..count.min(text.len()) {
        let end = LineEnds::Any.find(text.as_bytes(), true);
        text = &text[end.map_or(0, |end| end.end)..];
    }
    text
}

impl Dialect {
    /// Empty lines give no record, nor does the cut-off end of a text that is not whole.
    pub fn split(&self, text: &str, is_whole: bool) -> Vec<Record> {
        let delimiter = self.delimiter.as_deref().unwrap_or_default().as_bytes();
        let with = |quoting| delimited::Dialect::new(delimiter.to_vec(), LineEnds::Any, quoting);
        let (own, unquoted) = (with(self.quoting), with(Quoting::None));
        let window = Window {
            bytes: text.as_bytes(),
            at_end: is_whole,
            line: 0,
        };
        let (mut index, mut records, mut broken) = (Index::default(), Vec::new(), 0);
        while index.len < text.len() && broken < MAX_BROKEN {
            let (offset, line) = (index.len, index.lines);
            let outcome = scalar::add_record(&own, window, &mut index);
            let mut quoting = self.quoting;
            if let Err(stop) = outcome {
                // A quote that stays open for most of the sample is not merely cut off.
                let is_cut_off = stop == Stop::NeedsMore && 2 * offset > text.len();
                if is_cut_off || scalar::add_record(&unquoted, window, &mut index).is_err() {
                    break;
                }
                (quoting, broken) = (Quoting::None, broken + 1);
            }
            let record = index.records.pop().expect("a record was added");
            let field = |field| {
                let raw = record.field(field, &index.ends, delimiter.len());
                Field::new(&window.bytes[raw], quoting)
            };
            let span = &window.bytes[record.span.range()];
            if !span.is_empty() {
                records.push(Record {
                    fields: (0..record.fields as usize).map(field).collect(),
                    offset,
                    line,
                    last_line: line + LineEnds::Any.count(span),
                    is_broken: outcome.is_err() || !index.strays.is_empty(),
                });
            }
            index.ends.clear();
            index.strays.clear();
        }
        records
    }
}

impl Field {
    fn new(raw: &[u8], quoting: Quoting) -> Self {
        let is_quoted = matches!(quoting, Quoting::Quotes(quotes) if quotes.open(raw));
        let (trimmed, mut buffer) = (quoting.trim(raw), Vec::new());
        let value = match trimmed {
            // The reader looks for NULL before it takes escapes off.
            b"\\N" => raw,
            _ if is_quoted => quoting.value(trimmed, &mut buffer).0,
            _ => quoting.value(raw, &mut buffer).0,
        };
        Self {
            text: String::from_utf8_lossy(value).into_owned(),
            is_quoted,
            is_padded: trimmed.len() < raw.len(),
        }
    }
}
