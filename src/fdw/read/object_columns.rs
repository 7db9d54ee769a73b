//! The `meta` and `partition` columns whose value is the same throughout an object.

use std::ffi::CString;
use std::sync::Arc;

use bucket_engine::definition::{Column, ColumnSource, Encoding, Meta, TableDefinition};
use bucket_engine::files::hive::{self, Folders, Partitions};
use bucket_engine::format::archive::is_surely_plain;
use bucket_engine::store::Object;
use bucket_engine::value::charset::Charsets;
use bucket_engine::value::spelling::Spelling;
use bucket_engine::value::strict;
use bucket_engine::{Error, Notice};

use super::columns::{Judge, refused};
use crate::fdw::rejects::BadRow;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::input::is_refusal;
use crate::pg::exec::row::Row;
use crate::pg::runtime::datum::Timestamp;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::{self, Datum};

pub fn is_of_object(column: &Column) -> bool {
    !matches!(
        column.options.source,
        ColumnSource::File | ColumnSource::Generated | ColumnSource::Meta(Meta::Line)
    )
}

pub struct ObjectColumns {
    columns: Vec<(Column, Judge)>,
    partitions: Partitions,
    is_strict: bool,
    /// Of each location.
    prefixes: Vec<String>,
    /// The current object's values, by their places in a row.
    values: Vec<(usize, Option<Datum>)>,
    /// Of the first value that its type refuses.
    fault: Option<BadRow>,
    /// A column whose folder the current object is not in.
    unfoldered: Option<usize>,

    charsets: Arc<dyn Charsets>,
    memory: MemoryContext,
}

impl ObjectColumns {
    /// `needed` has an entry for each column of the table.
    pub fn new(relation: &Relation, table: &TableDefinition, needed: &[bool]) -> Self {
        // A bad value matters only once a row has it: the object may be skipped, or empty.
        let carries_on = true;
        let chosen = (table.columns.iter().enumerate())
            .filter(|(number, column)| needed[*number] && is_of_object(column));
        let with_judge = |(number, column): (usize, &Column)| {
            (
                column.clone(),
                Judge::new(number, &relation.attributes[number], column, carries_on),
            )
        };
        Self {
            columns: chosen.map(with_judge).collect(),
            partitions: Partitions::of(table),
            is_strict: table.strict,
            unfoldered: None,
            prefixes: table
                .locations
                .iter()
                .map(|location| location.prefix.clone())
                .collect(),
            values: Vec::new(),
            fault: None,

            charsets: pg::charsets(None),
            memory: MemoryContext::new(),
        }
    }

    pub(super) fn judges(&self) -> impl Iterator<Item = &Judge> {
        self.columns.iter().map(|(_, judge)| judge)
    }

    pub fn enter(&mut self, object: &Object) -> Result<(), Error> {
        // A table in a catalog has no location.
        let prefix = self
            .prefixes
            .get(object.location)
            .map_or("", String::as_str);
        let folders = Folders::new(&object.key, prefix);
        let context = || format!("object \"{}\"", object.url);
        let found = match self.columns.iter().any(|(column, _)| is_partition(column)) {
            true => {
                (self.partitions.find(&folders)).map_err(|error| error.with_context(context()))?
            }
            false => Vec::new(),
        };
        let folder = |judge: &Judge| found.get(judge.number).copied().flatten();
        self.unfoldered = (self.columns.iter())
            .position(|(column, judge)| is_partition(column) && folder(judge).is_none());
        self.compute(&object.url, |column, judge| {
            Some(spelling(column, object, folder(judge)))
        })
    }

    /// Refuses one that another query on these columns would have skipped, going by its name.
    pub fn admit_archive(&self, table: &TableDefinition, archive: &Object) -> Result<(), Error> {
        let is_of_member = |(column, _): &(Column, Judge)| {
            is_partition(column) || column.options.source == ColumnSource::Meta(Meta::Key)
        };
        if !(self.columns.iter().any(is_of_member) && is_surely_plain(table, &archive.key)) {
            return Ok(());
        }
        Err(Error::bad_file(format!(
            "object \"{}\" is an archive, but is not named as one",
            archive.url
        ))
        .with_detail("A condition on its members' keys or folders could pass over it.")
        .with_hint("Set member_filter '*' on the table."))
    }

    /// Takes the values that every member of this object would have.
    pub fn enter_archive(&mut self, object: &Object) -> Result<(), Error> {
        let folders = Folders::new(&object.key, &self.prefixes[object.location]);
        self.compute(&object.url, |column, _| match column.options.source {
            ColumnSource::Meta(Meta::Key) => None,
            ColumnSource::Partition => folders.find_settled(column.name_in_file()).map(hive::value),
            _ => Some(spelling(column, object, None)),
        })
    }

