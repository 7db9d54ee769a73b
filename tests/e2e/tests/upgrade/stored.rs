//! Table definitions with their keys, error tables, Greenplum's logs and exports.

use bucket_e2e::*;

use crate::{UPDATE, before_update, restored, updated};

pub fn assert_tables_open(t: &Fixture) {
    let rejects = "SELECT filename, rownum, rawrecord, detail, column_name, sqlstate, rawbytes FROM orders_err";
    let stored = t.lines(rejects);
    assert_eq!(stored.len(), 3);
    t.assert_same("TABLE orders_in", "TABLE orders");
    assert_eq!(t.lines(rejects), [&stored[..], &stored[..]].concat());
    for format in ["csv", "json", "parquet", "orc"] {
        t.assert_same(&format!("TABLE {format}_back"), "TABLE exported");
    }
}

pub fn assert_logs_open(t: &Fixture) {
    for (table, kind) in [("logged", ""), ("logged_persistently", "persistent_")] {
        let log = format!("SELECT * FROM bucket_fdw.gp_read_{kind}error_log('{table}')");
        t.assert_same(&log, &format!("TABLE {kind}log_as_read"));
        t.assert_same(&format!("TABLE {table}"), "TABLE orders");
        assert_eq!(t.lines(&log).len(), 6);
    }
}

#[test]
fn tables_and_exports_read_as_before() {
    for t in [updated(), restored()] {
        assert_tables_open(&t);
        t.run("INSERT INTO csv_out TABLE exported");
        t.assert_same("TABLE csv_back", "TABLE exported UNION ALL TABLE exported");
        t.run("DROP FOREIGN TABLE orders_in");
        let keys = "SELECT count(*) FROM pg_foreign_server WHERE srvname LIKE 'bucket_fdw_keys%'";
        assert_eq!(t.value(keys), "0");
    }
}

#[test]
fn tables_that_any_role_could_create_gain_no_rights_and_hide_their_secrets() {
    let t = before_update(Setup::default());
    let owner = t.role("owner");
    t.run("CREATE SERVER plain FOREIGN DATA WRAPPER bucket_fdw");
    let tables = [
        ("command", "command=true", "42501"),
        ("file", "location_uris=file://segment/nowhere/a", "42501"),
        ("gpfdist", "location_uris=gpfdist://127.0.0.1:1/a", "42501"),
        (
            "web",
            "location_uris=http://127.0.0.1:1/a?sig=hush",
            "42501",
        ),
        (
            "pxf_file",
            "location_uris=pxf://nowhere/a?PROFILE=file:text",
            "42501",
        ),
        (
            "jdbc",
            "location_uris=pxf://a?PROFILE=jdbc&PASS=hush",
            "0A000",
        ),
    ];
    for (name, option, _) in tables {
        // Past today's checks.
        t.run(&format!(
            "CREATE FOREIGN TABLE old_{name} (a int) SERVER plain OPTIONS (location 's3://b/');
             ALTER TABLE old_{name} OWNER TO {};
             UPDATE pg_foreign_table SET ftoptions = ARRAY['{option}'] WHERE ftrelid = 'old_{name}'::regclass",
            owner.user()
        ));
    }
    t.run(UPDATE);
    for (name, _, sqlstate) in tables {
        for session in [&*t, &owner] {
            session.error(&format!("TABLE old_{name}")).is(sqlstate);
        }
    }
    let holding = |column, catalog| {
        t.value(&format!(
            "SELECT count(*) FROM {catalog} WHERE {column}::text ~ 'hush'"
        ))
    };
    assert_eq!(holding("ftoptions", "pg_foreign_table"), "0");
    assert_eq!(holding("umoptions", "pg_user_mapping"), "2");
    t.run("DROP FOREIGN TABLE old_web, old_jdbc");
    assert_eq!(holding("umoptions", "pg_user_mapping"), "0");
}

#[test]
fn exports_read_by_their_manifests_beside_new_ones() {
    let t = updated();
    for format in ["parquet", "orc"] {
        // One total has 25 decimals, so the table needs the upgrade step.
        t.error(&format!("INSERT INTO {format}_out TABLE exported"))
            .has("as_text");
        t.run(&format!(
            "ALTER FOREIGN TABLE {format}_out ALTER total OPTIONS (as_text 'true')"
        ));
    }
    for format in ["csv", "json", "parquet", "orc"] {
        let back = format!("TABLE {format}_back");
        t.run(&format!("ALTER FOREIGN {back} OPTIONS (manifest 'true')"));
        t.assert_same(&back, "TABLE exported");
        t.run(&format!("INSERT INTO {format}_out TABLE exported"));
        t.assert_same(&back, "TABLE exported UNION ALL TABLE exported");
    }
}

#[test]
fn greenplums_logs_read_and_grow() {
    assert_logs_open(&updated());
}

#[test]
fn error_tables_get_a_replica_identity_and_keep_their_grants() {
    let from_dump = restored();
    from_dump
        .role("user")
        .error("SELECT bucket_fdw.upgrade_tables()")
        .is("42501");
    assert_eq!(from_dump.value("SELECT bucket_fdw.upgrade_tables()"), "0");
    for t in [updated(), from_dump] {
        t.run("CREATE PUBLICATION everything FOR ALL TABLES");
        assert_eq!(t.run("DELETE FROM orders_err WHERE rownum = 5"), 1);
        assert_eq!(
            t.value("SET ROLE pg_monitor; SELECT count(*) FROM orders_err"),
            "2"
        );
    }
}
