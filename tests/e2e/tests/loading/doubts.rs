//! A described table loses or alters nothing in its sample without a warning.

use bucket_e2e::*;

use crate::{columns, create_described};

/// The rows of the table that is described for these objects.
#[track_caller]
fn rows_of(t: &Fixture, objects: &[&str], options: &str) -> Vec<String> {
    t.keys("in/").iter().for_each(|key| t.delete(key));
    for (number, content) in objects.iter().enumerate() {
        t.put(&format!("in/{number}"), content);
    }
    println!("{}", create_described(t, "in/", options));
    t.lines("TABLE t")
}

#[test]
fn a_title_is_named_and_takes_no_row() {
    let t = Fixture::new();
    for content in [
        "sku\nA-100\n1001\n1002\n1003\n",
        "name,,age\nAnn,x,unknown\nBob,y,3\nCy,z,4\nDi,w,5\n",
    ] {
        assert_eq!(rows_of(&t, &[content], "{}").len(), 4);
        t.notice("only words").has("line 2");
    }
    for title in ["Sales\n", "Sales,\n,\n"] {
        let content = format!("{title}name,n\nAnn,1\nBob,2\n");
        assert_eq!(rows_of(&t, &[&content], "{}"), ["Ann|1", "Bob|2"]);
        t.notice("taken for a title").has("skip_lines");
    }
}

#[test]
fn headers_that_do_not_bind_by_name_are_compared() {
    let t = Fixture::new();
    let first = ",a,b\n0,1,2\n1,3,4\n";
    for second in [
        ",b,a\n0,20,10\n1,40,30\n",
        "2,5,6\n3,7,8\n",
        "Sales\n,a,b\n0,1,2\n",
    ] {
        t.put("two/a", first);
        t.put("two/b", second);
        create_described(&t, "two/", "{}");
        t.notice("another title or header").has("two/b");
    }
    assert_eq!(rows_of(&t, &[first, ",A,B\n2,5,6\n"], "{}").len(), 3);
    assert!(t.notices().is_empty());
    // R's write.table() gives the row names no field in the header.
    rows_of(&t, &["a,b\nr1,5,6\nr2,6,7\n"], "{}");
    t.notice("fewer names");
}

#[test]
fn the_escape_is_the_one_that_reads_every_value() {
    let t = Fixture::new();
    for (rows, expected) in [
        ([r#"1,"5\"""#, r#"2,"6\"""#], [r#"1|5""#, r#"2|6""#]),
        (
            [r#"1,"a ""b"" c""#, r#"2,C:\"x y"\z"#],
            [r#"1|a "b" c"#, r#"2|C:\"x y"\z"#],
        ),
        ([r#"1,"C:\""#, r#"2,"D:\""#], [r"1|C:\", r"2|D:\"]),
        ([r#"1,"a \""b\"" c""#, "2,d"], [r#"1|a \"b\" c"#, "2|d"]),
    ] {
        let content = format!("n,v\n{}\n", rows.join("\n"));
        assert_eq!(rows_of(&t, &[&content], "{}"), expected);
        assert!(t.notices().is_empty());
    }
}

#[test]
fn quotes_and_backslashes_in_doubt_are_named() {
    let t = Fixture::new();
    let rows = rows_of(&t, &["n,v\n1,\"a \"b\" c\"\n2,\"d,e\"\n"], "{}");
    assert_eq!(rows, ["1|a \"b\" c", "2|d,e"]);
    t.notice("not escaped").has("in/0");
    let copied = "1\ta\\nb\n2\tc\\\\d\n";
    rows_of(&t, &[copied], "{}");
    t.notice("backslashes").has("format 'text'");
    assert_eq!(
        rows_of(&t, &[copied], r#"{"format": "text", "header": false}"#),
        ["1|a\nb", "2|c\\d"]
    );
    assert!(t.notices().is_empty());
    rows_of(&t, &["1\tC:\\new\\dir\n2\tD:\\x\n"], r#"{"header": false}"#);
    assert!(t.notices().is_empty());
}

#[test]
fn groups_of_digits_need_not_be_thousands() {
    let t = Fixture::new();
    let hosts = "host,load\n10.100.200.123,1.250\n192.168.100.200,2.500\n";
    assert_eq!(
        rows_of(&t, &[hosts], "{}"),
        ["10.100.200.123|1.250", "192.168.100.200|2.500"]
    );
    for values in [
        "600 700 800\n2,555 123 456",
        "\"101,102\"\n2,\"103,104,105\"",
    ] {
        let rows = rows_of(&t, &[&format!("n,v\n1,{values}\n")], "{}");
        assert_eq!(
            rows.join("\n").replace('|', ","),
            format!("1,{values}").replace('"', "")
        );
        t.notice("lists or telephone numbers").has("\"v\"");
    }
    assert_eq!(
        rows_of(&t, &["n;v\n1;1.234.567\n2;500\n"], "{}"),
        ["1|1234567", "2|500"]
    );
    assert!(t.notices().is_empty());
}

#[test]
fn a_padded_uuid_is_one_only_where_fields_are_trimmed() {
    let t = Fixture::new();
    let content = "n,u,v\n1, a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,x\n";
    for (options, expected) in [("{}", "text"), (r#"{"trim": true}"#, "uuid")] {
        assert_eq!(rows_of(&t, &[content], options).len(), 1);
        assert_eq!(columns(&t, "t"), format!("n bigint, u {expected}, v text"));
    }
}

#[test]
fn blank_records_after_the_totals_go_with_them() {
    let t = Fixture::new();
    let sheet = "name,n\nAnn,2\nBob,4\nTotal,6\n";
    for content in [
        format!("{sheet}\"\",\"\"\n"),
        format!("{sheet},\n").replace(',', "\u{1}"),
    ] {
        assert_eq!(rows_of(&t, &[&content], "{}"), ["Ann|2", "Bob|4"]);
    }
}

#[test]
fn the_dialect_does_not_depend_on_where_the_trial_ends() {
    let t = Fixture::new();
    let rows = "a|b,12345,c\n".repeat(6000);
    for padding in 0..12 {
        let last = "d".repeat(padding);
        t.put("in/a", format!("tags,n,v\na|b,1,\"{last}:\\\"\n{rows}"));
        create_described(&t, "in/", "{}");
        assert_eq!(columns(&t, "t"), "tags text, n bigint, v text");
        assert_eq!(t.value("SELECT count(*) FROM t"), "6001");
    }
}

#[test]
fn lines_of_json_arrays_get_a_column_for_each_index() {
    let t = Fixture::new();
    assert_eq!(
        rows_of(&t, &["[1,\"a\"]\n[2,null,[3]]\n"], "{}"),
        ["1|a|NULL", "2|NULL|[3]"]
    );
    assert_eq!(
        columns(&t, "t"),
        "column_1 bigint, column_2 text, column_3 jsonb"
    );
}
