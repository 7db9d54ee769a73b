//! Turns JSON values into the text that a column's type reads.
//!
//! Every function takes the text of one value that has already been checked.

mod keys;
mod literal;
mod shape;
mod string;
mod walk;

pub use keys::{Keys, Slot, spare_keys};
pub use literal::{Literals, whole_number};
pub use string::{replace_illegal_escapes, unescape};
pub use walk::{Elements, Members};
