//! Finds the delimiter that splits a sample best.

use super::quoting::Choices;
use crate::definition::TableDefinition;
use crate::format::delimited::{Dialect, Guess};
use crate::format::draft::Draft;
use crate::format::draft::number::is_amount;
use crate::format::draft::types::{is_typed, is_value_with_spaces};
use crate::format::sheet::{Field, Record, common_width};
use crate::format::text::Sample;

const TRIAL_BYTES: usize = 64 << 10;
/// The delimiters after these are mostly part of a value, so they must split every line alike.
const LIKELY: usize = 7;

/// One for each sample. The caller's is kept.
pub fn find_delimiters<'a>(
    table: &'a TableDefinition,
    samples: &[Sample],
    draft: &Draft,
) -> Vec<Option<&'a str>> {
    let choices = Choices::new(table, draft);
    let own = |sample| best_delimiter(&choices, table, sample);
    let first = match draft.is_given("delimiter") {
        true => table.text.delimiter.as_deref(),
        // The first object may have only one of the columns that later ones have.
        false => own(&samples[0]).or_else(|| {
            let later = samples[1..].iter().find_map(own);
            later.filter(|&delimiter| !samples[0].head.contains(delimiter))
        }),
    };
    // `header 'by_name'` finds these in each object anew.
    let is_usual = |found: &&str| Dialect::USUAL_DELIMITERS.iter().any(|(it, _)| it == found);
    let may_differ = !draft.is_given("delimiter") && first.as_ref().is_some_and(is_usual);
    let delimiter = |sample| match first {
        Some(first) if may_differ && fit(&choices, table, sample, first) == 0.0 => {
            own(sample).filter(is_usual).or(Some(first))
        }
        _ => first,
    };
    samples.iter().map(delimiter).collect()
}

/// As the option `delimiter` spells it.
pub fn spelling(delimiter: &str) -> &str {
    let known = Dialect::DELIMITERS.iter().find(|(it, _)| *it == delimiter);
    known.map_or(delimiter, |(_, spelled)| spelled)
}

fn best_delimiter(
    choices: &Choices,
    table: &TableDefinition,
    sample: &Sample,
) -> Option<&'static str> {
    let (likely, others) = Dialect::DELIMITERS.split_at(LIKELY);
    let mut best = (0.0, None);
    for &(delimiter, _) in likely.iter().rev().chain(others) {
        let fit = fit(choices, table, sample, delimiter);
        if fit > best.0 {
            best = (fit, Some(delimiter));
        }
    }
    best.1
}

/// The share of the records that have the same number of fields, or 0 for no table at all.
fn fit(choices: &Choices, table: &TableDefinition, sample: &Sample, delimiter: &str) -> f64 {
    let head = sample.below_title(table);
    // A line that is longer than the trial would leave it nothing to judge.
    let first_line = head.find(['\r', '\n']).unwrap_or(head.len());
    let text = &head[..head.floor_char_boundary(TRIAL_BYTES.max(4 * first_line))];
    // Half of a long delimiter, or two short ones around an empty field, are no delimiter.
    let is_partial =
        || delimiter.len() > 1 && text.replace(delimiter, "").contains(&delimiter[..1]);
    if !text.contains(delimiter) || is_partial() {
        return 0.0;
    }
    let is_whole = sample.is_whole() && text.len() == head.len();
    let fit_of = |guess: Guess| {
        let records = guess.split(text, is_whole);
        let Some((width, count)) = common_width(records.iter()) else {
            return 0.0;
        };
        let is_likely = (Dialect::DELIMITERS[..LIKELY].iter()).any(|(it, _)| *it == delimiter);
        let is_table = is_table(&records, count)
            && !(delimiter == "," && width == 2 && splits_decimals(&records))
            && (is_likely || is_regular(&records, width))
            && (delimiter != " " || has_spaced_fields(&records, width));
        if !is_table {
            return 0.0;
        }
        let loose = records.iter().filter(|it| has_loose_quotes(it)).count();
        (count as f64 - loose as f64 / 2.0).max(0.5) / records.len() as f64
    };
    let guesses = choices.guesses(&[text], Some(delimiter));
    guesses.into_iter().map(fit_of).fold(0.0, f64::max)
}

