//! The files that pass by on gpfdist or a command's output, one location after the other.

use std::collections::VecDeque;

use async_trait::async_trait;

use super::FileSet;
use crate::Result;
use crate::definition::TableDefinition;
use crate::store::{Account, Bucket, Object};

/// It has its next object only once the one before has been read.
pub struct Piped {
    /// Each location's index, bucket and key.
    locations: VecDeque<(usize, Bucket, String)>,
    /// How many files the first of them has had.
    files: usize,
}

impl Piped {
    pub fn new(account: &Account, table: &TableDefinition) -> Result<Self> {
        let mut locations = VecDeque::new();
        for (index, location) in table.locations.iter().enumerate() {
            let bucket = account.bucket(&location.bucket)?;
            bucket.check_allowed(&location.prefix)?;
            locations.push_back((index, bucket, location.prefix.clone()));
        }
        Ok(Self {
            locations,
            files: 0,
        })
    }
}

#[async_trait(?Send)]
impl FileSet for Piped {
    async fn next(&mut self) -> Result<Option<Object>> {
        while let Some((location, bucket, key)) = self.locations.front() {
            if let Some(object) = bucket.piped(key, self.files).await? {
                self.files += 1;
                let location = *location;
                return Ok(Some(Object { location, ..object }));
            }
            self.locations.pop_front();
            self.files = 0;
        }
        Ok(None)
    }
}
