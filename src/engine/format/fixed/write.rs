//! Fixed-width rows: each value at one side of its field, and spaces everywhere else.

use std::sync::Arc;

use super::read::trim_blanks;
use crate::definition::{Column, ColumnType, FileEncoding, Position, WidthUnit};
use crate::format::text::write::{
    FileText, LineFormat, LineWriter, OlderRecords, Refusal, unlike, value_context,
};
use crate::format::write::{WritePlan, Writer};
use crate::value::charset::Charsets;
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState};

const HOLDS_LINE_END: Refusal = Refusal {
    detail: "A fixed-width field cannot hold a line end.",
    hint: "Use format 'csv'.",
};
const LOSES_BLANKS: Refusal = Refusal {
    detail: "Its trailing spaces could not be told from the padding.",
    hint: "Write rtrim(value), or use format 'csv'.",
};
const LOSES_INDENT: Refusal = Refusal {
    detail: "Its leading spaces could not be told from the padding.",
    hint: "Write ltrim(value), or set out_fix_alignment 'align_left'.",
};
const GAINS_BLANKS: Refusal = Refusal {
    detail: "With preserve_blanks, the padding would become part of it.",
    hint: "Pad it to the field's width with rpad(), or drop the option preserve_blanks.",
};

struct Field {
    index: usize,
    /// Its place among the columns that are in the file.
    number: usize,
    column: Column,
    position: Position,
    is_at_right: bool,
}

struct FixedRow {
    /// From left to right.
    fields: Vec<Field>,
    unit: WidthUnit,
    /// Bytes that one space takes in the file.
    space_bytes: usize,
    null: Vec<u8>,
    eol: Option<Vec<u8>>,
    preserve_blanks: bool,
    /// Its formatter pads whatever blanks a value has.
    is_greenplums: bool,
    file_text: FileText,
    charsets: Arc<dyn Charsets>,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    LineWriter::shared(plan, FixedRow::new(plan)?)
}

/// What DWS aligns as a string.
fn is_string(column: &Column) -> bool {
    use ColumnType as T;
    let has_characters = matches!(
        column.ty,
        T::Text | T::Varchar { .. } | T::Char { .. } | T::Bytea
    );
    (has_characters && !column.options.is_hex) || ["name", "\"char\""].contains(&&*column.type_name)
}

impl FixedRow {
    fn new(plan: &WritePlan) -> Result<Self> {
        let invalid = |message| Error::new(SqlState::INVALID_TABLE_DEFINITION, message);
        let mut fields = Vec::new();
        for (number, (index, column)) in plan.file_columns().enumerate() {
            let position = (column.options.position).ok_or_else(|| {
                invalid(format!(
                    "column \"{}\" has no position or width",
                    column.name
                ))
            })?;
            fields.push(Field {
                index,
                number,
                is_at_right: plan.table.text.aligns_right && is_string(column),
                column: column.clone(),
                position,
            });
        }
        fields.sort_by_key(|field| field.position.offset);
        let text = &plan.table.text;
        Ok(Self {
            fields,
            unit: text.width_unit,
            space_bytes: if text.encoding == Some(FileEncoding::Utf16) {
                2
            } else {
                1
            },
            null: plan.charsets.to_database(&text.null)?,
            eol: text
                .eol
                .as_deref()
                .map(|eol| plan.charsets.to_database(eol))
                .transpose()?,
            preserve_blanks: text.preserve_blanks,
            is_greenplums: text.is_greenplums,
            file_text: FileText::new(plan),
            charsets: plan.charsets.clone(),
        })
    }

    fn width(&self, text: &[u8]) -> Result<usize> {
        Ok(match self.unit {
            _ if text.is_ascii() => text.len(),
            WidthUnit::Chars => self.charsets.char_count(self.charsets.database(), text),
            WidthUnit::Bytes => {
                let mut converted = text.to_vec();
                self.file_text.convert(&mut converted, 0)?;
                converted.len() / self.space_bytes
            }
        })
    }

