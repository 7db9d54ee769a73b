//! Checks foreign keys for many rows at once: one query locks the distinct parents, as the
//! constraint's trigger would lock each.

use std::collections::HashMap;
use std::{mem, slice};

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, Oid, TupleTableSlot};

use crate::pg::catalog::{privileges, roles, types};
use crate::pg::compat;
use crate::pg::exec::plan::{Field, Given, Statement};
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{self, Typed};
use crate::pg::runtime::memory::run_in;
use crate::pg::runtime::text;
use crate::pg::runtime::violation::Violation;

/// Of one parent table. The locks outlast them.
const REMEMBERED_BYTES: usize = 8 << 20;
const BYTES_PER_KEY: usize = 64;

/// One foreign key of one leaf.
pub struct Reference {
    name: String,
    trigger: *mut pg_sys::Trigger,
    firing: std::ffi::c_char,
    pub places: Vec<usize>,
    is_full_match: bool,
    parent: usize,
}

/// What a row's key is waiting for, until the next rows are noted.
#[derive(Clone, Copy)]
pub enum Ticket {
    Known(bool),
    Asked(u32),
}

/// The partitions of a table share theirs.
#[derive(Default)]
pub struct Parents {
    tables: Vec<Parent>,
    key: Vec<u8>,
}

struct Parent {
    name: String,
    owner: Oid,
    sql: String,
    /// Of each key column: -1 for a varlena, 0 for one that is passed by value.
    lengths: Vec<i16>,
    given: Given,
    memory: pg_sys::MemoryContext,
    plan: Option<Statement>,
    /// The last key that was noted, which the next row often has too.
    last: (Vec<u8>, Option<Ticket>),
    numbers: HashMap<Box<[u8]>, u32>,
    is_locked: Vec<bool>,
    bytes: usize,
    /// The numbers and values of the keys for the next query.
    asked: Vec<u32>,
    values: Vec<Datum>,
    /// The keys from this number on have been noted since the last query.
    first_new: u32,
}

impl Reference {
    /// Whether the constraint's own trigger fires for the rows that are queued next.
    pub fn set_trigger(&self, fires: bool) {
        // SAFETY: the trigger is the executor's own copy.
        unsafe {
            (*self.trigger).tgenabled = if fires {
                self.firing
            } else {
                pg_sys::TRIGGER_DISABLED as _
            }
        };
    }
}

