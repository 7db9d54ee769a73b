//! File sets over a store in memory.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::store::memory::Memory;
use crate::threads::block_on;

fn keys(
    store: &Memory,
    prefixes: &str,
    options: &[(&str, &str)],
    narrowing: Narrowing,
) -> Result<Vec<String>> {
    let (account, table) = store.table(prefixes, options, Vec::new());
    let (mut files, mut keys) = (Files::of(&account, &table, narrowing)?, Vec::new());
    while let Some(object) = block_on(files.try_next())? {
        keys.push(object.entry.key);
    }
    Ok(keys)
}

/// With the messages of the notices.
pub(super) fn found(
    store: &Memory,
    prefixes: &str,
    options: &[(&str, &str)],
) -> Result<(Vec<Object>, Vec<String>)> {
    let (account, table) = store.table(prefixes, options, Vec::new());
    let (mut files, mut objects) = (
        Files::of(&account, &table, Narrowing::default())?,
        Vec::new(),
    );
    while let Some(object) = block_on(files.try_next())? {
        objects.push(object);
    }
    let notices = files.take_notices().into_iter();
    Ok((objects, notices.map(|notice| notice.message).collect()))
}

pub(super) fn keys_of(objects: &[Object]) -> Vec<&str> {
    objects.iter().map(|object| object.key.as_str()).collect()
}

/// Wants the folder `lang=en/`.
struct English;

impl FolderJudge for English {
    fn judge(&self, path: &str) -> FolderVerdict {
        match path {
            "" => FolderVerdict::LookInside,
            "lang=en/" => FolderVerdict::ListWhole,
            _ => FolderVerdict::Unwanted,
        }
    }
}

#[test]
fn overlapping_locations_share_a_listing_and_give_each_object_once() {
    let store = Memory::new(["b/2", "a/1", "a/_hidden", "a/x/3", "c/4"].map(|key| (key, "1")));
    assert_eq!(
        keys(&store, "b/|a/x/|a/", &[], Narrowing::default()).unwrap(),
        ["a/1", "a/x/3", "b/2"]
    );
    assert_eq!(*store.log.lock(), ["a/", "b/"]);
}

#[test]
fn a_set_is_over_after_its_error() {
    let store = Memory::new([("a", "1")]);
    let (account, table) = store.table("missing/", &[], Vec::new());
    let mut files = Files::of(&account, &table, Narrowing::default()).unwrap();
    assert!(
        block_on(files.try_next())
            .unwrap_err()
            .message
            .contains("no object")
    );
    assert!(block_on(files.try_next()).unwrap().is_none());
}

#[test]
fn a_narrowed_listing_still_tells_an_empty_location_from_an_empty_answer() {
    let store = Memory::new([("in/a", "1")]);
    let narrowed = |prefix: &str| Narrowing {
        key_prefix: prefix.to_owned(),
        ..Narrowing::default()
    };
    assert_eq!(keys(&store, "in/", &[], narrowed("in/b")), Ok(Vec::new()));
    assert!(keys(&store, "out/", &[], narrowed("out/b")).is_err());
}

#[test]
fn a_marker_counts_for_its_folder_and_those_below() {
    let keys = [
        "t/1/a",
        "t/1/x/b",
        "t/1/zDONE",
        "t/10/c",
        "t/2/d",
        "t/2/x/e",
        "t/2/x/zDONE",
        "t/2/y/not_zDONE",
    ];
    let store = Memory::new(keys.map(|key| (key, "1")));
    let marked = ("require_marker", "zDONE");
    let (objects, notices) = found(&store, "t/", &[marked]).unwrap();
    assert_eq!(keys_of(&objects), ["t/1/a", "t/1/x/b", "t/2/x/e"]);
    assert_eq!(
        notices,
        ["3 objects with no marker \"zDONE\" beside or above were not read"]
    );
    for (location, more) in [
        ("t/1/x/", None),
        ("t/*/x/b", None),
        ("t/1/x/b", Some(("exact", "true"))),
    ] {
        let options = Vec::from_iter(more.into_iter().chain([marked]));
        assert_eq!(
            keys_of(&found(&store, location, &options).unwrap().0),
            ["t/1/x/b"]
        );
    }
    assert!(
        found(&store, "t/10/", &[marked])
            .unwrap_err()
            .message
            .contains("has the marker")
    );
    let (objects, notices) = found(&store, "t/10/", &[marked, ("allow_empty", "true")]).unwrap();
    assert_eq!((objects.len(), notices.len()), (0, 1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 12, ..Default::default() })]

    #[test]
    fn skipping_folders_loses_and_doubles_nothing_in_any_order(
        folders in Just(vec![("en", 1100), ("en-GB", 600), ("de", 10), ("en.x", 1000)]).prop_shuffle(),
    ) {
        let in_folder = |&(lang, count): &(&'static str, usize)| (0..count).map(move |n| format!("lang={lang}/{n:04}"));
        let store = Memory::new(folders.iter().flat_map(in_folder).map(|key| (key, "1")));
        let narrowing = Narrowing { folders: Some(Rc::new(English)), ..Narrowing::default() };
        let mut found = keys(&store, "", &[], narrowing).unwrap();
        prop_assert!(found.len() <= 2100);
        found.retain(|key| key.starts_with("lang=en/"));
        found.sort();
        prop_assert_eq!(found, Vec::from_iter(in_folder(&("en", 1100))));
    }
}
