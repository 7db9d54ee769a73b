//! Tells a file's rows from the totals, remarks and other tables around them.

use std::cmp::Reverse;
use std::ops::Range;

use super::frame::{Shape, cell, usual_names};
use super::{Record, common_width};
use crate::format::draft::types::is_typed;

/// How many records of totals and remarks may stand below the rows.
const MAX_FOOTER: usize = 5;
/// How many lines of title a second table may have.
const MAX_CAPTION: usize = 3;

const TOTAL_WORDS: [&str; 24] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "totaal",
    "totale",
    "totalt",
    "total général",
    "total general",
    "summa",
    "razem",
    "итого",
    "合计",
    "总计",
    "合計",
    "eof",
    "end",
    "trailer",
    "record count",
    "row count",
];

/// The lines that follow an object's rows.
#[derive(Default)]
pub struct Footer {
    pub lines: usize,
    /// How such a footer starts in any object: its first word, and what stands before that.
    pub start: String,
    pub holds_table: bool,
}

/// Takes the footer off the `rows` of `text`. Another table may start at row `other_table`.
pub fn take(
    shape: &Shape,
    text: &str,
    rows: &mut Vec<Record>,
    other_table: Option<usize>,
    given_lines: Option<usize>,
) -> Footer {
    let end = rows.last().map_or(0, |last| last.last_line + 1);
    let own = &rows[..other_table.unwrap_or(rows.len())];
    let found = own.len() - count(shape, own);
    let kept = given_lines.map_or(found, |lines| {
        rows.partition_point(|row| row.line + lines < end)
    });
    let footer = rows.get(kept).map(|first| {
        // What the caller drops may be rows, which the reader is to refuse.
        let is_known = kept >= found || label_of(first).is_some();
        Footer {
            lines: end - first.line,
            start: if is_known { start_of(first, text) } else { "" }.to_owned(),
            holds_table: other_table.is_some(),
        }
    });
    rows.truncate(kept);
    footer.unwrap_or_default()
}

/// Up to the end of the first word. What follows a digit changes from day to day.
fn start_of<'a>(record: &Record, text: &'a str) -> &'a str {
    // The reader passes over blanks and an opening quote.
    let rest = &text[record.offset..].trim_ascii_start()[usize::from(record.fields[0].is_quoted)..];
    let end = rest.find(|c: char| c.is_numeric() || matches!(c, '\r' | '\n'));
    let line = &rest[..end.unwrap_or(rest.len())];
    let word = line.find(char::is_alphabetic).unwrap_or(line.len());
    let end = line[word..].find(|c: char| !c.is_alphabetic());
    line[..end.map_or(line.len(), |end| word + end)].trim_end()
}

/// How many of the last records are totals or remarks. `rows` holds no blank record.
fn count(shape: &Shape, rows: &[Record]) -> usize {
    let mut candidates = rows.len().saturating_sub(MAX_FOOTER).max(1)..rows.len();
    let is_footer_from = |start: &usize| {
        let (body, footer) = rows.split_at(*start);
        let is_spaced = matches!(body, [.., above, last] if !last.follows(above));
        let mut has_begun = !is_spaced && !footer[0].follows(&body[start - 1]);
        footer.iter().all(|record| {
            has_begun = shape.is_marked(record, &["T", "TRL"])
                || is_total(shape, record, body)
                || is_remark(shape, record, has_begun);
            has_begun
        })
    };
    candidates
        .find(is_footer_from)
        .map_or(0, |start| rows.len() - start)
}

