//! What whole scripts hold besides their external tables.

use super::{statements, translate};

#[test]
fn dws_types_become_postgresqls() {
    let found = translate(
        "CREATE DOMAIN number AS int;
         CREATE TABLE t (a TINYINT(3), b varchar2(5 CHAR) NOT NULL, c nvarchar2(2)[], d raw(8), e integer(5, 1), f s.clob,
           g number, h datetime, i character varying(3 byte), j smalldatetime, k \"blob\");
         CREATE FOREIGN TABLE f (LIKE t) SERVER x OPTIONS (format 'csv');
         CREATE FOREIGN TABLE o (d blob, e binary_double, i interval day (3) to second(2)) SERVER x OPTIONS (format 'orc')",
    );
    let expected = [
        "CREATE TABLE t (a smallint, b varchar(5) NOT NULL, c varchar(2)[], d bytea, e numeric(5, 1), f s.clob, \
         g number, h datetime, i character varying(3), j timestamp(0), k \"blob\")",
        "CREATE FOREIGN TABLE f (a smallint, b varchar(5), c varchar(2)[], d bytea OPTIONS (hex 'true'), e numeric(5, 1), \
         f s.clob, g number, h datetime, i character varying(3), j timestamp(0) OPTIONS (smalldatetime 'true'), k \"blob\") \
         SERVER \"x\" OPTIONS (format 'csv')",
        "CREATE FOREIGN TABLE o (d bytea, e double precision, i interval day to second(2)) SERVER \"x\" OPTIONS (format 'orc')",
    ];
    assert_eq!(found[1..], expected);
}

#[test]
fn dws_options_become_ours() {
    let cases = [
        (
            "x OPTIONS (location '/out/*') WRITE ONLY",
            r"location E'file:///out/\\*/', write_only 'true', empty_as_null 'true'",
        ),
        (
            "gsmpp_server OPTIONS (location '/in/a | obs://b/c | /in/a |', MODE 'Shared', checkencoding 'low') REMOTE LOG 'r' TO GROUP g",
            "location 'file:///in/a|obs://b/c', log_errors 'enable', reject_limit '0', compatible_illegal_chars 'true', empty_as_null 'true'",
        ),
        (
            "x OPTIONS (format 'orc', filenames '/b/1, /b/2', checkencoding 'low', empty_as_null 'false') TO NODE (a, b)",
            "format 'orc', empty_as_null 'false', foldername '/b/1|/b/2', exact 'true'",
        ),
        (
            "x OPTIONS (mode 'other', location '/a') DISTRIBUTED BY (a)",
            "mode 'other', location '/a'",
        ),
    ];
    for (clauses, options) in cases {
        let found = translate(&format!("CREATE FOREIGN TABLE t (a int) SERVER {clauses}"));
        assert_eq!(
            found[0].split_once("OPTIONS ").unwrap().1,
            format!("({options})")
        );
    }
    let refused = [
        (
            "CREATE FOREIGN TABLE t () SERVER gsmpp_server OPTIONS (mode 'x')",
            "\"mode\"",
        ),
        (
            "CREATE FOREIGN TABLE t (a int) SERVER s PARTITION BY (b)",
            "\"b\" named in partition key",
        ),
        (
            "CREATE SERVER s FOREIGN DATA WRAPPER dfs_fdw OPTIONS (type 'hdfs')",
            "type 'obs'",
        ),
    ];
    for (script, message) in refused {
        let error = statements(script).err().unwrap();
        assert!(
            error.message.contains(message) && error.context.is_some(),
            "{error:?}"
        );
    }
}

#[test]
fn each_statement_keeps_what_postgresql_has() {
    let cases = [
        (
            "CREATE TABLE t (a int ENCODING (compresstype=zlib) NOT NULL, COLUMN a ENCODING (blocksize=8192), PARTIAL CLUSTER KEY (a))
             USING ao_column WITH (APPENDONLY=true, fillfactor=70) TABLESPACE s COMPRESS TO GROUP g",
            "CREATE TABLE t (a int NOT NULL) WITH (fillfactor=70) TABLESPACE s",
        ),
        (
            "CREATE TABLE t (a) WITH (orientation = column) AS SELECT 1 compress DISTRIBUTED RANDOMLY",
            "CREATE TABLE t (a) AS SELECT 1 compress",
        ),
        (
            "CREATE ROLE r CREATEEXTTABLE (type = 'writable') LOGIN NOCREATEEXTTABLE",
            "CREATE ROLE r LOGIN",
        ),
        (
            "SELECT gp_truncate_error_log('t'), s.gp_read_error_log('t') FROM pg_catalog.gp_read_error_log('t') JOIN pg_exttable ON true",
            "SELECT bucket_fdw.gp_truncate_error_log('t'), s.gp_read_error_log('t') \
             FROM bucket_fdw.gp_read_error_log('t') JOIN bucket_fdw.pg_exttable ON true",
        ),
        ("SET gp_initial_bad_row_limit = 0", "SET bucket_fdw.initial_bad_row_limit = 0"),
        (
            "CREATE SERVER s FOREIGN DATA WRAPPER DFS_FDW OPTIONS (address 'h', type 'OBS', access_key 'a', secret_access_key 'b'); DROP SERVER s",
            "CREATE SERVER s TYPE 'dws' FOREIGN DATA WRAPPER bucket_fdw OPTIONS (address 'h'); \
             CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (access_key '********', secret_access_key '********'); \
             DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER s; DROP SERVER s",
        ),
        (
            "CREATE FOREIGN TABLE f () SERVER x; ALTER TABLE f RENAME TO g; DROP TABLE IF EXISTS f, g CASCADE",
            "CREATE FOREIGN TABLE f () SERVER \"x\"; ALTER TABLE f RENAME TO g; \
             DROP FOREIGN TABLE IF EXISTS g CASCADE; DROP TABLE IF EXISTS f CASCADE",
        ),
        (
            "CREATE EXTENSION pxf; CREATE TRUSTED PROTOCOL s3 (readfunc = f); GRANT ALL ON PROTOCOL s3 TO r;
             CREATE OR REPLACE FUNCTION f() RETURNS integer AS '$libdir/gps3ext.so', 's3_import' LANGUAGE C",
            "",
        ),
    ];
    for (script, expected) in cases {
        assert_eq!(translate(script).join("; "), expected);
    }
    let plain = [
        "BEGIN",
        "GRANT ALL ON protocol TO r",
        "CREATE ROLE createexttable",
        "CREATE TABLE pg_exttable (encoding text, raw int) WITH (fillfactor = 70)",
        "CREATE FUNCTION gp_read_error_log(text) RETURNS int RETURN 1",
        "CREATE SERVER s FOREIGN DATA WRAPPER hdfs_fdw OPTIONS (host 'h')",
        "DROP TABLE s.orders",
    ];
    for sql in plain {
        assert_eq!(translate(sql), [sql]);
    }
}
