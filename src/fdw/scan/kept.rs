//! Keeps the rows of a scan that runs more than once, so that no later pass fetches them again.
//!
//! Rows are kept object by object and only as far as a pass has wanted them, since each pass may
//! choose other objects, and stop anywhere.

use std::collections::HashMap;
use std::ops::Range;

use bucket_engine::memory::Reservation;

use crate::fdw::read::{Progress, Reader};
use crate::fdw::spool::{Cursor, Spool};
use crate::pg::exec::packing::{Packer, Word};
use crate::pg::exec::row::Row;

const PAGE_BYTES: usize = 32 << 10;
/// What keeping track of an object takes.
const OBJECT_BYTES: usize = 128;

pub struct Kept {
    packer: Packer,
    /// Each has some rows, and then their number.
    pages: Spool,
    /// By their places in the listing.
    objects: HashMap<usize, KeptObject>,
    reading: Reading,
    /// The rows of the object being read that are in no page yet, and their number.
    unpaged: (Vec<u8>, usize),
    pass: Pass,
    memory: Reservation,
}

#[derive(Default)]
struct KeptObject {
    /// Runs of pages.
    extents: Vec<Range<u64>>,
    rows: u64,
}

/// Where the reader stands. It stays open from pass to pass.
#[derive(Default)]
struct Reading {
    /// It has given all the kept rows of this object, which has more.
    object: Option<usize>,
    /// The objects that it has coming are those that this pass will ask for.
    is_in_step: bool,
}

#[derive(Default)]
struct Pass {
    listing: Cursor,
    object: Option<usize>,
    /// The object's pages that have not been given, the last first.
    extents: Vec<Range<u64>>,
    pages: Cursor,
    page: Vec<Word>,
    /// In `page`.
    next_word: usize,
    rows_left: usize,
}

impl Kept {
    pub fn new(packer: Packer) -> Self {
        Self {
            packer,
            pages: Spool::default(),
            objects: HashMap::new(),
            reading: Reading::default(),
            unpaged: Default::default(),
            pass: Pass::default(),
            memory: Reservation::default(),
        }
    }

    /// `objects_vary` says that the next pass may choose other objects.
    pub fn restart(&mut self, objects_vary: bool) {
        self.close_page();
        self.reading.is_in_step &= !objects_vary;
        self.pass = Pass::default();
    }

    /// As [`Reader::next`]. The reader must drop no row that a later pass could want.
    #[inline]
    pub fn next(&mut self, reader: &mut Reader, row: &mut Row) -> bool {
        let pass = &mut self.pass;
        if pass.rows_left == 0 {
            return self.advance(reader, row);
        }
        pass.rows_left -= 1;
        pass.next_word += self.packer.unpack(&pass.page[pass.next_word..], row);
        true
    }

    #[inline(never)]
    fn advance(&mut self, reader: &mut Reader, row: &mut Row) -> bool {
        loop {
            if self.open_page() {
                return self.next(reader, row);
            }
            if let Some(object) = self.pass.object
                && !reader.decoder.objects.is_set_aside(object)
                && self.read(object, reader, row)
            {
                return true;
            }
            self.pass.object = reader.decoder.objects.walk(&mut self.pass.listing);
            let Some(object) = self.pass.object else {
                // It has no row left, but may have a warning.
                return std::mem::take(&mut self.reading.is_in_step) && reader.next(row);
            };
            let extents = self.objects.get(&object).map(|kept| &kept.extents);
            (self.pass.extents).extend(extents.into_iter().flatten().rev().cloned());
        }
    }

    fn open_page(&mut self) -> bool {
        let pass = &mut self.pass;
        let Some(extent) = pass.extents.last_mut() else {
            return false;
        };
        let record = (self.pages.next(pass.pages.seek(extent.start))).expect("the page was kept");
        extent.start = pass.pages.offset();
        pass.extents.pop_if(|extent| extent.is_empty());
        pass.page.clear();
        (pass.page).extend(
            record
                .as_chunks()
                .0
                .iter()
                .map(|&word| Word::from_ne_bytes(word)),
        );
        (pass.next_word, pass.rows_left) = (0, pass.page.pop().expect("it ends in its rows"));
        true
    }

    /// Reads and keeps the object's next row; false at its end.
    fn read(&mut self, object: usize, reader: &mut Reader, row: &mut Row) -> bool {
        let mut known_rows = 0;
        if self.reading.object != Some(object) {
            if !self.reading.is_in_step {
                reader.restart();
                reader.decoder.objects.start_at(object);
            }
            self.reading = Reading {
                object: Some(object),
                is_in_step: true,
            };
            known_rows = self.objects.get(&object).map_or(0, |kept| kept.rows);
        }
        loop {
            match reader.step(row) {
                Progress::Row if known_rows > 0 => known_rows -= 1,
                Progress::Row => break,
                Progress::Batch | Progress::MemberDone => {}
                Progress::ObjectDone | Progress::End => {
                    self.close_page();
                    self.reading.object = None;
                    reader.decoder.objects.set_aside(object);
                    return false;
                }
            }
        }
        self.packer.pack(row, &mut self.unpaged.0);
        self.unpaged.1 += 1;
        if self.unpaged.0.len() >= PAGE_BYTES {
            self.close_page();
        }
        true
    }

    fn close_page(&mut self) {
        let (mut page, rows) = std::mem::take(&mut self.unpaged);
        let Some(object) = self.reading.object.filter(|_| rows > 0) else {
            return;
        };
        page.extend(rows.to_ne_bytes());
        let start = self.pages.end();
        self.pages.push(&page);
        let kept = self.objects.entry(object).or_default();
        kept.rows += rows as u64;
        match kept.extents.last_mut() {
            Some(last) if last.end == start => last.end = self.pages.end(),
            _ => kept.extents.push(start..self.pages.end()),
        }
        self.memory.resize(self.objects.len() * OBJECT_BYTES);
    }
}
