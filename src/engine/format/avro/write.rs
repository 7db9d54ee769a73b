//! Writes Avro: each piece is a block, encoded on its own.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::codec;
use super::header::{self, Marker};
use super::wire::{significant, write_bytes, write_long};
use crate::codec::Compressor;
use crate::definition::{Codec, ColumnType};
use crate::format::columnar::gathered::Gathered;
use crate::format::columnar::outgoing::Layout;
use crate::format::columnar::types::{Clock, Field, FileType, Unit};
use crate::format::write::{AS_TEXT_HINT, ObjectWriter, Piece, Verbatim, WritePlan, Writer};
use crate::value::output::Rows;
use crate::{Error, Result, SqlState};

/// The one that the specification requires of every reader.
const DEFAULT_CODEC: Codec = Codec::Deflate;

struct AvroWriter {
    layout: Layout,
    codec: Codec,
    compressor: Compressor,
    header: Vec<u8>,
    marker: Marker,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    let layout = Layout::new(plan, own_type)?;
    let (codec, marker) = (plan.table.codec.unwrap_or(DEFAULT_CODEC), rand::random());
    let mut records = 0;
    let fields = (layout.fields.iter().enumerate())
        .map(|(at, field)| {
            check_name(
                &field.name,
                "Give the column another name, or the option name.",
            )?;
            describe_field(field, layout.is_required(at), &mut records)
        })
        .collect::<Result<Vec<_>>>()?;
    let schema = json!({"type": "record", "name": "row", "fields": fields});
    Ok(Arc::new(AvroWriter {
        header: header::write(&schema.to_string(), codec::name(codec), &marker),
        compressor: Compressor::new(codec, plan.compression_level())?,
        layout,
        codec,
        marker,
    }))
}

fn own_type(ty: &ColumnType) -> Option<FileType> {
    match ty {
        ColumnType::Time { .. } => Some(FileType::Time(Unit::Micros)),
        ColumnType::Uuid => Some(FileType::UuidText),
        _ => None,
    }
}

/// Java's readers refuse a file with any other.
fn check_name(name: &str, hint: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain && !name.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(());
    }
    let message = format!("\"{name}\" cannot be the name of a field in Avro");
    Err(Error::new(SqlState::INVALID_NAME, message)
        .with_detail("A name has only ASCII letters, digits and \"_\", and starts with no digit.")
        .with_hint(hint))
}

/// `records` counts the record types so far, each of which needs a name of its own.
fn describe_field(field: &Field, is_required: bool, records: &mut usize) -> Result<Json> {
    let ty = describe(&field.ty, records)?;
    Ok(match is_required {
        true => json!({"name": field.name, "type": ty}),
        false => json!({"name": field.name, "type": ["null", ty], "default": null}),
    })
}

fn describe(ty: &FileType, records: &mut usize) -> Result<Json> {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    Ok(match ty {
        FileType::Bool => json!("boolean"),
        FileType::Int { bits: ..=32, .. } => json!("int"),
        FileType::Int { .. } => json!("long"),
        FileType::Float4 => json!("float"),
        FileType::Float8 => json!("double"),
        FileType::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        FileType::Date => logical("int", "date"),
        FileType::Time(_) => logical("long", "time-micros"),
        FileType::Timestamp(_, Clock::Instant) => logical("long", "timestamp-micros"),
        FileType::Timestamp(..) => logical("long", "local-timestamp-micros"),
        FileType::UuidText => logical("string", "uuid"),
        FileType::Binary => json!("bytes"),
        FileType::List(item) => {
            let item = describe(item, records)?;
            json!({"type": "array", "items": ["null", item]})
        }
        FileType::Struct(fields) => {
            *records += 1;
            let name = format!("record_{records}");
            let member = |field: &Field| {
                check_name(&field.name, AS_TEXT_HINT)?;
                describe_field(field, false, records)
            };
            let fields = fields.iter().map(member).collect::<Result<Vec<_>>>()?;
            json!({"type": "record", "name": name, "fields": fields})
        }
        _ => json!("string"),
    })
}

fn write_nullable(column: &Gathered, ty: &FileType, row: usize, out: &mut Vec<u8>) {
    let is_null = column.nulls().is_some_and(|nulls| nulls.is_null(row));
    write_long((!is_null).into(), out);
    if !is_null {
        write_value(column, ty, row, out);
    }
}

fn write_value(column: &Gathered, ty: &FileType, row: usize, out: &mut Vec<u8>) {
    match (column, ty) {
        (Gathered::Ints(values), FileType::Bool) => out.push(values.value(row) as u8),
        (Gathered::Ints(values), _) => write_long(values.value(row), out),
        (Gathered::Floats(values), FileType::Float4) => {
            out.extend((values.value(row) as f32).to_le_bytes());
        }
        (Gathered::Floats(values), _) => out.extend(values.value(row).to_le_bytes()),
        (Gathered::Decimals(values), _) => {
            write_bytes(significant(&values.value(row).to_be_bytes()), out);
        }
        (Gathered::Bytes(values), _) => write_bytes(values.value(row), out),
        (Gathered::List(_, starts, items), FileType::List(ty)) => {
            let rows = starts[row] as usize..starts[row + 1] as usize;
            if !rows.is_empty() {
                write_long(rows.len() as i64, out);
            }
            rows.for_each(|row| write_nullable(items, ty, row, out));
            write_long(0, out);
        }
        (Gathered::Struct(_, members), FileType::Struct(fields)) => {
            for (member, field) in members.iter().zip(fields) {
                write_nullable(member, &field.ty, row, out);
            }
        }
        _ => unreachable!("values are gathered for their type"),
    }
}

impl Writer for AvroWriter {
    fn working_bytes(&self) -> usize {
        self.compressor.working_bytes()
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let (fields, mut pieces) = (&self.layout.fields, Vec::new());
        for group in self.layout.groups(rows)? {
            let columns = (0..fields.len())
                .map(|at| self.layout.gather(rows, group.clone(), at))
                .collect::<Result<Vec<_>>>()?;
            let mut records = Vec::new();
            for row in 0..group.len() {
                for (at, (column, field)) in columns.iter().zip(fields).enumerate() {
                    match self.layout.is_required(at) {
                        true => write_value(column, &field.ty, row, &mut records),
                        false => write_nullable(column, &field.ty, row, &mut records),
                    }
                }
            }
            let mut block = Vec::new();
            write_long(group.len() as i64, &mut block);
            write_bytes(
                &codec::compress(self.codec, self.compressor, records)?,
                &mut block,
            );
            block.extend(self.marker);
            pieces.push(Piece::new(group.len(), block.len(), block));
        }
        Ok(pieces)
    }

    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        out.extend(&self.header);
        Ok(Box::new(Verbatim))
    }
}
