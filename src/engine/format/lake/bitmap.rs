//! Deletion vectors, which Delta and Iceberg store alike.
//!
//! ```text
//! framed = length  vector  CRC-32          both big-endian
//! vector = magic  a 64-bit Roaring bitmap
//! ```

use roaring::{RoaringBitmap, RoaringTreemap};

use super::{damaged, unsupported, within};
use crate::Result;
use crate::format::columnar::limits;
use crate::store::Object;
use crate::store::source::Watch;

/// The length and the checksum.
pub const FRAME_BYTES: u64 = 8;
const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
const NATIVE_MAGICS: [[u8; 4]; 2] = [[0xD0, 0xD3, 0x39, 0x64], [0x64, 0x39, 0xD3, 0xD0]];
const MAX_BYTES: u64 = 256 << 20;

/// The framed vector of `length` bytes at `offset`, which must delete `count` rows.
pub fn read(
    object: &Object,
    offset: u64,
    length: u64,
    count: u64,
    watch: &Watch,
) -> Result<RoaringBitmap> {
    let read = || {
        limits::check("a deletion vector", length, MAX_BYTES, "bytes")?;
        let framed = watch.wait(object.get_range(offset..offset.saturating_add(length)))?;
        let vector = || {
            let (length, rest) = framed.split_first_chunk()?;
            let (vector, checksum) = rest.split_last_chunk()?;
            let is_whole = u32::from_be_bytes(*length) as usize == vector.len();
            (is_whole && u32::from_be_bytes(*checksum) == crc32fast::hash(vector)).then_some(vector)
        };
        parse(
            vector().ok_or_else(|| damaged("a deletion vector's length or checksum is wrong"))?,
            count,
        )
    };
    within(&object.url, read())
}

pub fn parse(vector: &[u8], count: u64) -> Result<RoaringBitmap> {
    if NATIVE_MAGICS.iter().any(|magic| vector.starts_with(magic)) {
        return Err(unsupported(
            "feature",
            "deletion vectors in the native format",
        ));
    }
    let rows = vector
        .strip_prefix(&MAGIC)
        .and_then(|bitmap| RoaringTreemap::deserialize_from(bitmap).ok());
    let rows = rows.ok_or_else(|| damaged("a deletion vector is not valid"))?;
    if rows.len() != count {
        return Err(damaged(format!(
            "a deletion vector has {} rows, and should have {count}",
            rows.len()
        )));
    }
    rows.max().map(row).transpose()?;
    Ok((rows.bitmaps().find(|(high, _)| *high == 0))
        .map(|(_, low)| low.clone())
        .unwrap_or_default())
}

/// A deleted row's place in its file.
pub fn row(place: u64) -> Result<u32> {
    limits::check("a file with deleted rows", place, u32::MAX.into(), "rows")?;
    Ok(place as u32)
}
