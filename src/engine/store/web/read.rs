//! Reads that give the bytes of one version of an object, or fail.

use std::ops::{Deref, Range};

use chrono::DateTime;
use http::{HeaderMap, Method, StatusCode};

use super::Service;
use super::condition::Condition;
use super::failure::Failure;
use super::reply::{Reply, header};
use super::request::Request;
use crate::Result;
use crate::store::{Entry, Sink};

/// Gives `sink` each byte of the range once, in order, resuming where a reply is cut.
pub async fn read(
    store: &impl Service,
    entry: &Entry,
    range: Range<u64>,
    sink: &mut Sink<'_>,
) -> Result<()> {
    Version(entry).read(store, range, sink).await
}

struct Version<'a>(&'a Entry);

impl Deref for Version<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        self.0
    }
}

impl Version<'_> {
    async fn read(
        &self,
        store: &impl Service,
        mut missing: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let mut request = Request::new(store, Method::GET, "read", &self.key);
        request.require(Condition::version(&self.etag));
        while !missing.is_empty() {
            let wanted = missing.clone();
            let mut accept = |bytes: &[u8]| {
                missing.start += bytes.len() as u64;

                sink(bytes);
            };
            let outcome = self
                .receive(&mut request, wanted.clone(), &mut accept)
                .await;
            let has_advanced = missing.start > wanted.start;
            if has_advanced {
                request.note_progress();
            }
            let failure = match outcome {
                Ok(()) if has_advanced => continue,
                Ok(()) => Failure::Network("the reply ended early".to_owned()),
                Err(failure)
                    if failure.has_status(StatusCode::PRECONDITION_FAILED)
                        && request.unquote_etag() =>
                {
                    continue;
                }
                Err(failure) if means_changed(&failure) => Failure::Changed,
                Err(failure) => failure,
            };
            if let Err(failure) = request.recover(failure).await {
                return Err(request.report(failure));
            }
        }
        Ok(())
    }

    /// One attempt, which passes on as much of `wanted` as arrives.
    async fn receive(
        &self,
        request: &mut Request<impl Service>,
        wanted: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        let range = format!("bytes={}-{}", wanted.start, wanted.end - 1);
        request.headers = vec![("range".into(), range)];
        let mut reply = self.ask_for_stored_bytes(request).await?;
        let (sent, size) = match reply.status() {
            StatusCode::PARTIAL_CONTENT | StatusCode::OK
                if reply.headers().contains_key("content-range") =>
            {
                content_range(reply.headers()).ok_or(WRONG_RANGE)?
            }
            // The store has ignored the range, and sends the whole object.
            StatusCode::OK => (0..self.size, content_length(reply.headers())),
            _ => return Err(WRONG_RANGE),
        };
        if !self.is_version(reply.headers()) || size.is_some_and(|size| size != self.size) {
            return Err(Failure::Changed);
        }
        if !sent.contains(&wanted.start) {
            return Err(WRONG_RANGE);
        }
        let mut position = sent.start;
        while let Some(chunk) = reply.chunk().await? {
            let end = position + chunk.len() as u64;
            if end > sent.end {
                return Err(WRONG_RANGE);
            }
            let offset = |at: u64| (at.clamp(position, end) - position) as usize;
            sink(&chunk[offset(wanted.start)..offset(wanted.end)]);
            position = end;
            // Reading a reply to its end keeps the connection, which is not worth unwanted bytes.
            if position >= wanted.end && sent.end > wanted.end {
                break;
            }
        }
        Ok(())
    }

    /// Some stores decompress what was stored with `Content-Encoding: gzip`, unless that is accepted.
    /// It is not accepted from the start, as a proxy would then compress other objects.
    async fn ask_for_stored_bytes(
        &self,
        request: &mut Request<impl Service>,
    ) -> Result<Reply, Failure> {
        request.accept_encoding = "identity";
        let reply = request.send().await?;
        let is_marked = is_unzipped(reply.headers());
        if !is_marked && self.may_have_size(reply.headers()) {
            return Ok(reply);
        }
        drop(reply);
        request.accept_encoding = "gzip";
        let reply = request.send().await?;
        if is_marked || self.may_have_size(reply.headers()) {
            return Ok(reply);
        }
        drop(reply);
        request.accept_encoding = "identity";
        request.send().await
    }

    /// False for a whole object of another size or of none, and for a range of one of another.
    fn may_have_size(&self, headers: &HeaderMap) -> bool {
        match content_range(headers) {
            Some((_, size)) => size.is_none_or(|size| size == self.size),
            None => content_length(headers) == Some(self.size),
        }
    }

    /// Some stores ignore `If-Match`, and a few give no ETag.
    fn is_version(&self, headers: &HeaderMap) -> bool {
        match (etag(headers), last_modified(headers)) {
            (Some(etag), _) if !self.etag.is_empty() => etag.eq_ignore_ascii_case(&self.etag),
            // A header's time is cut to whole seconds.
            (_, Some(time)) if self.last_modified != 0 => {
                time.abs_diff(self.last_modified) < 1_000_000
            }
            _ => true,
        }
    }
}

const WRONG_RANGE: Failure =
    Failure::Garbled("the reply does not hold the bytes that were asked for");

/// Google's store says when it has decompressed an object.
pub fn is_unzipped(headers: &HeaderMap) -> bool {
    header(headers, "x-goog-stored-content-encoding") == Some("gzip")
        && !headers.contains_key("content-encoding")
}

fn means_changed(failure: &Failure) -> bool {
    failure.is_missing_key()
        || failure.has_status(StatusCode::PRECONDITION_FAILED)
        || failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE)
}

/// `bytes FIRST-LAST/SIZE`, where the size may be `*`.
pub fn content_range(headers: &HeaderMap) -> Option<(Range<u64>, Option<u64>)> {
    let (range, size) = header(headers, "content-range")?
        .strip_prefix("bytes ")?
        .split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let end = last.parse::<u64>().ok()?.checked_add(1)?;
    Some((first.parse().ok()?..end, size.parse().ok()))
}

pub fn content_length(headers: &HeaderMap) -> Option<u64> {
    header(headers, "content-length")?.parse().ok()
}

pub fn last_modified(headers: &HeaderMap) -> Option<i64> {
    let time = DateTime::parse_from_rfc2822(header(headers, "last-modified")?);
    Some(time.ok()?.timestamp_micros())
}

pub fn etag(headers: &HeaderMap) -> Option<&str> {
    header(headers, "etag")
        .map(bare_etag)
        .filter(|etag| !etag.is_empty())
}

pub fn bare_etag(etag: &str) -> &str {
    etag.trim().trim_start_matches("W/").trim_matches('"')
}
