//! What one scan reads, and under which settings.

use std::sync::{Arc, OnceLock};

use crate::definition::{Column, ColumnSource, Matcher, TableDefinition, loose_name};
use crate::value::aggregate::Aggregation;
use crate::value::charset::Charsets;
use crate::value::input::{Condition, RowsBuilder, Target, Zone};
use crate::{Error, Notice, Result, SqlState};

const MAX_BATCH_ROWS: usize = 8192;
const MAX_BATCH_CELLS: usize = 128 << 10;

/// What the backend asks of a scan.
#[derive(Clone)]
pub struct ReadRequest {
    pub table: Arc<TableDefinition>,
    pub charsets: Arc<dyn Charsets>,
    /// For each column, whether to convert it. Those that are not in the file never are.
    pub needed: Vec<bool>,
    /// Rows that surely fail one are dropped, unless they might be bad rows; others may get
    /// through. There must be none if a check of the backend's own, such as a domain's, could
    /// make a bad row.
    pub conditions: Vec<Condition>,
    /// The rows that it takes come as groups. As with conditions, the backend must have no check
    /// of its own.
    pub aggregation: Option<Arc<Aggregation>>,
    /// The session's.
    pub zone: Zone,
    pub max_record_size: usize,
}

impl ReadRequest {
    /// For every column and row, in UTC.
    pub fn of_all(
        table: Arc<TableDefinition>,
        charsets: Arc<dyn Charsets>,
        max_record_size: usize,
    ) -> Self {
        Self {
            needed: vec![true; table.columns.len()],
            table,
            charsets,
            conditions: Vec::new(),
            aggregation: None,
            zone: Zone::default(),
            max_record_size,
        }
    }
}

/// The warning for a column that `fill_missing_fields` fills throughout an object.
pub(super) fn lacks_column(name: &str, url: &str) -> Notice {
    Notice::warning(format!(
        "an object has no column \"{name}\", which is read as NULL"
    ))
    .with_detail(format!("The object is \"{url}\"."))
}

fn file_names(table: &TableDefinition) -> impl Iterator<Item = &str> {
    (table.columns.iter().filter(|column| column.is_in_file())).map(Column::name_in_file)
}

/// A request, prepared for the threads.
pub struct ReadPlan {
    pub table: Arc<TableDefinition>,
    pub charsets: Arc<dyn Charsets>,
    /// For each column, how to convert it, if at all.
    pub targets: Vec<Option<Target>>,
    pub aggregation: Option<Arc<Aggregation>>,
    pub max_record_size: usize,
    /// Of [`Self::file_names`].
    pub matcher: Arc<Matcher>,
    zone: Arc<Zone>,
    whole: OnceLock<Result<Arc<Self>>>,
}

impl ReadPlan {
    pub fn new(request: ReadRequest) -> Result<Self> {
        let zone = Arc::new(request.zone);
        let mut targets = Vec::new();
        for (index, column) in request.table.columns.iter().enumerate() {
            if !(request.needed[index] && column.is_in_file()) {
                targets.push(None);
                continue;
            }
            let conditions = request.conditions.iter().filter(|one| one.column == index);
            let tests: Vec<_> = conditions.map(|condition| condition.test.clone()).collect();
            targets.push(Some(Target::new(
                &request.table,
                column,
                tests,
                &request.charsets,
                &zone,
            )?));
        }
        Ok(Self {
            matcher: Arc::new(Matcher::new(file_names(&request.table))),
            table: request.table,
            charsets: request.charsets,
            aggregation: request.aggregation,
            targets,
            max_record_size: request.max_record_size,
            zone,
            whole: OnceLock::new(),
        })
    }

    /// The same table and settings, converted otherwise.
    pub(super) fn variant(
        &self,
        charsets: Arc<dyn Charsets>,
        targets: Vec<Option<Target>>,
    ) -> Self {
        Self {
            table: self.table.clone(),
            charsets,
            targets,
            aggregation: None,
            max_record_size: self.max_record_size,
            matcher: self.matcher.clone(),
            zone: self.zone.clone(),
            whole: OnceLock::new(),
        }
    }

    /// A plan that converts every column and drops no row.
    pub(super) fn whole(&self) -> Result<Arc<Self>> {
        let target = |column: &Column| {
            let target =
                || Target::new(&self.table, column, Vec::new(), &self.charsets, &self.zone);
            column.is_in_file().then(target).transpose()
        };
        let whole = || {
            let targets = self
                .table
                .columns
                .iter()
                .map(target)
                .collect::<Result<_>>()?;
            Ok(Arc::new(self.variant(self.charsets.clone(), targets)))
        };
        self.whole.get_or_init(whole).clone()
    }

    /// The columns that have conditions, by their numbers.
    pub fn into_tests(self) -> Vec<(usize, Target)> {
        let targets = self.targets.into_iter().enumerate();
        (targets.filter_map(|(column, target)| Some((column, target?))))
            .filter(|(_, target)| !target.tests.is_empty())
            .collect()
    }

    /// What the file calls each of [`Self::file_columns`].
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        file_names(&self.table)
    }

    /// Whether the table has a column of this name that it fills from a folder, or computes.
    pub fn has_elsewhere(&self, name: &str) -> bool {
        let name = loose_name(name);
        self.table.columns.iter().any(|column| {
            matches!(
                column.options.source,
                ColumnSource::Partition | ColumnSource::Generated
            ) && loose_name(column.name_in_file()) == name
        })
    }

    /// Why a `strict` scan fails. `kind` is what the format calls a field's name.
    pub fn unknown_field(&self, kind: &str, name: &str) -> Error {
        let name = name.replace('\0', "");
        Error::new(SqlState::UNDEFINED_COLUMN, format!("the table has no column for the {kind} \"{name:.100}\""))
.with_hint("Add the column, or give this spelling in a column's option name. Without the option strict, fields that no column takes are left out.")
    }

    /// The most rows that a batch should have, which bounds its memory however wide the table is.
    pub fn batch_rows(&self) -> usize {
        let converted = self.targets.iter().flatten().count();
        let width = converted + self.aggregation.as_deref().map_or(0, Aggregation::width);
        (MAX_BATCH_CELLS / width.max(1)).clamp(1, MAX_BATCH_ROWS)
    }

    pub fn rows(&self, capacity: usize) -> RowsBuilder<'_> {
        RowsBuilder::new(&self.targets, capacity).for_aggregation(self.aggregation.as_deref())
    }

    /// The numbers of the columns that are in the file, in order.
    pub fn file_columns(&self) -> Vec<usize> {
        let columns = &self.table.columns;
        (0..columns.len())
            .filter(|&index| columns[index].is_in_file())
            .collect()
    }
}
