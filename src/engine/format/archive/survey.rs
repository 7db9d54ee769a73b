//! A look at the first members of an archive, for `describe()`.

use std::sync::Arc;

use bytes::Bytes;

use super::{Found, Members};
use crate::Result;
use crate::store::Object;
use crate::store::source::{Access, Source};

const MAX_SURVEYED: usize = 1000;
const MAX_SAMPLED: usize = 4;
/// A tar's later members lie behind all of the earlier ones.
const MAX_PASSED_BYTES: u64 = 64 << 20;

impl Members {
    /// Those that are not empty, each with its first bytes.
    pub fn survey(&mut self, head_bytes: usize) -> Result<Vec<(Arc<Object>, Bytes)>> {
        let head = |mut source: Source| {
            source.gather(head_bytes)?;
            let head = source.peek()?;
            Ok(Bytes::copy_from_slice(&head[..head.len().min(head_bytes)]))
        };
        self.read_first(MAX_SURVEYED, Access::Sequential, head)
    }

    /// What `read` makes of a few that are not empty.
    pub fn sample<T>(
        &mut self,
        access: Access,
        read: impl Fn(Source) -> Result<T>,
    ) -> Result<Vec<T>> {
        let results = self.read_first(MAX_SAMPLED, access, read)?;
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    fn read_first<T>(
        &mut self,
        most: usize,
        access: Access,
        read: impl Fn(Source) -> Result<T>,
    ) -> Result<Vec<(Arc<Object>, T)>> {
        let mut results = Vec::new();
        while results.len() < most
            && (results.is_empty() || self.passed_bytes < MAX_PASSED_BYTES)
            && let Some(found) = self.next(access)?
        {
            if let Found::Member(member, source) = found
                && !source.object().is_empty()
            {
                let result = read(*source).map_err(|error| super::within(error, &member))?;
                results.push((member, result));
            }
        }
        Ok(results)
    }
}
