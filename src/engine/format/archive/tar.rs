//! Reads a tar archive's headers, in one pass.

use std::ops::Range;
use std::sync::Arc;

use tar::{EntryType, Header, PaxExtensions};

use super::input::Input;
use super::{Archive, Entry, EntryKind, cut_off, damaged, expansion, names, require_few};
use crate::memory::Reservation;
use crate::store::source::Source;
use crate::store::{Expansion, Object};
use crate::{Error, Result, SqlState};

const BLOCK_BYTES: usize = 512;
const MAX_EXTENSION_BYTES: u64 = 1 << 20;

pub fn is_header(block: &[u8; BLOCK_BYTES]) -> bool {
    const CHECKSUM: Range<usize> = 148..156;
    let stated = || {
        let digits = str::from_utf8(&block[CHECKSUM]).ok()?;
        u32::from_str_radix(digits.trim_matches([' ', '\0']), 8).ok()
    };
    let counted =
        |(at, &byte): (usize, &u8)| u32::from(if CHECKSUM.contains(&at) { b' ' } else { byte });
    stated() == Some(block.iter().enumerate().map(counted).sum())
}

pub struct Tar {
    input: Input,
    /// If its headers can be held against the stored size, before the bytes that they announce.
    expansion: Option<Arc<Expansion>>,
    /// The content of the entry that was last given.
    content: Range<u64>,
    /// All entries, the last first, if they have been listed beforehand.
    listed: Option<(Vec<Placed>, Reservation)>,
}

/// With where its content lies.
type Placed = (Entry, Range<u64>);

/// What the headers before an entry's own say of it.
#[derive(Default)]
struct Extensions {
    name: Option<Vec<u8>>,
    size: Option<u64>,
    is_sparse: bool,
}

impl Tar {
    pub fn new(source: Source, is_sized: bool) -> Self {
        let is_expanding = is_sized && source.object().known_size().is_none();
        Self {
            expansion: is_expanding.then(|| expansion(&source)),
            input: Input::new("tar", source),
            content: 0..0,
            listed: None,
        }
    }

    /// Works on a copy, so that it is still fetched and decompressed once.
    pub fn in_name_order(source: Source) -> Result<Self> {
        let source = match source.is_copy() {
            true => source,
            false => source.into_copy()?,
        };
        let (mut tar, mut entries) = (Self::new(source, false), Vec::new());
        let mut memory = Reservation::default();
        while let Some(entry) = tar.next_entry()? {
            memory.resize(memory.bytes() + entry.name.len() + 2 * size_of::<Entry>());
            entries.push((entry, tar.content.clone()));
            require_few(entries.len() as u64)?;
        }
        entries.sort_by(|(one, _), (other, _)| other.name.cmp(&one.name));
        tar.listed = Some((entries, memory));
        Ok(tar)
    }

    /// Goes past the content of the last header, to the next. Zeros end an archive, but another may
    /// have been joined to it, and a codec checks its stream only at the very end.
    fn next_header(&mut self) -> Result<Option<Header>> {
        let start = self.content.end.next_multiple_of(BLOCK_BYTES as u64);
        self.input.go_to(start..u64::MAX)?;
        let mut has_ended = false;
        while !self.input.is_at_end()? {
            let block = self.input.take(BLOCK_BYTES)?;
            match block.first_chunk() {
                _ if block.iter().all(|&byte| byte == 0) => has_ended = true,
                Some(header) if is_header(header) => {
                    return Ok(Some(Header::from_byte_slice(header).clone()));
                }
                _ => return Err(invalid_header()),
            }
        }
        self.content = self.input.position()..self.input.position();
        has_ended.then_some(None).ok_or_else(|| cut_off("tar"))
    }

    fn set_content(&mut self, size: u64) -> Result<()> {
        let start = self.input.position();
        let end = start.checked_add(size).filter(|end| *end < 1 << 62);
        self.content = start..end.ok_or_else(invalid_header)?;
        Ok(())
    }

