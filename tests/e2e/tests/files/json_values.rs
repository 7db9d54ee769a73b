//! How JSON keys find their columns, and what the values become.

use bucket_e2e::*;

use crate::shape;

const JSON: &str = "format 'json'";

#[test]
fn scalars_keep_their_digits_and_characters() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "i bigint, n numeric, f float8, b bool, d date, s text",
        JSON,
    );
    let content = r#"{"i":9007199254740993,"n":0.10000000000000000000010,"f":1e-3,"b":true,"d":"2024-01-31","s":"\u00e9\ud83d\ude00\"\\\/\t."}
        {"i":"7","n":1E+3,"f":"NaN","b":0,"d":null,"s":1.50}
        {"i":100.00,"s":{"a": [1, null]}}
        {"s":""}"#;
    assert_eq!(
        table.read(content),
        [
            "9007199254740993|0.10000000000000000000010|0.001|t|2024-01-31|é😀\"\\/\t.",
            "7|1000|NaN|f|NULL|1.50",
            "100|NULL|NULL|NULL|NULL|{\"a\": [1, null]}",
            "NULL|NULL|NULL|NULL|NULL|",
        ]
    );
    for record in [
        r#"{"i":1.5}"#,
        r#"{"i":1.50}"#,
        r#"{"i":true}"#,
        r#"{"i":[1]}"#,
        r#"{"i":""}"#,
    ] {
        table.error(record).is("22P02").has("line 1, column i");
    }
}

