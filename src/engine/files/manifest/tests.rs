//! Manifests in a store in memory.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::files::tests::{found, keys_of};
use crate::store::memory::Memory;
use crate::{Error, SqlState};

const BY_MANIFESTS: (&str, &str) = ("manifest", "true");
const BY_FILE: (&str, &str) = ("manifest_file", "true");

/// Objects of one byte, and manifests in which `$` stands for the bucket.
fn store(objects: &[&str], manifests: &[(&str, Value)]) -> Arc<Memory> {
    Memory::knowing_its_url(|root| {
        let manifests =
            (manifests.iter()).map(|(key, it)| (*key, it.to_string().replace("$/", root)));
        Vec::from_iter((objects.iter().map(|key| (*key, "1".to_owned()))).chain(manifests))
    })
}

fn listing(keys: &[&str], removes: &[&str]) -> Value {
    let entries = keys
        .iter()
        .map(|key| json!({"url": format!("$/{key}"), "size": 1}));
    let removes = removes.iter().map(|key| format!("$/{key}"));
    json!({"entries": Vec::from_iter(entries), "removes": Vec::from_iter(removes)})
}

fn failure_of(entry: Value) -> Error {
    let store = store(&["d/a"], &[("m", json!({"entries": [entry]}))]);
    found(&store, "m", &[BY_FILE]).unwrap_err()
}

#[test]
fn only_listed_objects_count_and_a_notice_tells_of_the_others() {
    let store = store(
        &[
            "d/b",
            "d/a",
            "d/stray",
            "d/_hidden",
            "d/sub/c",
            "elsewhere/e",
        ],
        &[
            (
                "d/_manifest_1.json",
                listing(&["d/b", "elsewhere/e", "d/b"], &[]),
            ),
            ("d/_manifest_2.json", listing(&["d/a"], &[])),
            ("d/sub/_manifest_3.json", listing(&["d/sub/c"], &[])),
            ("d/_temporary/_manifest_4.json", listing(&["d/stray"], &[])),
        ],
    );
    let (objects, notices) = found(&store, "d/", &[BY_MANIFESTS]).unwrap();
    assert_eq!(keys_of(&objects), ["d/a", "d/b", "d/sub/c", "elsewhere/e"]);
    assert_eq!(notices, ["1 object that no manifest lists was not read"]);
}

#[test]
fn the_newest_word_on_a_url_counts() {
    let entry = |size, rows| json!({"entries": [{"url": "$/d/a", "size": size, "rows": 1, "total_rows": rows}]});
    let store = store(
        &["d/a", "d/back", "d/gone"],
        &[
            ("d/_manifest_3.json", listing(&["d/back"], &[])),
            ("d/_manifest_4.json", entry(1, 7)),
            ("d/_manifest_0.json", entry(99, 5)),
            (
                "d/_manifest_1.json",
                listing(&["d/back", "d/gone", "d/deleted"], &[]),
            ),
            (
                "d/_manifest_2.json",
                listing(&[], &["d/back", "d/gone", "d/deleted"]),
            ),
        ],
    );
    let (objects, notices) = found(&store, "d/", &[BY_MANIFESTS]).unwrap();
    assert_eq!(keys_of(&objects), ["d/a", "d/back"]);
    assert_eq!(
        (objects[0].rows, objects[1].rows, notices.len()),
        (Some(7), None, 0)
    );
}

#[test]
fn every_state_of_an_overwrites_deleting_reads_as_the_new_export() {
    let older = ["d/a", "d/b", "d/_manifest_1.json", "d/_manifest_2.json"];
    for left in 0..1 << older.len() {
        let is_left = |key: &str| {
            (older.iter().position(|it| *it == key)).is_none_or(|at| left >> at & 1 == 1)
        };
        let mut objects = vec!["d/a", "d/b", "d/new"];
        let mut manifests = vec![
            // An earlier overwrite has deleted this one's object, and then crashed.
            ("d/_manifest_1.json", listing(&["d/earlier"], &[])),
            (
                "d/_manifest_2.json",
                listing(&["d/a", "d/b"], &["d/earlier", "d/_manifest_1.json"]),
            ),
            ("d/_manifest_3.json", listing(&["d/new"], &older)),
        ];
        objects.retain(|key| is_left(key));
        manifests.retain(|(key, _)| is_left(key));
        let (objects, notices) =
            found(&store(&objects, &manifests), "d/", &[BY_MANIFESTS]).unwrap();
        assert_eq!((keys_of(&objects), notices.len()), (vec!["d/new"], 0));
    }
}

