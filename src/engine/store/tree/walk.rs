//! A listing, in the order of its keys: folder by folder, and through links.

use futures_util::stream::{self, BoxStream, StreamExt};

use super::paths::{as_folder, split};
use super::write::is_draft;
use super::{Fault, Stat, Tree};
use crate::memory::{self, Reservation};
use crate::store::{Depth, Entry, KEYS_PER_PAGE, KEYS_PER_PROBE, Kind, Obstacle, Page};
use crate::{Result, SqlState};

/// A folder's names are held together, to be sorted.
const MAX_CHILDREN: usize = 1_000_000;

/// The names in a folder that begin in a given way.
pub struct Children {
    start: Vec<u8>,
    found: Vec<(Vec<u8>, Stat)>,
    memory: Reservation,
}

impl Children {
    pub fn wants(&self, name: &[u8]) -> bool {
        name.starts_with(&self.start) && !matches!(name, b"." | b"..") && !is_draft(name)
    }

    pub fn add(&mut self, name: &[u8], stat: Stat) -> Result<(), Fault> {
        if !self.wants(name) {
            return Ok(());
        }
        if self.found.len() == MAX_CHILDREN {
            let cause = format!("more than {MAX_CHILDREN} names in one folder start so");
            return Err(Fault::Failed(SqlState::PROGRAM_LIMIT_EXCEEDED, cause));
        }
        if self.found.len() == self.found.capacity() {
            memory::check(2 * self.memory.bytes())?;
        }
        self.memory
            .resize(self.memory.bytes() + 2 * (size_of::<Child>() + name.len()));
        self.found.push((name.to_owned(), stat));
        Ok(())
    }
}

struct Walk {
    tree: Tree,
    prefix: String,
    depth: Depth,
    /// From the prefix's own folder down to the one that is being listed. Empty before the first page.
    open: Vec<Folder>,
}

struct Folder {
    /// The real one, with a closing slash.
    path: String,
    /// The last key comes first.
    rest: Vec<Child>,
    _memory: Reservation,
}

struct Child {
    /// A folder's ends in a slash.
    key: String,
    /// Its real path, and what is there.
    target: Result<(String, Stat), Obstacle>,
}

pub fn pages(tree: &Tree, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Page>> {
    let first = Walk {
        tree: tree.clone(),
        prefix: prefix.to_owned(),
        depth,
        open: Vec::new(),
    };
    let step = |walk: Option<Walk>| async move {
        let Some(mut walk) = walk else {
            return Ok(None);
        };
        let page = walk.page().await?;
        let next = (!page.is_last).then_some(walk);
        Ok(Some((page, next)))
    };
    stream::try_unfold(Some(first), step).boxed()
}

/// Sets what keeps one name from being read apart from what fails the whole listing.
fn passable<T>(outcome: Result<T, Fault>) -> Result<Result<T, Obstacle>, Fault> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Fault::Missing) => Ok(Err(Obstacle::Dangling)),
        Err(Fault::Barred(obstacle)) => Ok(Err(obstacle)),
        Err(fault) => Err(fault),
    }
}

impl Walk {
    async fn page(&mut self) -> Result<Page> {
        if self.open.is_empty() {
            self.start().await?;
        }
        let is_probe = self.depth == Depth::Probe;
        let most = if is_probe {
            KEYS_PER_PROBE
        } else {
            KEYS_PER_PAGE
        };
        let mut page = Page::last(Vec::new());
        while page.entries.len() + page.folders.len() < most
            && let Some(folder) = self.open.last_mut()
        {
            let Some(Child { key, target }) = folder.rest.pop() else {
                self.open.pop();
                continue;
            };
            match target {
                Err(obstacle) => page.entries.push(obstacle.at(key)),
                Ok((path, stat)) if !stat.is(Stat::FOLDER) => {
                    page.entries.push(self.entry(key, &path, stat))
                }
                Ok(_) if self.depth == Depth::Children => page.folders.push(key),
                // A link to a folder above itself leads to nothing new.
                Ok((path, _)) if self.open.iter().any(|above| above.path == as_folder(&path)) => {}
                Ok((path, _)) => {
                    let list = || async { passable(self.folder(&key, &path, "").await) };
                    match self.tree.tries("list", &key).run(list).await? {
                        Ok(folder) => self.open.push(folder),
                        Err(Obstacle::Dangling) => {}
                        Err(obstacle) => page.entries.push(obstacle.at(key)),
                    }
                }
            }
        }
        page.is_last = is_probe || self.open.is_empty();
        Ok(page)
    }

    async fn start(&mut self) -> Result<()> {
        let (key, start) = split(&self.prefix);
        let list = || async {
            let listed = async {
                self.folder(key, &self.tree.readable(key).await?, start)
                    .await
            };
            match listed.await {
                Err(Fault::Barred(_) | Fault::Failed(..)) if self.depth == Depth::Probe => Ok(None),
                listed => Fault::unless_missing(listed),
            }
        };
        let folder = self.tree.tries("list", &self.prefix).run(list).await?;
        self.open.extend(folder);
        Ok(())
    }

    /// The children whose names begin with `start`.
    async fn folder(&self, key: &str, path: &str, start: &str) -> Result<Folder, Fault> {
        let files = &self.tree.files;
        let none = Children {
            start: start.into(),
            found: Vec::new(),
            memory: Reservation::default(),
        };
        let children = files.children(path, none).await?;
        let mut folder = Folder {
            path: as_folder(path),
            rest: Vec::new(),
            _memory: children.memory,
        };
        for (name, stat) in children.found {
            let mut key = format!("{key}{}", String::from_utf8_lossy(&name));
            let target = match str::from_utf8(&name) {
                Ok(name) if name.is_empty() || name.contains(['/', '\0']) => Err(Obstacle::NotText),
                Err(_) => Err(Obstacle::NotText),
                Ok(_) if stat.is(Stat::LINK) => {
                    let follow = async {
                        let path = self.tree.readable(&key).await?;
                        files.stat(&path).await.map(|stat| (path, stat))
                    };
                    passable(follow.await)?
                }
                Ok(name) => Ok((format!("{}{name}", folder.path), stat)),
            };
            if target
                .as_ref()
                .map_or(stat, |(_, stat)| *stat)
                .is(Stat::FOLDER)
            {
                key.push('/');
            }
            folder.rest.push(Child { key, target });
        }
        folder
            .rest
            .sort_unstable_by(|one, other| other.key.cmp(&one.key));
        folder.rest.dedup_by(|one, other| one.key == other.key);
        Ok(folder)
    }

    fn entry(&self, key: String, path: &str, stat: Stat) -> Entry {
        let mut entry = stat.entry(key);
        let own_key = match path.strip_prefix(&self.open[0].path) {
            Some(below) => format!("{}{below}", split(&self.prefix).0),
            None => path.trim_start_matches('/').to_owned(),
        };
        if own_key != entry.key && entry.kind == Kind::Plain {
            entry.kind = Kind::Alias(own_key);
        }
        entry
    }
}
