//! The modes of `load()`, `dry_run` and `max_objects`.

use bucket_e2e::*;

use crate::night::{load, night, put, rows};

fn with_old_rows(objects: &[(&str, &str)]) -> Fixture {
    let t = night(Fixture::new(), objects);
    t.run("INSERT INTO target VALUES (1, 'old'), (2, 'same')");
    t
}

#[test]
fn each_mode_counts_what_it_does() {
    for (mode, counts, left) in [
        ("merge", "loaded 1 1 0 0 2", "1new 2same 3last"),
        ("UPDATE", "loaded 0 1 0 0 3", "1new 2same"),
        ("ignore", "loaded 1 0 0 0 3", "1old 2same 3first"),
    ] {
        let t = with_old_rows(&[("a", "1,new\n2,same\n3,first\n3,last\n")]);
        let unchanged = "SELECT xmin, ctid FROM target WHERE id = 2";
        let before = t.value(unchanged);
        assert_eq!(t.value(&load(&format!("mode => '{mode}'"))), counts);
        assert_eq!((rows(&t), t.value(unchanged)), (left.to_owned(), before));
        let recorded = "SELECT concat_ws(' ', 'loaded', rows_loaded, rows_updated, rows_deleted, rows_rejected, rows_skipped) FROM target_loads";
        assert_eq!(t.value(recorded), counts);
    }
}

#[test]
fn rows_match_without_an_index_and_null_matches_nothing() {
    let t = night(Fixture::new(), &[("a", "1,new\n,b\n,c\n")]);
    t.run(
        "ALTER TABLE target DROP CONSTRAINT target_pkey, ALTER id DROP NOT NULL;
         INSERT INTO target VALUES (1, 'x'), (1, 'y'), (NULL, 'a')",
    );
    assert_eq!(
        t.value(&load("mode => 'merge', match_columns => '{id}'")),
        "loaded 2 2 0 0 0"
    );
    assert_eq!(rows(&t), "1new 1new a b c");
}

#[test]
fn the_latest_row_wins_also_against_the_targets() {
    let t = night(
        Fixture::new(),
        &[("a", "1,m\n2,z\n2,n\n3,\n"), ("b", "2,a\n4,\n4,b\n4,\n")],
    );
    t.run("INSERT INTO target VALUES (1, 'x'), (2, 'c'), (3, 'c')");
    t.run(&load("mode => 'merge', latest_by => 'name'"));
    assert_eq!(rows(&t), "1x 2z 3c 4b");
}

#[test]
fn superseded_rows_fire_no_trigger_and_the_last_valid_one_wins() {
    for timing in ["BEFORE", "AFTER"] {
        let t = with_old_rows(&[("a", "1,a\n5,a\n1,b\n"), ("b", "5,b\n5,bad\n")]);
        t.run(&format!(
            "CREATE FUNCTION say() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'saw %', NEW.name; RETURN NEW; END $$;
             CREATE TRIGGER say {timing} INSERT OR UPDATE ON target FOR EACH ROW EXECUTE FUNCTION say()"
        ));
        t.run(&load("mode => 'merge', on_violation => 'reject'"));
        assert!(!t.notices().iter().any(|notice| notice.contains("saw a")));
        assert_eq!(rows(&t), "1b 2same 5b");
        assert_eq!(t.value("SELECT rawrecord FROM errors"), "5,bad");
    }
}

#[test]
fn a_merge_moves_a_row_to_its_new_partition() {
    let t = night(Fixture::new(), &[("a", "1,z\n2,b\n")]);
    t.run(
        "DROP TABLE target; CREATE TABLE target (id int, name text) PARTITION BY RANGE (name);
         CREATE TABLE early PARTITION OF target FOR VALUES FROM ('a') TO ('n'); CREATE TABLE late PARTITION OF target DEFAULT;
         SELECT bucket_fdw.create_ledger('target'); INSERT INTO target VALUES (1, 'a')",
    );
    assert_eq!(
        t.value(&load("mode => 'merge', match_columns => '{id}'")),
        "loaded 1 1 0 0 0"
    );
    assert_eq!(t.value("TABLE late"), "1|z");
}

#[test]
fn a_corrected_object_replaces_its_rows() {
    let t = night(Fixture::new(), &[("a", "1,a\n2,a\n"), ("b", "3,b\n")]);
    let replace = load("mode => 'replace', reload_changed => true, on_bad_object => 'skip'");
    t.error(&replace).is("22023").has("meta 'key'");
    t.run("ALTER TABLE target ADD key text");
    t.run(&replace);
    put(&t, &[("a", "2,new\n"), ("b", "x,\ny,\nz,\n")]);
    assert_eq!(t.lines(&replace), ["changed 1 0 2 0 0", "failed 0 0 0 3 0"]);
    assert_eq!(rows(&t), "2new 3b");
}

#[test]
fn rows_are_not_replaced_by_a_namesake_from_another_bucket() {
    let t = night(Fixture::new(), &[("a", "1,a\n")]);
    let replace = load("mode => 'replace', reload_changed => true");
    t.run(&format!("ALTER TABLE target ADD key text; {replace}"));
    t.store().create_bucket(&t.expand("$BUCKET-other")).unwrap();
    t.store()
        .put(&t.expand("$BUCKET-other"), "in/a", "2,b\n".into())
        .unwrap();
    t.run("ALTER FOREIGN TABLE source OPTIONS (SET location 's3://$BUCKET-other/in/')");
    t.error(&replace).is("22023").has("another bucket");
    assert_eq!(rows(&t), "1a");
}

