//! Requests to the server's REST catalog: with its token, and tried again when that may help.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use parking_lot::Mutex;
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::retry::Backoff;
use super::web::{Dialect, Failure, QUERY_ESCAPES, Reply, Route, Signature, quotable};
use super::{Account, Task, spawn};
use crate::definition::{Catalog, Credentials, Endpoint};
use crate::{Error, Result, SqlState};

const DIALECT: Dialect = Dialect {
    name: "Iceberg REST",
    wrong_keys: "Check the user mapping's catalog_token, or its client_id and client_secret.",
    mark: "",
    kept_as: |_| None,
};
/// A table's metadata lists all of its snapshots.
const MAX_REPLY_BYTES: usize = 64 << 20;
const LONGEST_TOKEN_LIFE: Duration = Duration::from_secs(3600);
const MAX_TOKENS: usize = 32;
/// The catalog's own status for a token that has expired.
const TOKEN_EXPIRED: u16 = 419;

/// A backend's statements share a token only if all that obtained it is the same.
static TOKENS: Mutex<Vec<Token>> = Mutex::new(Vec::new());

struct Token {
    login: (Catalog, Credentials),
    text: String,
    renew_at: Instant,
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    expires_in: Option<u64>,
}

#[derive(Clone)]
pub struct Rest {
    pub catalog: Catalog,
    route: Arc<Route>,
}

struct Call<'a> {
    host: &'a Endpoint,
    url: String,
    form: Option<String>,
    token: Option<String>,
    /// Completes "could not …", with a name in quotes after it.
    action: (&'a str, &'a str),
}

impl Rest {
    pub fn new(account: &Account) -> Result<Self> {
        let catalog = account.server().catalog.clone().ok_or_else(|| {
            Error::new(
                SqlState::INVALID_PARAMETER_VALUE,
                "the server has no catalog to find a table in",
            )
            .with_hint("Set the server's option catalog_url, or give the table's location.")
        })?;
        let https =
            catalog.url.is_https() || catalog.oauth_url.as_ref().is_some_and(Endpoint::is_https);
        let route = Route::new(account, https)?.into();
        Ok(Self { catalog, route })
    }

    /// A name as one segment of a path, or as a value in a query.
    pub fn escape(name: &str) -> String {
        utf8_percent_encode(name, QUERY_ESCAPES).to_string()
    }

    /// `target` follows `/v1/`. `action` completes "could not …", and `subject` follows it.
    pub fn get(
        &self,
        target: &str,
        action: &'static str,
        subject: String,
    ) -> Task<Result<Vec<u8>>> {
        let (rest, url) = (
            self.clone(),
            format!("{}/v1/{target}", self.catalog.url.url()),
        );
        spawn(async move {
            let mut call = Call {
                host: &rest.catalog.url,
                url,
                form: None,
                token: rest.token().await?,
                action: (action, &subject),
            };
            match rest.send(&call).await {
                Err(error)
                    if error.sqlstate == SqlState::INVALID_AUTHORIZATION && rest.forget_token() =>
                {
                    call.token = rest.token().await?;
                    rest.send(&call).await
                }
                outcome => outcome,
            }
        })
    }

    fn login(&self) -> (Catalog, Credentials) {
        (
            self.catalog.clone(),
            self.route.account.access().credentials.clone(),
        )
    }

    /// False if there is no way to get another.
    fn forget_token(&self) -> bool {
        let login = self.login();
        TOKENS.lock().retain(|token| token.login != login);
        login.1.has("client_id")
    }

