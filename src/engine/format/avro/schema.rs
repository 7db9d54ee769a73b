//! Reads a schema into what its values mean, and how they are stored.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value as Json;

use crate::format::columnar::damaged;
use crate::format::columnar::limits::{self, MAX_COLUMNS};
use crate::format::columnar::types::{Clock, Field, FileType, Unit};
use crate::{Error, Result, SqlState, memory};

const MAX_SCHEMA_BYTES: u64 = 8 << 20;
/// What serde_json's tree may take for each byte of its text.
const TREE_BYTES: usize = 16;
/// A named type is kept apart from every type that holds it.
const MAX_KEPT_BYTES: u64 = 64 << 20;
const MAX_VARIANTS: u64 = 256;
/// Of a schema that is no record, as in Spark.
const ONLY_FIELD: &str = "value";

/// How a value is stored.
#[derive(Clone)]
pub enum Stored {
    Null,
    Bool,
    Int,
    Long,
    Float,
    Double,
    /// Of a fixed size, or else counted.
    Bytes(Option<usize>),
    Decimal(Option<usize>),
    /// A decimal with a scale of its own.
    BigDecimal,
    Enum(Symbols),
    /// Also a map, as an array of records of a key and a value.
    Array(Box<Stored>),
    Record(Vec<Stored>),
    /// For each branch its place among the variants, which leave out `null`.
    Union(Vec<Option<u8>>, Vec<Stored>),
}

#[derive(Clone)]
pub struct Symbols {
    pub bytes: Bytes,
    pub places: Arc<[Range<u32>]>,
}

#[derive(Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub stored: Vec<Stored>,
}

type Typed = (FileType, Stored);

impl Schema {
    pub fn read(text: &[u8]) -> Result<Self> {
        limits::check("its schema", text.len() as u64, MAX_SCHEMA_BYTES, "bytes")?;
        memory::require(text.len() * TREE_BYTES)?;
        let json: Json = serde_json::from_slice(&without_odd_floats(text)).map_err(|error| {
            match error.to_string().starts_with("recursion limit") {
                true => Error::new(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "the file's schema is nested too deeply",
                )
                .with_detail("The limit is 127 levels of JSON."),
                false => damaged(format!("its schema is not JSON: {error}")),
            }
        })?;
        Ok(match Parser::default().parse(&json, "", 0)? {
            (FileType::Struct(fields), Stored::Record(stored)) => Self { fields, stored },
            (ty, stored) => Self {
                fields: vec![Field::new(ONLY_FIELD.to_owned(), ty)],
                stored: vec![stored],
            },
        })
    }
}

/// Python writes a default of NaN or infinity as a bare word, which is no JSON. No default is used.
fn without_odd_floats(mut rest: &[u8]) -> Vec<u8> {
    let (mut json, mut is_quoted) = (Vec::with_capacity(rest.len()), false);
    while let Some(&byte) = rest.first() {
        let word = || (rest.strip_prefix(b"NaN")).or_else(|| rest.strip_prefix(b"Infinity"));
        if !is_quoted && let Some(after) = word() {
            json.push(b'0');
            rest = after;
            continue;
        }
        is_quoted ^= byte == b'"';
        let (taken, after) = rest.split_at(rest.len().min(1 + usize::from(byte == b'\\')));
        json.extend_from_slice(taken);
        rest = after;
    }
    json
}

/// How much a schema holds once every name in it stands for its type.
#[derive(Clone, Copy, Default)]
struct Size {
    types: usize,
    name_bytes: usize,
}

struct Named {
    typed: Typed,
    size: Size,
    levels: usize,
}

#[derive(Default)]
struct Parser {
    /// By full name. `None` within its own definition.
    named: HashMap<String, Option<Named>>,
    size: Size,
    deepest: usize,
    /// Of the full names, each of which repeats its namespace.
    full_name_bytes: usize,
    kept_bytes: usize,
}

fn invalid(why: &str) -> Error {
    damaged(format!("its schema is not valid: {why}"))
}

fn text<'a>(json: &'a Json, key: &str) -> Result<&'a str> {
    (json[key].as_str()).ok_or_else(|| invalid(&format!("a type or field has no \"{key}\"")))
}

fn list<'a>(json: &'a Json, key: &str) -> Result<&'a Vec<Json>> {
    (json[key].as_array()).ok_or_else(|| invalid(&format!("a type has no \"{key}\"")))
}

/// Some writers put numbers in quotes.
fn number(json: &Json) -> Option<i64> {
    json.as_i64().or_else(|| json.as_str()?.parse().ok())
}

impl Parser {
    fn grow(&mut self, types: usize, name_bytes: usize, depth: usize) -> Result<()> {
        self.size.types += types;
        self.size.name_bytes += name_bytes;
        self.deepest = self.deepest.max(depth);
        limits::check_depth(depth)?;
        let (types, names) = (self.size.types as u64, self.size.name_bytes as u64);
        limits::check("its schema", types, MAX_COLUMNS as u64, "columns")?;
        limits::check("its schema", names, MAX_SCHEMA_BYTES, "bytes")
    }

