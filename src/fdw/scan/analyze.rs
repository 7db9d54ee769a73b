//! `ANALYZE`: reads the table as its owner, and logs no bad row.

use bucket_engine::files::Narrowing;

use crate::fdw::catalog::Table;
use crate::fdw::read::{Purpose, Reader};
use crate::pg::callbacks::analyze::Analyzer;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::Row;

pub struct Sampler;

impl Analyzer for Sampler {
    fn bytes(relation: &Relation) -> Option<u64> {
        let table = Table::define(relation);
        // To read a stream could use up its rows.
        if table.definition.write.is_some() || table.definition.is_piped() {
            return None;
        }
        // Reading the rows gives the notices.
        let objects = table.objects(&table.account(relation.owner), Narrowing::default(), |_| {});
        Some(objects.map(|object| object.size).sum())
    }

    fn rows(relation: &Relation) -> impl FnMut(&mut Row) -> bool {
        let table = Table::define(relation);
        let mut reader = Reader::new(relation, &table, relation.owner, None, Purpose::Inspection);
        move |row| reader.next(row)
    }
}
