//! Works out a table for lines whose fields stand in columns, with blanks between them.

use super::FIXED;
use crate::Result;
use crate::definition::{TableDefinition, WidthUnit};
use crate::format::delimited::find_delimiters;
use crate::format::draft::Draft;
use crate::format::sheet::{Field, Record, Sheet, describe_sheets};
use crate::format::text::sample::{Sample, after_lines};

/// Fewer lines may have their blanks in the same places by chance.
const MIN_LINES: usize = 3;
/// One long line among many short ones must not make a huge sample.
const MAX_CELLS: usize = 1 << 20;

pub fn fits(table: &TableDefinition, samples: &[Sample], draft: &Draft) -> bool {
    !draft.is_given("delimiter")
        && is_aligned(table, &samples[0])
        && matches!(find_delimiters(table, samples, draft)[0], None | Some(" "))
}

/// Whether the lines have columns: several, and some of them padded.
fn is_aligned(table: &TableDefinition, sample: &Sample) -> bool {
    let all = whole_lines(sample.below_title(table), sample.is_whole());
    let lines = Vec::from_iter(all.map(|(_, line)| line).filter(|it| !it.trim().is_empty()));
    let padded = lines.iter().filter(|line| line.trim().contains("  "));
    lines.len() >= MIN_LINES && 2 * padded.count() > lines.len() && starts(&lines, true).len() > 1
}

pub fn describe(table: &TableDefinition, samples: &[Sample], draft: &mut Draft) -> Result<()> {
    let lines = samples.iter().flat_map(|sample| {
        let head = whole_lines(sample.below_title(table), sample.is_whole());
        head.chain(whole_lines(sample.tail().unwrap_or_default(), true))
    });
    let lines = Vec::from_iter(lines.map(|(_, line)| line));
    let in_chars = !draft.is_given("width_unit") || table.text.width_unit == WidthUnit::Chars;
    let starts = starts(&lines, in_chars);
    let lengths = || lines.iter().map(|line| units(line, in_chars).count());
    let longest = lengths().max().unwrap_or(0).max(1);
    let ends = Vec::from_iter(starts.iter().copied().skip(1).chain([longest]));

    draft.set("format", FIXED.format.name());
    if in_chars && !lines.iter().all(|line| line.is_ascii()) {
        draft.set("width_unit", "chars");
    }
    if lengths().any(|length| (1..longest).contains(&length))
        && !draft.is_given("fill_missing_fields")
    {
        draft.set("fill_missing_fields", true);
        let text = "the lines differ in length; fill_missing_fields takes the short ones, \
                    as it would one that was cut off";
        draft.note(text, None);
    }
    draft.note(
        "the columns' positions are those of the blanks in the sample",
        None,
    );
    let split_line = |(line, (offset, text)): (usize, (usize, &str))| {
        let mut fields = vec![Field::default(); starts.len()];
        for (place, character) in units(text, in_chars).enumerate() {
            let field = starts.partition_point(|&start| start <= place) - 1;
            fields[field].text.extend(character);
        }
        for field in &mut fields {
            field.text.truncate(field.text.trim_end().len());
        }
        Record {
            fields,
            offset,
            line,
            last_line: line,
            is_broken: false,
        }
    };
    let split = |text: &str, is_whole| {
        let lines = whole_lines(text, is_whole)
            .take(MAX_CELLS / starts.len())
            .enumerate();
        lines
            .filter(|(_, (_, text))| !text.is_empty())
            .map(split_line)
            .collect()
    };
    let mut sheets = Vec::new();
    for sample in samples {
        sheets.extend(Sheet::read(
            table,
            &FIXED.format,
            draft,
            sample,
            &split,
            sheets.first(),
        ));
    }
    describe_sheets(table, &FIXED.format, sheets, draft)?;
    for ((column, start), end) in draft.columns.iter_mut().zip(&starts).zip(ends) {
        column.set("position", format!("({start},{})", end - start));
    }
    Ok(())
}

/// Each with the place where it starts.
fn whole_lines(text: &str, is_whole: bool) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = rest
            .find(['\r', '\n'])
            .or((is_whole && !rest.is_empty()).then_some(rest.len()))?;
        let line = (text.len() - rest.len(), &rest[..end]);
        rest = after_lines(rest, 1);
        Some(line)
    })
}

/// For each place in a line, the character that starts there.
fn units(line: &str, in_chars: bool) -> impl Iterator<Item = Option<char>> {
    line.chars().flat_map(move |character| {
        let length = if in_chars { 1 } else { character.len_utf8() };
        (0..length).map(move |byte| (byte == 0).then_some(character))
    })
}

/// The first place, and each that follows one which is blank in every line.
fn starts(lines: &[&str], in_chars: bool) -> Vec<usize> {
    let mut is_used: Vec<bool> = Vec::new();
    for line in lines {
        for (place, character) in units(line, in_chars).enumerate() {
            is_used.resize(is_used.len().max(place + 1), false);
            is_used[place] |= character != Some(' ');
        }
    }
    let begins = |&place: &usize| is_used[place] && (place == 0 || !is_used[place - 1]);
    let later = (0..is_used.len()).filter(begins).skip(1);
    [0].into_iter().chain(later).collect()
}
