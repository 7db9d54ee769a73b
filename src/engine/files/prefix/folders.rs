//! Finds the partition folders that can match, without listing what is in the others.

use crate::Result;
use crate::files::{FolderJudge, FolderVerdict};
use crate::store::Bucket;

/// The folders are looked into one after the other.
const MAX_LOOKS: usize = 64;
/// With more children, a folder is listed whole.
const MAX_CHILDREN: usize = 10_000;

/// Prefixes of all the keys under `prefix` that may be wanted. `None` if they all may.
pub async fn wanted_prefixes(
    bucket: &Bucket,
    prefix: &str,
    judge: &dyn FolderJudge,
) -> Result<Option<Vec<String>>> {
    if judge.judge(prefix) != FolderVerdict::LookInside {
        return Ok(None);
    }
    look_inside(bucket, prefix, judge, &mut { MAX_LOOKS }).await
}

async fn look_inside(
    bucket: &Bucket,
    prefix: &str,
    judge: &dyn FolderJudge,
    looks_left: &mut usize,
) -> Result<Option<Vec<String>>> {
    if *looks_left == 0 {
        return Ok(None);
    }
    *looks_left -= 1;
    let children = bucket.children(prefix, MAX_CHILDREN).await?;
    // As a prefix, the key of the folder itself would stand for everything in it.
    let Some(children) = children.filter(|children| children.keys.iter().all(|key| key != prefix))
    else {
        return Ok(None);
    };
    let (mut wanted, mut is_narrower) = (children.keys, false);
    for folder in children.folders {
        let inside = match judge.judge(&folder) {
            FolderVerdict::Unwanted => Some(Vec::new()),
            FolderVerdict::LookInside => {
                Box::pin(look_inside(bucket, &folder, judge, looks_left)).await?
            }
            FolderVerdict::ListWhole => None,
        };
        is_narrower |= inside.is_some();
        wanted.extend(inside.unwrap_or(vec![folder]));
    }
    Ok(is_narrower.then_some(wanted))
}
