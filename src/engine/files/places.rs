//! Where the URLs in a manifest or a table's log lead, and whether a table may follow them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::definition::{BucketRef, FixedClock, Location, Protocol};
use crate::store::{Account, Bucket};
use crate::{Error, Result, SqlState};

/// What a URL names before its key.
pub struct Root {
    pub bucket: Bucket,
    /// The same for every spelling of one bucket.
    pub number: usize,
    pub url: String,
    pub is_local: bool,
    pub protocol: &'static Protocol,
}

pub struct Places {
    account: Account,
    /// What holds the URLs, as in "a manifest".
    namer: &'static str,
    /// The root and the prefix of each of the table's locations.
    pub own: Vec<(Arc<Root>, String)>,
    /// By how a URL spells them.
    roots: HashMap<String, Arc<Root>>,
    buckets: Vec<Bucket>,
}

impl Places {
    pub fn new(account: &Account, locations: &[Location], namer: &'static str) -> Result<Self> {
        let mut places = Self {
            account: account.clone(),
            namer,
            own: Vec::new(),
            roots: HashMap::new(),
            buckets: Vec::new(),
        };
        for location in locations {
            let root = places.open(location)?;
            root.bucket.check_allowed(&location.prefix)?;
            if location.bucket.protocol().is_listable {
                places.roots.insert(root.url.clone(), root.clone());
            }
            places.own.push((root, location.prefix.clone()));
        }
        Ok(places)
    }

    fn open(&mut self, location: &Location) -> Result<Arc<Root>> {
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
        Ok(Arc::new(Root {
            bucket,
            number,
            url,
            is_local,
            protocol: location.bucket.protocol(),
        }))
    }

    /// A key is literal, so only what stands before it is parsed as a location. That is a bucket, or
    /// a host and a bucket.
    pub fn find(&mut self, url: &str) -> Result<(Arc<Root>, String)> {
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
        Err(Error::bad_file(format!(
            "a URL in {} names no object of a store",
            self.namer
        ))
        .with_hint("Write it as s3://bucket/key, with no user name or query."))
    }

    /// Whoever can write a manifest or log must gain no reach by it. It lies at this `location`.
    pub fn check_reach(&self, root: &Root, key: &str, location: usize) -> Result<()> {
        let is_own = self.own.iter().any(|(own, _)| own.number == root.number);
        let detail = if key.split('/').any(|name| matches!(name, "." | "..")) {
            "Its path holds \".\" or \"..\"."
        } else if root.is_local && !self.own[location].0.is_local {
            "It is a local file, and what names it is not."
        } else if is_own || root.bucket.is_listed_as_allowed(key) {
            return root.bucket.check_allowed(key);
        } else {
            "It lies neither in the table's own bucket nor in the server's allowed_locations."
        };
        let message = format!("{} may not name \"{}{key}\"", self.namer, root.url);
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message).with_detail(detail))
    }
}

fn parse(url: &str) -> Option<Location> {
    let locations = Location::parse_list(url, true, &FixedClock(0)).ok()?;
    <[_; 1]>::try_from(locations)
        .ok()
        .map(|[location]| location)
}
