//! Where one statement's objects go, and what they are called.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::definition::{ColumnSource, Container, Meta, TableDefinition, WriteMode, WriteOptions};
use crate::files::is_hidden;
use crate::files::manifest_document::{NAME_END, NAME_START};
use crate::format::write::extension;
use crate::store::{Account, Bucket, Entry};
use crate::{Error, Result, SqlState};

const MAX_KEY_BYTES: usize = 1024;
/// A unique id starts with the microseconds since 1970, in hex.
const TIME_DIGITS: usize = 14;

pub struct Destination {
    pub bucket: Bucket,
    pub prefix: String,
    pub options: WriteOptions,
    pub is_partitioned: bool,
    /// Otherwise each object is one value.
    pub holds_rows: bool,
    /// The column that names each object of format `binary`.
    pub key_column: Option<usize>,
    url_root: String,
    /// Sorts by time, so that statements read back in their order.
    unique_id: String,
    table_name: String,
    extension: String,
    objects_named: AtomicU64,
}

impl Destination {
    /// Refuses, with no request, a table whose objects could not be read back.
    pub fn new(account: &Account, table: &TableDefinition, table_name: &str) -> Result<Self> {
        let location = &table.locations[0];
        let column_from = |source| {
            table
                .columns
                .iter()
                .position(|one| one.options.source == source)
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let destination = Self {
            bucket: account.bucket(&location.bucket)?,
            prefix: location.prefix.clone(),
            options: table.write.clone().expect("a write-only table"),
            is_partitioned: column_from(ColumnSource::Partition).is_some(),
            holds_rows: table.format.container != Container::Value,
            key_column: column_from(ColumnSource::Meta(Meta::Key)),
            url_root: location.url_root.clone(),
            unique_id: format!(
                "{:0TIME_DIGITS$x}{:08x}",
                now.as_micros(),
                rand::random::<u32>()
            ),
            table_name: table_name.replace(|c: char| c == '/' || c.is_control(), "-"),
            extension: extension(table),
            objects_named: AtomicU64::new(0),
        };
        let invalid = |message| Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        if destination.is_partitioned && !destination.is_folder() {
            return invalid("partition columns need a location that ends in \"/\"");
        }
        if destination.key_column.is_some() && destination.options.file_name.is_some() {
            return invalid("option \"file_name\" cannot be used with a meta 'key' column");
        }
        match destination.file_key() {
            Some(key) => destination.check(&key)?,
            None if destination.key_column.is_some() || destination.options.is_piped => {
                destination.bucket.check_writable(&destination.prefix)?
            }
            None => destination.check(&destination.numbered_key("", 1))?,
        }
        if destination.options.manifest {
            destination
                .bucket
                .check_writable(&destination.manifest_key(None))?;
        }
        Ok(destination)
    }

    pub fn url(&self, key: &str) -> String {
        format!("{}{key}", self.url_root)
    }

    pub fn is_folder(&self) -> bool {
        self.prefix.is_empty() || self.prefix.ends_with('/')
    }

    /// The key that `file_name` gives.
    pub fn file_key(&self) -> Option<String> {
        (self.options.file_name.as_ref()).map(|name| format!("{}{name}", self.prefix))
    }

    /// Whether the user names the objects, so that their keys may be taken.
    pub fn has_chosen_names(&self) -> bool {
        self.options.file_name.is_some() || self.key_column.is_some()
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        self.bucket == other.bucket && self.prefix == other.prefix
    }

    /// The key of the next object in a partition's folder. `name` is the key column's value.
    pub fn next_key(&self, folder: &str, name: Option<&str>) -> Result<String> {
        let key = match name.or(self.options.file_name.as_deref()) {
            Some(name)
                if name
                    .split('/')
                    .any(|segment| matches!(segment, "" | "." | "..")) =>
            {
                return Err(Error::new(
                    SqlState::INVALID_NAME,
                    format!("invalid object name \"{name}\""),
                )
                .with_detail("It has an empty, \".\" or \"..\" segment."));
            }
            Some(name) => format!("{}{folder}{name}", self.prefix),
            None if self.options.is_piped => return Ok(self.prefix.clone()),
            None => self.numbered_key(
                folder,
                self.objects_named.fetch_add(1, Ordering::Relaxed) + 1,
            ),
        };
        self.check(&key)?;
        Ok(key)
    }

    fn numbered_key(&self, folder: &str, number: u64) -> String {
        let Self {
            prefix,
            table_name,
            unique_id,
            extension,
            ..
        } = self;
        format!("{prefix}{folder}{table_name}_{unique_id}_{number:06}{extension}")
    }

    /// A taken key with a unique suffix, before its extensions so that they still tell its format.
    pub fn renamed(&self, key: &str) -> String {
        let name_start = self.name_start(key);
        let end = key[name_start..]
            .find('.')
            .map_or(key.len(), |dot| name_start + dot);
        format!("{}_{}{}", &key[..end], self.unique_id, &key[end..])
    }

    /// A key that nothing has, in the folder of `key` and within the location.
    pub fn unused_key_beside(&self, key: &str) -> String {
        format!("{}_probe_{}", &key[..self.name_start(key)], self.unique_id)
    }

    fn name_start(&self, key: &str) -> usize {
        (key.rfind('/').map_or(0, |slash| slash + 1)).max(self.prefix.len())
    }

    pub(super) fn time_in(id: &str) -> Option<u64> {
        u64::from_str_radix(id.get(..TIME_DIGITS)?, 16).ok()
    }

    /// It has the statement's id, with a later time if it would not sort `after` this one.
    pub(super) fn manifest_key(&self, after: Option<u64>) -> String {
        let time = Self::time_in(&self.unique_id).max(after.map(|time| time + 1));
        let (time, rest) = (time.unwrap_or_default(), &self.unique_id[TIME_DIGITS..]);
        format!(
            "{}{NAME_START}{time:0TIME_DIGITS$x}{rest}{NAME_END}",
            self.prefix
        )
    }

    fn check(&self, key: &str) -> Result<()> {
        let refuse = || {
            Error::new(
                SqlState::INVALID_NAME,
                format!("cannot write object \"{}\"", self.url(key)),
            )
        };
        if is_hidden(&self.prefix, key) {
            return Err(refuse()
                .with_detail("A read of this location would skip a name that starts with \"_\" or \".\".")
                .with_hint("Rename the table, column or object, or end the location with the start of a name."));
        }
        if Entry::may_mark_folder(key) {
            return Err(refuse().with_detail("A read could take it for the marker of a folder."));
        }
        if key.len() > MAX_KEY_BYTES {
            return Err(refuse().with_detail(format!("A key has at most {MAX_KEY_BYTES} bytes.")));
        }
        self.bucket.check_writable(key)
    }

    /// The locks by which commits take turns, each with whether it is exclusive: one on the folder,
    /// and a shared one on each folder above it. Plain appends cannot disturb one another.
    pub fn locks(&self) -> Vec<(u64, bool)> {
        if self.options.is_piped {
            return Vec::new();
        }
        let path = self.file_key().unwrap_or_else(|| self.prefix.clone());
        let ends = [0]
            .into_iter()
            .chain(path.match_indices('/').map(|(slash, _)| slash + 1));
        let mut locks: Vec<_> = ends
            .map(|end| {
                let mut hasher = DefaultHasher::new();
                (self.bucket.name(), &path[..end]).hash(&mut hasher);
                (hasher.finish(), false)
            })
            .collect();
        if let Some((_, exclusive)) = locks.last_mut() {
            *exclusive = self.options.mode != WriteMode::Append || self.has_chosen_names();
        }
        locks
    }
}
