//! Quotes that do not pair up, and escapes that `COPY` does not know.

use bucket_e2e::*;

use crate::shape;

const COLUMNS: &str = "id int, v text, w text";

#[test]
fn text_after_a_closing_quote_is_a_bad_row_in_any_column() {
    let t = Fixture::new();
    let table = shape(&t, COLUMNS, "format 'csv'");
    // Enough rows for the vectorised splitter to meet it.
    let regular = "1,\"a \"\"b\"\"\" ,c\n".repeat(20);
    let content = format!("{regular}2,\"a \"b\" c\",x\n{regular}");
    let (good, bad) = table.sift("rownum, column_name, sqlstate", &content);
    assert_eq!((good.len(), bad), (40, vec!["21|v|22P04".to_owned()]));
    let counted = format!("SELECT count(*) FROM {}", table.table("", content));
    t.error(&counted).has("line 21").has("stray_quotes 'keep'");
    table.error(r#"1,"a \"b\" c",x"#).has(r"escape '\'");
    table.failure("1,x,\"a\\\"\"\n").has(r"escape '\'");
}

#[test]
fn a_quote_that_swallows_rows_fails_where_it_opened() {
    let t = Fixture::new();
    for strays in ["reject", "keep"] {
        let options = format!("format 'csv', stray_quotes '{strays}'");
        let error = shape(&t, COLUMNS, &options).failure("1,a,b\n2,c,\"d\n3,e,f\n4,g,\"h\"\n");
        assert!(error.context.ends_with("line 2"), "{error}");
        error.has("up to line 4");
    }
}

#[test]
fn stray_quotes_are_kept_or_dropped() {
    let t = Fixture::new();
    let content =
        "1,\"a \"b\" c\",x\n2,\"say \"hi\"\",\"p \"\"q\"\"\"\n3,\"two\nlines\",\"Al\" Jones\n";
    assert_eq!(
        shape(&t, COLUMNS, "format 'csv', stray_quotes 'keep'").read(content),
        [
            "1|a \"b\" c|x",
            "2|say \"hi\"|p \"q\"",
            "3|two\nlines|\"Al\" Jones"
        ]
    );
    assert_eq!(
        shape(&t, COLUMNS, "format 'csv', stray_quotes 'drop'").read(content),
        ["1|a b c|x", "2|say hi|p \"q\"", "3|two\nlines|Al Jones"]
    );
}

#[test]
fn with_escape_any_the_escape_stands_before_any_character() {
    let t = Fixture::new();
    let table = shape(
        &t,
        COLUMNS,
        "format 'csv', delimiter '|', escape_any 'true'",
    );
    let content = "\"1\"|\"a\\|b\\\nc\\\"\\\\\"|\"\\n\"\n2|d\\|e\\\nf|\\\"g\\\\\n";
    let rows = t.rows(&format!("TABLE {}", table.table("", content.repeat(10))));
    assert_eq!(rows.len(), 20);
    for pair in rows.chunks(2) {
        assert_eq!(pair, [["1", "a|b\nc\"\\", "n"], ["2", "d|e\nf", "\"g\\"]]);
    }
}
