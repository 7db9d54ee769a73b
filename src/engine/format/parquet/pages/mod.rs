//! Reads a column chunk's pages, and checks every size in them before the decoders see it.

mod slices;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::ColumnDescPtr;

pub use slices::{Allowance, Slicer};

use super::thrift::Struct;
use super::{delta, levels};
use crate::format::columnar::damaged;
use crate::format::columnar::fetch::Span;
use crate::format::columnar::inflate::Compression;
use crate::format::columnar::limits::Budget;
use crate::{Error, Result};

/// A header is short, unless its statistics hold long strings.
const HEADER_SIZES: [usize; 3] = [256, 64 << 10, 16 << 20];

/// What a value's two levels take once decoded.
const LEVEL_BYTES: u64 = 4;

/// The fields of `PageHeader`.
const PAGE_TYPE: usize = 1;
const PLAIN_SIZE: usize = 2;
const STORED_SIZE: usize = 3;
const CRC: usize = 4;
const DATA_HEADER: usize = 5;
const DICTIONARY_HEADER: usize = 7;
const DATA_HEADER_V2: usize = 8;

pub struct Pages {
    pub span: Span,
    pub compression: Option<Compression>,
    pub column: ColumnDescPtr,
    pub values_left: u64,
    pub budget: Budget,
    pub slicer: Slicer,
    /// Carries our own error past the decoders, which would keep only its message.
    pub failure: Arc<OnceLock<Error>>,
}

struct Header {
    /// Without its bytes; `None` for a kind of page that holds no values.
    page: Option<Page>,
    /// The number of its values' encoding. `page` has `PLAIN` for one that the crate lacks.
    encoding: i64,
    plain_bytes: u32,
    stored_bytes: u32,
    crc: Option<u32>,
}

/// A page as the file has it.
pub struct Stored {
    /// Without its bytes.
    page: Page,
    pub bytes: Bytes,
    plain_bytes: usize,
    compression: Option<Compression>,
}

impl Stored {
    pub fn unpack(&self, column: &ColumnDescPtr) -> Result<Page> {
        let mut page = self.page.clone();
        self.fill(&mut page)?;
        levels::modernize(&mut page, column)
            .ok_or_else(|| damaged("a page's levels are not valid"))?;
        Ok(page)
    }

    fn fill(&self, page: &mut Page) -> Result<()> {
        let (stored, plain_bytes) = (&self.bytes, self.plain_bytes);
        // The levels of a version 2 page are never compressed.
        let (buf, levels, is_compressed) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0, true),
            Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            } => (
                buf,
                (*def_levels_byte_len + *rep_levels_byte_len) as usize,
                *is_compressed,
            ),
        };
        let wrong_size = || damaged("a page is not of the size that it claims");
        if levels > stored.len().min(plain_bytes) {
            return Err(wrong_size());
        }
        *buf = match self.compression.filter(|_| is_compressed) {
            None => stored.clone(),
            Some(_) if levels == plain_bytes => stored.slice(..levels),
            Some(compression) => {
                let mut plain = compression.inflate(&stored[levels..], plain_bytes - levels)?;
                if levels > 0 {
                    plain = [&stored[..levels], &plain].concat();
                }
                (plain.len() == plain_bytes)
                    .then_some(plain)
                    .ok_or_else(wrong_size)?
                    .into()
            }
        };
        Ok(())
    }
}

