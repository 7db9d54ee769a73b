//! Finds the rows that an index would refuse, before they are stored: none can be taken back after.
//!
//! Nothing here keeps another transaction from taking a key next. The index itself then fails.

use std::cmp::Ordering;
use std::ffi::{c_int, c_void};
use std::ptr;

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, HeapTuple, ItemPointerData, SortSupportData, TupleTableSlot};

use super::index::Index;
use super::leaf::Leaf;
use super::unguarded as pg;
use crate::pg::compat;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::text;
use crate::pg::runtime::violation::Violation;

const MAX_COLUMNS: usize = pg_sys::INDEX_MAX_KEYS as usize;

/// The keys of a window that more than one row has.
#[derive(Default)]
pub struct Repeats {
    /// For each of the leaf's rows, its place in `holders`.
    groups: Vec<Option<u32>>,
    holders: Vec<Holder>,
    /// For each key column, once there has been a window.
    comparers: Vec<SortSupportData>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Nobody,
    Table,
    /// With its number in the window.
    Row(u32),
}

impl Repeats {
    /// Who has the key of one of the leaf's rows, if anybody else may.
    pub fn holder(&mut self, row: u32) -> Option<&mut Holder> {
        let group = (*self.groups.get(row as usize)?)?;
        Some(&mut self.holders[group as usize])
    }

    pub fn clear(&mut self) {
        (self.groups, self.holders) = (Vec::new(), Vec::new());
    }
}

type Key = (*const Datum, *const bool);

impl Index {
    /// Groups the window's keys. `tuple` gives one of the leaf's rows.
    ///
    /// # Safety
    /// It must be a unique B-tree of `leaf`, with its keys noted.
    pub unsafe fn find_repeats(&mut self, leaf: &LeafRows, tuple: impl Fn(u32) -> HeapTuple) {
        self.sort_roughly();
        // SAFETY: passed on to the caller.
        unsafe {
            if self.repeats.comparers.is_empty() {
                self.repeats.comparers = self.comparers(leaf.memory);
            }
            let mut order = std::mem::take(&mut self.keys.order);
            let (mut groups, mut holders) = (vec![None; leaf.count], Vec::new());
            let (mut values, mut nulls) = ([Datum::from(0); MAX_COLUMNS], [true; MAX_COLUMNS]);
            let last = self.last_key(leaf.relation, &mut values, &mut nulls);
            let (this, arbiter) = (&*self, self.as_list());
            guard(|| {
                pg::qsort_arg(
                    order.as_mut_ptr().cast(),
                    order.len(),
                    size_of::<u32>(),
                    in_index_order,
                    ptr::from_ref(this).cast_mut().cast(),
                );
                let mut may_exist = last.is_some();
                for same in order
                    .chunk_by(|&one, &other| this.compare(this.key(one), this.key(other)).is_eq())
                {
                    pg::check_for_interrupts();
                    let key = this.key(same[0]);
                    let has_null =
                        (0..this.repeats.comparers.len()).any(|column| *key.1.add(column));
                    if has_null && !(*this.info).ii_NullsNotDistinct {
                        continue;
                    }
                    // So a feed whose keys only ascend costs no search.
                    may_exist =
                        may_exist && last.is_some_and(|last| this.compare(key, last).is_le());
                    let exists = may_exist && {
                        pg::ExecStoreHeapTuple(
                            tuple(this.keys.rows[same[0] as usize]),
                            leaf.slot,
                            false,
                        );
                        conflict(leaf.table, leaf.slot, leaf.executor, arbiter).is_some()
                    };
                    if exists || same.len() > 1 {
                        same.iter().for_each(|&key| {
                            groups[this.keys.rows[key as usize] as usize] =
                                Some(holders.len() as u32)
                        });
                        holders.push(if exists {
                            Holder::Table
                        } else {
                            Holder::Nobody
                        });
                    }
                }
            });
            (self.keys.order, self.repeats.groups, self.repeats.holders) = (order, groups, holders);
        }
    }

    /// Whether a stored row, other than the one at `own`, conflicts with this one. Waits for its
    /// transaction if need be.
    ///
    /// # Safety
    /// The slot must hold a row of `leaf`, whose index this is.
    pub unsafe fn finds_conflict(
        &self,
        leaf: &Leaf,
        slot: *mut TupleTableSlot,
        own: Option<ItemPointerData>,
    ) -> bool {
        let (arbiter, executor, place) = (
            self.as_list(),
            leaf.executor(),
            pgrx::itemptr::item_pointer_to_u64,
        );
        // SAFETY: passed on to the caller.
        let other = unsafe { guard(|| conflict(leaf.table, slot, executor, arbiter)) };
        // SAFETY: the list is ours.
        unsafe { pg::list_free(arbiter) };
        other.is_some_and(|other| own.map(place) != Some(place(other)))
    }

