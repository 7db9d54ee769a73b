//! Encodes one column of a stripe as ORC's streams, and sums up its values.

use arrow_buffer::NullBuffer;

use super::messages::{
    ByteCount, ColumnStatistics, DayBounds, DecimalBounds, FloatBounds, IntBounds, MillisBounds,
    StreamKind, TextBounds, TrueCount,
};
use super::runs::MIN_REPEAT;
use super::{EPOCH_SECONDS, NANOS_PER_MILLI};
use crate::Result;
use crate::format::columnar::gathered::Gathered;
use crate::format::columnar::types::FileType;
use crate::value::input::Decimal;
use crate::value::input::calendar::MICROS_PER_SECOND;

const MAX_REPEAT: usize = 127 + MIN_REPEAT;
const MAX_LITERALS: usize = 128;
/// Longer strings are left out of the statistics.
const MAX_BOUND_BYTES: usize = 1024;

/// What the statistics say of a column, in a form that adds up over stripes.
#[derive(Clone, Default)]
pub struct Totals {
    values: u64,
    has_null: bool,
    /// Of true values, or of bytes.
    sum: u64,
    /// Some value is not within the bounds below.
    is_unbounded: bool,
    ints: Option<(i128, i128)>,
    floats: Option<(f64, f64)>,
    texts: Option<(String, String)>,
}

fn widen<T: PartialOrd>(bounds: &mut Option<(T, T)>, (low, high): (T, T)) {
    *bounds = Some(match bounds.take() {
        Some((min, max)) => (
            if low < min { low } else { min },
            if high > max { high } else { max },
        ),
        None => (low, high),
    });
}

fn bounds<T: PartialOrd + Copy>(values: impl Iterator<Item = T>) -> Option<(T, T)> {
    let mut bounds = None;
    values.for_each(|value| widen(&mut bounds, (value, value)));
    bounds
}

impl Totals {
    pub fn of_rows(values: u64) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.sum += other.sum;
        self.is_unbounded |= other.is_unbounded;
        other
            .ints
            .into_iter()
            .for_each(|ints| widen(&mut self.ints, ints));
        other
            .floats
            .into_iter()
            .for_each(|floats| widen(&mut self.floats, floats));
        other
            .texts
            .into_iter()
            .for_each(|texts| widen(&mut self.texts, texts));
    }

    pub fn statistics(&self, ty: &FileType) -> ColumnStatistics {
        let mut all = ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            ..ColumnStatistics::default()
        };
        fn ints<T>(totals: &Totals, convert: impl Fn(i128) -> T) -> (Option<T>, Option<T>) {
            totals
                .ints
                .map(|(min, max)| (convert(min), convert(max)))
                .unzip()
        }
        let sum = Some(self.sum as i64);
        match *ty {
            _ if self.is_unbounded => {}
            FileType::Bool => {
                all.flags = Some(TrueCount {
                    count: vec![self.sum],
                })
            }
            FileType::Binary => all.binaries = Some(ByteCount { bytes: sum }),
            FileType::Int { .. } => {
                let (min, max) = ints(self, |bound| bound as i64);
                all.ints = Some(IntBounds { min, max });
            }
            FileType::Date => {
                let (min, max) = ints(self, |bound| bound as i32);
                all.dates = Some(DayBounds { min, max });
            }
            FileType::Decimal { scale, .. } => {
                let (min, max) = ints(self, |units| Decimal { units, scale }.to_string());
                all.decimals = Some(DecimalBounds { min, max });
            }
            FileType::Timestamp(..) => {
                let (min, max) = ints(self, |micros| micros.div_euclid(1000) as i64);
                all.timestamps = Some(MillisBounds { min, max });
            }
            FileType::Float4 | FileType::Float8 => {
                let (min, max) = self.floats.unzip();
                all.floats = Some(FloatBounds {
                    min,
                    max,
                    sum: None,
                });
            }
            FileType::Text => {
                let (min, max) = self.texts.clone().unzip();
                all.texts = Some(TextBounds {
                    min,
                    max,
                    bytes: sum,
                    ..TextBounds::default()
                });
            }
            _ => {}
        }
        all
    }
}

pub type Streams = Vec<(StreamKind, Vec<u8>)>;

