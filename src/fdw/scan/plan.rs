//! What the planner is told of a table, without a request.

use crate::fdw::catalog::Table;
use crate::pg::callbacks::planner::{Estimate, Planner};
use crate::pg::catalog::relation::Relation;

/// Too few rows would invite a nested loop that fetches every object again and again.
const ASSUMED_ROWS: f64 = 100_000.0;
/// A listing and a first read. High enough that an inner scan is materialised, not repeated.
const STARTUP_COST: f64 = 1000.0;
/// Fetching and decoding happen on other threads.
const ROW_COST: f64 = 0.01;

pub struct Estimator;

impl Planner for Estimator {
    fn estimate(relation: &Relation) -> Estimate {
        let columns = Table::define(relation).definition.columns;
        let unique =
            (relation.attributes.iter().zip(columns)).filter(|(_, column)| column.options.unique);
        Estimate {
            assumed_rows: ASSUMED_ROWS,
            startup_cost: STARTUP_COST,
            row_cost: ROW_COST,
            unique_columns: unique.map(|(attribute, _)| attribute.index).collect(),
        }
    }
}
