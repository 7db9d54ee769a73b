//! Takes the sample of one object of rows and fields apart: title, header, rows and footer.

mod columns;
mod edges;
mod footer;
mod frame;
mod nulls;
mod record;
mod rows;

pub use columns::{Placement, describe_sheets};
use footer::Footer;
use frame::{MAX_TITLE, Shape, Top};
pub use record::{Field, Record, common_width, last_records};

use super::draft::Draft;
use super::text::LineEnds;
use super::text::sample::{Rest, Sample};
use crate::definition::{Binding, Format, Header, Matcher, TableDefinition};

/// Gives the records of a text, and is told whether the text is whole.
pub type Split<'a> = dyn Fn(&str, bool) -> Vec<Record> + 'a;

pub struct Sheet {
    url: String,
    /// The lines that the caller's `skip_lines` drops, which no line number here counts.
    skipped: usize,
    /// The lines above the header, or else above the first row, unless they are all empty.
    pub title_lines: usize,
    pub header: Option<Record>,
    pub is_header_doubtful: bool,
    pub rows: Vec<Record>,
    /// Rows from the end of an object that is longer than its sample.
    pub last_rows: Vec<Record>,
    /// `None` if the end was not seen.
    pub footer: Option<Footer>,
    /// The first line of nothing but delimiters and spaces.
    pub blank_line: Option<usize>,
    /// In an object of one column, an empty line is a row.
    pub has_empty_rows: bool,
    pub width: usize,
    /// What looks like no row but is read as one, and its line.
    pub oddities: Vec<(&'static str, usize)>,
}

impl Sheet {
    /// `first` is the sheet of the first object. `None` if the sample has no record.
    pub fn read(
        table: &TableDefinition,
        format: &Format,
        draft: &Draft,
        sample: &Sample,
        split: &Split,
        first: Option<&Self>,
    ) -> Option<Self> {
        let text = sample.below_title(table);
        let is_framed = format.lists("header");
        let mut rows = split(text, sample.is_whole() || !is_framed);
        let mut last_rows = last_records(sample, &rows, |text| split(text, true));
        let is_narrow = rows.iter().all(|row| row.fields.len() == 1);
        let blank_lines = drop_blank(&mut rows, is_narrow);
        let has_blank_end = !drop_blank(&mut last_rows, is_narrow).is_empty();

        let is_placed = draft.is_given("skip_lines") || !is_framed;
        let mut main = footer::main_table(&rows, sample.is_whole());
        if is_placed && main.start > 0 {
            main = 0..footer::table_starts(&rows)[0];
        }
        if !is_framed || (!sample.is_whole() && is_placed) {
            main = 0..rows.len();
        }
        let shape = Shape::of(&rows[main.clone()]);
        let expected =
            (draft.is_given("header") || !is_framed).then_some(table.text.header != Header::None);
        let known = first.and_then(|first| first.find_names(&rows[main.clone()]));
        let is_renamed =
            is_narrow && known.is_none() && first.is_some_and(|it| it.header.is_some());
        let mut top = known.unwrap_or_else(|| shape.top(&rows[main.clone()], expected));
        // Where the first object has no header, or another, a guess at one means nothing.
        if is_renamed || (top.is_doubtful && first.is_some()) {
            top = shape.top(&rows[main.clone()], Some(false));
        }
        let may_search = expected.is_none() || table.text.header == Header::ByName;
        if is_placed && !(may_search && top.header.is_some()) {
            top.header = top.header.map(|_| 0);
            top.first_row = top.header.map_or(0, |header| header + 1);
        }
        let start = main.start + top.header.unwrap_or(top.first_row);
        let start_line = rows.get(start)?.line;
        let has_title = start > 0 || blank_lines.first().is_some_and(|&line| line < start_line);
        let taken = main.start + top.first_row;
        let has_empty_rows =
            is_narrow && has_empty_lines(&text[rows[start].offset..], &rows[start..], sample);
        let header = rows
            .drain(..taken)
            .next_back()
            .filter(|_| top.header.is_some());

        let given = (draft.is_given("skip_footer")).then_some(table.text.skip_footer as usize);
        let footer = match &sample.rest {
            _ if !is_framed => None,
            Rest::Nothing => {
                let other = Some(main.end - taken).filter(|&end| end < rows.len());
                Some(footer::take(&shape, text, &mut rows, other, given))
            }
            Rest::Tail(tail) => {
                let other = footer::table_starts(&last_rows).first().copied();
                Some(footer::take(&shape, tail, &mut last_rows, other, given))
            }
            Rest::Unseen => None,
        };
        let below = blank_lines.into_iter().find(|&line| line > start_line);
        let mut sheet = Self {
            url: sample.url.clone(),
            skipped: table.text.skip_lines as usize,
            title_lines: if has_title { start_line } else { 0 },
            width: header
                .as_ref()
                .map_or(0, |it| it.fields.len())
                .max(shape.width),
            is_header_doubtful: top.is_doubtful && !rows.is_empty(),
            header,
            blank_line: below.or(has_blank_end.then_some(usize::MAX)),
            has_empty_rows,
            rows,
            last_rows,
            footer,
            oddities: Vec::new(),
        };
        if is_framed {
            sheet.find_oddities(&shape);
        }
        Some(sheet)
    }

