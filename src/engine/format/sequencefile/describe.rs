//! Works out a table for a SequenceFile, from its values as lines of TEXT.

use std::sync::Arc;

use super::{SEQUENCE_FILE, read};
use crate::definition::{Codec, Column, ColumnType, TableDefinition};
use crate::format::draft::Draft;
use crate::format::read::Yield;
use crate::format::text::sample::{HEAD_BYTES, Rest, Sample, from_first_filled, on_one_line};
use crate::format::{ReadPlan, Sampler, delimited};
use crate::store::source::{Access, Source};
use crate::{Result, pool};

pub async fn describe(sampler: &Sampler, mut draft: Draft) -> Result<Draft> {
    let line = Column::new("line", ColumnType::Text, "text");
    let mut lines = TableDefinition::new(&SEQUENCE_FILE.format, vec![line]);
    lines.text.delimiter = None;
    lines.text.encoding = sampler.table.text.encoding;

    let mut table = TableDefinition::clone(&sampler.table);
    table.format = lines.format;
    if !draft.is_given("escape") && !draft.is_given("noescaping") {
        table.text.escape = lines.text.escape;
    }
    let plan = sampler.plan(lines)?;
    let samples = sampler.read_each(Access::Sequential, move |source| sample(&plan, source));
    let samples = from_first_filled(samples.await?)?;
    pool::run(move || delimited::describe(&table, &samples, &mut draft).map(|()| draft)).await
}

/// The first values, a line each.
fn sample(plan: &Arc<ReadPlan>, source: Source) -> Result<Sample> {
    let (url, mut head) = (source.object().url.clone(), String::new());
    let mut splitter = read::open(plan, source)?;
    while head.len() < HEAD_BYTES
        && let Some(next) = splitter.advance()?
    {
        let Yield::Part(mut part) = next else {
            continue;
        };
        while head.len() < HEAD_BYTES
            && let Some(batch) = part.next_batch()?
        {
            for row in 0..batch.rows.len() {
                head += &on_one_line(&plan.charsets.display(&batch.origin.record(row).text));
                head.push('\n');
            }
        }
    }
    Ok(Sample {
        url,
        head,
        rest: Rest::Unseen,
        codec: Codec::None,
    })
}
