//! Turns what a file stores into the table's columns: renamed, widened, and filled where it has none.

use std::collections::HashMap;

use super::schema::{Finder, Member, Type};
use super::value::{Value, vector};
use super::{damaged, unsupported};
use crate::Result;
use crate::format::columnar::types::{Clock, Field, FileType};
use crate::format::columnar::vector::{Data, Vector, View};

/// By their members' numbers, the values that a file's partition gives.
pub type Constants = HashMap<i32, Value>;

/// Where a member's values come from.
#[derive(Clone)]
pub enum Supply {
    /// The field at this place.
    Stored(usize, Shape),
    Constant(FileType, Value),
}

#[derive(Clone)]
pub enum Shape {
    Keep,
    Convert { from: FileType, to: FileType },
    List(Box<Shape>),
    Struct(Vec<Supply>),
}

/// With the type that the values then have. That stays the file's wherever it means the same.
pub fn supply(
    member: &Member,
    fields: &[Field],
    finder: &Finder,
    constants: &Constants,
) -> Result<(Supply, FileType)> {
    let name = &member.name;
    // Files are skipped by their partition's value, so it counts even where they hold the column.
    if let Some(place) = finder
        .find(member)
        .filter(|_| !constants.contains_key(&member.number))
    {
        let (shape, ty) = shape(name, &fields[place].ty, &member.ty, constants)?;
        return Ok((Supply::Stored(place, shape), ty));
    }
    let value = constants.get(&member.number).or(member.default.as_ref());
    let value =
        value.ok_or_else(|| damaged(format!("a file lacks the required column \"{name}\"")))?;
    let ty = member.ty.file_type();
    Ok((Supply::Constant(ty.clone(), value.clone()), ty))
}

fn shape(
    name: &str,
    stored: &FileType,
    wanted: &Type,
    constants: &Constants,
) -> Result<(Shape, FileType)> {
    use FileType as F;
    let map = |stored: [&F; 2], sides: &[Type; 2]| {
        let (key, key_type) = shape(name, stored[0], &sides[0], constants)?;
        let (value, value_type) = shape(name, stored[1], &sides[1], constants)?;
        let entry = Shape::Struct(vec![Supply::Stored(0, key), Supply::Stored(1, value)]);
        Ok((
            Shape::List(entry.into()),
            F::Map([key_type, value_type].into()),
        ))
    };
    match (stored, wanted) {
        (_, Type::Unsupported(kind)) => {
            Err(unsupported("type", kind).with_detail(format!("Column \"{name}\" has it.")))
        }
        (_, Type::Leaf(ty)) if let Some(shaped) = leaf(stored, ty) => Ok(shaped),
        (F::List(stored), Type::List(item)) => {
            let (item, ty) = shape(name, stored, item, constants)?;
            Ok((Shape::List(item.into()), F::List(ty.into())))
        }
        (F::Map(stored), Type::Map(sides)) => map(stored.each_ref(), sides),
        // Avro's own maps have only strings as keys.
        (F::List(entry), Type::Map(sides))
            if let F::Struct(pair) = &**entry
                && let [key, value] = &pair[..] =>
        {
            map([&key.ty, &value.ty], sides)
        }
        (F::Struct(fields), Type::Struct(members)) => {
            let finder = Finder::new(fields);
            finder.check(members)?;
            let each = |member: &Member| {
                let (supply, ty) = supply(member, fields, &finder, constants)?;
                Ok((supply, Field::new(member.name.clone(), ty)))
            };
            let (supplies, fields) = members.iter().map(each).collect::<Result<_>>()?;
            Ok((Shape::Struct(supplies), F::Struct(fields)))
        }
        _ => Err(damaged(format!(
            "a file holds column \"{name}\" as {}, and the table has it as {}",
            stored.sql_type(),
            wanted.file_type().sql_type()
        ))),
    }
}

fn leaf(stored: &FileType, wanted: &FileType) -> Option<(Shape, FileType)> {
    use FileType as F;
    let kept = match (stored, wanted) {
        _ if stored == wanted => stored.clone(),
        (F::Int { .. }, F::Int { .. }) | (F::Time(_), F::Time(_)) => stored.clone(),
        (F::Text | F::UuidText, F::Uuid) => stored.clone(),
        (F::Decimal { scale, .. }, F::Decimal { scale: same, .. }) if scale == same => {
            stored.clone()
        }
        // The table knows whether it is an instant, and a file may not.
        (&F::Timestamp(unit, Clock::Wall | Clock::Instant), &F::Timestamp(_, clock)) => {
            F::Timestamp(unit, clock)
        }
        (F::Int { .. }, F::Date | F::Time(_) | F::Timestamp(..))
        | (F::Binary, F::Uuid)
        | (F::Text | F::Json | F::UuidText | F::Binary, F::Text | F::Binary) => wanted.clone(),
        (F::Int { .. } | F::Float4, F::Float8)
        | (F::Int { .. } | F::Decimal { .. }, F::Decimal { .. })
        | (F::Date | F::Timestamp(..), F::Timestamp(..)) => {
            let (from, to) = (stored.clone(), wanted.clone());
            return Some((Shape::Convert { from, to }, wanted.clone()));
        }
        _ => return None,
    };
    Some((Shape::Keep, kept))
}

/// A vector of `count` rows for each of `supplies`, made from a struct's or a file's own.
pub fn apply(supplies: &[Supply], stored: Vec<Vector>, count: usize) -> Result<Vec<Vector>> {
    let mut stored = Vec::from_iter(stored.into_iter().map(Some));
    let each = |supply: &Supply| match supply {
        Supply::Constant(ty, value) => Ok(vector(ty, &vec![value; count])),
        Supply::Stored(place, shape) => {
            let taken = stored[*place]
                .take()
                .ok_or_else(|| damaged("two of its columns are one in a file"));
            shape.apply(taken?, count)
        }
    };
    supplies.iter().map(each).collect()
}

impl Shape {
    fn apply(&self, stored: Vector, count: usize) -> Result<Vector> {
        if let Self::Convert { from, to } = self {
            let view = View::new(from, &stored);
            let values: Option<Vec<_>> = (0..count)
                .map(|row| Value::of(&view.item(row), to))
                .collect();
            let values = values.ok_or_else(|| {
                damaged(format!("a value does not fit its type {}", to.sql_type()))
            })?;
            return Ok(vector(to, &Vec::from_iter(&values)));
        }
        let data = match (self, stored.data) {
            (Self::List(item), Data::List(starts, items)) => {
                let items = item.apply(*items, starts[count] as usize)?;
                Data::List(starts, items.into())
            }
            (Self::Struct(supplies), Data::Struct(fields)) => {
                Data::Struct(apply(supplies, fields, count)?)
            }
            (_, data) => data,
        };
        Ok(Vector {
            nulls: stored.nulls,
            data,
        })
    }
}
