//! Who may use the database server's own files.

use crate::site::*;

fn site_and_user() -> (Site, bucket_e2e::Session) {
    let t = Site::new(Kind::File);
    t.put("in/a.csv", "1\n");
    let user = t.role("user");
    t.run("GRANT USAGE ON FOREIGN SERVER site TO PUBLIC");
    (t, user)
}

#[test]
fn whoever_names_a_file_needs_the_role() {
    let (t, user) = site_and_user();
    let reading = t.table_sql("t", "id int", "in/", "");
    let writing = t.table_sql("w", "id int", "out/", "write_only 'true'");
    let location = t.location("in/");
    let calls = ["list", "describe", "preview"]
        .map(|name| format!("SELECT * FROM bucket_fdw.{name}('site', '{location}')"));
    user.run(&table_at("other", "id int", "s3://b/", ""));
    for sql in calls.iter().chain([
        &reading,
        &format!("SET check_function_bodies = off; {reading}"),
        &format!("ALTER FOREIGN TABLE other OPTIONS (SET location 's3://b/|{location}')"),
        &format!(
            "IMPORT FOREIGN SCHEMA lake FROM SERVER site INTO public OPTIONS (location '{}')",
            t.root
        ),
    ]) {
        user.error(sql).is("42501").has("pg_read_server_files");
    }
    t.run(&format!("GRANT pg_read_server_files TO {}", user.user()));
    user.run(&reading);
    assert_eq!(user.lines("SELECT * FROM t"), ["1"]);
    assert!(calls.iter().all(|call| !user.lines(call).is_empty()));
    user.error(&writing)
        .is("42501")
        .has("pg_write_server_files");
    user.error("ALTER FOREIGN TABLE t OPTIONS (ADD write_only 'true')")
        .is("42501")
        .has("pg_write_server_files");
}

#[test]
fn the_owner_needs_the_role_at_every_use() {
    let (t, user) = site_and_user();
    let name = user.user();
    t.table("t", "id int", "in/", "");
    t.table("w", "id int", "out/", "write_only 'true'");
    t.run("GRANT ALL ON t, w TO PUBLIC; CREATE TABLE target (id int)");
    assert_eq!(user.run("INSERT INTO w SELECT * FROM t"), 1);

    // As a table that any role could create with 0.1.0 is after the upgrade, or a restore.
    t.run(&format!(
        "ALTER FOREIGN TABLE t OWNER TO {name}; ALTER FOREIGN TABLE w OWNER TO {name}"
    ));
    for sql in [
        "SELECT * FROM t",
        "ANALYZE t",
        "SELECT bucket_fdw.load('t', 'target')",
        "INSERT INTO w VALUES (1)",
    ] {
        t.error(sql).is("42501").has(name).has("_server_files");
    }
    t.run(&format!("GRANT pg_write_server_files TO {name}"));
    user.run("BEGIN; INSERT INTO w VALUES (2)");
    t.run(&format!("REVOKE pg_write_server_files FROM {name}"));
    user.error("COMMIT").is("42501");
    assert_eq!(t.keys().len(), 2);
}

#[test]
fn a_restore_keeps_a_table_that_was_never_checked() {
    let t = Site::new(Kind::File);
    let sql = "CREATE FOREIGN TABLE t (id int) SERVER site OPTIONS (location_uris 'file://segment/a//b', strange '1')";
    t.error(sql).has("strange");
    t.run(&format!("SET check_function_bodies = off; {sql}"));
    t.notice("using it is an error");
    t.error("SELECT * FROM t").has("strange");
}

#[test]
fn greenplums_host_is_ignored() {
    let t = Site::new(Kind::File);
    t.put("in/a.csv.gz", bucket_e2e::gzip("1,a\n"));
    let location = t
        .location("in/*.gz")
        .replace("file://", "file://segment:5432");
    t.run(&format!("SELECT bucket_fdw.execute($$CREATE EXTERNAL TABLE t (id int, v text) LOCATION ('{location}') FORMAT 'CSV'$$)"));
    assert_eq!(t.lines("SELECT * FROM t"), ["1|a"]);
}
