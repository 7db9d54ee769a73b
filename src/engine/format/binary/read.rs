//! Reads an object as one row.

use std::sync::Arc;

use crate::definition::Codec;
use crate::format::read::{Part, Splitter, Yield};
use crate::format::text::decompressed;
use crate::format::{Batch, Origin, RawRecord, ReadPlan};
use crate::store::source::{Access, Source};
use crate::{Error, Result, SqlState, memory};

/// A query may want only `meta` and `partition` columns.
pub fn access(plan: &ReadPlan) -> Access {
    match plan.targets.iter().any(Option::is_some) {
        true => Access::Sequential,
        false => Access::Nothing,
    }
}

pub fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    let mut rows = plan.rows(1);
    rows.add_rows(1);
    if let Some(column) = plan.targets.iter().position(Option::is_some)
        && let Some(mut cells) = rows.column(column)
    {
        cells.push_bytes(&content(plan, source)?);
    }
    let batch = Batch {
        rows: rows.finish(),
        origin: Box::new(WholeObject),
    };
    Ok(Box::new(OneRow(Some(batch))))
}

fn content(plan: &ReadPlan, source: Source) -> Result<Vec<u8>> {
    let check = |size: u64| {
        match size <= plan.max_record_size as u64 {
        true => Ok(()),
        false => Err(Error::new(
            SqlState::PROGRAM_LIMIT_EXCEEDED,
            format!("object is larger than the limit of {} bytes", plan.max_record_size),
        )
        .with_hint("Raise bucket_fdw.max_record_size, or skip it with a condition on a meta 'size' column.")),
    }
    };
    let codec = if plan.table.codec_given {
        plan.table.codec
    } else {
        Some(Codec::None)
    };
    // The content is copied once more, to make its value.
    let grow = |content: &mut Vec<u8>, size: usize| {
        memory::require(2 * size).map(|()| content.reserve_exact(size - content.len()))
    };
    let mut content = Vec::new();
    if codec == Some(Codec::None) {
        check(source.object().size)?;
        grow(&mut content, source.object().size as usize)?;
    }
    for chunk in decompressed(source, codec)? {
        let chunk = chunk?;
        let size = content.len() + chunk.len();
        check(size as u64)?;
        if size > content.capacity() {
            grow(&mut content, size + size / 2)?;
        }
        content.extend_from_slice(&chunk);
    }
    Ok(content)
}

struct OneRow(Option<Batch>);

impl Splitter for OneRow {
    fn advance(&mut self) -> Result<Option<Yield>> {
        Ok((self.0.take()).map(|batch| Yield::Part(Box::new(Self(Some(batch))))))
    }
}

impl Part for OneRow {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.0.take())
    }

    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Batch::bytes)
    }

    fn is_spent(&self) -> bool {
        self.0.is_none()
    }
}

/// The error table names the object, which is the whole record, and holds no copy of it.
struct WholeObject;

impl Origin for WholeObject {
    fn line(&self, _row: usize) -> u64 {
        1
    }

    fn record(&self, _row: usize) -> RawRecord {
        RawRecord::default()
    }

    fn bytes(&self) -> usize {
        0
    }
}
