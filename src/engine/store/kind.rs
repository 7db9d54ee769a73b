//! How a listed key can be read, if at all.

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::{Error, SqlState};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// By any range.
    Plain,
    /// As `Plain`. A link leads to it, and its own key is this one.
    Alias(String),
    /// As `Plain`. A table's log names it and gives its size, and it is never written again.
    Logged,
    /// Only from its start to its end.
    Stream { is_sized: bool },
    /// As a stream with no size, and only in its turn: the file with this number on gpfdist or a
    /// command's output.
    Piped(usize),
    /// It is an error to select it, or anything that may lie below it.
    Barred(Obstacle),
}

/// What a file system can hold and a bucket cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    Denied,
    LeavesAllowed,
    LeavesWritable,
    Dangling,
    NotAFile,
    NotText,
}

impl Obstacle {
    pub(super) fn at(self, key: String) -> Entry {
        Entry {
            key,
            size: 0,
            etag: String::new(),
            last_modified: 0,
            kind: Kind::Barred(self),
        }
    }

    /// Whether it is not known what kind of thing lies behind it.
    pub fn may_hide_folder(self) -> bool {
        matches!(self, Self::Denied | Self::LeavesAllowed)
    }

    /// `action` completes "could not …".
    pub fn report(self, action: &str, url: &str) -> Error {
        let (sqlstate, cause) = match self {
            Self::Denied => (SqlState::INSUFFICIENT_PRIVILEGE, "permission denied"),
            Self::LeavesAllowed => (
                SqlState::INSUFFICIENT_PRIVILEGE,
                "a link leads out of the server's allowed_locations",
            ),
            Self::LeavesWritable => (
                SqlState::INSUFFICIENT_PRIVILEGE,
                "a link leads out of the server's writable_locations",
            ),
            Self::Dangling => (SqlState::UNDEFINED_FILE, "it is a link that leads nowhere"),
            Self::NotAFile => (SqlState::WRONG_OBJECT_TYPE, "it is not a regular file"),
            Self::NotText => (
                SqlState::CHARACTER_NOT_IN_REPERTOIRE,
                "its name is not valid UTF-8",
            ),
        };
        Error::new(sqlstate, format!("could not {action} \"{url}\": {cause}"))
    }
}

impl Entry {
    pub fn missing_from_table(&self, url: &str) -> Error {
        Error::new(SqlState::UNDEFINED_FILE, format!("the table's file \"{url}\" is missing"))
            .with_hint("It may have been removed since this version of the table was current, as VACUUM and expiring snapshots do.")
    }
}

/// For a [`Kind::Logged`] object that is not as its log says. `found` is what has its key.
pub(super) fn not_as_logged(url: &str, logged: &Entry, found: Option<Entry>) -> Error {
    match found {
        None => logged.missing_from_table(url),
        Some(Entry {
            kind: Kind::Barred(obstacle),
            ..
        }) => obstacle.report("read", url),
        Some(found) => Error::bad_file(format!(
            "the table's file \"{url}\" is cut off or has been replaced"
        ))
        .with_detail(format!(
            "It has {} bytes, and the table says {}.",
            found.size, logged.size
        )),
    }
}

/// For an object that is no longer the version that was listed.
pub(super) fn changed(url: &str) -> Error {
    Error::new(
        SqlState::SERIALIZATION_FAILURE,
        format!("object \"{url}\" changed while it was being read"),
    )
    .with_detail("It was replaced or deleted after it was listed.")
    .with_hint("Run the statement again.")
}
