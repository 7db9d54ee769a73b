//! Works out a foreign table's options and columns from a sample of its objects.
//!
//! ```text
//! listing ─► a few objects ─► their format ─► its describer ─► folders' columns ─► draft
//! ```
//!
//! What the sample cannot settle becomes a note, and a column that is in doubt stays text.

mod folders;
mod members;
mod objects;
mod partitions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
pub use folders::{Folder, folders, namespace};

use crate::definition::{
    Clock, Codec, DateOrder, FileEncoding, Format, Location, TableDefinition, TextOptions,
};
use crate::files::members::may_have_members;
use crate::files::path_below;
use crate::format::content::format_by_magic;
use crate::format::draft::check_width;
pub use crate::format::draft::names::table_name;
pub use crate::format::draft::{Draft, DraftColumn, Options, SqlQuoting};
use crate::format::text::sample::{Sample, texts};
use crate::format::{self, DESCRIPTORS, Describer, Descriptor, Sampler};
use crate::store::{Account, Object};
use crate::value::charset::Charsets;
use crate::{Error, Result, SqlState, pool};

/// The caller's options are parsed as this format's, unless they rule it out.
static FIRST_GUESS: &Format = &format::delimited::CSV.format;
/// A binary file may start with a long run of its values' text.
const MAGIC_BYTES: usize = 4096;

/// The caller's options with a format that they all apply to, so that they can be parsed before
/// the format is known.
pub fn provisional_options(given: &Options, clock: &dyn Clock) -> Result<Options> {
    let with_format = |format: &Format| {
        let mut draft = Draft::new(given.clone());
        draft.set("format", format.name());
        TableDefinition::parse(format::all(), &draft.options, Vec::new(), clock)
            .map(|_| draft.options)
    };
    with_format(FIRST_GUESS).or_else(|error| {
        let mut others = format::all().iter();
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
    if let Some(descriptor) = table_format(account, &table, &draft).await? {
        let log = descriptor.log().expect("it is a table format");
        draft.set("format", descriptor.format.name());
        return log.describe(account, &table, draft).await;
    }
    let listed = objects::list(account, &mut table, &mut draft).await?;
    let chosen = objects::choose(&listed)?;
    let first = chosen[0].clone();
    let sampler =
        |table: &TableDefinition| Sampler::new(account, table, chosen.clone(), charsets.clone());
    let survey = members::survey(&mut table, &chosen, sampler, &mut draft).await?;
    let mut draft = (describe_objects(&sampler(&table), &first, survey.head, draft).await)
        .map_err(|error| error.with_context(format!("object \"{}\"", first.url)))?;
    // The archives that were not sampled may have any folders inside.
    let is_whole = |object: &&Arc<Object>| {
        survey.archives.is_empty()
            || !(may_have_members(&table, &object.key)
                || survey.archives.iter().any(|it| Arc::ptr_eq(it, object)))
    };
    let paths = (listed.iter().filter(is_whole).chain(&survey.members))
        .map(|object| path_below(&table.locations[object.location].prefix, &object.key));
    partitions::add_columns(&Vec::from_iter(paths), &mut draft);
    check_width(draft.columns.len())?;
    if draft.is_strict(&table) {
        draft.set("strict", true);
    }
    Ok(draft)
}

/// The format of the table with a log that the caller has named, or whose own location this is.
async fn table_format(
    account: &Account,
    table: &TableDefinition,
    draft: &Draft,
) -> Result<Option<&'static Descriptor>> {
    let is_one_place = |it: &Location| it.glob.is_none() && it.bucket.protocol().is_listable;
    let may_be_table = matches!(&table.locations[..], [only] if is_one_place(only))
        && !(table.selection.ignore_table_log || table.selection.exact);
    if may_be_table && !draft.is_given("format") {
        for descriptor in DESCRIPTORS {
            if let Some(log) = descriptor.log()
                && log.is_at(account, table).await?
            {
                return Ok(Some(descriptor));
            }
        }
    }
    Ok(Some(Descriptor::of(table.format)).filter(|it| it.log().is_some()))
}

/// The format that an object's first bytes show.
async fn recognise(object: &Object) -> Result<Option<&'static Descriptor>> {
    let head = object.get_start(MAGIC_BYTES).await?;
    Ok(format_by_magic(&head))
}

/// `member` is the start of the first member, if `first` is an archive.
async fn describe_objects(
    sampler: &Sampler,
    first: &Object,
    member: Option<Bytes>,
    mut draft: Draft,
) -> Result<Draft> {
    let table = sampler.table.clone();
    // An option that does not apply to the first guess tells the format as well as its name does.
    let known = match draft.is_given("format") || table.format != FIRST_GUESS {
        true => Some(Descriptor::of(table.format)),
        false => match member {
            Some(head) => format_by_magic(&head),
            None => recognise(first).await?,
        },
    };
    if let Some(descriptor) = known {
        draft.set("format", descriptor.format.name());
        if let Describer::Objects(describe) = descriptor.describer {
            return describe(sampler, draft).await;
        }
    }
    let samples = texts(sampler, table.text.encoding).await?;
    let choose = move || {
        Ok((
            known.unwrap_or_else(|| fitting(&table, &samples, &draft)),
            samples,
            draft,
        ))
    };
    let (descriptor, mut samples, draft) = pool::run(choose).await?;

    let table = sampler.table.clone();
    let own = TextOptions::defaults(&descriptor.format).encoding;
    let database = FileEncoding::Postgres(sampler.charsets.database());
    if table.text.encoding.is_none() && own.is_some_and(|own| own != database) {
        samples = texts(sampler, own).await?;
    }
    pool::run(move || describe_text(descriptor, &table, &samples, draft)).await
}

/// The format that the samples' text is most likely in.
fn fitting(table: &TableDefinition, samples: &[Sample], draft: &Draft) -> &'static Descriptor {
    let fits = |it: &&&Descriptor| matches!(it.describer, Describer::Text { fits, .. } if fits(table, samples, draft));
    DESCRIPTORS
        .iter()
        .rfind(fits)
        .expect("any text fits the first guess")
}

fn describe_text(
    descriptor: &Descriptor,
    table: &TableDefinition,
    samples: &[Sample],
    mut draft: Draft,
) -> Result<Draft> {
    let Describer::Text { describe, .. } = descriptor.describer else {
        unreachable!("the others read their objects themselves");
    };
    // Only the option that names no codec lets plain objects and other codecs join these later.
    if samples.iter().any(|sample| sample.codec != Codec::None) {
        draft.set("compression", "auto");
    }
    describe(table, samples, &mut draft).map(|()| draft)
}
