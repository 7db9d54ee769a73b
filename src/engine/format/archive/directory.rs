//! The directory at the end of a ZIP archive, which alone says what its members are.

use std::ops::Range;

use bytes::Buf;

use super::input::Input;
use super::{Entry, EntryKind, damaged, names, require_few};
use crate::memory::Reservation;
use crate::store::source::Ranges;
use crate::{Error, Result, SqlState};

const END: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const LOCATOR_BYTES: usize = 20;
const END64_BYTES: u64 = 56;
const RECORD_BYTES: usize = 46;
/// With the longest comment.
const TAIL_BYTES: u64 = (LOCATOR_BYTES + END_BYTES + u16::MAX as usize) as u64;
const MAX_DIRECTORY_BYTES: u64 = 128 << 20;

pub struct Record {
    pub entry: Entry,
    /// From its own header up to the next one, or to the directory.
    pub place: Range<u64>,
    pub packed_size: u64,
    pub crc: u32,
    pub method: u16,
    pub is_encrypted: bool,
}

pub struct Directory {
    /// In the order of their places.
    pub records: Vec<Record>,
    pub memory: Reservation,
}

impl Directory {
    /// Whether it is a workbook or another of Office's or OpenDocument's files.
    pub fn is_document(&self) -> bool {
        let has =
            |name: &str| (self.records.iter()).any(|it| it.entry.name.eq_ignore_ascii_case(name));
        has("[Content_Types].xml") || (has("mimetype") && has("content.xml"))
    }
}

fn invalid() -> Error {
    damaged("ZIP", "its directory is invalid")
}

