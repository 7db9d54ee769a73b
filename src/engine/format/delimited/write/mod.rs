//! CSV and TEXT rows: `COPY TO`'s bytes, and more protection only where those would not read back.

mod older;
mod protect;
mod separators;

use std::sync::Arc;

use crate::definition::Column;
use crate::format::text::write::{LineFormat, LineWriter, OlderRecords};
use crate::format::write::{WritePlan, Writer};
use crate::value::charset::Charsets;
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState};
use protect::{HOLDS_SEPARATOR, IS_END_MARKER};
use separators::Separators;

/// Everything that printing a number, date, boolean or UUID can give.
const PLAIN_VALUE_BYTES: &[u8] = b"0123456789abcdef+-.: tNIinyBC";
const END_MARKER: &[u8] = b"\\.";

#[derive(Clone, Copy)]
enum Protection {
    Quote { quote: u8, escape: u8 },
    Escape(u8),
    None,
}

/// How far a row departs from the least protection.
#[derive(Clone, Copy, Default)]
struct Care {
    is_header: bool,
    /// The first byte must not be the value's own.
    disguise_start: bool,
    /// Every character that a separator uses is protected.
    against_straddling: bool,
}

struct Field {
    index: usize,
    column: Column,
}

pub struct DelimitedRow {
    fields: Vec<Field>,
    separators: Separators,
    null: Vec<u8>,
    protection: Protection,
    special: [bool; 256],
    /// The special bytes other than control characters: of the delimiter, the eol and the mark.
    printable_special: [u8; 3],
    /// Whether no number, date, boolean or UUID can hold a special byte or equal the null string.
    plain_values_are_safe: bool,
    /// Whether each row is checked by splitting it again.
    verifies: bool,
    is_csv: bool,
    /// It writes an empty string under an empty null string as it is.
    is_greenplums: bool,
    charsets: Arc<dyn Charsets>,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    LineWriter::shared(plan, DelimitedRow::new(plan)?)
}