/// If the first value is or starts with a word for totals: that value, and whether it is the word.
fn label_of(record: &Record) -> Option<(String, bool)> {
    let label = record
        .filled()
        .next()?
        .trim_end_matches([':', '：', ' '])
        .to_lowercase();
    let starts_label = |word: &&str| {
        let rest = label.strip_prefix(word);
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let is_word = TOTAL_WORDS.contains(&label.as_str());
    TOTAL_WORDS
        .iter()
        .any(starts_label)
        .then_some((label, is_word))
}

/// Whether it has a word for totals, unlike the rows above it, and otherwise no text.
pub fn may_be_total(record: &Record, body: &[Record]) -> bool {
    record.filled().skip(1).all(is_typed) && has_own_label(record, body).is_some()
}

fn has_own_label(record: &Record, body: &[Record]) -> Option<bool> {
    let (label, is_word) = label_of(record)?;
    let is_alike = |row: &Record| label_of(row).is_some_and(|(own, _)| own == label || !is_word);
    (!body.iter().any(is_alike)).then_some(is_word)
}

fn is_total(shape: &Shape, record: &Record, body: &[Record]) -> bool {
    let Some(is_word) = has_own_label(record, body).filter(|_| shape.width > 1) else {
        return false;
    };
    let has_other_text = !record.filled().skip(1).all(is_typed);
    if !shape.fits(record) {
        // A row may lack all its values.
        let could_be_row = record.fields.len() == shape.width
            && shape.words_for_values(record) == 0
            && !shape.is_typed(0);
        return if could_be_row {
            is_word && !has_other_text
        } else {
            is_word || !has_other_text
        };
    }
    // It reads as a row, and may be about a firm called Total.
    let has_gaps = record.filled().count() < shape.width;
    !has_other_text && (is_word || has_gaps) && could_be_sums(shape, record, body)
}

/// False if each of its numbers is less than one of those that it would sum up.
fn could_be_sums(shape: &Shape, record: &Record, body: &[Record]) -> bool {
    let number = |record: &Record, field| cell(record, field)?.parse::<f64>().ok();
    let could_be_sum = |field: usize| {
        let above = || body.iter().filter_map(|row| number(row, field));
        number(record, field)
            .is_none_or(|sum| above().any(|it| it < 0.0) || above().all(|it| it <= sum))
    };
    let mut fields =
        (0..shape.width).filter(|&it| shape.is_typed(it) && cell(record, it).is_some());
    fields.any(could_be_sum)
}

/// Words or marks on a line of their own. A row that was cut short is none.
fn is_remark(shape: &Shape, record: &Record, stands_apart: bool) -> bool {
    let text = record.fields[0].text.trim();
    if shape.width == 1 || text.is_empty() || is_typed(text) {
        return false;
    }
    let is_alone = record.filled().count() == 1;
    let is_short = record.fields.len() < shape.width;
    let is_rule = record.fields.len() == 1 && !text.contains(char::is_alphanumeric);
    let is_no_row = shape.is_typed(0) || (record.fields.len() == 1 && text.starts_with(['(', '#']));
    let is_sentence = text.contains(' ') && (is_alone || (is_short && stands_apart));
    is_rule || (is_sentence && (stands_apart || is_no_row))
}

/// Where each table starts, but for the first. `records` holds no blank record.
pub fn table_starts(records: &[Record]) -> Vec<usize> {
    let has_values = |record: &Record| record.filled().any(is_typed);
    let pattern = |record: &Record| {
        let kinds = (0..record.fields.len()).map(|field| cell(record, field).map(is_typed));
        Vec::from_iter(kinds)
    };
    let starts_table = |&start: &usize| {
        let (above, below) = (&records[start - 1], &records[start..]);
        if below[0].follows(above) {
            return false;
        }
        let captions = below
            .iter()
            .take(MAX_CAPTION)
            .take_while(|it| it.filled().count() == 1)
            .count();
        let [header, row, ..] = &below[captions..] else {
            return false;
        };
        let is_header = header.filled().count() > 1 && !has_values(header) && row.follows(header);
        if !is_header || row.fields.len() != header.fields.len() {
            return false;
        }
        let is_same_header = |earlier: &Record| earlier.filled().eq(header.filled());
        let has_other_types = || {
            let mut pairs = pattern(above).into_iter().zip(pattern(row));
            pairs.any(|pair| matches!(pair, (Some(one), Some(other)) if one != other))
        };
        // A row may have words such as "unknown" in place of its values.
        let is_no_row =
            || has_values(above) && (captions > 0 || usual_names(header) > 0 || has_other_types());
        (header.fields.len() != above.fields.len() || is_no_row())
            && !records[..start.min(super::frame::MAX_TITLE)]
                .iter()
                .any(is_same_header)
    };
    (1..records.len()).filter(starts_table).collect()
}

/// The records of the largest table, or of the first unless that is narrower or far smaller.
pub fn main_table(records: &[Record], is_whole: bool) -> Range<usize> {
    let starts = table_starts(records);
    let ends = starts.iter().copied().chain([records.len()]);
    let tables = Vec::from_iter(
        [0].into_iter()
            .chain(starts.iter().copied())
            .zip(ends)
            .map(|(start, end)| start..end),
    );
    let size = |table: &Range<usize>| common_width(records[table.clone()].iter()).unwrap_or((1, 0));
    let widest = tables.iter().map(|table| size(table).0).max();
    let first = tables.iter().find(|table| size(table).1 > 2);
    let weight = |table: &&Range<usize>| {
        let (width, count) = size(table);
        let is_preferred = first == Some(table) && Some(width) == widest;
        (
            width * count * if is_preferred { 3 } else { 1 },
            Reverse(table.start),
        )
    };
    // Lines that lie beyond the sample cannot be counted for `skip_footer`.
    let main = if is_whole {
        tables.iter().max_by_key(weight)
    } else {
        tables.last()
    };
    main.cloned().unwrap_or_default()
}
