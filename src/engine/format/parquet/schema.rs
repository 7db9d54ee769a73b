//! Reads a Parquet schema: what each field means, and how its values are stored.

use std::ops::Range;

use parquet::basic::Type as Physical;

use super::thrift::{Struct, Structs};
use crate::Result;
use crate::format::columnar::calendar::Zone;
use crate::format::columnar::damaged;
use crate::format::columnar::limits::{self, MAX_COLUMNS};
use crate::format::columnar::types::{Clock, Field, FileType, Unit};

/// The fields of a `SchemaElement`.
const TYPE: usize = 1;
const TYPE_LENGTH: usize = 2;
const REPETITION: usize = 3;
const NAME: usize = 4;
const NUM_CHILDREN: usize = 5;
const CONVERTED_TYPE: usize = 6;
const SCALE: usize = 7;
const PRECISION: usize = 8;
const FIELD_ID: usize = 9;
const LOGICAL_TYPE: usize = 10;

const OPTIONAL: i64 = 1;
const REPEATED: i64 = 2;
const INT96: i64 = 3;
const INT96_BYTES: u32 = 12;

/// How a field is stored. The older spellings of lists and maps have the same levels as the
/// standard one, so they are all a `List` here.
pub struct Shape {
    pub optional: bool,
    pub kind: ShapeKind,
}

pub enum ShapeKind {
    /// With the width of a fixed-length array, which INT96 is too.
    Leaf(Physical, u32),
    List(Box<Shape>),
    Struct(Vec<Shape>),
}

#[derive(Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub shapes: Vec<Shape>,
    /// Each field's column chunks in a row group.
    pub leaves: Vec<Range<usize>>,
    /// Whether each field is a leaf with no annotation that had to be ignored.
    pub is_understood: Vec<bool>,
}

impl Shape {
    fn leaf_count(&self) -> usize {
        match &self.kind {
            ShapeKind::Leaf(..) => 1,
            ShapeKind::List(item) => item.leaf_count(),
            ShapeKind::Struct(fields) => fields.iter().map(Self::leaf_count).sum(),
        }
    }
}

impl Schema {
    /// `zone` is that of its INT96 timestamps, and is needed only if it has some.
    pub fn read(mut elements: Structs, zone: &Result<Zone>) -> Result<Self> {
        limits::check(
            "its schema",
            elements.count as u64,
            MAX_COLUMNS as u64,
            "columns",
        )?;
        let root = Element::read(&mut elements, 0, zone)?;
        let mut schema = Self::default();
        for element in &root.children {
            let (ty, shape) = element.field();
            let first = schema.leaf_count();
            schema.leaves.push(first..first + shape.leaf_count());
            schema.shapes.push(shape);
            let leaf = element.leaf.as_ref();
            schema
                .is_understood
                .push(leaf.is_some_and(|leaf| leaf.is_understood));
            schema.fields.push(element.named(ty));
        }
        Ok(schema)
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.last().map_or(0, |leaves| leaves.end)
    }
}

/// A node of the schema as it is written.
struct Element {
    name: String,
    id: Option<i32>,
    repetition: i64,
    annotation: Annotation,
    leaf: Option<Leaf>,
    children: Vec<Element>,
}

struct Leaf {
    ty: FileType,
    physical: Physical,
    width: u32,
    is_understood: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Annotation {
    None,
    List,
    Map,
}

impl Element {
    fn read(elements: &mut Structs, depth: usize, zone: &Result<Zone>) -> Result<Self> {
        limits::check_depth(depth)?;
        let element = elements
            .next()
            .ok_or_else(|| damaged("its schema ends too soon"))?;
        let count = element.size(NUM_CHILDREN).unwrap_or(0);
        let logical = element
            .child(LOGICAL_TYPE)
            .and_then(|union| union.variant());
        let name = String::from_utf8_lossy(element.binary(NAME).unwrap_or_default()).into_owned();
        let invalid = || {
            damaged(format!(
                "column \"{:.100}\" has no valid type",
                name.replace('\0', "")
            ))
        };
        Ok(Self {
            id: element.int(FIELD_ID).and_then(|id| id.try_into().ok()),
            repetition: element.int(REPETITION).unwrap_or(0),
            annotation: match (&logical, element.int(CONVERTED_TYPE)) {
                (Some((3, _)), _) | (_, Some(3)) => Annotation::List,
                (Some((2, _)), _) | (_, Some(1 | 2)) => Annotation::Map,
                _ => Annotation::None,
            },
            leaf: match count == 0 && depth > 0 {
                true if element.int(TYPE) == Some(INT96) => Some(int96(zone.clone()?)),
                true => Some(leaf(&element, logical).ok_or_else(invalid)?),
                false => None,
            },
            children: (0..count)
                .map(|_| Self::read(elements, depth + 1, zone))
                .collect::<Result<_>>()?,
            name,
        })
    }

    fn named(&self, ty: FileType) -> Field {
        let (name, id) = (self.name.clone(), self.id);
        Field { name, ty, id }
    }

    /// The element as a member of a struct.
    fn field(&self) -> (FileType, Shape) {
        let (ty, kind) = match self.repetition {
            REPEATED => list_of(self.required()),
            _ => self.content(),
        };
        let optional = self.repetition == OPTIONAL;
        (ty, Shape { optional, kind })
    }

    /// One occurrence of a repeated element.
    fn required(&self) -> (FileType, Shape) {
        let (ty, kind) = self.content();
        let optional = false;
        (ty, Shape { optional, kind })
    }

