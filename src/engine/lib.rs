//! Everything in bucket_fdw that does not need PostgreSQL, and so may run on helper threads.
//!
//! Imports run one way:
//! `describe` → `scan`, `export` → `files`, `format` → `codec`, `store`, `value` → `definition` ← `ddl`.

pub mod codec;
pub mod ddl;
pub mod definition;
pub mod describe;
pub mod error;
pub mod export;
pub mod files;
pub mod format;
pub mod memory;
pub mod pool;
pub mod scan;
pub mod store;
pub mod threads;
pub mod value;

pub use error::{Error, Notice, Result, SqlState};
