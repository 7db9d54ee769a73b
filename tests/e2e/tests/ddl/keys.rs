//! Keys that are written in a table's options.

use super::*;

const COS: &str =
    "cos://cos.ap-beijing.myqcloud.com/$BUCKET/in/ secretId=$ACCESS_KEY secretKey=$SECRET_KEY";

/// Every row of every catalog and system view that the session may read.
fn all_catalogs(session: &Session) -> String {
    let readable = session.lines(
        "SELECT oid::regclass FROM pg_class
         WHERE relnamespace IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
           AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')
           AND relname !~ 'privileges|grants|usage|timezone|routines|parameters|element_types'",
    );
    let rows = |table: &String| {
        session
            .try_rows(&format!("SELECT t::text FROM {table} t"))
            .unwrap_or_default()
    };
    format!("{:?}", readable.iter().map(rows).collect::<Vec<_>>())
}

#[test]
fn a_second_role_finds_no_key() {
    let t = without_mapping(Setup::default());
    let (ann, bob) = (owner(&t, "ann"), owner(&t, "bob"));
    t.put("in/b.csv", "x\n");
    ann.run(&t.table_sql(
        "t",
        "a int",
        "in/",
        &format!("{OWN_KEYS}, reject_limit '5', log_into 'err', log_errors 'enable'"),
    ));
    ann.run(&format!("SELECT bucket_fdw.execute($$ CREATE EXTERNAL TABLE c (a int) LOCATION ('{COS}') FORMAT 'csv' $$, 'lake')"));
    ann.run("GRANT SELECT ON t, c, err TO PUBLIC");
    t.run("ANALYZE pg_foreign_table, pg_user_mapping");

    assert_reads(&bob, "t");
    assert_no_key(&bob.error("TABLE c").has("b.csv").to_string());
    for sql in [
        "EXPLAIN (VERBOSE, ANALYZE) TABLE t",
        "EXPLAIN VERBOSE TABLE c",
        "TABLE err",
        "SELECT bucket_fdw.gp_read_error_log('t')",
    ] {
        assert_no_key(&bob.lines(sql).concat());
    }
    bob.run("SET client_min_messages = log; SET debug_print_plan = on; TABLE t; RESET ALL");
    assert_no_key(&format!("{:?} {:?}", bob.notices(), ann.notices()));
    let catalogs = all_catalogs(&bob);
    assert!(catalogs.contains("secretKey=stored:bucket_fdw_keys_"));
    assert_no_key(&catalogs);

    let mappings = ann.lines("SELECT umoptions FROM pg_user_mappings");
    assert!(mappings.len() == 2 && mappings.iter().all(|options| options.contains(SECRET_KEY)));
}

#[test]
fn keys_are_gone_by_the_end_of_the_statement() {
    let t = without_mapping(Setup::default());
    t.table("t", "a int", "in/", "format 'csv'");
    t.run("BEGIN; SET LOCAL session_replication_role = replica");
    let statements = [
        t.table_sql("u", "a int", "in/", OWN_KEYS),
        format!(
            "DO $$ BEGIN {}; END $$",
            t.table_sql("v", "a int", "in/", OWN_KEYS)
        ),
        "ALTER TABLE t OPTIONS (ADD \"Access_Key_Id\" '$ACCESS_KEY', ADD secretKey '$SECRET_KEY')"
            .to_owned(),
        format!(
            "CREATE FOREIGN TABLE w (a int) SERVER lake OPTIONS (location_uris 'demoprot://h/a | {COS}')"
        ),
        "CREATE FOREIGN TABLE x (a int) SERVER lake
         OPTIONS (location_uris 'pxf://b/a?PROFILE=s3:text&accesskey=$ACCESS_KEY&SecretKey=$SECRET_KEY&SERVER=s')".to_owned(),
    ];
    for sql in statements {
        t.run(&sql);
        assert_no_key(&t.lines("SELECT ftoptions FROM pg_foreign_table").concat());
    }
    assert_reads(&t, "t");
    t.run("ROLLBACK");
    assert!(key_owners(&t).is_empty());
}

