//! CSV, and PostgreSQL's TEXT.

mod by_name;
mod decode;
mod dialect;
mod field;
mod header;
mod index;
mod layout;
mod quotes;
mod read;
pub mod scalar;
mod simd;
#[cfg(test)]
mod tests;
mod write;

pub use decode::Records;
pub use dialect::{Dialect, Quoting};
pub use index::{Index, Record};
pub use layout::Layout;
pub use quotes::Quotes;
pub use read::open;
pub use simd::Vectors;
pub use write::{DelimitedRow, writer};
