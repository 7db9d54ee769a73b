//! `+`, `-`, `*` and comparisons on vectors, with PostgreSQL's scales.

use super::vector::{Value, Values, Vector};
use crate::value::input::{Comparison, Decimal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
}

impl Operator {
    /// A sum has the larger scale, and a product the sum of both. `None` after an overflow.
    #[inline]
    pub(super) fn on_numbers(self, left: Decimal, right: Decimal) -> Option<Decimal> {
        if self == Self::Multiply {
            return Some(Decimal {
                units: left.units.checked_mul(right.units)?,
                scale: left.scale.checked_add(right.scale)?,
            });
        }
        let scale = left.scale.max(right.scale);
        let (left, right) = (left.rescale(scale)?.units, right.rescale(scale)?.units);
        let units = match self {
            Self::Add => left.checked_add(right)?,
            _ => left.checked_sub(right)?,
        };
        Some(Decimal { units, scale })
    }

    /// `None` where PostgreSQL might refuse the result.
    fn on_floats(self, left: f64, right: f64) -> Option<f64> {
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
        };
        let vanishes = self == Self::Multiply && result == 0.0 && left != 0.0 && right != 0.0;
        (result.is_finite() && !vanishes).then_some(result)
    }

    /// Calls `leave` for each row that has no exact result.
    pub(super) fn on_vectors<'a>(
        self,
        [left, right]: [&Vector<'a>; 2],
        len: usize,
        mut leave: impl FnMut(usize),
    ) -> Vector<'a> {
        if let Some(values) = self.on_narrow(&left.values, &right.values) {
            let nulls = left.nulls_with(right);
            return Vector { values, nulls };
        }
        Vector::of_values((0..len).map(|row| {
            let result = match (left.get(row)?, right.get(row)?) {
                (Value::Number(a), Value::Number(b)) => self.on_numbers(a, b).map(Value::Number),
                (Value::Float(a), Value::Float(b)) => self.on_floats(a, b).map(Value::Float),
                other => unreachable!("{other:?} are numbers of one kind"),
            };
            if result.is_none() {
                leave(row);
            }
            result
        }))
    }

    /// With no check on any row, if the bounds show that none overflows.
    fn on_narrow<'a>(self, left: &Values, right: &Values) -> Option<Values<'a>> {
        let (left, right) = (Narrow::of(left)?, Narrow::of(right)?);
        let pairs = left.units.iter().zip(right.units);
        if self == Self::Multiply {
            return Some(Values::Narrow {
                bound: left.bound.checked_mul(right.bound)?.cast_unsigned(),
                scale: left.scale.checked_add(right.scale)?,
                units: pairs.map(|(a, b)| a * b).collect(),
            });
        }
        let scale = left.scale.max(right.scale);
        let (first, second) = (left.factor(scale)?, right.factor(scale)?);
        let bound = (left.bound * first).checked_add(right.bound * second)?;
        let units = match (self, first, second) {
            (Self::Add, 1, 1) => pairs.map(|(a, b)| a + b).collect(),
            (Self::Add, ..) => pairs.map(|(a, b)| a * first + b * second).collect(),
            (_, 1, 1) => pairs.map(|(a, b)| a - b).collect(),
            _ => pairs.map(|(a, b)| a * first - b * second).collect(),
        };
        Some(Values::Narrow {
            units,
            scale,
            bound: bound.cast_unsigned(),
        })
    }
}

struct Narrow<'v> {
    units: &'v [i64],
    scale: u8,
    bound: i64,
}

impl<'v> Narrow<'v> {
    fn of(values: &'v Values) -> Option<Self> {
        match values {
            Values::Narrow {
                units,
                scale,
                bound,
            } => Some(Self {
                units,
                scale: *scale,
                bound: i64::try_from(*bound).ok()?,
            }),
            _ => None,
        }
    }

    /// What brings the units to a scale that is no smaller, if they all still fit.
    fn factor(&self, scale: u8) -> Option<i64> {
        let factor = 10_i64.checked_pow((scale - self.scale).into())?;
        self.bound.checked_mul(factor).map(|_| factor)
    }
}

pub(super) fn compare<'a>(
    comparison: Comparison,
    [left, right]: [&Vector<'a>; 2],
    len: usize,
) -> Vector<'a> {
    let narrow = || {
        let (a, b) = (Narrow::of(&left.values)?, Narrow::of(&right.values)?);
        let scale = a.scale.max(b.scale);
        let (first, second) = (a.factor(scale)?, b.factor(scale)?);
        let pairs = a.units.iter().zip(b.units);
        Some(pairs.map(move |(a, b)| comparison.accepts((a * first).cmp(&(b * second)))))
    };
    let holds = |row| {
        let pair = left.get(row).zip(right.get(row));
        pair.is_some_and(|(a, b)| comparison.accepts(a.order(b)))
    };
    let nulls = left.nulls_with(right);
    match narrow() {
        Some(truths) => Vector::of_truths(truths, nulls),
        None => Vector::of_truths((0..len).map(holds), nulls),
    }
}
