//! Gathers one field of many records into a vector, or passes over it.

use std::ops::Range;

use arrow_buffer::NullBufferBuilder;

use super::schema::{Stored, Symbols};
use super::wire::{Cursor, significant};
use crate::format::columnar::damaged;
use crate::format::columnar::limits::Budget;
use crate::format::columnar::vector::{Data, VALUE_BYTES, Vector, slice};
use crate::value::input::Decimal;
use crate::{Error, Result, SqlState};

/// What a batch's vectors take. One byte of a block can stand for any number of values, so they
/// are weighed before they are made.
pub struct Weight<'a> {
    pub bytes: u64,
    allowed: u64,
    budget: &'a Budget,
}

impl<'a> Weight<'a> {
    const STEP_BYTES: u64 = 1 << 20;

    pub fn new(budget: &'a Budget) -> Self {
        Self {
            bytes: 0,
            allowed: Self::STEP_BYTES,
            budget,
        }
    }

    #[inline]
    pub fn add(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.allowed {
            self.budget.renew();
            self.budget.spend("a row", self.bytes)?;
            self.allowed = self.bytes + Self::STEP_BYTES;
        }
        Ok(())
    }
}

impl Stored {
    /// What each value weighs, NULL too, apart from bytes and items.
    pub fn weight(&self) -> u64 {
        let inner = match self {
            Self::Record(members) | Self::Union(_, members) => members.as_slice(),
            _ => &[],
        };
        VALUE_BYTES as u64 + inner.iter().map(Self::weight).sum::<u64>()
    }

    /// The same bytes as fewer values, for [`Self::skip`]. `None` if it takes no bytes.
    pub fn pruned(&self) -> Option<Self> {
        let or_null = |stored: &Self| stored.pruned().unwrap_or(Self::Null);
        Some(match self {
            Self::Null | Self::Bytes(Some(0)) | Self::Decimal(Some(0)) => return None,
            Self::Record(members) => {
                let mut members = Vec::from_iter(members.iter().filter_map(Self::pruned));
                match members.len() {
                    ..2 => members.pop()?,
                    _ => Self::Record(members),
                }
            }
            Self::Array(item) => Self::Array(Box::new(or_null(item))),
            Self::Union(places, variants) => {
                Self::Union(places.clone(), variants.iter().map(or_null).collect())
            }
            other => other.clone(),
        })
    }

    /// Once [`Self::pruned`], this takes time only for bytes that are there.
    pub fn skip(&self, input: &mut Cursor) -> Result<()> {
        match self {
            Self::Null => Ok(()),
            Self::Bool | Self::Int | Self::Long | Self::Enum(_) => input.long().map(drop),
            Self::Float => input.take(size_of::<f32>()).map(drop),
            Self::Double => input.take(size_of::<f64>()).map(drop),
            &(Self::Bytes(size) | Self::Decimal(size)) => bytes(input, size).map(drop),
            Self::BigDecimal => input.bytes().map(drop),
            Self::Array(item) => loop {
                match input.item_count()? {
                    0 => return Ok(()),
                    _ if matches!(**item, Self::Null) => {}
                    count => (0..count).try_for_each(|_| item.skip(input))?,
                }
            },
            Self::Record(members) => members.iter().try_for_each(|member| member.skip(input)),
            Self::Union(places, variants) => match *input.choose(places)? {
                Some(place) => variants[usize::from(place)].skip(input),
                None => Ok(()),
            },
        }
    }
}

#[inline(always)]
fn bytes<'a>(input: &mut Cursor<'a>, size: Option<usize>) -> Result<&'a [u8]> {
    match size {
        Some(size) => input.take(size),
        None => input.bytes(),
    }
}

pub struct Column<'a> {
    /// Of a union with one variant, which `values` holds.
    branches: Option<&'a [Option<u8>]>,
    nulls: NullBufferBuilder,
    values: Values<'a>,
}

