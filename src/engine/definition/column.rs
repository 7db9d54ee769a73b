//! A foreign table's columns, as the engine sees them.

use super::DateTemplate;

/// A column that has not been dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// For a domain, its base type: the backend checks the domain's own constraints.
    pub ty: ColumnType,
    /// The type as `format_type` spells it, for messages.
    pub type_name: String,
    pub not_null: bool,
    /// `GENERATED ALWAYS AS (…) STORED`.
    pub is_generated: bool,
    pub options: ColumnOptions,
}

impl Column {
    /// A nullable column with no options.
    pub fn new(name: &str, ty: ColumnType, type_name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            type_name: type_name.to_owned(),
            not_null: false,
            is_generated: false,
            options: ColumnOptions::default(),
        }
    }

    /// What headers, JSON keys, columnar files and partition folders call this column.
    pub fn name_in_file(&self) -> &str {
        self.options.name.as_deref().unwrap_or(&self.name)
    }

    pub fn is_in_file(&self) -> bool {
        self.options.source == ColumnSource::File
    }
}

/// A type with its modifiers. `precision` on a time is the number of digits after the point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric(Option<NumericSize>),
    Date,
    Time {
        precision: u8,
    },
    Timestamp {
        precision: u8,
    },
    TimestampTz {
        precision: u8,
    },
    Uuid,
    Text,
    Varchar {
        length: Option<u32>,
    },
    Char {
        length: Option<u32>,
    },
    Bytea,
    Json,
    Jsonb,
    Array {
        element: Box<ColumnType>,
        delimiter: u8,
        /// The element type's, unless that is a domain.
        plain_oid: Option<u32>,
    },
    Composite(Vec<(String, ColumnType)>),
    /// A range or multirange of dates or timestamps. In all else it is like `Other`.
    DateRange,
    /// Any other type: only its own input and output functions know it.
    Other,
}

impl ColumnType {
    /// The `precision` of a timestamp with the option `smalldatetime`.
    pub const TO_MINUTE: u8 = u8::MAX;
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    pub fn has_day(&self) -> bool {
        matches!(
            self,
            Self::Date | Self::Timestamp { .. } | Self::TimestampTz { .. }
        )
    }

    /// Whether its text may have a date in it that the input function reads.
    pub fn may_hold_dates(&self) -> bool {
        match self {
            Self::Array { element, .. } => element.may_hold_dates(),
            Self::Composite(fields) => fields.iter().any(|(_, ty)| ty.may_hold_dates()),
            Self::DateRange => true,
            _ => self.has_day(),
        }
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float4 | Self::Float8 | Self::Numeric(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumericSize {
    pub precision: u16,
    pub scale: i16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnOptions {
    pub source: ColumnSource,
    pub name: Option<String>,
    /// Set by the column's option or the table's list, as are the next two.
    pub force_not_null: bool,
    pub force_null: bool,
    pub force_quote: bool,
    /// Bytes are spelled as hex digits with nothing in front.
    pub is_hex: bool,
    /// A columnar export writes the values' text.
    pub as_text: bool,
    /// The template for this column's type, from the column or else the table.
    pub date_template: Option<DateTemplate>,
    /// From the column, the table or the server. With none, `DateStyle` decides.
    pub date_order: Option<DateOrder>,
    /// Where a fixed-width column lies, with `width` and Greenplum's widths already resolved.
    pub position: Option<Position>,
    pub json_path: Option<Vec<PathStep>>,
    pub unique: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColumnSource {
    #[default]
    File,
    Partition,
    Meta(Meta),
    /// A stored generated column of a read-only table, which the backend computes.
    Generated,
}

/// The order of a date's parts where they are all numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateOrder {
    Mdy,
    Dmy,
    Ymd,
}

impl DateOrder {
    /// As the option `date_order` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mdy => "MDY",
            Self::Dmy => "DMY",
            Self::Ymd => "YMD",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    Key,
    Bucket,
    Etag,
    Size,
    LastModified,
    Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: usize,
    pub length: usize,
}

/// One step of the `path` option; no steps at all is the whole record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathStep {
    Key(String),
    Index(usize),
}
