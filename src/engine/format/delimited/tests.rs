//! However the bytes arrive and whichever splitter sees them, the records are the same.

use std::sync::Arc;

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::read::open;
use super::*;
use crate::definition::{Column, ColumnType, Header, StrayQuotes};
use crate::format::read::Yield;
use crate::format::text::{LineEnds, Window};
use crate::format::{ReadPlan, ReadRequest};
use crate::value::charset::Utf8Only;
use crate::value::input::Cell;

/// A table of two columns whose cells stay text.
fn plan(
    format: &'static Format,
    max_record_size: usize,
    change: impl Fn(&mut TextOptions),
) -> Arc<ReadPlan> {
    let columns = ["a", "b"].map(|name| Column::new(name, ColumnType::Other, "other"));
    let mut table = TableDefinition::new(format, columns.into());
    table.text.delimiter = Some(",".into());
    change(&mut table.text);
    let request = ReadRequest::of_all(Arc::new(table), Arc::new(Utf8Only), max_record_size);
    Arc::new(ReadPlan::new(request).unwrap())
}

/// Each row as `line: cells or fault`, and then any error.
fn read(plan: &Arc<ReadPlan>, content: &[u8], chunk_sizes: &[usize]) -> Vec<String> {
    let mut rest = Bytes::copy_from_slice(content);
    let mut chunks = Vec::new();
    for &size in chunk_sizes.iter().cycle() {
        chunks.push(Ok(rest.split_to(size.min(rest.len()))));
        if rest.is_empty() {
            break;
        }
    }
    let mut lines = Vec::new();
    let outcome = TextInput::from_chunks(plan, "u".into(), Box::new(chunks.into_iter()))
        .and_then(|input| open(plan, input))
        .and_then(|mut splitter| {
            while let Some(next) = splitter.advance()? {
                let Yield::Part(mut part) = next else {
                    continue;
                };
                while let Some(batch) = part.next_batch()? {
                    lines.extend((0..batch.rows.len()).map(|row| show(&batch, row)));
                }
            }
            Ok(())
        });
    lines.extend(
        outcome
            .err()
            .map(|error| format!("{error} ({:?})", error.context)),
    );
    lines
}

fn show(batch: &crate::format::Batch, row: usize) -> String {
    let cell = |column| match batch.rows.cell(column, row) {
        Cell::Deferred(text) => text.to_str().unwrap().to_owned(),
        Cell::Bad(error) => error.to_string(),
        other => format!("{other:?}"),
    };
    let content = match batch.rows.fault(row) {
        Some(fault) => format!("{} in {:?}", fault.error, batch.origin.record(row)),
        None => format!("{}|{}", cell(0), cell(1)),
    };
    format!("{}: {content}", batch.origin.line(row))
}

/// Mostly regular text, so that the vectorised splitter gets far, with every kind of trouble in it.
fn content() -> impl Strategy<Value = Vec<u8>> {
    let regular: &[&[u8]] = &[
        b"abc,",
        b",",
        b"12345678901234,",
        b"x\n",
        b"\r\n",
        b"\r",
        b",\"q,\n\",",
        b",\"a\"\"b\"\n",
        b"\xC3\xA9",
    ];
    let trouble: &[&[u8]] = &[
        b"\"",
        b"\\",
        b" ",
        b"\\.",
        b"\\N",
        b"\0",
        b"\xC3",
        b"#",
        b"#~",
        b",,",
        b"\xEF\xBB\xBF",
    ];
    let piece = prop_oneof![6 => select(regular), 1 => select(trouble)];
    vec(piece, 0..120).prop_map(|pieces| pieces.concat())
}

fn any_plan() -> impl Strategy<
    Value = (
        &'static Format,
        &'static str,
        Option<&'static str>,
        [bool; 4],
        u64,
    ),
> {
    (
        select(vec![&CSV.format, &TEXT.format]),
        select(&[",", ",,", "#"][..]),
        select(&[None, None, Some("\n"), Some("\r\n"), Some("#~")][..]),
        any::<[bool; 4]>(),
        0..3_u64,
    )
}

