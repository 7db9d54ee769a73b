//! A value converts exactly or is a bad row.

use bucket_e2e::*;

use crate::{FORMATS, define, store};

/// Formats, a pyarrow array of one value, a column type, and the text or SQLSTATE that results.
type Case = (
    &'static [&'static str],
    &'static str,
    &'static str,
    Result<&'static str, &'static str>,
);

const BOTH: &[&str] = &FORMATS;
const PARQUET: &[&str] = &["parquet"];

#[rustfmt::skip]
const NUMBERS: &[Case] = &[
    (BOTH, "[-128], pa.int8()", "smallint", Ok("-128")),
    (BOTH, "[-32768]", "smallint", Ok("-32768")),
    (BOTH, "[32768]", "smallint", Err("22003")),
    (BOTH, "[-2**63]", "bigint", Ok("-9223372036854775808")),
    (PARQUET, "[2**32-1], pa.uint32()", "bigint", Ok("4294967295")),
    (PARQUET, "[2**32-1], pa.uint32()", "int", Err("22003")),
    (PARQUET, "[2**63], pa.uint64()", "bigint", Err("22003")),
    (PARQUET, "[2**64-1], pa.uint64()", "text", Ok("18446744073709551615")),
    (BOTH, "[2**53]", "float8", Ok("9.007199254740992e+15")),
    (BOTH, "[2**53+1]", "float8", Err("22003")),
    (BOTH, "[2**63-1]", "float8", Err("22003")),
    (BOTH, "[2**24+1]", "real", Err("22003")),
    (BOTH, "[1200]", "numeric(2,-2)", Ok("1200")),
    (BOTH, "[1250]", "numeric(2,-2)", Err("22003")),
    (BOTH, "[1000]", "numeric(5,2)", Err("22003")),
    (BOTH, "[1]", "boolean", Ok("t")),
    (BOTH, "[2]", "boolean", Err("22003")),
    (BOTH, "[True]", "int", Ok("1")),
    (BOTH, "[True]", "text", Ok("true")),
    (BOTH, "[20240131]", "date", Err("22P02")),
    (BOTH, "[3.0]", "int", Ok("3")),
    (BOTH, "[3.5]", "int", Err("22003")),
    (BOTH, "[float('nan')]", "int", Err("22003")),
    (BOTH, "[0.5]", "real", Ok("0.5")),
    (BOTH, "[0.1]", "real", Err("22003")),
    (BOTH, "[1e300]", "real", Err("22003")),
    (BOTH, "[float('nan')]", "real", Ok("NaN")),
    (BOTH, "[0.1], pa.float32()", "float8", Ok("0.10000000149011612")),
    (BOTH, "[0.1], pa.float32()", "numeric", Ok("0.1")),
    (BOTH, "[19.99]", "numeric(6,2)", Ok("19.99")),
    (BOTH, "[0.1+0.2]", "numeric(6,2)", Err("22003")),
    (BOTH, "[float('-inf')]", "numeric", Ok("-Infinity")),
    (PARQUET, "pa.array([1.5], pa.float32()).cast(pa.float16())", "real", Ok("1.5")),
    (BOTH, "[D('-12.50')]", "numeric", Ok("-12.50")),
    (BOTH, "[D('-12.50')]", "numeric(3,1)", Ok("-12.5")),
    (BOTH, "[D('-12.55')]", "numeric(3,1)", Err("22003")),
    (BOTH, "[D('12.55')]", "numeric(3,2)", Err("22003")),
    (BOTH, "[D('12.00')]", "int", Ok("12")),
    (BOTH, "[D('12.01')]", "int", Err("22003")),
    (BOTH, "[D('12.34')]", "float8", Ok("12.34")),
    (BOTH, "[D('12.340')]", "real", Ok("12.34")),
    (BOTH, "[D('0.12345678901234567890')]", "float8", Err("22003")),
    (BOTH, "[D('-' + '9'*36 + '.99')]", "numeric(38,2)", Ok("-999999999999999999999999999999999999.99")),
    (PARQUET, "[D('-1' + '0'*40 + '.5')]", "numeric", Ok("-10000000000000000000000000000000000000000.5")),
    (PARQUET, "[D('-1' + '0'*40 + '.5')]", "numeric(60,0)", Err("22003")),
];

