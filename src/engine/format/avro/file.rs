//! Cuts a container file into runs of blocks, which are decompressed and decoded on other threads.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use super::decoder::{Block, Blocks, Contents, Route, surplus};
use super::header::{self, CODEC_KEY, Header, MAGIC, Marker, SCHEMA_KEY};
use super::schema::{Schema, Stored};
use super::wire::{read_array, read_bytes, read_length};
use crate::definition::Codec;
use crate::format::columnar::damaged;
use crate::format::columnar::legacy::Calendar;
use crate::format::columnar::limits::{self, MAX_GROUP_ROWS};
use crate::format::columnar::scan::{File, Group, Selection};
use crate::format::columnar::types::Field;
use crate::store::source::{Ranges, Source};
use crate::{Result, codec};

/// The stored bytes at which a run ends, each block counting for some more.
const RUN_BYTES: u64 = 256 << 10;
const BLOCK_OVERHEAD: u64 = size_of::<Block>() as u64;
/// No codec needs more to say nothing.
const MAX_EMPTY_BLOCK_BYTES: u64 = 1 << 10;

struct AvroFile {
    input: Box<dyn BufRead + Send>,
    ranges: Ranges,
    contents: Arc<Contents>,
    marker: Marker,
    route: Option<Arc<Route>>,
    rows_before: u64,
    /// Those of the block whose size comes next. 0 at the end.
    next_rows: u64,
}

pub fn open(mut source: Source) -> Result<Box<dyn File>> {
    let ranges = source.ranges().clone();
    let outer = match source.peek()? {
        start if start.starts_with(MAGIC) => Codec::None,
        start => codec::detect(start, &ranges.object().key),
    };
    let mut input: Box<dyn BufRead + Send> = Box::new(BufReader::with_capacity(
        64 << 10,
        codec::decoder(outer, Box::new(source))?,
    ));
    header::check_start(input.fill_buf()?)?;
    let header = Header::read(&mut input)?;
    let schema = (header.get(SCHEMA_KEY)).ok_or_else(|| damaged("its header has no schema"))?;
    let contents = Contents {
        schema: Schema::read(schema)?,
        codec: (header.get(CODEC_KEY)).map_or(Ok(Codec::None), super::codec::named)?,
        calendar: Calendar::of_spark(|key| str::from_utf8(header.get(key)?).ok(), None),
    };
    let mut file = AvroFile {
        input,
        ranges,
        contents: Arc::new(contents),
        marker: header.marker,
        route: None,
        rows_before: 0,
        next_rows: 0,
    };
    file.find_rows()?;
    Ok(Box::new(file))
}

impl AvroFile {
    /// Goes to the next block that has rows, or to the end.
    fn find_rows(&mut self) -> Result<()> {
        while !self.input.fill_buf()?.is_empty() {
            self.next_rows = read_length(&mut self.input)?;
            if self.next_rows > 0 {
                return limits::check("a block", self.next_rows, MAX_GROUP_ROWS, "rows");
            }
            let within = |most| move |size| (size <= most).then_some(()).ok_or_else(surplus);
            let stored = self.read_block(within(MAX_EMPTY_BLOCK_BYTES))?;
            if !stored.is_empty() {
                let is_empty = |size| within(0)(size as u64);
                let plain = super::codec::inflate(self.contents.codec, stored, is_empty)?;
                is_empty(plain.len())?;
            }
        }
        self.next_rows = 0;
        self.ranges.object().check_rows(self.rows_before)
    }

    fn read_block(&mut self, allow: impl FnOnce(u64) -> Result<()>) -> Result<Vec<u8>> {
        let size = read_length(&mut self.input)?;
        allow(size)?;
        let bytes = read_bytes(&mut self.input, size)?;
        match read_array(&mut self.input)? == self.marker {
            true => Ok(bytes),
            false => Err(damaged("a sync marker differs from the header's")),
        }
    }
}

impl File for AvroFile {
    fn fields(&self) -> &[Field] {
        &self.contents.schema.fields
    }

    fn has_rows(&self) -> bool {
        self.rows_before + self.next_rows > 0
    }

    fn holds_values(&self) -> Result<Vec<Option<bool>>> {
        let known = |stored: &Stored| match stored {
            Stored::Null => Some(false),
            Stored::Union(..) => None,
            _ => Some(true),
        };
        Ok(self.contents.schema.stored.iter().map(known).collect())
    }

    /// A group has a decoder even if no field is needed, as only that shows a count to be true.
    fn next_group(&mut self, selection: &Selection) -> Result<Option<Group>> {
        let (budget, first_row) = (selection.budget(), self.rows_before);
        let (mut blocks, mut size) = (Vec::new(), 0);
        while self.next_rows > 0 && size < RUN_BYTES {
            let rows = self.next_rows;
            let bytes = self.read_block(|size| budget.spend("a block", size))?;
            size += bytes.len() as u64 + BLOCK_OVERHEAD;
            blocks.push(Block { rows, bytes });
            self.rows_before += rows;
            self.find_rows()?;
        }
        if blocks.is_empty() {
            return Ok(None);
        }
        let new_route = || Arc::new(Route::new(self.contents.clone(), selection));
        let route = self.route.get_or_insert_with(new_route).clone();
        let decoder = Blocks::new(route, budget, self.ranges.clone(), blocks);
        Ok(Some(Group {
            rows: first_row..self.rows_before,
            bytes: size,
            decoder: Some(Box::new(decoder)),
        }))
    }
}
