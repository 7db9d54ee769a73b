//! Tells a file's rows from the title and header above them.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::{Record, common_width};
use crate::format::draft::moment;
use crate::format::draft::number::{is_amount, is_special};
use crate::format::draft::types::{is_boolean_letter, is_null_marker, is_typed};

/// How many records may stand above the header.
pub const MAX_TITLE: usize = 100;
/// How many rows show which columns hold numbers or dates.
const TELLING_ROWS: usize = 200;

/// Words that columns' names often end in, and values seldom do.
const NAME_WORDS: &str = "id name code key no nr number type kind date day year time country city \
    region state category status amount price quantity qty value count description title email score";

/// What the rows of a file have in common.
pub struct Shape {
    pub width: usize,
    columns: Vec<Column>,
}

/// What one field of the rows mostly holds.
struct Column {
    /// Numbers, dates or the like.
    is_typed: bool,
    is_filled: bool,
    /// `t` and `f` are its values, and so not its name.
    has_letters: bool,
    has_years: bool,
    has_dates: bool,
    has_integers: bool,
}

pub struct Top {
    pub header: Option<usize>,
    pub first_row: usize,
    /// Nothing but its place tells the header from a row, so it may be one.
    pub is_doubtful: bool,
}

pub fn cell(record: &Record, field: usize) -> Option<&str> {
    let text = record.fields.get(field)?.text.trim();
    (!text.is_empty() && !is_null_marker(text) && !is_special(text)).then_some(text)
}

fn year(text: &str) -> Option<i32> {
    text.parse().ok().filter(|year| (1800..2200).contains(year))
}

fn is_date(text: &str) -> bool {
    moment::is_likely(text) && !is_amount(text)
}

/// How many of the fields end in a word that is usual in a column's name.
pub fn usual_names(record: &Record) -> usize {
    let is_usual = |text: &&str| {
        let last = text
            .rsplit(|c: char| !c.is_alphabetic())
            .find(|it| !it.is_empty());
        last.is_some_and(|last| {
            NAME_WORDS
                .split(' ')
                .any(|it| it.eq_ignore_ascii_case(last))
        })
    };
    record.filled().filter(is_usual).count()
}

impl Shape {
    /// `records` holds no blank record.
    pub fn of(records: &[Record]) -> Self {
        let width = common_width(records.iter()).map_or(1, |(width, _)| width);
        let is_row = |record: &&Record| record.fields.len() == width && is_dense(record, width);
        let mut rows = Vec::from_iter(records.iter().filter(is_row));
        if rows.len() < 2 {
            rows = records.iter().collect();
        }
        let later = &rows[(rows.len() / 2).min(MAX_TITLE)..];
        let column = |field| {
            let rows = later.iter().take(TELLING_ROWS);
            let cells = Vec::from_iter(rows.filter_map(|row| cell(row, field)));
            let mostly = |test: fn(&str) -> bool| {
                !cells.is_empty() && 2 * cells.iter().filter(|it| test(it)).count() >= cells.len()
            };
            Column {
                is_typed: mostly(is_typed),
                is_filled: !cells.is_empty(),
                has_letters: cells.iter().any(|text| is_boolean_letter(text)),
                has_years: mostly(|text| year(text).is_some()),
                has_dates: mostly(is_date),
                has_integers: cells.iter().any(|text| text.parse::<i64>().is_ok()),
            }
        };
        Self {
            width,
            columns: (0..width).map(column).collect(),
        }
    }

    pub fn is_typed(&self, field: usize) -> bool {
        self.columns[field].is_typed
    }

    /// Whether it is a record of another length than the rows, whose kind is one of `marks`.
    pub fn is_marked(&self, record: &Record, marks: &[&str]) -> bool {
        record.fields.len() != self.width && marks.contains(&record.fields[0].text.as_str())
    }

    /// Whether it fills more than half as many fields as the rows use.
    fn is_dense(&self, record: &Record) -> bool {
        let used = self.columns.iter().filter(|it| it.is_filled).count();
        is_dense(record, self.width) || 2 * record.filled().count() > used.max(2)
    }

