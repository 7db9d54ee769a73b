//! Values on their way out: the batch that the backend fills, and PostgreSQL's text for each type.

mod datetime;
mod float;
pub mod literal;
mod members;
mod numeric;
mod rows;

pub use members::{Members, Packer};
pub use numeric::Numeric;
pub use rows::{Carrier, Rows};

use crate::definition::Column;

const HEX: &[u8; 16] = b"0123456789abcdef";

/// One cell of [`Rows`]. Dates count days and timestamps microseconds from 2000-01-01, as in
/// PostgreSQL, where the least and greatest integers stand for the infinities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// Any of the three integer types.
    Int(i64),
    Float4(f32),
    Float8(f64),
    Numeric(Numeric<'a>),
    Date(i32),
    /// Microseconds from midnight, up to 24:00:00.
    Time(i64),
    Timestamp(i64),
    /// `micros` is in UTC; `offset` is the session zone's, in seconds east, for printing.
    TimestampTz {
        micros: i64,
        offset: i32,
    },
    Uuid(&'a [u8]),
    Bytea(&'a [u8]),
    /// A string, or any other type's output, in the database's encoding.
    Text(&'a [u8]),
    /// An array or a composite value, in a format that has lists and structs. It has no text.
    Members(Members<'a>),
}

impl Value<'_> {
    /// As `print`, in the column's own spelling.
    #[inline(always)]
    pub fn print_in(self, column: &Column, out: &mut Vec<u8>) {
        match self {
            Self::Bytea(bytes) if column.options.is_hex => {
                let start = out.len();
                print_hex(bytes, out);
                out[start..].make_ascii_uppercase();
            }
            _ => self.print(out),
        }
    }
    /// Appends what the type's output function gives with ISO dates, shortest floats and hex
    /// `bytea`. NULL appends nothing.
    #[inline(always)]
    pub fn print(self, out: &mut Vec<u8>) {
        match self {
            Self::Null | Self::Members(_) => {}
            Self::Bool(value) => out.push(if value { b't' } else { b'f' }),
            Self::Int(value) => print_int(value, out),
            Self::Float4(value) => float::print(value, out),
            Self::Float8(value) => float::print(value, out),
            Self::Numeric(value) => value.print(out),
            Self::Date(days) => datetime::print_date(days, out),
            Self::Time(micros) => datetime::print_time(micros, out),
            Self::Timestamp(micros) => datetime::print_timestamp(micros, None, out),
            Self::TimestampTz { micros, offset } => {
                datetime::print_timestamp(micros, Some(offset), out);
            }
            Self::Uuid(bytes) => {
                for group in [0..4, 4..6, 6..8, 8..10] {
                    print_hex(&bytes[group], out);
                    out.push(b'-');
                }
                print_hex(&bytes[10..], out);
            }
            Self::Bytea(bytes) => {
                out.extend_from_slice(b"\\x");
                print_hex(bytes, out);
            }
            Self::Text(text) => out.extend_from_slice(text),
        }
    }
}

/// The character `0` in every byte.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

#[inline(always)]
fn print_int(value: i64, out: &mut Vec<u8>) {
    match value {
        0..100_000_000 => print_trimmed(eight_digits(value as u32), out),
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// Prints [`eight_digits`] without leading zeros. Storing a whole word and cutting it is quicker
/// than a copy of varying length.
#[inline(always)]
fn print_trimmed(digits: u64, out: &mut Vec<u8>) {
    let zeros = ((digits - ZEROS) | 1 << 56).trailing_zeros() as usize / 8;
    let end = out.len() + 8 - zeros;
    out.extend_from_slice(&(digits >> (8 * zeros)).to_le_bytes());
    out.truncate(end);
}

/// The digits of a number below 100,000,000, the first in the lowest byte.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    digits_of(value / 10_000, value % 10_000)
}

/// [`eight_digits`] of two numbers below 10,000, which are divided side by side in one word.
#[inline(always)]
fn digits_of(first: u32, second: u32) -> u64 {
    let fours = u64::from(first) | u64::from(second) << 32;
    let hundreds = (fours * 5243) >> 19 & 0x7F_0000_007F;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (twos - tens * 10) << 8 | ZEROS
}

/// The two digits of a number below 100.
#[inline]
fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

fn print_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digits = |&byte: &u8| [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]];
    out.extend(bytes.iter().flat_map(digits));
}