    fn write_line<'a>(
        &self,
        cell: impl Fn(&Field) -> Value<'a>,
        checked: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let line_start = out.len();
        let mut filled = 0;
        for field in &self.fields {
            let (value, Position { offset, length }) = (cell(field), field.position);
            out.resize(out.len() + offset - filled, b' ');
            let start = out.len();
            match value {
                Value::Null => out.extend_from_slice(&self.null),
                _ => value.print_in(&field.column, out),
            }
            if matches!(field.column.ty, ColumnType::Char { length: Some(_) }) {
                out.truncate(start + trim_blanks(&out[start..]).len());
            }
            let context = || value_context(&*self.charsets, &field.column, value);
            let width = self
                .width(&out[start..])
                .map_err(|error| error.with_context(context()))?;
            if width > length {
                let message = format!("value too wide for column \"{}\"", field.column.name);
                return Err(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message)
                    .with_detail(format!(
                        "It has a width of {width}, and the field one of {length}."
                    ))
                    .with_context(context()));
            }
            let mut refusal = None;
            if checked && value != Value::Null {
                refusal = self.refusal(field, &out[start..], width < length);
            }
            out.resize(out.len() + length - width, b' ');
            if field.is_at_right {
                // A `char(n)` ends in blanks of its own.
                let own = match field.column.ty {
                    ColumnType::Char { length: Some(own) } if checked && value != Value::Null => {
                        own as usize
                    }
                    _ => 0,
                };
                out[start..].rotate_right(length - own.clamp(width, length));
            }
            filled = offset + length;
            if let Some(refusal) = refusal.or_else(|| self.ends_line(out, line_start, start)) {
                return Err(refusal.error(&*self.charsets, &field.column, value));
            }
        }
        Ok(())
    }

    /// What a line holds in each field, in the order of the columns.
    fn cut(&self, mut line: &[u8]) -> Result<Vec<String>> {
        let (mut texts, mut at) = (vec![Vec::new(); self.fields.len()], 0);
        while !line.is_empty() {
            let length = self.charsets.char_len(self.charsets.database(), line);
            let character;
            (character, line) = line.split_at(length.min(line.len()));
            let started = (self.fields).partition_point(|field| field.position.offset <= at);
            if let Some(Field {
                number, position, ..
            }) = self.fields[..started].last()
                && at < position.offset + position.length
            {
                texts[*number].extend_from_slice(character);
            }
            at += self.width(character)?;
        }
        let text = |text: &Vec<u8>| self.charsets.display(text).trim().to_owned();
        Ok(texts.iter().map(text).collect())
    }

    fn refusal(&self, field: &Field, text: &[u8], is_padded: bool) -> Option<Refusal> {
        use ColumnType as T;
        let trimmed = trim_blanks(text);
        let ignores_blanks = !matches!(
            field.column.ty,
            T::Text | T::Varchar { .. } | T::Char { length: None } | T::Bytea | T::Json | T::Other
        );
        if self.is_greenplums {
            (trimmed == self.null && !trimmed.is_empty()).then_some(Refusal::EQUALS_NULL)
        } else if trimmed.is_empty() {
            Some(Refusal::EMPTY_IS_NULL)
        } else if field.is_at_right && text.starts_with(b" ") {
            Some(LOSES_INDENT)
        } else if trimmed == self.null {
            Some(Refusal::EQUALS_NULL)
        } else if self.preserve_blanks {
            (is_padded && !ignores_blanks).then_some(GAINS_BLANKS)
        } else {
            (trimmed != text).then_some(LOSES_BLANKS)
        }
    }

    /// Looks for a line end that the field at `start` completes, or that would start inside it.
    fn ends_line(&self, out: &[u8], line_start: usize, start: usize) -> Option<Refusal> {
        let found = match &self.eol {
            Some(eol) if eol.is_empty() => false,
            Some(eol) if !eol.iter().all(|byte| b"\r\n".contains(byte)) => {
                let from = start.saturating_sub(eol.len()).max(line_start);
                let ended = [&out[from..], eol].concat();
                memchr::memmem::find(&ended, eol) != Some(out.len() - from)
            }
            _ => memchr::memchr2(b'\r', b'\n', &out[start..]).is_some(),
        };
        found.then_some(HOLDS_LINE_END)
    }
}

impl LineFormat for FixedRow {
    fn frame_bytes(&self) -> usize {
        self.fields
            .last()
            .map_or(0, |last| last.position.offset + last.position.length)
    }

    fn write_row(&self, rows: &Rows, row: usize, _: bool, out: &mut Vec<u8>) -> Result<()> {
        self.write_line(|field| rows.value(row, field.index), true, out)
    }

    fn check_older(&self, older: &OlderRecords) -> Result<()> {
        let last_start = self.fields.last().map_or(0, |last| last.position.offset);
        let (lines, frame) = (older.lines()?, self.frame_bytes());
        for &(number, line) in &lines {
            let width = self.width(line)?;
            if width <= last_start || self.width(trim_blanks(line))? > frame {
                return Err(unlike("with another number or width of fields").with_detail(format!(
                    "The table's lines have a width of {frame}, and its line {number} one of {width}."
                )));
            }
        }
        match lines.first() {
            Some((_, first)) => older.check_header(&self.cut(first)?),
            None => Ok(()),
        }
    }

    fn write_header(&self, names: &[Vec<u8>], _: bool, out: &mut Vec<u8>) -> Result<()> {
        self.write_line(|field| Value::Text(&names[field.number]), false, out)
    }
}
