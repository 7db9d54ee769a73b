//! PostgreSQL's stored form of `numeric`: a header, then digits in base 10,000.

use super::{digits_of, print_trimmed};
use crate::value::input::Decimal;

const FORM_MASK: u16 = 0xC000;
const LONG_NEGATIVE: u16 = 0x4000;
const SHORT: u16 = 0x8000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;

/// The bytes of a `numeric` datum, after its length word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numeric<'a>(pub &'a [u8]);

pub(in crate::value) struct Finite<'a> {
    pub negative: bool,
    /// The power of 10,000 of the first digit.
    pub weight: i32,
    /// How many decimals are shown.
    pub scale: usize,
    pub digits: &'a [[u8; 2]],
}

impl Finite<'_> {
    /// The digit for this power of 10,000.
    #[inline]
    fn digit(&self, power: i32) -> u32 {
        let digit = self.digits.get((self.weight - power) as usize);
        digit.map_or(0, |&bytes| u16::from_ne_bytes(bytes).into())
    }
}

impl<'a> Numeric<'a> {
    /// The number's parts, or the name of a special value.
    #[inline(always)]
    pub(in crate::value) fn unpack(self) -> Result<Finite<'a>, &'static str> {
        let words = self.0.as_chunks().0;
        let header = u16::from_ne_bytes(words[0]);
        match header & FORM_MASK {
            SHORT => Ok(Finite {
                negative: header & 0x2000 != 0,
                weight: i32::from(header & 0x3F) - i32::from(header & 0x40),
                scale: usize::from(header >> 7 & 0x3F),
                digits: &words[1..],
            }),
            NAN => Err(match header {
                NAN => "NaN",
                INFINITY => "Infinity",
                _ => "-Infinity",
            }),
            form => Ok(Finite {
                negative: form == LONG_NEGATIVE,
                weight: i16::from_ne_bytes(words[1]).into(),
                scale: usize::from(header & !FORM_MASK),
                digits: &words[2..],
            }),
        }
    }

    /// About how many digits it prints, if they can be many times its bytes, as for `1e100000`.
    #[inline]
    pub(super) fn hidden_digits(self) -> usize {
        if u16::from_ne_bytes([self.0[0], self.0[1]]) & SHORT != 0 {
            return 0;
        }
        self.unpack()
            .map_or(0, |number| 4 * number.weight.max(0) as usize + number.scale)
    }

    /// False for NaN and the infinities.
    pub fn is_finite(self) -> bool {
        self.unpack().is_ok()
    }

    /// The number with the decimals that it shows, if it fits.
    pub fn decimal(self) -> Option<Decimal> {
        let scale = u8::try_from(self.unpack().ok()?.scale).ok()?;
        let units = self.scaled(scale.into())?;
        Some(Decimal { units, scale })
    }

    /// The number times 10^`scale`, if that is a whole number that fits.
    pub fn scaled(self, scale: i16) -> Option<i128> {
        let number = self.unpack().ok()?;
        let mut sum = 0_i128;
        for power in (number.weight + 1 - number.digits.len() as i32..=number.weight).rev() {
            let digit = i128::from(number.digit(power));
            let shift = 4 * power + i32::from(scale);
            let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
            sum = sum.checked_add(match shift {
                0.. => digit.checked_mul(factor)?,
                _ => (digit % factor == 0).then_some(digit / factor)?,
            })?;
        }
        Some(if number.negative { -sum } else { sum })
    }

    #[inline]
    pub fn print(self, out: &mut Vec<u8>) {
        let number = match self.unpack() {
            Ok(number) => number,
            Err(name) => return out.extend_from_slice(name.as_bytes()),
        };
        if number.negative {
            out.push(b'-');
        }
        // Digits go in pairs, the first of which holds the leading zeros.
        let pair = |power: i32| digits_of(number.digit(power + 1), number.digit(power));
        let mut power = number.weight.max(0) & !1;
        print_trimmed(pair(power), out);
        while power > 0 {
            power -= 2;
            out.extend_from_slice(&pair(power).to_le_bytes());
        }
        if number.scale > 0 {
            out.push(b'.');
            let end = out.len() + number.scale;
            while out.len() < end {
                power -= 2;
                out.extend_from_slice(&pair(power).to_le_bytes());
            }
            out.truncate(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(words: &[u16]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }

    #[test]
    fn scales_exactly_or_not_at_all() {
        let minus_12345_67 = stored(&[SHORT | 0x2000 | 2 << 7 | 1, 1, 2345, 6700]);
        let number = Numeric(&minus_12345_67);
        assert_eq!(number.scaled(2), Some(-1_234_567));
        assert_eq!(number.scaled(5), Some(-1_234_567_000));
        assert_eq!(number.scaled(1), None);
        assert_eq!(number.scaled(36), None);
        assert_eq!(Numeric(&stored(&[SHORT | 1, 12])).scaled(-3), Some(120));
        assert_eq!(Numeric(&stored(&[SHORT])).scaled(38), Some(0));
        assert_eq!(Numeric(&stored(&[NAN])).scaled(0), None);
    }
}
