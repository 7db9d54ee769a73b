//! What `describe()` says, what it leaves open, and `preview()`.

mod tables;

use bucket_e2e::*;

use crate::{columns, create_described};

/// The columns and rows of the table that is made for one object.
#[track_caller]
fn table_of(t: &Fixture, content: &str, options: &str) -> (String, Vec<String>) {
    t.put("one/data", content);
    println!("{}", create_described(t, "one/", options));
    (columns(t, "t"), t.lines("TABLE t"))
}

#[track_caller]
fn assert_table(t: &Fixture, content: &str, options: &str, columns: &str, rows: &[&str]) {
    let (found_columns, found_rows) = table_of(t, content, options);
    assert_eq!(
        (
            found_columns.as_str(),
            Vec::from_iter(found_rows.iter().map(String::as_str))
        ),
        (columns, rows.to_vec())
    );
}

#[test]
fn the_statement_is_tidy() {
    let t = Fixture::new();
    t.put(
        "Refunds/1.csv",
        "Order No.;Betrag;day\n1;1.234,50;31.01.2024\n",
    );
    assert_eq!(
        t.value("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/Refunds/')"),
        t.expand(
            "CREATE FOREIGN TABLE refunds (
  order_no bigint OPTIONS (name 'Order No.'),
  betrag   numeric OPTIONS (name 'Betrag'),
  day      date OPTIONS (date_format 'DD.MM.YYYY')
) SERVER lake OPTIONS (
  location 's3://$BUCKET/Refunds/',
  format 'csv',
  delimiter ';',
  header 'by_name',
  decimal_separator ',',
  thousands_separator '.',
  strict 'true'
);"
        )
    );
    assert!(t.notices().is_empty());
}

#[test]
fn types_lose_nothing() {
    let t = Fixture::new();
    let cases = [
        ("7;-9223372036854775808", "bigint"),
        ("7;9223372036854775808", "numeric"),
        ("1.5e-7;2", "numeric"),
        ("12;007", "text"),
        ("+4915112345678;+4915112345679", "text"),
        ("12E3;14E5", "text"),
        ("1.2.10;1.3.11", "text"),
        ("20240131;20240201", "bigint"),
        ("true;FALSE", "boolean"),
        ("f;m", "text"),
        ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11;", "uuid"),
        ("9:30;23:59:59.5", "time without time zone"),
        ("2024-01-31;2024-01-31T10:00", "timestamp without time zone"),
        (
            "2024-01-31T10:00:00Z;2024-01-31 10:00:00.123+05:30",
            "timestamp with time zone",
        ),
        ("2024-01-31T10:00:00Z;2024-01-31 10:00:00", "text"),
        (
            "1/31/2024 9:05 PM;2/1/2024 10:00 AM",
            "timestamp without time zone",
        ),
        ("2024-01-31;2024-02-30", "text"),
        ("$5.00;$6.00", "text"),
        (";", "text"),
    ];
    for (values, expected) in cases {
        let rows = String::from_iter(values.split(';').map(|value| format!("1,{value}\n")));
        let (columns, rows) = table_of(&t, &format!("n,v\n{rows}"), "{}");
        assert_eq!(
            (columns, rows.len()),
            (format!("n bigint, v {expected}"), 2),
            "{values}"
        );
    }
}

#[test]
fn an_ambiguous_date_is_named_and_stays_text() {
    let t = Fixture::new();
    let file = "id,day\n1,01/02/2024\n2,03/04/2024\n";
    t.put("one/data", file);
    assert!(create_described(&t, "one/", "{}").contains("-- ambiguous"));
    t.notice("day or month first")
        .has("\"day\"")
        .has("date_format");
    assert_eq!(columns(&t, "t"), "id bigint, day text");
    assert_table(
        &t,
        file,
        r#"{"date_format": "MM/DD/YYYY"}"#,
        "id bigint, day date",
        &["1|2024-01-02", "2|2024-03-04"],
    );
    assert!(t.notices().is_empty());
    assert_table(
        &t,
        "a,b\n01/02/2024,13/02/2024\n",
        "{}",
        "a date, b date",
        &["2024-02-01|2024-02-13"],
    );
}

#[test]
fn an_ambiguous_number_is_named() {
    let t = Fixture::new();
    let file = "id;amount\n1;1.234\n2;12.500\n";
    assert_table(
        &t,
        file,
        "{}",
        "id bigint, amount text",
        &["1|1.234", "2|12.500"],
    );
    t.notice("ambiguous")
        .has("\"amount\"")
        .has("decimal_separator");
    assert_table(
        &t,
        file,
        r#"{"decimal_separator": ","}"#,
        "id bigint, amount bigint",
        &["1|1234", "2|12500"],
    );
    assert_table(
        &t,
        file,
        r#"{"decimal_separator": "."}"#,
        "id bigint, amount numeric",
        &["1|1.234", "2|12.500"],
    );
    assert_table(
        &t,
        "id,amount\n1,1.234\n",
        "{}",
        "id bigint, amount numeric",
        &["1|1.234"],
    );
    t.notice("ambiguous");
    assert_table(
        &t,
        "id,amount\n1,\"1,234\"\n",
        "{}",
        "id bigint, amount text",
        &["1|1,234"],
    );
    t.notice("ambiguous");
}

