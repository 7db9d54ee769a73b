//! Computes a read-only table's generated columns, and holds its rows to its `CHECK` constraints.
//!
//! The planner trusts both, so rows that broke them would make a query's answer depend on its plan.

use bucket_engine::Error;
use bucket_engine::definition::TableDefinition;

use super::columns::refused;
use crate::fdw::rejects::BadRow;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::Row;
use crate::pg::exec::row_rules::{RowRules, Rule};

pub struct Rules {
    rules: RowRules,
    /// The number, place and name of each generated column that is `NOT NULL`.
    not_null: Vec<(usize, usize, String)>,
}

impl Rules {
    /// `None` if the scan needs none. Adds the columns that they read to `used`.
    pub fn new(relation: &Relation, table: &TableDefinition, used: &mut [bool]) -> Option<Self> {
        let carries_on = table.rejects.limit.is_some();
        let number = |place: usize| {
            (relation.attributes).partition_point(|attribute| attribute.index < place)
        };
        let mut rules = Rule::of_table(relation);
        // Backwards, as a check may be what uses a generated column.
        rules.reverse();
        rules.retain(|rule| {
            let is_needed = carries_on || rule.generates().is_none_or(|place| used[number(place)]);
            match &rule.columns {
                _ if !is_needed => {}
                Some(places) => places.iter().for_each(|&place| used[number(place)] = true),
                None => used.fill(true),
            }
            is_needed
        });
        rules.reverse();
        let generated = rules.iter().filter_map(Rule::generates);
        let not_null = generated.filter_map(|place| {
            let column = &table.columns[number(place)];
            column
                .not_null
                .then(|| (number(place), place, column.name.clone()))
        });
        let not_null = not_null.collect();
        (!rules.is_empty()).then(|| Self {
            rules: RowRules::new(relation, rules, carries_on),
            not_null,
        })
    }

    pub fn need_subtransactions(&self) -> bool {
        self.rules.needs_subtransactions()
    }

    pub fn apply(&mut self, row: &mut Row) -> Result<(), BadRow> {
        self.rules
            .apply(row)
            .map_err(|error| refused(None, error))?;
        match self.not_null.iter().find(|(_, place, _)| row.nulls[*place]) {
            Some((number, _, name)) => Err(BadRow::new(Some(*number), Error::null_in(name))),
            None => Ok(()),
        }
    }
}
