//! Addressing, TLS, regions, and the limits that a server sets.

use bucket_e2e::*;

use crate::{alter_server, line_table, put_named, read_lines};

/// An embedded store with the object `in/a`, and the table `t` over it.
fn one_object(setup: Setup) -> Fixture {
    let t = setup.start();
    put_named(&t, &["in/a"]);
    line_table(&t, "in/", "");
    t
}

fn plain() -> Fixture {
    one_object(Setup::default().embedded())
}

fn error_reply(status: u16, body: String) -> Fault {
    Fault::Reply {
        status,
        headers: Vec::new(),
        body,
    }
}

#[test]
fn wrong_keys_and_a_missing_bucket_are_named() {
    let t = Fixture::new();
    t.run("CREATE FOREIGN TABLE t (v text) SERVER lake OPTIONS (location 's3://no-such-bucket/', allow_empty 'true')");
    t.error("TABLE t")
        .is("58P01")
        .has("NoSuchBucket")
        .has("404");
    line_table(&t, "", "");
    t.run("ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (SET secret_access_key 'mistyped')");
    t.error("TABLE t")
        .is("28000")
        .has("SignatureDoesNotMatch")
        .lacks("mistyped")
        .lacks(ACCESS_KEY);
}

#[test]
fn an_error_shows_neither_keys_nor_the_body() {
    let t = plain();
    t.run("ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (security_token 'the-token')");
    let body = format!(
        "<Error><Code>Odd</Code><Message>bad {ACCESS_KEY} the-token</Message><More>private</More></Error>"
    );
    t.s3().fault(Op::List, error_reply(400, body));
    t.error("TABLE t")
        .has("Odd")
        .has("said: bad")
        .lacks(ACCESS_KEY)
        .lacks("the-token")
        .lacks("private");
    assert_eq!(
        t.s3().requests()[0].header("x-amz-security-token"),
        Some("the-token")
    );
    t.s3().clear_faults();
    t.s3()
        .fault(Op::List, error_reply(400, "private page".to_owned()));
    t.error("TABLE t").has("400").lacks("private");
}

#[test]
fn anonymous_requests_are_unsigned() {
    let t = plain();
    t.run(
        "ALTER USER MAPPING FOR CURRENT_USER SERVER lake
         OPTIONS (DROP access_key, DROP secret_access_key, anonymous 'true')",
    );
    t.error("TABLE t").is("42501");
    t.store().make_public(t.bucket()).unwrap();
    assert_eq!(t.value("TABLE t"), "in/a");
    assert!(
        t.s3()
            .requests()
            .iter()
            .all(|request| request.access_key().is_none())
    );
}

#[test]
fn statements_reuse_connections() {
    let t = plain();
    for _ in 0..20 {
        assert_eq!(t.value("TABLE t"), "in/a");
    }
    assert!(t.s3().connections() < 10);
}

#[test]
fn the_virtual_style_puts_the_bucket_in_the_host() {
    let t = plain();
    let host = format!("localhost:{}", t.s3().port());
    alter_server(
        &t,
        &format!("SET endpoint 'http://{host}', url_style 'virtual'"),
    );
    assert_eq!(t.value("TABLE t"), "in/a");
    let get = t.s3().requests().pop().unwrap();
    assert_eq!(
        get.header("host").unwrap(),
        format!("{}.{host}", t.bucket())
    );
    assert_eq!(get.target, "/in/a");
}

#[test]
fn a_redirect_is_not_followed() {
    let (t, elsewhere) = (plain(), Embedded::start().unwrap());
    t.s3().fault(
        Op::Get,
        Fault::Redirect(format!("{}/b/k", elsewhere.endpoint())),
    );
    t.error("TABLE t").has("307").has("not followed");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let proxy = Embedded::start().unwrap();
    let options = ClusterOptions::default()
        .env("http_proxy", &proxy.endpoint())
        .env("ALL_PROXY", &proxy.endpoint());
    let t = one_object(Setup::default().embedded().cluster(start_cluster(options)));
    assert_eq!(t.value("TABLE t"), "in/a");
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn the_region_that_the_store_names_is_tried_once() {
    let t = plain();
    let send_on = |from: &'static str, to: &str| {
        let body = format!(
            "<Error><Code>AuthorizationHeaderMalformed</Code><Region>{to}</Region></Error>"
        );
        t.s3().fault(
            Rule::any().when(move |request| request.region() == Some(from)),
            error_reply(400, body),
        );
    };
    let regions = || -> Vec<_> {
        (t.s3().take_requests().iter())
            .filter(|request| request.op != Op::Probe)
            .map(|request| request.region().unwrap().to_owned())
            .collect()
    };
    send_on("us-east-1", "eu-west-2");
    assert_eq!(t.value("TABLE t"), "in/a");
    assert_eq!(regions(), ["us-east-1", "eu-west-2", "eu-west-2"]);

    send_on("eu-west-2", "us-east-1");
    t.error("TABLE t").has("region");
    assert_eq!(regions(), ["us-east-1", "eu-west-2"]);

    alter_server(&t, "region 'eu-west-2'");
    assert_eq!(read_lines(&t, "in/", "region 'ap-south-1'"), ["in/a"]);
    assert_eq!(regions(), ["ap-south-1", "ap-south-1"]);
}