/// Gives `each` the column, and then those nested in it, in the order of their numbers. `parent`
/// has the NULLs of the struct around it, where its members have no place.
pub fn encode(
    column: &Gathered,
    ty: &FileType,
    parent: Option<&NullBuffer>,
    each: &mut dyn FnMut(Streams, Totals) -> Result<()>,
) -> Result<()> {
    let (streams, totals) = own_streams(column, ty, parent);
    each(streams, totals)?;
    match (column, ty) {
        (Gathered::List(_, _, items), FileType::List(item)) => encode(items, item, None, each),
        (Gathered::Struct(nulls, members), FileType::Struct(fields)) => {
            (members.iter().zip(fields))
                .try_for_each(|(member, field)| encode(member, &field.ty, nulls.as_ref(), each))
        }
        _ => Ok(()),
    }
}

/// In the direct encoding with version 1 runs, which every reader knows.
fn own_streams(column: &Gathered, ty: &FileType, parent: Option<&NullBuffer>) -> (Streams, Totals) {
    let null_count = |nulls: Option<&NullBuffer>| nulls.map_or(0, NullBuffer::null_count);
    let is_filled = |nulls: Option<&NullBuffer>, row| nulls.is_none_or(|nulls| nulls.is_valid(row));
    let (nulls, rows) = (column.nulls(), 0..column.count());
    let mut totals = Totals::of_rows((rows.len() - null_count(nulls)) as u64);
    let mut streams = Vec::new();
    if null_count(nulls) > null_count(parent) {
        totals.has_null = true;
        let places = rows.clone().filter(|&row| is_filled(parent, row));
        streams.push((
            StreamKind::Present,
            bits(places.map(|row| is_filled(nulls, row))),
        ));
    }
    match (column, ty) {
        (Gathered::Struct(..), _) => {}
        (Gathered::List(_, starts, _), _) => {
            let filled = rows.filter(|&row| is_filled(nulls, row));
            let lengths = Vec::from_iter(filled.map(|row| (starts[row + 1] - starts[row]).into()));
            streams.push((StreamKind::Length, integers(&lengths, false)));
        }
        (Gathered::Ints(array), _) => {
            let values: Vec<i64> = array.iter().flatten().collect();
            totals.ints = bounds(values.iter().map(|&value| value.into()));
            match ty {
                FileType::Bool => {
                    totals.sum = values.iter().sum::<i64>() as u64;
                    streams.push((
                        StreamKind::Data,
                        bits(values.iter().map(|&value| value != 0)),
                    ));
                }
                FileType::Timestamp(..) => {
                    totals.is_unbounded = values.iter().any(|micros| micros.abs() == i64::MAX);
                    let (seconds, nanos): (Vec<_>, Vec<_>) =
                        values.into_iter().map(timestamp).unzip();
                    streams.push((StreamKind::Data, integers(&seconds, true)));
                    streams.push((StreamKind::Secondary, integers(&nanos, false)));
                }
                _ => streams.push((StreamKind::Data, integers(&values, true))),
            }
        }
        (Gathered::Floats(array), _) => {
            let values = || array.iter().flatten();
            totals.floats = bounds(values());
            totals.is_unbounded = values().any(f64::is_nan);
            streams.push((
                StreamKind::Data,
                match ty {
                    FileType::Float4 => values()
                        .flat_map(|value| (value as f32).to_le_bytes())
                        .collect(),
                    _ => values().flat_map(f64::to_le_bytes).collect(),
                },
            ));
        }
        (Gathered::Decimals(array), &FileType::Decimal { scale, .. }) => {
            totals.ints = bounds(array.iter().flatten());
            let mut data = Vec::new();
            array
                .iter()
                .flatten()
                .for_each(|units| varint(zigzag(units), &mut data));
            let scales = vec![scale.into(); totals.values as usize];
            streams.extend([
                (StreamKind::Data, data),
                (StreamKind::Secondary, integers(&scales, true)),
            ]);
        }
        (Gathered::Decimals(_), _) => unreachable!("decimals are gathered for their type"),
        (Gathered::Bytes(array), _) => {
            let values = || array.iter().flatten();
            totals.sum = array.value_data().len() as u64;
            if let (FileType::Text, Some((min, max))) = (ty, bounds(values())) {
                totals.is_unbounded = min.len().max(max.len()) > MAX_BOUND_BYTES;
                let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                totals.texts = (!totals.is_unbounded).then(|| (text(min), text(max)));
            }
            let lengths: Vec<i64> = values().map(|value| value.len() as i64).collect();
            streams.push((StreamKind::Data, array.value_data().to_vec()));
            streams.push((StreamKind::Length, integers(&lengths, false)));
        }
    }
    (streams, totals)
}

