//! The ZIP archive that holds the parts of an xlsx or ods workbook.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use flate2::bufread::DeflateDecoder;

use super::content::ZIP;
use super::xml::Xml;
use super::{damaged, encrypted, too_large};
use crate::format::archive::directory::{self, Directory, Record};
use crate::memory::Reservation;
use crate::store::source::Ranges;
use crate::{Error, Result};

const MAX_PART_BYTES: u64 = 4 << 30;
/// A sheet's XML shrinks some 10 to 30 times.
const MAX_RATIO: u64 = 500;
/// A part of this size may have any ratio.
const SMALL_PART_BYTES: u64 = 16 << 20;
const HEADER_BYTES: usize = 30;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;

pub struct Package {
    ranges: Ranges,
    /// By name, in lower case.
    parts: HashMap<String, Record>,
    _memory: Reservation,
}

impl Package {
    pub fn open(ranges: Ranges) -> Result<Self> {
        let Directory { records, memory } = directory::read(&ranges)?;
        let by_name = |record: Record| (folded(&record.entry.name), record);
        Ok(Self {
            ranges,
            parts: records.into_iter().map(by_name).collect(),
            _memory: memory,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&folded(name))
    }

    /// Stands within the part's root element.
    pub fn xml(&self, name: &str) -> Result<Xml> {
        let part = (self.parts.get(&folded(name)))
            .ok_or_else(|| damaged(format_args!("its part \"{name}\" is missing")))?;
        let size = part.entry.size;
        if part.is_encrypted {
            return Err(encrypted());
        }
        if size > MAX_PART_BYTES {
            let limit = MAX_PART_BYTES >> 30;
            return Err(too_large(format_args!("a part of more than {limit} GB")));
        }
        if size > SMALL_PART_BYTES && size / MAX_RATIO > part.packed_size {
            return Err(too_large(format_args!(
                "a part that expands more than {MAX_RATIO} times"
            )));
        }
        let packed = self.packed(part)?;
        let input: Box<dyn Read + Send> = match part.method {
            STORED => Box::new(packed),
            DEFLATED => Box::new(DeflateDecoder::new(packed)),
            _ => return Err(damaged("a part is compressed as no spreadsheet does it")),
        };
        Xml::new(Box::new(Checked {
            input,
            left: size,
            crc: part.crc,
            hasher: crc32fast::Hasher::new(),
            ranges: self.ranges.clone(),
        }))
    }

    /// What follows the part's own header.
    fn packed(&self, part: &Record) -> Result<impl BufRead + Send + use<>> {
        let (mut source, mut header) = (self.ranges.source(part.place.clone()), Vec::new());
        (source.by_ref().take(HEADER_BYTES as u64)).read_to_end(&mut header)?;
        if header.len() < HEADER_BYTES || !header.starts_with(ZIP) {
            return Err(damaged("a part is not where its directory says"));
        }
        let length_at = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let mut name_and_extra = source.by_ref().take(length_at(26) + length_at(28));
        io::copy(&mut name_and_extra, &mut io::sink())?;
        Ok(source.take(part.packed_size))
    }
}

fn folded(name: &str) -> String {
    name.replace('\\', "/")
        .trim_start_matches('/')
        .to_lowercase()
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
