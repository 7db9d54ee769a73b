//! Storing rows in local tables.

pub(super) mod bulk;
pub mod insert;
pub(super) mod tuple;
