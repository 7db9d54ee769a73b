//! Making one object visible, finding out whether that happened, and taking it back.
//!
//! ```text
//! attempt ─► failure ─► look at the key ─┬─ it has our mark ─► Published
//!    ▲                                   ├─ it is as before ─► again, or Failed
//!    └───────────────────────────────────┤
//!                                        └─ it is another's ─► Taken, or Unknown if a reply was lost
//! ```

use std::borrow::Cow;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::{Method, StatusCode};

use serde::Deserialize;
use tokio::time::sleep;

use super::Service;
use super::condition::Condition;
use super::delete::remove;
use super::failure::{Doubt, Failure};
use super::head::find_marked;
use super::read::{bare_etag, etag};
use super::request::Request;

use crate::store::{Attributes, Chunk, Entry, Outcome, Predecessor, Publication, Stop, Upload};
use crate::{Error, Result};

/// How long a request is still awaited after a stop, to learn what it did.
const GRACE: Duration = Duration::from_millis(300);

pub type Headers = Vec<(Cow<'static, str>, String)>;

pub struct Attempts<S> {
    request: Request<S>,
    /// The one that the request completes, if aborting that calls the request off.
    upload: Option<Arc<dyn Upload>>,
    predecessor: Predecessor,
    mark: String,
    size: u64,
    /// A guess, until the store has given one.
    etag: String,
    /// Of the attempts that failed.
    doubt: Doubt,
    is_published: bool,
}

/// What has the key now.
enum Holder {
    Ours(Entry),
    Predecessor,
    /// The predecessor is gone, which on some stores a broken attempt is enough for.
    Nobody,
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CompleteMultipartUploadResult {
    e_tag: Option<String>,
}

/// The request that starts an object, and the mark by which that will be known.
pub fn creation<S: Service>(
    store: &S,
    method: Method,
    key: &str,
    attributes: &Attributes,
) -> (Request<S>, String) {
    let mut request = Request::new(store, method, "write", key);
    let headers = &mut request.headers;
    headers.extend((attributes.0.iter().cloned()).map(|(name, value)| (name.into(), value)));
    store.furnish(headers);
    let mark = format!("{:032x}", rand::random::<u128>());
    headers.push((S::DIALECT.mark.into(), mark.clone()));
    (request, mark)
}

/// Prepares to publish a small object by one request.
pub fn put<S: Service>(
    store: &S,
    key: &str,
    content: &Chunk,
    attributes: &Attributes,
    predecessor: Predecessor,
) -> Attempts<S> {
    let (mut request, mark) = creation(store, Method::PUT, key, attributes);
    request.set_body(content);
    Attempts {
        // What most stores give an object that was sent whole.
        etag: format!("{:032x}", u128::from_be_bytes(content.md5)),
        ..Attempts::new(request, mark, content.size(), predecessor)
    }
}

impl<S> Attempts<S> {
    /// `request` publishes an object with this mark and size.
    pub fn new(request: Request<S>, mark: String, size: u64, predecessor: Predecessor) -> Self {
        Self {
            request,
            upload: None,
            predecessor,
            mark,
            size,
            etag: String::new(),
            doubt: Doubt::None,
            is_published: false,
        }
    }

    /// For a request that completes a multipart upload, whose ETag is likely to be this.
    pub fn completing(self, upload: Arc<dyn Upload>, etag: String) -> Self {
        Self {
            upload: Some(upload),
            etag,
            ..self
        }
    }
}

#[async_trait]
impl<S: Service> Publication for Attempts<S> {
    async fn run(&mut self, stop: &Stop) -> Outcome {
        self.request.require(match &self.predecessor {
            Predecessor::Impossible => None,
            Predecessor::Nothing => Some(Condition::Absent),
            Predecessor::Object(older) => Condition::version(&older.etag),
        });
        let outcome = self.keep_trying(|| stop.failed()).await;
        self.is_published = matches!(outcome, Outcome::Published);
        let sent = std::mem::take(&mut self.request.body);
        if self.is_published && sent.len() as u64 == self.size {
            self.request.bucket.route().account.count_bytes(sent.len());
        }
        outcome
    }

    async fn withdraw(&self) -> bool {
        let Request { bucket, key, .. } = &self.request;
        let is_gone = match self.predecessor {
            Predecessor::Object(_) => false,
            Predecessor::Impossible => remove(bucket, key, "").await.is_ok(),
            Predecessor::Nothing => match self.holder().await {
                // With another size, somebody has added to it and kept its metadata.
                Ok(Holder::Ours(entry)) if entry.size == self.size => {
                    remove(bucket, key, &entry.etag).await.is_ok()
                }
                Ok(Holder::Predecessor) => true,
                _ => false,
            },
        };
        let is_closed = self.upload.is_some() && self.is_published;
        is_gone && (is_closed || self.doubt < Doubt::MayYetAct)
    }
}

impl<S: Service> Attempts<S> {
    async fn keep_trying<F: Future<Output = Error>>(&mut self, stopped: impl Fn() -> F) -> Outcome {
        let is_contested = self.predecessor != Predecessor::Impossible;
        // Nothing can call off a PUT, so one that could be taken back is followed to its end.
        let is_followed = self.upload.is_none() && !self.replaces();
        let cut_off = || {
            let stopped = stopped();
            async move {
                let error = stopped.await;
                match is_followed {
                    true => pending().await,
                    false => sleep(GRACE).await,
                }
                error
            }
        };
        let failure = loop {
            let failure = tokio::select! {
                attempt = self.attempt() => match attempt {
                    Ok(()) => return Outcome::Published,
                    Err(failure) => failure,
                },
                error = cut_off() => {
                    self.doubt = Doubt::MayYetAct;
                    break error.into();
                }
            };
            self.doubt = self.doubt.max(failure.doubt());
            let is_unmet = is_contested && self.is_unmet(&failure);
            if is_unmet || (is_contested && self.doubt > Doubt::None) {
                match self.holder().await {
                    Ok(Holder::Ours(_)) => return Outcome::Published,
                    Ok(Holder::Predecessor) if is_unmet && self.request.unquote_etag() => continue,
                    Ok(Holder::Predecessor) if self.doubt == Doubt::MayHaveActed => {
                        self.doubt = Doubt::None;
                    }
                    Ok(Holder::Other) if self.doubt > Doubt::None => break failure,
                    _ => {}
                }
                if is_unmet && self.doubt == Doubt::None {
                    return Outcome::Taken;
                }
            }
            let recovered = tokio::select! {
                biased;
                error = stopped() => Err(error.into()),
                recovered = self.request.recover(failure) => recovered,
            };
            if let Err(failure) = recovered {
                break failure;
            }
        };
        self.settle(failure).await
    }

    async fn attempt(&mut self) -> Result<(), Failure> {
        let (headers, body) = self.request.fetch_once().await?;
        let etag = match self.upload {
            None => etag(&headers).map(str::to_owned),
            Some(_) => {
                let done: CompleteMultipartUploadResult = (self.request)
                    .parse("CompleteMultipartUploadResult", &body)
                    .map_err(|_| Failure::Network("the reply ended early".to_owned()))?;
                done.e_tag.map(|etag| bare_etag(&etag).to_owned())
            }
        };
        if let Some(etag) = etag {
            self.etag = etag;
        }
        Ok(())
    }

    fn replaces(&self) -> bool {
        matches!(self.predecessor, Predecessor::Object(_))
    }

    fn is_unmet(&self, failure: &Failure) -> bool {
        failure.has_status(StatusCode::PRECONDITION_FAILED)
            || failure.has_status(StatusCode::NOT_MODIFIED)
            || (self.replaces() && failure.code() == "NoSuchKey")
            // On Azure, whoever publishes a key discards the blocks that others have staged for it.
            || matches!(failure.code(), "BlobAlreadyExists" | "InvalidBlockList")
    }

    /// Finds out what the attempts have done, now that there will be no other.
    async fn settle(&mut self, failure: Failure) -> Outcome {
        // A proxy may have repeated the request that closed the upload.
        if self.upload.is_some() && failure.is_missing_key() {
            self.doubt = self.doubt.max(Doubt::MayHaveActed);
        }
        let error = self.request.report(failure);
        if self.doubt == Doubt::None {
            return Outcome::Failed(error);
        }
        if let Some(upload) = &self.upload
            && upload.abort().await.is_ok()
        {
            self.doubt = Doubt::MayHaveActed;
        }
        match self.holder().await {
            Ok(Holder::Ours(_)) => Outcome::Published,
            Ok(Holder::Predecessor) if self.doubt < Doubt::MayYetAct => Outcome::Failed(error),
            _ => Outcome::Unknown(error),
        }
    }

    async fn holder(&self) -> Result<Holder> {
        let found = find_marked(&self.request.bucket, &self.request.key).await?;
        let older = match &self.predecessor {
            Predecessor::Object(older) => Some(older),
            _ => None,
        };
        let Some((found, mark)) = found else {
            return Ok(older.map_or(Holder::Predecessor, |_| Holder::Nobody));
        };
        let is_older = Some(&found.entry) == older;
        let is_ours = match &mark {
            _ if self.predecessor == Predecessor::Impossible => true,
            Some(mark) => *mark == self.mark,
            // Not every store keeps metadata.
            None => {
                (self.is_published || self.doubt > Doubt::None)
                    && !is_older
                    && (found.entry.size, &found.entry.etag) == (self.size, &self.etag)
            }
        };
        Ok(match is_ours {
            true => Holder::Ours(found.entry),
            false if is_older => Holder::Predecessor,
            false => Holder::Other,
        })
    }
}
