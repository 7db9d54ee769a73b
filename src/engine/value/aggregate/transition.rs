//! A sum as PostgreSQL's parallel workers hand it to their leader, which is the same from 15 to 18.

use crate::value::input::Decimal;
use crate::value::output::Numeric;

const NEGATIVE: i32 = 0x4000;

pub enum Total<'a> {
    Decimal(Decimal),
    Stored(Numeric<'a>),
}

/// Enough for most.
const USUAL_BYTES: usize = 96;

/// What `int8_avg_serialize` would make of `count` rows.
pub fn of_bigints(total: Decimal, count: u64) -> Vec<u8> {
    let mut out = start(count);
    put_decimal(total, &mut out);
    out
}

/// What `numeric_avg_serialize` would make of `count` rows.
pub fn of_numerics(total: Total, count: u64) -> Vec<u8> {
    let (mut state, mut specials) = (start(count), [0; 3]);
    let out = &mut state;
    match total {
        Total::Decimal(total) => put_decimal(total, out),
        Total::Stored(stored) => match stored.unpack() {
            Ok(number) => {
                let digits = number.digits.iter().map(|&digit| u16::from_ne_bytes(digit));
                put_number(number.negative, number.weight, number.scale, digits, out);
            }
            Err(name) => {
                specials =
                    ["NaN", "Infinity", "-Infinity"].map(|one| count * u64::from(one == name));
                out.fill(0);
                put_decimal(Decimal::default(), out);
            }
        },
    }
    // The largest scale and its count, which only window functions use.
    out.extend([0; size_of::<i32>() + size_of::<i64>()]);
    out.extend(specials.map(u64::to_be_bytes).as_flattened());
    state
}

fn start(count: u64) -> Vec<u8> {
    let mut out = Vec::with_capacity(USUAL_BYTES);
    out.extend(count.to_be_bytes());
    out
}

fn put_decimal(Decimal { units, scale }: Decimal, out: &mut Vec<u8>) {
    // In base 10,000, the lowest first. The decimals fill that one from its left.
    let (mut digits, mut len) = ([0; 11], 0);
    let (mut rest, mut base) = (
        units.unsigned_abs(),
        [10_000, 10, 100, 1000][usize::from(scale % 4)],
    );
    while rest > 0 {
        // Dividing 128 bits takes a slow library call.
        let higher = u64::try_from(rest)
            .map_or_else(|_| rest / u128::from(base), |rest| (rest / base).into());
        digits[len] = ((rest - higher * u128::from(base)) as u64 * (10_000 / base)) as u16;
        (rest, base, len) = (higher, 10_000, len + 1);
    }
    let weight = match len {
        0 => 0,
        _ => len as i32 - i32::from(scale.div_ceil(4)) - 1,
    };
    let digits = digits[..len].iter().rev().copied();
    put_number(units < 0, weight, scale.into(), digits, out);
}

fn put_number(
    is_negative: bool,
    weight: i32,
    scale: usize,
    digits: impl ExactSizeIterator<Item = u16>,
    out: &mut Vec<u8>,
) {
    let sign = NEGATIVE * i32::from(is_negative);
    let header = [digits.len() as i32, weight, sign, scale as i32];
    out.extend(header.map(i32::to_be_bytes).as_flattened());
    out.extend(digits.flat_map(u16::to_be_bytes));
}
