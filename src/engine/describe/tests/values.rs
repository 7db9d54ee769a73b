//! Which columns there are, and their types.

use super::*;

#[test]
fn what_may_be_no_number_is_text() {
    let check = |values: &str, expected: &str, warned: &[&str]| {
        let rows = String::from_iter(values.split(';').map(|value| format!("1,\"{value}\"\n")));
        let draft = draft(&[&format!("n,v\n{rows}")], "");
        assert_draft(&draft, &format!("n bigint, v {expected}"), warned);
    };
    let text = "text; header=by_name";
    check("02134;10001", text, &[]);
    for values in [
        "101,102",
        "101,102;103,104,105;7",
        "600 700 800",
        "48 600 700 800;44 555 123 456",
        "1,2;3,4",
    ] {
        check(values, text, &["lists or telephone"]);
    }
    check("1,234;12,500", text, &["decimals or thousands"]);
    check(
        "1,234,567;101,102",
        "bigint; header=by_name thousands_separator=,",
        &[],
    );
    check(
        "12,5;0,25",
        "numeric; header=by_name decimal_separator=,",
        &[],
    );
    check("1;NaN", "numeric; header=by_name", &[]);
    check("10:00:00.1234567", text, &["microseconds"]);
    check("2024-01-31T10:00:00.123456789Z", text, &["microseconds"]);
    check(
        "2024-01-31 10:00:00.123456000",
        "timestamp; header=by_name",
        &[],
    );
}

#[test]
fn a_column_that_another_settles_is_named() {
    let expected =
        "a numeric, b bigint; delimiter=; header=by_name decimal_separator=, thousands_separator=.";
    check("a;b\n1,5;1.234\n", expected, &["\"b\": ambiguous"]);
    check(
        "a;b\n1,5;101,102\n",
        "a numeric, b text; delimiter=; header=by_name decimal_separator=,",
        &["lists"],
    );
    let days = "a date date_format=DD/MM/YYYY, b date date_format=DD/MM/YYYY; header=by_name";
    check("a,b\n01/02/2024,13/02/2024\n", days, &["\"a\": ambiguous"]);
}

#[test]
fn date_order_settles_a_date() {
    let of = |day: &str, given| draft(&[&format!("d,n\n{day},1\n")], given);
    let expected =
        |column, order| format!("d {column}, n bigint; date_order={order} header=by_name");
    assert_draft(
        &of("01.02.2024", "date_order=mdy"),
        &expected("date date_format=MM.DD.YYYY", "mdy"),
        &[],
    );
    assert_draft(
        &of("24/02/13", "date_order=YMD"),
        &expected("date date_format=YY/MM/DD", "YMD"),
        &["two digits"],
    );
    assert_draft(
        &of("13/02/2024", "date_order=MDY"),
        &expected("text", "MDY"),
        &["not in the date_order"],
    );
}

#[test]
fn a_word_for_null_spoils_no_text() {
    check(
        "land,n\nNA,1\nNO,NA\n",
        "land text force_not_null=true, n bigint; header=by_name null=NA",
        &["kept in text"],
    );
    check(
        "\"land\",\"n\"\n\"NA\",1\nNA,NA\n",
        "land text, n bigint; header=by_name null=NA",
        &[],
    );
}

#[test]
fn names_merge_as_the_reader_binds_them() {
    let merged = draft(
        &["Last Name,n\nLee,1\n", "N;last_name;new\n2.5;Ray;x\n"],
        "",
    );
    let expected = "last_name text, n numeric, new text; header=by_name fill_missing_fields=true";
    assert_draft(&merged, expected, &["other columns"]);
    let grown = draft(&["a\n1\n", "a,b\n1,2\n"], "");
    let expected = "a bigint, b bigint; header=by_name fill_missing_fields=true";
    assert_draft(&grown, expected, &["other columns"]);
    let renamed = draft(&["a\n1\n", "b\n2\n"], "");
    assert_draft(
        &renamed,
        "a bigint; delimiter=off header=by_name",
        &["no header", "only words"],
    );
    check(
        "a b,a_b,AB\n1,2,3\n",
        "a_b bigint, a_b_2 bigint, ab bigint; header=by_name",
        &[],
    );
    check(
        "{\"id\": 1}\n{\"ID\": 2.5}\n",
        "id numeric; format=json",
        &[],
    );
    check(
        "{\"id\": 1}\n{\"ID\": \"a\", \"Id\": true}\n",
        "id bigint, id_2 text, id_3 boolean; format=json",
        &[],
    );
}

#[test]
fn the_end_of_a_long_object_counts() {
    let long = |head, tail: &str| draft_of(&[sample(head, Rest::Tail(tail.to_owned()))], "");
    assert_draft(
        &long("n,v\n1,2\n3,4\n5,", "6,007\n"),
        "n bigint, v text; header=by_name",
        &[],
    );
    let wrapped = long("n,v\n1,\"a\nb\"\n2,c\n3,d\n4,", "x,y\nz\"\n5,e\n");
    assert_draft(&wrapped, "n bigint, v text; header=by_name", &[]);
    assert_draft(
        &long("{\"a\": 1}\n{\"a\"", "{\"b\": true}\n"),
        "a bigint, b boolean; format=json",
        &[],
    );
}

#[test]
fn broken_json_is_not_taken_for_csv() {
    for text in [
        "[\n{\"a\": 1},\n{\"a\": NaN}\n]",
        "// made today\n{\"a\": 1}\n",
        "{\"a\": 1}\n{\"a\": ",
    ] {
        check(text, "a bigint; format=json", &["not valid JSON"]);
    }
}

#[test]
fn folders_give_columns_that_read_them() {
    let mut draft = draft(&["Day,n\n1,2\n"], "");
    let paths = [
        "Yr=2024/month=01/day=1/_src=a/a.csv",
        "yr=NULL/month=10/day=2/_src=b/try=2/a.csv",
    ];
    partitions::add_columns(&paths, &mut draft);
    let expected = "day bigint, n bigint, yr bigint partition=true, month text partition=true, \
                    _src text partition=true; header=by_name";
    assert_draft(&draft, expected, &["only some objects lie in"]);
}
