//! Making one object visible, finding out whether that happened, and taking it back.
//!
//! ```text
//! attempt ─► failure ─► look at the key ─┬─ it has our mark ─► Published
//!    ▲                                   ├─ it is as before ─► again, or Failed
//!    └───────────────────────────────────┤
//!                                        └─ it is another's ─► Taken, or Unknown if a reply was lost
//! ```

use std::future::pending;
use std::time::Duration;

use http::{Method, StatusCode};
use serde::Deserialize;
use tokio::time::sleep;

use super::chunk::{etag_of_parts, etag_of_whole};
use super::condition::Condition;
use super::failure::{Doubt, Failure};
use super::object::{bare_etag, etag};
use super::request::Request;
use super::{Attributes, Bucket, Chunk, Entry, Part, Upload};
use crate::{Error, Result};

/// How long a request is still awaited after a stop, to learn what it did.
const GRACE: Duration = Duration::from_millis(300);

/// What has the key before the object does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predecessor {
    /// The key is unique, so nobody else writes it.
    Impossible,
    Nothing,
    Object(Entry),
}

pub enum Outcome {
    Published,
    /// Not published, as the key no longer has the [`Predecessor`].
    Taken,
    /// Not published.
    Failed(Error),
    /// It may have been published, or may yet be.
    Unknown(Error),
}

/// Its methods run on the network thread.
pub struct Publication {
    request: Request,
    upload: Option<Upload>,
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

impl Bucket {
    /// Prepares to publish a small object by one request.
    pub fn publication(
        &self,
        key: &str,
        content: &Chunk,
        attributes: &Attributes,
        predecessor: Predecessor,
    ) -> Publication {
        let (mut request, mark) = self.creation(Method::PUT, key, attributes);
        content.put_into(&mut request);
        Publication {
            request,
            upload: None,
            predecessor,
            mark,
            size: content.size(),
            etag: etag_of_whole(content.md5),
            doubt: Doubt::None,
            is_published: false,
        }
    }
}

impl Upload {
    /// Prepares to publish these parts, which may come in any order.
    pub fn publication(&self, mut parts: Vec<Part>, predecessor: Predecessor) -> Publication {
        parts.sort_by_key(|part| part.number);
        let listed = parts.iter().map(|Part { number, etag, .. }| {
            let etag = quick_xml::escape::partial_escape(etag);
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
        });
        let listed: String = listed.collect();
        let mut request = self.request(Method::POST, "publish");
        (request.headers).push(("content-type".into(), "application/xml".to_owned()));
        request.body =
            format!("<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>").into();
        Publication {
            request,
            upload: Some(self.clone()),
            predecessor,
            mark: self.mark.clone(),
            size: parts.iter().map(|part| part.size).sum(),
            etag: etag_of_parts(&parts.iter().map(|part| part.md5).collect::<Vec<_>>()),
            doubt: Doubt::None,
            is_published: false,
        }
    }
}

impl Publication {
    /// Starts no attempt once `stopped` has given its error.
    pub async fn run<S: Future<Output = Error>>(&mut self, stopped: impl Fn() -> S) -> Outcome {
        let Request { bucket, key, .. } = &self.request;
        let (allowed, condition) = match &self.predecessor {
            Predecessor::Impossible => (bucket.check_writable(key), None),
            Predecessor::Nothing => (bucket.check_writable(key), Some(Condition::Absent)),
            Predecessor::Object(older) => (
                bucket.check_replaceable(key),
                Condition::version(&older.etag),
            ),
        };
        if let Err(error) = allowed {
            return Outcome::Failed(error);
        }
        self.request.require(condition);
        let outcome = self.keep_trying(stopped).await;
        self.is_published = matches!(outcome, Outcome::Published);
        let sent = std::mem::take(&mut self.request.body);
        if self.is_published && self.upload.is_none() {
            self.request.bucket.store().count_bytes(sent.len());
        }
        outcome
    }

    async fn keep_trying<S: Future<Output = Error>>(&mut self, stopped: impl Fn() -> S) -> Outcome {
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
        let found = self.request.bucket.find(&self.request.key).await?;
        let older = match &self.predecessor {
            Predecessor::Object(older) => Some(older),
            _ => None,
        };
        let Some(found) = found else {
            return Ok(older.map_or(Holder::Predecessor, |_| Holder::Nobody));
        };
        let is_older = Some(&found.entry) == older;
        let is_ours = match &found.mark {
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

    /// After [`Outcome::Published`] or [`Outcome::Unknown`]: whether the key is now, and will
    /// stay, as if this had never been run.
    pub async fn withdraw(&self) -> bool {
        let Request { bucket, key, .. } = &self.request;
        let is_gone = match self.predecessor {
            Predecessor::Object(_) => false,
            Predecessor::Impossible => bucket.remove(key, "").await.is_ok(),
            Predecessor::Nothing => match self.holder().await {
                // With another size, somebody has added to it and kept its metadata.
                Ok(Holder::Ours(entry)) if entry.size == self.size => {
                    bucket.remove(key, &entry.etag).await.is_ok()
                }
                Ok(Holder::Predecessor) => true,
                _ => false,
            },
        };
        let is_closed = self.upload.is_some() && self.is_published;
        is_gone && (is_closed || self.doubt < Doubt::MayYetAct)
    }
}
