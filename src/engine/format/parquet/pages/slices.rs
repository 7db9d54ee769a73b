//! Keeps the pages of a wide row group small.
//!
//! Rows need a page and a dictionary of every column at once, and decompressed those can be many
//! times the size of the file. Once a group has its fill, a large page of strings is cut into
//! slices, which wait compressed, and a large dictionary stays as it was stored.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::ByteArrayType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::Stored;
use crate::format::columnar::damaged;
use crate::{Result, memory};

/// Whole pages get this part of the budget, and so do slices. Batches keep as much again alive.
const PARTS_OF_BUDGET: usize = 6;
/// With fewer, the one page that is being cut would outweigh what is saved.
const LEAST_COLUMNS: usize = 8;
/// No byte is decompressed more often than this, so that time stays linear.
const MOST_PASSES: usize = 16;
const LEAST_SHARE_BYTES: usize = 8 << 10;
const MOST_SLICE_BYTES: usize = 256 << 10;
const VALUES_AT_ONCE: usize = 256;

/// What the columns of one row group share.
pub struct Allowance {
    /// The pages and dictionaries that the decoders hold whole.
    whole_bytes: AtomicUsize,
    most_whole_bytes: usize,
    /// For each column's slices.
    share_bytes: usize,
}

impl Allowance {
    pub fn new(columns: &[ColumnDescPtr]) -> Arc<Self> {
        let count = columns.iter().filter(|one| has_strings(one)).count();
        let bytes = memory::limit() / PARTS_OF_BUDGET;
        Arc::new(Self {
            whole_bytes: AtomicUsize::new(0),
            most_whole_bytes: bytes,
            share_bytes: match count {
                ..LEAST_COLUMNS => usize::MAX,
                _ => (bytes / count).max(LEAST_SHARE_BYTES),
            },
        })
    }
}

/// A list may span pages, so it is never cut.
fn has_strings(column: &ColumnDescriptor) -> bool {
    column.physical_type() == Physical::BYTE_ARRAY && column.max_rep_level() == 0
}

/// One column's pages, on their way to its decoder.
pub struct Slicer {
    column: ColumnDescPtr,
    allowance: Arc<Allowance>,
    /// Of the data page that the decoder holds whole.
    whole_bytes: usize,
    /// One that the decoder has not been given.
    dictionary: Option<Stored>,
    /// Each with its number of values.
    slices: VecDeque<(u32, Vec<u8>)>,
    /// A page, and how many of its values have been cut.
    rest: Option<(Stored, usize)>,
}

