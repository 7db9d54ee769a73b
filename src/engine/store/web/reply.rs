//! A store's reply, read with a watch for stalls.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use quick_xml::events::Event;

use tokio::time::timeout;

use super::Signature;
use super::client::Line;
use super::failure::{Failure, Refusal};

/// A page of 1,000 of the longest keys, percent-encoded, is under 4 MB.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;

/// A reply whose body is yet to be read.
pub struct Reply {
    pub response: reqwest::Response,
    pub stall_timeout: Duration,
    pub signature: Signature,
    /// Until the body has ended.
    pub line: Option<Line>,
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// The next piece of the body, as the connection delivers it.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        match timeout(self.stall_timeout, self.response.chunk()).await {
            Ok(Ok(None)) => {
                self.line.take().into_iter().for_each(Line::keep);
                Ok(None)
            }
            Ok(chunk) => Ok(chunk?),
            Err(_) => Err(Failure::Stalled(self.stall_timeout)),
        }
    }

    pub async fn body(&mut self) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > MAX_DOCUMENT_BYTES {
                return Err(Failure::Garbled("the reply is larger than 16 MB"));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// S3 reports some errors in the body of a reply whose status is 200.
    pub async fn document(mut self) -> Result<(HeaderMap, Vec<u8>), Failure> {
        let body = self.body().await?;
        if has_root(&body, "Error") {
            return Err(self.refusal(&body));
        }
        Ok((std::mem::take(self.response.headers_mut()), body))
    }

    pub fn refusal(&self, body: &[u8]) -> Failure {
        Failure::Refused(Refusal::new(
            self.status(),
            self.headers(),
            body,
            &self.signature,
        ))
    }
}

pub fn has_root(document: &[u8], name: &str) -> bool {
    let mut reader = quick_xml::Reader::from_reader(document);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) => {
                // rclone leaves the ending off one of them.
                let found = root.local_name().into_inner();
                return found == name.as_bytes()
                    || found == name.trim_end_matches("Result").as_bytes();
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
