//! Arrays, composite values and plain `numeric` leave in other engines' types, or as text.

use bucket_e2e::*;

use crate::PRELUDE;
use crate::writing::{AS_TEXT, FORMATS, VALUES, export};

const TYPES: &str =
    "CREATE TYPE pair AS (n int, gone int, name text); ALTER TYPE pair DROP ATTRIBUTE gone;
    CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN ints AS int[]; CREATE DOMAIN one_pair AS pair;
    CREATE TYPE parcel AS (owner one_pair, sizes ints, amount numeric, at timestamptz);
    SET TimeZone = 'Asia/Kolkata'";

#[test]
fn every_type_reads_back_from_a_list_and_a_struct() {
    let t = Fixture::new();
    t.run(TYPES);
    let (mut fields, mut lists, mut cells) = (Vec::new(), Vec::new(), Vec::new());
    let mut arrays = Vec::new();
    for (index, (ty, values)) in VALUES.iter().enumerate() {
        let ty = ty.replace("int[]", "ints");
        fields.push(format!("c{index} {ty}"));
        arrays.push(format!("array_agg(c{index}::text)::text::{ty}[]"));
        lists.push(format!("c{index} {ty}[]"));
        cells.push(format!("(ARRAY[{values}]::text[])[n]::{ty}"));
    }
    let columns = format!("one whole, many whole[], {}", lists.join(", "));
    t.run(&format!(
        "CREATE TABLE whole ({}); INSERT INTO whole SELECT {} FROM generate_series(1, 6) n;
         CREATE TABLE source ({columns});
         INSERT INTO source SELECT w, ARRAY[NULL, w] FROM whole w; INSERT INTO source DEFAULT VALUES;
         INSERT INTO source SELECT NULL, '{{}}', {} FROM whole",
        fields.join(", "),
        cells.join(", "),
        arrays.join(", ")
    ));
    for format in FORMATS {
        let options = (format, ", empty_as_null 'true'");
        export(&t, &format!("{format}/"), &columns, options, "TABLE source");
        assert_eq!(t.rows("TABLE back"), t.rows("TABLE source"), "{format}");
    }
}

#[test]
fn other_engines_see_lists_structs_and_decimals() {
    let t = Fixture::new();
    t.run(TYPES);
    let columns = "n numeric, tags text[], parcels parcel[], grid ints[], f float8[]";
    let rows = r#"VALUES (993.33, '{a,NULL,"b,c"}'::text[],
          ARRAY[(ROW(1, 'x'), '{2,3}', 0.5, NULL), NULL, (NULL, '{}', NULL, NULL)]::parcel[],
          '{"{1}","{}",NULL}'::ints[], '{1,NaN}'::float8[]),
        (6657.33, '{}', NULL, NULL, NULL)"#;
    let check = "
expected = [
    {'n': D('993.33'), 'tags': ['a', None, 'b,c'], 'grid': [[1], [], None], 'parcels': [
        {'owner': {'n': 1, 'name': 'x'}, 'sizes': [2, 3], 'amount': D('0.5'), 'at': None}, None,
        {'owner': None, 'sizes': [], 'amount': None, 'at': None}]},
    {'n': D('6657.33'), 'tags': [], 'parcels': None, 'grid': None}]
def check(rows):
    assert str([row.pop('f') for row in rows]) == '[[1.0, nan], None]' and rows == expected, rows
content = sys.stdin.buffer.read()
";
    let parquet = "check(pq.read_table(pa.BufferReader(content)).to_pylist())
import duckdb, tempfile
with tempfile.NamedTemporaryFile(suffix='.parquet') as file:
    file.write(content); file.flush()
    db = duckdb.connect(config={'autoinstall_known_extensions': False, 'autoload_known_extensions': False})
    rows = db.read_parquet(file.name)
    check(rows.to_arrow_table().to_pylist())
    print(*rows.types[:2], rows.types[3], rows.max('n').fetchall()[0][0], sep='|')";
    let orc = "table = orc.read_table(pa.BufferReader(content))
check(table.to_pylist())
print(table.schema.field('n').type)";
    let avro = "import fastavro
