//! A foreign table's options, typed and with their defaults filled in.

use super::{Column, DateOrder, FileEncoding, Format, Location, PathStep};

/// A table as one statement uses it. Its text is UTF-8, whatever the database's encoding.
#[derive(Clone, Debug, PartialEq)]
pub struct TableDefinition {
    pub columns: Vec<Column>,
    pub locations: Vec<Location>,
    pub region: Option<String>,
    pub encrypt: Option<bool>,
    pub selection: Selection,
    pub lake: LakeOptions,
    pub format: &'static Format,
    /// False when `format` is the default.
    pub format_given: bool,
    /// `None` is `auto` on read, and the format's default on write.
    pub codec: Option<Codec>,
    /// False when `compression` is unset, which for `binary` is not `auto`.
    pub codec_given: bool,
    /// `chunksize`: what one scan may hold ahead, fetched or decoded.
    pub read_ahead_bytes: usize,
    pub text: TextOptions,
    pub fill_missing_fields: bool,
    pub empty_as_null: bool,
    /// `totalrows`, for the planner.
    pub assumed_rows: Option<u64>,
    /// A value that its column would alter is a bad row, and a field that no column takes an error.
    pub strict: bool,
    pub rejects: RejectOptions,
    /// Present on a write-only table.
    pub write: Option<WriteOptions>,
}

/// Which of the keys that the locations match are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub set: SetKind,
    pub exact: bool,
    pub include_hidden: bool,
    pub allow_empty: bool,
    pub ignore_table_log: bool,
    /// The keys are shown and not read, so a prefix that can be meant in two ways does no harm.
    pub is_inventory: bool,
    /// A location is a whole key or folder, and never the start of a name. No option sets it.
    pub has_whole_names: bool,
    pub path_filter: Vec<NameFilter>,
    pub file_filter: Vec<NameFilter>,
    pub member_filter: Vec<NameFilter>,
    /// A tar's members are read in the order of their names, at the cost of a copy. No option sets it.
    pub orders_members: bool,
    pub shard: Option<Shard>,
}

/// Which Delta or Iceberg table is read, and as of when.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LakeOptions {
    /// The levels of its namespace in the server's catalog, and then its own name. With these there
    /// is no location.
    pub name: Vec<String>,
    pub travel: Option<Travel>,
    pub guess_version: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    Version(i64),
    /// Microseconds since 1970.
    AsOf(i64),
}

/// How the locations lead to objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SetKind {
    #[default]
    Prefixes,
    /// By the manifests in their folders.
    Manifests,
    /// Each is itself a manifest.
    ManifestFile,
    /// As `Prefixes`, within folders that hold an object of this name.
    Marked(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameFilter {
    pub pattern: String,
    pub excludes: bool,
}

/// Share `index` (from 1) of `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
    Deflate,
    Bzip2,
    Zstd,
    Xz,
    Lz4,
    HadoopLz4,
    Snappy,
    HadoopSnappy,
}

/// The options of the formats that are made of text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextOptions {
    /// `None` is `off`.
    pub delimiter: Option<String>,
    /// False when `delimiter` is the default, which `header 'by_name'` may replace.
    pub delimiter_given: bool,
    pub null: String,
    /// `None` outside CSV, and for `off`.
    pub quote: Option<u8>,
    /// `None` for `off`; in CSV that leaves only the doubled quote.
    pub escape: Option<u8>,
    /// In CSV, the escape makes any character data, inside quotes or not.
    pub escape_any: bool,
    pub stray_quotes: StrayQuotes,
    /// `None` reads LF, CRLF and CR, and writes LF.
    pub eol: Option<String>,
    pub header: Header,
    /// The header has as many fields as a row, so the first rows are not asked. No option sets it.
    pub is_header_fitted: bool,
    pub trim: bool,
    pub skip_lines: u64,
    pub skip_footer: u64,
    /// What the footer starts with. If that is not known, it must not look like a row.
    pub footer: Option<String>,
    pub trailing_delimiter: bool,
    /// `None` is the database's.
    pub encoding: Option<FileEncoding>,
    pub bom: bool,
    pub ignore_extra_data: bool,
    pub compatible_illegal_chars: bool,
    pub decimal_separator: Option<char>,
    pub thousands_separator: Option<char>,
    pub width_unit: WidthUnit,
    pub preserve_blanks: bool,
    /// A blank fixed-width field is NULL only if the null string is empty.
    pub blank_is_value: bool,
    /// `fix`: the width of a record that has no line end, with any filler after its last field.
    pub record_width: Option<usize>,
    /// Strings are written at the right of their fields.
    pub aligns_right: bool,
    /// An escape is data, unless itself, the delimiter or the line end follows.
    pub escapes_marks_only: bool,
    /// The table is defined as Greenplum defines its own, and gets its values where they differ.
    pub is_greenplums: bool,
    /// What `fileheader` has given an export, in the file's encoding.
    pub header_line: Option<Vec<u8>>,
    pub force_mapping: bool,
    /// `records`: where each JSON document has the array of them.
    pub records: Option<Vec<PathStep>>,
    /// A workbook's, by name or number.
    pub sheet: Option<String>,
    /// The sheet's column, from 0, in which the table starts.
    pub first_column: Option<usize>,
    /// A line stands for a sheet's row: only text is quoted, and empty fields at its end are left
    /// off. No option sets it.
    pub has_cells: bool,
}

