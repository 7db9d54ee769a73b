//! Tests of option parsing. Options are written `name=value; name=value`.

mod locations;
mod servers;
mod tables;

use super::*;
use crate::{Error, Result, format};

/// 2024-03-01 00:30:15.250 UTC.
const NOW: FixedClock = FixedClock(1_709_253_015_250_000);

fn options(text: &str) -> Vec<(String, String)> {
    let pairs = text.split("; ").filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn all_of(error: &Error) -> String {
    format!("{:?}", **error).replace("\\\"", "\"")
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, expected: &str, input: &str) {
    let error = all_of(&result.expect_err(input));
    assert!(
        error.contains(expected),
        "{input}: expected {expected:?} in {error}"
    );
}
