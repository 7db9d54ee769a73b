//! Helpers for tests that go through real SQL to a real PostgreSQL and S3 server.
//!
//! ```ignore
//! use bucket_e2e::*;
//!
//! let t = Fixture::new();
//! t.put("in/a.csv", "1,a\nx,b\n");
//! t.table("t", "id int, v text", "in/", "format 'csv'");
//! assert_eq!(t.rows("SELECT * FROM t LIMIT 1"), [["1", "a"]]);
//! t.error("SELECT * FROM t").is("22P02").has("line 2");
//! ```
//!
//! Helpers panic on anything unexpected. In SQL, `$BUCKET`, `$ENDPOINT`, `$ACCESS_KEY` and
//! `$SECRET_KEY` stand for the fixture's own.

mod data;
mod fixture;
mod harness;
mod message;
mod servers;
mod session;
mod watchdog;

pub use bucket_rig::folders::{scratch, workspace};
pub use bucket_rig::store::embedded::{Fault, Gate, Op, Request, Rule, Scripted};
pub use bucket_rig::{ACCESS_KEY, Cluster, ClusterOptions, Embedded, SECRET_KEY, Store};
pub use data::{gunzip, gzip, pipe, python, python_files, unhex};
pub use fixture::{Fixture, Setup};
pub use harness::run_named;
pub use message::Message;
pub use servers::{installation, start_cluster, wait_until};
pub use session::{Rows, Running, Session};
