//! Headers and footers never cost a row, or put a value in the wrong column.

use bucket_e2e::*;

use crate::shape;

const HEADED: &str = "format 'csv', header 'true'";

#[test]
fn a_name_in_another_columns_place_fails() {
    let t = Fixture::new();
    let people = shape(&t, "first_name text, last_name text", HEADED);
    for header in [
        "Last Name,First Name",
        "lastName,given",
        "surname,FIRST-NAME",
    ] {
        let error = people.failure(format!("{header}\nLee,Ann\n"));
        error
            .is("22P04")
            .has("by_name")
            .has("skip_lines")
            .has("line 1");
    }
    assert_eq!(people.read("First Name,Surname\nAnn,Lee\n"), ["Ann|Lee"]);
    let by_name = shape(&t, people.columns, "format 'csv', header 'by_name'");
    assert_eq!(by_name.read("Last Name,First Name\nLee,Ann\n"), ["Ann|Lee"]);
    let unchecked = shape(&t, people.columns, "format 'csv', skip_lines '1'");
    assert_eq!(
        unchecked.read("Last Name,First Name\nAnn,Lee\n"),
        ["Ann|Lee"]
    );

    let fixed = "a text OPTIONS (width '3'), b text OPTIONS (width '3')";
    shape(&t, fixed, "format 'fixed', header 'true'")
        .failure("B  A  \n1  2  \n")
        .has("another order");
}

#[test]
fn objects_may_differ_in_their_names_but_not_in_their_order() {
    let t = Fixture::new();
    t.put("in/1", "x,y\n1,2\n");
    t.put("in/2", "p,q\n3,4\n");
    t.table("t", "a int, b int", "in/", HEADED);
    assert_eq!(t.lines("TABLE t"), ["1|2", "3|4"]);
    t.put("in/3", "Y,X\n6,5\n");
    t.error("SELECT count(*) FROM t")
        .has("in/1")
        .has("in/3")
        .has("by_name");
}

#[test]
fn a_header_that_reads_as_a_row_fails() {
    let t = Fixture::new();
    let table = shape(&t, "name text, day date, tags int[]", HEADED);
    for row in ["Ann,2024-01-31,", "Ann,31 Jan 2024,{1}"] {
        table
            .failure(format!("{row}\nBob,2024-02-01,\n"))
            .has("no header")
            .has(row)
            .has("skip_lines");
    }
    for header in ["who,when,what", "who,,", "who,2024-01-31,what"] {
        assert_eq!(
            table.read(format!("{header}\nBob,2024-02-01,\n")),
            ["Bob|2024-02-01|NULL"]
        );
    }
    let fixed = "a text OPTIONS (width '3'), b int OPTIONS (width '3')";
    shape(&t, fixed, "format 'fixed', header 'true'")
        .failure("Ann  1\nBob  2\n")
        .has("no header");
    assert_eq!(t.notices(), []);
}

#[test]
fn a_title_is_not_skipped_in_place_of_the_header() {
    let t = Fixture::new();
    let table = shape(&t, "name text, town text", HEADED);
    table
        .failure("Members,\n,\nName,Town\nAnn,Oslo\n")
        .has("title")
        .has("line 3")
        .has("by_name");
    assert_eq!(table.read("who,where\nAnn,Oslo\n"), ["Ann|Oslo"]);
}

#[test]
fn a_footer_that_reads_as_a_row_fails() {
    let t = Fixture::new();
    let table = shape(&t, "id int, total numeric", "format 'csv', skip_footer '2'");
    assert_eq!(table.read("1,5\nTOTAL,5\n1 row\n"), ["1|5"]);
    table
        .failure("1,5\n2,6\nTOTAL,11\n")
        .has("footer")
        .has("line 2")
        .has("2,6");
    let counted = format!(
        "SELECT count(*) FROM {}",
        table.table("", "1,5\n2,6\n3,7\n")
    );
    t.error(&counted).has("footer");
    let fixed = shape(
        &t,
        "id int OPTIONS (width '3')",
        "format 'fixed', skip_footer '1'",
    );
    assert_eq!(fixed.read("  1\nEND\n"), ["1"]);
    fixed.failure("  1\n  2\n").has("footer");
}

#[test]
fn a_footer_is_known_by_its_start_or_dropped_unchecked() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "name text, n int",
        "format 'csv', skip_footer '1', footer 'TOTAL'",
    );
    for footer in ["TOTAL,5", "\"Total:\",5\n\n"] {
        assert_eq!(table.read(format!("Ann,5\n{footer}")), ["Ann|5"]);
    }
    assert_eq!(table.read(""), [""; 0]);
    table
        .failure("Ann,5\nBob,six\n")
        .has("cut off")
        .has("line 2");
    let unchecked = shape(
        &t,
        table.columns,
        "format 'csv', skip_footer '1', footer ''",
    );
    assert_eq!(unchecked.read("Ann,5\nBob,6\n"), ["Ann|5"]);
    t.error(&t.table_sql("u", "a int", "u", "footer 'x'"))
        .has("skip_footer");
}

#[test]
fn by_name_fills_a_column_that_the_header_lacks() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, amount int, currency text",
        "format 'csv', header 'by_name', fill_missing_fields 'true'",
    );
    assert_eq!(
        table.read("Amount\n\nAmount;ID\n10;1\n\"20\";2\n"),
        ["1|10|NULL", "2|20|NULL"]
    );
    t.notice("no column \"currency\"").has("WARNING");
    table.error("amount,id\n10,1\nx,2\n").has("line 3");
    table.failure("a,b\n1,2\n").has("no header");
}

#[test]
fn a_trailing_delimiter_takes_one_empty_field() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, v text",
        "delimiter '|', header 'match', trailing_delimiter 'true'",
    );
    let (good, bad) = table.sift("rownum", "id|v|\n1|a|\n2|b\n3|c||\n4|d|e\n");
    assert_eq!(good, ["1|a", "2|b"]);
    assert_eq!(bad, ["4", "5"]);
}
