//! Numbers a batch's rows by their groups, and folds each argument into them.

use std::borrow::Cow;
use std::rc::Rc;

use ahash::RandomState;
use hashbrown::HashTable;

use super::groups::{Groups, State};
use super::vector::{Value, Values, Vector};
use super::{Aggregate, Fate, Function, Operator};
use crate::value::input::Decimal;

/// The number of the rows that do not count, which saves each loop a branch.
const NO_GROUP: u32 = 0;

pub(super) struct Grouping {
    /// For each row. Groups are numbered from 1, in the order of their first rows.
    numbers: Vec<u32>,
    first_rows: Vec<u32>,
    hasher: RandomState,
}

impl Grouping {
    pub fn new(fates: &[Fate]) -> Self {
        let first = fates.iter().position(|&fate| fate == Fate::Taken);
        Self {
            numbers: (fates.iter().map(|&fate| u32::from(fate == Fate::Taken))).collect(),
            first_rows: Vec::from_iter(first.map(|row| row as u32)),
            hasher: RandomState::new(),
        }
    }

    pub fn part_at_left_rows(&mut self, rows: &[u32], others: &[u32], fates: &[Fate]) {
        if others.is_empty() && !fates.contains(&Fate::Left) {
            return;
        }
        let mut left = 0;
        self.split(rows.iter().zip(fates).map(|(row, &fate)| {
            left += usize::from(fate == Fate::Left);
            (left + others.partition_point(|other| other < row)) as u64
        }));
    }

    /// Splits each group by one more key.
    pub fn refine(&mut self, key: &Vector) {
        let word = |row: usize, word: u64| if key.is_null(row) { 0 } else { word };
        macro_rules! split {
            ($values:expr, |$value:ident| $word:expr) => {
                self.split(($values.iter().enumerate()).map(|(row, $value)| word(row, $word)))
            };
        }
        match &key.values {
            Values::Narrow { units, .. } => split!(units, |units| units.cast_unsigned()),
            Values::Floats(numbers) => split!(numbers, |number| number.to_bits()),
            Values::Wide(numbers) => {
                split!(numbers, |number| number.units as u64);
                split!(numbers, |number| (number.units >> 64) as u64);
                split!(numbers, |number| number.scale.into());
            }
            Values::Bytes(texts) => {
                let mut long = LongTexts::new(self.hasher.clone());
                split!(texts, |text| long.word(text));
            }
        }
        if let Some(nulls) = &key.nulls {
            self.split(nulls.iter().map(|&is_null| is_null.into()));
        }
    }

    /// Rows stay together only if they have the same word.
    #[inline]
    fn split(&mut self, words: impl Iterator<Item = u64>) {
        let mut seen: HashTable<(u64, u32, u32)> = HashTable::with_capacity(64);
        let (hasher, first_rows) = (&self.hasher, &mut self.first_rows);
        first_rows.clear();
        for (row, (number, word)) in self.numbers.iter_mut().zip(words).enumerate() {
            let old = *number;
            if old == NO_GROUP {
                continue;
            }
            let hash =
                |word: u64, old: u32| hasher.hash_one(u128::from(old) << 64 | u128::from(word));
            *number = match seen.find(hash(word, old), |one| (one.0 == word) & (one.1 == old)) {
                Some(&(.., new)) => new,
                None => {
                    first_rows.push(row as u32);
                    let entry = (word, old, first_rows.len() as u32);
                    seen.insert_unique(hash(word, old), entry, |one| hash(one.0, one.1));
                    entry.2
                }
            };
        }
    }

    /// `rows` has each row's number in its batch.
    pub fn fold(
        &self,
        rows: &[u32],
        keys: &[Rc<Vector>],
        aggregates: &[Aggregate],
        arguments: &[Rc<Vector>],
    ) -> Groups {
        let sizes = self.count(&self.numbers);
        let mut groups = Groups::new(aggregates.len());
        groups.rows = sizes[1..].iter().sum();
        for &first in &self.first_rows {
            let first = first as usize;
            groups.add(rows[first], keys.iter().map(|key| key.get(first)));
        }
        for (slot, (aggregate, argument)) in aggregates.iter().zip(arguments).enumerate() {
            let (numbers, counts) = match &argument.nulls {
                None => (Cow::from(&self.numbers), Cow::from(&sizes)),
                Some(nulls) => {
                    let pairs = self.numbers.iter().zip(nulls);
                    let numbers =
                        Vec::from_iter(pairs.map(|(number, null)| number * u32::from(!null)));
                    let counts = self.count(&numbers);
                    (numbers.into(), counts.into())
                }
            };
            let filled = (1..counts.len()).filter(|&number| counts[number] > 0);
            let mut fill = |state: &dyn Fn(usize) -> State| {
                (filled.clone()).for_each(|number| groups.set(number - 1, slot, state(number)))
            };
            match aggregate.function {
                Function::Count => fill(&|number| State::Count(counts[number])),
                Function::Sum => {
                    let totals = self.add_up(&numbers, argument);
                    fill(&|number| State::sum(totals[number], counts[number]));
                }
                function => {
                    let best = self.find_extremes(&numbers, argument, function);
                    fill(&|number| best[number].map_or(State::Empty, State::of));
                }
            }
        }
        groups
    }