impl Pages {
    fn read_page(&mut self) -> Result<Option<Page>> {
        if let Some(slice) = self.slicer.next_slice()? {
            return Ok(Some(slice));
        }
        while self.values_left > 0 {
            let header = self.read_header()?;
            let size = header.plain_bytes.max(header.stored_bytes);
            self.budget.spend("a page", size.into())?;
            let stored = self.span.take(header.stored_bytes as usize)?;
            if header.crc.is_some_and(|crc| crc != checksum(&stored)) {
                return Err(damaged("a page's checksum is wrong"));
            }
            // The decoders would take a data page without values for the chunk's end.
            let has_values = |page: &Page| page.is_dictionary_page() || page.num_values() > 0;
            let Some(page) = header.page.filter(has_values) else {
                continue;
            };
            let stored = Stored {
                page,
                bytes: stored,
                plain_bytes: header.plain_bytes as usize,
                compression: self.compression,
            };
            let mut page = stored.unpack(&self.column)?;
            self.check(&page)?;
            self.make_plain(&mut page, header.encoding)?;
            if let Some(page) = self.slicer.take(stored, page)? {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    fn read_header(&mut self) -> Result<Header> {
        for size in HEADER_SIZES {
            let bytes = self.span.peek(size)?;
            let mut rest = bytes;
            if let Some(header) = Struct::read(&mut rest) {
                let (header, length) = (parse_header(&header), bytes.len() - rest.len());
                self.span.take(length)?;
                return header.ok_or_else(|| damaged("a page's header is not valid"));
            }
        }
        Err(damaged("a page's header is missing or not valid"))
    }

    /// Accounts for what the page becomes when it is decoded.
    fn check(&mut self, page: &Page) -> Result<()> {
        let count = u64::from(page.num_values());
        let width = self.column.type_length().max(0) as u64;
        let value_bytes = match self.column.physical_type() {
            Physical::BOOLEAN | Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::BYTE_ARRAY => 16,
            _ => width,
        };
        if page.is_dictionary_page() {
            let least_bits = match self.column.physical_type() {
                Physical::BOOLEAN => 1,
                Physical::FIXED_LEN_BYTE_ARRAY => 8 * width,
                _ => 32,
            };
            if count > page.buffer().len() as u64 * 8 / least_bits {
                return Err(damaged("a dictionary claims more values than it holds"));
            }
            return self.budget.spend("a dictionary", count * value_bytes);
        }
        self.values_left = (self.values_left.checked_sub(count))
            .ok_or_else(|| damaged("a page claims more values than its column has"))?;
        // Other columns are decoded a batch at a time, but one list may be the whole page.
        if self.column.max_rep_level() > 0 {
            self.budget
                .spend("a page of lists", count * (value_bytes + LEVEL_BYTES))?;
        }
        let invalid = || damaged("a page's delta encoding is not valid");
        let values = || self.values(page);
        let is_sound =
            |values: &[u8]| values.is_empty() || delta::is_sound(values, page.num_values());
        match page.encoding() {
            Encoding::DELTA_BINARY_PACKED | Encoding::DELTA_LENGTH_BYTE_ARRAY
                if !is_sound(values()?) =>
            {
                Err(invalid())
            }
            Encoding::DELTA_LENGTH_BYTE_ARRAY => self.budget.spend("a page", count * 4),
            Encoding::DELTA_BYTE_ARRAY if !values()?.is_empty() => {
                self.budget.spend("a page", count * 8)?;
                let shared = delta::shared_prefix_bytes(values()?, page.num_values());
                self.budget.spend("a page", shared.ok_or_else(invalid)?)
            }
            _ => Ok(()),
        }
    }

    /// What follows a page's levels.
    fn values<'a>(&self, page: &'a Page) -> Result<&'a [u8]> {
        let parts = levels::split(page, &self.column);
        Ok(parts
            .ok_or_else(|| damaged("a page's levels are not valid"))?
            .1)
    }

    /// Decodes the values that the crate would refuse or misread.
    fn make_plain(&self, page: &mut Page, number: i64) -> Result<()> {
        let (values, count) = (self.values(page)?, page.num_values());
        let spend = |size: usize| self.budget.spend("a page", u64::from(count) * size as u64);
        let plain = match (page.encoding(), self.column.physical_type()) {
            // The crate wants a header even where every value is NULL.
            (Encoding::ALP, _) if values.is_empty() => Some(Vec::new()),
            (encoding, _) if encoding as i64 != number => {
                let message = format!("Parquet's encoding number {number} is not supported");
                return Err(Error::unsupported(message));
            }
            (Encoding::DELTA_BINARY_PACKED, Physical::INT32) if delta::is_wide(values, count) => {
                spend(4)?;
                delta::decode_int32(values, count)
            }
            (encoding, Physical::FIXED_LEN_BYTE_ARRAY)
                if (encoding == Encoding::PLAIN || page.is_dictionary_page())
                    && self.has_lengths(page, values) =>
            {
                let entries = values.chunks(4 + self.column.type_length() as usize);
                Some(entries.flat_map(|entry| &entry[4..]).copied().collect())
            }
            _ => return Ok(()),
        };
        let plain = plain.ok_or_else(|| damaged("a page does not decode"))?;
        let start = page.buffer().len() - values.len();
        let (Page::DataPage { buf, encoding, .. }
        | Page::DataPageV2 { buf, encoding, .. }
        | Page::DictionaryPage { buf, encoding, .. }) = page;
        (*buf, *encoding) = ([&buf[..start], &plain].concat().into(), Encoding::PLAIN);
        Ok(())
    }

    /// Whether each value of a fixed length follows that length, as parquet-rs once wrote them.
    fn has_lengths(&self, page: &Page, values: &[u8]) -> bool {
        let width = self.column.type_length();
        let size = 4 + width as usize;
        !values.is_empty()
            && (values.chunks(size))
                .all(|entry| entry.len() == size && entry.starts_with(&width.to_le_bytes()))
            && levels::stored_count(page, &self.column) == Some(values.len() / size)
    }
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn parse_header(header: &Struct) -> Option<Header> {
    let count = |of: &Struct, field| Some(i32::try_from(of.size(field)?).ok()? as u32);
    let known = |number| (Encoding::VARIANTS.iter().copied()).find(|&known| known as i64 == number);
    let mut number = 0;
    let mut encoding = |of: &Struct, field| {
        number = of.int(field)?;
        Some(known(number).unwrap_or(Encoding::PLAIN))
    };
    let page = match header.int(PAGE_TYPE)? {
        0 => {
            let data = header.child(DATA_HEADER)?;
            Some(Page::DataPage {
                buf: Bytes::new(),
                num_values: count(&data, 1)?,
                encoding: encoding(&data, 2)?,
                def_level_encoding: known(data.int(3)?)?,
                rep_level_encoding: known(data.int(4)?)?,
                statistics: None,
            })
        }
        2 => {
            let dictionary = header.child(DICTIONARY_HEADER)?;
            Some(Page::DictionaryPage {
                buf: Bytes::new(),
                num_values: count(&dictionary, 1)?,
                encoding: encoding(&dictionary, 2)?,
                is_sorted: false,
            })
        }
        3 => {
            let data = header.child(DATA_HEADER_V2)?;
            Some(Page::DataPageV2 {
                buf: Bytes::new(),
                num_values: count(&data, 1)?,
                num_nulls: count(&data, 2)?,
                num_rows: count(&data, 3)?,
                encoding: encoding(&data, 4)?,
                def_levels_byte_len: count(&data, 5)?,
                rep_levels_byte_len: count(&data, 6)?,
                is_compressed: data.int(7) != Some(0),
                statistics: None,
            })
        }
        _ => None,
    };
    Some(Header {
        page,
        encoding: number,
        plain_bytes: count(header, PLAIN_SIZE)?,
        stored_bytes: count(header, STORED_SIZE)?,
        crc: header.int(CRC).map(|crc| crc as u32),
    })
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.read_page().map_err(|error| {
            ParquetError::General(self.failure.get_or_init(|| error).message.clone())
        })
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let has_more = self.values_left > 0 || !self.slicer.is_empty();
        Ok(has_more.then_some(PageMetadata {
            num_rows: None,
            num_levels: None,
            is_dict: false,
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
