//! Turns text from the database's encoding into the file's, refusing what would not come back.

use std::sync::Arc;

use crate::definition::{Encoding, FileEncoding};
use crate::format::write::WritePlan;
use crate::value::charset::{Charsets, MAX_CHAR_BYTES};
use crate::{Error, Result, SqlState};

/// Every mark that a scan would drop from the start of an object.
pub const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];

#[derive(Clone)]
pub struct FileText {
    charsets: Arc<dyn Charsets>,
    database: Encoding,
    file: FileEncoding,
}

impl FileText {
    pub fn new(plan: &WritePlan) -> Self {
        let database = plan.charsets.database();
        Self {
            charsets: plan.charsets.clone(),
            database,
            file: (plan.table.text.encoding).unwrap_or(FileEncoding::Postgres(database)),
        }
    }

    /// The encoding's byte order mark, if it has one.
    pub fn mark(&self) -> Option<&'static [u8]> {
        match self.file {
            FileEncoding::Postgres(Encoding::UTF8) => Some(BYTE_ORDER_MARKS[0]),
            FileEncoding::Utf16 => Some(BYTE_ORDER_MARKS[1]),
            FileEncoding::Postgres(_) => None,
        }
    }

    /// Converts `text[start..]` in place.
    #[inline]
    pub fn convert(&self, text: &mut Vec<u8>, start: usize) -> Result<()> {
        match self.file {
            FileEncoding::Postgres(file) if file == self.database || text[start..].is_ascii() => {}
            FileEncoding::Postgres(file) => {
                let original = text.split_off(start);
                text.extend_from_slice(&self.reversibly(&original, file)?);
            }
            FileEncoding::Utf16 => {
                let utf8 = self.reversibly(&text.split_off(start), Encoding::UTF8)?;
                let utf8 = String::from_utf8_lossy(&utf8);
                text.extend(utf8.encode_utf16().flat_map(u16::to_le_bytes));
            }
        }
        Ok(())
    }

    /// The other way, or `None` if it is not such text. Unless it `is_whole`, it may end inside a character.
    pub fn read(&self, bytes: &[u8], is_whole: bool) -> Option<Vec<u8>> {
        let utf8;
        let (from, bytes) = match self.file {
            FileEncoding::Postgres(file) => (file, bytes),
            FileEncoding::Utf16 => {
                let units = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
                utf8 = String::from_utf16_lossy(&units.collect::<Vec<_>>());
                (Encoding::UTF8, utf8.as_bytes())
            }
        };
        let valid = self.charsets.checked_len(from, bytes);
        let slack = if is_whole { 0 } else { MAX_CHAR_BYTES };
        let text = self
            .charsets
            .convert_all(from, self.database, &bytes[..valid]);
        Some(
            text.ok()
                .filter(|_| valid + slack >= bytes.len())?
                .into_owned(),
        )
    }

    /// Some conversions merge characters: SJIS has one byte for both `¥` and the backslash.
    fn reversibly(&self, text: &[u8], to: Encoding) -> Result<Vec<u8>> {
        let converted = self.charsets.convert_all(self.database, to, text)?;
        let back = self.charsets.convert_all(to, self.database, &converted);
        if back.is_ok_and(|back| back == text) {
            return Ok(converted.into_owned());
        }
        let message = format!(
            "a character would read back from encoding \"{}\" as another",
            to.name()
        );
        Err(Error::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
            .with_hint("Set the option encoding 'UTF8'."))
    }
}
