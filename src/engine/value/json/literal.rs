//! Writes JSON arrays and objects as PostgreSQL's array and composite literals.

use std::collections::HashMap;

use super::{Elements, Keys, Slot, replace_illegal_escapes, spare_keys, unescape};
use crate::definition::{ColumnType, Matcher, TableDefinition};
use crate::value::literal::{Array, Flaw, holds_lists, quote};
use crate::value::strict;
use crate::{Error, Result, SqlState};

type Fields = [(String, ColumnType)];

/// Writes the values of one column.
pub struct Literals<'a> {
    /// As for `unescape`.
    pub replaces: bool,
    is_strict: bool,
    /// For each composite type within the column's, by the address of its fields.
    composites: HashMap<*const Fields, (Matcher, Keys<'a>)>,
}

impl<'a> Literals<'a> {
    pub fn new(table: &TableDefinition) -> Self {
        Self {
            replaces: table.text.compatible_illegal_chars,
            is_strict: table.strict,
            composites: HashMap::new(),
        }
    }

    /// Appends the text that `ty` reads as `json`, which is not `null`.
    pub fn write(&mut self, json: &'a str, ty: &ColumnType, out: &mut Vec<u8>) -> Result<()> {
        let mut buffer = String::new();
        let text = match (ty, json.as_bytes()[0]) {
            (ColumnType::Json | ColumnType::Jsonb, _) if self.replaces => {
                replace_illegal_escapes(json, &mut buffer)
            }
            (ColumnType::Json | ColumnType::Jsonb, _) => json,
            (_, b'"') => unescape(json, self.replaces, &mut buffer)?,
            (
                ColumnType::Array {
                    element, delimiter, ..
                },
                b'[',
            ) => {
                return self.dimension(json, element, &mut Array::new(out, *delimiter));
            }
            (ColumnType::Composite(fields), b'{') => return self.composite(json, fields, out),
            (ColumnType::Array { .. }, _) => return Err(misfit("expected a JSON array", json)),
            (ColumnType::Composite(_), _) => return Err(misfit("expected a JSON object", json)),
            _ if ty.is_integer() => whole_number(json),
            _ => json,
        };
        if self.is_strict
            && let Some(error) = strict::refusal(ty, text)
        {
            return Err(error);
        }
        out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// Appends an element or a field.
    fn quoted(&mut self, json: &'a str, ty: &ColumnType, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.write(json, ty, out)?;
        quote(out, start).map_err(flawed(json))
    }

    fn dimension(&mut self, json: &'a str, ty: &ColumnType, array: &mut Array) -> Result<()> {
        array.open().map_err(flawed(json))?;
        let mut write = |element: &'a str| {
            if element.starts_with('[') && !holds_lists(ty) {
                return self.dimension(element, ty, array);
            }
            let out = array.element().map_err(flawed(json))?;
            if element == "null" {
                out.extend_from_slice(b"NULL");
                return Ok(());
            }
            self.quoted(element, ty, out)
        };
        let mut written = Ok(());
        let walked = Elements(|element| {
            if written.is_ok() {
                written = write(element);
            }
        })
        .of(json);
        walked.map_err(|_| misfit("expected a JSON array", json))?;
        written?;
        array.close().map_err(flawed(json))
    }

    fn composite(&mut self, json: &'a str, fields: &Fields, out: &mut Vec<u8>) -> Result<()> {
        let slots = self.pick(json, fields)?;
        out.push(b'(');
        for (number, ((name, ty), slot)) in fields.iter().zip(slots).enumerate() {
            out.extend((number > 0).then_some(b','));
            if let Some(value) = slot.value(name)?.filter(|&value| value != "null") {
                self.quoted(value, ty, out)?;
            }
        }
        out.push(b')');
        Ok(())
    }

    fn pick(&mut self, json: &'a str, fields: &Fields) -> Result<Vec<Slot<'a>>> {
        let (names, keys) = self.composites.entry(fields).or_insert_with(|| {
            (
                Matcher::new(fields.iter().map(|(name, _)| name.as_str())),
                Keys::default(),
            )
        });
        (keys.read(names, json)).map_err(|_| misfit("expected a JSON object", json))?;
        if keys.are_all_strangers() {
            return Err(misfit(
                "no field of the composite type has a key in the JSON object",
                json,
            ));
        }
        let slots = keys.slots(names).collect();
        if self.is_strict && keys.may_have_spare() && !spare_keys(names, json).is_empty() {
            return Err(misfit(
                "the JSON object has a key that the composite type lacks",
                json,
            ));
        }
        Ok(slots)
    }
}

/// `7` for `7.0`, which is how programs with one type of number may write it.
#[inline]
pub fn whole_number(json: &str) -> &str {
    match json.as_bytes() {
        [.., b'0'] => json.trim_end_matches('0').strip_suffix('.').unwrap_or(json),
        _ => json,
    }
}

fn misfit(message: &str, json: &str) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        .with_detail(format!("The value is {json:.100}."))
}

fn flawed(json: &str) -> impl Fn(Flaw) -> Error {
    move |flaw| {
        let message = match flaw {
            Flaw::TooDeep => "an array cannot have more than 6 dimensions",
            Flaw::Uneven => "an array's elements must be nested equally deep",
            Flaw::EmptyDimension => "an array cannot hold an empty array",
            Flaw::TooLong => "an array or composite value cannot have more than 256 MB of text",
        };
        misfit(message, json)
    }
}
