//! A call that cannot work is refused before anything is read.

use bucket_e2e::*;

use crate::night::{REPLAY, load, night};

fn untouched() -> Fixture {
    let t = night(Fixture::embedded(), &[("a", "1,a\n")]);
    t.s3().take_requests();
    t
}

#[test]
fn bad_arguments() {
    let t = untouched();
    t.run("ALTER TABLE target ADD other int");
    for (arguments, sqlstate, says) in [
        ("mode => 'upsert'", "22023", "'merge'"),
        ("mode => NULL", "22004", "mode"),
        ("on_violation => 'skip'", "22023", "'reject'"),
        ("on_bad_object => 'reject'", "22023", "'skip'"),
        ("max_objects => -1", "22023", "negative"),
        ("match_columns => '{id}'", "22023", "needs the mode"),
        ("latest_by => 'id'", "22023", "needs the mode"),
        (
            "mode => 'ignore', update_columns => '{name}'",
            "22023",
            "needs the mode",
        ),
        (
            "mode => 'merge', match_columns => '{}'",
            "22023",
            "no column",
        ),
        (
            "mode => 'merge', match_columns => '{id, id}'",
            "22023",
            "more than once",
        ),
        (
            "mode => 'merge', match_columns => '{\"id); --\"}'",
            "42703",
            "id); --",
        ),
        (
            "mode => 'merge', match_columns => '{other}'",
            "42703",
            "the source does not have",
        ),
        (
            "mode => 'merge', update_columns => '{id}'",
            "22023",
            "by which rows match",
        ),
        (
            "mode => 'merge', latest_by => 'nothing'",
            "42703",
            "nothing",
        ),
        (
            "mode => 'update', match_columns => '{id, name}'",
            "22023",
            "nothing to update",
        ),
    ] {
        t.error(&load(arguments)).is(sqlstate).has(says);
    }
    t.run("ALTER TABLE target DROP CONSTRAINT target_pkey; ALTER FOREIGN TABLE source OPTIONS (DROP log_into)");
    t.error(&load("mode => 'merge'"))
        .is("22023")
        .has("match_columns");
    t.error(REPLAY).is("55000").has("log_into");
    assert!(t.s3().requests().is_empty());
}

#[test]
fn views_whose_rows_do_not_each_come_from_one_row() {
    let t = untouched();
    for (query, says) in [
        (
            "SELECT id, max(name) AS name FROM source GROUP BY 1",
            "aggregates",
        ),
        ("SELECT DISTINCT id, name FROM source", "DISTINCT"),
        ("SELECT id, lag(name) OVER () AS name FROM source", "window"),
        ("SELECT id FROM source UNION ALL SELECT 1", "UNION"),
        ("SELECT id FROM (TABLE source LIMIT 1) first", "LIMIT"),
        (
            "SELECT id FROM target LEFT JOIN source USING (id)",
            "nullable side",
        ),
        (
            "SELECT id FROM target FULL JOIN source USING (id)",
            "nullable side",
        ),
        (
            "SELECT id FROM source JOIN source other USING (id)",
            "more than one",
        ),
        (
            "SELECT id FROM target WHERE id IN (SELECT id FROM source)",
            "subquery",
        ),
        ("SELECT 1 AS id", "no bucket_fdw table"),
    ] {
        t.error(&format!(
            "CREATE VIEW v AS {query}; SELECT bucket_fdw.load('v', 'target')"
        ))
        .is("42809")
        .has(says);
    }
    // Planning a join lists the table.
    assert!(
        t.s3()
            .requests()
            .iter()
            .all(|request| request.op != Op::Get)
    );
}

#[test]
fn each_mode_needs_the_privileges_of_its_statements() {
    let t = untouched();
    let user = t.lake_user("user");
    t.run("ALTER TABLE target ADD key text; GRANT SELECT ON source TO PUBLIC");
    let modes = [
        ("mode => 'merge'", &["SELECT", "INSERT", "UPDATE"][..]),
        ("mode => 'update'", &["SELECT", "UPDATE"]),
        ("mode => 'ignore'", &["SELECT", "INSERT"]),
        (
            "mode => 'replace', reload_changed => true",
            &["SELECT", "INSERT", "DELETE"],
        ),
    ];
    let grant = |privileges: &[&str]| {
        t.run(&format!(
            "REVOKE ALL ON target FROM PUBLIC; GRANT {} ON target TO PUBLIC",
            privileges.join(", ")
        ))
    };
    for (arguments, needed) in modes {
        for missing in needed {
            grant(&Vec::from_iter(
                needed.iter().copied().filter(|other| other != missing),
            ));
            user.error(&load(arguments)).is("42501");
        }
    }
    assert!(t.s3().requests().is_empty());
    for (arguments, needed) in modes {
        grant(needed);
        user.run(&load(&format!("{arguments}, dry_run => true")));
    }
}
