//! Aggregates over one table, begun on the helper threads.
//!
//! ```text
//! Finalize Aggregate     PostgreSQL's, as above parallel workers: equality, HAVING, spilling
//!   └ Foreign Scan       a partial state for each of the threads' groups, and for each row they leave
//!       └ Foreign Scan   the table's usual scan, with the keys and arguments as its target list
//! ```

mod node;
mod partial;
mod paths;
mod split;
mod translate;

use bucket_engine::value::aggregate::{Aggregation, Group};

pub(super) use self::node::begin;
pub(super) use self::paths::plan;
use super::callbacks::routine::Routine;
use super::callbacks::scan::ForeignScan;
use super::catalog::relation::Relation;
use super::exec::row::Row;

/// A scan that can hand rows over in groups. Its `next` then gives only the other rows, and says
/// false also when groups are waiting.
pub trait Aggregating: ForeignScan {
    /// For each column, whether it is in the file. `None` if a scan of the columns at these places
    /// would need the backend for every row.
    fn columns_in_file(relation: &Relation, used: &[usize]) -> Option<Vec<bool>>;

    /// Before a pass, which may still give plain rows alone. `plan` gets the columns as above.
    fn aggregate(&mut self, plan: impl FnOnce(&Relation, &[bool]) -> Aggregation);

    /// Makes the groups wait that must be taken before the row that was last given.
    fn release_earlier_groups(&mut self);

    /// Fills in the row's columns that are of the group's object. The group lasts until the next call.
    fn next_group(&mut self, row: &mut Row) -> Option<Group<'_>>;

    /// After `next` has said false: whether the pass goes on.
    fn is_paused(&self) -> bool;
}

impl Routine {
    pub(super) fn aggregates<S: Aggregating>(mut self) -> Self {
        self.0.GetForeignUpperPaths = Some(paths::add::<S>);
        self
    }
}
