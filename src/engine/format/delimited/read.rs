//! Reads CSV and TEXT.
//!
//! One pass in file order finds every record and field, so a quoted line break can never mislead
//! a thread. Converting the fields, which costs more, runs on many.

use std::sync::Arc;

use super::scalar::{self, Stop};
use super::{Dialect, Index, Layout, Quoting, Record, Records, Vectors, header};
use crate::definition::Header;
use crate::format::read::{Splitter, Yield};
use crate::format::text::{Block, TextInput, Window, footer_is_a_row};
use crate::format::{Check, ReadPlan};
use crate::{Error, Result};

/// Enough that a few bad rows do not decide how the others are read.
const SAMPLE_ROWS: usize = 20;
/// Where those rows are looked for. It is less than a scan's first range.
const SAMPLE_BYTES: usize = 128 << 10;

struct Reader {
    plan: Arc<ReadPlan>,
    input: TextInput,
    layout: Arc<Layout>,
    vectors: Option<Vectors>,
    /// What the header gave the scan to hear of.
    ahead: std::vec::IntoIter<Yield>,
    /// The header's names, until the first row has been seen.
    header: Option<Vec<String>>,
    /// The sizes of the last index, as a guess at the next.
    last_sizes: (usize, usize),
}

pub fn open(plan: &Arc<ReadPlan>, mut input: TextInput) -> Result<Box<dyn Splitter>> {
    let dialect = Dialect::of(plan, plan.table.text.delimiter.as_deref())?;
    let mut layout = Layout::new(plan, dialect, input.decoding.clone())?;
    let (names, ahead) = header::read(plan, &mut input, &mut layout)?;
    Ok(Box::new(Reader {
        plan: plan.clone(),
        input,
        vectors: Vectors::of(&layout.dialect),
        layout: Arc::new(layout),
        ahead: ahead.into_iter(),
        header: Some(names),
        last_sizes: (0, 0),
    }))
}

impl Splitter for Reader {
    fn advance(&mut self) -> Result<Option<Yield>> {
        if let Some(next) = self.ahead.next() {
            return Ok(Some(next));
        }
        let options = &self.plan.table.text;
        if self.header.is_some() && (options.header == Header::ByName || options.ignore_extra_data)
        {
            self.input.fix_next_window(SAMPLE_BYTES)?;
        }
        let (dialect, (records, ends)) = (&self.layout.dialect, self.last_sizes);
        let split = |window: Window<'_>, index: &mut Index| {
            let room = |last: usize| (last + last / 8).min(window.bytes.len());
            index.records.reserve(room(records));
            index.ends.reserve(room(ends));
            index.extend(dialect, self.vectors.as_ref(), window)
        };
        let Some((block, index)) = frame(&mut self.input, dialect, split)? else {
            return self.check_footer();
        };
        self.last_sizes = (records.max(index.records.len()), ends.max(index.ends.len()));
        self.adapt_to_first_rows(&block.bytes, &index);
        let part = Records::new(self.plan.clone(), self.layout.clone(), block, index);
        Ok(Some(Yield::Part(Box::new(part))))
    }
}

impl Reader {
    fn check_footer(&mut self) -> Result<Option<Yield>> {
        let Some(block) = self.input.take_doubtful_footer()? else {
            return Ok(None);
        };
        let mut index = Index::default();
        let window = Window {
            bytes: &block.bytes,
            at_end: true,
            line: block.line,
        };
        // What does not split into records is no row.
        index.extend(&self.layout.dialect, None, window);
        let lines = Records::new(self.plan.whole()?, self.layout.clone(), block, index);
        Ok(Some(Yield::Check(Check::dropped(
            lines,
            footer_is_a_row(),
        )?)))
    }
    /// Learns from the first rows what the options leave open.
    fn adapt_to_first_rows(&mut self, text: &[u8], index: &Index) {
        let Some(names) = &self.header else { return };
        let is_row = |record: &&Record| {
            !record.span.range().is_empty() && !self.layout.skips(&self.plan, text, index, record)
        };
        let rows: Vec<_> = (index.records.iter().filter(is_row).take(SAMPLE_ROWS)).collect();
        let Some(first) = rows.first() else { return };
        let (options, layout) = (&self.plan.table.text, Arc::make_mut(&mut self.layout));
        layout.skips_empty_lines |= options.ignore_extra_data && first.fields > 1;
        if options.header == Header::ByName {
            layout.fit_trailing_separators(names, options.is_header_fitted, &rows, text, index);
            let header = self
                .plan
                .charsets
                .display(&layout.fitted_header())
                .to_string();
            self.ahead = vec![Yield::Check(Check::Layout(header))].into_iter();
        }
        self.header = None;
    }
}

/// Takes the records that `split` finds.
fn frame(
    input: &mut TextInput,
    dialect: &Dialect,
    mut split: impl FnMut(Window<'_>, &mut Index) -> Option<Stop>,
) -> Result<Option<(Block, Index)>> {
    let mut open_line = None;
    let taken = input.take(|window| {
        let mut index = Index::default();
        let stop = split(window, &mut index);
        let line_at = |at: usize| window.line + dialect.line_ends.count(&window.bytes[..at]) as u64;
        match (stop, index.cut(), dialect.quoting) {
            (Some(Stop::OpenQuote(at)), None, Quoting::Quotes(quotes)) => {
                let line = *open_line.insert(line_at(at));
                let first_line = dialect
                    .line_ends
                    .find(window.bytes, true)
                    .map_or(0, |end| end.start);
                Err(Error::bad_file("unterminated CSV quoted field")
.with_detail(format!("The quote that opens on line {line} is still open at the end of the object."))
.with_hint(quotes.escape_hint(&window.bytes[..first_line]).unwrap_or(
"The object may be cut off. If quotes are ordinary characters in it, set the option quote 'off'.",
)))
            }
            (Some(Stop::Swallowed(open, stray)), None, Quoting::Quotes(quotes)) => {
                let line = *open_line.insert(line_at(open));
                Err(quotes.swallowed_rows(&window.bytes[open..stray], line, line_at(stray)))
            }
            (_, cut, _) => Ok(cut.map(|cut| (cut, index))),
        }
    });
    taken.map_err(|error| match open_line {
        Some(line) => input
            .decoding
            .diagnose(error)
            .with_context(input.context(line)),
        None => error,
    })
}

pub fn frame_record(input: &mut TextInput, dialect: &Dialect) -> Result<Option<(Block, Index)>> {
    frame(input, dialect, |window, index| {
        scalar::add_record(dialect, window, index).err()
    })
}