    async fn token(&self) -> Result<Option<String>> {
        let login = self.login();
        let Some((id, secret)) = login.1.get("client_id").zip(login.1.get("client_secret")) else {
            return Ok(login.1.get("catalog_token").map(str::to_owned));
        };
        TOKENS
            .lock()
            .retain(|token| Instant::now() < token.renew_at);
        if let Some(token) = TOKENS.lock().iter().find(|token| token.login == login) {
            return Ok(Some(token.text.clone()));
        }
        let Catalog {
            url,
            oauth_url,
            oauth_scope,
            ..
        } = &self.catalog;
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("grant_type", "client_credentials"),
                ("client_id", id),
                ("client_secret", secret),
                ("scope", oauth_scope),
            ])
            .finish();
        let call = Call {
            host: oauth_url.as_ref().unwrap_or(url),
            url: (oauth_url.as_ref()).map_or_else(|| url.url() + "/v1/oauth/tokens", Endpoint::url),
            form: Some(form),
            token: None,
            action: ("log in to catalog", &url.url()),
        };
        let issued: Issued = serde_json::from_slice(&self.send(&call).await?).map_err(|_| {
            self.report(&call, Failure::Garbled("the reply holds no token"), &[], 1)
        })?;
        let life = (issued
            .expires_in
            .map_or(LONGEST_TOKEN_LIFE, Duration::from_secs))
        .min(LONGEST_TOKEN_LIFE);
        let mut tokens = TOKENS.lock();
        if tokens.len() == MAX_TOKENS {
            tokens.remove(0);
        }
        tokens.push(Token {
            login,
            text: issued.access_token.clone(),
            renew_at: Instant::now() + life.mul_f64(0.9),
        });
        Ok(Some(issued.access_token))
    }

    async fn send(&self, call: &Call<'_>) -> Result<Vec<u8>> {
        let (account, mut backoff, mut attempts) = (&self.route.account, Backoff::default(), 1);
        loop {
            let mut body = Vec::new();
            let Err(failure) = self.attempt(call, &mut body).await else {
                account.outage().end();
                return Ok(body);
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
                None => {
                    return Err(self
                        .route
                        .explain(self.report(call, failure, &body, attempts)));
                }
            }
            account.count_retry();
            attempts += 1;
        }
    }

    async fn attempt(&self, call: &Call<'_>, body: &mut Vec<u8>) -> Result<(), Failure> {
        let stall_timeout = self.route.account.server().stall_timeout;
        let line = self.route.line(&call.host.authority, false).await?;
        let method = if call.form.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        let mut request = line
            .client()
            .request(method, &call.url)
            .header(ACCEPT, "application/json");
        if let Some(form) = &call.form {
            request = request
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form.clone());
        }
        if let Some(token) = &call.token {
            request = request.bearer_auth(token);
        }
        let request = (request.build())
            .map_err(|_| Failure::Garbled("its token or prefix cannot be sent"))?;
        self.route.account.count_request();
        let response = timeout(stall_timeout, line.client().execute(request)).await;
        let mut reply = Reply {
            response: response.map_err(|_| Failure::Stalled(stall_timeout))??,
            stall_timeout,
            signature: Signature::default(),
            line: Some(line),
        };
        while let Some(chunk) = reply.chunk().await? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let message = "the catalog's reply is larger than 64 MB";
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message).into());
            }
            body.extend_from_slice(&chunk);
        }
        match reply.status().is_success() {
            true => Ok(()),
            false => Err(reply.refusal(&[])),
        }
    }

    fn report(&self, call: &Call<'_>, failure: Failure, body: &[u8], attempts: u32) -> Error {
        let ((action, subject), host) = (call.action, &call.host.authority);
        let Failure::Refused(refusal) = &failure else {
            return failure.report(&DIALECT, action, subject, host, attempts);
        };
        let secret = self.login().1.get("client_secret").map(str::to_owned);
        let encoded = secret
            .iter()
            .map(|it| url::form_urlencoded::byte_serialize(it.as_bytes()).collect());
        let secrets = Vec::from_iter(encoded.chain(secret.clone()).chain(call.token.clone()));
        // The catalog's errors have the first shape, and OAuth's the second.
        let document: Value = serde_json::from_slice(body).unwrap_or_default();
        let [kind, message] = [
            ["/error/type", "/error"],
            ["/error/message", "/error_description"],
        ]
        .map(|places| {
            let text = places
                .into_iter()
                .find_map(|place| document.pointer(place)?.as_str());
            text.map(|text| quotable(text.to_owned(), &secrets))
        });
        let status = refusal.status.as_u16();
        let kind = kind.unwrap_or_else(|| {
            refusal
                .status
                .canonical_reason()
                .unwrap_or("unknown error")
                .to_owned()
        });
        let (sqlstate, hint) = match status {
            400 if call.form.is_some() => {
                (SqlState::INVALID_AUTHORIZATION, Some(DIALECT.wrong_keys))
            }
            401 | TOKEN_EXPIRED => (SqlState::INVALID_AUTHORIZATION, Some(DIALECT.wrong_keys)),
            403 => (SqlState::INSUFFICIENT_PRIVILEGE, None),
            404 => (
                SqlState::UNDEFINED_FILE,
                Some(
                    "Check the name and its letter case, and the server's catalog_url and warehouse.",
                ),
            ),
            300..=399 => (
                SqlState::IO_ERROR,
                Some("Redirects are not followed. Check the server's catalog_url."),
            ),
            _ => (SqlState::IO_ERROR, None),
        };
        let mut error = Error::new(
            sqlstate,
            format!("could not {action} \"{subject}\": {kind} (HTTP {status})"),
        );
        error.detail = message.map(|said| {
            format!(
                "The catalog at \"{host}\" said: {}.",
                said.trim_end_matches('.')
            )
        });
        error.hint = hint.map(str::to_owned);
        error
    }
}