/// The stored seconds and nanoseconds of a time in microseconds from 1970.
fn timestamp(micros: i64) -> (i64, i64) {
    let mut seconds = micros.div_euclid(MICROS_PER_SECOND);
    let mut nanos = micros.rem_euclid(MICROS_PER_SECOND) * 1000;
    if seconds < 0 && nanos >= NANOS_PER_MILLI {
        seconds += 1;
        // Readers take that second back only before 1970, so the last one counts backwards.
        if seconds == 0 {
            nanos -= 1000 * MICROS_PER_SECOND;
        }
    }
    let mut zeros = 0;
    while nanos != 0 && nanos % 10 == 0 && zeros < 8 {
        (nanos, zeros) = (nanos / 10, zeros + 1);
    }
    (seconds - EPOCH_SECONDS, nanos << 3 | (zeros - 1).max(0))
}

fn bits(values: impl Iterator<Item = bool>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, value) in values.enumerate() {
        bytes.resize(index / 8 + 1, 0);
        bytes[index / 8] |= i64::from(value) << (7 - index % 8);
    }
    runs(&bytes, false, |byte, out| out.push(byte as u8))
}

fn integers(values: &[i64], signed: bool) -> Vec<u8> {
    runs(values, true, |value, out| match signed {
        true => varint(zigzag(value.into()), out),
        false => varint((value as u64).into(), out),
    })
}

/// Runs of three or more, with literals between them. With `has_steps`, a run may rise or fall.
fn runs(mut values: &[i64], has_steps: bool, put: impl Fn(i64, &mut Vec<u8>)) -> Vec<u8> {
    let step_of = |pair: &[i64]| {
        let step = i8::try_from(pair[1].checked_sub(pair[0])?).ok();
        step.filter(|&step| has_steps || step == 0)
    };
    let run_step = |values: &[i64]| {
        let step = step_of(values.get(..MIN_REPEAT)?)?;
        (step_of(&values[1..]) == Some(step)).then_some(step)
    };
    let mut out = Vec::with_capacity(values.len());
    while !values.is_empty() {
        let count;
        if let Some(step) = run_step(values) {
            let pairs = values.windows(2).take(MAX_REPEAT - 1);
            count = 1 + pairs.take_while(|pair| step_of(pair) == Some(step)).count();
            out.push((count - MIN_REPEAT) as u8);
            out.extend(has_steps.then_some(step as u8));
            put(values[0], &mut out);
        } else {
            let most = values.len().min(MAX_LITERALS);
            count = (1..most)
                .find(|&at| run_step(&values[at..]).is_some())
                .unwrap_or(most);
            out.push((count as u8).wrapping_neg());
            values[..count]
                .iter()
                .for_each(|&value| put(value, &mut out));
        }
        values = &values[count..];
    }
    out
}

#[inline]
fn zigzag(value: i128) -> u128 {
    (value << 1 ^ value >> 127) as u128
}

#[inline]
fn varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::runs::{Coding, Runs};
    use super::super::stream::Stream;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn runs_read_back(parts in prop::collection::vec((any::<i64>(), -200..200_i64, 1..300_i64), 0..8)) {
            let run = |&(first, step, count): &(i64, i64, i64)| (0..count).map(move |at| first.wrapping_add(at * step));
            let values: Vec<i64> = parts.iter().flat_map(run).collect();
            let read = |bytes: Vec<u8>, coding| Runs::new(Stream::of_bytes(&bytes), coding).read(values.len()).unwrap();
            for signed in [true, false] {
                prop_assert_eq!(&read(integers(&values, signed), Coding::IntegersV1 { signed }), &values);
            }
            let flags: Vec<i64> = values.iter().map(|value| value >> 6 & 1).collect();
            prop_assert_eq!(read(bits(flags.iter().map(|&flag| flag == 1)), Coding::Bits), flags);
        }
    }
}
