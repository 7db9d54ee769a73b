//! Reads a Parquet footer, and hands out its row groups one by one.

use bytes::Bytes;

use super::calendar::{calendar, int96_zone};
use super::creator::Creator;
use super::decoder::{Chunk, Columns};
use super::schema::Schema;
use super::statistics::{Trust, null_count, summary};
use super::thrift::{Struct, Structs};
use crate::format::columnar::fetch::Fetcher;
use crate::format::columnar::inflate::Compression;
use crate::format::columnar::legacy::Calendar;
use crate::format::columnar::scan::{File, Group, Selection, group_rows};
use crate::format::columnar::sift::Summary;
use crate::format::columnar::types::Field;
use crate::format::columnar::{damaged, limits};
use crate::store::source::Source;
use crate::{Error, Result};

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
const TRAILER_BYTES: u64 = 8;
const MAX_FOOTER_BYTES: u64 = 256 << 20;

/// The first versions of parquet-mr left a dictionary's header out of its chunk's size.
const DICTIONARY_HEADER_BYTES: u64 = 100;

/// The fields of `FileMetaData`.
const SCHEMA: usize = 2;
const FILE_ROWS: usize = 3;
const ROW_GROUPS: usize = 4;
const KEY_VALUES: usize = 5;
const CREATED_BY: usize = 6;
const COLUMN_ORDERS: usize = 7;
/// Of `RowGroup`.
const COLUMNS: usize = 1;
const GROUP_ROWS: usize = 3;
/// Of `ColumnChunk`.
const FILE_PATH: usize = 1;
const META_DATA: usize = 3;
const CRYPTO_METADATA: usize = 8;
/// Of `ColumnMetaData`.
const CODEC: usize = 4;
const NUM_VALUES: usize = 5;
const PLAIN_SIZE: usize = 6;
const STORED_SIZE: usize = 7;
const DATA_OFFSET: usize = 9;
const DICTIONARY_OFFSET: usize = 11;
const STATISTICS: usize = 12;

struct ParquetFile {
    fetcher: Fetcher,
    schema: Schema,
    /// The row groups to come, still encoded.
    groups: Bytes,
    row_count: u64,
    rows_before: u64,
    /// For each leaf, whether its statistics follow its type's order.
    has_order: Vec<bool>,
    creator: Creator,
    calendar: Calendar,
    columns: Option<Columns>,
}

pub fn open(source: Source) -> Result<Box<dyn File>> {
    let (object, fetcher) = (source.object().clone(), Fetcher::new(source)?);
    let bytes = read_footer(&fetcher)?;
    let footer = Struct::read(&mut &bytes[..]).ok_or_else(invalid_footer)?;
    let keys = footer.children(KEY_VALUES).unwrap_or_default();
    let creator = Creator::new(footer.binary(CREATED_BY).unwrap_or_default());
    let elements = footer.children(SCHEMA).ok_or_else(invalid_footer)?;
    let schema = Schema::read(elements, &int96_zone(keys))?;
    let mut groups = footer.children(ROW_GROUPS).ok_or_else(invalid_footer)?;
    let encoded_groups = bytes.slice_ref(groups.bytes);
    let rows = groups.try_fold(0_u64, |sum, group| sum.checked_add(group.size(GROUP_ROWS)?));
    // Some writers leave the file's own count at zero.
    let row_count = (rows.filter(|_| [rows, Some(0)].contains(&footer.size(FILE_ROWS))))
        .ok_or_else(|| damaged("its row counts disagree"))?;
    object.check_rows(row_count)?;
    let orders = footer.children(COLUMN_ORDERS).unwrap_or_default();
    Ok(Box::new(ParquetFile {
        has_order: (orders.take(schema.leaf_count()))
            .map(|order| order.child(1).is_some())
            .collect(),
        calendar: calendar(keys, &creator),
        creator,
        groups: encoded_groups,
        row_count,
        rows_before: 0,
        columns: None,
        schema,
        fetcher,
    }))
}