    /// Takes the partition values that every key which starts with `path` has.
    pub fn enter_folder(&mut self, path: &str) -> Result<(), Error> {
        let prefix = self.prefixes[0].clone();
        let folders = Folders::new(path, &prefix);
        self.compute(path, |column, _| {
            let settled = folders.find_settled(column.name_in_file());
            settled.filter(|_| is_partition(column)).map(hive::value)
        })
    }

    /// `spell` gives a column's text or NULL, if it is known.
    fn compute(
        &mut self,
        url: &str,
        spell: impl Fn(&Column, &Judge) -> Option<Option<Vec<u8>>>,
    ) -> Result<(), Error> {
        self.values.clear();
        self.fault = None;
        self.memory.reset();
        for (column, judge) in &self.columns {
            let value = (self.memory)
                .run(|| spell(column, judge).map(|text| self.value(column, judge, text)));
            // A folder has the one value, so nothing can confirm its order.
            if let Some(doubt) = judge
                .day_order
                .as_ref()
                .and_then(|order| order.take_doubt(url))
            {
                return Err(doubt);
            }
            match value {
                Some(Ok(value)) => self.values.push((judge.place, value)),
                Some(Err(bad)) if bad.is_fatal => {
                    raise(bad.into_error(&format!("object \"{url}\""), Some(&column.name)))
                }
                Some(Err(bad)) => self.fault = self.fault.take().or(Some(bad)),
                None => {}
            }
        }
        Ok(())
    }

    /// Whether there is a value, or NULL, for each of these places.
    pub fn are_known(&self, places: &[usize]) -> bool {
        places
            .iter()
            .all(|place| self.values.iter().any(|(known, _)| known == place))
    }

    pub fn fault(&self) -> Option<&BadRow> {
        self.fault.as_ref()
    }

    #[inline]
    pub fn fill(&self, row: &mut Row) {
        for &(place, value) in &self.values {
            row.set(place, value);
        }
    }

    /// The warning, as a misspelled name would otherwise give NULL in silence.
    pub fn missing_folder(&self, object: &Object) -> Option<Notice> {
        let (column, _) = &self.columns[self.unfoldered?];
        let message = format!(
            "an object is in no folder named \"{}=...\"",
            column.name_in_file()
        );
        let detail = format!(
            "Column \"{}\" is NULL for \"{}\" and any others like it.",
            column.name, object.url
        );
        let hint = "If the folders spell it another way, set the column option name.";
        Some(Notice::warning(message).with_detail(detail).with_hint(hint))
    }

    fn value(
        &self,
        column: &Column,
        judge: &Judge,
        text: Option<Vec<u8>>,
    ) -> Result<Option<Datum>, BadRow> {
        let bad = |error| BadRow::of_value(judge.number, error);
        let Some(text) = text else {
            if column.not_null {
                return Err(bad(Error::null_in(&column.name)));
            }
            return judge.check(None);
        };
        let text = self
            .charsets
            .convert_all(Encoding::UTF8, self.charsets.database(), &text)
            .map_err(bad)?;
        // A template is mostly meant for the files' dates, so a folder need not fit it.
        let mut plain = Vec::new();
        let fits = match &column.options.date_template {
            Some(template) => {
                (Spelling::date(template, &*self.charsets).map_err(bad)?).respell(&text, &mut plain)
            }
            None => false,
        };
        let text = CString::new(if fits { plain } else { text.into_owned() })
            .expect("conversion refuses NUL");
        if !is_partition(column) {
            return judge.parse(&text);
        }
        if self.is_strict
            && let Some(error) = strict::refusal(&column.ty, &text.to_string_lossy())
        {
            return Err(bad(error));
        }
        if let Some(day_order) = &judge.day_order {
            day_order.note(text.to_bytes(), || None);
        }
        // DuckDB has written NULL's folder so.
        if text.to_bytes().eq_ignore_ascii_case(b"null")
            && let Err(error) = judge.input.parse(&text)
        {
            return if is_refusal(&error) {
                self.value(column, judge, None)
            } else {
                Err(refused(None, error))
            };
        }
        judge.parse(&text)
    }
}

fn is_partition(column: &Column) -> bool {
    column.options.source == ColumnSource::Partition
}

/// The value as text for the column's type, which should be UTF-8. `None` is NULL.
fn spelling(column: &Column, object: &Object, folder: Option<&str>) -> Option<Vec<u8>> {
    let text = match column.options.source {
        ColumnSource::Meta(Meta::Key) => object.key.clone(),
        ColumnSource::Meta(Meta::Bucket) => object.bucket.name().to_owned(),
        ColumnSource::Meta(Meta::Etag) => {
            Some(object.etag.clone()).filter(|etag| !etag.is_empty())?
        }
        ColumnSource::Meta(Meta::Size) => object.known_size()?.to_string(),
        ColumnSource::Meta(Meta::LastModified) => {
            Timestamp::from_unix_micros(object.known_time()?).to_iso()
        }
        _ => return hive::value(folder?),
    };
    Some(text.into_bytes())
}
