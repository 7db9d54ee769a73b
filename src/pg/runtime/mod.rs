//! Errors, memory, waits, settings and transactions: what any code in a backend needs.

pub(super) mod charsets;
pub mod clock;
pub mod commit;
pub mod datum;
mod descriptors;
pub mod error;
pub mod files;
pub mod memory;
pub mod progress;
pub mod session;
pub mod settings;
pub mod text;
pub mod transaction;
pub mod violation;
pub mod wait;
