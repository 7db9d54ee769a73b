//! File formats, behind one reader and one writer trait.

mod batch;
mod binary;
mod check;
pub mod columnar;
pub mod delimited;
mod fixed;
pub mod hints;
mod json;
mod orc;
mod parquet;
mod plan;
pub mod read;
mod sequencefile;
pub mod text;
pub mod write;

pub use batch::{Batch, Origin, RawRecord};
pub use check::Check;
pub use plan::{ReadPlan, ReadRequest};
