//! Fixed-width lines, by position, by width and through Greenplum's formatter.

use bucket_e2e::*;

use crate::{encode, shape};

const COLUMNS: &str =
    "id int OPTIONS (width '3'), v text OPTIONS (width '4'), w text OPTIONS (width '2')";

#[test]
fn blanks_go_unless_preserved_and_a_blank_field_is_null() {
    let t = Fixture::new();
    let content = "  1 a  b \r\n\r\n   \n2      \\N\n   NULL  ";
    let read = |options| shape(&t, COLUMNS, options).read(content);
    assert_eq!(
        read("format 'fixed'"),
        ["1| a|b", "2|NULL|\\N", "NULL|NULL|NULL"]
    );
    assert_eq!(
        read("format 'fixed', preserve_blanks 'true'")[0],
        "1| a  |b "
    );
    assert_eq!(read("format 'fixed', null '\\N'")[1], "2|NULL|NULL");
}

#[test]
fn positions_may_leave_gaps_overlap_and_come_in_any_order() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "d date OPTIONS (position '(8,8)'), n numeric OPTIONS (position '(0,6)'), year int OPTIONS (position '(12,4)'),
         line int OPTIONS (meta 'line')",
        "format 'fixed', date_format 'DDMMYYYY', decimal_separator ',', header 'true', skip_lines '1', skip_footer '1', eol '##'",
    );
    assert_eq!(
        table.read(b"Title##n d##  12,5\xff\xff31012024##1 row##"),
        ["2024-01-31|12.5|2024|3"]
    );
}

#[test]
fn a_line_of_another_length_is_a_bad_row_unless_tolerated() {
    let t = Fixture::new();
    let content = "1  abcdef   \n2  ab\n3  abcdefg\n";
    let (good, bad) =
        shape(&t, COLUMNS, "format 'fixed'").sift("rownum, column_name, rawrecord", content);
    assert_eq!(good, ["1|abcd|ef"]);
    assert_eq!(bad, ["2|v|2  ab", "3|NULL|3  abcdefg"]);
    let tolerant = shape(
        &t,
        COLUMNS,
        "format 'fixed', fill_missing_fields 'true', ignore_extra_data 'true'",
    );
    assert_eq!(
        tolerant.read(content),
        ["1|abcd|ef", "2|ab|NULL", "3|abcd|ef"]
    );
}

#[test]
fn widths_count_the_bytes_of_the_file_or_characters() {
    let t = Fixture::new();
    let read = |options: &str, content: Vec<u8>| {
        shape(&t, COLUMNS, &format!("format 'fixed'{options}")).read(content)
    };
    assert_eq!(read("", "1  好 é".into()), ["1|好|é"]);
    assert_eq!(
        read(", encoding 'GBK'", encode("1  你好億", "GBK")),
        ["1|你好|億"]
    );
    assert_eq!(
        read(", encoding 'LATIN1'", encode("1  éèà ü ", "LATIN1")),
        ["1|éèà|ü"]
    );
    assert_eq!(read("", encode("1  é😀 好 ", "UTF-16")), ["1|é😀|好"]);
    assert_eq!(
        read(", width_unit 'chars'", "1  你好😀 é ".into()),
        ["1|你好😀|é"]
    );
    assert_eq!(
        read(
            ", width_unit 'chars', encoding 'GBK'",
            encode("1  你好a 億b", "GBK")
        ),
        ["1|你好a|億b"]
    );
    assert_eq!(
        read(
            ", compatible_illegal_chars 'true'",
            b"1  a\0\xff\xe5\xa5b".into()
        ),
        ["1|a ??|?b"]
    );
}

#[test]
fn half_a_character_is_a_bad_row() {
    let t = Fixture::new();
    let table = shape(&t, COLUMNS, "format 'fixed', encoding 'GBK'");
    let content = [
        encode("1  a你好 \n", "GBK"),
        b"2  a\0  bc\n3  ok    ".to_vec(),
    ]
    .concat();
    let (good, bad) = table.sift("rownum, sqlstate, rawrecord", content);
    assert_eq!(good, ["3|ok|NULL"]);
    assert_eq!(bad, ["1|22021|1  a你好 ", "2|22021|2  a\\x00  bc"]);
}

#[test]
fn greenplums_formatter_gives_the_widths() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, region text",
        "format 'custom', formatter 'fixedwidth_in', region '5', id '2', \"null\" 'NIL', line_delim E'\\r\\n'",
    );
    assert_eq!(table.read("north1 \r\nNIL  22\r\n"), ["1|north", "22|NULL"]);
}

#[test]
fn records_with_no_line_end_are_as_wide_as_the_table() {
    let t = Fixture::new();
    let options = "format 'custom', formatter 'fixedwidth_in', id '2', v '3', line_delim ''";
    let table = shape(&t, "id int, v text", options);
    for ending in ["", "\n", "\r\n"] {
        let rows = table.read(format!("1 a\nb     22é {ending}"));
        assert_eq!(rows, ["1|a\nb", "NULL|NULL", "22|é"]);
    }
    let (good, bad) = table.sift("rownum, rawrecord", "1 abcx def3 ghi4 j");
    assert_eq!(good, ["1|abc", "3|ghi"]);
    assert_eq!(bad, ["2|x def", "4|4 j"]);

    let refused = |options| t.error(&t.table_sql("r", "a int", "r/", options));
    refused("format 'csv', eol ''").has("1 to 10 bytes");
    refused("format 'fixed', eol '', skip_footer '1'").has("empty eol");
    refused("format 'fixed', eol '', write_only 'true', file_name 'a', write_mode 'append'")
        .has("cannot append");
    t.put("r/a", "1 abc");
    t.error(r#"SELECT bucket_fdw.describe('lake', 's3://$BUCKET/r/', 'r', '{"format": "fixed", "eol": ""}')"#)
        .has("empty eol");
}

#[test]
fn records_with_no_line_end_read_back_across_blocks() {
    let t = Fixture::new();
    t.run(
        r"CREATE TABLE source AS SELECT id, (ARRAY['é😀', E'a\n你', '😀😀'])[id % 3 + 1] AS v
          FROM generate_series(1, 50000) id",
    );
    let columns = "id int OPTIONS (width '5'), v text OPTIONS (width '8')";
    let layouts = [
        "header 'true'",
        "width_unit 'chars', encoding 'GB18030'",
        "encoding 'UTF-16', header 'true'",
    ];
    for (n, layout) in layouts.into_iter().enumerate() {
        let (prefix, options) = (format!("{n}/"), format!("format 'fixed', eol '', {layout}"));
        t.table(
            "w",
            columns,
            &prefix,
            &format!("{options}, write_only 'true'"),
        );
        t.table("r", columns, &prefix, &options);
        t.run("INSERT INTO w TABLE source");
        let matches = "SELECT count(*), count(source) FROM r LEFT JOIN source USING (id, v)";
        assert_eq!(t.value(matches), "50000|50000", "{layout}");
        t.run("DROP FOREIGN TABLE w, r");
    }
    assert!(
        t.get_text(&t.keys("0/")[0])
            .starts_with("id   v       1    a\n你   2    😀😀3    ")
    );
}
