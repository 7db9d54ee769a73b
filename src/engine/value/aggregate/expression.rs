//! The expressions that helper threads compute exactly as PostgreSQL would.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::slice;

use super::arithmetic::{self, Operator};
use super::vector::{Value, Values, Vector};
use super::{Aggregate, Fate, Function, Pattern};
use crate::value::input::{Comparison, Scalar};

/// Operands that stand side by side have one kind of [`Value`].
#[derive(Debug, PartialEq)]
pub enum Expression {
    Column(usize),
    Constant(Option<Scalar>),
    Arithmetic(Operator, Box<[Self; 2]>),
    /// A whole number that must fit its type.
    Within(Box<Self>, RangeInclusive<i64>),
    /// A whole number as a `double precision`.
    Double(Box<Self>),
    /// A float as a `real`.
    Single(Box<Self>),
    /// Without the blanks at its end.
    Trimmed(Box<Self>),
    Compare(Comparison, Box<[Self; 2]>),
    /// See [`Self::any_of`].
    AnyOf(Box<Self>, Vec<Scalar>),
    Like(Box<Self>, Pattern),
    IsNull(Box<Self>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    /// When, then and else.
    Case(Box<[Self; 3]>),
}

impl Expression {
    pub const TRUE: Self = Self::Constant(Some(Scalar::Int(1)));
    pub const FALSE: Self = Self::Constant(Some(Scalar::Int(0)));

    pub fn any_of(self, mut constants: Vec<Scalar>) -> Self {
        constants.sort_by(|a, b| Value::of(a).order(Value::of(b)));
        Self::AnyOf(self.into(), constants)
    }

    /// How many vectors computing it makes.
    pub(super) fn size(&self) -> usize {
        let operands = match self {
            Self::Column(_) => return 0,
            Self::Constant(_) => &[],
            Self::Arithmetic(_, both) | Self::Compare(_, both) => &both[..],
            Self::Within(one, _)
            | Self::Double(one)
            | Self::Single(one)
            | Self::Trimmed(one)
            | Self::AnyOf(one, _)
            | Self::Like(one, _)
            | Self::IsNull(one)
            | Self::Not(one) => slice::from_ref(&**one),
            Self::And(all) | Self::Or(all) => all,
            Self::Case(all) => &all[..],
        };
        1 + operands.iter().map(Self::size).sum::<usize>()
    }
}

/// Computes every branch for every row. What fails in one that PostgreSQL would not have taken
/// merely leaves the row to the backend.
pub(super) struct Evaluation<'a, 'c> {
    pub fates: Vec<Fate>,
    source: &'c mut dyn FnMut(usize) -> Vector<'a>,
    columns: Vec<Option<Rc<Vector<'a>>>>,
    /// One argument is often a part of the next.
    arguments: Vec<(&'a Expression, Rc<Vector<'a>>)>,
}

impl<'a, 'c> Evaluation<'a, 'c> {
    pub fn new(len: usize, source: &'c mut dyn FnMut(usize) -> Vector<'a>) -> Self {
        Self {
            fates: vec![Fate::Taken; len],
            source,
            columns: Vec::new(),
            arguments: Vec::new(),
        }
    }

    pub fn column(&mut self, column: usize) -> Rc<Vector<'a>> {
        if self.columns.len() <= column {
            self.columns.resize(column + 1, None);
        }
        (self.columns[column].get_or_insert_with(|| (self.source)(column).into())).clone()
    }

    /// Drops the rows for which the condition is not true.
    pub fn require(&mut self, condition: &'a Expression) {
        let vector = self.compute(condition);
        for (row, (fate, &truth)) in self.fates.iter_mut().zip(vector.truths()).enumerate() {
            let fails = (*fate == Fate::Taken) & ((truth == 0) | vector.is_null(row));
            *fate = if fails { Fate::Dropped } else { *fate };
        }
    }

