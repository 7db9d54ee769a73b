//! Rows that the target refuses.

use bucket_e2e::*;

use crate::night::{load, night, put, rows};

const PARENT: &str =
    "CREATE TABLE parent (name text PRIMARY KEY); INSERT INTO parent VALUES ('a'), ('b');";

/// Each is broken by line 2 of `b` alone.
const CONSTRAINTS: [(&str, &str, &str); 8] = [
    ("", "1,b", "23505"),
    ("", "4,bad", "23514"),
    ("", ",b", "23502"),
    (
        "ALTER TABLE target ALTER name TYPE varchar(3)",
        "4,long",
        "22001",
    ),
    (
        "ALTER TABLE target ALTER id TYPE smallint",
        "70000,b",
        "22003",
    ),
    (
        "ALTER TABLE target ADD FOREIGN KEY (name) REFERENCES parent",
        "4,c",
        "23503",
    ),
    (
        "ALTER TABLE target ADD EXCLUDE USING gist (int4range(id, id + 2) WITH &&)",
        "2,b",
        "23P01",
    ),
    (
        "DROP TABLE target; CREATE TABLE target (id int, name text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF target FOR VALUES FROM (0) TO (10)",
        "10,b",
        "23514",
    ),
];

#[test]
fn every_violation_names_its_object_and_line_rejected_or_not() {
    for (change, row, sqlstate) in CONSTRAINTS {
        let t = night(
            Fixture::new(),
            &[("a", "1,a\n"), ("b", &format!("6,b\n{row}\n8,a\n"))],
        );
        t.run(&format!("{PARENT} {change}"));
        t.error(&load("")).is(sqlstate).has("in/b\", line 2");
        assert_eq!(
            t.lines(&load("on_violation => 'reject'")),
            ["loaded 1 0 0 0 0", "loaded 2 0 0 1 0"]
        );
        assert_eq!(
            t.value("SELECT filename, rownum, rawrecord, sqlstate FROM errors"),
            format!("{}|2|{row}|{sqlstate}", t.url("in/b"))
        );
    }
}

#[test]
fn violations_count_towards_the_limit_and_outlive_its_error() {
    let t = night(Fixture::new(), &[("a", "1,a\nx,a\n1,b\n2,bad\n")]);
    t.error(&load("on_violation => 'reject'"))
        .has("reject limit of 2 exceeded")
        .has("in/a\", line");
    t.wait_until("SELECT count(*) = 3 FROM errors");
    assert_eq!(rows(&t), "");
    t.run("ALTER FOREIGN TABLE source OPTIONS (DROP reject_limit, DROP log_into)");
    put(&t, &[("a", "1,a\n1,b\n")]);
    t.error(&load("on_violation => 'reject'"))
        .is("23505")
        .has("line 2")
        .has("reject_limit");
}

#[test]
fn triggers_errors_deferred_constraints_and_row_security_still_fail() {
    let refuse = |timing| {
        format!(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE unique_violation; END $$;
             CREATE TRIGGER refuse {timing} INSERT ON target FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION refuse()"
        )
    };
    for (change, sqlstate, names_line) in [
        (refuse("BEFORE"), "23505", true),
        (refuse("AFTER"), "23505", true),
        ("ALTER TABLE target ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED".to_owned(), "23505", false),
        ("ALTER TABLE target ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON target USING (id < 2)".to_owned(), "42501", true),
    ] {
        let t = night(Fixture::new(), &[("a", "1,a\n2,a\n")]);
        let user = t.lake_user("user");
        t.run(&format!("{change}; GRANT SELECT ON source TO PUBLIC; GRANT INSERT ON target TO PUBLIC"));
        let error = user.error(&load("on_violation => 'reject'"));
        assert!(error.is(sqlstate).contains("line 2") || !names_line, "{error}");
        assert_eq!(t.value("SELECT count(*) FROM errors"), "0");
    }
}

#[test]
fn a_row_may_refer_to_an_earlier_one_of_its_own_table() {
    let t = night(Fixture::new(), &[("a", "1,\n2,1\n3,9\n4,3\n5,2\n")]);
    t.run(
        "ALTER TABLE target ADD boss int GENERATED ALWAYS AS (name::int) STORED REFERENCES target",
    );
    assert_eq!(
        t.value(&load("on_violation => 'reject'")),
        "loaded 3 0 0 2 0"
    );
    assert_eq!(rows(&t), "1 21 52");
}

#[test]
fn keys_are_kept_over_many_windows() {
    let padding = "x".repeat(900);
    let content =
        String::from_iter((0..24_000).map(|row| format!("{},{padding}\n", row * 7919 % 23_000)));
    let t = night(Fixture::new(), &[("a", &content)]);
    t.run("ALTER FOREIGN TABLE source OPTIONS (SET reject_limit 'unlimited'); SET bucket_fdw.max_memory = '32MB'");
    assert_eq!(
        t.value(&load("on_violation => 'reject'")),
        "loaded 23000 0 0 1000 0"
    );
    assert_eq!(
        t.value("SELECT min(rownum), max(rownum), bool_and(rawrecord = (rownum - 1) * 7919 % 23000 || ',' || repeat('x', 900)) FROM errors"),
        "23001|24000|t"
    );
}

/// Each subtransaction that writes takes a transaction id.
#[test]
fn neither_rows_nor_objects_take_a_subtransaction_each() {
    let t = night(
        Setup::default()
            .cluster(start_cluster(ClusterOptions::default()))
            .embedded()
            .start(),
        &[],
    );
    for object in 0..300 {
        let violations = format!("{object},b\n").repeat(if object % 3 == 0 { 40 } else { 2 });
        t.put(
            &format!("in/{object:03}"),
            format!("{object},a\n{violations}"),
        );
    }
    let next_id = || t.value("SELECT txid_current()").parse::<u64>().unwrap();
    let before = next_id();
    t.run(&load("on_violation => 'reject', on_bad_object => 'skip'"));
    assert!(next_id() - before < 10);
    assert_eq!(
        t.value("SELECT count(*), count(*) FILTER (WHERE id % 3 = 0) FROM target"),
        "200|0"
    );
}

#[test]
fn the_error_table_learns_nothing_of_the_targets_other_rows_and_columns() {
    let t = night(Fixture::new(), &[("a", "1,bad\n")]);
    t.run("ALTER TABLE target ADD salary text; INSERT INTO target VALUES (1, 'a', 'secret')");
    t.run(&load("mode => 'merge', on_violation => 'reject'"));
    assert_eq!(
        t.value("SELECT count(*), bool_or(errors::text ~ 'secret') FROM errors"),
        "1|f"
    );
}

#[test]
fn a_parent_that_an_earlier_rows_trigger_makes_counts() {
    let t = night(Fixture::new(), &[("a", "1,a\n2,ax\n3,axx\n4,z\n")]);
    t.run(&format!(
        "{PARENT} ALTER TABLE target ADD FOREIGN KEY (name) REFERENCES parent;
         ALTER FOREIGN TABLE source OPTIONS (SET reject_limit '9');
         CREATE FUNCTION beget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO parent VALUES (NEW.name || 'x'); RETURN NULL; END $$;
         CREATE TRIGGER beget AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION beget()"
    ));
    assert_eq!(
        t.value(&load("on_violation => 'reject'")),
        "loaded 3 0 0 1 0"
    );
}
