//! The temporary keys of `role_arn`, which STS gives for a mapping's own.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chrono::DateTime;
use http::header::CONTENT_TYPE;
use object_store::aws::AwsCredential;
use object_store::client::HttpRequestBody;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::S3;
use super::address::Address;
use super::identity::{authorize, fit_for_headers};
use crate::definition::{Credentials, Endpoint, Provider, ServerDefinition};
use crate::store::Account;
use crate::store::retry::Backoff;
use crate::store::web::{Dialect, Failure, Reply, Route, Service};
use crate::{Error, Result, SqlState};

const DIALECT: Dialect = Dialect {
    name: "STS",
    ..*S3::DIALECT
};
/// The most that STS gives a role that another role assumes.
const LIFETIME: Duration = Duration::from_secs(3600);
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
const MAX_SESSIONS: usize = 32;

/// Where the roles for one bucket are assumed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Sts {
    endpoint: Endpoint,
    region: String,
}

struct Session {
    keys: Arc<AwsCredential>,
    renew_at: Instant,
}

/// Held while keys are fetched, so that requests that need them together ask once.
type Slot = Arc<tokio::sync::Mutex<Option<Session>>>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AssumeRoleResponse {
    assume_role_result: AssumeRoleResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AssumeRoleResult {
    credentials: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Issued {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: String,
}

impl Sts {
    /// AWS has a host of its own for it. Other stores that have it serve it where they serve buckets.
    pub fn new(server: &ServerDefinition, address: &Address) -> Result<Self> {
        let region = address.region.clone();
        let endpoint = match (&server.sts_endpoint, address.provider, &server.endpoint) {
            (Some(given), ..) => given.clone(),
            (None, Some(Provider::Aws), _) => {
                let country = if region.starts_with("cn-") { ".cn" } else { "" };
                let authority = format!("sts.{region}.amazonaws.com{country}");
                Endpoint {
                    https: None,
                    authority,
                    path: String::new(),
                }
            }
            (None, None, Some(store)) => Endpoint {
                https: Some(address.https),
                ..store.clone()
            },
            _ => {
                let message =
                    "option \"role_arn\" needs the server's option \"sts_endpoint\" for this store";
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
            }
        };
        Ok(Self { endpoint, region })
    }

    fn url(&self) -> String {
        self.endpoint.url() + "/"
    }

    /// The role's keys for now. `own` are those that `credentials` have without it.
    pub async fn assume(
        &self,
        account: &Account,
        credentials: &Credentials,
        own: &AwsCredential,
    ) -> Result<Arc<AwsCredential>> {
        let slot = self.slot(account.server(), credentials);
        let mut session = slot.lock().await;
        if let Some(session) = session.as_ref().filter(|it| Instant::now() < it.renew_at) {
            return Ok(session.keys.clone());
        }
        let (route, mut backoff) = (
            Route::new(account, self.endpoint.is_https())?,
            Backoff::default(),
        );
        let mut attempts = 1;
        loop {
            let failure = match self.ask(&route, credentials, own).await {
                Ok(new) => return Ok(session.insert(new).keys.clone()),
                Err(failure) => failure,
            };
            let pause = failure.is_transient().then(|| {
                backoff.pause(
                    Instant::now(),
                    account.server().max_retries,
                    account.outage(),
                    failure.retry_after(),
                )
            });
            match pause.flatten() {
                Some(pause) => sleep(pause).await,
                None => return Err(route.explain(self.report(failure, credentials, attempts))),
            }
            account.count_retry();
            attempts += 1;
        }
    }

    /// A backend's statements share a session only if all that obtained it is the same.
    fn slot(&self, server: &ServerDefinition, credentials: &Credentials) -> Slot {
        type Key = (Sts, ServerDefinition, Credentials);
        /// The most recently used comes last.
        static SLOTS: Mutex<Vec<(Key, Slot)>> = Mutex::new(Vec::new());
        let mut slots = SLOTS.lock();
        let known =
            (slots.iter()).rposition(|((a, b, c), _)| (a, b, c) == (self, server, credentials));
        let entry = match known {
            Some(index) => slots.remove(index),
            None => (
                (self.clone(), server.clone(), credentials.clone()),
                Slot::default(),
            ),
        };
        if slots.len() == MAX_SESSIONS {
            slots.remove(0);
        }
        let slot = entry.1.clone();
        slots.push(entry);
        slot
    }

    async fn ask(
        &self,
        route: &Route,
        credentials: &Credentials,
        own: &AwsCredential,
    ) -> Result<Session, Failure> {
        let (form, external_id) = (form(credentials), credentials.get("external_id"));
        let unfit = |_| Failure::Garbled("the request cannot be sent to this address");
        let mut draft = http::Request::post(self.url())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(HttpRequestBody::from(form.clone()))
            .map_err(unfit)?;
        let mut signature = authorize(&mut draft, own, "sts", &self.region, true)?;
        signature.secrets.extend(external_id.map(str::to_owned));
        let request = reqwest::Request::try_from(draft.map(|_| form))?;

        let stall_timeout = route.account.server().stall_timeout;
        let line = route.line(&self.endpoint.authority, false).await?;
        route.account.count_request();
        let response = timeout(stall_timeout, line.client().execute(request)).await;
        let response = response.map_err(|_| Failure::Stalled(stall_timeout))??;
        let mut reply = Reply {
            response,
            stall_timeout,
            signature,
            line: Some(line),
        };
        let body = reply.body().await?;
        if !reply.status().is_success() {
            // S3's error document, within another.
            let start = memchr::memmem::find(&body, b"<Error>").unwrap_or_default();
            return Err(reply.refusal(&body[start..]));
        }
        Session::parse(&body, SystemTime::now())
            .ok_or(Failure::Garbled("the reply holds no usable keys"))
    }

    fn report(&self, failure: Failure, credentials: &Credentials, attempts: u32) -> Error {
        let (code, role) = (
            failure.code().to_owned(),
            credentials.get("role_arn").unwrap_or_default(),
        );
        let mut error = failure.report(
            &DIALECT,
            "assume role",
            role,
            &self.endpoint.authority,
            attempts,
        );
        match code.as_str() {
            "AccessDenied" => {
                error.with_hint("Check role_arn, external_id and the role's trust policy.")
            }
            "InvalidClientTokenId" => {
                error.sqlstate = SqlState::INVALID_AUTHORIZATION;
                error.with_hint(DIALECT.wrong_keys)
            }
            _ => error,
        }
    }
}

fn form(credentials: &Credentials) -> String {
    let given = [("RoleArn", "role_arn"), ("ExternalId", "external_id")];
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleSessionName", "bucket_fdw"),
        ])
        .append_pair("DurationSeconds", &LIFETIME.as_secs().to_string())
        .extend_pairs(
            (given.into_iter()).filter_map(|(name, option)| Some((name, credentials.get(option)?))),
        )
        .finish()
}

