//! Where the URLs in a manifest lead, and whether a table may follow them.

use std::collections::HashMap;
use std::rc::Rc;

use crate::definition::{BucketRef, FixedClock, Location, TableDefinition};
use crate::store::{Account, Bucket, Object};
use crate::{Error, Result, SqlState};

/// What a URL names before its key.
pub struct Root {
    pub bucket: Bucket,
    /// The same for every spelling of one bucket.
    pub number: usize,
    pub url: String,
    pub is_local: bool,
}

pub struct Places {
    account: Account,
    /// The root and the prefix of each of the table's locations.
    pub own: Vec<(Rc<Root>, String)>,
    /// By how a URL spells them.
    roots: HashMap<String, Rc<Root>>,
    buckets: Vec<Bucket>,
}

impl Places {
    pub fn new(account: &Account, table: &TableDefinition) -> Result<Self> {
        let mut places = Self {
            account: account.clone(),
            own: Vec::new(),
            roots: HashMap::new(),
            buckets: Vec::new(),
        };
        for location in &table.locations {
            let root = places.open(location)?;
            root.bucket.check_allowed(&location.prefix)?;
            if location.bucket.protocol().is_listable {
                places.roots.insert(root.url.clone(), root.clone());
            }
            places.own.push((root, location.prefix.clone()));
        }
        Ok(places)
    }

    fn open(&mut self, location: &Location) -> Result<Rc<Root>> {
        let bucket = self.account.bucket(&location.bucket)?;
        let number = (self
            .buckets
            .iter()
            .position(|known| known.is_beside(&bucket)))
        .unwrap_or_else(|| {
            self.buckets.push(bucket.clone());
            self.buckets.len() - 1
        });
        let (url, is_local) = (
            location.url_root.clone(),
            location.bucket == BucketRef::File,
        );
        Ok(Rc::new(Root {
            bucket,
            number,
            url,
            is_local,
        }))
    }

    /// A key is literal, so only what stands before it is parsed as a location. That is a bucket, or
    /// a host and a bucket.
    pub fn find(&mut self, url: &str) -> Result<(Rc<Root>, String)> {
        let slashes = url.match_indices('/').skip(2).take(2);
        let cuts = slashes.map(|(slash, _)| url.split_at(slash + 1));
        if let Some((root, key)) =
            (cuts.clone()).find_map(|(start, key)| Some((self.roots.get(start)?, key)))
        {
            return Ok((root.clone(), key.to_owned()));
        }
        for (start, key) in cuts {
            match parse(start).filter(|root| root.prefix.is_empty()) {
                Some(location) if location.bucket.protocol().is_listable => {
                    let root = self.open(&location)?;
                    self.roots.insert(start.to_owned(), root.clone());
                    return Ok((root, key.to_owned()));
                }
                // A web server's URL is not literal. Its query would be a secret that nothing hides.
                Some(_)
                    if !url.contains('?')
                        && let Some(whole) = parse(url) =>
                {
                    return Ok((self.open(&whole)?, whole.prefix));
                }
                _ => {}
            }
        }
        // Like a location, it may hold a secret anywhere.
        Err(
            Error::bad_file("a URL in the manifest names no object of a store")
                .with_hint("Write it as s3://bucket/key, with no user name or query."),
        )
    }

    /// Whoever can write a manifest must gain no reach by it.
    pub fn check_reach(&self, root: &Root, key: &str, manifest: &Object) -> Result<()> {
        let is_own = self.own.iter().any(|(own, _)| own.number == root.number);
        let detail = if key.split('/').any(|name| matches!(name, "." | "..")) {
            "Its path holds \".\" or \"..\"."
        } else if root.is_local && !self.own[manifest.location].0.is_local {
            "It is a local file, and the manifest is not."
        } else if is_own || root.bucket.is_listed_as_allowed(key) {
            return root.bucket.check_allowed(key);
        } else {
            "It lies neither in the table's own bucket nor in the server's allowed_locations."
        };
        let message = format!("a manifest may not name \"{}{key}\"", root.url);
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message).with_detail(detail))
    }
}

fn parse(url: &str) -> Option<Location> {
    let locations = Location::parse_list(url, true, &FixedClock(0)).ok()?;
    <[_; 1]>::try_from(locations)
        .ok()
        .map(|[location]| location)
}
