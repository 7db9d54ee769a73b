//! Builds finished datums on helper threads.
//!
//! The parsers take only plain spellings and decline the rest, which the backend hands to the
//! type's own input function. So PostgreSQL stays the judge of every odd value.

mod arena;
mod array;
mod builder;
pub mod calendar;
mod cells;
mod condition;
mod decimal;
mod jsonb;
mod lanes;
mod numeric;
mod rows;
mod scalars;
mod vectors;
mod zone;

pub use builder::RowsBuilder;
pub use cells::{CellWriter, Target};
pub use condition::{Comparison, Condition, Scalar, Sieve, Test};
pub use decimal::Decimal;
pub use rows::{Cell, Fault, Kind, Rows};
pub use zone::Zone;
