//! `instance_credentials`, against mocks on loopback that the cluster's environment names.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use bucket_e2e::*;

use crate::roles::{Sts, issued};
use crate::{line_table, put_named};

const FAR: &str = "2999-01-01T00:00:00Z";
const PAST: &str = "2001-01-01T00:00:00Z";

/// Answers as an instance's metadata service, a container's agent and STS do.
struct Issuer {
    url: String,
    /// The access key to give out and when it expires; with none, it refuses.
    offer: Arc<Mutex<Option<(&'static str, &'static str)>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Issuer {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self {
            url,
            offer: Arc::default(),
            requests: Arc::default(),
        };
        let (offer, requests) = (issuer.offer.clone(), issuer.requests.clone());
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                let request = lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n");
                let (status, body) = match *offer.lock().unwrap() {
                    Some((key, expiry)) => (200, answer(&request, key, expiry)),
                    None => (403, "private body".to_owned()),
                };
                requests.lock().unwrap().push(request);
                let head = format!(
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}",
                    body.len()
                );
                write!(connection, "{head}\r\n\r\n{body}").unwrap();
            }
        });
        issuer
    }

    fn offer(&self, t: &Fixture, key: &'static str, expiry: &'static str) {
        t.s3().add_key(key, SECRET_KEY);
        *self.offer.lock().unwrap() = Some((key, expiry));
    }

    fn take_requests(&self) -> String {
        std::mem::take(&mut *self.requests.lock().unwrap()).join("\n")
    }

    /// The metadata address is always this mock, so that no fallback can leave loopback.
    fn fixture(&self, environment: &[(&str, &str)]) -> Fixture {
        let mut options =
            ClusterOptions::default().env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &self.url);
        for (name, value) in environment {
            options = options.env(name, value);
        }
        let t = Setup::default()
            .embedded()
            .cluster(start_cluster(options))
            .start();
        t.run(
            "ALTER USER MAPPING FOR CURRENT_USER SERVER lake
             OPTIONS (DROP access_key, DROP secret_access_key, instance_credentials 'true')",
        );
        put_named(&t, &["a"]);
        line_table(&t, "", "");
        t
    }
}

fn answer(request: &str, key: &str, expiry: &str) -> String {
    match request.split(' ').nth(1).unwrap() {
        "/latest/api/token" => "imds-session".to_owned(),
        "/latest/meta-data/iam/security-credentials/" => "the-role".to_owned(),
        sts if sts.starts_with("/sts") => format!(
            "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>{key}</AccessKeyId>\
             <SecretAccessKey>{SECRET_KEY}</SecretAccessKey><SessionToken>token-{key}</SessionToken>\
             <Expiration>{expiry}</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>"
        ),
        _ => serde_json::json!({
            "AccessKeyId": key, "SecretAccessKey": SECRET_KEY, "Token": format!("token-{key}"), "Expiration": expiry,
        })
        .to_string(),
    }
}

#[track_caller]
fn reads_as(t: &Fixture, key: &str) {
    assert_eq!(t.value("TABLE t"), "a");
    let last = t.s3().take_requests().pop().unwrap();
    assert_eq!(last.access_key(), Some(key));
    assert_eq!(
        last.header("x-amz-security-token").unwrap(),
        format!("token-{key}")
    );
}

/// A file that the cluster's user can read.
fn token_file() -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(b"identity-token").unwrap();
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    file.as_file().set_permissions(readable).unwrap();
    file
}

#[test]
fn an_instance_assumes_a_role() {
    let (issuer, sts) = (Issuer::start(), Sts::start());
    let t = issuer.fixture(&[]);
    issuer.offer(&t, "INSTANCE", FAR);
    sts.answer(&[issued(&t, "ROLE1")]);
    sts.serve(&t);
    reads_as(&t, "ROLE1");
    let request = sts.take_requests().concat();
    assert!(request.contains("Credential=INSTANCE/") && request.contains("token-INSTANCE"));
}

#[test]
fn an_instance_role_is_renewed_and_then_kept() {
    let issuer = Issuer::start();
    let t = issuer.fixture(&[]);
    t.error("TABLE t")
        .is("28000")
        .has("instance credentials")
        .lacks("private body");
    assert!(t.s3().requests().is_empty());

    issuer.offer(&t, "FIRST", PAST);
    reads_as(&t, "FIRST");
    issuer.offer(&t, "SECOND", FAR);
    reads_as(&t, "SECOND");
    assert!(
        issuer
            .take_requests()
            .contains("x-aws-ec2-metadata-token: imds-session")
    );
    reads_as(&t, "SECOND");
    assert_eq!(issuer.take_requests(), "");

    // A mapping with keys of its own never asks for the server's.
    let analyst = t.lake_user("analyst");
    assert_eq!(
        analyst.value("SELECT key FROM bucket_fdw.list('lake', 's3://$BUCKET/')"),
        "a"
    );
    assert_eq!(issuer.take_requests(), "");
}

#[test]
fn keys_in_the_environment_come_first() {
    let issuer = Issuer::start();
    let t = issuer.fixture(&[
        ("AWS_ACCESS_KEY_ID", "FROMENV"),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_SESSION_TOKEN", "token-FROMENV"),
    ]);
    t.s3().add_key("FROMENV", SECRET_KEY);
    reads_as(&t, "FROMENV");
    assert_eq!(issuer.take_requests(), "");
}

#[test]
fn a_web_identity_is_exchanged_and_never_shown() {
    let (issuer, token) = (Issuer::start(), token_file());
    let t = issuer.fixture(&[
        (
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            token.path().to_str().unwrap(),
        ),
        ("AWS_ROLE_ARN", "the-role"),
        ("AWS_ENDPOINT_URL_STS", &format!("{}/sts", issuer.url)),
    ]);
    t.error("TABLE t").is("28000").lacks("identity-token");
    issuer.offer(&t, "WEB", FAR);
    reads_as(&t, "WEB");
    assert!(
        issuer
            .take_requests()
            .contains("WebIdentityToken=identity-token")
    );
}

#[test]
fn a_containers_agent_is_asked() {
    let (issuer, token) = (Issuer::start(), token_file());
    let t = issuer.fixture(&[
        (
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            &format!("{}/agent", issuer.url),
        ),
        (
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            token.path().to_str().unwrap(),
        ),
    ]);
    issuer.offer(&t, "POD", FAR);
    reads_as(&t, "POD");
    assert!(
        issuer
            .take_requests()
            .contains("authorization: identity-token")
    );
}
