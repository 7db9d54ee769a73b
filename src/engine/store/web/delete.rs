//! Deleting an object, and not one that has since taken its place.

use http::{Method, StatusCode};

use super::Service;
use super::condition::Condition;
use super::request::Request;
use crate::Result;

pub async fn remove(store: &impl Service, key: &str, etag: &str) -> Result<()> {
    let mut request = Request::new(store, Method::DELETE, "delete", key);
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
        if is_unmet && (store.find(key).await?).is_none_or(|now| now.entry.etag != etag) {
            return Ok(());
        }
        // On AWS the condition takes the right to read, which an export need not have.
        let is_denied = failure.has_status(StatusCode::FORBIDDEN);
        if !((is_unmet || is_denied) && request.drop_condition()) {
            return Err(request.report(failure));
        }
    }
}