impl TextOptions {
    /// False for fixed-width records that follow each other with nothing between them.
    pub fn has_line_ends(&self) -> bool {
        self.eol.as_deref() != Some("")
    }

    pub fn defaults(format: &Format) -> Self {
        Self::under_keyword(format, format.name())
    }

    pub(super) fn under_keyword(format: &Format, keyword: &str) -> Self {
        let mut options = Self {
            delimiter: Some("\t".to_owned()),
            delimiter_given: false,
            null: String::new(),
            quote: None,
            escape: None,
            escape_any: false,
            stray_quotes: StrayQuotes::Reject,
            eol: None,
            header: Header::None,
            is_header_fitted: false,
            trim: false,
            skip_lines: 0,
            skip_footer: 0,
            footer: None,
            trailing_delimiter: false,
            encoding: None,
            bom: false,
            ignore_extra_data: false,
            compatible_illegal_chars: false,
            decimal_separator: None,
            thousands_separator: None,
            width_unit: WidthUnit::Bytes,
            preserve_blanks: false,
            blank_is_value: false,
            record_width: None,
            aligns_right: false,
            escapes_marks_only: false,
            is_greenplums: false,
            header_line: None,
            force_mapping: true,
            records: None,
            sheet: None,
            first_column: None,
            has_cells: false,
        };
        (format.defaults)(&mut options, keyword);
        options
    }
}

/// What to make of text after a CSV field's closing quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrayQuotes {
    Reject,
    /// As `COPY` does: every quote opens or closes a quoted part.
    Drop,
    /// Only a quote at the field's end closes it.
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    None,
    Present,
    Match,
    ByName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WidthUnit {
    Bytes,
    Chars,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RejectOptions {
    /// `None`: the first bad row fails the statement.
    pub limit: Option<RejectLimit>,
    /// The error table's name as written: an SQL name, perhaps qualified or quoted.
    pub log_into: Option<String>,
    pub log_errors: LogErrors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectLimit {
    Unlimited,
    /// This many bad rows pass, and the next one fails.
    Allow(u64),
    /// Greenplum's rule: the bad row with this number fails.
    Rows(u64),
    Percentage(u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogErrors {
    #[default]
    Disable,
    Enable,
    Persistently,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteOptions {
    pub mode: WriteMode,
    /// With its macros expanded.
    pub file_name: Option<String>,
    pub max_file_size: u64,
    pub compression_level: Option<i32>,
    /// The object that holds the header: below the location's folder, or after a `/` a whole key.
    pub header_file: Option<String>,
    pub manifest: bool,
    pub storage_class: Option<String>,
    /// The rows go to gpfdist or a command.
    pub is_piped: bool,
}

impl WriteOptions {
    /// Whether all of a statement's rows make one object, even if there are none.
    pub fn is_one_object(&self) -> bool {
        self.file_name.is_some() || self.is_piped
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    Append,
    Rename,
    Error,
    Ignore,
    Overwrite,
}

impl TableDefinition {
    /// Whether it is on gpfdist or a command.
    pub fn is_piped(&self) -> bool {
        (self.locations.first()).is_some_and(|location| location.bucket.protocol().is_piped)
    }

    /// Gives the server's order to the columns that have none from themselves or the table.
    pub fn inherit_date_order(&mut self, order: Option<DateOrder>) {
        for column in &mut self.columns {
            column.options.date_order = column.options.date_order.or(order);
        }
    }
    /// A read-only table with no location and every option at its default.
    pub fn new(format: &'static Format, columns: Vec<Column>) -> Self {
        Self {
            columns,
            locations: Vec::new(),
            region: None,
            encrypt: None,
            selection: Selection::default(),
            lake: LakeOptions::default(),
            format,
            format_given: true,
            codec: None,
            codec_given: false,
            read_ahead_bytes: 64 << 20,
            text: TextOptions::defaults(format),
            fill_missing_fields: false,
            empty_as_null: false,
            assumed_rows: None,
            strict: false,
            rejects: RejectOptions::default(),
            write: None,
        }
    }
}