    /// What a record has where the rows have values, and whether that is a value too.
    fn typed_cells<'a>(
        &self,
        record: &'a Record,
    ) -> impl Iterator<Item = (&Column, &'a str, bool)> {
        let typed = self
            .columns
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_typed);
        typed.filter_map(|(field, column)| {
            let text = cell(record, field)?;
            let is_value = is_typed(text) && (column.has_letters || !is_boolean_letter(text));
            Some((column, text, is_value))
        })
    }

    /// Whether it has values where the rows have them, and nothing else there.
    pub fn fits(&self, record: &Record) -> bool {
        record.fields.len() == self.width
            && self.typed_cells(record).next().is_some()
            && self.typed_cells(record).all(|(.., is_value)| is_value)
    }

    /// How many words it has where the rows have values, if it has nothing else there.
    pub fn words_for_values(&self, record: &Record) -> usize {
        let has_values = self.typed_cells(record).any(|(.., is_value)| is_value);
        if has_values {
            0
        } else {
            self.typed_cells(record).count()
        }
    }

    /// `expected` is whether the caller says that there is a header.
    pub fn top(&self, records: &[Record], expected: Option<bool>) -> Top {
        let near = &records[..records.len().min(MAX_TITLE)];
        let is_title = |record: &Record| {
            let is_remark = record.filled().count() == 1
                && self.is_typed(0)
                && self.words_for_values(record) == 1;
            let is_marked = self.is_marked(record, &["H", "HDR", "HEADER"]);
            self.width > 1 && (record.fields.len() == 1 || is_remark || is_marked)
        };
        let first = near.iter().position(|it| !is_title(it)).unwrap_or(0);
        let header = match expected {
            Some(false) => None,
            _ if self.columns.iter().any(|it| it.is_typed) => self.header_above_values(near),
            _ => self.header_above_words(near, records, expected.is_some()),
        };
        let header = header.or(expected.filter(|&is_there| is_there).map(|_| first));
        Top {
            header,
            first_row: header.map_or(first, |header| header + 1),
            is_doubtful: expected.is_none()
                && header.is_some_and(|at| self.is_doubtful(&records[at])),
        }
    }

    fn is_doubtful(&self, header: &Record) -> bool {
        let mut cells = self.typed_cells(header);
        !cells.any(|(column, text, is_value)| !is_value || (is_date(text) && !column.has_dates))
    }

    fn header_above_values(&self, near: &[Record]) -> Option<usize> {
        let is_row = |&index: &usize| {
            let (record, next) = (&near[index], near.get(index + 1));
            let stands_apart =
                next.is_some_and(|next| !next.follows(record) && self.names_columns(next));
            self.fits(record)
                && self.is_dense(record)
                && !is_label(record)
                && !stands_apart
                && !self.names_columns(record)
        };
        let end = (0..near.len()).find(is_row).unwrap_or(near.len());
        let candidates = (0..end).filter(|&index| self.names_columns(&near[index]));
        candidates.max_by_key(|&index| self.rank(near, index))
    }

    /// Without types, only the first full record can be the header.
    fn header_above_words(&self, near: &[Record], all: &[Record], is_sure: bool) -> Option<usize> {
        let candidates = || (0..near.len()).filter(|&index| self.names_columns(&near[index]));
        let is_full = |&index: &usize| matches!(self.rank(near, index), (true, true, true, ..));
        let end = candidates().find(is_full).or(candidates().next())?;
        let header = (candidates().take_while(|&index| index <= end))
            .max_by_key(|&index| self.rank(near, index))?;
        let is_below_a_row = (near[..header].last()).is_some_and(|above| {
            near[header].follows(above)
                && above.fields.len() == self.width
                && is_dense(above, self.width)
        });
        let is_like_a_row = is_below_a_row || repeats(all, header);
        (is_sure || !is_like_a_row || usual_names(&near[header]) > 0).then_some(header)
    }

    /// The higher, the more the record looks like the header. Of two alike the first is taken, which
    /// loses no row.
    fn rank(&self, near: &[Record], index: usize) -> (bool, bool, bool, usize, Reverse<usize>) {
        let record = &near[index];
        let leads_rows = near.get(index + 1).is_none_or(|next| next.follows(record));
        // A title trails off, but a header reaches as far as the rows do.
        let last = self.columns.iter().rposition(|column| column.is_filled);
        let reaches_end =
            record.fields.len() < self.width || cell(record, last.unwrap_or(0)).is_some();
        let is_spaced = near
            .windows(2)
            .rev()
            .take(3)
            .all(|pair| !pair[1].follows(&pair[0]));
        (
            !is_label(record),
            leads_rows || is_spaced,
            reaches_end,
            usual_names(record),
            Reverse(index),
        )
    }

    /// Whether a record could be the header.
    fn names_columns(&self, record: &Record) -> bool {
        if record.fields.len() + 1 < self.width
            || !self.is_dense(record)
            || (self.width > 1 && record.fields.len() == 1 && !record.fields[0].is_quoted)
        {
            return false;
        }
        if !self.columns.iter().any(|column| column.is_typed) {
            return !record.filled().any(is_typed)
                || (usual_names(record) > 0
                    && record
                        .filled()
                        .all(|it| !is_typed(it) || year(it).is_some() || is_date(it)));
        }
        let is_name = |&(column, text, is_value): &(&Column, &str, bool)| {
            !is_value || (is_date(text) && !column.has_dates)
        };
        let (names, values): (Vec<_>, Vec<_>) = self.typed_cells(record).partition(is_name);
        if values.is_empty() {
            // pandas and R leave the column of row numbers without a name.
            let is_index = self.is_typed(0)
                && record.fields[0].text.is_empty()
                && record.filled().count() + 1 == self.width;
            return is_index || !names.is_empty() || usual_names(record) > 1;
        }
        let numbers = values.iter().map(|(_, text, _)| text.parse::<i32>().ok());
        let Some(numbers) = numbers.collect::<Option<Vec<_>>>() else {
            return false;
        };
        let steps = Vec::from_iter(
            numbers
                .windows(2)
                .map(|pair| i64::from(pair[1]) - i64::from(pair[0])),
        );
        if !values.iter().all(|(_, text, _)| year(text).is_some()) {
            // Months, weeks or questions, by their numbers.
            return !names.is_empty() && steps.len() > 1 && steps.iter().all(|&step| step == 1);
        }
        let is_series = steps.iter().all(|&step| step > 0) || steps.iter().all(|&step| step < 0);
        let is_unlike_rows = match values[..] {
            [(column, ..)] => {
                !column.has_integers || (!column.has_years && usual_names(record) > 0)
            }
            _ => !values.iter().all(|(column, ..)| column.has_years) || usual_names(record) > 0,
        };
        is_series && (!names.is_empty() || is_unlike_rows)
    }
}

/// Whether it starts as `Printed:` or `# Source` do.
fn is_label(record: &Record) -> bool {
    let first = record.filled().next().unwrap_or_default();
    first.ends_with(':') || first.starts_with("# ")
}

/// Whether more than half of the fields hold something, or all but one.
fn is_dense(record: &Record, width: usize) -> bool {
    let filled = record.filled().count();
    2 * filled > width || (width == 2 && record.fields[0].text.is_empty() && filled == 1)
}

/// Whether a name of the header is also one of its column's values, or another of its names.
fn repeats(records: &[Record], header: usize) -> bool {
    let names = &records[header];
    let distinct: HashSet<&str> = names.filled().collect();
    let is_repeated = |row: &Record| {
        let mut pairs = row.fields.iter().zip(&names.fields);
        pairs.any(|(value, name)| value.text == name.text && !name.text.is_empty())
    };
    2 * distinct.len() <= names.filled().count() || records[header + 1..].iter().any(is_repeated)
}
