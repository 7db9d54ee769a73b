//! One table that holds rows: a partition, a child, or the target itself.

use std::ffi::CStr;
use std::{ptr, slice};

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{
    self, CmdType, EState, ItemPointerData, ModifyTableState, Oid, ResultRelInfo, TupleTableSlot,
};

use super::index::Index;
use super::parents::{Parents, Reference, Ticket};
use super::tuple::Former;
use super::unguarded as pg;
use super::writer::{Manner, Shared};
use crate::pg::compat;
use crate::pg::exec::expression::may_see_rows;
use crate::pg::exec::row::{self, Row};
use crate::pg::runtime::error::{guard, raise};
use crate::pg::runtime::text;
use crate::pg::runtime::violation::{Violation, catch_violation};

const HEAP_METHOD: Oid = Oid::from_u32(2);

pub struct Leaf {
    pub table: *mut ResultRelInfo,
    pub modify: *mut ModifyTableState,
    pub oid: Oid,
    pub width: usize,
    pub former: Former,
    /// For each column, its place in the root, if the two differ.
    root_places: Option<Vec<Option<usize>>>,
    /// Holds a row that is being made.
    pub new: *mut TupleTableSlot,
    /// Holds a tuple of the window.
    pub formed: *mut TupleTableSlot,
    pub indexes: Vec<Index>,
    pub references: Vec<Reference>,
    pub is_partition: bool,
    /// It is a partition of the table that the statement names, with none between.
    pub is_roots_child: bool,
    pub has_before_trigger: bool,
    /// A row of the root needs nothing but a look at its `NOT NULL` columns.
    pub is_plain: bool,
    /// A stored row has triggers to queue, or indexes that take it alone.
    pub has_followers: bool,
    pub insertion: pg_sys::BulkInsertState,
    pub options: i32,
    /// The indexes that are built once all rows are in.
    postponed: Vec<Oid>,
    /// The window's rows for this table, and for each of them a ticket for each reference.
    pub rows: Vec<u32>,
    pub tickets: Vec<Ticket>,
}

impl Leaf {
    /// # Safety
    /// `table` must be one that the running statement `modify` has opened.
    pub unsafe fn open(
        modify: *mut ModifyTableState,
        table: *mut ResultRelInfo,
        shared: &mut Shared,
    ) -> Self {
        // SAFETY: the table is open; what is made here lives as long as the statement.
        unsafe {
            let (executor, relation) = ((*modify).ps.state, (*table).ri_RelationDesc);
            let (class, columns) = (&*(*relation).rd_rel, (*relation).rd_att);
            if class.relam != HEAP_METHOD {
                let message = format!(
                    "partition \"{}\" was attached during the load",
                    text::from_c(class.relname.data.as_ptr())
                );
                raise(
                    Error::new(SqlState::SERIALIZATION_FAILURE, message)
                        .with_hint("Run the load again."),
                );
            }
            if class.relhasindex && (*table).ri_IndexRelationDescs.is_null() {
                pg_sys::ExecOpenIndices(table, false);
            }
            let root = (*(*(*modify).rootResultRelInfo).ri_RelationDesc).rd_att;
            let places = Vec::from_iter(
                compat::attributes(columns)
                    .iter()
                    .map(|column| place_of(root, CStr::from_ptr(column.attname.data.as_ptr()))),
            );
            let is_alike = (*root).natts == (*columns).natts
                && (places.iter().enumerate()).all(|(own, place)| {
                    place.map_or(compat::attributes(root)[own].attisdropped, |place| {
                        place == own
                    })
                });
            let distinct = shared
                .manner
                .distinct_columns
                .iter()
                .map(|name| place_of(columns, &text::to_c(name)));
            let distinct = Vec::from_iter(distinct.flatten());
            let indexes = (0..(*table).ri_NumIndices as usize)
                .map(|number| Index::open(table, number, &distinct, executor));
            let sets_keys_aside = !shared.manner.one_by_one || shared.manner.rejects;
            Self {
                table,
                modify,
                oid: (*relation).rd_id,
                width: (*columns).natts as usize,
                former: Former::new(columns),
                root_places: (!is_alike).then_some(places),
                new: pg_sys::ExecInitExtraTupleSlot(
                    executor,
                    columns,
                    &raw const pg_sys::TTSOpsVirtual,
                ),
                formed: pg_sys::ExecInitExtraTupleSlot(
                    executor,
                    columns,
                    &raw const pg_sys::TTSOpsHeapTuple,
                ),
                indexes: indexes.collect(),
                references: match sets_keys_aside && !shared.manner.refers_to_itself {
                    true => triggers(table)
                        .filter_map(|trigger| shared.parents.reference(relation, trigger))
                        .collect(),
                    false => Vec::new(),
                },
                is_partition: class.relispartition,
                is_roots_child: class.relispartition
                    && guard(|| pg::get_partition_parent((*relation).rd_id, true))
                        == (*(*(*modify).rootResultRelInfo).ri_RelationDesc).rd_id,
                has_before_trigger: ((*table).ri_TrigDesc.as_ref())
                    .is_some_and(|all| all.trig_insert_before_row),
                is_plain: false,
                has_followers: false,
                insertion: ptr::null_mut(),
                options: 0,
                postponed: Vec::new(),
                rows: Vec::new(),
                tickets: Vec::new(),
            }
        }
    }

