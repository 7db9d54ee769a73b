//! Keeps the files of a Delta, Iceberg, Hudi or Hive ACID table from being read as plain files.
//!
//! Such a table keeps the files of rows that it has deleted or replaced, and only its log tells them
//! from the current ones.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::files::folders_of;
use crate::store::{Bucket, Entry, Task};
use crate::{Error, Result, SqlState};

/// How the keys of a log start, below its table's folder.
const LOG_FOLDERS: [&str; 3] = ["_delta_log/", ".hoodie/", "metadata/"];
/// A location within one of these shows it in its own keys, so they are looked for only at it.
const ACID_FOLDERS: [&str; 2] = ["base_0", "delta_0"];
const PROBES_AT_ONCE: usize = 16;

/// What has been seen in one bucket.
#[derive(Default)]
pub struct TableLogs {
    /// The folder of each table, with its kind.
    tables: HashMap<String, &'static str>,
    /// The hashes of the folders above the objects that were read, for a log that is listed later.
    read_from: HashSet<u64>,
    hasher: RandomState,
    probed: HashSet<String>,
    waiting: VecDeque<String>,
    probes: VecDeque<Task<Result<Vec<Entry>>>>,
}

impl TableLogs {
    /// Looks for the logs that a listing of `prefix` would not meet.
    pub fn probe_above(&mut self, prefix: &str, is_listed: bool) {
        let above = folders_of(prefix).filter(|folder| *folder != prefix || !is_listed);
        for folder in above {
            self.probe(folder, &LOG_FOLDERS);
        }
    }

    /// Looks for the logs that a listing of `prefix` may meet only after its first page.
    pub fn probe_at(&mut self, prefix: &str) {
        let folder = match prefix.is_empty() || prefix.ends_with('/') {
            true => prefix.to_owned(),
            false => format!("{prefix}/"),
        };
        self.probe(&folder, &LOG_FOLDERS);
        self.probe(&folder, &ACID_FOLDERS);
    }

    fn probe(&mut self, folder: &str, starts: &[&str]) {
        let prefixes = starts.iter().map(|start| format!("{folder}{start}"));
        (self.waiting).extend(prefixes.filter(|prefix| self.probed.insert(prefix.clone())));
    }

    /// Ready once every probe has been answered.
    pub fn poll_probes(&mut self, cx: &mut Context<'_>, bucket: &Bucket) -> Poll<Result<()>> {
        loop {
            while self.probes.len() < PROBES_AT_ONCE
                && let Some(prefix) = self.waiting.pop_front()
            {
                self.probes.push_back(bucket.probe(&prefix));
            }
            let Some(probe) = self.probes.front_mut() else {
                return Poll::Ready(Ok(()));
            };
            let entries = ready!(Pin::new(probe).poll(cx));
            self.probes.pop_front();
            self.note_listed(&entries?, bucket)?;
        }
    }

    /// Takes every key that is listed, whether the table reads it or not.
    pub fn note_listed(&mut self, entries: &[Entry], bucket: &Bucket) -> Result<()> {
        let files = entries.iter().filter(|entry| !entry.is_folder_marker());
        for (folder, kind) in files.filter_map(|entry| table_of(&entry.key)) {
            if self.read_from.contains(&self.hasher.hash_one(folder)) {
                return Err(refusal(bucket, folder, kind));
            }
            if !self.tables.contains_key(folder) {
                self.tables.insert(folder.to_owned(), kind);
            }
        }
        Ok(())
    }

    /// Takes a key that the table reads. A log's own files may be read.
    pub fn note_read(&mut self, key: &str, bucket: &Bucket) -> Result<()> {
        if table_of(key).is_some_and(|(_, kind)| kind != ACID) {
            return Ok(());
        }
        for folder in folders_of(key) {
            if let Some(kind) = self.tables.get(folder) {
                return Err(refusal(bucket, folder, kind));
            }
            self.read_from.insert(self.hasher.hash_one(folder));
        }
        Ok(())
    }
}

const DELTA: &str = "a Delta Lake";
const ICEBERG: &str = "an Iceberg";
const ACID: &str = "a Hive ACID";

