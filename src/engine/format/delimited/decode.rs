//! Turns a block of split records into batches.

use std::sync::Arc;

use super::field::{Form, unescape_marks};
use super::{Index, Layout, Quoting, Record, cells};
use crate::Result;
use crate::format::read::Part;
use crate::format::text::{Block, Decoding, TextOrigin};
use crate::format::{Batch, ReadPlan};
use crate::value::input::{CellWriter, RowsBuilder};

/// The text of this many records stays in the nearest cache while each column takes its turn.
const TILE_ROWS: usize = 96;

pub struct Records {
    plan: Arc<ReadPlan>,
    layout: Arc<Layout>,
    block: Block,
    index: Index,
    /// How many records have been decoded.
    done: usize,
}

impl Records {
    pub fn new(plan: Arc<ReadPlan>, layout: Arc<Layout>, block: Block, index: Index) -> Self {
        Self {
            plan,
            layout,
            block,
            index,
            done: 0,
        }
    }

    /// Picks the records that are rows. A bad row is left without fields.
    fn check(&self, records: &[Record], covered: &[u8], rows: &mut RowsBuilder<'_>) -> Vec<Record> {
        let Self {
            plan,
            layout,
            index,
            ..
        } = self;
        let text = &self.block.bytes[..];
        let is_all_valid = layout.decoding.is_valid(covered);
        let is_all_sound =
            is_all_valid && layout.blank_fields.is_empty() && index.strays.is_empty();
        let mut kept = Vec::with_capacity(records.len());
        let mut faults = Vec::new();
        for record in records
            .iter()
            .filter(|record| !layout.skips(plan, text, index, record))
        {
            if is_all_sound && record.fields as usize == layout.fields {
                kept.push(*record);
                continue;
            }
            let flaw = (!is_all_valid).then(|| layout.decoding.flaw(&text[record.span.range()]));
            let fault = (flaw.flatten().map(|error| (None, error)))
                .or_else(|| layout.misfit(plan, text, index, record));
            let fields = if fault.is_some() { 0 } else { record.fields };
            faults.extend(fault.map(|fault| (kept.len(), fault)));
            kept.push(Record { fields, ..*record });
        }
        rows.add_rows(kept.len());
        for (row, (column, error)) in faults {
            rows.fail_row(row, column, error);
        }
        kept
    }

    #[inline(never)]
    fn convert(
        &self,
        records: &[Record],
        field: usize,
        quoting: Quoting,
        mut cells: CellWriter<'_>,
    ) {
        let (text, ends) = (&self.block.bytes[..], self.index.ends.as_slice());
        let (odd_starts, delimiter_len) =
            (&self.layout.odd_starts, self.layout.dialect.delimiter.len());
        let escape = quoting.bare_escape();
        let looks_further = self.plan.table.text.trim || escape.is_some();
        let mut buffer = Vec::new();
        cells.push_fields(
            records,
            #[inline(always)]
            move |cells, record| {
                if field >= record.fields as usize {
                    self.fill(record, cells);
                    return None;
                }
                let raw = &text[record.field(field, ends, delimiter_len)];
                if raw
                    .first()
                    .is_none_or(|&first| odd_starts[usize::from(first)])
                    || looks_further
                        && (raw.ends_with(b" ")
                            || escape.is_some_and(|escape| raw.contains(&escape)))
                {
                    self.convert_with_care(raw, quoting, cells, &mut buffer);
                    return None;
                }
                Some(raw)
            },
        );
    }

    /// For the rows of a sheet.
    #[inline(never)]
    fn convert_cells(
        &self,
        records: &[Record],
        field: usize,
        quoting: Quoting,
        mut writer: CellWriter<'_>,
    ) {
        let (text, ends) = (&self.block.bytes[..], self.index.ends.as_slice());
        let (rules, mut buffer) = (
            (&self.layout.null[..], self.plan.table.text.trim),
            Vec::new(),
        );
        for record in records {
            if field < record.fields as usize {
                let raw = &text[record.field(field, ends, self.layout.dialect.delimiter.len())];
                cells::push(raw, quoting, rules, &mut writer, &mut buffer);
            } else {
                writer.push_null();
            }
        }
    }

    /// For a field that the record lacks. A bad row has none.
    #[inline(never)]
    fn fill(&self, record: &Record, cells: &mut CellWriter<'_>) {
        let is_forced =
            self.plan.table.text.is_greenplums && cells.target().column.options.force_not_null;
        match is_forced && record.fields > 0 {
            true => cells.push_field(&self.layout.null),
            false => cells.push_null(),
        }
    }

    #[inline(never)]
    fn convert_with_care(
        &self,
        mut raw: &[u8],
        quoting: Quoting,
        cells: &mut CellWriter<'_>,
        buffer: &mut Vec<u8>,
    ) {
        let (options, null) = (&cells.target().column.options, self.layout.null.as_slice());
        let is_null =
            |value: &[u8]| value.len() == null.len() && (null.is_empty() || value == null);
        if self.plan.table.text.trim {
            raw = quoting.trim(raw);
        }
        let (value, form) = match quoting {
            Quoting::Escapes(escape) if self.plan.table.text.escapes_marks_only => (
                unescape_marks(raw, escape, &self.layout.dialect, buffer),
                Form::Plain,
            ),
            _ => quoting.value(raw, buffer),
        };
        let means_null = match form {
            Form::Quoted => options.force_null && is_null(value),
            Form::Plain | Form::Escaped => is_null(raw) && !options.force_not_null,
        };
        if means_null {
            cells.push_null();
        } else if form == Form::Escaped && !self.layout.decoding.is_valid(value) {
            // Escapes give bytes of the database's encoding, whatever the file's is.
            let decoding = Decoding::new(&self.plan, self.plan.charsets.database());
            match decoding.field(value, &mut Vec::new()) {
                Ok(replaced) => cells.push_field(replaced),
                Err(error) => cells.push_bad(error),
            }
        } else {
            cells.push_field(value);
        }
    }
}

impl Part for Records {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let left = &self.index.records[self.done..];
        let records = &left[..left.len().min(self.plan.batch_rows())];
        let Some((first, last)) = records.first().zip(records.last()) else {
            return Ok(None);
        };
        self.done += records.len();
        let covered = &self.block.bytes[first.span.start as usize..last.span.end as usize];
        let mut quoting = self.layout.dialect.quoting;
        let mut openers = quoting.quote().into_iter().chain(quoting.bare_escape());
        if openers.all(|byte| memchr::memchr(byte, covered).is_none()) {
            quoting = Quoting::None;
        }

        let mut rows = self.plan.rows(records.len());
        let records = self.check(records, covered, &mut rows);
        for tile in records.chunks(TILE_ROWS) {
            for &(column, field) in &self.layout.bindings {
                match rows.column(column) {
                    Some(cells) if self.plan.table.text.has_cells => {
                        self.convert_cells(tile, field, quoting, cells);
                    }
                    Some(cells) => self.convert(tile, field, quoting, cells),
                    None => {}
                }
            }
        }
        let origin = TextOrigin {
            block: self.block.clone(),
            spans: records.iter().map(|record| record.span).collect(),
            decoding: self.layout.decoding.clone(),
        };
        Ok(Some(Batch {
            rows: rows.finish(),
            origin: Box::new(origin),
        }))
    }

    fn bytes(&self) -> usize {
        self.block.bytes.len() + self.index.bytes()
    }

    fn is_spent(&self) -> bool {
        self.done == self.index.records.len()
    }
}
