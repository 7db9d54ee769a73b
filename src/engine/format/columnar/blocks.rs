//! Reads some of a file's columns from start to end, for the product's own use and not for a table.

use std::sync::Arc;

use super::item::Item;
use super::scan::{File, Group, Selection};
use super::types::Field;
use super::vector::{Vector, View};
use crate::Result;
use crate::definition::TableDefinition;
use crate::format::{self, ReadPlan, ReadRequest};
use crate::value::charset::Utf8Only;

/// With so little fetched ahead, little is fetched in vain.
const AHEAD_BYTES: usize = 4 << 20;
const MAX_RECORD_BYTES: usize = 64 << 20;

pub struct Blocks {
    file: Box<dyn File>,
    selection: Selection,
    fields: Vec<Field>,
    group: Option<Group>,
    /// The rows that were last decoded, and the place among them of the next to give.
    vectors: Vec<Vector>,
    count: usize,
    row: usize,
}

/// A row, or a struct within one.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub fields: &'a [Field],
    pub vectors: &'a [Vector],
    pub row: usize,
}

impl Blocks {
    pub fn new(file: Box<dyn File>, is_wanted: impl Fn(usize, &Field) -> bool) -> Result<Self> {
        let mut table = TableDefinition::new(format::all()[0], Vec::new());
        table.read_ahead_bytes = AHEAD_BYTES;
        let request = ReadRequest::of_all(Arc::new(table), Arc::new(Utf8Only), MAX_RECORD_BYTES);
        let wanted = (file.fields().iter().enumerate()).filter(|(at, field)| is_wanted(*at, field));
        let (places, fields) = wanted.map(|(at, field)| (at, field.clone())).unzip();
        Ok(Self {
            selection: Selection::of_places(Arc::new(ReadPlan::new(request)?), &*file, places),
            file,
            fields,
            group: None,
            vectors: Vec::new(),
            count: 0,
            row: 0,
        })
    }

    /// The wanted ones, which are those of each record.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// There is none if no field is wanted.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        while self.row == self.count {
            if self.fields.is_empty() || !self.decode()? {
                return Ok(None);
            }
        }
        self.row += 1;
        Ok(Some(Record {
            fields: &self.fields,
            vectors: &self.vectors,
            row: self.row - 1,
        }))
    }

    fn decode(&mut self) -> Result<bool> {
        loop {
            if let Some(Group {
                rows,
                decoder: Some(decoder),
                ..
            }) = &mut self.group
                && !rows.is_empty()
            {
                (self.count, self.vectors) = decoder.decode(rows.end - rows.start)?;
                (rows.start, self.row) = (rows.start + self.count as u64, 0);
                return Ok(true);
            }
            self.group = self.file.next_group(&self.selection)?;
            if self.group.is_none() {
                return Ok(false);
            }
        }
    }
}

impl<'a> Record<'a> {
    pub fn of(item: Item<'a>) -> Option<Self> {
        match item {
            Item::Struct(fields, vectors, row) => Some(Self {
                fields,
                vectors,
                row,
            }),
            _ => None,
        }
    }

    pub fn at(self, place: usize) -> Item<'a> {
        View::new(&self.fields[place].ty, &self.vectors[place]).item(self.row)
    }

    /// NULL if there is no such field.
    pub fn get(self, name: &str) -> Item<'a> {
        let place = self.fields.iter().position(|field| field.name == name);
        place.map_or(Item::Null, |place| self.at(place))
    }

    pub fn int(self, name: &str) -> Option<i64> {
        match self.get(name) {
            Item::Int(value) => value.try_into().ok(),
            _ => None,
        }
    }

    pub fn bytes(self, name: &str) -> Option<&'a [u8]> {
        match self.get(name) {
            Item::Text(bytes) | Item::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.bytes(name)?).ok()
    }

    /// The items of a list.
    pub fn list(self, name: &str) -> Vec<Item<'a>> {
        match self.get(name) {
            Item::List(items, rows) => rows.map(|row| items.item(row)).collect(),
            _ => Vec::new(),
        }
    }
}
