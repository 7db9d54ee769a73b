//! Rules out rows by a scan's conditions: whole groups by their statistics, and single rows before
//! their other columns are converted.
//!
//! Both compare values only after the exact conversion, which keeps their order. Whatever does not
//! convert decides nothing.

use std::cmp::Ordering;

use super::exact::{Exact, Rules, convert, rescale};
use super::item::{DATES, EPOCH_DAYS, EPOCH_MICROS, Item, TIMESTAMPS};
use super::types::{Clock, FileType, Unit};
use super::vector::{Data, View};
use crate::definition::{ColumnType, Encoding};
use crate::value::input::{Comparison, Scalar, Target, Test};

/// What is known of a column in one row group or stripe.
pub struct Summary<'a> {
    pub may_have_nulls: bool,
    pub may_have_values: bool,
    /// No value but NaN lies outside them, though they need not be values themselves.
    pub bounds: Option<[Item<'a>; 2]>,
}

impl Summary<'_> {
    pub const UNKNOWN: Self = Self {
        may_have_nulls: true,
        may_have_values: true,
        bounds: None,
    };

    /// Whether a row could pass each of the target's tests.
    pub fn may_pass(&self, ty: &FileType, target: &Target) -> bool {
        let rules = Rules {
            zone_offset: target.zone.fixed_offset(),
            fill_missing_fields: false,
            strict: target.is_strict,
        };
        let bounds = self.bounds.as_ref().filter(|bounds| {
            // Bytes may hold a UUID or its text, which sort differently.
            let is_mixed = *ty == FileType::Binary && target.column.ty == ColumnType::Uuid;
            !is_mixed && !bounds.iter().any(is_nan)
        });
        let [min, max] = [0, 1].map(|side| comparable(&bounds?[side], target, rules));
        let min = min.map(|min| lower_for_trimming(min, &target.column.ty));
        let may_compare = |comparison: Comparison, constant: &Scalar| {
            let order = |bound: &Option<Exact>| order(bound.as_ref()?, constant);
            let lowest = order(&min).unwrap_or(Ordering::Less);
            let highest = order(&max).unwrap_or(Ordering::Greater);
            let nan = constant.order_float(f64::NAN).unwrap_or(Ordering::Greater);
            lowest > highest
                || ty.is_float() && comparison.accepts(nan)
                || [Ordering::Less, Ordering::Equal, Ordering::Greater]
                    .into_iter()
                    .any(|found| (lowest..=highest).contains(&found) && comparison.accepts(found))
        };
        target.tests.iter().all(|test| match test {
            Test::IsNull => {
                self.may_have_nulls
                    || target.empty_as_null
                        && matches!(
                            ty,
                            FileType::Text | FileType::UuidText | FileType::Json | FileType::Binary
                        )
            }
            _ if !self.may_have_values => false,
            Test::IsNotNull => true,
            Test::Compare(comparison, constant) => may_compare(*comparison, constant),
            Test::AnyOf(constants) => {
                (constants.iter()).any(|constant| may_compare(Comparison::Equal, constant))
            }
        })
    }
}

fn is_nan(item: &Item) -> bool {
    match item {
        Item::Float4(value) => value.is_nan(),
        Item::Float8(value) => value.is_nan(),
        _ => false,
    }
}

/// The item as the column's constants compare with it, but for blanks at the end of a string.
fn comparable<'a>(item: &Item<'a>, target: &Target, rules: Rules) -> Option<Exact<'a>> {
    use ColumnType as T;
    match (item, &target.column.ty) {
        (Item::Text(text) | Item::Binary(text), T::Text | T::Varchar { .. } | T::Char { .. }) => {
            (target.charsets.database() == Encoding::UTF8).then_some(Exact::Bytes(text))
        }
        (Item::List(..) | Item::Map(..) | Item::Struct(..), _) => None,
        (item, ty) => convert(item, ty, rules).ok(),
    }
}

fn trims_blanks(ty: &ColumnType) -> bool {
    matches!(
        ty,
        ColumnType::Char { .. } | ColumnType::Varchar { length: Some(_) }
    )
}

/// A string that loses its last blanks may sort below the least one, but not below its first word.
fn lower_for_trimming<'a>(min: Exact<'a>, ty: &ColumnType) -> Exact<'a> {
    match min {
        Exact::Bytes(text) if trims_blanks(ty) => {
            Exact::Bytes(text.split(|&byte| byte <= b' ').next().unwrap_or_default())
        }
        other => other,
    }
}

