//! Groups in the order of their first rows, each with its keys and its aggregates' states.

use std::mem;

use super::vector::Value;
use super::{Function, Operator};
use crate::value::input::Decimal;

/// What an aggregate has made of some rows. It holds no `Decimal`, whose padding would make it larger.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    /// Of no rows.
    #[default]
    Empty,
    Count(u64),
    Sum {
        units: i128,
        scale: u8,
        count: u64,
    },
    Number {
        units: i128,
        scale: u8,
    },
    Float(f64),
    Bytes(Box<[u8]>),
}

impl Function {
    /// Among equal values PostgreSQL keeps the first `char`, and the last of any other type.
    #[inline]
    pub(super) fn prefers(self, later: Value, earlier: Value) -> bool {
        match self {
            Self::Extreme {
                end,
                is_padded: true,
            } => later.trimmed().order(earlier.trimmed()) == end,
            Self::Extreme { end, .. } => earlier.order(later) != end,
            _ => unreachable!("only an extreme has a value"),
        }
    }
}

impl State {
    pub(super) fn sum(Decimal { units, scale }: Decimal, count: u64) -> Self {
        Self::Sum {
            units,
            scale,
            count,
        }
    }

    pub(super) fn of(value: Value) -> Self {
        match value {
            Value::Number(Decimal { units, scale }) => Self::Number { units, scale },
            Value::Float(number) => Self::Float(number),
            Value::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }

    /// The sum or the extreme.
    pub fn value(&self) -> Option<Value<'_>> {
        Some(match *self {
            Self::Empty | Self::Count(_) => return None,
            Self::Sum { units, scale, .. } | Self::Number { units, scale } => {
                Value::Number(Decimal { units, scale })
            }
            Self::Float(number) => Value::Float(number),
            Self::Bytes(ref bytes) => Value::Bytes(bytes),
        })
    }

    /// The rows of a count or a sum.
    pub fn count(&self) -> u64 {
        match *self {
            Self::Count(count) | Self::Sum { count, .. } => count,
            _ => 0,
        }
    }

    /// Takes over the rows of a later state and empties it, unless a sum would overflow.
    #[inline]
    pub(super) fn absorb(&mut self, later: &mut Self, function: Function) {
        let count = self.count() + later.count();
        match (function, self.value(), later.value()) {
            (Function::Count, ..) if count > 0 => *self = Self::Count(count),
            (_, _, None) => {}
            (_, None, _) => mem::swap(self, later),
            (Function::Sum, Some(Value::Number(first)), Some(Value::Number(second))) => {
                let Some(total) = Operator::Add.on_numbers(first, second) else {
                    return;
                };
                *self = Self::sum(total, count);
            }
            (_, Some(first), Some(second)) => {
                if function.prefers(second, first) {
                    mem::swap(self, later);
                }
            }
        }
        *later = Self::Empty;
    }

    /// Besides its own size.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        const ALLOCATION_BYTES: usize = 32;
        match self {
            Self::Bytes(bytes) => ALLOCATION_BYTES + bytes.len(),
            _ => 0,
        }
    }
}

/// What each value of a key starts with.
const NULL: u8 = 0;
const SHORT_NUMBER: u8 = 1;
const LONG_NUMBER: u8 = 2;
const FLOAT: u8 = 3;
const BYTES: u8 = 4;

#[derive(Default)]
pub struct Groups {
    /// How many rows went into them.
    pub rows: u64,
    /// In a batch, each group's first row.
    pub(super) first_rows: Vec<u32>,
    keys: Vec<u8>,
    key_ends: Vec<usize>,
    /// `width` for each group.
    states: Vec<State>,
    width: usize,
    /// What the states point to.
    pub(super) state_bytes: usize,
}

pub struct Group<'a> {
    key: &'a [u8],
    pub states: &'a [State],
}