    /// The record that holds most of this sheet's names, as its header.
    fn find_names(&self, records: &[Record]) -> Option<Top> {
        let names = Vec::from_iter(self.header.as_ref()?.filled());
        let matcher = Matcher::new(names.iter().copied());
        let found = |record: &Record| {
            let bindings = matcher.bind(record.filled());
            bindings
                .iter()
                .filter(|it| **it != Binding::Missing)
                .count()
        };
        let counts = records.iter().take(MAX_TITLE).map(found).enumerate();
        let (header, count) = counts.rev().max_by_key(|&(_, count)| count)?;
        // One name in a later line is as likely to be a value.
        (count > 0 && (header == 0 || 2 * count > names.len())).then_some(Top {
            header: Some(header),
            first_row: header + 1,
            is_doubtful: false,
        })
    }

    fn find_oddities(&mut self, shape: &Shape) {
        if let Some(header) = &self.header {
            let is_header = |row: &Record| self.width > 1 && row.filled().eq(header.filled());
            // As a row it would make every column text, and then load as one.
            if let Some(again) = self.rows.iter().find(|row| is_header(row)) {
                let text = "the header stands again among the rows, as in joined files; \
                            there it is a bad row, or among text columns a row";
                self.oddities.push((text, again.line));
            }
            self.rows.retain(|row| !is_header(row));
            self.last_rows.retain(|row| !is_header(row));
        }
        let is_words = |&(index, row): &(usize, &Record)| {
            shape.words_for_values(row) > usize::from(index > 0) && row.fields.len() == shape.width
        };
        if let Some((_, row)) = self.rows.iter().enumerate().find(is_words) {
            let text = "a line has only words where the others have values, and is read as a row; \
                        it may hold units, more of the header, or that of another table";
            self.oddities.push((text, row.line));
        }
        let is_known = self.footer.is_some() && self.last_rows.is_empty();
        if let Some((last, body)) = self
            .rows
            .split_last()
            .filter(|_| is_known && self.width > 1)
            && !body.is_empty()
            && footer::may_be_total(last, body)
        {
            let text = "the last line may hold totals, but is read as a row; \
                        skip_footer '1' drops the last line of every object";
            self.oddities.push((text, last.line));
        }
    }

    /// Without outer spaces.
    pub fn names(&self) -> Option<Vec<&str>> {
        let fields = self.header.as_ref()?.fields.iter();
        Some(fields.map(|field| field.text.trim()).collect())
    }

    pub fn as_example(&self) -> String {
        format!("One of them is \"{}\".", self.url)
    }

    /// A line beyond the head has no number that is known.
    pub fn place(&self, line: usize) -> String {
        match line.checked_add(self.skipped + 1) {
            Some(number) => format!("See line {number} of \"{}\".", self.url),
            None => format!("See the end of \"{}\".", self.url),
        }
    }

    /// Whether a field has neither a name nor a value.
    pub fn is_unused(&self, field: usize) -> bool {
        let mut records = (self.header.iter().chain(&self.rows)).chain(&self.last_rows);
        records.all(|it| it.fields.get(field).is_none_or(is_blank))
    }

    /// Without the empty fields that delimiters at the end of each line make.
    pub fn used_width(&self) -> usize {
        let spare = if self.header.is_some() { self.width } else { 1 };
        let unused = (1..self.width)
            .rev()
            .take(spare)
            .take_while(|&it| self.is_unused(it));
        self.width - unused.count()
    }

    /// Whether spaces stand outside quotes, or around nearly every delimiter.
    pub fn is_padded(&self) -> bool {
        let may_be_padded =
            |field: &Field| field.is_padded || field.is_quoted || field.text.is_empty();
        let has_padding = |row: &&Record| {
            row.fields[1..].iter().all(may_be_padded) && row.fields.iter().any(|it| it.is_padded)
        };
        let mut fields = self.rows.iter().flat_map(|row| &row.fields);
        fields.any(|field| field.is_quoted && field.is_padded)
            || (self.width > 1
                && 2 * self.rows.iter().filter(has_padding).count() > self.rows.len())
    }
}

pub fn is_blank(field: &Field) -> bool {
    field.text.bytes().all(|byte| byte == b' ')
}

/// Returns the lines of the records that were blank. With one column, those are values.
fn drop_blank(records: &mut Vec<Record>, is_narrow: bool) -> Vec<usize> {
    let blank = records.extract_if(.., |record| {
        !is_narrow && record.fields.iter().all(is_blank)
    });
    blank.map(|record| record.line).collect()
}

/// `text` starts with the first of `records`.
fn has_empty_lines(text: &str, records: &[Record], sample: &Sample) -> bool {
    let end = &text[text.trim_end_matches(['\r', '\n']).len()..];
    records.windows(2).any(|pair| !pair[1].follows(&pair[0]))
        || (sample.is_whole() && LineEnds::Any.count(end.as_bytes()) > 1)
}
