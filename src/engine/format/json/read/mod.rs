//! Reads JSON Lines, values back to back, and the elements of one top-level array.
//!
//! Lines are cut at line ends, and the other layouts by one pass that only counts brackets.
//! Parsing, always of UTF-8, runs on many threads.

mod cells;
mod decode;
mod frame;
mod paths;
mod syntax;

pub use syntax::check_depth;

use std::sync::Arc;

use crate::definition::Encoding;
use crate::format::ReadPlan;
use crate::format::read::{Splitter, Yield};
use crate::format::text::{Decoding, TextInput, convert, decompressed, drop_byte_order_mark};
use crate::store::source::Source;
use crate::{Error, Result};
use decode::Records;
use frame::Framer;
use paths::Paths;

/// What the parts of one object have in common.
struct Shared {
    plan: Arc<ReadPlan>,
    url: String,
    paths: Paths,
    to_utf8: Arc<Decoding>,
    to_database: Arc<Decoding>,
}

impl Shared {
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
        framer: Framer::new(plan.max_record_size, paths.need_arrays()),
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
        let taken = self.input.take(|window| {
            self.framer
                .frame(window)
                .map_err(|(error, line)| shared.at_line(error, line))
        })?;
        let Some((block, framing)) = taken else {
            return self.framer.finish().map(|()| None);
        };
        Ok(Some(Yield::Part(Box::new(Records::new(
            shared, block, framing,
        )))))
    }
}
