//! An OpenDocument spreadsheet. All its sheets are in one part, which is read through once to list
//! them, and again for the rows of one.

use std::collections::HashSet;

use super::book::{Book, Rows, Tab, add_tab};
use super::package::Package;
use super::row::{Row, check_row_number};
use super::values::{Epoch, Shown};
use super::xml::{Tag, Xml, check_length, unescaped, whole_number};
use super::{damaged, encrypted, too_large};
use crate::{Error, Result};

const CONTENT: &str = "content.xml";
const MANIFEST: &str = "META-INF/manifest.xml";
/// What a sheet may gain by repeating rows, cells and spaces.
const MAX_REPEATED_BYTES: usize = 1 << 30;
const MAX_HIDDEN_STYLES: usize = 4096;

pub struct Ods {
    package: Package,
    tabs: Vec<Tab>,
    holds_data: Vec<bool>,
}

impl Ods {
    pub fn open(package: Package) -> Result<Self> {
        if package.has(MANIFEST) {
            package.xml(MANIFEST)?.visit(|tag| match tag.name() {
                b"encryption-data" => Err(encrypted()),
                _ => Ok(()),
            })?;
        }
        let mut xml = package.xml(CONTENT)?;
        let hidden = enter_spreadsheet(&mut xml)?;
        let (mut tabs, mut holds_data, mut row) = (Vec::new(), Vec::new(), Row::default());
        let mut repeated = 0;
        let look = |tag: Tag<'_>| match tag.name() {
            b"table" => Ok(Some((tag.get("name")?, tag.get("style-name")?))),
            _ => Ok(None),
        };
        while let Some(table) = xml.enter(look)? {
            let Some((name, style)) = table else {
                xml.leave()?;
                continue;
            };
            add_tab(&mut tabs, &name, hidden.contains(&style))?;
            let (mut sheet, mut has_rows) = (Sheet::new(xml, repeated), false);
            while sheet.read_run(&mut row)?.is_some() {
                has_rows = true;
            }
            holds_data.push(has_rows);
            (xml, repeated) = (sheet.xml, sheet.repeated_bytes);
        }
        xml.finish()?;
        Ok(Self {
            package,
            tabs,
            holds_data,
        })
    }
}

impl Book for Ods {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn rows(&self, sheet: usize) -> Result<Box<dyn Rows>> {
        let mut xml = self.package.xml(CONTENT)?;
        enter_spreadsheet(&mut xml)?;
        for passed in 0..=sheet {
            if !xml.find(b"table")? {
                return Err(damaged("it has no sheet"));
            }
            if passed < sheet {
                xml.leave()?;
            }
        }
        Ok(Box::new(Sheet::new(xml, 0)))
    }

    fn holds_data(&self, sheet: usize) -> Result<bool> {
        Ok(self.holds_data[sheet])
    }
}

