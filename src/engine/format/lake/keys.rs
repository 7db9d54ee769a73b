//! Rows that are deleted by their values. However many files delete them, a row costs one look-up.

use std::ops::Range;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::damaged;
use super::read::Constants;
use super::schema::{Finder, Member};
use super::value::Value;
use crate::Result;
use crate::format::columnar::blocks::Record;
use crate::format::columnar::item::Item;
use crate::format::columnar::types::{Field, FileType};

/// For each column of a key, the structs that lead to it and then itself.
pub type KeyColumns = Vec<Vec<Member>>;

/// Makes a row's key, which is the same in a file that stores its columns in narrower types.
pub struct KeyReader(Vec<(Origin, FileType)>);

enum Origin {
    /// The places of its structs, and its own.
    Stored(Vec<usize>),
    Constant(Value),
}

impl KeyReader {
    /// A file of rows has `constants`, and may lack a column. One of deleted keys may not.
    pub fn new(
        columns: &KeyColumns,
        fields: &[Field],
        constants: Option<&Constants>,
    ) -> Result<Self> {
        let origin = |path: &Vec<Member>| {
            let leaf = path.last().expect("a path has its column");
            if let Some(value) = constants.and_then(|constants| constants.get(&leaf.number)) {
                return Ok((Origin::Constant(value.clone()), leaf.ty.file_type()));
            }
            let (mut fields, mut places) = (fields, Vec::new());
            for (depth, member) in path.iter().enumerate() {
                let Some(place) = Finder::new(fields).find(member) else {
                    let is_in_null = path[depth..]
                        .iter()
                        .any(|it| it.default == Some(Value::Null));
                    let default = if is_in_null {
                        Some(&Value::Null)
                    } else {
                        leaf.default.as_ref()
                    };
                    let value = constants.and(default);
                    let lacking = || {
                        damaged(format!(
                            "a file lacks the column \"{}\", by which rows are deleted",
                            leaf.name
                        ))
                    };
                    return Ok((
                        Origin::Constant(value.ok_or_else(lacking)?.clone()),
                        leaf.ty.file_type(),
                    ));
                };
                places.push(place);
                fields = if let FileType::Struct(inner) = &fields[place].ty {
                    inner
                } else {
                    &[]
                };
            }
            Ok((Origin::Stored(places), leaf.ty.file_type()))
        };
        columns.iter().map(origin).collect::<Result<_>>().map(Self)
    }

    /// Of the fields that it reads.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|(origin, _)| match origin {
            Origin::Stored(places) => Some(places[0]),
            Origin::Constant(_) => None,
        })
    }

    pub fn read(&self, record: Record, key: &mut Vec<u8>) -> Result<()> {
        key.clear();
        for (origin, ty) in &self.0 {
            match origin {
                Origin::Constant(value) => append(value, key),
                Origin::Stored(places) => {
                    let inner = |item, &place| {
                        Record::of(item).map_or(Item::Null, |record| record.at(place))
                    };
                    let item = places[1..].iter().fold(record.at(places[0]), inner);
                    let value = Value::of(&item, ty).ok_or_else(|| {
                        damaged("a value by which rows are deleted does not fit its type")
                    });
                    append(&value?, key);
                }
            }
        }
        Ok(())
    }
}

fn append(value: &Value, key: &mut Vec<u8>) {
    let mut put = |tag: u8, bytes: &[u8]| {
        key.push(tag);
        key.extend_from_slice(bytes);
    };
    match *value {
        Value::Null | Value::List(_) => put(0, &[]),
        Value::Int(value) => match i64::try_from(value) {
            Ok(short) => put(1, &short.to_le_bytes()),
            Err(_) => put(2, &value.to_le_bytes()),
        },
        Value::Float(bits) => put(3, &bits.to_le_bytes()),
        Value::Bytes(ref bytes) => {
            put(4, &(bytes.len() as u32).to_le_bytes());
            key.extend_from_slice(bytes);
        }
    }
}

/// Each key with the sequence number of the last commit that deleted it.
pub struct DeletedKeys {
    pub columns: KeyColumns,
    bytes: Vec<u8>,
    table: HashTable<(Range<u32>, i64)>,
    hasher: ahash::RandomState,
}

impl DeletedKeys {
    /// A caller that adds keys must keep [`Self::size`] below this.
    pub const MAX_SIZE: usize = 1 << 31;

    pub fn new(columns: KeyColumns) -> Self {
        Self {
            columns,
            bytes: Vec::new(),
            table: HashTable::new(),
            hasher: ahash::RandomState::new(),
        }
    }

    pub fn add(&mut self, key: &[u8], sequence: i64) {
        let Self {
            bytes,
            table,
            hasher,
            ..
        } = self;
        let stored = |place: &Range<u32>| &bytes[place.start as usize..place.end as usize];
        match table.entry(
            hasher.hash_one(key),
            |it| stored(&it.0) == key,
            |it| hasher.hash_one(stored(&it.0)),
        ) {
            Entry::Occupied(mut known) => known.get_mut().1 = known.get().1.max(sequence),
            Entry::Vacant(place) => {
                place.insert((
                    bytes.len() as u32..(bytes.len() + key.len()) as u32,
                    sequence,
                ));
                bytes.extend_from_slice(key);
            }
        }
    }

    pub fn sequence_of(&self, key: &[u8]) -> Option<i64> {
        let is_it = |(place, _): &(Range<u32>, i64)| {
            self.bytes[place.start as usize..place.end as usize] == *key
        };
        self.table
            .find(self.hasher.hash_one(key), is_it)
            .map(|(_, sequence)| *sequence)
    }

    pub fn size(&self) -> usize {
        self.bytes.capacity() + self.table.allocation_size()
    }
}