impl Parents {
    /// The key that this trigger checks, unless it may be deferred or is temporal.
    ///
    /// # Safety
    /// The trigger must be one of the open table's. The current memory context must outlive this.
    pub unsafe fn reference(
        &mut self,
        table: pg_sys::Relation,
        trigger: *mut pg_sys::Trigger,
    ) -> Option<Reference> {
        const COLUMNS: &str = "
            SELECT k.conname, k.confmatchtype = 'f', p.relname, p.relowner,
              format('%s %s', CASE p.relkind WHEN 'r' THEN 'ONLY' END, p.oid::regclass),
              c.own, quote_ident(a.attname), a.atttypid, c.operator
            FROM pg_constraint k JOIN pg_class p ON p.oid = k.confrelid,
              unnest(k.conkey, k.confkey, k.conpfeqop) WITH ORDINALITY AS c (own, parents, operator, place), pg_attribute a
            WHERE k.oid = $1 AND (a.attrelid, a.attnum) = (p.oid, c.parents) AND NOT to_jsonb(k) @> '{\"conperiod\": true}'
            ORDER BY c.place";
        // SAFETY: passed on to the caller.
        let (own, columns) = unsafe { (&*trigger, compat::attributes((*table).rd_att)) };
        if own.tgfoid.to_u32() != pg_sys::F_RI_FKEY_CHECK_INS || own.tgdeferrable {
            return None;
        }
        let read = |row: &spi::Row| {
            let whole: (String, bool, String, Oid, String) = (
                row.get(0)?,
                row.get(1)?,
                row.get(2)?,
                row.get(3)?,
                row.get(4)?,
            );
            Some((
                whole,
                row.get::<i64>(5)? as usize - 1,
                row.get::<String>(6)?,
                row.get::<Oid>(7)?,
                row.get::<Oid>(8)?,
            ))
        };
        let rows: Vec<_> = spi::query_as_superuser(COLUMNS, &[&own.tgconstraint], read)
            .into_iter()
            .collect::<Option<_>>()?;
        let (name, is_full_match, parent_name, owner, from) = rows.first()?.0.clone();
        let (mut fields, mut conditions) = (Vec::new(), Vec::new());
        for (number, (_, place, parents, parents_type, operator)) in rows.iter().enumerate() {
            let field = Field::of_type(
                &format!("k{number}"),
                types::base_type(columns[*place].atttypid, -1).0,
            );
            conditions.push(types::operation(
                (&format!("p.{parents}"), *parents_type),
                *operator,
                (&format!("given.k{number}"), field.type_oid),
            ));
            fields.push(field);
        }
        // The types go into the comment, as it tells parents apart.
        let types = Vec::from_iter(fields.iter().map(|field| field.type_oid.to_u32()));
        let sql = format!(
            "SELECT given.n FROM given, LATERAL (SELECT FROM {from} p WHERE {} FOR KEY SHARE OF p) locked -- {types:?}",
            conditions.join(" AND ")
        );
        let places = Vec::from_iter(rows.iter().map(|row| row.1));
        let parent = self
            .tables
            .iter()
            .position(|known| known.sql == sql)
            .unwrap_or_else(|| {
                fields.push(Field::bigint("n"));
                let length = |&place: &usize| {
                    if columns[place].attbyval {
                        0
                    } else {
                        columns[place].attlen
                    }
                };
                self.tables.push(Parent {
                    name: parent_name,
                    owner,
                    sql,
                    lengths: places.iter().map(length).collect(),
                    given: Given::new(&fields),
                    // SAFETY: only the backend's thread uses the variable.
                    memory: unsafe { pg_sys::CurrentMemoryContext },
                    plan: None,
                    last: (Vec::new(), None),
                    numbers: HashMap::new(),
                    is_locked: Vec::new(),
                    bytes: 0,
                    asked: Vec::new(),
                    values: Vec::new(),
                    first_new: 0,
                });
                self.tables.len() - 1
            });
        Some(Reference {
            name,
            trigger,
            firing: own.tgenabled,
            places,
            is_full_match,
            parent,
        })
    }

    /// Calls nothing of PostgreSQL's.
    ///
    /// # Safety
    /// The slot must have the key's values, which must last until [`Self::ask`].
    #[inline]
    pub unsafe fn note(&mut self, reference: &Reference, slot: *mut TupleTableSlot) -> Ticket {
        // SAFETY: passed on to the caller.
        let row = unsafe { Row::of_slot(slot) };
        let nulls = reference
            .places
            .iter()
            .filter(|&&place| row.nulls[place])
            .count();
        if nulls > 0 {
            return Ticket::Known(!reference.is_full_match || nulls == reference.places.len());
        }
        let parent = &mut self.tables[reference.parent];
        if parent.bytes > REMEMBERED_BYTES && parent.asked.is_empty() {
            parent.forget();
        }
        self.key.clear();
        let mut is_telling = true;
        for (&place, &length) in reference.places.iter().zip(&parent.lengths) {
            let value = row.values[place];
            // SAFETY: the value has the column's type.
            unsafe {
                match length {
                    0 => self.key.extend(value.value().to_ne_bytes()),
                    1.. => self.key.extend(slice::from_raw_parts(
                        value.cast_mut_ptr::<u8>(),
                        length as usize,
                    )),
                    _ => {
                        is_telling &= !pgrx::varatt_is_1b_e(value.cast_mut_ptr());
                        self.key.extend(slice::from_raw_parts(
                            value.cast_mut_ptr::<u8>(),
                            pgrx::varsize_any(value.cast_mut_ptr()),
                        ));
                    }
                }
            }
        }
        if let Some(ticket) = parent
            .last
            .1
            .filter(|_| is_telling && parent.last.0 == self.key)
        {
            return ticket;
        }
        let ticket = match parent.numbers.get(&self.key[..]).filter(|_| is_telling) {
            Some(&number) if parent.is_locked[number as usize] => Ticket::Known(true),
            Some(&number) if number >= parent.first_new => Ticket::Asked(number),
            // A parent that was missing may have come since.
            _ => {
                let number = parent.is_locked.len() as u32;
                parent.numbers.insert(self.key[..].into(), number);
                parent.is_locked.push(false);
                parent.bytes += self.key.len() + BYTES_PER_KEY;
                parent.asked.push(number);
                parent
                    .values
                    .extend(reference.places.iter().map(|&place| row.values[place]));
                Ticket::Asked(number)
            }
        };
        mem::swap(&mut parent.last.0, &mut self.key);
        *parent.last.1.insert(ticket)
    }

