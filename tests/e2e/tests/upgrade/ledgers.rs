//! The ledgers of 0.1.0 say what they said, to `load()` and to a `SELECT`.

use bucket_e2e::*;

use crate::replica::{Pair, on_logical_cluster};
use crate::{UPDATE, before_update, restored, status, updated};

fn assert_loaded_once(t: &Fixture) {
    for target in ["reloaded", "archive.moved", "sales_2024", "sales", "again"] {
        assert_eq!(status(t, target), "skipped", "{target}");
    }
    let orders = "SELECT status FROM bucket_fdw.load('orders_in', 'orders')";
    assert_eq!(t.lines(orders), ["skipped"; 2]);
    t.error("SELECT bucket_fdw.load('feed', 'rebuilt')")
        .is("55000");
    t.run("SELECT bucket_fdw.create_ledger('rebuilt')");
    assert_eq!(status(t, "rebuilt"), "skipped");
}

#[test]
fn no_object_loads_again() {
    for t in [updated(), restored()] {
        assert_loaded_once(&t);
        assert_eq!(
            t.value("SELECT bucket_fdw.forget('sales', 'feed/a.csv')"),
            "1"
        );
        assert_eq!(
            [status(&t, "sales"), status(&t, "sales_2024")],
            ["loaded", "skipped"]
        );
        t.run("INSERT INTO feed_out VALUES (3)");
        t.run("SELECT bucket_fdw.load('feed', 'reloaded', true)");
        assert_eq!(
            t.lines("SELECT version FROM reloaded_loads ORDER BY 1"),
            ["1", "2", "3"]
        );
    }
}

#[test]
fn rows_columns_views_and_grants_stay() {
    let t = before_update(Setup::default());
    let queries = [
        "TABLE history",
        "SET LOCAL ROLE pg_monitor; SELECT url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target,
           bucket, key, version, size, last_modified FROM orders_loads WHERE target = 'orders'::regclass",
        "SELECT target, version, etag FROM reloaded_loads ORDER BY 2",
        "SELECT target, abs(version), loaded_at FROM again_loads ORDER BY 3",
    ];
    let before = queries.map(|sql| t.lines(sql));
    assert!(before.iter().all(|rows| rows.len() == 2));
    t.run(UPDATE);
    t.notice("have moved").has("public.sales_2024_loads");
    assert_eq!(queries.map(|sql| t.lines(sql)), before);

    let copy = Setup::default().bucket_of(&t).without_extension().start();
    copy.psql(t.pg_dump(&[]));
    assert_loaded_once(&copy);
}

#[test]
fn a_new_table_does_not_take_the_ledger_that_a_renamed_one_left() {
    let t = restored();
    t.run("CREATE TABLE staging (id int); BEGIN");
    assert_eq!(status(&t, "staging"), "loaded");
    let locked = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'orders_loads'::regclass";
    assert_eq!(t.value(locked), "0");
    assert_eq!(status(&t, "archive.moved"), "skipped");
}

#[test]
fn a_strangers_table_is_neither_believed_nor_in_the_way() {
    let t = before_update(Setup::default());
    let stranger = t.role("stranger");
    t.run("CREATE TABLE victim (id int); GRANT SELECT ON sales_loads TO PUBLIC");
    stranger.run(
        "CREATE TABLE planted_loads (LIKE sales_loads INCLUDING ALL);
         INSERT INTO planted_loads TABLE sales_loads LIMIT 1; UPDATE planted_loads SET target = 'victim';
         CREATE TABLE stubborn_loads (LIKE sales_loads INCLUDING ALL);
         CREATE TABLE refers (LIKE sales_loads, FOREIGN KEY (target, key, bucket, version) REFERENCES stubborn_loads)",
    );
    t.run(UPDATE);
    let warnings = t.notices();
    for table in ["planted_loads", "stubborn_loads"] {
        let text = format!("public.{table} was not upgraded");
        assert!(
            warnings.iter().any(|warning| warning.contains(&text)),
            "{warnings:?}"
        );
    }
    t.error("SELECT bucket_fdw.load('feed', 'victim')")
        .is("42809");
    let loader = t.lake_user("loader");
    t.run("GRANT SELECT ON feed TO PUBLIC; GRANT INSERT ON victim TO PUBLIC");
    assert_eq!(status(&loader, "victim"), "loaded");
}

#[test]
fn a_ledger_that_stayed_with_a_former_owner_is_named() {
    let t = before_update(Setup::default());
    let (former, heir) = (t.role("former"), t.role("heir"));
    let give = |table: &str, role: &Session| {
        t.run(&format!("ALTER TABLE {table} OWNER TO {}", role.user()))
    };
    give("orders", &heir);
    give("reloaded", &heir);
    give("reloaded_loads", &former);
    t.run(UPDATE);
    t.notice("reloaded_loads was not upgraded")
        .has("give it to the target's owner");
    t.error("SELECT bucket_fdw.load('feed', 'reloaded')")
        .is("42809");
    give("reloaded_loads", &heir);
    assert_loaded_once(&t);
}

#[test]
fn more_ledgers_than_a_transaction_can_lock_take_several() {
    let few_locks = ClusterOptions::default()
        .setting("max_locks_per_transaction", "10")
        .setting("max_connections", "10");
    let t = before_update(Setup::default().cluster(start_cluster(few_locks)));
    t.run(UPDATE);
    t.notice("not upgraded yet").has("upgrade_tables()");
    let left = (0..9).map(|_| t.value("SELECT bucket_fdw.upgrade_tables()"));
    assert!(left.into_iter().any(|left| left == "0"));
    let links = "SELECT count(*) FROM pg_trigger WHERE tgname = 'bucket_fdw_target'";
    assert_eq!(t.value(links), "6");
    assert_loaded_once(&t);
}

#[test]
fn a_subscriber_is_updated_first() {
    for format in ["binary = false", "binary = true"] {
        let [t, subscriber] = [(); 2].map(|()| before_update(on_logical_cluster()));
        // On the subscriber, the table and its history come by replication.
        subscriber.run("DROP TABLE again; TRUNCATE again_loads; CREATE TABLE again (id int)");
        t.run("CREATE TEMP TABLE later AS TABLE again_loads; TRUNCATE again_loads");
        let pair = Pair::new(&t, &subscriber, "TABLE again, again_loads", format);
        t.run("INSERT INTO again_loads TABLE later");
        pair.catch_up();
        subscriber.run(UPDATE);
        t.run(UPDATE);
        t.run("UPDATE again_loads SET rows_loaded = 7 WHERE version > 0");
        pair.switch_over();
        let loads = "SELECT target, version, rows_loaded FROM again_loads ORDER BY 2";
        assert_eq!(subscriber.lines(loads), ["-|-1|1", "again|1|7"]);
        assert_eq!(status(&subscriber, "again"), "skipped");
    }
}
