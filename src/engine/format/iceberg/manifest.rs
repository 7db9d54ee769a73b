//! A snapshot's manifests, and the files that they list.

use std::sync::Arc;

use super::locate::Table;
use super::partition::Partition;
use super::schema;
use crate::Result;
use crate::format::columnar::blocks::{Blocks, Record};
use crate::format::columnar::item::Item;
use crate::format::lake::fetch::{Fetching, Queue, Stored};
use crate::format::lake::prune::{Known, Pruner};
use crate::format::lake::{damaged, unsupported, within};
use crate::store::source::Source;

const ADDED: i64 = 1;
const DELETED: i64 = 2;
/// The id of the column of a position delete file that names data files.
pub const FILE_PATH_ID: i32 = 2_147_483_546;

pub struct Manifest {
    path: String,
    size: Option<i64>,
    entries: Option<u64>,
    spec: i32,
    sequence: i64,
    pub has_deletes: bool,
    pub rows: u64,
}

/// A file of rows or of deletes, which the snapshot has.
pub struct Listed {
    pub content: Content,
    pub path: String,
    format: String,
    pub size: Option<i64>,
    pub rows: u64,
    pub sequence: i64,
    pub partition: Partition,
}

pub enum Content {
    Rows,
    /// With the one file of rows that it is about, if that is known.
    Positions(Option<String>),
    Vector {
        of: String,
        offset: u64,
        length: u64,
    },
    /// With the ids of its columns.
    Keys(Vec<i32>),
}

impl Listed {
    pub fn stored(&self) -> Result<Stored> {
        match self.format.to_lowercase().as_str() {
            "parquet" => Ok(Stored::Parquet),
            "orc" => Ok(Stored::Orc),
            "avro" => Ok(Stored::Avro),
            other => Err(unsupported("file format", other)),
        }
    }
}

fn records(source: Source) -> Result<Blocks> {
    Blocks::new(Stored::Avro.open(source)?, |_, _| true)
}

fn refuse_encrypted(record: Record) -> Result<()> {
    match record.bytes("key_metadata") {
        Some([_, ..]) => Err(unsupported("feature", "encryption")),
        _ => Ok(()),
    }
}

/// Those that may list a wanted file.
pub fn list(table: &Table, pruner: Option<&Pruner>, fetching: &Fetching) -> Result<Vec<Manifest>> {
    let Some(snapshot) = &table.snapshot else {
        return Ok(Vec::new());
    };
    let Some(path) = &snapshot.manifest_list else {
        let paths = snapshot
            .manifests
            .as_ref()
            .ok_or_else(|| damaged("a snapshot has no manifests"))?;
        let [&spec] = Vec::from_iter(table.specs.keys())[..] else {
            return Err(unsupported(
                "feature",
                "several partition specs without a manifest list",
            ));
        };
        let manifest = |path: &String| Manifest {
            path: path.clone(),
            size: None,
            entries: None,
            spec,
            sequence: 0,
            has_deletes: false,
            rows: 0,
        };
        return Ok(paths.iter().map(manifest).collect());
    };
    let object = table.named(path, None, &fetching.watch)?;
    let url = object.url.clone();
    let read = || {
        let (mut records, mut manifests) = (
            records(fetching.source(object, Stored::Avro.access()))?,
            Vec::new(),
        );
        // As in the summary, if each manifest is counted.
        let mut totals = [[Some(0_u64); 2]; 2];
        while let Some(record) = records.next_record()? {
            let manifest =
                manifest(record).ok_or_else(|| damaged("its manifest list is not valid"))?;
            let [files, rows] = &mut totals[usize::from(manifest.has_deletes)];
            *files = files
                .zip(manifest.entries)
                .map(|(sum, more)| sum.saturating_add(more));
            *rows = rows.map(|sum| sum.saturating_add(manifest.rows));
            let spec = table.spec(manifest.spec)?;
            refuse_encrypted(record)?;
            if pruner.is_none_or(|pruner| spec.admits_summaries(&record.list("partitions"), pruner))
            {
                manifests.push(manifest);
            }
        }
        // Writers have let one total or another drift, so both must fall short.
        let falls_short = |(found, said): (&[Option<u64>; 2], [Option<u64>; 2])| {
            found
                .iter()
                .zip(said)
                .all(|(found, said)| found.is_some() && *found < said)
        };
        match totals.iter().zip(snapshot.totals()).any(falls_short) {
            true => Err(damaged(
                "its manifest list is cut off, as it has fewer files than the snapshot counts",
            )),
            false => Ok(manifests),
        }
    };
    within(&url, read())
}

fn manifest(record: Record) -> Option<Manifest> {
    let rows = ["added_rows_count", "existing_rows_count"]
        .map(|name| record.int(name).unwrap_or(0).max(0) as u64);
    let files = ["added", "existing", "deleted"].map(|kind| {
        let count = record.int(&format!("{kind}_files_count"));
        u32::try_from(count.or(record.int(&format!("{kind}_data_files_count")))?)
            .ok()
            .map(u64::from)
    });
    Some(Manifest {
        entries: files.into_iter().sum(),
        path: record.text("manifest_path")?.to_owned(),
        size: record.int("manifest_length"),
        spec: record.int("partition_spec_id")?.try_into().ok()?,
        sequence: record.int("sequence_number").unwrap_or(0),
        has_deletes: *[false, true]
            .get(usize::try_from(record.int("content").unwrap_or(0)).ok()?)?,
        rows: rows[0] + rows[1],
    })
}

