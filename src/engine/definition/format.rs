//! What a table's definition knows of its format. Each format's folder fills one of these in, and
//! whoever parses a table's options passes them all.

use std::fmt;

use super::options::is_option;
use super::{TableDefinition, TextOptions};
use crate::Result;

/// Every format there is. The first is the default.
pub type Formats = &'static [&'static Format];

pub struct Format {
    /// The values of the option `format` that choose it, each followed by its aliases. The first
    /// is its name.
    pub keywords: &'static [&'static [&'static str]],
    /// Lists of the options that apply to it. An option that no format lists applies to all.
    pub options: &'static [&'static [&'static str]],
    /// Sets the defaults that are its own, under one of its keywords.
    pub defaults: fn(&mut TextOptions, keyword: &str),
    /// Refuses what it cannot honour. A table that is being created has no columns yet.
    pub check: fn(&TableDefinition) -> Result<()>,
    pub container: Container,
    pub declares: Declares,
    /// What messages call the place of a record in an object.
    pub unit: &'static str,
}

/// How an object holds its records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    /// It is nothing but their text, so more can be appended. A codec goes around all of it.
    Text,
    /// It has a structure of its own, inside which an export uses one of these codecs.
    Blocks(&'static [&'static str]),
    /// It is one value of one row.
    Value,
}

/// What every object says of its fields, without a header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declares {
    Nothing,
    Names,
    NamesAndTypes,
}

impl Format {
    /// For any format that has columns.
    pub const ROW_OPTIONS: &[&str] = &["strict"];
    /// For one that writes them too.
    pub const EXPORT_OPTIONS: &[&str] = &["write_only", "max_file_size", "empty_as_null"];
    /// For records that are a list of fields.
    pub const FIELD_OPTIONS: &[&str] = &["null", "fill_missing_fields", "ignore_extra_data", "hex"];
    /// For rows that may have other lines above and below them.
    pub const FRAME_OPTIONS: &[&str] = &[
        "header",
        "skip_lines",
        "skip_footer",
        "footer",
        "fileheader",
    ];
    /// For text in any encoding.
    pub const ENCODING_OPTIONS: &[&str] = &["encoding", "compatible_illegal_chars"];
    /// For dates and numbers that are spelled as text.
    pub const SPELLING_OPTIONS: &[&str] = &[
        "date_format",
        "time_format",
        "timestamp_format",
        "smalldatetime_format",
        "decimal_separator",
        "thousands_separator",
    ];

    pub fn name(&self) -> &'static str {
        self.keywords[0][0]
    }

    /// `option` is an option's own name.
    pub fn lists(&self, option: &str) -> bool {
        debug_assert!(is_option(option), "{option}");
        self.options.iter().any(|list| list.contains(&option))
    }

    pub fn is_delimited(&self) -> bool {
        self.lists("delimiter")
    }

    /// Quotes protect a field, and an escape only serves them.
    pub fn has_quotes(&self) -> bool {
        self.lists("quote")
    }

    /// An escape protects the character after it, in any field.
    pub fn has_escapes(&self) -> bool {
        self.lists("noescaping")
    }

    /// A location is one table, whose log says which files hold its rows.
    pub fn has_log(&self) -> bool {
        self.lists("version")
    }

    /// Each column has its place in a record.
    pub fn has_positions(&self) -> bool {
        self.lists("position")
    }

    /// Those of `formats` that an option applies to, or none if it applies to all.
    pub(super) fn limited_to(formats: Formats, option: &str) -> Vec<&'static str> {
        let listing = formats.iter().filter(|format| format.lists(option));
        let names = Vec::from_iter(listing.map(|format| format.name()));
        match names.len() == formats.len() {
            true => Vec::new(),
            false => names,
        }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
