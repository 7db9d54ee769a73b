//! Finds the table's columns among a file's, and a composite type's fields among a struct's.

use super::types::{Field, FileType};
use super::vector::{Data, Vector};
use crate::definition::{Binding, ColumnType, Matcher};
use crate::format::ReadPlan;
use crate::format::plan::lacks_column;
use crate::{Error, Notice, Result, SqlState};

const MAX_NAMES_SHOWN: usize = 20;

/// A column of the table that the scan converts and the file has.
pub struct Bound {
    pub column: usize,
    /// Its field's place among the file's.
    pub place: usize,
    pub members: Members,
}

/// What fills the composite types within a column. For a struct it has an entry for each field of
/// the type, and for a union one for each variant. A list has those of its items.
#[derive(Default)]
pub struct Members(Vec<Option<(usize, Members)>>);

impl Members {
    /// The place of the struct's field that fills this field of the type, and the members of that.
    pub fn get(&self, index: usize) -> Option<(usize, &Self)> {
        let (place, members) = self.0.get(index)?.as_ref()?;
        Some((*place, members))
    }

    /// Those of one value, which in a union are its variant's.
    pub fn of_row(&self, vector: &Vector, row: usize) -> &Self {
        match &vector.data {
            Data::Union(tags, variants) if let Some((at, members)) = self.get(tags[row].into()) => {
                members.of_row(&variants[at], row)
            }
            _ => self,
        }
    }
}

/// Also gives warnings of what the object at `url` lacks. Every column is checked, needed or not.
pub fn bind(plan: &ReadPlan, fields: &[Field], url: &str) -> Result<(Vec<Bound>, Vec<Notice>)> {
    let (table, columns) = (&plan.table, plan.file_columns());
    let names: Vec<&str> = (columns.iter())
        .map(|&column| table.columns[column].name_in_file())
        .collect();
    let mut places = find("", &plan.matcher, &names, fields)?;
    let has_hive_names = (fields.iter().enumerate()).all(|(at, f)| f.name == format!("_col{at}"));
    if has_hive_names && places.iter().all(Option::is_none) {
        (places.iter_mut().zip(0..fields.len())).for_each(|(place, at)| *place = Some(at));
    }
    let mut binder = Binder {
        plan,
        lacking: Vec::new(),
    };
    if !table.fill_missing_fields
        && places.iter().any(Option::is_some)
        && let Some(at) = places.iter().position(Option::is_none)
    {
        return Err(missing(names[at], fields));
    }
    binder.check("", &names, &places, fields)?;

    let mut bound = Vec::new();
    for ((column, name), place) in columns.into_iter().zip(names).zip(places) {
        let is_needed = plan.targets[column].is_some();
        if let Some(place) = place.filter(|_| is_needed || table.strict) {
            let members = binder.members(name, &fields[place].ty, &table.columns[column].ty)?;
            bound.extend(is_needed.then_some(Bound {
                column,
                place,
                members,
            }));
        }
    }
    let warning = |name: &String| lacks_column(name, url);
    Ok((bound, binder.lacking.iter().map(warning).collect()))
}

/// Each name's field. Here and below, `parent` is empty, or a struct's path with a closing dot.
fn find(
    parent: &str,
    matcher: &Matcher,
    names: &[&str],
    fields: &[Field],
) -> Result<Vec<Option<usize>>> {
    let bindings = matcher.bind(fields.iter().map(|field| field.name.as_str()));
    let place = |(name, binding)| match binding {
        Binding::Missing => Ok(None),
        Binding::Field(at) => Ok(Some(at)),
        Binding::Repeated(_) | Binding::Ambiguous => Err(ambiguous(parent, name, fields)),
    };
    names.iter().copied().zip(bindings).map(place).collect()
}

struct Binder<'a> {
    plan: &'a ReadPlan,
    /// The paths of what is filled with NULL.
    lacking: Vec<String>,
}