#[rustfmt::skip]
const TIMES: &[Case] = &[
    (BOTH, "[date(1, 1, 1)]", "date", Ok("0001-01-01")),
    (BOTH, "[-2**31+5], pa.date32()", "date", Err("22008")),
    (BOTH, "[date(2024, 3, 1)]", "timestamp", Ok("2024-03-01 00:00:00")),
    (BOTH, "[date(2024, 3, 1)]", "timestamptz", Ok("2024-03-01 00:00:00+09")),
    (BOTH, "[datetime(2024, 3, 1)]", "date", Ok("2024-03-01")),
    (BOTH, "[datetime(2024, 3, 1, 1)]", "date", Err("22008")),
    (BOTH, "[datetime(2024, 3, 1, 1)]", "timestamptz", Ok("2024-03-01 01:00:00+09")),
    (BOTH, "[0], pa.timestamp('us', 'UTC')", "timestamptz", Ok("1970-01-01 09:00:00+09")),
    (BOTH, "[0], pa.timestamp('us', 'UTC')", "timestamp", Ok("1970-01-01 00:00:00")),
    (BOTH, "[0], pa.timestamp('us', 'UTC')", "text", Ok("1970-01-01 00:00:00+00:00")),
    (BOTH, "[-1500], pa.timestamp('ms')", "timestamp", Ok("1969-12-31 23:59:58.5")),
    (BOTH, "[1500], pa.timestamp('ms')", "timestamp(0)", Err("22008")),
    (BOTH, "[1000], pa.timestamp('ns')", "timestamp", Ok("1970-01-01 00:00:00.000001")),
    (BOTH, "[1010], pa.timestamp('ns')", "timestamp", Err("22008")),
    (BOTH, "[1010], pa.timestamp('ns')", "text", Ok("1970-01-01 00:00:00.00000101")),
    (PARQUET, "[2**62], pa.timestamp('ms')", "timestamp", Err("22008")),
    (PARQUET, "[time(23, 59, 59, 5000)], pa.time32('ms')", "time", Ok("23:59:59.005")),
    (PARQUET, "[1], pa.time64('ns')", "time", Err("22008")),
    (PARQUET, "[timedelta(seconds=5)]", "interval", Err("22P02")),
    (PARQUET, "[[timedelta(seconds=5)]]", "interval[]", Err("22P02")),
];

#[rustfmt::skip]
const STRINGS: &[Case] = &[
    (BOTH, "['日本']", "char(3)", Ok("日本 ")),
    (BOTH, "['abc']", "varchar(2)", Err("22001")),
    (BOTH, "[' 12 ']", "int", Ok("12")),
    (BOTH, "['x']", "int", Err("22P02")),
    (BOTH, "['10.0.0.1/8']", "inet", Ok("10.0.0.1/8")),
    (BOTH, "['{\"a\":1}']", "jsonb", Ok("{\"a\": 1}")),
    (BOTH, "['a\\0b']", "text", Err("22021")),
    (BOTH, "['a\\0\\\\']", "bytea", Ok("\\x61005c")),
    (BOTH, "[b'abc']", "text", Ok("abc")),
    (BOTH, "[b'\\xff']", "text", Err("22021")),
    (BOTH, "pa.array([b'\\xff']).view(pa.string())", "text", Err("22021")),
    (BOTH, "[bytes(range(16))]", "uuid", Ok("00010203-0405-0607-0809-0a0b0c0d0e0f")),
    (PARQUET, "[bytes(range(16))], pa.uuid()", "text", Ok("00010203-0405-0607-0809-0a0b0c0d0e0f")),
    (PARQUET, "pa.array(['a']).dictionary_encode()", "text", Ok("a")),
    (PARQUET, "[None], pa.null()", "date", Ok("NULL")),
];

