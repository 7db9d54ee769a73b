//! Finds the partition folders that can match, without listing what is in the others.

use bucket_engine::store::Bucket;

use super::Watcher;
use crate::pg::error::OrRaise;
use crate::pg::wait::block_on;

/// The folders are looked into one after the other.
const MAX_LOOKS: usize = 64;
/// With more children, a folder is listed whole.
const MAX_CHILDREN: usize = 10_000;

/// What a [`Watcher`] can say of the objects in a folder, for every pass.
#[derive(PartialEq, Eq)]
pub enum FolderVerdict {
    Unwanted,
    /// Some of its subfolders may be unwanted.
    LookInside,
    ListWhole,
}

/// Prefixes of all the keys under `prefix` that may be wanted. `None` if they all may.
pub fn wanted_prefixes(
    bucket: &Bucket,
    prefix: &str,
    watcher: &mut dyn Watcher,
) -> Option<Vec<String>> {
    if watcher.judge_folder(prefix) != FolderVerdict::LookInside {
        return None;
    }
    look_inside(bucket, prefix, watcher, &mut { MAX_LOOKS })
}

fn look_inside(
    bucket: &Bucket,
    prefix: &str,
    watcher: &mut dyn Watcher,
    looks_left: &mut usize,
) -> Option<Vec<String>> {
    *looks_left = looks_left.checked_sub(1)?;
    let children = block_on(bucket.children(prefix, MAX_CHILDREN)).or_raise()?;
    let (mut wanted, mut is_narrower) = (children.keys, false);
    // As a prefix, the key of the folder itself would stand for everything in it.
    if wanted.iter().any(|key| key == prefix) {
        return None;
    }
    for folder in children.folders {
        let inside = match watcher.judge_folder(&folder) {
            FolderVerdict::Unwanted => Some(Vec::new()),
            FolderVerdict::LookInside => look_inside(bucket, &folder, watcher, looks_left),
            FolderVerdict::ListWhole => None,
        };
        is_narrower |= inside.is_some();
        wanted.extend(inside.unwrap_or(vec![folder]));
    }

    is_narrower.then_some(wanted)
}
