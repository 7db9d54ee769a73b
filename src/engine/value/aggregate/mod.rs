//! Partial aggregates, which PostgreSQL combines into its result.
//!
//! ```text
//! a batch's vectors ─► condition ─► arguments ─► the batch's Groups ─► Table ─► PostgreSQL's Finalize
//! └─────────────────── on a helper thread ────────────────────────┘
//! ```
//!
//! Rows share a group only if their keys are the very same bytes; PostgreSQL joins the groups that
//! its own equality would. A row for which any step is not exact is left to the backend.

mod arithmetic;
mod expression;
mod fold;
mod groups;
mod pack;
mod pattern;
mod table;
#[cfg(test)]
mod tests;
pub mod transition;
mod vector;

use std::cmp::Ordering;
use std::rc::Rc;

pub use arithmetic::Operator;
pub use expression::Expression;
pub use groups::{Group, Groups, State};
pub use pack::KeyHasher;
pub use pattern::Pattern;
pub use table::Table;
pub use vector::{Value, Values, Vector};

use expression::Evaluation;

/// Columns are numbered as in the table's definition, and must be converted.
#[derive(Debug, Default)]
pub struct Aggregation {
    pub conditions: Vec<Expression>,
    pub keys: Vec<usize>,
    pub aggregates: Vec<Aggregate>,
    /// Equal values may look different, as 1.0 and 1.00 do, so it shows which came first. No group
    /// then has rows from both sides of one that is left to the backend.
    pub keeps_order: bool,
}

/// Of the rows in which the argument is not NULL.
#[derive(Debug, PartialEq)]
pub struct Aggregate {
    pub function: Function,
    pub argument: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    /// With the count, for an average.
    Sum,
    /// The least or the greatest. `is_padded` is for `char`, which ignores blanks at its end.
    Extreme {
        end: Ordering,
        is_padded: bool,
    },
}

/// What becomes of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Taken,
    /// It fails a condition.
    Dropped,
    /// To the backend.
    Left,
}

impl Aggregation {
    /// About how many values it holds for each row of a batch.
    pub fn width(&self) -> usize {
        let arguments = self.aggregates.iter().map(|one| 2 + one.argument.size());
        arguments.sum::<usize>() + self.conditions.iter().map(Expression::size).sum::<usize>()
    }

    /// Aggregates the `rows` of a batch, whose values `column` gives. `others` are the rows that
    /// go to the backend anyway. Both are in order.
    pub fn run<'a>(
        &'a self,
        rows: &[u32],
        others: &[u32],
        column: &mut dyn FnMut(usize) -> Vector<'a>,
    ) -> (Groups, Vec<Fate>) {
        let mut evaluation = Evaluation::new(rows.len(), column);
        for condition in &self.conditions {
            evaluation.require(condition);
        }
        let arguments: Vec<Rc<Vector>> = (self.aggregates.iter())
            .map(|aggregate| evaluation.argument(aggregate))
            .collect();
        let keys = Vec::from_iter(self.keys.iter().map(|&key| evaluation.column(key)));
        let fates = evaluation.fates;
        let mut grouping = fold::Grouping::new(&fates);
        if self.keeps_order {
            grouping.part_at_left_rows(rows, others, &fates);
        }
        keys.iter().for_each(|key| grouping.refine(key));
        let groups = grouping.fold(rows, &keys, &self.aggregates, &arguments);
        (groups, fates)
    }
}
