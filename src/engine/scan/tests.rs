//! The scheduler, over a store in memory.

use std::future::poll_fn;

use super::*;
use crate::definition::{Column, ColumnType};
use crate::files::{Files, Narrowing};
use crate::store::memory::Memory;
use crate::threads::block_on;
use crate::value::charset::Utf8Only;
use crate::value::input::Cell;

/// A scan of numbers, which has been given every object of the store.
fn scan_of(store: &Memory) -> Scan {
    let columns = vec![Column::new("n", ColumnType::Int8, "bigint")];
    let (account, table) = store.table("", &[("format", "csv"), ("chunksize", "8")], columns);
    let mut files = Files::of(&account, &table, Narrowing::default()).unwrap();
    let mut scan = Scan::new(ReadRequest {
        table: Arc::new(table),
        charsets: Arc::new(Utf8Only),
        needed: vec![true],
        conditions: Vec::new(),
        aggregation: None,
        zone: Default::default(),
        max_record_size: 1 << 20,
    })
    .unwrap();
    while let Some(object) = block_on(files.try_next()).unwrap() {
        scan.push(object);
    }
    scan
}

/// The numbers up to the end, an error, or `most` of them.
fn read(scan: &mut Scan, most: usize) -> (Vec<usize>, Option<Error>) {
    let mut numbers = Vec::new();
    while numbers.len() < most
        && let Some(event) = block_on(poll_fn(|cx| scan.poll_next(cx)))
    {
        match event {
            Ok(Event::Batch(batch)) => {
                numbers.extend(
                    (0..batch.rows.len()).map(|row| match batch.rows.cell(0, row) {
                        Cell::Datum(number) => number,
                        other => panic!("{other:?}"),
                    }),
                )
            }
            Ok(_) => {}
            Err(error) => return (numbers, Some(error)),
        }
    }
    (numbers, None)
}

fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

#[test]
fn rows_come_in_file_order_whatever_the_objects_sizes() {
    let cuts = [0, 0, 1, 200_000, 200_003, 300_000];
    let store =
        Memory::new((1..cuts.len()).map(|at| (at.to_string(), lines(cuts[at - 1]..cuts[at]))));
    let (numbers, error) = read(&mut scan_of(&store), usize::MAX);
    assert!(error.is_none() && numbers.into_iter().eq(0..300_000));
}

#[test]
fn an_error_waits_behind_the_rows_before_it() {
    let store = Memory::new([
        ("a", lines(0..100_000)),
        ("b", "\"open".to_owned()),
        ("c", lines(0..1)),
    ]);
    let (numbers, error) = read(&mut scan_of(&store), usize::MAX);
    assert_eq!(numbers.len(), 100_000);
    assert!(error.unwrap().context.as_ref().unwrap().contains("/b\""));
}

#[test]
fn a_scan_that_is_read_little_fetches_little() {
    let content = bytes::Bytes::from(lines(0..100_000));
    let store = Memory::new((0..100).map(|number| (format!("{number:02}"), content.clone())));
    let mut scan = scan_of(&store);
    assert_eq!(read(&mut scan, 1).0[0], 0);
    drop(scan);
    assert!(store.log.lock().iter().all(|key| key.as_str() < "20"));
}

#[test]
fn a_scan_goes_on_after_an_object_is_abandoned() {
    let store = Memory::new([
        ("a", "\"open".to_owned()),
        ("b", lines(0..900_000)),
        ("c", lines(7..9)),
    ]);
    let mut scan = scan_of(&store);
    assert!(read(&mut scan, usize::MAX).1.is_some());
    scan.abandon_object();
    assert_eq!(read(&mut scan, 1).0[0], 0);
    scan.abandon_object();
    assert_eq!(read(&mut scan, usize::MAX), (vec![7, 8], None));
}
