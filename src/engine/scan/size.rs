//! How many rows some objects have, roughly: from their sizes and, where that tells, one's footer.

use std::future::poll_fn;

use super::{Event, Scan};
use crate::format::{ReadRequest, archive, estimate, read};
use crate::store::Object;
use crate::store::source::Access;
use crate::{Error, Result};

pub async fn rows_in(objects: Vec<Object>, mut request: ReadRequest) -> Result<f64> {
    if objects.iter().any(|object| object.known_size().is_none()) {
        return Err(Error::unsupported("a stream does not tell its size"));
    }
    request.needed.fill(false);
    let mut scan = Scan::new(request)?;
    // A member's footer is not to be had without all of it.
    let is_packed = |object: &Object| archive::may_have_members(&scan.plan().table, &object.key);
    if read::access(scan.plan()) != Access::Tail || objects.iter().any(is_packed) {
        return Ok(estimate::rows_by_size(&scan.plan().table, &objects));
    }
    let bytes: u64 = objects.iter().map(|object| object.size).sum();
    let largest = objects.into_iter().max_by_key(|object| object.size);
    let Some(largest) = largest.filter(|_| bytes > 0) else {
        return Ok(0.0);
    };
    let (copies, mut rows) = (bytes as f64 / largest.size as f64, 0);
    // With no column needed, only the footer is fetched.
    scan.push(largest);
    while let Some(event) = poll_fn(|cx| scan.poll_next(cx)).await {
        if let Event::Batch(batch) = event? {
            rows += batch.rows.len();
        }
    }
    Ok(copies * rows as f64)
}
