//! Makes the very bytes that `numeric_in` would make.

use super::Decimal;
use super::arena::{Arena, varlena_header};
use super::decimal::POWERS;
use super::lanes::Lanes;
use super::scalars::split_sign;
use crate::definition::NumericSize;

/// The most that the short form of a header holds.
const MAX_SCALE: u8 = 63;

/// With the zeros that fill its last group, such a number has at most four groups.
const SMALL_DIGITS: usize = 13;

/// An everyday number. It fits in a cell, where it waits until its row is known to be wanted.
#[derive(Clone, Copy)]
pub struct Small {
    pub units: i64,
    pub scale: u8,
}

impl Small {
    /// Takes up to eight characters after any sign.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (digits, scale) = Lanes::of(text).filter(|_| text != b".")?.without_point();
        let size = digits.number()?.cast_signed();
        Some(Self {
            units: if negative { -size } else { size },
            scale,
        })
    }

    #[inline(always)]
    pub fn of(value: Decimal) -> Option<Self> {
        let units = i64::try_from(value.units).ok()?;
        let is_small =
            units.unsigned_abs() < POWERS[SMALL_DIGITS] as u64 && value.scale <= MAX_SCALE;
        is_small.then_some(Self {
            units,
            scale: value.scale,
        })
    }

    /// Like `Decimal::fit`, where that takes no rounding and the number stays small.
    #[inline(always)]
    pub fn fit(self, size: Option<&NumericSize>) -> Option<Self> {
        let Some(size) = size else { return Some(self) };
        let scale = u8::try_from(size.scale)
            .ok()
            .filter(|&scale| scale <= MAX_SCALE)?;
        let factor = POWERS[..=SMALL_DIGITS].get(usize::from(scale.wrapping_sub(self.scale)))?;
        let units = self.units.checked_mul(*factor as i64)?;
        let limit = POWERS[usize::from(size.precision).min(SMALL_DIGITS)];
        (units.unsigned_abs() < limit as u64).then_some(Self { units, scale })
    }

    #[inline(always)]
    pub fn pack(self) -> usize {
        (self.units << 8 | i64::from(self.scale)) as usize
    }

    #[inline(always)]
    pub fn unpack(cell: usize) -> Self {
        Self {
            units: cell as i64 >> 8,
            scale: cell as u8,
        }
    }

    #[inline(always)]
    pub fn store(self, arena: &mut Arena) -> usize {
        if cfg!(target_endian = "big") {
            return store(self.into(), arena).expect("a small number has a short header");
        }
        // All four groups in one word, the highest first, so that no loop has to be predicted.
        let size = self.units.unsigned_abs() * padding(self.scale);
        let (high, low) = (size / 100_000_000, size % 100_000_000);
        let halves = high | low << 32;
        let quotients = (high / 10_000) | (low / 10_000) << 32;
        let groups = quotients | (halves - quotients * 10_000) << 16;
        let (leading, trailing) = (groups.trailing_zeros() / 16, groups.leading_zeros() / 16);
        let len = 6 + 2 * 4_u32.saturating_sub(leading + trailing) as usize;
        let header = header(self.units < 0, self.scale, 4 - leading as usize);
        let image = u128::from(varlena_header(len))
            | u128::from(header) << 32
            | u128::from(groups.wrapping_shr(leading * 16)) << 48;
        arena.short(image.to_le_bytes(), len)
    }
}

impl From<Small> for Decimal {
    fn from(Small { units, scale }: Small) -> Self {
        Self {
            units: units.into(),
            scale,
        }
    }
}

/// Stores any number whose header is short, and returns its address.
pub fn store(value: Decimal, arena: &mut Arena) -> Option<usize> {
    with_image(value, |image| arena.varlena(image, 0))
}

/// Hands over what follows the length of such a number.
#[inline]
pub fn with_image<T>(value: Decimal, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
    if value.scale > MAX_SCALE {
        return None;
    }
    let mut size = value
        .units
        .unsigned_abs()
        .checked_mul(padding(value.scale).into())?;
    let mut words = [0_u16; 11];
    let mut first = words.len();
    while size > 0 {
        // Dividing 128 bits takes a slow library call.
        let rest =
            u64::try_from(size).map_or_else(|_| size / 10_000, |size| (size / 10_000).into());
        first -= 1;
        words[first] = (size - rest * 10_000) as u16;
        size = rest;
    }
    words[first - 1] = header(value.units < 0, value.scale, words.len() - first);
    let end = words.iter().rposition(|&word| word != 0)? + 1;
    Some(take(
        words.map(u16::to_ne_bytes)[first - 1..end].as_flattened(),
    ))
}

/// The factor that fills the last group of four decimals.
#[inline(always)]
fn padding(scale: u8) -> u64 {
    [1, 1000, 100, 10][usize::from(scale % 4)]
}

/// `groups` counts from the first that is not zero to the one that holds the last decimal.
#[inline(always)]
fn header(is_negative: bool, scale: u8, groups: usize) -> u16 {
    const SHORT_FORM: u16 = 0x8000;
    const NEGATIVE: u16 = 0x2000;
    let weight = groups as i16 - i16::from(scale.div_ceil(4)) - 1;
    let weight = if groups == 0 { 0 } else { weight as u16 & 0x7F };
    SHORT_FORM | (NEGATIVE * u16::from(is_negative)) | u16::from(scale) << 7 | weight
}
