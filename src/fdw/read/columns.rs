//! Fills a row from a batch, and finishes what the helper threads left to PostgreSQL.

use std::ffi::{CStr, CString};

use bucket_engine::definition::{Column, ColumnSource, ColumnType, Meta, TableDefinition};
use bucket_engine::format::Origin;
use bucket_engine::store::Object;
use bucket_engine::value::input::{Cell, Kind, Rows};
use bucket_engine::{Error, Notice};

use super::ObjectColumns;
use super::day_order::DayOrder;
use super::rules::Rules;
use crate::fdw::rejects::BadRow;
use crate::pg::Datum;
use crate::pg::catalog::relation::{Attribute, Relation};
use crate::pg::exec::input::{TypeInput, is_refusal};
use crate::pg::exec::row::Row;
use crate::pg::runtime::memory::{self, MemoryContext};
use crate::pg::runtime::text;

pub struct Columns {
    /// For each column, whether it is checked.
    pub needed: Vec<bool>,
    /// For each file column that is used, its place among the converted ones, and in the row.
    copied: Vec<(usize, usize)>,
    /// The first of those places, for the columns whose datums point into the batch.
    by_reference: Vec<usize>,
    /// The file columns that are converted, used or not.
    from_file: Vec<Judge>,
    /// Each `meta 'line'` column, and the greatest number that is a datum of it as it stands.
    lines: Vec<(Judge, u64)>,
    from_object: ObjectColumns,
    rules: Option<Rules>,
    has_domains: bool,
    /// Holds the current row's deferred values.
    memory: MemoryContext,
}

/// Has PostgreSQL judge the values of one column.
pub(super) struct Judge {
    /// In the table's definition.
    pub number: usize,
    /// In a row.
    pub place: usize,
    pub input: TypeInput,
    pub day_order: Option<DayOrder>,
}

