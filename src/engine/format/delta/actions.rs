//! The actions of commits and checkpoints. A checkpoint's rows are read as the JSON that they stand for.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::format::columnar::blocks::Blocks;
use crate::format::columnar::item::Item;
use crate::format::columnar::{limits, nested};
use crate::format::lake::fetch::Stored;
use crate::format::lake::reach::{Reach, as_url, is_absolute};
use crate::format::lake::{bad_json, damaged, within};
use crate::store::Object;
use crate::store::source::{Access, Source};

const MAX_ACTION_BYTES: u64 = 64 << 20;

/// A part of a checkpoint may have any of these alone.
const CHECKPOINT_KINDS: [&str; 8] = [
    "add",
    "remove",
    "sidecar",
    "metaData",
    "protocol",
    "txn",
    "domainMetadata",
    "checkpointMetadata",
];

pub type Properties = HashMap<String, Option<String>>;

/// The protocol lets a reader pass over actions and fields that it does not know.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub add: Option<Add>,
    pub remove: Option<Remove>,
    pub meta_data: Option<Metadata>,
    pub protocol: Option<Protocol>,
    pub sidecar: Option<Sidecar>,
    pub commit_info: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    pub path: String,
    pub size: Option<i64>,
    pub partition_values: Option<Properties>,
    pub stats: Option<String>,
    #[serde(rename = "stats_parsed")]
    pub stats_parsed: Option<Box<RawValue>>,
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    pub offset: Option<u64>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub format: Option<FileFormat>,
    pub schema_string: Option<String>,
    pub partition_columns: Option<Vec<String>>,
    pub configuration: Option<Properties>,
}

#[derive(Deserialize)]
pub struct FileFormat {
    pub provider: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: i64,
    pub reader_features: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    pub path: String,
    pub size_in_bytes: Option<i64>,
}

/// Of a path in an action, which is percent-encoded. A relative one lies in this folder of the table.
pub fn url(reach: &Reach, folder: &str, path: &str) -> Result<String> {
    let decoded = percent_decode_str(path).decode_utf8();
    let decoded = decoded.map_err(|_| damaged("a path in its log is not UTF-8"))?;
    Ok(match is_absolute(path) {
        true => as_url(&decoded),
        false => reach.url(&format!(
            "{}{folder}{}",
            reach.folder(),
            decoded.trim_start_matches("./")
        )),
    })
}

pub fn access(object: &Object) -> Access {
    match object.key.ends_with(".json") {
        true => Access::Sequential,
        false => Stored::Parquet.access(),
    }
}

/// Those of one file, of some kinds.
pub struct Actions {
    url: String,
    kinds: &'static [&'static str],
    input: Input,
}

enum Input {
    Lines(Box<dyn BufRead + Send>, Vec<u8>),
    Rows(Box<Blocks>),
}

impl Actions {
    /// `source` has the object's [`access`].
    pub fn open(source: Source, kinds: &'static [&'static str]) -> Result<Self> {
        let object = source.object().clone();
        if access(&object) == Access::Sequential {
            return Ok(Self::of_lines(&object, Box::new(source), kinds));
        }
        let rows = Stored::Parquet.open(source).and_then(|file| {
            if !file
                .fields()
                .iter()
                .any(|field| CHECKPOINT_KINDS.contains(&&*field.name))
            {
                return Err(damaged("a checkpoint holds no actions"));
            }
            Blocks::new(file, |_, field| kinds.contains(&&*field.name))
        });
        let input = Input::Rows(within(&object.url, rows)?.into());
        Ok(Self {
            url: object.url.clone(),
            kinds,
            input,
        })
    }

    pub fn of_lines(
        object: &Object,
        lines: Box<dyn BufRead + Send>,
        kinds: &'static [&'static str],
    ) -> Self {
        let (url, input) = (object.url.clone(), Input::Lines(lines, Vec::new()));
        Self { url, kinds, input }
    }

    /// It may be of another kind too.
    pub fn next_action(&mut self) -> Result<Option<Action>> {
        let next = match &mut self.input {
            Input::Lines(lines, line) => next_line(lines, line, self.kinds),
            Input::Rows(rows) => next_row(rows),
        };
        within(&self.url, next)
    }
}

fn next_line(
    lines: &mut impl BufRead,
    line: &mut Vec<u8>,
    kinds: &[&str],
) -> Result<Option<Action>> {
    // A replay parses every line, and so finds any damage.
    let is_replay = kinds.contains(&"add");
    loop {
        line.clear();
        if lines.take(MAX_ACTION_BYTES + 1).read_until(b'\n', line)? == 0 {
            return Ok(None);
        }
        limits::check("an action", line.len() as u64, MAX_ACTION_BYTES, "bytes")?;
        let may_be_wanted = is_replay
            || kinds
                .iter()
                .any(|kind| memchr::memmem::find(line, kind.as_bytes()).is_some());
        if may_be_wanted && !line.trim_ascii().is_empty() {
            return serde_json::from_slice(line).map(Some).map_err(bad_json);
        }
    }
}

fn next_row(rows: &mut Blocks) -> Result<Option<Action>> {
    while let Some(record) = rows.next_record()? {
        if (0..record.fields.len()).any(|place| !matches!(record.at(place), Item::Null)) {
            let json = nested::show(&Item::Struct(record.fields, record.vectors, record.row));
            return serde_json::from_str(&json).map(Some).map_err(bad_json);
        }
    }
    Ok(None)
}