enum Values<'a> {
    Null,
    Bool(Vec<i32>),
    Int(Vec<i32>),
    Long(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Bytes(Option<usize>, Strings),
    Decimal(Option<usize>, Strings),
    BigDecimal(Vec<Decimal>),
    Enum(&'a Symbols, Vec<Range<u32>>),
    Array {
        starts: Vec<i32>,
        items: Box<Column<'a>>,
        item_weight: u64,
    },
    Record(Vec<Column<'a>>),
    Union(&'a [Option<u8>], Vec<u8>, Vec<Column<'a>>),
}

#[derive(Default)]
struct Strings {
    bytes: Vec<u8>,
    places: Vec<Range<u32>>,
}

impl Strings {
    /// The budget keeps their total in 32 bits.
    #[inline(always)]
    fn push(&mut self, value: &[u8], weight: &mut Weight) -> Result<()> {
        weight.add(value.len() as u64)?;
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(value);
        self.places.push(start..self.bytes.len() as u32);
        Ok(())
    }

    fn finish(self) -> Data {
        Data::Slices(self.bytes.into(), self.places)
    }

    /// As integers if they all fit, which convert more quickly.
    fn finish_decimals(self, nulls: &NullBufferBuilder) -> Data {
        let short = |(row, place)| match slice(&self.bytes, place) {
            [] if !nulls.is_valid(row) => Some(0),
            bytes => i64::try_from(units(bytes)?).ok(),
        };
        match self.places.iter().enumerate().map(short).collect() {
            Some(units) => Data::Int64(Vec::into(units)),
            None => self.finish(),
        }
    }
}

#[inline]
fn units(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    let append = |units: i128, &byte: &u8| units << 8 | i128::from(byte);
    Some(rest.iter().fold(first.cast_signed().into(), append))
}

fn big_decimal(mut input: Cursor) -> Result<Decimal> {
    let (units, scale) = (units(significant(input.bytes()?)), input.int()?);
    let decimal = || {
        let factor = 10_i128.checked_pow(scale.min(0).unsigned_abs())?;
        Some(Decimal {
            units: units?.checked_mul(factor)?,
            scale: scale.max(0).try_into().ok()?,
        })
    };
    decimal().ok_or_else(|| {
        let message = "a big-decimal has more than 38 digits, or a scale above 255";
        Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
    })
}

impl<'a> Column<'a> {
    pub fn new(stored: &'a Stored) -> Self {
        let all = |members: &'a [Stored]| members.iter().map(Self::new).collect();
        let values = match stored {
            Stored::Union(places, variants) if variants.len() == 1 => {
                return Self {
                    branches: Some(places),
                    ..Self::new(&variants[0])
                };
            }
            Stored::Union(places, variants) => Values::Union(places, Vec::new(), all(variants)),
            Stored::Null => Values::Null,
            Stored::Bool => Values::Bool(Vec::new()),
            Stored::Int => Values::Int(Vec::new()),
            Stored::Long => Values::Long(Vec::new()),
            Stored::Float => Values::Float(Vec::new()),
            Stored::Double => Values::Double(Vec::new()),
            &Stored::Bytes(size) => Values::Bytes(size, Strings::default()),
            &Stored::Decimal(size) => Values::Decimal(size, Strings::default()),
            Stored::BigDecimal => Values::BigDecimal(Vec::new()),
            Stored::Enum(symbols) => Values::Enum(symbols, Vec::new()),
            Stored::Array(item) => Values::Array {
                starts: vec![0],
                items: Box::new(Self::new(item)),
                item_weight: item.weight(),
            },
            Stored::Record(members) => Values::Record(all(members)),
        };
        Self {
            branches: None,
            nulls: NullBufferBuilder::new(0),
            values,
        }
    }

    pub fn read(&mut self, input: &mut Cursor, weight: &mut Weight) -> Result<()> {
        if let Some(branches) = self.branches
            && input.choose(branches)?.is_none()
        {
            self.push_null();
            return Ok(());
        }
        match &mut self.values {
            Values::Null => {
                self.push_null();
                return Ok(());
            }
            Values::Bool(values) => match input.array()? {
                [flag @ (0 | 1)] => values.push(flag.into()),
                _ => return Err(damaged("a boolean is neither 0 nor 1")),
            },
            Values::Int(values) => values.push(input.int()?),
            Values::Long(values) => values.push(input.long()?),
            Values::Float(values) => values.push(f32::from_le_bytes(input.array()?)),
            Values::Double(values) => values.push(f64::from_le_bytes(input.array()?)),
            Values::Bytes(size, values) => values.push(bytes(input, *size)?, weight)?,
            Values::Decimal(size, values) => {
                values.push(significant(bytes(input, *size)?), weight)?;
            }
            Values::BigDecimal(values) => {
                weight.add(size_of::<Decimal>() as u64)?;
                values.push(big_decimal(Cursor(input.bytes()?))?);
            }
            Values::Enum(symbols, values) => values.push(input.choose(&symbols.places)?.clone()),
            Values::Array {
                starts,
                items,
                item_weight,
            } => {
                while let count @ 1.. = input.item_count()? {
                    weight.add(count.saturating_mul(*item_weight))?;
                    (0..count).try_for_each(|_| items.read(input, weight))?;
                }
                starts.push(items.nulls.len() as i32);
            }
            Values::Record(members) => {
                (members.iter_mut()).try_for_each(|member| member.read(input, weight))?;
            }
            Values::Union(places, tags, variants) => {
                let Some(tag) = *input.choose(places)? else {
                    self.push_null();
                    return Ok(());
                };
                tags.push(tag);
                for (place, variant) in variants.iter_mut().enumerate() {
                    match place == usize::from(tag) {
                        true => variant.read(input, weight)?,
                        false => variant.push_null(),
                    }
                }
            }
        }
        self.nulls.append_non_null();
        Ok(())
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Null => {}
            Values::Bool(values) | Values::Int(values) => values.push(0),
            Values::Long(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Double(values) => values.push(0.0),
            Values::Bytes(_, Strings { places, .. })
            | Values::Decimal(_, Strings { places, .. })
            | Values::Enum(_, places) => places.push(0..0),
            Values::BigDecimal(values) => values.push(Decimal::default()),
            Values::Array { starts, items, .. } => starts.push(items.nulls.len() as i32),
            Values::Record(members) => members.iter_mut().for_each(Self::push_null),
            Values::Union(_, tags, variants) => {
                tags.push(0);
                variants.iter_mut().for_each(Self::push_null);
            }
        }
    }

    pub fn finish(mut self) -> Vector {
        let all = |members: Vec<Self>| members.into_iter().map(Self::finish).collect();
        let data = match self.values {
            Values::Null => Data::Slices(Default::default(), vec![0..0; self.nulls.len()]),
            Values::Bool(values) | Values::Int(values) => Data::Int32(values.into()),
            Values::Long(values) => Data::Int64(values.into()),
            Values::Float(values) => Data::Float4(values.into()),
            Values::Double(values) => Data::Float8(values.into()),
            Values::Bytes(_, values) => values.finish(),
            Values::Decimal(_, values) => values.finish_decimals(&self.nulls),
            Values::BigDecimal(values) => Data::Decimals(values),
            Values::Enum(symbols, places) => Data::Slices(symbols.bytes.clone(), places),
            Values::Array { starts, items, .. } => {
                Data::List(starts.into(), Box::new(items.finish()))
            }
            Values::Record(members) => Data::Struct(all(members)),
            Values::Union(_, tags, variants) => Data::Union(tags, all(variants)),
        };
        let nulls = self.nulls.finish();
        Vector { nulls, data }
    }
}
