//! Staging an object in parts, which no reader sees, as S3 and Google's store do it.

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use md5::{Digest, Md5};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Attempts, Doubt, Failure, Request, Service, creation, header};
use crate::Result;
use crate::store::{Attributes, Chunk, Predecessor, Publication, Upload};

/// An open multipart upload.
#[derive(Clone, Debug)]
pub struct Multipart<S> {
    bucket: S,
    key: String,
    mark: String,
    id: String,
    parts: Arc<Mutex<Vec<Receipt>>>,
}

/// The store's receipt for a part.
#[derive(Clone, Debug)]
struct Receipt {
    number: u32,
    etag: String,
    md5: [u8; 16],
    size: u64,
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

impl<S: Service> Multipart<S> {
    pub async fn create(store: &S, key: &str, attributes: &Attributes) -> Result<Self> {
        let (mut request, mark) = creation(store, Method::POST, key, attributes);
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
            let _ = Self::abort_unconfirmed(&bucket, &key, own).await;
        }
        Ok(Multipart {
            bucket,
            key,
            mark,
            id: created?.upload_id,
            parts: Arc::default(),
        })
    }

    fn request(&self, method: Method, action: &'static str) -> Request<S> {
        let mut request = Request::new(&self.bucket, method, action, &self.key);
        request.query.push(("uploadId", self.id.clone()));
        request
    }

    /// An upload whose creation got no reply is known only by having no part.
    async fn abort_unconfirmed(store: &S, key: &str, own_id: &str) -> Result<()> {
        let mut request = Request::new(store, Method::GET, "list the uploads of", key);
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
                bucket: store.clone(),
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
impl<S: Service> Upload for Multipart<S> {
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()> {
        let mut request = self.request(Method::PUT, "write");
        request.query.push(("partNumber", number.to_string()));
        request.set_body(&content);
        let (headers, _) = request.run().await?;
        let etag = header(&headers, "etag")
            .ok_or_else(|| request.report(Failure::Garbled("the reply gives no ETag")))?;
        self.bucket.route().account.count_bytes(request.body.len());
        self.parts.lock().push(Receipt {
            number,
            etag: etag.to_owned(),
            md5: content.md5,
            size: content.size(),
        });
        Ok(())
    }

    fn publication(&self, predecessor: Predecessor) -> Box<dyn Publication> {
        let mut parts = self.parts.lock().clone();
        parts.sort_by_key(|part| part.number);
        let listed = parts.iter().map(|Receipt { number, etag, .. }| {
            let etag = quick_xml::escape::partial_escape(etag);
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
        });
        let listed: String = listed.collect();
        let mut request = self.request(Method::POST, "publish");
        (request.headers).push(("content-type".into(), "application/xml".to_owned()));
        request.body =
            format!("<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>").into();
        let size = parts.iter().map(|part| part.size).sum();
        let attempts = Attempts::new(request, self.mark.clone(), size, predecessor);
        Box::new(attempts.completing(Arc::new(self.clone()), likely_etag(&parts)))
    }

    async fn abort(&self) -> Result<()> {
        let mut request = self.request(Method::DELETE, "abort the upload of");
        match request.fetch().await {
            Err(failure) if !failure.is_missing_key() => Err(request.report(failure)),
            _ => Ok(()),
        }
    }
}

/// What most stores give an object that was sent in parts.
fn likely_etag(parts: &[Receipt]) -> String {
    let all = Md5::digest(Vec::from_iter(parts.iter().flat_map(|part| part.md5)));
    format!("{:032x}-{}", u128::from_be_bytes(all.into()), parts.len())
}
