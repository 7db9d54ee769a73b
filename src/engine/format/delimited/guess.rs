//! Splits a sample or a bad row into records, with the reader's own splitter and quote rules.

use super::scalar::{self, Stop};
use super::{Dialect, Index, Quoting};
use crate::definition::Format;
use crate::format::sheet::{Field, Record};
use crate::format::text::{LineEnds, Window};

/// Each record that does not split may cost a pass over the whole sample.
const MAX_BROKEN: usize = 100;

/// A way in which some text might be meant to split.
#[derive(Clone)]
pub struct Guess {
    pub format: &'static Format,
    pub delimiter: Option<String>,
    pub quoting: Quoting,
}

impl Guess {
    /// Empty lines give no record, nor does the cut-off end of a text that is not whole.
    pub fn split(&self, text: &str, is_whole: bool) -> Vec<Record> {
        let delimiter = self.delimiter.as_deref().unwrap_or_default().as_bytes();
        let with = |quoting| Dialect::new(delimiter.to_vec(), LineEnds::Any, quoting);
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
                read_field(&window.bytes[raw], quoting)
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

fn read_field(raw: &[u8], quoting: Quoting) -> Field {
    let is_quoted = matches!(quoting, Quoting::Quotes(quotes) if quotes.open(raw));
    let (trimmed, mut buffer) = (quoting.trim(raw), Vec::new());
    let value = match trimmed {
        // The reader looks for NULL before it takes escapes off.
        b"\\N" => raw,
        _ if is_quoted => quoting.value(trimmed, &mut buffer).0,
        _ => quoting.value(raw, &mut buffer).0,
    };
    Field {
        text: String::from_utf8_lossy(value).into_owned(),
        is_quoted,
        is_padded: trimmed.len() < raw.len(),
    }
}
