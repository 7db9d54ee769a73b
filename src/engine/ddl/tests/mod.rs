//! Tests of the translator.

mod scripts;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::lexer::{Kind, Lexer};
use super::literal::{quote, quote_name};
use super::*;
use crate::{Error, Result, SqlState};

struct OneTable;

impl Database for OneTable {
    fn table(&self, name: &str) -> Table {
        match name {
            r#""s"."orders""# => {
                Table::Columns(vec!["id bigint".to_owned(), "\"Day\" date".to_owned()])
            }
            _ => Table::Absent,
        }
    }

    fn is_foreign(&self, _: &str) -> bool {
        false
    }

    fn has_type(&self, name: &str) -> bool {
        name == "datetime"
    }

    fn is_dws_server(&self, _: &str) -> bool {
        false
    }

    fn search_path(&self) -> Vec<String> {
        vec!["public".to_owned()]
    }

    fn usable_schema(&self, entry: &str) -> Option<String> {
        Some(entry.to_owned())
    }

    fn encoding(&self) -> Encoding {
        Encoding::UTF8
    }

    fn standard_conforming_strings(&self) -> bool {
        true
    }

    fn quote_identifier(&self, name: &str) -> String {
        quote_name(name)
    }
}

fn statements(script: &str) -> Result<Vec<Statement<'_>>> {
    Translator::new(script, None, &OneTable)?
        .without_running()
        .collect()
}

/// On one line each.
fn translate(script: &str) -> Vec<String> {
    let flat = |sql: String| {
        sql.replace("(\n  ", "(")
            .replace("\n  ", " ")
            .replace("\n)", ")")
            .replace('\n', " ")
    };
    statements(script)
        .unwrap()
        .iter()
        .filter_map(Statement::masked_sql)
        .map(flat)
        .collect()
}

fn kinds(sql: &str, standard_conforming_strings: bool) -> Vec<Kind> {
    Lexer::new(sql, standard_conforming_strings)
        .map(|token| token.unwrap().kind)
        .collect()
}

fn string(text: &str) -> Kind {
    Kind::String(Some(text.to_owned()))
}

