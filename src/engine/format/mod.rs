//! File formats. Each has a folder with its reader, writer and describer, and a [`Descriptor`] of
//! them, which is all that other code knows of it.
//!
//! The other folders hold what formats share: `text` for lines and encodings, `sheet` for titles,
//! headers and footers in a sample, `columnar` for typed columns, `lake` for tables with a log, and `draft` for a described table.

pub mod archive;
mod avro;
mod batch;
mod binary;
mod check;
pub mod columnar;
pub mod content;
pub mod delimited;
mod delta;
mod descriptor;
pub mod draft;
pub(crate) mod estimate;
mod fixed;
pub mod hints;
mod iceberg;
mod json;
pub mod lake;
pub mod orc;
pub mod parquet;
mod plan;
pub mod read;
mod sampler;
mod sequencefile;
mod sheet;
pub mod text;
pub mod write;
mod xlsx;

use std::sync::LazyLock;

pub use batch::{Batch, Origin, RawRecord};
pub use check::Check;
pub use descriptor::{Describer, Descriptor, Export, KeptAs, Magic};
pub use plan::{ReadPlan, ReadRequest};
pub use sampler::Sampler;

use crate::Result;
use crate::definition::{Format, Formats, TableDefinition};
use crate::files::{Files, Narrowing};
use crate::store::Account;

/// The first is the default. Where a sample fits several, it is taken for the last of them.
pub static DESCRIPTORS: &[&Descriptor] = &[
    &delimited::TEXT,
    &delimited::CSV,
    &fixed::FIXED,
    &json::JSON,
    &parquet::PARQUET,
    &orc::ORC,
    &avro::AVRO,
    &sequencefile::SEQUENCE_FILE,
    &xlsx::XLSX,
    &binary::BINARY,
    &delta::DELTA,
    &iceberg::ICEBERG,
];

/// For parsing a table's options.
pub fn all() -> Formats {
    static ALL: LazyLock<Vec<&Format>> =
        LazyLock::new(|| Vec::from_iter(DESCRIPTORS.iter().map(|it| &it.format)));
    &ALL
}

/// The objects that a table reads. See [`Files::of`].
pub fn files(account: &Account, table: &TableDefinition, narrowing: Narrowing) -> Result<Files> {
    (Descriptor::of(table.format).files)(account, table, narrowing)
}
