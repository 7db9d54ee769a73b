//! The protocol buffers of ORC's footers, with only the fields that are read or written here.
//!
//! A field that is an `Option` is written even when it is zero, as other readers require of most.

use std::iter;

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{Enumeration, Message};

use crate::Result;
use crate::format::columnar::{damaged, limits};

const MAX_ENTRIES: usize = 500_000;

/// The end of a file, which is never compressed.
#[derive(Message)]
pub struct PostScript {
    #[prost(uint64, optional, tag = "1")]
    pub footer_length: Option<u64>,
    #[prost(enumeration = "CompressionKind", optional, tag = "2")]
    pub compression: Option<i32>,
    #[prost(uint64, optional, tag = "3")]
    pub block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    /// Of the stripes' statistics, which come before the footer.
    #[prost(uint64, optional, tag = "5")]
    pub metadata_length: Option<u64>,
    #[prost(uint32, optional, tag = "6")]
    pub writer_version: Option<u32>,
    #[prost(string, optional, tag = "8000")]
    pub magic: Option<String>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub enum CompressionKind {
    None = 0,
    Zlib = 1,
    Snappy = 2,
    Lzo = 3,
    Lz4 = 4,
    Zstd = 5,
    Brotli = 6,
}

#[derive(Message)]
pub struct Footer {
    #[prost(uint64, optional, tag = "1")]
    pub header_length: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub content_length: Option<u64>,
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserItem>,
    #[prost(uint64, optional, tag = "6")]
    pub number_of_rows: Option<u64>,
    /// Each column's, still encoded: a bound that is not UTF-8 would fail the whole footer.
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub statistics: Vec<Vec<u8>>,
    #[prost(uint32, optional, tag = "8")]
    pub row_index_stride: Option<u32>,
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes = "vec", optional, tag = "10")]
    pub encryption: Option<Vec<u8>>,
    #[prost(enumeration = "CalendarKind", tag = "11")]
    pub calendar: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Enumeration)]
pub enum CalendarKind {
    Unknown = 0,
    JulianGregorian = 1,
    ProlepticGregorian = 2,
}

/// One of the writer's own keys, without its value.
#[derive(Message)]
pub struct UserItem {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
}

#[derive(Message)]
pub struct StripeInformation {
    #[prost(uint64, optional, tag = "1")]
    pub offset: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub index_length: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub data_length: Option<u64>,
    #[prost(uint64, optional, tag = "4")]
    pub footer_length: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    pub number_of_rows: Option<u64>,
}

#[derive(Message)]
pub struct Type {
    #[prost(enumeration = "TypeKind", optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(uint32, repeated, tag = "2")]
    pub subtypes: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub field_names: Vec<String>,
    #[prost(uint32, optional, tag = "5")]
    pub precision: Option<u32>,
    #[prost(uint32, optional, tag = "6")]
    pub scale: Option<u32>,
    #[prost(message, repeated, tag = "7")]
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub enum TypeKind {
    Boolean = 0,
    Byte = 1,
    Short = 2,
    Int = 3,
    Long = 4,
    Float = 5,
    Double = 6,
    String = 7,
    Binary = 8,
    Timestamp = 9,
    List = 10,
    Map = 11,
    Struct = 12,
    Union = 13,
    Decimal = 14,
    Date = 15,
    Varchar = 16,
    Char = 17,
    TimestampInstant = 18,
    Geometry = 19,
    Geography = 20,
}

#[derive(Message)]
pub struct StripeFooter {
    /// In the order in which they lie in the stripe.
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<StreamInformation>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnEncoding>,
    #[prost(string, optional, tag = "3")]
    pub writer_timezone: Option<String>,
}

#[derive(Message)]
pub struct StreamInformation {
    #[prost(enumeration = "StreamKind", optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub column: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub length: Option<u64>,
}

/// The kinds that hold values. The others are indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub enum StreamKind {
    Present = 0,
    Data = 1,
    Length = 2,
    DictionaryData = 3,
    Secondary = 5,
}