#[test]
fn allowed_locations_hold_before_any_request() {
    let t = plain();
    put_named(&t, &["in_secret/b"]);
    alter_server(&t, "allowed_locations 's3://$BUCKET/in|s3://other/'");
    for outside in [
        "",
        "in",
        "in_secret/",
        "in/|in_secret/",
        "*/a",
        "in/../in_secret/",
    ] {
        line_table(&t, outside, "");
        t.error("TABLE t").is("42501").has("allowed_locations");
    }
    assert!(t.s3().requests().is_empty());
    assert_eq!(read_lines(&t, "in/*", ""), ["in/a"]);
}

#[test]
fn a_locations_own_host_must_be_allowed() {
    let t = plain();
    let host = format!("127.0.0.1:{}", t.s3().port());
    alter_server(&t, "DROP endpoint, encrypt 'false'");
    t.run(&format!(
        "ALTER FOREIGN TABLE t OPTIONS (SET location 'gsobs://{host}/$BUCKET/in/')"
    ));
    t.error("TABLE t").is("42501").has("allowed_hosts");
    assert_eq!(t.s3().connections(), 0);
    alter_server(&t, &format!("allowed_hosts '{host}'"));
    assert_eq!(t.value("TABLE t"), "in/a");
}

#[test]
fn https_needs_a_trusted_certificate() {
    let t = one_object(Setup::default().store(Embedded::start_https().unwrap()));
    t.error("TABLE t")
        .is("08006")
        .has("certificate")
        .has("ca_file");
    let stranger = Embedded::start_https().unwrap();
    alter_server(&t, &format!("ca_file '{}'", stranger.ca_file().display()));
    t.error("TABLE t").is("08006").has("certificate");
    assert!(t.s3().requests().is_empty());

    alter_server(&t, &format!("SET ca_file '{}'", t.s3().ca_file().display()));
    assert_eq!(t.value("TABLE t"), "in/a");
    // The open connection must not outlive the trust that it was made with.
    alter_server(&t, "DROP ca_file");
    t.error("TABLE t").is("08006");
    alter_server(&t, "ca_file '/nonexistent/ca.pem'");
    t.error("TABLE t").is("58P01").has("/nonexistent/ca.pem");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let t =
        one_object(Setup::default().store(Embedded::start_https_as(&["store.invalid"]).unwrap()));
    alter_server(&t, &format!("ca_file '{}'", t.s3().ca_file().display()));
    t.error("TABLE t").is("08006").has("certificate");
    assert!(t.s3().requests().is_empty());
}

#[test]
fn a_self_signed_certificate_is_trusted_as_the_ca_file() {
    let trusting = |name, year| {
        let t =
            one_object(Setup::default().store(Embedded::start_self_signed(name, year).unwrap()));
        t.error("TABLE t").is("08006").has("ca_file");
        alter_server(&t, &format!("ca_file '{}'", t.s3().ca_file().display()));
        t
    };
    let (t, expired) = (trusting("127.0.0.1", 2999), trusting("127.0.0.1", 2001));
    assert_eq!(t.value("TABLE t"), "in/a");
    expired.error("TABLE t").is("08006").has("expired");
    trusting("store.invalid", 2999)
        .error("TABLE t")
        .has("not valid for name");
    alter_server(
        &t,
        &format!("SET ca_file '{}'", expired.s3().ca_file().display()),
    );
    t.error("TABLE t").is("08006").has("certificate");
}

#[test]
fn tls_is_the_default() {
    let t = plain();
    alter_server(
        &t,
        &format!(
            "SET endpoint '127.0.0.1:{}', max_retries '0'",
            t.s3().port()
        ),
    );
    t.error("TABLE t").is("08006").has("http://");
    assert!(t.s3().requests().is_empty());
}