    fn full_name(&mut self, name: &str, namespace: &str) -> Result<String> {
        self.full_name_bytes += namespace.len() + name.len();
        let bytes = self.full_name_bytes as u64;
        limits::check("its schema", bytes, MAX_SCHEMA_BYTES, "bytes")?;
        Ok(match name.contains('.') || namespace.is_empty() {
            true => name.trim_start_matches('.').to_owned(),
            false => format!("{namespace}.{name}"),
        })
    }

    fn parse(&mut self, json: &Json, namespace: &str, depth: usize) -> Result<Typed> {
        let kind = match json {
            Json::Array(branches) => return self.union(branches, namespace, depth),
            Json::String(kind) => kind,
            Json::Object(object) => match object.get("type") {
                Some(Json::String(kind)) => kind,
                Some(inner) => return self.parse(inner, namespace, depth),
                None => return Err(invalid("a type has no \"type\"")),
            },
            _ => return Err(invalid("a type is missing")),
        };
        self.grow(1, 0, depth)?;
        let plain = match (kind.as_str(), json.is_object()) {
            ("null", _) => (FileType::Text, Stored::Null),
            ("boolean", _) => (FileType::Bool, Stored::Bool),
            ("int", _) => (FileType::signed(32), Stored::Int),
            ("long", _) => (FileType::signed(64), Stored::Long),
            ("float", _) => (FileType::Float4, Stored::Float),
            ("double", _) => (FileType::Float8, Stored::Double),
            ("bytes", _) => (FileType::Binary, Stored::Bytes(None)),
            ("string", _) => (FileType::Text, Stored::Bytes(None)),
            ("array", true) => return self.array(json, namespace, depth),
            ("map", true) => {
                let (ty, stored) = self.parse(&json["values"], namespace, depth + 1)?;
                let entry = Stored::Record(vec![Stored::Bytes(None), stored]);
                let ty = FileType::Map(Box::new([FileType::Text, ty]));
                (ty, Stored::Array(Box::new(entry)))
            }
            ("record" | "error" | "enum" | "fixed", true) => {
                return self.define(json, kind, namespace, depth);
            }
            (name, _) => return self.refer(name, namespace, depth),
        };
        with_logical_type(json, plain)
    }

    /// Iceberg marks an array as a map if the keys are not strings.
    fn array(&mut self, json: &Json, namespace: &str, depth: usize) -> Result<Typed> {
        let (item, stored) = self.parse(&json["items"], namespace, depth + 1)?;
        let ty = match (item, &stored) {
            (FileType::Struct(sides), Stored::Record(_))
                if json["logicalType"] == "map" && sides.len() == 2 =>
            {
                FileType::Map(Box::new([0, 1].map(|side| sides[side].ty.clone())))
            }
            (item, _) => FileType::List(Box::new(item)),
        };
        Ok((ty, Stored::Array(Box::new(stored))))
    }

    fn union(&mut self, branches: &[Json], namespace: &str, depth: usize) -> Result<Typed> {
        limits::check("a union", branches.len() as u64, MAX_VARIANTS, "branches")?;
        let (mut places, mut types, mut variants) = (Vec::new(), Vec::new(), Vec::new());
        for branch in branches {
            if branch == "null" {
                places.push(None);
                continue;
            }
            match self.parse(branch, namespace, depth)? {
                (_, Stored::Null) => places.push(None),
                (_, Stored::Union(..)) => return Err(invalid("a union holds a union")),
                (ty, stored) => {
                    places.push(Some(variants.len() as u8));
                    types.push(ty);
                    variants.push(stored);
                }
            }
        }
        let ty = match types.len() {
            0 => {
                self.grow(1, 0, depth)?;
                variants.push(Stored::Null);
                FileType::Text
            }
            1 => types.remove(0),
            _ => FileType::Union(types),
        };
        Ok((ty, Stored::Union(places, variants)))
    }

    fn define(&mut self, json: &Json, kind: &str, namespace: &str, depth: usize) -> Result<Typed> {
        let namespace = json["namespace"].as_str().unwrap_or(namespace);
        let name = self.full_name(json["name"].as_str().unwrap_or_default(), namespace)?;
        self.named.insert(name.clone(), None);
        let (before, deepest) = (self.size, std::mem::replace(&mut self.deepest, depth));
        let typed = match kind {
            "enum" => (FileType::Text, Stored::Enum(symbols(json)?)),
            "fixed" => {
                let size = number(&json["size"]).and_then(|size| usize::try_from(size).ok());
                let size = size.ok_or_else(|| invalid("a fixed type has no \"size\""))?;
                with_logical_type(json, (FileType::Binary, Stored::Bytes(Some(size))))?
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                self.record(json, namespace, depth)?
            }
        };
        let named = Named {
            typed: typed.clone(),
            size: Size {
                types: self.size.types - before.types,
                name_bytes: self.size.name_bytes - before.name_bytes,
            },
            levels: self.deepest - depth,
        };
        self.kept_bytes += named.size.types * size_of::<(Field, Stored)>() + named.size.name_bytes;
        limits::check(
            "its schema",
            self.kept_bytes as u64,
            MAX_KEPT_BYTES,
            "bytes",
        )?;
        self.deepest = self.deepest.max(deepest);
        self.named.insert(name, Some(named));
        Ok(typed)
    }