#[derive(Clone, Message)]
pub struct ColumnEncoding {
    #[prost(enumeration = "EncodingKind", optional, tag = "1")]
    pub kind: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub dictionary_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub enum EncodingKind {
    Direct = 0,
    Dictionary = 1,
    DirectV2 = 2,
    DictionaryV2 = 3,
}

/// The statistics of stripes. Two of these that are joined are one, with the stripes of both.
#[derive(Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub stripes: Vec<StripeStatistics>,
}

#[derive(Message)]
pub struct StripeStatistics {
    /// Each one encoded, as in the footer.
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub columns: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct ColumnStatistics {
    #[prost(uint64, optional, tag = "1")]
    pub number_of_values: Option<u64>,
    #[prost(message, optional, tag = "2")]
    pub ints: Option<IntBounds>,
    #[prost(message, optional, tag = "3")]
    pub floats: Option<FloatBounds>,
    #[prost(message, optional, tag = "4")]
    pub texts: Option<TextBounds>,
    #[prost(message, optional, tag = "5")]
    pub flags: Option<TrueCount>,
    #[prost(message, optional, tag = "6")]
    pub decimals: Option<DecimalBounds>,
    /// In days from 1970.
    #[prost(message, optional, tag = "7")]
    pub dates: Option<DayBounds>,
    #[prost(message, optional, tag = "8")]
    pub binaries: Option<ByteCount>,
    #[prost(message, optional, tag = "9")]
    pub timestamps: Option<MillisBounds>,
    #[prost(bool, optional, tag = "10")]
    pub has_null: Option<bool>,
}

#[derive(Message)]
pub struct IntBounds {
    #[prost(sint64, optional, tag = "1")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub max: Option<i64>,
}

#[derive(Message)]
pub struct FloatBounds {
    #[prost(double, optional, tag = "1")]
    pub min: Option<f64>,
    #[prost(double, optional, tag = "2")]
    pub max: Option<f64>,
    #[prost(double, optional, tag = "3")]
    pub sum: Option<f64>,
}

#[derive(Message)]
pub struct TextBounds {
    #[prost(string, optional, tag = "1")]
    pub min: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub max: Option<String>,
    #[prost(sint64, optional, tag = "3")]
    pub bytes: Option<i64>,
    /// These two stand in for a minimum or maximum that is too long.
    #[prost(string, optional, tag = "4")]
    pub lower_bound: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub upper_bound: Option<String>,
}

#[derive(Message)]
pub struct TrueCount {
    #[prost(uint64, repeated, tag = "1")]
    pub count: Vec<u64>,
}

#[derive(Message)]
pub struct DecimalBounds {
    #[prost(string, optional, tag = "1")]
    pub min: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub max: Option<String>,
}

#[derive(Message)]
pub struct DayBounds {
    #[prost(sint32, optional, tag = "1")]
    pub min: Option<i32>,
    #[prost(sint32, optional, tag = "2")]
    pub max: Option<i32>,
}

#[derive(Message)]
pub struct ByteCount {
    #[prost(sint64, optional, tag = "1")]
    pub bytes: Option<i64>,
}

/// From 1970 in UTC. The older pair, in the writer's zone, is not used.
#[derive(Message)]
pub struct MillisBounds {
    #[prost(sint64, optional, tag = "3")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    pub max: Option<i64>,
}

/// The number and bytes of each string or message in a message, up to the first damage.
pub fn entries(mut message: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    iter::from_fn(move || {
        loop {
            let (number, kind) = decode_key(&mut message).ok()?;
            if kind == WireType::LengthDelimited {
                let length = decode_varint(&mut message).ok()? as usize;
                return Some((number, message.split_off(..length)?));
            }
            skip_field(kind, number, &mut message, DecodeContext::default()).ok()?;
        }
    })
}

/// Entries are far larger in memory than in the file, so they are counted first. `what` names the
/// message in an error.
pub fn decode<M: Message + Default>(what: &str, message: &[u8]) -> Result<M> {
    let count = entries(message).count();
    limits::check(what, count as u64, MAX_ENTRIES as u64, "entries")?;
    M::decode(message).map_err(|_| damaged(format!("{what} is not valid")))
}
