//! Expressions, statements and rows, as the executor has them.

pub(super) mod expression;
pub mod input;
pub(super) mod list;
pub mod members;
pub(super) mod operand;
pub mod outgoing;
pub mod packing;
pub mod plan;
pub mod projection;
pub mod qual;
pub mod query;
pub(super) mod repeats;
pub mod row;
pub mod row_rules;
pub mod sorter;
pub mod spi;
pub mod statement;
pub mod view;
