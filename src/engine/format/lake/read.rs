//! One of a table's files, as a columnar file that has the table's columns and none of its deleted rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::damaged;
use super::fetch::{Fetching, Stored};
use super::keys::{DeletedKeys, KeyReader};
use super::schema::{Finder, Schema};
pub use super::shape::Constants;
use super::shape::{self, Shape, Supply};
use crate::Result;
use crate::format::ReadPlan;
use crate::format::columnar::blocks::Record;
use crate::format::columnar::scan::{self, Decoder, File, Group, Selection};
use crate::format::columnar::types::Field;
use crate::format::columnar::vector::Vector;
use crate::format::read::Splitter;
use crate::store::source::{Access, Source};
use crate::store::{Annex, Object};

/// What a scan fetches of a file before its format is known.
pub const ACCESS: Access = Access::Tail;

/// What the readers of a table's files share.
pub trait Snapshot: Send + Sync {
    fn schema(&self) -> &Schema;

    /// `note` is what [`annex`] was given.
    fn facts(&self, note: &str, fetching: &Fetching) -> Result<Facts>;
}

pub type Shared = Arc<Box<dyn Snapshot>>;

/// What a log says of one file.
pub struct Facts {
    pub stored: Stored,
    pub constants: Constants,
    /// By their places in it.
    pub deleted_rows: RoaringBitmap,
    /// Each deletes the rows that have one of its keys, if the file is older than that key.
    pub deleted_keys: Vec<Arc<DeletedKeys>>,
    pub sequence: i64,
}

pub fn annex(object: Object, snapshot: &Shared, note: &impl serde::Serialize) -> Object {
    let annex = Annex {
        shared: snapshot.clone(),
        own: serde_json::to_string(note).expect("a note is plain data"),
    };
    Object {
        annex: Some(annex),
        ..object
    }
}

pub fn open(plan: &Arc<ReadPlan>, mut source: Source) -> Result<Box<dyn Splitter>> {
    let object = source.object().clone();
    let annex = object.annex.as_ref().expect("the table's log has named it");
    let snapshot = annex
        .shared
        .downcast_ref::<Box<dyn Snapshot>>()
        .expect("it is a snapshot");
    let fetching = Fetching::new(source.ranges().watch.clone());
    let facts = snapshot.facts(&annex.own, &fetching)?;
    if facts.stored.access() != ACCESS {
        source = fetching.source(Object::clone(&object), facts.stored.access());
    }
    let source = fetching.at_own_size(source, facts.stored.access(), object.rows)?;
    if (facts.deleted_rows.max().zip(object.rows))
        .is_some_and(|(last, rows)| u64::from(last) >= rows)
    {
        return Err(damaged("it deletes a row that the file does not have"));
    }
    let file = Projected::new(facts.stored.open(source)?, snapshot.schema(), facts)?;
    scan::split(plan, Box::new(file), &object.url)
}

struct Projected {
    file: Box<dyn File>,
    fields: Vec<Field>,
    /// For each of those. An error matters only to a scan that needs the column.
    supplies: Vec<Result<Supply>>,
    facts: Arc<Facts>,
    /// From the first group on: what the file is asked for, and what is made of that.
    chosen: Option<(Selection, Arc<Recipe>)>,
}

/// Its places are among the fields that the file is asked for.
struct Recipe {
    fields: Vec<Field>,
    supplies: Vec<Supply>,
    /// For each of the facts' sets of keys.
    keys: Vec<KeyReader>,
    batch_rows: u64,
}

impl Projected {
    fn new(file: Box<dyn File>, schema: &Schema, facts: Facts) -> Result<Self> {
        let (stored, finder) = (file.fields(), Finder::new(file.fields()));
        finder.check(schema)?;
        let each = |member| match shape::supply(member, stored, &finder, &facts.constants) {
            Ok((supply, ty)) => (Field::new(member.name.clone(), ty), Ok(supply)),
            Err(error) => (member.field(), Err(error)),
        };
        let (fields, supplies) = schema.iter().map(each).unzip();
        Ok(Self {
            file,
            fields,
            supplies,
            facts: facts.into(),
            chosen: None,
        })
    }

