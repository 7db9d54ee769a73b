//! The columns by which rows match, and the SQL that finds and updates a match.

use std::cell::RefCell;

use bucket_engine::{Error, SqlState};

use super::request::{Mode, Request, invalid};
use crate::pg::catalog::names;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::types;
use crate::pg::exec::plan::{Field, Given, Statement};
use crate::pg::exec::row::Row;
use crate::pg::exec::spi;
use crate::pg::heap::Assignment;
use crate::pg::heap::hash::RowHasher;
use crate::pg::runtime::datum::ArrayOf;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::text;

pub struct Matching {
    pub assignment: Assignment,
    /// Of the target, as `t`, and a row with the fields `c0`, `c1`…, as `given`.
    pub same_key: String,
    /// Gives the `tableoid` and `ctid` of each match of the given row.
    pub find: Statement,
    /// Updates the row at the given place. Absent if there is nothing to update.
    pub update: Option<Statement>,
    /// A unique index keeps out a second row with the key, so `find` is quick.
    pub has_index: bool,
    pub has_row_security: bool,
    /// Rows with different keys can get in each other's way, by another unique or exclusion constraint.
    pub has_other_keys: bool,
    hasher: Option<RefCell<RowHasher>>,
}

impl Matching {
    pub fn new(target: &Relation, fields: &[Field], given: Given, request: &Request) -> Self {
        let unique_keys = unique_keys(target);
        let assignment = assignment(target, fields, request, &unique_keys);
        let own = |place: usize| format!("t.{}", text::quote_identifier(&fields[place].name));
        let given_value = |place: usize| format!("given.c{place}");
        let compare = |place: usize, left: String, right: String, is_less: bool| {
            let (type_oid, (equal, less)) = (fields[place].type_oid, comparisons(&fields[place]));
            // A domain cannot be cast to the `anyenum` of an operator.
            let base = types::base_type(type_oid, -1).0;
            let cast = |value: String| {
                if base == type_oid {
                    value
                } else {
                    format!("{value}::{}", types::type_name(base, -1))
                }
            };
            types::operation(
                (&cast(left), base),
                if is_less { less } else { equal },
                (&cast(right), base),
            )
        };
        let same_key = Vec::from_iter(
            assignment
                .key
                .iter()
                .map(|&place| compare(place, own(place), given_value(place), false)),
        )
        .join(" AND ");
        let name = target.qualified_name();
        let find = Statement::plan(
            &format!("SELECT t.tableoid, t.ctid FROM given, {name} t WHERE {same_key}"),
            Some(given),
        );
        find.check_privileges();

        let list = |value: &dyn Fn(usize) -> String| {
            Vec::from_iter(assignment.assigned.iter().map(|&place| value(place))).join(", ")
        };
        let set = list(&|place| {
            format!(
                "{} = {}",
                text::quote_identifier(&fields[place].name),
                given_value(place)
            )
        });
        let is_it = format!(
            "t.ctid OPERATOR(pg_catalog.=) given.stored_row AND t.tableoid OPERATOR(pg_catalog.=) given.stored_table AND {same_key}"
        );
        let mut changes = format!(
            "pg_catalog.record_image_ne(ROW({}), ROW({}))",
            list(&own),
            list(&given_value)
        );
        if let Some(place) = assignment.latest {
            changes += &format!(
                " AND (pg_catalog.num_nulls({}) OPERATOR(pg_catalog.>) 0 OR NOT {})",
                own(place),
                compare(place, given_value(place), own(place), true)
            );
        }
        let has_row_security = names::has_row_security(target.oid);
        // Where a policy shields the row, UPDATE would drop a merged one in silence, and MERGE fails.
        let sql = match has_row_security && request.mode == Mode::Merge {
            true => format!(
                "MERGE INTO {name} t USING given ON {is_it} WHEN MATCHED AND {changes} THEN UPDATE SET {set}"
            ),
            false => format!("UPDATE {name} t SET {set} FROM given WHERE {is_it} AND {changes}"),
        };
        let update = (!assignment.assigned.is_empty()).then(|| Statement::plan(&sql, Some(given)));
        update.iter().for_each(Statement::check_privileges);
        let is_key = |name: &String| {
            assignment
                .key
                .iter()
                .any(|&place| fields[place].name == *name)
        };
        let has_index = unique_keys
            .iter()
            .any(|(_, columns)| columns.iter().all(is_key));
        let key_names = Vec::from_iter(assignment.key.iter().map(|&place| &*fields[place].name));
        Self {
            has_other_keys: has_other_keys(target, &key_names),
            hasher: RowHasher::new(fields, &assignment.key).map(RefCell::new),
            assignment,
            same_key,
            find,
            update,
            has_index,
            has_row_security,
        }
    }

