//! Reads an ORC schema, which is a tree of types numbered in pre-order.

use super::messages::{Type, TypeKind};
use crate::Result;
use crate::format::columnar::damaged;
use crate::format::columnar::limits::{self, MAX_COLUMNS};
use crate::format::columnar::types::{Clock, Field, FileType, Unit};

#[derive(Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// The numbers of each field's columns: its own, and those nested in it.
    pub columns: Vec<std::ops::Range<u32>>,
}

impl Schema {
    pub fn read(types: &[Type]) -> Result<Self> {
        limits::check(
            "its schema",
            types.len() as u64,
            MAX_COLUMNS as u64,
            "columns",
        )?;
        if types.is_empty() {
            return Ok(Self::default());
        }
        let mut end = 0;
        let (fields, mut starts) = match read_type(types, &mut end, 0)? {
            FileType::Struct(fields) => (fields, types[0].subtypes.clone()),
            ty => {
                let name = "_col0".to_owned();
                (vec![Field::new(name, ty)], vec![0])
            }
        };
        starts.push(end);
        let columns = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        Ok(Self { fields, columns })
    }
}

fn iceberg_id(ty: &Type) -> Option<i32> {
    let attribute = ty.attributes.iter().find(|it| it.key == b"iceberg.id")?;
    str::from_utf8(&attribute.value).ok()?.parse().ok()
}

fn read_type(types: &[Type], next: &mut u32, depth: usize) -> Result<FileType> {
    limits::check_depth(depth)?;
    let invalid = || damaged("its schema is not valid");
    let ty = types.get(*next as usize).ok_or_else(invalid)?;
    *next += 1;
    let mut children = Vec::new();
    for &child in &ty.subtypes {
        if child != *next {
            return Err(invalid());
        }
        children.push(read_type(types, next, depth + 1)?);
    }
    let kind = TypeKind::try_from(ty.kind.unwrap_or(0)).map_err(|_| invalid())?;
    Ok(match kind {
        TypeKind::List if children.len() == 1 => FileType::List(Box::new(children.remove(0))),
        TypeKind::Map => FileType::Map(children.try_into().map_err(|_| invalid())?),
        TypeKind::Union => FileType::Union(children),
        TypeKind::Struct if children.len() == ty.field_names.len() => {
            let members = ty
                .field_names
                .iter()
                .cloned()
                .zip(children)
                .zip(&ty.subtypes);
            let field = |((name, ty), &own): (_, &u32)| Field {
                name,
                ty,
                id: iceberg_id(&types[own as usize]),
            };
            FileType::Struct(members.map(field).collect())
        }
        TypeKind::List | TypeKind::Struct => return Err(invalid()),
        _ if !children.is_empty() => return Err(invalid()),
        TypeKind::Boolean => FileType::Bool,
        TypeKind::Byte => FileType::signed(8),
        TypeKind::Short => FileType::signed(16),
        TypeKind::Int => FileType::signed(32),
        TypeKind::Long => FileType::signed(64),
        TypeKind::Float => FileType::Float4,
        TypeKind::Double => FileType::Float8,
        TypeKind::String | TypeKind::Varchar | TypeKind::Char => FileType::Text,
        TypeKind::Binary | TypeKind::Geometry | TypeKind::Geography => FileType::Binary,
        TypeKind::Date => FileType::Date,
        TypeKind::Timestamp => FileType::Timestamp(Unit::Nanos, Clock::Wall),
        TypeKind::TimestampInstant => FileType::Timestamp(Unit::Nanos, Clock::Instant),
        TypeKind::Decimal => FileType::Decimal {
            precision: ty.precision().try_into().map_err(|_| invalid())?,
            scale: ty.scale().try_into().map_err(|_| invalid())?,
        },
    })
}
