//! Where an export may write and delete, and with whose credentials it publishes.

use bucket_e2e::*;

use crate::{COLUMNS, LARGE, assert_only, csv_table, text_below};

const KEYS: &str = "access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY'";

/// A role that may use `lake`, and has only PUBLIC's mapping.
fn analyst(t: &Fixture) -> Session {
    let analyst = t.role("analyst");
    t.run(&format!(
        "CREATE USER MAPPING FOR PUBLIC SERVER lake OPTIONS ({KEYS});
         GRANT USAGE ON FOREIGN SERVER lake TO {}",
        analyst.user()
    ));
    analyst
}

/// The statements that make `w` anew.
fn table(t: &Fixture, columns: &str, prefix: &str, options: &str) -> String {
    let options = format!("write_only 'true', {options}");
    let create = t.table_sql("w", columns, prefix, &options);
    format!("DROP FOREIGN TABLE IF EXISTS w; {create};")
}

#[test]
fn writable_locations_confine_every_write() {
    let t = Fixture::embedded();
    t.put("in/a", "1,\n");
    t.table("r", COLUMNS, "in/", "format 'csv'");
    t.run("ALTER SERVER lake OPTIONS (writable_locations 's3://$BUCKET/out')");
    for outside in ["in/", "", "out", "outer/", "out/../in/"] {
        csv_table(&t, outside, "");
        t.error("INSERT INTO w VALUES (2)")
            .has("writable_locations")
            .is("42501");
    }
    assert!(t.s3().requests().is_empty());
    csv_table(&t, "out/", "write_mode 'overwrite'");
    t.run("INSERT INTO w TABLE r");
    t.run("INSERT INTO w TABLE r");

    t.run("BEGIN; INSERT INTO w VALUES (2)");
    t.connect()
        .run("ALTER SERVER lake OPTIONS (SET writable_locations '')");
    t.error("COMMIT").is("42501").has("read-only");
    t.error("INSERT INTO w VALUES (2)").is("42501");
    assert_eq!(t.value("SELECT id FROM r"), "1");

    t.run("ALTER SERVER lake OPTIONS (SET writable_locations '$BUCKET', allowed_locations '$BUCKET/in/')");
    t.error("INSERT INTO w VALUES (2)").has("allowed_locations");
    assert_eq!(text_below(&t, "out/"), "1,\n");
}

#[test]
fn publics_mapping_destroys_objects_only_in_writable_locations() {
    let t = Fixture::new();
    let analyst = analyst(&t);
    let overwrite = "format 'csv', write_mode 'overwrite'";
    let destructive = [
        (COLUMNS, overwrite),
        ("id int, p text OPTIONS (partition 'true')", overwrite),
        (
            COLUMNS,
            "format 'csv', file_name 'p=1/a', write_mode 'overwrite'",
        ),
        (
            COLUMNS,
            "format 'csv', file_name 'p=1/a', write_mode 'append'",
        ),
        (
            "v bytea, key text OPTIONS (meta 'key')",
            "format 'binary', write_mode 'overwrite'",
        ),
    ]
    .map(|(columns, options)| table(&t, columns, "d/", options));
    let insert = "INSERT INTO w VALUES ('1', '1')";
    t.put("d/p=1/a", "0,\n");
    for table in &destructive {
        analyst.run(table);
        analyst
            .error(insert)
            .is("42501")
            .has("PUBLIC")
            .has("writable_locations");
        assert_eq!(
            (t.keys("").len(), text_below(&t, "")),
            (1, "0,\n".to_owned())
        );
    }
    analyst.run(&(table(&t, COLUMNS, "d/", "format 'csv'") + insert));
    assert_eq!(t.keys("").len(), 2);

    // It is the table's owner who counts, and only with PUBLIC's mapping.
    t.run(&format!("{} GRANT INSERT ON w TO PUBLIC", destructive[0]));
    analyst.run(insert);
    t.run("DROP FOREIGN TABLE w");
    analyst.run(&(table(&t, COLUMNS, "d/", &format!("{overwrite}, {KEYS}")) + insert));
    let own_mapping = format!("CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS ({KEYS})");
    analyst.run(&format!("{own_mapping}; {} {insert}", destructive[0]));
    let drop_own = "DROP USER MAPPING FOR CURRENT_USER SERVER lake";
    analyst
        .error(&format!("{insert}; {drop_own}"))
        .has("PUBLIC");
    analyst.run(drop_own);

    t.run("ALTER SERVER lake OPTIONS (writable_locations 's3://$BUCKET/d/')");
    for table in &destructive {
        analyst.run(&format!("{table} {insert}"));
    }
    assert_only(&t, &["d/1"]);
}

#[test]
fn the_commit_uses_the_credentials_that_hold_then() {
    let t = Fixture::embedded();
    let admin = t.connect();
    t.s3().add_key("RENEWED", SECRET_KEY);
    let mapping = "USER MAPPING FOR CURRENT_USER SERVER lake";
    let signers = || -> Vec<_> {
        (t.s3().take_requests().iter())
            .map(|request| request.access_key().unwrap().to_owned())
            .collect()
    };
    let begin = || {
        t.run(&format!(
            "BEGIN; INSERT INTO w VALUES (1); INSERT INTO w {LARGE}"
        ));
        signers();
    };
    csv_table(&t, "own/", KEYS);
    begin();
    t.run("ALTER FOREIGN TABLE w OPTIONS (SET access_key 'RENEWED'); COMMIT");
    assert_eq!(signers(), ["RENEWED"; 2]);

    csv_table(&t, "d/", "");
    begin();
    admin.run(&format!(
        "ALTER {mapping} OPTIONS (SET access_key 'RENEWED')"
    ));
    t.run("COMMIT");
    assert_eq!(signers(), ["RENEWED"; 2]);

    // Keys that are meant for another endpoint do not go to this one.
    begin();
    admin.run(&format!(
        "ALTER {mapping} OPTIONS (SET access_key 'OTHER');
         ALTER SERVER lake OPTIONS (SET endpoint '$ENDPOINT/other')"
    ));
    t.run("COMMIT; ALTER SERVER lake OPTIONS (SET endpoint '$ENDPOINT')");
    assert_eq!(signers(), ["RENEWED"; 2]);

    admin.run(&format!(
        "ALTER {mapping} OPTIONS (SET access_key 'RENEWED')"
    ));
    begin();
    admin.run(&format!("DROP {mapping}"));
    t.error("COMMIT").has("no credentials");
    assert_eq!(t.keys("d/").len(), 4);
    wait_until("the abort", || t.open_uploads().is_empty());
}

#[test]
fn a_transaction_may_drop_what_it_exported_through() {
    let t = Fixture::new();
    csv_table(&t, "", "");
    let mapping = "USER MAPPING FOR CURRENT_USER SERVER lake";
    t.run(&format!("INSERT INTO w VALUES (1); DROP {mapping}"));
    t.run(&format!(
        "CREATE {mapping} OPTIONS ({KEYS}); INSERT INTO w VALUES (2); DROP SERVER lake CASCADE"
    ));
    assert_eq!(text_below(&t, ""), "1,\n2,\n");
}
