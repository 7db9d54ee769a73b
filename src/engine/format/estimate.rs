//! How many rows objects of text usually hold.

use crate::codec;
use crate::definition::{Codec, Column, ColumnType, Container, Declares, TableDefinition};
use crate::files::members::is_named_as_archive;
use crate::store::Object;

/// The usual gain of compressing text.
const COMPRESSION: f64 = 4.0;

pub fn rows_by_size(table: &TableDefinition, objects: &[Object]) -> f64 {
    if table.format.container == Container::Value {
        return objects.len() as f64;
    }
    let bytes = |object: &Object| object.size as f64 * expansion(table, object);
    objects.iter().map(bytes).sum::<f64>() / record_bytes(table)
}

fn expansion(table: &TableDefinition, object: &Object) -> f64 {
    let by_name = || codec::detect(&[], &object.key);
    let is_packed = is_named_as_archive(&object.key) && !object.key.ends_with(".tar");
    match (is_packed || table.codec.unwrap_or_else(by_name) != Codec::None)
        && table.format.container == Container::Text
    {
        true => COMPRESSION,
        false => 1.0,
    }
}

/// What a row usually takes as text.
fn record_bytes(table: &TableDefinition) -> f64 {
    use ColumnType as T;
    let field = |column: &Column| {
        let value = match column.ty {
            T::Bool => 2,
            T::Int2 | T::Int4 => 5,
            T::Int8 | T::Numeric(_) | T::Float4 | T::Float8 | T::Time { .. } => 8,
            T::Date => 11,
            T::Timestamp { .. } | T::TimestampTz { .. } => 22,
            T::Uuid => 37,
            T::Char {
                length: Some(length),
            }
            | T::Varchar {
                length: Some(length),
            } => 1 + length.min(15) as usize,
            T::Text | T::Char { .. } | T::Varchar { .. } => 16,
            _ => 50,
        };
        let is_named = table.format.declares == Declares::Names;
        value + usize::from(is_named) * (column.name_in_file().len() + r#""":"#.len())
    };
    let in_file = table.columns.iter().filter(|column| column.is_in_file());
    in_file.map(field).sum::<usize>().max(1) as f64
}
