//! Staging an object in parts, which no reader sees.

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use parking_lot::Mutex;
use serde::Deserialize;

use super::S3;
use super::failure::{Doubt, Failure};
use super::head::{ENCRYPTION, ENCRYPTION_KEY, MARK};
use super::reply::header;
use super::request::Request;
use crate::Result;
use crate::definition::ServerSideEncryption;
use crate::store::{Attributes, Chunk, Predecessor, Publication, Upload};

/// An open multipart upload.
#[derive(Clone, Debug)]
pub(super) struct Multipart {
    pub(super) bucket: S3,
    pub(super) key: String,
    pub(super) mark: String,
    id: String,
    pub(super) parts: Arc<Mutex<Vec<Receipt>>>,
}

/// The store's receipt for a part.
#[derive(Clone, Debug)]
pub(super) struct Receipt {
    pub(super) number: u32,
    pub(super) etag: String,
    pub(super) md5: [u8; 16],
    pub(super) size: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct OpenUpload {
    #[serde(default)]
    key: String,
    upload_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListMultipartUploadsResult {
    #[serde(default)]
    upload: Vec<OpenUpload>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListPartsResult {
    #[serde(default)]
    part: Vec<serde::de::IgnoredAny>,
}

impl S3 {
    pub(super) async fn create_upload(
        &self,
        key: &str,
        attributes: &Attributes,
    ) -> Result<Multipart> {
        let (mut request, mark) = self.creation(Method::POST, key, attributes);
        request.query.push(("uploads", String::new()));
        let mut doubt = Doubt::None;
        let created = loop {
            let failure = match request.fetch_once().await {
                Ok((_, body)) => {
                    break request.parse::<OpenUpload>("InitiateMultipartUploadResult", &body);
                }
                Err(failure) => failure,
            };
            doubt = doubt.max(failure.doubt());
            if let Err(failure) = request.recover(failure).await {
                break Err(request.report(failure));
            }
        };
        let Request { bucket, key, .. } = request;
        if doubt > Doubt::None {
            let own = created.as_ref().map_or("", |upload| &upload.upload_id);
            // They hold no bytes, so they are not worth an error if the keys may not list them.
            let _ = bucket.abort_unconfirmed_uploads(&key, own).await;
        }
        Ok(Multipart {
            bucket,
            key,
            mark,
            id: created?.upload_id,
            parts: Arc::default(),
        })
    }

    /// The request that starts an object, and the mark by which that will be known.
    pub(super) fn creation(
        &self,
        method: Method,
        key: &str,
        attributes: &Attributes,
    ) -> (Request, String) {
        let mut request = Request::new(self, method, "write", key);
        let headers = &mut request.headers;
        headers.extend((attributes.0.iter().cloned()).map(|(name, value)| (name.into(), value)));
        if let Some(encryption) = &self.server().server_side_encryption {
            let (method, key_id) = match encryption {
                ServerSideEncryption::Aes256 => ("AES256", None),
                ServerSideEncryption::Kms { key_id } => ("aws:kms", key_id.clone()),
            };
            headers.retain(|(name, _)| !name.starts_with(ENCRYPTION));
            headers.push((ENCRYPTION.into(), method.to_owned()));
            headers.extend(key_id.map(|id| (ENCRYPTION_KEY.into(), id)));
        }
        let mark = format!("{:032x}", rand::random::<u128>());
        headers.push((MARK.into(), mark.clone()));
        (request, mark)
    }

    /// An upload whose creation got no reply is known only by having no part.
    async fn abort_unconfirmed_uploads(&self, key: &str, own_id: &str) -> Result<()> {
        let mut request = Request::new(self, Method::GET, "list the uploads of", key);
        request.is_listing = true;
        request.query = vec![("prefix", key.to_owned()), ("uploads", String::new())];
        let (_, body) = request.run().await?;
        let open: ListMultipartUploadsResult =
            request.parse("ListMultipartUploadsResult", &body)?;
        for other in open.upload {
            if other.key != key || other.upload_id == own_id {
                continue;
            }
            let other = Multipart {
                bucket: self.clone(),
                key: other.key,
                mark: String::new(),
                id: other.upload_id,
                parts: Arc::default(),
            };
            let mut request = other.request(Method::GET, "list the parts of");
            let (_, body) = request.run().await?;
            let parts: ListPartsResult = request.parse("ListPartsResult", &body)?;
            if parts.part.is_empty() {
                other.abort().await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Upload for Multipart {
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()> {
        let mut request = self.request(Method::PUT, "write");
        request.query.push(("partNumber", number.to_string()));
        request.set_body(&content);
        let (headers, _) = request.run().await?;
        let etag = header(&headers, "etag")
            .ok_or_else(|| request.report(Failure::Garbled("the reply gives no ETag")))?;
        self.bucket.account().count_bytes(request.body.len());
        self.parts.lock().push(Receipt {
            number,
            etag: etag.to_owned(),
            md5: content.md5,
            size: content.size(),
        });
        Ok(())
    }

    fn publication(&self, predecessor: Predecessor) -> Box<dyn Publication> {
        Box::new(self.completion(predecessor))
    }

    async fn abort(&self) -> Result<()> {
        let mut request = self.request(Method::DELETE, "abort the upload of");
        match request.fetch().await {
            Err(failure) if !failure.is_missing_key() => Err(request.report(failure)),
            _ => Ok(()),
        }
    }
}

impl Multipart {
    pub(super) fn request(&self, method: Method, action: &'static str) -> Request {
        let mut request = Request::new(&self.bucket, method, action, &self.key);
        request.query.push(("uploadId", self.id.clone()));
        request
    }
}