#[rustfmt::skip]
const NESTED: &[Case] = &[
    (BOTH, "[[1, None, 3]]", "int[]", Ok("{1,NULL,3}")),
    (BOTH, "[[]], pa.list_(pa.int32())", "int[]", Ok("{}")),
    (BOTH, "[[2**40]]", "int[]", Err("22003")),
    (BOTH, "[[D('1.25')]]", "numeric(3,1)[]", Err("22003")),
    (BOTH, "[['NULL', '', 'a\"\\\\,}']]", "text[]", Ok(r#"{"NULL","","a\"\\,}"}"#)),
    (BOTH, "[[b'\\0']]", "bytea[]", Ok(r#"{"\\x00"}"#)),
    (BOTH, "[[date(2024, 1, 31)]]", "date[]", Ok("{2024-01-31}")),
    (BOTH, "[[[1, 2], [3, 4]]]", "int[]", Ok("{{1,2},{3,4}}")),
    (BOTH, "[[[1, 2], [3]]]", "int[]", Err("22P02")),
    (BOTH, "[[[], []]], pa.list_(pa.list_(pa.int32()))", "int[]", Err("22P02")),
    (BOTH, "[[[[1]], [None]]]", "int[]", Err("22P02")),
    (BOTH, "[[[1, 2], [3]]]", "jsonb[]", Ok(r#"{"[1, 2]",[3]}"#)),
    (BOTH, "[[1]]", "int", Err("22P02")),
    (BOTH, "[[1, 2]]", "text", Ok("[1,2]")),
    (BOTH, "[{'s': 'a\\n\"', 'f': float('nan'), 'd': D('1.50'), 't': datetime(2024, 1, 2), 'b': b'a'}]",
        "json", Ok(r#"{"s":"a\n\"","f":"NaN","d":1.50,"t":"2024-01-02T00:00:00","b":"\\x61"}"#)),
    (BOTH, "[[(1, ['a']), (2, None)]], pa.map_(pa.int32(), pa.list_(pa.string()))", "jsonb", Ok(r#"{"1": ["a"], "2": null}"#)),
    (BOTH, "[{'extra': 0, 'NAME': 'a b', 'n': 1}]", "pair", Ok(r#"(1,"a b")"#)),
    (BOTH, "[[{'n': 1, 'name': ''}, None]]", "pair[]", Ok(r#"{"(1,\"\")",NULL}"#)),
    (BOTH, "[{'n': 1}]", "pair", Err("22P02")),
    (&["orc"], "pa.UnionArray.from_sparse(pa.array([1], pa.int8()), [pa.array([1]), pa.array(['a'])])", "text", Ok("a")),
    (&["orc"], "pa.UnionArray.from_sparse(pa.array([1], pa.int8()), [pa.array([1]), pa.array(['7'])])", "jsonb", Ok(r#""7""#)),
    (&["orc"], "pa.ListArray.from_arrays([0, 2], pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 1]), pa.array(['a', 'a'])]))",
        "jsonb[]", Ok(r#"{1,"\"a\""}"#)),
];

#[rustfmt::skip]
const STRICT: &[Case] = &[
    (BOTH, "[0], pa.timestamp('us', 'UTC')", "timestamptz", Ok("1970-01-01 09:00:00+09")),
    (BOTH, "[0], pa.timestamp('us', 'UTC')", "timestamp", Err("22008")),
    (BOTH, "[0], pa.timestamp('ms', 'UTC')", "date", Err("22008")),
    (BOTH, "[[0]], pa.list_(pa.timestamp('us', 'UTC'))", "timestamp[]", Err("22008")),
    (PARQUET, "[2**63-1], pa.timestamp('us', 'UTC')", "timestamp", Ok("infinity")),
    (BOTH, "[0], pa.timestamp('us')", "timestamp", Ok("1970-01-01 00:00:00")),
    (BOTH, "[0], pa.timestamp('us')", "timestamptz", Ok("1970-01-01 00:00:00+09")),
    (BOTH, "[D('1.2500')]", "money", Ok("$1.25")),
    (BOTH, "[D('1.2501')]", "money", Err("22003")),
];

fn check(cases: &[Case], options: &str) {
    let t = Fixture::new();
    t.run("SET TimeZone = 'Asia/Tokyo'; SET lc_monetary = 'C'; CREATE TYPE pair AS (n int, name text)");
    let mut program = String::new();
    for (index, (formats, array, ..)) in cases.iter().enumerate() {
        let constructor = if array.starts_with('[') {
            "pa.array"
        } else {
            ""
        };
        for format in *formats {
            program += &format!("save('{index}.{format}', {{'v': {constructor}({array})}})\n");
        }
    }
    store(&t, &program);
    let mut wrong = Vec::new();
    for (index, &(formats, array, ty, expected)) in cases.iter().enumerate() {
        for format in formats {
            define(
                &t,
                &format!("{index}.{format}"),
                &format!("v {ty}"),
                options,
            );
            let found = t.try_rows(
                "SELECT CASE WHEN num_nulls(v) = 1 THEN 'NULL' ELSE format('%s', v) END FROM t",
            );
            match (&found, expected) {
                (Ok(rows), Ok(text)) if *rows == [[text]] => {}
                (Err(error), Err(code)) if error.sqlstate == code => {}
                _ => wrong.push(format!(
                    "{format}: {array} as {ty} gave {found:?}, not {expected:?}"
                )),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn numbers() {
    check(NUMBERS, "");
}

#[test]
fn dates_and_times() {
    check(TIMES, "");
}

#[test]
fn strings_and_bytes() {
    check(STRINGS, "");
}

#[test]
fn nested_values() {
    check(NESTED, "");
}

#[test]
fn a_strict_table_drops_no_offset_and_no_part_of_a_cent() {
    check(STRICT, "strict 'true'");
}

#[test]
fn a_bad_row_is_logged_with_its_number_and_values() {
    let t = Fixture::new();
    let keys = store(
        &t,
        "rows = {'id': [2**40 if i == 2500 else i for i in range(3000)], 'v': ['é'] * 3000}
save('a.parquet', rows, row_group_size=1000)
save('a.orc', rows, stripe_size=1, batch_size=1000)",
    );
    for key in keys {
        define(&t, &key, "id int, v text", "");
        t.error("SELECT * FROM t")
            .is("22003")
            .has("1099511627776")
            .has("2501")
            .has("column id")
            .has(&key);
        define(
            &t,
            &key,
            "id int, v text",
            "reject_limit '1', log_into 'errors'",
        );
        // The limit turns skipping off, so the condition cannot hide the row.
        assert_eq!(t.value("SELECT count(v) FROM t WHERE id < 10"), "10");
        assert_eq!(
            t.value("DELETE FROM errors RETURNING rownum, column_name, rawrecord"),
            r#"2501|id|{"id":1099511627776,"v":"é"}"#
        );
    }
}

#[test]
fn strings_are_converted_to_the_databases_encoding() {
    let t = Setup::default().encoding("LATIN1").start();
    for key in store(
        &t,
        "both('a', {'é': ['é', '日', 'z'], 'l': [['ü'], [], None]})",
    ) {
        define(
            &t,
            &key,
            "é text, l text[]",
            "reject_limit '1', log_into 'errors'",
        );
        assert_eq!(
            t.lines("SELECT é, octet_length(é), l::text IS NULL FROM t"),
            ["é|1|f", "z|1|t"]
        );
        assert_eq!(
            t.value("DELETE FROM errors RETURNING sqlstate, rawrecord"),
            r#"22P05|{"\u00e9":"\u65e5","l":"{}"}"#
        );
    }
}
