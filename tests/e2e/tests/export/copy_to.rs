//! The bytes of an export equal those of `COPY TO`.

use bucket_e2e::*;

use crate::{bytes_below, writable};

/// Each type with its edge values and a seeded random one.
#[rustfmt::skip]
const TYPES: &[(&str, &[&str], &str)] = &[
    ("bool", &["t", "f"], "random() < 0.5"),
    ("int2", &["-32768", "32767", "0"], "random() * 60000 - 30000"),
    ("int4", &["-2147483648", "2147483647"], "(random() - 0.5) * 10 ^ (random() * 9)"),
    ("int8", &["-9223372036854775808", "9223372036854775807"], "(random() - 0.5) * 10 ^ (random() * 19)"),
    ("float4", &["NaN", "Infinity", "-Infinity", "0", "-0", "1e-45", "3.4028235e38", "100000", "1e6", "0.0001", "0.00001", "16777216"],
        "(random() - 0.5) * 10 ^ (random() * 60 - 30)"),
    ("float4", &["3e10", "33554448"], "floor(random() * 9999) * 10 ^ floor(random() * 12)"),
    ("float4", &[], "2 ^ (24 + random() * 8)"),
    ("float8", &["NaN", "-Infinity", "-0", "5e-324", "1.7976931348623157e308", "1e14", "1e15", "123456789012345.6", "0.0001", "1e-5", "0.1"],
        "(random() - 0.5) * 10 ^ (random() * 600 - 300)"),
    ("float8", &["1e23", "2e23", "5e22", "9007199254740992"], "floor(random() * 99999)::numeric * 10::numeric ^ floor(random() * 26)::int"),
    ("float8", &[], "2 ^ (52 + random() * 12)"),
    ("numeric", &["NaN", "Infinity", "-Infinity", "0", "0.000", "10000", "0.0001", "0.00001", "-99999999.99990", "1e300", "-1e-300", "1e-70"],
        "round(((random() - 0.5) * 10 ^ (random() * 40 - 15))::numeric, (random() * 25)::int)"),
    ("numeric(15,2)", &["0", "-0.01", "9999999999999.99"], "random() * 100000"),
    ("numeric(5,-3)", &["0", "12345678"], "random() * 1e7"),
    ("date", &["infinity", "-infinity", "4714-11-24 BC", "5874897-12-31", "0001-01-01", "0001-12-31 BC", "2000-02-29", "1900-03-01", "10000-01-01"],
        "date '2000-01-01' + ((random() - 0.5) * 10 ^ (random() * 6.5))::int"),
    ("time", &["00:00", "24:00", "23:59:59.999999", "10:00:00.1", "00:00:10.000010"], "time '00:00' + random() * interval '24h'"),
    ("timestamp", &["infinity", "-infinity", "4714-11-24 00:00 BC", "294276-12-31 23:59:59.999999", "1999-12-31 23:59:59.5"],
        "timestamp '2000-01-01' + (random() - 0.5) * interval '9000 years'"),
    ("timestamp(0)", &[], "timestamp '2000-01-01' + random() * interval '30 years'"),
    ("timestamptz", &["infinity", "-infinity", "4714-11-25 00:00+00 BC", "294276-12-31 23:59:59.999999+00", "1800-01-01 00:00+00", "2021-11-07 05:59:59.999999+00", "2021-11-07 06:00+00"],
        "timestamptz '1990-01-01+00' + (random() - 0.5) * interval '300 years'"),
    ("uuid", &["00000000-0000-0000-0000-000000000000"], "md5(random()::text)"),
    ("text", &["", " ", "\\.", "\\N", "a,b", "a\"b", "'", "a\tb", "a\nb", "a\rb", "\u{8}\u{b}\u{c}\u{1}", "é漢😀", "a|b;c"],
        "repeat(chr(1 + (random() * 200)::int), (random() * 3)::int) || left(md5(random()::text), (random() * 6)::int)"),
    ("varchar(5)", &["", "a b "], "left(md5(random()::text), 5)"),
    ("char(4)", &["", "é"], "left(md5(random()::text), (random() * 4)::int)"),
    ("bytea", &["", "\\x00ff5c"], "decode(md5(random()::text), 'hex')"),
    ("json", &["null", "{\"a\":\n [1, \"\\\\\"]}"], "to_json(random())"),
    ("jsonb", &["\"\"", "{\"a,b\": null}"], "to_jsonb(random())"),
    ("interval", &["-1 year +2 days -00:00:01.5"], "(random() - 0.5) * interval '999 days'"),
    ("text[]", &["{}", "{NULL,\"NULL\",\"a b\"}", "[0:0]={x}"], "ARRAY[random()::text]"),
];

/// Fills `source` with every type, and returns its column definitions.
pub fn every_type(t: &Fixture, rows: usize) -> String {
    let (mut definitions, mut values) = (vec!["n int".to_owned()], vec!["n".to_owned()]);
    for (number, (ty, edges, random)) in TYPES.iter().enumerate() {
        let edge = |(at, text): (usize, &&str)| format!("WHEN n = {at} THEN $e${text}$e$::{ty} ");
        let edges: String = edges.iter().enumerate().map(edge).collect();
        definitions.push(format!("c{number} {ty}"));
        values.push(format!(
            "CASE {edges} WHEN random() < 0.05 THEN NULL ELSE ({random})::{ty} END"
        ));
    }
    let (definitions, values) = (definitions.join(", "), values.join(", "));
    t.run(&format!(
        "CREATE TABLE source ({definitions}); SELECT setseed(0.25);
         INSERT INTO source SELECT {values} FROM generate_series(0, {rows} - 1) n"
    ));
    definitions
}

