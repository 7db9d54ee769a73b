//! Writes each row as a piece, of which the export makes an object.

use std::sync::Arc;

use crate::codec::Compressor;
use crate::definition::Codec;
use crate::format::write::{ObjectWriter, Piece, Verbatim, WritePlan, Writer, record_too_large};
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState};

struct Contents {
    column: usize,
    column_name: String,
    compressor: Compressor,
    max_bytes: usize,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    let (column, definition) = plan
        .file_columns()
        .next()
        .expect("checked for every format");
    let codec = plan.table.codec.unwrap_or(Codec::None);
    Ok(Arc::new(Contents {
        column,
        column_name: definition.name.clone(),
        compressor: Compressor::new(codec, plan.compression_level())?,
        max_bytes: plan.max_record_bytes,
    }))
}

impl Writer for Contents {
    fn working_bytes(&self) -> usize {
        self.compressor.working_bytes()
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let piece = |row| {
            let Value::Bytea(content) = rows.value(row, self.column) else {
                let message = format!(
                    "null value in column \"{}\" cannot be an object",
                    self.column_name
                );
                return Err(Error::new(SqlState::NOT_NULL_VIOLATION, message)
                    .with_hint("Leave the row out, or write an empty value."));
            };
            if content.len() > self.max_bytes {
                return Err(record_too_large(self.max_bytes));
            }
            let mut bytes = Vec::new();
            self.compressor.compress_whole(content, &mut bytes)?;
            Ok(Piece::new(1, bytes.len(), bytes))
        };
        (0..rows.len()).map(piece).collect()
    }

    fn begin(&self, _out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(Verbatim))
    }
}
