//! A Delta schema, which is Spark's as JSON.

use serde_json::Value as Json;

use crate::Result;
use crate::format::columnar::types::{Clock, FileType, Unit};
use crate::format::lake::schema::{Member, Schema, Type};
use crate::format::lake::value::Value;
use crate::format::lake::{damaged, json_tree};

/// How files know a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mapping {
    None,
    Name,
    Id,
}

pub fn parse(text: &str, mapping: Mapping) -> Result<Schema> {
    let schema = Parser { mapping, count: 0 }.members(&json_tree(text)?);
    schema.ok_or_else(|| damaged("its schema is not valid"))
}

struct Parser {
    mapping: Mapping,
    count: i32,
}

impl Parser {
    fn members(&mut self, json: &Json) -> Option<Vec<Member>> {
        json["fields"]
            .as_array()?
            .iter()
            .map(|field| self.member(field))
            .collect()
    }

    fn member(&mut self, field: &Json) -> Option<Member> {
        let (name, metadata) = (field["name"].as_str()?, &field["metadata"]);
        let physical = || metadata["delta.columnMapping.physicalName"].as_str();
        self.count += 1;
        let (number, stored_name) = match self.mapping {
            Mapping::None => (self.count, name),
            Mapping::Name => (self.count, physical()?),
            Mapping::Id => (
                metadata["delta.columnMapping.id"]
                    .as_i64()?
                    .try_into()
                    .ok()?,
                physical()?,
            ),
        };
        let is_void = field["type"] == "void";
        Some(Member {
            name: name.to_owned(),
            ty: self.ty(&field["type"])?,
            number,
            is_numbered: self.mapping == Mapping::Id && !is_void,
            stored_names: Vec::from_iter((!is_void).then(|| stored_name.to_owned())),
            default: Some(Value::Null),
        })
    }

    fn ty(&mut self, json: &Json) -> Option<Type> {
        let name = json.as_str().or(json["type"].as_str())?;
        Some(Type::Leaf(match name {
            "struct" => return self.members(json).map(Type::Struct),
            "array" => return Some(Type::List(self.ty(&json["elementType"])?.into())),
            "map" => {
                return Some(Type::Map(
                    [self.ty(&json["keyType"])?, self.ty(&json["valueType"])?].into(),
                ));
            }
            "udt" => return self.ty(&json["sqlType"]),
            "boolean" => FileType::Bool,
            "byte" => FileType::signed(8),
            "short" => FileType::signed(16),
            "integer" => FileType::signed(32),
            "long" => FileType::signed(64),
            "float" => FileType::Float4,
            "double" => FileType::Float8,
            "string" | "void" => FileType::Text,
            "binary" => FileType::Binary,
            "date" => FileType::Date,
            "timestamp" => FileType::Timestamp(Unit::Micros, Clock::Instant),
            "timestamp_ntz" => FileType::Timestamp(Unit::Micros, Clock::Wall),
            _ if name.starts_with("varchar(") || name.starts_with("char(") => FileType::Text,
            _ => {
                return Some(
                    Type::decimal(name).unwrap_or_else(|| Type::Unsupported(name.to_owned())),
                );
            }
        }))
    }
}