/// Returns the styles that hide a sheet.
fn enter_spreadsheet(xml: &mut Xml) -> Result<HashSet<String>> {
    let (mut hidden, mut style) = (HashSet::new(), String::new());
    while let Some(false) = xml.enter(|tag| Ok(tag.name() == b"body"))? {
        xml.visit(|tag| {
            match tag.name() {
                b"style" => style = format!("{:.255}", tag.get("name")?),
                b"table-properties"
                    if tag.get("display")? == "false" && hidden.len() < MAX_HIDDEN_STYLES =>
                {
                    hidden.insert(style.clone());
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    match xml.depth() > 0 && xml.find(b"spreadsheet")? {
        true => Ok(hidden),
        false => Err(Error::bad_file(
            "the object is a document, but no spreadsheet",
        )),
    }
}

struct Sheet {
    xml: Xml,
    /// That of the table's element.
    depth: usize,
    next_row: usize,
    /// A row, and how many more times it follows.
    run: (Row, usize),
    repeated_bytes: usize,
    text: Vec<u8>,
}

enum InTable {
    Rows(usize),
    Group,
    Other,
}

#[derive(Default)]
struct Cell {
    count: usize,
    kind: Kind,
    value: Vec<u8>,
    has_formula: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Unstated,
    Number,
    Moment,
    Boolean,
    String,
    Error,
}

enum InText {
    Spaces(usize),
    Character(u8),
    Span,
    Other,
}

impl Sheet {
    fn new(xml: Xml, repeated_bytes: usize) -> Self {
        Self {
            depth: xml.depth(),
            xml,
            next_row: 1,
            run: Default::default(),
            repeated_bytes,
            text: Vec::new(),
        }
    }

    /// Reads the next row that has a value, and returns how many times it stands there.
    fn read_run(&mut self, row: &mut Row) -> Result<Option<usize>> {
        let look = |tag: Tag<'_>| {
            Ok(match tag.name() {
                b"table-row" => InTable::Rows(count(&tag, b"number-rows-repeated")?),
                b"table-rows" | b"table-header-rows" | b"table-row-group" => InTable::Group,
                _ => InTable::Other,
            })
        };
        while self.xml.depth() >= self.depth {
            match self.xml.enter(look)? {
                Some(InTable::Rows(count)) => {
                    row.start(self.next_row);
                    self.next_row = self.next_row.saturating_add(count);
                    self.read_cells(row)?;
                    if !row.is_empty() {
                        check_row_number(self.next_row - 1)?;
                        self.repeat((count - 1).saturating_mul(row.bytes()))?;
                        return Ok(Some(count));
                    }
                }
                Some(InTable::Other) => self.xml.leave()?,
                Some(InTable::Group) | None => {}
            }
        }
        Ok(None)
    }

    fn repeat(&mut self, bytes: usize) -> Result<()> {
        self.repeated_bytes = self.repeated_bytes.saturating_add(bytes);
        match self.repeated_bytes > MAX_REPEATED_BYTES {
            false => Ok(()),
            true => Err(too_large(format_args!(
                "repeated rows and cells of more than {} GB",
                MAX_REPEATED_BYTES >> 30
            ))),
        }
    }

    fn read_cells(&mut self, row: &mut Row) -> Result<()> {
        let mut next = 0_usize;
        while let Some(cell) = self.xml.enter(|tag| Cell::of(&tag))? {
            let has_paragraph = self.read_text()?;
            let columns = next..next.saturating_add(cell.count);
            next = columns.end;
            for (index, column) in columns.enumerate() {
                let before = row.bytes();
                cell.add_to(row, column, has_paragraph.then_some(&self.text))?;
                match row.bytes() - before {
                    0 => break,
                    added if index > 0 => self.repeat(added)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Reads what a cell shows, without its comment. Returns whether it has any paragraph.
    fn read_text(&mut self) -> Result<bool> {
        let look = |tag: Tag<'_>| {
            Ok(match tag.name() {
                b"s" => InText::Spaces(count(&tag, b"c")?),
                b"tab" => InText::Character(b'\t'),
                b"line-break" => InText::Character(b'\n'),
                b"annotation" => InText::Other,
                _ => InText::Span,
            })
        };
        self.text.clear();
        let mut has_paragraph = false;
        while self.xml.find(b"p")? {
            self.text.extend(has_paragraph.then_some(b'\n'));
            has_paragraph = true;
            let depth = self.xml.depth();
            while self.xml.depth() >= depth {
                check_length(self.text.len())?;
                match self.xml.enter_after_text(Some(&mut self.text), look)? {
                    Some(InText::Spaces(count)) => {
                        check_length(count)?;
                        self.repeat(count)?;
                        self.text.resize(self.text.len() + count, b' ');
                    }
                    Some(InText::Character(byte)) => self.text.push(byte),
                    Some(InText::Other) => self.xml.leave()?,
                    Some(InText::Span) | None => {}
                }
            }
        }
        Ok(has_paragraph)
    }
}

impl Rows for Sheet {
    fn read(&mut self, row: &mut Row) -> Result<bool> {
        if let (last, left @ 1..) = &mut self.run {
            (last.number, *left) = (last.number + 1, *left - 1);
            row.clone_from(last);
            return Ok(true);
        }
        let count = self.read_run(row)?;
        if let Some(count @ 2..) = count {
            self.run = (row.clone(), count - 1);
        }
        Ok(count.is_some())
    }
}

/// An attribute that says how many times something stands there.
fn count(tag: &Tag<'_>, attribute: &[u8]) -> Result<usize> {
    let mut count = 1;
    tag.each(|name, value| {
        if name == attribute {
            count = whole_number(value)?.max(1);
        }
        Ok(())
    })?;
    Ok(count)
}

impl Cell {
    /// What is no cell takes no column.
    fn of(tag: &Tag<'_>) -> Result<Self> {
        let mut cell = Self::default();
        if !matches!(tag.name(), b"table-cell" | b"covered-table-cell") {
            return Ok(cell);
        }
        let mut is_error = false;
        cell.count = 1;
        tag.each(|name, value| {
            let mut set = |kind, value: &[u8]| (cell.kind, cell.value) = (kind, value.to_vec());
            match name {
                b"value" => set(Kind::Number, value),
                b"date-value" | b"time-value" => set(Kind::Moment, value),
                b"boolean-value" => set(Kind::Boolean, value),
                b"string-value" => set(Kind::String, unescaped(value)?.as_bytes()),
                b"value-type" => is_error |= value == b"error",
                b"formula" => cell.has_formula = true,
                b"number-columns-repeated" => cell.count = whole_number(value)?.max(1),
                _ => {}
            }
            Ok(())
        })?;
        if is_error {
            cell.kind = Kind::Error;
        }
        Ok(cell)
    }

    /// `text` is what it shows.
    fn add_to(&self, row: &mut Row, column: usize, text: Option<&Vec<u8>>) -> Result<()> {
        let (value, shown) = (&self.value[..], text.map_or(&[][..], Vec::as_slice));
        match self.kind {
            Kind::Unstated if self.has_formula && text.is_none() => row.add_uncomputed(column),
            Kind::String if !value.is_empty() => row.add_text(column, value),
            Kind::Unstated | Kind::String => row.add_text(column, shown),
            Kind::Number => {
                row.add_spelled_number(column, value, padding(value, shown), Epoch::default())
            }
            Kind::Moment => row.add_iso_moment(column, value),
            Kind::Boolean => row.add_spelled_boolean(column, value),
            Kind::Error => row.add_error(column, shown),
        }
    }
}

/// Whether a number is shown as its digits, with zeros before them.
fn padding(value: &[u8], shown: &[u8]) -> Shown {
    if !shown.starts_with(b"0") || shown.len() <= value.len() {
        return Shown::Number;
    }
    let digits = Vec::from_iter(shown.iter().copied().filter(|it| !b" -".contains(it)));
    match (digits.strip_suffix(value), u8::try_from(digits.len())) {
        (Some(zeros), Ok(width @ 2..)) if zeros.iter().all(|&it| it == b'0') => Shown::Code(width),
        _ => Shown::Number,
    }
}