    fn record(&mut self, json: &Json, namespace: &str, depth: usize) -> Result<Typed> {
        let (mut fields, mut members) = (Vec::new(), Vec::new());
        for field in list(json, "fields")? {
            let name = text(field, "name")?.to_owned();
            self.grow(0, name.len(), depth)?;
            let (ty, stored) = self.parse(&field["type"], namespace, depth + 1)?;
            let id = number(&field["field-id"]).and_then(|id| id.try_into().ok());
            fields.push(Field { name, ty, id });
            members.push(stored);
        }
        Ok((FileType::Struct(fields), Stored::Record(members)))
    }

    fn refer(&mut self, name: &str, namespace: &str, depth: usize) -> Result<Typed> {
        let full_name = self.full_name(name, namespace)?;
        let shown: String = name.chars().take(100).collect();
        let named = match self.named.get(&full_name).or_else(|| self.named.get(name)) {
            Some(Some(named)) => named,
            Some(None) => {
                return Err(Error::unsupported(format!(
                    "the file's schema is recursive: type {shown:?} holds itself"
                ))
                .with_hint("Convert the file to JSON."));
            }
            None => return Err(invalid(&format!("type {shown:?} is not defined"))),
        };
        let (typed, size, levels) = (named.typed.clone(), named.size, named.levels);
        self.grow(size.types, size.name_bytes, depth + levels)?;
        Ok(typed)
    }
}

fn symbols(json: &Json) -> Result<Symbols> {
    let (mut bytes, mut places) = (Vec::new(), Vec::new());
    for symbol in list(json, "symbols")? {
        let symbol = (symbol.as_str()).ok_or_else(|| invalid("a symbol is no string"))?;
        let start = bytes.len() as u32;
        bytes.extend_from_slice(symbol.as_bytes());
        places.push(start..bytes.len() as u32);
    }
    Ok(Symbols {
        bytes: bytes.into(),
        places: places.into(),
    })
}

/// One that is unknown, or does not suit the type, is ignored, as the specification says.
fn with_logical_type(json: &Json, plain: Typed) -> Result<Typed> {
    use {FileType as F, Stored as S};
    let Some(logical) = json["logicalType"].as_str() else {
        return Ok(plain);
    };
    let clock = match logical.starts_with("local-") || json["adjust-to-utc"] == false {
        true => Clock::Wall,
        false => Clock::Instant,
    };
    let ty = match (logical.trim_start_matches("local-"), &plain) {
        ("decimal", &(F::Binary, S::Bytes(size))) => return Ok((decimal(json)?, S::Decimal(size))),
        ("big-decimal", (F::Binary, S::Bytes(None))) => {
            let (precision, scale) = (0, 0);
            return Ok((F::Decimal { precision, scale }, S::BigDecimal));
        }
        ("uuid", (F::Text, S::Bytes(None))) => F::UuidText,
        ("uuid", (_, S::Bytes(Some(16)))) => F::Uuid,
        ("duration", (_, S::Bytes(Some(12)))) => F::Interval,
        ("date", (_, S::Int)) => F::Date,
        ("time-millis", (_, S::Int)) => F::Time(Unit::Millis),
        ("time-micros", (_, S::Long)) => F::Time(Unit::Micros),
        ("timestamp-millis", (_, S::Long)) => F::Timestamp(Unit::Millis, clock),
        ("timestamp-micros", (_, S::Long)) => F::Timestamp(Unit::Micros, clock),
        ("timestamp-nanos", (_, S::Long)) => F::Timestamp(Unit::Nanos, clock),
        _ => return Ok(plain),
    };
    Ok((ty, plain.1))
}

/// Its bytes could pass for digits, so an odd one is not read as bytes.
fn decimal(json: &Json) -> Result<FileType> {
    let scale = match &json["scale"] {
        Json::Null => Some(0),
        scale => number(scale).and_then(|scale| u8::try_from(scale).ok()),
    };
    let scale = scale.ok_or_else(|| invalid("a decimal's scale is not between 0 and 255"))?;
    let precision = number(&json["precision"]).and_then(|digits| u16::try_from(digits).ok());
    let precision = precision.filter(|&digits| digits >= scale.into());
    Ok(FileType::Decimal {
        precision: precision.unwrap_or(0),
        scale,
    })
}
