//! Writes rows into tables.
//!
//! PostgreSQL analyses, rewrites, plans and starts an `INSERT` or `UPDATE` as any other, so views,
//! defaults, policies and privileges are its own. A [`Writer`] takes the place of running it:
//!
//! ```text
//! row ─► defaults ─► partition ─► constraints ─► window ─► keys ─► heap ─► indexes ─► AFTER triggers
//!        └───────────── insert.rs ────────────┘  └──────────────── window.rs ────────────────────┘
//! ```

mod after;
pub mod hash;
mod index;
mod insert;
mod leaf;
mod parents;
mod routes;
pub mod statement;
mod stored;
pub mod tuple;
mod unguarded;
mod unique;
mod update;
mod window;
mod writer;

pub use stored::{Command, Stored};
pub use update::{Assignment, Updated};
pub use writer::{Blame, Manner, Witness, Writer};
