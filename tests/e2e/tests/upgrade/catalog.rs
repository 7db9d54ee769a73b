//! An updated extension is a fresh one, and the library is safe under the old SQL until then.

use bucket_e2e::*;

use crate::{UPDATE, before_update, status, updated};

/// Every member of the extension, with its definition, grants and comment.
const MEMBERS: &str = "
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
      CASE classid::regclass::text
        WHEN 'pg_proc' THEN (SELECT concat_ws(' ', pg_get_functiondef(oid), proacl) FROM pg_proc WHERE oid = objid)
        WHEN 'pg_event_trigger' THEN (SELECT ROW(evtevent, evtfoid::regproc, evtenabled, evttags)::text
                                      FROM pg_event_trigger WHERE oid = objid)
        WHEN 'pg_foreign_data_wrapper' THEN (SELECT ROW(fdwhandler::regproc, fdwvalidator::regproc, fdwacl, fdwoptions)::text
                                             FROM pg_foreign_data_wrapper WHERE oid = objid)
        WHEN 'pg_class' THEN (SELECT concat_ws(' ', relkind, relacl, reloptions, pg_get_viewdef(oid)) FROM pg_class WHERE oid = objid)
        WHEN 'pg_type' THEN (SELECT typtype::text FROM pg_type WHERE oid = objid)
        ELSE 'unknown kind'
      END
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bucket_fdw')
    UNION ALL
    SELECT extversion, obj_description(e.oid, 'pg_extension'), nspacl::text
    FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'bucket_fdw'
    ORDER BY 1";

#[test]
fn its_catalog_entries_equal_a_fresh_installs() {
    let fresh = Fixture::new().lines(MEMBERS);
    assert!(fresh.len() > 20 && !fresh.concat().contains("unknown kind"));
    assert_eq!(updated().lines(MEMBERS), fresh);
}

#[test]
fn the_functions_keep_their_grants() {
    let t = before_update(Setup::default());
    t.run(
        "REVOKE ALL ON ALL FUNCTIONS IN SCHEMA bucket_fdw FROM PUBLIC;
         GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA bucket_fdw TO pg_monitor",
    );
    let grants =
        "SELECT proname, proacl FROM pg_proc WHERE pronamespace = 'bucket_fdw'::regnamespace";
    let before = t.lines(grants);
    t.run(UPDATE);
    let after = t.lines(grants);
    let of_list = format!(
        "SELECT count(*), count(DISTINCT proacl::text), count(proacl) FROM ({grants}) g WHERE proname LIKE 'list%'"
    );
    assert_eq!(t.value(&of_list), "4|1|4");
    assert_eq!(
        Vec::from_iter(before.iter().filter(|line| !after.contains(line))),
        [""; 0]
    );
}

#[test]
fn until_the_update_all_works_but_loading() {
    let t = before_update(Setup::default());
    for sql in ["load('feed', 'sales')", "forget('sales')"] {
        t.error(&format!("SELECT bucket_fdw.{sql}"))
            .is("55000")
            .has(UPDATE);
    }
    crate::stored::assert_tables_open(&t);
    crate::stored::assert_logs_open(&t);
    t.run(
        "INSERT INTO feed_out VALUES (2);
         SELECT bucket_fdw.list('lake', 's3://drop/'), bucket_fdw.preview('lake', 's3://drop/orders/a.csv'),
           bucket_fdw.describe('lake', 's3://drop/orders/a.csv');
         SELECT bucket_fdw.execute('CREATE EXTERNAL TABLE more (id int) LOCATION (''s3://out/feed/'') FORMAT ''CSV''', 'lake');
         ALTER FOREIGN TABLE more OPTIONS (ADD reject_limit '1', ADD log_into 'more_err');
         ALTER TABLE more OWNER TO pg_monitor; DROP FOREIGN TABLE more",
    );
    t.run(UPDATE);
    assert_eq!(status(&t, "sales"), "skipped");
}

#[test]
fn load_keeps_its_grants_and_a_view_on_it_stops_the_update() {
    let t = before_update(Setup::default());
    let (loader, other) = (t.role("loader"), t.role("other"));
    t.run(&format!(
        "REVOKE ALL ON FUNCTION bucket_fdw.load FROM PUBLIC;
         GRANT EXECUTE ON FUNCTION bucket_fdw.load TO {} WITH GRANT OPTION;
         CREATE TABLE empty (id int); CREATE VIEW nightly AS SELECT * FROM bucket_fdw.load('feed', 'empty')",
        loader.user()
    ));
    t.error(UPDATE)
        .is("2BP01")
        .has("nightly depends on function load(");
    t.run(&format!("DROP VIEW nightly; {}", UPDATE));
    let may = "SELECT has_function_privilege(oid, 'EXECUTE WITH GRANT OPTION'), has_function_privilege(oid, 'EXECUTE')
        FROM pg_proc WHERE proname IN ('load', 'replay')";
    assert_eq!(loader.lines(may), ["t|t", "t|t"]);
    assert_eq!(other.lines(may), ["f|f", "f|f"]);
    let dump = String::from_utf8(t.pg_dump(&["--schema-only"])).unwrap();
    assert!(
        dump.contains("REVOKE ALL ON FUNCTION bucket_fdw.load("),
        "{dump}"
    );
    assert!(
        dump.contains("GRANT ALL ON FUNCTION bucket_fdw.load("),
        "{dump}"
    );
}
