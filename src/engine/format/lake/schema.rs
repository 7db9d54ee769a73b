//! A table's columns as its log defines them, whatever its files call them.

use std::collections::HashMap;

use super::unsupported;
use super::value::Value;
use crate::Result;
use crate::format::columnar::types::{Field, FileType};

pub type Schema = Vec<Member>;

/// A column, or a field of a struct.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub ty: Type,
    /// No other member of the table has it. A file's constants go by it.
    pub number: i32,
    /// Whether files know it by that number.
    pub is_numbered: bool,
    /// What a file that has no number for it may call it.
    pub stored_names: Vec<String>,
    /// Its value in a file that lacks it. With none, such a file is damaged.
    pub default: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Type {
    Leaf(FileType),
    List(Box<Type>),
    Map(Box<[Type; 2]>),
    Struct(Vec<Member>),
    /// With its name. Only a query that needs such a column fails.
    Unsupported(String),
}

impl Type {
    pub fn file_type(&self) -> FileType {
        match self {
            Self::Leaf(ty) => ty.clone(),
            Self::List(item) => FileType::List(item.file_type().into()),
            Self::Map(sides) => FileType::Map(sides.each_ref().map(Self::file_type).into()),
            Self::Struct(members) => FileType::Struct(members.iter().map(Member::field).collect()),
            Self::Unsupported(_) => FileType::Binary,
        }
    }

    pub fn unsupported_part(&self) -> Option<&str> {
        match self {
            Self::Leaf(_) => None,
            Self::List(item) => item.unsupported_part(),
            Self::Map(sides) => sides.iter().find_map(Self::unsupported_part),
            Self::Struct(members) => members.iter().find_map(|it| it.ty.unsupported_part()),
            Self::Unsupported(name) => Some(name),
        }
    }

    /// `decimal(p, s)`, as both formats spell it.
    pub fn decimal(name: &str) -> Option<Self> {
        let (precision, scale) = name
            .strip_prefix("decimal(")?
            .strip_suffix(')')?
            .split_once(',')?;
        Some(Self::Leaf(FileType::Decimal {
            precision: precision
                .trim()
                .parse()
                .ok()
                .filter(|digits| (1..=38).contains(digits))?,
            scale: scale.trim().parse().ok().filter(|digits| *digits <= 38)?,
        }))
    }
}

impl Member {
    pub fn field(&self) -> Field {
        Field::new(self.name.clone(), self.ty.file_type())
    }
}

/// The members that lead to the one with this number through structs, and that one.
pub fn path_to(members: &[Member], number: i32) -> Option<Vec<&Member>> {
    members.iter().find_map(|member| match &member.ty {
        _ if member.number == number => Some(vec![member]),
        Type::Struct(inner) => Some([vec![member], path_to(inner, number)?].concat()),
        _ => None,
    })
}

/// Finds members among a file's fields.
#[derive(Default)]
pub struct Finder<'a> {
    by_number: HashMap<i32, usize>,
    by_name: HashMap<&'a str, usize>,
    by_folded_name: HashMap<String, usize>,
    fields: &'a [Field],
}

impl<'a> Finder<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        let mut finder = Self {
            fields,
            ..Self::default()
        };
        for (place, field) in fields.iter().enumerate() {
            finder.by_number.extend(field.id.map(|id| (id, place)));
            finder.by_name.insert(&field.name, place);
            finder
                .by_folded_name
                .insert(field.name.to_lowercase(), place);
        }
        finder
    }

    /// Refuses fields that no member could be matched with, which would all read as NULL.
    pub fn check(&self, members: &[Member]) -> Result<()> {
        let has_only_numbers = members.iter().any(|it| it.is_numbered)
            && members.iter().all(|it| it.stored_names.is_empty());
        if has_only_numbers && self.by_number.is_empty() && !self.fields.is_empty() {
            return Err(
                unsupported("feature", "files without field ids or a name mapping")
                    .with_hint("Set the table's property schema.name-mapping.default."),
            );
        }
        Ok(())
    }

    pub fn find(&self, member: &Member) -> Option<usize> {
        let mut names = member.stored_names.iter();
        let exact = names
            .clone()
            .find_map(|name| self.by_name.get(name.as_str()));
        let found = match member.is_numbered {
            // A field with another number is another column, though it once had this name.
            true => (self.by_number.get(&member.number))
                .or(exact.filter(|&&at| self.fields[at].id.is_none())),
            // Delta's names ignore case.
            false => exact
                .or_else(|| names.find_map(|name| self.by_folded_name.get(&name.to_lowercase()))),
        };
        found.copied()
    }
}
