//! `role_arn`, against a mock of STS on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use bucket_e2e::*;

use crate::{alter_server, line_table, put_named};

const ROLE: &str = "arn:aws:iam::123456789012:role/reader";
const EXTERNAL_ID: &str = "agreed+id=42";
const FAR: &str = "2999-01-01T00:00:00Z";
const PAST: &str = "2001-01-01T00:00:00Z";

#[derive(Default)]
struct State {
    /// Statuses and bodies, of which the last is repeated.
    replies: Vec<(u16, String)>,
    /// Each head and body.
    requests: Vec<String>,
}

pub struct Sts {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Sts {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, state) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::<Mutex<State>>::default(),
        );
        let shared = state.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let mut reader = BufReader::new(&connection);
                let lines = reader.by_ref().lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut request = head.join("\n") + "\n";
                let _ = reader
                    .take(length.unwrap_or(0))
                    .read_to_string(&mut request);
                let mut state = shared.lock().unwrap();
                state.requests.push(request);
                let (status, body) = match state.replies.len() {
                    1 => state.replies[0].clone(),
                    _ => state.replies.remove(0),
                };
                let length = body.len();
                let _ = write!(
                    connection,
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                );
            }
        });
        Self { url, state }
    }

    pub fn answer(&self, replies: &[(u16, String)]) {
        self.state.lock().unwrap().replies = replies.to_vec();
    }

    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// Makes the server and the mapping use it.
    pub fn serve(&self, t: &Fixture) {
        alter_server(t, &format!("sts_endpoint '{}'", self.url));
        alter_mapping(
            t,
            &format!("role_arn '{ROLE}', external_id '{EXTERNAL_ID}'"),
        );
    }
}

fn alter_mapping(t: &Fixture, options: &str) {
    t.run(&format!(
        "ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS ({options})"
    ));
}

pub fn issued(t: &Fixture, key: &str) -> (u16, String) {
    issued_until(t, key, FAR)
}

fn issued_until(t: &Fixture, key: &str, expiry: &str) -> (u16, String) {
    t.s3().add_key(key, &format!("secret-{key}"));
    let body = format!(
        "<AssumeRoleResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"><AssumeRoleResult>\
         <AssumedRoleUser><Arn>a</Arn></AssumedRoleUser><Credentials><AccessKeyId>{key}</AccessKeyId>\
         <SecretAccessKey>secret-{key}</SecretAccessKey><SessionToken>\n  token-{key}\n</SessionToken>\
         <Expiration>{expiry}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
    );
    (200, body)
}

fn refusal(status: u16, code: &str, message: &str) -> (u16, String) {
    let error = format!(
        "<Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error>"
    );
    (
        status,
        format!("<ErrorResponse>{error}<RequestId>1</RequestId></ErrorResponse>"),
    )
}

fn fixture() -> (Fixture, Sts) {
    let (t, sts) = (Fixture::embedded(), Sts::start());
    put_named(&t, &["d/a", "d/b", "d/c"]);
    line_table(&t, "d/", "");
    sts.serve(&t);
    t.s3().take_requests();
    (t, sts)
}

#[track_caller]
fn assert_all_signed_by(t: &Fixture, key: &str) {
    let requests = t.s3().take_requests();
    assert!(!requests.is_empty());
    for request in requests {
        assert_eq!(request.access_key(), Some(key));
        assert_eq!(
            request.header("x-amz-security-token").unwrap(),
            format!("token-{key}")
        );
    }
}

#[test]
fn a_role_is_assumed_once_for_reads_and_writes() {
    let (t, sts) = fixture();
    sts.answer(&[
        refusal(400, "Throttling", "Rate exceeded"),
        issued(&t, "ROLE1"),
    ]);
    t.table("w", "line text", "out/", "write_only 'true'");
    assert_eq!(t.run("INSERT INTO w TABLE t"), 3);
    assert_eq!(t.lines("TABLE t").len(), 3);
    assert_all_signed_by(&t, "ROLE1");
    let [_, request] = &sts.take_requests()[..] else {
        panic!("one attempt and one retry");
    };
    for part in [
        "POST / ",
        &format!("Credential={ACCESS_KEY}/"),
        "/sts/aws4_request",
        "Action=AssumeRole&",
        "RoleArn=arn%3Aaws%3Aiam%3A%3A123456789012%3Arole%2Freader",
        "ExternalId=agreed%2Bid%3D42",
    ] {
        assert!(request.contains(part), "{part} in {request}");
    }
    assert!(!request.contains(SECRET_KEY));
}

#[test]
fn keys_are_renewed_within_a_statement() {
    let (t, sts) = fixture();
    sts.answer(&[issued_until(&t, "OLD", PAST)]);
    let gate = t.s3().gate(Op::List);
    let running = t.start("TABLE t");
    gate.wait();
    sts.answer(&[issued(&t, "NEW")]);
    gate.open();
    assert_eq!(running.rows().len(), 3);
    let requests = t.s3().take_requests();
    let key_of = |op| requests.iter().find(|it| it.op == op).unwrap().access_key();
    assert_eq!(
        (key_of(Op::List), key_of(Op::Get)),
        (Some("OLD"), Some("NEW"))
    );
}

#[test]
fn no_other_mapping_gets_a_session() {
    let (t, sts) = fixture();
    sts.answer(&[issued(&t, "ROLE1"), refusal(403, "AccessDenied", "no")]);
    t.run("TABLE t");
    t.s3().take_requests();
    for change in [
        "SET external_id 'guess'",
        &format!("SET external_id '{EXTERNAL_ID}', SET secret_access_key 'guess'"),
    ] {
        alter_mapping(&t, change);
        t.error("TABLE t")
            .is("42501")
            .has("could not assume role")
            .has("trust policy");
    }
    assert!(t.s3().requests().is_empty());
}

#[test]
fn a_refusal_is_clear_and_shows_no_secret() {
    let (t, sts) = fixture();
    let echo = format!("{ACCESS_KEY} {SECRET_KEY} {EXTERNAL_ID} refused");
    for (reply, sqlstate, text) in [
        (refusal(403, "AccessDenied", &echo), "42501", "refused"),
        (
            refusal(403, "InvalidClientTokenId", &echo),
            "28000",
            "Check access_key",
        ),
        (
            (200, format!("<html>{echo}</html>")),
            "58030",
            "STS endpoint",
        ),
        (issued_until(&t, "HUSH", "never"), "58030", "no usable keys"),
    ] {
        sts.answer(&[reply]);
        let error = t.error("TABLE t");
        error.is(sqlstate).has(text).has(ROLE);
        error.lacks(SECRET_KEY).lacks(EXTERNAL_ID).lacks("HUSH");
    }
}

#[test]
fn a_silent_sts_can_be_cancelled() {
    let (t, silent) = (fixture().0, Fixture::embedded());
    let gate = silent.s3().gate(Rule::any());
    alter_server(&t, &silent.expand("SET sts_endpoint '$ENDPOINT'"));
    let running = t.start("TABLE t");
    gate.wait();
    t.cancel();
    running.error().is("57014");
}

#[test]
fn a_role_needs_someone_to_assume_it() {
    let t = Fixture::new();
    let alter = "ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS";
    t.error(&format!("{alter} (external_id 'hush')"))
        .has("needs the option \"role_arn\"");
    t.error(&format!(
        "{alter} (DROP access_key, DROP secret_access_key, anonymous 'true', role_arn '{ROLE}')"
    ))
    .has("needs keys");
    t.error("ALTER SERVER lake OPTIONS (sts_endpoint 'https://me:hush@sts.example')")
        .lacks("hush");
}
