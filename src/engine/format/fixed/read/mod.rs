//! Reads fixed-width lines. Widths count in the file's encoding, so fields are cut before they
//! are converted.

mod edges;
#[cfg(test)]
mod tests;
mod unended;

use std::ops::Range;
use std::sync::Arc;

use crate::definition::{ColumnType, FileEncoding, Position, WidthUnit};
use crate::format::read::{Part, Splitter, Yield};
use crate::format::text::{
    Block, Cut, Decoding, LineEnds, Span, TextInput, TextOrigin, UnconvertedOrigin, Window,
    decompressed, drop_byte_order_mark,
};
use crate::format::{Batch, Check, ReadPlan};
use crate::store::source::Source;
use crate::value::input::{CellWriter, RowsBuilder};
use crate::{Error, Result};

/// What a position counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Byte,
    Char,
    /// Two bytes of a UTF-16 file, which has become UTF-8 by now.
    Utf16,
}

#[derive(Clone)]
struct Layout {
    plan: Arc<ReadPlan>,
    /// Each column that is in the file, from left to right.
    fields: Vec<(usize, Position)>,
    /// Where the last field ends.
    width: usize,
    unit: Unit,
    null: Vec<u8>,
    /// `None` if records follow each other with nothing between them.
    line_ends: Option<LineEnds>,
    unconverted: Arc<Decoding>,
    to_database: Arc<Decoding>,
}

struct Reader {
    input: TextInput,
    /// What the header gave the scan to hear of.
    ahead: std::vec::IntoIter<Check>,
    layout: Arc<Layout>,
}

pub fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    let (options, url) = (&plan.table.text, source.object().url.clone());
    let (chunks, found) = drop_byte_order_mark(decompressed(source, plan.table.codec)?, plan)?;
    let (encoding, is_utf16) = (found.decoded(), found == FileEncoding::Utf16);
    let own = plan.split_in(encoding);
    let (chunks, unconverted) = Decoding::of_object(&own, encoding, chunks);
    let mut input = TextInput::new(&own, url, chunks, Arc::new(unconverted))?;

    let position = |column: usize| Some((column, plan.table.columns[column].options.position?));
    let mut fields: Vec<_> = plan
        .file_columns()
        .into_iter()
        .filter_map(position)
        .collect();
    fields.sort_by_key(|(_, position)| position.offset);
    let layout = Layout {
        plan: plan.clone(),
        width: fields
            .iter()
            .map(|(_, field)| field.offset + field.length)
            .max()
            .unwrap_or(0),
        fields,
        unit: match options.width_unit {
            WidthUnit::Chars => Unit::Char,
            WidthUnit::Bytes if is_utf16 => Unit::Utf16,
            WidthUnit::Bytes => Unit::Byte,
        },
        null: plan.charsets.to_database(&options.null)?,
        line_ends: options.has_line_ends().then(|| input.line_ends.clone()),
        unconverted: input.decoding.clone(),
        to_database: Arc::new(Decoding::new(plan, encoding)),
    };
    let ahead = layout.take_header(&mut input)?.into_iter();
    Ok(Box::new(Reader {
        input,
        ahead,
        layout: Arc::new(layout),
    }))
}

impl Splitter for Reader {
    fn advance(&mut self) -> Result<Option<Yield>> {
        if let Some(check) = self.ahead.next() {
            return Ok(Some(Yield::Check(check)));
        }
        let layout = &self.layout;
        let taken = self
            .input
            .take(|window| Ok(layout.whole_lines(window).map(|cut| (cut, ()))))?;
        Ok(match taken {
            Some((block, ())) => Some(Yield::Part(Box::new(Lines::new(layout.clone(), block)))),
            None => layout.check_footer(&mut self.input)?.map(Yield::Check),
        })
    }
}

/// A line, and the place of each unit in it unless that is its number.
struct Line<'a> {
    bytes: &'a [u8],
    starts: Option<&'a [u32]>,
}

