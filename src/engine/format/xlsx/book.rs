//! Opens a workbook of any kind, and chooses its sheet.

use super::content::{COMPOUND_FILE, Content, ZIP};
use super::ods::Ods;
use super::package::Package;
use super::row::Row;
use super::xls::Xls;
use super::xml_book::XmlBook;
use super::{encrypted, too_large};
use crate::definition::Codec;

use crate::store::source::Source;
use crate::{Error, Result, SqlState};

const MAX_SHEETS: usize = 4096;

pub struct Tab {
    pub name: String,
    pub is_hidden: bool,
}

pub trait Book {
    /// In the order in which a spreadsheet shows them.
    fn tabs(&self) -> &[Tab];

    fn rows(&self, sheet: usize) -> Result<Box<dyn Rows>>;

    fn holds_data(&self, sheet: usize) -> Result<bool> {
        self.rows(sheet)?.read(&mut Row::default())
    }
}

pub trait Rows: Send {
    /// Makes `row` the next one that has a value, unless there is none.
    fn read(&mut self, row: &mut Row) -> Result<bool>;
}

/// A ZIP archive is taken for a workbook by the name of its first member.
pub fn is_start(head: &[u8]) -> bool {
    const FIRST_NAMES: [&[u8]; 5] = [
        b"[Content_Types].xml",
        b"_rels/",
        b"docProps/",
        b"xl/",
        b"mimetypeapplication/vnd.oasis.opendocument.spreadsheet",
    ];
    let name = head.get(30..).unwrap_or_default();
    head.starts_with(COMPOUND_FILE)
        || (head.starts_with(ZIP) && FIRST_NAMES.iter().any(|it| name.starts_with(it)))
}

pub fn open(source: Source, codec: Option<Codec>) -> Result<Box<dyn Book>> {
    let package = match Content::of(source, codec)? {
        Content::Empty => return Ok(Box::new(NoBytes)),
        Content::CompoundFile(ranges) => return Ok(Box::new(Xls::open(&ranges)?)),
        Content::Zip(ranges) => Package::open(ranges)?,
    };
    match () {
        () if package.has("encrypted-package") => Err(encrypted()),
        () if package.has("content.xml") => Ok(Box::new(Ods::open(package)?)),
        () => Ok(Box::new(XmlBook::open(package)?)),
    }
}

/// As in any format, an object of no bytes has no rows.
struct NoBytes;

impl Book for NoBytes {
    fn tabs(&self) -> &[Tab] {
        &[]
    }

    fn rows(&self, _sheet: usize) -> Result<Box<dyn Rows>> {
        Ok(Box::new(Self))
    }
}

impl Rows for NoBytes {
    fn read(&mut self, _row: &mut Row) -> Result<bool> {
        Ok(false)
    }
}

pub fn add_tab(tabs: &mut Vec<Tab>, name: &str, is_hidden: bool) -> Result<()> {
    if tabs.len() == MAX_SHEETS {
        return Err(too_large(format_args!("more than {MAX_SHEETS} sheets")));
    }
    let name = format!("{name:.255}").replace('\0', "");
    tabs.push(Tab { name, is_hidden });
    Ok(())
}

/// By its name, else by that in any case, else by its number.
pub fn find(book: &dyn Book, wanted: &str) -> Result<usize> {
    let (tabs, fold) = (book.tabs(), |name: &str| name.trim().to_lowercase());
    let number = wanted.parse::<usize>().ok();
    let found = (tabs.iter().position(|tab| tab.name == wanted))
        .or_else(|| tabs.iter().position(|tab| fold(&tab.name) == fold(wanted)))
        .or_else(|| number?.checked_sub(1).filter(|&sheet| sheet < tabs.len()))
        .or(tabs.is_empty().then_some(0));
    found.ok_or_else(|| {
        let message = format!("the workbook has no sheet \"{wanted}\"");
        Error::new(SqlState::UNDEFINED_OBJECT, message)
            .with_detail(format!("Its sheets are {}.", list(book, 0..tabs.len())))
            .with_hint("Set the option sheet to a name, or to a number from 1.")
    })
}

pub fn sheets_with_data(book: &dyn Book) -> Result<Vec<usize>> {
    let holds_data = |sheet| Ok(book.holds_data(sheet)?.then_some(sheet));
    let sheets = (0..book.tabs().len()).map(holds_data);
    sheets.filter_map(Result::transpose).collect()
}

/// The one that holds data, if any does.
pub fn only_sheet(book: &dyn Book) -> Result<Option<usize>> {
    if book.tabs().len() == 1 {
        return Ok(Some(0));
    }
    match &sheets_with_data(book)?[..] {
        [] => Ok(None),
        [sheet] => Ok(Some(*sheet)),
        several => Err(Error::bad_file("several sheets of the workbook hold data")
            .with_detail(format!("They are {}.", list(book, several.iter().copied())))
            .with_hint("Set the option sheet to the name or number of the one to read.")),
    }
}

pub fn list(book: &dyn Book, sheets: impl ExactSizeIterator<Item = usize>) -> String {
    const MAX_SHOWN: usize = 20;
    let more = (sheets.len() > MAX_SHOWN).then(|| "...".to_owned());
    let shown = sheets.take(MAX_SHOWN).map(|sheet| {
        let Tab { name, is_hidden } = &book.tabs()[sheet];
        let state = if *is_hidden { ", hidden" } else { "" };
        format!("\"{name}\" ({}{state})", sheet + 1)
    });
    Vec::from_iter(shown.chain(more)).join(", ")
}
