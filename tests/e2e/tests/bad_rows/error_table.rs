//! The error table: how it comes to be, and what a statement that succeeds leaves in it.

use bucket_e2e::*;

use crate::{logged, with_table};

const LOGGING: &str = "reject_limit 'unlimited', log_into 'err'";

#[test]
fn it_holds_every_fact_and_the_notice_gives_the_query() {
    let t = Fixture::new();
    t.put("in/a.csv", b"1,a\nx,\"b\nc\"\n3\n4,\xff\n");
    t.table(
        "\"It's\"",
        "id int, v text",
        "in/",
        &format!("format 'csv', {LOGGING}"),
    );
    t.run("TABLE \"It's\"");
    t.notices();
    t.run("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'");
    let began = t.value("SELECT statement_timestamp() FROM \"It's\"");
    let notice = t.notice("3 rows rejected");
    let (_, query) = notice.hint.split_once(": ").unwrap();
    let common = format!("0|{began}|{}", t.url("in/a.csv"));
    assert_eq!(
        t.lines(query),
        [
            format!(
                "{common}|2|x,\"b\nc\"|invalid input syntax for type integer: \"x\"|It's|id|22P02|NULL|NULL"
            ),
            format!("{common}|4|3|missing data for column \"v\"|It's|v|22P04|NULL|NULL"),
            format!(
                "{common}|5|4,\\xff|invalid byte sequence for encoding \"UTF8\": 0xff|It's|NULL|22021|\\x342cff|NULL"
            ),
        ]
    );
}

#[test]
fn it_is_created_beside_the_table_unless_qualified_and_outlives_it() {
    let t = Fixture::new();
    t.run("CREATE SCHEMA a; CREATE SCHEMA \"B c\"");
    t.table(
        "a.t",
        "id int",
        "in/",
        "reject_limit '1', ERROR_TABLE 'Err'",
    );
    t.run("ALTER FOREIGN TABLE a.t OPTIONS (SET error_table '\"B c\".\"x\"\"; DROP TABLE a.err; --\"')");
    t.run("DROP FOREIGN TABLE a.t");
    let tables = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('a', 'B c', 'public') ORDER BY 2";
    assert_eq!(t.lines(tables), ["a|err", "B c|x\"; DROP TABLE a.err; --"]);
}

#[test]
fn a_fitting_table_is_reused_with_its_defaults_and_triggers() {
    let t = with_table("x\ny\n", LOGGING);
    t.run(
        "CREATE TABLE mine (n serial PRIMARY KEY, LIKE err);
           CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN NEW.rawrecord := upper(NEW.rawrecord); RETURN NEW; END $$;
           CREATE TRIGGER shout BEFORE INSERT ON mine FOR EACH ROW EXECUTE FUNCTION shout();
           ALTER FOREIGN TABLE t OPTIONS (SET log_into 'mine'); TABLE t",
    );
    assert_eq!(t.lines("SELECT n, rawrecord FROM mine"), ["1|X", "2|Y"]);
}

#[test]
fn a_published_one_can_be_edited() {
    let t = with_table("x\n", LOGGING);
    t.run(
        "CREATE PUBLICATION everything FOR ALL TABLES; TABLE t;
         CREATE TABLE mine (LIKE err); ALTER FOREIGN TABLE t OPTIONS (SET log_into 'mine'); TABLE t",
    );
    for table in ["err", "mine"] {
        assert_eq!(t.run(&format!("DELETE FROM {table}")), 1);
    }
}

#[test]
fn any_other_relation_is_refused() {
    let t = with_table("1\n", LOGGING);
    t.run(
        "CREATE VIEW a_view AS TABLE err; CREATE TABLE narrow (nodeid int);
           CREATE TABLE retyped (LIKE err); ALTER TABLE retyped ALTER rownum TYPE int;
           CREATE TEMP TABLE fleeting (LIKE err)",
    );
    for (name, reason) in [
        ("a_view", "not a plain table"),
        ("t", "not a plain table"),
        ("narrow", "no column \"begintime\""),
        ("retyped", "\"rownum\" of type bigint"),
        ("pg_temp.fleeting", "temporary"),
    ] {
        let alter = format!("ALTER FOREIGN TABLE t OPTIONS (SET log_into '{name}')");
        t.error(&alter).is("42809").has(reason);
    }
    t.run("ALTER TABLE err DROP detail CASCADE");
    t.error("TABLE t").is("42809");
}

