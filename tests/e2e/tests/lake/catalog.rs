//! Tables in a REST catalog, of which this has a mock.

use std::sync::{Arc, Mutex};

use bucket_e2e::*;
use bucket_rig::peers::{Ask, Reply, Web};
use serde_json::{Value, json};

use crate::writers::ICEBERG;
use crate::{ids, store};

const SECRET: &str = "open sesame&=";
const TABLES: &str = "/api/v1/ware%7Chouse/namespaces/Sales%1Feu/tables";
const NAMES: [&str; 3] = ["Orders", "a.b/c", "third"];

#[derive(Default)]
struct State {
    issued: usize,
    /// Tokens up to this one have expired.
    expired: usize,
    failures_to_come: usize,
    table: Value,
}

fn error(code: u16, kind: &str, message: &str) -> Reply {
    Reply::new(
        code,
        json!({"error": {"message": message, "type": kind, "code": code}}).to_string(),
    )
}

fn answer(state: &mut State, ask: &Ask) -> Reply {
    let ok = |body: Value| Reply::new(200, body.to_string());
    if let Some(left) = state.failures_to_come.checked_sub(1) {
        state.failures_to_come = left;
        return error(503, "SlowDownException", "Slow down").header("retry-after", 0);
    }
    if ask.path == "/api/v1/oauth/tokens" {
        let form = String::from_utf8_lossy(&ask.body);
        if form
            != "grant_type=client_credentials&client_id=me&client_secret=open+sesame%26%3D&scope=catalog"
        {
            return Reply::new(
                401,
                json!({"error": "invalid_client", "error_description": form}).to_string(),
            );
        }
        state.issued += 1;
        return ok(
            json!({"access_token": format!("token-{}", state.issued), "token_type": "bearer", "expires_in": 3600}),
        );
    }
    let token = ask.header("authorization").unwrap_or_default();
    match token
        .strip_prefix("Bearer token-")
        .and_then(|number| number.parse::<usize>().ok())
    {
        Some(number) if number <= state.expired => {
            return error(
                419,
                "AuthenticationTimeoutException",
                &format!("{token} has expired"),
            );
        }
        Some(_) => {}
        None => {
            return error(
                401,
                "NotAuthorizedException",
                &format!("Not authorized: {token}"),
            );
        }
    }
    match ask.path.strip_prefix(TABLES) {
        Some("") => {
            let page: usize = ask
                .parameter("pageToken")
                .unwrap()
                .trim_start_matches("page ")
                .parse()
                .unwrap_or(0);
            let next = (page + 1 < NAMES.len()).then(|| format!("page {}", page + 1));
            ok(
                json!({"identifiers": [{"namespace": ["Sales", "eu"], "name": NAMES[page]}], "next-page-token": next}),
            )
        }
        Some("/Orders" | "/a.b%2Fc" | "/third") => ok(state.table.clone()),
        Some("/private") => error(403, "ForbiddenException", "Not for you"),
        Some(_) => error(
            404,
            "NoSuchTableException",
            "The given table does not exist",
        ),
        None if ask.path != "/api/v1/config" => error(
            404,
            "NoSuchNamespaceException",
            "The given namespace does not exist",
        ),
        None if ask.parameter("warehouse").as_deref() != Some("main & co") => {
            error(404, "NoSuchWarehouseException", "Unknown warehouse")
        }
        None => ok(
            json!({"defaults": {"prefix": "unused"}, "overrides": {"prefix": "ware%7Chouse", "uri": "http://127.0.0.1:1"}}),
        ),
    }
}

/// The server `lake` has the catalog, and `t` is one of its tables.
fn start() -> (Fixture, Arc<Mutex<State>>) {
    let t = Fixture::new();
    store(
        &t,
        ICEBERG,
        "
t = Table('t')
for n in [1, 2, 3]: t.commit(t.file(f'{n}.parquet', rows(id=(1, [n]))))
",
    );
    // The newest in the folder was never committed.
    let metadata: Value = serde_json::from_slice(&t.get("t/metadata/v2.metadata.json")).unwrap();
    let table =
        json!({"metadata-location": t.url("t/metadata/v2.metadata.json"), "metadata": metadata});
    let state = Arc::new(Mutex::new(State {
        table,
        ..State::default()
    }));
    let shared = state.clone();
    let web = Web::start(move |ask| answer(&mut shared.lock().unwrap(), ask)).unwrap();
    t.run(&format!(
        "ALTER SERVER lake OPTIONS (ADD catalog_url 'http://{}/api/', ADD warehouse 'main & co')",
        web.host()
    ));
    mapping(
        &t,
        &format!("ADD client_id 'me', ADD client_secret '{SECRET}'"),
    );
    t.run("CREATE FOREIGN TABLE t (id int) SERVER lake OPTIONS (format 'iceberg', table_name 'Sales.eu.Orders')");
    (t, state)
}

