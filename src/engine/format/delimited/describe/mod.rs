//! Works out a table for CSV and TEXT: the delimiter, then the quoting, then the columns.

mod delimiters;
mod quoting;

pub use delimiters::find_delimiters;

use super::{Guess, Quoting};
use crate::Result;
use crate::definition::{StrayQuotes, TableDefinition};
use crate::format::draft::Draft;
use crate::format::sheet::{Placement, Sheet, Split, describe_sheets};
use crate::format::text::Sample;

pub fn describe(table: &TableDefinition, samples: &[Sample], draft: &mut Draft) -> Result<()> {
    let delimiters = find_delimiters(table, samples, draft);
    let guesses = quoting::Choices::new(table, draft).settle(samples, &delimiters, draft);
    describe_as(table, &guesses, samples, draft)
}

/// `guesses` has one for each sample.
fn describe_as(
    table: &TableDefinition,
    guesses: &[Guess],
    samples: &[Sample],
    draft: &mut Draft,
) -> Result<()> {
    let Guess {
        format,
        delimiter,
        quoting,
    } = &guesses[0];
    draft.set("format", format.name());
    let is_shared = guesses.iter().all(|it| it.delimiter == *delimiter);
    match delimiter.as_deref() {
        None => draft.set("delimiter", "off"),
        Some(",") if format.has_quotes() => {}
        Some(delimiter) if is_shared => draft.set("delimiter", delimiters::spelling(delimiter)),
        Some(_) => {}
    }
    match *quoting {
        Quoting::None if format.has_quotes() => draft.set("quote", "off"),
        Quoting::Quotes(quotes) => {
            if quotes.quote != b'"' {
                draft.set("quote", char::from(quotes.quote));
            }
            if quotes.escapes_any {
                draft.set("escape_any", true);
            } else if quotes.escape != quotes.quote {
                draft.set("escape", char::from(quotes.escape));
            }
            if quotes.strays == StrayQuotes::Keep {
                draft.set("stray_quotes", "keep");
            }
        }
        _ => {}
    }
    let mut sheets = Vec::new();
    for (sample, guess) in samples.iter().zip(guesses) {
        let split: &Split = &|text, is_whole| guess.split(text, is_whole);
        sheets.extend(Sheet::read(
            table,
            format,
            draft,
            sample,
            split,
            sheets.first(),
        ));
    }
    let has_spaces = delimiter.as_deref() == Some(" ") && !draft.is_given("delimiter");
    if has_spaces && delimiters::may_split_values(sheets.iter().flat_map(|sheet| &sheet.rows)) {
        let text =
            "spaces are taken for delimiters; if each line is one value, pass delimiter 'off'";
        draft.note(text, None);
    }
    if describe_sheets(table, format, sheets, draft)? != Placement::ByName && !is_shared {
        let text = "some objects have another delimiter, but all are read as the first is";
        draft.note(text, None);
        draft.set(
            "delimiter",
            delimiters::spelling(delimiter.as_deref().unwrap_or("off")),
        );
    }
    Ok(())
}
