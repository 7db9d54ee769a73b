//! An array's elements or a composite value's fields, packed one after the other into one cell.

use super::{Carrier, Value};

const LENGTH_BYTES: usize = size_of::<u32>();

/// Packs members. Each is a flag for NULL, and then a word or counted bytes.
#[derive(Default)]
pub struct Packer(pub Vec<u8>);

impl Packer {
    pub fn push_null(&mut self) {
        self.0.push(1);
    }

    /// A by-value datum.
    pub fn push_word(&mut self, datum: u64) {
        self.0.push(0);
        self.0.extend(datum.to_ne_bytes());
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let start = self.open();
        self.0.extend_from_slice(bytes);
        self.close(start);
    }

    pub fn push_timestamptz(&mut self, micros: i64) {
        self.push_bytes(&super::rows::with_offset(micros, 0));
    }

    /// Starts a member that has members. Give the result to [`Self::close`] after the last.
    pub fn open(&mut self) -> usize {
        self.0.extend([0; 1 + LENGTH_BYTES]);
        self.0.len()
    }

    pub fn close(&mut self, start: usize) {
        let length = (self.0.len() - start) as u32;
        self.0[start - LENGTH_BYTES..start].copy_from_slice(&length.to_ne_bytes());
    }
}

/// What is left of a [`Packer`]'s bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Members<'a>(pub &'a [u8]);

impl<'a> Members<'a> {
    /// `None` after the last.
    #[inline]
    pub fn take(&mut self, carrier: Carrier) -> Option<Value<'a>> {
        if *self.0.split_off_first()? != 0 {
            return Some(Value::Null);
        }
        if !carrier.has_bytes() {
            return Some(carrier.value(u64::from_ne_bytes(self.array()?), || &[]));
        }
        let length = u32::from_ne_bytes(self.array()?);
        let bytes = self.0.split_off(..length as usize)?;
        Some(carrier.value(0, || bytes))
    }

    /// Those of an array.
    pub fn elements(mut self, carrier: Carrier) -> impl Iterator<Item = Value<'a>> {
        std::iter::from_fn(move || self.take(carrier))
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}
