//! Reads a column chunk's statistics, as far as they can be trusted.

use parquet::basic::Type as Physical;

use super::schema::{Shape, ShapeKind};
use super::thrift::Struct;
use crate::format::columnar::item::Item;
use crate::format::columnar::legacy::Calendar;
use crate::format::columnar::sift::Summary;
use crate::format::columnar::types::FileType;

/// The fields of `Statistics`.
const OLD_MAX: usize = 1;
const OLD_MIN: usize = 2;
const NULL_COUNT: usize = 3;
const MAX: usize = 5;
const MIN: usize = 6;
const IS_MAX_EXACT: usize = 7;
const IS_MIN_EXACT: usize = 8;
const NAN_COUNT: usize = 9;

/// What a file says of how its statistics were made.
#[derive(Clone, Copy)]
pub struct Trust {
    /// An annotation that is not understood may give the values any order.
    pub knows_type: bool,
    /// The footer names the type's own order for this column.
    pub has_order: bool,
    /// Before it joined Arrow, parquet-cpp compared the bytes of decimals wrongly.
    pub orders_decimals: bool,
    /// The writer is known to keep a NaN from spoiling the bounds.
    pub minds_nan: bool,
    pub calendar: Calendar,
}

pub fn null_count(statistics: &Struct<'_>) -> Option<u64> {
    statistics.size(NULL_COUNT)
}

pub fn summary<'a>(
    statistics: &Struct<'a>,
    (ty, shape): (&FileType, &Shape),
    rows: u64,
    trust: Trust,
) -> Summary<'a> {
    let nulls = null_count(statistics);
    Summary {
        may_have_nulls: nulls != Some(0),
        may_have_values: !shape.optional || nulls != Some(rows),
        bounds: match shape.kind {
            ShapeKind::Leaf(physical, width) if trust.knows_type => {
                bounds(statistics, ty, physical, width, trust)
            }
            _ => None,
        },
    }
}

fn bounds<'a>(
    statistics: &Struct<'a>,
    ty: &FileType,
    physical: Physical,
    width: u32,
    trust: Trust,
) -> Option<[Item<'a>; 2]> {
    // By the format's rules, a writer that counts NaNs leaves them out of the bounds.
    if ty.is_float() && !trust.minds_nan && statistics.size(NAN_COUNT).is_none() {
        return None;
    }
    let is_bytes = matches!(
        physical,
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY
    );
    // Without a stated order, and in the deprecated fields, writers compared signed numbers.
    let is_signed = !is_bytes && !matches!(ty, FileType::Int { signed: false, .. });
    let is_cut = [IS_MIN_EXACT, IS_MAX_EXACT]
        .map(|field| statistics.int(field))
        .contains(&Some(0));
    let is_ordered = match ty {
        FileType::Timestamp(..) | FileType::Interval if is_bytes => false,
        FileType::Decimal { .. } if is_bytes => trust.has_order && trust.orders_decimals && !is_cut,
        _ => trust.has_order || is_signed,
    };
    let pair = |min, max| statistics.binary(min).zip(statistics.binary(max));
    let (min, max) =
        (pair(MIN, MAX).filter(|_| is_ordered)).or(pair(OLD_MIN, OLD_MAX).filter(|_| is_signed))?;
    let int = |bytes: &[u8]| match physical {
        Physical::INT32 => Some(i32::from_le_bytes(bytes.try_into().ok()?).into()),
        _ => Some(i64::from_le_bytes(bytes.try_into().ok()?)),
    };
    if matches!(physical, Physical::INT32 | Physical::INT64) {
        let bounds = trust.calendar.bounds(ty, [int(min)?, int(max)?]);
        return Some(bounds.map(|bound| Item::of_int(ty, bound)));
    }
    let item = |bytes: &'a [u8]| {
        Some(match physical {
            Physical::BOOLEAN => Item::Bool(*bytes.first()? != 0),
            Physical::FLOAT => Item::Float4(f32::from_le_bytes(bytes.try_into().ok()?)),
            Physical::DOUBLE => Item::Float8(f64::from_le_bytes(bytes.try_into().ok()?)),
            _ if width > 0 && bytes.len() != width as usize => return None,
            _ => Item::of_bytes(ty, bytes),
        })
    };
    Some([item(min)?, item(max)?])
}