#[test]
fn an_object_must_be_there_with_its_size() {
    let missing = failure_of(json!({"url": "$/d/b"}));
    assert_eq!(missing.sqlstate, SqlState::UNDEFINED_FILE);
    assert!(missing.context.as_ref().unwrap().ends_with("/m\""));
    for entry in [
        json!({"url": "$/d/a", "size": 2}),
        json!({"url": "$/d/a", "mandatory": false, "meta": {"content_length": 2}}),
    ] {
        assert!(
            failure_of(entry)
                .message
                .ends_with("has 1 bytes, but its manifest says 2")
        );
    }
}

#[test]
fn redshifts_manifest_needs_no_listing_and_its_keys_are_literal() {
    let odd = r"d/_a *|\ secretKey=@{x}@%20";
    let entries = json!([
        {"url": format!("$/{odd}"), "mandatory": true, "meta": {"content_length": 1, "record_count": 9}},
        {"url": "$/d/late", "mandatory": false},
    ]);
    let store = store(
        &[odd],
        &[
            ("m", json!({"entries": entries, "author": {"name": "x"}})),
            ("m.bak", json!(0)),
        ],
    );
    let (objects, notices) = found(&store, "m", &[BY_FILE]).unwrap();
    assert_eq!((keys_of(&objects), objects[0].rows), (vec![odd], None));
    assert_eq!(
        notices,
        ["1 object that a manifest lists as not mandatory was not read"]
    );
    assert_eq!(*store.log.lock(), ["m"]);
}

#[test]
fn a_manifest_leads_out_of_no_bucket() {
    for url in ["s3://other/d/a", "$/d/../../other/a"] {
        assert_eq!(
            failure_of(json!({"url": url})).sqlstate,
            SqlState::INSUFFICIENT_PRIVILEGE
        );
    }
    for url in [
        "",
        "d/a",
        "s3://other",
        "s3://name:hush@other/a",
        "ftp://hush/a",
    ] {
        let error = failure_of(json!({"url": url}));
        assert_eq!(error.sqlstate, SqlState::BAD_COPY_FILE_FORMAT);
        assert!(error.context.as_ref().unwrap().starts_with("entry 1 of"));
        assert!(!format!("{error:?}").contains("hush"));
    }
}

#[test]
fn what_is_no_manifest_is_refused_and_not_repeated() {
    for text in [
        "",
        "hush",
        "{}",
        r#"{"entries": "hush"}"#,
        r#"{"entries": [{"url": "s3://a/b", "size": -1}]}"#,
        &"[".repeat(9999),
    ] {
        let error = found(&Memory::new([("m", text.to_owned())]), "m", &[BY_FILE]).unwrap_err();
        assert_eq!(error.message, "the object is not a manifest");
        assert!(!format!("{error:?}").contains("hush"));
    }
    let saved = Memory::new([("m", "\u{feff}{\"entries\": []}\r\n")]);
    assert!(found(&saved, "m", &[BY_FILE]).unwrap().0.is_empty());
}

#[test]
fn no_manifest_is_an_error_and_an_empty_one_is_not() {
    let store = store(
        &["bare/a"],
        &[("empty/_manifest_1.json", listing(&[], &[]))],
    );
    for (prefix, option) in [("bare/", BY_MANIFESTS), ("bare/m", BY_FILE)] {
        assert_eq!(
            found(&store, prefix, &[option]).unwrap_err().sqlstate,
            SqlState::UNDEFINED_FILE
        );
        assert!(
            found(&store, prefix, &[option, ("allow_empty", "true")])
                .unwrap()
                .0
                .is_empty()
        );
    }
    let (objects, notices) = found(&store, "empty/|typo/", &[BY_MANIFESTS]).unwrap();
    assert!(objects.is_empty() && notices.concat().ends_with("/typo/\" has no manifest"));
}

#[test]
fn filters_and_shards_choose_among_the_listed() {
    let keys = [
        "d/x/1.csv",
        "d/x/2.csv",
        "d/x/3.csv",
        "d/x/4.txt",
        "d/y/5.csv",
    ];
    let store = store(&keys, &[("d/_manifest_1.json", listing(&keys, &[]))]);
    let read = |more: &[(&str, &str)]| found(&store, "d/", &[&[BY_MANIFESTS], more].concat());
    let (objects, notices) = read(&[("path_filter", "x"), ("file_filter", "*.csv")]).unwrap();
    assert_eq!((keys_of(&objects), notices.len()), (keys[..3].to_vec(), 0));
    assert!(read(&[("file_filter", "*.json")]).is_err());
    let shares = ["1/2", "2/2"]
        .map(|shard| read(&[("shard", shard)]).unwrap().0)
        .concat();
    let mut shared = keys_of(&shares);
    shared.sort_unstable();
    assert_eq!(shared, keys);
}