    /// Locks the parents of the keys that have been noted.
    pub fn ask(&mut self) {
        self.tables
            .iter_mut()
            .filter(|parent| !parent.asked.is_empty())
            .for_each(Parent::ask);
    }

    pub fn has(&self, reference: &Reference, ticket: Ticket) -> bool {
        match ticket {
            Ticket::Known(has) => has,
            Ticket::Asked(number) => self.tables[reference.parent].is_locked[number as usize],
        }
    }

    /// In PostgreSQL's words, and like those with a key only for one who may read it.
    ///
    /// # Safety
    /// The slot must have the key's values, of a row of `table`.
    pub unsafe fn violation(
        &self,
        reference: &Reference,
        table: pg_sys::Relation,
        slot: *mut TupleTableSlot,
    ) -> Violation {
        // SAFETY: passed on to the caller; names are C strings.
        unsafe {
            let (row, columns, oid) = (
                Row::of_slot(slot),
                compat::attributes((*table).rd_att),
                (*table).rd_id,
            );
            let (table, parent) = (
                text::from_c((*(*table).rd_rel).relname.data.as_ptr()),
                &self.tables[reference.parent].name,
            );
            let message = format!(
                "insert or update on table \"{table}\" violates foreign key constraint \"{}\"",
                reference.name
            );
            let list = |show: &dyn Fn(usize) -> String| {
                Vec::from_iter(reference.places.iter().map(|&place| show(place))).join(", ")
            };
            let may_see =
                |&place: &usize| privileges::may_select_column(oid, place, roles::current_user());
            let detail = if reference.places.iter().any(|&place| row.nulls[place]) {
                "MATCH FULL does not allow mixing of null and nonnull key values.".to_owned()
            } else if reference.places.iter().all(may_see)
                && !crate::pg::catalog::names::has_row_security(oid)
            {
                let names = list(&|place| text::from_c(columns[place].attname.data.as_ptr()));
                let values = list(&|place| {
                    datum::read(Typed::new(columns[place].atttypid, row.values[place]))
                });
                format!("Key ({names})=({values}) is not present in table \"{parent}\".")
            } else {
                format!("Key is not present in table \"{parent}\".")
            };
            Error::new(SqlState(*b"23503"), message)
                .with_detail(detail)
                .into()
        }
    }
}

impl Parent {
    fn forget(&mut self) {
        self.numbers.clear();
        self.is_locked.clear();
        (self.bytes, self.first_new, self.last.1) = (0, 0, None);
    }

    fn ask(&mut self) {
        let (asked, values, width) = (
            mem::take(&mut self.asked),
            mem::take(&mut self.values),
            self.lengths.len(),
        );
        let mut key = RowBuffer::new(width + 1);
        self.given.with(|given| {
            for (&number, values) in asked.iter().zip(values.chunks(width)) {
                let row = key.row();
                row.values[..width].copy_from_slice(values);
                row.values[width] = Datum::from(number);
                row.nulls.fill(false);
                given.push(&row);
            }
            roles::run_unforced_as(self.owner, || {
                let plan = self.plan.get_or_insert_with(|| {
                    // SAFETY: the context is the statement's.
                    unsafe { run_in(self.memory, || Statement::plan(&self.sql, Some(self.given))) }
                });
                plan.query(|found| self.is_locked[found.values[0].value()] = true);
            });
        });
        (self.first_new, self.last.1) = (self.is_locked.len() as u32, None);
    }
}
