//! A throwaway PostgreSQL cluster and S3 server, on loopback, for tests, the demo and the benchmark.
//!
//! Whatever is started here stops, and its files go, when this process ends, however it ends.

pub mod examples;
pub mod extension;
pub mod folders;
pub mod peers;
pub mod postgres;
pub mod process;
mod sandbox;
pub mod store;
pub mod tools;

pub use extension::Extension;
pub use postgres::{Cluster, ClusterOptions, Installation, PgConfig};
pub use sandbox::{Sandbox, Transcript};
pub use store::{ACCESS_KEY, Embedded, Minio, SECRET_KEY, Store};