fn read_footer(fetcher: &Fetcher) -> Result<Bytes> {
    if fetcher.tail().ends_with(ENCRYPTED_MAGIC) {
        return Err(encrypted());
    }
    let trailer = fetcher.tail().strip_suffix(MAGIC);
    let Some(&length) = trailer.and_then(<[u8]>::last_chunk) else {
        return Err(
            Error::bad_file("the object is not a Parquet file, or is cut off")
                .with_detail("It does not end in \"PAR1\"."),
        );
    };
    let (length, end) = (
        u32::from_le_bytes(length).into(),
        fetcher.size() - TRAILER_BYTES,
    );
    let start = end.checked_sub(length);
    let start = start.ok_or_else(|| damaged("its footer claims more bytes than the file has"))?;
    limits::check("its footer", length, MAX_FOOTER_BYTES, "bytes")?;
    fetcher.span(start..end).take(length as usize)
}

fn invalid_footer() -> Error {
    damaged("its footer is not valid")
}

fn encrypted() -> Error {
    Error::unsupported("encrypted Parquet files are not supported")
}

impl File for ParquetFile {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn has_rows(&self) -> bool {
        self.row_count > 0
    }

    fn holds_values(&self) -> Result<Vec<Option<bool>>> {
        let mut known = vec![Some(false); self.schema.fields.len()];
        let mut rest = &self.groups[..];
        while !rest.is_empty() {
            self.fetcher.check()?;
            let group = Struct::read(&mut rest).ok_or_else(invalid_footer)?;
            let rows = group.size(GROUP_ROWS).ok_or_else(invalid_footer)?;
            let chunks = self.chunks(&group, rows)?;
            for (place, so_far) in known.iter_mut().enumerate().filter(|_| rows > 0) {
                let nulls = || {
                    let chunk = chunks.get(self.schema.leaves[place].start)?;
                    null_count(&metadata(chunk)?.child(STATISTICS)?)
                };
                // A leaf's count does not tell a NULL from a list or struct that holds one.
                match nulls().filter(|_| !self.schema.fields[place].ty.is_nested()) {
                    _ if *so_far == Some(true) => {}
                    Some(nulls) if nulls == rows => {}
                    Some(_) => *so_far = Some(true),
                    None => *so_far = None,
                }
            }
        }
        Ok(known)
    }

    fn next_group(&mut self, selection: &Selection) -> Result<Option<Group>> {
        while !self.groups.is_empty() {
            self.fetcher.check()?;
            let encoded = self.groups.clone();
            let mut rest = &encoded[..];
            let group = Struct::read(&mut rest).ok_or_else(invalid_footer)?;
            self.groups = encoded.slice_ref(rest);
            let count = group.size(GROUP_ROWS).ok_or_else(invalid_footer)?;
            let rows = group_rows(self.rows_before, count)?;
            self.rows_before = rows.end;
            let chunks = self.chunks(&group, count)?;
            if count == 0 || !selection.may_match(|place| self.summary(&chunks, place, count)) {
                continue;
            }
            let leaves = (selection.places().iter()).flat_map(|&at| self.schema.leaves[at].clone());
            let needed = leaves.map(|leaf| self.chunk(chunks[leaf]));
            let needed = needed.collect::<Result<Vec<_>>>()?;
            let (mut bytes, mut decoder) = (0, None);
            if !needed.is_empty() {
                let columns = match &mut self.columns {
                    Some(columns) => columns,
                    empty => empty.insert(Columns::new(
                        &self.schema,
                        selection.places(),
                        self.calendar,
                    )?),
                };
                let started = columns.start(&self.fetcher, needed, count, selection)?;
                (bytes, decoder) = (started.0, Some(started.1));
            }
            return Ok(Some(Group {
                rows,
                bytes,
                decoder,
            }));
        }
        Ok(None)
    }
}

