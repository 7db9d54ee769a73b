//! From a location in a store in memory to a table's definition.

use std::future::poll_fn;

use super::*;
use crate::codec::Compressor;
use crate::definition::{Column, ColumnType, Container};
use crate::files::Narrowing;
use crate::format::ReadRequest;
use crate::format::write::{WritePlan, writer};
use crate::scan::{Event, Scan};
use crate::store::Store;
use crate::store::memory::Memory;
use crate::threads::block_on;
use crate::value::charset::Utf8Only;

const ORDERS: &str = "id,name\n1,Ada\n2,Bob\n";

fn try_describe(store: &Memory, prefix: &str, given: &[(&str, &str)]) -> Result<Draft> {
    let (account, _) = store.table(prefix, &[], Vec::new());
    let location = store.url(prefix);
    let given = [("location", &*location)]
        .into_iter()
        .chain(given.iter().copied());
    let given = Options::from_iter(given.map(|(name, value)| (name.into(), value.into())));
    let options = provisional_options(&given, &FixedClock(0))?;
    let table = TableDefinition::parse(format::all(), &options, Vec::new(), &FixedClock(0))?;
    block_on(describe(&account, &table, given, None, Arc::new(Utf8Only)))
}

/// The draft, once a scan of its table has given `rows` rows and no bad one.
#[track_caller]
fn described(store: &Memory, prefix: &str, given: &[(&str, &str)], rows: usize) -> Draft {
    let draft = try_describe(store, prefix, given).unwrap();
    let column = |it: &DraftColumn| {
        let ty = match &*it.sql_type {
            "bigint" => ColumnType::Int8,
            "text" => ColumnType::Text,
            "bytea" => ColumnType::Bytea,
            _ => ColumnType::Other,
        };
        (Column::new(&it.name, ty, &it.sql_type), it.options.clone())
    };
    let columns = draft.columns.iter().map(column).collect();
    let table = TableDefinition::parse(format::all(), &draft.options, columns, &FixedClock(0));
    assert_eq!(count_rows(store, table.unwrap()), rows);
    draft
}

fn count_rows(store: &Memory, table: TableDefinition) -> usize {
    let (account, _) = store.table("", &[], Vec::new());
    let mut files = format::files(&account, &table, Narrowing::default()).unwrap();
    let mut scan = Scan::new(ReadRequest::of_all(
        Arc::new(table),
        Arc::new(Utf8Only),
        1 << 20,
    ))
    .unwrap();
    while let Some(object) = block_on(files.try_next()).unwrap() {
        scan.push(object);
    }
    let mut rows = 0;
    while let Some(event) = block_on(poll_fn(|cx| scan.poll_next(cx))) {
        if let Event::Batch(batch) = event.unwrap() {
            assert!((0..batch.rows.len()).all(|row| batch.rows.fault(row).is_none()));
            rows += batch.rows.len();
        }
    }
    rows
}

