//! Errors whose hint names the cause, and the option that then works.

use bucket_e2e::*;

use crate::{encode, shape};

const COLUMNS: &str = "id int, day date, total numeric";
const ROW: &str = "1|2024-01-31|1234.5";

/// The hint holds each of the options, and with them the content gives the right row.
#[track_caller]
fn assert_cure(t: &Fixture, options: &str, content: impl AsRef<[u8]>, cure: &[&str]) {
    let error = shape(t, COLUMNS, options).error(&content);
    assert!(
        cure.iter().all(|option| error.hint.contains(option)),
        "expected {cure:?} in the hint of\n{error}"
    );
    let name = |option: &str| option.trim().split(' ').next().map(str::to_owned);
    let kept = options
        .split(", ")
        .filter(|own| cure.iter().all(|option| name(option) != name(own)));
    let cured = kept
        .chain(cure.iter().copied())
        .collect::<Vec<_>>()
        .join(", ");
    assert_eq!(shape(t, COLUMNS, &cured).read(content)[0], ROW, "{cured}");
}

#[test]
fn another_delimiter_or_format() {
    let t = Fixture::new();
    assert_cure(
        &t,
        "format 'csv'",
        "1;2024-01-31;1234.5\n",
        &["delimiter ';'"],
    );
    assert_cure(
        &t,
        "format 'csv'",
        "\"1\"\t2024-01-31\t1234.5\n",
        &["delimiter '\\t'"],
    );
    assert_cure(
        &t,
        "format 'csv'",
        "id|day|total\n1|2024-01-31|1234.5\n",
        &["delimiter '|'", "header 'true'"],
    );
    assert_cure(
        &t,
        "format 'text'",
        "1\u{1}2024-01-31\u{1}1234.5\n",
        &["delimiter '\\u0001'"],
    );
    assert_cure(
        &t,
        "format 'text'",
        "1,2024-01-31,\"1234.5\"\n",
        &["format 'csv'"],
    );
    assert_cure(
        &t,
        "format 'txt'",
        "1,2024-01-31,\"1234.5\"\n",
        &["format 'csv'"],
    );
    assert_cure(
        &t,
        "format 'csv'",
        "1,2024-01-31,1234.5,\n",
        &["trailing_delimiter 'true'"],
    );
    let record = r#"{"id":1,"day":"2024-01-31","total":1234.5}"#;
    for content in [
        record.to_owned(),
        format!("[{record}]"),
        format!("[\n{record}\n]"),
    ] {
        assert_cure(&t, "format 'csv'", &content, &["format 'json'"]);
    }
    shape(&t, COLUMNS, "format 'csv'")
        .error("1;31.01.2024;1234,5\n")
        .has("delimiter ';'");
    shape(&t, COLUMNS, "format 'json'")
        .error("id,day,total\n")
        .has("format 'csv'");
}

#[test]
fn lines_that_are_no_rows() {
    let t = Fixture::new();
    let (csv, row) = ("format 'csv'", "1,2024-01-31,1234.5\n");
    assert_cure(&t, csv, format!("ID,Day,Total\n{row}"), &["header 'true'"]);
    assert_cure(
        &t,
        csv,
        format!("Nr,Datum,Betrag\n{row}"),
        &["header 'true'"],
    );
    assert_cure(
        &t,
        csv,
        format!("Sales in January\n{row}"),
        &["skip_lines '1'"],
    );
    assert_cure(&t, csv, format!("Sales,,\n{row}"), &["skip_lines '1'"]);
    assert_cure(
        &t,
        "format 'csv', header 'true'",
        format!("Sales\n\nid,day,total\n{row}"),
        &["skip_lines '2'"],
    );
    assert_cure(
        &t,
        csv,
        format!("{row}Total,,1234.5\n"),
        &["skip_footer '1'"],
    );
    assert_cure(&t, csv, format!("{row}(1 row)\n"), &["skip_footer '1'"]);
    assert_cure(&t, csv, format!("{row},,,,\n"), &["trim 'true'"]);
    shape(&t, COLUMNS, "format 'csv', header 'true'")
        .error(format!("id,day,total\n{row}id,day,total\n"))
        .has("second header");
}

