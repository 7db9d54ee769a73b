//! Hashes rows so that those which their types call equal hash alike.

use pgrx::pg_sys::{self, Datum, FmgrInfo, Oid};

use super::unguarded as pg;
use crate::pg::exec::plan::Field;
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::MemoryContext;

pub struct RowHasher {
    /// With its column's place and collation.
    functions: Vec<(usize, *mut FmgrInfo, Oid)>,
    memory: MemoryContext,
}

impl RowHasher {
    /// `None` if a type has no hash function.
    pub fn new(fields: &[Field], places: &[usize]) -> Option<Self> {
        // SAFETY: an entry of the type cache is never freed.
        let function = |&place: &usize| unsafe {
            let field = &fields[place];
            let wanted = pg_sys::TYPECACHE_HASH_EXTENDED_PROC_FINFO as i32;
            let entry =
                &mut *pg_sys::lookup_type_cache(pg_sys::getBaseType(field.type_oid), wanted);
            let function = &mut entry.hash_extended_proc_finfo;
            (function.fn_oid != Oid::INVALID).then_some((
                place,
                std::ptr::from_mut(function),
                field.collation,
            ))
        };
        Some(Self {
            functions: places.iter().map(function).collect::<Option<_>>()?,
            memory: MemoryContext::new(),
        })
    }

    /// The row has a value of each field's type.
    pub fn hash(&mut self, row: &Row) -> u64 {
        let values =
            (self.functions.iter()).filter_map(|column| Some((column, row.get(column.0)?)));
        // SAFETY: each function takes a value of its type, and a seed.
        let hash = self.memory.run(|| unsafe {
            guard(|| {
                values.fold(0_u64, |hash, (&(_, function, collation), value)| {
                    let own = pg::FunctionCall2Coll(function, collation, value, Datum::from(0))
                        .value() as u64;
                    hash.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(own)
                })
            })
        });
        self.memory.reset();
        hash
    }
}
