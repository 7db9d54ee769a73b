//! What a store says of one key.

use http::{HeaderMap, Method, StatusCode};

use super::failure::Failure;
use super::object::{content_length, etag, is_unzipped, last_modified};
use super::request::Request;
use super::{Bucket, Entry, Task, spawn};
use crate::Result;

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

/// An object as it is now.
#[derive(Clone, Debug)]
pub struct Found {
    pub entry: Entry,
    pub attributes: Attributes,
    pub(super) mark: Option<String>,
}

/// What an object has besides its bytes, such as its content type, for another to take over.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub(super) Vec<(String, String)>);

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

impl Bucket {
    /// `None` if there is no such key.
    pub fn head(&self, key: &str) -> Task<Result<Option<Entry>>> {
        let finding = self.find(key);
        spawn(async move { Ok(finding.await?.map(|found| found.entry)) })
    }

    /// Like [`Self::head`], with the object's attributes.
    pub fn find(&self, key: &str) -> Task<Result<Option<Found>>> {
        let mut request = Request::new(self, Method::HEAD, "read", key);
        spawn(async move {
            let headers = match stored_headers(&mut request).await {
                Ok(headers) => headers,
                Err(failure) if failure.is_missing_key() => return Ok(None),
                Err(failure) => return Err(request.report(failure)),
            };
            let size = content_length(&headers)
                .ok_or_else(|| request.report(Failure::Garbled("the reply gives no size")))?;
            Ok(Some(Found {
                entry: Entry {
                    key: request.key,
                    size,
                    etag: etag(&headers).unwrap_or_default().to_owned(),
                    last_modified: last_modified(&headers).unwrap_or_default(),
                },
                attributes: Attributes::of(&headers),
                mark: super::reply::header(&headers, MARK).map(str::to_owned),
            }))
        })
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
