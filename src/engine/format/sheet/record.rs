//! A sample's records, once a format has split them.

use std::collections::BTreeMap;

use crate::format::text::Sample;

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

/// The tail's records. `first` are the head's.
pub fn last_records(
    sample: &Sample,
    first: &[Record],
    split: impl Fn(&str) -> Vec<Record>,
) -> Vec<Record> {
    let tail = sample.tail().unwrap_or_default();
    let mut records = split(tail);
    // The tail may start within a value of several lines, which then ends at a quote.
    if first.iter().any(|record| record.last_line > record.line) {
        let quote = tail.find('"').unwrap_or(0);
        records.drain(..records.partition_point(|record| record.offset <= quote));
    }
    records
}
