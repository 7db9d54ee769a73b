//! Text and typed values to and from PostgreSQL's datums.

pub mod aggregate;
pub mod charset;
pub mod input;
pub mod json;
pub mod literal;
pub mod output;
pub mod spelling;
pub mod strict;
