//! Dumps: ours, with tables' own keys in them, and Greenplum's and Cloudberry's.

use super::*;

/// With `ann`'s tables `a` and `b`, and the superuser's `c`, each with its own keys.
fn source() -> (Fixture, Session) {
    let t = without_mapping(Setup::default());
    let ann = owner(&t, "ann");
    ann.run(&t.table_sql(
        "a",
        "a int",
        "in/",
        &format!("{OWN_KEYS}, reject_limit '1', log_into 'err'"),
    ));
    ann.run(
        "CREATE FOREIGN TABLE b (a int) SERVER lake
         OPTIONS (format 'csv', location 'cos://cos.r.myqcloud.com/$BUCKET/in/ secretId=$ACCESS_KEY secretKey=$SECRET_KEY')",
    );
    t.table("c", "a int", "in/", OWN_KEYS);
    (t, ann)
}

fn empty(source: &Fixture) -> Fixture {
    Setup::default()
        .bucket_of(source)
        .without_extension()
        .start()
}

fn restore_in_parallel(t: &Fixture, dump: &[u8], arguments: &[&str]) {
    let file = scratch("dump").unwrap().join("custom.dump");
    std::fs::write(&file, dump).unwrap();
    t.pg_restore(
        &[arguments, &["--jobs=3", file.to_str().unwrap()]].concat(),
        b"",
    );
}

#[track_caller]
fn assert_whole(t: &Fixture, owners: &[String]) {
    for table in ["a", "b", "c"] {
        assert_reads(t, table);
    }
    assert_eq!(key_owners(t), owners);
    assert_no_key(&t.lines("SELECT ftoptions FROM pg_foreign_table").concat());
    t.run("BEGIN; ALTER TABLE b OWNER TO CURRENT_USER");
    assert_reads(t, "b");
    t.run("DROP FOREIGN TABLE a, b, c");
    assert!(key_owners(t).is_empty());
    t.run("ROLLBACK");
}

#[test]
fn keys_survive_dump_and_restore() {
    let (t, _ann) = source();
    let owners = key_owners(&t);
    let plain = empty(&t);
    plain.psql(t.pg_dump(&[]));
    assert_whole(&plain, &owners);

    let custom = empty(&t);
    let dump = plain.pg_dump(&["--format=custom"]);
    restore_in_parallel(&custom, &dump, &[]);
    assert_whole(&custom, &owners);
    restore_in_parallel(&custom, &dump, &["--clean"]);
    assert_whole(&custom, &owners);

    let ownerless = empty(&t);
    restore_in_parallel(&ownerless, &dump, &["--no-owner"]);
    assert_whole(&ownerless, &vec![t.user().to_owned(); 3]);
}

#[test]
fn a_dump_by_another_role_has_only_that_roles_keys() {
    let (t, ann) = source();
    let backup = t.role("backup");
    t.run(&format!("GRANT pg_read_all_data TO {}", backup.user()));
    let dump = String::from_utf8(t.pg_dump(&["--username", backup.user()])).unwrap();
    assert_no_key(&dump);
    let keyless = empty(&t);
    keyless.psql(dump);
    keyless
        .error("TABLE a")
        .is("42704")
        .has("Set the keys again");
    keyless.run("ALTER FOREIGN TABLE a OPTIONS (SET access_key '$ACCESS_KEY', SET secret_access_key '$SECRET_KEY')");
    assert_reads(&keyless, "a");
    assert_eq!(key_owners(&keyless), key_owners(&t));

    let anns = empty(&t);
    anns.psql(t.pg_dump(&["--username", ann.user()]));
    assert_reads(&anns, "b");
    anns.error("TABLE c").is("42704");
}

#[test]
fn greenplum_and_cloudberry_dumps_restore() {
    for dump in [
        include_str!("greenplum.sql"),
        include_str!("cloudberry.sql"),
    ] {
        let t = Setup::default().without_server().start();
        t.run(
            "SELECT bucket_fdw.create_vendor_servers('$ENDPOINT');
             CREATE USER MAPPING FOR PUBLIC SERVER gp_exttable_server
               OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY')",
        );
        t.psql(dump);
        t.put("sales/a.csv", "id,note\n1,\n2\nx,bad\n");
        t.put("fixed/a", "001east \n");
        let restored = empty(&t);
        restored.psql(t.pg_dump(&[]));
        for t in [&t, &restored] {
            assert_eq!(
                t.lines("SELECT id, note IS NULL FROM sales WHERE id = 1"),
                ["1|f"]
            );
            assert_eq!(
                t.value("SELECT rawdata FROM bucket_fdw.gp_read_error_log('sales')"),
                "x,bad"
            );
            assert_eq!(t.lines("TABLE fixed"), ["1|east"]);
            assert!(
                t.lines("EXPLAIN TABLE feed")
                    .concat()
                    .contains("gpfdist://etl2")
            );
            assert_eq!(t.value("SELECT count(*) FROM web"), "1");
        }
        t.run("INSERT INTO unload VALUES (1, NULL)");
        assert_eq!(t.get_text(&t.keys("unload/")[0]), "1|\\N\n");
    }
}

#[test]
fn keys_that_were_restored_without_triggers_still_follow_their_table() {
    let (t, ann) = source();
    t.run(
        "DELETE FROM pg_depend
         WHERE classid IN ('pg_foreign_server'::regclass, 'pg_user_mapping'::regclass) AND deptype = 'a'",
    );
    t.run("BEGIN; DROP FOREIGN TABLE a, c");
    assert_eq!(key_owners(&t), [ann.user()]);
    t.run("ROLLBACK; ALTER TABLE b OWNER TO CURRENT_USER");
    assert_reads(&t, "b");
}