impl DelimitedRow {
    pub fn new(plan: &WritePlan) -> Result<Self> {
        let text = &plan.table.text;
        let is_csv = plan.table.format.has_quotes();
        let separators = Separators::new(plan)?;
        let (protection, marks) = match (text.quote, text.escape) {
            (Some(quote), escape) if is_csv => {
                let escape = escape.unwrap_or(quote);
                (
                    Protection::Quote { quote, escape },
                    vec![quote, b'\r', b'\n'],
                )
            }
            (_, Some(escape)) if !is_csv => (
                Protection::Escape(escape),
                (8..=13).chain([escape]).collect(),
            ),
            _ => (Protection::None, Vec::new()),
        };
        let mut special = [false; 256];
        for byte in separators.single_bytes().into_iter().chain(marks) {
            special[usize::from(byte)] = true;
        }
        let is_special = |byte: &u8| special[usize::from(*byte)];
        let mut printable = (b' '..=u8::MAX).filter(is_special);
        let null = plan.charsets.to_database(&text.null)?;
        if !is_csv && null == END_MARKER && plan.file_columns().count() == 1 {
            let message = "cannot write a one-column table whose null string is \\.";
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
                .with_detail(IS_END_MARKER.detail));
        }
        Ok(Self {
            fields: (plan.file_columns())
                .map(|(index, column)| Field {
                    index,
                    column: column.clone(),
                })
                .collect(),
            printable_special: std::array::from_fn(|_| printable.next().unwrap_or(0)),
            plain_values_are_safe: !PLAIN_VALUE_BYTES.iter().any(is_special)
                && (null.is_empty() || !null.iter().all(|byte| PLAIN_VALUE_BYTES.contains(byte))),
            verifies: separators.can_straddle() || (null != b"\\N" && null.iter().any(is_special)),
            separators,
            null,
            protection,
            special,
            is_csv,
            is_greenplums: text.is_greenplums,
            charsets: plan.charsets.clone(),
        })
    }

    /// Appends a row in the database's encoding, without its line end.
    pub fn write(&self, rows: &Rows, row: usize, out: &mut Vec<u8>) -> Result<()> {
        self.write_row(rows, row, false, out)
    }

    #[inline(always)]
    fn write_line<'a>(
        &self,
        cell: impl Fn(usize) -> Value<'a>,
        care: Care,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if !self.verifies {
            return self.write_fields(&cell, care, out, |_| ());
        }
        let start = out.len();
        let mut attempt = |against_straddling| -> Result<Option<usize>> {
            out.truncate(start);
            let mut ends = Vec::with_capacity(self.fields.len());
            let care = Care {
                against_straddling,
                ..care
            };
            self.write_fields(&cell, care, out, |end| ends.push(end - start))?;
            out.extend_from_slice(&self.separators.eol);
            let misread =
                self.misread_field(&out[start..], &ends, |field| cell(field) == Value::Null);
            out.truncate(out.len() - self.separators.eol.len());
            Ok(misread)
        };
        if attempt(false)?.is_some()
            && let Some(field) = attempt(true)?
        {
            let column = &self.fields[field].column;
            return Err(HOLDS_SEPARATOR.error(&*self.charsets, column, cell(field)));
        }
        Ok(())
    }

    #[inline(always)]
    fn write_fields<'a>(
        &self,
        cell: &impl Fn(usize) -> Value<'a>,
        mut care: Care,
        out: &mut Vec<u8>,
        mut field_ended: impl FnMut(usize),
    ) -> Result<()> {
        for (number, Field { column, .. }) in self.fields.iter().enumerate() {
            match self.separators.delimiter[..] {
                _ if number == 0 => {}
                [delimiter] => out.push(delimiter),
                ref delimiter => out.extend_from_slice(delimiter),
            }
            let value = cell(number);
            if matches!(value, Value::Null) {
                out.extend_from_slice(&self.null);
            } else {
                let start = out.len();
                value.print_in(column, out);
                let forced = care.disguise_start || (column.options.force_quote && !care.is_header);
                // A string is searched where it came from, as its copy is still on its way to memory.
                let is_unsafe = match value {
                    Value::Text(text) => self.needs_protection(text),
                    _ if self.plain_values_are_safe && !matches!(value, Value::Bytea(_)) => false,
                    _ => self.needs_protection(&out[start..]),
                };
                if forced || care.against_straddling || is_unsafe {
                    self.protect(out, start, forced, care)
                        .map_err(|refusal| refusal.error(&*self.charsets, column, cell(number)))?;
                }
            }
            care.disguise_start = false;
            field_ended(out.len());
        }
        Ok(())
    }

    /// The first field that a scan of `line` would not end where it was meant to end.
    fn misread_field(
        &self,
        line: &[u8],
        ends: &[usize],
        is_null: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let mut start = 0;
        for (field, &end) in ends.iter().enumerate() {
            let (rest, length) = (&line[start..], end - start);
            let is_whole = match self.protection {
                Protection::Quote { quote, .. } if rest[..length].contains(&quote) => {
                    !is_null(field)
                }
                Protection::Escape(escape) => {
                    self.separators.ends_field_at(rest, length, Some(escape))
                }
                _ => self.separators.ends_field_at(rest, length, None),
            };
            if !is_whole {
                return Some(field);
            }
            if self.separators.ends_row_early(&line[end..]) {
                return Some(field + 1);
            }
            start = end + self.separators.delimiter.len();
        }
        None
    }
}

impl LineFormat for DelimitedRow {
    fn frame_bytes(&self) -> usize {
        self.fields.len() * (self.null.len() + self.separators.delimiter.len())
    }

    fn write_row(
        &self,
        rows: &Rows,
        row: usize,
        disguise_start: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let care = Care {
            disguise_start,
            ..Care::default()
        };
        self.write_line(
            #[inline(always)]
            |field| rows.value(row, self.fields[field].index),
            care,
            out,
        )
    }

    fn check_older(&self, older: &OlderRecords) -> Result<()> {
        older::check_fields(older)
    }

    fn write_header(
        &self,
        names: &[Vec<u8>],
        disguise_start: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let care = Care {
            is_header: true,
            disguise_start,
            ..Care::default()
        };
        self.write_line(|field| Value::Text(&names[field]), care, out)
    }
}