#[inline]
fn order(value: &Exact, constant: &Scalar) -> Option<Ordering> {
    match *value {
        Exact::Int(value) => constant.order_int(value),
        Exact::Float(value) => constant.order_float(value),
        Exact::Decimal(value) => constant.order_decimal(value),
        Exact::Uuid(value) => constant.order_bytes(value),
        Exact::Bytes(value) => constant.order_bytes(value),
        Exact::Null | Exact::Text(_) => None,
    }
}

/// The rows among the first `count` that may pass every test of every column.
pub fn sift<'a>(
    columns: impl Iterator<Item = (View<'a>, &'a Target)>,
    count: usize,
    rules: Rules,
) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..count as u32).collect();
    let mut slow = Vec::new();
    for (view, target) in columns {
        let (mut min, mut max) = (i64::MIN, i64::MAX);
        for test in &target.tests {
            match stored_range(view, &target.column.ty, test) {
                Some((low, high)) => (min, max) = (min.max(low), max.min(high)),
                None => slow.push((view, target, test)),
            }
        }
        // A NULL fails a comparison too, so it does not matter what is stored for it.
        let within = |value: i64| (min <= value) & (value <= max);
        match &view.vector.data {
            _ if (min, max) == (i64::MIN, i64::MAX) => {}
            Data::Int32(values) => retain(&mut rows, |row| within(values[row].into())),
            Data::Int64(values) => retain(&mut rows, |row| within(values[row])),
            _ => {}
        }
    }
    for (view, target, test) in slow {
        retain(&mut rows, |row| match view.item(row) {
            Item::Null => *test == Test::IsNull,
            Item::Text([]) | Item::Binary([]) if target.empty_as_null => true,
            Item::Text([.., b' ']) | Item::Binary([.., b' '])
                if trims_blanks(&target.column.ty) =>
            {
                test.may_hold(|_| None)
            }
            item => {
                let value = comparable(&item, target, rules);
                test.may_hold(|constant| order(value.as_ref()?, constant))
            }
        });
    }
    rows
}

/// Without a branch, as a condition's outcome is hard to predict.
#[inline(always)]
fn retain(rows: &mut Vec<u32>, keep: impl Fn(usize) -> bool) {
    let (slots, mut kept) = (&mut rows[..], 0);
    for at in 0..slots.len() {
        let row = slots[at];
        slots[kept] = row;
        kept += usize::from(keep(row as usize));
    }
    rows.truncate(kept);
}

/// The stored integers that pass a test, where they are one range.
fn stored_range(view: View, ty: &ColumnType, test: &Test) -> Option<(i64, i64)> {
    use {ColumnType as T, FileType as F};
    let (Data::Int32(_) | Data::Int64(_), Test::Compare(comparison, constant)) =
        (&view.vector.data, test)
    else {
        return None;
    };
    let stored = match (view.ty, ty, constant) {
        (F::Int { signed: true, .. }, T::Int2 | T::Int4 | T::Int8, &Scalar::Int(value)) => value,
        (F::Date, T::Date, Scalar::Int(days)) if DATES.contains(days) => days + EPOCH_DAYS,
        (
            _,
            T::Timestamp {
                precision: T::TO_MINUTE,
            },
            _,
        ) => return None,
        (F::Timestamp(Unit::Micros, _), T::Timestamp { .. }, Scalar::Int(micros))
        | (
            F::Timestamp(Unit::Micros, Clock::Instant),
            T::TimestampTz { .. },
            Scalar::Int(micros),
        ) if TIMESTAMPS.contains(micros) => micros.checked_add(EPOCH_MICROS + 1)? - 1,
        (&F::Decimal { scale, .. }, T::Numeric(_), &Scalar::Decimal(value)) => {
            rescale(value, scale)?.units.try_into().ok()?
        }
        _ => return None,
    };
    Some(match comparison {
        Comparison::Less => (i64::MIN, stored.checked_sub(1)?),
        Comparison::LessOrEqual => (i64::MIN, stored),
        Comparison::Equal => (stored, stored),
        Comparison::GreaterOrEqual => (stored, i64::MAX),
        Comparison::Greater => (stored.checked_add(1)?, i64::MAX),
        Comparison::NotEqual => return None,
    })
}
