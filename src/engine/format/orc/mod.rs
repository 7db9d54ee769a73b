//! ORC, read and written from its specification: the crates for it allocate whatever a length
//! claims, and cannot write decimals.

mod calendar;
mod columns;
mod encode;
mod file;
mod messages;
mod runs;
mod schema;
mod statistics;
mod stream;
mod stripe;
mod write;

pub(super) use file::open;
pub(super) use write::writer;

const MAGIC: &str = "ORC";

/// This writer's number, which is not in the format's registry.
const WRITER: u32 = u32::MAX;

/// Timestamps count seconds from 2015-01-01, which is this many from 1970.
const EPOCH_SECONDS: i64 = 1_420_070_400;

/// Writers cut a time before 1970 towards zero, not down, if it has this many nanoseconds.
const NANOS_PER_MILLI: i64 = 1_000_000;
