//! One request: addressed, signed, watched for stalls, and tried again when that may help.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Method};

use object_store::client::HttpRequestBody;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use tokio::time::{Instant, sleep, timeout};

use super::condition::Condition;
use super::failure::{Failure, Refusal};
use super::{Headers, Service, Signature};

use super::reply::{Reply, has_root};
use crate::store::Chunk;
use crate::store::retry::Backoff;
use crate::{Error, Result, SqlState};

pub const QUERY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const KEY_ESCAPES: &AsciiSet = &QUERY_ESCAPES.remove(b'/');
/// An upload has made progress each time that the connection takes this much.
const UPLOAD_STEP_BYTES: usize = 64 << 10;

pub struct Request<S> {
    pub bucket: S,
    pub method: Method,
    /// Completes "could not …" in an error.
    pub action: &'static str,
    /// The key; for a listing, the prefix.
    pub key: String,
    pub is_listing: bool,
    pub query: Vec<(&'static str, String)>,
    pub headers: Headers,
    pub body: Bytes,
    pub accept_encoding: &'static str,
    /// The reply is read at the backend's pace.
    pub is_lasting: bool,
    condition: Option<Condition>,
    attempts: u32,
    backoff: Backoff,
}

impl<S: Service> Request<S> {
    pub fn new(bucket: &S, method: Method, action: &'static str, key: &str) -> Self {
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
            is_lasting: false,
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
        self.condition =
            condition.and_then(|it| self.bucket.route().quirks.adapt(&self.method, it));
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
        let account = &self.bucket.route().account;
        let stall_timeout = account.server().stall_timeout;
        let (mut request, signature) = self.build().await?;
        let line = self
            .bucket
            .route()
            .line(self.bucket.host(), self.is_lasting)
            .await?;
        let progress = Arc::new(Mutex::new(Instant::now()));
        if matches!(self.method, Method::PUT | Method::POST) {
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
            signature,
            line: Some(line),
        };
        if reply.status().is_success() {
            account.outage().end();
            if let Some(condition) = &self.condition {
                self.bucket.route().quirks.note_met(condition);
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
                location: Some(location),
                ..
            }) if let Some(elsewhere) = self.bucket.follow(&location.0)? => {
                (self.bucket, self.attempts) = (elsewhere, 0);
                return Ok(());
            }
            Failure::Refused(Refusal {
                region: Some(region),
                ..
            }) => self.bucket.move_to(region),
            _ if failure.may_refuse_a_header()
                && let Some(condition) = self.condition.take() =>
            {
                (self.bucket.route().quirks).note_unsupported(&self.method, &condition);
                true
            }
            _ => false,
        };
        let account = &self.bucket.route().account;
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
        let (url, host) = (self.bucket.url(&self.key), self.bucket.host());
        let error = failure.report(S::DIALECT, self.action, &url, host, self.attempts);
        self.bucket.route().explain(error)
    }

    /// Reads a reply's XML, which must be the document that was asked for and not, say, a web page.
    pub fn parse<T: DeserializeOwned>(&self, root: &str, body: &[u8]) -> Result<T> {
        has_root(body, root)
            .then(|| quick_xml::de::from_reader(body).ok())
            .flatten()
            .ok_or_else(|| self.report(Failure::Garbled("the reply is not a valid document")))
    }

    /// The signed request, without its body.
    async fn build(&self) -> Result<(reqwest::Request, Signature)> {
        let mut url = self
            .bucket
            .locate((!self.is_listing).then_some(&self.key))?;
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
        if let Some(condition) = &self.condition
            && let Some((name, value)) = self
                .bucket
                .express(condition, &self.method, &self.key)
                .await?
        {
            draft = draft.header(name, value);
        }
        if matches!(self.method, Method::PUT | Method::POST) {
            draft = draft.header(CONTENT_LENGTH, self.body.len());
        }
        let mut draft = draft
            .body(HttpRequestBody::empty())
            .map_err(|error| unfit(&error))?;
        let signature = self.bucket.sign(&mut draft).await?;
        let url = url::Url::parse(&draft.uri().to_string()).map_err(|error| unfit(&error))?;
        let mut request = reqwest::Request::new(self.method.clone(), url);
        *request.headers_mut() = draft.into_parts().0.headers;
        (request.headers_mut()).insert(
            ACCEPT_ENCODING,
            HeaderValue::from_static(self.accept_encoding),
        );
        Ok((request, signature))
    }
}

/// The key as a URL's path. That resolves `.` and `..`, so a request for such a key would reach another.
pub fn escape_key(store: &impl Service, key: &str) -> Result<String> {
    if key.is_empty() || key.split('/').any(|segment| matches!(segment, "." | "..")) {
        let message = format!("object \"{}\" cannot be addressed", store.url(key));
        return Err(Error::new(SqlState::INVALID_NAME, message).with_detail(
            "A key must not be empty, nor have \".\" or \"..\" as a name or folder.",
        ));
    }
    Ok(format!("/{}", utf8_percent_encode(key, KEY_ESCAPES)))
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
