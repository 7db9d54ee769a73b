//! What the formats with one row a line share: pieces, encoding, compression, mark and header.

mod file_text;
mod older;
mod older_records;
mod refusal;

use std::ops::Range;
use std::sync::Arc;

use crate::codec::{self, Block, Compressor, DETECT_BYTES, Joiner};
use crate::definition::{Codec, Column, Header};
use crate::format::write::{Edges, ObjectWriter, Piece, WritePlan, Writer, record_too_large};
use crate::value::output::{Rows, Value};
use crate::{Error, Result, SqlState};
use file_text::BYTE_ORDER_MARKS;
pub use file_text::FileText;
use older::OlderText;
pub use older_records::{OlderRecords, unlike};
pub use refusal::{Refusal, value_context};

/// Lines are written in the database's encoding, without their end. With `disguise_start`, a
/// format that can do so spells the first byte differently.
pub trait LineFormat: Send + Sync + 'static {
    fn write_row(
        &self,
        rows: &Rows,
        row: usize,
        disguise_start: bool,
        out: &mut Vec<u8>,
    ) -> Result<()>;

    /// How long a line can be for reasons other than its values.
    fn frame_bytes(&self) -> usize;

    /// Refuses an object whose records are not like this format's.
    fn check_older(&self, older: &OlderRecords) -> Result<()>;

    /// Formats that take no header leave this as it is.
    fn write_header(
        &self,
        _names: &[Vec<u8>],
        _disguise_start: bool,
        _out: &mut Vec<u8>,
    ) -> Result<()> {
        Ok(())
    }
}

pub struct LineWriter<F> {
    format: F,
    plan: WritePlan,
    file_text: FileText,
    compressor: Compressor,
    /// Whether a scan will look for a codec in what is plain text.
    is_sniffed: bool,
    eol: Vec<u8>,
    /// The byte order mark and the header, in the file's encoding.
    preamble: Vec<u8>,
}

struct Lines {
    block: Block,
    /// What to write instead at the very start of an object, where `block` would be misread.
    as_first: Option<Result<Block>>,
}

impl<F: LineFormat> LineWriter<F> {
    pub fn shared(plan: &WritePlan, format: F) -> Result<Arc<dyn Writer>> {
        if format.frame_bytes() > plan.max_record_bytes {
            return Err(record_too_large(plan.max_record_bytes));
        }
        let (text, codec) = (&plan.table.text, plan.outer_codec());
        let mut writer = Self {
            format,
            plan: plan.clone(),
            file_text: FileText::new(plan),
            compressor: Compressor::new(codec, plan.compression_level())?,
            is_sniffed: plan.table.codec.is_none() && codec == Codec::None,
            eol: plan
                .charsets
                .to_database(text.eol.as_deref().unwrap_or("\n"))?,
            preamble: Vec::new(),
        };
        writer.preamble = writer.preamble()?;
        Ok(Arc::new(writer))
    }

    fn preamble(&self) -> Result<Vec<u8>> {
        let text = &self.plan.table.text;
        let mark = match self.file_text.mark() {
            _ if !text.bom => &[],
            Some(mark) => mark,
            None => {
                return Err(Error::new(
                    SqlState::INVALID_PARAMETER_VALUE,
                    "the database's encoding has no byte order mark",
                )
                .with_hint("Option bom needs encoding UTF8 or UTF-16."));
            }
        };
        if text.header == Header::None {
            return Ok(mark.to_vec());
        }
        if let Some(line) = &text.header_line {
            let mut preamble = [mark, line.strip_prefix(mark).unwrap_or(line)].concat();
            let end = preamble.len();
            return self.end_line(&mut preamble, end).map(|()| preamble);
        }
        let name =
            |(_, column): (_, &Column)| self.plan.charsets.to_database(column.name_in_file());
        let names = self
            .plan
            .file_columns()
            .map(name)
            .collect::<Result<Vec<_>>>()?;
        let header = |disguise_start| -> Result<Vec<u8>> {
            let mut line = Vec::new();
            (self.format.write_header(&names, disguise_start, &mut line)).map_err(
                |mut error| {
                    error.context = Some("the header".to_owned());
                    error
                },
            )?;
            self.end_line(&mut line, 0).map(|()| line)
        };
        let plain = header(false)?;
        if !mark.is_empty() || !self.is_misread(&plain) {
            return Ok([mark, &plain].concat());
        }
        self.fit_to_start(header(true)?)
    }

    #[inline]
    fn end_line(&self, text: &mut Vec<u8>, start: usize) -> Result<()> {
        text.extend_from_slice(&self.eol);
        let unconverted = text.len() - start;
        self.file_text.convert(text, start)?;
        if unconverted.max(text.len() - start) > self.plan.max_record_bytes {
            return Err(record_too_large(self.plan.max_record_bytes));
        }
        Ok(())
    }

    #[inline]
    fn write_line(
        &self,
        rows: &Rows,
        row: usize,
        disguise_start: bool,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        let start = text.len();
        self.format.write_row(rows, row, disguise_start, text)?;
        self.end_line(text, start)
            .map_err(|error| self.blame_column(error, rows, row))
    }

