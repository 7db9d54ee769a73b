//! Which of the listed keys a table reads.

use ring::digest::{SHA256, digest};

use super::glob::Glob;
use crate::definition::{Location, NameFilter, Selection, Shard, is_hidden_name};
use crate::files::{folder_of, path_below};
use crate::store::{Entry, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Selected,
    Hidden,
    Filtered,
    Unrelated,
}

/// The rules of one location.
pub struct Selector {
    prefix: String,
    glob: Option<Glob>,
    /// How many slashes a matching key has, if the glob fixes that.
    depth: Option<usize>,
    exact: bool,
    has_whole_names: bool,
    include_hidden: bool,
    /// The glob's names that begin with a literal `_` or `.`.
    spelled_out: Vec<Glob>,
    folders: Filter,
    names: Filter,
    passes: usize,
}

impl Selector {
    pub fn new(location: &Location, selection: &Selection) -> Self {
        let pattern_names = location.glob.iter().flat_map(|glob| glob.split('/'));
        let below = pattern_names.skip(location.prefix.matches('/').count());
        let (folders, names) = (
            Filter::new(&selection.path_filter),
            Filter::new(&selection.file_filter),
        );
        let glob = location.glob.as_deref().map(Glob::new);
        let filters = [&folders, &names]
            .into_iter()
            .flat_map(|filter| filter.includes.iter().chain(&filter.excludes));
        Self {
            passes: 1 + filters.chain(&glob).map(Glob::passes).sum::<usize>(),
            prefix: location.prefix.clone(),
            glob,
            depth: (location
                .glob
                .as_ref()
                .filter(|glob| !glob.contains("**") && !selection.has_whole_names))
            .map(|glob| glob.matches('/').count()),
            exact: selection.exact,
            has_whole_names: selection.has_whole_names,
            include_hidden: selection.include_hidden,
            spelled_out: below
                .filter(|name| is_hidden_name(name))
                .map(Glob::new)
                .collect(),
            folders,
            names,
        }
    }

    /// About how many passes over a key [`Self::judge`] may take.
    pub fn passes(&self) -> usize {
        self.passes
    }

    pub(super) fn judge(&self, entry: &Entry) -> Verdict {
        let key = entry.key.as_str();
        match entry.kind {
            Kind::Barred(_) if key.ends_with('/') && self.may_select_below(key) => {
                Verdict::Selected
            }
            Kind::Barred(_) if key.ends_with('/') => Verdict::Unrelated,
            Kind::Barred(obstacle)
                if obstacle.may_hide_folder() && self.may_select_below(&format!("{key}/")) =>
            {
                Verdict::Selected
            }
            _ if entry.is_folder_marker() => Verdict::Unrelated,
            _ => self.judge_key(key),
        }
    }

    /// Whether the filters let a key pass.
    pub fn admits(&self, key: &str) -> bool {
        let (candidates, name) = self.split(key);
        self.folders.admits(candidates) && self.names.admits([name].into_iter())
    }

    fn may_select_below(&self, folder: &str) -> bool {
        !self.exact
            && folder.starts_with(&self.prefix)
            && self
                .depth
                .is_none_or(|depth| folder.matches('/').count() <= depth)
            && !self.is_hidden(folder)
            && !self.folders.excludes(self.split(folder).0)
    }

    fn is_hidden(&self, key: &str) -> bool {
        let is_spelled_out = |name| self.spelled_out.iter().any(|glob| glob.matches(name));
        !self.include_hidden && !hidden_names(&self.prefix, key).all(is_spelled_out)
    }

    /// What a folder's pattern is tried on, and the key's last name.
    fn split<'a>(
        &self,
        key: &'a str,
    ) -> (impl Iterator<Item = &'a str> + Clone + use<'a>, &'a str) {
        let below = path_below(&self.prefix, key);
        let (folders, name) = below.rsplit_once('/').unwrap_or(("", below));
        // A pattern may name one folder at any depth, or a path that starts below the location.
        let paths = folders
            .match_indices('/')
            .map(move |(end, _)| &folders[..end]);
        (folders.split('/').chain(paths).chain([folders]), name)
    }

    /// Whether the location is the key, or one of its folders.
    fn names_whole(&self, key: &str) -> bool {
        let slashes = key.match_indices('/');
        let folders = slashes.flat_map(|(slash, _)| [&key[..slash], &key[..=slash]]);
        folders.chain(["", key]).any(|path| match &self.glob {
            Some(glob) => !path.is_empty() && glob.matches(path),
            None => path == self.prefix,
        })
    }

    pub(super) fn judge_key(&self, key: &str) -> Verdict {
        let matches = match self.exact {
            true => key == self.prefix,
            false if self.has_whole_names => key.starts_with(&self.prefix) && self.names_whole(key),
            false => {
                key.starts_with(&self.prefix)
                    && self.glob.as_ref().is_none_or(|glob| glob.matches(key))
            }
        };
        if !matches {
            return Verdict::Unrelated;
        }
        let is_hidden = self.is_hidden(key);
        match self.admits(key) {
            true if is_hidden => Verdict::Hidden,
            true => Verdict::Selected,
            false if is_hidden => Verdict::Unrelated,
            false => Verdict::Filtered,
        }
    }
}

/// Whether a read of `prefix`, with which `key` starts, would skip the key as hidden.
pub fn is_hidden(prefix: &str, key: &str) -> bool {
    key.starts_with(prefix) && hidden_names(prefix, key).next().is_some()
}

/// A name that the prefix begins is not hidden: the user has typed its first character.
fn hidden_names<'a>(prefix: &str, key: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let start = folder_of(prefix).len();
    let names = key[start..]
        .split_inclusive('/')
        .skip(usize::from(start < prefix.len()));
    (names.filter(|name| is_hidden_name(name))).map(|name| name.trim_end_matches('/'))
}

struct Filter {
    includes: Vec<Glob>,
    excludes: Vec<Glob>,
}

impl Filter {
    fn new(filters: &[NameFilter]) -> Self {
        let globs = |excludes| {
            let chosen = filters.iter().filter(|filter| filter.excludes == excludes);
            chosen
                .map(|filter| Glob::new(filter.pattern.trim_matches('/')))
                .collect()
        };
        Self {
            includes: globs(false),
            excludes: globs(true),
        }
    }

    /// An object outside any folder has the empty name, which `*` includes and nothing excludes.
    fn admits<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> bool {
        let includes = |glob: &Glob| names.clone().any(|name| glob.matches(name));
        (self.includes.is_empty() || self.includes.iter().any(includes))
            && !self.excludes(names.clone())
    }

    fn excludes<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> bool {
        (self.excludes.iter()).any(|glob| {
            names
                .clone()
                .any(|name| !name.is_empty() && glob.matches(name))
        })
    }
}

/// Servers of different releases must agree on this, and the manual gives it in SQL.
pub fn is_in_shard(shard: Shard, bucket: &str, key: &str) -> bool {
    let hash = digest(&SHA256, format!("{bucket}/{key}").as_bytes());
    let first = hash
        .as_ref()
        .first_chunk()
        .expect("a SHA-256 hash has 32 bytes");
    u32::from_be_bytes(*first) % shard.count + 1 == shard.index
}
