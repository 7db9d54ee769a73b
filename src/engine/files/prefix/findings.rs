//! What a listing has found for each location, and the errors and notices that follow from it.

use std::collections::{HashMap, HashSet};

use super::selection::{Selector, Verdict};
use crate::definition::{Location, Selection};
use crate::store::Entry;
use crate::{Error, Notice, Result, SqlState};

/// Keys that end in a number or a hash each have a suffix of their own.
const MAX_SUFFIXES: usize = 64;

/// A location, and what has been found for it.
pub struct Sought {
    pub location: Location,
    pub selector: Selector,
    pub has_matched: bool,
    has_hidden: bool,
    has_filtered: bool,
    /// Whether the location could be meant as a whole key or folder, or as the start of names.
    is_open_ended: bool,
    /// The first key of each [`Reach`].
    reached: [Option<String>; 4],
}

/// How a key stands to a location that does not end in a slash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Itself,
    /// As `Itself`, but it may only stand for the folder.
    Empty,
    InFolder,
    OtherName,
}

impl Sought {
    pub fn new(location: &Location, selection: &Selection) -> Self {
        let is_closed = location.prefix.is_empty() || location.prefix.ends_with('/');
        Self {
            location: location.clone(),
            selector: Selector::new(location, selection),
            has_matched: false,
            has_hidden: false,
            has_filtered: false,
            is_open_ended: !(is_closed
                || selection.is_inventory
                || selection.exact
                || location.glob.is_some()
                || location.is_vendors),
            reached: Default::default(),
        }
    }

    pub fn judge(&mut self, entry: &Entry) -> Verdict {
        let verdict = self.selector.judge(entry);
        self.has_matched |= verdict == Verdict::Selected;
        self.has_hidden |= verdict == Verdict::Hidden;
        self.has_filtered |= verdict == Verdict::Filtered;
        verdict
    }

    /// For a key that it selects. `None` if the location can be meant in one way only.
    pub fn reach(&self, entry: &Entry) -> Option<Reach> {
        self.is_open_ended.then(
            || match &entry.key.as_bytes()[self.location.prefix.len()..] {
                [] if entry.size == 0 => Reach::Empty,
                [] => Reach::Itself,
                [b'/', ..] => Reach::InFolder,
                _ => Reach::OtherName,
            },
        )
    }

    /// Fails once the location is a whole key or folder, and also the start of other names.
    pub fn note_reach(&mut self, reach: Reach, key: &str) -> Result<()> {
        self.reached[reach as usize].get_or_insert_with(|| key.to_owned());
        let (what, other, hint) = match &self.reached {
            [Some(_), _, _, Some(other)]
            | [Some(_), _, Some(other), _]
            | [_, Some(_), None, Some(other)] => (
                "an object",
                other,
                "Set the option exact 'true' to read only the object",
            ),
            [_, _, Some(_), Some(other)] => (
                "a folder",
                other,
                "End the location in \"/\" to read only the folder",
            ),
            _ => return Ok(()),
        };
        let message = format!(
            "location \"{}\" names {what}, and is also the start of \"{}{other}\"",
            self.url(),
            self.location.url_root
        );
        Err(
            Error::new(SqlState::AMBIGUOUS_ALIAS, message).with_hint(format!(
                "{hint}, or end the location in \"**\" to read all that starts so."
            )),
        )
    }

    fn url(&self) -> String {
        let Location {
            url_root,
            prefix,
            glob,
            ..
        } = &self.location;
        format!("{url_root}{}", glob.as_ref().unwrap_or(prefix))
    }
}