#[test]
fn an_old_snapshot_leaves_no_key_behind() {
    let t = without_mapping(Setup::default());
    let (other, begin) = (t.connect(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
    t.run(begin);
    other.run("CREATE SERVER later FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint '$ENDPOINT')");
    other.run(&t.table_sql("u", "a int", "in/", OWN_KEYS));
    t.run(
        &t.table_sql("t", "a int", "in/", OWN_KEYS)
            .replace("lake", "later"),
    );
    t.run("ALTER FOREIGN TABLE u OPTIONS (SET access_key '$ACCESS_KEY'); COMMIT");
    assert_no_key(&t.lines("SELECT ftoptions FROM pg_foreign_table").concat());
    assert_eq!(key_owners(&t).len(), 2);
    assert_reads(&t, "t");
    assert_reads(&t, "u");

    t.run(begin);
    other.run("ALTER EVENT TRIGGER bucket_fdw_move_keys DISABLE");
    t.error(&t.table_sql("v", "a int", "in/", OWN_KEYS))
        .is("55000");
}

#[test]
fn the_statement_fails_if_nothing_would_move_the_keys() {
    let t = without_mapping(Setup::default());
    t.table("t", "a int", "in/", OWN_KEYS);
    let mut switches = vec![
        "ALTER EVENT TRIGGER bucket_fdw_move_keys DISABLE",
        "ALTER EVENT TRIGGER bucket_fdw_move_keys ENABLE REPLICA",
        "ALTER EVENT TRIGGER bucket_fdw_move_keys ENABLE; SET LOCAL session_replication_role = replica",
    ];
    switches.extend((t.major() >= 17).then_some("SET LOCAL event_triggers = off"));
    for switch in switches {
        let alter =
            "ALTER FOREIGN TABLE t OPTIONS (SET secret_access_key '$SECRET_KEY')".to_owned();
        for sql in [t.table_sql("u", "a int", "in/", OWN_KEYS), alter] {
            assert_no_key(&t.error(&format!("{switch}; {sql}")).is("55000").to_string());
        }
    }
    assert_reads(&t, "t");
}

#[test]
fn keys_are_rotated_and_dropped_with_alter() {
    let t = without_mapping(Setup::default());
    let ann = owner(&t, "ann");
    ann.run(&t.table_sql(
        "t",
        "a int",
        "in/",
        &OWN_KEYS.replace("$SECRET_KEY", "an-old-secret"),
    ));
    ann.error("TABLE t").lacks("an-old-secret");
    ann.run("ALTER FOREIGN TABLE t OPTIONS (SET secret_access_key '$SECRET_KEY', ADD session_token 'an-old-secret')");
    ann.run("ALTER FOREIGN TABLE t OPTIONS (DROP session_token)");
    assert_reads(&ann, "t");
    assert_eq!(key_owners(&t), [ann.user()]);
    assert!(
        !t.lines("SELECT umoptions FROM pg_user_mapping")
            .concat()
            .contains("an-old-secret")
    );

    ann.run("ALTER FOREIGN TABLE t OPTIONS (DROP access_key, DROP secret_access_key)");
    assert!(key_owners(&t).is_empty());
    ann.error("TABLE t").has("no credentials");
}

#[test]
fn keys_follow_their_table() {
    let t = without_mapping(Setup::default());
    let (ann, bob) = (owner(&t, "ann"), t.role("bob"));
    ann.run(&t.table_sql("t", "a int", "in/", OWN_KEYS));
    t.run("CREATE SCHEMA s; GRANT ALL ON SCHEMA s TO PUBLIC; ALTER TABLE t RENAME TO u; ALTER FOREIGN TABLE u SET SCHEMA s");
    assert_reads(&ann, "s.u");

    t.run(&format!("ALTER TABLE s.u OWNER TO {}", bob.user()));
    assert_reads(&bob, "s.u");
    assert_eq!(key_owners(&t), [bob.user()]);
    assert_no_key(&ann.lines("SELECT m::text FROM pg_user_mappings m").concat());

    t.run(&format!(
        "REASSIGN OWNED BY {} TO {}",
        bob.user(),
        ann.user()
    ));
    assert_reads(&ann, "s.u");
    assert_eq!(key_owners(&t), [ann.user()]);
}

#[test]
fn no_way_of_dropping_a_table_leaves_its_keys() {
    let t = without_mapping(Setup::default());
    let ann = owner(&t, "ann");
    t.run("CREATE SCHEMA s; GRANT ALL ON SCHEMA s TO PUBLIC");
    ann.run(&t.table_sql("s.t", "a int", "in/", OWN_KEYS));
    let drop_owned = format!("DROP OWNED BY {}", ann.user());
    for sql in [
        "DROP FOREIGN TABLE s.t",
        "DROP SCHEMA s CASCADE",
        "DROP SERVER lake CASCADE",
        "DROP EXTENSION bucket_fdw CASCADE",
        &drop_owned,
    ] {
        t.run(&format!("BEGIN; {sql}"));
        assert_eq!(
            t.value("SELECT count(*) FROM pg_user_mapping"),
            "0",
            "{sql}"
        );
        assert!(key_owners(&t).is_empty(), "{sql}");
        t.run("ROLLBACK");
    }
    ann.run("DROP FOREIGN TABLE s.t");
    ann.run(&t.table_sql("pg_temp.t", "a int", "in/", OWN_KEYS));
    assert_reads(&ann, "t");
    drop(ann);
    t.wait_until("SELECT count(*) = 0 FROM pg_user_mapping");
}

#[test]
fn copied_options_lend_keys_to_no_other_owner() {
    let t = without_mapping(Setup::default());
    let (ann, bob) = (owner(&t, "ann"), owner(&t, "bob"));
    ann.run(&t.table_sql("t", "a int", "in/", OWN_KEYS));
    let reference = bob.value("SELECT option_value FROM pg_foreign_table, pg_options_to_table(ftoptions) WHERE option_name = 'access_key'");
    let copied = format!("access_key '{reference}', secret_access_key '{reference}'");
    let half = format!("access_key '$ACCESS_KEY', secret_access_key '{reference}'");

    bob.run(&t.table_sql("plain", "a int", "in/", ""));
    for options in [&copied, &half] {
        bob.error(&t.table_sql("u", "a int", "in/", options))
            .is("42501")
            .has("another owner");
        bob.error(&format!("ALTER FOREIGN TABLE plain OPTIONS ({options})"))
            .is("42501");
    }
    t.error(&t.table_sql("u", "a int", "in/", &copied))
        .is("42501");
    let in_location =
        format!("cos://h.example/$BUCKET/ secretId={reference} secretKey={reference}");
    bob.error(&format!("SELECT bucket_fdw.list('lake', '{in_location}')"))
        .is("42501");
    bob.error(&t.table_sql("u", "a int", "in/", &copied.replace("keys_", "keys_x")))
        .is("42704");

    // With the trigger off, the reference gets into the catalog, but no further.
    t.run("ALTER EVENT TRIGGER bucket_fdw_move_keys DISABLE");
    bob.run(&t.table_sql("u", "a int", "in/", &copied));
    bob.error("TABLE u").is("42501");
    t.run("ALTER EVENT TRIGGER bucket_fdw_move_keys ENABLE ALWAYS");

    ann.run(&t.table_sql("twin", "a int", "in/", &format!("format 'csv', {copied}")));
    ann.run("DROP FOREIGN TABLE t");
    assert_reads(&ann, "twin");
    assert_eq!(key_owners(&t), [ann.user()]);
}
