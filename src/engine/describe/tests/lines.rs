//! How lines split, and which of them are rows.

use super::*;

#[test]
fn years_dates_and_numbers_can_be_names() {
    let names = |text: &str| {
        Vec::from_iter(draft(&[text], "").columns.into_iter().map(|it| it.name)).join(" ")
    };
    for (text, expected) in [
        (
            "land,2000,2005,2010\nA,1,2,3\nB,4,5,6\n",
            "land column_2000 column_2005 column_2010",
        ),
        ("2024,2023\n1,2\n3,4\n", "column_2024 column_2023"),
        ("land,2020\nA,1.5\nB,2.5\n", "land column_2020"),
        (
            "country,2023,2024\nA,1990,2000\nB,1950,2010\n",
            "country column_2023 column_2024",
        ),
        (
            "land,1/22/20,1/23/20\nA,1,2\nB,3,4\n",
            "land column_1_22_20 column_1_23_20",
        ),
        (
            "land,2024-01,2024-02\nA,1,2\nB,3,4\n",
            "land column_2024_01 column_2024_02",
        ),
        ("land,Jan-24,Feb-24\nA,1,2\nB,3,4\n", "land jan_24 feb_24"),
        (
            "n,1,2,3\n7,5,5,5\n8,6,6,6\n",
            "n column_1 column_2 column_3",
        ),
        (
            "Ann,1950,2010\nBob,1961,2020\n",
            "column_1 column_2 column_3",
        ),
        ("Ann,2020\nBob,15\n", "column_1 column_2"),
        ("2024-01-31,1\n2024-02-01,2\n", "column_1 column_2"),
    ] {
        assert_eq!(names(text), expected, "{text}");
    }
}

#[test]
fn the_header_is_told_from_titles_and_rows() {
    check(
        "Country,ID\nAngola,AO\nIndonesia,ID\n",
        "country text, id text; header=by_name",
        &[DOUBT],
    );
    check(
        "ann,red\nbob,blue\ncy,red\n",
        "column_1 text, column_2 text;",
        &[NO_HEADER],
    );
    check(
        "ann,x,\nbob,y,z\ncy,v,w\n",
        "column_1 text, column_2 text, column_3 text;",
        &[NO_HEADER],
    );
    for title in [
        "Report,Sales,\n",
        "Report,Sales,All\n\n",
        "Made:,today,here\n",
        "\"Sales\n",
        ",,\n",
    ] {
        check(
            &format!("{title}a,b,c\n1,2,3\n4,5,6\n"),
            "a bigint, b bigint, c bigint; header=by_name",
            &[TITLE],
        );
    }
    check(
        "Sales\n1,a\n2,b\n",
        "column_1 bigint, column_2 text; skip_lines=1",
        &[NO_HEADER, TITLE],
    );
    check(
        "\n\n1,a\n2,b\n",
        "column_1 bigint, column_2 text;",
        &[NO_HEADER],
    );
    check(
        ",a,b\n,1,2\n,3,4\n",
        "a bigint, b bigint; header=by_name",
        &["left out"],
    );
    check(
        ",column_1\n0,a\n1,b\n",
        "column_1_ bigint, column_1 text; header=true",
        &[DOUBT],
    );
}

#[test]
fn a_header_that_lacks_a_name_gives_none_to_the_wrong_field() {
    let by_r = "\"a\" \"b\"\n\"1\" 5 6\n\"2\" 6 7\n";
    check(
        by_r,
        "column_1 bigint, a bigint, b bigint; delimiter=space skip_lines=1",
        &["no name for the first"],
    );
    check(
        "a,b\nr1,5,6\nr2,6,7\n",
        "column_1 text, column_2 bigint, column_3 bigint; skip_lines=1",
        &["fewer names"],
    );
}

#[test]
fn spaces_separate_values_but_not_words() {
    check(
        "id gpa\n1 2.5\n2 3.25\n",
        "id bigint, gpa numeric; delimiter=space header=by_name",
        &[],
    );
    check(
        "n x\n1 2,5\n2 3,25\n",
        "n bigint, x numeric; delimiter=space header=by_name decimal_separator=,",
        &[],
    );
    check(
        "a b\n1 200\n2 300\n",
        "a bigint, b bigint; delimiter=space header=by_name",
        &["one value"],
    );
    check(
        "full name\nAnn Lee\nBob Ray\n",
        "full_name text; delimiter=off header=by_name",
        &[DOUBT],
    );
    check(
        "made at\n2024-01-31 10:00\n2024-02-01 11:00\n",
        "made_at timestamp; delimiter=off header=by_name",
        &[],
    );
    check(
        "street\n12 Main\n13 High\n",
        "street text; delimiter=off header=by_name",
        &[DOUBT],
    );
    check(
        "phone\n600 700 800\n555 123 456\n",
        "phone text; delimiter=off header=by_name",
        &["telephone"],
    );
    check(
        "a~b\n1~x\n2~y\n",
        "a bigint, b text; delimiter=~ header=by_name",
        &[],
    );
    check(
        "rule\nx^2\ny^3\n",
        "rule text; delimiter=off header=by_name",
        &[DOUBT],
    );
}

