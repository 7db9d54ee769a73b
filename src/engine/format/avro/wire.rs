//! Avro's numbers and counted bytes: in a stream, and in a block.

use std::io::{self, Read};

use crate::format::columnar::damaged;
use crate::{Error, Result};

fn cut_off() -> Error {
    Error::bad_file("the Avro file is cut off")
}

#[cold]
fn block_ends() -> Error {
    damaged("a block ends within a row")
}

/// A variable-length zigzag number, of the bytes that `next` gives.
#[inline(always)]
fn long(mut next: impl FnMut() -> Result<u8>) -> Result<i64> {
    let mut zigzag = 0_u64;
    for shift in (0..64).step_by(7) {
        let byte = next()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 && (shift < 63 || byte < 2) {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(damaged("a number has more than 64 bits"))
}

#[inline(always)]
fn length(value: i64) -> Result<u64> {
    u64::try_from(value).map_err(|_| damaged("a length or count is negative"))
}

pub fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_off()),
        Err(error) => Err(error.into()),
    }
}

pub fn read_long(input: &mut impl Read) -> Result<i64> {
    long(|| read_array(input).map(|[byte]| byte))
}

pub fn read_length(input: &mut impl Read) -> Result<u64> {
    length(read_long(input)?)
}

/// Grows as bytes arrive, so that a false length costs no memory.
pub fn read_bytes(input: &mut impl Read, length: u64) -> Result<Vec<u8>> {
    const TRUSTED_BYTES: u64 = 1 << 20;
    let mut bytes = Vec::with_capacity(length.min(TRUSTED_BYTES) as usize);
    let read = input.take(length).read_to_end(&mut bytes)?;
    (read as u64 == length).then_some(bytes).ok_or_else(cut_off)
}

pub fn write_long(value: i64, out: &mut Vec<u8>) {
    let mut zigzag = (value << 1 ^ value >> 63) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// A decimal's bytes, without the leading ones that only repeat the sign.
#[inline]
pub fn significant(mut bytes: &[u8]) -> &[u8] {
    while let [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

/// What is left of a block's records.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn long(&mut self) -> Result<i64> {
        long(|| self.0.split_off_first().copied().ok_or_else(block_ends))
    }

    #[inline(always)]
    pub fn int(&mut self) -> Result<i32> {
        i32::try_from(self.long()?).map_err(|_| damaged("an int has more than 32 bits"))
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(block_ends)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.as_chunks().0[0])
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = length(self.long()?)?;
        self.take(count as usize)
    }

    /// The one of `choices` that a union's or an enum's number names.
    #[inline(always)]
    pub fn choose<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T> {
        let chosen = choices.get(self.long()? as usize);
        chosen.ok_or_else(|| damaged("a union or an enum has no such member"))
    }

    /// How many items of an array or a map follow, before the next such count. The last is 0.
    #[inline]
    pub fn item_count(&mut self) -> Result<u64> {
        let count = self.long()?;
        if count < 0 {
            let _size = self.long()?;
        }
        Ok(count.unsigned_abs())
    }
}