    fn content(&self) -> (FileType, ShapeKind) {
        if let Some(leaf) = &self.leaf {
            return (leaf.ty.clone(), ShapeKind::Leaf(leaf.physical, leaf.width));
        }
        match &self.children[..] {
            [entry] if entry.repetition == REPEATED && self.annotation != Annotation::None => {
                self.collection(entry)
            }
            children => {
                let member = |child: &Self| {
                    let (ty, shape) = child.field();
                    (child.named(ty), shape)
                };
                let (fields, shapes) = children.iter().map(member).unzip();
                (FileType::Struct(fields), ShapeKind::Struct(shapes))
            }
        }
    }

    /// Follows the format's rules for lists and maps that older writers made.
    fn collection(&self, entry: &Self) -> (FileType, ShapeKind) {
        let is_item =
            entry.name == "array" || entry.name.strip_suffix("_tuple") == Some(&self.name);
        match &entry.children[..] {
            [key, value] if self.annotation == Annotation::Map => {
                let ((key, key_shape), (value, value_shape)) = (key.field(), value.field());
                let entry = Shape {
                    optional: false,
                    kind: ShapeKind::Struct(vec![key_shape, value_shape]),
                };
                (
                    FileType::Map(Box::new([key, value])),
                    ShapeKind::List(Box::new(entry)),
                )
            }
            [item] if !is_item && item.repetition != REPEATED => list_of(item.field()),
            _ => list_of(entry.required()),
        }
    }
}

fn list_of((ty, shape): (FileType, Shape)) -> (FileType, ShapeKind) {
    (
        FileType::List(Box::new(ty)),
        ShapeKind::List(Box::new(shape)),
    )
}

fn int96(zone: Zone) -> Leaf {
    Leaf {
        ty: FileType::Timestamp(Unit::Nanos, Clock::Int96(zone)),
        physical: Physical::FIXED_LEN_BYTE_ARRAY,
        width: INT96_BYTES,
        is_understood: true,
    }
}

/// An annotation that is unknown, or does not suit the physical type, leaves the plain values.
fn leaf(element: &Struct, logical: Option<(usize, Struct)>) -> Option<Leaf> {
    use {FileType as F, Physical::*};
    let (plain, physical, width) = match element.int(TYPE)? {
        0 => (F::Bool, BOOLEAN, 0),
        1 => (F::signed(32), INT32, 0),
        2 => (F::signed(64), INT64, 0),
        4 => (F::Float4, FLOAT, 0),
        5 => (F::Float8, DOUBLE, 0),
        6 => (F::Binary, BYTE_ARRAY, 0),
        7 => {
            let width = i32::try_from(element.size(TYPE_LENGTH)?).ok();
            (
                F::Binary,
                FIXED_LEN_BYTE_ARRAY,
                width.filter(|&width| width > 0)? as u32,
            )
        }
        _ => return None,
    };
    let meaning = match (logical, element.int(CONVERTED_TYPE)) {
        (Some((5, size)), _) => Some(decimal(size.int(2), size.int(1))?),
        (_, Some(5)) => Some(decimal(element.int(PRECISION), element.int(SCALE))?),
        (logical, converted) => {
            (logical.and_then(logical_type)).or(converted.and_then(converted_type))
        }
    };
    let suits = |ty: &FileType| match ty {
        F::Int { bits: 64, .. } => physical == INT64,
        F::Timestamp(..) => physical == INT64 || width == 12,
        F::Int { .. } | F::Date => physical == INT32,
        F::Time(_) => matches!(physical, INT32 | INT64),
        F::Decimal { .. } => !matches!(physical, BOOLEAN | FLOAT | DOUBLE),
        F::Uuid => width == 16,
        F::Float16 => width == 2,
        F::Interval => width == 12,
        _ => plain == F::Binary,
    };
    let meaning = meaning.filter(suits);
    Some(Leaf {
        is_understood: meaning.is_some() || element.child(LOGICAL_TYPE).is_none(),
        ty: meaning.unwrap_or(plain),
        physical,
        width,
    })
}

fn decimal(precision: Option<i64>, scale: Option<i64>) -> Option<FileType> {
    Some(FileType::Decimal {
        precision: precision.unwrap_or(0).try_into().ok()?,
        scale: scale.unwrap_or(0).try_into().ok()?,
    })
}

/// By its number in the union `LogicalType`.
fn logical_type((number, details): (usize, Struct)) -> Option<FileType> {
    let unit = || match details.child(2)?.variant()?.0 {
        1 => Some(Unit::Millis),
        2 => Some(Unit::Micros),
        3 => Some(Unit::Nanos),
        _ => None,
    };
    Some(match number {
        1 | 4 => FileType::Text,
        6 => FileType::Date,
        7 => FileType::Time(unit()?),
        8 if details.int(1)? == 0 => FileType::Timestamp(unit()?, Clock::Wall),
        8 => FileType::Timestamp(unit()?, Clock::Instant),
        10 => FileType::Int {
            bits: details
                .size(1)
                .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))? as u8,
            signed: details.int(2)? != 0,
        },
        12 => FileType::Json,
        14 => FileType::Uuid,
        15 => FileType::Float16,
        _ => return None,
    })
}

/// By its number in the enumeration `ConvertedType`.
fn converted_type(number: i64) -> Option<FileType> {
    Some(match number {
        0 | 4 => FileType::Text,
        6 => FileType::Date,
        7 => FileType::Time(Unit::Millis),
        8 => FileType::Time(Unit::Micros),
        9 => FileType::Timestamp(Unit::Millis, Clock::Instant),
        10 => FileType::Timestamp(Unit::Micros, Clock::Instant),
        11..=14 => FileType::Int {
            bits: 8 << (number - 11),
            signed: false,
        },
        15..=18 => FileType::signed(8 << (number - 15)),
        19 => FileType::Json,
        21 => FileType::Interval,
        _ => return None,
    })
}
