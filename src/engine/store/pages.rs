//! Every key with a given prefix, a page at a time.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use chrono::DateTime;
use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::failure::Failure;
use super::object::bare_etag;
use super::request::Request;
use super::{Bucket, Task, spawn};
use crate::Result;

/// The most that S3 lists in one reply.
pub const KEYS_PER_PAGE: usize = 1000;
const MAX_SORTED_KEYS: usize = 50 * KEYS_PER_PAGE;
const KEYS_PER_PROBE: usize = 20;

/// A key as the store lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub size: u64,
    /// Without quotes. Empty if the store gives none.
    pub etag: String,
    /// Microseconds since 1970.
    pub last_modified: i64,
}

impl Entry {
    /// Whether it is the empty object that consoles and Hadoop leave to stand for a folder.
    pub fn is_folder_marker(&self) -> bool {
        self.size == 0 && Self::may_mark_folder(&self.key)
    }

    pub fn may_mark_folder(key: &str) -> bool {
        key.ends_with('/') || key.ends_with("_$folder$")
    }
}

/// A stream of entries. It holds one page and fetches the next meanwhile. A store that is seen to
/// list out of order has many of its pages joined and sorted.
pub struct Pages {
    entries: std::vec::IntoIter<Entry>,
    coming: Option<Task<Result<Page>>>,
}

struct Page {
    entries: Vec<Entry>,
    next: Option<Cursor>,
}