impl Binder<'_> {
    fn check(
        &mut self,
        parent: &str,
        names: &[&str],
        places: &[Option<usize>],
        fields: &[Field],
    ) -> Result<()> {
        let table = &self.plan.table;
        if !names.is_empty() && places.iter().all(Option::is_none) {
            return Err(unrelated(parent, names, fields));
        }
        if table.strict {
            let mut is_taken = vec![false; fields.len()];
            places.iter().flatten().for_each(|&at| is_taken[at] = true);
            let mut others = (fields.iter().zip(is_taken)).filter(|(_, is_taken)| !is_taken);
            let is_lost = |name: &str| !(parent.is_empty() && self.plan.has_elsewhere(name));
            if let Some((field, _)) = others.find(|(field, _)| is_lost(&field.name)) {
                return Err(self
                    .plan
                    .unknown_field("file's column", &format!("{parent}{}", field.name)));
            }
        }
        if table.fill_missing_fields {
            let lacking = (names.iter().zip(places)).filter(|(_, place)| place.is_none());
            (self.lacking).extend(lacking.map(|(name, _)| format!("{parent}{name}")));
        }
        Ok(())
    }

    fn members(&mut self, path: &str, stored: &FileType, ty: &ColumnType) -> Result<Members> {
        let entries: Result<_> = match (stored, ty) {
            (_, ColumnType::Array { element, .. }) => return self.members(path, stored, element),
            (FileType::List(item), _) => return self.members(path, item, ty),
            (FileType::Union(variants), _) => (variants.iter().enumerate())
                .map(|(at, variant)| Ok(Some((at, self.members(path, variant, ty)?))))
                .collect(),
            (FileType::Struct(fields), ColumnType::Composite(attributes)) => {
                let names: Vec<&str> = attributes.iter().map(|(name, _)| name.as_str()).collect();
                let parent = format!("{path}.");
                let places = find(
                    &parent,
                    &Matcher::new(names.iter().copied()),
                    &names,
                    fields,
                )?;
                self.check(&parent, &names, &places, fields)?;
                let entry = |((name, ty), place): (&(String, ColumnType), Option<usize>)| {
                    let Some(at) = place else { return Ok(None) };
                    let members = self.members(&format!("{parent}{name}"), &fields[at].ty, ty)?;
                    Ok(Some((at, members)))
                };
                attributes.iter().zip(places).map(entry).collect()
            }
            _ => Ok(Vec::new()),
        };
        entries.map(Members)
    }
}

fn missing(name: &str, fields: &[Field]) -> Error {
    let message = format!("the file has no column \"{name}\"");
    Error::new(SqlState::UNDEFINED_COLUMN, message)
        .with_detail(list("", fields))
        .with_hint(
            "Give the file's spelling in the column's option name. If the object is from before \
             the column was added, fill_missing_fields 'true' reads it as NULL.",
        )
}

fn unrelated(parent: &str, names: &[&str], fields: &[Field]) -> Error {
    let (owner, hint) = match parent.is_empty() {
        true => (
            "table",
            "Give the file's spelling in each column's option name. If the object does not belong \
             to the table, leave it out with file_filter.",
        ),
        false => (
            "type",
            "Name the type's fields as the file does, or declare the column as jsonb.",
        ),
    };
    let mut message = format!("the file has no column \"{parent}{}\"", names[0]);
    if names.len() > 1 {
        message += &format!(", nor any other that the {owner} names");
    }
    Error::new(SqlState::UNDEFINED_COLUMN, message)
        .with_detail(list(parent, fields))
        .with_hint(hint)
}

fn ambiguous(parent: &str, name: &str, fields: &[Field]) -> Error {
    let hint = match parent.is_empty() {
        true => "Give the exact spelling in the column's option name.",
        false => "Name the type's field exactly as the file does, or declare the column as json.",
    };
    let message = format!("the name \"{parent}{name}\" is ambiguous in the file");
    Error::new(SqlState::AMBIGUOUS_COLUMN, message)
        .with_detail(list(parent, fields))
        .with_hint(hint)
}

fn list(parent: &str, fields: &[Field]) -> String {
    let mut names: Vec<String> = (fields.iter().take(MAX_NAMES_SHOWN))
        .map(|field| format!("\"{:.100}\"", field.name.replace('\0', "")))
        .collect();
    if fields.len() > names.len() {
        names.push(format!("and {} more", fields.len() - names.len()));
    }
    match parent.strip_suffix('.') {
        _ if names.is_empty() => "It has none.".to_owned(),
        Some(path) => format!("The fields of \"{path}\" are {}.", names.join(", ")),
        None => format!("Its columns are {}.", names.join(", ")),
    }
}
