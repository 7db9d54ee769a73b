//! What a store says of one key.

use http::{HeaderMap, Method, StatusCode};

use super::S3;
use super::failure::Failure;
use super::read::{content_length, etag, is_unzipped, last_modified};
use super::reply::header;
use super::request::Request;
use crate::Result;
use crate::store::{Attributes, Entry, Found};

/// Users' own metadata.
const METADATA: &str = "x-amz-meta-";
/// Tells an object from any other of its key, even one with the same bytes.
pub(super) const MARK: &str = "x-amz-meta-bucket-fdw-write";
pub(super) const ENCRYPTION: &str = "x-amz-server-side-encryption";
pub(super) const ENCRYPTION_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";
const KEPT_HEADERS: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-amz-storage-class",
    ENCRYPTION,
    ENCRYPTION_KEY,
];

impl Attributes {
    fn of(headers: &HeaderMap) -> Self {
        let kept = headers.iter().filter_map(|(name, value)| {
            let (name, value) = (name.as_str(), String::from_utf8_lossy(value.as_bytes()));
            let is_kept =
                KEPT_HEADERS.contains(&name) || (name.starts_with(METADATA) && name != MARK);
            // Some stores record how the bytes were sent, as if it were how they are stored.
            let is_transport = name == "content-encoding" && value.contains("aws-chunked");
            (is_kept && !is_transport).then(|| (name.to_owned(), value.into_owned()))
        });
        Self(kept.collect())
    }
}

impl S3 {
    /// The object, and the mark that the write which made it has left.
    pub(super) async fn find_marked(&self, key: &str) -> Result<Option<(Found, Option<String>)>> {
        let mut request = Request::new(self, Method::HEAD, "read", key);
        let headers = match stored_headers(&mut request).await {
            Ok(headers) => headers,
            Err(failure) if failure.is_missing_key() => return Ok(None),
            Err(failure) => return Err(request.report(failure)),
        };
        let size = content_length(&headers)
            .ok_or_else(|| request.report(Failure::Garbled("the reply gives no size")))?;
        let found = Found {
            entry: Entry {
                key: request.key,
                size,
                etag: etag(&headers).unwrap_or_default().to_owned(),
                last_modified: last_modified(&headers).unwrap_or_default(),
            },
            attributes: Attributes::of(&headers),
        };
        Ok(Some((found, header(&headers, MARK).map(str::to_owned))))
    }
}

async fn stored_headers(request: &mut Request) -> Result<HeaderMap, Failure> {
    loop {
        let failure = match request.fetch_once().await {
            Ok((headers, _)) => {
                let may_be_unzipped = is_unzipped(&headers) || content_length(&headers).is_none();
                if !may_be_unzipped || request.accept_encoding == "gzip" {
                    return Ok(headers);
                }
                request.accept_encoding = "gzip";
                continue;
            }
            Err(failure) if failure.has_status(StatusCode::BAD_REQUEST) => explain(request).await,
            Err(failure) => failure,
        };
        request.recover(failure).await?;
    }
}

/// The reply to a `HEAD` has no body, so only a `GET` tells throttling from, say, expired keys.
async fn explain(head: &Request) -> Failure {
    let mut get = Request::new(&head.bucket, Method::GET, head.action, &head.key);
    get.headers.push(("range".into(), "bytes=0-0".to_owned()));
    match get.send().await {
        Err(failure) if !failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE) => failure,
        _ => Failure::Network("the store refused a request and gave no reason".to_owned()),
    }
}