struct Cursor {
    bucket: Bucket,
    prefix: String,
    token: Option<String>,
    last_key: Option<String>,
    is_unordered: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListBucketResult {
    #[serde(default)]
    contents: Vec<Contents>,
    #[serde(default)]
    common_prefixes: Vec<CommonPrefix>,
    is_truncated: Option<bool>,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Contents {
    key: String,
    size: u64,
    #[serde(default)]
    e_tag: String,
    #[serde(default)]
    last_modified: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CommonPrefix {
    prefix: String,
}

/// What starts with a prefix, cut at the next `/`.
#[derive(Default)]
pub struct Children {
    /// Each ends in `/`.
    pub folders: Vec<String>,
    /// Without folder markers.
    pub keys: Vec<String>,
}

impl Bucket {
    /// `None` if there are more than about `limit`, or the store cannot list them all.
    pub fn children(&self, prefix: &str, limit: usize) -> Task<Result<Option<Children>>> {
        let (bucket, prefix) = (self.clone(), prefix.to_owned());
        spawn(async move {
            let (mut children, mut token) = (Children::default(), None);
            for _ in 0..limit.div_ceil(KEYS_PER_PAGE) {
                let mut request = list_request(&bucket, &prefix);
                request.query.push(("delimiter", "/".to_owned()));
                request
                    .query
                    .extend(token.map(|token| ("continuation-token", token)));
                let (_, body) = request.run().await?;
                let mut page: ListBucketResult = request.parse("ListBucketResult", &body)?;
                let (is_encoded, entries) = (page.is_encoded(), page.take_entries().into_iter());
                children
                    .keys
                    .extend(entries.filter(|it| !it.is_folder_marker()).map(|it| it.key));
                let folders = page.common_prefixes.into_iter();
                children
                    .folders
                    .extend(folders.map(|it| decode_key(it.prefix, is_encoded)));
                token = page
                    .next_continuation_token
                    .filter(|token| !token.is_empty());
                match (page.is_truncated.unwrap_or(token.is_some()), &token) {
                    (false, _) => return Ok(Some(children)),
                    (true, None) => break,
                    (true, Some(_)) => {}
                }
            }
            Ok(None)
        })
    }

    /// Every key that starts with `prefix`, markers and hidden ones included.
    pub fn list(&self, prefix: &str) -> Pages {
        let (bucket, prefix) = (self.clone(), prefix.to_owned());
        Pages::of(spawn(
            Cursor {
                bucket,
                prefix,
                token: None,
                last_key: None,
                is_unordered: false,
            }
            .fetch(),
        ))
    }

    /// A few of the keys that start with `prefix`, or none if the store or the server refuses.
    pub(super) fn probe(&self, prefix: &str) -> Task<Result<Vec<Entry>>> {
        let mut request = list_request(self, prefix);
        request.query.push(("max-keys", KEYS_PER_PROBE.to_string()));
        spawn(async move {
            match request.fetch().await {
                Ok((_, body)) => Ok(request
                    .parse("ListBucketResult", &body)
                    .map_or(Vec::new(), |mut page: ListBucketResult| page.take_entries())),
                Err(failure) if failure.is_transient() => Err(request.report(failure)),
                Err(_) => Ok(Vec::new()),
            }
        })
    }

    /// Like a listing of just this key, but needs no right to list.
    pub(super) fn look_up(&self, key: &str) -> Pages {
        let head = self.head(key);
        Pages::of(spawn(async move {
            Ok(Page {
                entries: head.await?.into_iter().collect(),
                next: None,
            })
        }))
    }
}

impl Pages {
    fn of(first: Task<Result<Page>>) -> Self {
        Self {
            entries: Vec::new().into_iter(),
            coming: Some(first),
        }
    }

    /// The next page, which is empty once all are spent, as they are after an error.
    pub(super) fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Entry>>> {
        let Some(coming) = &mut self.coming else {
            return Poll::Ready(Ok(Vec::new()));
        };
        let page = ready!(Pin::new(coming).poll(cx));
        self.coming = None;
        let page = page?;
        self.coming = page.next.map(|cursor| spawn(cursor.fetch()));
        Poll::Ready(Ok(page.entries))
    }

    pub(super) fn is_spent(&self) -> bool {
        self.coming.is_none()
    }

    pub async fn try_next(&mut self) -> Result<Option<Entry>> {
        while self.entries.len() == 0 && !self.is_spent() {
            self.entries = poll_fn(|cx| self.poll_page(cx)).await?.into_iter();
        }
        Ok(self.entries.next())
    }
}

fn list_request(bucket: &Bucket, prefix: &str) -> Request {
    let mut request = Request::new(bucket, Method::GET, "list", prefix);
    request.is_listing = true;
    // XML cannot carry every character of a key, so keys are asked for URL-encoded.
    request.query = vec![
        ("encoding-type", "url".to_owned()),
        ("list-type", "2".to_owned()),
        ("prefix", prefix.to_owned()),
    ];
    request
}

fn decode_key(key: String, is_encoded: bool) -> String {
    match is_encoded {
        true => percent_decode_str(&key.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned(),
        false => key,
    }
}

impl ListBucketResult {
    fn is_encoded(&self) -> bool {
        self.encoding_type.as_deref() == Some("url")
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        let is_encoded = self.is_encoded();
        self.contents
            .drain(..)
            .map(|it| it.into_entry(is_encoded))
            .collect()
    }
}

impl Cursor {
    async fn fetch(self) -> Result<Page> {
        let mut page = self.fetch_one().await?;
        while page.entries.len() < MAX_SORTED_KEYS
            && let Some(cursor) = page.next.take_if(|cursor| cursor.is_unordered)
        {
            let more = cursor.fetch_one().await?;
            page.entries.extend(more.entries);
            page.next = more.next;
        }
        page.entries.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(page)
    }

    async fn fetch_one(mut self) -> Result<Page> {
        let mut request = list_request(&self.bucket, &self.prefix);
        match (&self.token, &self.last_key) {
            (Some(token), _) => request.query.push(("continuation-token", token.clone())),
            // A store that gives no token speaks the first version of the listing.
            (None, Some(key)) => request.query.push(("marker", key.clone())),
            (None, None) => {}
        }
        let (_, body) = request.run().await?;
        let mut page: ListBucketResult = request.parse("ListBucketResult", &body)?;
        let mut entries = page.take_entries();
        let keys = self
            .last_key
            .iter()
            .chain(entries.iter().map(|entry| &entry.key));
        self.is_unordered |= !keys.is_sorted();
        let token = page
            .next_continuation_token
            .filter(|token| !token.is_empty());
        let goes_on = page.is_truncated.unwrap_or(token.is_some());
        let repeats = entries
            .iter()
            .any(|entry| Some(&entry.key) == self.last_key.as_ref());
        if repeats || (goes_on && entries.is_empty() && (token.is_none() || token == self.token)) {
            return Err(request.report(Failure::Garbled("the store's listing does not advance")));
        }
        self.token = token;
        self.last_key = entries
            .last()
            .map(|entry| entry.key.clone())
            .or(self.last_key);
        entries.retain(|entry| entry.key.starts_with(&self.prefix));
        Ok(Page {
            entries,
            next: goes_on.then_some(self),
        })
    }
}

impl Contents {
    fn into_entry(self, is_encoded: bool) -> Entry {
        let key = decode_key(self.key, is_encoded);
        let time = DateTime::parse_from_rfc3339(self.last_modified.trim());
        Entry {
            key,
            size: self.size,
            etag: bare_etag(&self.e_tag).to_owned(),
            last_modified: time.map_or(0, |time| time.timestamp_micros()),
        }
    }
}
