//! Decodes the streams of one ORC column into vectors.

use std::ops::Range;

use arrow_buffer::NullBuffer;
use bytes::Bytes;

use super::calendar::{Calendar, WriterClock};
use super::runs::Runs;
use super::stream::Stream;
use crate::Result;
use crate::format::columnar::damaged;
use crate::format::columnar::limits::{Budget, batch_bytes};
use crate::format::columnar::vector::{Data, VALUE_BYTES, Vector};
use crate::value::input::Decimal;

/// A vector's places. Streams hold values only for those that are filled.
#[derive(Clone)]
pub struct Slots {
    count: usize,
    filled: Option<NullBuffer>,
}

impl Slots {
    pub fn all(count: usize) -> Self {
        Self {
            count,
            filled: None,
        }
    }

    fn stored(&self) -> usize {
        self.count - self.filled.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// The filled slots that a `PRESENT` stream leaves filled.
    pub fn narrow(&self, present: Option<&mut Runs>) -> Result<Self> {
        let Some(present) = present else {
            return Ok(self.clone());
        };
        let bits = self.spread(present.read(self.stored())?);
        Ok(self.where_true(bits.iter().map(|&bit| bit != 0)))
    }

    fn where_true(&self, filled: impl Iterator<Item = bool>) -> Self {
        Self {
            count: self.count,
            filled: Some(filled.collect()).filter(|filled: &NullBuffer| filled.null_count() > 0),
        }
    }

    /// Gives the stored values their places.
    fn spread<T: Clone + Default>(&self, stored: Vec<T>) -> Vec<T> {
        let Some(filled) = &self.filled else {
            return stored;
        };
        let mut spread = vec![T::default(); self.count];
        (filled.valid_indices().zip(stored)).for_each(|(at, value)| spread[at] = value);
        spread
    }
}

pub struct Column {
    pub present: Option<Runs>,
    pub values: Values,
}

pub enum Values {
    Integers(Runs),
    Dates(Runs, Calendar),
    Float4(Stream),
    Float8(Stream),
    Decimals {
        units: Stream,
        scales: Runs,
        scale: u8,
    },
    Timestamps {
        seconds: Runs,
        nanos: Runs,
        clock: WriterClock,
    },
    Strings(Strings),
    Dictionary {
        keys: Runs,
        source: Box<Strings>,
        size: usize,
        entries: Option<(Bytes, Vec<Range<u32>>)>,
    },
    List {
        lengths: Runs,
        items: Box<Column>,
    },
    Struct(Vec<Column>),
    Union {
        tags: Runs,
        variants: Vec<Column>,
    },
}

impl Column {
    /// Up to `count` rows, or fewer where the lengths ahead show that values turn much longer.
    pub fn fitting_rows(&mut self, count: usize) -> Result<usize> {
        let (lengths, limit) = match &mut self.values {
            Values::Strings(strings) => (&mut strings.lengths, batch_bytes()),
            Values::List { lengths, .. } => (lengths, batch_bytes() / VALUE_BYTES as u64),
            Values::Struct(members) => {
                return members
                    .iter_mut()
                    .try_fold(count, |count, member| member.fitting_rows(count));
            }
            _ => return Ok(count),
        };
        let mut sum = 0_u64;
        let is_beyond = |&length: &i64| {
            sum = sum.saturating_add(length as u64);
            sum > limit
        };
        let fitting = lengths.peek(count)?.iter().position(is_beyond);
        Ok(fitting.map_or(count, |fitting| fitting.max(1)))
    }

