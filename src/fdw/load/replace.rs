//! Deletes the rows that came from an object before.

use std::ops::Range;

use bucket_engine::{Error, SqlState};

use super::request::invalid;
use super::score::Shared;
use super::source::Source;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::types;
use crate::pg::exec::plan::{Field, Given, Statement};
use crate::pg::exec::row::RowBuffer;
use crate::pg::runtime::datum::SqlType;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::text;

pub struct Replacing {
    of_objects: String,
    of_members: String,
    given: Given,
}

impl Replacing {
    pub fn new(target: &Relation, source: &Source) -> Self {
        let Some(field) = source.key_field().map(|place| &source.fields[place]) else {
            raise(
                invalid(format!("the mode 'replace' needs a column of \"{}\" that holds each row's object", target.name))
                    .with_hint("Give the foreign table a column with OPTIONS (meta 'key'), and the target one of the same name."),
            );
        };
        if !types::is_text(field.type_oid) {
            let message = format!(
                "the mode 'replace' needs column \"{}\" to be text or varchar",
                field.name
            );
            raise(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let (name, key) = (target.qualified_name(), text::quote_identifier(&field.name));
        let given = Given::new(&[
            Field::of_type("key", <str as SqlType>::OID),
            Field::bigint("object"),
        ]);
        // An index helps the first test, and a collation that ignores case cannot mislead the second.
        let counted = |tables: &str, condition: String| {
            format!(
                "WITH gone AS (DELETE FROM {name} t USING {tables} WHERE {condition} RETURNING given.object)
                 SELECT object, pg_catalog.count(*) FROM gone GROUP BY object"
            )
        };
        let of_objects = counted(
            "given",
            format!(
                "t.{key} OPERATOR(pg_catalog.=) given.key AND t.{key} COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.=) given.key"
            ),
        );
        // Each key is cut at each length, so that one pass with a hash join serves any number of archives.
        let of_members = counted(
            "given, (SELECT DISTINCT pg_catalog.length(key) FROM given) lengths (length)",
            format!(
                "pg_catalog.left(t.{key}, lengths.length) COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.=) given.key"
            ),
        );
        Statement::plan(&of_objects, Some(given)).check_privileges();
        Self {
            of_objects,
            of_members,
            given,
        }
    }

    pub fn delete(&self, objects: Range<usize>, score: &Shared) {
        let mut objects = Vec::from_iter(
            objects.filter(|&object| !score.borrow().objects[object].counts.has_failed),
        );
        self.run(&self.of_objects, &objects, "", score);
        objects.retain(|&object| score.borrow().objects[object].may_have_had_members);
        if !objects.is_empty() {
            self.run(&self.of_members, &objects, "/", score);
        }
    }

    /// One statement for them all, as the column may have no index. `ending` is added to each key.
    fn run(&self, sql: &str, objects: &[usize], ending: &str, score: &Shared) {
        self.given.expect_rows(objects.len());
        self.given.with(|given| {
            let (mut buffer, mut memory) = (RowBuffer::new(2), MemoryContext::new());
            for &object in objects {
                let (claim, mut row) = (score.borrow_mut().claim(object), buffer.row());
                row.set(
                    0,
                    memory.run(|| format!("{}{ending}", claim.object.key).datum()),
                );
                row.set(1, (object as i64).datum());
                given.push(&row);
                memory.reset();
            }
            Statement::plan(sql, Some(self.given)).query(|row| {
                score.borrow_mut().counts(row.values[0].value()).deleted +=
                    row.values[1].value() as u64;
            });
        });
    }
}