#[test]
fn a_missing_table_is_created_when_first_needed() {
    let t = with_table("1\n", LOGGING);
    t.run("DROP TABLE err; TABLE t");
    assert_eq!(t.value("SELECT to_regclass('err')"), "NULL");
    t.put("in/b.csv", "x\n");
    t.run("TABLE t");
    assert_eq!(logged(&t), ["1"]);
}

#[test]
fn it_survives_dump_and_restore_whichever_comes_first() {
    let t = with_table("1\nx\n", LOGGING);
    t.table(
        "a",
        "id int",
        "in/",
        "format 'csv', reject_limit '1', log_into 'z'",
    );
    t.run("TABLE t; TABLE a");
    let plain = Setup::default().bucket_of(&t).without_extension().start();
    plain.psql(t.pg_dump(&[]));
    let custom = Setup::default().bucket_of(&t).without_extension().start();
    custom.pg_restore(&[], &t.pg_dump(&["--format=custom"]));
    for restored in [plain, custom] {
        restored.run("TABLE t; TABLE a");
        assert_eq!(logged(&restored), ["2", "2"]);
        assert_eq!(restored.value("SELECT count(*) FROM z"), "2");
    }
}

#[test]
fn rejects_commit_and_roll_back_with_the_caller() {
    let t = with_table("x\n1\n2\n", LOGGING);
    t.run("BEGIN; TABLE t");
    assert_eq!(logged(&t), ["1"]);
    assert_eq!(logged(&t.connect()).len(), 0);
    t.run("ROLLBACK");
    t.error("SELECT 1 / (id - 2) FROM t").is("22012");
    t.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c; ROLLBACK");
    assert_eq!(logged(&t).len(), 0);
    t.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c; COMMIT");
    assert_eq!(logged(&t), ["1"]);
}

#[test]
fn a_cursor_keeps_its_rejects_when_its_last_fetch_is_rolled_back() {
    let t = with_table("1\nx\n3\ny\n", LOGGING);
    t.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH 2 c");
    t.run("SAVEPOINT s; FETCH c; ROLLBACK TO s; COMMIT");
    assert_eq!(logged(&t), ["2", "4"]);
    t.notice("2 rows rejected");
}

#[test]
fn a_portal_that_stays_open_has_reported_at_its_last_row() {
    let t = with_table("x\n1\n", LOGGING);
    let mut client = t.client();
    let mut transaction = client.transaction().unwrap();
    let portal = transaction.bind("TABLE t", &[]).unwrap();
    assert_eq!(transaction.query_portal(&portal, 0).unwrap().len(), 1);
    assert_eq!(transaction.query("TABLE err", &[]).unwrap().len(), 1);
}

#[test]
fn many_rejects_spill_and_all_arrive_in_order() {
    let content: String = (1..=30_000).map(|n| format!("x{n}\n")).collect();
    let t = with_table(&content, LOGGING);
    t.run("TABLE t");
    let check = "SELECT count(*) FROM (SELECT *, row_number() OVER (ORDER BY ctid) n FROM err) e
                 WHERE rownum = n AND rawrecord = 'x' || n";
    assert_eq!(t.value(check), "30000");
}

#[test]
fn a_read_only_transaction_gets_its_rows_and_a_warning() {
    let t = with_table("x\n1\n", LOGGING);
    assert_eq!(t.value("BEGIN READ ONLY; TABLE t"), "1");
    t.notice("not stored").has("read-only");
    t.run("COMMIT");
    assert_eq!(logged(&t).len(), 0);
}
