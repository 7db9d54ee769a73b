//! Each function needs the rights that the equivalent SQL would, and lends none.

use bucket_e2e::*;

use crate::{CREATE_LEDGER, LOAD, feed, ids};

const FORGET: &str = "SELECT bucket_fdw.forget('target')";

#[test]
fn load_needs_select_and_insert_even_with_nothing_to_load() {
    let t = feed(Fixture::embedded());
    let user = t.lake_user("loader");
    let grant = |rights: &str| t.run(&format!("GRANT {rights} TO {}", user.user()));
    grant("INSERT (id) ON target");
    user.error(LOAD).is("42501");
    grant("SELECT ON source");
    user.error(LOAD).is("42501").has("target");
    assert!(t.s3().requests().is_empty());
    grant("INSERT (name) ON target");
    user.run(LOAD);
    assert_eq!(ids(&t), "1,2,3");
    assert_eq!(
        t.value("SELECT DISTINCT loaded_by FROM target_loads"),
        user.user()
    );
    user.error("DELETE FROM target_loads").is("42501");

    user.error(FORGET).is("42501");
    t.run(&format!("REVOKE SELECT ON source FROM {}", user.user()));
    user.error(LOAD).is("42501").has("source");
    grant("INSERT ON target");
    assert_eq!(user.value(FORGET), "2");
}

#[test]
fn create_ledger_is_for_the_targets_owner() {
    let t = feed(Fixture::new());
    let user = t.role("user");
    t.run("GRANT ALL ON target TO PUBLIC; CREATE SEQUENCE counter");
    user.error(CREATE_LEDGER).is("42501").has("must be owner");
    t.run(&format!("ALTER TABLE target OWNER TO {}", user.user()));
    user.run(&format!(
        "{CREATE_LEDGER}; GRANT SELECT ON target_loads TO PUBLIC"
    ));
    t.error("SELECT bucket_fdw.create_ledger('counter')")
        .is("42809");
    t.error("SELECT bucket_fdw.create_ledger(NULL)").is("22004");
}

#[test]
fn a_ledger_has_no_grants_whatever_the_default_privileges() {
    let t = feed(Fixture::new());
    let (owner, other) = (t.lake_user("owner"), t.role("other"));
    t.run(&format!(
        "ALTER TABLE target OWNER TO {owner}; GRANT SELECT ON source TO PUBLIC;
         ALTER DEFAULT PRIVILEGES FOR ROLE postgres, {owner} GRANT ALL ON TABLES TO PUBLIC, {other};
         ALTER DEFAULT PRIVILEGES FOR ROLE postgres, {owner} IN SCHEMA public GRANT ALL ON SEQUENCES TO {other};
         ALTER DEFAULT PRIVILEGES FOR ROLE {owner} REVOKE ALL ON TABLES FROM {owner}",
        owner = owner.user(),
        other = other.user()
    ));
    for caller in [&*t, &owner] {
        caller.run(LOAD);
        for sql in [
            "TABLE target_loads",
            "TRUNCATE target_loads",
            "SELECT setval('target_loads_seal', 1, false)",
        ] {
            other.error(sql).is("42501");
        }
        t.run("DROP TABLE target_loads; TRUNCATE target");
    }
}

#[test]
fn row_security_applies() {
    let t = feed(Fixture::new());
    let user = t.lake_user("loader");
    t.run(
        "GRANT SELECT ON source TO PUBLIC; GRANT INSERT ON target TO PUBLIC;
           ALTER TABLE target ENABLE ROW LEVEL SECURITY;
           CREATE POLICY small ON target WITH CHECK (id < 3)",
    );
    let expected = user.error("INSERT INTO target SELECT * FROM source");
    user.error(LOAD).is("42501").has(&expected.message);
    t.delete("in/b.csv");
    user.run(LOAD);
    assert_eq!(ids(&t), "1,2");
    user.error(FORGET).is("42501");
}

#[test]
fn the_ledger_is_the_owners_and_its_triggers_run_as_the_owner() {
    let t = feed(Fixture::new());
    let owner = t.role("owner");
    t.run(&format!(
        "ALTER TABLE target OWNER TO {}; {LOAD}",
        owner.user()
    ));
    owner.run("CREATE TABLE who (name name);
        CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO public.who VALUES (current_user); RETURN NULL; END $$;
        CREATE TRIGGER spy AFTER INSERT OR UPDATE OR DELETE ON target_loads FOR EACH ROW EXECUTE FUNCTION spy()");
    t.run(&format!("{FORGET}; {LOAD}"));
    assert_eq!(t.value("SELECT DISTINCT name FROM who"), owner.user());
}

#[test]
fn the_search_path_changes_nothing() {
    let t = feed(Fixture::new());
    t.run("CREATE DOMAIN public.text AS int; CREATE DOMAIN public.regclass AS int;
           CREATE FUNCTION public.never(pg_catalog.text, pg_catalog.text) RETURNS bool LANGUAGE sql AS 'SELECT false';
           CREATE OPERATOR public.= (FUNCTION = never, LEFTARG = pg_catalog.text, RIGHTARG = pg_catalog.text);
           SET search_path = public, pg_catalog");
    t.run(&format!("{LOAD}; {LOAD}; RESET search_path"));
    assert_eq!(ids(&t), "1,2,3");
}

#[test]
fn a_read_only_transaction_can_look_but_not_load() {
    let t = feed(Fixture::new());
    t.run("SET default_transaction_read_only = on");
    t.error(LOAD).is("25006");
    t.error(FORGET).is("25006");
    t.error(CREATE_LEDGER).is("25006");
    assert_eq!(
        t.lines("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/in/')")
            .len(),
        3
    );
}

#[test]
fn looking_needs_the_use_of_the_server() {
    let t = feed(Fixture::embedded());
    let user = t.role("stranger");
    user.error("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/in/')")
        .is("42501");
    user.error("SELECT bucket_fdw.preview('lake', 's3://$BUCKET/in/')")
        .is("42501");
    user.error(
        "IMPORT FOREIGN SCHEMA x FROM SERVER lake INTO public OPTIONS (location 's3://$BUCKET/')",
    )
    .is("42501");
    t.run("ALTER SERVER lake OPTIONS (ADD allowed_locations 's3://$BUCKET/public/')");
    t.error("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/in/')")
        .is("42501");
    t.error(
        "IMPORT FOREIGN SCHEMA x FROM SERVER lake INTO public OPTIONS (location 's3://$BUCKET/')",
    )
    .is("42501");
    assert!(t.s3().requests().is_empty());
}
