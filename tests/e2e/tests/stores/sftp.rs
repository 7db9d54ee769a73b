//! SSH's side of SFTP: hosts' keys, logins and connections.

use bucket_e2e::*;
use bucket_rig::peers::{KeyPair, SftpServer};

use crate::site::*;

fn site() -> Site {
    let t = Site::new(Kind::Sftp);
    t.put("in/a.csv", "1\n");
    t.table("t", "id int", "in/", "");
    t
}

/// Points the site's server at another host, and gives what stands before a path in its URLs.
fn move_to(t: &Site, server: &SftpServer) -> String {
    let host = format!("127.0.0.1:{}", server.port);
    t.alter(&format!(
        "SET allowed_hosts '{host}', SET host_key '{}'",
        server.host_keys[0].public
    ));
    format!("sftp://{host}")
}

#[test]
fn the_host_must_be_allowed_and_show_its_key() {
    let t = site();
    let [first, second] = &SSHD.host_keys;
    for known in [
        first.fingerprint().unwrap(),
        second.public.clone(),
        format!("# scanned\n[h]:22 {}\nh {}", KEY.public, first.public),
    ] {
        t.alter(&format!("SET host_key '{known}'"));
        assert_eq!(t.lines("SELECT * FROM t"), ["1"]);
    }
    t.alter(&format!("SET host_key '{}'", KEY.public));
    t.error("SELECT * FROM t")
        .is("28000")
        .has("is not the server's host_key")
        .has(&first.fingerprint().unwrap());
    let before = t.relay().connections();
    t.alter("DROP host_key");
    t.error("SELECT * FROM t").is("22023").has("host_key");
    t.alter("SET allowed_hosts '127.0.0.1'");
    t.error("SELECT * FROM t")
        .is("42501")
        .has("is not allowed on this server");
    assert_eq!(t.relay().connections(), before);
}

#[test]
fn keys_of_every_kind_log_in() {
    let t = site();
    let keys = [
        KeyPair::new("rsa", "", &["-b", "2048", "-m", "PEM"]),
        KeyPair::new("ecdsa", "", &[]),
        KeyPair::new("ed25519", "open sesame", &["-a", "1"]),
    ]
    .map(Result::unwrap);
    let server = SftpServer::openssh(&keys.each_ref()).unwrap();
    let location = format!("{}{}", move_to(&t, &server), t.path("in/").display());
    t.run(&table_at("moved", "id int", &location, ""));
    for key in &keys {
        t.map(&format!(
            "user '{}', private_key '{}', password 'open sesame'",
            SftpServer::USER,
            key.private
        ));
        assert_eq!(t.lines("SELECT * FROM moved"), ["1"]);
    }
    t.map(&format!(
        "user '{}', private_key '{}', password 'HUSH'",
        SftpServer::USER,
        keys[2].private
    ));
    t.error("SELECT * FROM moved")
        .is("28000")
        .has("passphrase")
        .lacks("HUSH");
    t.map("anonymous 'true'");
    t.error("SELECT * FROM moved")
        .is("42704")
        .has("none for sftp:// locations");
}

#[test]
fn a_password_logs_in_and_a_wrong_one_is_tried_once() {
    let t = site();
    let path = t.path("").display().to_string();
    for (server, path, refusal) in [
        (SftpServer::openssh(&[]), &*path, "Failed password"),
        (SftpServer::rclone(&t.path("")), "/", "login failed"),
    ] {
        let server = server.unwrap();
        let location = format!("{}{path}{}/out/", move_to(&t, &server), server.port);
        t.run("DROP FOREIGN TABLE IF EXISTS t, w");
        t.run(&table_at("w", WIDE, &location, "write_only 'true'"));
        t.run(&table_at("t", WIDE, &location, ""));
        t.map(&format!(
            "user 'vendor', password $${}$$",
            SftpServer::PASSWORD
        ));
        t.run("INSERT INTO w SELECT id, lpad(id::text, 96, 'x') FROM generate_series(1, 20000) id");
        assert_eq!(t.lines(SUMS), wide_sums(20_000));
        t.map("user 'vendor', password 'HUSH'");
        t.error(SUMS)
            .is("28000")
            .has("refused the login")
            .lacks("HUSH");
        wait_until("the refusal", || server.log().contains(refusal));
        assert_eq!(server.log().matches(refusal).count(), 1, "{}", server.log());
    }
}

#[test]
fn many_files_and_statements_share_one_connection() {
    let t = site();
    (0..200).for_each(|number| t.put(&format!("in/{number}.csv"), "1\n"));
    assert_eq!(
        t.value("SELECT sum((SELECT count(*) FROM t WHERE id <= n)) FROM generate_series(1, 3) n"),
        "603"
    );
    assert_eq!(t.relay().connections(), 1);
    assert_eq!(
        t.value("SELECT open_descriptors FROM bucket_fdw.resources()"),
        "1"
    );
}