impl ParquetFile {
    /// Each of the group's column chunks, still encoded.
    fn chunks<'a>(&self, group: &Struct<'a>, rows: u64) -> Result<Vec<&'a [u8]>> {
        let mut list: Structs = (group.children(COLUMNS))
            .filter(|list| list.count == self.schema.leaf_count())
            .ok_or_else(|| damaged("a row group does not match the schema"))?;
        let mut chunks = Vec::with_capacity(list.count);
        while let (start, Some(_)) = (list.bytes, list.next()) {
            chunks.push(start);
        }
        // This is all that stands behind the row count if no column is read.
        let mut fields = self.schema.fields.iter().zip(&self.schema.leaves);
        let flat = fields.find(|(field, _)| !field.ty.is_nested());
        let values = |leaf: usize| metadata(chunks.get(leaf)?)?.size(NUM_VALUES);
        let agrees = match flat {
            Some((_, leaves)) => values(leaves.start).is_none_or(|values| values == rows),
            None => values(0).is_none_or(|values| values >= rows),
        };
        agrees
            .then_some(chunks)
            .ok_or_else(|| damaged("its row counts disagree"))
    }

    fn summary<'a>(&self, chunks: &[&'a [u8]], place: usize, rows: u64) -> Summary<'a> {
        let leaf = self.schema.leaves[place].start;
        let trust = Trust {
            knows_type: self.schema.is_understood[place],
            has_order: self.has_order.get(leaf) == Some(&true),
            orders_decimals: !self.creator.is("parquet-cpp"),
            minds_nan: self.creator.minds_nan(),
            calendar: self.calendar,
        };
        let field = (&self.schema.fields[place].ty, &self.schema.shapes[place]);
        match metadata(chunks[leaf]).and_then(|meta| meta.child(STATISTICS)) {
            Some(statistics) => summary(&statistics, field, rows, trust),
            None => Summary::UNKNOWN,
        }
    }

    fn chunk(&self, mut encoded: &[u8]) -> Result<Chunk> {
        let chunk = Struct::read(&mut encoded).ok_or_else(invalid_footer)?;
        if chunk.child(CRYPTO_METADATA).is_some() {
            return Err(encrypted());
        }
        if chunk.binary(FILE_PATH).is_some_and(|path| !path.is_empty()) {
            return Err(Error::unsupported(
                "the file's columns are stored in other files",
            ));
        }
        let meta = chunk.child(META_DATA).ok_or_else(invalid_footer)?;
        let size = |field| meta.size(field).ok_or_else(invalid_footer);
        // An offset of zero stands for no such page.
        let offsets = [DICTIONARY_OFFSET, DATA_OFFSET].map(|field| meta.size(field));
        let start = offsets.into_iter().flatten().filter(|&at| at > 0).min();
        let mut range =
            (self.fetcher).range(start.ok_or_else(invalid_footer)?, size(STORED_SIZE)?)?;
        if self.creator.is_before("parquet-mr", (1, 3)) {
            range.end = (range.end + DICTIONARY_HEADER_BYTES).min(self.fetcher.size());
        }
        Ok(Chunk {
            range,
            compression: compression(size(CODEC)?)?,
            values: size(NUM_VALUES)?,
            plain_bytes: size(PLAIN_SIZE)?,
        })
    }
}

fn metadata(mut chunk: &[u8]) -> Option<Struct<'_>> {
    Struct::read(&mut chunk)?.child(META_DATA)
}

fn compression(codec: u64) -> Result<Option<Compression>> {
    Ok(Some(match codec {
        0 => return Ok(None),
        1 => Compression::Snappy,
        2 => Compression::Gzip,
        3 => Compression::HadoopLzo,
        4 => Compression::Brotli,
        5 => Compression::Lz4Any,
        6 => Compression::Zstd,
        7 => Compression::Lz4Block,
        _ => return Err(damaged(format!("it names the unknown codec {codec}"))),
    }))
}