pub fn read(ranges: &Ranges) -> Result<Directory> {
    let (place, count) = locate(ranges)?;
    require_few(count)?;
    if place.end - place.start > MAX_DIRECTORY_BYTES {
        let message = format!(
            "the ZIP archive's directory is larger than {} MB",
            MAX_DIRECTORY_BYTES >> 20
        );
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    let size = (place.end - place.start) as usize;
    let mut memory = Reservation::default();
    memory.require(2 * size)?;
    let (input, mut records) = (Input::new("ZIP", ranges.source(place.clone())), Vec::new());
    while !input.is_at_end()? {
        records.push(record(&input)?);
        require_few(records.len() as u64)?;
    }
    // Writers without ZIP64 let the count wrap around.
    if records.len() as u16 != count as u16 && count != u64::from(u16::MAX) {
        return Err(invalid());
    }
    records.sort_by_key(|record| record.place.start);
    let mut end = place.start;
    for record in records.iter_mut().rev() {
        if record.place.start.saturating_add(record.packed_size) >= end {
            return Err(overlap());
        }
        record.place.end = std::mem::replace(&mut end, record.place.start);
    }
    Ok(Directory { records, memory })
}

pub fn overlap() -> Error {
    damaged("ZIP", "its members overlap")
}

/// Where the directory is, and how many records it should have.
fn locate(ranges: &Ranges) -> Result<(Range<u64>, u64)> {
    let size = ranges.object().size;
    let tail_start = size.saturating_sub(TAIL_BYTES);
    let tail = ranges.fetch(tail_start..size).wait()?;
    let mut first_error = None;
    // A comment may hold the mark too.
    for at in memchr::memmem::rfind_iter(&tail, END).take(8) {
        match locate_by(ranges, &tail, tail_start, at)? {
            Ok(found) => return Ok(found),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.unwrap_or_else(no_directory))
}

fn no_directory() -> Error {
    Error::bad_file("the ZIP archive is cut off or damaged: it does not end in its directory")
        .with_hint(
            "Check that its upload has finished, and that it is not split into several files. \
             An Excel workbook is such an archive too.",
        )
}

/// The inner error says that the record at `at` is not the archive's last.
fn locate_by(
    ranges: &Ranges,
    tail: &[u8],
    tail_start: u64,
    at: usize,
) -> Result<Result<(Range<u64>, u64)>> {
    let Some(mut fields) = tail.get(at + END.len()..at + END_BYTES) else {
        return Ok(Err(no_directory()));
    };
    let mut disk = u32::from(fields.get_u16_le());
    fields.advance(4);
    let mut count = u64::from(fields.get_u16_le());
    let (mut size, mut start) = (
        u64::from(fields.get_u32_le()),
        u64::from(fields.get_u32_le()),
    );
    // Transfers pad a file. Anything else after the comment could be a further archive.
    let mut rest = tail[at + END_BYTES..]
        .iter()
        .skip(fields.get_u16_le().into());
    if !rest.all(|byte| matches!(byte, 0 | 0x1a) || byte.is_ascii_whitespace()) {
        return Ok(Err(no_directory()));
    }
    let mut end = tail_start + at as u64;
    let locator = at.checked_sub(LOCATOR_BYTES).map(|from| &tail[from..at]);
    if let Some(mut locator) = locator.and_then(|it| it.strip_prefix(b"PK\x06\x07")) {
        locator.advance(4);
        let offset = locator.get_u64_le();
        if offset.saturating_add(END64_BYTES) > end {
            return Ok(Err(invalid()));
        }
        let record = ranges.fetch(offset..offset + END64_BYTES).wait()?;
        let Some(mut fields) = record.strip_prefix(b"PK\x06\x06") else {
            return Ok(Err(invalid()));
        };
        let own_size = fields.get_u64_le();
        if (offset + 12 + LOCATOR_BYTES as u64).checked_add(own_size) != Some(end) {
            return Ok(Err(invalid()));
        }
        fields.advance(4);
        disk = fields.get_u32_le();
        fields.advance(12);
        (count, size, start) = (
            fields.get_u64_le(),
            fields.get_u64_le(),
            fields.get_u64_le(),
        );
        end = offset;
    }
    Ok(if disk != 0 {
        let error = Error::unsupported("the ZIP archive is split into several files");
        Err(error.with_hint("Join them, as with zip -s 0."))
    } else if start.checked_add(size) != Some(end) {
        // So it is for the last of several that were joined, and for one within another.
        Err(no_directory())
    } else {
        Ok((start..end, count))
    })
}

fn record(input: &Input) -> Result<Record> {
    const UNIX: u8 = 3;
    const ENCRYPTED: u16 = 1;
    let take = |count: usize| {
        input.take(count).map_err(|error| match error.sqlstate {
            SqlState::BAD_COPY_FILE_FORMAT => invalid(),
            _ => error,
        })
    };
    let fixed = take(RECORD_BYTES)?;
    let mut fields = fixed.strip_prefix(b"PK\x01\x02").ok_or_else(invalid)?;
    let [_, system, _, _] = fields.get_u32().to_be_bytes();
    let (flags, method) = (fields.get_u16_le(), fields.get_u16_le());
    fields.advance(4);
    let crc = fields.get_u32_le();
    let [mut packed_size, mut size] = [(); 2].map(|()| u64::from(fields.get_u32_le()));
    let [name, extra, comment] = [(); 3].map(|()| usize::from(fields.get_u16_le()));
    fields.advance(4);
    let (attributes, mut offset) = (fields.get_u32_le(), u64::from(fields.get_u32_le()));
    let (mut name, extra) = (
        take(name)?,
        take(extra + comment).map(|all| all[..extra].to_vec())?,
    );

    let mut wide = extra_field(&extra, 0x0001).unwrap_or_default();
    for number in [&mut size, &mut packed_size, &mut offset] {
        if *number == u64::from(u32::MAX) {
            *number = wide.try_get_u64_le().unwrap_or(*number);
        }
    }
    // It is stale if a program that does not know it has renamed the member.
    if let Some([1, a, b, c, d, unicode @ ..]) = extra_field(&extra, 0x7075)
        && u32::from_le_bytes([*a, *b, *c, *d]) == crc32fast::hash(&name)
        && !unicode.is_empty()
    {
        name = unicode.to_vec();
    }
    // PowerShell has written folders so.
    for byte in name
        .iter_mut()
        .filter(|byte| system != UNIX && **byte == b'\\')
    {
        *byte = b'/';
    }
    let kind = match (attributes >> 16 & 0o170_000, system) {
        (0o120_000, UNIX) => EntryKind::SymbolicLink,
        (0o040_000, UNIX) if size == 0 => EntryKind::Folder,
        _ if size == 0 && (name.ends_with(b"/") || attributes & 0x10 != 0) => EntryKind::Folder,
        _ => EntryKind::File,
    };
    let name = names::decode(&name, names::cp437)?;
    Ok(Record {
        entry: Entry { name, size, kind },
        place: offset..offset,
        packed_size,
        crc,
        method,
        is_encrypted: flags & ENCRYPTED != 0,
    })
}

fn extra_field(mut fields: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let (id, size) = (fields.try_get_u16_le().ok()?, fields.try_get_u16_le().ok()?);
        let content = fields.split_off(..usize::from(size))?;
        if id == wanted {
            return Some(content);
        }
    }
}