    pub fn executor(&self) -> *mut EState {
        // SAFETY: the statement is running.
        unsafe { (*self.modify).ps.state }
    }

    pub fn relation(&self) -> pg_sys::Relation {
        // SAFETY: the table is open.
        unsafe { (*self.table).ri_RelationDesc }
    }

    /// # Safety
    /// The statement must be an `INSERT`, and [`Self::close`] be called before it ends.
    pub unsafe fn prepare_for_inserts(&mut self, manner: &Manner) {
        // SAFETY: the triggers are the executor's own copy, as are the arrays of indexes.
        unsafe {
            let (table, relation) = (self.table, self.relation());
            self.references
                .iter()
                .for_each(|reference| reference.set_trigger(false));
            if compat::has_new_storage(relation) {
                self.options = pg_sys::TABLE_INSERT_SKIP_FSM as i32;
                let is_empty = pg_sys::RelationGetNumberOfBlocksInFork(
                    relation,
                    pg_sys::ForkNumber::MAIN_FORKNUM,
                ) == 0;
                if is_empty
                    && !manner.has_users_triggers
                    && manner.distinct_columns.is_empty()
                    && !self.needs_rows_at_once(manner)
                {
                    self.postpone_indexes();
                }
            }
            let columns = (*relation).rd_att;
            let has_expressions = (*columns)
                .constr
                .as_ref()
                .is_some_and(|all| all.num_check > 0)
                || compat::attributes(columns)
                    .iter()
                    .any(|column| column.attgenerated != 0);
            let is_named_partition = self.is_partition && table == (*self.modify).rootResultRelInfo;
            self.is_plain = !(has_expressions || is_named_partition || self.has_before_trigger)
                && self.root_places.is_none()
                && (*table).ri_WithCheckOptions.is_null();
            let follows = pg_sys::TRIGGER_TYPE_ROW | pg_sys::TRIGGER_TYPE_INSERT;
            self.has_followers = !(*self.modify).mt_transition_capture.is_null()
                || self.indexes.iter().any(|index| !index.is_sorted)
                || triggers(table).any(|trigger| {
                    (*trigger).tgtype as u32 & (follows | pg_sys::TRIGGER_TYPE_BEFORE) == follows
                });
            self.insertion = pg_sys::GetBulkInsertState();
        }
    }

    /// Nobody else can see the table, so an index that guards nothing is quicker built than kept up.
    unsafe fn postpone_indexes(&mut self) {
        // SAFETY: the executor's two arrays are left with the indexes that stay.
        unsafe {
            for index in self.indexes.extract_if(.., |index| index.may_wait()) {
                self.postponed.push((*index.relation).rd_id);
                pg_sys::index_close(index.relation, pg_sys::NoLock as i32);
            }
            for (number, index) in self.indexes.iter().enumerate() {
                *(*self.table).ri_IndexRelationDescs.add(number) = index.relation;
                *(*self.table).ri_IndexRelationInfo.add(number) = index.info;
            }
            (*self.table).ri_NumIndices = self.indexes.len() as i32;
        }
    }

    /// Whether each row must be in the table before the next is looked at.
    pub fn needs_rows_at_once(&self, manner: &Manner) -> bool {
        // SAFETY: the table is open, and its checks are expressions.
        let sees_rows = || unsafe {
            compat::enforced_checks(self.relation())
                .into_iter()
                .any(|(_, check)| may_see_rows(check))
        };
        manner.one_by_one
            || self.has_before_trigger
            || (manner.rejects
                && self
                    .indexes
                    .iter()
                    .any(|index| index.is_checked && !index.is_sorted))
            || sees_rows()
    }

    pub fn close(&self) {
        // SAFETY: the table is open, and we hold none of those indexes.
        unsafe {
            pg_sys::FreeBulkInsertState(self.insertion);
            let (persistence, mut options) = (
                (*(*self.relation()).rd_rel).relpersistence,
                pg_sys::ReindexParams::default(),
            );
            for &index in &self.postponed {
                guard(|| {
                    pg::reindex_index(
                        #[cfg(any(feature = "pg17", feature = "pg18"))]
                        ptr::null(),
                        index,
                        false,
                        persistence,
                        &raw mut options,
                    )
                });
                pg_sys::CommandCounterIncrement();
            }
        }
    }