impl Columns {
    /// Those whose places are not among `used` are left NULL.
    pub fn new(relation: &Relation, table: &TableDefinition, used: Option<&[usize]>) -> Self {
        let carries_on = table.rejects.limit.is_some();
        let mut used: Vec<bool> = (relation.attributes.iter())
            .map(|attribute| used.is_none_or(|used| used.contains(&attribute.index)))
            .collect();
        let rules = Rules::new(relation, table, &mut used);
        // Under a limit, which rows pass must not depend on the query.
        let needed = Vec::from_iter(used.iter().map(|&used| used || carries_on));
        let mut by_reference = Vec::new();
        let (mut copied, mut from_file, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for (number, attribute) in relation
            .attributes
            .iter()
            .enumerate()
            .filter(|(number, _)| needed[*number])
        {
            let column = &table.columns[number];
            let judge = || Judge::new(number, attribute, column, carries_on);
            match column.options.source {
                ColumnSource::File => {
                    copied.extend(used[number].then_some((from_file.len(), attribute.index)));
                    by_reference.extend(
                        (used[number] && is_by_reference(&column.ty)).then_some(from_file.len()),
                    );
                    from_file.push(judge());
                }
                ColumnSource::Meta(Meta::Line) => lines.push(match column.ty {
                    ColumnType::Int8 => (judge(), i64::MAX as u64),
                    ColumnType::Int4 => (judge(), i32::MAX as u64),
                    _ => (judge(), 0),
                }),
                _ => {}
            }
        }
        Self {
            has_domains: from_file.iter().any(|judge| judge.input.has_constraints()),
            by_reference,
            copied,
            from_file,
            lines,
            from_object: ObjectColumns::new(relation, table, &needed),
            needed,
            rules,
            memory: MemoryContext::new(),
        }
    }

    pub fn need_subtransactions(&self) -> bool {
        let mut judges = (self.from_file.iter())
            .chain(self.lines.iter().map(|(judge, _)| judge))
            .chain(self.from_object.judges());
        judges.any(|judge| judge.input.needs_subtransactions())
            || self.rules.as_ref().is_some_and(Rules::need_subtransactions)
    }

    /// Whether a row that the helper threads find good may still be a bad one.
    pub fn have_own_checks(&self) -> bool {
        self.has_domains
            || self.rules.is_some()
            || (self.lines.iter())
                .any(|(judge, plain_up_to)| *plain_up_to == 0 || judge.input.has_constraints())
    }

    /// Gives any warning that the object's key is cause for.
    pub fn enter(&mut self, object: &Object) -> Result<Option<Notice>, Error> {
        self.from_object.enter(object)?;
        Ok(self.from_object.missing_folder(object))
    }

    pub fn admit_archive(&self, table: &TableDefinition, archive: &Object) -> Result<(), Error> {
        self.from_object.admit_archive(table, archive)
    }

    /// Ends an object. Returns the error if only `DateStyle` has settled the order of its dates.
    pub fn take_doubt(&self, object: &Object) -> Option<Error> {
        let watched = self
            .from_file
            .iter()
            .filter_map(|judge| judge.day_order.as_ref());
        watched.fold(None, |first, column| {
            first.or(column.take_doubt(&object.url))
        })
    }

    /// Why every row of the current object is bad, if it is.
    pub fn object_fault(&self) -> Option<BadRow> {
        self.from_object.fault().cloned()
    }

    /// Leaves NULL in all but the columns that are the same throughout the object.
    pub fn fill_from_object(&self, row: &mut Row) {
        row.nulls.fill(true);
        self.from_object.fill(row);
    }

    /// Another core has written the batch, so the rows after `taken` are asked for early.
    #[inline]
    fn prefetch(&self, rows: &Rows, taken: usize) {
        const LINE_BYTES: usize = 64;
        const STEP: usize = 4;
        if !taken.is_multiple_of(STEP) || taken + 5 * STEP > rows.selected().len() {
            return;
        }
        let (values, kinds) = rows.selected_row(taken + 4 * STEP);
        for offset in (0..STEP * size_of_val(values)).step_by(LINE_BYTES) {
            memory::prefetch(values.as_ptr().addr() + offset);
        }
        memory::prefetch(kinds.as_ptr().addr());
        let (values, _) = rows.selected_row(taken + 2 * STEP);
        for &slot in &self.by_reference {
            memory::prefetch(values[slot]);
            memory::prefetch(values[slot] + LINE_BYTES);
        }
    }

    /// Fills `row` from the batch's selected row number `taken`. A plain one, as nearly all are,
    /// takes no call into PostgreSQL and no allocation.
    #[inline]
    pub fn fill(
        &mut self,
        rows: &Rows,
        origin: &dyn Origin,
        taken: usize,
        row: &mut Row,
    ) -> Result<(), BadRow> {
        self.prefetch(rows, taken);
        let number = rows.selected()[taken] as usize;
        let (values, kinds) = rows.selected_row(taken);
        let (to_values, to_nulls) = (&mut *row.values, &mut *row.nulls);
        to_nulls.fill(true);
        for &(slot, place) in &self.copied {
            to_values[place] = Datum::from(values[slot]);
            to_nulls[place] = kinds[slot] != Kind::Datum;
        }
        self.from_object.fill(row);
        if rows.is_plain(number)
            && !self.has_domains
            && self.lines.is_empty()
            && self.rules.is_none()
        {
            return Ok(());
        }
        self.complete(rows, origin, number, row)
    }

    #[inline(never)]
    fn complete(
        &mut self,
        rows: &Rows,
        origin: &dyn Origin,
        number: usize,
        row: &mut Row,
    ) -> Result<(), BadRow> {
        self.memory.reset();
        self.memory.run(|| {
            if self.has_domains || !rows.is_plain(number) {
                self.judge_cells(rows, origin, number, row)?;
            }
            self.fill_lines(origin.line(number), row)
        })?;
        (self.rules.as_mut()).map_or(Ok(()), |rules| self.memory.run(|| rules.apply(row)))
    }

    fn fill_lines(&self, line: u64, row: &mut Row) -> Result<(), BadRow> {
        for (judge, plain_up_to) in &self.lines {
            let value = match line <= *plain_up_to {
                true => judge.check(Some(Datum::from(line)))?,
                false => {
                    judge.parse(&CString::new(line.to_string()).expect("digits are not NUL"))?
                }
            };
            row.set(judge.place, value);
        }
        Ok(())
    }

    fn judge_cells(
        &self,
        rows: &Rows,
        origin: &dyn Origin,
        number: usize,
        row: &mut Row,
    ) -> Result<(), BadRow> {
        if let Some(fault) = rows.fault(number) {
            return Err(BadRow::new(fault.column, fault.error.clone()));
        }
        // A row that is bad for another reason still shows how the object writes its dates.
        for judge in &self.from_file {
            if let Some(day_order) = &judge.day_order
                && let Cell::Deferred(text) = rows.cell(judge.number, number)
            {
                day_order.note(text.to_bytes(), || Some(origin.line(number)));
            }
        }
        for judge in &self.from_file {
            let value = match rows.cell(judge.number, number) {
                Cell::Datum(value) => judge.check(Some(Datum::from(value)))?,
                Cell::Null => judge.check(None)?,
                Cell::Deferred(text) => judge.parse(text)?,
                Cell::Bad(error) => return Err(BadRow::of_value(judge.number, error.clone())),
            };
            row.set(judge.place, value);
        }
        Ok(())
    }
}

impl Judge {
    pub fn new(number: usize, attribute: &Attribute, column: &Column, carries_on: bool) -> Self {
        Self {
            number,
            place: attribute.index,
            input: TypeInput::new(attribute, column.options.date_order, carries_on),
            day_order: DayOrder::watch(column),
        }
    }

