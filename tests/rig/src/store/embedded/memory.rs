//! Buckets, objects and open uploads, with S3's rules for them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::HeaderMap;
use s3s::crypto::{Checksum, Md5};
use s3s::dto::{CompletedPart, ETag, ETagCondition};
use s3s::{S3Result, s3_error};

use crate::store::hex;

const SMALLEST_PART: usize = 5 << 20;

#[derive(Default)]
pub(super) struct Memory {
    buckets: BTreeMap<String, Bucket>,
}

impl Memory {
    pub fn create_bucket(&mut self, name: &str) {
        self.buckets.entry(name.to_owned()).or_default();
    }

    pub fn bucket(&mut self, name: &str) -> S3Result<&mut Bucket> {
        let missing = || s3_error!(NoSuchBucket, "The specified bucket does not exist");
        self.buckets.get_mut(name).ok_or_else(missing)
    }
}

#[derive(Default)]
pub(super) struct Bucket {
    pub public: bool,
    pub objects: BTreeMap<String, Object>,
    pub uploads: BTreeMap<String, Upload>,
    uploads_started: usize,
}

impl Bucket {
    pub fn object(&self, key: &str, if_match: Option<&ETagCondition>) -> S3Result<&Object> {
        let missing = || s3_error!(NoSuchKey, "The specified key does not exist.");
        let object = self.objects.get(key).ok_or_else(missing)?;
        match if_match {
            Some(condition) if !object.matches(condition) => Err(precondition_failed()),
            _ => Ok(object),
        }
    }

    /// Checks the conditions of a write.
    pub fn may_write(
        &self,
        key: &str,
        if_match: Option<&ETagCondition>,
        if_none_match: Option<&ETagCondition>,
    ) -> S3Result<()> {
        if if_match.is_some() {
            self.object(key, if_match)?;
        }
        match (self.objects.get(key), if_none_match) {
            (Some(object), Some(condition)) if object.matches(condition) => {
                Err(precondition_failed())
            }
            _ => Ok(()),
        }
    }

    pub fn start_upload(&mut self, key: String, headers: HeaderMap) -> String {
        self.uploads_started += 1;
        let id = format!("upload-{:06}", self.uploads_started);
        self.uploads.insert(
            id.clone(),
            Upload {
                key,
                headers,
                parts: BTreeMap::new(),
            },
        );
        id
    }

    pub fn upload(&mut self, key: &str, id: &str) -> S3Result<&mut Upload> {
        let upload = self.uploads.get_mut(id).filter(|upload| upload.key == key);
        upload.ok_or_else(|| s3_error!(NoSuchUpload, "The specified upload does not exist."))
    }
}

fn precondition_failed() -> s3s::S3Error {
    s3_error!(
        PreconditionFailed,
        "At least one of the preconditions did not hold"
    )
}

#[derive(Clone)]
pub(super) struct Object {
    pub content: Bytes,
    md5: [u8; 16],
    etag: String,
    pub modified: SystemTime,
    /// Its content type, metadata and the like.
    pub headers: HeaderMap,
}

impl Object {
    pub fn new(content: Bytes) -> Self {
        let md5 = Md5::checksum(&content);
        Self::tagged(content, md5, "")
    }

    /// `expected` is a `Content-MD5`.
    pub fn verify(&self, expected: Option<&str>) -> S3Result<()> {
        const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        let digit = |at| DIGITS[(u128::from_be_bytes(self.md5) << (6 * at) >> 122) as usize];
        let base64 = (0..22).map(digit).chain(*b"==");
        match expected.is_none_or(|expected| expected.bytes().eq(base64)) {
            true => Ok(()),
            false => Err(s3_error!(BadDigest, "The Content-MD5 does not match.")),
        }
    }

    fn tagged(content: Bytes, md5: [u8; 16], suffix: &str) -> Self {
        // Headers carry whole seconds, and a listing must agree with them.
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self {
            content,
            md5,
            etag: hex(&md5) + suffix,
            headers: HeaderMap::new(),
            modified: UNIX_EPOCH + Duration::from_secs(seconds),
        }
    }

    pub fn etag(&self) -> Option<ETag> {
        Some(ETag::Strong(self.etag.clone()))
    }

    pub fn matches(&self, condition: &ETagCondition) -> bool {
        match condition {
            ETagCondition::Any => true,
            ETagCondition::ETag(etag) => etag.value() == self.etag,
        }
    }
}

pub(super) struct Upload {
    pub key: String,
    headers: HeaderMap,
    pub parts: BTreeMap<i32, Object>,
}

impl Upload {
    pub fn assemble(&self, listed: &[CompletedPart]) -> S3Result<Object> {
        if listed.is_empty() {
            return Err(s3_error!(
                MalformedXML,
                "An upload needs at least one part."
            ));
        }
        if !listed.is_sorted_by(|a, b| a.part_number < b.part_number) {
            return Err(s3_error!(
                InvalidPartOrder,
                "The parts are not in ascending order."
            ));
        }
        let (mut content, mut md5s) = (Vec::new(), Vec::new());
        for (index, entry) in listed.iter().enumerate() {
            let part = (entry.part_number.and_then(|number| self.parts.get(&number)))
                .filter(|part| {
                    entry
                        .e_tag
                        .as_ref()
                        .is_some_and(|etag| etag.value() == part.etag)
                })
                .ok_or_else(|| s3_error!(InvalidPart, "A listed part was not uploaded."))?;
            if index + 1 < listed.len() && part.content.len() < SMALLEST_PART {
                return Err(s3_error!(
                    EntityTooSmall,
                    "A part before the last is under 5 MiB."
                ));
            }
            content.extend_from_slice(&part.content);
            md5s.extend(part.md5);
        }
        let suffix = format!("-{}", listed.len());
        Ok(Object {
            headers: self.headers.clone(),
            ..Object::tagged(content.into(), Md5::checksum(&md5s), &suffix)
        })
    }
}