    /// Of a row's key. `None` if a type has no hash function.
    pub fn hash(&self, row: &Row) -> Option<u64> {
        Some(self.hasher.as_ref()?.borrow_mut().hash(row))
    }

    pub fn key_names(&self) -> impl Iterator<Item = String> {
        self.assignment
            .key
            .iter()
            .map(|&place| self.assignment.names[place].clone())
    }
}

fn assignment(
    target: &Relation,
    fields: &[Field],
    request: &Request,
    unique_keys: &[(bool, Vec<String>)],
) -> Assignment {
    let places = |argument: &str, names: &[String]| {
        let mut places = Vec::new();
        for name in names {
            let place = place_of(target, fields, argument, name);
            if places.contains(&place) {
                raise(invalid(format!(
                    "{argument} names column \"{name}\" more than once"
                )));
            }
            places.push(place);
        }
        if places.is_empty() {
            raise(invalid(format!("{argument} names no column")));
        }
        places
    };
    let primary = unique_keys.iter().find(|(is_primary, _)| *is_primary);
    let key = match (&request.match_columns, primary) {
        (Some(names), _) => places("match_columns", names),
        (None, Some((_, names))) => places("the primary key", names),
        (None, None) => raise(
            invalid(format!(
                "\"{}\" has no primary key to match rows by",
                target.name
            ))
            .with_hint("Name the columns, as in match_columns => '{id}'."),
        ),
    };
    let assigned = match &request.update_columns {
        Some(names) => places("update_columns", names),
        None if request.mode.updates() => (0..fields.len())
            .filter(|place| !key.contains(place))
            .collect(),
        None => Vec::new(),
    };
    if let Some(&both) = assigned.iter().find(|place| key.contains(place)) {
        raise(invalid(format!(
            "update_columns names \"{}\", by which rows match",
            fields[both].name
        )));
    }
    if request.mode == Mode::Update && assigned.is_empty() {
        raise(invalid(
            "there is nothing to update: rows match by every column that is loaded".to_owned(),
        ));
    }
    let latest =
        (request.latest_by.as_ref()).map(|name| place_of(target, fields, "latest_by", name));
    if let Some(latest) = latest {
        comparisons(&fields[latest]);
        if request.mode.updates() && !assigned.contains(&latest) {
            raise(invalid(format!("latest_by names \"{}\", which is not updated", fields[latest].name))
                .with_detail("The target's value would never rise, so an earlier row could overwrite a later one."));
        }
    }
    Assignment {
        names: fields.iter().map(|field| field.name.clone()).collect(),
        key,
        assigned,
        latest,
    }
}

/// A name is taken as it stands, or else as SQL would fold it.
fn place_of(target: &Relation, fields: &[Field], argument: &str, name: &str) -> usize {
    let spellings = [name.to_owned(), name.to_ascii_lowercase()];
    let own = spellings
        .iter()
        .find(|&name| target.attributes.iter().any(|own| own.column.name == *name));
    let message = match own {
        Some(own) => match fields.iter().position(|field| field.name == *own) {
            Some(place) => return place,
            None => format!("{argument} names column \"{name}\", which the source does not have"),
        },
        None => format!(
            "{argument} names column \"{name}\", which \"{}\" does not have",
            target.name
        ),
    };
    raise(Error::new(SqlState::UNDEFINED_COLUMN, message))
}

fn comparisons(field: &Field) -> (crate::pg::Oid, crate::pg::Oid) {
    types::comparisons(field.type_oid).unwrap_or_else(|| {
        let message = format!(
            "cannot compare rows by column \"{}\", as type {} has no order",
            field.name,
            types::type_name(field.type_oid, -1)
        );
        raise(Error::new(SqlState::UNDEFINED_FUNCTION, message))
    })
}

fn has_other_keys(target: &Relation, key: &[&str]) -> bool {
    const SQL: &str = "
        WITH RECURSIVE tree (oid) AS (SELECT $1 UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
        SELECT FROM tree JOIN pg_index ON indrelid = tree.oid
        WHERE indisexclusion OR indisunique AND NOT $2 <@ ARRAY(
          SELECT attname::text COLLATE \"default\" FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1]))";
    !spi::query_as_superuser(SQL, &[&target.oid, &ArrayOf(key, |name| *name)], |_| ()).is_empty()
}

/// The columns of each unique index that has neither expressions nor a condition, and whether it is
/// the primary key.
fn unique_keys(target: &Relation) -> Vec<(bool, Vec<String>)> {
    const SQL: &str = "
        SELECT indisprimary, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $1 AND attnum = ANY (indkey[:indnkeyatts - 1]))
        FROM pg_index WHERE indrelid = $1 AND indisunique AND indexprs IS NULL AND indpred IS NULL";
    spi::query_as_superuser(SQL, &[&target.oid], |row| {
        (row.get(0) == Some(true), row.get(1).unwrap_or_default())
    })
}