#[test]
fn keys_match_exactly_or_else_ignoring_case() {
    let t = Fixture::new();
    let table = shape(
        &t,
        r#"id int, "ID" int, été int, x int OPTIONS (name 'a.b')"#,
        JSON,
    );
    let content = r#"{"ID":2,"id":1,"ÉTÉ":3,"a.b":4}
        {"id":1,"Été":0,"\u00e9t\u00e9":3,"ÉTÉ":0,"\ud800":0}
        {"Id":5,"a.b":1,"a.b":2}"#;
    assert_eq!(
        table.read(content),
        ["1|2|3|4", "1|NULL|3|NULL", "5|5|NULL|2"]
    );
    table
        .error(r#"{"Été":1,"ÉTÉ":2}"#)
        .is("42702")
        .has("several keys match \"été\"");
}

#[test]
fn paths_reach_into_objects_and_arrays() {
    let t = Fixture::new();
    let table = shape(
        &t,
        r#"a int OPTIONS (path 'o.p[1].q'), b json OPTIONS (path '$.o.p[0]'), c text OPTIONS (path '"x.y"'),
           whole jsonb OPTIONS (path '$'), line int OPTIONS (meta 'line')"#,
        JSON,
    );
    assert_eq!(
        table.read("{\"O\":{\"p\":[ \"s\",{\"q\":6}]},\"x.y\":1}\n{\"o\":{\"p\":5}}\n\n7\n"),
        [
            r#"6|"s"|1|{"O": {"p": ["s", {"q": 6}]}, "x.y": 1}|1"#,
            r#"NULL|NULL|NULL|{"o": {"p": 5}}|2"#,
            "NULL|NULL|NULL|7|4",
        ]
    );
    let by_place = shape(
        &t,
        "a int OPTIONS (path '[0]'), b text OPTIONS (path '[2]')",
        JSON,
    );
    assert_eq!(by_place.read(r#"[[1,0,"x"],[2]]"#), ["1|x", "2|NULL"]);
    by_place.error(r#"{"a":1}"#).has("not an array");
}

#[test]
fn a_missing_key_is_a_bad_row_on_request() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "a int, b int OPTIONS (path 'o.b')",
        "format 'json', force_mapping 'false'",
    );
    let (good, bad) = table.sift(
        "rownum, column_name",
        "{\"a\":null,\"o\":{\"b\":1}}\n{\"o\":{\"b\":1}}\n{\"a\":1,\"o\":{}}\n",
    );
    assert_eq!(good, ["NULL|1"]);
    assert_eq!(bad, ["2|a", "3|b"]);
    shape(&t, "a int NOT NULL", JSON)
        .error("{\"a\":1}\n{}")
        .is("23502")
        .has("line 2");
}

#[test]
fn a_record_that_fills_no_column_is_a_bad_row() {
    let t = Fixture::new();
    let table = shape(&t, "id int, name text OPTIONS (path 'user.name')", JSON);
    let wrapped = table.error(r#"{"data":[{"id":1}]}"#);
    wrapped
        .has("no column has a key")
        .has("{\"data\"")
        .has("path");
    let content =
        "{\"id\":null}\n{}\n{\"other\":1}\n{\"user\":null}\n{\"user\":{\"name\":\"a\"}}\n";
    let (good, bad) = table.sift("rownum", content);
    assert_eq!(good, ["NULL|NULL", "NULL|NULL", "NULL|NULL", "NULL|a"]);
    assert_eq!(bad, ["3"]);
    t.run("CREATE TYPE point2 AS (x int, y int)");
    shape(&t, "p point2", JSON)
        .error(r#"{"p":{"lat":1}}"#)
        .has("no field of the composite type");
}

#[test]
fn a_column_that_no_record_of_the_scan_names_draws_a_warning() {
    let t = Fixture::new();
    t.put("in/1", "{\"id\":1}\n");
    t.put("in/2", "{\"id\":2,\"late\":null}\n");
    t.table("t", "id int, late int, never int", "in/", JSON);
    assert_eq!(t.lines("TABLE t LIMIT 1"), ["1|NULL|NULL"]);
    assert_eq!(t.notices(), []);
    assert_eq!(t.lines("TABLE t").len(), 2);
    let notices = t.notices();
    assert_eq!(notices.len(), 1);
    notices[0].has("WARNING").has("column \"never\"");
}

#[test]
fn keys_bind_in_any_spelling_that_no_other_column_took() {
    let t = Fixture::new();
    t.run("CREATE TYPE person AS (last_name text)");
    let table = shape(&t, "id int, user_name text, username text, p person", JSON);
    let content = r#"{"_id":9,"userName":"a","P":{"Last Name":"x"}}
{"user-name":"b","username":"c","ID":1}
{"userName":"d","username":"e"}"#;
    assert_eq!(
        table.read(content),
        ["NULL|NULL|a|(x)", "1|b|c|NULL", "NULL|d|e|NULL"]
    );
    table.error(r#"{"User Name":"a"}"#).is("42702");
}

#[test]
fn nested_values_equal_those_of_json_populate_record() {
    let t = Fixture::new();
    let columns = "n int[], s text[], b box[], p pair, ps pair[], j jsonb, js jsonb[], deep holder";
    t.run(&format!(
        "CREATE TYPE pair AS (k text, v numeric); CREATE TYPE holder AS (p pair, tags text[]); CREATE TYPE whole AS ({columns})"
    ));
    let content = r#"{"n":[1,null,3],"s":["a,b","\"q\" \\ ","","NULL",null,"{x}"],"b":["(1,1),(0,0)","(2,2),(0,0)"]}
        {"n":[[1,2],[3,4]],"s":[],"p":{"v":1.50,"k":"a\"(,)\\","z":0},"ps":[{"k":""},null,{"v":2}]}
        {"n":"{5,6}","j":"text","js":[{"a":"\""},"s",1],"deep":{"p":{"k":"\\\""},"tags":["x y","\""]}}"#;
    let name = shape(&t, columns, JSON).table("", content);
    t.assert_same(
        &format!("TABLE {name}"),
        &format!(
            "SELECT r.* FROM string_to_table($j${content}$j$, E'\\n') line, json_populate_record(NULL::whole, line::json) r"
        ),
    );
    let misfits = [
        r#"{"n":{}}"#,
        r#"{"n":5}"#,
        r#"{"n":[[1],2]}"#,
        r#"{"n":[[],[]]}"#,
        r#"{"n":[[1],[[2]]]}"#,
        r#"{"n":[[1],[2,3]]}"#,
        r#"{"n":[[[[[[[1]]]]]]]}"#,
        r#"{"n":["x"]}"#,
        r#"{"p":[1,2]}"#,
        r#"{"p":{"v":"x"}}"#,
    ];
    let (good, bad) = shape(&t, columns, JSON).sift("rawrecord", misfits.join("\n"));
    assert_eq!((good.len(), bad), (0, misfits.map(str::to_owned).to_vec()));
}

#[test]
fn escapes_that_text_cannot_hold_are_bad_rows_or_replaced() {
    let t = Fixture::new();
    let content = r#"{"s":"a\u0000b"}
        {"s":"a\ud800b"}
        {"s":"\udc00\ud800\u0041"}
        {"j":["\u0000\\u0000","\ud800"]}
        {"s":"\\u0000","unused":"\u0000"}"#;
    let (good, bad) = shape(&t, "s text, j jsonb", JSON).sift("rownum, sqlstate", content);
    assert_eq!(good, ["\\u0000|NULL"]);
    assert_eq!(bad, ["1|22P05", "2|22P05", "3|22P05", "4|22P05"]);
    assert_eq!(
        shape(
            &t,
            "s text, j jsonb",
            "format 'json', compatible_illegal_chars 'true'"
        )
        .read(content),
        [
            "a b|NULL",
            "a?b|NULL",
            "??A|NULL",
            r#"NULL|[" \\u0000", "?"]"#,
            "\\u0000|NULL"
        ]
    );
}

#[test]
fn separators_apply_to_strings_but_not_to_numbers() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "n numeric, d date",
        "format 'json', decimal_separator ',', thousands_separator '.', date_format 'DDMMYYYY'",
    );
    assert_eq!(
        table.read(r#"{"n":1.234,"d":31012024} {"n":"1.234","d":"01022024"}"#),
        ["1.234|2024-01-31", "1234|2024-02-01"]
    );
}
