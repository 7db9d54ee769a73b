//! Works out a foreign table's options and columns from a sample of its objects.
//!
//! ```text
//! listing ─► a few objects ─► text ─► records ─► title, header, footer ─► types ─► draft
//! ```
//!
//! What the sample cannot settle becomes a note, and a column that is in doubt stays text.

mod columnar;
mod dates;
mod delimited;
mod dialect;
mod draft;
mod edges;
mod fixed;
mod folders;
mod footer;
mod frame;
mod json;
mod merge;
mod moment;
mod names;
mod number;
mod objects;
mod partitions;
mod quoting;
mod rows;
mod sample;
mod separators;
mod sheet;
mod split;
#[cfg(test)]
mod tests;
mod types;

use std::sync::Arc;

pub use draft::{Draft, DraftColumn, Options, Quoting};
pub use folders::{Folder, folders};
pub use names::table_name;
use sample::{Sample, Sampler};

use crate::definition::{Clock, Codec, DateOrder, Format, TableDefinition};
use crate::format::columnar::survey;
use crate::store::source::Access;
use crate::store::{Account, Object};
use crate::value::charset::Charsets;
use crate::{Error, Result, SqlState, pool};

/// The most columns that a table can have.
const MAX_COLUMNS: usize = 1600;

/// The caller's options with a format that they all apply to, so that they can be parsed before
/// the format is known.
pub fn provisional_options(given: &Options, clock: &dyn Clock) -> Result<Options> {
    let with_format = |format: Format| {
        let mut draft = Draft::new(given.clone());
        draft.set("format", format.name());
        TableDefinition::parse(&draft.options, Vec::new(), clock).map(|_| draft.options)
    };
    with_format(Format::Csv).or_else(|error| {
        let mut others = [Format::Text, Format::Json, Format::Fixed].into_iter();
        others
            .find_map(|format| with_format(format).ok())
            .ok_or(error)
    })
}

/// `table` is what the [`provisional_options`] of `given` define.
pub async fn describe(
    account: &Account,
    table: &TableDefinition,
    given: Options,
    server_date_order: Option<DateOrder>,
    charsets: Arc<dyn Charsets>,
) -> Result<Draft> {
    if table.write.is_some() {
        let message = "option \"write_only\" does not apply to a table that is made from a sample";
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
    }
    let (mut table, mut draft) = (table.clone(), Draft::new(given));
    draft.server_date_order = server_date_order;
    let listed = objects::list(account, &mut table, &mut draft).await?;
    let chosen = objects::choose(&listed)?;
    let sampler = Sampler::new(&table, charsets);
    let context = format!("object \"{}\"", chosen[0].url);
    let mut draft = (describe_objects(&sampler, chosen, draft).await)
        .map_err(|error| error.with_context(context))?;
    let paths = listed.iter().map(|object| {
        let prefix = &table.locations[object.location].prefix;
        &object.key[prefix.rfind('/').map_or(0, |slash| slash + 1)..]
    });
    partitions::add_columns(&Vec::from_iter(paths), &mut draft);
    check_width(draft.columns.len())?;
    if draft.is_strict(&table) {
        draft.set("strict", true);
    }
    Ok(draft)
}

fn check_width(columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let message =
        format!("the objects have {columns} columns, and a table can have at most {MAX_COLUMNS}");
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

async fn describe_objects(
    sampler: &Sampler,
    objects: Vec<Arc<Object>>,
    mut draft: Draft,
) -> Result<Draft> {
    // An option that does not apply to CSV tells the format as well as its name does.
    let known = match draft.is_given("format") || sampler.table.format != Format::Csv {
        true => Some(sampler.table.format),
        false => sample::format_by_magic(&objects[0]).await?,
    };
    if let Some(format) = known {
        draft.set("format", format.name());
    }
    if let Some(format @ (Format::Parquet | Format::Orc)) = known {
        return describe_columnar(sampler, format, objects, draft).await;
    }
    let mut samples = Vec::new();
    for object in objects {
        samples.push(match known {
            Some(Format::Binary) => {
                draft.add_column("content", "bytea");
                return Ok(draft);
            }
            Some(Format::SequenceFile) => sampler.sequence_file(object).await?,
            None if sampler.misreads_json() => match sampler.text(object.clone(), false).await? {
                sample if json::is_json(&sample) => sampler.text(object, true).await?,
                sample => sample,
            },
            _ => sampler.text(object, false).await?,
        });
    }
    let table = sampler.table.clone();
    pool::run(move || describe_text(&table, known, &samples, &mut draft).map(|()| draft)).await
}

async fn describe_columnar(
    sampler: &Sampler,
    format: Format,
    objects: Vec<Arc<Object>>,
    mut draft: Draft,
) -> Result<Draft> {
    let mut surveys = Vec::new();
    for object in objects {
        let (url, source) = (object.url.clone(), sampler.source(object, Access::Tail));
        let found = pool::run(move || survey(format, source)).await;
        let found = found.map_err(|error| error.with_context(format!("object \"{url}\"")))?;
        surveys.push((url, found));
    }
    columnar::describe(&sampler.table, surveys, &mut draft)?;
    Ok(draft)
}

fn describe_text(
    table: &TableDefinition,
    known: Option<Format>,
    samples: &[Sample],
    draft: &mut Draft,
) -> Result<()> {
    let Some(first) = samples.iter().position(|one| !one.head.trim().is_empty()) else {
        return Err(objects::nothing_to_describe());
    };
    let samples = &samples[first..];
    // Only the option that names no codec lets plain objects and other codecs join these later.
    if samples.iter().any(|sample| sample.codec != Codec::None) {
        draft.set("compression", "auto");
    }
    if known.map_or_else(|| json::is_json(&samples[0]), |it| it == Format::Json) {
        return json::describe(table, samples, draft);
    }
    if known == Some(Format::Fixed) {
        return fixed::describe(table, samples, draft);
    }
    let mut table = table.clone();
    if known == Some(Format::SequenceFile) {
        table.format = Format::SequenceFile;
        if !draft.is_given("escape") && !draft.is_given("noescaping") {
            table.text.escape = Some(b'\\');
        }
    }
    let delimiters = dialect::find_delimiters(&table, samples, draft);
    let is_open = known.is_none() && !draft.is_given("delimiter");
    if is_open
        && matches!(delimiters[0], None | Some(" "))
        && fixed::is_aligned(&table, &samples[0])
    {
        return fixed::describe(&table, samples, draft);
    }
    let dialects = quoting::Choices::new(&table, draft).settle(samples, &delimiters, draft);
    delimited::describe(&table, &dialects, samples, draft)
}
