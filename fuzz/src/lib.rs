//! What the fuzz targets share: tables, objects in memory, and the rows that a reader gives.

mod objects;
mod rows;
mod tables;

pub use objects::{in_pieces, loopback_account, tail, whole};
pub use rows::read;
pub use tables::{CLOCK, columns, options, plan};