impl<'a> Line<'a> {
    fn width(&self) -> usize {
        self.starts.map_or(self.bytes.len(), <[u32]>::len)
    }

    #[inline]
    fn place(&self, unit: usize) -> usize {
        match self.starts {
            None => unit.min(self.bytes.len()),
            Some(starts) => starts
                .get(unit)
                .map_or(self.bytes.len(), |&start| start as usize),
        }
    }

    #[inline]
    fn field(&self, Position { offset, length }: Position) -> &'a [u8] {
        &self.bytes[self.place(offset)..self.place(offset + length)]
    }
}

impl Layout {
    /// Takes the window's first line, and gives its length without the line end.
    fn first_line(&self, window: Window<'_>) -> Option<(Cut, usize)> {
        match &self.line_ends {
            Some(line_ends) => line_ends.first_line(window),
            None => self.whole_records(window, 1).map(|cut| (cut, cut.len)),
        }
    }

    fn whole_lines(&self, window: Window<'_>) -> Option<Cut> {
        match &self.line_ends {
            Some(line_ends) => line_ends.whole_lines(window),
            None => self.whole_records(window, usize::MAX),
        }
    }

    /// Where the end of the first of these whole lines lies, and whether that line is no row.
    #[inline]
    fn next_line(&self, text: &[u8]) -> Option<(Range<usize>, bool)> {
        // A blank line of full width is a row of NULLs.
        let is_short = |len: usize| len < self.width.max(1);
        let Some(line_ends) = &self.line_ends else {
            // Editors end even such a file with a line break.
            let len = self.record_len(text);
            return Some((len..len, is_short(len) && text.trim_ascii().is_empty()));
        };
        let end = line_ends.find(text, true)?;
        let is_filler = is_short(end.start) && trim_blanks(&text[..end.start]).is_empty();
        Some((end, is_filler && self.fields.len() != 1))
    }

    /// The bytes and the units of the first character.
    #[inline]
    fn character(&self, text: &[u8]) -> (usize, usize) {
        /// The length in UTF-8 of what takes two units in UTF-16.
        const PAIR_BYTES: usize = 4;
        if text[0].is_ascii() {
            return (1, 1);
        }
        let len = self.to_database.character_len(text);
        let is_pair = self.unit == Unit::Utf16 && len == PAIR_BYTES;
        (len, 1 + usize::from(is_pair))
    }

    /// Finds where the line's units start, up to the first after the last field.
    fn measure(&self, line: &[u8], starts: &mut Vec<u32>) {
        starts.clear();
        let mut at = 0;
        while at < line.len() && starts.len() <= self.width {
            let (len, units) = self.character(&line[at..]);
            starts.push(at as u32);
            if units == 2 {
                starts.push((at + len / 2) as u32);
            }
            at += len;
        }
    }

    /// Why a line's width does not suit the table, and the column that this concerns.
    fn misfit(&self, line: &Line<'_>) -> Option<(Option<usize>, Error)> {
        let table = &self.plan.table;
        let units = match self.unit {
            Unit::Byte => "bytes",
            Unit::Char | Unit::Utf16 => "characters",
        };
        let (expected, found) = (self.width, line.width());
        if found < expected && !table.fill_missing_fields {
            let (column, _) = self
                .fields
                .iter()
                .find(|(_, field)| field.offset + field.length > found)?;
            let error = Error::bad_file(format!(
                "missing data for column \"{}\"",
                table.columns[*column].name
            ))
            .with_detail(format!(
                "Expected a line of {expected} {units}, but found {found}."
            ));
            return Some((Some(*column), error));
        }
        let extra = trim_blanks(&line.bytes[line.place(expected)..]);
        let has_filler = table.text.ignore_extra_data || table.text.record_width.is_some();
        (!extra.is_empty() && !has_filler && !self.fields.is_empty()).then(|| {
            let detail = format!("Expected a line of {expected} {units}, but found more.");
            (
                None,
                Error::bad_file("extra data after last expected column").with_detail(detail),
            )
        })
    }

