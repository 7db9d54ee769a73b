//! One request: addressed, signed, watched for stalls, and tried again when that may help.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Method};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequestBody;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use tokio::time::{Instant, sleep, timeout};

use super::S3;
use super::condition::Condition;
use super::failure::{Failure, Refusal};
use super::identity::Identity;
use super::reply::{Reply, has_root};
use crate::store::retry::Backoff;
use crate::store::{Chunk, Store};
use crate::{Error, Result, SqlState};

const QUERY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const KEY_ESCAPES: &AsciiSet = &QUERY_ESCAPES.remove(b'/');
/// An upload has made progress each time that the connection takes this much.
const UPLOAD_STEP_BYTES: usize = 64 << 10;

pub(super) struct Request {
    pub bucket: S3,
    pub method: Method,
    /// Completes "could not …" in an error.
    pub action: &'static str,
    /// The key; for a listing, the prefix.
    pub key: String,
    pub is_listing: bool,
    pub query: Vec<(&'static str, String)>,
    pub headers: Vec<(Cow<'static, str>, String)>,
    pub body: Bytes,
    pub accept_encoding: &'static str,
    condition: Option<Condition>,
    attempts: u32,
    backoff: Backoff,
}

impl Request {
    pub fn new(bucket: &S3, method: Method, action: &'static str, key: &str) -> Self {
        Self {
            bucket: bucket.clone(),
            method,
            action,
            key: key.to_owned(),
            is_listing: false,
            query: Vec::new(),
            headers: Vec::new(),
            body: Bytes::new(),
            accept_encoding: "identity",
            condition: None,
            attempts: 0,
            backoff: Backoff::default(),
        }
    }

    /// With the checksum by which the store verifies it.
    pub fn set_body(&mut self, content: &Chunk) {
        self.body = content.bytes.clone();
        (self.headers).push(("content-md5".into(), BASE64_STANDARD.encode(content.md5)));
    }

    /// Not every store takes a condition, so a caller also looks at the object itself.
    pub fn require(&mut self, condition: Option<Condition>) {
        self.condition = condition.and_then(|it| self.bucket.quirks().adapt(&self.method, it));
    }

    /// See [`Condition::unquote`].
    pub fn unquote_etag(&mut self) -> bool {
        self.condition.as_mut().is_some_and(Condition::unquote)
    }

    /// False if there was none.
    pub fn drop_condition(&mut self) -> bool {
        self.condition.take().is_some()
    }

    /// Sends the request until it succeeds or may not be repeated, and reads the whole reply.
    pub async fn fetch(&mut self) -> Result<(HeaderMap, Vec<u8>), Failure> {
        loop {
            match self.fetch_once().await {
                Err(failure) => self.recover(failure).await?,
                done => return done,
            }
        }
    }

    pub async fn fetch_once(&mut self) -> Result<(HeaderMap, Vec<u8>), Failure> {
        self.send().await?.document().await
    }

    /// Like [`Self::fetch`], for a caller that handles no failure itself.
    pub async fn run(&mut self) -> Result<(HeaderMap, Vec<u8>)> {
        self.fetch().await.map_err(|failure| self.report(failure))
    }

    /// One attempt. A reply that is not a success is a failure.
    pub async fn send(&mut self) -> Result<Reply, Failure> {
        self.attempts += 1;
        let account = self.bucket.account();
        let stall_timeout = account.server().stall_timeout;

        let signed_with = Identity::new(&account.access().credentials)?
            .current()
            .await?;
        let line = (self.bucket.client().line(&self.bucket.address().authority)).await?;
        let (mut request, signed_for) = self.build(signed_with.as_deref())?;
        let progress = Arc::new(Mutex::new(Instant::now()));
        if matches!(self.method, Method::PUT | Method::POST) {
            let length = HeaderValue::from(self.body.len());
            request.headers_mut().insert(CONTENT_LENGTH, length);
            *request.body_mut() = Some(in_steps(self.body.clone(), progress.clone()));
        }
        account.count_request();
        let mut answer = pin!(line.client().execute(request));
        let response = loop {
            let last_progress = *progress.lock();
            match timeout(
                stall_timeout.saturating_sub(last_progress.elapsed()),
                &mut answer,
            )
            .await
            {
                Ok(response) => break response?,
                Err(_) if *progress.lock() > last_progress => {}
                Err(_) => return Err(Failure::Stalled(stall_timeout)),
            }
        };
        let mut reply = Reply {
            response,
            stall_timeout,
            signed_with,
            signed_for,
            line: Some(line),
        };
        if reply.status().is_success() {
            account.outage().end();
            if let Some(condition) = &self.condition {
                self.bucket.quirks().note_met(condition);
            }
            return Ok(reply);
        }
        let body = reply.body().await.unwrap_or_default();
        Err(reply.refusal(&body))
    }

    /// Returns when the request should be sent again, or else gives the failure back.
    pub async fn recover(&mut self, failure: Failure) -> Result<(), Failure> {
        let is_mended = match &failure {
            Failure::Refused(Refusal {
                region: Some(region),
                ..
            }) => self.bucket.move_to(region),
            _ if failure.may_refuse_a_header()
                && let Some(condition) = self.condition.take() =>
            {
                (self.bucket.quirks()).note_unsupported(&self.method, &condition);
                true
            }
            _ => false,
        };
        let account = self.bucket.account();
        if !is_mended {
            if !failure.is_transient() {
                return Err(failure);
            }
            let pause = self.backoff.pause(
                Instant::now().into(),
                account.server().max_retries,
                account.outage(),
                failure.retry_after(),
            );
            sleep(pause.ok_or(failure)?).await;
        }
        account.count_retry();
        Ok(())
    }

    /// Gives a transfer that has moved on its retries back.
    pub fn note_progress(&mut self) {
        self.backoff = Backoff::default();
    }

    pub fn report(&self, failure: Failure) -> Error {
        let host = &self.bucket.address().authority;
        failure.report(
            self.action,
            &self.bucket.url(&self.key),
            host,
            self.attempts,
        )
    }

    /// Reads a reply's XML, which must be the document that was asked for and not, say, a web page.
    pub fn parse<T: DeserializeOwned>(&self, root: &str, body: &[u8]) -> Result<T> {
        has_root(body, root)
            .then(|| quick_xml::de::from_reader(body).ok())
            .flatten()
            .ok_or_else(|| self.report(Failure::Garbled("the reply is not a valid S3 document")))
    }

    /// The signed request without its body, and the region that it is signed for.
    fn build(&self, keys: Option<&AwsCredential>) -> Result<(reqwest::Request, String)> {
        let address = self.bucket.address();
        let mut url = address.url();
        if !self.is_listing {
            check_addressable(&self.key, || self.bucket.url(&self.key))?;
            url.push('/');
            url.extend(utf8_percent_encode(&self.key, KEY_ESCAPES));
        }
        for (index, (name, value)) in self.query.iter().enumerate() {
            url.extend([if index == 0 { "?" } else { "&" }, name, "="]);
            url.extend(utf8_percent_encode(value, QUERY_ESCAPES));
        }
        let unfit = |error: &dyn std::fmt::Display| {
            let url = self.bucket.url(&self.key);
            let message = format!("could not {} \"{url}\": {error}", self.action);
            Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
        };
        let url = url::Url::parse(&url).map_err(|error| unfit(&error))?;
        let mut draft = http::Request::builder()
            .method(&self.method)
            .uri(url.as_str());
        for (name, value) in &self.headers {
            draft = draft.header(&**name, value);
        }
        if let Some(condition) = &self.condition {
            draft = draft.header(condition.name(), condition.value());
        }
        let mut draft = draft
            .body(HttpRequestBody::empty())
            .map_err(|error| unfit(&error))?;
        if let Some(keys) = keys {
            // Not every store checks a signed payload, so uploads carry a checksum instead.
            AwsAuthorizer::new(keys, "s3", &address.region)
                .with_sign_payload(self.body.is_empty())
                .try_authorize(&mut draft, None)
                .map_err(|error| unfit(&error))?;
        }
        let mut request = reqwest::Request::new(self.method.clone(), url);
        *request.headers_mut() = draft.into_parts().0.headers;
        (request.headers_mut()).insert(
            ACCEPT_ENCODING,
            HeaderValue::from_static(self.accept_encoding),
        );
        Ok((request, address.region.clone()))
    }
}

/// A URL resolves `.` and `..`, so a request for such a key would reach another.
fn check_addressable(key: &str, url: impl FnOnce() -> String) -> Result<()> {
    if key.is_empty() || key.split('/').any(|segment| matches!(segment, "." | "..")) {
        let message = format!("object \"{}\" cannot be addressed", url());
        return Err(Error::new(SqlState::INVALID_NAME, message).with_detail(
            "A key must not be empty, nor have \".\" or \"..\" as a name or folder.",
        ));
    }
    Ok(())
}

fn in_steps(body: Bytes, progress: Arc<Mutex<Instant>>) -> reqwest::Body {
    let starts = (0..body.len()).step_by(UPLOAD_STEP_BYTES);
    let steps =
        starts.map(move |start| body.slice(start..body.len().min(start + UPLOAD_STEP_BYTES)));
    reqwest::Body::wrap_stream(futures_util::stream::iter(steps.map(move |step| {
        *progress.lock() = Instant::now();
        Ok::<_, Infallible>(step)
    })))
}
