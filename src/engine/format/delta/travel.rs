//! Which version was current at a given time.

use serde_json::Value as Json;

use super::head::{Head, property};
use super::log::{self, Listing};
use crate::format::lake::damaged;
use crate::format::lake::fetch::Fetching;
use crate::format::lake::reach::Reach;
use crate::{Error, Result, SqlState};

/// A commit's time is in the commit if the table says so, and is else that of its file.
pub fn version_at(
    reach: &Reach,
    listing: &Listing,
    instant: i64,
    fetching: &Fetching,
) -> Result<i64> {
    let millis = instant.div_euclid(1000);
    let properties = Head::read(
        reach,
        &listing.segment(listing.latest(), fetching)?,
        fetching,
    )?
    .properties;
    let number = |name| property(&properties, name).and_then(|text| text.parse::<i64>().ok());
    let is_enabled = property(&properties, "delta.enableInCommitTimestamps")
        .is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let first_timed = match is_enabled {
        true => number("delta.inCommitTimestampEnablementVersion").unwrap_or(0),
        false => i64::MAX,
    };
    let found = match number("delta.inCommitTimestampEnablementTimestamp") {
        since if is_enabled && since <= Some(millis) => {
            let timed = Vec::from_iter(
                listing
                    .commits
                    .range(first_timed..)
                    .map(|(version, _)| *version),
            );
            let (mut low, mut high) = (0, timed.len());
            while low < high {
                let middle = low.midpoint(high);
                match own_time(listing, timed[middle], fetching)? <= millis {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
            timed[..low].last().copied()
        }
        _ => {
            let earlier = listing.commits.range(..first_timed);
            let earlier =
                earlier.take_while(|(_, entry)| entry.last_modified.div_euclid(1000) <= millis);
            earlier.last().map(|(version, _)| *version)
        }
    };
    found.ok_or_else(|| {
        let message = format!(
            "the log of the Delta table at \"{}\" has no version as old as as_of",
            reach.url(&reach.folder())
        );
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
    })
}

fn own_time(listing: &Listing, version: i64, fetching: &Fetching) -> Result<i64> {
    let commit = listing.object(&listing.commits[&version])?;
    let mut actions = log::read(&[commit], &["commitInfo"], fetching)
        .next()
        .expect("there is one file")?;
    let info = actions.next_action()?.and_then(|action| action.commit_info);
    let info = info.and_then(|info| serde_json::from_str::<Json>(info.get()).ok());
    (info.and_then(|info| info["inCommitTimestamp"].as_i64()))
        .ok_or_else(|| damaged(format!("version {version} lacks its inCommitTimestamp")))
}
