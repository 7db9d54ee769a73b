//! The server option `proxy`, against a proxy on loopback that reaches only loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use bucket_e2e::*;

use crate::roles::{Sts, issued};
use crate::{alter_server, line_table, put_named};

struct Proxy {
    url: String,
    /// The first line of each connection.
    openings: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, openings) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let shared = openings.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let openings = shared.clone();
                std::thread::spawn(move || relay(client, &openings));
            }
        });
        Self { url, openings }
    }

    fn has_seen(&self, start: &str) -> bool {
        (self.openings.lock().unwrap().iter()).any(|line| line.starts_with(start))
    }
}

/// Takes only the port from the request.
fn relay(mut client: TcpStream, openings: &Mutex<Vec<String>>) -> io::Result<()> {
    let (mut requests, mut line) = (BufReader::new(client.try_clone()?), String::new());
    requests.read_line(&mut line)?;
    openings.lock().unwrap().push(line.clone());
    let authority = line
        .split(' ')
        .nth(1)
        .map(|target| target.trim_start_matches("http://"));
    let port = authority.and_then(|it| it.split([':', '/']).nth(1)?.parse().ok());
    let mut store = TcpStream::connect((
        Ipv4Addr::LOCALHOST,
        port.ok_or(io::ErrorKind::InvalidInput)?,
    ))?;
    if line.starts_with("CONNECT ") {
        while requests.read_line(&mut String::new())? > 2 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        store.write_all(line.as_bytes())?;
    }
    let mut replies = store.try_clone()?;
    std::thread::spawn(move || {
        io::copy(&mut replies, &mut client).and(client.shutdown(Shutdown::Both))
    });
    io::copy(&mut requests, &mut store).and(store.shutdown(Shutdown::Both))
}

fn round_trip(t: &Fixture) {
    t.table(
        "w",
        "line text",
        "d/",
        "write_only 'true', format 'csv', write_mode 'overwrite'",
    );
    line_table(t, "d/", "");
    t.run("INSERT INTO w SELECT repeat('x', 100000) FROM generate_series(1, 20)");
    assert_eq!(t.value("SELECT sum(length(line)) FROM t"), "2000000");
}

#[test]
fn every_request_goes_through_it_also_to_sts() {
    let (t, proxy, sts) = (Fixture::embedded(), Proxy::start(), Sts::start());
    sts.answer(&[issued(&t, "ROLE1")]);
    sts.serve(&t);
    alter_server(&t, &format!("proxy '{}'", proxy.url));
    let before = t.s3().connections();
    round_trip(&t);
    assert!(proxy.has_seen(&format!("POST {}/ ", sts.url)));
    wait_until("the store to accept them all", || {
        t.s3().connections() - before == proxy.openings.lock().unwrap().len() - 1
    });
}

#[test]
fn tls_is_tunnelled_and_still_verified() {
    let (store, proxy) = (Embedded::start_https().unwrap(), Proxy::start());
    let ca_file = store.ca_file().display().to_string();
    let t = Setup::default().store(store).start();
    alter_server(&t, &format!("proxy '{}', ca_file '{ca_file}'", proxy.url));
    round_trip(&t);
    assert!(proxy.has_seen("CONNECT ") && !proxy.has_seen("GET "));
    alter_server(&t, "DROP ca_file");
    t.error("TABLE t").is("08006").has("certificate");
}

#[test]
fn a_connection_that_is_open_does_not_get_round_it() {
    let t = Fixture::embedded();
    put_named(&t, &["a"]);
    line_table(&t, "", "");
    t.run("TABLE t");
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = deaf.local_addr().unwrap();
    std::thread::spawn(move || deaf.incoming().for_each(drop));
    alter_server(&t, &format!("proxy '{address}', max_retries '0'"));
    t.error("TABLE t")
        .is("08006")
        .has(&format!("proxy \"{address}\""));
}

#[test]
fn it_takes_no_password_as_every_role_could_read_that() {
    let t = Fixture::new();
    for proxy in [
        "http://me:hush@127.0.0.1:3128",
        "socks5://hush",
        "http://127.0.0.1/hush",
    ] {
        t.error(&format!("ALTER SERVER lake OPTIONS (proxy '{proxy}')"))
            .has("\"proxy\"")
            .lacks("hush");
    }
}