/// `count` of the records have the commonest width.
fn is_table(records: &[Record], count: usize) -> bool {
    let first = records.iter().position(|record| record.fields.len() > 1);
    let below_title = &records[first.unwrap_or(0)..];
    let split = below_title.iter().filter(|record| record.fields.len() > 1);
    2 * split.count() > below_title.len() && (count > 1 || first == Some(0))
}

/// Quotes that the reader refuses, or leaves around a value, speak against a guess.
pub fn has_loose_quotes(record: &Record) -> bool {
    let is_loose = |field: &Field| {
        let text = field.text.trim_matches(' ');
        !field.is_quoted && text.len() > 1 && text.starts_with('"') && text.ends_with('"')
    };
    record.is_broken || record.fields.iter().any(is_loose)
}

/// Whether the records are one name above numbers with a decimal comma.
fn splits_decimals(records: &[Record]) -> bool {
    let is_digits = |field: &Field| {
        let mut digits = field.text.trim_start_matches('-').bytes();
        digits.all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    records[0].fields.len() == 1
        && (records[1..].iter()).all(|row| row.fields.iter().all(is_digits))
}

/// Whether several records all have this width, but for a title above their header.
fn is_regular(records: &[Record], width: usize) -> bool {
    let is_odd = |record: &Record| record.fields.len() != width;
    let (above, rest) = records.split_at(records.iter().rposition(is_odd).map_or(0, |at| at + 1));
    let has_header = rest.len() > 1 && !rest[0].filled().any(is_typed);
    match above {
        [] => rest.len() > 1,
        // R gives the rows' names no field in the header.
        [names] if names.fields.len() + 1 == width && names.fields[0].is_quoted => true,
        _ => has_header && above.len() < rest.len() && rest[1].filled().any(is_typed),
    }
}

/// Whether spaces stand between values, and not within names, sentences or dates.
fn has_spaced_fields(records: &[Record], width: usize) -> bool {
    let rows = Vec::from_iter(records.iter().filter(|it| it.fields.len() == width).skip(1));
    let fields = || rows.iter().flat_map(|row| &row.fields);
    let is_split_otherwise = |field: &Field| {
        let mut others = Dialect::USUAL_DELIMITERS.iter();
        !field.is_quoted && !is_amount(&field.text) && others.any(|(it, _)| field.text.contains(it))
    };
    let holds_values = |place: usize| {
        let typed = rows.iter().map(|row| &row.fields[place].text);
        2 * typed.filter(|it| !it.is_empty() && is_typed(it)).count() > rows.len()
    };
    let has_header = !records[0].filled().any(is_typed);
    let are_numbers = || fields().all(|field| is_amount(&field.text));
    let has_quoted_words = fields().any(|field| field.is_quoted);
    (has_quoted_words || (0..width).any(holds_values))
        && !fields().any(is_split_otherwise)
        // With a name above each, `600 700 800` are three numbers.
        && (!rows.iter().all(|row| is_one_value(row)) || (has_header && are_numbers()))
}

/// Whether the spaces that split these rows could be part of their values after all.
pub fn may_split_values<'a>(mut rows: impl Iterator<Item = &'a Record> + Clone) -> bool {
    let is_word = |field: &Field| !field.is_quoted && !is_typed(&field.text);
    rows.clone().all(is_one_value) || rows.any(|row| row.fields.iter().any(is_word))
}

/// Whether the fields between its spaces could be the parts of one date or number.
fn is_one_value(row: &Record) -> bool {
    is_value_with_spaces(&Vec::from_iter(row.filled()).join(" "))
}
