//! Deleting an object, and not one that has since taken its place.

use http::{Method, StatusCode};

use super::condition::Condition;
use super::request::Request;
use super::{Bucket, Task, spawn};
use crate::Result;

impl Bucket {
    /// Succeeds if the version with this ETag is no longer there. A store that cannot check the
    /// version, or an empty ETag, deletes whatever has the key.
    pub fn delete(&self, key: &str, etag: &str) -> Task<Result<()>> {
        let (bucket, key, etag) = (self.clone(), key.to_owned(), etag.to_owned());
        spawn(async move {
            bucket.check_replaceable(&key)?;
            bucket.remove(&key, &etag).await
        })
    }

    /// Like [`Self::delete`], for a statement's own object, which it may always take back.
    pub(super) async fn remove(&self, key: &str, etag: &str) -> Result<()> {
        let mut request = Request::new(self, Method::DELETE, "delete", key);
        request.require(Condition::version(etag));
        loop {
            let failure = match request.fetch().await {
                Err(failure) if !failure.is_missing_key() => failure,
                _ => return Ok(()),
            };
            let is_unmet = failure.has_status(StatusCode::PRECONDITION_FAILED);
            if is_unmet && request.unquote_etag() {
                continue;
            }
            if is_unmet && self.head(key).await?.is_none_or(|now| now.etag != etag) {
                return Ok(());
            }
            // On AWS the condition takes the right to read, which an export need not have.
            let is_denied = failure.has_status(StatusCode::FORBIDDEN);
            if !((is_unmet || is_denied) && request.drop_condition()) {
                return Err(request.report(failure));
            }
        }
    }
}
