//! Updates a row whose place is known. For tables with no `BEFORE UPDATE` trigger and no policy.

use std::collections::HashMap;
use std::{ptr, slice};

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{
    self, CmdType, Datum, ItemPointerData, ModifyTableState, Oid, TM_Result, TupleTableSlot,
};

use super::index::{Index, insert_into_others};
use super::leaf::{Leaf, place_of};
use super::stored::Stored;
use super::unguarded as pg;
use super::writer::Shared;
use crate::pg::compat;
use crate::pg::exec::plan::Running;
use crate::pg::exec::row::{self, Row};
use crate::pg::runtime::error::{guard, raise};
use crate::pg::runtime::memory::run_in;
use crate::pg::runtime::violation::Violation;
use crate::pg::runtime::{text, transaction};

/// What an update does with a row's values. Columns are given by their places in that row.
#[derive(Clone)]
pub struct Assignment {
    pub names: Vec<String>,
    pub key: Vec<usize>,
    pub assigned: Vec<usize>,
    /// The stored row stays if it has a greater value here.
    pub latest: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Updated {
    Written,
    /// It would not change, or is the later one.
    Left,
    /// Another transaction has deleted it, or changed its key.
    Gone,
}

pub struct Updater {
    pub running: Running,
    pub modify: *mut ModifyTableState,
    assignment: Assignment,
    tables: HashMap<Oid, *mut pg_sys::ResultRelInfo>,
    leaves: Vec<Updating>,
    changed: Vec<bool>,
}

struct Updating {
    leaf: Leaf,
    /// Of each given column.
    places: Vec<usize>,
    old: *mut TupleTableSlot,
    /// Compares the values that tell the later row.
    order: *mut pg_sys::FmgrInfo,
}

impl Updater {
    /// `running` is an `UPDATE` of the assigned columns.
    pub fn new(running: Running, assignment: &Assignment) -> Self {
        // SAFETY: the top of such a plan is this node, which has opened each table.
        unsafe {
            let modify = running.top().cast::<ModifyTableState>();
            let tables =
                slice::from_raw_parts_mut((*modify).resultRelInfo, (*modify).mt_nrels as usize);
            Self {
                running,
                modify,
                assignment: assignment.clone(),
                tables: (tables
                    .iter_mut()
                    .map(|table| ((*table.ri_RelationDesc).rd_id, ptr::from_mut(table))))
                .collect(),
                leaves: Vec::new(),
                changed: Vec::new(),
            }
        }
    }

    /// `flush` stores the inserts that wait. `None` if only a statement can do it.
    pub fn update(
        &mut self,
        serial: u64,
        stored: Stored,
        given: &Row,
        is_real: bool,
        shared: &mut Shared,
        mut flush: impl FnMut(&mut Shared),
    ) -> Result<Option<Updated>, Violation> {
        let Some(number) = self.leaf(stored.table, shared) else {
            return Ok(None);
        };
        let (table, mut place) = (&self.leaves[number], stored.place);
        let (leaf, executor) = (&table.leaf, self.running.executor());
        // SAFETY: the caller's snapshot keeps the version that was found; this follows ExecUpdate().
        unsafe {
            let memory = pg::row_memory(executor);
            loop {
                shared.blame.set(Some(serial));
                pg::MemoryContextReset(memory);
                let is_changed = run_in(memory, || {
                    guard(|| table.assign(place, given, &self.assignment, &mut self.changed))
                });
                if !is_changed {
                    return Ok(Some(Updated::Left));
                }
                let stays = run_in(memory, || {
                    leaf.generate(leaf.new, CmdType::CMD_UPDATE)?;
                    let stays = !leaf.is_partition
                        || guard(|| pg::ExecPartitionCheck(leaf.table, leaf.new, executor, false));
                    if stays {
                        leaf.check_constraints(leaf.new, false)?;
                    }
                    Ok::<_, Violation>(stays)
                })?;
                if !stays {
                    return Ok(None);
                }
                if shared.manner.has_users_triggers
                    || leaf
                        .indexes
                        .iter()
                        .any(|index| index.is_checked && index.uses_any(&self.changed))
                {
                    flush(shared);
                    shared.blame.set(Some(serial));
                }
                if shared.manner.rejects || !is_real {
                    run_in(memory, || {
                        leaf.check_keys(leaf.new, Some((place, &self.changed)), &mut shared.parents)
                    })?;
                }
                if !is_real {
                    return Ok(Some(Updated::Written));
                }
                match guard(|| table.write(place, &self.changed)) {
                    TM_Result::TM_Ok => break,
                    TM_Result::TM_Updated | TM_Result::TM_Deleted
                        if transaction::keeps_snapshot() =>
                    {
                        raise(Error::new(
                            SqlState::SERIALIZATION_FAILURE,
                            "could not serialize access due to concurrent update",
                        ))
                    }
                    TM_Result::TM_Deleted => return Ok(Some(Updated::Gone)),
                    TM_Result::TM_Updated => {
                        match table.follow(&mut place, given, &self.assignment) {
                            true => {}
                            false => return Ok(Some(Updated::Gone)),
                        }
                    }
                    _ => return Ok(None),
                }
            }
            if (*leaf.table)
                .ri_TrigDesc
                .as_ref()
                .is_some_and(|all| all.trig_update_after_row)
            {
                shared.after.note(leaf.oid, (*leaf.new).tts_tid, serial);
            }
        }
        Ok(Some(Updated::Written))
    }