    #[inline]
    fn push(&self, field: &[u8], cells: &mut CellWriter<'_>) {
        let keeps_blanks = matches!(
            cells.target().column.ty,
            ColumnType::Text
                | ColumnType::Varchar { .. }
                | ColumnType::Char { .. }
                | ColumnType::Bytea
                | ColumnType::Json
                | ColumnType::DateRange
                | ColumnType::Other
        );
        let mut trimmed = trim_blanks(field);
        let options = &self.plan.table.text;
        if !keeps_blanks {
            trimmed = trimmed.trim_ascii_start();
        } else if options.trim {
            trimmed = &trimmed[trimmed.iter().take_while(|&&byte| byte == b' ').count()..];
        }
        if (trimmed.is_empty() && !options.blank_is_value) || trimmed == self.null {
            cells.push_null();
        } else if keeps_blanks && options.preserve_blanks {
            cells.push_field(field);
        } else {
            cells.push_field(trimmed);
        }
    }
}

#[inline]
pub(super) fn trim_blanks(field: &[u8]) -> &[u8] {
    &field[..field
        .iter()
        .rposition(|&byte| byte != b' ')
        .map_or(0, |last| last + 1)]
}

struct Lines {
    layout: Arc<Layout>,
    block: Block,
    /// How many bytes and lines have been decoded.
    done: usize,
    lines_done: u32,
}

impl Lines {
    fn new(layout: Arc<Layout>, block: Block) -> Self {
        Self {
            layout,
            block,
            done: 0,
            lines_done: 0,
        }
    }
    fn next_spans(&mut self) -> Vec<Span> {
        let (layout, text, mut spans) = (&self.layout, &self.block.bytes[..], Vec::new());
        let max_rows = layout.plan.batch_rows();
        while self.done < text.len()
            && spans.len() < max_rows
            && let Some((end, is_filler)) = layout.next_line(&text[self.done..])
        {
            if !is_filler {
                spans.push(Span {
                    start: self.done as u32,
                    end: (self.done + end.start) as u32,
                    line: self.lines_done,
                });
            }
            self.done += end.end;
            self.lines_done += 1;
        }
        spans
    }

    fn decode(&self, spans: &[Span], rows: &mut RowsBuilder<'_>) {
        let layout = &*self.layout;
        let (mut starts, mut buffer) = (Vec::new(), Vec::new());
        for span in spans {
            let bytes = &self.block.bytes[span.range()];
            let is_ascii = bytes.is_ascii() && memchr::memchr(0, bytes).is_none();
            let is_measured = !is_ascii && layout.unit != Unit::Byte;
            if is_measured {
                layout.measure(bytes, &mut starts);
            }
            let line = Line {
                bytes,
                starts: is_measured.then_some(&starts),
            };
            let row = rows.add_rows(1);
            if let Some((column, error)) = layout.misfit(&line) {
                rows.fail_row(row, column, error);
                rows.pad();
                continue;
            }
            for &(column, position) in &layout.fields {
                let Some(mut cells) = rows.column(column) else {
                    continue;
                };
                let field = line.field(position);
                match if is_ascii {
                    Ok(field)
                } else {
                    layout.to_database.field(field, &mut buffer)
                } {
                    Ok(field) => layout.push(field, &mut cells),
                    Err(error) => cells.push_bad(error),
                }
            }
        }
    }
}

impl Part for Lines {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let spans = self.next_spans();
        if spans.is_empty() {
            return Ok(None);
        }
        let mut rows = self.layout.plan.rows(spans.len());
        self.decode(&spans, &mut rows);
        let origin = UnconvertedOrigin {
            records: TextOrigin {
                block: self.block.clone(),
                spans,
                decoding: self.layout.unconverted.clone(),
            },
            to_database: self.layout.to_database.clone(),
        };
        Ok(Some(Batch {
            rows: rows.finish(),
            origin: Box::new(origin),
        }))
    }

    fn bytes(&self) -> usize {
        self.block.bytes.len()
    }

    fn is_spent(&self) -> bool {
        self.done == self.block.bytes.len()
    }
}