    fn choose(&self, selection: &Selection) -> Result<(Selection, Arc<Recipe>)> {
        let stored = self.file.fields();
        let key_readers = |fields| -> Result<Vec<_>> {
            let sets = self.facts.deleted_keys.iter();
            sets.map(|keys| KeyReader::new(&keys.columns, fields, Some(&self.facts.constants)))
                .collect()
        };
        let needed = selection
            .places()
            .iter()
            .map(|&at| self.supplies[at].clone());
        let mut supplies = needed.collect::<Result<Vec<_>>>()?;
        let mut places =
            BTreeSet::from_iter(key_readers(stored)?.iter().flat_map(KeyReader::places));
        for supply in &supplies {
            if let Supply::Stored(place, _) = supply {
                places.insert(*place);
            }
        }
        let places = Vec::from_iter(places);
        for supply in &mut supplies {
            if let Supply::Stored(place, _) = supply {
                *place = places.partition_point(|other| other < place);
            }
        }
        let fields = Vec::from_iter(places.iter().map(|&at| stored[at].clone()));
        let keys = key_readers(&fields)?;
        let unchanged = |at: usize| match self.supplies[at] {
            Ok(Supply::Stored(place, Shape::Keep)) if stored[place].ty == self.fields[at].ty => {
                Some(place)
            }
            _ => None,
        };
        let batch_rows = selection.batch_rows() as u64;
        let recipe = Recipe {
            fields,
            supplies,
            keys,
            batch_rows,
        };
        Ok((
            selection.within(&*self.file, places, unchanged),
            recipe.into(),
        ))
    }
}

impl File for Projected {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn has_rows(&self) -> bool {
        self.file.has_rows()
    }

    fn holds_values(&self) -> Result<Vec<Option<bool>>> {
        Ok(vec![None; self.fields.len()])
    }

    fn next_group(&mut self, selection: &Selection) -> Result<Option<Group>> {
        if self.chosen.is_none() {
            self.chosen = Some(self.choose(selection)?);
        }
        let (selection, recipe) = self.chosen.as_ref().expect("it has just been set");
        Ok(self.file.next_group(selection)?.map(|group| Group {
            decoder: Some(Box::new(Rows {
                stored: group.decoder,
                recipe: recipe.clone(),
                facts: self.facts.clone(),
                next_row: group.rows.start,
                is_deleted: Vec::new(),
            })),
            ..group
        }))
    }
}

struct Rows {
    stored: Option<Box<dyn Decoder>>,
    recipe: Arc<Recipe>,
    facts: Arc<Facts>,
    next_row: u64,
    /// For the rows that were last decoded. Empty if none is.
    is_deleted: Vec<bool>,
}

impl Rows {
    fn mark_deleted(&mut self, count: usize, vectors: &[Vector]) -> Result<()> {
        let is_deleted = &mut self.is_deleted;
        is_deleted.clear();
        let mut mark = |row: usize| {
            is_deleted.resize(count, false);
            is_deleted[row] = true;
        };
        if let Ok(first) = u32::try_from(self.next_row) {
            let rows = self
                .facts
                .deleted_rows
                .range(first..)
                .map(|row| (row - first) as usize);
            rows.take_while(|&row| row < count).for_each(&mut mark);
        }
        let (fields, mut key) = (&self.recipe.fields[..], Vec::new());
        for (deleted, reader) in self.facts.deleted_keys.iter().zip(&self.recipe.keys) {
            for row in 0..count {
                reader.read(
                    Record {
                        fields,
                        vectors,
                        row,
                    },
                    &mut key,
                )?;
                if deleted.sequence_of(&key) > Some(self.facts.sequence) {
                    mark(row);
                }
            }
        }
        Ok(())
    }
}

impl Decoder for Rows {
    fn working_bytes(&self) -> usize {
        self.stored
            .as_ref()
            .map_or(0, |stored| stored.working_bytes())
    }

    fn decode(&mut self, left: u64) -> Result<(usize, Vec<Vector>)> {
        let (count, vectors) = match &mut self.stored {
            Some(stored) => stored.decode(left)?,
            None => (left.min(self.recipe.batch_rows) as usize, Vec::new()),
        };
        self.mark_deleted(count, &vectors)?;
        self.next_row += count as u64;
        Ok((count, shape::apply(&self.recipe.supplies, vectors, count)?))
    }

    fn drop_deleted(&self, rows: &mut Vec<u32>) {
        if !self.is_deleted.is_empty() {
            rows.retain(|&row| !self.is_deleted[row as usize]);
        }
    }
}
