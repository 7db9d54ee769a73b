//! Columns and structs' fields bind by name, and nothing is left out or filled in silence.

use bucket_e2e::*;

use crate::{FORMATS, define, store};

const FILL: &str = "fill_missing_fields 'true'";
const STRICT: &str = "strict 'true'";

#[test]
fn each_file_binds_by_its_own_names() {
    let t = Fixture::new();
    store(
        &t,
        "both('in/1', {'id': [1], 'v': ['a']})
both('in/2', {'new': [0], 'V': ['b'], 'ID': pa.array([2], pa.int8())})
both('in/3', {'id': [3]})
both('cases', {'ab': [1], 'Ab': [2]})",
    );
    for format in FORMATS {
        let (files, options) = (format!("in/*.{format}"), format!("format '{format}'"));
        t.table("files", "id int, v text", &files, &options);
        t.error("SELECT count(*) FROM files")
            .is("42703")
            .has("in/3")
            .has("fill_missing_fields");
        t.run("ALTER FOREIGN TABLE files OPTIONS (fill_missing_fields 'true')");
        assert_eq!(
            t.lines("SELECT id, coalesce(v, '-') FROM files"),
            ["1|a", "2|b", "3|-"]
        );
        assert_eq!(t.value("SELECT id FROM files WHERE v IS NULL"), "3");
        t.run("DROP FOREIGN TABLE files");

        let key = format!("cases.{format}");
        define(
            &t,
            &key,
            "ab int, b int OPTIONS (name 'Ab'), c text OPTIONS (name 'ab')",
            "",
        );
        assert_eq!(t.value("SELECT * FROM t"), "1|2|1");
        define(&t, &key, "\"AB\" int", "");
        t.error("SELECT * FROM t").is("42702");
    }
}

#[test]
fn names_bind_in_any_spelling() {
    let t = Fixture::new();
    t.run("CREATE TYPE person AS (last_name text, born_in int)");
    let program = "who = {'Born-In': 1815, 'lastName': 'King'}
both('a', {'_id': [0], 'Order No': [7], 'paidBy': [who], 'SEEN BY': [[who, None]]})";
    for key in store(&t, program) {
        define(
            &t,
            &key,
            "order_no int, paid_by person, seen_by person[]",
            "",
        );
        assert_eq!(t.value("TABLE t"), r#"7|(King,1815)|{"(King,1815)",NULL}"#);
        define(&t, &key, "id int, order_no int", "");
        t.error("TABLE t").is("42703").has("no column \"id\"");
        define(&t, &key, "order_no int, orderno int", "");
        t.error("TABLE t").is("42702").has("\"Order No\"");
    }
    assert!(t.notices().iter().all(|one| one.severity != "WARNING"));
}

#[test]
fn each_variant_of_a_union_binds_by_its_own_names() {
    let t = Fixture::new();
    t.run("CREATE TYPE pair AS (a int, b int)");
    store(
        &t,
        "variants = [pa.array([{'a': 1, 'b': 2}] * 2), pa.array([{'B': 4, 'A': 3}] * 2)]
union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), variants)
save('a.orc', {'v': union, 'l': pa.ListArray.from_arrays([0, 2, 2], union)})",
    );
    define(&t, "a.orc", "v pair, l pair[]", "");
    assert_eq!(
        t.lines("TABLE t"),
        [r#"(1,2)|{"(1,2)","(3,4)"}"#, "(3,4)|{}"]
    );
}

