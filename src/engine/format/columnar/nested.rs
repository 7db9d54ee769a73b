//! Writes nested values as JSON, and as the literals of arrays and composite types.

use std::ops::Range;

use serde_json::value::RawValue;

use super::bind::Members;
use super::exact::{Exact, Misfit, Rules, convert_stored};
use super::item::Item;
use super::types::Field;
use super::vector::{Vector, View};
use crate::definition::ColumnType;
use crate::value::literal::{Array, Flaw, holds_lists, quote};
use crate::value::output::Value;

/// Each key within a key doubles the escapes in it.
const MAX_KEYS_OPEN: usize = 2;

type Written = Result<(), Misfit>;

pub fn json(item: &Item) -> Result<Vec<u8>, Misfit> {
    let mut writer = Json::default();
    writer.value(item);
    writer.misfit.map_or(Ok(writer.out), Err)
}

/// The value as JSON for a person to read, whatever is wrong with it.
pub fn show(item: &Item) -> String {
    let mut writer = Json::default();
    writer.value(item);
    String::from_utf8_lossy(&writer.out).into_owned()
}

/// A row as an error table keeps it: JSON from which its columns would get the same values.
/// `column` gives the type that a field is read as.
pub fn record<'a>(
    fields: &[Field],
    vectors: &[Vector],
    row: usize,
    rules: Rules,
    column: impl Fn(usize) -> Option<(&'a ColumnType, &'a Members)>,
) -> Vec<u8> {
    let mut writer = Json::default();
    writer.each(*b"{}", 0..fields.len(), |json, at| {
        json.key(&Item::Text(fields[at].name.as_bytes()));
        let view = View::new(&fields[at].ty, &vectors[at]);
        let (item, mut text) = (view.item(row), Vec::new());
        let converted = column(at).and_then(|(ty, members)| {
            let members = members.of_row(view.vector, row);
            Some((ty, convert_stored(view.ty, &item, ty, members, rules).ok()?))
        });
        match converted {
            None | Some((_, Exact::Null)) => json.value(&item),
            // JSON's null would come back as SQL's, so it is kept in a form that must be mended.
            Some((ColumnType::Json | ColumnType::Jsonb, Exact::Text(text)))
                if text.trim_ascii() == b"null" =>
            {
                json.out.extend(b"'null'")
            }
            Some((ColumnType::Json | ColumnType::Jsonb, Exact::Text(text))) => {
                json.out.extend(&*text)
            }
            Some((ColumnType::Bool, Exact::Int(value))) => json.value(&Item::Bool(value != 0)),
            Some((ty, Exact::Int(value))) if ty.is_integer() => {
                json.value(&Item::Int(value.into()))
            }
            Some((ColumnType::Float4, Exact::Float(value))) => {
                json.value(&Item::Float4(value as f32))
            }
            Some((_, Exact::Float(value))) => json.value(&Item::Float8(value)),
            Some((_, Exact::Decimal(value))) => json.value(&Item::Decimal(value)),
            Some((ty, exact)) => {
                print(exact, ty, &mut text);
                json.string(&text);
            }
        }
    });
    writer.out
}

#[derive(Default)]
struct Json {
    out: Vec<u8>,
    /// The first thing that JSON could not hold.
    misfit: Option<Misfit>,
    keys_open: usize,
}

impl Json {
    /// Scalars are written as `to_json` writes them.
    fn value(&mut self, item: &Item) {
        match *item {
            Item::Null => self.out.extend_from_slice(b"null"),
            Item::Bool(_) | Item::Int(_) | Item::Decimal(_) | Item::LongDecimal(_) => {
                item.print(b'T', &mut self.out);
            }
            Item::Float4(value) if value.is_finite() => item.print(b'T', &mut self.out),
            Item::Float8(value) if value.is_finite() => item.print(b'T', &mut self.out),
            Item::Json(text) if serde_json::from_slice::<&RawValue>(text).is_ok() => {
                self.out.extend_from_slice(text);
            }
            Item::List(items, ref rows) => {
                self.each(*b"[]", rows.clone(), |json, row| {
                    json.value(&items.item(row))
                });
            }
            Item::Map([keys, values], ref rows) => self.each(*b"{}", rows.clone(), |json, row| {
                json.key(&keys.item(row));
                json.value(&values.item(row));
            }),
            Item::Struct(fields, vectors, row) => self.each(*b"{}", 0..fields.len(), |json, at| {
                json.key(&Item::Text(fields[at].name.as_bytes()));
                json.value(&View::new(&fields[at].ty, &vectors[at]).item(row));
            }),
            Item::Json(_) | Item::Invalid => self.refuse(item, Misfit::Invalid),
            Item::FarTime(_) => self.refuse(item, Misfit::TimeOutOfRange),
            _ => self.quoted(item),
        }
    }

    fn refuse(&mut self, item: &Item, misfit: Misfit) {
        self.misfit.get_or_insert(misfit);
        self.quoted(item);
    }