/// With `exact`, every key that is named must exist if any does, though a filter may exclude it.
/// `is_whole` says that every location has been looked at.
pub fn check_matched(sources: &[Sought], selection: &Selection, is_whole: bool) -> Result<()> {
    let has_matched = sources.iter().any(|source| source.has_matched);
    let is_url = |source: &Sought| !source.location.bucket.protocol().is_listable;
    let must_exist =
        |source: &Sought| selection.exact || (is_url(source) && !selection.allow_empty);
    let may_miss = if has_matched {
        !is_whole
    } else {
        selection.allow_empty
    };
    let is_missing = |source: &&Sought| {
        !source.has_matched && (!has_matched || (must_exist(source) && !source.has_filtered))
    };
    let missing: Vec<&Sought> = sources.iter().filter(is_missing).collect();
    if may_miss || missing.is_empty() {
        return Ok(());
    }
    let urls: Vec<String> = missing.iter().map(|source| source.url()).collect();
    let message = format!("no object matches location \"{}\"", urls.join("\" or \""));
    let error = Error::new(SqlState::UNDEFINED_FILE, message);
    Err(if has_matched && !selection.exact {
        error.with_hint("Every URL must exist, unless the option allow_empty is set.")
    } else if has_matched {
        error.with_hint("With the option exact, every key must exist if any does.")
    } else if missing.iter().any(|source| source.has_filtered) {
        error
            .with_detail("There are objects, but path_filter or file_filter excludes them.")
            .with_hint("Check those options.")
    } else if missing.iter().any(|source| source.has_hidden) {
        error
            .with_detail("There are objects whose names start with \"_\" or \".\".")
            .with_hint("If they are data, set the option include_hidden 'true'.")
    } else {
        error.with_hint(
            "Check the location. If it is sometimes empty, allow_empty 'true' reads zero rows, \
             as it then does for a mistyped location or a missed delivery.",
        )
    })
}

/// A typing error in one location of several would otherwise lose rows in silence.
pub fn unmatched_warnings(sources: &[Sought]) -> impl Iterator<Item = Notice> {
    sources.iter().filter(|source| !source.has_matched).map(|source| {
        Notice::warning(format!("no object matches location \"{}\"", source.url()))
            .with_hint("If that is expected, the option allow_empty 'true' turns this off, for every location.")
    })
}

/// Counts the hidden objects that end as the objects which are read do.
#[derive(Default)]
pub struct Lookalikes {
    read: HashSet<String>,
    /// For each suffix, a count and the first key.
    hidden: HashMap<String, (u64, String)>,
}

impl Lookalikes {
    pub fn note_read(&mut self, key: &str) {
        if let Some(suffix) = suffix(key).filter(|suffix| !self.read.contains(*suffix))
            && self.read.len() < MAX_SUFFIXES
        {
            self.read.insert(suffix.to_owned());
        }
    }

    pub fn note_hidden(&mut self, key: &str) {
        let is_litter = |name: &str| name == "_temporary" || name.starts_with("_manifest_");
        if let Some(suffix) = suffix(key).filter(|_| !key.split('/').any(is_litter))
            && (self.hidden.len() < MAX_SUFFIXES || self.hidden.contains_key(suffix))
        {
            let (count, first) = self
                .hidden
                .entry(suffix.to_owned())
                .or_insert_with(|| (0, key.to_owned()));
            *count += 1;
            if key < first.as_str() {
                key.clone_into(first);
            }
        }
    }

    pub fn notice(&self) -> Option<Notice> {
        let alike = || {
            self.read
                .iter()
                .filter_map(|suffix| self.hidden.get(suffix))
        };
        let first = alike().map(|(_, key)| key).min()?;
        let message = match alike().map(|(count, _)| count).sum() {
            1_u64 => "1 hidden object that is named like the data was not read".to_owned(),
            count => format!("{count} hidden objects that are named like the data were not read"),
        };
        Some(
            Notice::new(message)
                .with_detail(format!("Names that start with \"_\" or \".\" are skipped, as in \"{first}\"."))
                .with_hint("If they are data, set the option include_hidden 'true', with a file_filter that keeps the rest out."),
        )
    }
}

fn suffix(key: &str) -> Option<&str> {
    let name = key.rsplit('/').next()?;
    name.rsplit_once('.')
        .filter(|(stem, _)| !stem.is_empty())
        .map(|(_, suffix)| suffix)
}