    /// The value of a text in the database's encoding.
    pub fn parse(&self, text: &CStr) -> Result<Option<Datum>, BadRow> {
        let value = self
            .input
            .parse(text)
            .and_then(|value| self.input.check(Some(value)).map(|()| value));

        value
            .map(Some)
            .map_err(|error| self.refusal(error, || Some(text::from_database(text.to_bytes()))))
    }

    /// The value, if its domain takes it.
    #[inline]
    pub fn check(&self, value: Option<Datum>) -> Result<Option<Datum>, BadRow> {
        let verdict = if self.input.has_constraints() {
            self.input.check(value)
        } else {
            Ok(())
        };
        verdict
            .map(|()| value)
            .map_err(|error| self.refusal(error, || value.map(|value| self.input.show(value))))
    }

    #[cold]
    fn refusal(&self, error: Error, value: impl FnOnce() -> Option<String>) -> BadRow {
        let mut bad = refused(Some(self.number), error);
        bad.value = if bad.is_fatal { None } else { value() };
        bad
    }
}

/// For an error of PostgreSQL's, which may or may not be about the row.
pub(super) fn refused(column: Option<usize>, error: Error) -> BadRow {
    let is_fatal = !is_refusal(&error);
    let mut bad = match column {
        Some(column) => BadRow::of_value(column, error),
        None => BadRow::new(None, error),
    };
    bad.is_fatal = is_fatal;
    bad
}

/// Whether a scan of the columns at the places `used` mostly needs no more than the helper threads.
pub fn threads_finish_rows(relation: &Relation, table: &TableDefinition, used: &[usize]) -> bool {
    let columns = Columns::new(relation, table, Some(used));
    let is_built = |judge: &Judge| {
        let ty = &table.columns[judge.number].ty;
        let is_by_value = ty.is_number()
            || ty.has_day()
            || matches!(ty, ColumnType::Bool | ColumnType::Time { .. });
        // No vector holds these.
        let is_nested = matches!(ty, ColumnType::Jsonb | ColumnType::Array { .. });
        is_by_value || (is_by_reference(ty) && !is_nested)
    };
    !columns.have_own_checks()
        && columns.from_file.iter().all(is_built)
        && !(columns.lines.iter()).any(|(judge, _)| used.contains(&judge.place))
}

/// Of the types that helper threads build.
fn is_by_reference(ty: &ColumnType) -> bool {
    use ColumnType::{Array, Bytea, Char, Jsonb, Numeric, Text, Uuid, Varchar};
    matches!(
        ty,
        Numeric(_) | Uuid | Text | Varchar { .. } | Char { .. } | Bytea | Jsonb | Array { .. }
    )
}
