//! What the wrapper does: validate, plan, scan, export, log rejects, explain and analyze.

pub mod catalog;
pub mod describe;

pub mod export;
pub mod keys;
pub mod load;

pub mod read;
pub mod rejects;
pub mod rights;
mod scan;
mod spool;
pub mod streams;
mod validate;

use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::callbacks::routine::Routine;

sql_function!(bucket_fdw_handler, handler);

fn handler(_: &Call) -> Routine {
    Routine::default()
        .planner::<scan::plan::Estimator>()
        .scan::<scan::TableScan>()
        .analyzer::<scan::analyze::Sampler>()
        .modify::<export::Exporter>()
        .importer::<describe::Folders>()
}