#[test]
fn the_quoting_is_the_one_that_keeps_every_value() {
    let check = |rows: &str, options: &str, warned: &[&str]| {
        check(
            &format!("n|v\n{rows}"),
            &format!("n bigint, v text; delimiter=|{options} header=by_name"),
            warned,
        );
    };
    check("1|a\\|b\n2|c\\\nd\n3|e\\\\\n", " escape_any=true", &[]);
    check(
        "1|\"a\\|b\"\n2|\"c\"\n",
        " escape_any=true",
        &["taken for escapes"],
    );
    check("1|\"a \\\"b\\\" c\"\n", " escape=\\", &[]);
    check("1|C:\\\n2|D:\\\n", "", &[]);
    check("1|a\\\\b\n2|c\n", "", &["as they stand"]);
    check(
        "1|\"a \"b\" c\"\n2|\"d|e\"\n",
        " stray_quotes=keep",
        &["not escaped"],
    );
    check("1|\"A\" or \"B\"\n2|c\n", " quote=off", &["do not pair up"]);
    check("1|a\n2|b\n\"c|d\"\n", "", &["too few or too many"]);
    check("1|'tis\n2|dogs'\n3|'em\n4|cats'\n", "", &[]);
    let late = format!("{}2|\"a \\\"b\\\" c\"\n", "1|some words\n".repeat(8000));
    check(&late, " escape=\\", &[]);
}

#[test]
fn backslashes_are_escapes_only_where_copy_would_write_them() {
    check(
        "n\tv\n1\t\\N\n2\ta\\nb\n",
        "n bigint, v text; format=text delimiter=\\t header=by_name",
        &[],
    );
    check(
        "n\tv\n1\t\\N\n2\tC:\\temp\n",
        "n bigint, v text; delimiter=\\t header=by_name null=\\N",
        &[],
    );
}

#[test]
fn a_footer_is_known_by_its_start() {
    for (footer, options) in [
        ("Total,6\n", "skip_footer=1 footer=Total"),
        ("\"Sum\",6\n\nMade by Ann\n", "skip_footer=3 footer=Sum"),
        ("(2 rows)\n", "skip_footer=1 footer=("),
        (
            "\nland,capital,size\nNO,Oslo,1\n",
            "skip_footer=2 footer=land",
        ),
        (
            "\nReturns\nday,code\n2024-01-31,x\n",
            "skip_footer=3 footer=Returns",
        ),
    ] {
        let expected = format!("v text, n bigint; header=by_name {options}");
        check(
            &format!("v,n\nAnn,2\nBob,4\n{footer}"),
            &expected,
            &["skip_footer drops"],
        );
    }
    let plain = "v text, n bigint; header=by_name";
    check("v,n\nShell,7\nTotal,2\n", plain, &["may hold totals"]);
    check("v,n\nAnn,2\n\nBob,4\n\nCy Wu,\n", plain, &[]);
    check("v,n\nAnn,2\nv,n\nBob,4\n", plain, &["stands again"]);
    check(
        "H,20240131\nD,1,a\nD,2,b\nD,3,c\nT,3\n",
        "column_1 text, column_2 bigint, column_3 text; skip_lines=1 skip_footer=1 footer=T",
        &[NO_HEADER, TITLE, "skip_footer drops"],
    );
    let given = draft(&["v,n\nAnn,2\nTotal,2\n"], "skip_footer=1");
    assert_draft(
        &given,
        "v text, n bigint; skip_footer=1 header=by_name footer=Total",
        &[],
    );
}

#[test]
fn one_delimiter_may_end_a_line() {
    check(
        "1|a|\n2|b|\n",
        "column_1 bigint, column_2 text; delimiter=| trailing_delimiter=true",
        &[NO_HEADER],
    );
    check(
        ",a,b,,\n0,1,2,,\n1,3,4,,\n",
        "column_1 bigint, a bigint, b bigint, column_4 text; header=true trailing_delimiter=true",
        &[],
    );
    check("n,v\n1,a,\n2,b,\n", "n bigint, v text; header=by_name", &[]);
    check(
        "n,v\n1,a,\n2,b,\n3,c\n",
        "n bigint, v text; header=true trailing_delimiter=true",
        &[],
    );
    check(
        "n,v\n1,a\n2,b,\n3,c\n",
        "n bigint, v text; header=by_name",
        &["too many fields"],
    );
}
