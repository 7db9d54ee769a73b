//! One page of a listing.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use s3s::dto::{self, CommonPrefix, ListObjectsV2Input, ListObjectsV2Output};

use super::Fault;
use super::memory::{Bucket, Object};
use crate::store::{decode, encode};

const LARGEST_PAGE: usize = 1000;

/// A token is one of these marks and the last entry listed. Both hold characters that a client
/// must encode, as S3's do.
const AFTER_FULL_PAGE: &str = "full+/=";
const AFTER_EMPTY_PAGE: &str = "empty+/=";

/// A key with its object, or a folder.
type Entry<'a> = (&'a str, Option<&'a Object>);

/// What a listing holds after the entry `last`, in byte order or in the order of `seed`.
fn entries<'a>(
    bucket: &'a Bucket,
    prefix: &'a str,
    delimiter: Option<&'a str>,
    last: &'a str,
    seed: Option<u64>,
) -> Box<dyn Iterator<Item = Entry<'a>> + 'a> {
    let first = seed.map_or(prefix.max(last), |_| prefix);
    let mut previous = None;
    let entries = (bucket.objects.range(first.to_owned()..))
        .take_while(move |(key, _)| key.starts_with(prefix))
        .map(move |(key, object)| {
            let folder = delimiter.and_then(|delimiter| {
                Some(&key[..prefix.len() + key[prefix.len()..].find(delimiter)? + delimiter.len()])
            });
            folder.map_or((key.as_str(), Some(object)), |folder| (folder, None))
        })
        .filter(move |(name, _)| previous.replace(*name) != Some(*name));
    let Some(seed) = seed else {
        return Box::new(entries.filter(move |(name, _)| *name > last));
    };
    let rank = |name| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, name));
    let mut entries: Vec<_> = entries
        .filter(|(name, _)| last.is_empty() || rank(*name) > rank(last))
        .collect();
    entries.sort_by_cached_key(|(name, _)| rank(*name));
    Box::new(entries.into_iter())
}

pub(super) fn page(
    bucket: &Bucket,
    input: ListObjectsV2Input,
    seed: Option<u64>,
    faults: &[Fault],
) -> ListObjectsV2Output {
    let token = input.continuation_token.as_deref();
    let last_listed = token
        .and_then(|token| token.split_once('='))
        .map(|(_, last)| decode(last));
    let after = last_listed
        .or(input.start_after.clone())
        .unwrap_or_default();
    let prefix = input.prefix.as_deref().unwrap_or_default();
    let delimiter = input
        .delimiter
        .as_deref()
        .filter(|delimiter| !delimiter.is_empty());

    let mut room = input
        .max_keys
        .map_or(LARGEST_PAGE, |keys| LARGEST_PAGE.min(keys as usize));
    let mut encoding_type = input.encoding_type;
    let mut mark = AFTER_FULL_PAGE;
    for fault in faults {
        match fault {
            Fault::PageSize(size) => room = room.min(*size),
            Fault::IgnoreEncodingType => encoding_type = None,
            Fault::EmptyPages
                if !token.is_some_and(|token| token.starts_with(AFTER_EMPTY_PAGE)) =>
            {
                (room, mark) = (0, AFTER_EMPTY_PAGE);
            }
            _ => {}
        }
    }
    let spell = |name: &str| match encoding_type {
        Some(_) => encode(name).replace("%2F", "/").replace("%20", "+"),
        None => name.to_owned(),
    };

    let (mut contents, mut folders, mut truncated) = (Vec::new(), Vec::new(), false);
    let mut last = after.clone();
    for (name, object) in entries(bucket, prefix, delimiter, &after, seed) {
        if contents.len() + folders.len() == room {
            truncated = true;
            break;
        }
        match object {
            None => folders.push(CommonPrefix {
                prefix: Some(spell(name)),
            }),
            Some(object) => contents.push(dto::Object {
                key: Some(spell(name)),
                size: Some(object.content.len() as i64),
                e_tag: object.etag(),
                last_modified: Some(object.modified.into()),
                ..Default::default()
            }),
        }
        last = name.to_owned();
    }
    ListObjectsV2Output {
        name: Some(input.bucket),
        prefix: Some(spell(prefix)),
        delimiter: delimiter.map(spell),
        max_keys: Some(input.max_keys.unwrap_or(LARGEST_PAGE as i32)),
        key_count: Some((contents.len() + folders.len()) as i32),
        is_truncated: Some(truncated),
        next_continuation_token: truncated.then(|| format!("{mark}{}", encode(&last))),
        continuation_token: input.continuation_token,
        contents: Some(contents),
        common_prefixes: Some(folders),
        encoding_type,
        ..Default::default()
    }
}
