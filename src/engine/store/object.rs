//! One version of an object: the one form in which scans, loads and functions know a file.

use std::any::Any;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Bucket, Kind, Task, spawn};
use crate::{Error, Result, memory};

/// A key as its store lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    /// 0 for a stream that has none.
    pub size: u64,
    /// Without quotes. Empty if the store gives none.
    pub etag: String,
    /// Microseconds since 1970, or 0 if the store does not tell.
    pub last_modified: i64,
    pub kind: Kind,
}

impl Entry {
    pub fn is_stream(&self) -> bool {
        matches!(self.kind, Kind::Stream { .. } | Kind::Piped(_))
    }

    pub fn known_size(&self) -> Option<u64> {
        let is_unknown = matches!(self.kind, Kind::Stream { is_sized: false } | Kind::Piped(_));
        (!is_unknown).then_some(self.size)
    }

    pub fn known_time(&self) -> Option<i64> {
        let may_lack = self.is_stream() || self.kind == Kind::Logged;
        (self.last_modified != 0 || !may_lack).then_some(self.last_modified)
    }

    /// Whether it is known to have no bytes.
    pub fn is_empty(&self) -> bool {
        self.known_size() == Some(0)
    }

    /// Whether it could be told from other content under its key.
    pub fn has_version(&self) -> bool {
        !self.etag.is_empty() || self.known_time().is_some()
    }
    /// Whether it is the empty object that consoles and Hadoop leave to stand for a folder.
    pub fn is_folder_marker(&self) -> bool {
        self.kind == Kind::Plain && self.size == 0 && Self::may_mark_folder(&self.key)
    }

    pub fn may_mark_folder(key: &str) -> bool {
        key.ends_with('/') || key.ends_with("_$folder$")
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub bucket: Bucket,
    pub entry: Entry,
    /// As its location spells it.
    pub url: String,
    /// The index of the first of the table's locations that selects it.
    pub location: usize,
    /// How many rows it must have, if its file set says.
    pub rows: Option<u64>,
    pub annex: Option<Annex>,
}

/// What a format that keeps its own list of files tells its reader of one.
#[derive(Clone, Debug)]
pub struct Annex {
    /// The same for all of a listing's objects.
    pub shared: Arc<dyn Any + Send + Sync>,
    pub own: String,
}

impl Deref for Object {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

/// Turns one listing's objects into bytes and back, so that any number of them can wait in a file.
#[derive(Default)]
pub struct Packer {
    buckets: Vec<Bucket>,
    shared: Option<Arc<dyn Any + Send + Sync>>,
}

impl Packer {
    pub fn pack(&mut self, object: &Object) -> Vec<u8> {
        let Object {
            bucket,
            entry,
            url,
            location,
            rows,
            annex,
        } = object;
        self.shared = annex.as_ref().map(|annex| annex.shared.clone());
        let own = annex.as_ref().map(|annex| &annex.own);
        let number = (self.buckets.iter().position(|known| known == bucket)).unwrap_or_else(|| {
            self.buckets.push(bucket.clone());
            self.buckets.len() - 1
        });
        serde_json::to_vec(&(number, entry, url, location, rows, own))
            .expect("an object is plain data")
    }

    /// For bytes that [`Self::pack`] has given.
    pub fn unpack(&self, packed: &[u8]) -> Object {
        let (number, entry, url, location, rows, own): (usize, _, _, _, _, Option<String>) =
            serde_json::from_slice(packed).expect("a packed object is whole");
        Object {
            bucket: self.buckets[number].clone(),
            entry,
            url,
            location,
            rows,
            annex: (self.shared.clone().zip(own)).map(|(shared, own)| Annex { shared, own }),
        }
    }
}

impl Object {
    /// `found` counts bad rows too.
    pub fn check_rows(&self, found: u64) -> Result<()> {
        match self.rows.filter(|&listed| listed != found) {
        Some(listed) if self.annex.is_some() => Err(Error::bad_file(format!("the table's file \"{}\" has {found} rows, but its log says {listed}", self.url))),
        Some(listed) => Err(Error::bad_file(format!("object \"{}\" has {found} rows, but its manifest says {listed}", self.url))
            .with_hint("It was changed since, or this table's options, such as header, are not those it was written with.")),
        None => Ok(()),
    }
    }
    /// Exactly these bytes of this version, in one buffer. The transfer runs to its end whether or
    /// not the task is polled, so a consumer that pauses never looks like a stall.
    pub fn get_range(&self, range: Range<u64>) -> Task<Result<Bytes>> {
        let object = self.clone();
        spawn(async move {
            let mut buffer = object.buffer_for(&range)?;
            object
                .bucket
                .read(&object, range, &mut |bytes| buffer.extend_from_slice(bytes))
                .await?;
            Ok(buffer.into())
        })
    }

    /// The range may be what a damaged file claims.
    fn buffer_for(&self, range: &Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.size {
            let message = format!("object \"{}\" is cut off or damaged", self.url);
            return Err(Error::bad_file(message).with_detail(format!(
                "Bytes {} to {} are needed, but it has {}.",
                range.start, range.end, self.size
            )));
        }
        let length = (range.end - range.start) as usize;
        memory::check(length)?;
        Ok(Vec::with_capacity(length))
    }
}