file = fastavro.reader(io.BytesIO(content))
check(list(file))
print(*map(file.writer_schema['fields'][0]['type'][1].get, ['precision', 'scale']))";
    for (format, program, expected) in [
        (
            "parquet",
            parquet,
            "DECIMAL(38,18)|VARCHAR[]|INTEGER[][]|6657.330000000000000000\n",
        ),
        ("orc", orc, "decimal128(38, 18)\n"),
        ("avro", avro, "38 18\n"),
    ] {
        let folder = format!("{format}/");
        export(&t, &folder, columns, (format, ""), rows);
        let content = t.get(&t.keys(&folder)[0]);
        let printed = python(&format!("{PRELUDE}{check}{program}"), content);
        assert_eq!(String::from_utf8(printed).unwrap(), expected);
    }
}

#[test]
fn what_does_not_fit_fails_unless_it_is_text() {
    let t = Fixture::new();
    t.run(TYPES);
    for format in FORMATS {
        for (index, (ty, value, sqlstate, text)) in [
            ("numeric", "1e-19", "22003", "decimal(38,18)"),
            ("numeric", "1e20", "22003", "decimal(38,18)"),
            ("numeric", "-Infinity", "22003", "Infinity"),
            ("numeric(9,2)", "NaN", "22003", "NaN"),
            ("numeric[]", "{1.50,NaN}", "22003", "NaN"),
            ("int[]", "{{1},{2}}", "2202E", "2 dimensions"),
            ("ints", "[0:1]={1,2}", "2202E", "lower bound is 0"),
            ("parcel", r#"(,"{{1}}",,)"#, "2202E", "2 dimensions"),
            ("timestamp", "294276-01-01", "22008", "294247"),
        ]
        .into_iter()
        .enumerate()
        {
            let (folder, row) = (
                format!("{format}/{index}/"),
                format!("VALUES ('{value}'::{ty})"),
            );
            let options = format!("format '{format}', write_only 'true'");
            t.table("typed", &format!("v {ty}"), &folder, &options);
            let error = t.error(&format!("INSERT INTO typed {row}"));
            error.is(sqlstate).has(text).has("column v").has("as_text");
            t.run("DROP FOREIGN TABLE typed");
            export(
                &t,
                &folder,
                &format!("v {ty} {AS_TEXT}"),
                (format, ""),
                &row,
            );
            assert_eq!(t.rows("TABLE back"), t.rows(&row), "{format}");
        }
    }
}

#[test]
fn as_text_and_avros_names_are_checked() {
    let t = Fixture::new();
    t.run(r#"CREATE TYPE odd AS ("a b" int)"#);
    for (columns, format, text) in [
        (
            format!("v numeric {AS_TEXT}"),
            "csv",
            "does not apply to format",
        ),
        (
            format!("v bytea {AS_TEXT}"),
            "orc",
            "does not apply to type",
        ),
        (r#""Last Name" text"#.to_owned(), "avro", "option name"),
        ("v odd".to_owned(), "avro", "as_text"),
    ] {
        let options = format!("format '{format}', write_only 'true'");
        let create = t.table_sql("w", &columns, "out/", &options);
        t.error(&format!("{create}; INSERT INTO w DEFAULT VALUES"))
            .has(text);
    }
}

#[test]
fn partitions_keep_their_nested_values() {
    let t = Fixture::new();
    t.run(TYPES);
    let columns = "p int[] OPTIONS (partition 'true'), v pair[]";
    let rows = "SELECT ARRAY[n % 40], ARRAY[(n, 'x')::pair] FROM generate_series(1, 200) n";
    export(&t, "out/", columns, ("avro", ", manifest 'true'"), rows);
    t.run("ALTER FOREIGN TABLE back OPTIONS (manifest 'true')");
    t.assert_same("TABLE back", rows);
}

#[test]
fn a_list_too_large_to_read_back_is_refused() {
    let t = Fixture::new();
    t.table("w", "v int[]", "out/", "format 'orc', write_only 'true'");
    t.run("SET bucket_fdw.max_record_size = '1MB'");
    for element in ["1", "NULL::int"] {
        t.error(&format!(
            "INSERT INTO w SELECT array_fill({element}, '{{200000}}')"
        ))
        .is("54000")
        .has("max_record_size");
    }
}
