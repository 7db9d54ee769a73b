//! The S3 operations that the server knows.

use http::HeaderMap;
use http_body_util::BodyExt;
use s3s::dto::{
    AbortMultipartUploadInput, AbortMultipartUploadOutput, CompleteMultipartUploadInput,
    CompleteMultipartUploadOutput, CreateMultipartUploadInput, CreateMultipartUploadOutput,
    DeleteObjectInput, DeleteObjectOutput, ETagCondition, GetObjectInput, GetObjectOutput,
    HeadObjectInput, HeadObjectOutput, ListMultipartUploadsInput, ListMultipartUploadsOutput,
    ListObjectsV2Input, ListObjectsV2Output, ListPartsInput, ListPartsOutput, MultipartUpload,
    Part, PutObjectInput, PutObjectOutput, StreamingBlob, UploadPartInput, UploadPartOutput,
};
use s3s::{Body, S3, S3Request, S3Response, S3Result, s3_error};

use super::memory::Object;
use super::{Fault, Shared, listing};

type Reply<T> = S3Result<S3Response<T>>;

pub(super) struct Operations(pub Shared);

/// The faults that the connection chose for a request.
struct Faults(Vec<Fault>);

impl Faults {
    fn split<T>(mut request: S3Request<T>) -> (T, Self) {
        (
            request.input,
            Self(request.extensions.remove().unwrap_or_default()),
        )
    }

    fn has(&self, is: impl Fn(&Fault) -> bool) -> bool {
        self.0.iter().any(is)
    }

    fn if_match<'a>(&self, condition: &'a Option<ETagCondition>) -> Option<&'a ETagCondition> {
        condition
            .as_ref()
            .filter(|_| !self.has(|fault| matches!(fault, Fault::IgnoreIfMatch)))
    }

    fn if_none_match<'a>(&self, condition: &'a Option<ETagCondition>) -> Option<&'a ETagCondition> {
        condition
            .as_ref()
            .filter(|_| !self.has(|fault| matches!(fault, Fault::IgnoreIfNoneMatch)))
    }
}

/// The headers of a request that stay with its object.
fn kept_headers<T>(request: &S3Request<T>) -> HeaderMap {
    let mut faults = request.extensions.get::<Vec<Fault>>().into_iter().flatten();
    let keeps = !faults.any(|fault| matches!(fault, Fault::DropMetadata));
    let is_kept = |name: &str| {
        name.starts_with("x-amz-meta-")
            || matches!(name, "cache-control" | "content-encoding" | "content-type")
    };
    (request
        .headers
        .iter()
        .filter(|(name, _)| keeps && is_kept(name.as_str())))
    .map(|(name, value)| (name.clone(), value.clone()))
    .collect()
}

async fn receive(body: Option<StreamingBlob>, md5: Option<&str>) -> S3Result<Object> {
    let body = body.map_or_else(Body::empty, Body::from).collect().await;
    let body = body.map_err(|error| s3_error!(BadDigest, "{error}"))?;
    let object = tokio::task::block_in_place(|| Object::new(body.to_bytes()));
    object.verify(md5).map(|()| object)
}

#[async_trait::async_trait]
impl S3 for Operations {
    async fn list_objects_v2(
        &self,
        request: S3Request<ListObjectsV2Input>,
    ) -> Reply<ListObjectsV2Output> {
        let (input, faults) = Faults::split(request);
        let mut state = self.0.lock();
        let seed = state.listing_seed;
        let bucket = state.memory.bucket(&input.bucket)?;
        let page = listing::page(bucket, input, seed, &faults.0);
        Ok(S3Response::new(page))
    }

    async fn head_object(&self, request: S3Request<HeadObjectInput>) -> Reply<HeadObjectOutput> {
        let (input, faults) = Faults::split(request);
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        let object = bucket.object(&input.key, faults.if_match(&input.if_match))?;
        let output = HeadObjectOutput {
            content_length: Some(object.content.len() as i64),
            e_tag: object.etag(),
            last_modified: Some(object.modified.into()),
            ..Default::default()
        };
        Ok(S3Response::with_headers(output, object.headers.clone()))
    }

    async fn get_object(&self, request: S3Request<GetObjectInput>) -> Reply<GetObjectOutput> {
        let (input, faults) = Faults::split(request);
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        let object = bucket.object(&input.key, faults.if_match(&input.if_match))?;
        if faults
            .if_none_match(&input.if_none_match)
            .is_some_and(|etag| object.matches(etag))
        {
            return Err(s3_error!(NotModified));
        }
        let size = object.content.len() as u64;
        let range = input
            .range
            .filter(|_| !faults.has(|fault| matches!(fault, Fault::IgnoreRange)));
        let range = range.map(|range| range.check(size)).transpose()?;
        let content_range = range
            .as_ref()
            .map(|part| format!("bytes {}-{}/{size}", part.start, part.end - 1));
        let range = range.unwrap_or(0..size);
        let content = object
            .content
            .slice(range.start as usize..range.end as usize);
        let output = GetObjectOutput {
            content_length: Some(content.len() as i64),
            content_range,
            body: Some(Body::from(content).into()),
            e_tag: object.etag(),
            last_modified: Some(object.modified.into()),
            ..Default::default()
        };
        Ok(S3Response::with_headers(output, object.headers.clone()))
    }