/// Three rows as an export writes them. Each column is named as its type is.
fn exported(format: &Format, types: &[ColumnType]) -> Vec<u8> {
    let column = |ty: &ColumnType| Column::new(&format!("{ty:?}").to_lowercase(), ty.clone(), "");
    let options = [("format", format.name()), ("write_only", "true")];
    let nowhere = Memory::new::<&str, &str>([]);
    let (_, table) = nowhere.table("", &options, types.iter().map(column).collect());
    let plan = WritePlan {
        table: Arc::new(table),
        charsets: Arc::new(Utf8Only),
        piece_bytes: 1 << 20,
        max_record_bytes: 1 << 20,
    };
    let mut rows = plan.empty_rows();
    for (number, name) in (1..).zip(["Ada", "Bob", "Cy"]) {
        for ty in types {
            match ty {
                ColumnType::Text => rows.push_bytes(name.as_bytes()),
                _ => rows.push_word(number),
            }
        }
    }
    let (writer, mut bytes) = (writer(&plan).unwrap(), Vec::new());
    let mut object = writer.begin(&mut bytes).unwrap();
    for piece in writer.encode(&rows).unwrap() {
        object.append(piece, &mut bytes).unwrap();
    }
    object.finish(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_folder_becomes_a_statement() {
    let store = Memory::new([
        ("in/year=2024/a.csv", ORDERS),
        ("in/year=2025/b.csv", ORDERS),
    ]);
    let quoting = SqlQuoting {
        identifier: str::to_owned,
        literal: |text| format!("'{text}'"),
    };
    let statement = described(&store, "in", &[], 4).statement("t", "lake", &quoting);
    let expected = format!(
        "CREATE FOREIGN TABLE t (
  id   bigint,
  name text,
  year bigint OPTIONS (partition 'true')
) SERVER lake OPTIONS (
  location '{}',
  format 'csv',
  header 'by_name',
  strict 'true'
);",
        store.url("in/")
    );
    assert_eq!(statement.unwrap(), expected);
}

#[test]
fn every_format_is_recognised_in_its_own_export() {
    let has_columns =
        |format: &&&Format| format.container != Container::Value && !format.has_positions();
    for format in format::all()
        .iter()
        .filter(|it| it.lists("write_only"))
        .filter(has_columns)
    {
        let content = exported(format, &[ColumnType::Int8, ColumnType::Text]);
        let draft = described(&Memory::new([("in/000000_0", content)]), "in/", &[], 3);
        let types = Vec::from_iter(draft.columns.iter().map(|it| &it.sql_type));
        assert_eq!(types, ["bigint", "text"], "{format:?}");
        // Without an escape in it, TEXT is CSV with tabs.
        let expected = Some(format.name()).filter(|&name| name != "text");
        assert_eq!(draft.option("format"), expected.or(Some("csv")));
    }
}

#[test]
fn a_header_may_start_with_a_formats_letters() {
    for name in ["ORC", "PAR1", "SEQ"] {
        let store = Memory::new([("a", format!("{name}\u{1}name\n1\u{1}Ada\n2\u{1}Bob\n"))]);
        assert_eq!(described(&store, "", &[], 2).option("format"), Some("csv"));
    }
}

#[test]
fn the_callers_options_can_settle_the_format() {
    let store = Memory::new([("a", "id  name\n1   Ada\n22  Bob\n")]);
    for (given, format, rows) in [
        (&[][..], "fixed", 2),
        (&[("preserve_blanks", "true")], "fixed", 2),
        (
            &[
                ("noescaping", "true"),
                ("delimiter", "off"),
                ("header", "false"),
            ],
            "text",
            3,
        ),
        (&[("format", "binary")], "binary", 1),
    ] {
        assert_eq!(
            described(&store, "", given, rows).option("format"),
            Some(format)
        );
    }
}

#[test]
fn one_object_is_named_exactly() {
    let store = Memory::new([("a.csv", ORDERS), ("a.csv.bak", "other\n")]);
    let expected = "id bigint, name text; exact=true header=by_name strict=true";
    assert_draft(
        &described(&store, "a.csv", &[], 2),
        expected,
        &["start of other names"],
    );
}

#[test]
fn files_of_another_kind_are_left_out() {
    let store = Memory::new([
        ("README.md", "# Orders\n"),
        ("a.csv", ORDERS),
        ("a.csv.md5", "0f\n"),
        ("b.tsv", ORDERS),
        ("c.json", "{\"n\": 1}\n"),
    ]);
    let expected =
        "id bigint, name text; file_filter=^*.json,^*.md,^*.md5 header=by_name strict=true";
    assert_draft(&described(&store, "", &[], 4), expected, &["another kind"]);
    let expected = "n bigint; format=json file_filter=^*.csv,^*.md,^*.md5,^*.tsv strict=true";
    assert_draft(
        &described(&store, "", &[("format", "json")], 1),
        expected,
        &["another kind"],
    );
}

#[test]
fn compressed_and_plain_objects_make_one_table() {
    let (gzip, mut packed) = (Compressor::new(Codec::Gzip, None).unwrap(), Vec::new());
    gzip.compress_whole(ORDERS.as_bytes(), &mut packed).unwrap();
    let store = Memory::new([
        ("a.csv", Vec::new()),
        ("b.csv", ORDERS.into()),
        ("c.csv.gz", packed),
    ]);
    let expected = "id bigint, name text; compression=auto header=by_name strict=true";
    assert_draft(&described(&store, "", &[], 4), expected, &[]);
}

#[test]
fn a_footer_is_found_beyond_the_sampled_start() {
    let rows = String::from_iter((0..60_000).map(|id| format!("{id},{}\n", "name".repeat(5))));
    let store = Memory::new([("a.csv", format!("id,name\n{rows}TOTAL,60000 rows\n"))]);
    assert_eq!(
        described(&store, "", &[], 60_000).option("skip_footer"),
        Some("1")
    );
}

#[test]
fn the_newest_schema_counts_however_many_objects_come_before_it() {
    let parquet = &format::parquet::PARQUET.format;
    let older = bytes::Bytes::from(exported(parquet, &[ColumnType::Int8]));
    let newest = exported(parquet, &[ColumnType::Int8, ColumnType::Text]);
    let objects = (0..1100).map(|number| (format!("{number:04}"), older.clone()));
    let store = Memory::new(objects.chain([("9999".to_owned(), newest.into())]));
    let expected = "int8 bigint, text text; format=parquet fill_missing_fields=true strict=true";
    assert_draft(
        &try_describe(&store, "", &[]).unwrap(),
        expected,
        &["other columns"],
    );
    assert!(store.log.lock().len() < 20);
}

#[test]
fn what_holds_no_table_is_refused() {
    for (content, given, expected) in [
        ("", &[][..], "holds no data"),
        ("\n \n", &[], "holds no data"),
        ("PK\x03\x04", &[], "ZIP archive"),
        (ORDERS, &[("format", "parquet")], "not a Parquet file"),
        (ORDERS, &[("write_only", "true")], "write_only"),
    ] {
        let error = try_describe(&Memory::new([("a", content)]), "", given)
            .err()
            .unwrap();
        assert!(format!("{:?}", *error).contains(expected), "{:?}", *error);
    }
}

#[test]
fn each_visible_folder_is_a_table() {
    let store = Memory::new(
        ["in/Order Lines/a", "in/_tmp/a", "in/b*/c/a", "in/a"].map(|key| (key, ORDERS)),
    );
    let (account, table) = store.table("in", &[], Vec::new());
    let found = block_on(folders(&account, &table, &store.url("in"))).unwrap();
    let found = Vec::from_iter(
        found
            .iter()
            .map(|it| (&*it.table_name, it.option.1.clone())),
    );
    assert_eq!(
        found,
        [
            ("order_lines", store.url("in/Order Lines/")),
            ("b", store.url("in/b\\*/"))
        ]
    );
}
