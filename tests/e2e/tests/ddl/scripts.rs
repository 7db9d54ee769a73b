//! Whole scripts, as they are written for the warehouses.

use super::*;

fn on_lake(script: &str) -> String {
    format!("SELECT bucket_fdw.execute($script$ {script} $script$, 'lake')")
}

#[test]
fn greenplums_script_runs_from_begin_to_commit() {
    let t = Fixture::new();
    t.put("in/a", "1\nx\n");
    let role = t.role("etl").user().to_owned();
    let tags = t.lines(&on_lake(&format!(
        "BEGIN;
         CREATE EXTENSION IF NOT EXISTS gp_exttable_fdw;
         CREATE FUNCTION read_from_s3() RETURNS integer AS '$libdir/gps3ext.so', 's3_import' LANGUAGE C STABLE;
         CREATE PROTOCOL s3 (readfunc = read_from_s3);
         ALTER ROLE {role} CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist');
         CREATE TABLE a (id int ENCODING (compresstype = zstd)) WITH (appendonly = true, orientation = column) DISTRIBUTED BY (id);
         CREATE TABLE stage ();
         CREATE EXTERNAL TABLE e (LIKE a) LOCATION ('s3://$BUCKET/in/') FORMAT 'csv' LOG ERRORS SEGMENT REJECT LIMIT 5;
         INSERT INTO a TABLE e;
         CREATE TABLE seen AS SELECT rawdata, rejectlimit FROM gp_read_error_log('e'), pg_exttable DISTRIBUTED RANDOMLY;
         DROP TABLE e, stage;
         COMMIT"
    )));
    let expected = "BEGIN,CREATE EXTENSION,CREATE FUNCTION,CREATE PROTOCOL,ALTER ROLE,CREATE TABLE,CREATE TABLE,\
                    CREATE FOREIGN TABLE,INSERT 0 1,SELECT 1,DROP TABLE,COMMIT";
    assert_eq!(tags.join(","), expected);
    assert_eq!(
        t.notices()
            .iter()
            .filter(|notice| notice.message.contains("ping "))
            .count(),
        9
    );
    assert_eq!(t.value("TABLE seen"), "x|5");
    assert_eq!(
        t.value("SELECT to_regclass('e'), to_regclass('stage')"),
        "NULL|NULL"
    );

    for script in [
        "BEGIN; DROP TABLE a",
        "BEGIN; DROP TABLE a; ROLLBACK",
        "BEGIN READ ONLY; DROP TABLE a; COMMIT",
    ] {
        t.error(&on_lake(script)).is("0A000");
    }
    assert_eq!(t.value("TABLE a"), "1");
}

#[test]
fn dws_makes_a_server_whose_keys_serve_all_its_users() {
    let t = without_mapping(Setup::default());
    t.put("p/y=7/a", "1||x\n");
    t.run(&execute_sql(
        "CREATE SERVER obs FOREIGN DATA WRAPPER dfs_fdw
           OPTIONS (address '$ENDPOINT', type 'obs', access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY')",
    ));
    assert_no_key(&t.lines("SELECT srvoptions FROM pg_foreign_server").concat());
    t.run(&execute_sql(
        "CREATE FOREIGN TABLE p (a int1, b number, c clob, y int) SERVER obs
           OPTIONS (delimiter '|', foldername '/$BUCKET/p/', totalrows '1234') DISTRIBUTE BY ROUNDROBIN PARTITION BY (y);
         CREATE FOREIGN TABLE f (a int) SERVER obs OPTIONS (format 'csv', filenames '/$BUCKET/in/a.csv');
         GRANT SELECT ON p TO PUBLIC",
    ));
    assert_eq!(t.role("ann").value("TABLE p"), "1|NULL|x|7");
    assert_reads(&t, "f");
    assert!(t.lines("EXPLAIN TABLE p")[0].contains("rows=1234 "));
    assert_eq!(
        t.lines(&execute_sql("DROP TABLE p, f; DROP SERVER obs")),
        ["DROP TABLE", "DROP SERVER"]
    );
}

#[test]
fn a_users_own_type_keeps_its_name() {
    let t = Fixture::new();
    t.run("CREATE DOMAIN number AS text; CREATE TABLE clob ()");
    t.run(&execute_sql("CREATE TABLE a (a number, b clob)"));
    let types =
        "SELECT atttypid::regtype FROM pg_attribute WHERE attrelid = 'a'::regclass AND attnum > 0";
    assert_eq!(t.lines(types), ["number", "text"]);
}

#[test]
fn log_errors_into_answers_to_greenplums_names() {
    let t = Fixture::new();
    t.put("in/a", "1\nx\n");
    let table = |name: &str| {
        format!(
            "CREATE EXTERNAL TABLE {name}_in (id int) LOCATION ('s3://$BUCKET/in/') FORMAT 'csv'
             LOG ERRORS INTO {name} SEGMENT REJECT LIMIT 5;"
        )
    };
    t.run(
        "CREATE TABLE theirs (cmdtime timestamptz, relname text, filename text, linenum int, bytenum int, errmsg text,
           rawdata text, rawbytes bytea)",
    );
    t.run(&on_lake(
        &["fresh", "theirs", "dropped"].map(table).concat(),
    ));
    t.run("DROP TABLE dropped");
    for name in ["fresh", "theirs", "dropped"] {
        t.run(&format!("TABLE {name}_in"));
        assert_eq!(
            t.value(&format!("SELECT cmdtime = begintime, linenum, bytenum, errmsg, rawdata, rawrecord FROM {name}")),
            "t|2|NULL|invalid input syntax for type integer: \"x\", column id|x|x"
        );
    }
}

#[test]
fn pg_exttable_shows_what_greenplums_does_and_no_key() {
    let t = Fixture::new();
    t.run(&on_lake(
        "CREATE EXTERNAL TABLE r (a int) LOCATION ('s3://b/a|1', 's3://b/c') FORMAT 'csv' (HEADER FORCE NOT NULL a)
           OPTIONS (trim 'on') ENCODING 'LATIN1' LOG ERRORS PERSISTENTLY SEGMENT REJECT LIMIT 5 PERCENT;
         CREATE WRITABLE EXTERNAL TABLE w (a int) LOCATION ('cos://cos.r.myqcloud.com/b/ secretId=$ACCESS_KEY secretKey=$SECRET_KEY')
           FORMAT 'custom' (formatter=fixedwidth_out, a=3)",
    ));
    let ann = t.role("ann");
    assert_no_key(&ann.lines("TABLE bucket_fdw.pg_exttable").concat());
    let columns = "execlocation, fmttype, fmtopts, options, command, rejectlimit, rejectlimittype, logerrors, encoding, writable";
    assert_eq!(
        ann.lines(&format!(
            "SELECT {columns} FROM bucket_fdw.pg_exttable ORDER BY reloid"
        )),
        [
            r#"{ALL_SEGMENTS}|c|delimiter ',' null '' escape '"' quote '"' header force not null a|{trim=on}|NULL|5|p|p|8|f"#,
            "{ALL_SEGMENTS}|b|formatter 'fixedwidth_out' a '3'|{}|NULL|NULL|NULL|f|6|t",
        ]
    );
    let locations = "SELECT urilocation FROM bucket_fdw.pg_exttable WHERE reloid = 'r'::regclass";
    assert_eq!(ann.value(locations), "{s3://b/a|1,s3://b/c}");
}