#[test]
fn no_row_is_taken_for_a_header_or_a_footer() {
    let t = Fixture::new();
    assert_table(
        &t,
        "1,a\n2,b\n",
        "{}",
        "column_1 bigint, column_2 text",
        &["1|a", "2|b"],
    );
    assert_table(
        &t,
        "1|a|\n2|b|\n",
        "{}",
        "column_1 bigint, column_2 text",
        &["1|a", "2|b"],
    );
    assert_table(
        &t,
        "1,5;2,5\n3,5;4,5\n",
        "{}",
        "column_1 numeric, column_2 numeric",
        &["1.5|2.5", "3.5|4.5"],
    );
    assert_table(
        &t,
        "1,a\nx,b\n3,c\n4,d\n",
        "{}",
        "column_1 text, column_2 text",
        &["1|a", "x|b", "3|c", "4|d"],
    );
    assert_table(
        &t,
        "firm,land,n\nShell,NL,1\nTotal,FR,2\n",
        "{}",
        "firm text, land text, n bigint",
        &["Shell|NL|1", "Total|FR|2"],
    );
    assert_table(
        &t,
        "ann,red\nbob,blue\n",
        "{}",
        "ann text, red text",
        &["bob|blue"],
    );
    t.notice("taken for a header");
    assert_table(
        &t,
        "ann,red\nbob,blue\n",
        r#"{"header": false}"#,
        "column_1 text, column_2 text",
        &["ann|red", "bob|blue"],
    );
}

#[test]
fn t_and_f_are_names_except_above_booleans() {
    let t = Fixture::new();
    assert_table(
        &t,
        "t,f\n1,2\n3,4\n",
        "{}",
        "t bigint, f bigint",
        &["1|2", "3|4"],
    );
    let columns = "column_1 text, column_2 boolean";
    assert_table(&t, "a,t\nb,f\nc,f\n", "{}", columns, &["a|t", "b|f", "c|f"]);
}

#[test]
fn narrow_and_odd_files() {
    let t = Fixture::new();
    assert_table(
        &t,
        "amount\n1,5\n22,25\n",
        "{}",
        "amount numeric",
        &["1.5", "22.25"],
    );
    assert_table(&t, "7\n8\n", "{}", "column_1 bigint", &["7", "8"]);
    assert_table(&t, "a,b\n", "{}", "a text, b text", &[]);
    assert_table(
        &t,
        "land,2023,2024\nNO,1,2\nSE,3,4\n",
        "{}",
        "land text, column_2023 bigint, column_2024 bigint",
        &["NO|1|2", "SE|3|4"],
    );
    assert_table(
        &t,
        ",v\n0,a\n1,b\n",
        "{}",
        "column_1 bigint, v text",
        &["0|a", "1|b"],
    );
    assert_table(
        &t,
        "n,v\n1,\"a;b\nc;d\"\n2,\"\"\"\"\n",
        "{}",
        "n bigint, v text",
        &["1|a;b\nc;d", "2|\""],
    );
    assert_table(
        &t,
        "n,v\n1,\"say \\\"hi\\\", x\"\n",
        "{}",
        "n bigint, v text",
        &["1|say \"hi\", x"],
    );
    assert_table(
        &t,
        "n\tv\n1\t\"open\n2\tb\n3\tc\n",
        "{}",
        "n bigint, v text",
        &["1|\"open", "2|b", "3|c"],
    );
}

#[test]
fn a_footer_is_dropped_only_if_every_object_has_it() {
    let t = Fixture::new();
    let rows = "1,a long enough text to fill the sample\n".repeat(30_000);
    t.put("in/a.csv", format!("n,v\n{rows}Total,30000\n"));
    t.put("in/b.csv.gz", gzip("n,v\n2,b\nTotal,2\n"));
    create_described(&t, "in/", "{}");
    t.notice("skip_footer");
    assert_eq!(t.value("SELECT sum(n) FROM t"), "30002");
    t.put("in/c.csv", "n,v\n3,c\n");
    assert!(!create_described(&t, "in/", "{}").contains("skip_footer"));
    t.notice("only some objects");
}

#[test]
fn the_sample_is_bounded() {
    let t = Fixture::embedded();
    t.put("in/big.csv", "1234567,abcdefg\n".repeat(1 << 20));
    for number in 0..20 {
        t.put(&format!("in/small{number}.csv"), "1,a\n");
    }
    create_described(&t, "in/", "{}");
    let ranges = t
        .s3()
        .requests()
        .into_iter()
        .filter_map(|request| request.range());
    let sizes = Vec::from_iter(ranges.map(|range| range.end - range.start));
    assert!(
        sizes.len() < 15 && sizes.iter().sum::<u64>() < 8 << 20,
        "{sizes:?}"
    );
}

