//! What a footer tells of the program that wrote the file.

use super::thrift::Structs;
use crate::format::columnar::legacy::{Version, version};

/// The fields of `KeyValue`.
const KEY: usize = 1;
const VALUE: usize = 2;

/// A footer's `created_by`, such as `parquet-mr version 1.13.1 (build db41831)`.
pub struct Creator {
    name: String,
    /// Zero if it gives none.
    version: Version,
}

impl Creator {
    pub fn new(created_by: &[u8]) -> Self {
        let text = String::from_utf8_lossy(created_by);
        let (name, rest) = text.split_once(" version ").unwrap_or((&text, ""));
        Self {
            name: name.to_owned(),
            version: version(rest).unwrap_or_default(),
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name
    }

    pub fn is_before(&self, name: &str, version: Version) -> bool {
        self.is(name) && self.version < version
    }

    /// Whether a NaN leaves the bounds of the other values right, or shows in them. With a plain
    /// `<`, one that opens a page becomes its bounds, and keeps the page out of the chunk's.
    pub fn minds_nan(&self) -> bool {
        match &self.name[..] {
            "parquet-mr" => self.version >= (1, 10),
            "parquet-cpp" => self.version >= (1, 5),
            "parquet-rs" => self.version >= (50, 0),
            "parquet-cpp-arrow" => true,
            _ => false,
        }
    }
}

/// The value of one of a footer's own keys.
pub fn lookup<'a>(mut pairs: Structs<'a>, key: &str) -> Option<&'a str> {
    let pair = pairs.find(|pair| pair.binary(KEY) == Some(key.as_bytes()))?;
    str::from_utf8(pair.binary(VALUE).unwrap_or_default()).ok()
}
