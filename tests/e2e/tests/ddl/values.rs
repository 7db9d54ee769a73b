//! What the warehouses' tables write, and values that take more than one table to show.

use super::*;

fn exported(t: &Fixture, prefix: &str) -> String {
    String::from_iter(t.keys(prefix).iter().map(|key| t.get_text(key)))
}

#[test]
fn the_formatters_order_survives_a_dump() {
    let t = Fixture::new();
    t.put("in/a", "XXYYY\n");
    let formatter = "format 'custom', formatter 'fixedwidth_in'";
    t.table(
        "swapped",
        "a text, b text",
        "in/",
        &format!("{formatter}, b '2', a '3'"),
    );
    t.table(
        "straight",
        "b text, a text",
        "in/",
        &format!("{formatter}, b '2', a '3'"),
    );
    let restored = Setup::default().bucket_of(&t).without_extension().start();
    restored.psql(t.pg_dump(&[]));
    for t in [&t, &restored] {
        t.run("ALTER FOREIGN TABLE straight OPTIONS (ADD encoding 'UTF8')");
        assert_eq!(
            t.lines("SELECT a, b FROM swapped UNION ALL SELECT a, b FROM straight"),
            ["YYY|XX", "YYY|XX"]
        );
    }
    t.error(&format!(
        "CREATE FOREIGN TABLE pasted (b text, a text) SERVER lake OPTIONS (a '3', b '2', {formatter}, location 's3://b/')"
    ))
    .is("22023")
    .has("field_order");
}

#[test]
fn greenplum_writes_empty_strings_as_it_does_there() {
    let t = Fixture::new();
    t.run(
        "SELECT bucket_fdw.execute($$
        CREATE WRITABLE EXTERNAL TABLE w (a text, b text, c char(2)) LOCATION ('s3://$BUCKET/text/')
          FORMAT 'TEXT' (DELIMITER '|' NULL '');
        INSERT INTO w VALUES ('', NULL, '');
        CREATE WRITABLE EXTERNAL TABLE f (a text, b text) LOCATION ('s3://$BUCKET/fixed/')
          FORMAT 'CUSTOM' (formatter=fixedwidth_out, b=2, a=3, null='-');
        INSERT INTO f VALUES ('', NULL), ('x ', 'y') $$, 'lake')",
    );
    assert_eq!(exported(&t, "text/"), "||  \n");
    assert_eq!(exported(&t, "fixed/"), "-    \ny x  \n");
}

#[test]
fn dws_writes_its_types_alignment_header_and_prefix() {
    let t = Fixture::new();
    t.put("out/head.txt", "N R  V   C    AT\r\nmore\n");
    t.run(&execute_sql(
        "CREATE FOREIGN TABLE w (n tinyint POSITION(0,2), r raw POSITION(2,3), v varchar2(4) POSITION(5,4),
           c char(3) POSITION(9,5), at smalldatetime POSITION(14,19)) SERVER lake
         OPTIONS (location 'obs://$BUCKET/out', format 'fixed', out_fix_alignment 'align_right', header 'true',
           fileheader 'head.txt', out_filename_prefix 'day1') WRITE ONLY;
         INSERT INTO w VALUES (1, '\\xab', 'é', 'c', '2024-01-31 10:20:30')",
    ));
    assert_eq!(
        exported(&t, "out/day1"),
        "N R  V   C    AT\n1 AB   é  c  2024-01-31 10:21:00\n"
    );
    t.error("INSERT INTO w (v) VALUES (' x')")
        .is("22000")
        .has("leading spaces");
    t.run("ALTER FOREIGN TABLE w OPTIONS (SET fileheader 'gone')");
    t.error("INSERT INTO w (n) VALUES (1)")
        .is("58P01")
        .has("out/gone");
    for name in ["/etc/passwd", "../head.txt"] {
        t.error(&format!(
            "ALTER FOREIGN TABLE w OPTIONS (SET fileheader '{name}')"
        ))
        .is("22023");
    }
}

#[test]
fn a_header_file_takes_the_right_to_read_files() {
    let t = Fixture::new();
    let ann = owner(&t, "ann");
    t.run(&format!("GRANT pg_write_server_files TO {}", ann.user()));
    let folder = scratch("header").unwrap().display().to_string();
    let table = format!(
        "CREATE FOREIGN TABLE w (a int) SERVER lake
         OPTIONS (location '{folder}', format 'csv', header 'true', fileheader '{folder}/head') WRITE ONLY"
    );
    ann.error(&execute_sql(&format!("{table}; INSERT INTO w VALUES (1)")))
        .is("42501")
        .has("pg_read_server_files");
}

#[test]
fn tencents_file_name_is_a_prefix_that_its_write_mode_heeds() {
    let t = Fixture::new();
    t.put("out/other", "0\n");
    t.put("out/day_old", "0\n");
    t.table(
        "w",
        "a int, b text",
        "out",
        "write_only 'true', format 'txt', fileName 'day_', writeMode 'overwrite'",
    );
    t.run(r"INSERT INTO w VALUES (1, 'C:\new')");
    assert_eq!(exported(&t, "out/day_"), "1,C:\\new\n");
    assert_eq!(t.get_text("out/other"), "0\n");
}

#[test]
fn conditions_and_aggregates_see_the_values_that_columnar_rows_get() {
    let t = Fixture::new();
    for format in ["parquet", "orc"] {
        t.table(
            "w",
            "v text, at timestamp",
            format,
            &format!("format '{format}', write_only 'true'"),
        );
        t.run("INSERT INTO w VALUES ('', '2024-01-31 10:20:45'), ('x', '2024-01-31 10:20:50')");
        let columns = "v text, at timestamp(0) OPTIONS (smalldatetime 'true')";
        t.table(
            "r",
            columns,
            format,
            &format!("format '{format}', empty_as_null 'true'"),
        );
        assert_eq!(t.lines("SELECT v FROM r WHERE v IS NULL"), ["NULL"]);
        assert_eq!(
            t.lines("SELECT v FROM r WHERE v < 'y' COLLATE \"C\""),
            ["x"]
        );
        assert_eq!(
            t.lines("SELECT v FROM r WHERE at = '2024-01-31 10:21'"),
            ["NULL", "x"]
        );
        assert_eq!(
            t.value("SELECT count(v), min(at) FROM r"),
            "1|2024-01-31 10:21:00"
        );
        t.run("DROP FOREIGN TABLE w, r");
    }
}