    pub fn read(&mut self, parent: &Slots, budget: &Budget) -> Result<Vector> {
        budget.spend("a list", (parent.count * VALUE_BYTES) as u64)?;
        let slots = parent.narrow(self.present.as_mut())?;
        let stored = slots.stored();
        let data = match &mut self.values {
            Values::Integers(runs) => Data::Int64(slots.spread(runs.read(stored)?).into()),
            Values::Dates(runs, calendar) => {
                let days = runs.read(stored)?.into_iter().map(|day| calendar.day(day));
                Data::Int64(slots.spread(days.collect()).into())
            }
            Values::Float4(stream) => Data::Float4(
                slots
                    .spread(floats(stream, stored, f32::from_le_bytes)?)
                    .into(),
            ),
            Values::Float8(stream) => Data::Float8(
                slots
                    .spread(floats(stream, stored, f64::from_le_bytes)?)
                    .into(),
            ),
            Values::Decimals {
                units,
                scales,
                scale,
            } => {
                budget.spend("a list", (slots.count * size_of::<Decimal>()) as u64)?;
                decimals(units, scales.read(stored)?, *scale, &slots)?
            }
            Values::Timestamps {
                seconds,
                nanos,
                clock,
            } => {
                let parts = seconds.read(stored)?.into_iter().zip(nanos.read(stored)?);
                let moments = parts.map(|(seconds, nanos)| clock.moment(seconds, nanos));
                Data::Moments(slots.spread(moments.collect()))
            }
            Values::Strings(strings) => {
                let (bytes, places) = strings.read(stored, budget)?;
                Data::Slices(bytes, slots.spread(places))
            }
            Values::Dictionary {
                keys,
                source,
                size,
                entries,
            } => {
                let (bytes, entries) = match entries {
                    Some(entries) => entries,
                    unread => {
                        budget.spend("a dictionary", (*size * VALUE_BYTES) as u64)?;
                        unread.insert(source.read(*size, budget)?)
                    }
                };
                let keys = keys.read(stored)?.into_iter();
                let places: Option<_> =
                    keys.map(|key| entries.get(key as usize).cloned()).collect();
                let places = places.ok_or_else(|| damaged("a string is not in its dictionary"))?;
                Data::Slices(bytes.clone(), slots.spread(places))
            }
            Values::List { lengths, items } => {
                let lengths = slots.spread(lengths.read(stored)?);
                let count = total(&lengths);
                budget.spend("a list", count.saturating_mul(VALUE_BYTES as u64))?;
                let ends = places(&lengths).map(|place| place.end as i32);
                let all = Slots::all(count as usize);
                Data::List(
                    [0].into_iter().chain(ends).collect(),
                    Box::new(items.read(&all, budget)?),
                )
            }
            Values::Struct(members) => {
                let members = members.iter_mut().map(|member| member.read(&slots, budget));
                Data::Struct(members.collect::<Result<_>>()?)
            }
            Values::Union { tags, variants } => {
                union(tags.read(stored)?, variants, &slots, budget)?
            }
        };
        let nulls = slots.filled;
        Ok(Vector { nulls, data })
    }
}

pub struct Strings {
    pub lengths: Runs,
    pub bytes: Stream,
}

impl Strings {
    fn read(&mut self, count: usize, budget: &Budget) -> Result<(Bytes, Vec<Range<u32>>)> {
        let (lengths, mut bytes) = (self.lengths.read(count)?, Vec::new());
        let size = total(&lengths);
        budget.spend("a run of strings", size)?;
        self.bytes.append(size as usize, &mut bytes)?;
        Ok((bytes.into(), places(&lengths).collect()))
    }
}

fn total(lengths: &[i64]) -> u64 {
    (lengths.iter()).fold(0, |sum, &length| sum.saturating_add(length as u64))
}

/// Where things of these lengths lie, one after another. The budget keeps their total in 32 bits.
fn places(lengths: &[i64]) -> impl Iterator<Item = Range<u32>> {
    lengths.iter().scan(0, |end, &length| {
        *end += length as u32;
        Some(*end - length as u32..*end)
    })
}

fn floats<T, const N: usize>(
    stream: &mut Stream,
    count: usize,
    of_bytes: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    let mut bytes = Vec::new();
    stream.append(count * N, &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(of_bytes).collect())
}

/// Each value has its own scale, which is less than the type's where a writer dropped zeros.
fn decimals(stream: &mut Stream, scales: Vec<i64>, scale: u8, slots: &Slots) -> Result<Data> {
    let invalid = || damaged("a decimal's scale is not valid");
    let mut values = Vec::with_capacity(scales.len());
    for own_scale in scales {
        let zigzag = stream.varint()?;
        let mut units = (zigzag >> 1) as i128 ^ -((zigzag & 1) as i128);
        if own_scale < 0 {
            let factor = u32::try_from(own_scale.unsigned_abs())
                .ok()
                .and_then(|power| 10_i128.checked_pow(power));
            units = factor
                .and_then(|factor| units.checked_mul(factor))
                .ok_or_else(invalid)?;
        }
        let own_scale = u8::try_from(own_scale.max(0)).map_err(|_| invalid())?;
        let value = Decimal {
            units,
            scale: own_scale,
        };
        values.push(value.rescale(scale.max(own_scale)).unwrap_or(value));
    }
    let short = |value: &Decimal| {
        i64::try_from(value.units)
            .ok()
            .filter(|_| value.scale == scale)
    };
    Ok(match values.iter().map(short).collect() {
        Some(units) => Data::Int64(slots.spread(units).into()),
        None => Data::Decimals(slots.spread(values)),
    })
}

fn union(tags: Vec<i64>, variants: &mut [Column], slots: &Slots, budget: &Budget) -> Result<Data> {
    if tags
        .iter()
        .any(|&tag| usize::from(tag as u8) >= variants.len())
    {
        return Err(damaged("a union has no such variant"));
    }
    let tags = slots.spread(tags.into_iter().map(|tag| Some(tag as u8)).collect());
    let vectors = variants.iter_mut().enumerate().map(|(index, variant)| {
        let holds_it = tags.iter().map(|tag| tag.map(usize::from) == Some(index));
        variant.read(&slots.where_true(holds_it), budget)
    });
    let vectors = vectors.collect::<Result<_>>()?;
    Ok(Data::Union(
        tags.into_iter().map(Option::unwrap_or_default).collect(),
        vectors,
    ))
}
