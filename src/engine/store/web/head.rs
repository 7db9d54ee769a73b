//! What a store says of one key.

use http::{HeaderMap, Method, StatusCode};

use super::Service;
use super::failure::Failure;
use super::read::{content_length, etag, is_unzipped, last_modified};

use super::request::Request;
use crate::Result;
use crate::store::{Attributes, Entry, Found, Kind};

pub async fn find(store: &impl Service, key: &str) -> Result<Option<Found>> {
    Ok(find_marked(store, key).await?.map(|(found, _)| found))
}

/// The object, and the mark that the write which made it has left.
pub async fn find_marked<S: Service>(
    store: &S,
    key: &str,
) -> Result<Option<(Found, Option<String>)>> {
    let mut request = Request::new(store, Method::HEAD, "read", key);
    let headers = match stored_headers(&mut request).await {
        Ok(headers) => headers,
        Err(failure) if failure.is_missing_key() => return Ok(None),
        Err(failure) => return Err(request.report(failure)),
    };
    let size = content_length(&headers)
        .ok_or_else(|| request.report(Failure::Garbled("the reply gives no size")))?;
    let kept = headers.iter().filter_map(|(name, value)| {
        let value = String::from_utf8_lossy(value.as_bytes());
        // Some stores record how the bytes were sent, as if it were how they are stored.
        let is_transport = name == "content-encoding" && value.contains("aws-chunked");
        let name = (S::DIALECT.kept_as)(name.as_str()).filter(|_| !is_transport)?;
        Some((name, value.into_owned()))
    });
    let (mut marks, attributes): (Vec<_>, _) = kept.partition(|(name, _)| name == S::DIALECT.mark);
    let found = Found {
        entry: Entry {
            key: request.key,
            size,
            etag: etag(&headers).unwrap_or_default().to_owned(),
            last_modified: last_modified(&headers).unwrap_or_default(),
            kind: Kind::Plain,
        },
        attributes: Attributes(attributes),
    };
    Ok(Some((found, marks.pop().map(|(_, mark)| mark))))
}

pub async fn stored_headers(request: &mut Request<impl Service>) -> Result<HeaderMap, Failure> {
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
async fn explain(head: &Request<impl Service>) -> Failure {
    let mut get = Request::new(&head.bucket, Method::GET, head.action, &head.key);
    get.headers.push(("range".into(), "bytes=0-0".to_owned()));
    match get.send().await {
        Err(failure) if !failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE) => failure,
        _ => Failure::Network("the store refused a request and gave no reason".to_owned()),
    }
}