/// The folder and kind of the table whose log `key` belongs to.
fn table_of(key: &str) -> Option<(&str, &'static str)> {
    folders_of(key).find_map(|folder| {
        let kind = match key[folder.len()..].split_once('/')? {
            ("_delta_log", _) => DELTA,
            (".hoodie", _) => "a Hudi",
            ("metadata", name) if is_iceberg_metadata(name) => ICEBERG,
            (subfolder, name) if is_acid(subfolder, name) => ACID,
            _ => return None,
        };
        Some((folder, kind))
    })
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `v1.metadata.json`, `00001-….metadata.json`, a manifest list, a manifest, or the version's hint.
pub fn is_iceberg_metadata(name: &str) -> bool {
    if let Some(stem) = name.strip_suffix(".avro") {
        let is_manifest = (stem.rsplit_once("-m"))
            .is_some_and(|(id, number)| id.len() >= 32 && is_number(number));
        return is_manifest
            || stem
                .strip_prefix("snap-")
                .is_some_and(|id| id.starts_with(|c: char| c.is_ascii_digit()));
    }
    let version = name.split(['.', '-']).next().unwrap_or_default();
    let is_versioned = version.strip_prefix('v').is_some_and(is_number)
        || (version.len() >= 5 && is_number(version));
    name == "version-hint.text" || (is_versioned && name.contains(".metadata.json"))
}

/// Hive pads its numbers with zeros, unlike a feed's `delta_20240101_20240102`.
fn is_acid(folder: &str, name: &str) -> bool {
    let starts = ["base_", "delta_", "delete_delta_"];
    let Some(numbers) = starts.iter().find_map(|start| folder.strip_prefix(start)) else {
        return false;
    };
    let mut numbers = numbers.split('_');
    let ids =
        Vec::from_iter(
            numbers
                .by_ref()
                .take(if folder.starts_with("base_") { 1 } else { 2 }),
        );
    let is_hives_file = name.starts_with("bucket_") || name == "_orc_acid_version";
    (ids.len() == 2 || folder.starts_with("base_"))
        && ids
            .iter()
            .all(|id| id.len() >= 7 && is_number(id) && (id.starts_with('0') || is_hives_file))
        && numbers.all(|more| is_number(more.trim_start_matches('v')))
}

fn refusal(bucket: &Bucket, folder: &str, kind: &str) -> Error {
    let message = format!(
        "\"{}\" is {kind} table, which cannot be read as plain files",
        bucket.url(folder)
    );
    let read_as = |format| {
        format!(
            "Read it with location '{}' and format '{format}'.",
            bucket.url(folder)
        )
    };
    let remedy = match kind {
        DELTA => read_as("delta"),
        ICEBERG => read_as("iceberg"),
        _ => "Have its current rows exported.".to_owned(),
    };
    Error::new(SqlState::WRONG_OBJECT_TYPE, message)
        .with_detail(
            "Its files also hold rows that it has deleted or replaced, or never committed.",
        )
        .with_hint(
            remedy + " The option ignore_table_log 'true' reads every file, with those rows too.",
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_known_by_its_keys() {
        for key in [
            "t/_delta_log/00000000000000000000.json",
            "t/.hoodie/hoodie.properties",
            "t/metadata/v1.metadata.json",
            "t/metadata/00002-6f2b.gz.metadata.json",
            "t/metadata/snap-123-1-6f2b.avro",
            "t/metadata/0b7c1f0e-8d5a-4c3b-9e2f-6a1d4c7b8e90-m0.avro",
            "t/base_0000005_v0000021/bucket_00000",
            "t/delta_0000001_0000001_0000/000000_0",
            "t/delete_delta_12345678_12345678/bucket_00001",
        ] {
            assert_eq!(table_of(key).map(|(folder, _)| folder), Some("t/"), "{key}");
        }
        for key in [
            "t/_delta_log",
            "t/metadata/report.pdf.metadata.json",
            "t/metadata/users.avro",
            "t/delta_20240101_20240102/a.csv",
            "t/base_20240101/a.csv",
            "t/delta_0000001/a.csv",
        ] {
            assert_eq!(table_of(key), None, "{key}");
        }
    }
}
