//! Writes TEXT lines as `Text` values under empty keys: as records, or with a codec as blocks.

use std::sync::Arc;

use super::header::{Header, SYNC_ESCAPE};
use super::wire::{write_counted, write_int, write_vint};
use crate::Result;
use crate::codec::Compressor;
use crate::definition::Codec;
use crate::format::delimited::DelimitedRow;
use crate::format::text::write::FileText;
use crate::format::write::{ObjectWriter, Piece, Verbatim, WritePlan, Writer, record_too_large};
use crate::value::output::Rows;

/// A `BytesWritable` of no bytes.
const KEY: [u8; 4] = [0; 4];
/// Hadoop splits a file at sync markers, and each piece starts with one.
const PIECE_BYTES: usize = 1 << 20;

struct SequenceWriter {
    plan: WritePlan,
    header: Header,
    header_bytes: Vec<u8>,
    compressor: Compressor,
    row: DelimitedRow,
    file_text: FileText,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    let codec = match plan.table.codec.unwrap_or(Codec::None) {
        Codec::Lz4 => Codec::HadoopLz4,
        Codec::Snappy => Codec::HadoopSnappy,
        codec => codec,
    };
    let header = Header {
        values_are_text: true,
        codec,
        has_blocks: codec != Codec::None,
        sync: rand::random(),
    };
    Ok(Arc::new(SequenceWriter {
        plan: plan.clone(),
        header,
        header_bytes: header.to_bytes()?,
        compressor: Compressor::new(codec, plan.compression_level())?,
        row: DelimitedRow::new(plan)?,
        file_text: FileText::new(plan),
    }))
}

/// The rows of one piece.
#[derive(Default)]
struct Run {
    count: usize,
    /// Whole records, or a block's values.
    bytes: Vec<u8>,
    /// A block's value lengths.
    lengths: Vec<u8>,
}

impl SequenceWriter {
    fn add(&self, run: &mut Run, value: &[u8]) {
        if self.header.has_blocks {
            write_vint(value.len(), &mut run.lengths);
        } else {
            write_int(KEY.len() + value.len(), &mut run.bytes);
            write_int(KEY.len(), &mut run.bytes);
            run.bytes.extend(KEY);
        }
        run.bytes.extend_from_slice(value);
        run.count += 1;
    }

    fn piece(&self, run: Run) -> Result<Piece> {
        let mut out = [&SYNC_ESCAPE[..], &self.header.sync].concat();
        if self.header.has_blocks {
            write_vint(run.count, &mut out);
            let key_lengths = vec![KEY.len() as u8; run.count];
            for plain in [key_lengths, KEY.repeat(run.count), run.lengths, run.bytes] {
                let mut compressed = Vec::new();
                self.compressor.compress_whole(&plain, &mut compressed)?;
                write_counted(&compressed, &mut out);
            }
        } else {
            out.extend(run.bytes);
        }
        Ok(Piece::new(run.count, out.len(), out))
    }
}

impl Writer for SequenceWriter {
    fn working_bytes(&self) -> usize {
        self.compressor.working_bytes()
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let piece_bytes = self.plan.piece_bytes.min(PIECE_BYTES);
        let (mut pieces, mut run) = (Vec::new(), Run::default());
        let (mut line, mut value) = (Vec::new(), Vec::new());
        for row in 0..rows.len() {
            line.clear();
            self.row.write(rows, row, &mut line)?;
            self.file_text.convert(&mut line, 0)?;
            if line.len() > self.plan.max_record_bytes {
                return Err(record_too_large(self.plan.max_record_bytes));
            }
            value.clear();
            write_counted(&line, &mut value);
            if run.count > 0 && run.bytes.len() + value.len() > piece_bytes {
                pieces.push(self.piece(std::mem::take(&mut run))?);
            }
            self.add(&mut run, &value);
        }
        pieces.push(self.piece(run)?);
        Ok(pieces)
    }

    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        out.extend(&self.header_bytes);
        Ok(Box::new(Verbatim))
    }
}
