//! JSON Lines: one object a row, with a key for every column.

use std::sync::Arc;

use super::read::check_depth;
use crate::Result;
use crate::definition::Binding;
use crate::definition::{Column, ColumnType};
use crate::format::text::write::{LineFormat, LineWriter, OlderRecords, Refusal, unlike};
use crate::format::write::{WritePlan, Writer};
use crate::value::charset::Charsets;
use crate::value::output::literal::{Element, array_elements, record_fields};
use crate::value::output::{Rows, Value};

const IS_JSON_NULL: Refusal = Refusal {
    detail: "JSON's null would read back as NULL.",
    hint: "Write nullif(value::jsonb, 'null'), or declare the column as text.",
};
const HAS_OUTER_SPACE: Refusal = Refusal {
    detail: "A line of JSON cannot keep a value's line breaks or the spaces around it.",
    hint: "Declare the column as jsonb.",
};

/// How the text of a type becomes JSON.
enum Shape {
    Bool,
    Number,
    String,
    Json,
    Array(Box<Shape>, u8),
    /// Each field with its `"name":`.
    Object(Vec<(Vec<u8>, Shape)>),
}

impl Shape {
    fn of(ty: &ColumnType, charsets: &dyn Charsets) -> Result<Self> {
        use ColumnType as T;
        Ok(match ty {
            T::Bool => Self::Bool,
            T::Int2 | T::Int4 | T::Int8 | T::Float4 | T::Float8 | T::Numeric(_) => Self::Number,
            T::Json | T::Jsonb => Self::Json,
            T::Array {
                element, delimiter, ..
            } => match Self::of(element, charsets)? {
                // An element that is an array could not be told from another dimension.
                Self::Json | Self::Array(..) => Self::String,
                shape => Self::Array(shape.into(), *delimiter),
            },
            T::Composite(fields) if !fields.is_empty() => {
                let field =
                    |(name, ty): &(String, T)| Ok((key(name, charsets)?, Self::of(ty, charsets)?));
                Self::Object(fields.iter().map(field).collect::<Result<_>>()?)
            }
            _ => Self::String,
        })
    }

    fn write(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), Refusal> {
        match self {
            Self::Bool => out.extend_from_slice(if text == b"t" { b"true" } else { b"false" }),
            Self::Number if text.last().is_some_and(u8::is_ascii_digit) => {
                out.extend_from_slice(text)
            }
            Self::Json if text == b"null" => return Err(IS_JSON_NULL),
            Self::Json
                if text.trim_ascii() != text || memchr::memchr2(b'\n', b'\r', text).is_some() =>
            {
                return Err(HAS_OUTER_SPACE);
            }
            Self::Json => out.extend_from_slice(text),
            Self::Array(shape, delimiter)
                if let Some(elements) = array_elements(text, *delimiter) =>
            {
                shape.write_elements(&elements, out)?;
            }
            Self::Object(shapes) if let Some(fields) = record_fields(text) => {
                for (number, ((key, shape), field)) in shapes.iter().zip(fields).enumerate() {
                    out.push(if number == 0 { b'{' } else { b',' });
                    out.extend_from_slice(key);
                    match field {
                        Some(text) => shape.write(&text, out)?,
                        None => out.extend_from_slice(b"null"),
                    }
                }
                out.push(b'}');
            }
            _ => write_string(text, out),
        }
        Ok(())
    }

    fn write_elements(&self, elements: &[Element], out: &mut Vec<u8>) -> Result<(), Refusal> {
        out.push(b'[');
        for (number, element) in elements.iter().enumerate() {
            if number > 0 {
                out.push(b',');
            }
            match element {
                Element::Null => out.extend_from_slice(b"null"),
                Element::Value(text) => self.write(text, out)?,
                Element::Array(inner) => self.write_elements(inner, out)?,
            }
        }
        out.push(b']');
        Ok(())
    }
}

fn key(name: &str, charsets: &dyn Charsets) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    write_string(&charsets.to_database(name)?, &mut key);
    key.push(b':');
    Ok(key)
}

/// By hand, as the text is in the database's encoding and need not be UTF-8.
fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text
        .iter()
        .position(|byte| matches!(byte, 0..32 | b'"' | b'\\'))
    {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            byte @ (b'"' | b'\\') => out.extend([b'\\', byte]),
            byte @ (8..=10 | 12 | 13) => out.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]),
            byte => out.extend(format!("\\u{byte:04x}").bytes()),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

struct Member {
    index: usize,
    column: Column,
    key: Vec<u8>,
    shape: Shape,
}

struct JsonRow {
    members: Vec<Member>,
    charsets: Arc<dyn Charsets>,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    LineWriter::shared(plan, JsonRow::new(plan)?)
}

impl JsonRow {
    fn new(plan: &WritePlan) -> Result<Self> {
        let member = |(index, column): (usize, &Column)| {
            Ok(Member {
                index,
                column: column.clone(),
                key: key(column.name_in_file(), &*plan.charsets)?,
                shape: Shape::of(&column.ty, &*plan.charsets)?,
            })
        };
        Ok(Self {
            members: plan.file_columns().map(member).collect::<Result<_>>()?,
            charsets: plan.charsets.clone(),
        })
    }
}

impl LineFormat for JsonRow {
    fn frame_bytes(&self) -> usize {
        self.members.iter().map(|member| member.key.len()).sum()
    }

    /// JSON's fields go by name, so they may differ, as long as a scan would find a column in them.
    fn check_older(&self, older: &OlderRecords) -> Result<()> {
        if older.text.trim_ascii_start().starts_with(b"[") {
            return Err(unlike("that holds a JSON array")
                .with_hint("Export its rows again, which writes them as JSON Lines."));
        }
        let keys = match older.first_json_keys() {
            None => return Ok(()),
            Some(Err(error)) if error.is_eof() && !older.is_whole => return Ok(()),
            Some(keys) => keys.map_err(|_| {
                unlike("that does not hold JSON Lines")
                    .with_hint("Check the options file_name and format.")
            })?,
        };
        let bindings = older.matcher().bind(keys.keys().map(String::as_str));
        if !keys.is_empty() && bindings.iter().all(|one| *one == Binding::Missing) {
            return Err(unlike("with other fields")
                .with_detail("Its first record has none of the table's columns."));
        }
        Ok(())
    }

    fn write_row(&self, rows: &Rows, row: usize, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let (start, mut printed) = (out.len(), Vec::with_capacity(64));
        for (number, member) in self.members.iter().enumerate() {
            out.push(if number == 0 { b'{' } else { b',' });
            out.extend_from_slice(&member.key);
            let value = rows.value(row, member.index);
            let text = match value {
                Value::Null => {
                    out.extend_from_slice(b"null");
                    continue;
                }
                Value::Text(text) => text,
                _ => {
                    printed.clear();
                    value.print(&mut printed);
                    &printed
                }
            };
            (member.shape.write(text, out))
                .map_err(|refusal| refusal.error(&*self.charsets, &member.column, value))?;
        }
        out.push(b'}');
        check_depth(&out[start..])
    }
}
