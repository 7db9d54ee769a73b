//! Parquet and ORC give the same rows from the prefetched tail as from ranges.
//!
//! The input is a whole file, which is read into the types that `describe()` would propose.
#![no_main]

use bucket_engine::format::{orc, parquet};
use bucket_fuzz::{plan, read, tail, whole};

/// Holds ORC's postscript, as every real tail does.
const SHORT_TAIL_BYTES: usize = 256;

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let (survey, options) = match content.starts_with(b"ORC") {
        true => (orc::survey(whole(content)), "format=orc"),
        false => (parquet::survey(whole(content)), "format=parquet"),
    };
    let Ok(survey) = survey else {
        return;
    };
    let fields: Vec<_> = (survey.columns.into_iter())
        .map(|column| {
            (
                column.name,
                column.held.unwrap_or(column.declared).sql_type(),
            )
        })
        .collect();
    let columns: Vec<_> = (fields.iter())
        .map(|(name, ty)| (name.as_str(), ty.as_str(), ""))
        .collect();
    if let Ok(plan) = plan(options, &columns) {
        let by_ranges = read(&plan, tail(content, SHORT_TAIL_BYTES));
        assert_eq!(read(&plan, whole(content)), by_ranges);
    }
});
