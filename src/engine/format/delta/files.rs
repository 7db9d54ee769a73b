//! A version's files as objects, and what their readers need: partition values and deletion vectors.

use std::sync::Arc;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::actions::{self, Add, DeletionVector};
use super::head::Head;
use super::replay::Replay;
use super::{segment, statistics};
use crate::Result;
use crate::format::lake::fetch::{Fetching, Stored};
use crate::format::lake::prune::{Known, Pruner};
use crate::format::lake::reach::Reach;
use crate::format::lake::read::{self, Constants, Facts, Shared, Snapshot};
use crate::format::lake::schema::Schema;
use crate::format::lake::{self, Context, Objects, bitmap, damaged, unsupported};
use crate::store::Object;
use crate::value::output::Value;

pub fn files(context: &Context) -> Result<Objects> {
    let (reach, segment) = segment(context)?;
    let head = Head::read(&reach, &segment, &context.fetching)?;
    let mut walk = Walk {
        pruner: Pruner::new(context, &head.schema)?,
        replay: Replay::new(reach.clone(), &segment, &context.fetching),
        snapshot: Arc::new(Box::new(Version {
            reach: reach.clone(),
            schema: head.schema.clone(),
        })),
        fetching: context.fetching.clone(),
        reach,
        head,
    };
    Ok(Box::new(std::iter::from_fn(move || {
        walk.next_object().transpose()
    })))
}

struct Walk {
    reach: Arc<Reach>,
    head: Head,
    replay: Replay,
    pruner: Pruner,
    snapshot: Shared,
    fetching: Fetching,
}

/// What the reader of one file is told.
#[derive(Serialize, Deserialize)]
struct Note {
    constants: Constants,
    deletion_vector: Option<DeletionVector>,
}

impl Walk {
    fn next_object(&mut self) -> Result<Option<Object>> {
        while let Some(add) = self.replay.next_file()? {
            let url = actions::url(&self.reach, "", &add.path)?;
            let constants = lake::within(&url, self.head.partition_values(&add))?;
            if !self.may_match(&add, &constants) {
                continue;
            }
            let mut object = self.reach.named(&url, add.size, &self.fetching.watch)?;
            // Only with a deletion vector does the protocol promise the number.
            object.rows = add
                .deletion_vector
                .as_ref()
                .and_then(|_| statistics::row_count(&add));
            let note = Note {
                constants,
                deletion_vector: add.deletion_vector,
            };
            return Ok(Some(read::annex(object, &self.snapshot, &note)));
        }
        Ok(None)
    }

    fn may_match(&self, add: &Add, constants: &Constants) -> bool {
        if self.pruner.is_idle() {
            return true;
        }
        let statistics = statistics::Statistics::of(add);
        self.pruner
            .admits(|member, ty, target| match constants.get(&member.number) {
                Some(value) => Known::constant(value).may_pass(ty, target),
                None => statistics.column(member, ty).may_pass(ty, target),
            })
    }
}

struct Version {
    reach: Arc<Reach>,
    schema: Schema,
}

impl Snapshot for Version {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn facts(&self, note: &str, fetching: &Fetching) -> Result<Facts> {
        let note: Note = serde_json::from_str(note).expect("a note is whole");
        let deleted_rows = note
            .deletion_vector
            .map(|vector| self.deleted_rows(&vector, fetching));
        Ok(Facts {
            stored: Stored::Parquet,
            constants: note.constants,
            deleted_rows: deleted_rows.transpose()?.unwrap_or_default(),
            deleted_keys: Vec::new(),
            sequence: 0,
        })
    }
}

impl Version {
    fn deleted_rows(&self, vector: &DeletionVector, fetching: &Fetching) -> Result<RoaringBitmap> {
        /// A UUID in Z85, after any folder's name.
        const ENCODED_UUID_BYTES: usize = 20;
        let invalid = || damaged("a deletion vector's descriptor is not valid");
        let (text, size) = (vector.path_or_inline_dv.as_str(), vector.size_in_bytes);
        let url = match vector.storage_type.as_str() {
            "i" => {
                let padded = z85::decode(text).map_err(|_| invalid())?;
                return bitmap::parse(
                    padded.get(..size as usize).ok_or_else(invalid)?,
                    vector.cardinality,
                );
            }
            "u" => {
                let (folder, encoded) = (text
                    .split_at_checked(text.len().saturating_sub(ENCODED_UUID_BYTES)))
                .ok_or_else(invalid)?;
                let uuid = z85::decode(encoded).ok().filter(|bytes| bytes.len() == 16);
                let mut name = b"deletion_vector_".to_vec();
                Value::Uuid(&uuid.ok_or_else(invalid)?).print(&mut name);
                let slash = if folder.is_empty() { "" } else { "/" };
                self.reach.url(&format!(
                    "{}{folder}{slash}{}.bin",
                    self.reach.folder(),
                    String::from_utf8_lossy(&name)
                ))
            }
            "p" => actions::url(&self.reach, "", text)?,
            other => return Err(unsupported("kind of deletion vector", other)),
        };
        let object = self.reach.named(&url, None, &fetching.watch)?;
        // The file's first byte is its version.
        let (offset, length) = (
            vector.offset.unwrap_or(1),
            u64::from(size) + bitmap::FRAME_BYTES,
        );
        bitmap::read(&object, offset, length, vector.cardinality, &fetching.watch)
    }
}
