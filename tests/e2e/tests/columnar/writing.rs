//! Exports read back exactly, here and in pyarrow.

use bucket_e2e::*;

use crate::PRELUDE;

pub const FORMATS: [&str; 3] = ["parquet", "orc", "avro"];

/// Each type with its extremes, as an array's elements.
#[rustfmt::skip]
pub const VALUES: &[(&str, &str)] = &[
    ("boolean", "true, false"),
    ("smallint", "-32768, 32767"),
    ("int", "-2147483648, 2147483647"),
    ("bigint", "-9223372036854775808, 9223372036854775807"),
    ("real", "'NaN', '-0', '-Infinity', '1e-45', '3.4028235e38'"),
    ("float8", "'NaN', '-0', 'Infinity', '5e-324', '0.1'"),
    ("numeric", "'1.500000000000000000', '-99999999999999999999.999999999999999999'"),
    ("numeric(9,2)", "-9999999.99, 0, 0.01"),
    ("numeric(18,18)", "-0.999999999999999999, 1e-18"),
    ("numeric(38,3)", "-1e34, 1e35 - 0.001"),
    ("numeric(50,10)", "-1e39, 'NaN'"),
    ("numeric(3,-2)", "99900, -100"),
    ("numeric(2,5)", "0.00099"),
    ("date", "'infinity', '-infinity', '4714-11-24 BC', '5874897-12-31', '1582-10-10'"),
    ("time", "'00:00', '12:00', '23:59:59.999999'"),
    ("timetz", "'12:00+05:45'"),
    ("timestamp", "'infinity', '-infinity', '4714-11-24 00:00:00.5 BC', '294246-12-31 23:59:59.999999'"),
    ("timestamp", "'1969-12-31 23:59:59.5', '1969-12-31 23:59:59.0005', '1969-12-31 23:59:58.5', '1970-01-01'"),
    ("timestamptz(3)", "'infinity', '0001-01-01 00:00+00 BC', '2024-03-31 02:30:00.123+02'"),
    ("interval", "'-1 year 2 days -00:00:00.000001', '178000000 years'"),
    ("uuid", "'ffffffff-0000-0000-0000-000000000001'"),
    ("text", r"'', E'a\n\\é', repeat('長', 2000)"),
    ("char(4)", "'a', ''"),
    ("varchar(3)", "'a  '"),
    ("bytea", r"'', '\x00ff5c'"),
    ("json", r#"'{"b": 1,  "b": 2}', 'null', '"a"'"#),
    ("jsonb", "'[1.0, {}]'"),
    ("int[]", "'{}', '{1,NULL}'"),
    ("pair", "'(1,\"a b\")', '(,)'"),
    ("mood", "'sad'"),
    ("money", "'-1.25'"),
    ("bit varying", "'101', ''"),
    ("int4range", "'empty', '[1,)'"),
    ("inet", "'::1'"),
    ("point", "'(0.1,-2)'"),
];

pub const AS_TEXT: &str = "OPTIONS (as_text 'true')";

/// Writes a query's rows below `folder`, and makes `back` read them.
pub fn export(
    t: &Fixture,
    folder: &str,
    columns: &str,
    (format, options): (&str, &str),
    query: &str,
) {
    t.run("DROP FOREIGN TABLE IF EXISTS out, back");
    t.table(
        "out",
        columns,
        folder,
        &format!("format '{format}', write_only 'true' {options}"),
    );
    let columns = &columns.replace(AS_TEXT, "");
    t.table("back", columns, folder, &format!("format '{format}'"));
    t.run(&format!("INSERT INTO out {query}"));
}

/// What a Python program prints of `table`, which pyarrow or fastavro read from the folder's first object.
fn inspect(t: &Fixture, folder: &str, program: &str) -> String {
    let read = "content = sys.stdin.buffer.read()
if content[:3] == b'Obj':
    import fastavro
    file = fastavro.reader(io.BytesIO(content))
    table = pa.Table.from_pylist(list(file))
else:
    file = (orc.ORCFile if content[:3] == b'ORC' else pq.ParquetFile)(pa.BufferReader(content))
    table = file.read()
table.validate(full=True)
";
    let printed = python(
        &format!("{PRELUDE}{read}{program}"),
        t.get(&t.keys(folder)[0]),
    );
    String::from_utf8(printed).unwrap()
}

#[test]
fn every_type_reads_back_exactly() {
    let t = Fixture::new();
    t.run("CREATE TYPE pair AS (n int, name text); CREATE TYPE mood AS ENUM ('sad'); SET TimeZone = 'Asia/Kolkata'");
    let (mut columns, mut cells) = (Vec::new(), Vec::new());
    for (index, (ty, values)) in VALUES.iter().enumerate() {
        columns.push(format!("c{index} {ty}"));
        cells.push(format!("(ARRAY[{values}]::text[])[n]::{ty}"));
    }
    let columns = columns.join(", ");
    t.run(&format!(
        "CREATE TABLE source ({columns}); INSERT INTO source SELECT {} FROM generate_series(1, 6) n",
        cells.join(", ")
    ));
    for format in FORMATS {
        export(
            &t,
            &format!("{format}/"),
            &columns,
            (format, ""),
            "TABLE source",
        );
        assert_eq!(t.rows("TABLE back"), t.rows("TABLE source"), "{format}");
        // Our own statistics must not rule out any of the values.
        for (index, (ty, _)) in VALUES
            .iter()
            .enumerate()
            .filter(|(_, (ty, _))| !["json", "point"].contains(ty))
        {
            for value in t.lines(&format!(
                "SELECT quote_literal(c{index}) FROM source WHERE num_nulls(c{index}) = 0"
            )) {
                let found = t.value(&format!(
                    "SELECT count(*) FROM back WHERE c{index} = {value}::{ty}"
                ));
                assert_eq!(found, "1", "{format}: {value} as {ty}");
            }
        }
    }
}

#[test]
fn pyarrow_reads_the_types_and_values() {
    let t = Fixture::new();
    let columns = "b boolean, s smallint, i int, l bigint, f real, d float8, n numeric(9,2), m numeric(15,2), \
                   w numeric(30,1), u numeric, day date, wall timestamp, at timestamptz, t text, y bytea, \
                   a int[], clock time, id uuid, j jsonb";
    let row = "VALUES (true, -1, 2, 3, 0.5, 0.1, -1.25, 12.5, -1e25, 1.50, '1969-07-20', '1969-12-31 23:59:59.25', \
               '2024-03-01 12:00:00.000001+09', 'é', '\\x00ff', '{1,2}', '01:02:03', \
               '00000000-0000-0000-0000-000000000001', '[1]')";
    let shared = "\
b bool True None
s int16 -1 None
i int32 2 None
l int64 3 None
f float 0.5 None
d double 0.1 None
n decimal128(9, 2) -1.25 None
m decimal128(15, 2) 12.50 None
w decimal128(30, 1) -10000000000000000000000000.0 None
u decimal128(38, 18) 1.500000000000000000 None
day date32[day] 1969-07-20 None
wall timestamp[UNIT] 1969-12-31 23:59:59.250000 None
at timestamp[UNIT, tz=UTC] 2024-03-01 03:00:00.000001+00:00 None
t string é None
y binary b'\\x00\\xff' None
a list<ITEM: int32> [1, 2] None
";
    let id = "00000000-0000-0000-0000-000000000001";
    for (format, unit, [clock, uuid, json]) in [
        (
            "parquet",
            "us",
            [
                "time64[us]",
                "extension<arrow.uuid>",
                "extension<arrow.json>",
            ],
        ),
        ("orc", "ns", ["string"; 3]),
    ] {
        let folder = format!("{format}/");
        export(
            &t,
            &folder,
            columns,
            (format, ""),
            &format!("{row}, ({})", ["NULL"; 19].join(", ")),
        );
        let printed = inspect(
            &t,
            &folder,
            "for f in table.schema: print(f.name, f.type, *table[f.name].to_pylist())",
        );
        let item = if format == "orc" { "item" } else { "element" };
        let own = format!("clock {clock} 01:02:03 None\nid {uuid} {id} None\nj {json} [1] None\n");
        assert_eq!(
            printed,
            shared.replace("UNIT", unit).replace("ITEM", item) + &own
        );
    }
}

#[test]
fn each_codec_is_the_files_own() {
    let t = Fixture::new();
    let query = "SELECT n, CASE WHEN n % 7 > 0 THEN repeat(n::text, 20) END FROM generate_series(1, 5000) n";
    for (format, codec, named) in [
        ("parquet", "auto", "SNAPPY"),
        ("parquet", "none", "UNCOMPRESSED"),
        ("parquet", "gzip", "GZIP"),
        ("parquet", "zstd", "ZSTD"),
        ("parquet", "lz4", "LZ4"),
        ("orc", "auto", "SNAPPY"),
        ("orc", "none", "UNCOMPRESSED"),
        ("orc", "deflate", "ZLIB"),
        ("orc", "zstd", "ZSTD"),
        ("orc", "lz4", "LZ4"),
        ("avro", "auto", "deflate"),
        ("avro", "none", "null"),
        ("avro", "snappy", "snappy"),
        ("avro", "bzip2", "bzip2"),
        ("avro", "xz", "xz"),
        ("avro", "zstd", "zstandard"),
    ] {
        let (folder, option) = (
            format!("{format}/{codec}/"),
            format!(", compression '{codec}'"),
        );
        export(
            &t,
            &folder,
            "id int NOT NULL, v text",
            (format, &option),
            query,
        );
        assert!(t.keys(&folder)[0].ends_with(format));
        t.assert_same("TABLE back", query);
        let program = "assert table.to_pylist() == [{'id': n, 'v': str(n) * 20 if n % 7 else None} for n in range(1, 5001)]
print(file.codec if content[:3] == b'Obj' else file.compression if content[:3] == b'ORC' else file.metadata.row_group(0).column(1).compression)";
        assert_eq!(inspect(&t, &folder, program).trim(), named);
    }
}

#[test]
fn a_large_export_has_several_groups_and_objects() {
    let t = Fixture::new();
    let query = "SELECT n, md5(n::text) || md5((-n)::text) FROM generate_series(1, 40000) n";
    for format in FORMATS {
        let folder = format!("{format}/");
        export(
            &t,
            &folder,
            "id int, v text",
            (format, ", max_file_size '1MB'"),
            query,
        );
        assert!(t.keys(&folder).len() > 1);
        t.assert_same("TABLE back", query);
        assert_eq!(t.value("SELECT count(v) FROM back WHERE id > 39990"), "10");
        let program = "print(table['id'].to_pylist() == list(range(1, len(table) + 1)))";
        assert_eq!(inspect(&t, &folder, program), "True\n");
    }
}

#[test]
fn a_value_that_would_not_read_back_is_refused() {
    let t = Fixture::new();
    for format in FORMATS {
        let options = format!("format '{format}', write_only 'true'");
        t.table(format, "n numeric(9,2), at timestamp", "out/", &options);
        t.error(&format!("INSERT INTO {format} (n) VALUES ('NaN')"))
            .is("22003")
            .has("NaN")
            .has("column n");
        t.error(&format!(
            "INSERT INTO {format} (at) VALUES ('294276-01-01')"
        ))
        .is("22008");
    }
    assert!(t.keys("out/").is_empty());
}

#[test]
fn text_is_written_as_utf8_from_any_database() {
    let t = Setup::default().encoding("LATIN1").start();
    export(
        &t,
        "avro/",
        "v text[]",
        ("avro", ""),
        "VALUES ('{größe}'::text[])",
    );
    assert_eq!(
        inspect(&t, "avro/", "print(table.to_pylist())"),
        "[{'v': ['größe']}]\n"
    );
    for format in crate::FORMATS {
        let folder = format!("{format}/");
        export(&t, &folder, "é text", (format, ""), "VALUES ('größe')");
        assert_eq!(
            inspect(&t, &folder, "print(table.to_pylist())"),
            "[{'é': 'größe'}]\n"
        );
        assert_eq!(t.value("TABLE back"), "größe");
    }
}

/// Older readers ignore the bounds under any other order, or refuse the file.
#[test]
fn parquet_floats_keep_their_types_order() {
    let t = Fixture::new();
    let (columns, rows) = ("a real, n int, b float8", "VALUES (1, 1, -2), (3, 2, 0.5)");
    export(&t, "out/", columns, ("parquet", ""), rows);
    let program = r"print(content[:-8].endswith(b'\x3c' + 3 * b'\x1c\0\0' + b'\0'))
bounds = file.metadata.row_group(0).column(2).statistics
print(bounds.min, bounds.max)";
    assert_eq!(inspect(&t, "out/", program), "True\n-2.0 0.5\n");
}

#[test]
fn the_end_of_the_day_is_written_as_text() {
    let t = Fixture::new();
    let columns = "clock time OPTIONS (as_text 'true')";
    for format in FORMATS {
        let prefix = format!("{format}/");
        export(&t, &prefix, columns, (format, ""), "SELECT time '24:00'");
        assert_eq!(t.lines("TABLE back"), ["24:00:00"], "{format}");
    }
}
