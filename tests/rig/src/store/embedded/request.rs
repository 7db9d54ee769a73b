//! A request as the log keeps it and as rules see it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Op;
use crate::store::{decode, decode_form};

#[derive(Clone, Debug)]
pub struct Request {
    pub op: Op,
    pub method: String,
    /// The path and query as sent, still encoded.
    pub target: String,
    pub bucket: String,
    /// Decoded; empty for a request about the bucket.
    pub key: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Counts the server's connections from 1.
    pub connection: usize,
}

impl Request {
    pub(super) fn new<B>(request: &http::Request<B>, connection: usize) -> Self {
        let headers: BTreeMap<_, _> = (request.headers().iter())
            .map(|(name, value)| {
                (
                    name.to_string(),
                    String::from_utf8_lossy(value.as_bytes()).into_owned(),
                )
            })
            .collect();
        let query: BTreeMap<_, _> = (request
            .uri()
            .query()
            .unwrap_or_default()
            .split_terminator('&'))
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(name, value)| (decode_form(name), decode_form(value)))
        .collect();
        let path = decode(request.uri().path());
        let path = path.strip_prefix('/').unwrap_or(&path);
        let (bucket, key) = match headers.get("host").and_then(|host| bucket_in_host(host)) {
            Some(bucket) => (bucket, path),
            None => path.split_once('/').unwrap_or((path, "")),
        };
        let in_upload = query.contains_key("uploadId");
        let op = match request.method().as_str() {
            "GET" if key.is_empty() && query.get("max-keys").is_some_and(|most| most == "20") => {
                Op::Probe
            }
            "GET" if key.is_empty() && query.contains_key("list-type") => Op::List,
            "GET" if !key.is_empty() && !in_upload => Op::Get,
            "HEAD" => Op::Head,
            "PUT" if in_upload => Op::UploadPart,
            "PUT" => Op::Put,
            "POST" if in_upload => Op::CompleteUpload,
            "POST" if query.contains_key("uploads") => Op::CreateUpload,
            "POST" if query.contains_key("delete") => Op::Delete,
            "DELETE" if in_upload => Op::AbortUpload,
            "DELETE" => Op::Delete,
            _ => Op::Other,
        };
        let (bucket, key) = (bucket.to_owned(), key.to_owned());
        let (method, target) = (request.method().to_string(), request.uri().to_string());
        Self {
            op,
            method,
            target,
            bucket,
            key,
            query,
            headers,
            connection,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The bytes asked for by a `Range` header that gives both ends.
    pub fn range(&self) -> Option<Range<u64>> {
        let (first, last) = self
            .header("range")?
            .strip_prefix("bytes=")?
            .split_once('-')?;
        Some(first.parse().ok()?..last.parse::<u64>().ok()? + 1)
    }

    /// The key that signed the request.
    pub fn access_key(&self) -> Option<&str> {
        self.credential_part(0)
    }

    /// The region that the request was signed for.
    pub fn region(&self) -> Option<&str> {
        self.credential_part(2)
    }

    fn credential_part(&self, index: usize) -> Option<&str> {
        self.header("authorization")?
            .split_once("Credential=")?
            .1
            .split('/')
            .nth(index)
    }
}

/// Virtual-hosted requests go to `BUCKET.localhost`.
pub(super) fn bucket_in_host(host: &str) -> Option<&str> {
    host.split(':').next()?.strip_suffix(".localhost")
}
