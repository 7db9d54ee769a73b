//! Which field of an object's records belongs to which column.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Dialect, Index, Quoting, Record};
use crate::format::ReadPlan;
use crate::format::text::Decoding;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Layout {
    pub dialect: Dialect,
    pub decoding: Arc<Decoding>,
    /// The `null` option, in the database's encoding.
    pub null: Vec<u8>,
    /// The first bytes of a field that may be NULL, quoted or padded.
    pub odd_starts: [bool; 256],
    /// Each column that is in the file, with its field's number.
    pub bindings: Vec<(usize, usize)>,
    /// How many fields a record has.
    pub fields: usize,
    /// Those among them that must hold nothing, as they have no name.
    pub blank_fields: Vec<usize>,
    pub skips_empty_lines: bool,
    /// The fields of a header that binds by name, as they are written.
    pub header: Vec<Vec<u8>>,
}

impl Layout {
    /// Binds the columns by position.
    pub fn new(plan: &ReadPlan, dialect: Dialect, decoding: Arc<Decoding>) -> Result<Self> {
        let bindings: Vec<_> = plan.file_columns().into_iter().zip(0..).collect();
        let null = plan.charsets.to_database(&plan.table.text.null)?;
        let mut odd_starts = [false; 256];
        for &byte in b" \t"
            .iter()
            .chain(null.first())
            .chain(&plan.table.text.quote)
        {
            odd_starts[usize::from(byte)] = true;
        }
        Ok(Self {
            dialect,
            decoding,
            null,
            odd_starts,
            fields: bindings.len(),
            blank_fields: Vec::new(),
            header: Vec::new(),
            skips_empty_lines: bindings.len() != 1,
            bindings,
        })
    }

    /// With an empty name for each field that the rows have beyond it.
    pub fn fitted_header(&self) -> Vec<u8> {
        let mut names = self.header.clone();
        names.resize(self.fields, Vec::new());
        names.join(&self.dialect.delimiter[..])
    }

    /// The header, or else the rows, may end in a separator, so most of `rows` decide how many
    /// fields a row has. Allowing it row by row would hide a stray delimiter in front of an empty
    /// last field.
    pub fn fit_trailing_separators(
        &mut self,
        names: &[String],
        is_fitted: bool,
        rows: &[&Record],
        text: &[u8],
        index: &Index,
    ) {
        let last_named = names.iter().rposition(|name| !name.is_empty());
        let named = last_named.map_or(0, |last| last + 1);
        if is_fitted {
            return self.blank_fields.extend(named..names.len());
        }
        let widths: Vec<usize> = (rows.iter())
            .filter(|row| self.is_blank_from(names.len(), text, index, row))
            .map(|row| row.fields as usize)
            .filter(|&width| width >= named)
            .collect();
        let commonest = widths.iter().max_by_key(|&width| {
            let votes = widths.iter().filter(|&other| other == width).count();
            (votes, Reverse(width.abs_diff(names.len())))
        });
        if let Some(&width) = commonest {
            self.fields = width;
            self.blank_fields.extend(names.len()..width);
        }
    }

    /// Whether a record is no row at all.
    #[inline]
    pub fn skips(&self, plan: &ReadPlan, text: &[u8], index: &Index, record: &Record) -> bool {
        match &text[record.span.range()] {
            [] if self.skips_empty_lines || plan.table.text.has_cells => true,
            b"\\." if self.dialect.quoting == Quoting::Escapes(b'\\') => true,
            _ => plan.table.text.trim && self.is_blank_from(0, text, index, record),
        }
    }

    /// Whether the fields from number `first` on hold nothing but spaces.
    fn is_blank_from(&self, first: usize, text: &[u8], index: &Index, record: &Record) -> bool {
        (first..record.fields as usize).all(|field| self.is_blank(field, text, index, record))
    }

    fn is_blank(&self, field: usize, text: &[u8], index: &Index, record: &Record) -> bool {
        let mut buffer = Vec::new();
        let raw = &text[record.field(field, &index.ends, self.dialect.delimiter.len())];
        let (value, _) = self.dialect.quoting.value(raw, &mut buffer);
        value.iter().all(|&byte| byte == b' ')
    }

    /// Why a record's fields do not suit the table, and the column that this concerns.
    pub fn misfit(
        &self,
        plan: &ReadPlan,
        text: &[u8],
        index: &Index,
        record: &Record,
    ) -> Option<(Option<usize>, Error)> {
        if let (Some(stray), Quoting::Quotes(quotes)) =
            (index.stray_in(record), self.dialect.quoting)
        {
            let column = self
                .bindings
                .iter()
                .find(|(_, field)| *field == stray.field);
            let error = quotes.text_after_quote(&text[record.span.start as usize..stray.at]);
            return Some((column.map(|(column, _)| *column), error));
        }
        let mut found = record.fields as usize;
        if plan.table.text.trailing_delimiter && found == self.fields + 1 {
            found -= usize::from(self.is_blank(self.fields, text, index, record));
        }
        let explain = |message: String| {
            let detail = format!("Expected {} fields, but found {found}.", self.fields);
            Error::bad_file(message).with_detail(detail)
        };
        let may_be_short = plan.table.fill_missing_fields || plan.table.text.has_cells;
        if found < self.fields && !may_be_short {
            let missing = self.bindings.iter().filter(|(_, field)| *field >= found);
            let column = missing
                .min_by_key(|(_, field)| *field)
                .map(|(column, _)| *column);
            let message = match column {
                Some(column) => format!(
                    "missing data for column \"{}\"",
                    plan.table.columns[column].name
                ),
                None => format!("missing data for field {} of the header", found + 1),
            };
            return Some((column, explain(message)));
        }
        if plan.table.text.ignore_extra_data || self.bindings.is_empty() {
            return None;
        }
        let message = "extra data after last expected column";
        if found > self.fields {
            return Some((None, explain(message.to_owned())));
        }
        let is_blank = (self.blank_fields.iter())
            .all(|&field| field >= found || self.is_blank(field, text, index, record));
        (!is_blank).then(|| (None, Error::bad_file(message)))
    }
}
