//! Azure's listings.

use chrono::DateTime;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::Azure;
use crate::Result;
use crate::store::web::{Failure, Request, bare_etag};
use crate::store::{Depth, Entry, KEYS_PER_PAGE, KEYS_PER_PROBE, Kind, Page};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EnumerationResults {
    blobs: Blobs,
    #[serde(default)]
    next_marker: String,
}

#[derive(Deserialize)]
struct Blobs {
    #[serde(default, rename = "$value")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "PascalCase")]
enum Item {
    Blob { name: Name, properties: Properties },
    BlobPrefix { name: Name },
}

#[derive(Deserialize)]
struct Name {
    /// For a name that XML cannot carry.
    #[serde(default, rename = "@Encoded")]
    is_encoded: bool,
    #[serde(rename = "$text")]
    text: String,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(rename = "Content-Length")]
    size: u64,
    #[serde(default, rename = "Etag")]
    etag: String,
    #[serde(default, rename = "Last-Modified")]
    last_modified: String,
    #[serde(default, rename = "ResourceType")]
    resource_type: String,
}

impl Name {
    fn decoded(self) -> String {
        match self.is_encoded {
            true => percent_decode_str(&self.text)
                .decode_utf8_lossy()
                .into_owned(),
            false => self.text,
        }
    }
}

pub fn pages(store: &Azure, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
    let first = (store.clone(), prefix.to_owned(), String::new());
    let step = move |cursor: Option<(Azure, String, String)>| async move {
        let Some((store, prefix, marker)) = cursor else {
            return Ok(None);
        };
        let (page, marker) = fetch(&store, &prefix, depth, &marker).await?;
        let next = (!page.is_last).then_some((store, prefix, marker));
        Ok(Some((page, next)))
    };
    stream::try_unfold(Some(first), step).boxed()
}

/// A page, and the marker of the next.
async fn fetch(store: &Azure, prefix: &str, depth: Depth, marker: &str) -> Result<(Page, String)> {
    let is_probe = depth == Depth::Probe;
    let mut request = Request::new(store, Method::GET, "list", prefix);
    request.is_listing = true;
    let most = if is_probe {
        KEYS_PER_PROBE
    } else {
        KEYS_PER_PAGE
    };
    request.query = vec![
        ("restype", "container".to_owned()),
        ("comp", "list".to_owned()),
        ("maxresults", most.to_string()),
        ("prefix", prefix.to_owned()),
        ("marker", marker.to_owned()),
        (
            "delimiter",
            if depth == Depth::Children { "/" } else { "" }.to_owned(),
        ),
    ];
    request.query.retain(|(_, value)| !value.is_empty());
    let mut page = Page::last(Vec::new());
    let listed: EnumerationResults = match request.fetch().await {
        Ok((_, body)) => request.parse("EnumerationResults", &body)?,
        Err(failure) if is_probe && !failure.is_transient() => return Ok((page, String::new())),
        Err(failure) => return Err(request.report(failure)),
    };
    page.is_last = is_probe || listed.next_marker.is_empty();
    if !page.is_last && listed.next_marker == marker {
        return Err(request.report(Failure::Garbled("the store's listing does not advance")));
    }
    for item in listed.blobs.items {
        match item {
            Item::BlobPrefix { name } => page.folders.push(name.decoded()),
            // A Data Lake account lists its folders as blobs.
            Item::Blob { properties, .. } if properties.resource_type == "directory" => {}
            Item::Blob { name, properties } => page.entries.push(Entry {
                key: name.decoded(),
                size: properties.size,
                etag: bare_etag(&properties.etag).to_owned(),
                last_modified: DateTime::parse_from_rfc2822(&properties.last_modified)
                    .map_or(0, |time| time.timestamp_micros()),
                kind: Kind::Plain,
            }),
        }
    }
    Ok((page, listed.next_marker))
}