/// The entries of some manifests, one manifest at a time.
pub struct Entries {
    pub table: Arc<Table>,
    fetching: Fetching,
    queue: Queue<Manifest>,
    current: Option<(Blocks, Manifest, String)>,
}

impl Entries {
    pub fn new(table: &Arc<Table>, manifests: Vec<Manifest>, fetching: &Fetching) -> Result<Self> {
        let mut queue = fetching.queue([]);
        for manifest in manifests {
            let object = table.named(&manifest.path, manifest.size, &fetching.watch)?;
            queue.push(object, Stored::Avro.access(), manifest);
        }
        Ok(Self {
            table: table.clone(),
            fetching: fetching.clone(),
            queue,
            current: None,
        })
    }

    /// The next that may hold a wanted row, or delete one.
    pub fn next_file(&mut self, pruner: &Pruner) -> Result<Option<Listed>> {
        loop {
            if let Some((records, manifest, url)) = &mut self.current
                && let Some(file) = within(url, next_in(records, manifest, &self.table, pruner))?
            {
                return Ok(Some(file));
            }
            self.current = None;
            let Some((source, manifest)) = self.queue.next() else {
                return Ok(None);
            };
            let url = source.object().url.clone();
            let source =
                self.fetching
                    .at_own_size(source, Stored::Avro.access(), manifest.entries)?;
            self.current = Some((within(&url, records(source))?, manifest, url));
        }
    }
}

fn next_in(
    records: &mut Blocks,
    manifest: &Manifest,
    table: &Table,
    pruner: &Pruner,
) -> Result<Option<Listed>> {
    let (spec, invalid) = (table.spec(manifest.spec)?, || {
        damaged("a manifest is not valid")
    });
    while let Some(entry) = records.next_record()? {
        let status = entry
            .int("status")
            .filter(|it| (0..=DELETED).contains(it))
            .ok_or_else(invalid)?;
        if status == DELETED {
            continue;
        }
        let file = Record::of(entry.get("data_file")).ok_or_else(invalid)?;
        let partition = spec.partition(Record::of(file.get("partition")))?;
        if !spec.admits(&partition, pruner) || !(manifest.has_deletes || may_match(file, pruner)) {
            continue;
        }
        refuse_encrypted(file)?;
        // Only a file that the manifest's own commit has added takes its number.
        let inherited = (status == ADDED || manifest.sequence == 0).then_some(manifest.sequence);
        let listed = || {
            Some(Listed {
                content: content(file)
                    .filter(|it| matches!(it, Content::Rows) != manifest.has_deletes)?,
                path: file.text("file_path")?.to_owned(),
                format: file.text("file_format")?.to_owned(),
                size: file.int("file_size_in_bytes"),
                rows: file.int("record_count")?.try_into().ok()?,
                sequence: entry.int("sequence_number").or(inherited)?,
                partition,
            })
        };
        return listed().map(Some).ok_or_else(invalid);
    }
    Ok(None)
}

fn content(file: Record) -> Option<Content> {
    let named = file.text("referenced_data_file").map(str::to_owned);
    Some(match file.int("content").unwrap_or(0) {
        0 => Content::Rows,
        1 if file.text("file_format")?.eq_ignore_ascii_case("puffin") => Content::Vector {
            of: named?,
            offset: file.int("content_offset")?.try_into().ok()?,
            length: file.int("content_size_in_bytes")?.try_into().ok()?,
        },
        1 => {
            let [lower, upper] =
                ["lower_bounds", "upper_bounds"].map(|name| bytes_of(file, name, FILE_PATH_ID));
            let only = lower
                .filter(|_| lower == upper)
                .and_then(|path| String::from_utf8(path.to_vec()).ok());
            Content::Positions(named.or(only))
        }
        2 => {
            let id = |item: &Item| {
                if let Item::Int(id) = item {
                    i32::try_from(*id).ok()
                } else {
                    None
                }
            };
            let ids: Option<Vec<_>> = file.list("equality_ids").iter().map(id).collect();
            Content::Keys(ids.filter(|ids| !ids.is_empty())?)
        }
        _ => return None,
    })
}

fn may_match(file: Record, pruner: &Pruner) -> bool {
    pruner.admits(|member, ty, target| {
        let id = member.number;
        let count = |name| {
            if let Item::Int(count) = metric(file, name, id) {
                Some(count)
            } else {
                None
            }
        };
        let nulls = count("null_value_counts");
        let known = Known {
            may_have_nulls: nulls != Some(0),
            may_have_values: nulls.is_none() || nulls != count("value_counts"),
            bounds: schema::bounds(
                bytes_of(file, "lower_bounds", id),
                bytes_of(file, "upper_bounds", id),
                ty,
            ),
        };
        known.may_pass(ty, target)
    })
}

fn bytes_of<'a>(file: Record<'a>, name: &str, id: i32) -> Option<&'a [u8]> {
    match metric(file, name, id) {
        Item::Binary(bytes) => Some(bytes),
        _ => None,
    }
}

/// A column's entry in one of a file's maps.
fn metric<'a>(file: Record<'a>, name: &str, id: i32) -> Item<'a> {
    let is_own = |key: Item| matches!(key, Item::Int(own) if own == id.into());
    let found = match file.get(name) {
        Item::Map([keys, values], mut rows) => rows
            .find(|&row| is_own(keys.item(row)))
            .map(|row| values.item(row)),
        Item::List(entries, rows) => (rows.filter_map(|row| Record::of(entries.item(row))))
            .find(|entry| is_own(entry.get("key")))
            .map(|entry| entry.get("value")),
        _ => None,
    };
    found.unwrap_or(Item::Null)
}
