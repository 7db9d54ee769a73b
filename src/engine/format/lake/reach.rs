//! Where a table is, and the objects that its log may name.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Context, damaged, within};
use crate::files::places::{Places, Root};
use crate::store::source::Watch;
use crate::store::{Entry, Kind, Object};
use crate::{Error, Result, SqlState};

pub struct Reach {
    places: Mutex<Places>,
    pub root: Arc<Root>,
    /// The key that its location or its catalog gives.
    pub key: String,
}

impl Reach {
    pub fn of_location(context: &Context) -> Result<Self> {
        let places = Places::new(&context.account, &context.table.locations, "a table's log")?;
        let (root, key) = places.own[0].clone();
        let places = places.into();
        Ok(Self { places, root, key })
    }

    /// For a table that a catalog says is at `url`.
    pub fn of_catalog(context: &Context, url: &str) -> Result<Self> {
        let mut places = Places::new(&context.account, &[], "a catalog or a table's log")?;
        let (root, key) = places.find(&as_url(url))?;
        if root.is_local {
            let message = format!("a catalog may not name \"{}{key}\"", root.url);
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .with_detail("It is a local file."));
        }
        if !context.account.has_login(root.protocol) {
            let message = format!(
                "the user mapping holds no credentials for {}",
                root.protocol.noun()
            );
            return Err(
                Error::new(SqlState::UNDEFINED_OBJECT, message).with_hint(format!(
                    "Give it the options {}.",
                    root.protocol.login_example
                )),
            );
        }
        places.own.push((root.clone(), key.clone()));
        let places = places.into();
        Ok(Self { places, root, key })
    }

    /// [`Self::key`] with a closing slash.
    pub fn folder(&self) -> String {
        let has_slash = self.key.is_empty() || self.key.ends_with('/');
        format!("{}{}", self.key, if has_slash { "" } else { "/" })
    }

    /// Of a key in the table's own bucket.
    pub fn url(&self, key: &str) -> String {
        format!("{}{key}", self.root.url)
    }

    /// Tells the table from any other, however its location spells it.
    pub fn identity(&self) -> String {
        let bucket = &self.root.bucket;
        format!("{}|{}|{}", bucket.namespace(), bucket.name(), self.folder())
    }

    /// An object that has been found in the table's own bucket.
    pub fn own(&self, entry: Entry) -> Result<Object> {
        found(&self.root, entry)
    }

    pub fn find(&self, key: &str, watch: &Watch) -> Result<Option<Object>> {
        let entry = watch.wait(self.root.bucket.head(key))?;
        entry.map(|entry| self.own(entry)).transpose()
    }

    /// The object at a URL or an absolute path. The store is asked only if its size is not known.
    pub fn named(&self, path: &str, size: Option<i64>, watch: &Watch) -> Result<Object> {
        if path.contains('\0') {
            return Err(damaged("a path holds a NUL character"));
        }
        let mut places = self.places.lock();
        let (root, key) = places.find(&as_url(path))?;
        places.check_reach(&root, &key, 0)?;
        drop(places);
        let logged = Entry {
            key,
            size: size.and_then(|size| size.try_into().ok()).unwrap_or(0),
            etag: String::new(),
            last_modified: 0,
            kind: Kind::Logged,
        };
        if logged.size > 0 {
            return found(&root, logged);
        }
        match watch.wait(root.bucket.head(&logged.key))? {
            Some(entry) => found(&root, entry).and_then(not_empty),
            None => Err(logged.missing_from_table(&format!("{}{}", root.url, logged.key))),
        }
    }
}

/// No file of a table is, unless its writer failed.
pub fn not_empty(object: Object) -> Result<Object> {
    match object.is_empty() {
        true => within(&object.url, Err(damaged("one of its files is empty"))),
        false => Ok(object),
    }
}

fn found(root: &Root, entry: Entry) -> Result<Object> {
    let url = format!("{}{}", root.url, entry.key);
    match entry.kind {
        Kind::Barred(obstacle) => Err(obstacle.report("read", &url)),
        _ => Ok(Object {
            url,
            ..root.bucket.object(entry)
        }),
    }
}

pub fn is_absolute(path: &str) -> bool {
    let is_scheme = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    path.starts_with('/')
        || path
            .split_once(":/")
            .is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// Gives Hadoop's spellings of one URL the form that a location has.
pub fn as_url(path: &str) -> String {
    let local = path
        .strip_prefix("file:")
        .filter(|rest| !rest.starts_with("//"));
    match local.unwrap_or(path) {
        path if path.starts_with('/') => format!("file://{path}"),
        url => url
            .strip_prefix("s3n://")
            .map_or_else(|| url.to_owned(), |rest| format!("s3a://{rest}")),
    }
}