impl Session {
    fn parse(reply: &[u8], now: SystemTime) -> Option<Self> {
        let reply: AssumeRoleResponse = quick_xml::de::from_reader(reply).ok()?;
        let issued = reply.assume_role_result.credentials;
        let expiry = SystemTime::from(DateTime::parse_from_rfc3339(&issued.expiration).ok()?);
        let left = expiry.duration_since(now).unwrap_or_default().min(LIFETIME);
        let keys = AwsCredential {
            key_id: issued.access_key_id,
            secret_key: issued.secret_access_key,
            token: Some(issued.session_token.split_whitespace().collect()),
        };
        Some(Self {
            keys: fit_for_headers(Arc::new(keys)).ok()?,
            renew_at: Instant::now() + (left - RENEWAL_MARGIN.min(left / 2)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::{FixedClock, Location};

    /// Sends nothing.
    fn url(server: &[(&str, &str)], location: &str) -> Result<String> {
        let options = Vec::from_iter(
            server
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        let server = ServerDefinition::parse(&options)?;
        let location = &Location::parse_list(location, false, &FixedClock(0))?[0];
        let address = Address::new(&server, location.bucket.as_s3().unwrap(), None)?;
        Sts::new(&server, &address).map(|sts| sts.url())
    }

    #[test]
    fn a_role_is_assumed_at_the_stores_own_provider() {
        for (server, expected) in [
            (&[][..], "https://sts.us-east-1.amazonaws.com/"),
            (
                &[("region", "cn-north-1"), ("encrypt", "off")],
                "https://sts.cn-north-1.amazonaws.com.cn/",
            ),
            (
                &[("endpoint", "s3.eu-west-1.amazonaws.com")],
                "https://sts.eu-west-1.amazonaws.com/",
            ),
            (
                &[("endpoint", "store.example:9000"), ("encrypt", "off")],
                "http://store.example:9000/",
            ),
            (
                &[("sts_endpoint", "sts.example/x"), ("encrypt", "off")],
                "https://sts.example/x/",
            ),
        ] {
            assert_eq!(url(server, "s3://b/").unwrap(), expected);
        }
        assert!(url(&[("region", "r-1")], "oss://b/").is_err());
    }

    #[test]
    fn keys_are_renewed_before_they_expire() {
        for (expiry, seconds) in [
            ("01:00", 3300),
            ("12:00", 3300),
            ("00:04", 120),
            ("00:00", 0),
        ] {
            let reply = format!(
                "<R><AssumeRoleResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>\
                 <SessionToken>c</SessionToken><Expiration>1970-01-01T{expiry}:00Z</Expiration></Credentials></AssumeRoleResult></R>"
            );
            let before = Instant::now();
            let session = Session::parse(reply.as_bytes(), SystemTime::UNIX_EPOCH).unwrap();
            assert!(
                (before..=Instant::now())
                    .contains(&(session.renew_at - Duration::from_secs(seconds)))
            );
        }
    }
}
