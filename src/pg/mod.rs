//! Safe wrappers over PostgreSQL, and the C callbacks. All of it is for the backend's own thread.

pub mod aggregate;
pub mod callbacks;
pub mod catalog;
mod compat;
pub mod exec;
pub mod heap;
pub mod runtime;

pub use pgrx::pg_sys::{Datum, Oid};
pub use runtime::charsets::charsets;
