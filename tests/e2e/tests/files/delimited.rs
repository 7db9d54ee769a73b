//! The options of CSV and TEXT, one by one.

use bucket_e2e::*;

use crate::shape;

const COLUMNS: &str = "id int, v text";

#[test]
fn a_header_is_skipped_or_matched() {
    let t = Fixture::new();
    let skipped = shape(&t, "a text, b text", "format 'csv', header 'true'");
    assert_eq!(skipped.read("x,y\n1,2\n"), ["1|2"]);
    assert_eq!(skipped.read("a,b"), [""; 0]);
    assert_eq!(t.notices(), []);

    let matched = shape(
        &t,
        "id int, v text OPTIONS (name 'The Value')",
        "format 'csv', header 'match'",
    );
    assert_eq!(matched.read("ID,\"the value\"\n1,a\n"), ["1|a"]);
    matched
        .failure("id,v\n1,a\n")
        .is("22P04")
        .has("field 2")
        .has("The Value");
    matched
        .failure("id\n1,a\n")
        .is("22P04")
        .has("got 1, expected 2");
}

#[test]
fn lines_are_dropped_at_both_ends_of_each_object() {
    let t = Fixture::new();
    t.put("in/a", "\"title\n\nid,v\n1,\"a\nb\"\ntotal\n\"end\n\n\n");
    t.put("in/b", "title\r\n\r\nid,v\r\n2,c\r\ntotal\r\nend");
    t.put("in/c", "title\n");
    let options = "format 'csv', skip_lines '2', header 'true', skip_footer '2'";
    t.table(
        "t",
        "id int, v text, line int OPTIONS (meta 'line')",
        "in/",
        options,
    );
    assert_eq!(t.lines("TABLE t"), ["1|a\nb|4", "2|c|4"]);
}

#[test]
fn quoting_can_be_changed_or_turned_off() {
    let t = Fixture::new();
    assert_eq!(
        shape(&t, COLUMNS, "format 'csv', quote 'off'").read("1,\"a\n2,\"b\"\n"),
        ["1|\"a", "2|\"b\""]
    );
    assert_eq!(
        shape(&t, COLUMNS, "format 'csv', quote '''', escape '\\'").read("1,'a,\\'\"'\n"),
        ["1|a,'\""]
    );
    shape(&t, COLUMNS, "format 'csv'")
        .failure("1,a\n2,\"b\n3,c\n")
        .has("line 2")
        .has("quote 'off'");
}

#[test]
fn forced_nulls_equal_those_of_copy() {
    let t = Fixture::new();
    let content = ",,,\n\"\",\"\",\"\",\"\"\n";
    let columns = "a text, b text, c text, d text";
    let expected = t
        .copy_rows(
            columns,
            "FORMAT csv, FORCE_NOT_NULL (b, d), FORCE_NULL (c, d)",
            content,
        )
        .unwrap();
    let expected: Vec<String> = expected.iter().map(|row| row.join("|")).collect();
    assert_eq!(
        shape(
            &t,
            columns,
            "format 'csv', force_not_null 'b,d', force_null 'c, d'"
        )
        .read(content),
        expected
    );
    let by_column =
        "a text, b text OPTIONS (force_not_null 'true'), c text OPTIONS (force_null 'true'),
                     d text OPTIONS (force_not_null 'true', force_null 'true')";
    assert_eq!(shape(&t, by_column, "format 'csv'").read(content), expected);
}

#[test]
fn separators_may_be_long_or_in_any_script() {
    let t = Fixture::new();
    for (options, content) in [
        (
            "format 'csv', delimiter '||', eol '|#\n'",
            "1||\"a||b\"|#\n2||c|d\n|#\n",
        ),
        ("format 'csv', delimiter '，', eol '¶'", "1，a||b¶2，c|d\n"),
        (
            "format 'text', delimiter '0x08', eol 'CRLF'",
            "1\x08a||b\r\n2\x08c|d\n\r\n",
        ),
    ] {
        assert_eq!(
            shape(&t, COLUMNS, options).read(content),
            ["1|a||b", "2|c|d\n"],
            "{options}"
        );
    }
    assert_eq!(
        shape(&t, "v text", "delimiter 'off', escape 'off'").read("a\tb\\\n\n"),
        ["a\tb\\", ""]
    );
}