    /// The root's row, in a slot with this table's columns.
    ///
    /// # Safety
    /// `root` must hold all the values of a row of the root.
    pub unsafe fn convert(&self, root: *mut TupleTableSlot) -> *mut TupleTableSlot {
        // SAFETY: the two slots differ, and have the widths of their tables.
        unsafe {
            let from = Row::of_slot(root);
            row::refill(self.new, |own| {
                for own_place in 0..self.width {
                    let place = (self.root_places.as_ref())
                        .map_or(Some(own_place), |places| places[own_place]);
                    own.set(own_place, place.and_then(|place| from.get(place)));
                }
                true
            });
        }
        self.new
    }

    /// # Safety
    /// The slot must be virtual, and hold a row of this table.
    pub unsafe fn generate(
        &self,
        slot: *mut TupleTableSlot,
        command: CmdType::Type,
    ) -> Result<(), Violation> {
        // SAFETY: passed on to the caller.
        unsafe {
            if !(*(*self.relation()).rd_att)
                .constr
                .as_ref()
                .is_some_and(|all| all.has_generated_stored)
            {
                return Ok(());
            }
            let executor = self.executor();
            catch_violation(|| pg::ExecComputeStoredGenerated(self.table, executor, slot, command))
        }
    }

    /// `NOT NULL` and `CHECK`, and on request the partition's bounds.
    ///
    /// # Safety
    /// The slot must hold a row of this table.
    pub unsafe fn check_constraints(
        &self,
        slot: *mut TupleTableSlot,
        checks_bounds: bool,
    ) -> Result<(), Violation> {
        // SAFETY: passed on to the caller.
        unsafe {
            let (table, executor) = (self.table, self.executor());
            let has_constraints = !(*(*self.relation()).rd_att).constr.is_null();
            // To show a row in the root's order, an error would pin a descriptor that only an abort frees.
            // With no root, the table must have no entry in the plan either, as that has no privileges.
            let kin = ((*table).ri_RootResultRelInfo, (*table).ri_RangeTableIndex);
            if self.root_places.is_some() {
                ((*table).ri_RootResultRelInfo, (*table).ri_RangeTableIndex) = (ptr::null_mut(), 0);
            }
            let verdict = catch_violation(|| {
                if has_constraints {
                    pg::ExecConstraints(table, slot, executor);
                }
                if checks_bounds {
                    pg::ExecPartitionCheck(table, slot, executor, true);
                }
            });
            ((*table).ri_RootResultRelInfo, (*table).ri_RangeTableIndex) = kin;
            verdict
        }
    }

    /// Checks a row against those that are stored. Of an update, which has the `old` row's place
    /// and the changed columns, only the keys that change.
    ///
    /// # Safety
    /// The slot must hold all the values of a row of this table.
    pub unsafe fn check_keys(
        &self,
        slot: *mut TupleTableSlot,
        old: Option<(ItemPointerData, &[bool])>,
        parents: &mut Parents,
    ) -> Result<(), Violation> {
        // SAFETY: passed on to the caller.
        unsafe {
            for index in self.indexes.iter().filter(|index| index.is_checked) {
                if old.is_none_or(|(_, changed)| index.uses_any(changed))
                    && index.finds_conflict(self, slot, old.map(|(place, _)| place))
                {
                    return Err(index.violation(self, slot));
                }
            }
            for reference in &self.references {
                if old
                    .is_none_or(|(_, changed)| reference.places.iter().any(|&place| changed[place]))
                {
                    let ticket = parents.note(reference, slot);
                    parents.ask();
                    if !parents.has(reference, ticket) {
                        return Err(parents.violation(reference, self.relation(), slot));
                    }
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// The descriptor must be live.
pub unsafe fn place_of(columns: pg_sys::TupleDesc, name: &CStr) -> Option<usize> {
    // SAFETY: a name is a C string.
    unsafe {
        compat::attributes(columns).iter().position(|column| {
            !column.attisdropped && CStr::from_ptr(column.attname.data.as_ptr()) == name
        })
    }
}

/// Those that fire in this session.
unsafe fn triggers(table: *mut ResultRelInfo) -> impl Iterator<Item = *mut pg_sys::Trigger> {
    // SAFETY: a description has as many triggers as it counts.
    unsafe {
        let all = (*table).ri_TrigDesc.as_ref();
        let all = all.map_or(&mut [][..], |all| {
            slice::from_raw_parts_mut(all.triggers, all.numtriggers as usize)
        });
        let own = match pg_sys::SessionReplicationRole as u32 {
            pg_sys::SESSION_REPLICATION_ROLE_REPLICA => pg_sys::TRIGGER_FIRES_ON_REPLICA,
            _ => pg_sys::TRIGGER_FIRES_ON_ORIGIN,
        };
        let fires = move |trigger: &&mut pg_sys::Trigger| {
            [own, pg_sys::TRIGGER_FIRES_ALWAYS].contains(&(trigger.tgenabled as u8))
        };
        all.iter_mut().filter(fires).map(ptr::from_mut)
    }
}
