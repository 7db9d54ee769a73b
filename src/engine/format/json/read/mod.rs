//! Reads JSON Lines, values back to back, and the elements of one top-level array or of the arrays
//! that the option `records` names.
//!
//! Lines are cut at line ends, and the other layouts by one pass that only counts brackets.
//! Parsing, always of UTF-8, runs on many threads.

mod cells;
mod decode;
mod frame;
mod paths;
mod syntax;
pub mod wrapped;
mod wrapper;

pub use frame::wrapped_records;
pub use syntax::check_depth;
pub use wrapper::spell;

use std::sync::Arc;

use crate::definition::Encoding;
use crate::format::ReadPlan;
use crate::format::read::{Splitter, Yield};
use crate::format::text::{Decoding, TextInput, convert, decompressed, drop_byte_order_mark};
use crate::store::source::Source;
use crate::{Error, Result, SqlState};
use decode::Records;
use frame::Framer;
use paths::Paths;

/// How much of a record that is too long can show that it is a wrapper.
const EXAMINED_BYTES: usize = 1 << 20;

/// What the parts of one object have in common.
struct Shared {
    plan: Arc<ReadPlan>,
    url: String,
    paths: Paths,
    to_utf8: Arc<Decoding>,
    to_database: Arc<Decoding>,
}

impl Shared {
    /// Ahead of the error's own hint, if `record` looks like a wrapper around the records.
    fn suggest_records(&self, mut error: Error, record: &[u8]) -> Error {
        if self.plan.table.text.records.is_none()
            && let Some(hint) = wrapped::hint(record)
        {
            let own = error.hint.take().map(|own| format!(" {own}"));
            error.hint = Some(hint + &own.unwrap_or_default());
        }
        error
    }

    fn at_line(&self, error: Error, line: u64) -> Error {
        self.to_utf8
            .diagnose(error)
            .with_context(format!("object \"{}\", line {line}", self.url))
    }
}

struct Reader {
    input: TextInput,
    framer: Framer,
    shared: Arc<Shared>,
}

pub fn open(plan: &Arc<ReadPlan>, source: Source) -> Result<Box<dyn Splitter>> {
    let (url, own) = (source.object().url.clone(), plan.split_in(Encoding::UTF8));
    let (chunks, encoding) = drop_byte_order_mark(decompressed(source, plan.table.codec)?, plan)?;
    let (chunks, to_utf8) = convert(chunks, encoding.decoded(), &own);
    let paths = Paths::of(&plan.table);
    Ok(Box::new(Reader {
        input: TextInput::new(&own, url.clone(), chunks, to_utf8.clone())?,
        framer: Framer::new(
            plan.max_record_size,
            paths.need_arrays(),
            plan.table.text.records.as_deref(),
        ),
        shared: Arc::new(Shared {
            plan: plan.clone(),
            url,
            paths,
            to_utf8,
            to_database: Arc::new(Decoding::new(plan, Encoding::UTF8)),
        }),
    }))
}

impl Splitter for Reader {
    fn advance(&mut self) -> Result<Option<Yield>> {
        let shared = self.shared.clone();
        let mut long_start = Vec::new();
        let taken = self.input.take(|window| {
            let framed = self.framer.frame(window);
            if matches!(framed, Ok(None)) && window.bytes.len() >= shared.plan.max_record_size {
                long_start = window.bytes[..window.bytes.len().min(EXAMINED_BYTES)].to_vec();
            }
            framed.map_err(|(error, line)| shared.at_line(error, line))
        });
        let taken = taken.map_err(|error| match error.sqlstate {
            SqlState::PROGRAM_LIMIT_EXCEEDED => shared.suggest_records(error, &long_start),
            _ => error,
        })?;
        let Some((block, framing)) = taken else {
            return self.framer.finish().map(|()| None);
        };
        Ok(Some(Yield::Part(Box::new(Records::new(
            shared, block, framing,
        )))))
    }
}
