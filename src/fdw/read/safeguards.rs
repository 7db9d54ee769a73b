//! Fails a scan whose objects show, beyond any single row, that rows would be wrong or missing.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use bucket_engine::definition::{ColumnType, TableDefinition, loose_name};
use bucket_engine::format::text::heading::headers_disagree;
use bucket_engine::format::{Batch, Check};
use bucket_engine::value::input::Cell;
use bucket_engine::{Error, Notice};

use super::columns::Judge;
use crate::pg::catalog::relation::{Attribute, Relation};
use crate::pg::exec::input::is_refusal;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::text;

/// Headers that hold a date may all differ.
const MAX_HEADERS: usize = 10_000;

pub struct Safeguards {
    table: Arc<TableDefinition>,
    attributes: Vec<Attribute>,
    /// For each column that is in the file, once a dropped line is to be judged.
    judges: Option<Vec<Judge>>,
    hasher: RandomState,
    /// For the hash of each set of names, that of their order and the first object that had them.
    headers: HashMap<u64, (u64, String)>,
    /// The columns that no record has named so far, once there was one.
    absent: Option<Vec<usize>>,
}

impl Safeguards {
    pub fn new(relation: &Relation, table: &Arc<TableDefinition>) -> Self {
        Self {
            table: table.clone(),
            attributes: relation.attributes.clone(),
            judges: None,
            hasher: RandomState::new(),
            headers: HashMap::new(),
            absent: None,
        }
    }

    pub fn check(&mut self, check: Check, url: &str) -> Result<(), Error> {
        match check {
            Check::Header(names) => self.compare_header(&names, url),
            Check::Layout(_) => Ok(()),
            Check::Dropped(batches, error) => batches.iter().try_for_each(|batch| {
                let Some(row) = (0..batch.rows.len()).find(|&row| self.reads_as_row(batch, row))
                else {
                    return Ok(());
                };
                let line = text::from_database(&batch.origin.record(row).text);
                Err((error
                    .clone()
                    .with_detail(format!("The line is: {line:.100}")))
                .with_context(format!("object \"{url}\", line {}", batch.origin.line(row))))
            }),
        }
    }

    pub fn note_batch(&mut self, batch: &Batch) {
        let absent = batch.rows.absent();
        let so_far = self.absent.get_or_insert_with(|| absent.to_vec());
        so_far.retain(|column| absent.contains(column));
    }

    /// For a scan that has read every record.
    pub fn warnings(&self) -> impl Iterator<Item = Notice> {
        self.absent.iter().flatten().map(|&column| {
            let name = &self.table.columns[column].name;
            Notice::warning(format!("no JSON record has a key for column \"{name}\"")).with_hint(
                "If the records spell it another way, set the column option name or path.",
            )
        })
    }

    fn compare_header(&mut self, names: &[String], url: &str) -> Result<(), Error> {
        let mut loose: Vec<String> = names.iter().map(|name| loose_name(name)).collect();
        while loose.pop_if(|last| last.is_empty()).is_some() {}
        let order = self.hasher.hash_one(&loose);
        loose.sort_unstable();
        let set = self.hasher.hash_one(&loose);
        match self.headers.get(&set) {
            Some((earlier, other)) if *earlier != order => {
                return Err(
                    headers_disagree(names, other).with_context(format!("object \"{url}\""))
                );
            }
            None if self.headers.len() < MAX_HEADERS => {
                self.headers.insert(set, (order, url.to_owned()));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the row is valid, and has a number, a date or a time. Words alone could be anything.
    fn reads_as_row(&mut self, batch: &Batch, row: usize) -> bool {
        let columns = &self.table.columns;
        let judges = self.judges.get_or_insert_with(|| {
            let in_file = (0..columns.len()).filter(|&number| columns[number].is_in_file());
            in_file
                .map(|number| Judge::new(number, &self.attributes[number], &columns[number], false))
                .collect()
        });
        let cell = |judge: &Judge| batch.rows.cell(judge.number, row);
        let is_telling = |judge: &Judge| {
            let ty = &columns[judge.number].ty;
            (ty.is_number() || ty.has_day() || matches!(ty, ColumnType::Time { .. }))
                && cell(judge) != Cell::Null
        };
        let is_valid = |judge: &Judge| match cell(judge) {
            Cell::Bad(_) => false,
            // A type that needs a subtransaction to refuse a value gets the benefit of the doubt.
            Cell::Deferred(text) if judge.input.fails_cleanly() => match judge.input.parse(text) {
                Err(error) if !is_refusal(&error) => raise(error),
                parsed => parsed.is_ok(),
            },
            _ => true,
        };
        batch.rows.fault(row).is_none()
            && judges.iter().any(is_telling)
            && MemoryContext::new().run(|| judges.iter().all(is_valid))
    }
}