    /// In PostgreSQL's words.
    ///
    /// # Safety
    /// As for [`Self::finds_conflict`].
    pub unsafe fn violation(&self, leaf: &Leaf, slot: *mut TupleTableSlot) -> Violation {
        let (mut values, mut nulls) = ([Datum::from(0); MAX_COLUMNS], [true; MAX_COLUMNS]);
        // SAFETY: the arrays hold any key. The description is null if the user may not see the key.
        unsafe {
            let executor = leaf.executor();
            (*(*executor).es_per_tuple_exprcontext).ecxt_scantuple = slot;
            let described = guard(|| {
                pg::FormIndexDatum(
                    self.info,
                    slot,
                    executor,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
                pg::BuildIndexValueDescription(self.relation, values.as_ptr(), nulls.as_ptr())
            });
            let key = (!described.is_null()).then(|| text::from_c(described));
            let name = text::from_c((*(*self.relation).rd_rel).relname.data.as_ptr());
            let (code, message, detail) = match self.is_sorted {
                true => (
                    b"23505",
                    "duplicate key value violates unique",
                    "already exists",
                ),
                false => (
                    b"23P01",
                    "conflicting key value violates exclusion",
                    "conflicts with an existing key",
                ),
            };
            let mut error = Error::new(SqlState(*code), format!("{message} constraint \"{name}\""));
            error.detail = key.map(|key| format!("Key {key} {detail}."));
            error.into()
        }
    }

    fn as_list(&self) -> *mut pg_sys::List {
        // SAFETY: the index is open.
        unsafe { pg_sys::lappend_oid(ptr::null_mut(), (*self.relation).rd_id) }
    }

    /// They keep what they cache in `memory`.
    unsafe fn comparers(&self, memory: pg_sys::MemoryContext) -> Vec<SortSupportData> {
        // SAFETY: the index is a B-tree, with options and a collation for each key column.
        let comparer = |column: usize| unsafe {
            let options = *(*self.relation).rd_indoption.add(column) as u32;
            let mut comparer = SortSupportData {
                ssup_cxt: memory,
                ssup_collation: *(*self.relation).rd_indcollation.add(column),
                ssup_nulls_first: options & pg_sys::INDOPTION_NULLS_FIRST != 0,
                ssup_attno: column as i16 + 1,
                ..Default::default()
            };
            compat::prepare_index_comparer(
                self.relation,
                options & pg_sys::INDOPTION_DESC != 0,
                &mut comparer,
            );
            comparer
        };
        // SAFETY: the index is open.
        (0..unsafe { (*self.info).ii_NumIndexKeyAttrs } as usize)
            .map(comparer)
            .collect()
    }

    /// The index's last entry, whether or not its row is live, in the current memory context.
    unsafe fn last_key(
        &self,
        table: pg_sys::Relation,
        values: &mut [Datum],
        nulls: &mut [bool],
    ) -> Option<Key> {
        // SAFETY: the entry is copied before the scan ends, and the arrays hold any key.
        unsafe {
            let scan = compat::scan_whole_index(table, self.relation);
            let is_found =
                !pg_sys::index_getnext_tid(scan, pg_sys::ScanDirection::BackwardScanDirection)
                    .is_null();
            if is_found {
                let entry = pg_sys::CopyIndexTuple((*scan).xs_itup);
                pg_sys::index_deform_tuple(
                    entry,
                    (*scan).xs_itupdesc,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
            pg_sys::index_endscan(scan);
            is_found.then_some((values.as_ptr(), nulls.as_ptr()))
        }
    }

    fn key(&self, number: u32) -> Key {
        let start = number as usize * self.width;
        (
            self.keys.values[start..].as_ptr(),
            self.keys.nulls[start..].as_ptr(),
        )
    }

    /// This is ApplySortComparator(). Call it under a guard.
    unsafe fn compare(&self, one: Key, other: Key) -> Ordering {
        for (column, comparer) in self.repeats.comparers.iter().enumerate() {
            // SAFETY: both keys have this column. A comparer changes only what it points to.
            let order = unsafe {
                let (order, is_reversed) = match (*one.1.add(column), *other.1.add(column)) {
                    (false, false) => {
                        let compare = comparer.comparator.unwrap_unchecked();
                        let sign = compare(
                            *one.0.add(column),
                            *other.0.add(column),
                            ptr::from_ref(comparer).cast_mut(),
                        );
                        (sign.cmp(&0), comparer.ssup_reverse)
                    }
                    (is_null, other_is_null) => {
                        (is_null.cmp(&other_is_null), comparer.ssup_nulls_first)
                    }
                };
                if is_reversed { order.reverse() } else { order }
            };
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }
}

/// What [`Index::find_repeats`] needs of the leaf that owns the index.
pub struct LeafRows {
    table: *mut pg_sys::ResultRelInfo,
    relation: pg_sys::Relation,
    executor: *mut pg_sys::EState,
    memory: pg_sys::MemoryContext,
    slot: *mut TupleTableSlot,
    count: usize,
}

impl LeafRows {
    pub fn of(leaf: &Leaf) -> Self {
        Self {
            table: leaf.table,
            relation: leaf.relation(),
            executor: leaf.executor(),
            // SAFETY: the statement is running.
            memory: unsafe { (*leaf.executor()).es_query_cxt },
            slot: leaf.formed,
            count: leaf.rows.len(),
        }
    }
}

unsafe extern "C-unwind" fn in_index_order(
    one: *const c_void,
    other: *const c_void,
    index: *mut c_void,
) -> c_int {
    // SAFETY: the array holds numbers of the keys of that index.
    unsafe {
        let (index, one, other) = (
            &*index.cast::<Index>(),
            *one.cast::<u32>(),
            *other.cast::<u32>(),
        );
        pg::check_for_interrupts();
        index
            .compare(index.key(one), index.key(other))
            .then(one.cmp(&other)) as c_int
    }
}

unsafe fn conflict(
    table: *mut pg_sys::ResultRelInfo,
    slot: *mut TupleTableSlot,
    executor: *mut pg_sys::EState,
    arbiter: *mut pg_sys::List,
) -> Option<ItemPointerData> {
    let mut other = ItemPointerData::default();
    // SAFETY: the slot holds a row of the table, and the list names one of its indexes.
    let is_free = unsafe {
        pg::ExecCheckIndexConstraints(
            table,
            slot,
            executor,
            &raw mut other,
            #[cfg(feature = "pg18")]
            &mut ItemPointerData::default(),
            arbiter,
        )
    };
    (!is_free).then_some(other)
}
