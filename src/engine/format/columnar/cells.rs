//! Turns a vector's values into cells: tight loops for the common pairs of types, and the general
//! conversion for every value that they decline.

use std::ops::RangeInclusive;

use super::bind::Members;
use super::exact::{Exact, Misfit, Rules, convert_stored, fits_scale};
use super::item::{DATES, EPOCH_DAYS, EPOCH_MICROS, Item, TIMESTAMPS};
use super::types::{Clock, FileType, Unit};
use super::vector::{Data, View, slice};
use crate::definition::ColumnType;
use crate::value::input::{CellWriter, Decimal};

const FULL_PRECISION: u8 = 6;

/// Pushes a cell for each of `rows`.
pub fn push_column(view: View, members: &Members, rows: &[u32], rules: Rules, writer: CellWriter) {
    let mut column = Column {
        view,
        members,
        rows,
        rules,
        writer,
    };
    let ty = &column.writer.target().column.ty;
    let takes_text = takes_text(view.ty, ty);
    match (&view.vector.data, ty) {
        (Data::Int32(values), _) => column.integers(|row| values[row].into()),
        (Data::Int64(values), _) => column.integers(|row| values[row]),
        (Data::Float4(values), ColumnType::Float4 | ColumnType::Float8) => {
            column.always(|writer, row| writer.push_float(values[row].into()));
        }
        (Data::Float8(values), ColumnType::Float8) => {
            column.always(|writer, row| writer.push_float(values[row]));
        }
        (Data::Views(values), _) if takes_text => {
            column.always(|writer, row| push_utf8(writer, values.value(row)));
        }
        (Data::Slices(bytes, places), _) if takes_text => {
            column.always(|writer, row| push_utf8(writer, slice(bytes, &places[row])));
        }
        _ => column.each(|_, _| false),
    }
}

/// Whether the stored bytes are text for the type's input function.
pub fn takes_text(stored: &FileType, ty: &ColumnType) -> bool {
    matches!(stored, FileType::Text | FileType::UuidText | FileType::Json)
        && *ty != ColumnType::Bytea
}

/// If stored integers become datums by a subtraction: of what, and the results for which that holds.
pub fn plain_integers(
    stored: &FileType,
    ty: &ColumnType,
    rules: Rules,
) -> Option<(i64, RangeInclusive<i64>)> {
    use {ColumnType as T, FileType as F};
    Some(match (stored, ty) {
        (F::Bool, T::Bool) => (0, 0..=1),
        (&F::Int { signed, .. }, T::Int2 | T::Int4 | T::Int8) => {
            let max = match ty {
                T::Int2 => i16::MAX.into(),
                T::Int4 => i32::MAX.into(),
                _ => i64::MAX,
            };
            (0, if signed { -max } else { 0 }..=max)
        }
        (F::Date, T::Date) => (EPOCH_DAYS, DATES),
        (F::Timestamp(_, Clock::Instant), T::Timestamp { .. }) if rules.strict => return None,
        (F::Timestamp(Unit::Micros, _), &T::Timestamp { precision })
        | (F::Timestamp(Unit::Micros, Clock::Instant), &T::TimestampTz { precision })
            if precision == FULL_PRECISION =>
        {
            // The greatest integer is infinity.
            (
                EPOCH_MICROS,
                *TIMESTAMPS.start()..=i64::MAX - EPOCH_MICROS - 1,
            )
        }
        _ => return None,
    })
}

struct Column<'a> {
    view: View<'a>,
    members: &'a Members,
    rows: &'a [u32],
    rules: Rules,
    writer: CellWriter<'a>,
}

impl Column<'_> {
    fn integers(&mut self, raw: impl Fn(usize) -> i64) {
        let ty = &self.writer.target().column.ty;
        if let (&FileType::Decimal { scale, .. }, ColumnType::Numeric(size)) = (self.view.ty, ty)
            && size.is_none_or(|size| size.scale >= scale.into())
        {
            return self.always(|writer, row| {
                let units = raw(row).into();
                writer.push_decimal(Decimal { units, scale });
            });
        }
        let Some((shift, range)) = plain_integers(self.view.ty, ty, self.rules) else {
            return self.each(|_, _| false);
        };
        let (min, max) = range.into_inner();
        self.each(|writer, row| {
            let value = raw(row).saturating_sub(shift);
            let fits = min <= value && value <= max;
            if fits {
                writer.push_int(value);
            }
            fits
        });
    }

    #[inline(always)]
    fn always(&mut self, push: impl Fn(&mut CellWriter, usize)) {
        self.each(|writer, row| {
            push(writer, row);
            true
        });
    }

    /// `push` says whether it took the row's value.
    #[inline(always)]
    fn each(&mut self, push: impl Fn(&mut CellWriter, usize) -> bool) {
        for &row in self.rows {
            let row = row as usize;
            if self.view.is_null(row) {
                self.writer.push_null();
            } else if !push(&mut self.writer, row) {
                self.push_any(row);
            }
        }
    }

    #[inline(never)]
    fn push_any(&mut self, row: usize) {
        let writer = &mut self.writer;
        let (item, column) = (self.view.item(row), &writer.target().column);
        let converted = match item {
            // A duration is stored without its unit, and the input function would assume seconds.
            Item::Int(_)
            | Item::List(
                View {
                    ty: FileType::Int { .. },
                    ..
                },
                _,
            ) if column.type_name.starts_with("interval") => Err(Misfit::Kind),
            // Its input function would round to cents.
            _ if self.rules.strict && column.type_name == "money" && !fits_scale(&item, 2) => {
                Err(Misfit::Inexact)
            }
            _ => {
                let members = self.members.of_row(self.view.vector, row);
                convert_stored(self.view.ty, &item, &column.ty, members, self.rules)
            }
        };
        match converted {
            Ok(Exact::Null) => writer.push_null(),
            Ok(Exact::Int(value)) => writer.push_int(value),
            Ok(Exact::Float(value)) => writer.push_float(value),
            Ok(Exact::Decimal(value)) => writer.push_decimal(value),
            Ok(Exact::Uuid(value)) => writer.push_uuid(value),
            Ok(Exact::Bytes(value)) => writer.push_bytes(value),
            Ok(Exact::Text(text)) => push_utf8(writer, &text),
            Err(misfit) => writer.push_bad(misfit.explain(&item, &column.type_name)),
        }
    }
}

/// ASCII without NUL is valid in every database, and most strings are short ASCII.
#[inline(always)]
fn push_utf8(writer: &mut CellWriter, text: &[u8]) {
    let marks = (text.iter()).fold(0, |marks, &byte| marks | byte | byte.wrapping_sub(1));
    if marks < 0x80 {
        writer.push_text(text);
    } else {
        writer.push_utf8(text);
    }
}
