//! Reads a stripe's statistics, as far as they can be trusted.

use super::WRITER;
use super::calendar::Calendar;
use super::messages::ColumnStatistics;
use crate::format::columnar::item::Item;
use crate::format::columnar::sift::Summary;
use crate::format::columnar::types::{Clock, FileType};
use crate::value::input::Decimal;

/// The first writer versions whose statistics are right: at all, and for decimals.
const SOUND_VERSION: u32 = 1;
const SOUND_DECIMALS_VERSION: u32 = 7;

/// Writers disagree on the zone of a wall clock's bounds.
const ZONE_SLACK_SECONDS: i64 = 2 * 86_400;

const BEFORE_1600_MILLIS: i64 = -11_676_096_000_000;

/// Who wrote a file.
#[derive(Clone, Copy)]
pub struct Trust {
    pub calendar: Calendar,
    pub writer: u32,
    pub version: u32,
}

impl Trust {
    pub fn has_statistics(self) -> bool {
        self.version >= SOUND_VERSION
    }

    pub fn summary<'a>(
        self,
        statistics: &'a ColumnStatistics,
        ty: &FileType,
        rows: u64,
    ) -> Summary<'a> {
        Summary {
            may_have_nulls: statistics.has_null != Some(false)
                || statistics.number_of_values != Some(rows),
            may_have_values: statistics.number_of_values != Some(0)
                || statistics.has_null != Some(true),
            bounds: self.bounds(statistics, ty),
        }
    }

    fn bounds<'a>(self, statistics: &'a ColumnStatistics, ty: &FileType) -> Option<[Item<'a>; 2]> {
        Some(match *ty {
            FileType::Int { bits, .. } => {
                let ints = statistics.ints.as_ref()?;
                // Where C's `char` has no sign, the C++ library took -1 for 255.
                if bits == 8 && ints.max? > i8::MAX.into() {
                    return None;
                }
                [ints.min?, ints.max?].map(|bound| Item::of_int(ty, bound))
            }
            FileType::Date => {
                let dates = statistics.dates.as_ref()?;
                [dates.min?, dates.max?]
                    .map(|bound| Item::of_int(ty, self.calendar.day(bound.into())))
            }
            FileType::Float4 | FileType::Float8 => {
                let floats = statistics.floats.as_ref()?;
                // A NaN that opens a row group keeps that whole group out of the stripe's bounds,
                // and shows only in the sum. This writer gives no sum, and no bounds beside a NaN.
                if floats.sum.map_or(self.writer != WRITER, f64::is_nan) {
                    return None;
                }
                [floats.min?, floats.max?].map(|bound| match ty {
                    FileType::Float4 => Item::Float4(bound as f32),
                    _ => Item::Float8(bound),
                })
            }
            FileType::Text => {
                let texts = statistics.texts.as_ref()?;
                let min = texts.min.as_ref().or(texts.lower_bound.as_ref())?;
                let max = texts.max.as_ref().or(texts.upper_bound.as_ref())?;
                // Java puts this in place of bytes that are not UTF-8, which sort otherwise.
                if [min, max]
                    .iter()
                    .any(|bound| bound.contains(char::REPLACEMENT_CHARACTER))
                {
                    return None;
                }
                [min, max].map(|bound| Item::Text(bound.as_bytes()))
            }
            FileType::Decimal { .. }
                if !self.calendar.is_java || self.version >= SOUND_DECIMALS_VERSION =>
            {
                let decimals = statistics.decimals.as_ref()?;
                let parse = |bound: &Option<String>| Decimal::parse(bound.as_ref()?.as_bytes());
                [parse(&decimals.min)?, parse(&decimals.max)?].map(Item::Decimal)
            }
            FileType::Timestamp(_, clock) => {
                let millis = statistics.timestamps.as_ref()?;
                let slack = match clock {
                    _ if self.calendar.is_julian && millis.min? < BEFORE_1600_MILLIS => {
                        return None;
                    }
                    Clock::Wall => ZONE_SLACK_SECONDS,
                    _ => 2,
                };
                [millis.min? / 1000 - slack, millis.max? / 1000 + slack]
                    .map(|seconds| Item::of_moment(seconds, 0, clock))
            }
            _ => return None,
        })
    }
}