impl Slicer {
    pub fn new(column: ColumnDescPtr, allowance: Arc<Allowance>) -> Self {
        Self {
            column,
            allowance,
            whole_bytes: 0,
            dictionary: None,
            slices: VecDeque::new(),
            rest: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slices.is_empty() && self.rest.is_none()
    }

    /// Takes a checked page in both its forms, and gives what the decoder gets now.
    pub fn take(&mut self, stored: Stored, page: Page) -> Result<Option<Page>> {
        let (all, bytes) = (&self.allowance, page.buffer().len());
        all.whole_bytes
            .fetch_sub(mem::take(&mut self.whole_bytes), Relaxed);
        let is_too_large = has_strings(&self.column)
            && bytes > all.share_bytes.max(2 * stored.bytes.len())
            && all.whole_bytes.load(Relaxed) + bytes > all.most_whole_bytes;
        if page.is_dictionary_page() && (is_too_large || self.dictionary.is_some()) {
            return match self.dictionary.replace(stored) {
                Some(_) => Err(damaged("a column has two dictionaries")),
                None => Ok(None),
            };
        }
        let is_cut = match has_keys(&page) {
            true => self.dictionary.is_some(),
            false => is_too_large,
        };
        if is_cut {
            self.cut(stored, page, 0)?;
            return self.next_slice();
        }
        all.whole_bytes.fetch_add(bytes, Relaxed);
        if !page.is_dictionary_page() {
            self.whole_bytes = bytes;
        }
        Ok(Some(page))
    }

    pub fn next_slice(&mut self) -> Result<Option<Page>> {
        if let Some((stored, done)) = self.rest.take_if(|_| self.slices.is_empty()) {
            let page = stored.unpack(&self.column)?;
            self.cut(stored, page, done)?;
        }
        Ok(self.slices.pop_front().map(|(num_values, packed)| {
            let plain = lz4_flex::decompress_size_prepended(&packed);
            Page::DataPage {
                buf: plain.expect("it was compressed here").into(),
                num_values,
                encoding: Encoding::PLAIN,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            }
        }))
    }

    /// Cuts the values after the first `done`, until the slices fill the column's share.
    fn cut(&mut self, stored: Stored, page: Page, mut done: usize) -> Result<()> {
        let count = page.num_values() as usize;
        let dictionary = self.dictionary.as_ref().filter(|_| has_keys(&page));
        let dictionary = (dictionary.map(|one| one.unpack(&self.column))).transpose()?;
        let pages = VecDeque::from_iter(dictionary.into_iter().chain([page]));
        let least_bytes = pages.iter().map(|one| one.buffer().len()).sum::<usize>() / MOST_PASSES;
        let mut reader =
            ColumnReaderImpl::<ByteArrayType>::new(self.column.clone(), Box::new(Given(pages)));
        let undecodable = |error: ParquetError| {
            damaged("a page does not decode").with_detail(format!("{error}."))
        };
        reader.skip_records(done).map_err(undecodable)?;

        let (share, max_level) = (self.allowance.share_bytes, self.column.max_def_level());
        let (mut slice, mut plain_bytes, mut packed_bytes) = (Slice::default(), 0, 0);
        while done < count {
            let (mut levels, mut values) = (Vec::new(), Vec::new());
            let wanted = VALUES_AT_ONCE.min(count - done);
            let read = reader.read_records(wanted, Some(&mut levels), None, &mut values);
            if read.map_err(undecodable)?.0 != wanted {
                return Err(damaged("a page has fewer values than it claims"));
            }
            levels.resize(wanted, max_level);
            let mut values = values.iter();
            for level in levels {
                let value = (level == max_level).then(|| values.next()).flatten();
                slice.push(level, value.map(|value| value.data()));
                done += 1;
                if slice.bytes() < (share / 2).min(MOST_SLICE_BYTES) && done < count {
                    continue;
                }
                plain_bytes += slice.bytes();
                let (values, packed) = mem::take(&mut slice).pack(max_level > 0);
                packed_bytes += packed.len();
                self.slices.push_back((values, packed));
                if packed_bytes >= share && plain_bytes >= least_bytes && done < count {
                    self.rest = Some((stored, done));
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Whether the page's values are places in the dictionary.
fn has_keys(page: &Page) -> bool {
    use Encoding::{PLAIN_DICTIONARY, RLE_DICTIONARY};
    !page.is_dictionary_page() && matches!(page.encoding(), PLAIN_DICTIONARY | RLE_DICTIONARY)
}

/// The content of a plain page.
#[derive(Default)]
struct Slice {
    count: u32,
    /// Runs of two bytes: twice the length, and the level.
    levels: Vec<[u8; 2]>,
    values: Vec<u8>,
}

impl Slice {
    fn bytes(&self) -> usize {
        2 * self.levels.len() + self.values.len()
    }

    fn push(&mut self, level: i16, value: Option<&[u8]>) {
        self.count += 1;
        match self.levels.last_mut() {
            Some([length @ ..126, last]) if i16::from(*last) == level => *length += 2,
            _ => self.levels.push([2, level as u8]),
        }
        if let Some(value) = value {
            self.values.extend((value.len() as u32).to_le_bytes());
            self.values.extend_from_slice(value);
        }
    }

    fn pack(self, has_levels: bool) -> (u32, Vec<u8>) {
        let levels = self.levels.as_flattened();
        let plain = match has_levels {
            true => [&(levels.len() as u32).to_le_bytes(), levels, &self.values].concat(),
            false => self.values,
        };
        let packed = lz4_flex::compress_prepend_size(&plain);
        // A copy, as its buffer had room for the worst case.
        (self.count, packed.as_slice().to_vec())
    }
}

struct Given(VecDeque<Page>);

impl PageReader for Given {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| PageMetadata {
            num_rows: None,
            num_levels: None,
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Given {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.pop_front().map(Ok)
    }
}
