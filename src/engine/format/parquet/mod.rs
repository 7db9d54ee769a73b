//! Parquet. The `parquet` crate encodes and decodes values; footers and page headers are read here,
//! since the crate would allocate whatever they claim.

mod calendar;
mod creator;
mod decoder;
mod delta;
mod file;
mod levels;
mod pages;
mod schema;
mod statistics;
mod thrift;
mod write;

pub(super) use file::open;
pub(super) use write::writer;