    /// Leaves the rows that could make the batch's sum overflow.
    pub fn argument(&mut self, aggregate: &'a Aggregate) -> Rc<Vector<'a>> {
        let vector = self.compute(&aggregate.argument);
        if let (Function::Sum, Values::Wide(numbers)) = (aggregate.function, &vector.values) {
            let limit = i128::MAX.cast_unsigned() / numbers.len().max(1) as u128;
            let scale = numbers.iter().map(|number| number.scale).max().unwrap_or(0);
            for (row, number) in numbers.iter().enumerate() {
                if (number.rescale(scale)).is_none_or(|wide| wide.units.unsigned_abs() > limit) {
                    self.leave(row);
                }
            }
        }
        self.arguments.push((&aggregate.argument, vector.clone()));
        vector
    }

    fn leave(&mut self, row: usize) {
        if self.fates[row] == Fate::Taken {
            self.fates[row] = Fate::Left;
        }
    }

    fn compute(&mut self, expression: &'a Expression) -> Rc<Vector<'a>> {
        use Expression as E;
        if let Some((_, known)) = self.arguments.iter().find(|(one, _)| *one == expression) {
            return known.clone();
        }
        let len = self.fates.len();
        Rc::new(match expression {
            &E::Column(column) => return self.column(column),
            E::Constant(scalar) => Vector::constant(scalar.as_ref().map(Value::of), len),
            E::Arithmetic(operator, both) => {
                let [left, right] = both.each_ref().map(|one| self.compute(one));
                operator.on_vectors([&left, &right], len, |row| self.leave(row))
            }
            E::Compare(comparison, both) => {
                let [left, right] = both.each_ref().map(|one| self.compute(one));
                arithmetic::compare(*comparison, [&left, &right], len)
            }
            E::Within(number, range) => return self.within(number, range),
            E::Double(number) => self.map(number, |value| match value {
                Value::Number(whole) => Some(Value::Float(whole.units as i64 as f64)),
                _ => None,
            }),
            E::Single(number) => self.map(number, |value| match value {
                Value::Float(double) if double == 0.0 || (double as f32).is_normal() => {
                    Some(Value::Float((double as f32).into()))
                }
                _ => None,
            }),
            E::Trimmed(text) => self.map(text, |value| Some(value.trimmed())),
            E::AnyOf(operand, sorted) => self.test(operand, |value| {
                (sorted.binary_search_by(|one| Value::of(one).order(value))).is_ok()
            }),
            E::Like(text, pattern) => self.test(
                text,
                |value| matches!(value, Value::Bytes(text) if pattern.matches(text)),
            ),
            E::IsNull(operand) => {
                let vector = self.compute(operand);
                Vector::of_truths((0..len).map(|row| vector.is_null(row)), None)
            }
            E::Not(operand) => self.test(operand, |value| value == Value::whole(0)),
            E::And(all) => self.connect(all, false),
            E::Or(all) => self.connect(all, true),
            E::Case(all) => self.choose(all),
        })
    }

    /// Leaves the rows for which `change` gives nothing.
    fn map(
        &mut self,
        operand: &'a Expression,
        change: impl Fn(Value<'a>) -> Option<Value<'a>>,
    ) -> Vector<'a> {
        let vector = self.compute(operand);
        Vector::of_values((0..self.fates.len()).map(|row| {
            let changed = change(vector.get(row)?);
            if changed.is_none() {
                self.leave(row);
            }
            changed
        }))
    }

    fn test(&mut self, operand: &'a Expression, holds: impl Fn(Value<'a>) -> bool) -> Vector<'a> {
        let vector = self.compute(operand);
        let truths = (0..self.fates.len()).map(|row| vector.get(row).is_some_and(&holds));
        Vector::of_truths(truths, vector.nulls.clone())
    }

    fn within(&mut self, number: &'a Expression, range: &RangeInclusive<i64>) -> Rc<Vector<'a>> {
        let vector = self.compute(number);
        let room = range.start().unsigned_abs().min(range.end().unsigned_abs());
        if !matches!(vector.values, Values::Narrow { bound, .. } if bound <= room) {
            let range = i128::from(*range.start())..=i128::from(*range.end());
            for row in 0..self.fates.len() {
                if let Some(Value::Number(number)) = vector.get(row)
                    && !range.contains(&number.units)
                {
                    self.leave(row);
                }
            }
        }
        vector
    }

    /// One operand that is `deciding` settles it, and otherwise one NULL does.
    fn connect(&mut self, operands: &'a [Expression], deciding: bool) -> Vector<'a> {
        let len = self.fates.len();
        let (mut is_settled, mut nulls) = (vec![false; len], vec![false; len]);
        for operand in operands {
            let vector = self.compute(operand);
            for (row, &truth) in vector.truths().iter().enumerate() {
                nulls[row] |= vector.is_null(row);
                is_settled[row] |= !vector.is_null(row) & ((truth != 0) == deciding);
            }
        }
        (nulls.iter_mut().zip(&is_settled)).for_each(|(null, is_settled)| *null &= !is_settled);
        let truths = is_settled.iter().map(|&is_settled| is_settled == deciding);
        Vector::of_truths(truths, nulls.contains(&true).then_some(nulls))
    }

    fn choose(&mut self, [when, then, otherwise]: &'a [Expression; 3]) -> Vector<'a> {
        let (when, then) = (self.compute(when), self.compute(then));
        let holds = (when.truths().iter().enumerate())
            .map(|(row, &truth)| (row, (truth != 0) & !when.is_null(row)));
        if *otherwise == Expression::Constant(None) {
            return Vector {
                values: then.values.clone(),
                nulls: Some(
                    holds
                        .map(|(row, holds)| !holds | then.is_null(row))
                        .collect(),
                ),
            };
        }
        let otherwise = self.compute(otherwise);
        Vector::of_values(holds.map(|(row, holds)| if holds { &then } else { &otherwise }.get(row)))
    }
}
