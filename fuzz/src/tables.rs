//! Table definitions and scan plans, from short texts.

use std::sync::Arc;

use bucket_engine::Result;
use bucket_engine::definition::{Column, ColumnType, FixedClock, NumericSize, TableDefinition};
use bucket_engine::format::{self, ReadPlan, ReadRequest};
use bucket_engine::value::charset::Utf8Only;
use bucket_engine::value::input::Zone;

type Options = Vec<(String, String)>;

pub const CLOCK: FixedClock = FixedClock(1_000_000_000_000_000);

/// Small enough that short inputs reach it.
const MAX_RECORD_SIZE: usize = 1024;

/// Each `name=value` between separators.
pub fn options(text: &str, separator: &str) -> Options {
    let pairs = text
        .split(separator)
        .filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// Columns from their names, SQL types and options.
pub fn columns(list: &[(&str, &str, &str)]) -> Vec<(Column, Options)> {
    let column = |&(name, ty, own): &(&str, &str, &str)| {
        (Column::new(name, column_type(ty), ty), options(own, "; "))
    };
    list.iter().map(column).collect()
}

fn column_type(sql: &str) -> ColumnType {
    if let Some(element) = sql.strip_suffix("[]") {
        return ColumnType::Array {
            plain_oid: Some(25),
            element: Box::new(column_type(element)),
            delimiter: b',',
        };
    }
    match sql {
        "boolean" => ColumnType::Bool,
        "smallint" => ColumnType::Int2,
        "integer" => ColumnType::Int4,
        "bigint" => ColumnType::Int8,
        "real" => ColumnType::Float4,
        "double precision" => ColumnType::Float8,
        "numeric" => ColumnType::Numeric(None),
        "date" => ColumnType::Date,
        "time" => ColumnType::Time { precision: 3 },
        "timestamp" => ColumnType::Timestamp { precision: 6 },
        "timestamptz" => ColumnType::TimestampTz { precision: 3 },
        "uuid" => ColumnType::Uuid,
        "text" => ColumnType::Text,
        "char(3)" => ColumnType::Char { length: Some(3) },
        "bytea" => ColumnType::Bytea,
        "jsonb" => ColumnType::Jsonb,
        _ if sql.starts_with("numeric(") => ColumnType::Numeric(Some(NumericSize {
            precision: 12,
            scale: 2,
        })),
        _ => ColumnType::Other,
    }
}

/// A scan of every column.
pub fn plan(table_options: &str, list: &[(&str, &str, &str)]) -> Result<Arc<ReadPlan>> {
    let all = options(&format!("location=s3://fuzz/; {table_options}"), "; ");
    let request = ReadRequest {
        table: Arc::new(TableDefinition::parse(
            format::all(),
            &all,
            columns(list),
            &CLOCK,
        )?),
        charsets: Arc::new(Utf8Only),
        needed: vec![true; list.len()],
        conditions: Vec::new(),
        aggregation: None,
        zone: Zone::fixed(3600),
        max_record_size: MAX_RECORD_SIZE,
    };
    ReadPlan::new(request).map(Arc::new)
}
