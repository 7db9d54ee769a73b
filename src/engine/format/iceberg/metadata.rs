//! A table's metadata, as far as a reader needs it.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::definition::Travel;
use crate::format::lake::fetch::Fetching;
use crate::format::lake::{bad_json, damaged, unsupported, within};
use crate::store::Object;
use crate::store::source::Access;
use crate::{Error, Result, SqlState, codec};

const MAX_BYTES: u64 = 128 << 20;
/// No snapshot, or no schema's id.
pub const NONE: i64 = -1;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    format_version: i64,
    #[serde(default)]
    pub location: String,
    /// Version 1 may have this in place of the next two, and the like for the partitions.
    schema: Option<Json>,
    schemas: Option<Vec<Json>>,
    refs: Option<Refs>,
    current_schema_id: Option<i64>,
    partition_spec: Option<Vec<PartitionField>>,
    partition_specs: Option<Vec<PartitionSpec>>,
    properties: Option<Properties>,
    current_snapshot_id: Option<i64>,
    snapshots: Option<Vec<Snapshot>>,
    snapshot_log: Option<Vec<Logged>>,
}

/// Kept as text, which takes far less memory than a tree.
pub type Json = Box<RawValue>;

#[derive(Deserialize)]
struct Properties {
    #[serde(rename = "schema.name-mapping.default")]
    name_mapping: Option<String>,
}

#[derive(Deserialize)]
struct Refs {
    main: Option<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    snapshot_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Numbered {
    schema_id: Option<i64>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionSpec {
    pub spec_id: i32,
    pub fields: Vec<PartitionField>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionField {
    /// Absent if it has several.
    pub source_id: Option<i32>,
    pub field_id: Option<i32>,
    pub transform: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    snapshot_id: i64,
    schema_id: Option<i64>,
    pub manifest_list: Option<String>,
    /// In the earliest tables, in place of the list.
    pub manifests: Option<Vec<String>>,
    key_id: Option<String>,
    summary: Option<Box<Summary>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Summary {
    total_data_files: Option<Json>,
    total_delete_files: Option<Json>,
    total_records: Option<Json>,
    total_position_deletes: Option<Json>,
    total_equality_deletes: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Logged {
    snapshot_id: i64,
    timestamp_ms: i64,
}

impl Metadata {
    pub fn read(object: Object, fetching: &Fetching) -> Result<Self> {
        let url = object.url.clone();
        let mut source = fetching.source(object, Access::Sequential);
        let read = || {
            let codec = codec::detect(source.peek()?, "");
            let mut text = codec::decoder(codec, Box::new(source))?.take(MAX_BYTES);
            let metadata = serde_json::from_reader(BufReader::new(&mut text));
            match text.limit() {
                0 => Err(Error::new(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "the table's metadata is larger than 128 MB",
                )),
                _ => metadata.map_err(bad_json),
            }
        };
        within(&url, read())
    }

    pub fn check(&self) -> Result<()> {
        let main = self.refs.as_ref().and_then(|refs| refs.main.as_ref());
        if main.is_some_and(|main| Some(main.snapshot_id) != self.current_snapshot_id) {
            return Err(damaged(
                "its current snapshot is not that of its main branch",
            ));
        }
        match self.format_version {
            1..=3 => Ok(()),
            other => Err(unsupported("format version", &other.to_string())),
        }
    }

    pub fn name_mapping(&self) -> Option<&str> {
        self.properties.as_ref()?.name_mapping.as_deref()
    }

    /// The ids of a snapshot and of the schema to read it with. An earlier one has its own.
    pub fn choose(&self, travel: Option<Travel>) -> Result<[i64; 2]> {
        let current_schema = self.current_schema_id.unwrap_or(NONE);
        let refuse = |message| Error::new(SqlState::INVALID_PARAMETER_VALUE, message);
        let id = match travel {
            None => return Ok([self.current_snapshot_id.unwrap_or(NONE), current_schema]),
            Some(Travel::Version(id)) => id,
            Some(Travel::AsOf(instant)) => {
                let last = (self.snapshot_log.iter().flatten())
                    .rfind(|it| it.timestamp_ms <= instant.div_euclid(1000));
                last.ok_or_else(|| refuse("the table has no snapshot as old as as_of".to_owned()))?
                    .snapshot_id
            }
        };
        let snapshot = self.find(id).ok_or_else(|| {
            refuse(format!("the table has no snapshot {id}"))
                .with_hint("An Iceberg table's version is a snapshot's id. It may have expired.")
        })?;
        Ok([id, snapshot.schema_id.unwrap_or(current_schema)])
    }

    fn find(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots
            .iter()
            .flatten()
            .find(|it| it.snapshot_id == id)
    }

    pub fn snapshot(&self, id: i64) -> Result<Option<Snapshot>> {
        match self.find(id) {
            Some(Snapshot {
                key_id: Some(_), ..
            }) => Err(unsupported("feature", "encryption")),
            None if id != NONE => Err(damaged(format!("its metadata lacks snapshot {id}"))),
            found => Ok(found.cloned()),
        }
    }

    /// The one with this id, and then the others from the newest.
    pub fn schemas(&self, id: i64) -> Result<Vec<&Json>> {
        let all = self.schemas.iter().flatten();
        let id_of = |schema: &Json| {
            serde_json::from_str::<Numbered>(schema.get())
                .ok()?
                .schema_id
        };
        let only = self
            .schema
            .as_ref()
            .filter(|it| id == NONE || id_of(it).unwrap_or(0) == id);
        let own = all.clone().find(|it| id_of(it) == Some(id)).or(only);
        let own = own.ok_or_else(|| damaged(format!("its metadata lacks schema {id}")))?;
        Ok([own].into_iter().chain(all.rev()).collect())
    }

    pub fn specs(&self) -> Vec<PartitionSpec> {
        let only = || PartitionSpec {
            spec_id: 0,
            fields: self.partition_spec.clone().unwrap_or_default(),
        };
        self.partition_specs.clone().unwrap_or_else(|| vec![only()])
    }
}

impl Snapshot {
    /// The files and the rows that its summary counts: of data, and of deletes.
    pub fn totals(&self) -> [[Option<u64>; 2]; 2] {
        let number =
            |text: &Option<Json>| text.as_ref()?.get().trim_matches('"').parse::<u64>().ok();
        let Some(it) = &self.summary else {
            return Default::default();
        };
        let deleted = [&it.total_position_deletes, &it.total_equality_deletes]
            .into_iter()
            .filter_map(number);
        [
            [number(&it.total_data_files), number(&it.total_records)],
            [
                number(&it.total_delete_files),
                deleted.reduce(u64::saturating_add),
            ],
        ]
    }

    pub fn row_count(&self) -> Option<u64> {
        let [[_, rows], [_, deleted]] = self.totals();
        Some(rows?.saturating_sub(deleted.unwrap_or(0)))
    }
}
