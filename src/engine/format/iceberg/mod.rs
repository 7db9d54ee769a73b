//! Iceberg tables of format versions 1 to 3, read from the specification.
//!
//! ```text
//! catalog, hint or file ─► metadata ─► snapshot ─► manifest list ─► manifests of deletes ─► of data
//! ```

mod catalog;
mod deletes;
mod locate;
mod manifest;
mod metadata;
mod partition;
mod schema;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::deletes::Deletes;
use self::locate::Table;
use self::manifest::{Entries, Manifest};
use self::partition::Partition;
use super::lake::fetch::{Fetching, Stored};
use super::lake::prune::Pruner;
use super::lake::read::{self, Facts, Shared, Snapshot};
use super::lake::schema::Schema;
use super::lake::{self, Context, Log, Objects};
use super::{Describer, Descriptor, KeptAs};
use crate::Result;
use crate::definition::{Container, Declares, Format};
use crate::store::Object;

pub static ICEBERG: Descriptor = Descriptor {
    format: Format {
        keywords: &[&["iceberg"]],
        options: &[
            Format::ROW_OPTIONS,
            &[
                "fill_missing_fields",
                "empty_as_null",
                "version",
                "as_of",
                "table_name",
                "guess_version",
            ],
        ],
        defaults: |_, _| {},
        check: lake::check,
        container: Container::Blocks(&[]),
        declares: Declares::NamesAndTypes,
        unit: "row",
    },
    magic: None,
    suffixes: &[],
    likely_suffixes: &[],
    files: |account, table, narrowing| lake::files(&LOG, account, table, narrowing),
    access: |_| read::ACCESS,
    open: read::open,
    kept_as: KeptAs::Other(&super::json::JSON),
    export: None,
    describer: Describer::Log(&LOG),
};

static LOG: Log = Log {
    is_at: locate::is_at,
    schema: |context| Ok(Table::open(context)?.schema),
    rows: count_rows,
    files,
    namespace: Some(catalog::tables),
};

fn count_rows(context: &Context) -> Result<u64> {
    let table = Table::open(context)?;
    if let Some(rows) = table
        .snapshot
        .as_ref()
        .and_then(metadata::Snapshot::row_count)
    {
        return Ok(rows);
    }
    let manifests = manifest::list(&table, None, &context.fetching)?;
    let rows = |of_deletes| {
        let chosen = manifests.iter().filter(|it| it.has_deletes == of_deletes);
        chosen.map(|it| it.rows).fold(0, u64::saturating_add)
    };
    Ok(rows(false).saturating_sub(rows(true)))
}

fn files(context: &Context) -> Result<Objects> {
    let (table, fetching) = (Arc::new(Table::open(context)?), context.fetching.clone());
    let pruner = Pruner::new(context, &table.schema)?;
    let manifests = manifest::list(&table, Some(&pruner), &fetching)?;
    let (of_deletes, of_data): (Vec<Manifest>, _) =
        manifests.into_iter().partition(|it| it.has_deletes);
    let deletes = Deletes::read(Entries::new(&table, of_deletes, &fetching)?, &pruner)?;
    let mut entries = Entries::new(&table, of_data, &fetching)?;
    let snapshot: Shared = Arc::new(Box::new(Current {
        table: table.clone(),
        deletes,
    }));
    let mut next = move || -> Result<Option<Object>> {
        let Some(file) = entries.next_file(&pruner)? else {
            return Ok(None);
        };
        let mut object = table.named(&file.path, file.size, &fetching.watch)?;
        object.rows = Some(file.rows);
        let note = Note {
            stored: lake::within(&object.url, file.stored())?,
            path: file.path,
            sequence: file.sequence,
            partition: file.partition,
        };
        Ok(Some(read::annex(object, &snapshot, &note)))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// What the reader of one file is told.
#[derive(Serialize, Deserialize)]
struct Note {
    stored: Stored,
    /// As delete files spell it.
    path: String,
    sequence: i64,
    partition: Partition,
}

struct Current {
    table: Arc<Table>,
    deletes: Deletes,
}

impl Snapshot for Current {
    fn schema(&self) -> &Schema {
        &self.table.schema
    }

    fn facts(&self, note: &str, fetching: &Fetching) -> Result<Facts> {
        let note: Note = serde_json::from_str(note).expect("a note is whole");
        Ok(Facts {
            stored: note.stored,
            constants: self
                .table
                .spec(note.partition.spec)?
                .constants(&note.partition),
            deleted_rows: self.deletes.rows_of(&note, &self.table, fetching)?,
            deleted_keys: self.deletes.keys_of(&note, &self.table, fetching)?,
            sequence: note.sequence,
        })
    }
}
