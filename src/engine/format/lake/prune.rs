//! Rules out files by what a log says of their columns.

use std::sync::Arc;

use super::Context;
use super::schema::{Member, Schema, Type};
use super::value::Value;
use crate::definition::{Binding, Matcher};
use crate::format::columnar::sift::Summary;
use crate::format::columnar::types::FileType;
use crate::value::input::Target;
use crate::{Error, Result, SqlState};

const MAX_NAMES_SHOWN: usize = 20;

/// The query's conditions, on the table's own columns.
pub struct Pruner {
    targets: Arc<[(usize, Target)]>,
    /// Each with its place among the targets.
    tested: Vec<(Member, FileType, usize)>,
}

/// What is known of a column in some files.
pub struct Known {
    pub may_have_nulls: bool,
    pub may_have_values: bool,
    /// No value but NaN lies outside them.
    pub bounds: Option<[Value; 2]>,
}

impl Known {
    pub fn constant(value: &Value) -> Self {
        let is_null = *value == Value::Null;
        Self {
            may_have_nulls: is_null,
            may_have_values: !is_null,
            bounds: (!is_null).then(|| [value.clone(), value.clone()]),
        }
    }

    pub fn may_pass(&self, ty: &FileType, target: &Target) -> bool {
        let summary = Summary {
            may_have_nulls: self.may_have_nulls,
            may_have_values: self.may_have_values,
            bounds: (self.bounds.as_ref())
                .map(|bounds| bounds.each_ref().map(|bound| bound.item(ty))),
        };
        summary.may_pass(ty, target)
    }
}

/// Above every string that starts with `prefix`.
pub fn after_prefix(mut prefix: Vec<u8>) -> Value {
    prefix.push(0xFF);
    Value::Bytes(prefix)
}

impl Pruner {
    /// Fails if the foreign table has a column that `schema` lacks, even if no file is read.
    pub fn new(context: &Context, schema: &Schema) -> Result<Self> {
        let columns = context.table.columns.iter().enumerate();
        let columns = Vec::from_iter(columns.filter(|(_, column)| column.is_in_file()));
        let matcher = Matcher::new(columns.iter().map(|(_, column)| column.name_in_file()));
        let bindings = matcher.bind(schema.iter().map(|member| member.name.as_str()));
        let mut tested = Vec::new();
        for ((number, column), binding) in columns.into_iter().zip(bindings) {
            let target = context.tests.iter().position(|(own, _)| *own == number);
            match (binding, target) {
                (Binding::Missing, _) if !context.table.fill_missing_fields => {
                    return Err(missing(column.name_in_file(), schema));
                }
                (Binding::Field(place), Some(target)) if let Type::Leaf(ty) = &schema[place].ty => {
                    tested.push((schema[place].clone(), ty.clone(), target));
                }
                _ => {}
            }
        }
        let targets = context.tests.clone();
        Ok(Self { targets, tested })
    }

    pub fn is_idle(&self) -> bool {
        self.tested.is_empty()
    }

    /// Whether `may_pass` holds for every column that has conditions.
    pub fn admits(&self, may_pass: impl Fn(&Member, &FileType, &Target) -> bool) -> bool {
        (self.tested.iter())
            .all(|(member, ty, target)| may_pass(member, ty, &self.targets[*target].1))
    }
}

fn missing(name: &str, schema: &Schema) -> Error {
    let shown = schema.iter().take(MAX_NAMES_SHOWN);
    let mut names =
        Vec::from_iter(shown.map(|it| format!("\"{:.100}\"", it.name.replace('\0', ""))));
    if schema.len() > names.len() {
        names.push(format!("and {} more", schema.len() - names.len()));
    }
    Error::new(SqlState::UNDEFINED_COLUMN, format!("this version of the table has no column \"{name}\""))
        .with_detail(format!("Its columns are {}.", names.join(", ")))
        .with_hint("Give its name in the column's option name. If it was added later, fill_missing_fields 'true' reads it as NULL.")
}
