//! The keys that a transaction writes.

use std::collections::HashMap;
use std::sync::Arc;

use super::modes::written_twice;
use super::outbox::Outbox;
use crate::Result;
use crate::store::Bucket;

/// Each key with the buckets in which it is written.
pub struct Names(HashMap<String, Vec<Bucket>>);

impl Names {
    /// Refuses a key that is written twice.
    pub fn of(outboxes: &[Arc<Outbox>]) -> Result<Self> {
        let mut names = HashMap::<_, Vec<_>>::new();
        let named = (outboxes.iter()).filter(|outbox| !outbox.destination.options.is_piped);
        for object in named.flat_map(|outbox| outbox.objects()) {
            let (bucket, buckets) = (
                &object.destination.bucket,
                names.entry(object.key()).or_default(),
            );
            if buckets.contains(bucket) {
                return Err(written_twice(&object.url()));
            }
            buckets.push(bucket.clone());
        }
        Ok(Self(names))
    }

    /// Two servers may reach one store under different host names.
    pub fn may_contain(&self, bucket: &Bucket, key: &str) -> bool {
        let mut buckets = self.0.get(key).into_iter().flatten();
        buckets.any(|one| one.name() == bucket.name())
    }
}