    async fn put_object(&self, request: S3Request<PutObjectInput>) -> Reply<PutObjectOutput> {
        let headers = kept_headers(&request);
        let (input, faults) = Faults::split(request);
        let mut object = receive(input.body, input.content_md5.as_deref()).await?;
        object.headers = headers;
        let e_tag = object.etag();
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        bucket.may_write(
            &input.key,
            faults.if_match(&input.if_match),
            faults.if_none_match(&input.if_none_match),
        )?;
        bucket.objects.insert(input.key, object);
        Ok(S3Response::new(PutObjectOutput {
            e_tag,
            ..Default::default()
        }))
    }

    async fn delete_object(
        &self,
        request: S3Request<DeleteObjectInput>,
    ) -> Reply<DeleteObjectOutput> {
        let (input, faults) = Faults::split(request);
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        bucket.may_write(&input.key, faults.if_match(&input.if_match), None)?;
        bucket.objects.remove(&input.key);
        Ok(S3Response::new(DeleteObjectOutput::default()))
    }

    async fn create_multipart_upload(
        &self,
        request: S3Request<CreateMultipartUploadInput>,
    ) -> Reply<CreateMultipartUploadOutput> {
        let (headers, input) = (kept_headers(&request), request.input);
        let id = self
            .0
            .lock()
            .memory
            .bucket(&input.bucket)?
            .start_upload(input.key.clone(), headers);
        Ok(S3Response::new(CreateMultipartUploadOutput {
            bucket: Some(input.bucket),
            key: Some(input.key),
            upload_id: Some(id),
            ..Default::default()
        }))
    }

    async fn upload_part(&self, request: S3Request<UploadPartInput>) -> Reply<UploadPartOutput> {
        let input = request.input;
        if !(1..=10_000).contains(&input.part_number) {
            return Err(s3_error!(
                InvalidArgument,
                "Part numbers run from 1 to 10000."
            ));
        }
        let part = receive(input.body, input.content_md5.as_deref()).await?;
        let e_tag = part.etag();
        let mut state = self.0.lock();
        let upload = state
            .memory
            .bucket(&input.bucket)?
            .upload(&input.key, &input.upload_id)?;
        upload.parts.insert(input.part_number, part);
        Ok(S3Response::new(UploadPartOutput {
            e_tag,
            ..Default::default()
        }))
    }

    async fn complete_multipart_upload(
        &self,
        request: S3Request<CompleteMultipartUploadInput>,
    ) -> Reply<CompleteMultipartUploadOutput> {
        let (input, faults) = Faults::split(request);
        let parts = input
            .multipart_upload
            .and_then(|upload| upload.parts)
            .unwrap_or_default();
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        // As on MinIO, a repeat fails by its condition before its upload is missed.
        bucket.may_write(
            &input.key,
            faults.if_match(&input.if_match),
            faults.if_none_match(&input.if_none_match),
        )?;
        let object = bucket
            .upload(&input.key, &input.upload_id)?
            .assemble(&parts)?;
        let e_tag = object.etag();
        bucket.uploads.remove(&input.upload_id);
        bucket.objects.insert(input.key.clone(), object);
        Ok(S3Response::new(CompleteMultipartUploadOutput {
            bucket: Some(input.bucket),
            key: Some(input.key),
            e_tag,
            ..Default::default()
        }))
    }

    async fn abort_multipart_upload(
        &self,
        request: S3Request<AbortMultipartUploadInput>,
    ) -> Reply<AbortMultipartUploadOutput> {
        let input = request.input;
        let mut state = self.0.lock();
        let bucket = state.memory.bucket(&input.bucket)?;
        bucket.upload(&input.key, &input.upload_id)?;
        bucket.uploads.remove(&input.upload_id);
        Ok(S3Response::new(AbortMultipartUploadOutput::default()))
    }

    async fn list_parts(&self, request: S3Request<ListPartsInput>) -> Reply<ListPartsOutput> {
        let input = request.input;
        let mut state = self.0.lock();
        let upload = state
            .memory
            .bucket(&input.bucket)?
            .upload(&input.key, &input.upload_id)?;
        let parts = upload.parts.keys().map(|&number| Part {
            part_number: Some(number),
            ..Default::default()
        });
        Ok(S3Response::new(ListPartsOutput {
            parts: Some(parts.collect()),
            ..Default::default()
        }))
    }

    async fn list_multipart_uploads(
        &self,
        request: S3Request<ListMultipartUploadsInput>,
    ) -> Reply<ListMultipartUploadsOutput> {
        let input = request.input;
        let prefix = input.prefix.unwrap_or_default();
        let mut state = self.0.lock();
        let uploads = (state.memory.bucket(&input.bucket)?.uploads.iter())
            .filter(|(_, upload)| upload.key.starts_with(&prefix))
            .map(|(id, upload)| MultipartUpload {
                key: Some(upload.key.clone()),
                upload_id: Some(id.clone()),
                ..Default::default()
            });
        Ok(S3Response::new(ListMultipartUploadsOutput {
            uploads: Some(uploads.collect()),
            is_truncated: Some(false),
            ..Default::default()
        }))
    }
}
