//! A run of one column's values as a file stores them, before they are given a meaning.

use std::ops::Range;

use arrow_array::{BinaryViewArray, FixedSizeBinaryArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use bytes::Bytes;

use super::item::Item;
use super::types::FileType;
use crate::value::input::Decimal;

/// What a value weighs besides its bytes.
pub const VALUE_BYTES: usize = 8;

pub struct Vector {
    pub nulls: Option<NullBuffer>,
    pub data: Data,
}

/// Each has an entry for every row, also where the row is NULL.
pub enum Data {
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Float4(ScalarBuffer<f32>),
    Float8(ScalarBuffer<f64>),
    Decimals(Vec<Decimal>),
    /// Seconds from 1970, and nanoseconds.
    Moments(Vec<(i64, i64)>),
    Views(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
    Slices(Bytes, Vec<Range<u32>>),
    /// Where each row's items start, and then where the last one's end.
    List(ScalarBuffer<i32>, Box<Vector>),
    Struct(Vec<Vector>),
    /// Which variant each row holds.
    Union(Vec<u8>, Vec<Vector>),
}

/// A vector with the type that gives it meaning.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub ty: &'a FileType,
    pub vector: &'a Vector,
}

impl<'a> View<'a> {
    pub fn new(ty: &'a FileType, vector: &'a Vector) -> Self {
        Self { ty, vector }
    }

    #[inline]
    pub fn is_null(self, row: usize) -> bool {
        (self.vector.nulls.as_ref()).is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn item(self, row: usize) -> Item<'a> {
        if self.is_null(row) {
            return Item::Null;
        }
        let items = |starts: &[i32]| starts[row] as usize..starts[row + 1] as usize;
        match (&self.vector.data, self.ty) {
            (Data::Int32(values), ty) => Item::of_int(ty, values[row].into()),
            (Data::Int64(values), ty) => Item::of_int(ty, values[row]),
            (Data::Float4(values), _) => Item::Float4(values[row]),
            (Data::Float8(values), _) => Item::Float8(values[row]),
            (Data::Decimals(values), _) => Item::Decimal(values[row]),
            (Data::Moments(values), &FileType::Timestamp(_, clock)) => {
                Item::of_moment(values[row].0, values[row].1, clock)
            }
            (Data::Views(values), ty) => Item::of_bytes(ty, values.value(row)),
            (Data::Fixed(values), ty) => Item::of_bytes(ty, values.value(row)),
            (Data::Slices(bytes, places), ty) => Item::of_bytes(ty, slice(bytes, &places[row])),
            (Data::List(starts, inner), FileType::List(ty)) => {
                Item::List(Self::new(ty, inner), items(starts))
            }
            (Data::List(starts, entries), FileType::Map(types)) => {
                Item::Map(Self::entries(types, entries), items(starts))
            }
            (Data::Struct(vectors), FileType::Struct(fields)) => Item::Struct(fields, vectors, row),
            (Data::Union(tags, vectors), FileType::Union(types)) => {
                let tag = usize::from(tags[row]);
                Self::new(&types[tag], &vectors[tag]).item(row)
            }
            _ => unreachable!("a vector is decoded by its type"),
        }
    }

    fn entries(types: &'a [FileType; 2], entries: &'a Vector) -> [Self; 2] {
        let Data::Struct(vectors) = &entries.data else {
            unreachable!("a map's entries are structs");
        };
        [0, 1].map(|side| Self::new(&types[side], &vectors[side]))
    }

    /// About how many bytes these rows take once converted. A dictionary or a run can make that
    /// far more than the vector holds.
    pub fn weigh(self, rows: Range<usize>) -> usize {
        let items = |starts: &[i32]| starts[rows.start] as usize..starts[rows.end] as usize;
        let content = match (&self.vector.data, self.ty) {
            (Data::Views(values), _) => {
                let lengths = values.views()[rows.clone()]
                    .iter()
                    .map(|&view| view as u32 as usize);
                (rows.clone().zip(lengths))
                    .map(|(row, length)| if self.is_null(row) { 0 } else { length })
                    .sum()
            }
            (Data::Fixed(values), _) => rows.len() * values.value_length() as usize,
            (Data::Slices(_, places), _) => places[rows.clone()].iter().map(Range::len).sum(),
            (Data::List(starts, inner), FileType::List(ty)) => {
                Self::new(ty, inner).weigh(items(starts))
            }
            (Data::List(starts, entries), FileType::Map(types)) => {
                let sides = Self::entries(types, entries);
                sides.iter().map(|side| side.weigh(items(starts))).sum()
            }
            (Data::Struct(vectors), FileType::Struct(fields)) => (fields.iter().zip(vectors))
                .map(|(field, vector)| {
                    rows.len() * field.name.len() + Self::new(&field.ty, vector).weigh(rows.clone())
                })
                .sum(),
            (Data::Union(_, vectors), FileType::Union(types)) => (types.iter().zip(vectors))
                .map(|(ty, vector)| Self::new(ty, vector).weigh(rows.clone()))
                .sum(),
            _ => 0,
        };
        rows.len() * VALUE_BYTES + content
    }
}

#[inline]
pub fn slice<'a>(bytes: &'a [u8], place: &Range<u32>) -> &'a [u8] {
    &bytes[place.start as usize..place.end as usize]
}
