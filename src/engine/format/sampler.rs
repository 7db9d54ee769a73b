//! The objects that a table is worked out from, and the means to read them.

use std::sync::Arc;

use super::{ReadPlan, ReadRequest};
use crate::definition::TableDefinition;
use crate::store::read_ahead::ReadAhead;
use crate::store::source::{Access, Lease, Source};
use crate::store::{Account, Object};
use crate::value::charset::Charsets;
use crate::{Result, pool};

const AHEAD_BYTES: usize = 1 << 20;
const MAX_RECORD_BYTES: usize = 16 << 20;

/// Dropping it stops the threads that read for it.
pub struct Sampler {
    pub account: Account,
    /// Has the caller's options and no column. Its format is a guess, unless the caller named one.
    pub table: Arc<TableDefinition>,
    pub charsets: Arc<dyn Charsets>,
    /// A few, and at least one. None is empty.
    objects: Vec<Arc<Object>>,
    lease: Lease,
}

impl Sampler {
    pub fn new(
        account: &Account,
        table: &TableDefinition,
        objects: Vec<Arc<Object>>,
        charsets: Arc<dyn Charsets>,
    ) -> Self {
        Self {
            account: account.clone(),
            table: Arc::new(table.clone()),
            charsets,
            objects,
            lease: Lease::default(),
        }
    }

    /// What `read` makes of each object in turn, on a helper thread.
    pub async fn read_each<T: Send + 'static>(
        &self,
        access: Access,
        read: impl Fn(Source) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for object in &self.objects {
            let ahead = Arc::new(ReadAhead::new(AHEAD_BYTES));
            let source = Source::new(object.clone(), access, &ahead, &self.lease);
            let read = read.clone();
            let result = pool::run(move || read(source)).await;
            let context = || format!("object \"{}\"", object.url);
            results.push(result.map_err(|error| error.with_context(context()))?);
        }
        Ok(results)
    }

    /// For reading every column of `table`.
    pub fn plan(&self, table: TableDefinition) -> Result<Arc<ReadPlan>> {
        let plan = ReadPlan::new(ReadRequest::of_all(
            Arc::new(table),
            self.charsets.clone(),
            MAX_RECORD_BYTES,
        ))?;
        Ok(Arc::new(plan))
    }
}
