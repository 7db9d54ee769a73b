//! An Iceberg schema, with its name mapping and its default values.

use std::collections::HashMap;

use serde_json::Value as Json;

use crate::Result;
use crate::format::columnar::item::Item;
use crate::format::columnar::types::{Clock, FileType, Unit};
use crate::format::lake::schema::{Member, Schema, Type};
use crate::format::lake::value::Value;
use crate::format::lake::{damaged, json_tree};

pub fn parse(text: &str, mapping: &Json) -> Result<Schema> {
    members(&json_tree(text)?, mapping).ok_or_else(|| damaged("its schema is not valid"))
}

/// Finds a field's entry by its id, among those of a name mapping's level.
fn index<'a>(mapping: &'a Json) -> impl Fn(&Json) -> &'a Json {
    let entries = mapping.as_array().into_iter().flatten();
    let by_id: HashMap<_, _> = entries
        .map(|entry| (entry["field-id"].as_i64(), entry))
        .collect();
    move |id| by_id.get(&id.as_i64()).copied().unwrap_or(&Json::Null)
}

fn members(json: &Json, mapping: &Json) -> Option<Vec<Member>> {
    let entry_of = index(mapping);
    let member = |field: &Json| {
        let mapped = entry_of(&field["id"]);
        let ty = parse_type(&field["type"], &mapped["fields"])?;
        let names = mapped["names"].as_array().into_iter().flatten();
        let is_void = field["type"] == "unknown";
        Some(Member {
            name: field["name"].as_str()?.to_owned(),
            number: field["id"].as_i64()?.try_into().ok()?,
            is_numbered: !is_void,
            stored_names: (names.filter_map(Json::as_str).filter(|_| !is_void))
                .map(str::to_owned)
                .collect(),
            default: match &field["initial-default"] {
                Json::Null if field["required"] == true => None,
                default => Some(value(default, &ty)?),
            },
            ty,
        })
    };
    json["fields"].as_array()?.iter().map(member).collect()
}

fn parse_type(json: &Json, mapping: &Json) -> Option<Type> {
    let part = |name: &str| {
        parse_type(
            &json[name],
            &index(mapping)(&json[format!("{name}-id")])["fields"],
        )
    };
    let name = json.as_str().or(json["type"].as_str())?;
    Some(Type::Leaf(match name {
        "struct" => return members(json, mapping).map(Type::Struct),
        "list" => return Some(Type::List(part("element")?.into())),
        "map" => return Some(Type::Map([part("key")?, part("value")?].into())),
        "boolean" => FileType::Bool,
        "int" => FileType::signed(32),
        "long" => FileType::signed(64),
        "float" => FileType::Float4,
        "double" => FileType::Float8,
        "date" => FileType::Date,
        "time" => FileType::Time(Unit::Micros),
        "timestamp" => FileType::Timestamp(Unit::Micros, Clock::Wall),
        "timestamptz" => FileType::Timestamp(Unit::Micros, Clock::Instant),
        "timestamp_ns" => FileType::Timestamp(Unit::Nanos, Clock::Wall),
        "timestamptz_ns" => FileType::Timestamp(Unit::Nanos, Clock::Instant),
        "string" | "unknown" => FileType::Text,
        "uuid" => FileType::Uuid,
        // A shape is stored as well-known binary.
        _ if ["binary", "fixed[", "geometry", "geography"]
            .iter()
            .any(|it| name.starts_with(it)) =>
        {
            FileType::Binary
        }
        _ => {
            return Some(Type::decimal(name).unwrap_or_else(|| Type::Unsupported(name.to_owned())));
        }
    }))
}

/// By the specification's JSON for a single value.
fn value(json: &Json, ty: &Type) -> Option<Value> {
    let each = |json: &Json, ty| {
        json.as_array()?
            .iter()
            .map(|item| value(item, ty))
            .collect::<Option<Vec<_>>>()
    };
    match (json, ty) {
        (Json::Null, _) => Some(Value::Null),
        (Json::String(digits), Type::Leaf(FileType::Binary)) => Value::of_hex(digits),
        (Json::String(text), Type::Leaf(ty)) => Value::parse(text, ty),
        (Json::Bool(_) | Json::Number(_), Type::Leaf(ty)) => Value::parse(&json.to_string(), ty),
        (_, Type::List(item)) => each(json, item).map(Value::List),
        (_, Type::Map(sides)) => {
            let entries = each(&json["keys"], &sides[0])?
                .into_iter()
                .zip(each(&json["values"], &sides[1])?);
            Some(Value::List(
                entries
                    .map(|(key, value)| Value::List(vec![key, value]))
                    .collect(),
            ))
        }
        (Json::Object(given), Type::Struct(members)) => {
            let field = |member: &Member| match given.get(&member.number.to_string()) {
                Some(own) => value(own, &member.ty),
                None => Some(member.default.clone().unwrap_or(Value::Null)),
            };
            members
                .iter()
                .map(field)
                .collect::<Option<_>>()
                .map(Value::List)
        }
        _ => None,
    }
}

/// By the specification's bytes for a single value. They may be from before the type was widened.
pub fn bound(bytes: &[u8], ty: &FileType) -> Option<Value> {
    let item = match (ty, bytes.len()) {
        (FileType::Bool, 1) => Item::Bool(bytes[0] != 0),
        (FileType::Float4 | FileType::Float8, 4) => {
            Item::Float4(f32::from_le_bytes(bytes.try_into().ok()?))
        }
        (FileType::Float8, _) => Item::Float8(f64::from_le_bytes(bytes.try_into().ok()?)),
        (FileType::Timestamp(..), 4) => Item::of_int(
            &FileType::Date,
            i32::from_le_bytes(bytes.try_into().ok()?).into(),
        ),
        (FileType::Int { .. } | FileType::Date, 4) => {
            Item::Int(i32::from_le_bytes(bytes.try_into().ok()?).into())
        }
        (FileType::Int { .. } | FileType::Time(_) | FileType::Timestamp(..), _) => {
            Item::Int(i64::from_le_bytes(bytes.try_into().ok()?).into())
        }
        _ => Item::of_bytes(ty, bytes),
    };
    Value::of(&item, ty)
}

/// Java sorts UUIDs as signed numbers, which only differs where the first bits do.
pub fn bounds(lower: Option<&[u8]>, upper: Option<&[u8]>, ty: &FileType) -> Option<[Value; 2]> {
    let (lower, upper) = (lower?, upper?);
    let bounds = [bound(lower, ty)?, bound(upper, ty)?];
    let is_ordered = *ty != FileType::Uuid
        || lower == upper
        || (lower[0] ^ upper[0] < 0x80 && lower[..8] != upper[..8]);
    match bounds {
        // The values at either end may differ from these in their second half.
        [Value::Bytes(lower), Value::Bytes(upper)] if *ty == FileType::Uuid && lower != upper => {
            let ends = [(lower, 0), (upper, 0xFF)]
                .map(|(bytes, fill)| Value::Bytes([&bytes[..8], &[fill; 8]].concat()));
            is_ordered.then_some(ends)
        }
        bounds => Some(bounds),
    }
}