#[test]
fn an_object_or_struct_with_none_of_the_names_fails() {
    let t = Fixture::new();
    t.run("CREATE TYPE pair AS (a int, b int)");
    let lenient = format!("{FILL}, reject_limit 'unlimited'");
    for key in store(&t, "both('a', {'n': [1], 's': [{'x': 1, 'y': 2}]})") {
        for options in ["", &lenient] {
            define(&t, &key, "id int, v text", options);
            let error = t.error("SELECT count(*) FROM t");
            error
                .is("42703")
                .has(&key)
                .has("\"id\"")
                .has("\"n\", \"s\"");
            error.lacks("fill_missing_fields");

            define(&t, &key, "n int, s pair", options);
            let error = t.error("TABLE t");
            error
                .is("42703")
                .has(&key)
                .has("\"s.a\"")
                .has("\"x\", \"y\"");
        }
        define(&t, &key, "n int, s pair", "");
        assert_eq!(t.value("SELECT n FROM t"), "1");
        define(&t, &key, "line bigint OPTIONS (meta 'line')", "");
        assert_eq!(t.value("TABLE t"), "1");
    }
}

#[test]
fn what_is_filled_with_null_is_named_once() {
    let t = Fixture::new();
    t.run("CREATE TYPE pair AS (a int, b int)");
    store(
        &t,
        "both('in/1', {'id': [1], 'v': ['x'], 's': [[{'a': 1, 'b': 2}]]})
for n in 2, 3: both('in/%d' % n, {'id': [n], 's': [[{'a': n}]]})",
    );
    for format in FORMATS {
        let options = format!("format '{format}', {FILL}");
        t.table(
            format,
            "id int, v text, s pair[]",
            &format!("in/*.{format}"),
            &options,
        );
        t.notices();
        assert_eq!(
            t.lines(&format!("SELECT id, coalesce(v, '-'), s[1] FROM {format}")),
            ["1|x|(1,2)", "2|-|(2,)", "3|-|(3,)"]
        );
        let warnings = t.notices();
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        for (warning, name) in warnings.iter().zip(["\"v\"", "\"s.b\""]) {
            assert_eq!(warning.severity, "WARNING");
            assert!(warning.message.contains(name), "{warning:?}");
            warning.has(&format!("in/2.{format}"));
        }
    }
}

#[test]
fn an_object_with_no_rows_has_no_say() {
    let t = Fixture::new();
    store(
        &t,
        "both('in/1', {'other': pa.array([], pa.string())})
both('in/2', {'ID': pa.array([], pa.string()), 'Id': pa.array([], pa.string())})
both('in/3', {'id': [3]})",
    );
    for format in FORMATS {
        for options in [FILL, STRICT] {
            let options = format!("format '{format}', {options}");
            t.table("t", "id int", &format!("in/*.{format}"), &options);
            assert_eq!(t.lines("TABLE t"), ["3"]);
            t.run("DROP FOREIGN TABLE t");
        }
    }
    assert_eq!(t.notices(), []);
}

#[test]
fn a_strict_table_leaves_nothing_out() {
    let t = Fixture::new();
    t.run("CREATE TYPE one AS (a int); CREATE TYPE pair AS (a int, b int)");
    let options = format!("{STRICT}, reject_limit 'unlimited'");
    let folder = "shop_no int OPTIONS (partition 'true')";
    let program = "both('shop_no=4/a', {'id': [1], 's': [[{'a': 2, 'b': 3}]], 'shopNo': [4]})";
    for key in store(&t, program) {
        for (columns, lost) in [
            ("id int, s pair[]".to_owned(), "\"shopNo\""),
            (format!("id int, {folder}"), "\"s\""),
            (format!("id int, s one[], {folder}"), "\"s.b\""),
        ] {
            define(&t, &key, &columns, &options);
            let error = t.error("SELECT id FROM t");
            error.is("42703").has(lost).has(&key).has("strict");
        }
        define(&t, &key, &format!("id int, s pair[], {folder}"), &options);
        assert_eq!(t.value("TABLE t"), r#"1|{"(2,3)"}|4"#);
    }
    for key in store(&t, "both('hive', {'_col0': [1], '_col1': [2]})") {
        define(&t, &key, "a int", STRICT);
        t.error("TABLE t").is("42703").has("_col1");
        define(&t, &key, "a int, b int", STRICT);
        assert_eq!(t.value("TABLE t"), "1|2");
    }
}
