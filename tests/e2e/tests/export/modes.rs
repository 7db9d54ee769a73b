//! Every `write_mode`, with generated names and with `file_name`.

use bucket_e2e::*;

use crate::{LARGE, assert_only, csv_table, text_below, writable};

#[test]
fn with_generated_names() {
    let t = Fixture::new();
    t.put("d/_SUCCESS", "");
    csv_table(&t, "d/", "write_mode 'nonConflict'");
    t.run("INSERT INTO w VALUES (1); INSERT INTO w VALUES (2)");
    t.error("INSERT INTO w VALUES (0)")
        .is("58P02")
        .has("already exists");
    csv_table(&t, "d/", "write_mode 'ignore'");
    assert_eq!(t.run("INSERT INTO w VALUES (0)"), 0);
    t.notice("nothing is written");
    for mode in ["append", "rename"] {
        csv_table(&t, "d/", &format!("write_mode '{mode}'"));
        t.run("INSERT INTO w VALUES (3)");
    }
    assert_eq!(text_below(&t, "d/"), "1,\n2,\n3,\n3,\n");
    csv_table(&t, "d/", "write_mode 'override'");
    t.run("INSERT INTO w VALUES (4); INSERT INTO w VALUES (5)");
    t.notice("deleted 5 older objects");
    assert_eq!(text_below(&t, "d/"), "4,\n5,\n");
}

#[test]
fn with_a_file_name() {
    let t = Fixture::new();
    let table =
        |mode: &str| csv_table(&t, "d/", &format!("file_name 'x.csv', header 'true'{mode}"));
    t.put("d/x.csv2", "other");
    table("");
    t.run("INSERT INTO w SELECT 1 WHERE false");
    assert_eq!(t.get_text("d/x.csv"), "id,v\n");
    t.error("INSERT INTO w VALUES (0)").is("58P02");
    table(", write_mode 'ignore'");
    t.run("INSERT INTO w VALUES (0)");
    t.notice("nothing is written");
    table(", write_mode 'overwrite'");
    t.error("INSERT INTO w VALUES (0); INSERT INTO w VALUES (0)")
        .is("58P02")
        .has("twice");
    t.run("BEGIN; SAVEPOINT s; INSERT INTO w VALUES (0); ROLLBACK TO s; INSERT INTO w VALUES (1); COMMIT");
    t.notice("deleted 1 older object ");
    table(", write_mode 'append'");
    t.run("INSERT INTO w VALUES (2)");
    assert_eq!(t.get_text("d/x.csv"), "id,v\n1,\n2,\n");
    assert_only(&t, &["d/x.csv", "d/x.csv2"]);

    table(", write_mode 'rename'");
    t.run("INSERT INTO w VALUES (3)");
    t.run(&format!("INSERT INTO w {LARGE}"));
    let renamed = t.keys("d/x_");
    assert!(renamed.len() == 2 && renamed.iter().all(|key| key.ends_with(".csv")));
    assert_eq!(t.get_text(&renamed[0]), "id,v\n3,\n");
    assert_eq!(t.get_text("d/x.csv"), "id,v\n1,\n2,\n");
}

#[test]
fn overwrite_keeps_to_its_scope() {
    let t = Fixture::new();
    let kept = ["dir/ab", "dir/abc_old/x", "dir/other", "dir2/abc"];
    for key in kept.into_iter().chain(["dir/abc1", "dir/abc.csv"]) {
        t.put(key, "0,\n");
    }
    csv_table(&t, "dir/abc", "write_mode 'overwrite'");
    t.run("BEGIN; INSERT INTO w VALUES (1); ROLLBACK");
    t.run("BEGIN; SAVEPOINT s; INSERT INTO w VALUES (1); ROLLBACK TO s; COMMIT");
    assert_eq!(t.keys("").len(), 6);
    t.run("INSERT INTO w SELECT 1 WHERE false");
    t.notice("deleted 2 older objects");
    assert_only(&t, &kept);
    csv_table(&t, "dir/", "write_mode 'overwrite'");
    t.run("INSERT INTO w SELECT 1 WHERE false");
    assert_only(&t, &["dir2/abc"]);
}

#[test]
fn overwrite_spares_what_is_new_under_another_spelling_of_the_endpoint() {
    let t = Fixture::embedded();
    t.put("d/x", "0\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    let alias = t.expand("$ENDPOINT").replace("127.0.0.1", "localhost");
    t.run(&format!(
        "CREATE SERVER alias FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint '{alias}');
         CREATE USER MAPPING FOR CURRENT_USER SERVER alias
           OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY');
         CREATE FOREIGN TABLE named (id int) SERVER alias OPTIONS
           (location 's3://$BUCKET/d/', write_only 'true', file_name 'x', write_mode 'overwrite')"
    ));
    t.run("INSERT INTO named VALUES (2); INSERT INTO w VALUES (1)");
    assert_eq!(text_below(&t, ""), "1,\n2\n");
}

#[test]
fn overwrite_spares_the_transactions_own_objects() {
    let t = Fixture::new();
    t.put("d/x", "0,\n");
    csv_table(&t, "d/", "write_mode 'overwrite'");
    writable(
        &t,
        "named",
        "id int",
        "d/",
        "file_name 'x', write_mode 'overwrite'",
    );
    t.run("INSERT INTO named VALUES (2); INSERT INTO w VALUES (1)");
    assert_eq!(text_below(&t, ""), "1,\n2\n");
}

#[test]
fn overwriting_a_binary_object_with_no_row_leaves_no_row() {
    let t = Fixture::new();
    t.put("x", "old");
    t.put("x2", "other");
    writable(
        &t,
        "w",
        "v bytea",
        "",
        "format 'binary', file_name 'x', write_mode 'overwrite'",
    );
    t.run("INSERT INTO w SELECT 'new' WHERE false");
    t.notice("deleted 1 older object");
    assert_only(&t, &["x2"]);
}
