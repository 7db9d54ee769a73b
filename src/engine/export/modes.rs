//! What each `write_mode` makes of the objects that are already there.

use std::sync::Arc;

use super::destination::Destination;
use super::names::Names;
use super::outbox::Outbox;
use super::overwrite::Snapshot;
use super::staged::Staged;
use crate::definition::WriteMode;
use crate::files::is_hidden;
use crate::store::{Entry, Found, Predecessor};
use crate::{Error, Notice, Result, SqlState};

/// What a statement found as it began, if it is to replace or delete that.
pub enum Before {
    Nothing,
    /// The object that `file_name` names.
    Object(Found),
    Listing(Arc<Snapshot>),
}

pub enum Admission {
    Write(Before),
    Skip(Notice),
}

/// Decides whether a statement writes. `earlier` are those that its transaction has admitted.
pub async fn admit(
    destination: &Destination,
    mut earlier: impl Iterator<Item = Arc<Outbox>>,
) -> Result<Admission> {
    let (mode, file_key) = (destination.options.mode, destination.file_key());
    if let Some(key) = &file_key {
        if earlier.any(|other| {
            other.destination.bucket == destination.bucket
                && other.destination.file_key() == file_key
        }) {
            return Err(written_twice(&destination.url(key)));
        }
        if matches!(mode, WriteMode::Append | WriteMode::Overwrite)
            && let Some(older) = destination.bucket.find(key).await?
        {
            destination.bucket.check_replaceable(key)?;
            return Ok(Admission::Write(Before::Object(older)));
        }
    } else if mode == WriteMode::Overwrite {
        let known = earlier.find_map(|other| match &other.before {
            Before::Listing(snapshot) if other.destination.is_same_place(destination) => {
                Some(snapshot.clone())
            }
            _ => None,
        });
        return Ok(Admission::Write(Before::Listing(match known {
            Some(snapshot) => snapshot,
            None => Snapshot::take(destination).await?.into(),
        })));
    } else if !needs_vacancy(destination)
        || earlier.any(|other| has_same_vacancy(destination, &other.destination))
    {
        return Ok(Admission::Write(Before::Nothing));
    }
    Ok(check_vacancy(destination)
        .await?
        .map_or(Admission::Write(Before::Nothing), Admission::Skip))
}

fn needs_vacancy(destination: &Destination) -> bool {
    matches!(
        destination.options.mode,
        WriteMode::Error | WriteMode::Ignore
    )
}

/// Whether [`check_vacancy`] gives the same for both.
pub fn has_same_vacancy(destination: &Destination, other: &Destination) -> bool {
    let (mine, theirs) = (&destination.options, &other.options);
    destination.is_same_place(other)
        && (mine.mode, &mine.file_name) == (theirs.mode, &theirs.file_name)
}

/// For `error` and `ignore`: fails or gives a notice if a read would find an object.
pub async fn check_vacancy(destination: &Destination) -> Result<Option<Notice>> {
    if !needs_vacancy(destination) {
        return Ok(None);
    }
    let found = match destination.file_key() {
        Some(key) => destination.bucket.head(&key).await?,
        None => first_occupant(destination, |_| false).await?,
    };
    let Some(url) = found.map(|entry| destination.url(&entry.key)) else {
        return Ok(None);
    };
    match destination.options.mode {
        WriteMode::Error => Err(already_exists(&url)),
        _ => Ok(Some(ignored(&url))),
    }
}

pub fn needs_empty_location(destination: &Destination) -> bool {
    needs_vacancy(destination) && destination.options.file_name.is_none()
}

/// For such a location, once the new objects are visible: of two writers that publish at once, one
/// sees the other's. Both may, so neither can take its mode's other course.
pub async fn check_alone(destination: &Destination, names: &Names) -> Result<()> {
    match first_occupant(destination, |key| {
        names.may_contain(&destination.bucket, key)
    })
    .await?
    {
        Some(other) => Err(interfered(&destination.url(&other.key), "written")),
        None => Ok(()),
    }
}

async fn first_occupant(
    destination: &Destination,
    is_own: impl Fn(&str) -> bool,
) -> Result<Option<Entry>> {
    let mut pages = destination.bucket.list(&destination.prefix);
    while let Some(entry) = pages.try_next().await? {
        let key = &entry.key;
        if !(entry.is_folder_marker() || is_hidden(&destination.prefix, key) || is_own(key)) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// Just before publishing: whether the chosen name has what the object expects there.
/// This is the only check on a store that has no conditional writes.
pub async fn claim_name(object: &Staged) -> Result<bool> {
    let (destination, key) = (&object.destination, object.key());
    let found = destination.bucket.head(&key).await?;
    let now = found.map_or(Predecessor::Nothing, Predecessor::Object);
    // Of many names, it is the snapshot that knows which were there at the start.
    if destination.options.mode == WriteMode::Overwrite
        && (now == Predecessor::Nothing || destination.options.file_name.is_none())
    {
        object.state().predecessor = now.clone();
    }
    if object.replaces() {
        destination.bucket.check_replaceable(&key)?;
    }
    Ok(object.state().predecessor == now)
}

/// Takes the mode's other course, as another writer has the object's name. With a notice, the
/// statement is to write nothing; without, the object has been renamed.
pub fn give_way(object: &Staged) -> Result<Option<Notice>> {
    let (options, url) = (&object.destination.options, object.url());
    let has_file_name = options.file_name.is_some();
    match options.mode {
        WriteMode::Rename if object.rename() => Ok(None),
        WriteMode::Ignore if has_file_name => Ok(Some(ignored(&url))),
        WriteMode::Error => Err(already_exists(&url)),
        WriteMode::Append if !has_file_name => Err(already_exists(&url)),
        _ if object.replaces() => Err(interfered(&url, "changed")),
        _ => Err(interfered(&url, "created")),
    }
}

/// Its SQLSTATE holds only if the commit then leaves nothing in the store.
pub fn interfered(url: &str, how: &str) -> Error {
    Error::new(
        SqlState::SERIALIZATION_FAILURE,
        format!("object \"{url}\" was {how} during the export"),
    )
    .with_hint("Run the transaction again.")
}

fn ignored(url: &str) -> Notice {
    Notice::new(format!(
        "object \"{url}\" already exists, so nothing is written"
    ))
    .with_detail("The table's write_mode is 'ignore'.")
}

fn already_exists(url: &str) -> Error {
    Error::new(
        SqlState::DUPLICATE_FILE,
        format!("object \"{url}\" already exists"),
    )
    .with_hint("Write somewhere else, or set the option write_mode to 'rename' or 'overwrite'.")
}

pub fn written_twice(url: &str) -> Error {
    Error::new(
        SqlState::DUPLICATE_FILE,
        format!("object \"{url}\" is written twice in one transaction"),
    )
    .with_hint("Write all of an object's rows in one statement, and give each object its own name.")
}