    /// `None` if the table was not there when the statement was planned, or has gained a trigger.
    fn leaf(&mut self, oid: Oid, shared: &mut Shared) -> Option<usize> {
        let table = *self.tables.get(&oid)?;
        // SAFETY: the executor has opened the table. The field is only for foreign ones.
        unsafe {
            if let Some(number) = (*table).ri_FdwState.addr().checked_sub(1) {
                return Some(number);
            }
            if (*table)
                .ri_TrigDesc
                .as_ref()
                .is_some_and(|all| all.trig_update_before_row)
            {
                return None;
            }
            let (leaf, executor) = (
                Leaf::open(self.modify, table, shared),
                self.running.executor(),
            );
            let columns = (*leaf.relation()).rd_att;
            let places: Vec<usize> = (self
                .assignment
                .names
                .iter()
                .map(|name| place_of(columns, &text::to_c(name))))
            .collect::<Option<_>>()?;
            let order = self.assignment.latest.map_or(ptr::null_mut(), |latest| {
                let type_oid = compat::attributes(columns)[places[latest]].atttypid;
                &raw mut (*pg_sys::lookup_type_cache(
                    pg_sys::getBaseType(type_oid),
                    pg_sys::TYPECACHE_CMP_PROC_FINFO as i32,
                ))
                .cmp_proc_finfo
            });
            let old =
                pg_sys::table_slot_create(leaf.relation(), &raw mut (*executor).es_tupleTable);
            self.leaves.push(Updating {
                leaf,
                places,
                old,
                order,
            });
            (*table).ri_FdwState = ptr::without_provenance_mut(self.leaves.len());
        }
        Some(self.leaves.len() - 1)
    }
}

impl Updating {
    /// Makes the new row, unless the old one stays. Call it under a guard.
    unsafe fn assign(
        &self,
        mut place: ItemPointerData,
        given: &Row,
        assignment: &Assignment,
        changed: &mut Vec<bool>,
    ) -> bool {
        let (leaf, relation) = (&self.leaf, self.leaf.relation());
        // SAFETY: the slots have the table's columns, and the given values their types.
        unsafe {
            pg::check_for_interrupts();
            let fetch = (*(*relation).rd_tableam)
                .tuple_fetch_row_version
                .unwrap_unchecked();
            if !fetch(
                relation,
                &raw mut place,
                &raw mut pg_sys::SnapshotAnyData,
                self.old,
            ) {
                return false;
            }
            pg::deform(self.old, leaf.width);
            let (old, columns) = (
                Row::of_slot(self.old),
                compat::attributes((*relation).rd_att),
            );
            if let Some(latest) = assignment.latest
                && let Some(had) = old.get(self.places[latest])
            {
                let collation = columns[self.places[latest]].attcollation;
                let is_earlier = |own| {
                    (pg::FunctionCall2Coll(self.order, collation, own, had).value() as i32) < 0
                };
                if given.get(latest).is_none_or(is_earlier) {
                    return false;
                }
            }
            changed.clear();
            changed.extend(columns.iter().map(|column| column.attgenerated != 0));
            let mut is_changed = false;
            row::refill(leaf.new, |new| {
                new.values.copy_from_slice(old.values);
                new.nulls.copy_from_slice(old.nulls);
                for &column in &assignment.assigned {
                    let (place, value) = (self.places[column], given.get(column));
                    if !is_same(old.get(place), value, &columns[place]) {
                        new.set(place, value);
                        (changed[place], is_changed) = (true, true);
                    }
                }
                for (place, _) in columns
                    .iter()
                    .enumerate()
                    .filter(|(_, column)| column.attisdropped)
                {
                    new.nulls[place] = true;
                }
                true
            });
            (*leaf.new).tts_tableOid = leaf.oid;
            is_changed
        }
    }