#[test]
fn strings_mean_what_they_mean_to_postgresql() {
    let cases = [
        (r"'a''b\'", r"a'b\"),
        (r"e'a\'b''\\\t\x41\101\u00e9\q\xz'", "a'b'\\\tAAéqxz"),
        (r"E'\ud83d\ude00'", "😀"),
        ("'a' -- c\n 'b'", "ab"),
        ("E'a'\n'\\''", "a'"),
        (r"U&'d\0061t\+000061\\'", r"data\"),
        (r"u&'!0061\' /* c */ UESCAPE '!'", r"a\"),
        ("$x$ $$ '; $y$ $x$", " $$ '; $y$ "),
        ("/* a /* ' */ \" */ N'é' --'", "é"),
    ];
    for (sql, value) in cases {
        assert_eq!(kinds(sql, true), [string(value)], "{sql}");
    }
    assert_eq!(kinds(r"'a\'b'", false), [string("a'b")]);
    assert_eq!(kinds("'a' 'b'", true), [string("a"), string("b")]);
    assert_eq!(kinds(r"E'\xA7'", true), [Kind::String(None)]);
    let names = [
        Kind::Word("a$b$É".to_owned()),
        Kind::QuotedName("A\"".to_owned()),
        Kind::Symbol('$'),
        Kind::Number,
    ];
    assert_eq!(kinds("A$b$É U&\"\\0041\"\"\" $1", true), names);
}

#[test]
fn scripts_split_as_in_psql() {
    let parts = [
        "SELECT ';' /* ; */, $$;$$",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END",
        "SELECT 3",
    ];
    let script = format!("\u{FEFF};{} -- end", parts.join(";;\r\n"));
    let found: Vec<_> = statements(&script)
        .unwrap()
        .into_iter()
        .filter_map(|own| own.sql)
        .collect();
    assert_eq!(found, parts);
}

#[test]
fn dws_clauses_become_options() {
    let found = translate(
        "create foreign table if not exists \"S\".t (
           a int not null POSITION(0, 3) CONSTRAINT k PRIMARY KEY NOT ENFORCED,
           b smalldatetime[] UNIQUE NOT ENFORCED DISABLE QUERY OPTIMIZATION,
           position numeric(10, 2) OPTIONS (name 'P') DEFAULT position('a' in 'b'),
           LIKE s.orders, CHECK (a > 0), UNIQUE (\"Day\") NOT ENFORCED ENABLE QUERY OPTIMIZATION
         ) SERVER gsmpp_server OPTIONS (LOCATION 'obs://b/p', ACCESS_KEY $$k$$)
         READ ONLY LOG INTO e.\"Err\" PER NODE REJECT LIMIT 'unlimited';
         CREATE FOREIGN TABLE o () SERVER x OPTIONS (location 'obs://b/p') DISTRIBUTE BY ROUNDROBIN WRITE ONLY;
         CREATE FOREIGN TABLE p PARTITION OF server FOR VALUES IN (1) SERVER x WITH err",
    );
    let expected = [
        "CREATE FOREIGN TABLE if not exists \"S\".t (a int OPTIONS (position '(0,3)', unique 'true') not null, \
         b timestamp(0)[], position numeric(10, 2) OPTIONS (name 'P') DEFAULT position('a' in 'b'), id bigint, \
         \"Day\" date OPTIONS (unique 'true'), CHECK (a > 0)) SERVER \"gsmpp_server\" \
         OPTIONS (location 'obs://b/p', access_key '********', log_into 'e.\"Err\"', reject_limit 'unlimited', empty_as_null 'true')",
        "CREATE FOREIGN TABLE o () SERVER \"x\" OPTIONS (location 'obs://b/p/', write_only 'true', empty_as_null 'true')",
        "CREATE FOREIGN TABLE p PARTITION OF server FOR VALUES IN (1) SERVER \"x\" OPTIONS (log_into 'err', reject_limit '0', empty_as_null 'true')",
    ];
    assert_eq!(found, expected);
}

#[test]
fn external_tables_get_greenplums_options_in_its_order() {
    let cases = [
        (
            "LOCATION ('s3://b/a|1', 's3://b/c') FORMAT 'text'",
            r"format 'text', delimiter E'\t', null E'\\N', escape E'\\', location_uris E's3://b/a\\|1|s3://b/c', execute_on 'ALL_SEGMENTS', log_errors 'disable', encoding 'UTF8'",
        ),
        (
            "LOCATION ('x') ON ALL FORMAT 'CSV' (NEWLINE AS 'LF' FORCE NOT NULL a, \"B\" FILL MISSING FIELDS HEADER QUOTE '''')
             OPTIONS (trim 'on') ENCODING 'win936' LOG ERRORS PERSISTENTLY SEGMENT REJECT LIMIT 5 PERCENT",
            "format 'csv', delimiter ',', null '', escape '''', quote '''', header 'true', fill_missing_fields 'true', \
             force_not_null 'a,B', newline 'LF', trim 'on', location_uris 'x', execute_on 'ALL_SEGMENTS', reject_limit '5', \
             reject_limit_type 'percentage', log_errors 'persistently', encoding 'GBK'",
        ),
        (
            "EXECUTE 'ls' ON SEGMENT 2 FORMAT 'custom' (formatter=fixedwidth_in, a=20, null='N') ENCODING 8
             LOG ERRORS INTO e SEGMENT REJECT LIMIT 2",
            "format 'custom', formatter 'fixedwidth_in', a '20', null 'N', command 'ls', execute_on 'SEGMENT_ID:2', \
             reject_limit '2', reject_limit_type 'rows', log_errors 'enable', log_into 'e', encoding 'LATIN1'",
        ),
        (
            "LOCATION ('pxf://b?accesskey=a&secretkey=b&SERVER=s') FORMAT 'custom' (formatter='f') ENCODING DEFAULT",
            "format 'custom', formatter 'f', location_uris 'pxf://b?accesskey=********&secretkey=********&SERVER=s', \
             execute_on 'ALL_SEGMENTS', log_errors 'disable', encoding 'UTF8'",
        ),
        (
            "LOCATION ('cos://h/b secretId=a secretKey=b=') FORMAT 'orc' DISTRIBUTED RANDOMLY",
            "format 'orc', location_uris 'cos://h/b secretId=******** secretKey=********', execute_on 'ALL_SEGMENTS', \
             log_errors 'disable'",
        ),
    ];
    for (clauses, options) in cases {
        let expected = format!(
            "CREATE FOREIGN TABLE t (a int) SERVER \"gp_exttable_server\" OPTIONS ({options}, is_writable 'false')"
        );
        assert_eq!(
            translate(&format!("CREATE EXTERNAL TABLE t (a int) {clauses}")),
            [expected]
        );
    }
}

#[test]
fn other_statements_lose_only_what_one_node_lacks() {
    let found = translate(
        "CREATE EXTENSION IF NOT EXISTS cos_ext SCHEMA public;
         CREATE TEMP TABLE a (distributed int NOT NULL, PRIMARY KEY (distributed)) DISTRIBUTED BY (distributed) PARTITION BY LIST (x);
         CREATE TABLE b AS SELECT 1 DISTRIBUTE BY HASH (x) TO GROUP g;
         CREATE FOREIGN TABLE c (LIKE a) SERVER s;
         ALTER TABLE ONLY s.a SET WITH (REORGANIZE = true) DISTRIBUTED BY (x);
         ALTER TABLE a SET SCHEMA s;
         DROP EXTERNAL TABLE IF EXISTS a, b CASCADE;
         DO $$ BEGIN EXECUTE 'ALTER USER MAPPING FOR x SERVER s OPTIONS (SET secretKey ''k'')'; END $$ -- access_key 'k'
         ; DROP EXTENSION cos_ext",
    );
    let expected = [
        "CREATE TEMP TABLE a (distributed int NOT NULL, PRIMARY KEY (distributed)) PARTITION BY LIST (x)",
        "CREATE TABLE b AS SELECT 1",
        "CREATE FOREIGN TABLE c (distributed int) SERVER \"s\"",
        "ALTER TABLE a SET SCHEMA s",
        "DROP FOREIGN TABLE IF EXISTS a, b CASCADE",
        "DO ' BEGIN EXECUTE ''ALTER USER MAPPING FOR x SERVER s OPTIONS (SET secretKey ''''********'''')''; END '",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_syntax_error_gives_its_place_and_no_key() {
    let cases = [
        (
            "SELECT 1;\nCREATE FOREIGN TABLE é (a int) SERVER s READ ONCE",
            "near \"READ\"",
            "line 2, column 41",
        ),
        (
            "CREATE FOREIGN TABLE t (a int PRIMARY KEY) SERVER s",
            "must be NOT ENFORCED",
            "line 1, column 31",
        ),
        (
            "CREATE FOREIGN TABLE t (a int, UNIQUE (a) ENFORCED)",
            "must be NOT ENFORCED",
            "line 1, column 32",
        ),
        (
            "CREATE FOREIGN TABLE t (a int,) SERVER s",
            "near \")\"",
            "line 1, column 31",
        ),
        (
            "CREATE FOREIGN TABLE t (a int",
            "never closed",
            "line 1, column 24",
        ),
        (
            "CREATE FOREIGN TABLE t (LIKE nothing)",
            "does not exist",
            "line 1, column 30",
        ),
        (
            "CREATE FOREIGN TABLE t () SERVER s OPTIONS (access_key HUSH)",
            "syntax error",
            "column 56",
        ),
        (
            "CREATE FOREIGN TABLE t () SERVER s OPTIONS (a 'b' 'HUSH')",
            "quoted text",
            "column 51",
        ),
        (
            "CREATE EXTERNAL TABLE t () LOCATION ('x secretKey=HUSH) FORMAT 'csv'",
            "unterminated quoted string",
            "column 68",
        ),
        (
            "CREATE EXTERNAL TABLE t () LOCATION ('x')",
            "end of statement",
            "column 42",
        ),
        (
            "CREATE EXTERNAL TABLE t () LOCATION ('x') FORMAT 'csv' (HEADER HEADER)",
            "redundant",
            "column 64",
        ),
        (
            "CREATE EXTERNAL TABLE t () LOCATION ('x') FORMAT 'csv' LOG ERRORS",
            "end of statement",
            "column 66",
        ),
        ("SELECT /* /* */", "unterminated /* comment", "column 8"),
    ];
    for (script, message, place) in cases {
        let error = statements(script).err().unwrap();
        assert!(
            error.message.contains(message) && error.context.as_ref().unwrap().contains(place),
            "{error:?}"
        );
        assert!(!format!("{error:?}").contains("HUSH"), "{error:?}");
    }
}

#[test]
fn the_servers_errors_are_scrubbed() {
    let script = "\n CREATE USER MAPPING FOR é SERVER s OPTIONS (access_key 'a', secret_acess_key = E'HU\\'SH')";
    let statement = statements(script).unwrap().remove(0);
    let error = Error::unsupported("not E'HU\\'SH'").with_detail("A value: a, HU'SH.");
    let error = statement.explain(error, None);
    assert_eq!(error.message, "not ********");
    assert_eq!(
        error.detail.as_deref(),
        Some("A value: ********, ********.")
    );
    assert_eq!(
        error.context.as_deref(),
        Some("statement at line 2, column 2 of the script")
    );

    let error = Error::new(SqlState::SYNTAX_ERROR, "syntax error at or near \"HU\"");
    let error = statement.explain(error, Some(27));
    assert_eq!(error.message, "syntax error at or near \"********\"");
    assert_eq!(
        error.context.as_deref(),
        Some("line 2, column 28 of the script")
    );
}

#[test]
fn a_short_script_cannot_claim_much_memory() {
    let doubling: String = (1..20)
        .map(|n| format!("CREATE FOREIGN TABLE t{n} (LIKE t{0}, LIKE t{0});", n - 1))
        .collect();
    let cases = [
        (
            format!("CREATE TABLE t0 (a int); {doubling}"),
            "cannot tell the columns",
        ),
        (
            format!("CREATE FOREIGN TABLE t ({})", "LIKE s.orders,".repeat(2000)),
            "at most 1600 columns",
        ),
        (
            format!("CREATE FOREIGN TABLE t {}", "(".repeat(50_000)),
            "more than 50000 tokens",
        ),
    ];
    for (script, message) in cases {
        let error = statements(&script).err().unwrap();
        assert!(error.message.contains(message), "{error:?}");
    }
}

#[test]
fn keys_are_masked_in_json_and_after_a_wide_equals_sign() {
    let script = r#"SELECT f('cos://h/b secretKey＝HUSH', '{"secretKey" : "HUSH", "a": "b"}'), "secret"::"T""#;
    assert_eq!(translate(script), [script.replace("HUSH", "********")]);
}

#[test]
fn masking_does_not_multiply_a_script() {
    let quotes = "'".repeat(200_000);
    let script = format!("DO $a$ $b$ $c$ $d$ password 'HUSH' {quotes} $d$ $c$ $b$ $a$");
    let masked = translate(&script).remove(0);
    assert!(masked.len() < script.len() + (1 << 20) && !masked.contains("HUSH"));
}

const FRAGMENTS: &[&str] = &[
    "CREATE FOREIGN TABLE t",
    "CREATE EXTERNAL TABLE t",
    "CREATE TABLE t",
    "(a int)",
    "(",
    ")",
    "[",
    ",",
    ";",
    "'",
    "\"",
    "$$",
    "$é$",
    "E'\\",
    "U&'\\",
    "UESCAPE",
    "/*",
    "*/",
    "--",
    "\n",
    "é",
    "1",
    "=",
    "LIKE",
    "s.orders",
    "CONSTRAINT",
    "UNIQUE",
    "NOT ENFORCED",
    "POSITION(",
    "SERVER s",
    "OPTIONS (",
    "access_key",
    "location 'a://b secretKey='",
    "WRITE ONLY",
    "WITH",
    "LOCATION ('x')",
    "FORMAT 'csv'",
    "FORMAT 'custom'",
    "FORCE QUOTE",
    "LOG ERRORS",
    "DISTRIBUTED BY",
    "BEGIN ATOMIC",
    "raw",
    "ENCODING",
    "TO GROUP",
    "TO NODE",
    "PARTITION BY",
    "AS",
    "pg_exttable",
    "END",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_script_panics(start in select(&FRAGMENTS[..3]), rest in prop::collection::vec(select(FRAGMENTS), 0..12), gap in " ?") {
        let script = format!("{start} {}", rest.join(&gap));
        match statements(&script) {
            Ok(all) => prop_assert!(all[0].masked_sql().is_some_and(|sql| sql.starts_with("CREATE"))),
            Err(error) => prop_assert!(error.context.is_some()),
        }
    }

    #[test]
    fn text_never_becomes_sql(text in "[a-c'\"\\\\;$,()/*\\- \n\té]{1,12}", standard: bool) {
        let script = |text: &str| {
            let (name, value) = (quote_name(text), quote(text));
            format!(
                "CREATE FOREIGN TABLE {name} ({name} int, UNIQUE ({name}) NOT ENFORCED) SERVER {name} OPTIONS ({name} {value})
                   LOG INTO {name} PER NODE REJECT LIMIT {value};
                 CREATE EXTERNAL TABLE {name} ({name} int) LOCATION ({value}) ON HOST {value}
                   FORMAT 'csv' (NULL {value} FORCE NOT NULL {name}) ENCODING {value}"
            )
        };
        // Whatever the text, the output has the tokens that it has for a harmless one.
        let shape = |text: &str| -> Vec<Kind> {
            let sql: Vec<_> = statements(&script(text)).unwrap().into_iter().filter_map(|own| own.sql).collect();
            let blank = |kind| match kind {
                Kind::String(_) => Kind::String(None),
                Kind::Word(name) | Kind::QuotedName(name) if name == text => Kind::Word(String::new()),
                other => other,
            };
            kinds(&sql.join(";"), standard).into_iter().map(blank).collect()
        };
        prop_assert_eq!(shape(&text), shape("harmless"));
        prop_assert_eq!(kinds(&quote(&text), standard), [string(&text)]);
    }
}
