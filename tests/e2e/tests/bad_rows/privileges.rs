//! The error table is its owner's, and logging gives nobody another's rights.

use bucket_e2e::*;

use crate::logged;

/// A table of `owner`'s that everyone may read, whose limit `id > 1` exceeds.
fn owned() -> (Fixture, Session) {
    let t = Fixture::new();
    t.put("in/a.csv", "x\n1\ny\n2\n");
    let owner = t.lake_user("owner");
    owner.run(&t.table_sql(
        "t",
        "id int",
        "in/",
        "format 'csv', reject_limit '1', log_into 'err'",
    ));
    owner.run("GRANT SELECT ON t TO PUBLIC");
    (t, owner)
}

#[test]
fn a_reader_logs_rows_without_any_right_on_the_error_table() {
    let (t, owner) = owned();
    t.run(&format!("ALTER ROLE {} NOLOGIN", owner.user()));
    let reader = t.lake_user("reader");
    reader.run("TABLE t LIMIT 1");
    reader.error("TABLE t").has("reject limit");
    reader.error("TABLE err").is("42501");
    assert_eq!(logged(&owner), ["1", "1", "3"]);
    assert_eq!(reader.value("SELECT current_user"), reader.user());
}

#[test]
fn a_table_created_on_need_belongs_to_the_owner() {
    let (t, owner) = owned();
    for scan in ["TABLE t LIMIT 1", "TABLE t"] {
        t.run("DROP TABLE err");
        let _ = t.try_run(scan);
        assert_eq!(
            t.value("SELECT tableowner FROM pg_tables WHERE tablename = 'err'"),
            owner.user()
        );
    }
}

#[test]
fn it_has_no_grants_whatever_the_default_privileges() {
    let (t, owner) = owned();
    let reader = t.lake_user("reader");
    owner.run(&format!(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, {}",
        reader.user()
    ));
    for creates in [
        "ALTER FOREIGN TABLE t OPTIONS (SET reject_limit '1')",
        "TABLE t LIMIT 1",
        "TABLE t",
    ] {
        t.run("DROP TABLE err");
        let _ = t.try_run(creates);
        reader.error("TABLE err").is("42501");
        owner.run("TABLE err");
    }
}

#[test]
fn the_owners_trigger_runs_as_the_owner_and_restricted() {
    let (t, owner) = owned();
    owner.run("CREATE FUNCTION try() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 NEW.detail := current_user;
                 PERFORM set_config('work_mem', '77MB', false);
                 BEGIN RESET ROLE; NEW.detail := 'escaped'; EXCEPTION WHEN insufficient_privilege THEN END;
                 RETURN NEW;
               END $$;
               CREATE TRIGGER try BEFORE INSERT ON err FOR EACH ROW EXECUTE FUNCTION try()");
    t.run("TABLE t LIMIT 1");
    t.error("TABLE t");
    assert_eq!(t.lines("SELECT detail FROM err"), [owner.user(); 3]);
    assert_ne!(t.value("SHOW work_mem"), "77MB");
}

#[test]
fn a_deferred_trigger_does_not_run_at_the_callers_commit() {
    let (t, owner) = owned();
    owner.run(
        "CREATE TABLE witness (who name);
               CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN INSERT INTO public.witness VALUES (current_user); RETURN NULL; END $$;
               CREATE CONSTRAINT TRIGGER note AFTER INSERT ON err INITIALLY DEFERRED
                 FOR EACH ROW EXECUTE FUNCTION note()",
    );
    t.error("TABLE t LIMIT 1").is("42501");
    t.error("TABLE t").has("reject limit");
    assert_eq!(t.value("SELECT count(*) FROM witness"), "0");
}

#[test]
fn another_owners_table_or_schema_is_refused() {
    let (t, _) = owned();
    t.run(
        "CREATE SCHEMA closed; GRANT USAGE ON SCHEMA closed TO PUBLIC; GRANT ALL ON err TO PUBLIC",
    );
    let other = t.lake_user("other");
    let create = |name| {
        t.table_sql(
            "mine",
            "id int",
            "in/",
            &format!("reject_limit '1', log_into '{name}'"),
        )
    };
    other.error(&create("err")).is("42809").has("belongs to");
    other
        .error(&create("closed.err"))
        .is("42501")
        .has("creating error table closed.err");
}

#[test]
fn it_follows_the_last_of_its_foreign_tables_to_a_new_owner() {
    let (t, owner) = owned();
    owner.run(&t.table_sql(
        "twin",
        "id int",
        "in/",
        "reject_limit '1', error_table 'public.err'",
    ));
    t.run("ALTER FOREIGN TABLE t OWNER TO CURRENT_USER");
    t.notice("cannot use public.err").has("same owner");
    t.error("TABLE t LIMIT 1").is("42809");
    t.run("ALTER TABLE twin OWNER TO CURRENT_USER; TABLE t LIMIT 1");
    assert_eq!(logged(&t), ["1"]);
    owner.error("TABLE err").is("42501");
}

#[test]
fn a_change_of_owner_never_takes_a_third_roles_table_along() {
    let (t, owner) = owned();
    owner.run("DROP FOREIGN TABLE t");
    let other = t.lake_user("other");
    other.run("SET check_function_bodies = off");
    other.run(&t.table_sql("mine", "id int", "in/", "reject_limit '1', log_into 'err'"));
    other.error("TABLE mine").is("42809");
    t.run("ALTER FOREIGN TABLE mine OWNER TO CURRENT_USER");
    assert_eq!(
        t.value("SELECT tableowner FROM pg_tables WHERE tablename = 'err'"),
        owner.user()
    );
}

#[test]
fn the_callers_search_path_changes_nothing() {
    let (t, _) = owned();
    let reader = t.lake_user("reader");
    reader.run("CREATE FUNCTION public.unnest(text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN RAISE 'called'; END $$;
                CREATE TEMP TABLE err (); CREATE TEMP TABLE pg_foreign_table ();
                CREATE DOMAIN pg_temp.text AS int;
                SET search_path = pg_temp, public, pg_catalog");
    reader.run("TABLE t LIMIT 1");
    assert_eq!(logged(&t), ["1"]);
    reader.run(&t.table_sql(
        "public.mine",
        "id int",
        "in/",
        "format 'csv', reject_limit '2', log_into 'my_err'",
    ));
    assert_eq!(
        reader.lines("TABLE mine; SELECT rawrecord FROM public.my_err"),
        ["x", "y"]
    );
}