#[track_caller]
fn assert_like_copy(t: &Fixture, columns: &str, options: &str, copy_options: &str) {
    let prefix = format!("{:03}/", t.keys("").len());
    writable(t, "w", columns, &prefix, options);
    t.run("INSERT INTO w SELECT * FROM source ORDER BY n; DROP FOREIGN TABLE w");
    let ours = bytes_below(t, &prefix);
    let copys = t.copy_out(&format!(
        "COPY (SELECT * FROM source ORDER BY n) TO STDOUT ({copy_options})"
    ));
    for (ours, copys) in ours
        .split(|&byte| byte == b'\n')
        .zip(copys.split(|&byte| byte == b'\n'))
    {
        assert_eq!(
            ours.escape_ascii().to_string(),
            copys.escape_ascii().to_string(),
            "{options}"
        );
    }
    assert_eq!(ours.len(), copys.len(), "{options}");
}

#[test]
fn every_type_across_batches() {
    let t = Fixture::new();
    let columns = every_type(&t, 6000);
    t.run("SET TimeZone = 'America/New_York'");
    assert_like_copy(&t, &columns, "format 'csv'", "FORMAT csv");
}

#[test]
fn dialects_and_time_zones() {
    let t = Fixture::new();
    let columns = every_type(&t, 150);
    let cases = [
        ("UTC", "format 'text'", "FORMAT text"),
        (
            "Asia/Kathmandu",
            r"format 'txt', escape '\', header 'true'",
            "DELIMITER ',', HEADER",
        ),
        (
            "Europe/Amsterdam",
            "delimiter '-', null '(null)'",
            "DELIMITER '-', NULL '(null)'",
        ),
        (
            "Australia/Lord_Howe",
            "delimiter '\\u0001'",
            "DELIMITER E'\\001'",
        ),
        (
            "<+99>-99:30",
            "format 'csv', header 'true', force_quote '*'",
            "FORMAT csv, HEADER, FORCE_QUOTE *",
        ),
        (
            "America/St_Johns",
            "format 'csv', delimiter ' ', null '0'",
            "FORMAT csv, DELIMITER ' ', NULL '0'",
        ),
        (
            "Etc/GMT+5",
            "format 'csv', quote '''', escape '\\', force_quote 'c0'",
            "FORMAT csv, QUOTE '''', ESCAPE '\\', FORCE_QUOTE (c0)",
        ),
    ];
    for (zone, options, copy_options) in cases {
        t.run(&format!("SET TimeZone = '{zone}'"));
        assert_like_copy(&t, &columns, options, copy_options);
    }
}

#[test]
fn encodings_whose_characters_hold_ascii_bytes() {
    let t = Fixture::new();
    t.run("CREATE TABLE source AS SELECT 1 n, '表能,ポ\\' \"表\"");
    for encoding in ["SJIS", "GBK", "GB18030", "EUC_JP"] {
        for format in ["text", "csv"] {
            let options =
                format!("format '{format}', header 'true', delimiter '|', encoding '{encoding}'");
            let copy_options =
                format!("FORMAT {format}, HEADER, DELIMITER '|', ENCODING '{encoding}'");
            assert_like_copy(&t, "n int, \"表\" text", &options, &copy_options);
        }
    }
}

#[test]
fn toasted_values_domains_and_dropped_columns() {
    let t = Fixture::new();
    t.run(
        "CREATE DOMAIN price AS numeric(9,2);
         CREATE TABLE source (n int, packed text, outside text, p price, big numeric);
         ALTER TABLE source ALTER outside SET STORAGE external;
         INSERT INTO source VALUES (1, repeat('ab', 9000), repeat('c,', 9000), 1.5, repeat('7', 20000)::numeric)",
    );
    writable(
        &t,
        "w",
        "gone int, n int, packed text, outside text, p price, big numeric",
        "",
        "format 'csv'",
    );
    t.run("ALTER TABLE w DROP gone; INSERT INTO w TABLE source");
    assert_eq!(
        bytes_below(&t, ""),
        t.copy_out("COPY source TO STDOUT (FORMAT csv)")
    );
}

#[test]
fn the_sessions_styles_neither_apply_nor_change() {
    let t = Fixture::new();
    writable(
        &t,
        "w",
        "d date, ds date[], i interval, f float8, fs float8[], bs bytea[]",
        "",
        "",
    );
    t.run(
        "SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -5;
         SET bytea_output = escape;
         INSERT INTO w SELECT d, ARRAY[d], make_interval(days => -1, hours => -2), f, ARRAY[f], '{a}'
         FROM (SELECT date '2024-02-01' d, 1 / 3::float8 f) v",
    );
    assert_eq!(
        crate::text_below(&t, ""),
        "2024-02-01\t{2024-02-01}\t-1 days -02:00:00\t0.3333333333333333\t{0.3333333333333333}\t{\"\\\\\\\\x61\"}\n"
    );
    assert_eq!(
        t.value("SELECT date '2024-02-01', interval '1 day', 1 / 3::float8"),
        "01/02/2024|1 0:00:00|0.3333333333"
    );
}
