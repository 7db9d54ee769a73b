//! With `strict`, nothing in a file is altered or left out.

use bucket_e2e::*;

use crate::shape;

#[test]
fn a_value_that_its_column_would_alter_is_a_bad_row() {
    let t = Fixture::new();
    for (column, kept, altered) in [
        ("int", "0", "02134"),
        ("numeric(6,2)", "1.500", "1.505"),
        ("real", "0.1", "16777217"),
        ("date", "2024-01-31 00:00", "2024-01-31 00:01"),
        (
            "date OPTIONS (date_format 'DD.MM.YYYY HH24')",
            "31.01.2024 00",
            "31.01.2024 10",
        ),
        (
            "timestamp",
            "2024-01-31T10:00:00",
            "2024-01-31T10:00:00+02:00",
        ),
        (
            "timestamptz(0)",
            "2024-01-31 10:00:00+02",
            "2024-01-31 10:00:00.5+02",
        ),
        ("time", "10:00", "10:00:00.1234567"),
        ("varchar(2)", "ab", "ab "),
        ("int[]", "{1}", "{01}"),
    ] {
        let column = format!("v {column}");
        let csv = format!("{kept}\n{altered}\n");
        let json = format!("{{\"v\":\"{kept}\"}}\n{{\"v\":\"{altered}\"}}\n");
        for (format, content) in [("csv", csv), ("json", json)] {
            let options = format!("format '{format}'");
            let lenient = shape(&t, &column, &options).read(&content);
            let options = format!("{options}, strict 'true'");
            let (good, bad) = shape(&t, &column, &options).sift("rownum, sqlstate", &content);
            assert_eq!(
                (&good[..], bad),
                (&lenient[..1], vec!["2|22000".to_owned()]),
                "{column}"
            );
        }
    }
}

#[test]
fn values_in_folders_and_composites_are_checked_too() {
    let t = Fixture::new();
    t.put("in/zip=02134/a", "1\n");
    t.table(
        "t",
        "id int, zip int OPTIONS (partition 'true')",
        "in/",
        "strict 'true'",
    );
    t.error("TABLE t").has("leading zeros").has("column zip");
    t.run("CREATE TYPE price AS (amount numeric(4,1))");
    let table = shape(&t, "p price", "format 'json', strict 'true'");
    table.error(r#"{"p":{"amount":1.25}}"#).has("rounded");
    table
        .error(r#"{"p":{"amount":1,"currency":"EUR"}}"#)
        .has("lacks");
}

#[test]
fn a_name_that_the_table_lacks_fails_the_scan() {
    let t = Fixture::new();
    let columns = "id int, src text OPTIONS (partition 'true')";
    let by_name = shape(&t, columns, "format 'csv', header 'by_name', strict 'true'");
    by_name
        .failure("ID,note\n1,x\n")
        .is("42703")
        .has("\"note\"");
    assert_eq!(
        by_name.sift("rownum", "ID,src,\n1,x,\n2,y,z\n"),
        (vec!["1|NULL".to_owned()], vec!["3".to_owned()])
    );
    shape(&t, columns, "format 'csv', header 'true', strict 'true'")
        .failure("key\n1\n")
        .has("\"key\"");

    let json = shape(
        &t,
        "id int, name text OPTIONS (path 'user.name')",
        "format 'json', strict 'true'",
    );
    let sound = "{\"ID\":1,\"user\":{\"name\":\"a\"}}\n";
    assert_eq!(json.read(sound), ["1|a"]);
    json.failure(format!("{sound}{{\"id\":2,\"note\":3}}\n"))
        .has("\"note\"")
        .has("line 2");
    json.failure("{\"id\":2,\"ID\":3}").has("\"ID\"");
    json.failure("{\"user\":{\"age\":3}}").has("\"age\"");
    let whole = shape(&t, "id int, rest jsonb OPTIONS (path '$')", json.options);
    assert_eq!(whole.read("{\"id\":2,\"note\":3}").len(), 1);
}
