//! Remembers the partitions of recent keys, where one plain value decides on them: a day, a tenant.

use pgrx::pg_sys::{Datum, Oid};

use crate::pg::exec::row::Row;
use crate::pg::exec::spi;

/// Over ten years of days.
const SLOTS: usize = 4096;

pub struct Routes {
    /// Of the key's column.
    place: usize,
    /// Each key with the number of its leaf.
    slots: Vec<Option<(Datum, usize)>>,
}

impl Routes {
    pub fn of(root: Oid) -> Option<Self> {
        const KEY: &str = "SELECT attnum FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
            WHERE partrelid = $1 AND partnatts = 1 AND attbyval";
        let number = spi::query_as_superuser(KEY, &[&root], |row| row.get::<i64>(0)).pop()??;
        Some(Self {
            place: number as usize - 1,
            slots: vec![None; SLOTS],
        })
    }

    #[inline]
    pub fn find(&self, row: &Row) -> Option<usize> {
        let key = row.get(self.place)?;
        let (known, leaf) = self.slots[slot(key)]?;
        (known == key).then_some(leaf)
    }

    /// The leaf must be the root's own partition, or other columns had a say.
    #[inline]
    pub fn note(&mut self, row: &Row, leaf: usize) {
        if let Some(key) = row.get(self.place) {
            self.slots[slot(key)] = Some((key, leaf));
        }
    }
}

#[inline]
fn slot(key: Datum) -> usize {
    (key.value() ^ key.value() >> 20) % SLOTS
}
