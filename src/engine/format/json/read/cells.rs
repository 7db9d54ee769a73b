//! Turns the values that were picked for one column into its cells.

use memchr::memchr;

use super::Shared;
use crate::definition::{Column, ColumnType, PathStep};
use crate::value::input::CellWriter;
use crate::value::json::{Literals, Slot, unescape, whole_number};
use crate::{Error, Result};

pub struct Converter<'a> {
    shared: &'a Shared,
    column: &'a Column,
    literals: Literals<'a>,
    /// Whether UTF-8 is not the database's encoding.
    converts: bool,
    unescaped: String,
    literal: Vec<u8>,
    converted: Vec<u8>,
}

impl<'a> Converter<'a> {
    pub fn new(shared: &'a Shared, column: &'a Column) -> Self {
        Self {
            shared,
            column,
            literals: Literals::new(&shared.plan.table),
            converts: shared.to_database.converts(),
            unescaped: String::new(),
            literal: Vec::new(),
            converted: Vec::new(),
        }
    }

    /// Pushes the slot at `node` of each record.
    pub fn push_all(&mut self, records: &[&[Slot<'a>]], node: usize, cells: &mut CellWriter<'_>) {
        use ColumnType::{Array, Composite, Json, Jsonb};
        let ty = &self.column.ty;
        let is_as_written = !self.converts
            && cells.target().spelling.is_none()
            && !matches!(ty, Json | Jsonb | Array { .. } | Composite(_));
        let is_integer = ty.is_integer();
        cells.push_fields(
            records,
            #[inline(always)]
            |cells, record| {
                if let (true, Slot::Found(json)) = (is_as_written, record[node]) {
                    match json.as_bytes() {
                        [b'"', b'"'] => {}
                        [b'"', text @ .., _] if memchr(b'\\', text).is_none() => return Some(text),
                        [b'0'..=b'9' | b'-', ..] if is_integer => {
                            return Some(whole_number(json).as_bytes());
                        }
                        number @ [b'0'..=b'9' | b'-', ..] => return Some(number),
                        _ => {}
                    }
                }
                self.push(record[node], cells);
                None
            },
        );
    }

    #[inline(never)]
    fn push(&mut self, slot: Slot<'a>, cells: &mut CellWriter<'_>) {
        let pushed = match slot {
            Slot::Found(json) => self.push_value(json, cells),
            Slot::Missing if self.shared.plan.table.text.force_mapping => {
                cells.push_null();
                Ok(())
            }
            Slot::Missing => Err(self.missing()),
            Slot::Ambiguous => slot.value(&self.path()).map(drop),
        };
        if let Err(error) = pushed {
            cells.push_bad(error);
        }
    }

    #[inline]
    fn push_value(&mut self, json: &'a str, cells: &mut CellWriter<'_>) -> Result<()> {
        use ColumnType::{Array, Composite, Json, Jsonb};
        let ty = &self.column.ty;
        // A JSON number has one spelling, whatever separators the table gives those in strings.
        let (text, is_spelled) = match (json.as_bytes()[0], ty) {
            (b'n', _) => {
                cells.push_null();
                return Ok(());
            }
            (_, Json | Jsonb) if !self.literals.replaces => (json.as_bytes(), false),
            (_, Json | Jsonb | Array { .. } | Composite(_)) => {
                self.literal.clear();
                self.literals.write(json, ty, &mut self.literal)?;
                (&self.literal[..], false)
            }
            (b'"', _) => (
                unescape(json, self.literals.replaces, &mut self.unescaped)?.as_bytes(),
                true,
            ),
            _ if ty.is_integer() => (whole_number(json).as_bytes(), false),
            _ => (json.as_bytes(), !ty.is_number()),
        };
        let text = if self.converts && !text.is_ascii() {
            self.shared.to_database.field(text, &mut self.converted)?
        } else {
            text
        };
        if is_spelled {
            cells.push_field(text);
        } else {
            cells.push_text(text);
        }
        Ok(())
    }

    #[cold]
    fn missing(&self) -> Error {
        Error::bad_file(format!("missing data for column \"{}\"", self.column.name)).with_detail(
            format!(
                "The record has no \"{}\", and force_mapping is false.",
                self.path()
            ),
        )
    }

    fn path(&self) -> String {
        let Some(steps) = &self.column.options.json_path else {
            return self.column.name_in_file().to_owned();
        };
        let steps = steps.iter().map(|step| match step {
            PathStep::Key(key) => format!(".{key}"),
            PathStep::Index(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }
}
