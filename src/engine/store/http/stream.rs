//! Reading a URL by one request, from its start to its end.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::{Method, StatusCode};

use super::{Http, check_status, entry, get};
use crate::Result;
use crate::store::Entry;
use crate::store::web::{Failure, Reply, Request};

/// A reply that breaks off is an error: another might not go on with the same bytes.
pub fn chunks(store: &Http, listed: &Entry) -> BoxStream<'static, Result<Bytes>> {
    let (mut request, listed) = (
        Request::new(store, Method::GET, "read", &listed.key),
        listed.clone(),
    );
    request.is_lasting = true;
    let opened = async move {
        let reply = open(&mut request, &listed)
            .await
            .map_err(|failure| request.report(failure))?;
        let step = |(request, mut reply): (Request<Http>, Reply)| async move {
            let chunk = reply
                .chunk()
                .await
                .map_err(|failure| request.report(failure))?;
            Result::<_>::Ok(chunk.map(|chunk| (chunk, (request, reply))))
        };
        Result::<_>::Ok(stream::try_unfold((request, reply), step))
    };
    stream::once(opened).try_flatten().boxed()
}

async fn open(request: &mut Request<Http>, listed: &Entry) -> Result<Reply, Failure> {
    let reply = match get(request).await {
        Err(failure) if failure.is_missing_key() => return Err(Failure::Changed),
        reply => reply?,
    };
    check_status(&reply)?;
    if reply.status() == StatusCode::PARTIAL_CONTENT {
        return Err(Failure::Garbled(
            "the reply holds only a part of what was asked for",
        ));
    }
    let now = entry(&listed.key, reply.status(), reply.headers());
    let is_same = match listed.etag.is_empty() {
        true => (now.size, now.last_modified) == (listed.size, listed.last_modified),
        false => now.etag == listed.etag,
    };
    match is_same || !listed.has_version() {
        true => Ok(reply),
        false => Err(Failure::Changed),
    }
}