#[test]
fn a_dry_run_reports_all_and_changes_nothing() {
    let t = with_old_rows(&[("a", "1,new\n3,c\n4,bad\nx,y\n")]);
    let arguments = "mode => 'merge', on_violation => 'reject'";
    let reported = t.value(&load(&format!("{arguments}, dry_run => true")));
    assert_eq!(rows(&t), "1old 2same");
    assert_eq!(t.value("SELECT count(*) FROM target_loads"), "0");
    assert_eq!(t.lines("SELECT rownum FROM errors ORDER BY 1"), ["3", "4"]);
    assert_eq!(t.value(&load(arguments)), reported);
    assert_eq!(reported, "loaded 1 1 0 2 0");
}

#[test]
fn a_dry_run_finds_a_deferred_violation_and_makes_no_ledger() {
    let t = night(Fixture::new(), &[("a", "1,a\n2,a\n")]);
    t.run("DROP TABLE target, target_loads; CREATE TABLE target (id int, name text)");
    t.run(&load("dry_run => true"));
    assert_eq!(t.value("SELECT to_regclass('target_loads') IS NULL"), "t");
    t.run("ALTER TABLE target ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED; BEGIN");
    t.error(&load("dry_run => true")).is("23505");
}

#[test]
fn max_objects_leaves_the_rest_pending() {
    let t = night(
        Fixture::new(),
        &[
            ("a", "1,a\n"),
            ("b", "x\nx\nx\n"),
            ("c", "3,c\n"),
            ("d", "4,d\n"),
        ],
    );
    let statuses = |most: i32| {
        t.value(&format!("SELECT string_agg(status, ' ') FROM bucket_fdw.load('source', 'target', on_bad_object => 'skip', max_objects => {most})"))
    };
    assert_eq!(statuses(0), "pending pending pending pending");
    assert_eq!(statuses(1), "loaded pending pending pending");
    // An object that fails every night must not hold the others up.
    assert_eq!(statuses(1), "skipped failed loaded pending");
    assert_eq!(statuses(9), "skipped failed skipped loaded");
    assert_eq!(rows(&t), "1a 3c 4d");
}

#[test]
fn the_ledger_keeps_an_objects_warnings() {
    let t = night(Fixture::new(), &[("a", "id\n1\n"), ("b", "name,id\nb,2\n")]);
    t.run(
        "ALTER FOREIGN TABLE source OPTIONS (ADD header 'by_name', ADD fill_missing_fields 'true')",
    );
    t.run(&load(""));
    assert_eq!(
        t.lines("SELECT coalesce(warnings[1], '-') FROM target_loads ORDER BY key"),
        [
            "an object has no column \"name\", which is read as NULL",
            "-"
        ]
    );
}

#[test]
fn rows_between_two_with_one_key_see_the_first() {
    let trigger =
        "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER nothing AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION nothing()";
    let unique = "ALTER TABLE target ADD UNIQUE (name)";
    for (change, feed, left, rejected) in [
        (
            "ALTER TABLE target ADD boss int GENERATED ALWAYS AS (name::int) STORED REFERENCES target",
            "1,\n2,1\n1,2\n",
            "12 21",
            "",
        ),
        (
            &format!("{unique}; INSERT INTO target VALUES (1, 'a')"),
            "1,b\n2,a\n1,c\n",
            "1c 2a",
            "",
        ),
        (unique, "1,a\n2,a\n1,b\n", "1b", "2"),
    ] {
        for more in ["", trigger] {
            let t = night(Fixture::new(), &[("a", feed)]);
            t.run(&format!("{change}; {more}"));
            let on_violation = if rejected.is_empty() {
                "fail"
            } else {
                "reject"
            };
            t.run(&load(&format!(
                "mode => 'merge', on_violation => '{on_violation}'"
            )));
            assert_eq!(
                (rows(&t), t.lines("SELECT rownum FROM errors").concat()),
                (left.to_owned(), rejected.to_owned())
            );
        }
    }
}

#[test]
fn a_key_may_be_a_domain_over_an_enum() {
    let t = Fixture::new();
    t.put("in/a", "b,1\nb,2\n");
    t.run("CREATE TYPE letter AS ENUM ('a', 'b'); CREATE DOMAIN code AS letter; CREATE TABLE target (name code PRIMARY KEY, id int)");
    t.table("source", "name code, id int", "in/", "format 'csv'");
    t.run(&load("mode => 'merge'"));
    assert_eq!(t.value("TABLE target"), "b|2");
}

#[test]
fn a_trigger_cannot_take_a_partition_from_under_a_merge() {
    let t = night(Fixture::new(), &[("a", "1,a\n20,b\n")]);
    t.run(
        "DROP TABLE target; CREATE TABLE target (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF target FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF target DEFAULT;
         SELECT bucket_fdw.create_ledger('target'); INSERT INTO target VALUES (20, 'old');
         CREATE FUNCTION wipe() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN TRUNCATE high; RETURN NEW; END';
         CREATE TRIGGER wipe BEFORE INSERT ON low FOR EACH ROW EXECUTE FUNCTION wipe()",
    );
    t.error(&load("mode => 'merge'")).is("55006");
}

#[test]
fn a_dry_run_leaves_other_tables_deferred_checks_alone() {
    let t = night(Fixture::new(), &[("a", "1,a\n")]);
    t.run("CREATE TABLE other (id int UNIQUE DEFERRABLE INITIALLY DEFERRED); BEGIN; INSERT INTO other VALUES (1), (1)");
    assert_eq!(t.value(&load("dry_run => true")), "loaded 1 0 0 0 0");
}