fn strays() -> impl Strategy<Value = StrayQuotes> {
    select(&[StrayQuotes::Reject, StrayQuotes::Drop, StrayQuotes::Keep][..])
}

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1500,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_chunking_gives_the_same_rows(content in content(), sizes in vec(1..90_usize, 1..6), (format, delimiter, eol, flags, skipped) in any_plan(), strays in strays(), escape_any: bool) {
        let plan = plan(format, 1 << 20, |options| {
            options.delimiter = Some(delimiter.into());
            options.eol = eol.map(Into::into);
            options.header = if flags[0] { Header::Present } else { Header::None };
            options.escape = options.escape.map(|usual| if flags[1] { b'\\' } else { usual });
            (options.stray_quotes, options.escape_any) = (strays, escape_any && flags[1]);
            (options.trim, options.compatible_illegal_chars) = (flags[2], flags[3]);
            (options.skip_lines, options.skip_footer) = (skipped / 2, skipped);
        });
        prop_assert_eq!(read(&plan, &content, &sizes), read(&plan, &content, &[usize::MAX]));
    }

    #[test]
    fn vectors_find_what_the_scalar_splitter_finds(content in content(), at_end: bool, eol in select(&[None, None, Some(b'\n'), Some(b'\r')][..]), kind in 0..5_usize, strays in strays()) {
        let quotes = Quotes { quote: b'"', escape: b'\\', escapes_any: false, strays };
        let quoting = [
            Quoting::Quotes(Quotes { escape: b'"', ..quotes }),
            Quoting::Quotes(quotes),
            Quoting::Quotes(Quotes { escapes_any: true, ..quotes }),
            Quoting::Escapes(b'\\'),
            Quoting::None,
        ][kind];
        let dialect = Dialect::new(b",".into(), eol.map_or(LineEnds::Any, |eol| LineEnds::Exactly(vec![eol])), quoting);
        let split = |vectors: Option<Vectors>| {
            let mut index = Index::default();
            let stop = index.extend(&dialect, vectors.as_ref(), Window { bytes: &content, at_end, line: 1 });
            (index, stop)
        };
        let mut vectors = Vectors::of(&dialect).unwrap();
        prop_assert_eq!(split(Some(vectors)), split(None));
        vectors.portable = true;
        prop_assert_eq!(split(Some(vectors)), split(None));
    }

    #[test]
    fn csv_core_reads_regular_csv_the_same(rows in vec(["[ab ,\"\r\né]{1,40}", "[0-9]{1,9}"], 0..20), eol in select(&["\n", "\r\n", "\r"][..])) {
        let line = |[text, number]: &[String; 2]| format!("\"{}\",{number}{eol}", text.replace('"', "\"\""));
        let content: String = rows.iter().map(line).collect();
        let (mut reader, mut rest, mut expected) = (csv_core::Reader::new(), content.as_bytes(), Vec::new());
        let (mut output, mut ends) = ([0; 200], [0; 4]);
        while let (csv_core::ReadRecordResult::Record, taken, len, 2) = reader.read_record(rest, &mut output, &mut ends) {
            let (text, number) = str::from_utf8(&output[..len]).unwrap().split_at(ends[0]);
            expected.push(format!("{text}|{number}"));
            rest = &rest[taken..];
        }
        let found = read(&plan(&CSV.format, 1 << 20, |_| {}), content.as_bytes(), &[usize::MAX]);
        let found: Vec<_> = found.iter().map(|row| row.split_once(": ").unwrap().1).collect();
        prop_assert_eq!(found.len(), rows.len());
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn a_long_record_is_read_up_to_the_limit() {
    let long = "x".repeat(3 << 20);
    let content = format!("1,a\n2,\"{long}\n\"\n3,c\n");
    let rows = read(
        &plan(&CSV.format, 4 << 20, |_| {}),
        content.as_bytes(),
        &[700_000],
    );
    assert_eq!(
        rows,
        [
            "1: 1|a".to_owned(),
            format!("2: 2|{long}\n"),
            "4: 3|c".to_owned()
        ]
    );

    let rows = read(
        &plan(&CSV.format, 1 << 20, |_| {}),
        content.as_bytes(),
        &[700_000],
    );
    let refusal =
        r#"record is longer than the limit of 1048576 bytes (Some("object \"u\", line 2"))"#;
    assert_eq!(rows, ["1: 1|a", refusal]);
}

#[test]
fn a_record_of_separators_has_a_small_index() {
    let dialect = Dialect::new(b",".into(), LineEnds::Any, Quoting::None);
    let mut index = Index::default();
    let window = Window {
        bytes: &[b','; 1 << 20],
        at_end: true,
        line: 1,
    };
    index.extend(&dialect, Vectors::of(&dialect).as_ref(), window);
    assert_eq!((index.len, index.ends.len()), (1 << 20, index::MAX_FIELDS));
}

#[test]
fn utf16_may_be_cut_anywhere_and_half_a_pair_is_one_bad_row() {
    let units = "\u{FEFF}1,😀\r\n2,"
        .encode_utf16()
        .chain([0xD83D])
        .chain("\n3,é".encode_utf16());
    let content: Vec<u8> = units.flat_map(u16::to_be_bytes).collect();
    for size in 1..8 {
        let rows = read(&plan(&CSV.format, 1 << 20, |_| {}), &content, &[size]);
        assert_eq!([&rows[0], &rows[2]], ["1: 1|😀", "3: 3|é"]);
        assert!(rows[1].starts_with("2: invalid byte sequence"), "{rows:?}");
    }
}