    fn for_each_group<T: Clone>(&self, first: T) -> Vec<T> {
        vec![first; self.first_rows.len() + 1]
    }

    fn count(&self, numbers: &[u32]) -> Vec<u64> {
        let mut counts = self.for_each_group(0);
        match &mut counts[..] {
            [_, only] => *only = numbers.iter().sum::<u32>().into(),
            counts => (numbers.iter()).for_each(|&number| counts[number as usize] += 1),
        }
        counts
    }

    fn add_up(&self, numbers: &[u32], argument: &Vector) -> Vec<Decimal> {
        let groups = numbers.iter().map(|&number| number as usize);
        let mut totals = self.for_each_group(Decimal::default());
        match &argument.values {
            &Values::Narrow {
                ref units,
                scale,
                bound,
            } => {
                totals.iter_mut().for_each(|total| total.scale = scale);
                if bound < i64::MAX.cast_unsigned() / units.len().max(1) as u64 {
                    let mut sums = self.for_each_group(0);
                    (groups.zip(units)).for_each(|(group, units)| sums[group] += units);
                    (totals.iter_mut().zip(sums))
                        .for_each(|(total, sum): (_, i64)| total.units = sum.into());
                } else {
                    (groups.zip(units))
                        .for_each(|(group, &units)| totals[group].units += i128::from(units));
                }
            }
            Values::Wide(all) => {
                for (group, &number) in groups.zip(all).filter(|&(group, _)| group > 0) {
                    // A total of no rows yet may be too far in scale to be scaled.
                    let total = &mut totals[group];
                    total.scale = total.scale.max(number.scale * u8::from(total.units == 0));
                    *total = (Operator::Add.on_numbers(*total, number))
                        .expect("rows that could overflow have been left");
                }
            }
            _ => unreachable!("only numbers are added"),
        }
        totals
    }

    fn find_extremes<'a>(
        &self,
        numbers: &[u32],
        argument: &Vector<'a>,
        function: Function,
    ) -> Vec<Option<Value<'a>>> {
        let groups = numbers.iter().map(|&number| number as usize);
        if let (Values::Narrow { units, scale, .. }, Function::Extreme { end, .. }) =
            (&argument.values, function)
        {
            // The complement reverses the order.
            let flip = -i64::from(end.is_lt());
            let mut best = self.for_each_group(i64::MIN);
            (groups.zip(units))
                .for_each(|(group, units)| best[group] = best[group].max(units ^ flip));
            let value = |best: i64| {
                let (units, scale) = ((best ^ flip).into(), *scale);
                Some(Value::Number(Decimal { units, scale }))
            };
            return best.into_iter().map(value).collect();
        }
        let mut best = self.for_each_group(None);
        for (row, group) in groups.enumerate() {
            if let Some(value) = argument.get(row)
                && best[group].is_none_or(|earlier| function.prefers(value, earlier))
            {
                best[group] = Some(value);
            }
        }
        best
    }
}

/// Gives each text a word of its own: a short one is its word, and the others are numbered.
struct LongTexts<'a> {
    seen: HashTable<(&'a [u8], u64)>,
    hasher: RandomState,
}

impl<'a> LongTexts<'a> {
    fn new(hasher: RandomState) -> Self {
        Self {
            seen: HashTable::new(),
            hasher,
        }
    }

    #[inline(always)]
    fn word(&mut self, text: &'a [u8]) -> u64 {
        if text.len() >= size_of::<u64>() {
            return self.number(text);
        }
        (text.iter()).fold(1, |word, &byte| word << 8 | u64::from(byte))
    }

    fn number(&mut self, text: &'a [u8]) -> u64 {
        let (hasher, next) = (&self.hasher, !(self.seen.len() as u64));
        let entry = self.seen.entry(
            hasher.hash_one(text),
            |(other, _)| *other == text,
            |(other, _)| hasher.hash_one(other),
        );
        entry.or_insert((text, next)).get().1
    }
}
