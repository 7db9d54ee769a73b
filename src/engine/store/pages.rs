//! Every key with a given prefix, a page at a time.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;

use super::{Bucket, Depth, Entry, Kind, Page, Task, spawn};
use crate::{Result, SqlState};

/// The most that S3 lists in one reply.
pub const KEYS_PER_PAGE: usize = 1000;
const MAX_SORTED_KEYS: usize = 50 * KEYS_PER_PAGE;

/// A stream of entries. It holds one page and fetches the next meanwhile. A store that is seen to
/// list out of order has many of its pages joined and sorted.
pub struct Pages {
    entries: std::vec::IntoIter<Entry>,
    coming: Option<Task<Result<Run>>>,
}

/// Sorted entries, and where the listing goes on.
type Run = (Vec<Entry>, Option<Cursor>);

struct Cursor {
    pages: BoxStream<'static, Result<Page>>,
    last_key: Option<String>,
    is_unordered: bool,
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
    /// Every key that starts with `prefix`, markers and hidden ones included.
    pub fn list(&self, prefix: &str) -> Pages {
        let cursor = Cursor {
            pages: self.pages(prefix, Depth::All),
            last_key: None,
            is_unordered: false,
        };
        Pages::of(spawn(cursor.fetch()))
    }

    /// Like a listing of just this key, but needs no right to list.
    pub fn look_up(&self, key: &str) -> Pages {
        let head = self.head(key);
        Pages::of(spawn(
            async move { Ok((Vec::from_iter(head.await?), None)) },
        ))
    }

    /// Like [`Self::look_up`], for what is more likely a folder. Some stores deny that a missing key is asked for.
    pub fn look_for(&self, key: &str) -> Pages {
        let head = self.head(key);
        Pages::of(spawn(async move {
            let found = match head.await {
                Err(error) if error.sqlstate == SqlState::INSUFFICIENT_PRIVILEGE => None,
                found => found?
                    .filter(|entry| !matches!(entry.kind, Kind::Barred(_)) && !entry.is_empty()),
            };
            Ok((Vec::from_iter(found), None))
        }))
    }

    /// `None` if there are more than about `limit`, or the store cannot list them all.
    pub fn children(&self, prefix: &str, limit: usize) -> Task<Result<Option<Children>>> {
        let mut pages = self.pages(prefix, Depth::Children);
        spawn(async move {
            let mut children = Children::default();
            while children.keys.len() + children.folders.len() < limit
                && let Some(page) = pages.try_next().await?
            {
                let files = page
                    .entries
                    .into_iter()
                    .filter(|entry| !entry.is_folder_marker());
                children.keys.extend(files.map(|entry| entry.key));
                children.folders.extend(page.folders);
                if page.is_last {
                    return Ok(Some(children));
                }
            }
            Ok(None)
        })
    }

    /// A few of the keys that start with `prefix`, or none if the store or the server refuses.
    pub fn probe(&self, prefix: &str) -> Task<Result<Vec<Entry>>> {
        let pages = self
            .check_allowed(prefix)
            .ok()
            .map(|()| self.pages(prefix, Depth::Probe));
        spawn(async move {
            let Some(mut pages) = pages else {
                return Ok(Vec::new());
            };
            Ok(pages
                .try_next()
                .await?
                .map_or(Vec::new(), |page| page.entries))
        })
    }
}

impl Pages {
    fn of(first: Task<Result<Run>>) -> Self {
        Self {
            entries: Vec::new().into_iter(),
            coming: Some(first),
        }
    }

    /// The next page, which is empty once all are spent, as they are after an error.
    pub fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Entry>>> {
        let Some(coming) = &mut self.coming else {
            return Poll::Ready(Ok(Vec::new()));
        };
        let run = ready!(Pin::new(coming).poll(cx));
        self.coming = None;
        let (entries, next) = run?;
        self.coming = next.map(|cursor| spawn(cursor.fetch()));
        Poll::Ready(Ok(entries))
    }

    pub fn is_spent(&self) -> bool {
        self.coming.is_none()
    }

    pub async fn try_next(&mut self) -> Result<Option<Entry>> {
        while self.entries.len() == 0 && !self.is_spent() {
            self.entries = poll_fn(|cx| self.poll_page(cx)).await?.into_iter();
        }
        Ok(self.entries.next())
    }
}

impl Cursor {
    async fn fetch(mut self) -> Result<Run> {
        let mut entries = Vec::new();
        let is_last = loop {
            let page = self
                .pages
                .try_next()
                .await?
                .unwrap_or_else(|| Page::last(Vec::new()));
            let keys = self
                .last_key
                .iter()
                .chain(page.entries.iter().map(|entry| &entry.key));
            self.is_unordered |= !keys.is_sorted();
            self.last_key = page
                .entries
                .last()
                .map(|entry| entry.key.clone())
                .or(self.last_key);
            entries.extend(page.entries);
            if page.is_last || !self.is_unordered || entries.len() >= MAX_SORTED_KEYS {
                break page.is_last;
            }
        };
        entries.sort_by(|one, other| one.key.cmp(&other.key));
        Ok((entries, (!is_last).then_some(self)))
    }
}
