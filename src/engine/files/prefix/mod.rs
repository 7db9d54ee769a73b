//! The objects whose keys match a table's locations: prefixes, globs, filters and Hive's folders.

mod findings;
mod folders;
mod glob;
mod listing;
pub mod members;
mod one_bucket;
mod selection;
mod table_logs;

use std::collections::HashSet;
use std::future::poll_fn;
use std::rc::Rc;

use async_trait::async_trait;
pub use selection::{Selector, is_hidden, is_in_shard};
pub use table_logs::is_iceberg_metadata;

use self::listing::Listing;
use super::{FileSet, FolderJudge, Narrowing};
use crate::definition::TableDefinition;
use crate::store::{Account, Bucket, KEYS_PER_PAGE, Object};
use crate::{Notice, Result};

pub struct Prefixes {
    listing: Listing,
    /// Until folders have been skipped, or if they cannot be.
    skipping: Option<Skipping>,
}

/// A listing that goes beyond its first page is worth the requests that narrow it.
struct Skipping {
    judge: Rc<dyn FolderJudge>,
    bucket: Bucket,
    root: String,
    given: HashSet<String>,
}

impl Prefixes {
    pub fn new(account: &Account, table: &TableDefinition, narrowing: Narrowing) -> Result<Self> {
        let listing = Listing::new(account, table, &narrowing.key_prefix)?;
        let skipping = match (&table.locations[..], narrowing.folders) {
            ([location], Some(judge)) => Some(Skipping {
                judge,
                bucket: account.bucket(&location.bucket)?,
                root: std::cmp::max_by_key(
                    location.prefix.clone(),
                    narrowing.key_prefix,
                    String::len,
                ),
                given: HashSet::new(),
            }),
            _ => None,
        };
        Ok(Self { listing, skipping })
    }
}

#[async_trait(?Send)]
impl FileSet for Prefixes {
    async fn next(&mut self) -> Result<Option<Object>> {
        if let Some(skipping) = self
            .skipping
            .take_if(|skipping| skipping.given.len() == KEYS_PER_PAGE)
            && let Some(prefixes) =
                folders::wanted_prefixes(&skipping.bucket, &skipping.root, &*skipping.judge).await?
        {
            self.listing.continue_within(skipping.given, prefixes);
        }
        let next = poll_fn(|cx| self.listing.poll_next(cx)).await?;
        if let Some((skipping, object)) = self.skipping.as_mut().zip(next.as_ref()) {
            skipping.given.insert(object.key.clone());
        }
        Ok(next)
    }

    fn notices(&self) -> Vec<Notice> {
        self.listing.warnings()
    }
}
