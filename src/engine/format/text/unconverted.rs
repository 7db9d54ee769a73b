//! For formats that are split in an encoding of their own, and converted a field at a time.

use std::sync::Arc;

use super::{Decoding, TextOrigin};
use crate::Result;
use crate::definition::Encoding;
use crate::format::{Origin, RawRecord, ReadPlan};
use crate::value::charset::Charsets;

/// The same conversions, with another encoding in the database's place.
struct Retargeted(Arc<dyn Charsets>, Encoding);

impl Charsets for Retargeted {
    fn database(&self) -> Encoding {
        self.1
    }

    fn valid_prefix(&self, encoding: Encoding, bytes: &[u8]) -> usize {
        self.0.valid_prefix(encoding, bytes)
    }

    fn char_len(&self, encoding: Encoding, bytes: &[u8]) -> usize {
        self.0.char_len(encoding, bytes)
    }

    fn convert(&self, from: Encoding, to: Encoding, input: &[u8], output: &mut Vec<u8>) -> usize {
        self.0.convert(from, to, input, output)
    }
}

impl ReadPlan {
    /// A plan under which a `TextInput` gives text in `encoding`. It converts no column.
    pub fn split_in(&self, encoding: Encoding) -> Self {
        self.variant(
            Arc::new(Retargeted(self.charsets.clone(), encoding)),
            Vec::new(),
        )
    }
}

impl Decoding {
    /// A field as valid text in the database's encoding, put together in `buffer`.
    pub fn field<'a>(&self, raw: &[u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        buffer.clear();
        self.convert(raw, true, buffer);
        match memchr::memchr(0, buffer) {
            None => Ok(buffer),
            // The marks of invalid bytes show only in text that needed converting.
            Some(_) => Err(self
                .flaw(if self.converts() { buffer } else { raw })
                .expect("NUL is a flaw")),
        }
    }
}

/// Shows records in the database's encoding.
pub struct UnconvertedOrigin {
    pub records: TextOrigin,
    /// From the encoding of `records`.
    pub to_database: Arc<Decoding>,
}

impl Origin for UnconvertedOrigin {
    fn line(&self, row: usize) -> u64 {
        self.records.line(row)
    }

    fn record(&self, row: usize) -> RawRecord {
        let own = self.records.record(row);
        if !self.to_database.converts() {
            return own;
        }
        let mut text = Vec::new();
        self.to_database.convert(&own.text, true, &mut text);
        let shown = self.to_database.raw_record(&text);
        RawRecord {
            text: shown.text,
            bytes: own.bytes.or(shown.bytes),
        }
    }

    fn foreign_content(&self) -> Option<String> {
        self.records.foreign_content()
    }

    fn bytes(&self) -> usize {
        self.records.bytes()
    }
}
