//! S3's listings, which Google's store gives too.

use chrono::DateTime;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{Failure, Request, Service, bare_etag};
use crate::Result;
use crate::store::{Depth, Entry, KEYS_PER_PROBE, Kind, Page};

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

struct Cursor<S> {
    store: S,
    prefix: String,
    depth: Depth,
    token: Option<String>,
    last_key: Option<String>,
}

pub fn pages<S: Service>(
    store: &S,
    prefix: &str,
    depth: Depth,
) -> BoxStream<'static, Result<Page>> {
    let first = Cursor {
        store: store.clone(),
        prefix: prefix.to_owned(),
        depth,
        token: None,
        last_key: None,
    };
    let step = |cursor: Option<Cursor<S>>| async move {
        let Some(mut cursor) = cursor else {
            return Ok(None);
        };
        let page = cursor.fetch().await?;
        // The first version of the listing cannot go on after a folder.
        let goes_on = !page.is_last && (cursor.depth == Depth::All || cursor.token.is_some());
        Ok(Some((page, goes_on.then_some(cursor))))
    };
    stream::try_unfold(Some(first), step).boxed()
}

impl<S: Service> Cursor<S> {
    fn request(&self) -> Request<S> {
        let mut request = Request::new(&self.store, Method::GET, "list", &self.prefix);
        request.is_listing = true;
        // XML cannot carry every character of a key, so keys are asked for URL-encoded.
        request.query = vec![
            ("encoding-type", "url".to_owned()),
            ("list-type", "2".to_owned()),
            ("prefix", self.prefix.clone()),
        ];
        match self.depth {
            Depth::All => {}
            Depth::Children => request.query.push(("delimiter", "/".to_owned())),
            Depth::Probe => request.query.push(("max-keys", KEYS_PER_PROBE.to_string())),
        }
        match (&self.token, &self.last_key) {
            (Some(token), _) => request.query.push(("continuation-token", token.clone())),
            // A store that gives no token speaks the first version of the listing.
            (None, Some(key)) => request.query.push(("marker", key.clone())),
            (None, None) => {}
        }
        request
    }

    async fn fetch(&mut self) -> Result<Page> {
        let mut request = self.request();
        let listed = match request.fetch().await {
            Ok((_, body)) => request.parse::<ListBucketResult>("ListBucketResult", &body),
            Err(failure) if failure.is_transient() => return Err(request.report(failure)),
            Err(failure) => Err(request.report(failure)),
        };
        let listed = match listed {
            Err(_) if self.depth == Depth::Probe => return Ok(Page::last(Vec::new())),
            listed => listed?,
        };
        let is_encoded = listed.encoding_type.as_deref() == Some("url");
        let mut entries = Vec::from_iter(
            listed
                .contents
                .into_iter()
                .map(|it| it.into_entry(is_encoded)),
        );
        let folders = Vec::from_iter(
            listed
                .common_prefixes
                .into_iter()
                .map(|it| decode_key(it.prefix, is_encoded)),
        );
        let token = listed
            .next_continuation_token
            .filter(|token| !token.is_empty());
        let goes_on = listed.is_truncated.unwrap_or(token.is_some()) && self.depth != Depth::Probe;
        let repeats = entries
            .iter()
            .any(|entry| Some(&entry.key) == self.last_key.as_ref());
        let is_empty = entries.is_empty() && folders.is_empty();
        if repeats || (goes_on && is_empty && (token.is_none() || token == self.token)) {
            return Err(request.report(Failure::Garbled("the store's listing does not advance")));
        }
        self.token = token;
        self.last_key = entries
            .last()
            .map(|entry| entry.key.clone())
            .or(self.last_key.take());
        entries.retain(|entry| entry.key.starts_with(&self.prefix));
        Ok(Page {
            entries,
            folders,
            is_last: !goes_on,
        })
    }
}

fn decode_key(key: String, is_encoded: bool) -> String {
    match is_encoded {
        true => percent_decode_str(&key.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned(),
        false => key,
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
            kind: Kind::Plain,
        }
    }
}
