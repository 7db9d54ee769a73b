//! Works out a table for a sheet, from its rows as lines of CSV.

use std::collections::VecDeque;

use super::book::{self, Book};
use super::row::{END, Row};
use super::{XLSX, lines};
use crate::definition::{Codec, TableDefinition, parse_bool};
use crate::format::Sampler;
use crate::format::delimited::{CSV, Guess, Quotes, Quoting};
use crate::format::draft::Draft;
use crate::format::sheet::{Sheet, Split, describe_sheets};
use crate::format::text::sample::{HEAD_BYTES, Rest, Sample, from_first_filled};
use crate::store::source::{Access, Source};
use crate::{Result, pool};

/// How much is passed over to reach the footer.
const MAX_PASSED_BYTES: usize = 16 << 20;
const TAIL_ROWS: usize = 100;

struct Sampled {
    sample: Sample,
    /// `None` if no sheet holds data.
    sheet: Option<Chosen>,
    first_column: usize,
    /// Its last columns start only below the rows from which a scan takes its width.
    widens: bool,
}

struct Chosen {
    index: usize,
    name: String,
    /// The sheets that hold data, if there are several.
    rivals: Option<String>,
}

pub async fn describe(sampler: &Sampler, mut draft: Draft) -> Result<Draft> {
    let mut table = TableDefinition::clone(&sampler.table);
    table.format = &XLSX.format;
    table.text.has_cells = true;
    let (codec, wanted, first_column) = (
        table.codec,
        table.text.sheet.clone(),
        table.text.first_column,
    );
    let read = move |source: Source| {
        let url = source.object().url.clone();
        sample(
            url,
            &*book::open(source, codec)?,
            wanted.as_deref(),
            first_column,
        )
    };
    let sampled = sampler.read_each(Access::Tail, read).await?;
    name_sheet(&sampled, &mut draft);
    if let Some(wider) = sampled.iter().find(|it| it.widens) {
        draft.fill_missing_columns(
            &table,
            format!("\"{}\" has them only far down.", wider.sample.url),
        );
    }
    let mut starts = sampled
        .iter()
        .filter(|it| it.sheet.is_some())
        .map(|it| it.first_column);
    let margin = starts
        .next()
        .filter(|first| *first > 0 && starts.all(|other| other == *first));
    let samples = from_first_filled(sampled.into_iter().map(|it| it.sample).collect())?;
    let mut draft =
        pool::run(move || describe_samples(&table, &samples, &mut draft).map(|()| draft)).await?;
    if let Some(first) = margin.filter(|_| {
        draft
            .option("header")
            .is_none_or(|it| parse_bool(it) == Some(false))
    }) {
        draft.set("first_column", lines::letters(first));
    }
    Ok(draft)
}

/// A name that changes from one object to the next, such as a date, would not do.
fn name_sheet(sampled: &[Sampled], draft: &mut Draft) {
    let chosen = Vec::from_iter(sampled.iter().filter_map(|it| it.sheet.as_ref()));
    let Some(first) = chosen.first() else { return };
    let rivals = chosen.iter().find_map(|it| it.rivals.as_ref());
    if chosen.iter().all(|it| it.name == first.name) {
        draft.set("sheet", &first.name);
    } else if rivals.is_some() {
        draft.set("sheet", first.index + 1);
    }
    if let Some(rivals) = rivals {
        let text = "several sheets hold data, and only one is read; for another, pass sheet";
        draft.note(text, Some(format!("They are {rivals}.")));
    }
}

fn sample(
    url: String,
    book: &dyn Book,
    wanted: Option<&str>,
    first_column: Option<usize>,
) -> Result<Sampled> {
    let filled = match wanted {
        Some(_) if book.tabs().is_empty() => Vec::new(),
        Some(wanted) => vec![book::find(book, wanted)?],
        None => book::sheets_with_data(book)?,
    };
    let index = (filled.iter().copied()).min_by_key(|&it| book.tabs()[it].is_hidden);
    let (mut head, mut tail, mut bytes) = (Vec::new(), VecDeque::new(), 0);
    if let Some(index) = index {
        let (mut rows, mut row) = (book.rows(index)?, Row::default());
        while bytes <= MAX_PASSED_BYTES && rows.read(&mut row)? {
            if bytes < HEAD_BYTES {
                head.push(row.clone());
            } else {
                tail.drain(..tail.len().saturating_sub(TAIL_ROWS));
                tail.push_back(row.clone());
            }
            bytes += row.bytes() + row.columns().end;
        }
    }
    let used = lines::used_columns(head.iter());
    let first_column = first_column.unwrap_or(used.start);
    let columns = first_column..used.end.max(first_column);
    let widens = lines::used_columns(head.iter().take(lines::FIRST_ROWS)).end < used.end;
    let text = |rows: &[Row], mut written: usize| {
        let mut text = Vec::new();
        for row in rows {
            text.resize(text.len() + row.number.saturating_sub(written + 1), b'\n');
            let start = text.len();
            let fields = lines::write(row, &columns, &mut text);
            // A row must be one line here.
            for byte in text[start..].iter_mut().filter(|it| b"\r\n".contains(it)) {
                *byte = if *byte == b'\n' { END } else { b' ' };
            }
            text.resize(text.len() + columns.len().saturating_sub(fields), b',');
            text.push(b'\n');
            written = row.number;
        }
        String::from_utf8_lossy(&text).replace('\0', " ")
    };
    // The padding of a row at the far right must not swell the sample.
    let max_rows = MAX_PASSED_BYTES / 8 / columns.len().max(1);
    let is_cut = bytes > MAX_PASSED_BYTES || head.len() > max_rows;
    head.truncate(max_rows);
    let rest = match tail.make_contiguous() {
        _ if is_cut => Rest::Unseen,
        [] => Rest::Nothing,
        tail => Rest::Tail(text(tail, tail[0].number)),
    };
    Ok(Sampled {
        sample: Sample {
            url,
            head: text(&head, 0),
            rest,
            codec: Codec::None,
        },
        first_column,
        widens,
        sheet: index.map(|index| Chosen {
            index,
            name: book.tabs()[index].name.clone(),
            rivals: (filled.len() > 1).then(|| book::list(book, filled.iter().copied())),
        }),
    })
}

fn describe_samples(table: &TableDefinition, samples: &[Sample], draft: &mut Draft) -> Result<()> {
    let guess = Guess {
        format: &CSV.format,
        delimiter: Some(",".to_owned()),
        quoting: Quoting::Quotes(Quotes::USUAL),
    };
    let split: &Split = &|text, _| {
        let mut records = guess.split(text, true);
        for field in records.iter_mut().flat_map(|record| &mut record.fields) {
            field.text = field.text.replace(char::from(END), "\n");
        }
        records
    };
    let mut sheets = Vec::new();
    for sample in samples {
        let first = sheets.first();
        sheets.extend(Sheet::read(
            table,
            table.format,
            draft,
            sample,
            split,
            first,
        ));
    }
    describe_sheets(table, table.format, sheets, draft).map(drop)
}
