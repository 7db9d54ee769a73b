//! One expression's values for the rows of a batch.

use std::cmp::Ordering;

use crate::value::input::{Decimal, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A `numeric`, or with a scale of 0 whatever else has a whole number as its datum.
    Number(Decimal),
    Float(f64),
    Bytes(&'a [u8]),
}

#[derive(Clone)]
pub struct Vector<'a> {
    /// What stands for a NULL among them means nothing.
    pub values: Values<'a>,
    pub nulls: Option<Vec<bool>>,
}

#[derive(Clone)]
pub enum Values<'a> {
    /// Numbers of one scale, as nearly all are. None is further from zero than `bound`.
    Narrow {
        units: Vec<i64>,
        scale: u8,
        bound: u64,
    },
    Wide(Vec<Decimal>),
    Floats(Vec<f64>),
    Bytes(Vec<&'a [u8]>),
}

impl<'a> Value<'a> {
    pub fn of(scalar: &'a Scalar) -> Self {
        match scalar {
            &Scalar::Int(units) => Self::whole(units),
            &Scalar::Decimal(number) => Self::Number(number),
            &Scalar::Float(number) => Self::Float(number),
            Scalar::Bytes(bytes) => Self::Bytes(bytes),
        }
    }

    #[inline]
    pub fn whole(units: i64) -> Self {
        Self::Number(Decimal {
            units: units.into(),
            scale: 0,
        })
    }

    /// As PostgreSQL orders two values of one kind: NaN equals itself, and is the greatest float.
    #[inline]
    pub fn order(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => order_numbers(left, right),
            (Self::Float(left), Self::Float(right)) => {
                (left.partial_cmp(&right)).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
            }
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            _ => unreachable!("{self:?} and {other:?} are of one type"),
        }
    }

    #[inline]
    pub(super) fn trimmed(self) -> Self {
        let Self::Bytes(text) = self else { return self };
        let last = text.iter().rposition(|&byte| byte != b' ');
        Self::Bytes(&text[..last.map_or(0, |last| last + 1)])
    }
}

#[inline]
fn order_numbers(left: Decimal, right: Decimal) -> Ordering {
    let signs = left.units.signum().cmp(&right.units.signum());
    // Only the one with fewer decimals is scaled, and if that overflows it is the larger.
    left.compare(right).unwrap_or_else(|| {
        signs.then_with(|| match left.scale < right.scale {
            true => left.units.cmp(&0),
            false => 0.cmp(&right.units),
        })
    })
}

impl Values<'_> {
    pub fn narrow(units: Vec<i64>, scale: u8) -> Self {
        let bound = (units.iter()).fold(0, |bits, value| bits | value.unsigned_abs());
        Self::Narrow {
            units,
            scale,
            bound,
        }
    }
}

impl<'a> Vector<'a> {
    pub(super) fn constant(value: Option<Value<'a>>, len: usize) -> Self {
        let values = match value.unwrap_or(Value::whole(0)) {
            Value::Number(number) => match i64::try_from(number.units) {
                Ok(units) => Values::Narrow {
                    units: vec![units; len],
                    scale: number.scale,
                    bound: units.unsigned_abs(),
                },
                Err(_) => Values::Wide(vec![number; len]),
            },
            Value::Float(number) => Values::Floats(vec![number; len]),
            Value::Bytes(bytes) => Values::Bytes(vec![bytes; len]),
        };
        let nulls = value.is_none().then(|| vec![true; len]);
        Self { values, nulls }
    }

    pub(super) fn of_truths(truths: impl Iterator<Item = bool>, nulls: Option<Vec<bool>>) -> Self {
        let values = Values::Narrow {
            units: truths.map(i64::from).collect(),
            scale: 0,
            bound: 1,
        };
        Self { values, nulls }
    }

    /// Narrow ones, if they can be.
    pub(super) fn of_numbers(numbers: Vec<Decimal>, nulls: Option<Vec<bool>>) -> Self {
        let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls[row]);
        let first = (0..numbers.len()).find(|&row| !is_null(row));
        let scale = first.map_or(0, |row| numbers[row].scale);
        let narrow = numbers.iter().enumerate().map(|(row, number)| {
            let units = i64::try_from(number.units).ok();
            (units.filter(|_| number.scale == scale)).or_else(|| is_null(row).then_some(0))
        });
        let values = match narrow.collect() {
            Some(units) => Values::narrow(units, scale),
            None => Values::Wide(numbers),
        };
        Self { values, nulls }
    }

    /// The values must be of one kind.
    pub fn of_values(values: impl ExactSizeIterator<Item = Option<Value<'a>>>) -> Self {
        #[inline]
        fn put<T: Copy + Default>(all: &mut Vec<T>, len: usize, row: usize, value: T) {
            all.resize(len, T::default());
            all[row] = value;
        }
        let len = values.len();
        let (mut numbers, mut floats, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        let mut nulls = Vec::new();
        for (row, value) in values.enumerate() {
            match value {
                Some(Value::Number(value)) => put(&mut numbers, len, row, value),
                Some(Value::Float(value)) => put(&mut floats, len, row, value),
                Some(Value::Bytes(value)) => put(&mut bytes, len, row, value),
                None => put(&mut nulls, len, row, true),
            }
        }
        let nulls = (!nulls.is_empty()).then_some(nulls);
        let values = match () {
            _ if !numbers.is_empty() => return Self::of_numbers(numbers, nulls),
            _ if !floats.is_empty() => Values::Floats(floats),
            _ if !bytes.is_empty() => Values::Bytes(bytes),
            _ => return Self::constant(None, len),
        };
        Self { values, nulls }
    }

    /// The values of these rows alone.
    pub fn pick(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(all: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| all[row as usize]).collect()
        }
        let values = match &self.values {
            Values::Narrow { units, scale, .. } => Values::narrow(pick(units, rows), *scale),
            Values::Wide(numbers) => Values::Wide(pick(numbers, rows)),
            Values::Floats(numbers) => Values::Floats(pick(numbers, rows)),
            Values::Bytes(bytes) => Values::Bytes(pick(bytes, rows)),
        };
        let nulls = self.nulls.as_ref().map(|nulls| pick(nulls, rows));
        Self { values, nulls }
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls[row])
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<Value<'a>> {
        (!self.is_null(row)).then(|| match &self.values {
            Values::Narrow { units, scale, .. } => Value::Number(Decimal {
                units: units[row].into(),
                scale: *scale,
            }),
            Values::Wide(numbers) => Value::Number(numbers[row]),
            Values::Floats(numbers) => Value::Float(numbers[row]),
            Values::Bytes(bytes) => Value::Bytes(bytes[row]),
        })
    }

    /// Of booleans: 1 or 0 for each row that is not NULL.
    pub(super) fn truths(&self) -> &[i64] {
        match &self.values {
            Values::Narrow { units, .. } => units,
            _ => unreachable!("a boolean is a narrow number"),
        }
    }

    /// Where either is NULL.
    pub(super) fn nulls_with(&self, other: &Self) -> Option<Vec<bool>> {
        match (&self.nulls, &other.nulls) {
            (Some(left), Some(right)) => Some(left.iter().zip(right).map(|(a, b)| a | b).collect()),
            (left, right) => left.clone().or_else(|| right.clone()),
        }
    }
}
