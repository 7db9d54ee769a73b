//! Excel's old binary workbook, which calamine reads whole.

use std::cell::RefCell;
use std::io::Cursor;

use bytes::Bytes;
use calamine::{Data, Range, Reader, SheetVisible, XlsError, XlsOptions};

use super::book::{Book, Rows, Tab, add_tab};
use super::content::hold;
use super::row::Row;
use super::values::Epoch;
use super::xls_records::{CELL_BYTES, Notes, survey};
use super::{damaged, encrypted, exceeds_memory, too_large};
use crate::memory::{self, Reservation};
use crate::store::source::Ranges;
use crate::threads::catch_quietly;
use crate::{Error, Result, SqlState};

const MAX_BYTES: u64 = 64 << 20;

pub struct Xls {
    book: RefCell<calamine::Xls<Cursor<Bytes>>>,
    tabs: Vec<Tab>,
    notes: Vec<Notes>,
    _memory: Reservation,
}

impl Xls {
    pub fn open(ranges: &Ranges) -> Result<Self> {
        let size = ranges.object().size;
        if size > MAX_BYTES {
            let what = format!("more than {} MB, and is xls", MAX_BYTES >> 20);
            return Err(too_large(what).with_hint("Have it saved as xlsx."));
        }
        let file = hold(ranges.source(0..size), size)?;
        let opened = catch_quietly(|| Self::read(file));
        opened.ok_or_else(|| damaged("a record is malformed"))?
    }

    fn read(file: Bytes) -> Result<Self> {
        let (notes, bytes) = survey(&workbook_stream(&file)?)?;
        let mut memory = Reservation::default();
        memory.require(bytes)?;
        let mut options = XlsOptions::default();
        options.max_cells = memory::limit() / CELL_BYTES;
        let book = match calamine::Xls::new_with_options(Cursor::new(file), options) {
            Ok(book) => book,
            Err(XlsError::CellLimitExceeded { .. }) => return Err(exceeds_memory("cells")),
            Err(error) => return Err(damaged(error)),
        };
        let mut tabs = Vec::new();
        for sheet in book.sheets_metadata() {
            add_tab(
                &mut tabs,
                &sheet.name,
                sheet.visible != SheetVisible::Visible,
            )?;
        }
        if tabs.is_empty() || tabs.len() != notes.len() {
            return Err(damaged("its list of sheets is malformed"));
        }
        Ok(Self {
            book: RefCell::new(book),
            tabs,
            notes,
            _memory: memory,
        })
    }
}

impl Book for Xls {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn rows(&self, sheet: usize) -> Result<Box<dyn Rows>> {
        let mut book = self.book.borrow_mut();
        let cells = (book.worksheet_range(&self.tabs[sheet].name)).map_err(damaged)?;
        let text_bytes = |(.., cell): (usize, usize, &Data)| match cell {
            Data::String(text) => text.len(),
            _ => 0,
        };
        let bytes = cells.width() * cells.height() * size_of::<Data>();
        Ok(Box::new(Sheet {
            _memory: Reservation::of(bytes + cells.used_cells().map(text_bytes).sum::<usize>()),
            cells,
            notes: self.notes[sheet].clone(),
            epoch: match book.has_1904_epoch() {
                true => Epoch::Of1904,
                false => Epoch::Of1900,
            },
            done: 0,
        }))
    }
}

struct Sheet {
    cells: Range<Data>,
    notes: Notes,
    epoch: Epoch,
    done: usize,
    _memory: Reservation,
}

impl Rows for Sheet {
    fn read(&mut self, row: &mut Row) -> Result<bool> {
        let (top, left) = self.cells.start().unwrap_or_default();
        while self.done < self.cells.height() {
            let (index, cells) = (top as usize + self.done, &self.cells[self.done]);
            self.done += 1;
            row.start(index + 1);
            for (column, cell) in (left as usize..).zip(cells) {
                let place = (index as u16, column as u16);
                let mut add_number = |value| {
                    let shown = self.notes.formats.get(&place);
                    row.add_number(
                        column,
                        value,
                        shown.copied().unwrap_or_default(),
                        self.epoch,
                    )
                };
                match cell {
                    _ if self.notes.uncomputed.contains(&place) => row.add_uncomputed(column),
                    Data::Int(value) => add_number(*value as f64),
                    Data::Float(value) => add_number(*value),
                    Data::DateTime(value) => add_number(value.as_f64()),
                    Data::Empty => Ok(()),
                    Data::Bool(value) => row.add_boolean(column, *value),
                    Data::Error(error) => row.add_error(column, error.to_string().as_bytes()),
                    Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                        row.add_text(column, text.as_bytes())
                    }
                }?;
            }
            if !row.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn workbook_stream(file: &Bytes) -> Result<Bytes> {
    let mut compound = cfb::CompoundFile::open(Cursor::new(file)).map_err(damaged)?;
    if compound.is_stream("EncryptedPackage") {
        return Err(encrypted());
    }
    let name = (["Workbook", "Book"]
        .into_iter()
        .find(|it| compound.is_stream(it)))
    .ok_or_else(|| Error::bad_file("the object is an Office document, but no workbook"))?;
    let stream = compound.open_stream(name).map_err(damaged)?;
    let size = stream.len();
    if size > file.len() as u64 {
        return Err(damaged("it is cut off"));
    }
    hold(stream, size).map_err(|error| match error.sqlstate {
        SqlState::IO_ERROR => damaged(&error.message),
        _ => error,
    })
}
