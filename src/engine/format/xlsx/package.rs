//! The ZIP archive that holds the parts of an xlsx or ods workbook.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use flate2::bufread::DeflateDecoder;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::content::Content;
use super::xml::Xml;
use super::{damaged, encrypted, too_large};
use crate::store::source::Ranges;
use crate::threads::catch_quietly;
use crate::{Error, Result};

const MAX_PART_BYTES: u64 = 4 << 30;
/// A sheet's XML shrinks some 10 to 30 times.
const MAX_RATIO: u64 = 500;
/// A part of this size may have any ratio.
const SMALL_PART_BYTES: u64 = 16 << 20;
/// How much is read to find the directory and to list it.
const MAX_DIRECTORY_BYTES: u64 = 8 << 20;
const BLOCK_BYTES: u64 = 256 << 10;
const LOCAL_HEADER_BYTES: u64 = 30;

pub struct Package {
    content: Content,
    /// By name, in lower case.
    parts: HashMap<String, Part>,
}

struct Part {
    header_start: u64,
    stored_size: u64,
    size: u64,
    crc: u32,
    method: CompressionMethod,
}

impl Package {
    pub fn open(content: Content) -> Result<Self> {
        let parts = catch_quietly(|| list(&content));
        let parts = parts.ok_or_else(|| damaged("its directory cannot be read"))??;
        Ok(Self { content, parts })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&folded(name))
    }

    /// Stands within the part's root element.
    pub fn xml(&self, name: &str) -> Result<Xml> {
        let part = (self.parts.get(&folded(name)))
            .ok_or_else(|| damaged(format_args!("its part \"{name}\" is missing")))?;
        if part.size > MAX_PART_BYTES {
            let limit = MAX_PART_BYTES >> 30;
            return Err(too_large(format_args!("a part of more than {limit} GB")));
        }
        if part.size > SMALL_PART_BYTES && part.size / MAX_RATIO > part.stored_size {
            return Err(too_large(format_args!(
                "a part that expands more than {MAX_RATIO} times"
            )));
        }
        let header_end = part.header_start.saturating_add(LOCAL_HEADER_BYTES);
        let header = self.content.bytes(part.header_start..header_end)?;
        let length_at = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let start = header_end + length_at(26) + length_at(28);
        let stored = (self.content).reader(start..start.saturating_add(part.stored_size))?;
        let input: Box<dyn Read + Send> = match part.method {
            CompressionMethod::STORE => Box::new(stored),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            _ => return Err(damaged("a part is compressed as no spreadsheet does it")),
        };
        Xml::new(Box::new(Checked {
            input,
            left: part.size,
            crc: part.crc,
            hasher: crc32fast::Hasher::new(),
            ranges: self.content.ranges.clone(),
        }))
    }
}

fn folded(name: &str) -> String {
    name.replace('\\', "/")
        .trim_start_matches('/')
        .to_lowercase()
}

fn list(content: &Content) -> Result<HashMap<String, Part>> {
    let mut blocks = Blocks {
        content,
        position: 0,
        block: (0, Vec::new()),
        fetched: 0,
        failure: None,
    };
    let mut list = || -> Result<_, ZipError> {
        let (archive, mut parts) = (ZipArchive::new(&mut blocks)?, HashMap::new());
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index)?;
            if entry.encrypted() {
                return Err(ZipError::InvalidPassword);
            }
            let part = Part {
                header_start: entry.header_start(),
                stored_size: entry.compressed_size(),
                size: entry.size(),
                crc: entry.crc32(),
                method: entry.compression(),
            };
            parts.insert(folded(&String::from_utf8_lossy(entry.name_raw())), part);
        }
        Ok(parts)
    };
    match (list(), blocks.failure) {
        (_, Some(failure)) => Err(failure),
        (Ok(parts), None) => Ok(parts),
        (Err(ZipError::InvalidPassword), None) => Err(encrypted()),
        (Err(_), None) => Err(no_directory()),
    }
}

fn no_directory() -> Error {
    damaged("no directory of its parts is found at its end").with_hint("It may be cut off.")
}

/// The object as a file, for the directory.
struct Blocks<'a> {
    content: &'a Content,
    position: u64,
    /// With its start.
    block: (u64, Vec<u8>),
    fetched: u64,
    /// The library would take it for damage, and search on.
    failure: Option<Error>,
}

impl Blocks<'_> {
    fn fetch(&mut self) -> Result<()> {
        self.fetched += BLOCK_BYTES;
        if self.fetched > MAX_DIRECTORY_BYTES {
            return Err(no_directory());
        }
        // The search for the directory goes backwards.
        let end = (self.position + BLOCK_BYTES / 2).min(self.content.size());
        let start = self.position.saturating_sub(BLOCK_BYTES / 2);
        self.block = (start, self.content.bytes(start..end)?);
        Ok(())
    }
}

impl Read for Blocks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.content.size() {
            return Ok(0);
        }
        let held = self.block.0..self.block.0 + self.block.1.len() as u64;
        if self.failure.is_none() && !held.contains(&self.position) {
            self.failure = self.fetch().err();
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        let count = (&self.block.1[(self.position - self.block.0) as usize..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Blocks<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.content.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Holds a part to the size and checksum that the directory gives it.
struct Checked {
    input: Box<dyn Read + Send>,
    left: u64,
    crc: u32,
    hasher: crc32fast::Hasher,
    ranges: Ranges,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.ranges.check()?;
        let count = (self.input.read(buffer))
            .map_err(|error| error.downcast::<Error>().unwrap_or_else(damaged))?;
        self.hasher.update(&buffer[..count]);
        self.left = (self.left.checked_sub(count as u64))
            .ok_or_else(|| damaged("a part is longer than its directory says"))?;
        let is_whole = || self.left == 0 && self.hasher.clone().finalize() == self.crc;
        match count > 0 || buffer.is_empty() || is_whole() {
            true => Ok(count),
            false => Err(damaged("a part does not match its checksum").into()),
        }
    }
}
