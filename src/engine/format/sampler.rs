//! The objects that a table is worked out from, and the means to read them.

use std::sync::Arc;

use bytes::Bytes;

use super::archive::{self, Opened};
use super::draft::nothing_to_describe;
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

    /// What `read` makes of each object in turn, or of an archive's first members, on a helper thread.
    pub async fn read_each<T: Send + 'static>(
        &self,
        access: Access,
        read: impl Fn(Source) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for object in &self.objects {
            let read = read.clone();
            let each = self.read(object, access, move |table, source| {
                match archive::open(table, source, access, &read)? {
                    Opened::Plain(result) => Ok(vec![result]),
                    Opened::Archive(mut members) => members.sample(access, read),
                }
            });
            results.extend(each.await?);
        }
        match results.is_empty() {
            true => Err(nothing_to_describe()),
            false => Ok(results),
        }
    }

    /// If the object is an archive: its first members, each with its first bytes.
    pub async fn members_of(
        &self,
        object: &Arc<Object>,
        head_bytes: usize,
    ) -> Result<Option<Vec<(Arc<Object>, Bytes)>>> {
        let access = Access::Sequential;
        let members = self.read(object, access, move |table, source| {
            match archive::open(table, source, access, |_| Ok(()))? {
                Opened::Plain(()) => Ok(None),
                Opened::Archive(mut members) => members.survey(head_bytes).map(Some),
            }
        });
        members.await
    }

    async fn read<T: Send + 'static>(
        &self,
        object: &Arc<Object>,
        access: Access,
        read: impl FnOnce(&Arc<TableDefinition>, Source) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (table, ahead) = (self.table.clone(), Arc::new(ReadAhead::new(AHEAD_BYTES)));
        let source = Source::new(object.clone(), access, &ahead, &self.lease);
        let result = pool::run(move || read(&table, source)).await;
        result.map_err(|error| error.with_context(format!("object \"{}\"", object.url)))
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