    /// Call it under a guard.
    unsafe fn write(&self, mut place: ItemPointerData, changed: &[bool]) -> TM_Result::Type {
        let (leaf, executor) = (&self.leaf, self.leaf.executor());
        let (mut failure, mut lock, mut indexes) =
            (pg_sys::TM_FailureData::default(), 0, Default::default());
        // SAFETY: this follows ExecUpdateAct() and ExecUpdateEpilogue().
        unsafe {
            let (relation, all, none) = (leaf.relation(), &*executor, ptr::null_mut());
            let update = (*(*relation).rd_tableam).tuple_update.unwrap_unchecked();
            let result = update(
                relation,
                &raw mut place,
                leaf.new,
                all.es_output_cid,
                all.es_snapshot,
                all.es_crosscheck_snapshot,
                true,
                &raw mut failure,
                &raw mut lock,
                &raw mut indexes,
            );
            if result != TM_Result::TM_Ok {
                return result;
            }
            #[cfg(feature = "pg15")]
            let (needs_all, needs_summaries) = (indexes, false);
            #[cfg(not(feature = "pg15"))]
            let (needs_all, needs_summaries) = (
                indexes == pg_sys::TU_UpdateIndexes::TU_All,
                indexes == pg_sys::TU_UpdateIndexes::TU_Summarizing,
            );
            let mut recheck = ptr::null_mut();
            if needs_all || needs_summaries {
                let is_done = |index: &Index| needs_all && index.keeps_key(changed);
                for index in leaf.indexes.iter().filter(|index| is_done(index)) {
                    index.insert_again(leaf, leaf.new);
                }
                recheck = insert_into_others(leaf, leaf.new, Some(needs_summaries), is_done);
            }
            pg::ExecARUpdateTriggers(
                executor,
                leaf.table,
                none,
                none,
                &raw mut place,
                ptr::null_mut(),
                leaf.new,
                recheck,
                (*leaf.modify).mt_transition_capture,
                false,
            );
            pg::list_free(recheck);
            result
        }
    }

    /// Locks the row's last version, and moves `place` there. False if that has no longer our key.
    unsafe fn follow(
        &self,
        place: &mut ItemPointerData,
        given: &Row,
        assignment: &Assignment,
    ) -> bool {
        let (leaf, executor) = (&self.leaf, self.leaf.executor());
        let mut failure = pg_sys::TM_FailureData::default();
        // SAFETY: the slot is of the table's kind.
        unsafe {
            let (relation, all) = (leaf.relation(), &*executor);
            let lock = (*(*relation).rd_tableam).tuple_lock.unwrap_unchecked();
            let result = guard(|| {
                let (mode, waits) = (
                    pg::ExecUpdateLockMode(executor, leaf.table),
                    pg_sys::LockWaitPolicy::LockWaitBlock,
                );
                lock(
                    relation,
                    place,
                    all.es_snapshot,
                    self.old,
                    all.es_output_cid,
                    mode,
                    waits,
                    pg_sys::TUPLE_LOCK_FLAG_FIND_LAST_VERSION as u8,
                    &raw mut failure,
                )
            });
            if result != TM_Result::TM_Ok {
                return false;
            }
            guard(|| pg::deform(self.old, leaf.width));
            let (old, columns) = (
                Row::of_slot(self.old),
                compat::attributes((*relation).rd_att),
            );
            assignment.key.iter().all(|&column| {
                let own = &columns[self.places[column]];
                let equal = &raw mut (*pg_sys::lookup_type_cache(
                    pg_sys::getBaseType(own.atttypid),
                    pg_sys::TYPECACHE_EQ_OPR_FINFO as i32,
                ))
                .eq_opr_finfo;
                let values = old.get(self.places[column]).zip(given.get(column));
                values.is_some_and(|(had, has)| {
                    guard(|| pg::FunctionCall2Coll(equal, own.attcollation, had, has)).value() as u8
                        != 0
                })
            })
        }
    }
}

/// Byte for byte, so that 1.0 is not 1.00. Call it under a guard.
#[inline]
unsafe fn is_same(
    one: Option<Datum>,
    other: Option<Datum>,
    column: &pg_sys::FormData_pg_attribute,
) -> bool {
    match (one, other) {
        (Some(one), Some(other)) if column.attbyval => {
            (one.value() ^ other.value()) << (64 - 8 * column.attlen) == 0
        }
        // SAFETY: both have the column's type.
        (Some(one), Some(other)) => unsafe {
            pg::datum_image_eq(one, other, false, column.attlen.into())
        },
        (one, other) => one.is_none() && other.is_none(),
    }
}