fn mapping(t: &Fixture, change: &str) {
    t.run(&format!(
        "ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS ({change})"
    ));
}

#[test]
fn a_token_is_kept_until_it_expires_and_a_busy_catalog_is_asked_again() {
    let (t, state) = start();
    for _ in 0..2 {
        assert_eq!(ids(&t, "true"), "1,2");
    }
    assert_eq!(state.lock().unwrap().issued, 1);
    let mut locked = state.lock().unwrap();
    (locked.expired, locked.failures_to_come) = (1, 2);
    drop(locked);
    t.run("ALTER FOREIGN TABLE t OPTIONS (ADD version '1', ADD totalrows '1')");
    assert_eq!(ids(&t, "true"), "1");
    assert_eq!(state.lock().unwrap().issued, 2);
    assert!(
        t.lines("EXPLAIN SELECT * FROM t")
            .concat()
            .contains("Table: Sales.eu.Orders")
    );
}

#[test]
fn a_namespace_is_imported_page_by_page_and_a_name_described() {
    let (t, _) = start();
    t.run(r#"CREATE SCHEMA s; IMPORT FOREIGN SCHEMA "Sales.eu" FROM SERVER lake INTO s"#);
    for table in ["orders", "a_b_c", "third"] {
        assert_eq!(t.value(&format!("SELECT sum(id) FROM s.{table}")), "3");
    }
    t.error("IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO s")
        .is("58P01")
        .has("NoSuchNamespaceException");
    t.run(&t.value("SELECT bucket_fdw.describe('lake', 'Sales.eu.Orders')"));
    assert_eq!(t.value("SELECT count(*) FROM orders"), "2");
    assert_eq!(
        t.rows(r#"SELECT bucket_fdw.preview('lake', '', '{"table_name": "Sales.eu.third"}')"#)
            .len(),
        2
    );
}

#[test]
fn the_catalogs_errors_are_passed_on_without_a_secret() {
    let (t, state) = start();
    let fails = || t.error("SELECT * FROM t");
    for (name, sqlstate, words) in [
        ("orders", "58P01", "NoSuchTableException"),
        ("private", "42501", "Not for you"),
    ] {
        t.run(&format!(
            "ALTER FOREIGN TABLE t OPTIONS (SET table_name 'Sales.eu.{name}')"
        ));
        fails().is(sqlstate).has(words).has(name);
    }
    t.run("ALTER FOREIGN TABLE t OPTIONS (SET table_name 'Sales.eu.Orders')");
    mapping(&t, "SET client_secret 'wrong & hush'");
    fails().is("28000").has("invalid_client").lacks("hush");
    mapping(
        &t,
        "DROP client_id, DROP client_secret, ADD catalog_token 'hush-hush'",
    );
    fails().is("28000").has("catalog_token").lacks("hush");
    mapping(&t, "SET catalog_token 'token-7'");
    assert_eq!(ids(&t, "true"), "1,2");
    state.lock().unwrap().expired = 7;
    fails().is("28000").has("HTTP 419").lacks("token-7");
    assert!(!t.log().contains("wrong & hush\""));

    t.run("ALTER SERVER lake OPTIONS (ADD max_retries '1')");
    state.lock().unwrap().failures_to_come = 100;
    fails().is("58030").has("Slow down");
    t.run("ALTER SERVER lake OPTIONS (DROP catalog_url, DROP warehouse)");
    fails().is("22023").has("catalog_url");
}

#[test]
fn a_catalog_gives_no_more_reach_than_the_server_has() {
    let (t, state) = start();
    let set = |key: &str, value: Value| state.lock().unwrap().table[key] = value;
    t.run(&format!(
        "ALTER SERVER lake OPTIONS (ADD allowed_locations '{}')",
        t.url("other/")
    ));
    t.error("SELECT * FROM t")
        .is("42501")
        .has("allowed_locations");
    t.run("ALTER SERVER lake OPTIONS (SET allowed_locations 'file:///')");
    set(
        "metadata-location",
        json!("file:///tmp/t/metadata/v1.metadata.json"),
    );
    t.error("SELECT * FROM t").is("42501").has("local file");
    t.run("ALTER SERVER lake OPTIONS (DROP allowed_locations)");
    set(
        "metadata-location",
        json!("sftp://127.0.0.1:1/t/metadata/v1.metadata.json"),
    );
    t.error("SELECT * FROM t").is("42501").has("127.0.0.1:1");
    set("config", json!({"scan-planning-mode": "server"}));
    t.error("SELECT * FROM t").is("0A000").has("scan planning");

    let stranger = t.role("stranger");
    t.run(&format!("GRANT SELECT ON t TO {}", stranger.user()));
    stranger
        .error("SELECT * FROM t")
        .is("42704")
        .has("CREATE USER MAPPING");
}
