//! Hadoop's numbers and counted bytes.

use std::io::{self, Read};

use crate::{Error, Result, memory};

pub fn damaged(why: &str) -> Error {
    Error::bad_file(format!("the SequenceFile is damaged: {why}"))
}

fn cut_off() -> Error {
    Error::bad_file("the SequenceFile is cut off")
}

pub fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_off()),
        Err(error) => Err(error.into()),
    }
}

/// A length or count of four bytes.
pub fn read_int(input: &mut impl Read) -> Result<usize> {
    length(i32::from_be_bytes(read_array(input)?).into())
}

/// A length or count in the variable-length form.
pub fn read_vint(input: &mut impl Read) -> Result<usize> {
    let first = i8::from_be_bytes(read_array(input)?);
    let mut value = i64::from(first);
    if let -120..=-113 = first {
        value = 0;
        for _ in first..-112 {
            value = value << 8 | i64::from(read_array::<1>(input)?[0]);
        }
    }
    length(value)
}

pub fn length(value: i64) -> Result<usize> {
    match value {
        0..=0x7fff_ffff => Ok(value as usize),
        _ => Err(damaged("a length is out of range")),
    }
}

/// Appends as bytes arrive, so that a false length costs no memory.
pub fn read_counted(input: &mut impl Read, length: usize, out: &mut Vec<u8>) -> Result<()> {
    memory::require(length)?;
    let read = input.take(length as u64).read_to_end(out)?;
    (read == length).then_some(()).ok_or_else(cut_off)
}

pub fn skip(input: &mut impl Read, length: usize) -> Result<()> {
    let skipped = io::copy(&mut input.take(length as u64), &mut io::sink())?;
    (skipped == length as u64).then_some(()).ok_or_else(cut_off)
}

pub fn write_int(value: usize, out: &mut Vec<u8>) {
    out.extend((value as u32).to_be_bytes());
}

pub fn write_vint(value: usize, out: &mut Vec<u8>) {
    if value < 128 {
        return out.push(value as u8);
    }
    let bytes = (value as u64).to_be_bytes();
    let significant = &bytes[(value as u64).leading_zeros() as usize / 8..];
    out.push((-112 - significant.len() as i8).cast_unsigned());
    out.extend(significant);
}

/// A `Text`, or a block's buffer.
pub fn write_counted(bytes: &[u8], out: &mut Vec<u8>) {
    write_vint(bytes.len(), out);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vints_have_hadoops_form() {
        for (value, bytes) in [
            (0, &b"\0"[..]),
            (127, b"\x7f"),
            (128, b"\x8f\x80"),
            (256, b"\x8e\x01\0"),
            (0x7fff_ffff, b"\x8c\x7f\xff\xff\xff"),
        ] {
            let mut written = Vec::new();
            write_vint(value, &mut written);
            assert_eq!(written, bytes);
            assert_eq!(read_vint(&mut &*written), Ok(value));
        }
        for mut refused in [&b"\xff"[..], b"\x87\x80", b"\x8c\x80\0\0\0", b"\x8e\x01"] {
            assert!(read_vint(&mut refused).is_err());
        }
    }
}
