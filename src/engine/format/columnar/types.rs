//! The types of a columnar file's values, whichever format stores them.

use super::calendar::Zone;

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub ty: FileType,
    /// By which a Delta or Iceberg table knows it under any name.
    pub id: Option<i32>,
}

impl Field {
    pub fn new(name: String, ty: FileType) -> Self {
        Self { name, ty, id: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileType {
    Bool,
    Int {
        bits: u8,
        signed: bool,
    },
    Float16,
    Float4,
    Float8,
    /// A `precision` of 0 is unknown.
    Decimal {
        precision: u16,
        scale: u8,
    },
    /// Days from 1970.
    Date,
    Time(Unit),
    /// From 1970.
    Timestamp(Unit, Clock),
    Interval,
    Text,
    Json,
    Binary,
    Uuid,
    /// A string that is declared to spell a UUID.
    UuidText,
    List(Box<FileType>),
    /// Stored as a list of structs of a key and a value.
    Map(Box<[FileType; 2]>),
    Struct(Vec<Field>),
    Union(Vec<FileType>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// What a clock showed, in no particular zone.
    Wall,
    /// A moment, in UTC.
    Instant,
    /// Parquet's INT96, which writers use for both: a moment, which stands for what the clocks of
    /// this zone showed at it.
    Int96(Zone),
}

impl FileType {
    pub fn signed(bits: u8) -> Self {
        Self::Int { bits, signed: true }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float16 | Self::Float4 | Self::Float8)
    }

    pub fn is_nested(&self) -> bool {
        matches!(
            self,
            Self::List(_) | Self::Map(_) | Self::Struct(_) | Self::Union(_)
        )
    }

    /// The PostgreSQL type that suits these values.
    pub fn sql_type(&self) -> String {
        const MAX_NUMERIC_PRECISION: u16 = 1000;
        let name = match self {
            Self::Bool => "boolean",
            Self::Int { bits, signed } => match bits + u8::from(!signed) {
                ..=16 => "smallint",
                17..=32 => "integer",
                33..=64 => "bigint",
                _ => "numeric(20,0)",
            },
            Self::Float16 | Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Decimal {
                precision: precision @ 1..=MAX_NUMERIC_PRECISION,
                scale,
            } => return format!("numeric({precision},{scale})"),
            Self::Decimal { .. } => "numeric",
            Self::Date => "date",
            Self::Time(_) => "time",
            Self::Timestamp(_, Clock::Instant) => "timestamptz",
            Self::Timestamp(..) => "timestamp",
            Self::Interval => "interval",
            Self::Text => "text",
            Self::Binary => "bytea",
            Self::Uuid | Self::UuidText => "uuid",
            Self::List(item) if !item.is_nested() => return item.sql_type() + "[]",
            Self::Json | Self::List(_) | Self::Map(_) | Self::Struct(_) | Self::Union(_) => "jsonb",
        };
        name.to_owned()
    }
}
