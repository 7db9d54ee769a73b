//! Turns a vector straight into an aggregation's, with no cells, if every value is plain.

use super::cells::{plain_integers, takes_text};
use super::exact::{Exact, Rules, convert};
use super::types::FileType;
use super::vector::{Data, View, slice};
use crate::definition::{ColumnType, Encoding, NumericSize};
use crate::value::aggregate::{Value, Values, Vector};
use crate::value::input::Target;

/// What the cells of these rows would hold. `None` if any needs a closer look.
pub fn vector<'a>(
    view: View<'a>,
    rows: &[u32],
    target: &Target,
    rules: Rules,
) -> Option<Vector<'a>> {
    let rows = rows.iter().map(|&row| row as usize);
    let nulls: Option<Vec<bool>> = (view.vector.nulls.as_ref())
        .map(|nulls| rows.clone().map(|row| nulls.is_null(row)).collect());
    if target.column.not_null && nulls.as_ref().is_some_and(|nulls| nulls.contains(&true)) {
        return None;
    }
    let ty = &target.column.ty;
    let text = |row, text: &'a [u8]| if view.is_null(row) { &[] } else { text };
    let quick = match &view.vector.data {
        Data::Int32(values) => {
            let raw = rows.clone().map(|row| values[row].into());
            numbers(raw.collect(), &nulls, view.ty, ty, rules)
        }
        Data::Int64(values) => numbers(
            rows.clone().map(|row| values[row]).collect(),
            &nulls,
            view.ty,
            ty,
            rules,
        ),
        Data::Float8(values) if *ty == ColumnType::Float8 => Some(Values::Floats(
            rows.clone().map(|row| values[row]).collect(),
        )),
        Data::Views(values) if takes_text(view.ty, ty) => {
            let all = rows.clone().map(|row| text(row, values.value(row)));
            Some(texts(all.collect(), &nulls, target)?)
        }
        Data::Slices(bytes, places) if takes_text(view.ty, ty) => {
            let all = rows
                .clone()
                .map(|row| text(row, slice(bytes, &places[row])));
            Some(texts(all.collect(), &nulls, target)?)
        }
        _ => None,
    };
    match quick {
        Some(values) => Some(Vector { values, nulls }),
        None => one_by_one(view, rows, ty, rules),
    }
}

fn numbers<'a>(
    mut raw: Vec<i64>,
    nulls: &Option<Vec<bool>>,
    stored: &FileType,
    ty: &ColumnType,
    rules: Rules,
) -> Option<Values<'a>> {
    for (value, &is_null) in raw.iter_mut().zip(nulls.iter().flatten()) {
        *value *= i64::from(!is_null);
    }
    let (min, max) = (raw.iter()).fold((0, 0), |(min, max), &value| {
        (value.min(min), value.max(max))
    });
    let (shift, factor, scale, range) = match (stored, ty) {
        (&FileType::Decimal { scale, .. }, ColumnType::Numeric(None)) => {
            (0, 1, scale, i64::MIN..=i64::MAX)
        }
        (
            &FileType::Decimal { scale: from, .. },
            &ColumnType::Numeric(Some(NumericSize { precision, scale })),
        ) => {
            let scale = u8::try_from(scale).ok()?;
            let factor = 10_i64.checked_pow(scale.checked_sub(from)?.into())?;
            let most = 10_i64.saturating_pow(precision.into()) - 1;
            (0, factor, scale, -most..=most)
        }
        _ => plain_integers(stored, ty, rules).map(|(shift, range)| (shift, 1, 0, range))?,
    };
    let convert = |raw: i64| {
        let value = raw.checked_sub(shift)?.checked_mul(factor)?;
        range.contains(&value).then_some(value.unsigned_abs())
    };
    let bound = convert(min)?.max(convert(max)?);
    match (shift, factor) {
        (0, 1) => {}
        (_, 1) => raw.iter_mut().for_each(|value| *value -= shift),
        _ => raw.iter_mut().for_each(|value| *value *= factor),
    }
    Some(Values::Narrow {
        units: raw,
        scale,
        bound,
    })
}

fn texts<'a>(all: Vec<&'a [u8]>, nulls: &Option<Vec<bool>>, target: &Target) -> Option<Values<'a>> {
    // In bytes, which are no fewer than the characters.
    let lengths = match target.column.ty {
        ColumnType::Char {
            length: Some(length),
        } => length as usize..=length as usize,
        ColumnType::Varchar {
            length: Some(length),
        } => 0..=length as usize,
        ColumnType::Text | ColumnType::Varchar { .. } | ColumnType::Char { .. } => 0..=usize::MAX,
        _ => return None,
    };
    let may_be_utf8 = *lengths.start() == 0 && target.charsets.database() == Encoding::UTF8;
    let is_plain = |(row, text): (usize, &&[u8])| {
        let marks = (text.iter()).fold(0, |marks, &byte| marks | byte | byte.wrapping_sub(1));
        let is_valid = marks < 0x80
            || may_be_utf8 && simdutf8::basic::from_utf8(text).is_ok() && !text.contains(&0);
        let is_value = !(target.empty_as_null && text.is_empty());
        is_valid && is_value && lengths.contains(&text.len())
            || nulls.as_ref().is_some_and(|nulls| nulls[row])
    };
    all.iter()
        .enumerate()
        .all(is_plain)
        .then_some(Values::Bytes(all))
}

fn one_by_one<'a>(
    view: View<'a>,
    rows: impl ExactSizeIterator<Item = usize>,
    ty: &ColumnType,
    rules: Rules,
) -> Option<Vector<'a>> {
    let is_scalar = matches!(
        ty,
        ColumnType::Bool | ColumnType::Time { .. } | ColumnType::Uuid
    );
    if view.ty.is_nested() || !(ty.is_number() || ty.has_day() || is_scalar) {
        return None;
    }
    let mut is_plain = true;
    let value = |row| {
        Some(match (convert(&view.item(row), ty, rules).ok()?, ty) {
            (Exact::Null, _) => None,
            (Exact::Int(value), _) => Some(Value::whole(value)),
            (Exact::Float(value), _) => Some(Value::Float(value)),
            (Exact::Decimal(value), &ColumnType::Numeric(size)) => {
                Some(Value::Number(value.fit(size)?))
            }
            (Exact::Uuid(value), _) => Some(Value::Bytes(value)),
            _ => return None,
        })
    };
    let vector = Vector::of_values(rows.map(|row| {
        let value = is_plain.then(|| value(row)).flatten();
        is_plain = value.is_some();
        value.flatten()
    }));
    is_plain.then_some(vector)
}
