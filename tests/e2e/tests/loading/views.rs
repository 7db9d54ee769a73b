//! A view as the source of a load.

use bucket_e2e::*;

use crate::night::{night, rows};

const LOAD: &str = "SELECT key, rows_loaded, rows_rejected, rows_skipped FROM bucket_fdw.load('v', 'target', on_violation => 'reject')";

fn with_view(query: &str) -> Fixture {
    let t = night(
        Fixture::new(),
        &[("a", "3,de\n1,fr\nx,de\n"), ("b", "2,de\n4,xx\n")],
    );
    t.run("CREATE TABLE land (code text, label text); INSERT INTO land VALUES ('fr', 'France'), ('de', 'Germany')");
    t.run(&format!(
        "CREATE VIEW inner_view AS SELECT * FROM source; CREATE VIEW v AS {query}"
    ));
    t
}

#[test]
fn a_view_loads_what_it_selects_under_any_plan() {
    for query in [
        "SELECT id * 2 AS id, upper(name) AS name FROM inner_view WHERE id > 1",
        "SELECT id, label AS name FROM land JOIN source ON code = name",
        "SELECT id, label AS name FROM land RIGHT JOIN inner_view ON code = name ORDER BY label",
        "SELECT id, (SELECT max(label) FROM land WHERE code = name) AS name FROM source",
        "SELECT id, name FROM source WHERE name NOT IN (SELECT code FROM land)",
        "SELECT id, name FROM source WHERE EXISTS (SELECT FROM land WHERE code = name)",
        "SELECT id + n AS id, name FROM source, generate_series(0, 10, 10) n",
        "SELECT id, name FROM source WHERE false",
    ] {
        let t = with_view(query);
        for only in ["nestloop", "hashjoin", "mergejoin"] {
            t.run(&format!(
                "BEGIN; SET LOCAL enable_nestloop = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
                 SET LOCAL enable_material = off; SET LOCAL enable_{only} = on; {LOAD}; {LOAD}"
            ));
            assert!(t.lines("SELECT rownum FROM errors").len() <= 1);
            t.assert_same("TABLE target", "TABLE v");
            t.run("ROLLBACK");
        }
    }
}

#[test]
fn a_joined_row_keeps_its_object_and_line() {
    let t = with_view(
        "SELECT id, label AS name FROM source LEFT JOIN land ON code = name WHERE id <> 1",
    );
    t.run("ALTER TABLE target ALTER name SET NOT NULL");
    assert_eq!(t.lines(LOAD), ["in/a|1|1|1", "in/b|1|1|0"]);
    assert_eq!(
        t.value(
            "SELECT right(filename, 4), rownum, rawrecord FROM errors WHERE sqlstate = '23502'"
        ),
        "in/b|2|4,xx"
    );
}

#[test]
fn an_object_that_the_view_skips_is_not_recorded() {
    let t = with_view("SELECT id, name FROM source WHERE key LIKE '%b'");
    assert_eq!(t.lines(LOAD), ["in/b|2|0|0"]);
    t.run("SELECT bucket_fdw.load('source', 'target')");
    assert_eq!(rows(&t), "1fr 2de 3de 4xx");
}

#[test]
fn a_view_runs_with_its_owners_rights() {
    let t = with_view("SELECT id, name FROM source");
    let user = t.lake_user("user");
    t.run("GRANT INSERT ON target TO PUBLIC");
    user.error(LOAD).is("42501").has("view v");
    t.run("GRANT SELECT ON v TO PUBLIC; ALTER VIEW v SET (security_invoker)");
    user.error(LOAD).is("42501").has("source");
    t.run("ALTER VIEW v RESET (security_invoker); INSERT INTO target VALUES (2, 'old')");
    user.error("SELECT bucket_fdw.load('v', 'target')")
        .is("23505")
        .has("line 1")
        .lacks("(2)");
    assert_eq!(user.lines(LOAD), ["in/a|2|1|0", "in/b|1|1|0"]);
}