impl Groups {
    pub(super) fn new(width: usize) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.key_ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, number: usize) -> Option<Group<'_>> {
        (number < self.len()).then(|| Group {
            key: self.key(number),
            states: &self.states[number * self.width..][..self.width],
        })
    }

    /// About how much memory they hold.
    pub fn bytes(&self) -> usize {
        self.keys.capacity()
            + self.first_rows.capacity() * size_of::<u32>()
            + self.key_ends.capacity() * size_of::<usize>()
            + self.states.capacity() * size_of::<State>()
            + self.state_bytes
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.keys.len()
            + size_of_val(&*self.key_ends)
            + size_of_val(&*self.states)
            + self.state_bytes
    }

    /// Adds a group with empty states.
    pub(super) fn add<'a>(&mut self, first_row: u32, key: impl Iterator<Item = Option<Value<'a>>>) {
        key.for_each(|value| put_value(value, &mut self.keys));
        self.add_packed(first_row, &[]);
    }

    /// `key` is the rest of its key, as another group has had it.
    pub(super) fn add_packed(&mut self, first_row: u32, key: &[u8]) {
        self.keys.extend(key);
        self.first_rows.push(first_row);
        self.key_ends.push(self.keys.len());
        (self.states).resize(self.len() * self.width, State::Empty);
    }

    pub(super) fn set(&mut self, number: usize, slot: usize, state: State) {
        self.state_bytes += state.bytes();
        self.states[number * self.width + slot] = state;
    }

    /// Moves one of another's groups to the end.
    pub(super) fn take(&mut self, other: &mut Self, number: usize) {
        self.keys.extend(other.key(number));
        self.key_ends.push(self.keys.len());
        let states = other.states_mut(number);
        self.state_bytes += states.iter().map(State::bytes).sum::<usize>();
        self.states.extend(states.iter_mut().map(mem::take));
    }

    #[inline]
    pub(super) fn key(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |last| self.key_ends[last]);
        &self.keys[start..self.key_ends[number]]
    }

    #[inline]
    pub(super) fn states_mut(&mut self, number: usize) -> &mut [State] {
        &mut self.states[number * self.width..][..self.width]
    }
}

impl<'a> Group<'a> {
    /// In the order of the aggregation's.
    pub fn keys(&self) -> impl Iterator<Item = Option<Value<'a>>> + use<'a> {
        let mut rest = self.key;
        std::iter::from_fn(move || next_value(&mut rest))
    }
}

#[inline]
pub(super) fn put_value(value: Option<Value>, out: &mut Vec<u8>) {
    let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| out.extend(*part));
    match value {
        None => put(&[&[NULL]]),
        Some(Value::Number(Decimal { units, scale })) => match i64::try_from(units) {
            Ok(units) => put(&[&[SHORT_NUMBER, scale], &units.to_ne_bytes()]),
            Err(_) => put(&[&[LONG_NUMBER, scale], &units.to_ne_bytes()]),
        },
        Some(Value::Float(number)) => put(&[&[FLOAT], &number.to_ne_bytes()]),
        Some(Value::Bytes(bytes)) => put(&[&[BYTES], &bytes.len().to_ne_bytes(), bytes]),
    }
}

/// A value or NULL, unless there is no more.
#[inline]
pub(super) fn next_value<'a>(rest: &mut &'a [u8]) -> Option<Option<Value<'a>>> {
    Some(match *rest.split_off_first()? {
        NULL => None,
        FLOAT => Some(Value::Float(f64::from_ne_bytes(next(rest)))),
        BYTES => {
            let len = usize::from_ne_bytes(next(rest));
            rest.split_off(..len).map(Value::Bytes)
        }
        tag => {
            let [scale] = next(rest);
            let units = match tag {
                SHORT_NUMBER => i64::from_ne_bytes(next(rest)).into(),
                _ => i128::from_ne_bytes(next(rest)),
            };
            Some(Value::Number(Decimal { units, scale }))
        }
    })
}

#[inline]
pub(super) fn next<const N: usize>(rest: &mut &[u8]) -> [u8; N] {
    let (first, others) = rest.split_first_chunk().expect("a value is whole");
    *rest = others;
    *first
}