#[test]
fn other_spellings() {
    let t = Fixture::new();
    let options = "format 'csv', delimiter ';'";
    for (day, template) in [
        ("31/01/2024", "DD/MM/YYYY"),
        ("31.01.2024", "DD.MM.YYYY"),
        ("2024年1月31日", "YYYY年MM月DD日"),
        ("31/01/2024 10:30", "DD/MM/YYYY HH24:MI"),
    ] {
        assert_cure(
            &t,
            options,
            format!("1;{day};1234.5"),
            &[&format!("date_format '{template}'")],
        );
    }
    assert_cure(
        &t,
        "format 'csv', date_format 'MM/DD/YYYY'",
        "1,31/01/2024,1234.5",
        &["date_format 'DD/MM/YYYY'"],
    );
    assert_cure(
        &t,
        options,
        "1;2024-01-31;1234,5",
        &["decimal_separator ','"],
    );
    assert_cure(
        &t,
        options,
        "1;2024-01-31;1,234.5",
        &["thousands_separator ','"],
    );
    assert_cure(
        &t,
        options,
        "1;2024-01-31;1.234,5",
        &["decimal_separator ','", "thousands_separator '.'"],
    );
    for null in ["NULL", "N/A", "\\N"] {
        assert_cure(
            &t,
            options,
            format!("1;2024-01-31;1234.5\n2;{null};{null}"),
            &[&format!("null '{null}'")],
        );
    }
    assert_cure(
        &t,
        "format 'text'",
        "1\t2024-01-31\t1234.5\n2\t\t",
        &["null ''"],
    );
    assert_cure(&t, options, "1;2024-01-31;1234.5\n2; ; ", &["trim 'true'"]);
    let table = shape(&t, COLUMNS, options);
    table.error("1;\"\";1").has("force_null");
    table
        .error("1;;1,234")
        .has("If it means 1.234, set the option decimal_separator ','")
        .has("If it means 1234");
    shape(&t, "at timestamp", options)
        .error("31/01/2024 1:05 PM")
        .has("timestamp_format 'DD/MM/YYYY HH12:MI AM'");
    shape(&t, "d date", "date_format 'YYYY-MM-DD'")
        .error("01/02/2024")
        .has("'DD/MM/YYYY' or 'MM/DD/YYYY'");
}

#[test]
fn other_encodings_and_binary_files() {
    let t = Fixture::new();
    let row = "1,2024-01-31,1234.5\r\n";
    assert_cure(
        &t,
        "format 'csv'",
        encode(row, "UTF-16LE"),
        &["encoding 'UTF-16'"],
    );
    assert_cure(
        &t,
        "format 'csv', header 'by_name'",
        encode(&format!("id,day,total\r\n{row}"), "UTF-16LE"),
        &["encoding 'UTF-16'"],
    );
    assert_cure(
        &t,
        "format 'csv', compression 'none'",
        gzip(row),
        &["compression 'auto'"],
    );
    let names = shape(&t, "id int, v text", "format 'csv'");
    names
        .error(encode("1,Zoë\n", "LATIN1"))
        .is("22021")
        .has("'WIN1252'");
    names
        .error(encode("1,你好\n", "GBK"))
        .is("22021")
        .has("'GBK'");
    names.error("1,a\0b\n").has("compatible_illegal_chars");
    shape(&t, "id int, v text", "format 'csv', encoding 'GBK'")
        .error("1,好\n")
        .has("encoding 'UTF8'");
    let file =
        |name: &str| std::fs::read(workspace().join("tests/cases/files").join(name)).unwrap();
    for options in [
        "format 'csv'",
        "format 'text'",
        "format 'json'",
        "format 'csv', header 'true'",
        "format 'csv', header 'by_name'",
    ] {
        let table = shape(&t, COLUMNS, options);
        table.error(file("zones.parquet")).has("format 'parquet'");
        table.error(file("far_dates.orc")).has("format 'orc'");
        table
            .error(b"PK\x03\x04\x14\0\x06\0\x08\0\n\xff\0\n")
            .has("Excel");
        for encoding in ["UTF-32LE", "UTF-32BE"] {
            let marked = encode(&format!("\u{feff}{row}{row}"), encoding);
            table.error(marked).has("UTF-32");
        }
    }
}

#[test]
fn an_exceeded_limit_names_the_first_and_last_causes() {
    let t = Fixture::new();
    let table = shape(&t, COLUMNS, "format 'csv', reject_limit '1'");
    let error = table.error("id,day,total\n1,31/01/2024,5\n");
    error
        .has("reject limit")
        .has("date_format 'DD/MM/YYYY'")
        .has("at line 1: The line looks like a header");
}

#[test]
fn a_plain_mistake_draws_no_guess() {
    let t = Fixture::new();
    for row in [
        "x,2024-01-31,5",
        "1,2024-02-30,5",
        "1,2024-01-31,five",
        "99999999999,2024-01-31,5",
    ] {
        assert_eq!(
            shape(&t, COLUMNS, "format 'csv'").error(row).hint,
            "",
            "{row}"
        );
    }
}