#[test]
fn trim_leaves_quoted_spaces() {
    let t = Fixture::new();
    let table = shape(&t, COLUMNS, "format 'csv', trim 'true'");
    assert_eq!(
        table.read(" 1 , a b \n , \n2, \" c \" \n3,  \n"),
        ["1|a b", "2| c ", "3|NULL"]
    );
}

#[test]
fn a_record_over_the_limit_fails_in_every_format() {
    let t = Fixture::new();
    t.run("SET bucket_fdw.max_record_size = '64kB'");
    for (columns, options, template) in [
        ("v text", "format 'csv'", "a\n\"@\"\n"),
        ("v text", "format 'text'", "a\n@\n"),
        (
            "v text OPTIONS (width '1')",
            "format 'fixed', ignore_extra_data 'true'",
            "a\n@\n",
        ),
        ("v text", "format 'json'", "{\"v\":1}\n{\"v\":\"@\"}\n"),
        ("v text", "format 'json'", "[{\"v\":1},\n{\"v\":\"@\"}]"),
    ] {
        let (table, content) = (shape(&t, columns, options), |len| {
            template.replace('@', &"x".repeat(len))
        });
        assert_eq!(table.read(content(65_000)).len(), 2, "{template}");
        table
            .failure(content(66_000))
            .is("54000")
            .has("bucket_fdw.max_record_size")
            .has("line 2");
    }
}

#[test]
fn other_line_ends_than_eol_never_drop_an_object_in_silence() {
    let t = Fixture::new();
    for dropping in [
        "header 'true'",
        "header 'by_name'",
        "skip_lines '1'",
        "skip_footer '1'",
        "ignore_extra_data 'true'",
    ] {
        let options = format!("format 'csv', eol 'CRLF', {dropping}");
        let table = shape(&t, "a text, b text", &options);
        table
            .failure("a,b,c\n1,2,3\n")
            .is("22P04")
            .has("option eol")
            .has("/data");
    }
    let headed = shape(&t, COLUMNS, "format 'csv', eol 'CRLF', header 'true'");
    assert_eq!(headed.read("id,v\n"), [""; 0]);
    assert_eq!(headed.read("id,\"v\nw\"\r\n1,a\nb"), ["1|a\nb"]);
    let fixed = "format 'fixed', eol 'LF', header 'true'";
    shape(&t, "a text OPTIONS (width '1')", fixed)
        .failure("a\r1\r")
        .has("option eol");
}

#[test]
fn other_line_breaks_than_eol_never_join_rows_in_silence() {
    let t = Fixture::new();
    let cases = [
        ("v text", "eol 'CRLF'", "a\nb\n"),
        ("v text", "format 'csv', eol 'LF'", "a\rb\r"),
        (
            "v text, w text",
            "eol 'CR', fill_missing_fields 'true'",
            "a\nb",
        ),
        ("v text, w text", "format 'csv', eol 'CRLF'", "a,b\nc,d\n"),
    ];
    for (columns, options, content) in cases {
        shape(&t, columns, options)
            .failure(content)
            .has("option eol");
    }
    assert_eq!(shape(&t, "v text", "eol '0x1e'").read("a\nb"), ["a\nb"]);
}

#[test]
fn a_warning_is_not_repeated_by_rescans() {
    let t = Fixture::new();
    let name = shape(
        &t,
        "a int, b int",
        "format 'csv', header 'by_name', fill_missing_fields 'true'",
    )
    .table("", "a\n1\n");
    let query =
        format!("SELECT (SELECT count(*) FROM {name} WHERE a = n) FROM generate_series(1, 3) n");
    assert_eq!(t.lines(&query), ["1", "0", "0"]);
    t.notice("no column \"b\"");
}
