//! The C callbacks through which PostgreSQL calls in, each behind a trait or a macro.

pub mod analyze;
pub mod event_trigger;
pub mod function;
pub mod import;
pub mod modify;
pub mod planner;
pub mod routine;
pub mod row_stream;
pub mod scan;
pub(super) mod scan_slot;
pub mod worker;
