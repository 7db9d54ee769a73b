//! `CHECK` constraints and generated columns of a read-only table.

use bucket_e2e::*;

use crate::shape;

#[test]
fn a_row_that_fails_a_check_is_bad_whatever_the_query_uses() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, a int, b int, CONSTRAINT ratio CHECK (a / b > 0)",
        "format 'csv'",
    );
    let content = "1,4,2\n2,-4,2\n3,4,0\n4,,1\n";
    let (good, bad) = table.sift("rownum, sqlstate", content);
    assert_eq!(good, ["1|4|2", "4|NULL|1"]);
    assert_eq!(bad, ["2|23514", "3|22012"]);
    let counted = format!(
        "SELECT count(*) FROM {} WHERE id = 1",
        table.table("", content)
    );
    t.error(&counted).is("23514").has("\"ratio\"").has("line 2");
}

#[test]
fn a_check_may_call_a_function_that_fails() {
    let t = Fixture::new();
    t.run("CREATE FUNCTION is_number(v text) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT v::int > 0); END'");
    let table = shape(&t, "v text CHECK (is_number(v))", "format 'csv'");
    let (good, bad) = table.sift("rownum, sqlstate", "1\nx\n0\n2\n");
    assert_eq!(good, ["1", "2"]);
    assert_eq!(bad, ["2|22P02", "3|23514"]);
}

#[test]
fn a_generated_column_takes_no_field_and_is_computed() {
    let t = Fixture::new();
    t.put("in/a", "5,x\n6,\n70,z\n");
    let columns = "gone int, n int, label text GENERATED ALWAYS AS (key || ':' || v) STORED NOT NULL, v text,
        key text OPTIONS (meta 'key'), twice int GENERATED ALWAYS AS (n * 2) STORED CHECK (twice < 100)";
    t.table(
        "t",
        columns,
        "in/",
        "format 'csv', reject_limit '2', log_into 'err'",
    );
    t.run("ALTER FOREIGN TABLE t DROP COLUMN gone");
    assert_eq!(
        t.lines("SELECT label, twice FROM t WHERE twice > 0"),
        ["in/a:x|10"]
    );
    assert_eq!(
        t.lines("SELECT rownum, sqlstate FROM err ORDER BY 1"),
        ["2|23502", "3|23514"]
    );
    t.run("ANALYZE t");
}