    #[cold]
    fn blame_column(&self, error: Error, rows: &Rows, row: usize) -> Error {
        let culprit = self.plan.file_columns().find(|&(index, _)| {
            matches!(rows.value(row, index), Value::Text(text) if self.file_text.convert(&mut text.to_vec(), 0).is_err())
        });
        match culprit {
            Some((index, column)) => error.with_context(value_context(
                &*self.plan.charsets,
                column,
                rows.value(row, index),
            )),
            None => error,
        }
    }

    /// Whether a scan would take the start of this text for a byte order mark or a codec's magic.
    fn is_misread(&self, text: &[u8]) -> bool {
        BYTE_ORDER_MARKS.iter().any(|mark| text.starts_with(mark))
            || (self.is_sniffed && codec::detect(text, "") != Codec::None)
    }

    fn fit_to_start(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        if self.is_misread(&text) {
            Err(misread_start())
        } else {
            Ok(text)
        }
    }

    fn piece(&self, rows: &Rows, lines: Range<usize>, text: Vec<u8>) -> Result<Piece> {
        let as_first = (self.preamble.is_empty() && self.is_misread(&text)).then(|| {
            let mut text = Vec::new();
            for row in lines.clone() {
                self.write_line(rows, row, row == lines.start, &mut text)?;
            }
            self.compressor.compress(self.fit_to_start(text)?)
        });
        let block = self.compressor.compress(text)?;
        Ok(Piece::new(
            lines.len(),
            block.size(),
            Lines { block, as_first },
        ))
    }

    fn object(
        &self,
        is_at_start: bool,
        first: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<Box<dyn ObjectWriter>> {
        let mut object = LineObject {
            joiner: self.compressor.joiner(),
            is_at_start,
            head: (self.is_sniffed && is_at_start).then(Vec::new),
        };
        if !first.is_empty() {
            object.push(self.compressor.compress(first)?, out);
        }
        Ok(Box::new(object))
    }
}

fn misread_start() -> Error {
    Error::new(
        SqlState::DATA_EXCEPTION,
        "the start of an object could not be read back",
    )
    .with_detail("Its first bytes would be taken for a byte order mark or for compressed data.")
    .with_hint("Set the option header 'true' or bom 'true', or use format 'csv' with quoting.")
}

impl<F: LineFormat> Writer for LineWriter<F> {
    fn batch_bytes(&self) -> usize {
        // Padding and keys can make a little data into a lot of text, so such batches are smaller.
        let cell_bytes = self.plan.table.columns.len() * Rows::CELL_BYTES;
        self.compressor.block_size() / (self.format.frame_bytes() / (2 * cell_bytes)).max(1)
    }

    fn working_bytes(&self) -> usize {
        self.compressor.working_bytes()
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let limit = self.plan.piece_bytes.min(2 * self.compressor.block_size());
        let (mut pieces, mut first) = (Vec::new(), 0);
        let mut text = Vec::with_capacity(rows.size().min(limit));
        for row in 0..rows.len() {
            let start = text.len();
            self.write_line(rows, row, false, &mut text)?;
            if text.len() > limit && row > first {
                let line = text.split_off(start);
                pieces.push(self.piece(rows, first..row, std::mem::replace(&mut text, line))?);
                first = row;
            }
        }
        pieces.push(self.piece(rows, first..rows.len(), text)?);
        Ok(pieces)
    }

    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        self.object(true, &self.preamble, out)
    }

    fn resume(&self, older: &Edges, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        let older = OlderText::new(older, &self.plan, &self.file_text, &self.eol)?;
        self.format.check_older(&older.records()?)?;
        let mut first = older.missing_eol()?;
        if older.has_no_record()? {
            let mark = self.file_text.mark().unwrap_or_default();
            first.extend(self.preamble.strip_prefix(mark).unwrap_or(&self.preamble));
        }
        self.object(false, &first, out)
    }
}

struct LineObject {
    joiner: Joiner,
    is_at_start: bool,
    /// The bytes in which a scan will look for a codec; short pieces can spell one together.
    head: Option<Vec<u8>>,
}

impl LineObject {
    fn push(&mut self, block: Block, out: &mut Vec<u8>) {
        let start = out.len();
        self.is_at_start = false;
        self.joiner.push(block, out);
        if let Some(head) = &mut self.head {
            head.extend(out[start..].iter().take(DETECT_BYTES - head.len()));
        }
    }
}

impl ObjectWriter for LineObject {
    fn append(&mut self, piece: Piece, out: &mut Vec<u8>) -> Result<()> {
        let Lines { block, as_first } = piece.into_content();
        self.push(
            as_first.filter(|_| self.is_at_start).unwrap_or(Ok(block))?,
            out,
        );
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        if self
            .head
            .is_some_and(|head| codec::detect(&head, "") != Codec::None)
        {
            return Err(misread_start());
        }
        self.joiner.finish(out)
    }
}