#[test]
fn text_from_the_file_never_becomes_sql() {
    let t = Fixture::new();
    let long = "é".repeat(40);
    t.put("one/data", format!(
        "\"x int); DROP TABLE kept; --\",\"it's\\\nhere\",select,xmin,{long}1,{long}2,名前,%,a b,a-b\n1,01/02/2024,3,4,5,6,7,8,9,10\n"
    ));
    t.run("CREATE TABLE kept (); SET standard_conforming_strings = off");
    create_described(&t, "one/", "{}");
    assert_eq!(
        t.value("SELECT * FROM t LEFT JOIN kept ON true"),
        "1|01/02/2024|3|4|5|6|7|8|9|10"
    );
    assert_eq!(
        columns(&t, "t").replace(" bigint", ""),
        format!(
            "x_int_drop_table_kept, it_s_here text, select, xmin_, {}, {}_2, 名前, percent, a_b, a_b_2",
            &long[..62],
            &long[..60]
        )
    );
    assert_table(
        &t,
        "a,A,a\n1,2,3\n",
        "{}",
        "a bigint, a_2 bigint, a_3 bigint",
        &["1|2|3"],
    );
    for (name, quoted) in [
        ("public.Feed", "public.feed"),
        ("my feed; --", "\"my feed; --\""),
    ] {
        let statement = t.value(&format!(
            "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/one/', '{name}')"
        ));
        assert!(statement.starts_with(&format!("CREATE FOREIGN TABLE {quoted} (")));
    }
}

#[test]
fn the_callers_options_win_and_are_kept() {
    let t = Fixture::new();
    let options = r#"{"DELIMITER": "~", "skip_lines": 1, "null": "?", "reject_limit": 5}"#;
    assert_table(
        &t,
        "x~1\na~b,c\n1~2,3\n?~4,5\n",
        options,
        "a bigint, b_c numeric",
        &["1|2.3", "NULL|4.5"],
    );
    let statement = create_described(&t, "one/", options);
    assert!(
        statement.contains("reject_limit '5'")
            && statement.to_lowercase().matches("delimiter").count() == 1
    );

    let describe = |options: &str| {
        format!("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/one/', options => '{options}')")
    };
    t.error(&describe(r#"{"delimeter": ";"}"#)).has("delimiter");
    t.error(&describe("[1]")).is("22023");
    t.error(&describe(r#"{"location": "s3://other/"}"#))
        .is("22023");
    t.error(&describe(r#"{"write_only": true}"#)).is("22023");
    let with_keys = t.value(&describe(
        r#"{"access_key": "$ACCESS_KEY", "secretKey": "$SECRET_KEY"}"#,
    ));
    assert!(
        with_keys.contains("access_key '********'")
            && !with_keys.contains(SECRET_KEY)
            && !with_keys.contains(ACCESS_KEY)
    );
}

#[test]
fn what_is_no_table_is_refused_with_its_cause() {
    let t = Fixture::new();
    let describe = "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/one/')";
    t.error(describe).has("one/");
    for (content, cause) in [
        (&b""[..], "empty"),
        (b"\n\n", "empty"),
        (b"PK\x03\x04\0\0", "Excel"),
        (b"n,v\n1,K\xf6ln\n", "encoding"),
        (&b"1,".repeat(2000), "1600"),
    ] {
        t.put("one/data", content);
        t.error(describe).has(cause);
    }
    t.put("one/data", b"n,v\n1,K\xf6ln\n");
    create_described(&t, "one/", r#"{"encoding": "WIN1252"}"#);
    assert_eq!(t.value("TABLE t"), "1|Köln");
}

#[test]
fn preview_gives_typed_rows_and_creates_nothing() {
    let t = Fixture::new();
    let rows =
        String::from_iter((1..=30).map(|day| format!("{day};007;{day},50;{day}.01.2024;\n")));
    t.put("in/a.csv", format!("R;Code;Total;Day;Note\n{rows}"));
    let count = "SELECT count(*) FROM pg_class";
    let before = t.value(count);
    assert_eq!(
        t.lines("SELECT * FROM bucket_fdw.preview('lake', 's3://$BUCKET/in/', n => 1)"),
        [r#"{"r": 1, "day": "2024-01-01", "code": "007", "note": null, "total": 1.50}"#]
    );
    assert_eq!(
        t.lines("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/in/')")
            .len(),
        20
    );
    assert_eq!(
        t.lines("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/in/', n => 99)")
            .len(),
        30
    );
    t.error("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/in/', n => -1)")
        .is("22023");
    assert_eq!(t.value(count), before);
}
