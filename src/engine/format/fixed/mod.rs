//! Fixed-width records.

mod read;
mod write;

pub use read::open;
pub use write::writer;