    fn extension(&mut self, size: u64) -> Result<Vec<u8>> {
        if size > MAX_EXTENSION_BYTES {
            let message = "a header of the tar archive is larger than 1 MB";
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        self.input.take(size as usize)
    }

    fn entry(&mut self, header: &Header, extensions: Extensions) -> Result<Entry> {
        let own_name = header.path_bytes();
        let name = extensions.name.as_deref().unwrap_or(&own_name);
        let mut size = extensions
            .size
            .unwrap_or(self.content.end - self.content.start);
        let kind = match header.entry_type() {
            _ if extensions.is_sparse => EntryKind::Unreadable("a sparse file"),
            EntryType::Regular if size == 0 && name.ends_with(b"/") => EntryKind::Folder,
            EntryType::Regular | EntryType::Continuous => EntryKind::File,
            EntryType::Directory => {
                size = 0;
                EntryKind::Folder
            }
            EntryType::Symlink => EntryKind::SymbolicLink,
            EntryType::Link => EntryKind::Unreadable("a hard link"),
            EntryType::GNUSparse => {
                let mut goes_on = header.as_gnu().is_some_and(|gnu| gnu.is_extended());
                while goes_on {
                    goes_on = self.input.take(BLOCK_BYTES)?[504] != 0;
                }
                EntryKind::Unreadable("a sparse file")
            }
            // GNU's label, and the folders of its incremental archives.
            other if matches!(other.as_byte(), b'V' | b'D') => EntryKind::Folder,
            _ => EntryKind::Unreadable("a special file"),
        };
        self.set_content(size)?;
        if let Some(expansion) = &self.expansion {
            // Some of it has been counted already, with the chunk that held the header.
            expansion.expect(size.saturating_sub(MAX_EXTENSION_BYTES))?;
        }
        let name = names::decode(name, char::from)?;
        Ok(Entry { name, size, kind })
    }
}

impl Extensions {
    fn add_pax(&mut self, records: &[u8]) -> Result<()> {
        // The crate splits at line ends, which only attributes of no concern here may hold.
        for record in PaxExtensions::new(records).flatten() {
            match record.key_bytes() {
                b"path" => self.name = Some(record.value_bytes().to_vec()),
                b"size" => {
                    let size = record.value().ok().and_then(|size| size.parse().ok());
                    self.size = Some(size.ok_or_else(invalid_header)?);
                }
                key => self.is_sparse |= key.starts_with(b"GNU.sparse."),
            }
        }
        Ok(())
    }
}

impl Archive for Tar {
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        self.input.check()?;
        if let Some((entries, _)) = &mut self.listed {
            let Some((entry, content)) = entries.pop() else {
                return Ok(None);
            };
            self.content = content;
            return Ok(Some(entry));
        }
        let mut extensions = Extensions::default();
        while let Some(header) = self.next_header()? {
            let size = header.entry_size().map_err(|_| invalid_header())?;
            self.set_content(size)?;
            match header.entry_type() {
                EntryType::GNULongName => {
                    let mut name = self.extension(size)?;
                    while name.pop_if(|last| *last == 0).is_some() {}
                    extensions.name = Some(name);
                }
                EntryType::XHeader => extensions.add_pax(&self.extension(size)?)?,
                EntryType::XGlobalHeader | EntryType::GNULongLink => {}
                _ => return self.entry(&header, extensions).map(Some),
            }
        }
        Ok(None)
    }

    fn open(&mut self, member: Object) -> Result<Source> {
        if self.listed.is_some() {
            self.input.go_to(self.content.clone())?;
        }
        let chunks = self.input.chunks(self.content.end - self.content.start);
        Ok(self.input.source(member, chunks))
    }

    fn cost_of_a_look(&self, entry: &Entry) -> u64 {
        entry.size
    }

    /// A tar has no checksum of its content.
    fn finish_entry(&mut self) -> Result<()> {
        Ok(())
    }
}

fn invalid_header() -> Error {
    damaged("tar", "a header is invalid")
}
