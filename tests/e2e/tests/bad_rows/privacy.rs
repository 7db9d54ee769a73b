//! A message shows a value or a record only to a role that may select it.

use bucket_e2e::*;

const SECRET: &str = "hidden-pay";

fn assert_discreet(session: &Session, query: &str) {
    session.error(query).has("in/a").lacks(SECRET);
    session
        .notices()
        .iter()
        .for_each(|notice| _ = notice.lacks(SECRET));
}

#[test]
fn a_role_with_some_columns_sees_only_their_values() {
    let t = Fixture::new();
    let reader = t.lake_user("reader");
    for (columns, options, content) in [
        (
            "id int, pay int",
            "format 'csv', reject_limit '0'",
            "1,hidden-pay\n",
        ),
        (
            "id int, pay int",
            "format 'csv', reject_limit '1'",
            "1,\"hidden-pay\"\nx,1\n",
        ),
        (
            "id int, pay text",
            "format 'csv', header 'true'",
            "1,hidden-pay\n2,x\n",
        ),
        (
            "id int, pay text",
            "format 'csv', header 'match'",
            "id,hidden-pay\n",
        ),
        (
            "id int, pay text",
            "format 'csv', header 'by_name'",
            "id,hidden-pay\n",
        ),
        (
            "id int, pay text",
            "format 'csv', skip_footer '1'",
            "1,x\n2,hidden-pay\n",
        ),
        (
            "id int, pay text",
            "format 'json'",
            "{\"id\":1,\"pay\":\"hidden-pay\" x}\n",
        ),
        (
            "id int, pay text",
            "format 'json'",
            "{\"wage\":\"hidden-pay\"}\n",
        ),
        (
            "id int, pay text CHECK (pay::int > 0)",
            "format 'csv'",
            "1,hidden-pay\n",
        ),
    ] {
        t.put("in/a", content);
        t.table("t", columns, "in/", options);
        t.run(&format!("GRANT SELECT (id) ON t TO {}", reader.user()));
        assert_discreet(&reader, "SELECT id FROM t");
        t.run("DROP FOREIGN TABLE t");
    }
    t.put("in/a", "one,hidden-pay\n");
    t.table("t", "id int, pay text", "in/", "format 'csv'");
    t.run(&format!("GRANT SELECT (id) ON t TO {}", reader.user()));
    reader
        .error("SELECT id FROM t")
        .is("22P02")
        .has("\"one\"")
        .has("line 1");
}

#[test]
fn a_view_a_function_or_a_policy_keeps_its_values_to_itself() {
    let t = Fixture::new();
    let reader = t.lake_user("reader");
    t.put("in/a", "1,5\n2,hidden-pay\n");
    t.table("t", "id int, pay int", "in/", "format 'csv'");
    t.run(&format!(
        "CREATE VIEW v WITH (security_barrier) AS SELECT * FROM t WHERE id = 1;
         CREATE FUNCTION total() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT sum(pay) FROM t';
         CREATE TABLE parent (id int, pay int) PARTITION BY LIST (id);
         ALTER TABLE parent ATTACH PARTITION t DEFAULT;
         ALTER TABLE parent ENABLE ROW LEVEL SECURITY;
         CREATE POLICY own ON parent USING (id = 1);
         GRANT SELECT ON v, parent TO {}",
        reader.user()
    ));
    for query in ["TABLE v", "SELECT total()", "TABLE parent"] {
        assert_discreet(&reader, query);
        reader.error(query).is("22P02").has("line 2");
        t.error(query).has(SECRET);
    }
    t.run(&format!("GRANT SELECT ON t TO {}", reader.user()));
    assert_discreet(&reader, "TABLE parent");
    t.run("ALTER TABLE parent DETACH PARTITION t");
    reader.error("TABLE v").has(SECRET);
}

#[test]
fn a_warning_is_as_discreet() {
    let t = Fixture::new();
    let reader = t.lake_user("reader");
    t.put("in/a", "1,03/04/1980\n2,\n");
    t.table(
        "t",
        "id int, born date",
        "in/",
        "format 'csv', reject_limit '5'",
    );
    t.run(&format!("GRANT SELECT (id) ON t TO {}", reader.user()));
    assert_eq!(reader.value("SELECT id FROM t LIMIT 1"), "1");
    reader.notice("in/a").has("WARNING").lacks("1980");
    reader.error("SELECT id FROM t").is("22007").lacks("1980");
}