    fn each(&mut self, brackets: [u8; 2], range: Range<usize>, write: impl Fn(&mut Self, usize)) {
        self.out.push(brackets[0]);
        for index in range.clone() {
            if index > range.start {
                self.out.push(b',');
            }
            write(self, index);
        }
        self.out.push(brackets[1]);
    }

    /// A key that is no string is the string of its JSON.
    fn key(&mut self, key: &Item) {
        let start = self.out.len();
        self.keys_open += 1;
        match self.keys_open > MAX_KEYS_OPEN {
            true => self.refuse(&Item::Invalid, Misfit::Kind),
            false => self.value(key),
        }
        self.keys_open -= 1;
        if self.out[start] != b'"' {
            let text = self.out.split_off(start);
            self.string(&text);
        }
        self.out.push(b':');
    }

    fn quoted(&mut self, item: &Item) {
        if let Item::Text(text) = item {
            return self.string(text);
        }
        let mut text = Vec::new();
        item.print(b'T', &mut text);
        self.string(&text);
    }

    /// Bytes that are not UTF-8 pass through, and are refused with the whole text.
    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.out.extend_from_slice(&[b'\\', byte]),
                b'\n' => self.out.extend_from_slice(b"\\n"),
                ..b' ' => self.out.extend(format!("\\u{byte:04x}").bytes()),
                _ => self.out.push(byte),
            }
        }
        self.out.push(b'"');
    }
}

/// A list, map or struct as the input function of `ty` takes it.
pub fn literal(
    item: &Item,
    ty: &ColumnType,
    members: &Members,
    rules: Rules,
) -> Result<Vec<u8>, Misfit> {
    let mut out = Vec::new();
    match (item, ty) {
        (_, ColumnType::Text | ColumnType::Varchar { .. } | ColumnType::Char { .. })
        | (_, ColumnType::Json | ColumnType::Jsonb) => return json(item),
        (
            Item::List(items, rows),
            ColumnType::Array {
                element, delimiter, ..
            },
        ) => {
            let array = &mut Array::new(&mut out, *delimiter);
            dimension(*items, rows.clone(), element, members, rules, array)?;
        }
        // Types such as pgvector's read a list of numbers.
        (Item::List(..), ColumnType::DateRange | ColumnType::Other) => return json(item),
        (&Item::Struct(fields, vectors, row), ColumnType::Composite(attributes)) => {
            out.push(b'(');
            for (index, (name, ty)) in attributes.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                match members.get(index) {
                    Some((at, members)) => {
                        let view = View::new(&fields[at].ty, &vectors[at]);
                        member(view, row, ty, members, rules, b"", &mut out)?;
                    }
                    None if rules.fill_missing_fields => {}
                    None => return Err(Misfit::MissingField(name.clone())),
                }
            }
            out.push(b')');
        }
        _ => return Err(Misfit::Kind),
    }
    Ok(out)
}

impl From<Flaw> for Misfit {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::TooLong => Self::OutOfRange,
            Flaw::TooDeep | Flaw::Uneven | Flaw::EmptyDimension => Self::Kind,
        }
    }
}

fn dimension(
    items: View,
    rows: Range<usize>,
    ty: &ColumnType,
    members: &Members,
    rules: Rules,
    array: &mut Array,
) -> Written {
    array.open()?;
    for row in rows {
        match items.item(row) {
            Item::List(inner, rows) if !holds_lists(ty) => {
                let members = members.of_row(items.vector, row);
                dimension(inner, rows, ty, members, rules, array)?
            }
            _ => member(items, row, ty, members, rules, b"NULL", array.element()?)?,
        }
    }
    Ok(array.close()?)
}

/// Appends an array's element or a composite's field.
fn member(
    view: View,
    row: usize,
    ty: &ColumnType,
    members: &Members,
    rules: Rules,
    null: &[u8],
    out: &mut Vec<u8>,
) -> Written {
    let start = out.len();
    let members = members.of_row(view.vector, row);
    match convert_stored(view.ty, &view.item(row), ty, members, rules)? {
        Exact::Null => {
            out.extend_from_slice(null);
            return Ok(());
        }
        exact => print(exact, ty, out),
    }
    Ok(quote(out, start)?)
}

fn print(value: Exact, ty: &ColumnType, out: &mut Vec<u8>) {
    match value {
        Exact::Null => {}
        Exact::Int(value) => match ty {
            ColumnType::Date => Value::Date(value as i32),
            ColumnType::Time { .. } => Value::Time(value),
            ColumnType::Timestamp { .. } => Value::Timestamp(value),
            ColumnType::TimestampTz { .. } => Value::TimestampTz {
                micros: value,
                offset: 0,
            },
            _ => Value::Int(value),
        }
        .print(out),
        Exact::Float(value) => Value::Float8(value).print(out),
        Exact::Decimal(value) => Item::Decimal(value).print(b' ', out),
        Exact::Uuid(bytes) => Value::Uuid(bytes).print(out),
        Exact::Bytes(bytes) => Value::Bytea(bytes).print(out),
        Exact::Text(text) => out.extend_from_slice(&text),
    }
}
